"""What the predictors add to a fit, year by year."""

from dataclasses import dataclass, field, replace

import numpy as np

from gridsel.forecasting.distributions import Baseline
from gridsel.forecasting.normals import BaseYears
from gridsel.kernels.sample import Sample


@dataclass(frozen=True)
class Signal:
    """On the scale of the fit. `base` says which years are the climatology's, where that is not all of them."""

    sample: Sample
    slopes: np.ndarray  # (column, cell)
    # What a predictor adds (row, cell) in other ways than through its slope, by its place. None stands for what
    # the errors carry over.
    added: dict[int | None, np.ndarray] = field(default_factory=dict)

    def effects(self, base: BaseYears | None) -> np.ndarray:
        """What each predictor adds in the target year, beyond its mean in the climatology, as (predictor, cell)."""
        of_climate = self.sample
        if base is not None:
            of_climate = replace(of_climate, y=np.where(base.stands_for_it, of_climate.y, np.nan))
        effects = self.slopes * of_climate.anomalies()
        for place, series in self.added.items():
            if place is not None:
                effects[place] += series[-1] - series[:-1].mean(axis=0, where=np.isfinite(of_climate.y))
        if base is not None:
            effects -= self._trend_per_year() * base.years_later
        return self.sample.by_predictor(effects)

    def in_climatology(self, base: BaseYears | None) -> np.ndarray:
        """The signal in each year of the climatology less that in the target year, as (training row, cell).

        It is NaN in the other years.
        """
        series = self._in_training()
        if base is None:
            return series
        later = self._trend_per_year().sum(axis=0) * base.years_later
        return np.where(base.stands_for_it, series + later, np.nan)

    def moved_to(self, base: BaseYears, baseline: Baseline, forecast_spread: np.ndarray) -> Baseline:
        """The training years' baseline, moved to the climatology's. Under a trend, it is shifted and narrower."""
        is_training = np.isfinite(self.sample.y)
        in_training = self._in_training()
        in_climatology = self.in_climatology(base)
        shift = in_climatology.mean(axis=0, where=base.stands_for_it) - in_training.mean(axis=0, where=is_training)
        training_variance = in_training.var(axis=0, where=is_training)
        climate_variance = in_climatology.var(axis=0, where=base.stands_for_it)
        kept_share = np.divide(climate_variance, training_variance, np.ones_like(shift), where=training_variance > 0)
        # The baseline's variance is the forecast's plus the signal's, and only the signal's part changes.
        signal_variance = np.maximum(baseline.spread**2 - forecast_spread**2, 0)
        spread = np.sqrt(baseline.spread**2 - signal_variance * (1 - kept_share))
        return Baseline(baseline.location + shift, spread, baseline.dof)

    def _in_training(self) -> np.ndarray:
        """The signal in each training year less that in the target year, as (training row, cell)."""
        series = self.sample.combination(self.slopes) + sum(self.added.values())
        return np.where(np.isfinite(self.sample.y), series[:-1] - series[-1], np.nan)

    def _trend_per_year(self) -> np.ndarray:
        """What a trend adds in a year, (column, cell). Of all predictors, only it is known in any year at all."""
        rises = np.zeros_like(self.slopes)
        for place, column in enumerate(self.sample.columns()):
            # A user may give the year as a plain series, which is then a trend as much as `Trend()` is.
            if np.array_equal(column[:-1], self.sample.years):
                rises[place] = self.slopes[place]
        return rises
