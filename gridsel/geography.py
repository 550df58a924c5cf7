"""Where cells are: their coordinates, their areas, and the land under them."""

from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
import xarray as xr

from gridsel.errors import GridselError

# Degrees. Single precision rounds a longitude by up to 2e-5.
ROUNDING = 1e-4
# A gap between centres that is this many times those beside it has lost a row or a column.
_HOLE_RATIO = 1.9
# A cell without a position is put at this x, y and z, so far from the unit sphere that no point is near it.
_FAR_AWAY = 9.0
# In grid steps from a cell's centre. Half a step ends the grid, but within it a skewed cell reaches further.
_OUTER_REACH = 0.55
_INNER_REACH = 1
Labelled = xr.DataArray | xr.Dataset


def position_names(data: Labelled) -> tuple[str, str] | None:
    """Find the names of the latitude and longitude coordinates, if there are both."""
    coords = set(data.coords)
    has_only_iri_names = {"Y", "X"} <= coords and not {"lat", "latitude"} & coords
    if has_only_iri_names and abs(data["Y"]).max() <= 90:
        return "Y", "X"
    by_lower_case = {str(name).lower(): str(name) for name in data.coords}
    for lat, lon in (("lat", "lon"), ("latitude", "longitude")):
        if lat in by_lower_case and lon in by_lower_case:
            return by_lower_case[lat], by_lower_case[lon]
    return None


def positions(data: Labelled) -> tuple[xr.DataArray, xr.DataArray]:
    """Return the latitude and longitude coordinates, in memory and without labels of their own."""
    names = position_names(data)
    if names is None:
        raise GridselError(
            "A region, box, mask, regridding or map needs data with latitudes and longitudes, named lat and lon."
        )
    lat_name, lon_name = names
    return _bare_coordinate(data, lat_name), _bare_coordinate(data, lon_name)


def _bare_coordinate(data: Labelled, name: str) -> xr.DataArray:
    coordinate = xr.DataArray(data[name].variable.to_base_variable(), name=name)
    return coordinate.compute(scheduler="synchronous")


def is_stations(data: Labelled) -> bool:
    """Tell whether latitude and longitude run along one and the same dimension."""
    names = position_names(data)
    if names is None:
        return False
    lat_name, lon_name = names
    return data[lat_name].ndim == 1 and data[lat_name].dims == data[lon_name].dims


def names_dim(data: Labelled) -> str | None:
    """Tell whether the cells are each a "station" or a "zone". Gridpoints have no names, and give None."""
    return next((dim for dim in ("station", "zone") if dim in data.coords), None)


def place_name(dim: str | None, label: object, lat: float, lon: float) -> str:
    """What to call one cell. `dim` is as `names_dim` gives it."""
    if dim == "zone":
        return f"Zone {label}"
    lon = (float(lon) + 180) % 360 - 180
    position = f"{abs(lat):.5g}°{'S' if lat < 0 else 'N'} {abs(lon):.5g}°{'W' if lon < 0 else 'E'}"
    return f"{label} ({position})" if dim else position


