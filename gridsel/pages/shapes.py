"""Where the report's cells and lines lie. x is degrees east of the map's middle, and y is latitude."""

from typing import Any

import numpy as np
import shapely
import xarray as xr

from gridsel.geography import cell_edges, is_stations, names_dim, place_name, positions, unbroken
from gridsel.plots.canvas import bounds_of, zone_shapes
from gridsel.plots.frame import Frame
from gridsel.plots.lines import lines_to_draw
from gridsel.results.thinning import Thinned

_DECIMALS = 4


def map_shapes(maps: xr.Dataset, cells: Thinned, boundaries: str | None) -> dict[str, Any]:
    """Each cell is a box, some rings or else a dot, and has a point and a name."""
    bounds = bounds_of(maps, boundaries)
    # The whole world has Greenwich in its middle, as in the figures.
    if bounds.east - bounds.west > 355:
        bounds = bounds._replace(west=-180, east=180)
    frame = Frame.in_degrees(bounds)
    sizes = dict(maps["status"].sizes)
    lat, lon = positions(maps)
    cell_lat, cell_lon = (coord.variable.set_dims(sizes).values.ravel()[cells.places] for coord in (lat, lon))
    points = frame.project(cell_lon.astype(float), cell_lat.astype(float))
    zones = zone_shapes(maps)
    dim = names_dim(maps)
    labels = maps[dim].values[cells.places] if dim else [None] * len(points)
    shapes: dict[str, Any] = {
        "kind": dim or "cell",
        "extent": [float(edge) for edge in frame.extent],
        "stretch": float(frame.stretch),
        "points": _listed(points),
        "names": [place_name(dim, *place) for place in zip(labels, cell_lat, cell_lon, strict=True)],
        "lines": [
            {"colour": lines.colour, "width": lines.width, "paths": [_listed(path, 3) for path in lines.segments]}
            for lines in lines_to_draw(frame, boundaries, zones)
        ],
    }
    if zones is not None:
        shapes["rings"] = [_rings(zone, frame) for zone in zones[cells.places]]
    elif lat.ndim == 1 and not is_stations(maps) and min(lat.size, lon.size) > 1:
        index = dict(zip(sizes, np.unravel_index(cells.places, tuple(sizes.values())), strict=True))
        south, north = _reach(lat.values, index[lat.dims[0]], cells.stride)
        west, east = _reach(unbroken(lon.values), index[lon.dims[0]], cells.stride)
        shapes["boxes"] = _listed(np.tile(points, 2) + np.column_stack([west, south, east, north]))
        # On a map of the whole world, a cell may lie across either edge.
        shapes["extent"][0] = min([frame.extent.left, *(box[0] for box in shapes["boxes"])])
        shapes["extent"][1] = max([frame.extent.right, *(box[2] for box in shapes["boxes"])])
    elif lat.ndim == 2 and min(lat.shape) > 1:
        shapes["rings"] = _parallelograms(lat, lon, maps["status"].dims, cells, points)
    return shapes


def _listed(values: np.ndarray, decimals: int = _DECIMALS) -> list[Any]:
    return np.nan_to_num(values).round(decimals).tolist()


def _reach(centres: np.ndarray, index: np.ndarray, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """How far below and above each kept centre its block of `stride` cells reaches."""
    order = np.argsort(centres)
    edges = cell_edges(centres[order].astype(float))
    rank = np.argsort(order)
    first = index - index % stride
    # A last block that is too short to have a kept centre joins the one before.
    last = np.where(index + stride < len(centres), np.minimum(first + stride, len(centres)), len(centres)) - 1
    lower = edges[np.minimum(rank[first], rank[last])] - centres[index]
    upper = edges[np.maximum(rank[first], rank[last]) + 1] - centres[index]
    # A block that lies across the seam of the longitudes is drawn about its centre.
    is_split = np.abs(rank[first] - rank[last]) > last - first
    half_block = stride * np.diff(edges)[rank[index]] / 2
    return np.where(is_split, -half_block, lower), np.where(is_split, half_block, upper)


def _parallelograms(
    lat: xr.DataArray, lon: xr.DataArray, dims: tuple[Any, ...], cells: Thinned, points: np.ndarray
) -> list[Any]:
    """The cells of a curvilinear grid, each spanned by the steps to its next row and its next column."""
    lat_values, lon_values = (coord.transpose(*dims).values.astype(float) for coord in (lat, lon))
    half_steps = []
    for axis in (0, 1):
        east = np.gradient(np.unwrap(np.nan_to_num(lon_values), period=360, axis=axis), axis=axis)
        north = np.gradient(lat_values, axis=axis)
        half_steps.append(cells.stride / 2 * np.stack([east, north], axis=-1).reshape(-1, 2)[cells.places])
    down, across = half_steps
    corners = [points - down - across, points - down + across, points + down + across, points + down - across]
    return _listed(np.stack([*corners, corners[0]], axis=1)[:, None])


def _rings(zone: Any, frame: Frame) -> list[Any]:
    middle = zone.centroid.x
    shift = frame.project(np.array([middle]), np.zeros(1))[0, 0] - middle
    rings = shapely.get_rings(shapely.get_parts(zone))
    return [_listed(shapely.get_coordinates(ring) + np.array([shift, 0])) for ring in rings]
