"""Predictors that are learnt from data. Each sees only the rows of one fold: its training years, then its target."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from gridsel.sites import Sites

# The correlations of this many pairs of a cell and a candidate are held at once.
_MOST_PAIRS = 500_000
# A mode with less than this share of the first one's variance is only rounding.
_NO_VARIANCE = 1e-12


class _Anomalies(NamedTuple):
    values: np.ndarray  # (row, candidate), less the mean of the training rows
    area: np.ndarray


@dataclass(frozen=True)
class Learner(ABC):
    """Makes `count` predictors from many candidate series, such as the gridpoints of a field."""

    values: np.ndarray  # (year, candidate)
    area: np.ndarray  # (candidate,)
    count: int

    # Whether it makes other predictors for each cell, from the predictand there.
    is_local: ClassVar[bool] = False
    # Whether `columns` must be told where the cells lie.
    needs_sites: ClassVar[bool] = False
    # Begins the sentence that describes it: "an EOF of 540 series".
    words: ClassVar[str] = ""

    def for_fold(self, rows: np.ndarray, training_count: int) -> "Learner":
        """With all done that does not depend on the predictand. The first `training_count` of the rows train."""
        return self

    @abstractmethod
    def columns(self, rows: np.ndarray, y: np.ndarray, sites: Sites | None) -> list[np.ndarray]:
        """Its predictors at `rows`, given the predictand (year, cell) in those that train. Call `for_fold` first."""

    def _anomalies(self, rows: np.ndarray, training_count: int) -> _Anomalies:
        """The anomalies of the candidates that are complete and that vary, or one series of zeros if none does."""
        values = self.values[rows]
        is_usable = np.isfinite(values).all(axis=0) & (np.ptp(values[:training_count], axis=0) > 0)
        if not is_usable.any():
            return _Anomalies(np.zeros((len(rows), 1)), np.ones(1))
        values = values.compress(is_usable, axis=1)
        return _Anomalies(values - values[:training_count].mean(axis=0), self.area[is_usable])


class EofLearner(Learner):
    """The leading principal components. After `for_fold`, those are its `values`, with NaN outside the fold."""

    words = "an EOF of"

    def for_fold(self, rows: np.ndarray, training_count: int) -> "EofLearner":
        anomalies = self._anomalies(rows, training_count)
        weighted = anomalies.values * np.sqrt(anomalies.area / anomalies.area.sum())
        training = weighted[:training_count]
        # Years are fewer than gridpoints, so X X' is the smaller matrix. If X X' u = s² u, the pattern is X'u / s.
        variances, vectors = np.linalg.eigh(training @ training.T)
        variances = variances[::-1][: self.count]
        vectors = vectors[:, ::-1][:, : self.count]
        is_real = variances > _NO_VARIANCE * variances[0]
        patterns = training.T @ vectors[:, is_real] / np.sqrt(variances[is_real])
        # An EOF's sign is arbitrary. This keeps it the same from fold to fold.
        patterns *= np.where(patterns.sum(axis=0) < 0, -1, 1)
        components = np.full((len(self.values), self.count), np.nan)
        components[rows] = 0
        components[rows, : is_real.sum()] = weighted @ patterns
        return EofLearner(components, self.area, self.count)

    def columns(self, rows: np.ndarray, y: np.ndarray, sites: Sites | None) -> list[np.ndarray]:
        return list(self.values[rows].T)


class _CorrelationLearner(Learner):
    """Makes each cell's predictors from its correlations with the standardised candidates."""

    is_local = True

    def columns(self, rows: np.ndarray, y: np.ndarray, sites: Sites | None) -> list[np.ndarray]:
        training_count = len(y)
        anomalies = self._anomalies(rows, training_count)
        standard = anomalies.values / np.maximum(anomalies.values[:training_count].std(axis=0), 1e-300)
        columns = np.zeros((self.count, len(rows), y.shape[1]))
        cells = np.flatnonzero(np.isfinite(y).any(axis=0))
        for some in np.array_split(cells, 1 + len(cells) * len(anomalies.area) // _MOST_PAIRS):
            correlations = _scaled_correlations(standard[:training_count], y[:, some])
            for column, values in zip(columns, self._make(standard, anomalies.area, correlations), strict=False):
                column[:, some] = values
        return list(columns)

    @abstractmethod
    def _make(self, standard: np.ndarray, area: np.ndarray, correlations: np.ndarray) -> list[np.ndarray]:
        """Predictors (row, cell), from the candidates (row, candidate) and the correlations (cell, candidate)."""


class ScreenLearner(_CorrelationLearner):
    """The best correlated candidates."""

    words = "screened from"

    def _make(self, standard: np.ndarray, area: np.ndarray, correlations: np.ndarray) -> list[np.ndarray]:
        strengths = np.abs(correlations)
        columns = []
        for _ in range(min(self.count, len(area))):
            best = strengths.argmax(axis=1)
            columns.append(standard[:, best])
            strengths[np.arange(len(best)), best] = -1
        return columns


@dataclass(frozen=True)
class RegionLearner(_CorrelationLearner):
    """The area mean of the candidates whose correlation is at least `within` times the peak, with its sign."""

    within: float
    words = "the best region of"

    def _make(self, standard: np.ndarray, area: np.ndarray, correlations: np.ndarray) -> list[np.ndarray]:
        strongest = np.abs(correlations).argmax(axis=1)
        peak = np.take_along_axis(correlations, strongest[:, None], axis=1)
        is_inside = correlations * peak >= self.within * peak * peak
        weights = np.where(is_inside, area, 0)
        return [standard @ weights.T / np.maximum(weights.sum(axis=1), 1e-300)]


def _scaled_correlations(standard: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Correlations (cell, candidate) over each cell's own years, up to a positive factor for each cell."""
    is_present = np.isfinite(y)
    n = is_present.sum(axis=0)
    mean = np.where(is_present, y, 0).sum(axis=0) / n
    products = np.where(is_present, y - mean, 0).T @ standard
    has_gaps = n < len(y)
    if has_gaps.any():
        # In the years of a cell with gaps, the candidates no longer have equal variances.
        counted = is_present[:, has_gaps].T.astype(float)
        squares_about_mean = counted @ standard**2 - (counted @ standard) ** 2 / n[has_gaps, None]
        products[has_gaps] /= np.sqrt(np.maximum(squares_about_mean, 1e-12))
    return products
