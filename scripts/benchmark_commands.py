"""Time every command and public function on a small input and a large one.

python scripts/benchmark_commands.py [--write] needs a Unix.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import xarray as xr

import gridsel
from benchmark import PAGE, hardware, rewrite
from benchmark_files import command, write_field, write_index

CONFIG = """
predictand: {path: field.nc, season: DJF, years: [1971, 2013]}
predictors: {nino: {path: index.csv}, trend: {kind: trend}}
"""
# The grid's spacing in degrees, by the heading of its column.
SIZES = {"10°, 684 cells": 10, "0.5°, 259,920 cells": 0.5}


class Stopwatch:
    """Keeps, under its name, the time of each call that it is given."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    def time(self, name: str, call: Callable[[], Any]) -> Any:
        """Make the call twice, keep the shorter time, and return its result."""
        seconds = []
        for _ in range(2):
            start = time.perf_counter()
            # The first result is let go, so that both are never in memory.
            result = None
            result = call()
            seconds.append(time.perf_counter() - start)
        self.seconds[name] = min(seconds)
        return result


def functions(folder: Path) -> dict[str, float]:
    """Return the seconds that each public function takes."""
    watch = Stopwatch()
    field = watch.time("open_field", lambda: gridsel.open_field(folder / "field.nc"))
    index = watch.time("open_index", lambda: gridsel.open_index(folder / "index.csv"))
    winters = watch.time("seasonal", lambda: gridsel.seasonal(field, "DJF").compute())
    # The last winter is left to be forecast and verified.
    past = winters[:-1]
    predictors: dict[str, Any] = {"nino": gridsel.seasonal(index, "SON"), "trend": gridsel.Trend()}

    watch.time("region", lambda: gridsel.region(past, {"lon": [-60, 60]}))
    watch.time("box_mean", lambda: gridsel.box_mean(past, "nino34"))
    watch.time("zone_means", lambda: gridsel.zone_means(past, gridsel.SAMPLE / "pacific_zones.geojson"))
    watch.time("mask", lambda: gridsel.mask(past, "land"))
    watch.time("regrid", lambda: gridsel.regrid(past[:, ::2, ::2], past))

    maps = watch.time("select", lambda: gridsel.select(past, predictors, coefficients="aicc"))
    watch.time("select, AR(1) errors", lambda: gridsel.select(past, predictors, coefficients="aicc", errors="ar1"))
    nino = predictors["nino"]
    with_factor = predictors | {"phase": xr.where(nino > 0.2, "warm", xr.where(nino < -0.2, "cold", "neutral"))}
    watch.time("select, with a factor", lambda: gridsel.select(past, with_factor, coefficients="aicc"))
    watch.time("compare", lambda: gridsel.compare(maps))
    models = watch.time("table", lambda: gridsel.table(past[:, 3, 3], predictors))
    watch.time("importance", lambda: gridsel.importance(models))
    watch.time("averaged", lambda: gridsel.averaged(models))
    watch.time("likelihood_ratio", lambda: gridsel.likelihood_ratio(models, ["nino"], ["nino", "trend"]))
    watch.time("rank", lambda: gridsel.rank({"line": (-52.1, 2, 30), "curve": (-47.3, 3, 30)}))
    watch.time("diagnose", lambda: gridsel.diagnose(past, predictors))
    watch.time("family_test", lambda: gridsel.family_test(_as_counts(past), predictors))
    watch.time("noise_test", lambda: gridsel.noise_test(past, predictors))

    watch.time("hindcast, AICc", lambda: gridsel.hindcast(past, predictors, "aicc"))
    watch.time("hindcast, AR(1) errors", lambda: gridsel.hindcast(past, predictors, errors="ar1"))
    hindcasts = watch.time("hindcast, pooled", lambda: gridsel.hindcast(past, predictors))
    skill = watch.time("score", lambda: gridsel.score(hindcasts))
    forecast = watch.time("forecast", lambda: gridsel.forecast(past, predictors))
    watch.time("patterns", lambda: gridsel.patterns(past, {"last": gridsel.Pattern(past[:, ::4, ::4])}))
    watch.time("with_price", lambda: gridsel.with_price(skill, skill))
    watch.time("with_skill", lambda: gridsel.with_skill(forecast, skill))

    watch.time("to_netcdf, a selection", lambda: maps.to_netcdf(folder / "selection.nc"))
    watch.time("open_result", lambda: gridsel.open_result(folder / "selection.nc").load().close())
    watch.time("verify", lambda: gridsel.verify(forecast, winters))
    watch.time("plot", lambda: gridsel.plot(maps).savefig(folder / "a.png"))
    watch.time("the panel of nine maps", lambda: _save_panel(maps, folder / "a.png"))
    return watch.seconds


def _as_counts(temperature: xr.DataArray) -> xr.DataArray:
    anomaly = temperature - temperature.mean("year")
    return (3 * anomaly + 20).round()


def _save_panel(maps: xr.Dataset, path: Path) -> None:
    draw_panel = gridsel.gallery({"selection": maps})["panel"]
    draw_panel().savefig(path)


def commands(folder: Path) -> dict[str, float]:
    """Return the seconds that each command takes, start-up included."""
    config = folder / "run.yaml"
    results = folder / "results"
    command_lines: dict[str, list[object]] = {
        "--help": ["--help"],
        "init": ["init", folder / "field.nc", folder / "index.csv", "--out", "-"],
        "check": ["check", config],
        "run, no figures": ["run", config, "--set", "figures=false"],
        "run, with skill, a forecast and figures": ["run", config, "--set", "skill=true", "--set", "forecast=true"],
        "plot": ["plot", results],
        "explain": ["explain", config, "--lat", 0, "--lon", 0],
        "verify": ["verify", results / "forecast.nc", folder / "field.nc"],
    }
    return {f"gridsel {name}": command(*arguments).seconds for name, arguments in command_lines.items()}


def _measure(degrees: float) -> dict[str, float]:
    """Time everything on a global grid of this spacing."""
    with tempfile.TemporaryDirectory() as folder_name:
        folder = Path(folder_name)
        write_field(folder / "field.nc", years=45, degrees=degrees)
        write_index(folder / "index.csv", years=120)
        (folder / "run.yaml").write_text(CONFIG)
        return functions(folder) | commands(folder)


def main() -> None:
    small, large = [_measure(degrees) for degrees in SIZES.values()]
    lines = [
        f"Measured by `python scripts/benchmark_commands.py --write`, on two cores of: {hardware()}.",
        "",
        f"| Seconds, for 43 years and two predictors | {' | '.join(SIZES)} |",
        "|---|--:|--:|",
    ]
    for name in small:
        lines.append(f"| {name} | {small[name]:.2f} | {large[name]:.2f} |")
    print(*lines, sep="\n")
    if "--write" in sys.argv:
        rewrite(PAGE, "commands", lines)


if __name__ == "__main__":
    main()
