"""Every subset's error sum and prediction, for averaging over them.

The predictand is 0 in the rows to predict at, so the residual that `descent` leaves there is minus the prediction.
"""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel
from gridsel.kernels.descent import Stack, hand_down, has_children, regress_on, start
from gridsel.kernels.lanes import at_least, get, if_finite, lane_array, put
from gridsel.kernels.sample import Blocks, Group
from gridsel.kernels.subsets import Subsets, Walk
from gridsel.kernels.tolerances import EXACT


class Table(NamedTuple):
    """Every candidate at every cell of a group, as (model, cell), for a predictand of unit sum of squares."""

    sse: np.ndarray
    prediction: np.ndarray  # at the last row, about the mean
    leverage: np.ndarray  # of that row, without the intercept's 1 / n


class _Path(NamedTuple):
    """Of the current model and its ancestors, as (size, lane)."""

    sse: np.ndarray
    leverage: np.ndarray


def subset_table(group: Group, subsets: Subsets) -> Table:
    """Its cells are padded to whole blocks."""
    sse, prediction, leverage = lane_array(3, len(subsets.walk.masks), len(group.blocks.y))
    by_node = Table(sse, prediction, leverage)
    _fill(group, subsets, by_node, with_predictions=True)
    return Table(*(_of_candidates(field, subsets) for field in by_node))


def subset_errors(group: Group, subsets: Subsets) -> np.ndarray:
    """That table's error sums alone, which take half the time."""
    sse = lane_array(len(subsets.walk.masks), len(group.blocks.y))
    unused = sse[:0]
    _fill(group, subsets, Table(sse, prediction=unused, leverage=unused), with_predictions=False)
    return _of_candidates(sse, subsets)


def _of_candidates(by_node: np.ndarray, subsets: Subsets) -> np.ndarray:
    """(node, block, lane) as (model, cell), without the nodes that only lead to the base model."""
    return by_node[subsets.forced :].reshape(len(subsets), -1)


def _fill(group: Group, subsets: Subsets, table: Table, with_predictions: bool) -> None:
    blocks = subsets.arranged(group).blocks
    rows = np.arange(blocks.y.shape[1])
    sse, leverage = lane_array(2, subsets.most + 1)
    path = _Path(sse, leverage)
    _tabulate(blocks, subsets.walk, rows, Stack.empty(group, subsets), path, with_predictions, table)


@kernel
def _tabulate(
    blocks: Blocks, walk: Walk, rows: np.ndarray, stack: Stack, path: _Path, with_predictions: bool, table: Table
) -> None:
    """Fill the table, whose fields here are (node, block, lane). A predictor lowers the error sum by slope * x'e."""
    train = blocks.years
    last_row = len(rows) - 1
    most = len(stack.e) - 1
    for b in range(len(blocks.y)):
        start(blocks, b, rows, train, stack, b > 0)
        # Node 0 is climatology.
        sse = 1.0
        leverage = 0.0
        residual = get(stack.e, 0, last_row)
        for node in range(len(walk.masks)):
            size = walk.size[node]
            if node > 0:
                parent = size - 1
                j = walk.added[node]
                inverse_squares, slope = regress_on(stack, parent, j)
                x = get(stack.x, parent, j, last_row)
                sse = get(path.sse, parent) - slope * get(stack.cross, parent, j)
                leverage = get(path.leverage, parent) + x * x * inverse_squares
                residual = get(stack.e, parent, last_row) - slope * x
                if has_children(size, j, most):
                    hand_down(stack, size, j, inverse_squares, train, len(rows))
            put(sse, path.sse, size)
            put(at_least(sse, EXACT), table.sse, node, b)
            if with_predictions:
                put(leverage, path.leverage, size)
                put(residual, stack.e, size, last_row)
                put(0.0 - residual, table.prediction, node, b)
                put(leverage, table.leverage, node, b)


def weighted_predictions(group: Group, subsets: Subsets, weights: np.ndarray) -> np.ndarray:
    """The sum of the candidates' predictions at each point, (point, cell), by `weights` shaped as a `Table` is."""
    blocks = subsets.arranged(group).blocks
    block_count, row_count, _ = blocks.y.shape
    weights_by_block = weights.reshape(len(weights), block_count, -1)
    sums = lane_array(block_count, row_count - blocks.years)
    _weigh(blocks, subsets.walk, np.arange(row_count), Stack.empty(group, subsets), weights_by_block, sums)
    return group.by_cell(sums)


@kernel
def _weigh(blocks: Blocks, walk: Walk, rows: np.ndarray, stack: Stack, weights: np.ndarray, sums: np.ndarray) -> None:
    """Fill `sums` (block, point, lane), by `weights` (model, block, lane). Climatology predicts 0, and adds nothing."""
    train = blocks.years
    most = len(stack.e) - 1
    first_candidate = len(walk.masks) - len(weights)
    for b in range(len(blocks.y)):
        start(blocks, b, rows, train, stack, b > 0)
        for point in range(len(rows) - train):
            put(0.0, sums, b, point)
        for node in range(1, len(walk.masks)):
            size = walk.size[node]
            parent = size - 1
            j = walk.added[node]
            is_parent = has_children(size, j, most)
            weight = get(weights, node - first_candidate, b) if node >= first_candidate else 0.0

            # A subset without full rank has no weight, and must not spread its NaN.
            inverse_squares, slope = regress_on(stack, parent, j)
            slope = if_finite(slope, slope, 0.0)
            inverse_squares = if_finite(inverse_squares, inverse_squares, 0.0)
            for r in range(train, len(rows)):
                point = r - train
                residual = get(stack.e, parent, r) - slope * get(stack.x, parent, j, r)
                put(get(sums, b, point) - weight * residual, sums, b, point)
                if is_parent:
                    put(residual, stack.e, size, r)
            if is_parent:
                hand_down(stack, size, j, inverse_squares, train, len(rows))
