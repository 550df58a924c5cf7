"""The distribution function of a mixture of Student's t distributions, from tables of cubics.

SciPy's own function is too slow for a thousand components at each cell. The tail probability beyond t is smooth in
u = t / (2 + t), which runs from 0 to 1, so a cubic on each of some equal intervals of u gives it to 1e-10.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from gridsel.kernels.compiler import kernel

_INTERVALS = 512
# A cubic's coefficients, by their places in its row of a table.
_COEFFICIENTS = 4
_CONSTANT, _LINEAR, _QUADRATIC, _CUBIC = np.arange(_COEFFICIENTS, dtype=np.uint64)


def _density(t: np.ndarray, dof: int) -> np.ndarray:
    return np.exp(-(dof + 1) / 2 * np.log1p(t * t / dof) - special.betaln(0.5, dof / 2)) / np.sqrt(dof)


@lru_cache(maxsize=1024)
def _tail_table(dof: int) -> np.ndarray:
    """The cubics, as (interval, coefficient), in a variable that runs from 0 to 1 across the interval.

    Each has the tail's value and slope at both of its ends. A last row of zeros serves an infinite t.
    """
    u = np.linspace(0, 1 - 1e-12, _INTERVALS + 1)  # stopping short of 1 keeps t finite
    t = 2 * u / (1 - u)
    tail = special.stdtr(dof, -t)
    # The slope for each interval's width, as dt / du = 2 / (1 - u)².
    slope = -_density(t, dof) * 2 / (1 - u) ** 2 / _INTERVALS
    rise = np.diff(tail)
    left_slope = slope[:-1]
    right_slope = slope[1:]

    table = np.zeros((_INTERVALS + 1, _COEFFICIENTS))
    table[:-1, _CONSTANT] = tail[:-1]
    table[:-1, _LINEAR] = left_slope
    table[:-1, _QUADRATIC] = 3 * rise - 2 * left_slope - right_slope
    table[:-1, _CUBIC] = left_slope + right_slope - 2 * rise
    return table


@lru_cache(maxsize=64)
def _tail_tables(least_dof: int, most_dof: int) -> np.ndarray:
    """The tables for a range of degrees of freedom, as (dof, interval, coefficient), flattened."""
    return np.stack([_tail_table(max(dof, 1)) for dof in range(least_dof, most_dof + 1)]).ravel()


def mixture_cdf(
    weight: np.ndarray, location: np.ndarray, scale: np.ndarray, dof: np.ndarray, used: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """The probability of less than each of `points` (point, cell). The other arrays are the fields of a `Mixture`."""
    least_dof = int(dof.min() - used.max())
    most_dof = int(dof.max() - used.min())
    tables = _tail_tables(least_dof, most_dof)
    cdf = np.zeros(points.shape)
    _add_components(weight, location, scale, dof - least_dof, used, tables, np.ascontiguousarray(points), cdf)
    return cdf


@kernel
def _add_components(
    weight: np.ndarray,
    location: np.ndarray,
    scale: np.ndarray,
    table_of_cell: np.ndarray,
    used: np.ndarray,
    tables: np.ndarray,
    points: np.ndarray,
    cdf: np.ndarray,
) -> None:
    """Add to `cdf` each component's weight times its tail or, above its location, times 1 less its tail.

    A component reads the table `table_of_cell - used`. The sums are kept between 0 and 1, in spite of rounding.
    """
    cells = len(table_of_cell)
    position = np.empty(cells)  # u, counted in intervals
    tail_weight = np.empty(cells)
    for component in range(len(weight)):
        weights = weight[component]
        locations = location[component]
        scales = scale[component]
        for point in range(len(points)):
            values = points[point]
            totals = cdf[point]
            # The division vectorises only in a loop without the table's look-ups.
            for cell in range(cells):
                distance = values[cell] - locations[cell]
                u = abs(distance) / (2.0 * scales[cell] + abs(distance))
                position[cell] = u * _INTERVALS if u < 1.0 else _INTERVALS
                is_above = distance > 0.0
                tail_weight[cell] = -weights[cell] if is_above else weights[cell]
                whole_weight = weights[cell] if is_above else 0.0
                totals[cell] += np.nan if math.isnan(distance) else whole_weight
            for cell in range(cells):
                interval = int(position[cell])
                along = position[cell] - interval
                table = table_of_cell[cell] - used[component]
                row = np.uint64(_COEFFICIENTS * (table * (_INTERVALS + 1) + interval))
                # The cubic, by Horner's rule.
                tail = tables[row + _QUADRATIC] + along * tables[row + _CUBIC]
                tail = tables[row + _LINEAR] + along * tail
                tail = tables[row + _CONSTANT] + along * tail
                totals[cell] += tail_weight[cell] * tail
    for point in range(len(points)):
        for cell in range(cells):
            cdf[point, cell] = np.minimum(np.maximum(cdf[point, cell], 0.0), 1.0)
