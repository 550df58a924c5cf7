"""Which predictors say nearly the same thing."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from gridsel.inputs.pairing import Paired
from gridsel.inputs.subsample import at_cells, representative_cells

COLLINEAR = 0.8
# Local predictors are compared at this many cells, and named if they are collinear at this share of them.
_COMPARED_CELLS = 1024
_LEAST_SHARE = 0.2


class Collinear(NamedTuple):
    first: int
    second: int
    correlation: float  # or its median, over the cells at which it is high
    share: float | None  # of the cells at which it is high, if either predictor is local


def collinear_pairs(paired: Paired, is_fitted: np.ndarray) -> Iterator[Collinear]:
    """By their places. `is_fitted` marks the cells that count. Learnt predictors, which have no values yet, do not."""
    import dask

    cells = representative_cells(paired, is_fitted.ravel(), _COMPARED_CELLS).places
    if not len(cells):
        return
    (series,) = dask.compute([at_cells(values, cells) for values in paired.arrays])
    for first, second in combinations(range(len(series)), 2):
        one, other = (series[place].astype(float) for place in (first, second))
        if first in paired.levels and second in paired.levels:
            continue
        if first in paired.levels:
            one = _level_means(one[:, 0], other)
        elif second in paired.levels:
            other = _level_means(other[:, 0], one)
        correlations = _correlations(one, other)
        correlations = correlations[np.isfinite(correlations)]
        high = correlations[np.abs(correlations) >= COLLINEAR]
        if len(high) and len(high) >= _LEAST_SHARE * len(correlations):
            is_local = paired.arrays[first].ndim > 1 or paired.arrays[second].ndim > 1
            typical = high[np.argsort(np.abs(high))[len(high) // 2]]
            yield Collinear(first, second, float(typical), len(high) / len(correlations) if is_local else None)


def _level_means(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """What a factor can say of some values (year, cell): their mean in the years of each level."""
    means = np.full(values.shape, np.nan)
    for code in np.unique(codes[np.isfinite(codes)]):
        of_level = values[codes == code]
        means[codes == code] = np.nansum(of_level, axis=0) / np.isfinite(of_level).sum(axis=0).clip(1)
    return means


def _correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """At each cell, over the years that both have."""
    in_both = np.isfinite(first) & np.isfinite(second)
    unit_anomalies = []
    with np.errstate(all="ignore"):
        for values in (first, second):
            mean = np.where(in_both, values, 0).sum(axis=0) / in_both.sum(axis=0)
            anomalies = np.where(in_both, values - mean, 0)
            length = np.linalg.norm(anomalies, axis=0)
            # What a constant leaves is rounding.
            unit_anomalies.append(anomalies / np.where(length > 1e-12 * np.abs(mean), length, np.nan))
    return (unit_anomalies[0] * unit_anomalies[1]).sum(axis=0)
