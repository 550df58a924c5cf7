"""The climatology of each cell without a run of years, from values that are sorted once for all folds."""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel
from gridsel.kernels.lanes import WIDTH, get, if_less, put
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
        padded = np.pad(y.T, ((0, -self._cells % WIDTH), (0, 0)))
        order = np.argsort(padded, axis=1)
        self._sorted = lane_array(2, len(padded) // WIDTH, len(y))
        for out, values in zip(self._sorted, (np.take_along_axis(padded, order, 1), years[order]), strict=True):
            out[:] = values.reshape(-1, WIDTH, len(y)).transpose(0, 2, 1)

    def without(self, first: float, last: float, observed: np.ndarray | float = np.nan) -> Climate:
        """Over the years before `first` and after `last`."""
        found = lane_array(5, self._sorted.shape[1])
        flat = found.reshape(5, -1)[:, : self._cells]
        flat[4] = observed
        _climate(self._sorted[0], self._sorted[1], float(first), float(last), lane_array(self._sorted.shape[2]), found)
        return Climate(*flat)


@kernel
def _climate(
    values: np.ndarray, years: np.ndarray, first: float, last: float, ranks: np.ndarray, found: np.ndarray
) -> None:
    """The CRPS of n values is mean |x - y| - sum (2 i - n + 1) x_i / n², with i counting the sorted values from 0."""
    for b in range(len(values)):
        n, total, ranked = 0.0, 0.0, 0.0
        for t in range(len(ranks)):
            value = get(values, b, t)
            outside = if_less(get(years, b, t), first, 1.0, if_less(last, get(years, b, t), 1.0, 0.0))
            use = if_less(value, np.inf, outside, 0.0)
            put(if_less(0.0, use, n, np.inf), ranks, t)
            value = if_less(0.0, use, value, 0.0)
            total += value
            ranked += value * n
            n += use
        observed, least, distance = get(found, 4, b), np.nan, 0.0
        for t in range(len(ranks)):
            value, rank = get(values, b, t), get(ranks, t)
            least = if_less(rank, 0.5, value, least)
            distance += if_less(rank, np.inf, if_less(value, observed, observed - value, value - observed), 0.0)
        put(total / n, found, 0, b)
        put(least, found, 1, b)
        put((distance - (2.0 * ranked - (n - 1.0) * total) / n) / n, found, 4, b)
        for third in (1, 2):
            place = third * (n - 1.0) / 3.0
            before, after = np.nan, np.nan
            for t in range(len(ranks)):
                before = if_less(get(ranks, t), place + 0.1, get(values, b, t), before)
                after = if_less(get(ranks, t), place + 0.9, get(values, b, t), after)
            put(place, found, 1 + third, b)
            for lane in range(WIDTH):
                found[1 + third, b, lane] -= np.floor(found[1 + third, b, lane])
            put(before + get(found, 1 + third, b) * (after - before), found, 1 + third, b)
