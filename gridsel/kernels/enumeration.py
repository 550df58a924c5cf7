"""The best model of each size, by trying every subset on cross products.

To sweep a predictor out is to replace the predictand and the other predictors by their residuals on it. With a
model's predictors swept out, adding predictor j lowers the error sum by c_j² / G_jj. Here G (`gram`) holds the
cross products of what remains of the predictors, and c (`cross`) their products with the residual. G_jj is called
the pivot. A sweep needs only G and c, so the years are read once for all models.
"""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel, step
from gridsel.kernels.criteria import Leaders
from gridsel.kernels.lanes import get, if_less, lane_array, put
from gridsel.kernels.loading import load_block_predictand, load_block_predictor
from gridsel.kernels.sample import Blocks, Group
from gridsel.kernels.subsets import Subsets, Walk
from gridsel.kernels.tolerances import TIE, WELL_POSED


class Products(NamedTuple):
    """A block's centred data and their cross products. At level i, i predictors have been swept out.

    `present`, `x`, `scale` and `gram` have a lane axis too, unless the cells are alike.
    """

    rows: np.ndarray  # (row,): 0, 1, 2 and so on
    present: np.ndarray  # (row)
    x: np.ndarray  # (predictor, row)
    scale: np.ndarray  # (predictor): the factor that gave it unit length
    y: np.ndarray  # (row, lane)
    gram: np.ndarray  # (level, predictor, predictor): the lower triangle of G
    cross: np.ndarray  # (level, predictor, lane): c

    @classmethod
    def empty(cls, group: Group, rows: int, levels: int) -> "Products":
        predictors = len(group.blocks.slot)
        return cls(
            rows=np.arange(rows),
            present=group.work(rows),
            x=group.work(predictors, rows),
            scale=group.work(predictors),
            y=lane_array(rows),
            gram=group.work(levels, predictors, predictors),
            cross=lane_array(levels, predictors),
        )


def enumerate_leaders(group: Group, subsets: Subsets) -> tuple[Leaders, np.ndarray]:
    """The leaders of each cell, and which cells are too ill-conditioned or too closely fitted to trust them."""
    block_count = len(group.blocks.y)
    levels = subsets.count + 1
    leaders = Leaders.empty(block_count, subsets.most)
    leaders.full_rank[:] = subsets.count
    smallest_pivot = lane_array(block_count)
    products = Products.empty(group, group.blocks.years, levels)
    _enumerate(group.blocks, subsets.walk, products, lane_array(levels), leaders, smallest_pivot)
    is_trusted = np.minimum(leaders.full_sse, smallest_pivot) > WELL_POSED
    return leaders, ~is_trusted.ravel()[: len(group.cells)]


@step
def cross_products(blocks: Blocks, b: int, products: Products) -> None:
    """Fill level 0 for block b. Cells that are alike keep the first block's x and G, and their y is ready as it is."""
    x = products.x
    are_alike = products.present.ndim == 1
    needs_predictors = b == 0 or not are_alike
    if needs_predictors:
        count = load_block_predictand(blocks, b, products.rows, blocks.years, products.present, products.y)
        for j in range(len(x)):
            scale = load_block_predictor(blocks, b, j, products.rows, blocks.years, products.present, count, x)
            put(scale, products.scale, j)
    y = blocks.y[b] if are_alike else products.y

    for j in range(len(x)):
        with_predictand = 0.0
        for t in range(blocks.years):
            with_predictand += get(x, j, t) * get(y, t)
        put(with_predictand, products.cross, 0, j)
        if needs_predictors:
            for i in range(j + 1):
                with_predictor = 0.0
                for t in range(blocks.years):
                    with_predictor += get(x, j, t) * get(x, i, t)
                put(with_predictor, products.gram, 0, j, i)


