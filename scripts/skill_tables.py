"""Measure every forecast rule on real data, through the public interface.

python scripts/skill_tables.py DATA [--write], where DATA holds the files that docs/data.md lists.
With --write, it rewrites the tables of docs/skill.md.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

import gridsel
from benchmark import PAGE, rewrite
from gridsel.forecasting.methods import method_title
from gridsel.geography import area_weights
from gridsel.months import Season
from gridsel.plots.outlook import tercile_diagrams
from gridsel.selection.methods import TIPPETT
from gridsel.settings import REFERENCES, SCHEMES

INDICES = ("pdo", "amon.us", "nao", "ao", "pna", "qbo", "tsa", "wp")
RULES = ("Every predictor", "Best by AICc", "Screening", "Trend alone", "BIC average", "Pooled")
PREDICTOR_COUNTS = (10, 2)


class Source(NamedTuple):
    file: str
    variable: str


LAND = Source("temperature/land_5deg_monthly.nc", "tas_anom")
LESOTHO = Source("fields/Lesotho_cru_ts4.04.1901.2019.pre.dat.nc", "pre")


def rule_options(rule: str, predictors: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of gridsel.hindcast that make it follow one of the RULES."""
    options: dict[str, dict[str, Any]] = {
        "Every predictor": {"predictors": predictors, "method": "bic", "always": list(predictors)},
        "Best by AICc": {"predictors": predictors, "method": "aicc"},
        "Screening": {"predictors": predictors, "method": "screening", "always": "trend", "alpha": 0.1},
        "Trend alone": {"predictors": {"trend": predictors["trend"]}, "method": "bic", "always": "trend"},
        "BIC average": {"predictors": predictors, "method": "average_bic"},
        "Pooled": {"predictors": predictors, "method": "pooled"},
    }
    return options[rule]


@dataclass(frozen=True)
class Trial:
    """One season of one data set, with its predictors."""

    predictand: xr.DataArray
    predictors: dict[str, Any]
    initial_years: int  # that train the first hindcast

    def skill(self, rule: str, reference: str = "climatology") -> xr.Dataset:
        """Score a rule's hindcasts, each of which is made from earlier years only."""
        options = rule_options(rule, self.predictors)
        hindcasts = gridsel.hindcast(self.predictand, scheme="past", initial_years=self.initial_years, **options)
        return gridsel.score(hindcasts, reference, resamples=0)

    def terciles(self) -> np.ndarray:
        """Return each tercile's mean probability and its frequency, as two rows, for default hindcasts under "cv"."""
        hindcasts = gridsel.hindcast(self.predictand, self.predictors)
        is_scored = hindcasts.prob_below.notnull() & hindcasts.observed.notnull()
        hindcasts = hindcasts.where(is_scored)
        is_below = hindcasts.observed < hindcasts.threshold_low
        is_above = hindcasts.observed > hindcasts.threshold_high
        is_normal = ~is_below & ~is_above
        events = [event.where(is_scored) for event in (is_below, is_normal, is_above)]
        chances = [hindcasts.prob_below, hindcasts.prob_normal, hindcasts.prob_above]
        area = area_weights(hindcasts)
        mean_chances = [float(chance.weighted(area).mean()) for chance in chances]
        frequencies = [float(event.weighted(area).mean()) for event in events]
        return np.array([mean_chances, frequencies])

    def inside_intervals(self, levels: tuple[int, ...]) -> dict[int, np.ndarray]:
        """Issue a forecast for each year, and tell for each level which observations fell inside its interval."""
        inside_by_year: dict[int, list[np.ndarray]] = {level: [] for level in levels}
        for observed in self.predictand[self.initial_years :]:
            issued = gridsel.forecast(self.predictand, self.predictors, int(observed.year))
            has_forecast = issued["mean"].notnull().values
            for level in levels:
                is_inside = (observed >= issued[f"lower_{level}"]) & (observed <= issued[f"upper_{level}"])
                inside_by_year[level].append(is_inside.values[has_forecast])
        return {level: np.concatenate(inside_by_year[level]) for level in levels}

    def as_noise(self, seed: int) -> "Trial":
        """Put random numbers in place of the predictand's values, and keep its gaps."""
        random_values = np.random.default_rng(seed).normal(size=self.predictand.shape)
        noise = self.predictand.copy(data=random_values)
        return replace(self, predictand=noise.where(self.predictand.notnull()))


