"""Each cell's sample: which years it has, whether it can be fitted, and its layout for the kernels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel, step
from gridsel.kernels.lanes import WIDTH, get, if_less, put, root
from gridsel.kernels.tolerances import CONSTANT


class Blocks(NamedTuple):
    """Cells in blocks of `WIDTH`, as the kernels take them. Rows past `years` are points to predict at, with y = 0."""

    y: np.ndarray  # (block, year, lane): zero mean and unit sum of squares in each cell, NaN in gaps
    shared: np.ndarray  # (predictor, year); the rows of local predictors are not read
    local: np.ndarray  # (block, local predictor, year, lane)
    slot: np.ndarray  # (predictor,): its place in `local`, or -1
    years: int


@dataclass(frozen=True)
class Group:
    """Cells that take one path through the kernels."""

    cells: np.ndarray  # their places in the sample
    n: np.ndarray  # their counts of years
    blocks: Blocks
    alike: bool  # no gaps and no local predictors, so that all have the same design matrix

    def work(self, *shape: int) -> np.ndarray:
        """A work array for what depends on the predictors alone."""
        return np.zeros(shape) if self.alike else lane_array(*shape)

    def by_cell(self, values: np.ndarray) -> np.ndarray:
        """(block, ..., lane) as (..., cell)."""
        return np.moveaxis(values, 0, -2).reshape(*values.shape[1:-1], -1)[..., : len(self.cells)]


@dataclass(frozen=True)
class Sample:
    """The predictand and predictors of some cells. A year counts at a cell if all of them are present.

    The predictors may have more rows than there are years: those are points to predict at.
    """

    y: np.ndarray  # (year, cell), C-ordered float64
    shared: np.ndarray  # (predictor, year), complete
    local: np.ndarray  # (local predictor, year, cell)
    slot: np.ndarray
    years: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray, columns: list[np.ndarray], years: np.ndarray) -> "Sample":
        """From a predictand (year, cell) and predictors, each (year,) or (year, cell)."""
        is_local = np.array([column.ndim == 2 for column in columns], bool)
        rows = len(columns[0]) if columns else len(y)
        shared, local = np.zeros((len(columns), rows)), np.empty((is_local.sum(), rows, y.shape[1]))
        slot = np.where(is_local, np.cumsum(is_local) - 1, -1)
        for k, column in enumerate(columns):
            (local if is_local[k] else shared)[slot[k] if is_local[k] else k] = column
        if len(local):
            y = np.where(np.isfinite(local[:, : len(y)]).all(axis=0), y, np.nan)
        keep = np.isfinite(shared).all(axis=0) | (np.arange(rows) >= len(y))
        if not keep.all():
            y, years, shared, local = (
                y[keep[: len(y)]],
                years[keep[: len(y)]],
                shared.compress(keep, 1),
                local.compress(keep, 1),
            )
        return cls(np.ascontiguousarray(y, np.float64), shared, local, slot, years)

    def at(self, cells: np.ndarray) -> "Sample":
        return replace(self, y=self.y.take(cells, 1), local=self.local.take(cells, 2))

    def point(self) -> np.ndarray:
        """The predictors' last row, as (predictor, cell). Where that is a year of training, a gap reads as 0."""
        point = np.repeat(self.shared[:, -1:], self.y.shape[1], axis=1)
        last = self.local[:, -1]
        point[self.slot >= 0] = last if self.shared.shape[1] > len(self.y) else np.where(np.isfinite(last), last, 0)
        return point

    def anomalies(self) -> np.ndarray:
        """That row less each predictor's mean over the cell's own years."""
        present, years = np.isfinite(self.y), len(self.y)
        sums = self.shared[:, :years] @ present
        sums[self.slot >= 0] = np.where(present, self.local[:, :years], 0).sum(axis=1)
        return self.point() - sums / np.maximum(self.moments[0], 1)

    @cached_property
    def moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each cell's count of years, mean, and root sum of squares about it, which is zero for a constant."""
        cells = self.y.shape[1]
        n, mean, norm = _moments(self.y if cells >= WIDTH else np.pad(self.y, ((0, 0), (0, WIDTH - cells))))
        return n[:cells], mean[:cells], norm[:cells]

    def group(self, cells: np.ndarray, alike: bool = False) -> Group:
        n, mean, norm = self.moments
        y = lane_array(-(-len(cells) // WIDTH), self.shared.shape[1])
        _pack(self.y, cells, mean, norm, y)
        local = lane_array(len(y), len(self.local), y.shape[1])
        if len(self.local):
            padded = np.resize(cells, (len(y), WIDTH))
            local[:] = self.local.take(padded, 2).transpose(2, 0, 1, 3)
        return Group(cells, n[cells], Blocks(y, self.shared, local, self.slot, len(self.y)), alike)

    def groups(self, wanted: np.ndarray) -> Iterator[Group]:
        """The wanted cells, those with one design matrix first."""
        alike = (self.moments[0] == len(self.y)) & (len(self.local) == 0)
        for kind in (True, False):
            cells = np.flatnonzero(wanted & (alike == kind))
            if len(cells):
                yield self.group(cells, kind)


def lane_array(*shape: int) -> np.ndarray:
    """An unfilled array with a lane axis, aligned so that no vector straddles two cache lines."""
    size = WIDTH * prod(shape)
    memory = np.empty(size + 8)
    start = -memory.__array_interface__["data"][0] % 64 // 8
    return memory[start : start + size].reshape(*shape, WIDTH)


@kernel
def _moments(y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    years, cells = y.shape
    n, mean, norm = np.empty(cells, np.int64), np.empty(cells), np.empty(cells)
    found = np.empty((3, WIDTH))
    for block in range(0, cells, WIDTH):
        # The last block overlaps the one before, so that it is whole.
        start = min(block, cells - WIDTH)
        count, total, square = 0.0, 0.0, 0.0
        for t in range(years):
            value = get(y[t, start:])
            count += if_less(value * value, np.inf, 1.0, 0.0)
            total += if_less(value * value, np.inf, value, 0.0)
        centre = total / count
        for t in range(years):
            value = get(y[t, start:]) - centre
            square += if_less(value * value, np.inf, value * value, 0.0)
        put(count, found, 0)
        put(centre, found, 1)
        put(if_less(CONSTANT * count * centre * centre, square, root(square), 0.0), found, 2)
        for lane in range(WIDTH):
            n[start + lane], mean[start + lane], norm[start + lane] = found[0, lane], found[1, lane], found[2, lane]
    return n, mean, norm


@kernel
def _pack(y: np.ndarray, cells: np.ndarray, mean: np.ndarray, norm: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (block, year, lane). `cells` ascend. The last block's spare lanes repeat the last cell."""
    source, centre, scale = np.empty(WIDTH, np.uint64), np.empty(WIDTH), np.empty(WIDTH)
    for b in range(len(out)):
        for lane in range(WIDTH):
            cell = cells[min(b * WIDTH + lane, len(cells) - 1)]
            source[lane], centre[lane], scale[lane] = cell, mean[cell], 1.0 / norm[cell]
        # A run of neighbouring cells is loaded whole, which is much faster than gathering.
        is_run = source[WIDTH - 1] - source[0] == WIDTH - 1 and (b + 1) * WIDTH <= len(cells)
        for t in range(len(y)):
            for lane in range(0 if is_run else WIDTH):
                out[b, t, lane] = y[t, source[lane]]
            value = ((get(y[t, cells[b * WIDTH] :]) if is_run else get(out, b, t)) - get(centre)) * get(scale)
            put(if_less(value * value, np.inf, value, np.nan), out, b, t)
        for t in range(len(y), out.shape[1]):
            put(0.0, out, b, t)


@step
def load_block(
    blocks: Blocks, b: int, rows: np.ndarray, train: int, present: np.ndarray, x: np.ndarray, e: np.ndarray, same: bool
) -> None:
    """Lay out the years `rows` of block b, centred on the first `train` of them, with zeros in the gaps.

    Fills `present` (row), `x` (0, predictor, row) and `e` (0, row). A constant predictor becomes all zeros.
    `same` says that the last call had these rows, so that shared predictors are in place already.
    """
    count, total = 0.0, 0.0
    for r in range(len(rows)):
        value = get(blocks.y, b, rows[r])
        put(if_less(value, np.inf, 1.0, 0.0), present, r)
        put(if_less(value, np.inf, value, 0.0), e, 0, r)
        if r < train:
            count += get(present, r)
            total += get(e, 0, r)
    mean = total / count
    for r in range(len(rows)):
        put(get(e, 0, r) - mean * get(present, r), e, 0, r)
    for k in range(0 if same and present.ndim == 1 else len(blocks.slot)):
        for r in range(len(rows)):
            if blocks.slot[k] < 0:
                put(get(blocks.shared, k, rows[r]) * get(present, r), x, 0, k, r)
            else:
                put(if_less(0.0, get(present, r), get(blocks.local, b, blocks.slot[k], rows[r]), 0.0), x, 0, k, r)
        centre, square = 0.0, 0.0
        for r in range(train):
            centre += get(x, 0, k, r)
        centre /= count
        for r in range(len(rows)):
            anomaly = get(x, 0, k, r) - centre * get(present, r)
            put(anomaly, x, 0, k, r)
            if r < train:
                square += anomaly * anomaly
        scale = if_less(CONSTANT * count * centre * centre, square, 1.0 / root(square), 0.0)
        for r in range(len(rows)):
            put(get(x, 0, k, r) * scale, x, 0, k, r)


@step
def load_cell(blocks: Blocks, cell: int, k: int, rows: np.ndarray, out: np.ndarray) -> tuple[float, float]:
    """Put predictor k's values in the years `rows` of one cell into `out`, centred and of unit length.

    Returns the mean and the factor that was applied, which is zero for a constant.
    """
    n, slot = len(rows), blocks.slot[k]
    if slot < 0:
        for r in range(n):
            out[r] = blocks.shared[k, rows[r]]
    else:
        for r in range(n):
            out[r] = blocks.local[cell // WIDTH, slot, rows[r], cell % WIDTH]
    mean, square = 0.0, 0.0
    for r in range(n):
        mean += out[r]
    mean /= n
    for r in range(n):
        out[r] -= mean
        square += out[r] * out[r]
    scale = 1.0 / np.sqrt(square) if square > CONSTANT * n * mean * mean else 0.0
    for r in range(n):
        out[r] *= scale
    return mean, scale


@step
def load_series(blocks: Blocks, cell: int, rows: np.ndarray, out: np.ndarray) -> int:
    """Put one cell's predictand into `out` without its gaps, and its years into `rows`. Returns their count."""
    n = 0
    for t in range(blocks.years):
        out[n] = blocks.y[cell // WIDTH, t, cell % WIDTH]
        rows[n] = t
        n += out[n] == out[n]
    return n


@step
def dot(a: np.ndarray, b: np.ndarray, n: int) -> float:
    total = 0.0
    for r in range(n):
        total += a[r] * b[r]
    return total


@step
def project_out(unit: np.ndarray, vector: np.ndarray, n: int) -> float:
    """One step of modified Gram-Schmidt on the first n entries. Returns the component that was removed."""
    component = dot(unit, vector, n)
    for r in range(n):
        vector[r] -= component * unit[r]
    return component


@step
def sum_squares(vector: np.ndarray, n: int) -> float:
    return dot(vector, vector, n)
