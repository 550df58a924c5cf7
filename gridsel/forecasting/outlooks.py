"""One fold's forecast at some cells, and the numbers that a result takes from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gridsel.forecasting.distributions import Distribution, tercile_shares
from gridsel.forecasting.methods.interface import Prediction
from gridsel.forecasting.normals import Normals
from gridsel.kernels.climate import ensemble_crps
from gridsel.tiles import Maps


@dataclass(frozen=True)
class Outlook:
    cells: np.ndarray  # their places in the tile
    prediction: Prediction
    distribution: Distribution
    normals: Normals
    dry_below: float | None

    @cached_property
    def _is_climatology(self) -> np.ndarray:
        """Where the forecast equals its reference. It then takes that one's numbers, lest rounding pass for skill."""
        return self.normals.on_normal & ~self.distribution.has_signal

    def is_dry(self) -> np.ndarray:
        """Marks the cells that get no terciles."""
        normal = self.normals.normal
        # Where a third of the years share the least value, "below normal" has no meaning.
        is_dry = normal.low <= normal.least
        if self.dry_below is not None:
            is_dry |= normal.mean < self.dry_below
        return is_dry

    def terciles(self) -> Maps:
        """The mean and the tercile probabilities, with those of climatology."""
        normal = self.normals.normal
        climate_tails = tercile_shares(normal)
        tails = np.where(self._is_climatology, climate_tails, self.distribution.tails(normal.low, normal.high))
        below, above = np.where(self.is_dry(), np.nan, tails)
        climate_below, climate_above = np.where(np.isnan(normal.low), np.nan, climate_tails)
        return {
            "mean": np.where(self._is_climatology, normal.mean, self.distribution.mean),
            "prob_below": below,
            "prob_normal": (1 - below - above).clip(0),
            "prob_above": above,
            "climatology": normal.mean,
            "threshold_low": normal.low,
            "threshold_high": normal.high,
            "climate_below": climate_below,
            "climate_above": climate_above,
        }

    def crps(self, observed: np.ndarray) -> Maps:
        """The CRPS of the forecast, and that of the normal."""
        normal = self.normals.normal
        of_normal = self.distribution.climate_crps(observed)
        if not self.normals.on_normal.all():
            of_normal = np.where(self.normals.on_normal, of_normal, ensemble_crps(normal.values, normal.n, observed))
        of_normal = np.where(np.isnan(normal.mean), np.nan, of_normal)
        of_forecast = np.where(self._is_climatology, of_normal, self.distribution.crps(observed))
        return {"crps": of_forecast, "crps_climatology": of_normal}
