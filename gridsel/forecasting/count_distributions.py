"""The predictive distribution of a count, carried onto its climatology as `distributions` describes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gridsel.forecasting.distributions import NORMAL_SCORES, NORMAL_WEIGHTS, Tails, unexplained_share
from gridsel.kernels.climate import Climate
from gridsel.kernels.glm import ModelFit
from gridsel.kernels.knots import Tables, interpolate, lay_knots
from gridsel.selection.families import MAX_COUNT, Counts

# A linear predictor beyond this would overflow, and means no more than "never" or "always".
_LARGEST_LINEAR = 30
# A count without an upper bound is followed for this many standard deviations, and then as many counts.
_TAIL = 15


@dataclass(frozen=True)
class CountDistribution:
    cdf: np.ndarray  # (count, cell), from a count of 0
    climate_cdf: np.ndarray
    mean: np.ndarray
    has_signal: np.ndarray

    def above(self, points: np.ndarray) -> np.ndarray:
        counts = np.floor(np.nan_to_num(points)).clip(0, len(self.cdf) - 1).astype(int)
        up_to_point = np.where(points < 0, 0, np.take_along_axis(self.cdf, counts, axis=0))
        return np.where(np.isnan(points), np.nan, 1 - up_to_point)

    def below(self, points: np.ndarray) -> np.ndarray:
        largest_below = np.ceil(points) - 1
        return 1 - self.above(largest_below)

    def tails(self, low: np.ndarray, high: np.ndarray) -> Tails:
        return Tails(self.below(low[None])[0], self.above(high[None])[0])

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        counts = np.array([(self.cdf < level).sum(axis=0) for level in levels])
        return np.where(np.isnan(self.mean), np.nan, counts)

    def crps(self, observed: np.ndarray) -> np.ndarray:
        return _crps(self.cdf, observed)

    def climate_crps(self, observed: np.ndarray) -> np.ndarray:
        return _crps(self.climate_cdf, observed)


def _crps(cdf: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The sum over all counts of the squared gap between the cdf and the step at the observation."""
    counts = np.arange(len(cdf))[:, None]
    step = np.where(counts >= observed, 1, 0)
    past_the_table = np.maximum(observed - len(counts), 0)
    return ((cdf - step) ** 2).sum(axis=0) + past_the_table


class _Fitted(NamedTuple):
    """A fit's own distribution, with each count spread over the half unit to either side of it."""

    edges: np.ndarray  # (cell, edge): -0.5, 0.5 and so on
    cdf: np.ndarray  # at those
    mean: np.ndarray
    spread: np.ndarray

    def cdf_at(self, points: np.ndarray) -> np.ndarray:
        return interpolate(points, self.edges, self.cdf, self._lengths)

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return interpolate(levels, self.cdf, self.edges, self._lengths)

    @property
    def _lengths(self) -> np.ndarray:
        return np.full(len(self.cdf), self.cdf.shape[1])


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
    forecast = _fitted(family, fit.value, fit.value_variance, fit.dispersion, year)
    # A year of which nothing is known also varies as the signal does.
    baseline = _fitted(family, fit.value + signal_mean, fit.value_variance + signal_variance, fit.dispersion, year)

    tables = Tables(climate)
    # A knot blends two points: the baseline's quantile at a value's rank, and that value moved to the fit's mean.
    level_of_rank = lay_knots(climate, tables, climate.values, offset=0, per_entry=1, per_value=0)
    baseline_knots = baseline.quantiles(level_of_rank)
    shift = usual_mean - climate.mean
    straight_knots = lay_knots(climate, tables, climate.values, offset=shift, per_entry=0, per_value=1)
    from_sample = unexplained_share(forecast.spread, baseline.spread)[:, None]
    knots = from_sample * baseline_knots + (1 - from_sample) * straight_knots

    trials = family.trials_in(year)
    mean = climate.mean * forecast.mean / usual_mean
    return CountDistribution(
        cdf=_carried(forecast, knots, climate, trials),
        climate_cdf=_carried(baseline, baseline_knots, climate, trials),
        mean=mean if trials is None else np.minimum(mean, trials),
        has_signal=signal_variance != 0,
    )


