"""Running a function of some cells over all cells, in tiles that fit the processor's cache and on dask's workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr

from gridsel.analysis.pairing import Paired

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

    def on(self, y: np.ndarray, columns: Sequence[np.ndarray], *extras: Any) -> dict[str, np.ndarray]:
        years, cells = y.shape
        held = max(self.width * 3 // 2, years * (1 + sum(column.ndim == 2 for column in columns)))
        tile = max(32, _TILE_VALUES // held // 32 * 32)
        results: dict[str, np.ndarray] = {
            name: np.empty((*out.dims.values(), cells), out.dtype) for name, out in self.outputs.items()
        }
        sums: dict[str, Any] = dict.fromkeys(self.totals, 0)
        for start in range(0, cells, tile):
            part = slice(start, start + tile)
            found = self.function(y[:, part], _cut(columns, part), *extras)
            for name, result in results.items():
                result[..., part] = found[name]
            sums = {name: sums[name] + found[name] for name in sums}
        return results | sums


def _cut(columns: Sequence[np.ndarray], part: slice) -> list[np.ndarray]:
    return [column if column.ndim == 1 else column[:, part] for column in columns]


def is_lazy(paired: Paired) -> bool:
    return any(v.chunks is not None for v in [paired.predictand.variable, *(c.values for c in paired.columns.values())])


def map_cells(job: CellJob, paired: Paired, *extras: Any) -> xr.Dataset:
    """The job's outputs as maps, which are lazy if any input is. `extras` may be dask.delayed objects.

    A job with totals is computed at once, and they become attributes.
    """
    predictand = paired.predictand
    columns = [column.values.data for column in paired.columns.values()]
    run = _lazily if is_lazy(paired) else _now
    arrays = run(job, predictand.data, columns, extras)
    if job.totals:
        import dask

        (arrays,) = dask.compute(arrays)
    cells = predictand.dims[1:]
    variables = {name: ((*out.dims, *cells), arrays[name], out.attrs) for name, out in job.outputs.items()}
    used = {dim for out in job.outputs.values() for dim in out.dims} | set(cells)
    return xr.Dataset(variables, {name: c.variable for name, c in predictand.coords.items() if set(c.dims) <= used}, {name: arrays[name] for name in job.totals})


def _on_chunk(job: CellJob, y: np.ndarray, *rest: Any, count: int) -> dict[str, np.ndarray]:
    columns = [column if column.ndim == 1 else column.reshape(len(y), -1) for column in rest[:count]]
    results = job.on(y.reshape(len(y), -1), columns, *rest[count:])
    return _shaped(job, results, y.shape[1:])


def _shaped(job: CellJob, results: dict[str, np.ndarray], shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    return results | {name: results[name].reshape(results[name].shape[:-1] + shape) for name in job.outputs}


def _total(pieces: Any, name: str) -> np.ndarray:
    return sum(piece[name] for piece in pieces)


def _now(job: CellJob, y: np.ndarray, columns: list[np.ndarray], extras: Sequence[Any]) -> dict[str, np.ndarray]:
    cells = y[0].size
    tasks = min(int(cells * job.cost / _TASK), cells // 32, _MOST_TASKS)
    if tasks < 2:
        return _on_chunk(job, y, *columns, *extras, count=len(columns))
    import dask

    flat = [column if column.ndim == 1 else column.reshape(len(y), -1) for column in (y, *columns)]
    parts = (_cut(flat, slice(*ends)) for ends in pairwise(np.linspace(0, cells, tasks + tasks % 2 + 1).astype(int)))
    done = dask.compute(*(dask.delayed(job.on)(part[0], part[1:], *extras) for part in parts))
    joined = {name: np.concatenate([piece[name] for piece in done], axis=-1) for name in job.outputs}
    return _shaped(job, joined | {name: _total(done, name) for name in job.totals}, y.shape[1:])


def _lazily(job: CellJob, y: Any, columns: list[Any], extras: Sequence[Any]) -> dict[str, Any]:
    import dask.array

    fields = [y, *(column for column in columns if column.ndim > 1)]
    lazy = next(array for array in fields if isinstance(array, dask.array.Array))
    cells = int(np.prod(y.shape[1:]))
    values = len(y) * len(fields) + sum(int(np.prod(list(out.dims.values()))) for out in job.outputs.values())
    most = min(_CHUNK_BYTES / (8 * values), max(_TASK / job.cost, cells / _MOST_TASKS, 32))
    chunks = ((len(y),), *_split(lazy.chunks[1:], most))
    axes = tuple(range(y.ndim))
    arguments: list[Any] = [job, None]
    for array in (y, *columns):
        is_field = array is y or array.ndim > 1
        arguments += [dask.array.asarray(array).rechunk(chunks), axes] if is_field else [array, None]
    for extra in extras:
        arguments += [extra, None]
    meta = np.empty((0,) * (y.ndim - 1), object)
    done = dask.array.blockwise(_on_chunk, axes[1:], *arguments, concatenate=True, meta=meta, count=len(columns))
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
