"""The least-squares fit of one given model at each cell, by modified Gram-Schmidt."""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel
from gridsel.kernels.sample import Blocks, Sample, load_cell, load_series, project_out, sum_squares
from gridsel.kernels.tolerances import RANK


class Fit(NamedTuple):
    """In the data's own units. A predictor outside the model has slope 0; a cell without a model is NaN."""

    slopes: np.ndarray  # (predictor, cell)
    centres: np.ndarray  # (predictor, cell): the means at which the fit equals the predictand's mean
    variances: np.ndarray  # (predictor, cell): of the slopes, over the error variance
    sse: np.ndarray  # (cell,)
    leverage: np.ndarray  # (cell,): of the last row


def fit_models(sample: Sample, masks: np.ndarray) -> Fit:
    """Fit the model `masks[cell]`, and find the leverage of the predictors' last row."""
    k, cells = len(sample.slot), np.flatnonzero(masks >= 0)
    fit = Fit(*np.full((3, k, len(masks)), np.nan), *np.full((2, len(masks)), np.nan))
    if len(cells):
        years = len(sample.y)
        work = np.zeros((k + 1, years + 1)), np.zeros((k, k)), np.zeros(k, np.int64), np.zeros(years + 1, np.uint64)
        _fit(sample.group(cells).blocks, cells, masks.astype(np.int64), sample.moments[2], sample.point(), *work, fit)
    return fit


@kernel
def _fit(
    blocks: Blocks,
    cells: np.ndarray,
    masks: np.ndarray,
    norm: np.ndarray,
    point: np.ndarray,
    q: np.ndarray,
    solve: np.ndarray,
    held: np.ndarray,
    rows: np.ndarray,
    fit: Fit,
) -> None:
    """Row i of `solve` gives the orthonormal vector q[i] as a sum of the centred predictors `held`."""
    e = q[-1]
    for place, cell in enumerate(cells):
        n, size, leverage = load_series(blocks, place, rows, e), 0, 0.0
        for k in range(len(held)):
            fit.slopes[k, cell] = fit.centres[k, cell] = fit.variances[k, cell] = 0.0
            if not masks[cell] >> k & 1:
                continue
            held[size] = k
            fit.centres[k, cell], solve[size, size] = load_cell(blocks, place, k, rows[:n], q[size])
            for before in range(size):
                overlap = project_out(q[before], q[size], n)
                solve[size, before] = 0.0
                for i in range(before + 1):
                    solve[size, i] -= overlap * solve[before, i]
            left = sum_squares(q[size], n)
            scale = 1.0 / np.sqrt(left) if left > RANK else np.nan
            for r in range(n):
                q[size, r] *= scale
            along, at_point = project_out(q[size], e, n) * norm[cell], 0.0
            for i in range(size + 1):
                solve[size, i] *= scale
                fit.slopes[held[i], cell] += along * solve[size, i]
                fit.variances[held[i], cell] += solve[size, i] ** 2
                at_point += solve[size, i] * (point[held[i], cell] - fit.centres[held[i], cell])
            leverage += at_point * at_point
            size += 1
        fit.sse[cell] = sum_squares(e, n) * norm[cell] ** 2
        fit.leverage[cell] = 1.0 / n + leverage
