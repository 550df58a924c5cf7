"""Time a run on a large file against reading it, each reader at two sizes, and the demo cold and warm.

python scripts/benchmark_files.py [--write] needs 2 GB of disk in the temporary folder, and a Unix.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd

import gridsel
from benchmark import PAGE, hardware, rewrite, timed
from gridsel.months import NAMES

CONFIG = """
predictand: {path: field.nc, season: DJF}
predictors: {nino: {path: index.csv}, trend: {kind: trend}}
figures: false
"""


def write_field(path: Path, years: int, degrees: float, daily: bool = False) -> None:
    """Compressed single precision, one step to a chunk, with noise on the 0.001 K steps of a reanalysis."""
    rng, lat, lon = np.random.default_rng(0), np.arange(-90, 90.01, degrees), np.arange(0, 360, degrees)
    dates = pd.date_range("1970-01-01", f"{1969 + years}-12-31", freq="D" if daily else "MS")
    with netCDF4.Dataset(path, "w") as file:
        for name, values in {"time": (dates - dates[0]).days.values, "lat": lat, "lon": lon}.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", name)[:] = values
        file["time"].units = "days since 1970-01-01"
        tas = file.createVariable(
            "tas", "f4", ("time", "lat", "lon"), zlib=True, complevel=1, chunksizes=(1, len(lat), len(lon))
        )
        for step in range(len(dates)):
            tas[step] = (
                250
                + 50 * np.cos(np.deg2rad(lat))[:, None]
                + np.round(rng.normal(size=(len(lat), len(lon))) * 1024) / 1024
            )


def write_index(path: Path, years: int) -> None:
    months = [f"{1900 + step // 12}-{step % 12 + 1:02}" for step in range(12 * years)]
    pd.Series(np.random.default_rng(1).normal(size=len(months)).round(2), months, name="nino").to_csv(path)


def write_psl(path: Path, years: int) -> None:
    np.savetxt(
        path,
        np.column_stack([1900 + np.arange(years), np.random.default_rng(1).normal(size=(years, 12))]),
        ["%d", *["%.2f"] * 12],
    )


def write_cpt(path: Path, rows: int) -> None:
    with path.open("w") as file:
        file.write("xmlns:cpt=http://iri.columbia.edu/CPT/v10/\n")
        for year in range(1980, 2020):
            file.write(f"cpt:T={year}-06/08, cpt:nrow={rows}, cpt:ncol=60, cpt:row=Y, cpt:col=X, cpt:missing=-999\n")
            pd.DataFrame(np.random.default_rng(year).gamma(4, 50, (rows, 60)).round(2), np.arange(rows) / 10).to_csv(
                file, sep="\t"
            )


def write_stations(path: Path, stations: int) -> None:
    rows = pd.MultiIndex.from_product(
        [[f"s{k}" for k in range(stations)], [-10], [30], range(1960, 2020)], names=["ID", "Lat", "Lon", "Year"]
    )
    pd.DataFrame(np.random.default_rng(2).gamma(2, 30, (len(rows), 12)).round(1), rows, NAMES).to_csv(path)


def command(*arguments: object, cache: Path | None = None) -> tuple[float, float]:
    """The seconds and the peak gigabytes of one gridsel command."""
    environment = os.environ | ({"NUMBA_CACHE_DIR": str(cache)} if cache else {})
    start, line = time.perf_counter(), [sys.executable, "-m", "gridsel", *map(str, arguments)]
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {' '.join(line)}")
    return time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def large_run(folder: Path) -> Iterator[str]:
    (folder / "run.yaml").write_text(CONFIG)
    write_index(folder / "index.csv", 120)
    write_field(folder / "field.nc", 45, 30)
    start_up = min(command("run", folder / "run.yaml")[0] for _ in range(3))
    write_field(folder / "field.nc", 45, 0.25)

    def read() -> np.ndarray:
        with netCDF4.Dataset(folder / "field.nc") as file:
            file.set_auto_mask(False)
            return np.array([file["tas"][step][0, 0] for step in range(11, 530) if step % 12 in (11, 0, 1)])

    reading = timed(read, 1)[1]
    seconds, peak = min(command("run", folder / "run.yaml") for _ in range(3))
    yield from ("| A 0.25° global monthly file of 45 years | Measured | Target |", "|---|--:|--:|")
    yield f"| netCDF4 reads the months of DJF | {reading:.2f} s | |"
    yield f"| `gridsel run`, less {start_up:.2f} s of start-up | {seconds - start_up:.2f} s | |"
    yield f"| Ratio | {(seconds - start_up) / reading:.2f} | at most 2 |"
    yield f"| Peak memory | {peak:.2f} GB | under 1.5 |"


def readers(folder: Path) -> Iterator[str]:
    cases: dict[str, tuple[Callable[[Path, int], None], Callable[..., object], int]] = {
        "CSV index, 100 years": (write_index, gridsel.open_index, 100),
        "PSL index, 100 years": (write_psl, gridsel.open_index, 100),
        "CPT grid, 40 years of 30 by 60": (write_cpt, gridsel.open_field, 30),
        "Station CSV, 60 years at 50 stations": (write_stations, gridsel.open_field, 50),
        "Monthly NetCDF, 20 years at 2.5°": (lambda path, years: write_field(path, years, 2.5), gridsel.open_field, 20),
        "Daily NetCDF, 4 years at 5°": (lambda path, years: write_field(path, years, 5, True), gridsel.open_field, 4),
    }
    yield from ("| Opening, and reducing to JJA | As named | Ten times larger |", "|---|--:|--:|")
    for number, (name, (write, reader, size)) in enumerate(cases.items()):
        seconds = []
        for scale in (1, 10):
            write(path := folder / f"{number}-{scale}", scale * size)
            seconds.append(timed(lambda: gridsel.seasonal(reader(path), "JJA").values, 1)[1])  # type: ignore[arg-type]  # noqa: B023
        yield f"| {name} | {seconds[0]:.3f} s | {seconds[1]:.3f} s |"


def demo(folder: Path) -> Iterator[str]:
    cold, warm = (command("demo", "--out", folder / "demo", cache=folder / "cache")[0] for _ in range(2))
    yield from ("| `gridsel demo` | Measured | Aim |", "|---|--:|--:|")
    yield from (f"| First run, compiling | {cold:.1f} s | under 30 |", f"| Later runs | {warm:.1f} s | under 8 |")


def main() -> None:
    lines = [f"Measured by `python scripts/benchmark_files.py --write` on: {hardware()}."]
    with tempfile.TemporaryDirectory() as folder:
        for part in (large_run, readers, demo):
            table = ["", *part(Path(folder))]
            print(*table, sep="\n", flush=True)
            lines += table
    if "--write" in sys.argv:
        rewrite(PAGE, "files", lines)


if __name__ == "__main__":
    main()
