"""Maximum-likelihood fits of counts, by Newton's method on an orthonormal basis of each model.

The Poisson or binomial model is fitted first. If the likelihood does not rise from there as the dispersion
leaves zero, that fit is the maximum, on the boundary. Otherwise coefficients and dispersion go on together.
`newton` does the climbing, and `likelihoods` has the formulae.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel, step
from gridsel.kernels.fit import Basis, orthonormalise
from gridsel.kernels.loading import load_cell_predictand
from gridsel.kernels.newton import (
    ETA_INFORMATION,
    MEAN,
    PHI_GRADIENT,
    VARIANCE,
    Work,
    cholesky,
    climb,
    evaluate,
    solve_lower,
)
from gridsel.kernels.sample import Blocks, Sample
from gridsel.kernels.vectors import dot, sum_squares

# A first estimate of the dispersion that is below this counts as zero.
_LEAST_DISPERSION = 1e-9
# A failed fit is put down to separation if eta passed this, where a chance or a mean is within 3e-7 of its limit.
_SEPARATED_ETA = 15.0
# This stands in for a variance that has underflowed to zero.
_LEAST_VARIANCE = 1e-300


class Failure(IntEnum):
    """Why a fit has no numbers. Where several fits fail, the highest reason is the one to report."""

    NONE = 0
    NO_CANDIDATE = 1  # the model lacks full rank or degrees of freedom, or none was given
    NOT_CONVERGED = 2
    SEPARATED = 3


class ModelFit(NamedTuple):
    """Fits by maximum likelihood, of any family. A predictor outside the model has slope 0, and a failed fit is NaN."""

    slopes: np.ndarray  # (predictor, fit)
    slope_variances: np.ndarray  # (predictor, fit)
    value: np.ndarray  # of the linear predictor, at the predictors' last row
    value_variance: np.ndarray
    residual_squares: np.ndarray  # their sum; for counts, Pearson's chi-square
    loglik: np.ndarray
    dispersion: np.ndarray  # for a Gaussian predictand, the error variance
    failure: np.ndarray
    phi: np.ndarray | None = None  # the correlation of one year's error with the next, if that is fitted

    @classmethod
    def empty(cls, predictors: int, fits: int) -> "ModelFit":
        return cls(
            slopes=np.full((predictors, fits), np.nan),
            slope_variances=np.full((predictors, fits), np.nan),
            value=np.full(fits, np.nan),
            value_variance=np.full(fits, np.nan),
            residual_squares=np.full(fits, np.nan),
            loglik=np.full(fits, np.nan),
            dispersion=np.full(fits, np.nan),
            failure=np.full(fits, Failure.NO_CANDIDATE),
        )


def fit_counts(
    sample: Sample, masks: np.ndarray, cells: np.ndarray, trials: np.ndarray | None, dispersed: bool
) -> ModelFit:
    """Fit the model `masks[i]`, unless it is negative, at `cells[i]`.

    `trials` is (year,), or None for the Poisson and negative binomial families. `dispersed` asks for the negative
    binomial or the beta-binomial.
    """
    predictors = sample.column_count
    years = len(sample.y)
    fit = ModelFit.empty(predictors, len(masks))
    _fit(
        blocks=sample.group().blocks,
        counts=sample.y,
        trials=np.zeros(years) if trials is None else trials.astype(float),
        dispersed=dispersed,
        cells=cells,
        masks=masks.astype(np.int64),
        point=sample.point(),
        basis=Basis.empty(predictors, years),
        work=Work.empty(predictors, years),
        combination=np.zeros(predictors + 1),
        fit=fit,
    )
    return fit


@step
def _load_counts(
    counts: np.ndarray, trials: np.ndarray, cell: int, rows: np.ndarray, work: Work
) -> tuple[float, float]:
    """Put one cell's counts and trials in the years `rows` into `work`.

    Returns the log-likelihood's constant, and climatology's eta, which is the logarithm of the odds or of the mean.
    """
    constant = 0.0
    total = 0.0
    divisor = 0.0  # the count of failures or, without trials, of years
    for r in range(len(rows)):
        count = counts[rows[r], cell]
        most = trials[rows[r]]
        work.y[r] = count
        work.trials[r] = most
        total += count
        if most > 0.0:
            log_arrangements = math.lgamma(most + 1) - math.lgamma(most - count + 1)
            divisor += most - count
        else:
            log_arrangements = 0.0
            divisor += 1.0
        constant += log_arrangements - math.lgamma(count + 1)
    return constant, np.log(total / divisor)


@step
def _maximise(q: np.ndarray, rank: int, n: int, dispersed: bool, climatology_eta: float, work: Work) -> float:
    """Climb from climatology to the maximum. Returns its log-likelihood, without the constant, or NaN."""
    for i in range(rank + 1):
        work.parameters[i] = 0.0
    work.parameters[0] = np.sqrt(n) * climatology_eta  # as the constant series is 1 / sqrt(n)
    # Numba would compile a second `climb` for a plain False.
    loglik = climb(q, rank, n, np.bool_(False), work)
    if not dispersed or math.isnan(loglik):
        return loglik

    # One step of scoring from phi = 0 gives the dispersion to start from.
    evaluate(q, rank, n, dispersed, work)
    gradient = 0.0
    information = 0.0
    for r in range(n):
        gradient += work.terms[PHI_GRADIENT, r]
        magnitude = work.trials[r] if work.trials[r] > 0.0 else work.terms[MEAN, r]
        information += 0.5 * magnitude**2
    if gradient > _LEAST_DISPERSION * information:
        work.parameters[rank] = gradient / information
        loglik = climb(q, rank, n, dispersed, work)
    return loglik


@step
def _report(basis: Basis, rank: int, n: int, work: Work, combination: np.ndarray, i: int, fit: ModelFit) -> bool:
    """Fill the estimates of fit i and their variances. Returns whether the information can be inverted.

    As in R, the dispersion is taken as known, and a year's expected information is (d mean / d eta)² / variance. Each
    estimate is some `combination` c of the coefficients. With the information F F', its variance is |F⁻¹c|².
    """
    pearson = 0.0
    for r in range(n):
        mean = work.terms[MEAN, r]
        variance = work.terms[VARIANCE, r]
        if variance > 0.0:
            pearson += (work.y[r] - mean) ** 2 / variance
        miss_chance = 1.0 - mean / work.trials[r] if work.trials[r] > 0.0 else 1.0
        work.terms[ETA_INFORMATION, r] = (mean * miss_chance) ** 2 / max(variance, _LEAST_VARIANCE)
    if not cholesky(basis.q, rank, n, work.terms[ETA_INFORMATION], work.factor):
        return False
    fit.residual_squares[i] = pearson

    for j in range(len(fit.slopes)):
        for series in range(rank):
            combination[series] = basis.loadings[series, j]
        fit.slopes[j, i] = dot(combination, work.parameters, rank)
        solve_lower(work.factor, rank, combination)
        fit.slope_variances[j, i] = sum_squares(combination, rank)

    for series in range(rank):
        combination[series] = basis.at_point[series]
    fit.value[i] = dot(combination, work.parameters, rank)
    solve_lower(work.factor, rank, combination)
    fit.value_variance[i] = sum_squares(combination, rank)
    return True


@step
def _is_separated(n: int, work: Work) -> bool:
    """Whether the climb took some year's chance nearly to 0 or 1, or its mean nearly to 0."""
    for r in range(n):
        towards_limit = abs(work.eta[r]) if work.trials[r] > 0.0 else -work.eta[r]
        if towards_limit > _SEPARATED_ETA:
            return True
    return False


