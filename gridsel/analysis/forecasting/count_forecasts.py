"""The predictive distribution of a count."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gridsel.analysis.selecting.families import MAX_COUNT, Family
from gridsel.kernels.glm import CountFit

# The uncertainty of the fitted linear predictor is integrated out over these normal scores.
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(7)


@dataclass(frozen=True)
class Counts:
    family: Family
    fit: CountFit
    trials: float

    @cached_property
    def _cdf(self) -> np.ndarray:
        """(count, cell), from the ratios of successive probabilities, which hold at zero dispersion too."""
        phi, total = self.fit.dispersion, np.zeros(1)
        eta = self.fit.linear.value + np.sqrt(self.fit.linear.leverage) * _NODES[:, None]
        means, variances, _ = self.family.mean_and_variance(eta.clip(-30, 30), phi, np.array(self.trials))
        tops = np.minimum(np.nan_to_num(means + 15 * np.sqrt(variances)).max(axis=0) + 15, MAX_COUNT)
        j = np.arange(self.trials or np.ceil(tops.max()))[:, None]
        for weight, mean in zip(_WEIGHTS / _WEIGHTS.sum(), means, strict=True):
            if self.trials:
                p = mean / self.trials
                ratios = (self.trials - j) / (j + 1) * (p + j * phi) / (1 - p + (self.trials - j - 1) * phi)
            else:
                ratios = np.where(j < tops, mean * (1 + j * phi) / ((j + 1) * (1 + phi * mean)), 1e-300)
            logs = np.cumsum(np.log(np.vstack([1 + 0 * mean, ratios])), axis=0)
            mass = np.exp(logs - logs.max(axis=0))
            total = total + weight * mass / mass.sum(axis=0)
        return np.cumsum(total, axis=0).clip(0, 1)

    @property
    def mean(self) -> np.ndarray:
        return (1 - self._cdf[:-1]).sum(axis=0)

    def above(self, points: np.ndarray) -> np.ndarray:
        places = np.floor(np.nan_to_num(points)).clip(0, len(self._cdf) - 1).astype(int)
        return 1 - np.take_along_axis(self._cdf, places, 0) * (points >= 0) + 0 * points

    def tails(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        above = self.above(np.stack([np.ceil(low) - 1, high]))
        return 1 - above[0], above[1]

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return np.array([(self._cdf < level).sum(axis=0) for level in levels]) + 0 * self._cdf[0]

    def crps(self, observed: np.ndarray) -> np.ndarray:
        counts = np.arange(len(self._cdf))[:, None]
        return ((self._cdf - (counts >= observed)) ** 2).sum(axis=0) + np.maximum(observed - len(counts), 0)
