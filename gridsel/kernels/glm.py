"""Maximum-likelihood fits of counts, by Newton's method on an orthonormal basis of each model.

The Poisson or binomial model is fitted first. If the likelihood does not rise from there as the dispersion
leaves zero, that fit is the maximum, on the boundary. Otherwise coefficients and dispersion go on together.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel, step
from gridsel.kernels.fit import Basis, orthonormalise
from gridsel.kernels.likelihoods import bounded, unbounded
from gridsel.kernels.sample import Blocks, Sample, dot, load_series

_TURNS = 60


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


class _Work(NamedTuple):
    y: np.ndarray
    trials: np.ndarray  # zeros where counts have no upper bound
    eta: np.ndarray
    terms: np.ndarray  # (8, year), as the likelihoods give them
    theta: np.ndarray  # (3, size + 1): the coefficients and then the dispersion; the last accepted ones; the step
    factor: np.ndarray  # the Cholesky factor of the information


def fit_counts(
    sample: Sample, masks: np.ndarray, cells: np.ndarray, trials: np.ndarray | None, dispersed: bool
) -> ModelFit:
    """As `fit_models`. `trials` is (year,), or None for the Poisson and negative binomial families."""
    k, years, fits = len(sample.slot), len(sample.y), len(masks)
    fit = ModelFit.empty(k, fits)
    work = _Work(*np.zeros((3, years + 1)), np.zeros((8, years)), np.zeros((3, k + 2)), np.zeros((k + 2, k + 2)))  # type: ignore[call-arg]
    blocks, basis = sample.group().blocks, Basis.empty(k, years)
    _fit(
        blocks,
        sample.y,
        np.zeros(years) if trials is None else trials.astype(float),
        dispersed,
        cells,
        masks.astype(np.int64),
        sample.point(),
        basis,
        work,
        fit,
    )
    return fit


@kernel
def _evaluate(q: np.ndarray, size: int, n: int, dispersed: bool, work: _Work) -> float:
    total, phi = 0.0, work.theta[0, size]
    for r in range(n):
        eta = 0.0
        for i in range(size):
            eta += work.theta[0, i] * q[i, r]
        work.eta[r] = eta
        if work.trials[r]:
            terms = bounded(work.y[r], work.trials[r], eta, phi, dispersed)
        else:
            terms = unbounded(work.y[r], eta, phi, dispersed)
        for place in range(8):
            work.terms[place, r] = terms[place]
        total += terms[0]
    return total


@kernel
def _factorise(q: np.ndarray, size: int, n: int, weights: np.ndarray, factor: np.ndarray) -> bool:
    """The Cholesky factor of q' W q, if that is positive definite."""
    for i in range(size):
        for j in range(i + 1):
            total = 0.0
            for r in range(n):
                total += weights[r] * q[i, r] * q[j, r]
            total -= dot(factor[i], factor[j], j)
            if i == j and not total > 0.0:
                return False
            factor[i, j] = np.sqrt(total) if i == j else total / factor[j, j]
    return True


@step
def _forward(factor: np.ndarray, size: int, vector: np.ndarray) -> None:
    for i in range(size):
        vector[i] = (vector[i] - dot(factor[i], vector, i)) / factor[i, i]


@step
def _newton_step(q: np.ndarray, size: int, n: int, dispersed: bool, work: _Work) -> bool:
    terms, move, factor = work.terms, work.theta[2], work.factor
    if not _factorise(q, size, n, terms[3], factor):
        return False
    for i in range(size):
        move[i], factor[size, i] = dot(q[i], terms[1], n), dot(q[i], terms[4], n)
    _forward(factor, size, move)
    move[size] = 0.0
    if dispersed:
        _forward(factor, size, factor[size])
        phi, rise, curve = work.theta[0, size], -dot(factor[size], move, size), -dot(factor[size], factor[size], size)
        for r in range(n):
            rise += terms[2, r]
            curve += terms[5, r]
        # Far from the maximum the likelihood is not concave in the dispersion, which then moves by a set factor.
        move[size] = max(rise / curve, -0.8 * phi) if curve > 0.0 else phi if rise > 0.0 else -0.6 * phi
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size + 1):
            move[i] -= factor[j, i] * move[j]
        move[i] /= factor[i, i]
    return True


