"""Measure the scores on pure noise, and how often their 90% intervals hold the long-run mean score.

python scripts/simulate_skill.py [--runs 400] [--write]. With --write, it rewrites those tables of docs/skill.md.
"""

import argparse
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy import signal

import gridsel
from benchmark import PAGE, rewrite
from gridsel.results.verdicts import FAVOURING, probabilities
from skill_tables import table

SCHEMES = ("cv", "past")
SKILLS = ("msss", "rpss", "crpss", "bss_below", "bss_above")
AREAS = ("roc_below", "roc_above", "discrimination")

# Of the variance of a World's noise, the share that all its cells have in common.
SHARED_VARIANCE = 0.3
# A World's series start from zero, so their first years are dropped.
SPIN_UP_YEARS = 30


class Data(NamedTuple):
    predictand: xr.DataArray
    predictors: dict[str, Any]


def _labelled(values: np.ndarray, index: np.ndarray, name: str) -> Data:
    """Label values (year, cell) and an index from 1981 on. The index may have one more year, for a forecast."""
    years = 1981 + np.arange(len(index))
    predictand = xr.DataArray(values, coords={"year": years[: len(values)]}, dims=("year", "cell"), name=name)
    predictors = {"index": xr.DataArray(index, coords={"year": years}), "trend": gridsel.Trend()}
    return Data(predictand, predictors)


def noise(kind: str, seed: int) -> Data:
    """Draw 30 years at 256 cells, with a random index and a trend. "Rainfall" is skewed, and dry in 15% of years."""
    rng = np.random.default_rng(seed)
    shape = (30, 256)
    index = rng.normal(size=31)
    if kind == "Gaussian":
        return _labelled(rng.normal(size=shape), index, "temperature")
    amounts = rng.gamma(1.2, 40, shape)
    is_wet = rng.random(shape) > 0.15
    rain = _labelled(np.where(is_wet, amounts, 0.0), index, "rainfall")
    return rain._replace(predictand=rain.predictand.assign_attrs(units="mm"))


def _measure_noise(data: Data, scheme: str) -> dict[str, float]:
    skill = gridsel.score(gridsel.hindcast(data.predictand, data.predictors, scheme=scheme))
    outlook = gridsel.with_skill(gridsel.forecast(data.predictand, data.predictors), skill)
    measures = {}
    for name in (*SKILLS, *AREAS, "correlation"):
        no_skill = 0.5 if name in AREAS else 0
        measures[name] = float(skill[f"{name}_mean"])
        measures[f"{name}_passes"] = float(skill[f"{name}_low"] > no_skill)
    measures["significant"] = float((skill["rpss_significant"] == 1).mean())
    measures["reach_40"] = float(np.mean(probabilities(outlook).max(axis=0) >= 0.4))
    measures["coloured"] = float(outlook["outlook"].isin(FAVOURING).mean())
    return measures


def on_noise(kind: str, scheme: str, runs: int) -> dict[str, float]:
    """Average over runs on pure noise.

    The result has each score's mean and, as <score>_passes, how often its interval lies above no skill. It also has
    three shares of the cells: "significant" by RPSS, "reach_40" percent in a tercile, and "coloured" by the outlook.
    """
    measures_by_run = [_measure_noise(noise(kind, seed), scheme) for seed in range(runs)]
    means = {}
    for name in measures_by_run[0]:
        means[name] = float(np.mean([measures[name] for measures in measures_by_run]))
    return means


@dataclass(frozen=True)
class World:
    """A climate of 40 years in which each cell is slope * index + noise, and the cells share some of that noise."""

    slope: float
    cells: int = 64
    autocorrelation: float = 0.0

    def data(self, seed: int) -> Data:
        rng = np.random.default_rng(seed)
        index = self._series(rng, 1)
        shared_noise = np.sqrt(SHARED_VARIANCE) * self._series(rng, 1)
        local_noise = np.sqrt(1 - SHARED_VARIANCE) * self._series(rng, self.cells)
        errors = shared_noise + local_noise
        return _labelled(self.slope * index + errors, index[:, 0], "temperature")

    def _series(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draw `count` AR(1) series of unit variance, with shape (year, count)."""
        phi = self.autocorrelation
        shocks = rng.normal(size=(SPIN_UP_YEARS + 40, count))
        # series[t] = phi * series[t - 1] + sqrt(1 - phi**2) * shocks[t]
        series = signal.lfilter([np.sqrt(1 - phi**2)], [1, -phi], shocks, axis=0)
        return series[SPIN_UP_YEARS:]

    def coverage(self, scheme: str, runs: int, names: tuple[str, ...]) -> list[float]:
        """For each score, return the share of runs whose interval holds the mean score of all the runs."""
        skills = []
        for seed in range(runs):
            predictand, predictors = self.data(seed)
            skills.append(gridsel.score(gridsel.hindcast(predictand, predictors, scheme=scheme)))
        shares = []
        for name in names:
            long_run_mean = np.mean([skill[f"{name}_mean"] for skill in skills])
            lows = np.array([skill[f"{name}_low"] for skill in skills])
            highs = np.array([skill[f"{name}_high"] for skill in skills])
            is_covered = (lows <= long_run_mean) & (long_run_mean <= highs)
            shares.append(float(is_covered.mean()))
        return shares


WORLDS = {
    "Weak signal": World(0.3),
    "Strong signal": World(1.0),
    "One station": World(0.6, cells=1),
    "AR(1) years": World(0.5, autocorrelation=0.5),
}


def noise_table(runs: int) -> list[str]:
    columns = {}
    for kind in ("Gaussian", "Rainfall"):
        for scheme in SCHEMES:
            columns[f"{kind}, `{scheme}`"] = on_noise(kind, scheme, runs)

    scores = (*SKILLS, *AREAS)
    rows = []
    for name in scores:
        rows.append([f"`{name}`", *(f"{means[name]:.3f}" for means in columns.values())])

    worst_row = ["Intervals above no skill, for the worst score"]
    for means in columns.values():
        worst_share = max(means[f"{name}_passes"] for name in scores)
        worst_row.append(f"{worst_share:.1%}")
    rows.append(worst_row)

    share_labels = {
        "significant": "Cells whose RPSS is significant",
        "reach_40": "Cells that reach 40%",
        "coloured": "Cells that the outlook colours",
    }
    for name, label in share_labels.items():
        rows.append([label, *(f"{means[name]:.1%}" for means in columns.values())])
    return table(["Mean on noise", *columns], rows)


def interval_table(runs: int) -> list[str]:
    names = ("msss", "rpss", "crpss", "bss_above", "rmse", "roc_above", "discrimination", "correlation")
    rows = []
    for title, world in WORLDS.items():
        for scheme in SCHEMES:
            shares = world.coverage(scheme, runs, names)
            rows.append([f"{title}, `{scheme}`", *(f"{share:.0%}" for share in shares)])
    return table(["Intervals that cover", *(f"`{name}`" for name in names)], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    tables = {"noise": noise_table(options.runs), "intervals": interval_table(options.runs)}
    if options.write:
        for marker, lines in tables.items():
            rewrite(PAGE.with_name("skill.md"), marker, lines)


if __name__ == "__main__":
    main()
