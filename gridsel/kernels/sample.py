"""Each cell's sample: which years it has, whether it can be fitted, and its layout for the kernels."""

from collections.abc import Iterator, Sequence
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


class Moments(NamedTuple):
    """Of the predictand at each cell."""

    n: np.ndarray  # the count of years
    mean: np.ndarray
    norm: np.ndarray  # the root sum of squares about the mean, which is zero for a constant


@dataclass(frozen=True)
class Sample:
    """The predictand and predictors of some cells. A year counts at a cell if all of them are present.

    The predictors may have more rows than there are years. Those are points to predict at, such as a forecast's year.
    Outside the kernels, read the predictors through the methods, and not from `shared`, `local` and `slot`.
    """

    y: np.ndarray  # (year, cell), C-ordered float64, with NaN in its gaps
    shared: np.ndarray  # (predictor, row), complete; the rows of local predictors hold zeros
    local: np.ndarray  # (local predictor, row, cell)
    slot: np.ndarray  # (predictor,): its place in `local`, or -1
    years: np.ndarray  # the calendar years of y

    @classmethod
    def of(cls, y: np.ndarray, columns: Sequence[np.ndarray], years: np.ndarray) -> "Sample":
        """From a predictand (year, cell) and predictors, each (row,) or (row, cell)."""
        is_local = np.array([column.ndim == 2 for column in columns], bool)
        slot = np.where(is_local, np.cumsum(is_local) - 1, -1)
        rows = len(columns[0]) if columns else len(y)
        shared = np.zeros((len(columns), rows))
        local = np.empty((is_local.sum(), rows, y.shape[1]))
        for place, column in enumerate(columns):
            if is_local[place]:
                local[slot[place]] = column
            else:
                shared[place] = column
        if len(local):
            y = np.where(np.isfinite(local[:, : len(y)]).all(axis=0), y, np.nan)
        # A year without some shared predictor is lost to every cell.
        is_point = np.arange(rows) >= len(y)
        is_kept = np.isfinite(shared).all(axis=0) | is_point
        if not is_kept.all():
            years = years[is_kept[: len(y)]]
            y = y[is_kept[: len(y)]]
            shared = shared.compress(is_kept, axis=1)
            local = local.compress(is_kept, axis=1)
        return cls(np.ascontiguousarray(y, np.float64), shared, local, slot, years)

    @property
    def cell_count(self) -> int:
        return self.y.shape[1]

    @property
    def predictor_count(self) -> int:
        return len(self.slot)

    @cached_property
    def moments(self) -> Moments:
        cells = self.cell_count
        whole_block = self.y if cells >= WIDTH else np.pad(self.y, ((0, 0), (0, WIDTH - cells)))
        n, mean, norm = _moments(whole_block)
        return Moments(n[:cells], mean[:cells], norm[:cells])

    def at(self, cells: np.ndarray) -> "Sample":
        """The sample of some of its cells, whose places ascend."""
        if len(cells) == self.cell_count:
            return self
        return replace(self, y=self.y.take(cells, axis=1), local=self.local.take(cells, axis=2))

    def columns(self) -> list[np.ndarray]:
        """Each predictor, as (row,) if the cells share it, and otherwise as (row, cell)."""
        return [self.shared[place] if slot < 0 else self.local[slot] for place, slot in enumerate(self.slot)]

    def point(self) -> np.ndarray:
        """The predictors' last row, as (predictor, cell). Where that is a year of training, a gap reads as 0."""
        point = np.repeat(self.shared[:, -1:], self.cell_count, axis=1)
        last = self.local[:, -1]
        if self.shared.shape[1] == len(self.y):
            last = np.where(np.isfinite(last), last, 0)
        point[self.slot >= 0] = last
        return point

    def lacks_point(self) -> np.ndarray:
        """Marks the cells at which a local predictor is missing in the last row."""
        return ~np.isfinite(self.local[:, -1]).all(axis=0)

    def predictor_means(self) -> np.ndarray:
        """Each predictor's mean over each cell's own years, as (predictor, cell)."""
        is_present = np.isfinite(self.y)
        years = len(self.y)
        sums = self.shared[:, :years] @ is_present
        sums[self.slot >= 0] = np.where(is_present, self.local[:, :years], 0).sum(axis=1)
        return sums / np.maximum(self.moments.n, 1)

    def anomalies(self) -> np.ndarray:
        """The predictors' last row less their means, as (predictor, cell)."""
        return self.point() - self.predictor_means()

    def combination(self, slopes: np.ndarray) -> np.ndarray:
        """The sum of the predictors times their `slopes` (predictor, cell), as (row, cell)."""
        return self.shared.T @ slopes + np.einsum("krc,kc->rc", self.local, slopes[self.slot >= 0])

    def with_steps(self) -> tuple["Sample", np.ndarray]:
        """The sample with one more point for each predictor, and the steps that lead there, as (predictor, cell).

        Each new point is the last row with that one predictor moved by about its own size.
        """
        rows = self.shared.shape[1]
        repeating_last = np.minimum(np.arange(rows + self.predictor_count), rows - 1)
        stepped = replace(self, shared=self.shared.take(repeating_last, 1), local=self.local.take(repeating_last, 1))
        steps = np.empty((self.predictor_count, self.cell_count))
        for place, column in enumerate(stepped.columns()):
            step = np.fmax.reduce(np.abs(column), axis=0) + 1e-300
            column[rows + place] += step
            steps[place] = step
        return stepped, steps

    def split(self, is_wanted: np.ndarray) -> Iterator[np.ndarray]:
        """The places of the wanted cells that share one design matrix, and then of the others, if there are any."""
        is_alike = self._is_alike(self.moments.n)
        for is_member in (is_wanted & is_alike, is_wanted & ~is_alike):
            cells = np.flatnonzero(is_member)
            if len(cells):
                yield cells

    def group(self, cells: np.ndarray | None = None) -> Group:
        """Some cells, or by default all, laid out for the kernels. Those of one `split` take the fastest path."""
        if cells is None:
            cells = np.arange(self.cell_count)
        blocks = -(-len(cells) // WIDTH)
        rows = self.shared.shape[1]
        y = lane_array(blocks, rows)
        _pack(self.y, cells, self.moments.mean, self.moments.norm, y)
        local = lane_array(blocks, len(self.local), rows)
        if len(self.local):
            padded_cells = np.resize(cells, (blocks, WIDTH))
            local[:] = self.local.take(padded_cells, axis=2).transpose(2, 0, 1, 3)
        n = self.moments.n[cells]
        return Group(cells, n, Blocks(y, self.shared, local, self.slot, len(self.y)), bool(self._is_alike(n).all()))

    def _is_alike(self, n: np.ndarray) -> np.ndarray:
        if len(self.local):
            return np.zeros(len(n), bool)
        return n == len(self.y)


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
