"""The climatology of each cell in some of its years, from values that are sorted once for all folds."""

import math
from typing import Literal, NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel, step

# A quantile that is within this many ranks of a value falls on it.
_ON_A_VALUE = 1e-9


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


class SortedYears:
    """Each cell's years in the order of their values, from which any climatology follows without sorting again."""

    def __init__(self, y: np.ndarray) -> None:
        """y is (year, cell), with NaN in its gaps."""
        by_cell = np.ascontiguousarray(y.T, np.float64)
        self._years = np.argsort(by_cell, axis=1).astype(np.uint32)
        self._sorted = np.take_along_axis(by_cell, self._years, axis=1)

    def climate(self, is_used: np.ndarray) -> Climate:
        """Of the years that `is_used` (year,) marks."""
        cells = len(self._sorted)
        values = np.empty(self._sorted.shape)
        n = np.empty(cells, np.int64)
        mean = np.empty(cells)
        resolution = np.zeros(cells)
        _gather(self._sorted, self._years, is_used, values, n, mean, resolution)
        low = _quantiles(values, n, 1 / 3)
        high = _quantiles(values, n, 2 / 3)
        return Climate(values, n, mean, low, high, resolution)


@kernel
def _gather(
    ordered: np.ndarray,
    years: np.ndarray,
    is_used: np.ndarray,
    values: np.ndarray,
    counts: np.ndarray,
    means: np.ndarray,
    resolutions: np.ndarray,
) -> None:
    """Fill those fields of a `Climate`, from the `ordered` values (cell, rank) whose `years` are used."""
    cells, length = ordered.shape
    for cell in range(cells):
        row = values[cell]
        n = 0
        for rank in range(length):
            # Writing every value, and then stepping past the wanted ones, spares the loop a branch.
            # With half of the years in use, an `if` makes this loop seven times slower.
            value = ordered[cell, rank]
            row[np.uint64(n)] = value
            is_wanted = is_used[years[cell, rank]] & (not math.isnan(value))
            n += is_wanted
        for rank in range(n, length):
            row[rank] = np.nan

        total = 0.0
        for rank in range(n):
            total += row[rank]
        ties = 0
        for rank in range(n - 1):
            if row[rank] == row[rank + 1]:
                ties += 1
        counts[cell] = n
        means[cell] = total / n
        if ties > 0:
            resolutions[cell] = _smallest_step(row, n)


@step
def _smallest_step(row: np.ndarray, n: int) -> float:
    """The least difference between unequal neighbours among the first n values, or infinity if all are equal."""
    smallest = np.inf
    for rank in range(n - 1):
        rise = row[rank + 1] - row[rank]
        if 0 < rise < smallest:
            smallest = rise
    return smallest


@kernel
def _quantiles(values: np.ndarray, counts: np.ndarray, level: float) -> np.ndarray:
    """Each cell's quantile, on the straight line between the two values whose levels enclose this one."""
    quantiles = np.empty(len(counts))
    for cell, n in enumerate(counts):
        if n == 0:
            quantiles[cell] = np.nan
            continue
        place = min(max(level * (n + 1) - 1, 0.0), n - 1.0)
        # A tercile that falls on a value must equal it, although a third is not exact in binary.
        rank = int(place + _ON_A_VALUE)
        along = place - rank
        quantiles[cell] = values[cell, rank]
        if along > _ON_A_VALUE:
            quantiles[cell] += along * (values[cell, rank + 1] - values[cell, rank])
    return quantiles


@kernel
def sums_of_first(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The sum of each cell's first `counts` values (cell, rank). numpy.nansum takes ten times as long."""
    sums = np.empty(len(counts))
    for cell, n in enumerate(counts):
        total = 0.0
        for rank in range(n):
            total += values[cell, rank]
        sums[cell] = total
    return sums


def square_roots(amounts: np.ndarray) -> np.ndarray:
    """numpy.sqrt(amounts.clip(0)), in a third of the time."""
    order: Literal["C", "F"] = "F" if amounts.flags.f_contiguous else "C"
    return _square_roots(amounts.ravel(order)).reshape(amounts.shape, order=order)


@kernel
def _square_roots(amounts: np.ndarray) -> np.ndarray:
    roots = np.empty(len(amounts))
    for place in range(len(amounts)):
        roots[place] = math.sqrt(0.0 if amounts[place] < 0.0 else amounts[place])
    return roots


@kernel
def ensemble_crps(members: np.ndarray, counts: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The CRPS of each cell's equally likely `members` (cell, rank), of which the first `counts` are set and ascend.

    With e = x - y, and i counting the members from 0, it is 2 / n times the sum of max(e, 0) - e (i + 1/2) / n.
    """
    scores = np.empty(len(counts))
    middles = np.arange(members.shape[1]) + 0.5
    for cell in range(len(counts)):
        n = counts[cell]
        observation = observed[cell]
        excess = 0.0
        by_rank = 0.0
        for rank in range(n):
            error = members[cell, rank] - observation
            excess += max(error, 0.0)
            by_rank += error * middles[rank]
        scores[cell] = 2.0 * (excess - by_rank / n) / n
    return scores


@kernel
def memories(y: np.ndarray, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each cell of y (year, cell): its correlation with last year's value, and its counts of years and of pairs.

    The mean squared change from one year to the next is 2 (1 - r) times the variance. Measuring from an `origin`
    among the cell's values keeps the variance's digits.
    """
    years, cells = y.shape
    n, total, squares, pairs, changes = np.zeros((5, cells))
    for t in range(years):
        for cell in range(cells):
            value = y[t, cell] - origin[cell]
            n[cell] += 0.0 if math.isnan(value) else 1.0
            total[cell] += 0.0 if math.isnan(value) else value
            squares[cell] += 0.0 if math.isnan(value) else value * value
        for cell in range(cells if t > 0 else 0):
            change = y[t, cell] - y[t - 1, cell]
            pairs[cell] += 0.0 if math.isnan(change) else 1.0
            changes[cell] += 0.0 if math.isnan(change) else change * change
    variance = squares / n - (total / n) ** 2
    return 1.0 - changes / pairs / (2.0 * variance), n, pairs
