"""Newton's method for the likelihood of one model of counts, at one cell.

The model is given by `rank` orthonormal series q (series, year), over the cell's n years. Its parameters are their
coefficients and then, at the place `rank`, the dispersion phi.
"""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel, step
from gridsel.kernels.likelihoods import Terms, bounded, unbounded
from gridsel.kernels.vectors import dot, sum_squares

# The rows of `Work.terms`, in the order of the fields of `Terms`. They share one array, so that one loop stores them.
_TERM_COUNT = len(Terms._fields)
LOGLIK, ETA_GRADIENT, PHI_GRADIENT, ETA_INFORMATION, MIXED_INFORMATION, PHI_INFORMATION, MEAN, VARIANCE = range(
    _TERM_COUNT
)

_MOST_TURNS = 60
# A move that is shorter than this ends the climb.
_CONVERGED_MOVE = 1e-7
# A move that lowers the likelihood is halved, but no further than to this share.
_SMALLEST_SHARE = 1e-9
# A fall in the log-likelihood of less than this share of it is only rounding.
_ROUNDING = 1e-11
# The dispersion stays positive, because a move takes at most this share of it.
_LARGEST_FALL = 0.8
# Where Newton's method gives no move for the dispersion, it doubles, or else falls by this share.
_BLIND_FALL = 0.6


class Work(NamedTuple):
    """One cell's counts, and the state of the climb."""

    y: np.ndarray  # (year,)
    trials: np.ndarray  # (year,): zeros where counts have no upper bound
    eta: np.ndarray  # (year,): the linear predictor
    terms: np.ndarray  # (term, year)
    parameters: np.ndarray
    accepted: np.ndarray  # the parameters from which the move starts
    move: np.ndarray
    factor: np.ndarray  # (parameter, parameter): the lower Cholesky factor of the information

    @classmethod
    def empty(cls, predictors: int, years: int) -> "Work":
        parameters = predictors + 2  # with the intercept and the dispersion
        return cls(
            y=np.zeros(years + 1),
            trials=np.zeros(years + 1),
            eta=np.zeros(years + 1),
            terms=np.zeros((_TERM_COUNT, years)),
            parameters=np.zeros(parameters),
            accepted=np.zeros(parameters),
            move=np.zeros(parameters),
            factor=np.zeros((parameters, parameters)),
        )


@kernel
def evaluate(q: np.ndarray, rank: int, n: int, dispersed: bool, work: Work) -> float:
    """Fill `work.eta` and `work.terms` for the present parameters. Returns the log-likelihood, without its constant."""
    loglik = 0.0
    phi = work.parameters[rank]
    for r in range(n):
        eta = 0.0
        for i in range(rank):
            eta += work.parameters[i] * q[i, r]
        work.eta[r] = eta
        if work.trials[r] > 0.0:
            terms = bounded(work.y[r], work.trials[r], eta, phi, dispersed)
        else:
            terms = unbounded(work.y[r], eta, phi, dispersed)
        for term in range(_TERM_COUNT):
            work.terms[term, r] = terms[term]
        loglik += terms.loglik
    return loglik


@kernel
def cholesky(q: np.ndarray, rank: int, n: int, weights: np.ndarray, factor: np.ndarray) -> bool:
    """Fill the lower triangular `factor` F, so that F F' = q diag(weights) q'. Returns whether there is such an F."""
    for i in range(rank):
        for j in range(i + 1):
            entry = 0.0
            for r in range(n):
                entry += weights[r] * q[i, r] * q[j, r]
            entry -= dot(factor[i], factor[j], j)
            if j < i:
                factor[i, j] = entry / factor[j, j]
            elif entry > 0.0:
                factor[i, i] = np.sqrt(entry)
            else:
                return False
    return True


@step
def solve_lower(factor: np.ndarray, rank: int, vector: np.ndarray) -> None:
    """Replace `vector` by F⁻¹ times it, by forward substitution."""
    for i in range(rank):
        vector[i] = (vector[i] - dot(factor[i], vector, i)) / factor[i, i]


@step
def _dispersion_move(phi: float, gradient: float, information: float) -> float:
    """Newton's move, except far from the maximum, where the likelihood is not concave in the dispersion."""
    if information > 0.0:
        return max(gradient / information, -_LARGEST_FALL * phi)
    if gradient > 0.0:
        return phi
    return -_BLIND_FALL * phi


@step
def _find_move(q: np.ndarray, rank: int, n: int, dispersed: bool, work: Work) -> bool:
    """Fill `work.move` with the solution of information * move = gradient. Returns whether there is one.

    Let F F' be the coefficients' information, g their gradient, and m their mixed information with phi. With the
    coefficients eliminated, phi's gradient loses (F⁻¹m)'(F⁻¹g), and its information loses (F⁻¹m)'(F⁻¹m).
    """
    terms = work.terms
    move = work.move
    factor = work.factor
    if not cholesky(q, rank, n, terms[ETA_INFORMATION], factor):
        return False
    mixed = factor[rank]  # F⁻¹m is the dispersion's row of the whole factor
    for i in range(rank):
        move[i] = dot(q[i], terms[ETA_GRADIENT], n)
        mixed[i] = dot(q[i], terms[MIXED_INFORMATION], n)
    solve_lower(factor, rank, move)

    move[rank] = 0.0
    if dispersed:
        solve_lower(factor, rank, mixed)
        gradient = -dot(mixed, move, rank)
        information = -sum_squares(mixed, rank)
        for r in range(n):
            gradient += terms[PHI_GRADIENT, r]
            information += terms[PHI_INFORMATION, r]
        move[rank] = _dispersion_move(work.parameters[rank], gradient, information)

    # Back substitution with F' gives the coefficients' move.
    for i in range(rank - 1, -1, -1):
        for j in range(i + 1, rank + 1):
            move[i] -= factor[j, i] * move[j]
        move[i] /= factor[i, i]
    return True


@kernel
def climb(q: np.ndarray, rank: int, n: int, dispersed: bool, work: Work) -> float:
    """Move the parameters to the maximum, and return its log-likelihood, or NaN if they never stop moving.

    That happens under separation, where a predictor divides the counts perfectly and its coefficient has no limit.
    """
    loglik = evaluate(q, rank, n, dispersed, work)
    for _ in range(_MOST_TURNS):
        if not _find_move(q, rank, n, dispersed, work):
            break
        move_length = np.sqrt(sum_squares(work.move, rank + 1))
        for i in range(rank + 1):
            work.accepted[i] = work.parameters[i]

        lowest_acceptable = loglik - _ROUNDING * (1.0 + abs(loglik))
        share = 1.0
        while share > _SMALLEST_SHARE:
            for i in range(rank + 1):
                work.parameters[i] = work.accepted[i] + share * work.move[i]
            loglik = evaluate(q, rank, n, dispersed, work)
            if loglik >= lowest_acceptable:
                break
            share *= 0.5
        if move_length < _CONVERGED_MOVE:
            return loglik
    return np.nan
