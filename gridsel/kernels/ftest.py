"""The F-test on the logarithm of its p-value, which does not underflow.

A model with `extra` more coefficients than the base model, `free` residual degrees of freedom and x times its
error sum has p = I_x(a, b), the regularised incomplete beta function at a = free / 2 and b = extra / 2.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from gridsel.kernels.compiler import step
from gridsel.kernels.tolerances import TIE


@lru_cache(maxsize=256)
def ftest_table(years: int, forced: int, most: int, alpha: float) -> np.ndarray:
    """For each (count of years, size): the largest x that is significant at `alpha`, and ln(a B(a, b))."""
    n, size = np.indices((years + 1, most + 1))
    is_testable = (size > forced) & (size < n - 1)
    a = (n - size - 1)[is_testable] / 2
    b = (size - forced)[is_testable] / 2
    table = np.zeros((years + 1, most + 1, 2))
    # SciPy gives NaN where x would underflow.
    table[is_testable, 0] = np.nan_to_num(special.betaincinv(a, b, alpha))
    table[is_testable, 1] = np.log(a) + special.betaln(a, b)
    return table


def critical_ratios(years: int, forced: int, alpha: float) -> np.ndarray:
    """For each count of years, the largest x at which one predictor beside the forced ones is significant."""
    return ftest_table(years, forced, forced + 1, alpha)[:, -1, 0]


@step
def log_p(x: float, a: float, b: float, norm: float) -> float:
    """ln I_x(a, b), by its continued fraction, on the side where it converges."""
    front = a * math.log(x) + b * math.log(1.0 - x) - norm
    mirrored = x > (a + 1.0) / (a + b + 2.0)
    if mirrored:
        front += math.log(a / b)
        x, a, b = 1.0 - x, b, a
    # The convergents are top / bottom; both are rescaled at each turn so that bottom is 1.
    last_top, last_bottom, top = 0.0, 1.0, 1.0
    for m in range(1000):
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        middle_top, middle_bottom = top + odd * last_top, 1.0 + odd * last_bottom
        scale = 1.0 / (middle_bottom + even)
        previous, top = top, (middle_top + even * top) * scale
        last_top, last_bottom = middle_top * scale, middle_bottom * scale
        if abs(top - previous) < 1e-14 * top:
            break
    return math.log1p(-math.exp(front) * top) if mirrored else front + math.log(top)


@step
def _bracket(x: float, a: float, b: float, norm: float) -> tuple[float, float]:
    """Bounds on ln I_x(a, b), whose power series has ratios of terms between x and x (a + b) / (a + 1)."""
    one = a * math.log(x) + (b - 1.0) * math.log(1.0 - x) - norm
    ratio = x * (a + b) / (a + 1.0)
    # The other bound is one + ln(q), and ln(q) lies between 1 - 1/q and q - 1.
    if ratio < x:
        return one + (ratio - x) / (1.0 - x), one
    return one, one + (ratio - x) / (1.0 - ratio) if ratio < 1.0 else np.inf


@step
def most_significant(ratios: np.ndarray, n: int, forced: int, table: np.ndarray) -> int:
    """The size with the lowest significant p-value, or `forced`. `ratios` holds each size's best x."""
    winner, low, high = forced, 0.0, 0.0
    for size in range(forced + 1, min(len(ratios), n - 1)):
        x, a, b, norm = ratios[size], 0.5 * (n - size - 1), 0.5 * (size - forced), table[n, size, 1]
        if not x <= table[n, size, 0]:
            continue
        lower, upper = _bracket(x, a, b, norm)
        if winner > forced and lower > high:
            continue
        if winner > forced and upper >= low:
            if low < high:
                rival = 0.5 * (n - winner - 1), 0.5 * (winner - forced), table[n, winner, 1]
                low = high = log_p(ratios[winner], *rival)
            lower = upper = log_p(x, a, b, norm)
            if upper >= low * (1.0 + TIE):
                continue
        winner, low, high = size, lower, upper
    return winner


@step
def tighten(limits: np.ndarray, n: int, forced: int, table: np.ndarray, log_best: float) -> None:
    """Lower each size's limit on x toward the value past which its p-value must exceed the best so far.

    I_x(a, b) is at least x^a (1 - x)^max(b - 1, 0) / (a B), and each turn stays on the safe side of that.
    """
    for size in range(forced + 1, min(len(limits), n - 1)):
        a, b = 0.5 * (n - size - 1), max(0.5 * (size - forced) - 1.0, 0.0)
        for _ in range(3):
            turned = math.exp((log_best + table[n, size, 1] - b * math.log(1.0 - limits[size])) / a)
            limits[size] = min(limits[size], turned)
