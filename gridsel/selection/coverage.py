"""Where the data are, before anything is fitted."""

from functools import partial

import numpy as np
import xarray as xr

from gridsel.inputs.pairing import Paired
from gridsel.kernels.sample import Sample
from gridsel.selection.candidates import Candidates
from gridsel.tiles import CellJob, Maps, Tile


def coverage(paired: Paired, candidates: Candidates) -> xr.Dataset:
    """Each cell's `status` and `n_years`, and `is_empty(series, year)`, where the predictand's series is named ""."""
    job = CellJob(partial(_survey, candidates, paired.years), {"status": np.int8, "n_years": np.int32}, cost=0.1)
    maps = paired.map_cells(job)
    fields = [paired.predictand.variable, *(column.values for column in paired.columns.values())]
    is_empty = xr.Variable.concat([field.isnull().all(field.dims[1:]) for field in fields], "series")
    return maps.assign(is_empty=is_empty).assign_coords(series=["", *paired.names]).compute()


def _survey(candidates: Candidates, years: np.ndarray, tile: Tile, out: Maps) -> None:
    sample = Sample.of(tile.y, tile.columns, years)
    out["status"][:] = candidates.status(sample)
    out["n_years"][:] = sample.moments.n