def unit_vectors(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Turn degrees into points on the unit sphere, with x, y and z along a new last axis."""
    lat_radians = np.deg2rad(np.asarray(lat, float))
    lon_radians = np.deg2rad(np.asarray(lon, float))
    x = np.cos(lat_radians) * np.cos(lon_radians)
    y = np.cos(lat_radians) * np.sin(lon_radians)
    z = np.sin(lat_radians)
    return np.stack(np.broadcast_arrays(x, y, z), axis=-1)


def area_weights(data: Labelled) -> xr.DataArray:
    """Give each cell its relative area. Stations all weigh the same."""
    names = position_names(data)
    if names is None:
        return xr.DataArray(1.0)
    lat_name, _ = names
    # A stacked grid has one dimension, as stations do, but its latitude is still part of an index.
    if is_stations(data) and lat_name not in data.xindexes:
        return xr.DataArray(1.0)
    lat, lon = positions(data)
    if lat.ndim == 2 and min(lat.shape) > 1:
        return _curvilinear_areas(lat, lon)
    return _cell_heights(lat) * _cell_widths(lon)


def _curvilinear_areas(lat: xr.DataArray, lon: xr.DataArray) -> xr.DataArray:
    """A cell's area is the length of the cross product of the steps to the next row and to the next column."""
    points = unit_vectors(lat.values, lon.transpose(*lat.dims).values)
    row_step = np.gradient(points, axis=0)
    column_step = np.gradient(points, axis=1)
    area = np.linalg.norm(np.cross(row_step, column_step), axis=-1)
    return lat.copy(data=np.nan_to_num(area))


def _cell_heights(lat: xr.DataArray) -> xr.DataArray:
    """The area of a band of latitude is proportional to sin(north) - sin(south)."""
    rows, row_of_cell = np.unique(lat.values.astype(float), return_inverse=True)
    south, north = cell_edges_leaving_holes(rows)
    south = np.deg2rad(south.clip(-90, 90))
    north = np.deg2rad(north.clip(-90, 90))
    heights = np.sin(north) - np.sin(south)
    return lat.copy(data=heights[row_of_cell].reshape(lat.shape))


def _cell_widths(lon: xr.DataArray) -> xr.DataArray:
    """The widths are in degrees. Where a meridian is there twice, as 0 and 360, each takes half."""
    labels, label_of_cell = np.unique(lon.values, return_inverse=True)
    meridians, meridian_of_label, repeats = np.unique(
        unbroken(labels).round(4), return_inverse=True, return_counts=True
    )
    west, east = cell_edges_leaving_holes(meridians)
    width_of_label = ((east - west) / repeats)[meridian_of_label]
    return lon.copy(data=width_of_label[label_of_cell].reshape(lon.shape))


def cell_edges(centres: np.ndarray) -> np.ndarray:
    """Return the n + 1 edges of n cells with ascending centres. A lone cell is taken to be a degree wide.

    Neighbours always meet halfway, so the cells on either side of a hole in the grid stretch to fill it. That suits
    drawing and finding the nearest cell. Areas come from `cell_edges_leaving_holes`.
    """
    gaps = _gaps_between(centres)
    first_edge = centres[0] - gaps[0] / 2
    inner_edges = (centres[1:] + centres[:-1]) / 2
    last_edge = centres[-1] + gaps[-1] / 2
    return np.concatenate([[first_edge], inner_edges, [last_edge]])


def cell_edges_leaving_holes(centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the n lower and the n upper edges of n cells with ascending centres.

    Unlike in `cell_edges`, neighbours need not meet: a cell beside a hole in the grid keeps its usual size, so that
    it does not take the weight of the cells that are absent.
    """
    gaps = _gaps_between(centres)
    is_even = np.ptp(gaps) < 3 * ROUNDING
    if is_even:
        return centres - gaps.mean() / 2, centres + gaps.mean() / 2
    mirrored = np.pad(gaps, 1, mode="reflect")
    wider_neighbour = np.maximum(mirrored[:-2], mirrored[2:])
    is_hole = gaps > _HOLE_RATIO * wider_neighbour
    gaps = np.where(is_hole, wider_neighbour, gaps)
    gaps = np.pad(gaps, 1, mode="edge")
    return centres - gaps[:-1] / 2, centres + gaps[1:] / 2


def _gaps_between(centres: np.ndarray) -> np.ndarray:
    return np.diff(centres) if len(centres) > 1 else np.ones(1)


def cell_areas(cells: xr.DataArray) -> np.ndarray:
    """Return the `area_weights` of one map, flattened as its values are."""
    return area_weights(cells).variable.set_dims(dict(cells.sizes)).values.ravel()


def area_mean(values: np.ndarray, area: np.ndarray) -> np.ndarray:
    """Average the cells that have a value, which lie along the last axis, weighting each by its area."""
    is_present = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        weighted_sum = np.where(is_present, values, 0) @ area
        present_area = is_present @ area
        return weighted_sum / present_area


def western_edge(lon: np.ndarray) -> float:
    """Find the longitude that follows the widest gap, from which the others run east without a break."""
    ordered = np.unique(lon[np.isfinite(lon)].astype(float) % 360)
    gap_before = np.diff(ordered, prepend=ordered[-1] - 360)
    return float(ordered[np.argmax(gap_before)])


def east_of(west: float, lon: Any) -> Any:
    """Count degrees east of `west`, up to 360. A longitude that rounding has put just west of it stays beside it."""
    return (lon.astype(float) - west + ROUNDING) % 360 - ROUNDING


def unbroken(lon: np.ndarray) -> np.ndarray:
    """Relabel the longitudes so that they run east from their western edge without a jump."""
    west = western_edge(lon)
    return west + east_of(west, lon)


def nearest_cells(data: Labelled, lat: np.ndarray, lon: np.ndarray) -> tuple[dict[Any, np.ndarray], np.ndarray]:
    """For each point, find the nearest cell's index along each dimension, and whether the point lies in that cell."""
    cell_lat, cell_lon = positions(data)
    if cell_lat.dims == cell_lon.dims:
        return _nearest_on_sphere(cell_lat, cell_lon, lat, lon)
    meridians = unbroken(cell_lon.values)
    west = cell_edges(np.sort(meridians))[0]
    row = _containing_cells(cell_lat.values, lat)
    column = _containing_cells(meridians, west + (lon - west) % 360)
    index = {cell_lat.dims[0]: row.clip(0), cell_lon.dims[0]: column.clip(0)}
    is_inside = (row >= 0) & (column >= 0)
    return index, is_inside


def _containing_cells(centres: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the index of the cell in which each point lies along one axis, or -1 beyond either end."""
    order = np.argsort(centres)
    edges_passed = np.searchsorted(cell_edges(centres[order]), points, side="right")
    cell_after_edge = np.concatenate([[-1], order, [-1]])
    return cell_after_edge[edges_passed]


def _nearest_on_sphere(
    cell_lat: xr.DataArray, cell_lon: xr.DataArray, lat: np.ndarray, lon: np.ndarray
) -> tuple[dict[Any, np.ndarray], np.ndarray]:
    """Do the work of `nearest_cells` for stations or a curvilinear grid."""
    from scipy.spatial import KDTree

    centres = np.nan_to_num(unit_vectors(cell_lat.values, cell_lon.values), nan=_FAR_AWAY)
    points = unit_vectors(lat, lon)
    _, flat_index = KDTree(centres.reshape(-1, 3), balanced_tree=False).query(points)
    index = np.unravel_index(flat_index, cell_lat.shape)
    offset = points - centres[index]
    # A cell without a position is further than the sphere's radius from every point.
    is_inside = (offset * offset).sum(axis=-1) < 1
    for axis, size in enumerate(cell_lat.shape):
        if cell_lat.ndim != 2 or size == 1:
            continue
        step = np.gradient(centres, axis=axis)[index]
        is_outermost = (index[axis] == 0) | (index[axis] == size - 1)
        reach = np.where(is_outermost, _OUTER_REACH, _INNER_REACH)
        # A point lies (offset . step) / (step . step) grid steps from the centre along this axis.
        is_inside &= np.abs((offset * step).sum(axis=-1)) <= reach * (step * step).sum(axis=-1)
    return dict(zip(cell_lat.dims, index, strict=True)), is_inside


@cache
def outlines() -> tuple[Any, Any]:
    """Load Natural Earth's 1:110m land, as polygons, and its borders, as lines."""
    import shapely

    packed = files("gridsel").joinpath("data/natural_earth.wkb").read_bytes()
    land, borders = shapely.from_wkb(packed).geoms
    return land, borders
