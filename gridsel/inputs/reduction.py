"""Summing each season's steps, in memory or chunk by chunk."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gridsel.inputs.plans import Plan

_SEASON_BYTES = 32e6
# Applied to the steps' values as they are read. NaN spreads through a sum, so a gap is never read as zero.
Prepare = Callable[[np.ndarray], np.ndarray]


def _weighted_sum(values: np.ndarray, weights: np.ndarray, prepare: Prepare) -> np.ndarray:
    """Over the first axis, which is kept with length one."""
    return np.einsum("t,t...->...", weights, prepare(values), dtype=np.float64)[None]


def sum_seasons(values: Any, plan: Plan, weights: np.ndarray, prepare: Prepare) -> Any:
    """An array with a row for each of the plan's years. Each season's steps must be next to each other."""
    years = plan.years
    firsts = np.flatnonzero(np.diff(plan.year, prepend=plan.year[0] - 1))
    stops = np.append(firsts[1:], len(plan.steps))
    if not isinstance(values, np.ndarray):
        return _sum_lazily(values, plan, weights, prepare, firsts, stops)
    result = np.full((len(years), *values.shape[1:]), np.nan)
    for first, stop in zip(firsts, stops, strict=True):
        steps = values[plan.steps[first] : plan.steps[stop - 1] + 1]
        result[plan.year[first] - years[0]] = _weighted_sum(steps, weights[first:stop], prepare)[0]
    return result


def _sum_lazily(
    values: Any, plan: Plan, weights: np.ndarray, prepare: Prepare, firsts: np.ndarray, stops: np.ndarray
) -> Any:
    import dask.array

    # Chunks are cut at the seasons' ends, and only the pieces inside them are kept.
    chunk_edges = np.cumsum((0, *values.chunks[0]))
    edges = np.unique(np.concatenate([chunk_edges, plan.steps[firsts], plan.steps[stops - 1] + 1]))
    needed = np.flatnonzero(np.isin(edges[:-1], plan.steps))
    pieces = values.rechunk({0: tuple(np.diff(edges).tolist())}).blocks[needed]
    # A season that is too large to hold is summed piece by piece, as it is read.
    if (stops - firsts).max() * values.itemsize * np.prod(values.chunksize[1:]) < _SEASON_BYTES:
        pieces = pieces.rechunk({0: tuple((stops - firsts).tolist())})
    axes = tuple(range(values.ndim))
    piece_weights = dask.array.from_array(weights, (pieces.chunks[0],))
    summing = partial(_weighted_sum, prepare=prepare)
    result = dask.array.blockwise(
        summing, axes, pieces, axes, piece_weights, (0,), adjust_chunks={0: 1}, meta=np.empty(0)
    )
    covered, piece_counts = np.unique(plan.year[np.cumsum(pieces.chunks[0]) - 1], return_counts=True)
    if piece_counts.max() > 1:
        sums = result.rechunk({0: tuple(piece_counts.tolist())})
        result = sums.map_blocks(np.sum, axis=0, keepdims=True, chunks=(1, *sums.chunks[1:]), dtype=float)
    years = plan.years
    if len(covered) == len(years):
        return result
    gap = dask.array.full((1, *result.shape[1:]), np.nan, chunks=(1, *result.chunks[1:]))
    rows = np.where(np.isin(years, covered), np.searchsorted(covered, years), -1)
    return dask.array.concatenate([result, gap])[rows]
