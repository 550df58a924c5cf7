"""Running a job over all cells of a map, in tiles that fit the processor's cache.

There are two routes. Arrays in memory are cut into spans, and threads write straight into the results. Lazy arrays,
and any on a cluster, go through a dask graph with a task for each block. The graph could serve both, but its copies
make selection among two predictors three times as slow.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, pairwise
from math import ceil, prod
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from gridsel.sites import Sites

# Microseconds of work in a task: far above dask's overhead, and short enough to share out evenly.
_TASK_COST = 50_000
_MOST_TASKS = 512
_BLOCK_BYTES = 64e6
_TILE_VALUES = 400_000
# A tile is a multiple of this. Any number would do, but the kernels are fastest with whole blocks of 32.
_LEAST_CELLS = 32

Maps = dict[str, np.ndarray]


class Tile(NamedTuple):
    """Some cells of the map, along one axis."""

    y: np.ndarray  # the predictand, (year, cell)
    columns: list[np.ndarray]  # each predictor, as (year,) if the cells share it, and otherwise as (year, cell)
    sites: Any  # the cells' `Sites`, if the job needs them
    context: Any  # whatever was worked out beforehand, the same for all tiles

    def at(self, cells: slice | np.ndarray) -> "Tile":
        columns = [column if column.ndim == 1 else column[:, cells] for column in self.columns]
        sites = None if self.sites is None else Sites(self.sites.table[:, cells])
        return Tile(self.y[:, cells], columns, sites, self.context)


@dataclass(frozen=True)
class CellJob:
    """`fill(tile, out)` writes every value of the arrays in `out`, each (*dims, cell).

    No cell's result may depend on which other cells are in its tile.
    """

    fill: Callable[[Tile, Maps], None]
    dtypes: dict[str, type]  # of the outputs, by name
    cost: float  # rough microseconds for a cell
    width: int = 0  # how many values the job holds for a cell, where that is more than its years
    dims: dict[Any, int] = field(default_factory=dict)  # that every output has before those of the cells
    needs_sites: bool = False

    def cells_per_task(self, years: int, cells: int) -> float:
        """Enough work to outweigh dask's overhead; and a whole tile, which outweighs Python's, if there are many."""
        whole_tile = _TILE_VALUES / max(self.width, years)
        fair_share = cells / (2 * (os.cpu_count() or 1))
        return max(_TASK_COST / self.cost, min(whole_tile, fair_share), cells / _MOST_TASKS, _LEAST_CELLS)


def is_lazy(*arrays: Any) -> bool:
    return any(getattr(array, "chunks", None) is not None for array in arrays)


def one_blas_thread() -> AbstractContextManager:
    """Keep matrix products to the thread that asks for them, within the block.

    The tasks already fill every core. The library's own threads would only compete with them, and spin as they wait.
    """
    return threadpool_limits(1, user_api="blas")


def run_tasks(tasks: Sequence[Any]) -> tuple[Any, ...]:
    """The results of some dask.delayed tasks, in their order."""
    import dask

    with one_blas_thread():
        return dask.compute(*tasks)


def map_cells(job: CellJob, predictand: xr.DataArray, columns: Sequence[Any], context: Any = None) -> xr.Dataset:
    """The job's outputs as maps, which are lazy if any input is.

    The predictand is (year, *cells), and each column (year,) or (year, *cells). `context` may be a dask.delayed.
    """
    arrays = _run(job, predictand, columns, context)
    maps = _labelled(job, predictand, arrays)
    if is_lazy(predictand, *columns):
        return maps
    # On a cluster, even arrays in memory have gone into a graph.
    return maps.compute() if is_lazy(*arrays.values()) else maps


def fill_maps(job: CellJob, y: np.ndarray, columns: Sequence[np.ndarray], sites: np.ndarray, context: Any) -> Maps:
    """The job's outputs, made in this thread. `sites` is the cells' table, (4, *cells)."""
    return _in_memory(job, 1, y, sites, context, *columns)


def in_memory(result: xr.Dataset) -> xr.Dataset:
    """`result.compute()`, which would hold the chunks and the joined arrays at once, in half of the memory."""
    import dask.array

    lazy = {name: values.data for name, values in result.data_vars.items() if is_lazy(values)}
    if not lazy or not tasks_share_memory():
        return result.compute()
    arrays = {name: np.empty(values.shape, values.dtype) for name, values in lazy.items()}
    with one_blas_thread():
        dask.array.store(list(lazy.values()), list(arrays.values()), lock=False)
    return result.copy(
        data={name: arrays.get(name, values.data) for name, values in result.data_vars.items()}
    ).compute()


def _labelled(job: CellJob, predictand: xr.DataArray, maps: dict[str, Any]) -> xr.Dataset:
    dims = (*job.dims, *predictand.dims[1:])
    coords = {name: coord.variable for name, coord in predictand.coords.items() if set(coord.dims) <= set(dims)}
    return xr.Dataset({name: (dims, values) for name, values in maps.items()}, coords)


def _run(job: CellJob, predictand: xr.DataArray, columns: Sequence[Any], context: Any) -> Maps:
    y = predictand.data
    sites = Sites.table_of(predictand[0]) if job.needs_sites else None
    cells = prod(y.shape[1:])
    tasks = int(cells // job.cells_per_task(len(y), cells))
    if not is_lazy(y, *columns) and (tasks < 2 or tasks_share_memory()):
        return _in_memory(job, tasks, y, sites, context, *columns)
    return _as_graph(job, y, columns, sites, context)


def tasks_share_memory() -> bool:
    """Whether dask's tasks run in this process, where they can write straight into the results."""
    import dask.base
    import dask.local
    import dask.threaded

    return dask.base.get_scheduler() in (None, dask.threaded.get, dask.local.get_sync)