class Data:
    """The folder of real data, from which trials are made."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.indices = {"nino34": gridsel.open_index(folder / "indices/ersst5.nino.mth.91-20.ascii", "NINO3.4 ANOM")}
        for name in INDICES:
            self.indices[name] = gridsel.open_index(folder / f"indices/{name}.data")

    def field(self, name: str, variable: str | None, season: str, how: str = "mean") -> xr.DataArray:
        return gridsel.seasonal(gridsel.open_field(self.folder / name, variable), season, how)

    def trial(self, predictand: xr.DataArray, count: int, initial_years: int, years: slice, **more: Any) -> Trial:
        """Make a trial of the cells that have no gaps in `years`.

        Its predictors are a trend, the first `count - 1` indices over the three months before, and any in `more`.
        """
        months_before = Season.parse(predictand.attrs["season"]).before(3)
        predictors: dict[str, Any] = {"trend": gridsel.Trend()}
        for name in list(self.indices)[: count - 1]:
            predictors[name] = gridsel.seasonal(self.indices[name], months_before)
        predictand = predictand.sel(year=years)
        is_complete = predictand.notnull().all("year")
        return Trial(predictand.where(is_complete), predictors | more, initial_years)

    def seasons(self, name: str, variable: str, count: int, seasons: str = "DJF MAM JJA SON") -> list[Trial]:
        """Make a trial of each season, from those that start in 1952-2008."""
        season_trials = []
        for season in seasons.split():
            # A winter is labelled by the year in which it ends.
            years = slice(1953, 2009) if season == "DJF" else slice(1952, 2008)
            predictand = self.field(name, variable, season)
            season_trials.append(self.trial(predictand, count, initial_years=30, years=years))
        return season_trials


def trials(data: Data) -> Iterator[tuple[str, list[Trial]]]:
    """Yield the name of each case in the tables, with the trials that are averaged for it."""
    tanzania = data.field("fields/tanzania_chirps_hindcast.nc", None, "OND")
    asia = data.field("fields/SEASONAL_CPCCMAPURD_PRCP_OBS_JUN-SEP_None_2021-05.tsv", None, "JJAS")
    ncep = data.field("temperature/ncep_djf_1983-2010.nc", None, "DJF")
    sst = data.field("fields/SST_Jul_1960_2020.nc", None, "Jul")[:, 15:-15:3, ::3]
    stations = data.field("stations/GHCN_Jun_cptv10.tsv", None, "Jun")
    all_years = slice(None)
    to_2013 = slice(None, 2013)
    for count in PREDICTOR_COUNTS:
        land = data.seasons(*LAND, count)
        yield f"Land temperature, four seasons, K={count}", land
        yield f"Lesotho rainfall, DJF, K={count}", data.seasons(*LESOTHO, count, "DJF")
        yield f"Lesotho rainfall, other seasons, K={count}", data.seasons(*LESOTHO, count, "MAM JJA SON")
        yield f"Tanzania rainfall, OND, K={count}", [data.trial(tanzania, count, initial_years=20, years=to_2013)]
        yield f"South Asia rainfall, JJAS, K={count}", [data.trial(asia, count, initial_years=20, years=to_2013)]
        yield f"NCEP temperature, DJF, K={count}", [data.trial(ncep, count, initial_years=18, years=all_years)]
        yield f"Pure noise, K={count}", [trial.as_noise(seed) for seed, trial in enumerate(land)]
        yield f"July SST, K={count}", [data.trial(sst, count, initial_years=30, years=to_2013)]
        yield f"New York June rainfall, K={count}", [data.trial(stations, count, initial_years=20, years=all_years)]

    cola = data.field("fields/tanzania_cola_hindcast.nc", None, "OND")
    with_cola = data.trial(tanzania, count=2, initial_years=20, years=all_years, model=cola)
    yield "Tanzania with the COLA model, K=3", [with_cola]
    cancm = data.field("fields/SEASONAL_CANCM4I_PRCP_HCST_JUN-SEP_None_2021-05.tsv", None, "JJAS")
    with_cancm = data.trial(asia, count=2, initial_years=20, years=slice(1980, None), model=cancm)
    yield "South Asia with CanCM4i, K=3", [with_cancm]


def table(header: list[str], rows: list[list[str]]) -> list[str]:
    """Print a Markdown table, with its numbers aligned to the right, and return its lines."""
    alignments = ["---"] + ["--:"] * (len(header) - 1)
    lines = [f"| {' | '.join(row)} |" for row in (header, alignments, *rows)]
    print("", *lines, sep="\n", flush=True)
    return lines


def _mean_score(skills: list[xr.Dataset], score: str) -> float:
    return float(np.mean([skill[f"{score}_mean"] for skill in skills]))


def _with_best_in_bold(skills_by_rule: list[list[xr.Dataset]], score: str) -> list[str]:
    means = [_mean_score(skills, score) for skills in skills_by_rule]
    return [f"**{mean:.3f}**" if mean == max(means) else f"{mean:.3f}" for mean in means]


def rules(data: Data) -> dict[str, list[str]]:
    """Compare the rules: by three scores on land temperature, and by MSSS in the other cases."""
    land_rows = []
    other_rows = []
    for name, group in trials(data):
        skills_by_rule = []
        for rule in RULES:
            skills_by_rule.append([trial.skill(rule) for trial in group])
        if name.startswith("Land"):
            count_label = name.split()[-1]  # such as "K=10"
            for score in ("msss", "rpss", "crpss"):
                land_rows.append([f"{score.upper()}, {count_label}", *_with_best_in_bold(skills_by_rule, score)])
        else:
            other_rows.append([name, *_with_best_in_bold(skills_by_rule, "msss")])
    return {"land": table(["Score", *RULES], land_rows), "others": table(["MSSS", *RULES], sorted(other_rows))}


def tippett(data: Data) -> list[str]:
    """Score each of the lecture's methods on its case, selecting once and selecting in each fold."""
    predictand = data.field(*LAND, "DJF").sel(year=slice(1962, 2003))
    predictand = predictand.where(predictand.count("year") >= 38)
    predictors = {"nino34": gridsel.seasonal(data.indices["nino34"], "SON"), "trend": gridsel.Trend()}
    rows = []
    for method in TIPPETT:
        in_folds = gridsel.score(gridsel.hindcast(predictand, predictors, method, count_variance=False))
        once = gridsel.score(gridsel.hindcast(predictand, predictors, method, count_variance=False, select_once=True))
        row = [
            method_title(method),
            f"{once.msss_mean:.3f}",
            f"{in_folds.msss_mean:.3f}",
            f"{in_folds.msss_low:.3f} to {in_folds.msss_high:.3f}",
            f"{in_folds.rpss_mean:.3f}",
        ]
        rows.append(row)
    return table(["Method", "MSSS, selected once", "MSSS, selected in each fold", "Its 90% interval", "Its RPSS"], rows)


