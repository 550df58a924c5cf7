"""The F-test on the logarithm of its p-value, which does not underflow.

Let x be the ratio of a model's error sum to the base model's. Then p = I_x(a, b), the regularised incomplete beta
function, where a is half the model's residual degrees of freedom and b is half the count of its extra predictors.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from gridsel.kernels.compiler import step
from gridsel.kernels.tolerances import TIE

# The last axis of an `ftest_table`.
CRITICAL_RATIO = 0  # the largest x that is significant
LOG_NORM = 1  # ln(a B(a, b)), where B is the beta function

# The continued fraction stops when a turn changes it by less than this share, or after this many turns.
_PRECISION = 1e-14
_MOST_TURNS = 1000
# A limit is safe after any number of turns. More of them only make it tighter.
_TIGHTENING_TURNS = 3


@lru_cache(maxsize=256)
def ftest_table(years: int, forced: int, most: int, alpha: float) -> np.ndarray:
    """For each (count of years, size): the largest x that is significant at `alpha`, and ln(a B(a, b))."""
    n, size = np.indices((years + 1, most + 1))
    is_testable = (size > forced) & (size < n - 1)
    a = (n - size - 1)[is_testable] / 2
    b = (size - forced)[is_testable] / 2
    table = np.zeros((years + 1, most + 1, 2))
    # SciPy gives NaN where x would underflow.
    table[is_testable, CRITICAL_RATIO] = np.nan_to_num(special.betaincinv(a, b, alpha))
    table[is_testable, LOG_NORM] = np.log(a) + special.betaln(a, b)
    return table


def critical_ratios(years: int, forced: int, alpha: float) -> np.ndarray:
    """For each count of years, the largest x at which one predictor beside the forced ones is significant."""
    return ftest_table(years, forced, forced + 1, alpha)[:, -1, CRITICAL_RATIO]


@step
def beta_shapes(n: int, size: int, forced: int) -> tuple[float, float]:
    """a and b, for a model of this size against the model of the forced predictors."""
    return 0.5 * (n - size - 1), 0.5 * (size - forced)


@step
def log_p(x: float, a: float, b: float, log_norm: float) -> float:
    """ln I_x(a, b), from I_x(a, b) = x^a (1 - x)^b / (a B(a, b)) * 1 / (1 + d_1 / (1 + d_2 / (1 + ...))).

    That continued fraction converges fast only for small x. For larger ones, I_x(a, b) = 1 - I_(1 - x)(b, a).
    """
    log_factor = a * math.log(x) + b * math.log(1.0 - x) - log_norm
    is_mirrored = x > (a + 1.0) / (a + b + 2.0)
    if is_mirrored:
        log_factor += math.log(a / b)
        x = 1.0 - x
        a, b = b, a

    # Cut off after d_i, the fraction is N_i / D_i, where N_i = N_(i-1) + d_i N_(i-2), and likewise for D. Each turn
    # takes an odd and an even d, and then rescales so that the latest D is 1, and the latest N is the fraction.
    fraction = 1.0
    earlier_numerator = 0.0
    earlier_denominator = 1.0
    for m in range(_MOST_TURNS):
        odd_d = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        even_d = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        odd_numerator = fraction + odd_d * earlier_numerator
        odd_denominator = 1.0 + odd_d * earlier_denominator
        scale = 1.0 / (odd_denominator + even_d)
        previous = fraction
        fraction = (odd_numerator + even_d * fraction) * scale
        earlier_numerator = odd_numerator * scale
        earlier_denominator = odd_denominator * scale
        if abs(fraction - previous) < _PRECISION * fraction:
            break

    if is_mirrored:
        return math.log1p(-math.exp(log_factor) * fraction)
    return log_factor + math.log(fraction)


@step
def _bracket_log_p(x: float, a: float, b: float, log_norm: float) -> tuple[float, float]:
    """A lower and an upper bound on ln I_x(a, b), which cost far less than `log_p`.

    In its power series, the ratio of one term to the last lies between x and x (a + b) / (a + 1). So it lies between
    the geometric series of those two ratios. The second is q = (1 - x) / (1 - ratio) times the first, and ln q lies
    between 1 - 1 / q and q - 1.
    """
    log_geometric = a * math.log(x) + (b - 1.0) * math.log(1.0 - x) - log_norm
    ratio = x * (a + b) / (a + 1.0)
    if ratio < x:
        return log_geometric + (ratio - x) / (1.0 - x), log_geometric
    if ratio < 1.0:
        return log_geometric, log_geometric + (ratio - x) / (1.0 - ratio)
    return log_geometric, np.inf


@step
def most_significant(ratios: np.ndarray, n: int, forced: int, table: np.ndarray) -> int:
    """The size with the lowest significant p-value, or `forced`. `ratios` (size,) holds each size's best x.

    Sizes are compared by bounds on ln p, and by its exact value only where their bounds overlap.
    """
    winner = forced
    winner_lower = 0.0
    winner_upper = 0.0
    for size in range(forced + 1, min(len(ratios), n - 1)):
        x = ratios[size]
        if not x <= table[n, size, CRITICAL_RATIO]:
            continue
        a, b = beta_shapes(n, size, forced)
        log_norm = table[n, size, LOG_NORM]
        lower, upper = _bracket_log_p(x, a, b, log_norm)
        has_rival = winner > forced
        if has_rival and lower > winner_upper:
            continue
        if has_rival and upper >= winner_lower:
            if winner_lower < winner_upper:
                winner_a, winner_b = beta_shapes(n, winner, forced)
                winner_lower = log_p(ratios[winner], winner_a, winner_b, table[n, winner, LOG_NORM])
                winner_upper = winner_lower
            lower = log_p(x, a, b, log_norm)
            upper = lower
            # ln p is negative, so this leaves a tie to the smaller model.
            if upper >= winner_lower * (1.0 + TIE):
                continue
        winner = size
        winner_lower = lower
        winner_upper = upper
    return winner


@step
def tighten(limits: np.ndarray, n: int, forced: int, table: np.ndarray, best_log_p: float) -> None:
    """Lower each size's limit on x toward the value past which its p-value must exceed the best so far.

    I_x(a, b) is at least x^a (1 - x)^max(b - 1, 0) / (a B(a, b)). Each turn solves that for the x of x^a, with the
    present limit in 1 - x, and so stays on the safe side.
    """
    for size in range(forced + 1, min(len(limits), n - 1)):
        a, b = beta_shapes(n, size, forced)
        power = max(b - 1.0, 0.0)
        for _ in range(_TIGHTENING_TURNS):
            log_limit = (best_log_p + table[n, size, LOG_NORM] - power * math.log(1.0 - limits[size])) / a
            limits[size] = min(limits[size], math.exp(log_limit))
