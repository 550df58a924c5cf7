"""The definition of each score, for hindcasts held as plain arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gridsel.kernels.ranks import discrimination
from gridsel.verification.references import Forecasts, on_same_events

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
FEWEST_YEARS = 5
# Scores of order see probabilities in steps of 5%, as outlooks are issued. They would otherwise give full weight to
# the slight wobble of a forecast without a signal, which follows the years already seen and so ranks them wrongly.
_STEP = 0.05


class Outcomes(NamedTuple):
    """1 where the observation fell in that category, 0 where not, and NaN where that is unknown."""

    below: np.ndarray
    above: np.ndarray

    @classmethod
    def of(cls, observed: np.ndarray, low: np.ndarray, high: np.ndarray, prob_below: np.ndarray) -> "Outcomes":
        """A cell without probabilities has no categories."""
        is_unknown = np.isnan(observed + low + high + prob_below)
        return cls(np.where(is_unknown, np.nan, observed < low), np.where(is_unknown, np.nan, observed > high))


class Losses(NamedTuple):
    """The errors of the hindcasts and of their reference, which are NaN unless both have one."""

    own: np.ndarray
    other: np.ndarray

    @classmethod
    def of(cls, own: np.ndarray, other: np.ndarray) -> "Losses":
        is_gap = np.isnan(own + other)
        return cls(np.where(is_gap, np.nan, own), np.where(is_gap, np.nan, other))

    def ratio(self, counts: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return _sums(counts, self.own) / _sums(counts, self.other)


def _sums(counts: np.ndarray, values: np.ndarray) -> np.ndarray:
    return counts @ np.where(np.isnan(values), 0, values)


@dataclass(frozen=True)
class Trial:
    """Hindcasts beside their reference and their climatology. Arrays are (year, cell)."""

    observed: np.ndarray
    own: Forecasts
    other: Forecasts
    climate: Forecasts

    def at(self, years: np.ndarray, cells: np.ndarray) -> "Trial":
        def take(values: np.ndarray) -> np.ndarray:
            return values.take(cells, axis=1)[years]

        climate = Forecasts(*map(take, self.climate))
        other = climate if self.other is self.climate else Forecasts(*map(take, self.other))
        return Trial(take(self.observed), Forecasts(*map(take, self.own)), other, climate)

    def _outcomes(self, forecasts: Forecasts) -> Outcomes:
        return Outcomes.of(self.observed, forecasts.threshold_low, forecasts.threshold_high, forecasts.prob_below)

    @cached_property
    def outcomes(self) -> Outcomes:
        return self._outcomes(self.own)

    @cached_property
    def losses(self) -> dict[str, Losses]:
        """Behind each skill score."""
        if self.other is self.climate:
            own, other, fell = self.own, self.other, self.outcomes
        else:
            own, other = on_same_events(self.own, self.other)
            fell = self._outcomes(own)
        below = Losses.of((own.prob_below - fell.below) ** 2, (other.prob_below - fell.below) ** 2)
        above = Losses.of((own.prob_above - fell.above) ** 2, (other.prob_above - fell.above) ** 2)
        return {
            "msss": Losses.of((own.mean - self.observed) ** 2, (other.mean - self.observed) ** 2),
            "rpss": Losses(below.own + above.own, below.other + above.other),
            "bss_below": below,
            "bss_above": above,
            "crpss": Losses.of(own.crps, other.crps),
        }

    def scores(self, counts: np.ndarray) -> dict[str, np.ndarray]:
        """Each score as (sample, cell), where `counts` (sample, year) says how often each year counts."""
        found = {}
        for name, losses in self.losses.items():
            # A cell may have a mean in years in which it has no terciles.
            has_enough = np.isfinite(losses.own).sum(axis=0) >= FEWEST_YEARS
            found[name] = np.where(has_enough, 1 - losses.ratio(counts), np.nan)
        found |= self._accuracy(counts) | self._order(counts)
        return {name: np.where(np.isfinite(found[name]), found[name], np.nan) for name in MEANINGS}

    def _accuracy(self, counts: np.ndarray) -> dict[str, np.ndarray]:
        is_present = np.isfinite(self.own.mean + self.observed)
        # Less the cell's overall mean, so that a large mean costs no digits.
        centre = self.observed.mean(axis=0, where=is_present)
        forecast = np.where(is_present, self.own.mean - centre, 0)
        observed = np.where(is_present, self.observed - centre, 0)
        n = counts @ is_present
        forecast_sum, observed_sum = counts @ forecast, counts @ observed
        covariance = n * (counts @ (forecast * observed)) - forecast_sum * observed_sum
        forecast_variance = n * (counts @ forecast**2) - forecast_sum**2
        observed_variance = n * (counts @ observed**2) - observed_sum**2
        with np.errstate(all="ignore"):
            return {
                "rmse": np.sqrt(counts @ (forecast - observed) ** 2 / n),
                "correlation": covariance / np.sqrt(forecast_variance * observed_variance),
            }

    def _order(self, counts: np.ndarray) -> dict[str, np.ndarray]:
        # Ties move climatology's own probabilities from fold to fold, and that is no forecast.
        steps_below = np.round((self.own.prob_below - self.climate.prob_below) / _STEP)
        steps_above = np.round((self.own.prob_above - self.climate.prob_above) / _STEP)
        fell = self.outcomes
        return {
            "roc_below": discrimination(steps_below, fell.below, counts),
            "roc_above": discrimination(steps_above, fell.above, counts),
            "discrimination": discrimination(steps_above - steps_below, fell.above - fell.below, counts),
        }

    def beats_climatology(self) -> np.ndarray:
        """In squared error, at each cell."""
        losses = Losses.of((self.own.mean - self.observed) ** 2, (self.climate.mean - self.observed) ** 2)
        return np.nansum(losses.own, axis=0) < (1 - 1e-9) * np.nansum(losses.other, axis=0)

    def boldness(self) -> np.ndarray:
        """The squared departure from the reference over the reference's squared error, at each cell."""
        losses = Losses.of((self.own.mean - self.other.mean) ** 2, self.losses["msss"].other)
        return losses.ratio(np.ones(len(self.observed)))
