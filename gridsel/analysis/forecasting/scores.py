"""How good hindcasts were."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from gridsel.analysis.data.predictors import Trend
from gridsel.analysis.forecasting.hindcasts import hindcast
from gridsel.analysis.selecting.models import CATEGORIES
from gridsel.errors import GridselError, whole_number
from gridsel.geography import area_mean, cell_areas
from gridsel.kernels.ranks import discrimination, modal_share

MEANINGS = {
    "msss": "Mean-square skill score",
    "rmse": "Root-mean-square error",
    "correlation": "Correlation with the observations",
    "rpss": "Ranked probability skill score",
    "bss_below": "Brier skill score of the lowest third",
    "bss_above": "Brier skill score of the highest third",
    "crpss": "Continuous ranked probability skill score",
    "roc_below": "ROC area of the lowest third",
    "roc_above": "ROC area of the highest third",
    "discrimination": "Generalised discrimination score",
}
_FEWEST_YEARS = 5
_BINS, _STEPS = 10, 50
# Intervals need every score of every resample, so a large map is represented by this many of its cells.
_RESAMPLED_CELLS = 2000
_Fields = dict[str, np.ndarray]


def score(
    past: xr.Dataset, reference: str | xr.Dataset = "climatology", *, resamples: int = 500, seed: int = 0
) -> xr.Dataset:
    """Maps of skill, their area means, and the data of reliability and ROC diagrams.

    Args:
        past: The result of `hindcast`.
        reference: What skill scores are measured against: "climatology", that of each fold's training years;
            "trend", a trend alone under the same scheme; or another hindcast.
        resamples: How often blocks of years are resampled for the 90% intervals.

    Returns:
        Maps of `msss`, `rmse`, `correlation`, `rpss`, `bss_below`, `bss_above`, `crpss`, `roc_below`, `roc_above`
        and `discrimination`. Each has an area mean `<name>_mean`, whose interval is `<name>_low` to `<name>_high`.
        Also `stability`, `n_years`, and the `reliability_*` and `roc_*` curves of the whole map. Correlation is
        missing where the hindcast does not beat climatology, since cross-validation biases it there.
    """
    if not isinstance(past, xr.Dataset) or not {"mean", "observed", "crps"} <= set(past.data_vars):
        raise GridselError("score takes the Dataset that gridsel.hindcast returns.")
    past = past.compute()
    dim = "year" if "year" in past.dims else past["mean"].dims[0]
    past = past.transpose(dim, ...)
    template = past["mean"][0].drop_vars([name for name in past.coords if dim in past[name].dims])
    area = cell_areas(template)
    whole = _fields(past, _reference(past, reference))
    counts = (np.isfinite(whole["mean"]) & np.isfinite(whole["observed"])).sum(axis=0)
    years, cells = np.flatnonzero(np.isfinite(whole["mean"]).any(axis=1)), np.flatnonzero(counts >= _FEWEST_YEARS)
    if not len(cells):
        raise GridselError(f"No cell has the {_FEWEST_YEARS} years of hindcasts and observations that a score needs.")

    def at(some: np.ndarray) -> _Fields:
        return _with_outcomes({name: values[np.ix_(years, some)] for name, values in whole.items()})

    tiles, tallies = [], np.zeros((3, 3, _STEPS))
    for tile in np.array_split(cells, 1 + len(cells) // _RESAMPLED_CELLS):
        fields = at(tile)
        tiles.append({name: values[0] for name, values in _scores(fields, np.ones((1, len(years))))})
        tiles[-1]["stability"] = modal_share(fields["model"].T)
        tallies += _tally(fields, area[tile])
    found = {name: np.concatenate([tile[name] for tile in tiles]) for name in tiles[0]}
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    some = np.sort(rng.permutation(cells)[:_RESAMPLED_CELLS])
    result: dict[str, Any] = {}
    limits = _intervals(at(some), area[some], whole_number("resamples", resamples, 0), rng)
    for name, meaning in MEANINGS.items():
        units = past["mean"].attrs.get("units", "1") if name == "rmse" else "1"
        result[name] = _as_map(template, cells, found[name], meaning, units)
        mean = area_mean(found[name], area[cells])
        words = {"mean": "area mean", "low": "lower end of the 90% interval", "high": "upper end of the 90% interval"}
        for (end, word), value in zip(words.items(), (mean, *(mean + limits[name])), strict=True):
            result[f"{name}_{end}"] = (), value, {"long_name": f"{meaning}, {word}", "units": units}
    result["stability"] = _as_map(
        template, cells, found["stability"], "Share of folds that chose the most chosen model", "1"
    )
    result["n_years"] = _as_map(template, cells, counts[cells], "Years scored", "1").fillna(0).astype(np.int32)
    name = reference if isinstance(reference, str) else reference.attrs.get("method", "another hindcast")
    return xr.Dataset(result | _diagrams(tallies), attrs=past.attrs | {"reference": name})


def with_price(honest: xr.Dataset, once: xr.Dataset) -> xr.Dataset:
    """The honest scores, with the MSSS that selecting once would have claimed, and by how much that is more."""
    claimed = {
        f"msss_once{end}": once[f"msss{end}"].assign_attrs(long_name="MSSS when selecting once")
        for end in ("", "_mean")
    }
    price = (once["msss"] - honest["msss"]).assign_attrs(
        long_name="MSSS when selecting once, less the honest MSSS", units="1"
    )
    return honest.assign(claimed | {"selection_price": price})


def with_skill(forecast: xr.Dataset, skill: xr.Dataset) -> xr.Dataset:
    """A forecast with the MSSS and RPSS of its method's hindcasts, which its outlook map then shows."""
    if any(skill.attrs.get(key) != forecast.attrs.get(key) for key in ("method", "predictors", "season")):
        raise GridselError("The skill is not of the forecast's own method, predictors and season.")
    kept = [f"{name}{end}" for name in ("msss", "rpss") for end in ("", "_mean", "_low", "_high")]
    return forecast.assign(skill[kept].data_vars).assign_attrs(skill.attrs | forecast.attrs)


