"""Summing each season's steps, in memory or chunk by chunk."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gridsel.inputs.plans import Plan

# A season that is larger than this is summed piece by piece, as it is read.
_SEASON_BYTES = 32e6
# Applied to the steps' values as they are read. NaN spreads through a sum, so a gap is never read as zero.
Prepare = Callable[[np.ndarray], np.ndarray]


def _weighted_sum(values: np.ndarray, weights: np.ndarray, prepare: Prepare) -> np.ndarray:
    """Sum over the first axis, which is kept with length one."""
    total = np.einsum("t,t...->...", weights, prepare(values), dtype=np.float64)
    return total[np.newaxis]


def _season_spans(plan: Plan) -> tuple[np.ndarray, np.ndarray]:
    """Return the place in the plan of each season's first step, and the place after its last."""
    _, firsts, step_counts = np.unique(plan.year, return_index=True, return_counts=True)
    return firsts, firsts + step_counts


def sum_seasons(values: Any, plan: Plan, weights: np.ndarray, prepare: Prepare) -> Any:
    """Reduce (time, ...) to a weighted sum for each of the plan's years, which is NaN for a year without steps.

    Each season's steps must be next to each other.
    """
    if not isinstance(values, np.ndarray):
        return _sum_lazily(values, plan, weights, prepare)
    result = np.full((len(plan.years), *values.shape[1:]), np.nan)
    rows = plan.rows
    for first, stop in zip(*_season_spans(plan), strict=True):
        first_step = plan.steps[first]
        last_step = plan.steps[stop - 1]
        season = values[first_step : last_step + 1]
        result[rows[first]] = _weighted_sum(season, weights[first:stop], prepare)[0]
    return result


def _sum_lazily(values: Any, plan: Plan, weights: np.ndarray, prepare: Prepare) -> Any:
    import dask.array

    pieces = _pieces_of_seasons(values, plan)
    steps_in_pieces = pieces.chunks[0]
    piece_weights = dask.array.from_array(weights, chunks=(steps_in_pieces,))
    all_axes = tuple(range(values.ndim))
    time_axis = (0,)
    sum_piece = partial(_weighted_sum, prepare=prepare)
    sums = dask.array.blockwise(
        sum_piece, all_axes, pieces, all_axes, piece_weights, time_axis, adjust_chunks={0: 1}, meta=np.empty(0)
    )

    last_step_of_piece = np.cumsum(steps_in_pieces) - 1
    covered_years, pieces_in_years = np.unique(plan.year[last_step_of_piece], return_counts=True)
    if pieces_in_years.max() > 1:
        by_year = sums.rechunk({0: tuple(pieces_in_years.tolist())})
        sums = by_year.map_blocks(np.sum, axis=0, keepdims=True, chunks=(1, *by_year.chunks[1:]), dtype=float)
    if len(covered_years) == len(plan.years):
        return sums

    # Each year without steps takes a row of NaN, which is put at the end.
    empty_row = dask.array.full((1, *sums.shape[1:]), np.nan, chunks=(1, *sums.chunks[1:]))
    is_covered = np.isin(plan.years, covered_years)
    rows = np.where(is_covered, np.searchsorted(covered_years, plan.years), -1)
    return dask.array.concatenate([sums, empty_row])[rows]


def _pieces_of_seasons(values: Any, plan: Plan) -> Any:
    """Keep only the plan's steps of a dask array, in chunks that each lie within one season."""
    firsts, stops = _season_spans(plan)
    season_starts = plan.steps[firsts]
    season_ends = plan.steps[stops - 1] + 1
    chunk_edges = np.cumsum((0, *values.chunks[0]))
    edges = np.unique(np.concatenate([chunk_edges, season_starts, season_ends]))
    cut_at_seasons = values.rechunk({0: tuple(np.diff(edges).tolist())})
    is_in_season = np.isin(edges[:-1], plan.steps)
    pieces = cut_at_seasons.blocks[np.flatnonzero(is_in_season)]

    steps_in_seasons = stops - firsts
    step_bytes = values.itemsize * np.prod(values.chunksize[1:])
    if steps_in_seasons.max() * step_bytes < _SEASON_BYTES:
        return pieces.rechunk({0: tuple(steps_in_seasons.tolist())})
    return pieces
