"""The best model of each size, by trying every subset on cross products.

With the model's predictors swept out, adding predictor j lowers the error sum by c_j² / G_jj, where G holds
the cross products of what is left of the predictors and c their products with the residual.
"""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel, step
from gridsel.kernels.criteria import Leaders
from gridsel.kernels.lanes import get, if_less, put
from gridsel.kernels.sample import Blocks, Group, lane_array, load_block
from gridsel.kernels.subsets import Subsets, Walk
from gridsel.kernels.tolerances import TIE, WELL_POSED


class Products(NamedTuple):
    """A block's centred data, and their cross products at each level of the walk."""

    rows: np.ndarray
    present: np.ndarray  # (row)
    x: np.ndarray  # (1, predictor, row)
    e: np.ndarray  # (1, row, lane)
    gram: np.ndarray  # (level, predictor, predictor)
    cross: np.ndarray  # (level, predictor, lane)

    @classmethod
    def empty(cls, group: Group, rows: int, levels: int) -> "Products":
        k, work = len(group.blocks.slot), group.work
        return cls(
            np.arange(rows),
            work(rows),
            work(1, k, rows),
            lane_array(1, rows),
            work(levels, k, k),
            lane_array(levels, k),
        )


def enumerate_leaders(group: Group, subsets: Subsets) -> tuple[Leaders, np.ndarray]:
    """The leaders of each cell, and which cells are too ill-conditioned or too closely fitted to trust them."""
    k, blocks = subsets.count, len(group.blocks.y)
    (best, masks), (full, weakest) = lane_array(2, blocks, subsets.most + 1), lane_array(2, blocks)
    products = Products.empty(group, group.blocks.years, k + 1)
    _enumerate(group.blocks, subsets.walk, products, lane_array(k + 1), best, masks, full, weakest)
    leaders = Leaders(best, masks, full, np.full_like(full, k))
    return leaders, ~(np.minimum(full, weakest) > WELL_POSED).ravel()[: len(group.cells)]


@step
def cross_products(blocks: Blocks, b: int, products: Products) -> None:
    """Fill level 0 for block b. Cells that are alike keep the first block's x, and their y is ready as it is."""
    rows, present, x, e, gram, cross = products
    is_ready = b > 0 and gram.ndim == 3
    if not is_ready:
        load_block(blocks, b, rows, blocks.years, present, x, e, b > 0)
    y = blocks.y[b] if gram.ndim == 3 else e[0]
    for a in range(x.shape[1]):
        with_y = 0.0
        for t in range(blocks.years):
            with_y += get(x, 0, a, t) * get(y, t)
        put(with_y, cross, 0, a)
        for other in range(0 if is_ready else a + 1):
            with_x = 0.0
            for t in range(blocks.years):
                with_x += get(x, 0, a, t) * get(x, 0, other, t)
            put(with_x, gram, 0, a, other)


@step
def _sweep(gram: np.ndarray, cross: np.ndarray, level: int, j: int) -> None:
    """Fill the next level with predictors 0 to j - 1, after predictor j has been taken out of them."""
    inverse = 1.0 / get(gram, level, j, j)
    for a in range(j):
        factor = get(gram, level, j, a) * inverse
        put(get(cross, level, a) - factor * get(cross, level, j), cross, level + 1, a)
        for b in range(a + 1):
            put(get(gram, level, a, b) - factor * get(gram, level, j, b), gram, level + 1, a, b)


@step
def _enter(best: np.ndarray, masks: np.ndarray, b: int, size: int, error: float, mask: int) -> None:
    leader, handicapped = get(best, b, size), error * (1.0 + TIE)
    put(if_less(handicapped, leader, error, leader), best, b, size)
    put(if_less(handicapped, leader, mask, get(masks, b, size)), masks, b, size)


@kernel
def _enumerate(
    blocks: Blocks,
    walk: Walk,
    products: Products,
    sse: np.ndarray,
    best: np.ndarray,
    masks: np.ndarray,
    full: np.ndarray,
    weakest: np.ndarray,
) -> None:
    k, most = len(blocks.slot), best.shape[1] - 1
    gram, cross = products.gram, products.cross
    for b in range(len(blocks.y)):
        cross_products(blocks, b, products)
        # No subset has a smaller pivot than the full model has for the same predictor.
        left, smallest = 1.0, 1.0
        for level in range(k):
            j = k - 1 - level
            pivot, c = get(gram, level, j, j), get(cross, level, j)
            left -= c * c / pivot
            smallest = if_less(pivot, smallest, pivot, smallest)
            _sweep(gram, cross, level, j)
        put(left, full, b)
        put(smallest, weakest, b)
        put(1.0, sse, 0)
        for size in range(most + 1):
            put(np.inf if size else 1.0, best, b, size)
            put(0.0, masks, b, size)
        for node in range(1, len(walk.masks)):
            size, j, mask = walk.size[node], walk.added[node], walk.masks[node]
            if j == 0 and mask & 2:
                continue
            c, inverse = get(cross, size - 1, j), 1.0 / get(gram, size - 1, j, j)
            error = get(sse, size - 1) - c * c * inverse
            _enter(best, masks, b, size, error, mask)
            if j == 1 and size < most:
                # Its only child is entered here, from registers, which spares half of all sweeps.
                overlap = get(gram, size - 1, 1, 0)
                c = get(cross, size - 1, 0) - overlap * inverse * c
                inverse = 1.0 / (get(gram, size - 1, 0, 0) - overlap * overlap * inverse)
                _enter(best, masks, b, size + 1, error - c * c * inverse, mask | 1)
            elif j and size < most:
                put(error, sse, size)
                _sweep(gram, cross, size - 1, j)
