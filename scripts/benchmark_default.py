"""Time the default job beside release 0.1.0, and measure the time and memory of runs on a continent.

python scripts/benchmark_default.py [--write] needs this project's git history, 12 GB of disk, and a Unix.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xarray as xr

import gridsel
from benchmark import PAGE, Work, at_most, cpu_seconds, hardware, rewrite

FIRST_RELEASE = "9cc5928"
CONFIG = """
predictand: {path: field.nc, season: DJF}
predictors: {a: {path: 1.csv}, b: {path: 2.csv}, c: {path: 3.csv}, d: {path: 4.csv}, trend: {kind: trend}}
skill: true
forecast: true
"""


def default_job(work: Work, is_rain: bool) -> None:
    series, predictors = work.labelled()
    rows = 20 if work.cells < 10_000 else 100
    values = series.values.reshape(work.years, rows, -1)
    coords = {"year": series["year"], "lat": np.linspace(-30, 30, rows), "lon": np.linspace(0, 90, values.shape[2])}
    field = xr.DataArray(values, coords, name="tas", attrs={"units": "K"})
    if is_rain:
        field = (10 * (field + 3).clip(0) ** 2).rename("rain").assign_attrs(units="mm")
    gridsel.score(gridsel.hindcast(field, predictors))


def measure(job: str, count: int, cells: int) -> float:
    """CPU microseconds for a cell, by whichever gridsel is imported."""
    if job == "BIC selection":
        data = Work(70, count, cells).labelled()
        return 1e6 * cpu_seconds(lambda: gridsel.select(*data, "bic")) / cells
    is_rain = job == "Rainfall"
    default_job(Work(45, min(count, 6), 200), is_rain)
    return 1e6 * cpu_seconds(lambda: default_job(Work(45, count, cells), is_rain), turns=2 if count < 10 else 1) / cells


def by_first_release(folder: Path, *case: object) -> float:
    environment = os.environ | {"PYTHONPATH": str(folder)}
    arguments = [sys.executable, __file__, "--measure", *map(str, case)]
    return float(subprocess.run(arguments, env=environment, check=True, capture_output=True).stdout)


def beside_first_release(folder: Path) -> Iterator[str]:
    root = Path(__file__).parent.parent
    archive = subprocess.run(["git", "archive", FIRST_RELEASE, "gridsel"], cwd=root, check=True, capture_output=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    cases = [
        ("Temperature", 3, 2000, 3),
        ("Temperature", 3, 100_000, 3),
        ("Rainfall", 3, 100_000, 3),
        ("Temperature", 9, 20_000, 4),
        ("Temperature", 13, 8000, 8),
        ("BIC selection", 15, 50_000, 2),
        ("BIC selection", 20, 20_000, 1.6),
    ]
    yield "| Case | Cells | µs a cell | 0.1.0 | Times as fast | Target |"
    yield "|---|--:|--:|--:|--:|--:|"
    for job, count, cells, target in cases:
        now = measure(job, count, cells)
        before = by_first_release(folder, job, count, cells)
        verdict = "" if before / now >= target else ", **missed**"
        yield f"| {job}, K={count} | {cells:,} | {now:,.1f} | {before:,.1f} | {before / now:.1f} | {target}{verdict} |"


def many_candidates(folder: Path) -> Iterator[str]:
    yield "| Temperature, 200 cells | CPU time | Over K=10 | Target |"
    yield "|---|--:|--:|--:|"
    at_ten = measure("Temperature", 10, 200)
    for count, target in ((20, 10), (30, 100)):
        cost = measure("Temperature", count, 200)
        yield f"| K={count} | {cost * 200 / 1e6:.0f} s | {cost / at_ten:.0f} | {at_most(cost / at_ten, target)} |"


def continents(folder: Path) -> Iterator[str]:
    from benchmark_files import command, write_field, write_index

    for seed in range(1, 5):
        write_index(folder / f"{seed}.csv", years=120, seed=seed)
    (folder / "run.yaml").write_text(CONFIG)
    yield "| `gridsel run` with skill and a forecast, K=5 | Wall time | CPU time | Peak memory, GB | Target |"
    yield "|---|--:|--:|--:|--:|"
    costs = []
    for cells, figures, gigabytes in ((200_000, True, 2), (400_000, False, 1.5), (2_000_000, True, 2)):
        write_field(folder / "field.nc", years=46, degrees=np.sqrt(360 * 180 / cells), months="DJF")
        cost = command("run", folder / "run.yaml", "--set", f"figures={figures}")
        costs.append(cost.cpu_seconds)
        name = f"{cells:,} cells, {'with' if figures else 'without'} figures"
        times = f"{cost.seconds:.0f} s | {cost.cpu_seconds:.0f} s"
        yield f"| {name} | {times} | {cost.peak_gigabytes:.2f} | {at_most(cost.peak_gigabytes, gigabytes)} |"
    yield f"| The last over the first | | {costs[-1] / costs[0]:.1f} | | {at_most(costs[-1] / costs[0], 11)} |"


def main() -> None:
    if "--measure" in sys.argv:
        job, count, cells = sys.argv[2:]
        print(measure(job, int(count), int(cells)))
        return
    lines = [f"Measured by `python scripts/benchmark_default.py --write` on: {hardware()}."]
    # The runs go first, since a new process counts the memory of this one as its own.
    for table in (continents, beside_first_release, many_candidates):
        lines.append("")
        with tempfile.TemporaryDirectory() as folder:
            for line in table(Path(folder)):
                print(line, flush=True)
                lines.append(line)
    if "--write" in sys.argv:
        rewrite(PAGE, "default", lines)


if __name__ == "__main__":
    main()
