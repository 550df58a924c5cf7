"""A forecast's distribution at each cell, in the predictand's own units.

A fitted distribution, cut at a sample's terciles, beats equal thirds with no predictor at all, because it knows that
those terciles are off. So the fit only says how far this year departs from climatology, and the shape comes from the
sample: a broken line carries each quantile of the fit without predictors onto the same quantile of the sample. Where
the predictors explain most of the variance, the sample's shape is theirs and not the errors', so the line fades into
a straight one, and the forecast becomes the regression's own.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from gridsel.forecasting.transforms import Transform
from gridsel.kernels.climate import Climate, ensemble_crps
from gridsel.kernels.knots import Tables, carry_members, climate_shares, interpolate, lay_knots
from gridsel.kernels.mixture import Mixture

# A fit that departs from climatology by less than this share of its spread differs only by rounding.
_NO_SIGNAL = 1e-9
# A mean over a normal distribution is a weighted sum at these scores.
NORMAL_SCORES, NORMAL_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
NORMAL_WEIGHTS /= NORMAL_WEIGHTS.sum()


class Distribution(Protocol):
    """Points and results are (point, cell)."""

    @property
    def mean(self) -> np.ndarray: ...

    @property
    def has_signal(self) -> np.ndarray:
        """False where this is the distribution of climatology."""

    def above(self, points: np.ndarray) -> np.ndarray:
        """The probability of more than each point."""

    def tails(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities of less than `low` and of more than `high`."""

    def quantiles(self, levels: np.ndarray) -> np.ndarray: ...

    def crps(self, observed: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Regression:
    """A fit's own distribution: the predictand, after any transform, is `centre + unit * mixture`."""

    mixture: Mixture
    centre: np.ndarray
    unit: np.ndarray

    @cached_property
    def location(self) -> np.ndarray:
        return self.centre + self.unit * self.mixture.mean

    @cached_property
    def spread(self) -> np.ndarray:
        return self.unit * self.mixture.spread

    def cdf(self, points: np.ndarray) -> np.ndarray:
        return self.mixture.cdf((points - self.centre) / self.unit)

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return self.centre + self.unit * self.mixture.quantiles(levels)


class Baseline(NamedTuple):
    """The Student's t by which the fit describes a year of the climatology, when nothing is known of that year."""

    location: np.ndarray
    spread: np.ndarray
    dof: np.ndarray


def unexplained_share(spread: np.ndarray, baseline_spread: np.ndarray) -> np.ndarray:
    """How much of its shape a forecast takes from the sample: all without a signal, and none with a perfect one."""
    return np.minimum((spread / baseline_spread) ** 2, 1)


def _mean_amount(transform: Transform, location: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return NORMAL_WEIGHTS @ transform.back(location + spread * NORMAL_SCORES[:, None])


def tercile_shares(climate: Climate) -> tuple[np.ndarray, np.ndarray]:
    """Climatology's probabilities below and above its own terciles. They are thirds, unless values tie on one."""
    below, above = np.full((2, len(climate.n)), 1 / 3)
    cells = np.flatnonzero(climate.resolution > 0)
    if len(cells):
        tied = climate.at(cells)
        for thirds, shares in zip((below, above), climate_shares(tied, tied.low, tied.high), strict=True):
            thirds[cells] = np.where(np.isclose(shares, 1 / 3, rtol=1e-9), 1 / 3, shares)
    return below, above


@dataclass(frozen=True)
class Continuous:
    """A regression carried onto a climatology. Beyond the record, the line has a slope of 1 on the fit's scale."""

    regression: Regression
    baseline: Baseline
    climate: Climate
    transform: Transform | None
    floor: np.ndarray  # zero for an amount, and otherwise minus infinity

    @cached_property
    def has_signal(self) -> np.ndarray:
        shift = np.abs(self.regression.location - self.baseline.location)
        narrowing = np.abs(self.regression.spread - self.baseline.spread)
        return ~(shift + narrowing < _NO_SIGNAL * self.baseline.spread)

    @cached_property
    def _scores(self) -> Tables:
        return Tables(self.climate, self.baseline.dof)

    @cached_property
    def _knots(self) -> np.ndarray:
        """The point on the fit's scale that stands for each value of the climatology, (cell, rank)."""
        fitted = self.climate.values
        fitted_mean = self.climate.mean
        if self.transform:
            fitted = self.transform.training(fitted.T).T
            fitted_mean = np.nansum(fitted, axis=1) / self.climate.n
        from_sample = unexplained_share(self.regression.spread, self.baseline.spread)
        from_fit = 1 - from_sample
        offset = self.baseline.location - from_fit * fitted_mean
        return lay_knots(self.climate, self._scores, fitted, offset, from_sample * self.baseline.spread, from_fit)

    def _within_record(self, points: np.ndarray, ranked: np.ndarray) -> np.ndarray:
        """The points (point, cell), moved in to the ends of `ranked` (cell, rank)."""
        return points.clip(ranked[:, 0], ranked[np.arange(len(ranked)), self.climate.n - 1])

    def _to_fit(self, points: np.ndarray, last: bool) -> np.ndarray:
        values = self.climate.values
        inside = self._within_record(points, values)
        excess = points - inside
        if self.transform:
            excess = self.transform.forward(points) - self.transform.forward(inside)
        return interpolate(points.T, values, self._knots, self.climate.n, last).T + excess

    def _past_record(self, ends: np.ndarray, excess: np.ndarray, transform: Transform | None) -> np.ndarray:
        """The values that lie `excess` beyond the record's `ends`, on the fit's scale."""
        if transform is None:
            return ends + excess
        start = transform.forward(ends)
        return ends + transform.back(start + excess) - transform.back(start)

    @cached_property
    def _members(self) -> np.ndarray:
        """As many equally likely values as the climatology has, (cell, rank). Without a signal, they are its own."""
        fit, scores, climate = self.regression, self._scores, self.climate
        members, outside, excess = carry_members(
            self.has_signal,
            fit.location,
            fit.spread,
            scores.entries,
            scores.of_cell,
            self._knots,
            climate.values,
            climate.n,
        )
        cells = outside // members.shape[1]
        transform = self.transform.at(cells) if self.transform else None
        (outer,) = self._past_record(members.take(outside)[None], excess[None], transform)
        members.put(outside, np.maximum(outer, np.minimum(self.floor, climate.least)[cells]))
        return members

    @property
    def mean(self) -> np.ndarray:
        mean = self.climate.mean + (self.regression.location - self.baseline.location)
        if self.transform:
            own = _mean_amount(self.transform, self.regression.location, self.regression.spread)
            usual = _mean_amount(self.transform, self.baseline.location, self.baseline.spread)
            ratio = np.divide(own, usual, out=np.ones_like(own), where=usual > 0)
            mean = np.where(self.transform.bounded, self.climate.mean * ratio, mean)
        return np.maximum(mean, self.floor)

    def above(self, points: np.ndarray) -> np.ndarray:
        return np.where(points < self.floor, 1, 1 - self.regression.cdf(self._to_fit(points, last=True)))

    def tails(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cuts = np.vstack([self._to_fit(low[None], last=False), self._to_fit(high[None], last=True)])
        below, up_to_high = self.regression.cdf(cuts)
        return below, 1 - up_to_high

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        points = self.regression.quantiles(levels)
        inside = interpolate(points.T, self._knots, self.climate.values, self.climate.n).T
        excess = points - self._within_record(points, self._knots)
        return np.maximum(self._past_record(inside, excess, self.transform), self.floor)

    def crps(self, observed: np.ndarray) -> np.ndarray:
        return ensemble_crps(self._members, self.climate.n, observed)