def references(data: Data) -> list[str]:
    """Score the pooled rule on land temperature against each reference."""
    rows = []
    for count in PREDICTOR_COUNTS:
        land = data.seasons(*LAND, count)
        skills_by_reference = []
        for reference in REFERENCES:
            skills_by_reference.append([trial.skill("Pooled", reference) for trial in land])
        for score in ("msss", "rpss"):
            means = [f"{_mean_score(skills, score):.3f}" for skills in skills_by_reference]
            rows.append([f"{score.upper()}, K={count}", *means])
    return table(["Pooled, against", *(f"`{reference}`" for reference in REFERENCES)], rows)


def terciles(data: Data) -> list[str]:
    """Compare each tercile's mean probability with how often it came, in every case and in a dry season."""
    cases = dict(sorted(trials(data)))
    july = data.trial(data.field(*LESOTHO, "Jul"), count=2, initial_years=30, years=slice(1952, 2008))
    cases["Lesotho rainfall, July, K=2"] = [july]
    cases["The same, rounded to 5 mm"] = [replace(july, predictand=(july.predictand / 5).round() * 5)]
    rows = []
    for name, group in cases.items():
        chances, frequencies = np.mean([trial.terciles() for trial in group], axis=0)
        pairs = [f"{chance:.3f}, {frequency:.3f}" for chance, frequency in zip(chances, frequencies, strict=True)]
        largest_gap = np.abs(chances - frequencies).max()
        rows.append([name, *pairs, f"{largest_gap:.3f}"])
    return table(["Mean probability, frequency", "Below", "Normal", "Above", "Largest gap"], rows)


