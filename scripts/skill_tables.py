"""Measure every forecast rule on real data, through the public interface.

python scripts/skill_tables.py DATA [--write], where DATA holds the files that docs/data.md lists.
With --write, it rewrites the tables of docs/skill.md.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

import gridsel
from benchmark import PAGE, rewrite
from gridsel.forecasting.methods import method_title
from gridsel.geography import area_weights
from gridsel.months import Season
from gridsel.plots.skill import diagrams
from gridsel.selection.methods import TIPPETT
from gridsel.settings import REFERENCES

INDICES = ("pdo", "amon.us", "nao", "ao", "pna", "qbo", "tsa", "wp")
RULES: dict[str, Callable[[dict[str, Any]], dict[str, Any]]] = {
    "Every predictor": lambda p: {"predictors": p, "method": "bic", "always": list(p)},
    "Best by AICc": lambda p: {"predictors": p, "method": "aicc"},
    "Screening": lambda p: {"predictors": p, "method": "screening", "always": "trend", "alpha": 0.1},
    "Trend alone": lambda p: {"predictors": {"trend": p["trend"]}, "method": "bic", "always": "trend"},
    "BIC average": lambda p: {"predictors": p, "method": "average_bic"},
    "Pooled": lambda p: {"predictors": p, "method": "pooled"},
}


@dataclass(frozen=True)
class Trial:
    predictand: xr.DataArray
    predictors: dict[str, Any]
    initial_years: int

    def skill(self, rule: str, reference: str = "climatology") -> xr.Dataset:
        options: dict[str, Any] = RULES[rule](self.predictors) | {"scheme": "past", "initial_years": self.initial_years}
        return gridsel.score(gridsel.hindcast(self.predictand, **options), reference, resamples=0)

    def terciles(self) -> np.ndarray:
        """The mean probability and the frequency (2, category) of the default hindcast, under "cv"."""
        past = gridsel.hindcast(self.predictand, self.predictors)
        past = past.where(past.prob_below.notnull() & past.observed.notnull())
        below, above = past.observed < past.threshold_low, past.observed > past.threshold_high
        events = [event.where(past.observed.notnull()) for event in (below, ~below & ~above, above)]
        chances = [past.prob_below, past.prob_normal, past.prob_above]
        area = area_weights(past)
        return np.array([[float(values.weighted(area).mean()) for values in row] for row in (chances, events)])


class Data:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.indices = {"nino34": gridsel.open_index(folder / "indices/ersst5.nino.mth.91-20.ascii", "NINO3.4 ANOM")}
        self.indices |= {name: gridsel.open_index(folder / f"indices/{name}.data") for name in INDICES}

    def field(self, name: str, variable: str | None, season: str, how: str = "mean") -> xr.DataArray:
        return gridsel.seasonal(gridsel.open_field(self.folder / name, variable), season, how)

    def trial(self, predictand: xr.DataArray, count: int, initial_years: int, years: slice, **more: Any) -> Trial:
        """Complete cells, with a trend and the first `count - 1` indices over the three months before."""
        before, predictand = Season.parse(predictand.attrs["season"]).before(3), predictand.sel(year=years)
        indices = {name: gridsel.seasonal(index, before) for name, index in list(self.indices.items())[: count - 1]}
        return Trial(
            predictand.where(predictand.notnull().all("year")),
            {"trend": gridsel.Trend(), **indices, **more},
            initial_years,
        )

    def seasons(self, name: str, variable: str, count: int, seasons: str = "DJF MAM JJA SON") -> list[Trial]:
        """The seasons that start in 1952-2008."""
        spans = {season: slice(1952 + (season == "DJF"), 2008 + (season == "DJF")) for season in seasons.split()}
        return [self.trial(self.field(name, variable, season), count, 30, span) for season, span in spans.items()]


LAND = "temperature/land_5deg_monthly.nc", "tas_anom"
LESOTHO = "fields/Lesotho_cru_ts4.04.1901.2019.pre.dat.nc", "pre"


def trials(data: Data) -> Iterator[tuple[str, list[Trial]]]:
    cpt = "fields/SEASONAL_{}_JUN-SEP_None_2021-05.tsv"
    tanzania = data.field("fields/tanzania_chirps_hindcast.nc", None, "OND")
    asia = data.field(cpt.format("CPCCMAPURD_PRCP_OBS"), None, "JJAS")
    ncep = data.field("temperature/ncep_djf_1983-2010.nc", None, "DJF")
    sst = data.field("fields/SST_Jul_1960_2020.nc", None, "Jul")[:, 15:-15:3, ::3]
    stations = data.field("stations/GHCN_Jun_cptv10.tsv", None, "Jun")
    for count in (10, 2):
        land = data.seasons(*LAND, count)
        noise = [
            Trial(
                xr.ones_like(t.predictand) * np.random.default_rng(k).normal(size=t.predictand.shape)
                + 0 * t.predictand,
                t.predictors,
                30,
            )
            for k, t in enumerate(land)
        ]
        yield f"Land temperature, four seasons, K={count}", land
        yield f"Lesotho rainfall, DJF, K={count}", data.seasons(*LESOTHO, count, "DJF")
        yield f"Lesotho rainfall, other seasons, K={count}", data.seasons(*LESOTHO, count, "MAM JJA SON")
        yield f"Tanzania rainfall, OND, K={count}", [data.trial(tanzania, count, 20, slice(2013))]
        yield f"South Asia rainfall, JJAS, K={count}", [data.trial(asia, count, 20, slice(2013))]
        yield f"NCEP temperature, DJF, K={count}", [data.trial(ncep, count, 18, slice(None))]
        yield f"Pure noise, K={count}", noise
        yield f"July SST†, K={count}", [data.trial(sst, count, 30, slice(2013))]
        yield f"New York June rainfall†, K={count}", [data.trial(stations, count, 20, slice(None))]
    cola = data.field("fields/tanzania_cola_hindcast.nc", None, "OND")
    yield "Tanzania with the COLA model†, K=3", [data.trial(tanzania, 2, 20, slice(None), model=cola)]
    cancm = data.field(cpt.format("CANCM4I_PRCP_HCST"), None, "JJAS")
    yield "South Asia with CanCM4i†, K=3", [data.trial(asia, 2, 20, slice(1980, None), model=cancm)]


def table(header: list[str], rows: list[list[str]]) -> list[str]:
    lines = ["| " + " | ".join(row) + " |" for row in (header, ["---", *["--:"] * (len(header) - 1)], *rows)]
    print("", *lines, sep="\n", flush=True)
    return lines


def rules(data: Data) -> dict[str, list[str]]:
    rows, land = [], []
    for name, group in trials(data):
        skills = [[trial.skill(rule) for trial in group] for rule in RULES]
        for score in ("msss", "rpss", "crpss"):
            means = [np.mean([skill[f"{score}_mean"] for skill in own]) for own in skills]
            cells = [f"**{mean:.3f}**" if mean == max(means) else f"{mean:.3f}" for mean in means]
            if name.startswith("Land"):
                land.append([f"{score.upper()}, {name.split()[-1]}", *cells])
            elif score == "msss":
                rows.append([name, *cells])
    return {"land": table(["Score", *RULES], land), "others": table(["MSSS", *RULES], sorted(rows))}


def tippett(data: Data) -> list[str]:
    predictand = data.field(*LAND, "DJF").sel(year=slice(1962, 2003))
    predictand = predictand.where(predictand.count("year") >= 38)
    predictors = {"nino34": gridsel.seasonal(data.indices["nino34"], "SON"), "trend": gridsel.Trend()}
    rows = []
    for method in TIPPETT:
        honest, once = (
            gridsel.score(gridsel.hindcast(predictand, predictors, method, count_variance=False, select_once=once))
            for once in (False, True)
        )
        interval = f"{honest.msss_low:.3f} to {honest.msss_high:.3f}"
        rows.append(
            [
                method_title(method),
                f"{once.msss_mean:.3f}",
                f"{honest.msss_mean:.3f}",
                interval,
                f"{honest.rpss_mean:.3f}",
            ]
        )
    return table(["Method", "MSSS, selected once", "MSSS, selected in each fold", "Its 90% interval", "Its RPSS"], rows)


def references(data: Data) -> list[str]:
    rows = []
    for count in (10, 2):
        land = data.seasons(*LAND, count)
        skills = [[trial.skill("Pooled", reference) for trial in land] for reference in REFERENCES]
        for score in ("msss", "rpss"):
            means = [np.mean([skill[f"{score}_mean"] for skill in seasons]) for seasons in skills]
            rows.append([f"{score.upper()}, K={count}", *(f"{mean:.3f}" for mean in means)])
    return table(["Pooled, against", *(f"`{reference}`" for reference in REFERENCES)], rows)


def terciles(data: Data) -> list[str]:
    july = data.trial(data.field(*LESOTHO, "Jul"), 2, 30, slice(1952, 2008))
    rounded = replace(july, predictand=(july.predictand / 5).round() * 5)
    dry_season = [("Lesotho rainfall, July, K=2", [july]), ("The same, rounded to 5 mm", [rounded])]
    rows = []
    for name, group in [*sorted(trials(data), key=lambda named: named[0]), *dry_season]:
        chances, frequencies = np.mean([trial.terciles() for trial in group], axis=0)
        pairs = [f"{chance:.3f}, {frequency:.3f}" for chance, frequency in zip(chances, frequencies, strict=True)]
        rows.append([name, *pairs, f"{np.abs(chances - frequencies).max():.3f}"])
    return table(["Mean probability, frequency", "Below", "Normal", "Above", "Largest gap"], rows)


def coverage(data: Data) -> list[str]:
    """Of the intervals of real forecasts, issued year after year."""
    rows = []
    for name, group in trials(data):
        if name.endswith("K=10"):
            inside: dict[int, list[np.ndarray]] = {80: [], 95: []}
            for trial in group:
                for observed in trial.predictand[trial.initial_years :]:
                    issued = gridsel.forecast(trial.predictand, trial.predictors, int(observed.year))
                    for level, found in inside.items():
                        within = (observed >= issued[f"lower_{level}"]) & (observed <= issued[f"upper_{level}"])
                        found.append(within.values[issued["mean"].notnull().values])
            rows.append([name, *(f"{np.concatenate(found).mean():.1%}" for found in inside.values())])
    return table(["Pooled, past only", "Inside the 80% interval", "Inside the 95% interval"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    data = Data(options.data)
    tables = rules(data) | {measure.__name__: measure(data) for measure in (tippett, references, terciles, coverage)}
    for marker, lines in tables.items():
        if options.write:
            rewrite(PAGE.with_name("skill.md"), marker, lines)
    if options.write:
        (winter,) = data.seasons(*LAND, 10, "DJF")
        diagrams(winter.skill("Pooled")).savefig(PAGE.parent / "images" / "reliability.png", dpi=110)


if __name__ == "__main__":
    main()
