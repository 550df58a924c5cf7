"""Each cell's sample: which years it has, whether it can be fitted, and its layout for the kernels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel
from gridsel.kernels.lanes import WIDTH, get, if_finite, if_less, lane_array, put, root
from gridsel.kernels.rules import with_further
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
    # Each predictor has one column at its own place. A factor may have further ones, which come after all of those.
    further: tuple[int, ...] = ()  # for each such column, the place of its factor

    @classmethod
    def of(
        cls, y: np.ndarray, columns: Sequence[np.ndarray], years: np.ndarray, further: tuple[int, ...] = ()
    ) -> "Sample":
        """From a predictand (year, cell) and columns, each (row,) or (row, cell)."""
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
        return cls(np.ascontiguousarray(y, np.float64), shared, local, slot, years, further)

    @property
    def cell_count(self) -> int:
        return self.y.shape[1]

    @property
    def column_count(self) -> int:
        return len(self.slot)

    @property
    def predictor_count(self) -> int:
        return len(self.slot) - len(self.further)

    @property
    def owners(self) -> list[int]:
        """For each column, the place of its predictor."""
        return [*range(self.predictor_count), *self.further]

    def predictor_masks(self, masks: np.ndarray) -> np.ndarray:
        """From masks of columns to masks of predictors. -1 stays."""
        if not self.further:
            return masks
        return np.where(masks < 0, -1, masks & (1 << self.predictor_count) - 1)

    def column_masks(self, masks: np.ndarray) -> np.ndarray:
        """The reverse."""
        return with_further(masks, self.owners) if self.further else masks

    def by_predictor(self, parts: np.ndarray) -> np.ndarray:
        """Values (column, ...) as (predictor, ...), with those of each factor summed."""
        sums = parts[: self.predictor_count].copy()
        for place, part in zip(self.further, parts[self.predictor_count :], strict=True):
            sums[place] += part
        return sums

    def with_columns(self, columns: Sequence[np.ndarray]) -> "Sample":
        """With other values in the same columns."""
        return Sample.of(self.y, columns, self.years, self.further)

    @cached_property
    def moments(self) -> Moments:
        cells = self.cell_count
        whole_block = self.y if cells >= WIDTH else np.pad(self.y, ((0, 0), (0, WIDTH - cells)))
        padded_cells = whole_block.shape[1]
        n = np.empty(padded_cells, np.int64)
        mean = np.empty(padded_cells)
        norm = np.empty(padded_cells)
        _moments(whole_block, np.empty(WIDTH), n, mean, norm)
        return Moments(n[:cells], mean[:cells], norm[:cells])

    def at(self, cells: np.ndarray) -> "Sample":
        """The sample of some of its cells, whose places ascend."""
        if len(cells) == self.cell_count:
            return self
        return self.taking(cells)

    def taking(self, cells: np.ndarray) -> "Sample":
        """The same for any places, which may repeat."""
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
        blocks = (len(cells) + WIDTH - 1) // WIDTH
        rows = self.shared.shape[1]
        y = lane_array(blocks, rows)
        _pack(self.y, cells, self.moments.mean, self.moments.norm, y)
        local = lane_array(blocks, len(self.local), rows)
        if len(self.local):
            padded_cells = np.resize(cells, (blocks, WIDTH))
            local[:] = self.local.take(padded_cells, axis=2).transpose(2, 0, 1, 3)
        n = self.moments.n[cells]
        alike = bool(self._is_alike(n).all())
        return Group(cells, n, Blocks(y, self.shared, local, self.slot, len(self.y)), alike)

    def _is_alike(self, n: np.ndarray) -> np.ndarray:
        if len(self.local):
            return np.zeros(len(n), bool)
        return n == len(self.y)


@kernel
def _moments(y: np.ndarray, lane_counts: np.ndarray, n: np.ndarray, mean: np.ndarray, norm: np.ndarray) -> None:
    """Fill the fields of `Moments`, each (cell,), from y (year, cell), which has at least one block of cells.

    A value whose square is not finite is a gap. `lane_counts` (lane,) is a work array.
    """
    years, cells = y.shape
    for first_cell in range(0, cells, WIDTH):
        # The last block overlaps the one before, so that it is whole.
        start = min(first_cell, cells - WIDTH)
        count = 0.0
        total = 0.0
        for t in range(years):
            value = get(y[t, start:])
            count += if_finite(value * value, 1.0, 0.0)
            total += if_finite(value * value, value, 0.0)
        centre = total / count

        squares = 0.0
        for t in range(years):
            anomaly = get(y[t, start:]) - centre
            square = anomaly * anomaly
            squares += if_finite(square, square, 0.0)
        rounding = CONSTANT * count * centre * centre

        put(centre, mean[start:])
        put(if_less(rounding, squares, root(squares), 0.0), norm[start:])
        put(count, lane_counts)
        for lane in range(WIDTH):
            n[start + lane] = lane_counts[lane]


@kernel
def _pack(y: np.ndarray, cells: np.ndarray, mean: np.ndarray, norm: np.ndarray, packed: np.ndarray) -> None:
    """Fill `packed` (block, row, lane) with (y - mean) / norm at some `cells` of y (year, cell), as `Blocks` has it.

    `cells` ascend. The last block's spare lanes repeat the last cell.
    """
    cell_of_lane = np.empty(WIDTH, np.uint64)
    centre = np.empty(WIDTH)
    scale = np.empty(WIDTH)
    for b in range(len(packed)):
        for lane in range(WIDTH):
            cell = cells[min(b * WIDTH + lane, len(cells) - 1)]
            cell_of_lane[lane] = cell
            centre[lane] = mean[cell]
            scale[lane] = 1.0 / norm[cell]

        # A run of neighbouring cells is loaded whole, which is much faster than gathering.
        is_full = (b + 1) * WIDTH <= len(cells)
        is_run = is_full and cell_of_lane[WIDTH - 1] - cell_of_lane[0] == WIDTH - 1
        first_cell = cells[b * WIDTH]
        for t in range(len(y)):
            if is_run:
                value = get(y[t, first_cell:])
            else:
                for lane in range(WIDTH):
                    packed[b, t, lane] = y[t, cell_of_lane[lane]]
                value = get(packed, b, t)
            standardised = (value - get(centre)) * get(scale)
            put(if_finite(standardised * standardised, standardised, np.nan), packed, b, t)
        for point in range(len(y), packed.shape[1]):
            put(0.0, packed, b, point)
