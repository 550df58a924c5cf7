"""The scores of some cells, and the result that is made of those of a whole map."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.geography import area_mean, cell_areas
from gridsel.kernels.ranks import modal_share
from gridsel.results.kinds import Kind
from gridsel.results.record import Record
from gridsel.results.schema import as_result
from gridsel.results.variables import HEADLINE_SCORES, SCORES
from gridsel.tiles import Maps
from gridsel.verification.diagrams import curves, tally
from gridsel.verification.discoveries import discoveries
from gridsel.verification.measures import FEWEST_YEARS, Trial
from gridsel.verification.uncertainty import Uncertainty, jackknife_counts, upward_stretch

FALSE_DISCOVERY_RATE = 0.1
# Cells are scored this many at a time. Intervals need every score of every sample, and so take only this many.
_TILE = 2000
_FEWEST_SCORED = 15
# A correlation swings with whether the folds find a signal at all, which no year left out of the score can show.
_CORRELATION_REFITTING = {"cv": 1.4, "past": 1.1}
# A forecast's members lie between the climatology's values. That smoothing alone gains up to this much CRPSS.
_SMOOTHING_GAIN = 0.001


class CellScores(NamedTuple):
    maps: Maps  # each (cell,)
    tallies: Any  # of the diagrams, which can be summed over cells


@dataclass(frozen=True)
class Scoring:
    """How one hindcast is scored against one reference."""

    record: Record  # the hindcast's
    reference: str
    resamples: int = 500
    seed: int = 0
    first_row: int = 0  # earlier years are not scored
    is_brief: bool = False  # only MSSS and RPSS are wanted, without their significance or the diagrams

    @property
    def _names(self) -> Collection[str]:
        return HEADLINE_SCORES if self.is_brief else SCORES

    def of_cells(self, trial: Trial, models: np.ndarray, area: np.ndarray) -> CellScores:
        """`models` is (year, cell). No cell's scores depend on the others'."""
        is_hindcast = np.isfinite(trial.hindcast.mean)
        is_hindcast[: self.first_row] = False
        has_observation = np.isfinite(trial.observed)
        n_years = (is_hindcast & has_observation & np.isfinite(trial.reference.mean)).sum(axis=0)
        cells = np.flatnonzero(n_years >= FEWEST_YEARS)
        maps: Maps = {"n_years": np.where(n_years >= FEWEST_YEARS, n_years, 0).astype(np.int32)}
        names = [*self._names]
        if not self.is_brief:
            maps |= _ends_of_record(trial.observed, has_observation)
            names += [*(f"{name}_p" for name in HEADLINE_SCORES), "stability", "correlation_shown"]
        maps |= {name: np.full(len(area), np.nan) for name in names}

        tallies: Any = 0
        years = slice(is_hindcast.any(axis=1).argmax(), None)
        for first in range(0, len(cells), _TILE):
            some = cells[first : first + _TILE]
            of_tile = trial.at(years, some)
            once_each = np.ones((1, len(of_tile.observed)))
            scores = {name: values[0] for name, values in of_tile.scores(once_each, self._names).items()}
            if not self.is_brief:
                scores |= _details(of_tile, scores, models[:, some], self.record.scheme)
                chances = of_tile.hindcast.prob_below, of_tile.hindcast.prob_above
                tallies = tallies + tally(*chances, of_tile.outcomes, area[some])
            for name, values in scores.items():
                maps[name][some] = values
        return CellScores(maps, tallies)

    def result(self, scores: CellScores, observed: xr.DataArray, trial_at: Callable[[np.ndarray], Trial]) -> xr.Dataset:
        """From the whole map's scores. Only the labels of `observed` are read. `trial_at` gives some cells."""
        maps = scores.maps
        is_scored = maps["n_years"] > 0
        if not is_scored.any():
            raise GridselError(
                f"No cell has the {FEWEST_YEARS} years of hindcasts and observations that a score needs."
            )
        dim = observed.dims[0]
        template = observed[0].drop_vars([name for name in observed.coords if dim in observed[name].dims])
        area = cell_areas(template)
        margins = dict.fromkeys(self._names, _Margins(np.nan, np.nan))
        if self.resamples >= 2:
            some = np.sort(np.random.default_rng(self.seed).permutation(np.flatnonzero(is_scored))[:_TILE])
            trial = trial_at(some)
            with_hindcast = np.flatnonzero(np.isfinite(trial.hindcast.mean).any(axis=1))
            trial = trial.at(with_hindcast[with_hindcast >= self.first_row], np.arange(len(some)))
            margins = _margins(trial, area[some], self.resamples, self.record.scheme, self._names)

        def as_map(values: np.ndarray) -> xr.Variable:
            return xr.Variable(template.dims, values.reshape(template.shape))

        variables: dict[str, Any] = {}
        for name in self._names:
            variables[name] = as_map(maps[name])
            variables |= _summary(name, area_mean(maps[name], area), margins[name])
        variables["n_years"] = as_map(maps["n_years"])
        record = replace(self.record, kind=Kind.SKILL, reference=self.reference)
        if self.is_brief:
            return as_result(xr.Dataset(variables, template.coords), record)

        variables["correlation"] = as_map(maps["correlation_shown"])
        for name in HEADLINE_SCORES:
            variables[f"{name}_significant"] = as_map(_verdict(maps[name], maps[f"{name}_p"]))
        variables["stability"] = as_map(maps["stability"])
        # Years that are empty everywhere pad some files, and are no part of the skill.
        rows = {"first": maps["first_row"].min(), "last": maps["last_row"].max()}
        for end, row in rows.items():
            is_of_row = is_scored & (maps[f"{end}_row"] == row)
            variables[f"{end}_observed"] = as_map(np.where(is_of_row, maps[f"{end}_observed"], np.nan))
        if observed[dim].dtype.kind in "iu":
            labels = observed[dim].values
            record = replace(record, first_year=int(labels[rows["first"]]), last_year=int(labels[rows["last"]]))
        return as_result(xr.Dataset(variables | curves(scores.tallies), template.coords), record)


