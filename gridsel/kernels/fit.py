"""The least-squares fit of given models at given cells, by modified Gram-Schmidt.

On orthonormal series q_i, the coefficients are the products q_i'y, and they are independent with the variance of
the errors. Each q_i is a known sum of the predictors, which turns those coefficients back into slopes.
"""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel, step
from gridsel.kernels.loading import load_cell_predictand, load_cell_predictor
from gridsel.kernels.sample import Blocks, Moments, Sample
from gridsel.kernels.tolerances import RANK
from gridsel.kernels.vectors import project_out, sum_squares


class Fit(NamedTuple):
    """For each fit, in the data's own units. A predictor outside the model has slope 0, and a failed fit is NaN."""

    slopes: np.ndarray  # (predictor, fit)
    variances: np.ndarray  # (predictor, fit): of the slopes, for an error variance of 1
    value: np.ndarray  # of the linear predictor at the predictors' last row
    leverage: np.ndarray  # the variance of that value, for an error variance of 1
    sse: np.ndarray

    @classmethod
    def empty(cls, predictors: int, fits: int) -> "Fit":
        return cls(
            slopes=np.full((predictors, fits), np.nan),
            variances=np.full((predictors, fits), np.nan),
            value=np.full(fits, np.nan),
            leverage=np.full(fits, np.nan),
            sse=np.full(fits, np.nan),
        )


class Basis(NamedTuple):
    """Orthonormal series that span one model at one cell. Series 0 is the constant."""

    q: np.ndarray  # (series, year)
    loadings: np.ndarray  # (series, predictor): each series as a sum of the centred predictors
    at_point: np.ndarray  # (series,): its value at the predictors' last row
    rows: np.ndarray  # the years that the cell has

    @classmethod
    def empty(cls, predictors: int, years: int) -> "Basis":
        series = predictors + 1
        return cls(
            q=np.zeros((series, years + 1)),
            loadings=np.zeros((series, predictors)),
            at_point=np.zeros(series),
            rows=np.zeros(years + 1, np.uint64),
        )


def fit_models(sample: Sample, masks: np.ndarray, cells: np.ndarray | None = None) -> Fit:
    """Fit the model `masks[i]`, unless it is negative, at `cells[i]`, which by default is i."""
    if cells is None:
        cells = np.arange(len(masks))
    years = len(sample.y)
    fit = Fit.empty(sample.column_count, len(masks))
    basis = Basis.empty(sample.column_count, years)
    residual = np.zeros(years + 1)
    _fit(sample.group().blocks, cells, masks.astype(np.int64), sample.moments, sample.point(), basis, residual, fit)
    return fit


@step
def orthonormalise(blocks: Blocks, cell: int, n: int, mask: int, point: np.ndarray, basis: Basis) -> int:
    """Fill the basis of a model, given the first n of `basis.rows` and the predictors' `point` (predictor, cell).

    Returns the count of its series, or 0 if the model lacks full rank. Whatever is done to a series is done to its
    loadings and to its value at the point as well.
    """
    q, loadings, at_point, rows = basis
    predictors = loadings.shape[1]
    constant = 1.0 / np.sqrt(n)
    at_point[0] = constant
    for r in range(n):
        q[0, r] = constant

    rank = 1
    for j in range(predictors):
        if not mask >> j & 1:
            continue
        # The new series starts as the predictor, whose centring makes it orthogonal to the constant.
        mean, scale = load_cell_predictor(blocks, cell, j, rows[:n], q[rank])
        for k in range(predictors):
            loadings[rank, k] = scale if k == j else 0.0
        at_point[rank] = (point[j, cell] - mean) * scale

        for earlier in range(1, rank):
            overlap = project_out(q[earlier], q[rank], n)
            at_point[rank] -= overlap * at_point[earlier]
            for k in range(j):
                loadings[rank, k] -= overlap * loadings[earlier, k]

        unexplained = sum_squares(q[rank], n)
        if not unexplained > RANK:
            return 0
        to_unit_length = 1.0 / np.sqrt(unexplained)
        at_point[rank] *= to_unit_length
        for r in range(n):
            q[rank, r] *= to_unit_length
        for k in range(j + 1):
            loadings[rank, k] *= to_unit_length
        rank += 1
    return rank


@kernel
def _fit(
    blocks: Blocks,
    cells: np.ndarray,
    masks: np.ndarray,
    moments: Moments,
    point: np.ndarray,
    basis: Basis,
    residual: np.ndarray,
    fit: Fit,
) -> None:
    """Fill entry i of `fit` with the model `masks[i]` at `cells[i]`. `moments` restore the predictand's units."""
    predictors = len(point)
    for i, cell in enumerate(cells):
        if masks[i] < 0:
            continue
        n = load_cell_predictand(blocks, cell, basis.rows, residual)
        rank = orthonormalise(blocks, cell, n, masks[i], point, basis)
        if rank == 0:
            continue

        # Start from climatology, and add what each series of the basis explains.
        fit.value[i] = moments.mean[cell]
        fit.leverage[i] = 1.0 / n
        for j in range(predictors):
            fit.slopes[j, i] = 0.0
            fit.variances[j, i] = 0.0
        for series in range(1, rank):
            coefficient = project_out(basis.q[series], residual, n) * moments.norm[cell]
            fit.value[i] += coefficient * basis.at_point[series]
            fit.leverage[i] += basis.at_point[series] ** 2
            for j in range(predictors):
                fit.slopes[j, i] += coefficient * basis.loadings[series, j]
                fit.variances[j, i] += basis.loadings[series, j] ** 2
        fit.sse[i] = sum_squares(residual, n) * moments.norm[cell] ** 2
