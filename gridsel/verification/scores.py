"""How good hindcasts were."""

from typing import Any

import numpy as np
import xarray as xr

from gridsel.errors import GridselError, whole_number
from gridsel.geography import area_mean, cell_areas
from gridsel.kernels.ranks import modal_share
from gridsel.results.migrations import upgraded
from gridsel.verification.diagrams import curves, tally
from gridsel.verification.discoveries import discoveries
from gridsel.verification.measures import FEWEST_YEARS, MEANINGS, Trial
from gridsel.verification.references import Forecasts, flat, reference_forecasts
from gridsel.verification.uncertainty import Error, jackknife_counts, upward_stretch

TESTED = ("msss", "rpss")
FALSE_DISCOVERY_RATE = 0.1
# Cells are scored this many at a time. Intervals need every score of every sample, and so take only this many.
_TILE = 2000
# A correlation swings with whether the folds find a signal at all, which no year left out of the score can show.
_CORRELATION_REFITTING = {"cv": 1.4, "past": 1.1}


def score(
    past: xr.Dataset, reference: str | xr.Dataset = "climatology", *, resamples: int = 500, seed: int = 0
) -> xr.Dataset:
    """Maps of skill, their area means, and the data of reliability and ROC diagrams.

    Parameters
    ----------
    past : xarray.Dataset
        The result of `hindcast`.
    reference : {"climatology", "trend", "normal", "persistence"} or xarray.Dataset, default "climatology"
        What skill scores are measured against. "climatology" is the hindcast's own, and "normal" that of the 30
        latest training years. "trend" and "persistence" are the hindcast's own method with only a trend, or only
        last year's value. Another hindcast of the same observations is compared in the years that both have.
    resamples : int, default 500
        The most jackknife samples behind the 90% intervals. Each leaves out one year or, if there are more years
        than this, a run of them. 0 gives no intervals.
    seed : int, default 0
        Picks the 2,000 cells from which a larger map's intervals come.

    Returns
    -------
    xarray.Dataset
        Maps of `msss`, `rmse`, `correlation`, `rpss`, `bss_below`, `bss_above`, `crpss`, `roc_below`, `roc_above`
        and `discrimination`. Each has an area mean `<name>_mean`, whose interval is `<name>_low` to `<name>_high`.
        `msss_significant` and `rpss_significant` are 1 where the hindcast is significantly better than the
        reference, and -1 where it is worse. Also `stability`, `n_years`, `first_observed`, `last_observed`, and the
        `reliability_*` and `roc_*` curves of the whole map. The map of correlation is missing where the hindcast
        does not beat climatology, since cross-validation biases it there; its area mean counts every cell.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> nino = gridsel.seasonal(gridsel.open_index(gridsel.SAMPLE / "nino34.csv"), "ASO")
    >>> past = gridsel.hindcast(sst, {"nino34": nino, "trend": gridsel.Trend()})
    >>> bool(gridsel.score(past, reference="trend").rpss_low > 0)
    True
    """
    if not isinstance(past, xr.Dataset) or not {"mean", "observed", "crps"} <= set(past.data_vars):
        raise GridselError("score takes the Dataset that gridsel.hindcast returns.")
    resamples = whole_number("resamples", resamples, 0)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    dim = "year" if "year" in past.dims else past["mean"].dims[0]
    past = upgraded(past).compute().transpose(dim, ...)
    scheme = past.attrs["scheme"]
    reference_name, other = reference_forecasts(past, reference)
    climate = other if reference_name == "climatology" else Forecasts.of_climatology(past)
    trial = Trial(flat(past["observed"]), Forecasts.of(past), other, climate)

    is_scored = np.isfinite(trial.own.mean) & np.isfinite(trial.observed) & np.isfinite(other.mean)
    n_years = is_scored.sum(axis=0)
    years = np.flatnonzero(np.isfinite(trial.own.mean).any(axis=1))
    cells = np.flatnonzero(n_years >= FEWEST_YEARS)
    if not len(cells):
        raise GridselError(f"No cell has the {FEWEST_YEARS} years of hindcasts and observations that a score needs.")
    template = past["mean"][0].drop_vars([name for name in past.coords if dim in past[name].dims])
    area = cell_areas(template)

    tiles, tallies = [], []
    for tile in np.array_split(cells, 1 + len(cells) // _TILE):
        of_tile = trial.at(years, tile)
        tiles.append(_cell_scores(of_tile, flat(past["model"])[:, tile], scheme))
        tallies.append(tally(of_tile, area[tile]))
    found = {name: np.concatenate([tile[name] for tile in tiles]) for name in tiles[0]}
    some = np.sort(rng.permutation(cells)[:_TILE])
    margins = _margins(trial.at(years, some), area[some], resamples, scheme)

    def as_map(values: np.ndarray, meaning: str, units: str = "1") -> xr.DataArray:
        whole = np.full(template.size, np.nan)
        whole[cells] = values
        attrs = {"long_name": meaning, "units": units}
        return xr.DataArray(whole.reshape(template.shape), template.coords, template.dims, attrs=attrs)

    result: dict[str, Any] = {}
    own_units = past["mean"].attrs.get("units", "1")
    for name, meaning in MEANINGS.items():
        units = own_units if name == "rmse" else "1"
        shown = np.where(found["beats_climatology"], found[name], np.nan) if name == "correlation" else found[name]
        result[name] = as_map(shown, meaning, units)
        result |= _summary(name, area_mean(found[name], area[cells]), margins[name], units)
    for name in TESTED:
        is_significant = discoveries(found[f"{name}_p"], FALSE_DISCOVERY_RATE)
        verdict = np.where(is_significant | np.isnan(found[name]), np.sign(found[name]), 0)
        meaning = f"{MEANINGS[name]}: 1 where significantly above zero, and -1 where below"
        result[f"{name}_significant"] = as_map(verdict, meaning)
    result["stability"] = as_map(found["stability"], "Share of folds that chose the most chosen model")
    result["n_years"] = as_map(n_years[cells], "Years scored").fillna(0).astype(np.int32)
    attrs = past.attrs | {"reference": reference_name}
    # Years that are empty everywhere pad some files, and are no part of the skill.
    observed_rows = np.flatnonzero(np.isfinite(trial.observed).any(axis=1))
    for end, row in {"first": observed_rows[0], "last": observed_rows[-1]}.items():
        result[f"{end}_observed"] = as_map(trial.observed[row, cells], f"Observed in the {end} year", own_units)
        if past[dim].dtype.kind in "iu":
            attrs[f"{end}_year"] = int(past[dim][row])
    return xr.Dataset(result | curves(np.sum(tallies, axis=0)), attrs=attrs)


def _cell_scores(trial: Trial, models: np.ndarray, scheme: str) -> dict[str, np.ndarray]:
    every_year = np.ones((1, len(trial.observed)))
    found = {name: values[0] for name, values in trial.scores(every_year).items()}
    for name in TESTED:
        gains = trial.losses[name].other - trial.losses[name].own
        with np.errstate(invalid="ignore"):
            mean_gain = np.nansum(gains, axis=0) / np.isfinite(gains).sum(axis=0)
        found[f"{name}_p"] = np.where(np.isnan(found[name]), np.nan, Error.of_mean(gains, scheme).p_value(mean_gain))
    return found | {"stability": modal_share(models.T), "beats_climatology": trial.beats_climatology()}


def _margins(trial: Trial, area: np.ndarray, resamples: int, scheme: str) -> dict[str, tuple[float, float]]:
    """How far below and above each area mean its interval ends. A year leaves the whole map at once."""
    if resamples < 2:
        return dict.fromkeys(MEANINGS, (np.nan, np.nan))
    samples = trial.scores(jackknife_counts(len(trial.observed), resamples))
    margins = {name: float(Error.of_jackknife(area_mean(samples[name], area), scheme).margin) for name in MEANINGS}
    margins["correlation"] *= _CORRELATION_REFITTING[scheme]
    stretch = upward_stretch(margins["msss"], float(area_mean(trial.boldness(), area)))
    return {name: (margin, margin if name == "rmse" else stretch * margin) for name, margin in margins.items()}


def _summary(name: str, mean: np.ndarray, margins: tuple[float, float], units: str) -> dict[str, Any]:
    """The variables of one score's area mean, and of its interval, which ends where the score itself must."""
    least = -np.inf if name.endswith("ss") or name.startswith("bss") else -1 if name == "correlation" else 0
    most = np.inf if name == "rmse" else 1
    ends = {
        "mean": (mean, "area mean"),
        "low": (np.maximum(mean - margins[0], least), "lower end of the 90% interval"),
        "high": (np.minimum(mean + margins[1], most), "upper end of the 90% interval"),
    }
    return {
        f"{name}_{end}": ((), value, {"long_name": f"{MEANINGS[name]}, {words}", "units": units})
        for end, (value, words) in ends.items()
    }
