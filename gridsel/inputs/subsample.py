"""Some cells that stand for a whole map, for what is learnt or tested on the map as a whole."""

from typing import Any

import numpy as np
import xarray as xr

from gridsel.geography import cell_areas, position_names, positions
from gridsel.inputs.pairing import Paired

_SAMPLED = 8192


def representative_cells(predictand: xr.DataArray) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """Cells spread evenly over the map, as indices along its dimensions, and their areas.

    Any leading part of them is as even, and they depend neither on chunks nor on how the axes are ordered.
    """
    cells = predictand[0].drop_vars([predictand.dims[0]], errors="ignore")

    def flat(values: xr.DataArray) -> np.ndarray:
        return values.variable.set_dims(dict(cells.sizes)).values.ravel()

    if position_names(cells):
        lat, lon = positions(cells)
        order = np.lexsort((np.round(flat(lon) % 360, 3), np.round(flat(lat), 3)))
    else:
        order = np.arange(cells.size).reshape(cells.shape).transpose(np.argsort([str(d) for d in cells.dims])).ravel()
    chosen = order[np.argsort(np.arange(len(order)) * (np.sqrt(5) - 1) / 2 % 1)[:_SAMPLED]]
    return (np.unravel_index(chosen, cells.shape) if cells.ndim else ()), cell_areas(cells)[chosen]


def at_cells(paired: Paired, index: tuple[np.ndarray, ...]) -> list[Any]:
    """The predictand at those cells as (year, cell), and then each predictor. Lazy fields stay lazy."""
    fields = [_take(paired.predictand.data, index)]
    for column in paired.columns.values():
        is_local = column.values.ndim > 1
        fields.append(_take(column.values.data, index) if is_local else column.values.data)
    return fields


def _take(values: Any, index: tuple[np.ndarray, ...]) -> Any:
    if not index:
        return values[:, None]
    key: Any = (slice(None), *index)
    return values[key] if isinstance(values, np.ndarray) else values.vindex[key].T
