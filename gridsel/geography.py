"""Where cells are: their coordinates, their areas, and the land under them."""

from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
import xarray as xr

from gridsel.errors import GridselError

Labelled = xr.DataArray | xr.Dataset


def position_names(data: Labelled) -> tuple[str, str] | None:
    """The names of the latitude and longitude coordinates, if there are both."""
    if {"Y", "X"} <= set(data.coords) and not {"lat", "latitude"} & set(data.coords) and abs(data["Y"]).max() <= 90:
        return "Y", "X"
    names = {str(name).lower(): str(name) for name in data.coords}
    for lat, lon in (("lat", "lon"), ("latitude", "longitude")):
        if lat in names and lon in names:
            return names[lat], names[lon]
    return None


def positions(data: Labelled) -> tuple[xr.DataArray, xr.DataArray]:
    """The latitude and longitude coordinates."""
    names = position_names(data)
    if names is None:
        raise GridselError(
            "A region, box, mask, regridding or map needs data with latitudes and longitudes, named lat and lon."
        )
    lat, lon = (
        xr.DataArray(data[name].variable.to_base_variable(), name=name).compute(scheduler="synchronous")
        for name in names
    )
    return lat, lon


def is_stations(data: Labelled) -> bool:
    names = position_names(data)
    return names is not None and data[names[0]].ndim == 1 and data[names[0]].dims == data[names[1]].dims


def unit_vectors(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    phi, lam = np.deg2rad(np.asarray(lat, float)), np.deg2rad(np.asarray(lon, float))
    return np.stack(np.broadcast_arrays(np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)), axis=-1)


def area_weights(data: Labelled) -> xr.DataArray:
    """Relative areas: cos(latitude) on a regular grid, measured on a curvilinear one, and equal for stations."""
    names = position_names(data)
    # A stacked grid has one dimension, as stations do, but its latitude is still part of an index.
    if names is None or (is_stations(data) and names[0] not in data.xindexes):
        return xr.DataArray(1.0)
    lat, lon = positions(data)
    if lat.ndim == 2 and min(lat.shape) > 1:
        points = unit_vectors(lat.values, lon.transpose(*lat.dims).values)
        area = np.linalg.norm(np.cross(np.gradient(points, axis=0), np.gradient(points, axis=1)), axis=-1)
        return lat.copy(data=np.nan_to_num(area))
    return lat.copy(data=np.cos(np.deg2rad(lat.values.astype(float))).clip(0))


def western_edge(lon: np.ndarray) -> float:
    """The longitude that follows the widest gap, from which the others run east without a break."""
    ordered = np.unique(lon[np.isfinite(lon)].astype(float) % 360)
    return float(ordered[np.argmax(np.diff(ordered, prepend=ordered[-1] - 360))])


def nearest_cells(data: Labelled, lat: np.ndarray, lon: np.ndarray) -> tuple[dict[Any, np.ndarray], np.ndarray]:
    """For each point, the nearest cell's index along each dimension, and whether the point lies in that cell."""
    from scipy.spatial import KDTree

    cell_lat, cell_lon = xr.broadcast(*positions(data))
    centres = np.nan_to_num(unit_vectors(cell_lat.values, cell_lon.values), nan=9.0)
    distance, flat = KDTree(centres.reshape(-1, 3), balanced_tree=False).query(unit_vectors(lat, lon))
    index = np.unravel_index(flat, cell_lat.shape)
    steps = [np.gradient(centres, axis=axis) for axis, size in enumerate(cell_lat.shape) if size > 1]
    reach = 0.5 * np.sqrt(np.sum(np.square(steps), axis=(0, -1)))[index] if steps else np.inf
    return dict(zip(cell_lat.dims, index, strict=True)), distance <= 1.01 * reach


@cache
def outlines() -> tuple[Any, Any]:
    """Natural Earth's 1:110m land, as polygons, and its borders, as lines."""
    import shapely

    land, borders = shapely.from_wkb(files("gridsel").joinpath("data/natural_earth.wkb").read_bytes()).geoms
    return land, borders
