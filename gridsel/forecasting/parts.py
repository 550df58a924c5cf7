"""One fold's forecast at some cells, and the numbers that a result takes from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gridsel.forecasting.distributions import Distribution, tercile_shares
from gridsel.forecasting.normals import Normals
from gridsel.forecasting.signals import Signal


@dataclass(frozen=True)
class Explanation:
    """What a fit can say of itself, each worked out only if asked. Predictors are in the kernels' order."""

    model: Callable[[], np.ndarray]  # the chosen mask or, for an average, the one that it weights most
    evidence: Callable[[], tuple[np.ndarray, np.ndarray]]  # by each cell's own record: that mask, and inclusions
    find_signal: Callable[[], Signal]

    @classmethod
    def of_models(cls, masks: np.ndarray, predictors: int, find_signal: Callable[[], Signal]) -> "Explanation":
        def evidence() -> tuple[np.ndarray, np.ndarray]:
            is_held = masks >> np.arange(predictors)[:, None] & 1
            return masks, np.where(masks < 0, np.nan, is_held)

        return cls(lambda: masks, evidence, find_signal)

    @cached_property
    def signal(self) -> Signal:
        return self.find_signal()


@dataclass(frozen=True)
class Part:
    cells: np.ndarray
    distribution: Distribution
    normals: Normals
    climate_crps: Callable[[np.ndarray], np.ndarray]  # of the observations
    explanation: Explanation

    @cached_property
    def _is_climatology(self) -> np.ndarray:
        """Where the forecast equals its reference. It then takes that one's numbers, lest rounding pass for skill."""
        return self.normals.on_normal & ~self.distribution.has_signal

    def is_dry(self, dry_below: float | None) -> np.ndarray:
        normal = self.normals.normal
        # Where a third of the years share the least value, "below normal" has no meaning.
        is_dry = normal.low <= normal.least
        if dry_below is not None:
            is_dry |= normal.mean < dry_below
        return is_dry

    def outlook(self, dry_below: float | None) -> dict[str, np.ndarray]:
        """The mean and the tercile probabilities, with those of climatology."""
        normal = self.normals.normal
        climate_shares = tercile_shares(normal)
        mean = np.where(self._is_climatology, normal.mean, self.distribution.mean)
        tails = np.where(self._is_climatology, climate_shares, self.distribution.tails(normal.low, normal.high))
        below, above = np.where(self.is_dry(dry_below), np.nan, tails)
        climate_below, climate_above = np.where(np.isnan(normal.low), np.nan, climate_shares)
        return {
            "mean": mean,
            "prob_below": below,
            "prob_normal": (1 - below - above).clip(0),
            "prob_above": above,
            "climatology": normal.mean,
            "threshold_low": normal.low,
            "threshold_high": normal.high,
            "climate_below": climate_below,
            "climate_above": climate_above,
        }

    def scores(self, observed: np.ndarray) -> dict[str, np.ndarray]:
        of_climate = np.where(np.isnan(self.normals.normal.mean), np.nan, self.climate_crps(observed))
        own = np.where(self._is_climatology, of_climate, self.distribution.crps(observed))
        return {"crps": own, "crps_climatology": of_climate}