def _in_memory(job: CellJob, tasks: int, y: np.ndarray, sites: Any, context: Any, *columns: np.ndarray) -> Maps:
    years = len(y)
    whole = Tile(
        y=y.reshape(years, -1),
        columns=[column if column.ndim == 1 else column.reshape(years, -1) for column in columns],
        sites=None if sites is None else Sites(sites.reshape(len(sites), -1)),
        context=context,
    )
    cells = whole.y.shape[1]
    leading_shape = tuple(job.dims.values())
    maps: Maps = {name: np.empty((*leading_shape, cells), dtype) for name, dtype in job.dtypes.items()}
    if tasks < 2:
        _fill_span(job, whole, maps, 0, cells)
    else:
        import dask

        # An even number of tasks keeps two cores busy to the end.
        edges = np.linspace(0, cells, 2 * ceil(tasks / 2) + 1).astype(int)
        spans = [dask.delayed(partial(_fill_span, job, whole, maps, *span))() for span in pairwise(edges)]
        run_tasks(spans)
    return {name: values.reshape(leading_shape + y.shape[1:]) for name, values in maps.items()}


def _fill_span(job: CellJob, whole: Tile, maps: Maps, start: int, stop: int) -> None:
    """Fills the maps from cell `start` up to `stop`, a tile at a time."""
    fields = 1 + sum(column.ndim == 2 for column in whole.columns)
    values_per_cell = max(job.width, len(whole.y) * fields)
    tiles = ceil((stop - start) * values_per_cell / _TILE_VALUES)
    tile_cells = _LEAST_CELLS * ceil((stop - start) / tiles / _LEAST_CELLS)
    for first in range(start, stop, tile_cells):
        cells = slice(first, min(first + tile_cells, stop))
        job.fill(whole.at(cells), {name: values[..., cells] for name, values in maps.items()})


class _Argument(NamedTuple):
    """One argument of the function of a block, as dask's blockwise takes it."""

    value: Any
    axes: tuple[int, ...] | None = None  # without them, every block gets the whole value


def _as_graph(job: CellJob, y: Any, columns: Sequence[Any], sites: np.ndarray | None, context: Any) -> Maps:
    import dask.array

    cell_chunks = _block_chunks(job, y, columns)
    year_axis = 0
    cell_axes = tuple(range(1, y.ndim))

    def in_blocks(values: Any, leading_axis: int = year_axis) -> _Argument:
        return _Argument(dask.array.asarray(values).rechunk((-1, *cell_chunks)), (leading_axis, *cell_axes))

    if not dask.is_dask_collection(context):
        context = dask.delayed(context, traverse=False)
    arguments = [
        in_blocks(y),
        _Argument(None) if sites is None else in_blocks(sites, leading_axis=-1),
        _Argument(context),
        *(in_blocks(column) if column.ndim > 1 else _Argument(column) for column in columns),
    ]
    # Each block is one task already.
    run_block = partial(_in_memory, job, 1)
    blocks = dask.array.blockwise(
        run_block, cell_axes, *chain(*arguments), concatenate=True, meta=_meta(cell_axes, object), token="cells"
    )

    new_axes = dict(enumerate(job.dims.values(), start=y.ndim))
    axes = (*new_axes, *cell_axes)
    return {
        name: dask.array.blockwise(
            getitem, axes, blocks, cell_axes, name, None, new_axes=new_axes, meta=_meta(axes, dtype)
        )
        for name, dtype in job.dtypes.items()
    }


def _meta(axes: tuple[int, ...], dtype: type) -> np.ndarray:
    return np.empty((0,) * len(axes), dtype)


def _block_chunks(job: CellJob, y: Any, columns: Sequence[Any]) -> tuple[tuple[int, ...], ...]:
    """The user's chunks of the cells, cut along their leading axes until each suits one task."""
    import dask.array

    fields = [y, *(column for column in columns if column.ndim > 1)]
    values_per_cell = len(y) * len(fields) + len(job.dtypes) * prod(job.dims.values())
    most_cells = min(_BLOCK_BYTES / (8 * values_per_cell), job.cells_per_task(len(y), prod(y.shape[1:])))
    first_lazy = next((values for values in fields if is_lazy(values)), y)
    chunks = list(dask.array.asarray(first_lazy).chunks[1:])
    for axis, sizes in enumerate(chunks):
        cells_across = prod(max(other) for place, other in enumerate(chunks) if place != axis)
        longest = max(1, int(most_cells / cells_across))
        pieces = [np.array_split(range(size), ceil(size / longest)) for size in sizes if size > 0]
        chunks[axis] = tuple(len(part) for parts in pieces for part in parts)
    return tuple(chunks)
