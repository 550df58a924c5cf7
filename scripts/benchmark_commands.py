"""Time every command and public function on a small input and a large one.

python scripts/benchmark_commands.py [--write] needs a Unix.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gridsel
from benchmark import PAGE, hardware, rewrite
from benchmark_files import command, write_field, write_index
from gridsel.plots.gallery import gallery

CONFIG = """
predictand: {path: field.nc, season: DJF, years: [1971, 2013]}
predictors: {nino: {path: index.csv}, trend: {kind: trend}}
"""
SIZES = {"10°, 684 cells": 10, "0.5°, 259,920 cells": 0.5}


def functions(folder: Path) -> Iterator[tuple[str, float]]:
    found: dict[str, Any] = {}

    def data() -> tuple[Any, dict[str, Any]]:
        return found["seasonal"][:-1], {"nino": gridsel.seasonal(found["open_index"], "SON"), "trend": gridsel.Trend()}

    calls: dict[str, Callable[[], Any]] = {
        "open_field": lambda: gridsel.open_field(folder / "field.nc"),
        "open_index": lambda: gridsel.open_index(folder / "index.csv"),
        "seasonal": lambda: gridsel.seasonal(found["open_field"], "DJF").compute(),
        "region": lambda: gridsel.region(data()[0], {"lon": [-60, 60]}),
        "box_mean": lambda: gridsel.box_mean(data()[0], "nino34"),
        "mask": lambda: gridsel.mask(data()[0], "land"),
        "regrid": lambda: gridsel.regrid(data()[0][:, ::2, ::2], data()[0]),
        "select": lambda: gridsel.select(*data(), coefficients="aicc"),
        "compare": lambda: gridsel.compare(found["select"]),
        "table": lambda: gridsel.table(data()[0][:, 3, 3], data()[1]),
        "importance": lambda: gridsel.importance(found["table"]),
        "averaged": lambda: gridsel.averaged(found["table"]),
        "likelihood_ratio": lambda: gridsel.likelihood_ratio(found["table"], ["nino"], ["nino", "trend"]),
        "diagnose": lambda: gridsel.diagnose(*data()),
        "family_test": lambda: gridsel.family_test((3 * (data()[0] - data()[0].mean("year")) + 20).round(), data()[1]),
        "noise_test, 20 surrogates": lambda: gridsel.noise_test(*data(), surrogates=20),
        "hindcast, AICc": lambda: gridsel.hindcast(*data(), "aicc"),
        "hindcast, pooled": lambda: gridsel.hindcast(*data()),
        "score": lambda: gridsel.score(found["hindcast, pooled"]),
        "forecast": lambda: gridsel.forecast(*data()),
        "with_price": lambda: gridsel.with_price(found["score"], found["score"]),
        "with_skill": lambda: gridsel.with_skill(found["forecast"], found["score"]),
        "to_netcdf, a selection": lambda: found["select"].to_netcdf(folder / "selection.nc"),
        "open_result": lambda: gridsel.open_result(folder / "selection.nc").load().close(),
        "verify": lambda: gridsel.verify(found["forecast"], found["seasonal"]),
        "the panel of nine maps": lambda: gallery({"selection": found["select"]})["panel"]().savefig(folder / "a.png"),
    }
    for name, call in calls.items():
        seconds = []
        for _ in range(2):
            start, found[name] = time.perf_counter(), None
            found[name] = call()
            seconds.append(time.perf_counter() - start)
        yield name, min(seconds)


def commands(folder: Path) -> Iterator[tuple[str, float]]:
    config, results = folder / "run.yaml", folder / "results"
    lines: dict[str, list[object]] = {
        "--help": ["--help"],
        "init": ["init", folder / "field.nc", folder / "index.csv", "--out", "-"],
        "check": ["check", config],
        "run, no figures": ["run", config, "--set", "figures=false"],
        "run, with skill, a forecast and figures": ["run", config, "--set", "skill=true", "--set", "forecast=true"],
        "plot": ["plot", results],
        "explain": ["explain", config, "--lat", 0, "--lon", 0],
        "verify": ["verify", results / "forecast.nc", folder / "field.nc"],
    }
    for name, line in lines.items():
        yield f"gridsel {name}", command(*line)[0]


def main() -> None:
    rows: dict[str, list[str]] = {}
    for degrees in SIZES.values():
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_field(folder / "field.nc", 45, degrees)
            write_index(folder / "index.csv", 120)
            (folder / "run.yaml").write_text(CONFIG)
            for what, seconds in (*functions(folder), *commands(folder)):
                rows.setdefault(what, []).append(f"{seconds:.2f}")
    lines = [f"Measured by `python scripts/benchmark_commands.py --write`, on two cores of: {hardware()}.", ""]
    lines += [f"| Seconds, for 43 years and two predictors | {' | '.join(SIZES)} |", "|---|--:|--:|"]
    lines += [f"| {what} | {' | '.join(seconds)} |" for what, seconds in rows.items()]
    print(*lines, sep="\n")
    if "--write" in sys.argv:
        rewrite(PAGE, "commands", lines)


if __name__ == "__main__":
    main()
