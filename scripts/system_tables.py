"""Measure forecasts from several climate models beside CPT's, through the public interface.

python scripts/system_tables.py DATA [--write], where DATA/multimodel holds a folder for each case: observed.nc, each
system's ensemble mean in systems/, and CPT's hindcasts in cpt.nc. With --write, it rewrites their tables in
docs/skill.md.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from unittest import mock

import dask
import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

import gridsel
from benchmark import PAGE, rewrite
from gridsel.forecasting import field_modes
from gridsel.geography import area_weights
from gridsel.settings import SCHEMES
from skill_tables import table

# The constants of the patterns that were chosen by looking at skill, each with the values that it could as well have.
CONSTANTS = {"MODES": (8, 12), "DEVIATION_POWER": (0, 0.5, 1), "CONSENSUS": (0, 0.5)}
NOISE_RUNS = 4


@dataclass(frozen=True)
class Case:
    name: str
    observed: xr.DataArray
    systems: dict[str, xr.DataArray]
    cpt: xr.Dataset

    def hindcast(self, method: str, scheme: str) -> xr.Dataset:
        return gridsel.hindcast(self.observed, {"models": gridsel.MultiModel(self.systems)}, method, scheme=scheme)

    def skill(self, method: str, scheme: str) -> xr.Dataset:
        return gridsel.score(self.hindcast(method, scheme), resamples=0)

    def msss(self, method: str, scheme: str) -> float:
        return float(self.skill(method, scheme).msss_mean)

    def cpt_msss(self, scheme: str) -> float:
        """Against the same climatology as gridsel's, which is the mean of each fold's training years."""
        climatology = gridsel.hindcast(self.observed, {"trend": gridsel.Trend()}, "aic", scheme=scheme).climatology
        errors = ((self.cpt[scheme] - self.observed) ** 2).where(climatology.notnull())
        climate_errors = ((climatology - self.observed) ** 2).where(errors.notnull())
        skill = 1 - errors.mean("year") / climate_errors.mean("year")
        return float(skill.weighted(area_weights(skill)).mean())

    def with_noise(self, seed: int) -> "Case":
        rng = np.random.default_rng(seed)
        noise = {name: field.copy(data=rng.normal(size=field.shape)) for name, field in self.systems.items()}
        return replace(self, systems=noise)


def read_cases(data: Path) -> list[Case]:
    cases = []
    for folder in sorted((data / "multimodel").iterdir()):
        systems = {path.stem: xr.load_dataarray(path) for path in sorted((folder / "systems").glob("*.nc"))}
        place, _, season = folder.name.rpartition("_")
        name = f"{place.replace('_', ' ').title()} {season} ({len(systems)})"
        cases.append(Case(name, xr.load_dataarray(folder / "observed.nc"), systems, xr.load_dataset(folder / "cpt.nc")))
    return cases


def with_mean(cases: list[Case], columns: list[list[float]]) -> list[list[str]]:
    """A row for each case and one for their mean, from columns of scores."""
    scores = np.transpose(columns)
    names = [*(case.name for case in cases), "Mean"]
    rows = [*scores, scores.mean(axis=0)]
    return [[name, *(f"{score:.3f}" for score in row)] for name, row in zip(names, rows, strict=True)]


def beside_cpt(cases: list[Case]) -> list[str]:
    header = ["MSSS (systems)"]
    columns = []
    for scheme in SCHEMES:
        header += [f"CPT, `{scheme}`", f"`cca`, `{scheme}`", f"Default, `{scheme}`"]
        columns.append([case.cpt_msss(scheme) for case in cases])
        columns += [[case.msss(method, scheme) for case in cases] for method in ("cca", "pooled")]
    return table(header, with_mean(cases, columns))


def other_figures(cases: list[Case]) -> list[str]:
    rows = []
    for scheme in SCHEMES:
        rpss = [np.mean([case.skill(method, scheme).rpss_mean for case in cases]) for method in ("cca", "pooled")]
        rows.append([f"RPSS, `{scheme}`", *(f"{score:.3f}" for score in rpss)])
    noisy = [case.with_noise(seed) for case in cases for seed in range(NOISE_RUNS)]
    for scheme in SCHEMES:
        msss = [np.mean([case.msss(method, scheme) for case in noisy]) for method in ("cca", "pooled")]
        rows.append([f"MSSS with pure noise as systems, `{scheme}`", *(f"{score:.3f}" for score in msss)])
    seconds = [min(cpu_seconds(cases, method) for _ in range(2)) for method in ("cca", "pooled")]
    rows.append(["CPU seconds for all five hindcasts, `cv`", *(f"{value:.1f}" for value in seconds)])
    return table(["The five cases", "`cca`", "Default"], rows)


def cpu_seconds(cases: list[Case], method: str) -> float:
    start = time.process_time()
    for case in cases:
        case.hindcast(method, "cv")
    return time.process_time() - start


def reliability(cases: list[Case]) -> list[str]:
    """The outer categories of all cases under "cv", with each case counted alike."""
    shares = []
    forecast_sums = []
    event_sums = []
    for skill, side in product([case.skill("pooled", "cv") for case in cases], ("below", "above")):
        in_bins = skill[f"reliability_share_{side}"]
        shares.append(in_bins)
        forecast_sums.append((in_bins * skill[f"reliability_forecast_{side}"]).fillna(0))
        event_sums.append((in_bins * skill[f"reliability_observed_{side}"]).fillna(0))
    # The bins from 70% up hold too few forecasts to stand alone.
    firsts = np.arange(8)
    share, forecast, events = (
        np.add.reduceat(np.mean(sums, axis=0), firsts) for sums in (shares, forecast_sums, event_sums)
    )
    header = [
        "Probability of an outer third, %",
        *(f"{10 * first}-{10 * first + 10}" for first in firsts[:-1]),
        "70-100",
    ]
    rows = [
        ["Its mean", *(f"{100 * value:.0f}" for value in forecast / share)],
        ["How often that third came", *(f"{100 * value:.0f}" for value in events / share)],
        ["Share of the forecasts", *(f"{100 * value:.1f}" for value in share)],
    ]
    return table(header, rows)


def variants(cases: list[Case]) -> Iterator[np.ndarray]:
    """The MSSS (scheme, case) under each setting of the constants."""
    for values in product(*CONSTANTS.values()):
        with ExitStack() as stack:
            for name, value in zip(CONSTANTS, values, strict=True):
                stack.enter_context(mock.patch.object(field_modes, name, value))
            yield np.array([[case.msss("pooled", scheme) for case in cases] for scheme in SCHEMES])


def chosen_by_others(cases: list[Case]) -> list[str]:
    scores = np.array(list(variants(cases)))
    header = ["MSSS"]
    columns = []
    for row, scheme in enumerate(SCHEMES):
        by_others = []
        for place in range(len(cases)):
            best = np.delete(scores, place, axis=2).mean(axis=(1, 2)).argmax()
            by_others.append(scores[best, row, place])
        header += [f"Chosen by the others, `{scheme}`", f"Worst of the {len(scores)}, `{scheme}`"]
        columns += [by_others, list(scores[:, row].min(axis=0))]
    return table(header, with_mean(cases, columns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    cases = read_cases(options.data)
    makers = {"cpt": beside_cpt, "systems": other_figures, "reliable": reliability, "constants": chosen_by_others}
    with threadpool_limits(1), dask.config.set(scheduler="synchronous"):
        for marker, make in makers.items():
            lines = make(cases)
            if options.write:
                rewrite(PAGE.with_name("skill.md"), marker, lines)


if __name__ == "__main__":
    main()
