"""From `Blocks` to the centred series on which the kernels work, for a whole block or for one cell.

A block keeps its gaps as zeros, which add nothing to any sum of products. One cell's gaps are simply left out.
"""

import math

import numpy as np

from gridsel.kernels.compiler import step
from gridsel.kernels.lanes import WIDTH, get, if_finite, if_less, put, root
from gridsel.kernels.sample import Blocks
from gridsel.kernels.tolerances import CONSTANT


@step
def load_block_predictand(
    blocks: Blocks, b: int, rows: np.ndarray, train: int, present: np.ndarray, y: np.ndarray
) -> float:
    """Fill `y` (row, lane) with the years `rows` of block b, centred on the first `train` of them.

    `present` (row) becomes 1 for a value and 0 for a gap. Returns the count of values in the training years.
    """
    count = 0.0
    total = 0.0
    for r in range(len(rows)):
        value = get(blocks.y, b, rows[r])
        put(if_finite(value, 1.0, 0.0), present, r)
        put(if_finite(value, value, 0.0), y, r)
        if r < train:
            count += get(present, r)
            total += get(y, r)
    mean = total / count
    for r in range(len(rows)):
        put(get(y, r) - mean * get(present, r), y, r)
    return count


@step
def load_block_predictor(
    blocks: Blocks, b: int, j: int, rows: np.ndarray, train: int, present: np.ndarray, count: float, x: np.ndarray
) -> float:
    """Fill row j of `x` (predictor, row) likewise, given the predictand's `present` and `count`.

    It has zero mean and unit sum of squares in the training years. Returns the factor that was applied, which is zero
    for a constant.
    """
    slot = blocks.slot[j]
    for r in range(len(rows)):
        if slot < 0:
            put(get(blocks.shared, j, rows[r]) * get(present, r), x, j, r)
        else:
            # A local predictor may be NaN in a gap, and multiplying would not clear that.
            put(if_less(0.0, get(present, r), get(blocks.local, b, slot, rows[r]), 0.0), x, j, r)

    total = 0.0
    for r in range(train):
        total += get(x, j, r)
    mean = total / count

    squares = 0.0
    for r in range(len(rows)):
        anomaly = get(x, j, r) - mean * get(present, r)
        put(anomaly, x, j, r)
        if r < train:
            squares += anomaly * anomaly

    rounding = CONSTANT * count * mean * mean
    scale = if_less(rounding, squares, 1.0 / root(squares), 0.0)
    for r in range(len(rows)):
        put(get(x, j, r) * scale, x, j, r)
    return scale


@step
def load_cell_predictand(blocks: Blocks, cell: int, rows: np.ndarray, y: np.ndarray) -> int:
    """Put one cell's predictand into `y` without its gaps, and the years that it has into `rows`. Returns n."""
    n = 0
    for t in range(blocks.years):
        value = blocks.y[cell // WIDTH, t, cell % WIDTH]
        y[n] = value
        rows[n] = t
        if not math.isnan(value):
            n += 1
    return n


@step
def load_cell_predictor(blocks: Blocks, cell: int, j: int, rows: np.ndarray, x: np.ndarray) -> tuple[float, float]:
    """Put predictor j's values in the years `rows` of one cell into `x`, centred and of unit length.

    Returns the mean and the factor that was applied, which is zero for a constant.
    """
    n = len(rows)
    slot = blocks.slot[j]
    if slot < 0:
        for r in range(n):
            x[r] = blocks.shared[j, rows[r]]
    else:
        for r in range(n):
            x[r] = blocks.local[cell // WIDTH, slot, rows[r], cell % WIDTH]

    total = 0.0
    for r in range(n):
        total += x[r]
    mean = total / n

    squares = 0.0
    for r in range(n):
        x[r] -= mean
        squares += x[r] * x[r]

    rounding = CONSTANT * n * mean * mean
    scale = 1.0 / np.sqrt(squares) if squares > rounding else 0.0
    for r in range(n):
        x[r] *= scale
    return mean, scale
