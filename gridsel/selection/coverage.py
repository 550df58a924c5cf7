"""Where the data are, before anything is fitted."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import xarray as xr

from gridsel.inputs.pairing import Paired
from gridsel.selection.selector import Selector
from gridsel.tiles import CellJob, Output, map_cells


def coverage(paired: Paired, selector: Selector) -> xr.Dataset:
    """Each cell's `status` and `n_years`, and the `empty_years` of the predictand and then of each predictor."""
    job = CellJob(
        partial(_survey, selector, paired.years), {"status": Output(np.int8), "n_years": Output(np.int32)}, 0.1
    )
    fields = [paired.predictand.variable, *(column.values for column in paired.columns.values())]
    empty = xr.Variable.concat([field.isnull().all(field.dims[1:]) for field in fields], "series")
    return map_cells(job, paired).assign(empty_years=empty).assign_coords(series=["", *paired.names]).compute()


def _survey(
    selector: Selector, years: np.ndarray, y: np.ndarray, columns: Sequence[np.ndarray]
) -> dict[str, np.ndarray]:
    sample = selector.sample(y, columns, years)
    return {"status": selector.status(sample), "n_years": sample.moments[0]}