def _fitted(family: Counts, linear: np.ndarray, variance: np.ndarray, dispersion: np.ndarray, year: int) -> _Fitted:
    """The family's distribution, mixed over a linear predictor that is normal with this mean and variance."""
    nodes = linear + np.sqrt(variance) * NORMAL_SCORES[:, None]
    response = family.response(nodes.clip(-_LARGEST_LINEAR, _LARGEST_LINEAR), dispersion, year)
    trials = family.trials_in(year)
    far_out = np.nan_to_num(response.mean + _TAIL * np.sqrt(response.variance)).max(axis=0)
    largest = np.minimum(far_out + _TAIL, MAX_COUNT)
    counts = np.arange(np.ceil(largest.max()) if trials is None else float(trials))[:, None]
    # The first row stays empty, for the edge below a count of 0.
    masses = np.zeros((len(counts) + 2, len(dispersion)))
    for weight, mean in zip(NORMAL_WEIGHTS, response.mean, strict=True):
        if trials is None:
            # Past each cell's own largest count there is no mass, so that no cell depends on the tile's others.
            ratios = np.where(counts < largest, _negative_binomial_ratios(counts, mean, dispersion), 1e-300)
        else:
            ratios = _beta_binomial_ratios(counts, trials, mean / trials, dispersion)
        log_masses = np.cumsum(np.log(np.vstack([np.ones_like(mean), ratios])), axis=0)
        relative = np.exp(log_masses - log_masses.max(axis=0))
        masses[1:] += weight * relative / relative.sum(axis=0)
    cdf = np.cumsum(masses, axis=0).clip(0, 1).T
    edges = np.broadcast_to(np.arange(len(masses)) - 0.5, cdf.shape)
    mean = NORMAL_WEIGHTS @ response.mean
    return _Fitted(edges, cdf, mean, np.sqrt(NORMAL_WEIGHTS @ (response.variance + (response.mean - mean) ** 2)))


def _negative_binomial_ratios(counts: np.ndarray, mean: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
    """P(count + 1) / P(count), for the variance mean (1 + dispersion mean). A dispersion of 0 gives the Poisson's."""
    return mean * (1 + counts * dispersion) / ((counts + 1) * (1 + dispersion * mean))


def _beta_binomial_ratios(
    counts: np.ndarray, trials: np.ndarray, chance: np.ndarray, dispersion: np.ndarray
) -> np.ndarray:
    """P(count + 1) / P(count), where the dispersion is 1 / (a + b) of the beta. At 0 it gives the binomial's."""
    odds = (chance + counts * dispersion) / (1 - chance + (trials - counts - 1) * dispersion)
    return (trials - counts) / (counts + 1) * odds


def _carried(fitted: _Fitted, knots: np.ndarray, climate: Climate, trials: np.ndarray | None) -> np.ndarray:
    """The cdf (count, cell) of a fit whose `knots` stand for the climatology's values."""
    largest = np.nanmax(climate.values, axis=1, keepdims=True)
    # Beyond the record the line has a slope of 1, so no count can pass the largest by more than the fit's own reach.
    fitted_reach = fitted.edges.shape[1]
    top = int(largest.max()) + fitted_reach if trials is None else int(trials)
    edges = np.broadcast_to(np.arange(top + 1) + 0.5, (len(knots), top + 1))
    beyond_record = edges - edges.clip(climate.least[:, None], largest)
    # The two steps that bound the middle category are read at the terciles themselves, as for any other predictand.
    low = climate.low[:, None]
    high = climate.high[:, None]
    # The edges are exact halves. Just under the lower tercile leaves out the years that equal it.
    points = np.where(edges == np.floor(high) + 0.5, high, edges)
    points = np.where(edges == np.ceil(low) - 0.5, low - 1e-9, points)
    cdf = fitted.cdf_at(interpolate(points, climate.values, knots, climate.n) + beyond_record).T
    cdf[-1] = 1
    return np.where(np.isnan(fitted.mean), np.nan, cdf)
