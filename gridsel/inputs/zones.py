"""Means over polygons."""

import os
from typing import Any, NamedTuple

import numpy as np
import shapely
import xarray as xr

from gridsel.errors import GridselError
from gridsel.geography import cell_edges_leaving_holes, is_stations, nearest_cells, positions, unbroken
from gridsel.inputs.quantities import is_never_negative, may_be_amount
from gridsel.inputs.timeline import month_numbers, origin
from gridsel.polygons import as_drawn, copies_over, is_inside, read_zones

# A zone on a curvilinear grid is sampled at this many points along each side.
_SAMPLES_ACROSS = 300
# Degrees. Along a longer edge, the sine of the latitude would be too far from straight.
_LONGEST_EDGE = 0.25
_MOST_ROUNDS = 500


class _Members(NamedTuple):
    """The cells of one zone."""

    cells: np.ndarray  # their places in the flattened map
    weights: np.ndarray


def zone_means(field: xr.DataArray, path: str | os.PathLike[str], name: str | None = None) -> xr.DataArray:
    """Average a grid or stations over each polygon of a file.

    A gridpoint weighs as much as the area that its cell shares with the zone. Stations inside the zone weigh the same.
    Where some of them lack a value, the zone departs from its normal as the others do from theirs: by their ratio for
    an amount such as rainfall, and otherwise by their difference. So losing a wet station does not dry the zone.

    Parameters
    ----------
    field : xarray.DataArray
        A grid or stations, with `lat` and `lon`, before or after `seasonal`.
    path : str or path
        GeoJSON, a shapefile or a GeoPackage, in any projection.
    name : str, default None
        The column that names the zones. Features that share a name are one zone. By default, a column that tells the
        features apart, or else their numbers from 1.

    Returns
    -------
    xarray.DataArray
        Along `zone`, in the file's order, and the other dimensions of `field`. `lat` and `lon` are a point in each
        zone, and `outline` is its shape in WKT, for maps. It serves wherever stations do.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> zones = gridsel.zone_means(sst, gridsel.SAMPLE / "pacific_zones.geojson")
    >>> zones.sel(year=1998).round(1).to_series().to_dict()
    {'West': -0.1, 'Date line': 0.5, 'East': 2.4, 'North': -0.6}
    """
    return means_over(field, read_zones(path, name), path)


def means_over(field: xr.DataArray, zones: dict[str, Any], path: object) -> xr.DataArray:
    """`zones` are shapes by their names, and `path` is where they come from."""
    lat, lon = positions(field)
    cell_dims = list(dict.fromkeys((*lat.dims, *lon.dims)))
    field = field.transpose(..., *cell_dims)
    map_shape = field.shape[-len(cell_dims) :]
    members = {label: _members(field, shape) for label, shape in zones.items()}
    for label, of_zone in members.items():
        if not len(of_zone.cells):
            cell = "station" if is_stations(field) else "cell"
            raise GridselError(f"Zone {label} of {path} holds no {cell} of {origin(field)}. Remove it, or merge it.")

    # Only the rows and columns that some zone touches are read.
    indices = np.unravel_index(np.concatenate([of_zone.cells for of_zone in members.values()]), map_shape)
    touched = [np.unique(index) for index in indices]
    values = field.variable.isel(dict(zip(cell_dims, touched, strict=True))).values
    months = _calendar_months(field, cell_dims)
    means = []
    for label, of_zone in members.items():
        places = map(np.searchsorted, touched, np.unravel_index(of_zone.cells, map_shape))
        key: Any = (..., *places)
        series = values[key].reshape(-1, len(of_zone.cells)).astype(float)
        if np.isnan(series).all():
            raise GridselError(f"Zone {label} of {path} has no value in {origin(field)}. Remove it, or merge it.")
        is_amount = (is_never_negative(field) or may_be_amount(field)) and np.nanmin(series) >= 0
        mean = np.empty(len(series))
        for month in np.unique(months):
            mean[months == month] = _steady_mean(series[months == month], of_zone.weights, is_amount)
        means.append(mean.reshape(values.shape[: -len(cell_dims)]))

    coords = {key: coord.variable for key, coord in field.coords.items() if not set(coord.dims) & set(cell_dims)}
    dims = (*field.dims[: -len(cell_dims)], "zone")
    return xr.DataArray(np.stack(means, axis=-1), coords | _zone_coords(zones), dims, field.name, field.attrs)


def outlines_of(zones: dict[str, Any]) -> list[str]:
    """As a result keeps them."""
    shapes = list(zones.values())
    return [as_drawn(shape, among=shapes) for shape in shapes]


def _zone_coords(zones: dict[str, Any]) -> dict[Any, Any]:
    shapes = list(zones.values())
    lon, lat = shapely.get_coordinates(shapely.point_on_surface(shapes)).T
    return {
        "zone": list(zones),
        "lat": ("zone", lat, {"standard_name": "latitude", "units": "degrees_north"}),
        "lon": ("zone", lon, {"standard_name": "longitude", "units": "degrees_east"}),
        "outline": ("zone", np.array(outlines_of(zones), object)),
    }


