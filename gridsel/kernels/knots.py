"""A broken line at each cell, with a knot for each value of its climatology.

Arrays are (cell, knot) or (cell, point). Only the first `n` knots of a cell are set, and they ascend.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from gridsel.kernels.climate import Climate
from gridsel.kernels.compiler import kernel, step

# The rows of a table of levels: for a value that stands alone, and for the first and the last of equal values.
_ALONE, _FIRST, _LAST = range(3)
_ONE = np.uint64(1)


def _tercile_gaps(n: int) -> list[tuple[float, int, float]]:
    """For each tercile that falls between two values: its level, the lower one's rank, and how far on it lies."""
    gaps = []
    for thirds in (1, 2):
        values_below, remainder = divmod(thirds * (n + 1), 3)
        if remainder and 0 < values_below < n:
            gaps.append((thirds / 3, values_below - 1, remainder / 3))
    return gaps


@lru_cache(maxsize=256)
def _levels(n: int) -> np.ndarray:
    """The probability of less than each of n sorted values, as (3, rank).

    A value stands at i / (n + 1). The ends of a run of equal values move out by a third of a step, which leaves
    the categories unbiased when a tercile falls on the run. At i / (n + 1) the outer two would be too likely.
    """
    ranks = np.arange(1, n + 1)
    levels = np.empty((3, n))
    levels[_ALONE] = ranks / (n + 1)
    levels[_FIRST] = (ranks - 1 / 3) / (n + 1)
    levels[_LAST] = (ranks + 1 / 3) / (n + 1)
    # A new year may always break the record.
    levels[_FIRST, :1] = levels[_ALONE, :1]
    levels[_LAST, -1:] = levels[_ALONE, -1:]
    # A tercile between two different values cuts off a third, whatever ties there are beside it.
    for _, rank, _ in _tercile_gaps(n):
        levels[_LAST, rank] = levels[_ALONE, rank]
        levels[_FIRST, rank + 1] = levels[_ALONE, rank + 1]
    return levels


@lru_cache(maxsize=4096)
def _t_scores(n: int, dof: int) -> np.ndarray:
    """Those levels as quantiles of Student's t."""
    levels = _levels(n)
    scores = special.stdtrit(dof, levels)
    # A straight line between two scores misses a tercile by about 1e-3, so the outer one moves by that much.
    for level, rank, along in _tercile_gaps(n):
        lower, upper = scores[_ALONE, rank : rank + 2]
        miss = special.stdtrit(dof, level) - (lower + along * (upper - lower))
        if level < 0.5:
            outer = rank
            weight = 1 - along
        else:
            outer = rank + 1
            weight = along
        scores[levels == levels[_ALONE, outer]] += miss / weight
    return scores


class Tables:
    """What stands at each rank of each cell's climatology: a level or, given degrees of freedom, a t score.

    Cells with equal counts of years and degrees of freedom share a table. `entries` is (table, 3, rank), and
    `of_cell` says which table each cell has.
    """

    def __init__(self, climate: Climate, dof: np.ndarray | None = None) -> None:
        width = climate.values.shape[1]
        # One integer stands for each pair of a count and degrees of freedom.
        keys = climate.n if dof is None else climate.n + (width + 1) * dof
        distinct = np.flatnonzero(np.bincount(keys))
        self.of_cell = np.searchsorted(distinct, keys)
        self.entries = np.zeros((len(distinct), 3, width))
        for table, key in zip(self.entries, distinct.tolist(), strict=True):
            table_dof, n = divmod(key, width + 1)
            table[:, :n] = _levels(n) if dof is None else _t_scores(n, table_dof)


class _Blend(NamedTuple):
    """How `lay_knots` makes a knot at each cell."""

    offset: np.ndarray
    per_entry: np.ndarray
    per_value: np.ndarray


def lay_knots(
    climate: Climate,
    tables: Tables,
    fitted: np.ndarray,
    offset: np.ndarray | float = 0.0,
    per_entry: np.ndarray | float = 1.0,
    per_value: np.ndarray | float = 0.0,
) -> np.ndarray:
    """offset + per_entry * (the table's entry) + per_value * (the value in `fitted`), at each rank.

    `fitted` are the climate's values on the scale of the fit. A run of equal ones is spread over the interval that
    rounds to them.
    """
    cells = len(climate.n)
    blend = _Blend(np.full(cells, offset, float), np.full(cells, per_entry, float), np.full(cells, per_value, float))
    fitted = np.ascontiguousarray(fitted)
    knots = np.empty(climate.values.shape)
    _lay_knots(climate.values, climate.n, climate.resolution, tables.entries, tables.of_cell, fitted, blend, knots)
    return knots


