"""The predictive distribution of a count, carried onto its climatology as `distributions` describes.

It is worked out from a table of every count's probability. One uncertain fit may need a table a thousand times as
long as its neighbours', so the tables are made for a few cells of like lengths at a time, and are never kept.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from gridsel.forecasting.distributions import NORMAL_SCORES, NORMAL_WEIGHTS, Tails, unexplained_share
from gridsel.kernels.climate import Climate
from gridsel.kernels.count_tables import count_masses
from gridsel.kernels.glm import ModelFit
from gridsel.kernels.knots import Tables, interpolate, lay_knots
from gridsel.selection.families import MAX_COUNT, Counts

# A linear predictor beyond this would overflow, and means no more than "never" or "always".
_LARGEST_LINEAR = 30
# Doubt about a fit carries its mean to at most this many times the record, or the fit's own mean if that is more.
_MOST_DOUBT = 10
# A count is followed for this many standard deviations, and then as many counts.
_TAIL = 15
# The tables that are made together hold about this many values.
_TABLE_VALUES = 2**17


def _by_length(lengths: np.ndarray, answer: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Join the answers (..., cell) for sets of cells whose tables' `lengths` are within a factor of two."""
    powers = np.ceil(np.log2(lengths)).astype(int)
    sets = []
    for power in np.unique(powers):
        cells = np.flatnonzero(powers == power)
        at_a_time = max(_TABLE_VALUES >> power, 1)
        sets += np.split(cells, range(at_a_time, len(cells), at_a_time))
    answers = np.concatenate([answer(cells) for cells in sets], axis=-1)
    return answers[..., np.argsort(np.concatenate(sets))]


class _Fitted(NamedTuple):
    """A fit's own distribution, with each count spread over the half unit to either side of it."""

    means: np.ndarray  # (node, cell): the family's mean at each of `NORMAL_SCORES` of the linear predictor
    dispersion: np.ndarray
    trials: float  # or infinity
    reach: np.ndarray  # the largest count that has any mass
    mean: np.ndarray
    spread: np.ndarray

    def table(self, cells: np.ndarray) -> np.ndarray:
        """The cdf (edge, cell) at the edges -0.5, 0.5 and so on."""
        means = self.means.take(cells, axis=1)
        masses = count_masses(NORMAL_WEIGHTS, means, self.dispersion[cells], self.trials, self.reach[cells])
        return np.vstack([np.zeros(len(cells)), masses.cumsum(axis=1).clip(0, 1).T])

    def cdf(self, cells: np.ndarray, points: np.ndarray) -> np.ndarray:
        """At some points (point, cell)."""
        table = self.table(cells)
        place = np.nan_to_num(points + 0.5).clip(0, len(table) - 1)
        edge = np.minimum(place.astype(int), len(table) - 2)
        lower, upper = (np.take_along_axis(table, rows, axis=0) for rows in (edge, edge + 1))
        return np.where(np.isnan(points), np.nan, lower + (place - edge) * (upper - lower))

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        """Of levels (cell, rank)."""

        def of_cells(cells: np.ndarray) -> np.ndarray:
            cdf = self.table(cells).T
            edges = np.broadcast_to(np.arange(cdf.shape[1]) - 0.5, cdf.shape)
            return interpolate(levels[cells], cdf, edges, np.full(len(cells), cdf.shape[1])).T

        return _by_length(self.reach + 1, of_cells).T


