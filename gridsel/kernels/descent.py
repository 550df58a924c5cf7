"""The steps down the tree of subsets, by modified Gram-Schmidt, that `residuals` and `model_table` share.

A model is its parent with one more predictor. Let x be what the parent leaves of that predictor, and e the parent's
residual. Then the slope is x'e / x'x, the residual becomes e - slope * x, and each row's leverage h rises by x² / x'x.

The first `train` rows are the training years. Later rows take no part in the inner products but get every update,
so their residuals are errors of prediction. A subset without full rank turns into NaN, and so do all that contain it.
"""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import step
from gridsel.kernels.lanes import get, if_less, lane_array, put
from gridsel.kernels.loading import load_block_predictand, load_block_predictor
from gridsel.kernels.sample import Blocks, Group
from gridsel.kernels.subsets import Subsets
from gridsel.kernels.tolerances import RANK


class Stack(NamedTuple):
    """The current model and its ancestors, by their sizes. Every array has a lane axis unless the cells are alike."""

    present: np.ndarray  # (row): 1 for a value and 0 for a gap
    x: np.ndarray  # (size, predictor, row): what the model leaves of each predictor
    squares: np.ndarray  # (size, predictor): x'x
    e: np.ndarray  # (size, row, lane)
    cross: np.ndarray  # (size, predictor, lane): x'e

    @classmethod
    def empty(cls, group: Group, subsets: Subsets) -> "Stack":
        rows = group.blocks.y.shape[1]
        sizes = subsets.most + 1
        predictors = max(subsets.count, 1)  # climatology reads predictor 0, and gives it a slope of zero
        return cls(
            present=group.work(rows),
            x=group.work(sizes, predictors, rows),
            squares=group.work(sizes, predictors),
            e=lane_array(sizes, rows),
            cross=lane_array(sizes, predictors),
        )


@step
def start(blocks: Blocks, b: int, rows: np.ndarray, train: int, stack: Stack, has_same_rows: bool) -> float:
    """Put climatology at size 0, for the years `rows` of block b. Returns each cell's count of training years.

    `has_same_rows` says that the last call had these rows, so that cells that are alike can keep its predictors.
    """
    count = load_block_predictand(blocks, b, rows, train, stack.present, stack.e[0])
    are_alike = stack.present.ndim == 1
    if not (are_alike and has_same_rows):
        for j in range(len(blocks.slot)):
            load_block_predictor(blocks, b, j, rows, train, stack.present, count, stack.x[0])
    for j in range(len(blocks.slot)):
        squares = 0.0
        cross = 0.0
        for r in range(train):
            value = get(stack.x, 0, j, r)
            squares += value * value
            cross += value * get(stack.e, 0, r)
        put(squares, stack.squares, 0, j)
        put(cross, stack.cross, 0, j)
    return count


@step
def regress_on(stack: Stack, parent: int, j: int) -> tuple[float, float]:
    """1 / x'x and the slope of predictor j, as it joins the model of size `parent`. Both are NaN if it adds no rank."""
    squares = get(stack.squares, parent, j)
    inverse_squares = if_less(RANK, squares, 1.0 / squares, np.nan)
    slope = get(stack.cross, parent, j) * inverse_squares
    return inverse_squares, slope


@step
def hand_down(stack: Stack, size: int, j: int, inverse_squares: float, train: int, end: int) -> None:
    """Take predictor j out of those below it, which the model's descendants will add, in the rows up to `end`."""
    x = stack.x
    parent = size - 1
    for i in range(j):
        overlap = 0.0
        for r in range(train):
            overlap += get(x, parent, j, r) * get(x, parent, i, r)
        slope = overlap * inverse_squares

        squares = 0.0
        for r in range(train):
            remainder = get(x, parent, i, r) - slope * get(x, parent, j, r)
            put(remainder, x, size, i, r)
            squares += remainder * remainder
        for r in range(train, end):
            put(get(x, parent, i, r) - slope * get(x, parent, j, r), x, size, i, r)
        put(squares, stack.squares, size, i)
        put(get(stack.cross, parent, i) - slope * get(stack.cross, parent, j), stack.cross, size, i)
