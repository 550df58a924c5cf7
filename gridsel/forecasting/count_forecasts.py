"""The predictive distribution of a count, carried onto its climatology as `distributions` describes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gridsel.forecasting.distributions import NORMAL_SCORES, NORMAL_WEIGHTS, unexplained_share
from gridsel.kernels.climate import Climate
from gridsel.kernels.glm import CountFit
from gridsel.kernels.knots import Tables, interpolate, lay_knots
from gridsel.selection.families import MAX_COUNT, Family


@dataclass(frozen=True)
class Counts:
    cdf: np.ndarray  # (count, cell), from a count of 0
    mean: np.ndarray
    has_signal: np.ndarray

    def above(self, points: np.ndarray) -> np.ndarray:
        counts = np.floor(np.nan_to_num(points)).clip(0, len(self.cdf) - 1).astype(int)
        up_to_point = np.where(points < 0, 0, np.take_along_axis(self.cdf, counts, 0))
        return np.where(np.isnan(points), np.nan, 1 - up_to_point)

    def tails(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from_low, above = self.above(np.stack([np.ceil(low) - 1, high]))
        return 1 - from_low, above

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        counts = np.array([(self.cdf < level).sum(axis=0) for level in levels])
        return np.where(np.isnan(self.mean), np.nan, counts)

    def crps(self, observed: np.ndarray) -> np.ndarray:
        counts = np.arange(len(self.cdf))[:, None]
        return ((self.cdf - (counts >= observed)) ** 2).sum(axis=0) + np.maximum(observed - len(counts), 0)


class _Fitted(NamedTuple):
    """A fit's own distribution, with each count spread over the half unit to either side of it."""

    edges: np.ndarray  # (cell, edge): -0.5, 0.5 and so on
    cdf: np.ndarray  # at those
    mean: np.ndarray
    spread: np.ndarray

    def at(self, points: np.ndarray) -> np.ndarray:
        return interpolate(points, self.edges, self.cdf, self._lengths)

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return interpolate(levels, self.cdf, self.edges, self._lengths)

    @property
    def _lengths(self) -> np.ndarray:
        return np.full(len(self.cdf), self.cdf.shape[1])


def _fitted(family: Family, eta: np.ndarray, eta_variance: np.ndarray, phi: np.ndarray, trials: float) -> _Fitted:
    """Mixed over a normal linear predictor. It uses the ratios of successive probabilities, which hold at phi = 0."""
    eta = eta + np.sqrt(eta_variance) * NORMAL_SCORES[:, None]
    means, variances, _ = family.mean_and_variance(eta.clip(-30, 30), phi, np.array(trials))
    tops = np.minimum(np.nan_to_num(means + 15 * np.sqrt(variances)).max(axis=0) + 15, MAX_COUNT)
    j = np.arange(trials or np.ceil(tops.max()))[:, None]
    masses = np.zeros((len(j) + 2, len(phi)))
    for weight, mean in zip(NORMAL_WEIGHTS, means, strict=True):
        if trials:
            p = mean / trials
            ratios = (trials - j) / (j + 1) * (p + j * phi) / (1 - p + (trials - j - 1) * phi)
        else:
            ratios = np.where(j < tops, mean * (1 + j * phi) / ((j + 1) * (1 + phi * mean)), 1e-300)
        logs = np.cumsum(np.log(np.vstack([np.ones_like(mean), ratios])), axis=0)
        mass = np.exp(logs - logs.max(axis=0))
        masses[1:] += weight * mass / mass.sum(axis=0)
    cdf = np.cumsum(masses, axis=0).clip(0, 1).T
    edges = np.broadcast_to(np.arange(len(masses)) - 0.5, cdf.shape)
    mean = NORMAL_WEIGHTS @ means
    return _Fitted(edges, cdf, mean, np.sqrt(NORMAL_WEIGHTS @ (variances + (means - mean) ** 2)))


def count_forecast(
    family: Family, fit: CountFit, signal: np.ndarray, trials: float, climate: Climate
) -> tuple[Counts, Counts]:
    """The distribution of a `fit`, and that of climatology.

    `signal` (year, cell) is the linear predictor less the target year's, and NaN outside the climatology's years.
    """
    eta, eta_variance, phi = fit.linear.value, fit.linear.leverage, fit.dispersion
    in_climate = np.isfinite(signal)
    years = in_climate.sum(axis=0)
    with np.errstate(invalid="ignore"):
        signal_mean = np.nansum(signal, axis=0) / years
        signal_variance = np.nansum((signal - signal_mean) ** 2, axis=0) / years
        fitted_means = family.mean_and_variance((eta + signal).clip(-30, 30), phi, np.array(trials))[0]
        usual_mean = np.nansum(fitted_means, axis=0) / years
    own = _fitted(family, eta, eta_variance, phi, trials)
    # A year of which nothing is known also varies as the signal does.
    baseline = _fitted(family, eta + signal_mean, eta_variance + signal_variance, phi, trials)
    tables = Tables(climate)
    baseline_knots = baseline.quantiles(lay_knots(climate, tables, climate.values))
    straight_knots = lay_knots(climate, tables, climate.values, usual_mean - climate.mean, 0, 1)
    from_sample = unexplained_share(own.spread, baseline.spread)[:, None]
    knots = from_sample * baseline_knots + (1 - from_sample) * straight_knots
    mean = np.minimum(climate.mean * own.mean / usual_mean, trials or np.inf)
    has_signal = ~(signal_variance == 0)
    return (
        Counts(_carried(own, knots, climate, trials), mean, has_signal),
        Counts(_carried(baseline, baseline_knots, climate, trials), climate.mean, np.zeros_like(has_signal)),
    )


def _carried(fitted: _Fitted, knots: np.ndarray, climate: Climate, trials: float) -> np.ndarray:
    """The cdf (count, cell) of a fit whose `knots` stand for the climatology's values."""
    largest = np.nanmax(climate.values, axis=1, keepdims=True)
    top = trials or largest.max() + fitted.edges.shape[1]
    edges = np.broadcast_to(np.arange(top + 1) + 0.5, (len(knots), int(top) + 1))
    excess = edges - edges.clip(climate.least[:, None], largest)
    # The two steps that bound the middle category are read at the terciles themselves, as for any other predictand.
    low, high = climate.low[:, None], climate.high[:, None]
    points = np.select([edges == np.ceil(low) - 0.5, edges == np.floor(high) + 0.5], [low - 1e-9, high], edges)
    cdf = fitted.at(interpolate(points, climate.values, knots, climate.n) + excess).T
    cdf[-1] = 1
    return np.where(np.isnan(fitted.mean), np.nan, cdf)