def _calendar_months(field: xr.DataArray, cell_dims: list[Any]) -> np.ndarray:
    """For each map of the field in turn. A station's difference from its zone changes with the time of year."""
    sizes = {dim: size for dim, size in field.sizes.items() if dim not in cell_dims}
    months = xr.Variable((), 0)
    if "time" in field.indexes and field["time"].dtype.kind in "MO":
        months = xr.Variable("time", month_numbers(field["time"]) % 12)
    return months.set_dims(sizes).values.ravel()


def _members(field: xr.DataArray, shape: Any) -> _Members:
    lat, lon = positions(field)
    if is_stations(field):
        stations = np.flatnonzero(is_inside(shape, lat.values, lon.values))
        return _Members(stations, np.ones(len(stations)))
    weights = _sampled_areas(field, shape) if lat.ndim == 2 else _overlaps(lat.values, lon.values, shape)
    cells = np.flatnonzero(weights > 1e-12 * weights.max())
    return _Members(cells, weights.ravel()[cells])


def _overlaps(lat: np.ndarray, lon: np.ndarray, shape: Any) -> np.ndarray:
    """The area (lat, lon) that each cell of a regular grid shares with a shape."""
    rows, row_of_label = np.unique(lat.astype(float), return_inverse=True)
    meridians, column_of_label, repeats = np.unique(unbroken(lon).round(6), return_inverse=True, return_counts=True)
    # Against longitude, the sine of the latitude makes a map on which areas are true.
    south, north = (np.sin(np.deg2rad(edges.clip(-90, 90))) for edges in cell_edges_leaving_holes(rows))
    west, east = cell_edges_leaving_holes(meridians)
    shape = shapely.transform(shape.segmentize(_LONGEST_EDGE), _with_true_areas).buffer(0)

    areas = np.zeros((len(rows), len(meridians)))
    for copy in copies_over(shape, west[0], east[-1]):
        _, lowest, _, highest = copy.bounds
        for row in np.flatnonzero((north > lowest) & (south < highest)):
            strip = copy.intersection(shapely.box(west[0], south[row], east[-1], north[row]))
            strip_west, _, strip_east, _ = strip.bounds
            columns = np.flatnonzero((east > strip_west) & (west < strip_east))
            cells = shapely.box(west[columns], south[row], east[columns], north[row])
            areas[row, columns] += shapely.area(shapely.intersection(strip, cells))
    # A meridian that is there twice, as 0 and 360, shares its area.
    return (areas / repeats)[np.ix_(row_of_label, column_of_label)]


def _with_true_areas(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points[:, 0], np.sin(np.deg2rad(points[:, 1]))])


def _sampled_areas(field: xr.DataArray, shape: Any) -> np.ndarray:
    """The same for a curvilinear grid, whose cells' corners are not known."""
    map_shape = field.shape[-2:]
    areas = np.zeros(map_shape)
    for part in shapely.get_parts(shape):
        west, south, east, north = part.bounds
        steps = (np.arange(_SAMPLES_ACROSS) + 0.5) / _SAMPLES_ACROSS
        lon, lat = np.meshgrid(west + (east - west) * steps, south + (north - south) * steps)
        inside = is_inside(part, lat, lon)
        index, is_on_grid = nearest_cells(field, lat[inside], lon[inside])
        weights = (east - west) * (north - south) * np.cos(np.deg2rad(lat[inside]))
        np.add.at(areas, tuple(index[dim] for dim in field.dims[-2:]), np.where(is_on_grid, weights, 0))
    return areas


def _steady_mean(series: np.ndarray, weights: np.ndarray, is_amount: bool) -> np.ndarray:
    """The weighted mean of each row of (step, cell), as if no cell had a gap.

    Each value is taken as the zone's value times the cell's own ratio, or plus its own offset. Those two are fitted in
    turn. Without gaps this is the plain mean.
    """
    has_any = np.isfinite(series).any(axis=0)
    is_present = np.isfinite(series[:, has_any])
    values = np.where(is_present, series[:, has_any], 0)
    weights = weights[has_any] / weights[has_any].sum()
    total = values @ weights
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = total / (is_present @ weights)
        if not np.nansum(np.abs(mean)) > 0:
            return mean
        for _ in range(_MOST_ROUNDS):
            earlier = mean
            zone_sums = np.nan_to_num(mean) @ is_present
            if is_amount:
                ratios = np.where(zone_sums > 0, values.sum(axis=0) / zone_sums, 1)
                mean = total / (is_present @ (weights * ratios)) * (weights @ ratios)
            else:
                offsets = (values.sum(axis=0) - zone_sums) / is_present.sum(axis=0)
                mean = (total - is_present @ (weights * offsets)) / (is_present @ weights) + weights @ offsets
            if np.allclose(mean, earlier, rtol=1e-10, atol=1e-12, equal_nan=True):
                break
    return mean
