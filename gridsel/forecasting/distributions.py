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
from scipy import special

from gridsel.forecasting.transforms import Transform
from gridsel.kernels.climate import Climate, ensemble_crps, sums_of_first
from gridsel.kernels.knots import Tables, carry_members, climate_shares, interpolate, lay_knots
from gridsel.kernels.sample import Sample
from gridsel.kernels.student import student_cdf

# A fit that departs from climatology by less than this share of its spread differs only by rounding.
_NO_SIGNAL = 1e-9
# A mean over a normal distribution is a weighted sum at these scores.
NORMAL_SCORES, NORMAL_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
NORMAL_WEIGHTS /= NORMAL_WEIGHTS.sum()


class Tails(NamedTuple):
    """The probabilities of the two outer categories."""

    below: np.ndarray
    above: np.ndarray


class Distribution(Protocol):
    """Points and results are (point, cell)."""

    @property
    def mean(self) -> np.ndarray: ...

    @property
    def has_signal(self) -> np.ndarray:
        """False where this is the distribution of climatology."""

    def above(self, points: np.ndarray) -> np.ndarray:
        """The probability of more than each point."""

    def below(self, points: np.ndarray) -> np.ndarray:
        """The probability of less than each point."""

    def tails(self, low: np.ndarray, high: np.ndarray) -> Tails:
        """The probabilities of less than `low` and of more than `high`."""

    def quantiles(self, levels: np.ndarray) -> np.ndarray: ...

    def crps(self, observed: np.ndarray) -> np.ndarray: ...

    def climate_crps(self, observed: np.ndarray) -> np.ndarray:
        """The CRPS of the climatology that this distribution was carried onto."""


class Regression(NamedTuple):
    """A fit's own distribution of the predictand, after any transform: one Student's t at each cell."""

    location: np.ndarray
    spread: np.ndarray
    dof: np.ndarray

    @classmethod
    def of_student_t(cls, location: np.ndarray, scale: np.ndarray, dof: np.ndarray) -> "Regression":
        """The degrees of freedom are whole. A cell without a fit has NaN for its location, and may have none."""
        return cls(location, scale, np.maximum(dof, 1))

    @classmethod
    def of_standardised(cls, location: np.ndarray, scale: np.ndarray, dof: np.ndarray, sample: Sample) -> "Regression":
        """From what the kernels give, which is for a predictand of zero mean and unit sum of squares."""
        _, mean, norm = sample.moments
        return cls.of_student_t(mean + norm * location, norm * scale, dof)

    def cdf(self, points: np.ndarray) -> np.ndarray:
        return student_cdf((points - self.location) / self.spread, self.dof)

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        distinct_dof, place_of_cell = np.unique(self.dof, return_inverse=True)
        return self.location + self.spread * special.stdtrit(distinct_dof, levels[:, None])[:, place_of_cell]


class Baseline(NamedTuple):
    """The Student's t by which the fit describes a year of the climatology, when nothing is known of that year."""

    location: np.ndarray
    spread: np.ndarray
    dof: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> "Baseline":
        """That of the training years: their mean, with the spread s √(1 + 1/n) of a new year about it."""
        n, mean, norm = sample.moments
        return cls(mean, norm * np.sqrt((1 + 1 / n) / (n - 1)), n - 1)


def unexplained_share(spread: np.ndarray, baseline_spread: np.ndarray) -> np.ndarray:
    """How much of its shape a forecast takes from the sample: all without a signal, and none with a perfect one."""
    return np.minimum((spread / baseline_spread) ** 2, 1)