@kernel
def _lay_knots(
    values: np.ndarray,
    counts: np.ndarray,
    resolutions: np.ndarray,
    entries: np.ndarray,
    table_of_cell: np.ndarray,
    fitted: np.ndarray,
    blend: _Blend,
    knots: np.ndarray,
) -> None:
    """Fill `knots` as if every value stood alone, and then lay those of each run of equal values again."""
    for cell, n in enumerate(counts):
        offset = blend.offset[cell]
        per_entry = blend.per_entry[cell]
        per_value = blend.per_value[cell]
        table = entries[table_of_cell[cell]]
        raw = values[cell]
        cell_fitted = fitted[cell]
        cell_knots = knots[cell]
        for rank in range(n):
            cell_knots[rank] = offset + per_entry * table[_ALONE, rank] + per_value * cell_fitted[rank]
        for rank in range(n, len(cell_knots)):
            cell_knots[rank] = 0.0
        if resolutions[cell] == 0:
            continue

        first = 0
        for last in range(n):
            run_goes_on = last + 1 < n and raw[last + 1] == raw[last]
            if run_goes_on:
                continue
            if last > first:
                half_step = resolutions[cell] / 2
                start = _towards(raw, cell_fitted, first, max(first - 1, 0), half_step)
                end = _towards(raw, cell_fitted, last, min(last + 1, n - 1), half_step)
                for rank in range(first, last + 1):
                    if rank == first:
                        kind = _FIRST
                    elif rank == last:
                        kind = _LAST
                    else:
                        kind = _ALONE
                    spread_out = start + (end - start) * (rank - first) / (last - first)
                    cell_knots[rank] = offset + per_entry * table[kind, rank] + per_value * spread_out
            first = last + 1


@step
def _towards(raw: np.ndarray, fitted: np.ndarray, rank: int, neighbour: int, distance: float) -> float:
    """On the scale of the fit, the point that lies a raw `distance` from one value towards its neighbour."""
    if neighbour == rank:
        return fitted[rank]
    return fitted[rank] + (fitted[neighbour] - fitted[rank]) * distance / abs(raw[neighbour] - raw[rank])


def interpolate(points: np.ndarray, xs: np.ndarray, ys: np.ndarray, n: np.ndarray, last: bool = True) -> np.ndarray:
    """numpy.interp at each cell. A point on several equal `xs` takes the `last` of them, or else the first."""
    points, xs, ys = (np.ascontiguousarray(array, np.float64) for array in (points, xs, ys))
    return _interpolate(points, xs, ys, n, last)


@kernel
def _interpolate(points: np.ndarray, xs: np.ndarray, ys: np.ndarray, counts: np.ndarray, last: bool) -> np.ndarray:
    """Count the knots that each point has `passed`, which tells the piece of the line that it is on."""
    heights = np.empty(points.shape)
    for cell, n in enumerate(counts):
        cell_xs = xs[cell]
        cell_ys = ys[cell]
        for place in range(points.shape[1]):
            point = points[cell, place]
            # Counting over all knots takes less time than stopping at a place that the processor cannot foresee.
            passed = 0
            if last:
                for knot in range(n):
                    passed += cell_xs[knot] <= point
            else:
                for knot in range(n):
                    passed += cell_xs[knot] < point
            if n == 0 or math.isnan(point):
                heights[cell, place] = np.nan
            elif passed == 0 or passed == n:
                heights[cell, place] = cell_ys[min(passed, n - 1)]
            else:
                left = passed - 1
                rise = (cell_ys[passed] - cell_ys[left]) * (point - cell_xs[left])
                heights[cell, place] = cell_ys[left] + rise / (cell_xs[passed] - cell_xs[left])
    return heights


class Members(NamedTuple):
    """Equally likely values at each cell. Those that lie beyond the knots stop at the record's ends."""

    values: np.ndarray  # (cell, rank)
    outside: np.ndarray  # the places, in the flattened values, of those that were stopped
    excess: np.ndarray  # how far beyond the knots each of those lies


@kernel
def carry_members(
    has_signal: np.ndarray,
    location: np.ndarray,
    spread: np.ndarray,
    entries: np.ndarray,
    table_of_cell: np.ndarray,
    knots: np.ndarray,
    values: np.ndarray,
    counts: np.ndarray,
) -> Members:
    """Each cell's n points location + spread * (the table's entries), carried from the knots to the values.

    Without a signal, the points are the knots, and so the members are the values themselves.
    """
    members = np.empty(values.shape)
    slopes = np.empty(values.shape[1])
    outside = np.empty(values.size, np.int64)
    excess = np.empty(values.size)
    outside_count = 0
    for cell, n in enumerate(counts):
        if not has_signal[cell]:
            members[cell] = values[cell]
            continue
        scores = entries[table_of_cell[cell], _ALONE]
        cell_knots = knots[cell]
        cell_values = values[cell]
        for rank in range(n - 1):
            slopes[rank] = (cell_values[rank + 1] - cell_values[rank]) / (cell_knots[rank + 1] - cell_knots[rank])
        centre, scale = location[cell], spread[cell]
        lowest, highest = cell_knots[0], cell_knots[n - 1]
        left = np.uint64(0)
        for rank in range(n):
            point = centre + scale * scores[rank]
            if lowest <= point < highest:
                while cell_knots[left + _ONE] <= point:
                    left += _ONE
                members[cell, rank] = cell_values[left] + slopes[left] * (point - cell_knots[left])
            else:
                end = 0 if point < lowest else n - 1
                members[cell, rank] = cell_values[end]
                outside[outside_count] = cell * values.shape[1] + rank
                excess[outside_count] = point - cell_knots[end]
                outside_count += 1
    return Members(members, outside[:outside_count], excess[:outside_count])


def climate_shares(climate: Climate, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The climatology's own probabilities of less than `low` and of more than `high`."""
    levels = lay_knots(climate, Tables(climate), climate.values)
    below = interpolate(low[:, None], climate.values, levels, climate.n, last=False)
    up_to_high = interpolate(high[:, None], climate.values, levels, climate.n)
    return below[:, 0], 1 - up_to_high[:, 0]
