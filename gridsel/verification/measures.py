"""The definition of each score, for hindcasts held as plain arrays."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gridsel.kernels.ranks import discrimination
from gridsel.verification.references import Forecasts, flat, on_same_events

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

    hindcast: np.ndarray
    reference: np.ndarray

    @classmethod
    def of(cls, hindcast: np.ndarray, reference: np.ndarray) -> "Losses":
        is_gap = np.isnan(hindcast + reference)
        return cls(np.where(is_gap, np.nan, hindcast), np.where(is_gap, np.nan, reference))

    def ratio(self, counts: np.ndarray) -> np.ndarray:
        """The ratio of their sums, in which each year counts as often as `counts` (..., year) says."""
        with np.errstate(all="ignore"):
            return _sums(counts, self.hindcast) / _sums(counts, self.reference)


def _sums(counts: np.ndarray, values: np.ndarray) -> np.ndarray:
    return counts @ np.where(np.isnan(values), 0, values)


@dataclass(frozen=True)
class Trial:
    """Hindcasts beside their reference and their climatology. Arrays are (year, cell)."""

    observed: np.ndarray
    hindcast: Forecasts
    reference: Forecasts
    climate: Forecasts

    @classmethod
    def of(cls, past: Mapping[Any, Any], reference: Forecasts | None) -> "Trial":
        """From the variables of a hindcast. Without a reference, it is against its own climatology."""
        # Whatever the reference, the scores of order and the map of correlation are measured from climatology.
        climate = Forecasts.of_climatology(past)
        return cls(flat(past["observed"]), Forecasts.of(past), reference or climate, climate)

    def at(self, years: np.ndarray | slice, cells: np.ndarray) -> "Trial":
        """The trial in some years and cells, both given by their places."""

        def take(values: np.ndarray) -> np.ndarray:
            return values[years].take(cells, axis=1)

        climate = Forecasts(*map(take, self.climate))
        reference = climate if self.reference is self.climate else Forecasts(*map(take, self.reference))
        return Trial(take(self.observed), Forecasts(*map(take, self.hindcast)), reference, climate)

    def _outcomes(self, forecasts: Forecasts) -> Outcomes:
        return Outcomes.of(self.observed, forecasts.threshold_low, forecasts.threshold_high, forecasts.prob_below)

    @cached_property
    def outcomes(self) -> Outcomes:
        return self._outcomes(self.hindcast)

    @cached_property
    def losses(self) -> dict[str, Losses]:
        """The losses behind each skill score."""
        if self.reference is self.climate:
            hindcast = self.hindcast
            reference = self.reference
            outcomes = self.outcomes
        else:
            hindcast, reference = on_same_events(self.hindcast, self.reference)
            outcomes = self._outcomes(hindcast)
        below = Losses.of((hindcast.prob_below - outcomes.below) ** 2, (reference.prob_below - outcomes.below) ** 2)
        above = Losses.of((hindcast.prob_above - outcomes.above) ** 2, (reference.prob_above - outcomes.above) ** 2)
        return {
            "msss": Losses.of((hindcast.mean - self.observed) ** 2, (reference.mean - self.observed) ** 2),
            "rpss": Losses(below.hindcast + above.hindcast, below.reference + above.reference),
            "bss_below": below,
            "bss_above": above,
            "crpss": Losses.of(hindcast.crps, reference.crps),
        }

    def scores(self, counts: np.ndarray, names: Collection[str]) -> dict[str, np.ndarray]:
        """Some scores as (sample, cell), where `counts` (sample, year) says how often each year counts."""
        scores = {}
        for name, losses in self.losses.items():
            # A cell may have a mean in years in which it has no terciles.
            has_enough = np.isfinite(losses.hindcast).sum(axis=0) >= FEWEST_YEARS
            scores[name] = np.where(has_enough, 1 - losses.ratio(counts), np.nan)
        if not scores.keys() >= set(names):
            scores |= self._accuracy(counts) | self._order(counts)
        return {name: np.where(np.isfinite(scores[name]), scores[name], np.nan) for name in names}

    def _accuracy(self, counts: np.ndarray) -> dict[str, np.ndarray]:
        """The scores of the mean that need no reference."""
        is_present = np.isfinite(self.hindcast.mean + self.observed)
        # Less the cell's overall mean, so that a large mean costs no digits.
        centre = self.observed.mean(axis=0, where=is_present)
        forecast = np.where(is_present, self.hindcast.mean - centre, 0)
        observed = np.where(is_present, self.observed - centre, 0)
        n = counts @ is_present
        forecast_sum = counts @ forecast
        observed_sum = counts @ observed
        # These three are n² times the covariance and the variances.
        covariance = n * (counts @ (forecast * observed)) - forecast_sum * observed_sum
        forecast_variance = n * (counts @ forecast**2) - forecast_sum**2
        observed_variance = n * (counts @ observed**2) - observed_sum**2
        with np.errstate(all="ignore"):
            return {
                "rmse": np.sqrt(counts @ (forecast - observed) ** 2 / n),
                "correlation": covariance / np.sqrt(forecast_variance * observed_variance),
            }

    def _order(self, counts: np.ndarray) -> dict[str, np.ndarray]:
        """The scores that ask only whether the probabilities put the years in the right order."""
        # Ties move climatology's own probabilities from fold to fold, and that is no forecast.
        steps_below = np.round((self.hindcast.prob_below - self.climate.prob_below).clip(-1, 1) / _STEP)
        steps_above = np.round((self.hindcast.prob_above - self.climate.prob_above).clip(-1, 1) / _STEP)
        outcomes = self.outcomes
        return {
            "roc_below": discrimination(steps_below, outcomes.below, counts),
            "roc_above": discrimination(steps_above, outcomes.above, counts),
            "discrimination": discrimination(steps_above - steps_below, outcomes.above - outcomes.below, counts),
        }

    def beats_climatology(self) -> np.ndarray:
        """Whether the hindcasts have less squared error than climatology, at each cell."""
        losses = Losses.of((self.hindcast.mean - self.observed) ** 2, (self.climate.mean - self.observed) ** 2)
        return np.nansum(losses.hindcast, axis=0) < (1 - 1e-9) * np.nansum(losses.reference, axis=0)

    def boldness(self) -> np.ndarray:
        """The squared departure from the reference over the reference's squared error, at each cell."""
        losses = Losses.of((self.hindcast.mean - self.reference.mean) ** 2, self.losses["msss"].reference)
        return losses.ratio(np.ones(len(self.observed)))
