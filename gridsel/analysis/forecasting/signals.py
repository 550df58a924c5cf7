"""What the predictors add to a fit, year by year."""

from dataclasses import dataclass, replace

import numpy as np

from gridsel.analysis.forecasting.distributions import Baseline
from gridsel.analysis.forecasting.pooling import Pool
from gridsel.kernels.sample import Sample


@dataclass(frozen=True)
class Signal:
    """On the scale of the fit. Wherever `rows` (training row, cell) are given, they mark the climatology's years."""

    sample: Sample
    slopes: np.ndarray  # (predictor, cell)
    pool: Pool | None = None  # whose common fit is added to that of the slopes

    def effects(self, rows: np.ndarray | None) -> np.ndarray:
        """What each predictor adds in the target year, beyond its mean in the climatology, as (predictor, cell)."""
        sample = self.sample if rows is None else replace(self.sample, y=np.where(rows, self.sample.y, np.nan))
        effects = self.slopes * sample.anomalies()
        if self.pool:
            effects += self.pool.effects(sample) * self.pool.deviation(self.sample)
        return effects

    def before_target(self) -> np.ndarray:
        """The signal in each training year less that in the target year, as (training row, cell)."""
        sample = self.sample
        series = sample.shared.T @ self.slopes
        series += np.einsum("kyc,kc->yc", sample.local, self.slopes[sample.slot >= 0])
        if self.pool:
            series += self.pool.common[:, None] * self.pool.deviation(sample)
        return series[:-1] - series[-1]

    def moved_to(self, rows: np.ndarray, baseline: Baseline, forecast_spread: np.ndarray) -> Baseline:
        """The training years' baseline, moved to those years. Under a trend, it is shifted and narrower."""
        series = self.before_target()
        trains = np.isfinite(self.sample.y)
        shift = series.mean(axis=0, where=rows) - series.mean(axis=0, where=trains)
        variance = series.var(axis=0, where=trains)
        variance_ratio = np.divide(series.var(axis=0, where=rows), variance, np.ones_like(shift), where=variance > 0)
        explained = np.maximum(baseline.spread**2 - forecast_spread**2, 0)
        spread = np.sqrt(baseline.spread**2 - explained * (1 - variance_ratio))
        return Baseline(baseline.location + shift, spread, baseline.dof)
