"""The distribution function of Student's t, from tables of cubics.

SciPy's own function would take longer than all the rest of a hindcast. The tail probability beyond t is smooth in
u = t / (2 + t), which runs from 0 to 1, so a cubic on each of some equal intervals of u gives it to 1e-10.
"""

from functools import lru_cache

import numpy as np
from scipy import special

from gridsel.kernels.compiler import kernel

_INTERVALS = 512


def _density(t: np.ndarray, dof: int) -> np.ndarray:
    return np.exp(-(dof + 1) / 2 * np.log1p(t * t / dof) - special.betaln(0.5, dof / 2)) / np.sqrt(dof)


@lru_cache(maxsize=1024)
def _tail_table(dof: int) -> np.ndarray:
    """The cubics, as (interval, coefficient), in a variable that runs from 0 to 1 across the interval.

    Each has the tail's value and slope at both of its ends.
    """
    u = np.linspace(0, 1 - 1e-12, _INTERVALS + 1)  # stopping short of 1 keeps t finite
    t = 2 * u / (1 - u)
    tail = special.stdtr(dof, -t)
    # The slope for each interval's width, as dt / du = 2 / (1 - u)².
    slope = -_density(t, dof) * 2 / (1 - u) ** 2 / _INTERVALS
    rise = np.diff(tail)
    left_slope = slope[:-1]
    right_slope = slope[1:]
    quadratic = 3 * rise - 2 * left_slope - right_slope
    cubic = left_slope + right_slope - 2 * rise
    return np.column_stack([tail[:-1], left_slope, quadratic, cubic])


@lru_cache(maxsize=64)
def _tail_tables(least_dof: int, most_dof: int) -> np.ndarray:
    return np.stack([_tail_table(dof) for dof in range(least_dof, most_dof + 1)])


def student_cdf(t: np.ndarray, dof: np.ndarray) -> np.ndarray:
    """The probability of less than each t (point, cell), given each cell's whole degrees of freedom."""
    least_dof = int(dof.min())
    tables = _tail_tables(least_dof, int(dof.max()))
    return _look_up(np.ascontiguousarray(t), tables, dof - least_dof)


@kernel
def _look_up(t: np.ndarray, tables: np.ndarray, table_of_cell: np.ndarray) -> np.ndarray:
    cdf = np.empty(t.shape)
    for point in range(len(t)):
        for cell, table in enumerate(table_of_cell):
            value = t[point, cell]
            u = abs(value) / (2.0 + abs(value))
            if not u < 1.0:
                # The value is infinite, or missing.
                cdf[point, cell] = (np.sign(value) + 1.0) / 2.0
                continue
            interval = int(u * _INTERVALS)
            along = u * _INTERVALS - interval
            constant, linear, quadratic, cubic = tables[table, interval]
            tail = max(constant + along * (linear + along * (quadratic + along * cubic)), 0.0)
            cdf[point, cell] = 1.0 - tail if value > 0.0 else tail
    return cdf
