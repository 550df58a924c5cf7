"""The climatology of each cell in some of its years, from values that are sorted once for all folds."""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel, step


class Climate(NamedTuple):
    """Each cell's values in order, and what follows from them.

    The i-th of n values stands at the level i / (n + 1), which is the chance that a new year falls below it. So
    the terciles are those of R's type 6, or NumPy's "weibull", and a new year is equally likely in each third.
    """

    values: np.ndarray  # (cell, rank), ascending, and NaN past each cell's n
    n: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    # The smallest step between two values, if any two are equal: the data's rounding. Without ties it is zero.
    resolution: np.ndarray

    @property
    def least(self) -> np.ndarray:
        return self.values[:, 0]

    def at(self, cells: np.ndarray) -> "Climate":
        """`cells` ascend."""
        if len(cells) == len(self.n):
            return self
        return Climate(*(field[cells] for field in self))

    def quantile(self, level: float) -> np.ndarray:
        return _quantiles(self.values, self.n, level)


class Record:
    def __init__(self, y: np.ndarray) -> None:
        """y is (year, cell), with NaN in its gaps."""
        by_cell = np.ascontiguousarray(y.T, np.float64)
        self._years = np.argsort(by_cell, axis=1)
        self._sorted = np.take_along_axis(by_cell, self._years, axis=1)

    def climate(self, is_used: np.ndarray) -> Climate:
        """Of the years that `is_used` (year,) marks."""
        values, n, mean, resolution = _gather(self._sorted, self._years, is_used)
        return Climate(values, n, mean, _quantiles(values, n, 1 / 3), _quantiles(values, n, 2 / 3), resolution)


@kernel
def _gather(
    ordered: np.ndarray, years: np.ndarray, is_used: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    cells, length = ordered.shape
    values = np.empty((cells, length))
    counts = np.empty(cells, np.int64)
    means = np.empty(cells)
    resolutions = np.zeros(cells)
    for cell in range(cells):
        row = values[cell]
        n = 0
        for rank in range(length):
            # Writing every value, and then stepping past the wanted ones, spares the loop a branch.
            value = ordered[cell, rank]
            row[np.uint64(n)] = value
            n += is_used[np.uint64(years[cell, rank])] & (value == value)
        row[n:] = np.nan
        total = 0.0
        for rank in range(n):
            total += row[rank]
        ties = 0
        for rank in range(n - 1):
            ties += row[rank] == row[rank + 1]
        counts[cell] = n
        means[cell] = total / n
        if ties:
            resolutions[cell] = _smallest_step(row, n)
    return values, counts, means, resolutions


@step
def _smallest_step(row: np.ndarray, n: int) -> float:
    smallest = np.inf
    for rank in range(n - 1):
        rise = row[rank + 1] - row[rank]
        if 0 < rise < smallest:
            smallest = rise
    return smallest


@kernel
def _quantiles(values: np.ndarray, counts: np.ndarray, level: float) -> np.ndarray:
    found = np.full(len(counts), np.nan)
    for cell, n in enumerate(counts):
        if n == 0:
            continue
        place = min(max(level * (n + 1) - 1, 0.0), n - 1.0)
        # A tercile that falls on a value must equal it, although a third is not exact in binary.
        rank = int(place + 1e-9)
        found[cell] = values[cell, rank]
        if place - rank > 1e-9:
            found[cell] += (place - rank) * (values[cell, rank + 1] - values[cell, rank])
    return found


@kernel
def ensemble_crps(members: np.ndarray, counts: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The CRPS of each cell's equally likely `members` (cell, rank), of which the first `counts` are set and ascend.

    It is mean |x - y| - sum (2 i - n + 1) x_i / n², with i counting the members from 0.
    """
    scores = np.empty(len(counts))
    for cell, n in enumerate(counts):
        distance = 0.0
        spread = 0.0
        for rank in range(n):
            error = members[cell, rank] - observed[cell]
            distance += abs(error)
            spread += (2.0 * rank - n + 1.0) * error
        scores[cell] = (distance - spread / n) / n
    return scores
