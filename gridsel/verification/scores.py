"""How good hindcasts were."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gridsel.errors import GridselError, whole_number
from gridsel.geography import area_mean, cell_areas
from gridsel.kernels.ranks import modal_share
from gridsel.results.kinds import Kind
from gridsel.results.migrations import upgraded
from gridsel.results.record import Record
from gridsel.results.schema import as_result
from gridsel.results.variables import HEADLINE_SCORES, SCORES
from gridsel.settings import DEFAULT_DIM, DEFAULT_REFERENCE
from gridsel.verification.diagrams import curves, tally
from gridsel.verification.discoveries import discoveries
from gridsel.verification.measures import FEWEST_YEARS, Trial
from gridsel.verification.references import Forecasts, flat, reference_forecasts
from gridsel.verification.uncertainty import Uncertainty, jackknife_counts, upward_stretch

FALSE_DISCOVERY_RATE = 0.1
# Cells are scored this many at a time. Intervals need every score of every sample, and so take only this many.
_TILE = 2000
# A correlation swings with whether the folds find a signal at all, which no year left out of the score can show.
_CORRELATION_REFITTING = {"cv": 1.4, "past": 1.1}


def score(
    past: xr.Dataset, reference: str | xr.Dataset = DEFAULT_REFERENCE, *, resamples: int = 500, seed: int = 0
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
        than this, a run of them. Less than 2 gives no intervals.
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
    record = Record.of(past, Kind.HINDCAST, "score takes the Dataset that gridsel.hindcast returns.")
    resamples = whole_number("resamples", resamples, 0)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    past = _years_first(past)
    reference_name, of_reference = reference_forecasts(past, record, reference)
    # Whatever the reference, the scores of order and the map of correlation are measured from climatology.
    climate = of_reference if reference_name == "climatology" else Forecasts.of_climatology(past)
    trial = Trial(flat(past["observed"]), Forecasts.of(past), of_reference, climate)

    is_hindcast = np.isfinite(trial.hindcast.mean)
    n_years = (is_hindcast & np.isfinite(trial.observed) & np.isfinite(of_reference.mean)).sum(axis=0)
    years = np.flatnonzero(is_hindcast.any(axis=1))
    cells = np.flatnonzero(n_years >= FEWEST_YEARS)
    if not len(cells):
        raise GridselError(f"No cell has the {FEWEST_YEARS} years of hindcasts and observations that a score needs.")
    dim = past["mean"].dims[0]
    template = past["mean"][0].drop_vars([name for name in past.coords if dim in past[name].dims])
    area = cell_areas(template)

    at_cells, tallies = _score_cells(trial, flat(past["model"]), years, cells, area, record.scheme)
    some = np.sort(rng.permutation(cells)[:_TILE])
    margins = _margins(trial.at(years, some), area[some], resamples, record.scheme)

    def as_map(values: np.ndarray, elsewhere: float = np.nan) -> xr.Variable:
        whole = np.full(template.size, elsewhere, values.dtype)
        whole[cells] = values
        return xr.Variable(template.dims, whole.reshape(template.shape))

    variables: dict[str, Any] = {}
    for name in SCORES:
        variables[name] = as_map(at_cells[name])
        variables |= _summary(name, area_mean(at_cells[name], area[cells]), margins[name])
    variables["correlation"] = as_map(np.where(at_cells["beats_climatology"], at_cells["correlation"], np.nan))
    for name in HEADLINE_SCORES:
        variables[f"{name}_significant"] = as_map(_verdict(at_cells[name], at_cells[f"{name}_p"]))
    variables["stability"] = as_map(at_cells["stability"])
    variables["n_years"] = as_map(n_years[cells].astype(np.int32), elsewhere=0)

    # Years that are empty everywhere pad some files, and are no part of the skill.
    first, last = np.flatnonzero(np.isfinite(trial.observed).any(axis=1))[[0, -1]]
    variables["first_observed"] = as_map(trial.observed[first, cells])
    variables["last_observed"] = as_map(trial.observed[last, cells])
    record = replace(record, kind=Kind.SKILL, reference=reference_name)
    if past[dim].dtype.kind in "iu":
        record = replace(record, first_year=int(past[dim][first]), last_year=int(past[dim][last]))
    return as_result(xr.Dataset(variables | curves(tallies), template.coords), record)


def _years_first(past: xr.Dataset) -> xr.Dataset:
    """The hindcast in memory, in the present format, and with its years as the first dimension."""
    past = upgraded(past)
    lost = [name for name in (*Forecasts._fields, "observed", "model") if name not in past]
    if lost:
        raise GridselError(f"score takes the Dataset that gridsel.hindcast returns. This lacks {', '.join(lost)}.")
    dim = DEFAULT_DIM if DEFAULT_DIM in past.dims else past["mean"].dims[0]
    return past.compute().transpose(dim, ...)


def _score_cells(
    trial: Trial, models: np.ndarray, years: np.ndarray, cells: np.ndarray, area: np.ndarray, scheme: str
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each cell's scores by name, and the tallies of the diagrams over all those cells."""
    tiles = []
    tallies = []
    for tile_cells in np.array_split(cells, 1 + len(cells) // _TILE):
        of_tile = trial.at(years, tile_cells)
        tiles.append(_score_tile(of_tile, models[:, tile_cells], scheme))
        tallies.append(tally(of_tile, area[tile_cells]))
    return {name: np.concatenate([tile[name] for tile in tiles]) for name in tiles[0]}, np.sum(tallies, axis=0)


def _score_tile(trial: Trial, models: np.ndarray, scheme: str) -> dict[str, np.ndarray]:
    every_year_once = np.ones((1, len(trial.observed)))
    scores = {name: values[0] for name, values in trial.scores(every_year_once).items()}
    for name in HEADLINE_SCORES:
        gains = trial.losses[name].reference - trial.losses[name].hindcast
        with np.errstate(invalid="ignore"):
            mean_gain = np.nansum(gains, axis=0) / np.isfinite(gains).sum(axis=0)
        p = Uncertainty.of_mean(gains, scheme).p_value(mean_gain)
        scores[f"{name}_p"] = np.where(np.isnan(scores[name]), np.nan, p)
    return scores | {"stability": modal_share(models.T), "beats_climatology": trial.beats_climatology()}


def _verdict(skill: np.ndarray, p: np.ndarray) -> np.ndarray:
    """1 where the skill is significantly above zero, -1 where below, 0 where neither, and NaN without a score."""
    verdict = np.where(discoveries(p, FALSE_DISCOVERY_RATE), np.sign(skill), 0)
    return np.where(np.isnan(skill), np.nan, verdict)


class _Margins(NamedTuple):
    """How far from an area mean its interval ends."""

    below: float
    above: float


def _margins(trial: Trial, area: np.ndarray, resamples: int, scheme: str) -> dict[str, _Margins]:
    """The margins of each score's 90% interval, by a jackknife in which a year leaves the whole map at once."""
    if resamples < 2:
        return dict.fromkeys(SCORES, _Margins(np.nan, np.nan))
    samples = trial.scores(jackknife_counts(len(trial.observed), resamples))
    half_widths = {}
    for name in SCORES:
        half_widths[name] = float(Uncertainty.of_jackknife(area_mean(samples[name], area), scheme).margin)
    half_widths["correlation"] *= _CORRELATION_REFITTING[scheme]
    # A weak signal makes timid forecasts, which lowers every score of skill or order alike. MSSS measures how much.
    stretch = upward_stretch(half_widths["msss"], float(area_mean(trial.boldness(), area)))
    margins = {}
    for name, half_width in half_widths.items():
        is_an_error = SCORES[name].most == np.inf
        margins[name] = _Margins(half_width, half_width if is_an_error else stretch * half_width)
    return margins


def _summary(name: str, mean: np.ndarray, margins: _Margins) -> dict[str, np.ndarray]:
    """The variables of one score's area mean, and of its interval, which ends where the score itself must."""
    return {
        f"{name}_mean": mean,
        f"{name}_low": np.maximum(mean - margins.below, SCORES[name].least),
        f"{name}_high": np.minimum(mean + margins.above, SCORES[name].most),
    }
