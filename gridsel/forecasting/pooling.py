"""What the method `pooled` learns from the whole map, in one fold's training years.

The map's mean series has far less noise than any cell, so it is fitted first, and its fit is every cell's
starting point. What is left at the cells then sets, by EM, each predictor's probability of inclusion and the
g-prior's g. A map counts for as many independent cells as it has, against starting values that count for one.
"""

from dataclasses import dataclass, replace

import numpy as np

from gridsel.forecasting.averaging import Average, Prior
from gridsel.geography import area_mean
from gridsel.kernels.residuals import subset_errors
from gridsel.kernels.sample import Sample
from gridsel.kernels.subsets import Subsets
from gridsel.kernels.weights import mean_explained

_START_INCLUSION, _START_G, _STEPS = 0.2, 4.0, 5
# The EM steps keep a table of every model at some cells: as many as fit in this, within these limits.
_TABLE_VALUES, _TABLE_CELLS = 2**19, (256, 2048)


@dataclass(frozen=True)
class Pool:
    parts: np.ndarray  # (predictor, row): each one's part in the fit of the map's mean series, in standard deviations
    prior: Prior  # for what the common fit leaves

    @property
    def common(self) -> np.ndarray:
        return self.parts.sum(axis=0)

    def effects(self, sample: Sample) -> np.ndarray:
        """Those parts at the last row, about their means in each cell's own years: (predictor, cell)."""
        return self.parts[:, -1:] - self.parts[:, : len(sample.y)] @ np.isfinite(sample.y) / sample.moments[0]

    @staticmethod
    def deviation(sample: Sample) -> np.ndarray:
        """Each cell's standard deviation, by which the common fit is scaled there."""
        n, _, norm = sample.moments
        return norm / np.sqrt(np.maximum(n, 1))

    def rest(self, sample: Sample) -> Sample:
        """The sample without the common fit."""
        return replace(sample, y=sample.y - self.common[: len(sample.y), None] * self.deviation(sample))


def local_prior(subsets: Subsets, years: int) -> Prior:
    """A prior that owes nothing to the map, for a cell's own evidence. Its g is worth one year of data."""
    return Prior(np.full(subsets.count, _START_INCLUSION), float(years))


def learn_pool(sample: Sample, fitted: np.ndarray, area: np.ndarray, subsets: Subsets, screened: list[int]) -> Pool:
    """`screened` predictors differ in meaning from cell to cell."""
    start, rows = Prior(np.full(subsets.count, _START_INCLUSION), _START_G), sample.shared.shape[1]
    pool = Pool(np.zeros((subsets.count, rows)), start)
    if not fitted.any():
        return pool
    sample, area = sample.at(np.flatnonzero(fitted)), area[fitted] + 1e-12
    columns = [
        np.zeros(rows)
        if k in screened
        else sample.shared[k]
        if slot < 0
        else _map_mean(sample.local[slot], len(sample.y), area)
        for k, slot in enumerate(sample.slot)
    ]
    pool = _with_common_fit(pool, _map_mean(sample.y, len(sample.y), area), columns, sample.years, subsets)
    some = np.arange(min(len(area), np.clip(_TABLE_VALUES // len(subsets), *_TABLE_CELLS)))
    sample, area = sample.at(some), area[some] / area[some].sum()
    return replace(pool, prior=_learn_prior(pool.rest(sample), area, subsets, start))


def _standardised(values: np.ndarray, train: int) -> np.ndarray:
    """By the first `train` rows. Gaps stay NaN, and a constant becomes NaN."""
    with np.errstate(all="ignore"):
        n = np.isfinite(values[:train]).sum(axis=0)
        anomalies = values - np.nansum(values[:train], axis=0) / n
        return anomalies / np.sqrt(np.nansum(anomalies[:train] ** 2, axis=0) / n)


def _map_mean(values: np.ndarray, train: int, area: np.ndarray) -> np.ndarray:
    return area_mean(_standardised(values, train), area)


def _with_common_fit(
    pool: Pool, series: np.ndarray, columns: list[np.ndarray], years: np.ndarray, subsets: Subsets
) -> Pool:
    columns = [np.nan_to_num(column) for column in columns]
    mean = Sample.of(series[:, None], columns, years)
    if not mean.moments[2][0] or not columns:
        return pool
    centres = np.array([column[: len(years)][np.isfinite(series)].mean() for column in columns])
    slopes = np.nan_to_num(Average(mean.group(np.zeros(1, int)), subsets, pool.prior).slopes(mean)[:, 0])
    return replace(pool, parts=slopes[:, None] * (np.array(columns) - centres[:, None]))


def _independent_cells(y: np.ndarray, area: np.ndarray) -> float:
    """One over the mean squared correlation between cells, less the part of it that chance gives."""
    n, unit = len(y), np.nan_to_num(_standardised(y, len(y)), posinf=0, neginf=0)
    unit /= np.maximum(np.linalg.norm(unit, axis=0), 1e-300)
    square = np.sum(((unit * area) @ unit.T) ** 2)
    return float(1 / max((square * (n - 1) - 1) / max(n - 2, 1), area @ area))


def _learn_prior(sample: Sample, area: np.ndarray, subsets: Subsets, start: Prior) -> Prior:
    count, prior = _independent_cells(sample.y, area), start
    tables = [(group, subset_errors(group, subsets)) for group in sample.groups(sample.moments[2] > 0)]
    for _ in range(_STEPS):
        use, explained = np.zeros(len(subsets)), 0.0
        for group, sse in tables:
            weights = prior.weights(sse, subsets, group.n)
            weights[:, np.isnan(weights[0])] = 0
            use += weights[:, : len(group.n)] @ area[group.cells]
            explained += mean_explained(sse, subsets.sizes, group.n, weights) @ area[group.cells]
        inclusion = (count * (subsets.membership @ use) + start.inclusion) / (count + 1)
        g = (count * explained + 1 + start.g) / (count * (subsets.sizes @ use) + 1) - 1
        prior = Prior(inclusion.clip(0.02, 0.98), float(np.clip(g, 1, 1e4)))
    return prior
