"""Where cells are: their coordinates, their areas, and the land under them."""

from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
import xarray as xr

from gridsel.errors import GridselError

# Degrees. Single precision rounds a longitude by up to 2e-5.
ROUNDING = 1e-4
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
    """Relative areas: between the edges of a regular grid, measured on a curvilinear one, and equal for stations."""
    names = position_names(data)
    # A stacked grid has one dimension, as stations do, but its latitude is still part of an index.
    if names is None or (is_stations(data) and names[0] not in data.xindexes):
        return xr.DataArray(1.0)
    lat, lon = positions(data)
    if lat.ndim == 2 and min(lat.shape) > 1:
        points = unit_vectors(lat.values, lon.transpose(*lat.dims).values)
        area = np.linalg.norm(np.cross(np.gradient(points, axis=0), np.gradient(points, axis=1)), axis=-1)
        return lat.copy(data=np.nan_to_num(area))
    rows, row_of = np.unique(lat.values.astype(float), return_inverse=True)
    south, north = (np.deg2rad(edge.clip(-90, 90)) for edge in _cell_bounds(rows))
    heights = np.sin(north) - np.sin(south)
    meridians, meridian_of = np.unique(lon.values, return_inverse=True)
    widths = _widths(meridians)
    return lat.copy(data=heights[row_of].reshape(lat.shape)) * lon.copy(data=widths[meridian_of].reshape(lon.shape))


def _widths(lon: np.ndarray) -> np.ndarray:
    """In degrees. Where a meridian is there twice, as 0 and 360, each takes half."""
    columns, column_of, repeats = np.unique(unbroken(lon).round(4), return_inverse=True, return_counts=True)
    west, east = _cell_bounds(columns)
    return ((east - west) / repeats)[column_of]


def _cell_bounds(centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lower and upper edge of each of some ascending centres. No cell reaches across a hole in the grid."""
    gaps = np.diff(centres) if len(centres) > 1 else np.ones(1)
    if np.ptp(gaps) < 3 * ROUNDING:
        return centres - gaps.mean() / 2, centres + gaps.mean() / 2
    mirrored = np.pad(gaps, 1, mode="reflect")
    usual = np.maximum(mirrored[:-2], mirrored[2:])
    gaps = np.pad(np.where(gaps > 1.9 * usual, usual, gaps), 1, mode="edge")
    return centres - gaps[:-1] / 2, centres + gaps[1:] / 2


def cell_areas(cells: xr.DataArray) -> np.ndarray:
    """Those weights for one map, flattened as its values are."""
    return area_weights(cells).variable.set_dims(dict(cells.sizes)).values.ravel()


def area_mean(values: np.ndarray, area: np.ndarray) -> np.ndarray:
    """Over the last axis, of the cells that have a value."""
    held = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return np.where(held, values, 0) @ area / (held @ area)


def western_edge(lon: np.ndarray) -> float:
    """The longitude that follows the widest gap, from which the others run east without a break."""
    ordered = np.unique(lon[np.isfinite(lon)].astype(float) % 360)
    return float(ordered[np.argmax(np.diff(ordered, prepend=ordered[-1] - 360))])


def east_of(west: float, lon: Any) -> Any:
    """Degrees east of `west`, up to 360. A longitude that rounding has put just west of it stays beside it."""
    return (lon.astype(float) - west + ROUNDING) % 360 - ROUNDING


def unbroken(lon: np.ndarray) -> np.ndarray:
    """The longitudes as they run east from their western edge."""
    west = western_edge(lon)
    return west + east_of(west, lon)


def nearest_cells(data: Labelled, lat: np.ndarray, lon: np.ndarray) -> tuple[dict[Any, np.ndarray], np.ndarray]:
    """For each point, the nearest cell's index along each dimension, and whether the point lies in that cell."""
    own_lat, own_lon = positions(data)
    if own_lat.dims != own_lon.dims:
        east = unbroken(own_lon.values)
        start = cell_edges(np.sort(east))[0]
        row, column = _bins(own_lat.values, lat), _bins(east, start + (lon - start) % 360)
        return {own_lat.dims[0]: row.clip(0), own_lon.dims[0]: column.clip(0)}, (row >= 0) & (column >= 0)
    from scipy.spatial import KDTree

    centres, points = np.nan_to_num(unit_vectors(own_lat.values, own_lon.values), nan=9.0), unit_vectors(lat, lon)
    index = np.unravel_index(KDTree(centres.reshape(-1, 3), balanced_tree=False).query(points)[1], own_lat.shape)
    offset, inside = points - centres[index], np.ones(np.shape(lat), bool)
    for axis in (axis for axis, size in enumerate(own_lat.shape) if size > 1 and own_lat.ndim == 2):
        step = np.gradient(centres, axis=axis)[index]
        # Half a step ends the grid. Within it, a skewed cell reaches further.
        reach = np.where(index[axis] % (own_lat.shape[axis] - 1) == 0, 0.55, 1)
        inside &= np.abs((offset * step).sum(axis=-1)) <= reach * (step * step).sum(axis=-1)
    return dict(zip(own_lat.dims, index, strict=True)), inside & ((offset * offset).sum(axis=-1) < 1)


def cell_edges(centres: np.ndarray) -> np.ndarray:
    """Of ascending centres. A lone cell is taken to be a degree wide."""
    first, last = np.diff(centres)[[0, -1]] if len(centres) > 1 else (1, 1)
    return np.concatenate([[centres[0] - first / 2], (centres[1:] + centres[:-1]) / 2, [centres[-1] + last / 2]])


def _bins(centres: np.ndarray, points: np.ndarray) -> np.ndarray:
    order = np.argsort(centres)
    return np.concatenate([[-1], order, [-1]])[np.searchsorted(cell_edges(centres[order]), points, side="right")]


@cache
def outlines() -> tuple[Any, Any]:
    """Natural Earth's 1:110m land, as polygons, and its borders, as lines."""
    import shapely

    land, borders = shapely.from_wkb(files("gridsel").joinpath("data/natural_earth.wkb").read_bytes()).geoms
    return land, borders