@kernel
def _climb(q: np.ndarray, size: int, n: int, dispersed: bool, work: _Work) -> float:
    """The log-likelihood at its maximum, or NaN. Under separation, the coefficients never stop moving."""
    theta, best = work.theta, _evaluate(q, size, n, dispersed, work)
    for _ in range(_TURNS):
        if not _newton_step(q, size, n, dispersed, work):
            break
        length, share = np.sqrt(dot(theta[2], theta[2], size + 1)), 1.0
        for i in range(size + 1):
            theta[1, i] = theta[0, i]
        while share > 1e-9:
            for i in range(size + 1):
                theta[0, i] = theta[1, i] + share * theta[2, i]
            value = _evaluate(q, size, n, dispersed, work)
            if value >= best - 1e-11 * (1.0 + abs(best)):
                break
            share *= 0.5
        best = value
        if length < 1e-7:
            return best
    return np.nan


@step
def _report(basis: Basis, size: int, n: int, work: _Work, i: int, fit: ModelFit) -> bool:
    """Variances are given the dispersion, from the expected information of the mean and variance, as in R."""
    terms, beta, vector, pearson = work.terms, work.theta[0], work.theta[2], 0.0
    for r in range(n):
        mean, variance = terms[6, r], terms[7, r]
        pearson += (work.y[r] - mean) ** 2 / variance if variance > 0.0 else 0.0
        terms[3, r] = (mean * (1.0 - mean / work.trials[r] if work.trials[r] else 1.0)) ** 2 / max(variance, 1e-300)
    if not _factorise(basis.q, size, n, terms[3], work.factor):
        return False
    fit.residual_squares[i], count = pearson, basis.solve.shape[1]
    for k in range(count + 1):
        for row in range(size):
            vector[row] = basis.solve[row, k] if k < count else basis.point[row]
        value = dot(vector, beta, size)
        _forward(work.factor, size, vector)
        if k < count:
            fit.slopes[k, i], fit.slope_variances[k, i] = value, dot(vector, vector, size)
        else:
            fit.value[i], fit.value_variance[i] = value, dot(vector, vector, size)
    return True


@kernel
def _fit(
    blocks: Blocks,
    y: np.ndarray,
    trials: np.ndarray,
    dispersed: bool,
    cells: np.ndarray,
    masks: np.ndarray,
    point: np.ndarray,
    basis: Basis,
    work: _Work,
    fit: ModelFit,
) -> None:
    loaded, n, constant, start = -1, 0, 0.0, 0.0
    for i, cell in enumerate(cells):
        if masks[i] < 0:
            continue
        if cell != loaded:
            loaded, n, constant, total, room = cell, load_series(blocks, cell, basis.rows, work.y), 0.0, 0.0, 0.0
            for r in range(n):
                count, most = y[basis.rows[r], cell], trials[basis.rows[r]]
                work.y[r], work.trials[r] = count, most
                constant += (math.lgamma(most + 1) - math.lgamma(most - count + 1) if most else 0.0) - math.lgamma(
                    count + 1
                )
                total, room = total + count, room + (most - count if most else 1.0)
            start = np.sqrt(n) * np.log(total / room)
        size = orthonormalise(blocks, cell, n, masks[i], point, basis)
        if not 0 < size < n:
            continue
        for row in range(size + 1):
            work.theta[0, row] = 0.0 if row else start
        loglik = _climb(basis.q, size, n, size < 0, work)
        if dispersed and loglik == loglik:
            _evaluate(basis.q, size, n, dispersed, work)
            rise, scale = 0.0, 0.0
            for r in range(n):
                rise += work.terms[2, r]
                scale += 0.5 * (work.trials[r] if work.trials[r] else work.terms[6, r]) ** 2
            if rise > 1e-9 * scale:
                work.theta[0, size] = rise / scale
                loglik = _climb(basis.q, size, n, dispersed, work)
        if loglik == loglik and _report(basis, size, n, work, i, fit):
            fit.loglik[i], fit.dispersion[i], fit.failure[i] = loglik + constant, work.theta[0, size], Failure.NONE
        else:
            extreme = 0.0
            for r in range(n):
                extreme = max(extreme, abs(work.eta[r]) if work.trials[r] else -work.eta[r])
            fit.failure[i] = Failure.SEPARATED if extreme > 15.0 else Failure.NOT_CONVERGED