@kernel
def _fit(
    blocks: Blocks,
    counts: np.ndarray,
    trials: np.ndarray,
    dispersed: bool,
    cells: np.ndarray,
    masks: np.ndarray,
    point: np.ndarray,
    basis: Basis,
    work: Work,
    combination: np.ndarray,
    fit: ModelFit,
) -> None:
    """Fill entry i of `fit` with the model `masks[i]` at `cells[i]`. `counts` is (year, cell)."""
    loaded_cell = -1
    n = 0
    constant = 0.0
    climatology_eta = 0.0
    for i, cell in enumerate(cells):
        if masks[i] < 0:
            continue
        if cell != loaded_cell:
            # The blocks say which years the cell has, but their predictand is standardised.
            n = load_cell_predictand(blocks, cell, basis.rows, work.y)
            constant, climatology_eta = _load_counts(counts, trials, cell, basis.rows[:n], work)
            loaded_cell = cell
        rank = orthonormalise(blocks, cell, n, masks[i], point, basis)
        if not 0 < rank < n:
            continue

        loglik = _maximise(basis.q, rank, n, dispersed, climatology_eta, work)
        if not math.isnan(loglik) and _report(basis, rank, n, work, combination, i, fit):
            fit.loglik[i] = loglik + constant
            fit.dispersion[i] = work.parameters[rank]
            fit.failure[i] = Failure.NONE
        elif _is_separated(n, work):
            fit.failure[i] = Failure.SEPARATED
        else:
            fit.failure[i] = Failure.NOT_CONVERGED
