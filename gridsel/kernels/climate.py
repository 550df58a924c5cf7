"""The climatology of each cell without a run of years, from values that are sorted once for all folds."""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel
from gridsel.kernels.lanes import WIDTH, bits_less, get, if_less, put
from gridsel.kernels.sample import lane_array


class Climate(NamedTuple):
    """For each cell. Terciles interpolate between order statistics, as numpy.quantile and R's type 7 do."""

    mean: np.ndarray
    least: np.ndarray
    low: np.ndarray
    high: np.ndarray
    crps: np.ndarray  # of those years' values as a forecast of the observation


class Record:
    def __init__(self, y: np.ndarray, years: np.ndarray) -> None:
        """y is (year, cell), with NaN in its gaps."""
        self._cells = y.shape[1]
        padded = np.zeros((self._cells + -self._cells % WIDTH, len(y)))
        padded[: self._cells] = y.T
        order = np.argsort(padded, axis=1)
        self._sorted = lane_array(2, len(padded) // WIDTH, len(y))
        _arrange(padded, years.astype(float), order, self._sorted)

    def without(self, first: float, last: float, observed: np.ndarray | float = np.nan) -> Climate:
        """Over the years before `first` and after `last`."""
        found = lane_array(5, self._sorted.shape[1])
        flat = found.reshape(5, -1)[:, : self._cells]
        flat[4] = observed
        _climate(self._sorted[0], self._sorted[1], float(first), float(last), lane_array(self._sorted.shape[2]), found)
        return Climate(*flat)


@kernel
def _arrange(y: np.ndarray, years: np.ndarray, order: np.ndarray, out: np.ndarray) -> None:
    """Each cell's values in order, and their years. A gap gets the value 0 and no year, so no fold uses it."""
    for cell in range(len(y)):
        for t in range(len(years)):
            value = y[cell, order[cell, t]]
            out[0, cell // WIDTH, t, cell % WIDTH] = value if value == value else 0.0
            out[1, cell // WIDTH, t, cell % WIDTH] = years[order[cell, t]] if value == value else np.nan


@kernel
def _climate(
    values: np.ndarray, years: np.ndarray, first: float, last: float, ranks: np.ndarray, found: np.ndarray
) -> None:
    """The CRPS of n values is mean |x - y| - sum (2 i - n + 1) x_i / n², with i counting the sorted values from 0."""
    for b in range(len(values)):
        n, total, ranked, distance, observed = 0.0, 0.0, 0.0, 0.0, get(found, 4, b)
        for t in range(len(ranks)):
            value, year = get(values, b, t), get(years, b, t)
            use = if_less(year, first, 1.0, if_less(last, year, 1.0, 0.0))
            put(if_less(0.0, use, n, np.nan), ranks, t)
            total += use * value
            ranked += use * value * n
            distance += use * if_less(value, observed, observed, value)
            n += use
        put(total / n, found, 0, b)
        # |x - y| is 2 max(x, y) - x - y.
        put((2.0 * distance - total - (2.0 * ranked - (n - 1.0) * total) / n) / n - observed, found, 4, b)
        for third in range(3):
            place, before, after = third * (n - 1.0) / 3.0, np.nan, np.nan
            put(place, found, 1 + third, b)
            lowest = np.inf
            for lane in range(WIDTH):
                whole = np.floor(found[1 + third, b, lane])
                found[1 + third, b, lane] -= whole
                lowest = min(lowest, whole)
            passed = 0
            # A value's rank is at most its row, so the search begins near its goal.
            for t in range(max(int(lowest), 0), len(ranks)):
                before = if_less(get(ranks, t), place + 0.1, get(values, b, t), before)
                after = if_less(get(ranks, t), place + 0.9, get(values, b, t), after)
                passed |= bits_less(place - 0.1, get(ranks, t))
                if passed == 2**WIDTH - 1:
                    break
            put(before + get(found, 1 + third, b) * (after - before), found, 1 + third, b)
