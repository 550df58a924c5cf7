"""Putting one field on another's cells."""

from collections.abc import Hashable
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from gridsel.errors import GridselError, unknown
from gridsel.geography import ROUNDING, east_of, is_stations, nearest_cells, position_names, positions, western_edge
from gridsel.inputs.timeline import origin

REGRIDDERS = ("linear", "nearest")
# What the rounding of coordinates can give to a cell that is no neighbour.
_SLIGHT_WEIGHT = 1e-3
Data = TypeVar("Data", xr.DataArray, xr.Dataset)


def _gap(dim: Hashable, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    difference = a.astype(float) - b
    return np.abs((difference + 180) % 360 - 180 if str(dim).lower().startswith("lon") else difference)


def _find(dim: Hashable, wanted: np.ndarray, held: np.ndarray) -> np.ndarray | None:
    """Where each wanted label is among those held, if all are there and the spacing is the same."""
    if wanted.dtype.kind not in "fiu" or held.dtype.kind not in "fiu":
        places = {str(label): place for place, label in enumerate(held)}
        return np.array([places[str(w)] for w in wanted]) if all(str(w) in places for w in wanted) else None
    wrap = 360 if str(dim).lower().startswith("lon") else None
    keys, targets = ((v.astype(float) + ROUNDING) % wrap if wrap else v.astype(float) for v in (held, wanted))
    order = np.argsort(keys)
    after = np.searchsorted(keys[order], targets)
    left, right = order[after - 1], order[after % len(order)]
    found = np.where(_gap(dim, held[left], wanted) < _gap(dim, held[right], wanted), left, right)
    if (_gap(dim, held[found], wanted) > ROUNDING).any():
        return None
    if str(dim).lower().startswith(("lat", "lon")) and len(wanted) > 1:
        coarse, fine = (_gap(dim, v[1:], v[:-1]).min() for v in (np.sort(wanted), np.sort(held)))
        return found if coarse < 1.5 * fine else None
    return found


def _narrowed(data: Data, like: xr.DataArray) -> Data:
    """Where `like` is one cell that no label can find, the nearest cell of `data`. Otherwise all of `data`."""
    names = position_names(like)
    if not (names and position_names(data)):
        return data
    lat, lon = (like[name] for name in names)
    if lat.size > 1 or lon.size > 1 or not set(lat.dims) - set(data.indexes):
        return data
    index, _ = nearest_cells(data, lat.values.reshape(()), lon.values.reshape(()))
    return data.isel({dim: [int(at)] for dim, at in index.items() if dim in lat.dims})


def on_cells_of(data: Data, like: xr.DataArray, keep: Hashable, name: str) -> Data:
    """`data` at the cells of `like`, without their labels. Its order, longitude convention and extent may differ."""
    cure = "Set regrid: linear for it, or call gridsel.regrid."
    data = _narrowed(data, like)
    index: dict[Hashable, Any] = {}
    for dim in (dim for dim in data.dims if dim != keep):
        if dim not in like.dims and not (dim in like.coords and like[dim].ndim == 0):
            if data.sizes[dim] > 1:
                raise GridselError(
                    f"{name} has a dimension '{dim}' that the predictand lacks. If it is another grid: {cure} "
                    "Otherwise pick one value of it, or reduce the field to an index."
                )
            index[dim] = 0
        elif dim in data.coords and dim in like.coords:
            found = _find(dim, np.atleast_1d(like[dim].values), data[dim].values)
            if found is None:
                raise GridselError(f"{name} is not on the predictand's grid: its '{dim}' differs. {cure}")
            if not np.array_equal(found, np.arange(data.sizes[dim])) or dim not in like.dims:
                index[dim] = found.reshape(like[dim].shape)
        elif data.sizes[dim] != like.sizes.get(dim):
            raise GridselError(f"{name} is not on the predictand's grid: the length of '{dim}' differs. {cure}")
    data = data.isel(index)
    # Without labels along the dimensions, only the positions can show that the cells differ.
    if position_names(data) and position_names(like) and set(positions(data)[0].dims) - set(data.indexes):
        for own, other in zip(positions(data), positions(like), strict=True):
            if (_gap(own.name, own.values, other.transpose(*own.dims).values) > 10 * ROUNDING).any():
                raise GridselError(f"{name} is not on the predictand's grid: its '{own.name}' differs. {cure}")
    return data.drop_vars([coord for coord in data.coords if data[coord].dims != (keep,)])


def regrid(data: xr.DataArray, like: xr.DataArray, method: str = "linear") -> xr.DataArray:
    """`data` at the gridpoints or stations of `like`, by "linear" interpolation or from the "nearest" cell.

    Points that `data` does not cover are missing. Beside cells that never have a value, such as those of the sea in
    a field over land, the other neighbours share the weight. A curvilinear field can only give its nearest cell.
    """
    if method not in REGRIDDERS:
        raise unknown("regridding method", method, REGRIDDERS)
    (lat, lon), (to_lat, to_lon) = positions(data), positions(like)
    if is_stations(data) or (lat.ndim != 1 and method == "linear"):
        raise GridselError(
            f"{origin(data)} is not on a latitude-longitude grid. A curvilinear one takes regrid: nearest."
        )
    # One row or column gives nothing to interpolate between.
    if method == "nearest" or min(lat.size, lon.size) == 1:
        points = xr.broadcast(to_lat, to_lon)
        index, inside = nearest_cells(data, points[0].values, points[1].values)
        dims = [f"{dim}_" for dim in points[0].dims]
        picked = data.isel({dim: xr.Variable(dims, places) for dim, places in index.items()})
        result = picked.where(xr.Variable(dims, inside))
    else:
        west = western_edge(lon.values)
        east, order = np.unique(np.round(east_of(west, lon.values), 6), return_index=True)
        if len(east) > 1 and 360 - east[-1] < 1.5 * east[1]:
            east, order = np.append(east, 360), np.append(order, order[0])
        source = data.isel({lon.dims[0]: order}).assign_coords({lon.name: east, lat.name: lat.values.astype(float)})
        targets = {lat.name: to_lat.astype(float), lon.name: east_of(west, to_lon)}
        result = _interpolated(source, {name: _onto_edges(at, source[name].values) for name, at in targets.items()})
    result = result.drop_vars([name for name, coord in data.coords.items() if set(coord.dims) & {*lat.dims, *lon.dims}])
    cells = {*to_lat.dims, *to_lon.dims}
    result = result.rename({f"{dim}_": dim for dim in cells})
    return result.assign_coords(
        {name: c.variable for name, c in like.coords.items() if c.dims and set(c.dims) <= cells}
    )


def _interpolated(source: xr.DataArray, targets: dict[Hashable, xr.Variable]) -> xr.DataArray:
    """A neighbour that is missing only at times leaves a gap, as the others alone would make the series jump."""
    is_present = source.notnull()
    is_ever_present = is_present.any([dim for dim in source.dims if dim not in targets])
    weight = is_present.astype(float).interp(targets)
    full_weight = is_ever_present.astype(float).interp(targets)
    is_whole = (weight > full_weight - _SLIGHT_WEIGHT) & (weight > _SLIGHT_WEIGHT)
    sums = source.fillna(0).interp(targets)
    return (sums / weight.where(is_whole)).assign_attrs(source.attrs).rename(source.name)


def _onto_edges(targets: xr.DataArray, axis: np.ndarray) -> xr.Variable:
    """The targets, with those that rounding has put just outside the axis moved onto its ends."""
    near = targets.values.clip(axis.min(), axis.max())
    return xr.Variable(
        [f"{dim}_" for dim in targets.dims], np.where(abs(near - targets.values) < ROUNDING, near, targets)
    )
