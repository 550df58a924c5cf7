"""What the predictors add to a fit, year by year."""

from dataclasses import dataclass, replace

import numpy as np

from gridsel.forecasting.distributions import Baseline
from gridsel.forecasting.normals import Place
from gridsel.forecasting.pooling import Pool
from gridsel.kernels.sample import Sample


@dataclass(frozen=True)
class Signal:
    """On the scale of the fit. A `place` is that of the climatology, where it is not all the training years."""

    sample: Sample
    slopes: np.ndarray  # (predictor, cell)
    pool: Pool | None = None  # whose common fit is added to that of the slopes

    def effects(self, place: Place | None) -> np.ndarray:
        """What each predictor adds in the target year, beyond its mean in the climatology, as (predictor, cell)."""
        sample = self.sample
        if place is not None:
            sample = replace(sample, y=np.where(place.rows, sample.y, np.nan))
        effects = self.slopes * sample.anomalies()
        if self.pool:
            effects += self.pool.effects(sample) * self.pool.deviation(self.sample)
        return effects if place is None else effects - self._per_year() * place.years_later

    def _per_year(self) -> np.ndarray:
        """What a trend adds in a year, (predictor, cell). Of all predictors, only it is known in any year at all."""
        sample = self.sample
        rises = np.zeros_like(self.slopes)
        for k in np.flatnonzero((sample.shared[:, :-1] == sample.years).all(axis=1)):
            rises[k] = self.slopes[k]
            if self.pool:
                common_slope = np.diff(self.pool.parts[k, :2]) / np.diff(sample.years[:2])
                rises[k] += common_slope * self.pool.deviation(sample)
        return rises

    def _before_target(self) -> np.ndarray:
        """The signal in each training year less that in the target year, as (training row, cell)."""
        sample = self.sample
        series = sample.shared.T @ self.slopes
        series += np.einsum("kyc,kc->yc", sample.local, self.slopes[sample.slot >= 0])
        if self.pool:
            series += self.pool.common[:, None] * self.pool.deviation(sample)
        return np.where(np.isfinite(sample.y), series[:-1] - series[-1], np.nan)

    def in_climatology(self, place: Place | None) -> np.ndarray:
        """That signal in the climatology's years, and NaN in the others."""
        series = self._before_target()
        if place is None:
            return series
        return np.where(place.rows, series + self._per_year().sum(axis=0) * place.years_later, np.nan)

    def moved_to(self, place: Place, baseline: Baseline, forecast_spread: np.ndarray) -> Baseline:
        """The training years' baseline, moved to the climatology's. Under a trend, it is shifted and narrower."""
        trains = np.isfinite(self.sample.y)
        in_training, in_climatology = self._before_target(), self.in_climatology(place)
        shift = in_climatology.mean(axis=0, where=place.rows) - in_training.mean(axis=0, where=trains)
        variance = in_training.var(axis=0, where=trains)
        ratio = np.divide(
            in_climatology.var(axis=0, where=place.rows), variance, np.ones_like(shift), where=variance > 0
        )
        explained = np.maximum(baseline.spread**2 - forecast_spread**2, 0)
        spread = np.sqrt(baseline.spread**2 - explained * (1 - ratio))
        return Baseline(baseline.location + shift, spread, baseline.dof)
