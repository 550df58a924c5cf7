"""The prediction of one given model at each cell, a block of cells at a time.

The predictors are swept out of the cross products G and c, as in `enumeration`, and out of their own values z at
the point to predict at. Predictor j then takes c_j² / G_jj from the error sum, and adds c_j z_j / G_jj to the
prediction and z_j² / G_jj to the leverage.
"""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel, step
from gridsel.kernels.enumeration import Products, cross_products
from gridsel.kernels.fit import fit_models
from gridsel.kernels.lanes import WIDTH, get, if_less, lane_array, put
from gridsel.kernels.sample import Blocks, Group, Sample
from gridsel.kernels.tolerances import WELL_POSED


class Prediction(NamedTuple):
    """For each cell of a group, whose predictand has zero mean and unit sum of squares. NaN without a model."""

    sse: np.ndarray
    value: np.ndarray  # at the last row
    leverage: np.ndarray  # of that row, without the intercept's 1 / n


class _Models(NamedTuple):
    """The models of one block. They differ from cell to cell, so each lane sweeps a copy of its own."""

    holds: np.ndarray  # (predictor, lane): 1 if the model holds the predictor, and otherwise 0
    gram: np.ndarray  # (predictor, predictor, lane): G
    point: np.ndarray  # (predictor, lane): z


def predict(sample: Sample, group: Group, masks: np.ndarray) -> Prediction:
    """The prediction of the model `masks[i]` at the group's cell i."""
    masks = masks.astype(np.int64)
    block_count, rows, _ = group.blocks.y.shape
    predictors = sample.column_count
    products = Products.empty(group, rows, levels=1)
    holds, point = lane_array(2, predictors)
    models = _Models(holds, lane_array(predictors, predictors), point)
    sse, value, leverage, smallest_pivot = lane_array(4, block_count)
    _predict(group.blocks, masks, products, models, Prediction(sse, value, leverage), smallest_pivot)

    cells = len(masks)
    prediction = Prediction(sse.ravel()[:cells], value.ravel()[:cells], leverage.ravel()[:cells])
    has_no_model = masks < 0
    if has_no_model.any():
        for field in prediction:
            field[has_no_model] = np.nan

    # Where cross products lose too many digits, Gram-Schmidt fits the model again.
    is_trusted = np.minimum(prediction.sse, smallest_pivot.ravel()[:cells]) > WELL_POSED
    is_doubtful = ~(is_trusted | has_no_model)
    if is_doubtful.any():
        doubtful = sample.at(group.cells[is_doubtful])
        fit = fit_models(doubtful, masks[is_doubtful])
        n, mean, norm = doubtful.moments
        prediction.sse[is_doubtful] = fit.sse / norm**2
        prediction.value[is_doubtful] = (fit.value - mean) / norm
        prediction.leverage[is_doubtful] = fit.leverage - 1 / n
    return prediction


@step
def _load_models(block_masks: np.ndarray, products: Products, models: _Models) -> None:
    """Fill `models` from a block's masks and cross products. Spare lanes get the model without predictors."""
    last_row = len(products.rows) - 1
    for j in range(len(models.holds)):
        put(0.0, models.holds, j)
        for lane in range(len(block_masks)):
            models.holds[j, lane] = block_masks[lane] >> j & 1
        put(get(products.x, j, last_row), models.point, j)
        for i in range(j + 1):
            put(get(products.gram, 0, j, i), models.gram, j, i)


@kernel
def _predict(
    blocks: Blocks,
    masks: np.ndarray,
    products: Products,
    models: _Models,
    prediction: Prediction,
    smallest_pivot: np.ndarray,
) -> None:
    """Fill the fields of `prediction` and each model's `smallest_pivot`, all as (block, lane)."""
    holds, gram, point = models
    cross = products.cross
    for b in range(len(blocks.y)):
        cross_products(blocks, b, products)
        _load_models(masks[b * WIDTH : (b + 1) * WIDTH], products, models)
        sse = 1.0
        value = 0.0
        leverage = 0.0
        smallest = 1.0
        for j in range(len(blocks.slot) - 1, -1, -1):
            # An infinite pivot makes the sweep change nothing, in the lanes whose models lack this predictor.
            pivot = if_less(0.0, get(holds, j), get(gram, j, j), np.inf)
            smallest = if_less(pivot, smallest, pivot, smallest)
            inverse_pivot = 1.0 / pivot
            c = get(cross, 0, j)
            z = get(point, j)
            sse -= c * c * inverse_pivot
            value += c * z * inverse_pivot
            leverage += z * z * inverse_pivot
            for i in range(j):
                slope = get(gram, j, i) * inverse_pivot
                put(get(cross, 0, i) - slope * c, cross, 0, i)
                put(get(point, i) - slope * z, point, i)
                for k in range(i + 1):
                    put(get(gram, i, k) - slope * get(gram, j, k), gram, i, k)
        put(sse, prediction.sse, b)
        put(value, prediction.value, b)
        put(leverage, prediction.leverage, b)
        put(smallest, smallest_pivot, b)
