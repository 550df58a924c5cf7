"""Predictors that are learnt from data. Each sees only the rows of one fold: its training years, then its target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Learner:
    kind: Literal["eofs", "screen", "region"]
    values: np.ndarray  # (year, candidate)
    area: np.ndarray  # (candidate,)
    count: int  # of the predictors that it gives
    within: float = 1.0

    @property
    def is_local(self) -> bool:
        return self.kind != "eofs"

    def for_years(self, rows: np.ndarray, train: int) -> "Learner":
        """For one fold, with all that does not depend on the predictand done. Other rows of EOFs are NaN."""
        if self.is_local:
            return self
        anomalies, area = self._anomalies(rows, train)
        weighted = anomalies * np.sqrt(area / area.sum())
        variances, vectors = np.linalg.eigh(weighted[:train] @ weighted[:train].T)
        variances, vectors = variances[::-1][: self.count], vectors[:, ::-1][:, : self.count]
        real = variances > 1e-12 * variances[0]
        patterns = weighted[:train].T @ vectors[:, real] / np.sqrt(variances[real])
        components = np.full((len(self.values), self.count), np.nan)
        components[rows] = 0
        components[rows, : real.sum()] = weighted @ (patterns * np.where(patterns.sum(axis=0) < 0, -1, 1))
        return replace(self, values=components)

    def _anomalies(self, rows: np.ndarray, train: int) -> tuple[np.ndarray, np.ndarray]:
        """Of the candidates that are complete and that vary."""
        values = self.values[rows]
        usable = np.isfinite(values).all(axis=0) & (np.ptp(values[:train], axis=0) > 0)
        if not usable.any():
            return np.zeros((len(rows), 1)), np.ones(1)
        values = values.compress(usable, axis=1)
        return values - values[:train].mean(axis=0), self.area[usable]

    def columns(self, rows: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        """Its predictors at `rows`, given the predictand (year, cell) at the first of them."""
        if not self.is_local:
            return list(self.values[rows].T)
        anomalies, area = self._anomalies(rows, len(y))
        standard = anomalies / np.maximum(anomalies[: len(y)].std(axis=0), 1e-300)
        found = np.zeros((self.count, len(rows), y.shape[1]))
        cells = np.flatnonzero(np.isfinite(y).any(axis=0))
        for part in np.array_split(cells, 1 + len(cells) * len(area) // 500_000):
            r = _scaled_correlations(standard[: len(y)], y[:, part])
            if self.kind == "region":
                peak = np.take_along_axis(r, np.abs(r).argmax(axis=1)[:, None], 1)
                weights = (r * peak >= self.within * peak * peak) * area
                found[0][:, part] = standard @ weights.T / np.maximum(weights.sum(axis=1), 1e-300)
                continue
            r = np.abs(r)
            for column in found[: len(area)]:
                best = r.argmax(axis=1)
                column[:, part], r[np.arange(len(part)), best] = standard[:, best], -1
        return list(found)


def _scaled_correlations(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(cell, candidate), over each cell's own years, and up to a positive factor for each cell."""
    present = np.isfinite(y)
    n = present.sum(axis=0)
    anomalies = np.where(present, y - np.where(present, y, 0).sum(axis=0) / n, 0)
    products, gappy = anomalies.T @ x, n < len(y)
    if gappy.any():
        held = present[:, gappy].T.astype(float)
        products[gappy] /= np.sqrt(np.maximum(held @ x**2 - (held @ x) ** 2 / n[gappy, None], 1e-12))
    return products


def with_learnt(
    learners: Mapping[int, Learner], columns: Sequence[np.ndarray], rows: np.ndarray, y: np.ndarray
) -> list[np.ndarray]:
    """All predictors at `rows`. Each learner fills the places from its key on."""
    found = [column[rows] for column in columns]
    for first, learner in learners.items():
        found[first : first + learner.count] = learner.columns(rows, y)
    return found