def coverage(data: Data) -> list[str]:
    """Measure how often the intervals of real forecasts, issued year after year, hold what was observed."""
    levels = (80, 95)
    rows = []
    for name, group in trials(data):
        if not name.endswith("K=10"):
            continue
        inside_by_trial = [trial.inside_intervals(levels) for trial in group]
        row = [name]
        for level in levels:
            is_inside = np.concatenate([inside[level] for inside in inside_by_trial])
            row.append(f"{is_inside.mean():.1%}")
        rows.append(row)
    return table(["Pooled, past only", "Inside the 80% interval", "Inside the 95% interval"], rows)


def patch_skill(runs: int, scheme: str = "cv") -> tuple[float, float]:
    """The default's MSSS inside and outside a patch of 6 by 6 cells that lacks the signal of its map of 24 by 24."""
    coords = {"year": np.arange(40), "lat": np.arange(-12.0, 12), "lon": np.arange(24.0)}
    inside = []
    outside = []
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        row, column = rng.integers(0, 19, size=2)
        slopes = np.full((24, 24), 0.6)
        slopes[row : row + 6, column : column + 6] = 0
        index = xr.DataArray(rng.normal(size=40), {"year": coords["year"]})
        predictand = xr.DataArray(index.values[:, None, None] * slopes + rng.normal(size=(40, 24, 24)), coords)
        msss = gridsel.score(gridsel.hindcast(predictand, {"index": index}, scheme=scheme), resamples=0).msss.values
        inside.append(msss[slopes == 0].mean())
        outside.append(msss[slopes > 0].mean())
    return float(np.mean(inside)), float(np.mean(outside))


def patch() -> list[str]:
    rows = [[f"`{scheme}`", *(f"{msss:.3f}" for msss in patch_skill(40, scheme))] for scheme in SCHEMES]
    return table(["Pooled, MSSS", "In the patch", "Around it"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    data = Data(options.data)
    # Each table is under the name of the comments that mark its place in the page.
    tables = rules(data)
    tables["tippett"] = tippett(data)
    tables["references"] = references(data)
    tables["patch"] = patch()
    tables["terciles"] = terciles(data)
    tables["coverage"] = coverage(data)
    if options.write:
        for marker, lines in tables.items():
            rewrite(PAGE.with_name("skill.md"), marker, lines)
        (winter,) = data.seasons(*LAND, count=10, seasons="DJF")
        tercile_diagrams(winter.skill("Pooled")).savefig(PAGE.parent / "images" / "reliability.png", dpi=110)


if __name__ == "__main__":
    main()
