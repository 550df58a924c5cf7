"""Means over polygons."""

import logging
import os
from typing import Any, NamedTuple

import numpy as np
import shapely
import xarray as xr

from gridsel.errors import GridselError
from gridsel.geography import cell_areas, cell_edges_leaving_holes, is_stations, nearest_cells, positions, unbroken
from gridsel.inputs.quantities import may_be_amount
from gridsel.inputs.regions import is_on_land
from gridsel.inputs.timeline import month_numbers, origin
from gridsel.polygons import as_drawn, copies_over, is_inside, read_zones

_log = logging.getLogger("gridsel")
# A zone on a curvilinear grid is sampled at this many points along each side.
_SAMPLES_ACROSS = 300
# Degrees. Along a longer edge, the sine of the latitude would be too far from straight.
_LONGEST_EDGE = 0.25
# With values for less than the first share of its area, a zone is refused, and below the second it is named.
_LEAST_COVER = 0.1
_FAIR_COVER = 0.5
# A cell's ratio to its zone is learnt in so many first years. All the later ones would make it little better.
_LEARNING_YEARS = 10
_MOST_ROUNDS = 500


class _Members(NamedTuple):
    """The cells of one zone."""

    cells: np.ndarray  # their places in the flattened map
    weights: np.ndarray  # on a grid, the areas that they share with it, as `_with_true_areas` measures them


