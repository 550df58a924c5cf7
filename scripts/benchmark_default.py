"""Measure the time and memory of the default job, and of runs on a continent.

python scripts/benchmark_default.py [--write] needs 12 GB of disk, and a Unix.
python scripts/benchmark_default.py --beside COMMIT also times each job as it was at a commit of this project.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

import gridsel
from benchmark import PAGE, Work, cpu_seconds, hardware, rewrite

ROOT = Path(__file__).parent.parent
CONFIG = """
predictand: {path: field.nc, season: DJF}
predictors: {a: {path: 1.csv}, b: {path: 2.csv}, c: {path: 3.csv}, d: {path: 4.csv}, trend: {kind: trend}}
skill: true
forecast: true
"""


class Job(NamedTuple):
    """`hindcast` with `score`, on simulated data."""

    name: str
    cells: int
    candidates: int = 3  # one of which is a trend
    years: int = 45
    gaps: float = 0
    is_rain: bool = False
    systems: int = 0  # global fields, in place of the candidates
    degrees: float = 1  # of their grid
    is_pattern: bool = False

    def predictand(self) -> xr.DataArray:
        series, _ = Work(self.years, self.candidates, self.cells, gaps=self.gaps).labelled()
        rows = 20 if self.cells < 10_000 else 100
        values = series.values.reshape(self.years, rows, -1)
        lat = np.linspace(-30, 30, rows)
        lon = np.linspace(0, 90, values.shape[2])
        field = xr.DataArray(values, {"year": series["year"], "lat": lat, "lon": lon}, name="tas", attrs={"units": "K"})
        if self.is_rain:
            return (10 * (field + 3).clip(0) ** 2).rename("rain").assign_attrs(units="mm")
        return field

    def predictors(self) -> dict[str, Any]:
        series, indices = Work(self.years, self.candidates, self.cells).labelled()
        if not self.systems:
            return indices | {"x0": gridsel.Trend()}
        lat = np.arange(-90 + self.degrees / 2, 90, self.degrees)
        lon = np.arange(0, 360, self.degrees)
        coords = {"year": series["year"], "lat": lat, "lon": lon}
        rng = np.random.default_rng(0)
        fields = {}
        for number in range(self.systems):
            values = rng.standard_normal((self.years, len(lat), len(lon)), np.float32)
            fields[f"system{number}"] = xr.DataArray(values, coords, attrs={"units": "K"})
        return {"fields": gridsel.Pattern(fields["system0"]) if self.is_pattern else gridsel.MultiModel(fields)}

    def seconds(self, turns: int) -> float:
        data = self.predictand(), self.predictors()
        return cpu_seconds(lambda: gridsel.score(gridsel.hindcast(*data, min_years=15 if self.gaps else None)), turns)


JOBS = (
    Job("K=3", 1000),
    Job("K=3", 100_000),
    Job("K=3, rainfall", 100_000, is_rain=True),
    Job("K=3", 10_000),
    Job("K=3, 30% of the values missing", 10_000, gaps=0.3),
    Job("K=9", 10_000, candidates=9),
    Job("K=10", 10_000, candidates=10),
    Job("K=13", 10_000, candidates=13),
    Job("K=30", 10_000, candidates=30),
    Job("K=3, 200 years", 1000, years=200),
    Job("Three global systems at 1°", 1000, systems=3),
    Job("Thirty such systems", 1000, systems=30),
    Job("A global `Pattern` at 0.25°", 1000, systems=1, degrees=0.25, is_pattern=True),
)


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def measured_here(job: Job) -> Cost:
    """By whichever gridsel is imported, once a small job has loaded its kernels."""
    job._replace(cells=200, years=30, candidates=min(job.candidates, 4), degrees=10).seconds(turns=1)
    seconds = job.seconds(turns=1)
    if seconds < 2:
        seconds = min(seconds, job.seconds(turns=2))
    return Cost(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)


def measured_apart(job: Job, package_folder: Path) -> Cost:
    """In a new process, so that the peak of memory is the job's own."""
    environment = os.environ | {"PYTHONPATH": str(package_folder)}
    arguments = [sys.executable, __file__, "--job", json.dumps(job)]
    return Cost(*json.loads(subprocess.run(arguments, env=environment, check=True, capture_output=True).stdout))


def jobs(folder: Path) -> Iterator[str]:
    yield "| `hindcast` with `score` | Cells | CPU seconds | Peak memory, GB |"
    yield "|---|--:|--:|--:|"
    for job in JOBS:
        cost = measured_apart(job, ROOT)
        yield f"| {job.name} | {job.cells:,} | {cost.seconds:.2f} | {cost.gigabytes:.2f} |"


def beside(commit: str, folder: Path) -> None:
    archive = subprocess.run(["git", "archive", commit, "gridsel"], cwd=ROOT, check=True, capture_output=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    # The largest jobs may take hours in other versions.
    for job in (job for job in JOBS if job.candidates <= 13 and job.years <= 45 and job.systems <= 3):
        now = measured_apart(job, ROOT)
        before = measured_apart(job, folder)
        ratio = before.seconds / now.seconds
        print(f"{job.name}, {job.cells:,} cells: {ratio:.1f} times as fast. Now {now}, and then {before}", flush=True)


def continents(folder: Path) -> Iterator[str]:
    from benchmark_files import command, write_field, write_index

    for seed in range(1, 5):
        write_index(folder / f"{seed}.csv", years=120, seed=seed)
    (folder / "run.yaml").write_text(CONFIG)
    yield "| `gridsel run` with skill and a forecast, K=5 | Wall time | CPU time | Peak memory, GB |"
    yield "|---|--:|--:|--:|"
    for cells in (200_000, 2_000_000):
        write_field(folder / "field.nc", years=46, degrees=np.sqrt(360 * 180 / cells), months="DJF")
        cost = command("run", folder / "run.yaml")
        times = f"{cost.seconds:.0f} s | {cost.cpu_seconds:.0f} s"
        yield f"| {cells:,} cells, with figures | {times} | {cost.peak_gigabytes:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--beside", metavar="COMMIT")
    parser.add_argument("--job", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        print(json.dumps(measured_here(Job(*options.job))))
        return
    if options.beside:
        with tempfile.TemporaryDirectory() as folder:
            beside(options.beside, Path(folder))
        return
    lines = [f"Measured by `python scripts/benchmark_default.py --write` on: {hardware()}."]
    for table in (jobs, continents):
        lines.append("")
        with tempfile.TemporaryDirectory() as folder:
            for line in table(Path(folder)):
                print(line, flush=True)
                lines.append(line)
    if options.write:
        rewrite(PAGE, "default", lines)


if __name__ == "__main__":
    main()
