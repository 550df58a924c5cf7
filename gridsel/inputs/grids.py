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
_CURE = "Set regrid: linear for it, or call gridsel.regrid."
Data = TypeVar("Data", xr.DataArray, xr.Dataset)


def _is_longitude(name: Hashable) -> bool:
    return str(name).lower().startswith("lon")


def _distance(name: Hashable, labels: np.ndarray, other_labels: np.ndarray) -> np.ndarray:
    """Longitudes are measured the short way round."""
    difference = labels.astype(float) - other_labels
    if _is_longitude(name):
        difference = (difference + 180) % 360 - 180
    return np.abs(difference)


def _find_labels(dim: Hashable, wanted: np.ndarray, available: np.ndarray) -> np.ndarray | None:
    """Find the place of each wanted label among those available, if all are there and the spacing is the same."""
    are_numbers = wanted.dtype.kind in "fiu" and available.dtype.kind in "fiu"
    if not are_numbers:
        place_by_label = {str(label): place for place, label in enumerate(available)}
        if any(str(label) not in place_by_label for label in wanted):
            return None
        return np.array([place_by_label[str(label)] for label in wanted])
    places = _nearest_labels(dim, wanted, available)
    if (_distance(dim, available[places], wanted) > ROUNDING).any():
        return None
    if str(dim).lower().startswith(("lat", "lon")) and len(wanted) > 1:
        # A finer grid may hold every centre of a coarser one, but its cells are not the same.
        has_same_spacing = _spacing(dim, wanted) < 1.5 * _spacing(dim, available)
        return places if has_same_spacing else None
    return places


def _nearest_labels(dim: Hashable, wanted: np.ndarray, available: np.ndarray) -> np.ndarray:
    available_keys = available.astype(float)
    wanted_keys = wanted.astype(float)
    if _is_longitude(dim):
        available_keys = (available_keys + ROUNDING) % 360
        wanted_keys = (wanted_keys + ROUNDING) % 360
    order = np.argsort(available_keys)
    insertion_points = np.searchsorted(available_keys[order], wanted_keys)
    # Both neighbours wrap round the ends of the axis.
    below = order[insertion_points - 1]
    above = order[insertion_points % len(order)]
    is_below_nearer = _distance(dim, available[below], wanted) < _distance(dim, available[above], wanted)
    return np.where(is_below_nearer, below, above)


def _spacing(dim: Hashable, labels: np.ndarray) -> float:
    ordered = np.sort(labels)
    return _distance(dim, ordered[1:], ordered[:-1]).min()


def _narrowed_to_lone_cell(data: Data, like: xr.DataArray) -> Data:
    """If `like` is one cell that no label can find, keep only the nearest cell of `data`."""
    names = position_names(like)
    if not (names and position_names(data)):
        return data
    lat, lon = (like[name] for name in names)
    has_labels = set(lat.dims) <= set(data.indexes)
    if lat.size > 1 or lon.size > 1 or has_labels:
        return data
    index, _ = nearest_cells(data, lat.values.reshape(()), lon.values.reshape(()))
    return data.isel({dim: [int(place)] for dim, place in index.items() if dim in lat.dims})


def on_cells_of(data: Data, like: xr.DataArray, keep: Hashable, name: str) -> Data:
    """Take `data` at the cells of `like`, though its order, longitude convention and extent may differ.

    The dimension `keep` is left as it is, and only its coordinates remain. `name` is what messages call the data.
    """
    data = _narrowed_to_lone_cell(data, like)
    index: dict[Hashable, Any] = {}
    for dim in data.dims:
        if dim == keep:
            continue
        places = _places_along(dim, data, like, name)
        if places is not None:
            index[dim] = places
    data = data.isel(index)
    _refuse_other_positions(data, like, name)
    return data.drop_vars([coord for coord in data.coords if data[coord].dims != (keep,)])


def _places_along(dim: Hashable, data: Data, like: xr.DataArray, name: str) -> np.ndarray | int | None:
    """Return the index that puts one dimension of `data` on `like`, or None if it needs none."""
    is_scalar_in_like = dim in like.coords and like[dim].ndim == 0
    if dim not in like.dims and not is_scalar_in_like:
        if data.sizes[dim] > 1:
            raise GridselError(
                f"{name} has a dimension '{dim}' that the predictand lacks. If it is another grid: {_CURE} "
                "Otherwise pick one value of it, or reduce the field to an index."
            )
        return 0
    if dim not in data.coords or dim not in like.coords:
        if data.sizes[dim] != like.sizes.get(dim):
            raise GridselError(f"{name} is not on the predictand's grid: the length of '{dim}' differs. {_CURE}")
        return None
    places = _find_labels(dim, np.atleast_1d(like[dim].values), data[dim].values)
    if places is None:
        raise GridselError(f"{name} is not on the predictand's grid: its '{dim}' differs. {_CURE}")
    is_already_aligned = dim in like.dims and np.array_equal(places, np.arange(data.sizes[dim]))
    return None if is_already_aligned else places.reshape(like[dim].shape)


def _refuse_other_positions(data: Data, like: xr.DataArray, name: str) -> None:
    """Without labels along the dimensions, only the positions can show that the cells differ."""
    if not (position_names(data) and position_names(like)):
        return
    lat, lon = positions(data)
    if set(lat.dims) <= set(data.indexes):
        return
    for actual, wanted in zip((lat, lon), positions(like), strict=True):
        distance = _distance(actual.name, actual.values, wanted.transpose(*actual.dims).values)
        if (distance > 10 * ROUNDING).any():
            raise GridselError(f"{name} is not on the predictand's grid: its '{actual.name}' differs. {_CURE}")


