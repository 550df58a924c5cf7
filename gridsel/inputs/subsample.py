"""Some cells that stand for a whole map, for what is learnt or tested on the map as a whole."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gridsel.geography import position_names, positions
from gridsel.inputs.pairing import Paired
from gridsel.sites import Sites, evenly
from gridsel.tiles import CellJob, Maps, fill_maps

_MOST_CELLS = 8192


class Subsample(NamedTuple):
    """Lazy fields stay lazy."""

    y: Any  # (year, cell)
    columns: list[Any]  # each (year,) or (year, cell)
    sites: np.ndarray  # their table, as `Sites` takes it
    places: np.ndarray  # in the flattened map
    ranks: np.ndarray  # their order by latitude and then longitude


def representative_cells(paired: Paired, is_wanted: np.ndarray | None = None, most: int = _MOST_CELLS) -> Subsample:
    """Cells spread evenly over those places of the flattened map that are wanted. By default, those with any data.

    Any leading part of them is as even. They depend neither on chunks, nor on how the axes are ordered, nor on the
    cells that are not wanted. A map that is taken whole is not read to find its empty cells, which then remain.
    """
    one_map = paired.predictand[0].drop_vars([paired.dim], errors="ignore")
    if is_wanted is None and one_map.size > most:
        is_wanted = paired.predictand.notnull().any([paired.dim]).values.ravel()
    places = _in_fixed_order(one_map)
    if is_wanted is not None:
        places = places[is_wanted[places]]
    ranks = evenly(len(places))[:most]
    chosen = places[ranks]

    columns = [values if values.ndim == 1 else at_cells(values, chosen) for values in paired.arrays]
    sites = Sites.of(one_map).table[:, chosen]
    return Subsample(at_cells(paired.predictand.data, chosen), columns, sites, chosen, ranks)


def at_cells(values: Any, cells: np.ndarray) -> Any:
    """Values (row, *cells) at some places of the flattened map, as (row, cell). Lazy ones stay so."""
    if values.ndim == 1:
        return values[:, None]
    key: Any = (slice(None), *np.unravel_index(cells, values.shape[1:]))
    return values[key] if isinstance(values, np.ndarray) else values.vindex[key].T


def maps_at(paired: Paired, job: CellJob, context: Any, cells: np.ndarray) -> Maps:
    """What a job gives at some places of the flattened map, along one axis."""
    import dask

    columns = [values if values.ndim == 1 else at_cells(values, cells) for values in paired.arrays]
    y, columns = dask.compute(at_cells(paired.predictand.data, cells), columns)
    (context,) = dask.compute(context, traverse=False)
    return fill_maps(job, y, columns, Sites.of(paired.predictand[0]).table[:, cells], context)


def _in_fixed_order(one_map: xr.DataArray) -> np.ndarray:
    """The flat places of the cells, by latitude and then longitude or, without those, by their dimensions' names."""
    if not position_names(one_map):
        places = np.arange(one_map.size).reshape(one_map.shape)
        return places.transpose(np.argsort([str(dim) for dim in one_map.dims])).ravel()
    lat, lon = (coord.variable.set_dims(dict(one_map.sizes)).values.ravel() for coord in positions(one_map))
    return np.lexsort((np.round(lon % 360, 3), np.round(lat, 3)))