def _mean_amount(transform: Transform, location: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The mean of a normal distribution on the fit's scale, once that is transformed back."""
    return NORMAL_WEIGHTS @ transform.back(location + spread * NORMAL_SCORES[:, None])


def tercile_shares(climate: Climate) -> Tails:
    """Climatology's probabilities below and above its own terciles. They are thirds, unless values tie on one."""
    tails = Tails(np.full(len(climate.n), 1 / 3), np.full(len(climate.n), 1 / 3))
    cells = np.flatnonzero(climate.resolution > 0)
    if len(cells):
        tied = climate.at(cells)
        for tail, shares in zip(tails, climate_shares(tied, tied.low, tied.high), strict=True):
            # Ties away from a tercile leave it a third, but for rounding.
            tail[cells] = np.where(np.isclose(shares, 1 / 3, rtol=1e-9), 1 / 3, shares)
    return tails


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
        # A cell without a fit is NaN here, and must not pass for one without a signal.
        is_climatology = shift + narrowing < _NO_SIGNAL * self.baseline.spread
        return ~is_climatology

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
            fitted_mean = sums_of_first(np.ascontiguousarray(fitted), self.climate.n) / self.climate.n
        # With w the share from the sample, t the score of a value's rank, and the baseline's location m and spread s:
        # knot = m + w s t + (1 - w) (value - mean of the values).
        from_sample = unexplained_share(self.regression.spread, self.baseline.spread)
        from_fit = 1 - from_sample
        return lay_knots(
            self.climate,
            self._scores,
            fitted,
            offset=self.baseline.location - from_fit * fitted_mean,
            per_entry=from_sample * self.baseline.spread,
            per_value=from_fit,
        )

    def _within_record(self, points: np.ndarray, ranked: np.ndarray) -> np.ndarray:
        """The points (point, cell), moved in to the ends of `ranked` (cell, rank)."""
        largest = ranked[np.arange(len(ranked)), self.climate.n - 1]
        return points.clip(ranked[:, 0], largest)

    def _to_fit(self, points: np.ndarray, last: bool) -> np.ndarray:
        """Values (point, cell) on the fit's scale. One on a run of ties takes its `last` knot, or else its first."""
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
        climate = self.climate
        members, outside, excess = carry_members(
            has_signal=self.has_signal,
            location=self.regression.location,
            spread=self.regression.spread,
            entries=self._scores.entries,
            table_of_cell=self._scores.of_cell,
            knots=self._knots,
            values=climate.values,
            counts=climate.n,
        )
        # The members at the flat places `outside` were stopped at the record's ends, and now go the rest of the way.
        cells = outside // members.shape[1]
        transform = self.transform.at(cells) if self.transform else None
        # Each is taken as one point at a cell of its own, so that it meets its cell's transform.
        as_one_row = (1, len(outside))
        beyond = self._past_record(members.take(outside).reshape(as_one_row), excess.reshape(as_one_row), transform)
        least = np.minimum(self.floor, climate.least)
        members.put(outside, np.maximum(beyond.ravel(), least[cells]))
        return members

    @property
    def mean(self) -> np.ndarray:
        mean = self.climate.mean + (self.regression.location - self.baseline.location)
        if self.transform:
            # An amount's climatological mean is scaled, and not shifted, by what the fit expects of this year.
            expected = _mean_amount(self.transform, self.regression.location, self.regression.spread)
            usual = _mean_amount(self.transform, self.baseline.location, self.baseline.spread)
            ratio = np.divide(expected, usual, out=np.ones_like(usual), where=usual > 0)
            mean = np.where(self.transform.is_amount, self.climate.mean * ratio, mean)
        return np.maximum(mean, self.floor)

    def above(self, points: np.ndarray) -> np.ndarray:
        return np.where(points < self.floor, 1, 1 - self.regression.cdf(self._to_fit(points, last=True)))

    def below(self, points: np.ndarray) -> np.ndarray:
        return np.where(points <= self.floor, 0, self.regression.cdf(self._to_fit(points, last=False)))

    def tails(self, low: np.ndarray, high: np.ndarray) -> Tails:
        cuts = np.vstack([self._to_fit(low[None], last=False), self._to_fit(high[None], last=True)])
        below, up_to_high = self.regression.cdf(cuts)
        return Tails(below, 1 - up_to_high)

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        points = self.regression.quantiles(levels)
        inside = interpolate(points.T, self._knots, self.climate.values, self.climate.n).T
        excess = points - self._within_record(points, self._knots)
        return np.maximum(self._past_record(inside, excess, self.transform), self.floor)

    def crps(self, observed: np.ndarray) -> np.ndarray:
        return ensemble_crps(self._members, self.climate.n, observed)

    def climate_crps(self, observed: np.ndarray) -> np.ndarray:
        return ensemble_crps(self.climate.values, self.climate.n, observed)