def _reference(past: xr.Dataset, reference: str | xr.Dataset) -> xr.Dataset | None:
    if isinstance(reference, xr.Dataset):
        if (
            "mean" not in reference
            or dict(reference["mean"].sizes) | {past["mean"].dims[0]: len(past["mean"])} != past["mean"].sizes
        ):
            raise GridselError("A reference must be a hindcast of the same cells.")
        return reference.compute().reindex_like(past["mean"]).transpose(*past["mean"].dims)
    if reference not in ("climatology", "trend"):
        raise GridselError(f"reference must be 'climatology', 'trend' or a hindcast, not {reference!r}.")
    if reference == "climatology":
        return None
    options = {key: past.attrs[key] for key in ("scheme", "leave_out", "initial_years", "family") if key in past.attrs}
    observed = past["observed"].assign_attrs(long_name=past.attrs["predictand"])
    transform = past.attrs["transform"] if past.attrs["transform"] == "none" or not (observed < 0).any() else "auto"
    dim = str(observed.dims[0])
    return hindcast(
        observed, {"trend": Trend()}, "bic", always="trend", transform=transform, min_years=5, dim=dim, **options
    )


def _fields(past: xr.Dataset, reference: xr.Dataset | None) -> _Fields:
    """What scores need, each as (year, cell)."""

    def flat(source: xr.Dataset, name: str) -> np.ndarray:
        return source[name].values.reshape(len(source[name]), -1)

    names = (
        "mean",
        "observed",
        "climatology",
        "crps",
        "model",
        "prob_below",
        "prob_above",
        "threshold_low",
        "threshold_high",
    )
    fields = {name: flat(past, name) for name in names}
    sources = {
        "mean": "climatology",
        "crps": "crps_climatology",
        "prob_below": "climate_below",
        "prob_above": "climate_above",
    }
    for name, own in sources.items():
        source, variable = (past, own) if reference is None else (reference, name)
        fields[f"other_{name}"] = (
            flat(source, variable) if variable in source else np.broadcast_to(1 / 3, fields["mean"].shape)
        )
    return fields


def _with_outcomes(fields: _Fields) -> _Fields:
    fell = outcomes(fields["observed"], fields["threshold_low"], fields["threshold_high"])
    return fields | {side: outcome + 0 * fields["prob_below"] for side, outcome in fell.items()}


def outcomes(observed: np.ndarray, low: np.ndarray, high: np.ndarray) -> _Fields:
    """1 where the observation fell in the lowest or the highest third, 0 where not, and NaN where unknown."""
    blank = 0 * (observed + low + high)
    return {"below": (observed < low) + blank, "above": (observed > high) + blank}


