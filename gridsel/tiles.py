"""Running a function of some cells over all cells, in tiles that fit the processor's cache and on dask's workers."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np
import xarray as xr

from gridsel.inputs.pairing import Paired

# Microseconds of work in a task: far above dask's overhead, and short enough to share out evenly.
_TASK = 50_000
_MOST_TASKS = 512
_CHUNK_BYTES = 64e6
_TILE_VALUES = 400_000


@dataclass(frozen=True)
class Output:
    dtype: type
    dims: dict[Any, int] = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class CellJob:
    """`function(y, columns, *extras)` takes y (year, cell) and each predictor as (year,) or (year, cell).

    It returns an array (*dims, cell) for each output. No cell's result may depend on the other cells given.
    """

    function: Callable[..., dict[str, np.ndarray]]
    outputs: dict[str, Output]
    cost: float  # rough microseconds for a cell
    width: int = 0  # values that the function holds for a cell, where that is more than its years
    totals: tuple[str, ...] = ()  # further results, which have no cell axis and are summed over all cells
    in_place: bool = False  # for large outputs: the function fills the arrays that it is given as `out`

    def task_cells(self, shape: tuple[int, ...]) -> float:
        """Enough work to outweigh dask's overhead; and a whole tile, which outweighs Python's, if there are many."""
        cells, tile = prod(shape[1:]), _TILE_VALUES / max(self.width, shape[0])
        return max(_TASK / self.cost, min(tile, cells / (2 * (os.cpu_count() or 1))), cells / _MOST_TASKS, 32)

    def empty(self, cells: int) -> dict[str, np.ndarray]:
        return {name: np.empty((*out.dims.values(), cells), out.dtype) for name, out in self.outputs.items()}

    def fill(
        self, results: dict[str, np.ndarray], span: range, fields: Sequence[np.ndarray], *extras: Any
    ) -> dict[str, Any]:
        """Fill the results of the cells in `span`, and return their totals. `fields` are y and then the columns."""
        held = max(self.width, len(fields[0]) * sum(field.ndim == 2 for field in fields))
        tiles = -(-len(span) * held // _TILE_VALUES)
        tile, sums = -(-len(span) // (32 * tiles)) * 32, dict.fromkeys(self.totals, 0)
        for start in span[::tile]:
            part = slice(start, min(start + tile, span.stop))
            y, *columns = (field if field.ndim == 1 else field[:, part] for field in fields)
            out = {name: result[..., part] for name, result in results.items()}
            found = self.function(y, columns, *extras, **({"out": out} if self.in_place else {}))
            for name in () if self.in_place else out:
                out[name][...] = found[name]
            sums = {name: sums[name] + found[name] for name in sums}
        return sums


def is_lazy(paired: Paired) -> bool:
    return any(v.chunks is not None for v in [paired.predictand.variable, *(c.values for c in paired.columns.values())])


def map_cells(job: CellJob, paired: Paired, *extras: Any) -> xr.Dataset:
    """The job's outputs as maps, which are lazy if any input is. `extras` may be dask.delayed objects.

    A job with totals is computed at once, and they become attributes.
    """
    predictand = paired.predictand
    columns = [column.values.data for column in paired.columns.values()]
    tasks = int(predictand[0].size // job.task_cells(predictand.shape))
    if not is_lazy(paired) and (tasks < 2 or _shares_memory()):
        arrays = _in_memory(job, predictand.data, *columns, *extras, count=len(columns), tasks=tasks)
    else:
        import dask

        arrays = _lazily(job, predictand.data, columns, extras)
        if job.totals or not is_lazy(paired):
            (arrays,) = dask.compute(arrays)
    cells = predictand.dims[1:]
    variables = {name: ((*out.dims, *cells), arrays[name], out.attrs) for name, out in job.outputs.items()}
    used = {dim for out in job.outputs.values() for dim in out.dims} | set(cells)
    return xr.Dataset(
        variables,
        {name: c.variable for name, c in predictand.coords.items() if set(c.dims) <= used},
        {name: arrays[name] for name in job.totals},
    )


def _shares_memory() -> bool:
    """Whether dask's tasks run in this process, where they can write straight into the results."""
    import dask.base
    import dask.local
    import dask.threaded

    return dask.base.get_scheduler() in (None, dask.threaded.get, dask.local.get_sync)


def _in_memory(job: CellJob, y: np.ndarray, *rest: Any, count: int, tasks: int = 1) -> dict[str, np.ndarray]:
    """`rest` is `count` columns, and then the extras."""
    fields = [y.reshape(len(y), -1), *(c if c.ndim == 1 else c.reshape(len(y), -1) for c in rest[:count])]
    cells = fields[0].shape[1]
    results = job.empty(cells)
    if tasks < 2:
        sums = [job.fill(results, range(cells), fields, *rest[count:])]
    else:
        import dask

        # An even number of tasks keeps two cores busy to the end.
        spans = pairwise(np.linspace(0, cells, tasks + tasks % 2 + 1).astype(int))
        sums = dask.compute(
            *(dask.delayed(partial(job.fill, results, range(*s), fields, *rest[count:]))() for s in spans)
        )
    maps = {name: result.reshape(result.shape[:-1] + y.shape[1:]) for name, result in results.items()}
    return maps | {name: _total(sums, name) for name in job.totals}


def _total(pieces: Any, name: str) -> Any:
    return sum(piece[name] for piece in pieces)


def _lazily(job: CellJob, y: Any, columns: list[Any], extras: Sequence[Any]) -> dict[str, Any]:
    import dask.array

    fields = [y, *(column for column in columns if column.ndim > 1)]
    lazy = dask.array.asarray(next((array for array in fields if isinstance(array, dask.array.Array)), y))
    values = len(y) * len(fields) + sum(int(np.prod(list(out.dims.values()))) for out in job.outputs.values())
    most = min(_CHUNK_BYTES / (8 * values), job.task_cells(y.shape))
    chunks = ((len(y),), *_split(lazy.chunks[1:], most))
    axes = tuple(range(y.ndim))
    arguments: list[Any] = [job, None]
    for array in (y, *columns):
        is_field = array is y or array.ndim > 1
        arguments += [dask.array.asarray(array).rechunk(chunks), axes] if is_field else [array, None]
    for extra in extras:
        arguments += [extra, None]
    meta = np.empty((0,) * (y.ndim - 1), object)
    done = dask.array.blockwise(_in_memory, axes[1:], *arguments, concatenate=True, meta=meta, count=len(columns))
    pieces = list(done.to_delayed(optimize_graph=False).flat) if job.totals else []
    arrays = {name: dask.delayed(_total)(pieces, name) for name in job.totals}
    for name, out in job.outputs.items():
        new = {y.ndim + k: size for k, size in enumerate(out.dims.values())}
        meta = np.empty((0,) * (len(new) + y.ndim - 1), out.dtype)
        arrays[name] = dask.array.blockwise(
            _take, (*new, *axes[1:]), done, axes[1:], name, None, new_axes=new, meta=meta
        )
    return arrays


def _take(results: dict[str, np.ndarray], name: str) -> np.ndarray:
    return results[name]


def _split(chunks: tuple[tuple[int, ...], ...], most: float) -> tuple[tuple[int, ...], ...]:
    """The user's chunks, cut along their leading axes until none has more than `most` cells."""
    result = list(chunks)
    for axis, sizes in enumerate(chunks):
        across = np.prod([max(other) for k, other in enumerate(result) if k != axis])
        step = max(1, int(most / across))
        result[axis] = tuple(len(part) for size in sizes for part in np.array_split(range(size), -(-size // step) or 1))
    return tuple(result)
