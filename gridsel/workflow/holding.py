"""Where a season's fields are kept between the stages of a run, once they have been read."""

import mmap
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask.array
import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.tiles import in_memory, tasks_share_memory
from gridsel.verification.slabs import slabs_of
from gridsel.workflow.inputs import Inputs

# Fields of up to this many bytes in all stay in memory.
HELD_BYTES = 400e6


def lazy_fields(inputs: Inputs) -> list[xr.DataArray]:
    fields = (inputs.predictand, *inputs.predictors.values())
    return [data for data in fields if isinstance(data, xr.DataArray) and data.chunks]


@contextmanager
def read_once(inputs: Inputs, folder: Path) -> Iterator[Inputs]:
    """The inputs with their lazy fields read: into a cluster's memory, this process's, or else files in `folder`."""
    is_large = sum(data.nbytes for data in lazy_fields(inputs)) > HELD_BYTES
    with ExitStack() as stack:

        def read(data: Any) -> Any:
            if not isinstance(data, xr.DataArray) or not data.chunks:
                return data
            if not tasks_share_memory():
                return data.copy(deep=False, data=data.data.rechunk(_slab_chunks(data.shape))).persist()
            if not is_large:
                return data.copy(deep=False, data=in_memory(xr.Dataset({"field": data.variable}))["field"].data)
            return data.copy(deep=False, data=_through_a_file(data.data, stack, folder))

        yield Inputs(read(inputs.predictand), {name: read(data) for name, data in inputs.predictors.items()})


def _slab_chunks(shape: tuple[int, ...]) -> tuple[Any, ...]:
    if len(shape) == 1:
        return shape
    first_slab = slabs_of(shape)[0]
    chunks = [-1] * len(shape)
    chunks[len(first_slab)] = first_slab[-1].stop
    return tuple(chunks)


def _through_a_file(values: Any, stack: ExitStack, folder: Path) -> Any:
    """Files are mostly chunked by time, and the work goes by cells. Rechunking in memory would hold all the values."""
    try:
        # The file has no name, so it goes even if the run is killed.
        file = stack.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
        # A mapped file that the disk has no room for would kill the process, so the room is taken first.
        for _ in range(len(values)):
            file.write(bytes(values.nbytes // len(values)))
        file.flush()
    except OSError as error:
        raise GridselError(f"Could not write to {folder}: {error.strerror}.") from None
    stored = _Stored(file, values.shape, values.dtype)
    values.store(stored, lock=False)
    return dask.array.from_array(
        stored, _slab_chunks(values.shape), name=False, fancy=False, meta=np.empty(0, values.dtype)
    )


@dataclass(eq=False)
class _Stored:
    """An array in a file. It is mapped anew for each use, so that its pages do not stay in the process's memory."""

    file: Any
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def _mapped(self) -> np.ndarray:
        return np.ndarray(self.shape, self.dtype, mmap.mmap(self.file.fileno(), 0))

    def __getitem__(self, key: Any) -> np.ndarray:
        return self._mapped()[key].copy()

    def __setitem__(self, key: Any, values: np.ndarray) -> None:
        self._mapped()[key] = values