@step
def sweep(gram: np.ndarray, cross: np.ndarray, level: int, j: int) -> None:
    """Fill the next level with predictors 0 to j - 1, after predictor j has been swept out of them.

    Predictor i has the slope s = G_ji / G_jj on j. So c_i becomes c_i - s c_j, and G_ik becomes G_ik - s G_jk.
    """
    inverse_pivot = 1.0 / get(gram, level, j, j)
    for i in range(j):
        slope = get(gram, level, j, i) * inverse_pivot
        put(get(cross, level, i) - slope * get(cross, level, j), cross, level + 1, i)
        for k in range(i + 1):
            put(get(gram, level, i, k) - slope * get(gram, level, j, k), gram, level + 1, i, k)


@step
def _enter(best_sse: np.ndarray, best_masks: np.ndarray, size: int, sse: float, mask: int) -> None:
    """Make a model the leader of its size, in the lanes where it beats the leader by more than a tie."""
    leading_sse = get(best_sse, size)
    handicapped = sse * (1.0 + TIE)
    put(if_less(handicapped, leading_sse, sse, leading_sse), best_sse, size)
    put(if_less(handicapped, leading_sse, mask, get(best_masks, size)), best_masks, size)


@step
def _try_every_model(
    walk: Walk, gram: np.ndarray, cross: np.ndarray, path_sse: np.ndarray, best_sse: np.ndarray, best_masks: np.ndarray
) -> None:
    """Fill one block's `best_sse` and `best_masks`, each (size, lane), from level 0 of its cross products.

    `path_sse` (level, lane) holds the error sums of the current model's ancestors.
    """
    for size in range(len(best_sse)):
        put(np.inf, best_sse, size)
        put(0.0, best_masks, size)
    # Climatology leaves the whole of the predictand's unit sum of squares.
    put(1.0, best_sse, 0)
    put(1.0, path_sse, 0)

    for node in range(1, len(walk.masks)):
        size = walk.size[node]
        j = walk.added[node]
        mask = walk.masks[node]
        was_entered_with_parent = j == 0 and mask >> 1 & 1
        if was_entered_with_parent:
            continue
        parent = size - 1
        c = get(cross, parent, j)
        inverse_pivot = 1.0 / get(gram, parent, j, j)
        sse = get(path_sse, parent) - c * c * inverse_pivot
        if walk.is_candidate[node]:
            _enter(best_sse, best_masks, size, sse, mask)
        if not walk.has_children[node]:
            continue
        if j == 1:
            # The only child adds predictor 0. Entering it here, without storing a level, spares half of all sweeps.
            overlap = get(gram, parent, 1, 0)
            child_c = get(cross, parent, 0) - overlap * inverse_pivot * c
            child_inverse = 1.0 / (get(gram, parent, 0, 0) - overlap * overlap * inverse_pivot)
            _enter(best_sse, best_masks, size + 1, sse - child_c * child_c * child_inverse, mask | 1)
        else:
            put(sse, path_sse, size)
            sweep(gram, cross, parent, j)


@kernel
def _enumerate(
    blocks: Blocks, walk: Walk, products: Products, path_sse: np.ndarray, leaders: Leaders, smallest_pivot: np.ndarray
) -> None:
    """Fill the leaders, except for `full_rank`, and the full model's `smallest_pivot` (block, lane).

    No subset has a smaller pivot than the full model has for the same predictor, so that one vouches for them all.
    """
    predictors = len(blocks.slot)
    gram = products.gram
    cross = products.cross
    for b in range(len(blocks.y)):
        cross_products(blocks, b, products)
        full_sse = 1.0
        smallest = 1.0
        for level in range(predictors):
            j = predictors - 1 - level
            pivot = get(gram, level, j, j)
            c = get(cross, level, j)
            full_sse -= c * c / pivot
            smallest = if_less(pivot, smallest, pivot, smallest)
            sweep(gram, cross, level, j)
        put(full_sse, leaders.full_sse, b)
        put(smallest, smallest_pivot, b)
        _try_every_model(walk, gram, cross, path_sse, leaders.sse[b], leaders.masks[b])