def first_scored_row(observed: xr.DataArray, record: Record) -> int:
    """The years before a base period are left out, unless that leaves too few.

    Under a trend they lie far from the normal, and so are easier to place than the coming year is.
    """
    if not record.base_period:
        return 0
    years = observed[observed.dims[0]].values
    first_of_base = int(record.base_period.split("-")[0])
    row = np.searchsorted(years, first_of_base) if years.dtype.kind in "fiu" else 0
    return int(min(row, max(len(years) - _FEWEST_SCORED, 0)))


def _ends_of_record(observed: np.ndarray, has_observation: np.ndarray) -> Maps:
    """Each cell's first and last observation, and their rows. A cell without any has rows beyond the other end."""
    years, cells = observed.shape
    first = has_observation.argmax(axis=0)
    last = years - 1 - has_observation[::-1].argmax(axis=0)
    has_any = has_observation.any(axis=0)
    return {
        "first_row": np.where(has_any, first, years).astype(np.int32),
        "last_row": np.where(has_any, last, -1).astype(np.int32),
        "first_observed": observed[first, np.arange(cells)],
        "last_observed": observed[last, np.arange(cells)],
    }


def _details(trial: Trial, scores: Maps, models: np.ndarray, scheme: str) -> Maps:
    details = {
        "stability": modal_share(models.T),
        "correlation_shown": np.where(trial.beats_climatology(), scores["correlation"], np.nan),
    }
    for name in HEADLINE_SCORES:
        gains = trial.losses[name].reference - trial.losses[name].hindcast
        with np.errstate(invalid="ignore"):
            mean_gain = np.nansum(gains, axis=0) / np.isfinite(gains).sum(axis=0)
        p = Uncertainty.of_mean(gains, scheme).p_value(mean_gain)
        details[f"{name}_p"] = np.where(np.isnan(scores[name]), np.nan, p)
    return details


def _verdict(skill: np.ndarray, p: np.ndarray) -> np.ndarray:
    """1 where the skill is significantly above zero, -1 where below, 0 where neither, and NaN without a score."""
    verdict = np.where(discoveries(p, FALSE_DISCOVERY_RATE), np.sign(skill), 0)
    return np.where(np.isnan(skill), np.nan, verdict)


class _Margins(NamedTuple):
    """How far from an area mean its interval ends."""

    below: float
    above: float


def _margins(
    trial: Trial, area: np.ndarray, resamples: int, scheme: str, names: Collection[str]
) -> dict[str, _Margins]:
    """The margins of each score's 90% interval, by a jackknife in which a year leaves the whole map at once."""
    samples = trial.scores(jackknife_counts(len(trial.observed), resamples), names)
    half_widths = {}
    for name in names:
        half_widths[name] = float(Uncertainty.of_jackknife(area_mean(samples[name], area), scheme).margin)
    if "correlation" in names:
        half_widths["correlation"] *= _CORRELATION_REFITTING[scheme]
    # A weak signal makes timid forecasts, which lowers every score of skill or order alike. MSSS measures how much.
    stretch = upward_stretch(half_widths["msss"], float(area_mean(trial.boldness(), area)))
    margins = {}
    for name, half_width in half_widths.items():
        is_an_error = SCORES[name].most == np.inf
        unearned = _SMOOTHING_GAIN if name == "crpss" and half_width > 0 else 0
        margins[name] = _Margins(half_width + unearned, half_width if is_an_error else stretch * half_width)
    return margins


def _summary(name: str, mean: np.ndarray, margins: _Margins) -> dict[str, np.ndarray]:
    """The variables of one score's area mean, and of its interval, which ends where the score itself must."""
    return {
        f"{name}_mean": mean,
        f"{name}_low": np.maximum(mean - margins.below, SCORES[name].least),
        f"{name}_high": np.minimum(mean + margins.above, SCORES[name].most),
    }
