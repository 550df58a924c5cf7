"""Time a run on a large file against reading it, each reader at two sizes, and the demo cold and warm.

python scripts/benchmark_files.py [--write] needs 2 GB of disk in the temporary folder, and a Unix.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import netCDF4
import numpy as np
import pandas as pd

import gridsel
from benchmark import PAGE, at_most, cpu_seconds, hardware, rewrite, timed
from gridsel.months import NAMES, Season

CONFIG = """
predictand: {path: field.nc, season: DJF}
predictors: {nino: {path: index.csv}, trend: {kind: trend}}
figures: false
"""


def write_field(path: Path, years: int, degrees: float, daily: bool = False, months: str = "") -> None:
    """Write a global field as a reanalysis has it: in compressed single precision, with one step to a chunk.

    Given a season as `months`, the file holds no others.
    """
    rng = np.random.default_rng(0)
    lat = np.arange(-90, 90.01, degrees)
    lon = np.arange(0, 360, degrees)
    dates = pd.date_range("1970-01-01", f"{1969 + years}-12-31", freq="D" if daily else "MS")
    if months:
        season = Season.parse(months)
        dates = dates[(dates.month - season.first) % 12 < season.length]
    days = (dates - dates[0]).days.values
    climate = 250 + 50 * np.cos(np.deg2rad(lat))[:, None]
    with netCDF4.Dataset(path, "w") as file:
        for name, values in {"time": days, "lat": lat, "lon": lon}.items():
            file.createDimension(name, len(values))
            coordinate = file.createVariable(name, "f8", name)
            coordinate[:] = values
        file["time"].units = "days since 1970-01-01"
        temperature = file.createVariable(
            "tas", "f4", ("time", "lat", "lon"), zlib=True, complevel=1, chunksizes=(1, len(lat), len(lon))
        )
        for step in range(len(dates)):
            weather = rng.normal(size=(len(lat), len(lon)))
            # A reanalysis moves in steps of about 0.001 K, which decides how well it compresses.
            temperature[step] = climate + np.round(weather * 1024) / 1024


def write_index(path: Path, years: int, seed: int = 1) -> None:
    months = []
    for year in range(1900, 1900 + years):
        months += [f"{year}-{month:02}" for month in range(1, 13)]
    values = np.random.default_rng(seed).normal(size=len(months)).round(2)
    pd.Series(values, index=months, name="nino").to_csv(path)


def write_psl(path: Path, years: int) -> None:
    values = np.random.default_rng(1).normal(size=(years, 12))
    rows = np.column_stack([1900 + np.arange(years), values])
    np.savetxt(path, rows, fmt=["%d"] + ["%.2f"] * 12)


def write_cpt(path: Path, rows: int) -> None:
    lat = np.arange(rows) / 10
    with path.open("w") as file:
        file.write("xmlns:cpt=http://iri.columbia.edu/CPT/v10/\n")
        for year in range(1980, 2020):
            file.write(f"cpt:T={year}-06/08, cpt:nrow={rows}, cpt:ncol=60, cpt:row=Y, cpt:col=X, cpt:missing=-999\n")
            rainfall = np.random.default_rng(year).gamma(4, 50, (rows, 60)).round(2)
            pd.DataFrame(rainfall, index=lat).to_csv(file, sep="\t")


def write_stations(path: Path, stations: int) -> None:
    station_ids = [f"s{number}" for number in range(stations)]
    rows = pd.MultiIndex.from_product([station_ids, [-10], [30], range(1960, 2020)], names=["ID", "Lat", "Lon", "Year"])
    rainfall = np.random.default_rng(2).gamma(2, 30, (len(rows), 12)).round(1)
    pd.DataFrame(rainfall, index=rows, columns=NAMES).to_csv(path)


class Cost(NamedTuple):
    seconds: float
    peak_gigabytes: float
    cpu_seconds: float


def command(*arguments: object, cache: Path | None = None) -> Cost:
    """Run one gridsel command in a process of its own. `cache` is where it keeps its compiled code."""
    environment = dict(os.environ)
    if cache:
        environment["NUMBA_CACHE_DIR"] = str(cache)
    command_line = [sys.executable, "-m", "gridsel", *map(str, arguments)]
    start = time.perf_counter()
    process = subprocess.Popen(command_line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status != 0:
        raise SystemExit(f"Failed: {' '.join(command_line)}")
    # macOS counts memory in bytes, and Linux in kilobytes.
    units_per_gigabyte = 1e9 if sys.platform == "darwin" else 1e6
    return Cost(seconds, usage.ru_maxrss / units_per_gigabyte, usage.ru_utime + usage.ru_stime)


def _fastest_of_three_runs(config: Path) -> Cost:
    costs = [command("run", config) for _ in range(3)]
    return min(costs, key=lambda cost: cost.seconds)


def _best_seconds(call: Callable[[], Any]) -> float:
    _, seconds = timed(call, cells=1)
    return seconds


def _read_winters(path: Path) -> None:
    """Read the months of the 44 whole winters with netCDF4 alone, which is the least that a run must do."""
    first_december = 11
    last_february = 529
    with netCDF4.Dataset(path) as file:
        file.set_auto_mask(False)
        for step in range(first_december, last_february + 1):
            month = step % 12 + 1
            if month in (12, 1, 2):
                _ = file["tas"][step]


def _select_from(field: Path, index: Path) -> None:
    winters = gridsel.seasonal(gridsel.open_field(field), "DJF")
    nino = gridsel.seasonal(gridsel.open_index(index), "SON")
    gridsel.select(winters, {"nino": nino, "trend": gridsel.Trend()}).compute()


def _write_daily_tables(folder: Path) -> dict[str, Path]:
    rng = np.random.default_rng(3)
    days = pd.date_range("1961", "2020-12-31").strftime("%Y-%m-%d")
    names = [f"station{number}" for number in range(400)]
    rain = pd.DataFrame(rng.gamma(0.5, 8, (len(days), len(names))).round(1), days, names)
    paths = {"a row for each station and day": folder / "rows.csv", "a column for each station": folder / "columns.csv"}
    in_rows, in_columns = paths.values()
    index = pd.MultiIndex.from_product([names[:60], [-20.25], [25.75], days], names=["ID", "Lat", "Lon", "Date"])
    pd.DataFrame({"rain": rain.values[:, :60].T.ravel()}, index).to_csv(in_rows)
    positions = pd.DataFrame(np.tile([[-20.25], [25.75]], len(names)), ["Lat", "Lon"], names)
    pd.concat([positions, rain]).to_csv(in_columns, index_label="Station")
    return paths


def _write_daily_files(folder: Path) -> list[Path]:
    folder.mkdir()
    rng = np.random.default_rng(4)
    for day in range(4000):
        with netCDF4.Dataset(folder / f"{day:04}.nc", "w") as file:
            for name, values in {"time": np.array([day]), "lat": np.arange(40) / 2, "lon": np.arange(60) / 2}.items():
                file.createDimension(name, len(values))
                file.createVariable(name, "f8", name)[:] = values
            file["time"].units = "days since 2000-01-01"
            file.createVariable("rain", "f4", ("time", "lat", "lon"), zlib=True)[:] = rng.gamma(0.5, 5, (1, 40, 60))
    return sorted(folder.iterdir())


def _read_each(files: list[Path], names: list[str]) -> None:
    for path in files:
        with netCDF4.Dataset(path) as file:
            for name in names:
                _ = file[name][:]


def daily_data(folder: Path) -> Iterator[str]:
    """Yield the table that compares `open_field` with the libraries that merely read."""

    def row(name: str, ours: Callable[[], Any], theirs: Callable[[], Any], target: float) -> str:
        seconds = cpu_seconds(ours)
        ratio = seconds / cpu_seconds(theirs)
        return f"| {name} | {seconds:.2f} s | {ratio:.2f} | {at_most(ratio, target)} |"

    yield "| `open_field`, over `pandas.read_csv` or netCDF4 | CPU time | Ratio | Target |"
    yield "|---|--:|--:|--:|"
    for layout, path in _write_daily_tables(folder).items():
        name = f"A daily CSV of {path.stat().st_size / 1e6:.0f} MB, with {layout}"
        yield row(name, partial(gridsel.open_field, path), partial(pd.read_csv, path), 3)
    files = _write_daily_files(folder / "days")
    yield row("4,000 daily files, opened", partial(gridsel.open_field, files), partial(_read_each, files, ["time"]), 2)
    yield row(
        "The same, read", lambda: gridsel.open_field(files).load(), partial(_read_each, files, ["time", "rain"]), 2
    )


def large_run(folder: Path) -> Iterator[str]:
    """Yield the table that compares a run on a large file with reading that file."""
    config = folder / "run.yaml"
    field = folder / "field.nc"
    config.write_text(CONFIG)
    write_index(folder / "index.csv", years=120)
    # On so coarse a grid, a run is all start-up.
    write_field(field, years=45, degrees=30)
    start_up = _fastest_of_three_runs(config).seconds

    write_field(field, years=45, degrees=0.25)
    reading = _best_seconds(partial(_read_winters, field))
    run = _fastest_of_three_runs(config)
    working = run.seconds - start_up
    yield "| A 0.25° global monthly file of 45 years | Measured | Target |"
    yield "|---|--:|--:|"
    yield f"| netCDF4 reads the months of DJF | {reading:.2f} s | |"
    yield f"| `gridsel run`, less {start_up:.2f} s of start-up | {working:.2f} s | |"
    yield f"| Ratio | {working / reading:.2f} | |"
    reading_cpu = cpu_seconds(partial(_read_winters, field))
    selecting_cpu = cpu_seconds(partial(_select_from, field, folder / "index.csv"))
    ratio = selecting_cpu / reading_cpu
    yield f"| CPU time of `select` from Python, over that of the read | {ratio:.2f} | {at_most(ratio, 1.5)} |"
    yield f"| Peak memory | {run.peak_gigabytes:.2f} GB | under 1.5 |"


class ReaderCase(NamedTuple):
    name: str
    write: Callable[[Path, int], None]
    read: Callable[[Path], Any]
    size: int  # the years, rows or stations that `write` is asked for


def _summer_means(case: ReaderCase, path: Path) -> np.ndarray:
    return gridsel.seasonal(case.read(path), "JJA").values


def readers(folder: Path) -> Iterator[str]:
    """Yield the table of each reader's time at two sizes."""
    write_monthly = partial(write_field, degrees=2.5)
    write_daily = partial(write_field, degrees=5, daily=True)
    cases = [
        ReaderCase("CSV index, 100 years", write_index, gridsel.open_index, size=100),
        ReaderCase("PSL index, 100 years", write_psl, gridsel.open_index, size=100),
        ReaderCase("CPT grid, 40 years of 30 by 60", write_cpt, gridsel.open_field, size=30),
        ReaderCase("Station CSV, 60 years at 50 stations", write_stations, gridsel.open_field, size=50),
        ReaderCase("Monthly NetCDF, 20 years at 2.5°", write_monthly, gridsel.open_field, size=20),
        ReaderCase("Daily NetCDF, 4 years at 5°", write_daily, gridsel.open_field, size=4),
    ]
    yield "| Opening, and reducing to JJA | As named | Ten times larger |"
    yield "|---|--:|--:|"
    for number, case in enumerate(cases):
        seconds = []
        for scale in (1, 10):
            path = folder / f"{number}-{scale}"
            case.write(path, scale * case.size)
            seconds.append(_best_seconds(partial(_summer_means, case, path)))
        as_named, larger = seconds
        yield f"| {case.name} | {as_named:.3f} s | {larger:.3f} s |"


def demo(folder: Path) -> Iterator[str]:
    """Yield the table of the demo's time before and after its code is compiled."""
    cold = command("demo", "--out", folder / "demo", cache=folder / "cache")
    warm = command("demo", "--out", folder / "demo", cache=folder / "cache")
    yield "| `gridsel demo` | Measured | Target |"
    yield "|---|--:|--:|"
    yield f"| First run, compiling | {cold.seconds:.1f} s | {at_most(cold.seconds, 10)} |"
    yield f"| Later runs | {warm.seconds:.1f} s | {at_most(warm.seconds, 3)} |"


def main() -> None:
    lines = [f"Measured by `python scripts/benchmark_files.py --write` on: {hardware()}."]
    with tempfile.TemporaryDirectory() as folder:
        for measure in (large_run, daily_data, readers, demo):
            table = ["", *measure(Path(folder))]
            print(*table, sep="\n", flush=True)
            lines += table
    if "--write" in sys.argv:
        rewrite(PAGE, "files", lines)


if __name__ == "__main__":
    main()
