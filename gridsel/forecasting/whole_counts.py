"""A continuous forecast of a count, read at whole numbers."""

from dataclasses import dataclass

import numpy as np

from gridsel.forecasting.distributions import Continuous


@dataclass(frozen=True)
class WholeCounts(Continuous):
    most: float  # the number of trials, or infinity

    @property
    def mean(self) -> np.ndarray:
        return np.minimum(super().mean, self.most)

    def above(self, points: np.ndarray) -> np.ndarray:
        counts = np.floor(points)
        # The steps that bound the middle category are read at the terciles, so that they agree with its chance.
        low, high = self.climate.low, self.climate.high
        cuts = np.where(counts == np.floor(high), high, counts + 0.5)
        cuts = np.where(counts == np.ceil(low) - 1, low - 1e-9, cuts)
        return np.where(counts >= self.most, 0, super().above(cuts))

    def below(self, points: np.ndarray) -> np.ndarray:
        return 1 - self.above(np.ceil(points) - 1)

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return np.minimum(np.round(super().quantiles(levels)), self.most)