def _scores(fields: _Fields, counts: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Each score as (resample, cell), where `counts` (resample, year) says how often each year is drawn."""

    def sums(*terms: np.ndarray) -> list[np.ndarray]:
        held = np.isfinite(sum(terms))
        return [counts @ np.where(held, term, 0) for term in terms]

    def skill(own: np.ndarray, other: np.ndarray) -> np.ndarray:
        return 1 - np.divide(*sums(own, other))

    mean, observed = fields["mean"], fields["observed"]
    square = (mean - observed) ** 2
    brier = {s: [(fields[f"{of}prob_{s}"] - fields[s]) ** 2 for of in ("", "other_")] for s in ("below", "above")}
    # Less the cell's overall mean, so that a large mean costs no digits.
    centre = np.nanmean(observed, axis=0)
    f, o = mean - centre, observed - centre
    with np.errstate(all="ignore"):
        n, sf, so, sff, soo, sfo, errors = sums(np.ones_like(f), f, o, f * f, o * o, f * o, square)
        correlation = (n * sfo - sf * so) / np.sqrt((n * sff - sf * sf) * (n * soo - so * so))
        beats = np.nansum(square, axis=0) < (1 - 1e-9) * np.nansum((fields["climatology"] - observed) ** 2, axis=0)
        found = {
            "msss": skill(square, (fields["other_mean"] - observed) ** 2),
            "rmse": np.sqrt(errors / n),
            "correlation": np.where(beats, correlation, np.nan),
            "rpss": skill(*np.add(brier["below"], brier["above"])),
            "bss_below": skill(*brier["below"]),
            "bss_above": skill(*brier["above"]),
            "crpss": skill(fields["crps"], fields["other_crps"]),
        }
    yield from ((name, np.where(np.isfinite(values), values, np.nan)) for name, values in found.items())
    yield "roc_below", discrimination(fields["prob_below"], fields["below"], counts)
    yield "roc_above", discrimination(fields["prob_above"], fields["above"], counts)
    tilt = fields["prob_above"] - fields["prob_below"]
    yield "discrimination", discrimination(tilt, fields["above"] - fields["below"], counts)


def _intervals(fields: _Fields, area: np.ndarray, resamples: int, rng: np.random.Generator) -> _Fields:
    """How far below and above each area mean its interval ends. Whole maps are drawn, in runs of three years."""
    if not resamples:
        return dict.fromkeys(MEANINGS, np.full(2, np.nan))
    years = len(fields["mean"])
    drawn = (rng.integers(years, size=(resamples, -(-years // 3), 1)) + np.arange(3)).reshape(resamples, -1)[
        :, :years
    ] % years
    counts = np.zeros((resamples, years))
    np.add.at(counts, (np.arange(resamples)[:, None], drawn), 1)
    limits = {}
    for name, values in _scores(fields, counts):
        means = area_mean(values, area)
        low, middle, high = np.nanquantile(means, [0.05, 0.5, 0.95]) if np.isfinite(means).any() else np.full(3, np.nan)
        # Resampling biases a ratio of sums, so the spread is taken about the resamples' own median.
        limits[name] = np.array([low, high]) - middle
    return limits


def _as_map(template: xr.DataArray, cells: np.ndarray, values: np.ndarray, meaning: str, units: str) -> xr.DataArray:
    flat = np.full(template.size, np.nan)
    flat[cells] = values
    return xr.DataArray(
        flat.reshape(template.shape), template.coords, template.dims, attrs={"long_name": meaning, "units": units}
    )


def _tally(fields: _Fields, area: np.ndarray) -> np.ndarray:
    """For each category and step of probability: the area, the probability forecast, and the events."""
    held = np.isfinite(fields["below"])
    weights, tallies = np.broadcast_to(area, held.shape)[held], []
    chances, events = ([fields[f"{kind}{side}"][held] for side in ("below", "above")] for kind in ("prob_", ""))
    for pair in (chances, events):
        pair.insert(1, (1 - pair[0] - pair[1]).clip(0))
    for chance, event in zip(chances, events, strict=True):
        steps = (chance * _STEPS).astype(int).clip(0, _STEPS - 1)
        tallies.append([np.bincount(steps, weights * values, _STEPS) for values in (1, chance, event)])
    return np.array(tallies)


def _diagrams(tallies: np.ndarray) -> dict[str, Any]:
    curves = {}
    for category, (total, said, hits) in zip(CATEGORIES, tallies, strict=True):
        coarse = np.reshape([total, said, hits], (3, _BINS, -1)).sum(axis=2)
        warned = np.cumsum(np.pad([hits, total - hits], ((0, 0), (0, 1)))[:, ::-1], axis=1)
        with np.errstate(invalid="ignore"):
            lines = {
                "reliability_forecast": ("bin", coarse[1] / coarse[0], "Mean forecast probability"),
                "reliability_observed": ("bin", coarse[2] / coarse[0], "Observed frequency"),
                "reliability_share": ("bin", coarse[0] / coarse[0].sum(), "Share of forecasts"),
                "roc_hit_rate": ("step", warned[0] / warned[0, -1], "Hit rate"),
                "roc_false_alarm_rate": ("step", warned[1] / warned[1, -1], "False alarm rate"),
            }
        for name, (dim, values, meaning) in lines.items():
            curves[f"{name}_{category}"] = dim, values, {"long_name": f"{meaning}, {category}", "units": "1"}
    return curves
