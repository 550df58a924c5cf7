"""The least-squares fit of given models at given cells, by modified Gram-Schmidt."""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel, step
from gridsel.kernels.sample import Blocks, Sample, load_cell, load_series, project_out, sum_squares
from gridsel.kernels.tolerances import RANK


class Fit(NamedTuple):
    """For each fit, in the data's own units. A predictor outside the model has slope 0, and a failed fit is NaN."""

    slopes: np.ndarray  # (predictor, fit)
    variances: np.ndarray  # (predictor, fit): of the slopes, for an error variance of 1
    value: np.ndarray  # of the linear predictor at the predictors' last row
    leverage: np.ndarray  # the variance of that value, for an error variance of 1
    sse: np.ndarray

    @classmethod
    def empty(cls, predictors: int, fits: int) -> "Fit":
        return cls(*np.full((2, predictors, fits), np.nan), *np.full((3, fits), np.nan))


class Basis(NamedTuple):
    """An orthonormal basis of one model, whose row 0 is the constant."""

    q: np.ndarray  # (row, year)
    solve: np.ndarray  # (row, predictor): each row of q as a sum of the centred predictors
    point: np.ndarray  # (row,): its value at the predictors' last row
    rows: np.ndarray  # the cell's years

    @classmethod
    def empty(cls, predictors: int, years: int) -> "Basis":
        size = predictors + 1
        return cls(
            np.zeros((size, years + 1)), np.zeros((size, predictors)), np.zeros(size), np.zeros(years + 1, np.uint64)
        )


def fit_models(sample: Sample, masks: np.ndarray, cells: np.ndarray | None = None) -> Fit:
    """Fit the model `masks[i]`, unless it is negative, at `cells[i]`, which by default is i."""
    k, (_, mean, norm) = len(sample.slot), sample.moments
    fit, blocks = Fit.empty(k, len(masks)), sample.group().blocks
    cells = np.arange(len(masks)) if cells is None else cells
    work = Basis.empty(k, len(sample.y)), np.zeros(len(sample.y) + 1)
    _fit(blocks, cells, masks.astype(np.int64), mean, norm, sample.point(), *work, fit)
    return fit


@step
def orthonormalise(blocks: Blocks, cell: int, n: int, mask: int, point: np.ndarray, basis: Basis) -> int:
    """Fill the basis, whose first n `rows` are set. Returns its count of rows, or 0 without full rank."""
    q, solve, at_point, rows = basis
    size = 1
    at_point[0] = 1.0 / np.sqrt(n)
    for r in range(n):
        q[0, r] = at_point[0]
    for k in range(solve.shape[1]):
        if not mask >> k & 1:
            continue
        centre, scale = load_cell(blocks, cell, k, rows[:n], q[size])
        for j in range(solve.shape[1]):
            solve[size, j] = scale if j == k else 0.0
        at_point[size] = (point[k, cell] - centre) * scale
        for before in range(1, size):
            overlap = project_out(q[before], q[size], n)
            at_point[size] -= overlap * at_point[before]
            for j in range(k):
                solve[size, j] -= overlap * solve[before, j]
        left = sum_squares(q[size], n)
        if not left > RANK:
            return 0
        scale = 1.0 / np.sqrt(left)
        at_point[size] *= scale
        for r in range(n):
            q[size, r] *= scale
        for j in range(k + 1):
            solve[size, j] *= scale
        size += 1
    return size


@kernel
def _fit(
    blocks: Blocks,
    cells: np.ndarray,
    masks: np.ndarray,
    mean: np.ndarray,
    norm: np.ndarray,
    point: np.ndarray,
    basis: Basis,
    e: np.ndarray,
    fit: Fit,
) -> None:
    for i, cell in enumerate(cells):
        if masks[i] < 0:
            continue
        n = load_series(blocks, cell, basis.rows, e)
        size = orthonormalise(blocks, cell, n, masks[i], point, basis)
        if not size:
            continue
        fit.value[i], fit.leverage[i] = mean[cell], 1.0 / n
        for k in range(len(point)):
            fit.slopes[k, i] = fit.variances[k, i] = 0.0
        for row in range(1, size):
            along = project_out(basis.q[row], e, n) * norm[cell]
            fit.value[i] += along * basis.point[row]
            fit.leverage[i] += basis.point[row] ** 2
            for k in range(len(point)):
                fit.slopes[k, i] += along * basis.solve[row, k]
                fit.variances[k, i] += basis.solve[row, k] ** 2
        fit.sse[i] = sum_squares(e, n) * norm[cell] ** 2