def regrid(data: xr.DataArray, like: xr.DataArray, method: str = "linear") -> xr.DataArray:
    """Put a field on the gridpoints or stations of another.

    Points that `data` does not cover are missing. Beside cells that never have a value, such as those of the sea in
    a field over land, the other neighbours share the weight.

    Parameters
    ----------
    data : xarray.DataArray
        The field to move, on a latitude-longitude or a curvilinear grid.
    like : xarray.DataArray
        A grid or stations, with `lat` and `lon` in either convention. Its values are not used.
    method : {"linear", "nearest"}, default "linear"
        Interpolation in latitude and longitude, or the value of the nearest cell. A curvilinear field can only give
        its nearest cell.

    Returns
    -------
    xarray.DataArray
        The values of `data`, with its other dimensions, on the cells of `like`.

    Examples
    --------
    >>> import gridsel
    >>> import xarray as xr
    >>> sst = gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc")
    >>> points = xr.DataArray(coords={"lat": [-1.0, 1.0], "lon": [-150.0, -140.0, -130.0]}, dims=("lat", "lon"))
    >>> gridsel.regrid(sst, points).isel(time=0).values.round(1)
    array([[-0.2, -0.4, -0.6],
           [-0.2, -0.4, -0.5]])
    """
    if method not in REGRIDDERS:
        raise unknown("regridding method", method, REGRIDDERS)
    lat, lon = positions(data)
    target_lat, target_lon = positions(like)
    if is_stations(data) or (lat.ndim != 1 and method == "linear"):
        raise GridselError(
            f"{origin(data)} is not on a latitude-longitude grid. A curvilinear one takes regrid: nearest."
        )
    # One row or column gives nothing to interpolate between.
    if method == "nearest" or min(lat.size, lon.size) == 1:
        result = _from_nearest_cells(data, target_lat, target_lon)
    else:
        result = _from_neighbours(data, target_lat, target_lon)

    source_dims = {*lat.dims, *lon.dims}
    target_dims = {*target_lat.dims, *target_lon.dims}
    source_coords = [name for name, coord in data.coords.items() if set(coord.dims) & source_dims]
    target_coords = {}
    for name, coord in like.coords.items():
        if coord.dims and set(coord.dims) <= target_dims:
            target_coords[name] = coord.variable
    result = result.drop_vars(source_coords)
    result = result.rename({_temporary_name(dim): dim for dim in target_dims})
    return result.assign_coords(target_coords)


def _temporary_name(dim: Hashable) -> str:
    """The target's dimensions may have the same names as the source's, so they go by others until those are gone."""
    return f"{dim}_"


def _from_nearest_cells(data: xr.DataArray, target_lat: xr.DataArray, target_lon: xr.DataArray) -> xr.DataArray:
    target_lat, target_lon = xr.broadcast(target_lat, target_lon)
    index, is_inside = nearest_cells(data, target_lat.values, target_lon.values)
    dims = [_temporary_name(dim) for dim in target_lat.dims]
    nearest = data.isel({dim: xr.Variable(dims, places) for dim, places in index.items()})
    return nearest.where(xr.Variable(dims, is_inside))


def _from_neighbours(data: xr.DataArray, target_lat: xr.DataArray, target_lon: xr.DataArray) -> xr.DataArray:
    """Interpolate linearly, with all longitudes counted east from the source's western edge."""
    lat, lon = positions(data)
    west = western_edge(lon.values)
    degrees_east, columns = np.unique(np.round(east_of(west, lon.values), 6), return_index=True)
    circles_the_globe = len(degrees_east) > 1 and 360 - degrees_east[-1] < 1.5 * degrees_east[1]
    if circles_the_globe:
        # The first column is repeated at the end, for the points between the two.
        degrees_east = np.append(degrees_east, 360)
        columns = np.append(columns, columns[0])
    source = data.isel({lon.dims[0]: columns})
    source = source.assign_coords({lon.name: degrees_east, lat.name: lat.values.astype(float)})
    targets = {
        lat.name: _snapped_to_ends(target_lat.astype(float), source[lat.name].values),
        lon.name: _snapped_to_ends(east_of(west, target_lon), source[lon.name].values),
    }
    return _interpolated(source, targets)


def _interpolated(source: xr.DataArray, targets: dict[Hashable, xr.Variable]) -> xr.DataArray:
    """Interpolate the values with zero for gaps, and divide by the interpolated weight of the cells that are present.

    A neighbour that is missing only at times leaves a gap, as the others alone would make the series jump.
    """
    is_present = source.notnull()
    is_ever_present = is_present.any([dim for dim in source.dims if dim not in targets])
    weight = is_present.astype(float).interp(targets)
    full_weight = is_ever_present.astype(float).interp(targets)
    is_whole = (weight > full_weight - _SLIGHT_WEIGHT) & (weight > _SLIGHT_WEIGHT)
    sums = source.fillna(0).interp(targets)
    means = sums / weight.where(is_whole)
    return means.assign_attrs(source.attrs).rename(source.name)


def _snapped_to_ends(targets: xr.DataArray, axis: np.ndarray) -> xr.Variable:
    """Move the targets that rounding has put just outside the axis onto its ends."""
    clipped = targets.values.clip(axis.min(), axis.max())
    is_within_rounding = abs(clipped - targets.values) < ROUNDING
    dims = [_temporary_name(dim) for dim in targets.dims]
    return xr.Variable(dims, np.where(is_within_rounding, clipped, targets))