def zone_means(field: xr.DataArray, path: str | os.PathLike[str], name: str | None = None) -> xr.DataArray:
    """Average a grid or stations over each polygon of a file.

    A gridpoint weighs as much as the area that its cell shares with the zone. Stations inside the zone weigh the same.
    Where some of them lack a value, the zone departs from its normal as the others do from theirs: by their ratio for
    an amount such as rainfall, and otherwise by their difference. So losing a wet station does not dry the zone.
    Ratios and differences are learnt in each station's first ten years, and its later years change no earlier value.
    To repeat a past forecast, give `seasonal` its date as `known_by`, which also leaves out the stations opened since.

    Parameters
    ----------
    field : xarray.DataArray
        A grid or stations, with `lat` and `lon`, before or after `seasonal`.
        A zone is refused if a grid has values for less than a tenth of it, leaving aside empty cells at sea.
    path : str or path
        GeoJSON, a shapefile or a GeoPackage, in any projection.
    name : str, default None
        The column that names the zones. Features that share a name are one zone, unless the file shows that they are
        different places. By default, a column that tells the features apart, or else their numbers from 1.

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


def means_over(field: xr.DataArray, zones: dict[str, Any], path: object, last_year: float = np.inf) -> xr.DataArray:
    """`zones` are shapes by their names, and `path` is where they come from.

    Nothing is learnt from the years after `last_year`, so a station that opens after it does not count.
    """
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
    years, months = _years_and_months(field, cell_dims)
    means = []
    partly_covered = []
    for label, of_zone in members.items():
        places = map(np.searchsorted, touched, np.unravel_index(of_zone.cells, map_shape))
        key: Any = (..., *places)
        series = values[key].reshape(-1, len(of_zone.cells)).astype(float)
        has_values = np.isfinite(series).any(axis=0)
        if not has_values.any():
            raise GridselError(f"Zone {label} of {path} has no value in {origin(field)}. Remove it, or merge it.")
        cover = 1 if is_stations(field) else _cover(field, zones[label], of_zone, has_values)
        if cover < _LEAST_COVER:
            raise GridselError(
                f"Zone {label} of {path} has values in {origin(field)} for only {100 * cover:.2g}% of its area. "
                "Remove it, cut it to that part, or use data, a region and a mask that cover it."
            )
        if cover < _FAIR_COVER:
            partly_covered.append(f"{label} ({cover:.0%})")
        # A zone that has no value by `last_year` gets no forecast, but its record is still of use.
        has_begun = np.isfinite(series[years <= last_year]).any()
        is_in_time = (years <= last_year) | ~has_begun
        mean = np.empty(len(series))
        # A station's difference from its zone changes with the time of year.
        for month in np.unique(months):
            steps = months == month
            of_month = series[steps]
            is_learnt_from = _in_learning_years(of_month, years[steps]) & is_in_time[steps]
            mean[steps] = _steady_mean(of_month, of_zone.weights, is_learnt_from, may_be_amount(field))
        means.append(mean.reshape(values.shape[: -len(cell_dims)]))
    if partly_covered:
        _log.warning(
            f"These zones are means of only the part that {origin(field)} covers: {', '.join(partly_covered)}."
        )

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


def _years_and_months(field: xr.DataArray, cell_dims: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """For each map of the field in turn."""
    sizes = {dim: size for dim, size in field.sizes.items() if dim not in cell_dims}
    numbers = 12 * field["year"].variable if "year" in field.indexes else xr.Variable((), 0)
    for dim in ("start", "time"):
        if dim in field.indexes and field[dim].dtype.kind in "MO":
            numbers = xr.Variable(dim, month_numbers(field[dim]))
    return np.divmod(numbers.set_dims(sizes).values.ravel(), 12)


def _members(field: xr.DataArray, shape: Any) -> _Members:
    lat, lon = positions(field)
    if is_stations(field):
        stations = np.flatnonzero(is_inside(shape, lat.values, lon.values))
        return _Members(stations, np.ones(len(stations)))
    weights = _sampled_areas(field, shape) if lat.ndim == 2 else _overlaps(lat.values, lon.values, shape)
    cells = np.flatnonzero(weights > 1e-12 * weights.max())
    return _Members(cells, weights.ravel()[cells])


def _cover(field: xr.DataArray, shape: Any, members: _Members, has_values: np.ndarray) -> float:
    """The share of a zone for which a grid has values."""
    grid_lat, grid_lon = positions(field)
    lat, lon = (position.values.flat[members.cells] for position in xr.broadcast(grid_lat, grid_lon))
    # A grid of the land has no values at sea, and lacks nothing by that.
    is_empty_sea = ~has_values
    is_empty_sea[~has_values] = ~is_on_land(lat[~has_values], lon[~has_values])
    zone_area = _with_true_areas(shape).area - members.weights[is_empty_sea].sum()
    covered_area = members.weights[has_values].sum()
    if covered_area >= _FAIR_COVER * zone_area:
        return covered_area / zone_area
    # A zone that is little larger than the cells it touches, on a coast or a border, may well take their value.
    one_map = field.isel(dict.fromkeys(field.dims[:-2], 0))
    area_of_cells = cell_areas(one_map)[members.cells[has_values]].sum()
    if grid_lat.ndim == 2:
        area_of_cells = np.rad2deg(area_of_cells)
    return 1 if area_of_cells >= _FAIR_COVER * zone_area else covered_area / zone_area


def _overlaps(lat: np.ndarray, lon: np.ndarray, shape: Any) -> np.ndarray:
    """The area (lat, lon) that each cell of a regular grid shares with a shape."""
    rows, row_of_label = np.unique(lat.astype(float), return_inverse=True)
    meridians, column_of_label, repeats = np.unique(unbroken(lon).round(6), return_inverse=True, return_counts=True)
    south, north = (np.sin(np.deg2rad(edges.clip(-90, 90))) for edges in cell_edges_leaving_holes(rows))
    west, east = cell_edges_leaving_holes(meridians)
    shape = _with_true_areas(shape)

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


def _with_true_areas(shape: Any) -> Any:
    """Against longitude, the sine of the latitude makes a map on which areas are true."""
    shape = shape.segmentize(_LONGEST_EDGE)
    return shapely.transform(shape, lambda lon, lat: (lon, np.sin(np.deg2rad(lat))), interleaved=False).buffer(0)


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
        weights = (east - west) * np.deg2rad(north - south) * np.cos(np.deg2rad(lat[inside])) / lat.size
        np.add.at(areas, tuple(index[dim] for dim in field.dims[-2:]), np.where(is_on_grid, weights, 0))
    return areas


def _in_learning_years(series: np.ndarray, years: np.ndarray) -> np.ndarray:
    """Marks the rows of (step, cell) that lie in the first years of some cell.

    A dry year tells little of a ratio, so it is not counted. Nor does a year without the oldest cell link the others
    to that cell, so they go on learning when it returns.
    """
    labels, year_of_step = np.unique(years, return_inverse=True)
    steps_of_year = [series[year_of_step == year] for year in range(len(labels))]
    is_present = np.array([np.isfinite(steps).any(axis=0) for steps in steps_of_year])
    is_wet = np.array([(np.abs(steps) > 0).any(axis=0) for steps in steps_of_year])
    first_years = is_present.argmax(axis=0)
    oldest = np.where(is_present, first_years, len(labels)).min(axis=1)
    # (year, earlier year): whether the earlier one had a cell that is as old as any of this one.
    is_counted = np.tril(oldest <= oldest[:, None], -1)
    years_learnt = is_counted.astype(float) @ is_wet
    is_learning = is_present & (years_learnt < _LEARNING_YEARS)
    return is_learning.any(axis=1)[year_of_step]


def _steady_mean(series: np.ndarray, weights: np.ndarray, is_learnt_from: np.ndarray, in_amounts: bool) -> np.ndarray:
    """The weighted mean of each row of (step, cell), as if no cell had a gap.

    Each value is taken as the zone's value times the cell's own ratio, or plus its own offset. Those two are fitted in
    turn, on the rows that are learnt from. Without gaps this is the plain mean.
    """
    is_known = np.isfinite(series[is_learnt_from]).any(axis=0)
    if not is_known.any():
        return np.full(len(series), np.nan)
    is_present = np.isfinite(series[:, is_known])
    values = np.where(is_present, series[:, is_known], 0)
    weights = weights[is_known] / weights[is_known].sum()
    total = values @ weights
    present_weight = is_present @ weights

    learnt_values, is_learnt = values[is_learnt_from], is_present[is_learnt_from]
    is_amount = in_amounts and learnt_values.min() >= 0
    cell_sums, cell_counts = learnt_values.sum(axis=0), is_learnt.sum(axis=0)
    # The ratio of a cell that is seldom wet may be nearly 0. Left alone, it would turn a shower into a flood.
    is_often_wet = (learnt_values > 0).sum(axis=0) >= np.minimum(cell_counts / 2, _LEARNING_YEARS)
    can_be_scaled = is_present @ is_often_wet
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = total / present_weight
        for _ in range(_MOST_ROUNDS):
            earlier = mean[is_learnt_from]
            zone_sums = np.nan_to_num(earlier) @ is_learnt
            if is_amount:
                ratios = np.where(zone_sums > 0, cell_sums / zone_sums, 1)
                usual_share = is_present @ (weights * ratios) / (weights @ ratios)
                mean = total / np.where(can_be_scaled, usual_share, present_weight)
            else:
                offsets = (cell_sums - zone_sums) / cell_counts
                mean = (total - is_present @ (weights * offsets)) / present_weight + weights @ offsets
            if np.allclose(mean[is_learnt_from], earlier, rtol=1e-10, atol=1e-12, equal_nan=True):
                break
    return mean
