"""The prediction of one given model at each cell, a block of cells at a time.

The point to predict at is swept along with the cross products, as if it were one more variable. A lane whose
model lacks a predictor skips that sweep.
"""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel
from gridsel.kernels.enumeration import Products, cross_products
from gridsel.kernels.fit import fit_models
from gridsel.kernels.lanes import WIDTH, get, if_less, put
from gridsel.kernels.sample import Blocks, Group, Sample, lane_array
from gridsel.kernels.tolerances import WELL_POSED


class Prediction(NamedTuple):
    """For each cell of a group, whose predictand has zero mean and unit sum of squares. NaN without a model."""

    sse: np.ndarray
    value: np.ndarray  # at the last row
    leverage: np.ndarray  # of that row, without the intercept's 1 / n


def predict(sample: Sample, group: Group, masks: np.ndarray) -> Prediction:
    masks = masks.astype(np.int64)
    (blocks, rows, _), k = group.blocks.y.shape, len(sample.slot)
    found, work = lane_array(4, blocks), (Products.empty(group, rows, 1), lane_array(k, k), lane_array(2, k))
    _predict(group.blocks, masks, *work, found)
    values = found.reshape(4, -1)[:, : len(masks)]
    values[:, masks < 0] = np.nan
    doubtful = ~(np.minimum(values[0], values[3]) > WELL_POSED) & (masks >= 0)
    if doubtful.any():
        again = sample.at(group.cells[doubtful])
        fit, (n, mean, norm) = fit_models(again, masks[doubtful]), again.moments
        values[:3, doubtful] = fit.sse / norm**2, (fit.value - mean) / norm, fit.leverage - 1 / n
    return Prediction(*values[:3])


@kernel
def _predict(
    blocks: Blocks,
    masks: np.ndarray,
    products: Products,
    own: np.ndarray,
    lanes: np.ndarray,
    found: np.ndarray,
) -> None:
    """Fills `found` with the error sum, the prediction, the leverage and the smallest pivot."""
    k, point, held = len(blocks.slot), lanes[0], lanes[1]
    rows, _, x, _, gram, cross = products
    for b in range(len(blocks.y)):
        cross_products(blocks, b, products)
        own_masks = masks[b * WIDTH : (b + 1) * WIDTH]
        for a in range(k):
            put(0.0, held, a)
            for lane in range(len(own_masks)):
                held[a, lane] = own_masks[lane] >> a & 1
            put(get(x, 0, a, len(rows) - 1), point, a)
            for other in range(a + 1):
                put(get(gram, 0, a, other), own, a, other)
        sse, value, leverage, smallest = 1.0, 0.0, 0.0, 1.0
        for j in range(k - 1, -1, -1):
            pivot, c, z = if_less(0.0, get(held, j), get(own, j, j), np.inf), get(cross, 0, j), get(point, j)
            smallest = if_less(pivot, smallest, pivot, smallest)
            inverse = 1.0 / pivot
            sse -= c * c * inverse
            value += c * z * inverse
            leverage += z * z * inverse
            for a in range(j):
                factor = get(own, j, a) * inverse
                put(get(cross, 0, a) - factor * c, cross, 0, a)
                put(get(point, a) - factor * z, point, a)
                for other in range(a + 1):
                    put(get(own, a, other) - factor * get(own, j, other), own, a, other)
        put(sse, found, 0, b)
        put(value, found, 1, b)
        put(leverage, found, 2, b)
        put(smallest, found, 3, b)
