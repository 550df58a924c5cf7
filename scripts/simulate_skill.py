"""Measure the scores on pure noise, and how often their 90% intervals hold the long-run mean score.

python scripts/simulate_skill.py [--runs 400] [--write]. With --write, it rewrites those tables of docs/skill.md.
"""

import argparse
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from scipy import signal

import gridsel
from benchmark import PAGE, rewrite
from gridsel.results.shading import Shading, probabilities, shading
from skill_tables import table

SCHEMES = ("cv", "past")
SKILLS = ("msss", "rpss", "crpss", "bss_below", "bss_above")
AREAS = ("roc_below", "roc_above", "discrimination")
Data = tuple[xr.DataArray, dict[str, Any]]


def _labelled(values: np.ndarray, index: np.ndarray, name: str) -> Data:
    """The index may have one more year than the values, for a forecast."""
    years = 1981 + np.arange(len(index))
    predictand = xr.DataArray(values, {"year": years[: len(values)]}, ("year", "cell"), name)
    return predictand, {"index": xr.DataArray(index, {"year": years}), "trend": gridsel.Trend()}


def noise(kind: str, seed: int) -> Data:
    """30 years at 256 cells, with a random index and a trend. "Rainfall" is skewed, and dry in 15% of years."""
    rng = np.random.default_rng(seed)
    index = rng.normal(size=31)
    if kind == "Gaussian":
        return _labelled(rng.normal(size=(30, 256)), index, "temperature")
    return _labelled(rng.gamma(1.2, 40, (30, 256)) * (rng.random((30, 256)) > 0.15), index, "rainfall")


def on_noise(kind: str, scheme: str, runs: int) -> dict[str, float]:
    """Means over the runs: of each score; of its interval lying above no skill; and of the outlook's shares."""
    found = []
    for seed in range(runs):
        data = noise(kind, seed)
        skill = gridsel.score(gridsel.hindcast(*data, scheme=scheme))
        outlook = gridsel.with_skill(gridsel.forecast(*data), skill)
        run = {name: float(skill[f"{name}_mean"]) for name in (*SKILLS, *AREAS, "correlation")}
        run |= {f"{name}_passes": float(skill[f"{name}_low"] > (0.5 if name in AREAS else 0)) for name in list(run)}
        run["significant"] = float((skill["rpss_significant"] == 1).mean())
        run["reach_40"] = float(np.mean(probabilities(outlook).max(axis=0) >= 0.4))
        run["coloured"] = float(np.mean(shading(outlook) == Shading.COLOURED))
        found.append(run)
    return {name: float(np.mean([run[name] for run in found])) for name in found[0]}


@dataclass(frozen=True)
class World:
    """40 years of slope * index + noise, where all the cells have 30% of the noise's variance in common."""

    slope: float
    cells: int = 64
    autocorrelation: float = 0.0

    def data(self, seed: int) -> Data:
        rng = np.random.default_rng(seed)
        index = self._series(rng, 1)
        errors = np.sqrt(0.3) * self._series(rng, 1) + np.sqrt(0.7) * self._series(rng, self.cells)
        return _labelled(self.slope * index + errors, index[:, 0], "temperature")

    def _series(self, rng: np.random.Generator, count: int) -> np.ndarray:
        phi = self.autocorrelation
        return signal.lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=(70, count)), axis=0)[30:]

    def coverage(self, scheme: str, runs: int, names: tuple[str, ...]) -> list[float]:
        skills = [gridsel.score(gridsel.hindcast(*self.data(seed), scheme=scheme)) for seed in range(runs)]
        shares = []
        for name in names:
            means, lows, highs = (np.array([run[f"{name}_{end}"] for run in skills]) for end in ("mean", "low", "high"))
            shares.append(float(np.mean((lows <= means.mean()) & (means.mean() <= highs))))
        return shares


WORLDS = {
    "Weak signal": World(0.3),
    "Strong signal": World(1.0),
    "One station": World(0.6, cells=1),
    "AR(1) years": World(0.5, autocorrelation=0.5),
}


def noise_table(runs: int) -> list[str]:
    cases = {
        f"{kind}, `{scheme}`": on_noise(kind, scheme, runs) for kind in ("Gaussian", "Rainfall") for scheme in SCHEMES
    }
    rows = [[f"`{name}`", *(f"{case[name]:.3f}" for case in cases.values())] for name in (*SKILLS, *AREAS)]
    passes = [max(case[f"{name}_passes"] for name in (*SKILLS, *AREAS)) for case in cases.values()]
    rows.append(["Intervals above no skill, for the worst score", *(f"{share:.1%}" for share in passes)])
    shares = {"significant": "Cells whose RPSS is significant", "reach_40": "Cells that reach 40%"}
    for name, words in (shares | {"coloured": "Cells that the outlook colours"}).items():
        rows.append([words, *(f"{case[name]:.1%}" for case in cases.values())])
    return table(["Mean on noise", *cases], rows)


def interval_table(runs: int) -> list[str]:
    names = "msss", "rpss", "crpss", "bss_above", "rmse", "roc_above", "discrimination", "correlation"
    rows = []
    for title, world in WORLDS.items():
        for scheme in SCHEMES:
            rows.append([f"{title}, `{scheme}`", *(f"{share:.0%}" for share in world.coverage(scheme, runs, names))])
    return table(["Intervals that cover", *(f"`{name}`" for name in names)], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    for marker, lines in {"noise": noise_table(options.runs), "intervals": interval_table(options.runs)}.items():
        if options.write:
            rewrite(PAGE.with_name("skill.md"), marker, lines)


if __name__ == "__main__":
    main()