class _Carried(NamedTuple):
    """A fit whose `knots` (cell, rank) stand for the climatology's values."""

    fitted: _Fitted
    knots: np.ndarray
    climate: Climate

    def read(self, reader: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """Join what a reader makes of some cells and their cdf (count, cell), from a count of 0."""
        # Beyond the record the line has a slope of 1, so no count can pass the largest by more than the fit's reach.
        top = np.minimum(self.climate.quantile(1) + self.fitted.reach + 2, self.fitted.trials)
        return _by_length(top + 1, lambda cells: reader(cells, self._cdf(cells, top[cells])))

    def _cdf(self, cells: np.ndarray, top: np.ndarray) -> np.ndarray:
        climate = self.climate.at(cells)
        edges = np.arange(top.max() + 1)[:, None] + 0.5
        beyond_record = edges - edges.clip(climate.least, climate.quantile(1))
        # The two steps that bound the middle category are read at the terciles themselves, as for any predictand.
        # The edges are exact halves. Just under the lower tercile leaves out the years that equal it.
        points = np.where(edges == np.floor(climate.high) + 0.5, climate.high, edges)
        points = np.where(edges == np.ceil(climate.low) - 0.5, climate.low - 1e-9, points)
        on_fit = interpolate(points.T, climate.values, self.knots[cells], climate.n).T + beyond_record
        cdf = np.where(edges > top, 1, self.fitted.cdf(cells, on_fit))
        return np.where(np.isnan(self.fitted.mean[cells]), np.nan, cdf)

    def crps(self, observed: np.ndarray) -> np.ndarray:
        """The sum over all counts of the squared gap between the cdf and the step at the observation."""

        def of_cells(cells: np.ndarray, cdf: np.ndarray) -> np.ndarray:
            step = np.arange(len(cdf))[:, None] >= observed[cells]
            past_the_table = np.maximum(observed[cells] - len(cdf), 0)
            return ((cdf - step) ** 2).sum(axis=0) + past_the_table

        return self.read(of_cells)


@dataclass(frozen=True)
class CountDistribution:
    forecast: _Carried
    climatology: _Carried
    mean: np.ndarray
    has_signal: np.ndarray

    def above(self, points: np.ndarray) -> np.ndarray:
        counts = np.floor(np.nan_to_num(points))

        def of_cells(cells: np.ndarray, cdf: np.ndarray) -> np.ndarray:
            return np.take_along_axis(cdf, counts[:, cells].clip(0, len(cdf) - 1).astype(int), axis=0)

        up_to_point = np.where(points < 0, 0, self.forecast.read(of_cells))
        return np.where(np.isnan(points), np.nan, 1 - up_to_point)

    def below(self, points: np.ndarray) -> np.ndarray:
        largest_below = np.ceil(points) - 1
        return 1 - self.above(largest_below)

    def tails(self, low: np.ndarray, high: np.ndarray) -> Tails:
        from_low, above = self.above(np.array([np.ceil(low) - 1, high]))
        return Tails(1 - from_low, above)

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        counts = self.forecast.read(lambda _, cdf: (cdf < levels[:, None, None]).sum(axis=1))
        return np.where(np.isnan(self.mean), np.nan, counts)

    def crps(self, observed: np.ndarray) -> np.ndarray:
        return self.forecast.crps(observed)

    def climate_crps(self, observed: np.ndarray) -> np.ndarray:
        return self.climatology.crps(observed)


def count_distribution(
    family: Counts, fit: ModelFit, signal: np.ndarray, year: int, climate: Climate
) -> CountDistribution:
    """The distribution of a fit in its target year.

    `signal` (year, cell) is the linear predictor less the target year's, and NaN outside the climatology's years.
    """
    years = np.isfinite(signal).sum(axis=0)
    with np.errstate(invalid="ignore"):
        signal_mean = np.nansum(signal, axis=0) / years
        signal_variance = np.nansum((signal - signal_mean) ** 2, axis=0) / years
        each_year = (fit.value + signal).clip(-_LARGEST_LINEAR, _LARGEST_LINEAR)
        usual_mean = np.nansum(family.response(each_year, fit.dispersion, year).mean, axis=0) / years
    mixed = partial(_fitted, family, year, fit.dispersion, climate.quantile(1))
    forecast = mixed(fit.value, fit.value_variance)
    # A year of which nothing is known also varies as the signal does.
    baseline = mixed(fit.value + signal_mean, fit.value_variance + signal_variance)

    tables = Tables(climate)
    # A knot blends two points: the baseline's quantile at a value's rank, and that value moved to the fit's mean.
    level_of_rank = lay_knots(climate, tables, climate.values, offset=0, per_entry=1, per_value=0)
    baseline_knots = baseline.quantiles(level_of_rank)
    shift = usual_mean - climate.mean
    straight_knots = lay_knots(climate, tables, climate.values, offset=shift, per_entry=0, per_value=1)
    from_sample = unexplained_share(forecast.spread, baseline.spread)[:, None]
    knots = from_sample * baseline_knots + (1 - from_sample) * straight_knots

    mean = climate.mean * forecast.mean / usual_mean
    return CountDistribution(
        forecast=_Carried(forecast, knots, climate),
        climatology=_Carried(baseline, baseline_knots, climate),
        mean=np.minimum(mean, forecast.trials),
        has_signal=signal_variance != 0,
    )


def _fitted(
    family: Counts, year: int, dispersion: np.ndarray, record: np.ndarray, linear: np.ndarray, variance: np.ndarray
) -> _Fitted:
    """The family's distribution, mixed over a linear predictor that is normal with this mean and variance.

    Where a predictor all but separates the zeros, that variance is huge, although the data rule out a high mean. So
    the upper side is cut, by the `record` count. With trials, it is the odds that are cut.
    """
    given_trials = family.trials_in(year)
    trials = np.inf if given_trials is None else float(given_trials)
    failures = 0 if given_trials is None else np.maximum(trials - record, 0)
    ceiling = np.maximum(linear, np.log((record + 1) / (failures + 1))) + np.log(_MOST_DOUBT)
    nodes = np.minimum(linear + np.sqrt(variance) * NORMAL_SCORES[:, None], ceiling)
    response = family.response(nodes.clip(-_LARGEST_LINEAR, _LARGEST_LINEAR), dispersion, year)
    far_out = np.nan_to_num(response.mean + _TAIL * np.sqrt(response.variance)).max(axis=0)
    reach = np.ceil(np.minimum(far_out + _TAIL, min(trials, MAX_COUNT))).astype(int)
    mean = NORMAL_WEIGHTS @ response.mean
    spread = np.sqrt(NORMAL_WEIGHTS @ (response.variance + (response.mean - mean) ** 2))
    return _Fitted(response.mean, dispersion, trials, reach, mean, spread)
