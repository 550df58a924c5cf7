"""Polygons from a user's file, in degrees, and the points that lie in them."""

import logging
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
import shapely.affinity

from gridsel.errors import GridselError, unknown

_log = logging.getLogger("gridsel")
SUFFIXES = (".geojson", ".json", ".shp", ".gpkg")
_NAME_COLUMNS = ("name", "zone", "zonename", "region", "id")
# Detail that is finer than an outline's extent divided by this would not show on a page.
_POINTS_ACROSS = 5000
# An edge that spans more degrees of longitude than this, but not all of them, is taken to cross the date line.
_LONGEST_EDGE = 270
# A straight edge on a projected map is a curve in degrees, so it is cut into this many parts of the whole extent.
_PARTS_ACROSS = 200


class Features(NamedTuple):
    shapes: list[Any]  # in degrees. Longitudes run on across the date line, and so may pass 180
    columns: dict[str, np.ndarray]


def is_polygon_file(path: object) -> bool:
    return str(path).lower().endswith(SUFFIXES)


def read_features(path: Path) -> Features:
    """Read GeoJSON, a shapefile or a GeoPackage, in any projection."""
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError, FeatureError, FieldError, GeometryError

    if not path.is_file():
        raise GridselError(f"There is no file {path}.")
    refusal = GridselError(f"{path} is not a whole shapefile (.shp, with its .shx and .dbf), GeoJSON or GeoPackage.")
    if not is_polygon_file(path):
        raise refusal
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            layers = [name for name, geometry_type in pyogrio.list_layers(path) if geometry_type]
            if len(layers) > 1:
                raise GridselError(f"{path} holds {len(layers)} layers: {', '.join(layers)}. Save one by itself.")
            about, _, stored, values = _read_layer(path, layers[0])
        shapes = shapely.from_wkb(stored, on_invalid="fix")
    except (DataSourceError, DataLayerError, FeatureError, FieldError, GeometryError, IndexError):
        raise refusal from None
    except UnicodeDecodeError:
        raise GridselError(f"The names in {path} cannot be read. Save it again with the encoding UTF-8.") from None
    has_shape = ~(shapely.is_missing(shapes) | shapely.is_empty(shapes))
    if not has_shape.any():
        raise GridselError(f"{path} holds no polygons.")
    columns = {str(name): column[has_shape] for name, column in zip(about["fields"], values, strict=True)}
    return Features([_unbroken(shape) for shape in _in_degrees(path, shapes[has_shape], about["crs"])], columns)


def _read_layer(path: Path, layer: str) -> Any:
    """Text that is valid UTF-8 is hardly ever anything else, whatever its file declares."""
    import pyogrio

    try:
        return pyogrio.raw.read(path, layer=layer, force_2d=True, encoding="UTF-8")
    except UnicodeDecodeError:
        # Only a shapefile can declare another encoding.
        encoding = None if path.suffix.lower() == ".shp" else "cp1252"
        return pyogrio.raw.read(path, layer=layer, force_2d=True, encoding=encoding)


def _in_degrees(path: Path, shapes: np.ndarray, crs: str | None) -> np.ndarray:
    import pyproj

    if crs and not pyproj.CRS(crs).equals("OGC:CRS84", ignore_axis_order=True):
        to_degrees = pyproj.Transformer.from_crs(crs, "OGC:CRS84", always_xy=True)
        if pyproj.CRS(crs).is_projected:
            shapes = shapely.segmentize(shapes, _extent(shapes) / _PARTS_ACROSS)
        shapes = shapely.transform(shapes, lambda points: np.column_stack(to_degrees.transform(*points.T)))
    lon, lat = shapely.get_coordinates(shapes).T
    if not ((np.abs(lon) <= 360.001) & (np.abs(lat) <= 90.001)).all():
        raise GridselError(
            f"{path} is not in degrees, and does not say what it is in. Give a shapefile its .prj, or save the file "
            "in longitude and latitude (WGS 84)."
        )
    return shapes


def _extent(shapes: Any) -> float:
    west, south, east, north = shapely.total_bounds(shapes)
    return max(east - west, north - south, 1e-9)


def _simple_parts(shape: Any) -> np.ndarray:
    # A collection may hold multi-polygons, so it is taken apart twice.
    return shapely.get_parts(shapely.get_parts(shape))


def _unbroken(shape: Any) -> Any:
    """A valid shape whose parts lie side by side, even if the date line runs through them or between them."""
    parts = [_without_jumps(part) if part.geom_type == "Polygon" else part for part in _simple_parts(shape)]
    middle = max(parts, key=lambda part: part.area).centroid.x
    return shapely.union_all([_nearest_copy(part, middle) for part in parts if not part.is_empty])


def _nearest_copy(shape: Any, lon: float) -> Any:
    west, _, east, _ = shape.bounds
    return shapely.affinity.translate(shape, 360 * round((lon - (west + east) / 2) / 360))


def _without_jumps(polygon: Any) -> Any:
    outer, *holes = (_filled_ring(ring) for ring in shapely.get_rings(polygon))
    for hole in holes:
        for turn in (-360, 0, 360):
            outer = outer.difference(shapely.affinity.translate(hole, turn))
    return outer


def _filled_ring(ring: Any) -> Any:
    lon, lat = shapely.get_coordinates(ring).T
    steps = np.diff(lon, prepend=lon[0])
    crosses = (np.abs(steps) > _LONGEST_EDGE) & (np.abs(steps) < 360 - 1e-6)
    lon = lon - 360 * np.cumsum(np.where(crosses, np.sign(steps), 0))
    goes_round_pole = abs(lon[-1] - lon[0]) > 180
    if goes_round_pole:
        lon = np.append(lon, [lon[-1], lon[0]])
        lat = np.append(lat, [90 * np.sign(lat.mean())] * 2)
    return shapely.make_valid(shapely.Polygon(np.column_stack([lon, lat])))


def read_zones(path: str | os.PathLike[str], name: str | None = None) -> dict[str, Any]:
    """Each zone's polygons by its name, in the file's order. Features that share a name are one zone."""
    path = Path(path).expanduser()
    features = read_features(path)
    parts: dict[str, list[Any]] = {}
    labels = _labels(path, features, name)
    for label, shape in zip(labels, features.shapes, strict=True):
        polygons = [part for part in _simple_parts(shape) if part.area > 0]
        if not polygons:
            raise GridselError(f"Zone {label} of {path} is a point or a line, where a polygon is needed.")
        parts.setdefault(label, []).extend(polygons)
    zones = {label: _unbroken(shapely.GeometryCollection(polygons)) for label, polygons in parts.items()}
    _check_namesakes(path, features, np.array(labels), zones)
    return zones


def _check_namesakes(path: Path, features: Features, labels: np.ndarray, zones: dict[str, Any]) -> None:
    """Features that share a name and lie apart may be one zone on purpose, or two districts of the same name.

    They are taken for districts if most features have a name of their own, another zone lies between them, and another
    column of words tells them apart, as their provinces would.
    """
    names, counts = np.unique(labels, return_counts=True)
    are_own_names = (counts == 1).sum() > len(labels) / 2
    words = {column: values for column, values in features.columns.items() if values.dtype.kind == "O"}
    joined = []
    for label in names[counts > 1]:
        is_part = labels == label
        middle = zones[label].centroid.x
        shapes = [_nearest_copy(features.shapes[index], middle) for index in np.flatnonzero(is_part)]
        are_neighbours = any(shapely.intersects(piece, shapes).all() for piece in _simple_parts(zones[label]))
        if are_neighbours:
            continue
        joined.append(label)
        telling = [column for column, values in words.items() if len(set(map(_as_text, values[is_part]))) > 1]
        if not (are_own_names and telling):
            continue
        links = shapely.shortest_line(shapes[0], shapes[1:])
        others = [zone for other, zone in zones.items() if other != label]
        if shapely.length(shapely.intersection(links[:, None], others)).any():
            raise GridselError(
                f"{path} has {is_part.sum()} places called {label}, which lie apart and differ in {telling[0]}. Leave "
                "name out, or set it to a column that tells them apart. If they are one zone, merge them in the file."
            )
    if joined:
        _log.warning(
            f"In {path}, features that lie apart are joined because they share a name: {', '.join(joined)}. "
            "If they are different places, leave name out, or set it to a column that tells them apart."
        )


def _labels(path: Path, features: Features, name: str | None) -> list[str]:
    """By default, those of a column that tells the features apart, or else their numbers."""
    texts = {column: [_as_text(value) for value in values] for column, values in features.columns.items()}
    if name is not None:
        matches = [column for column in texts if column.lower() == str(name).lower()]
        if not matches:
            raise unknown(f"column of {path}:", name, texts)
        if "" in texts[matches[0]]:
            raise GridselError(f"Feature {texts[matches[0]].index('') + 1} of {path} has no {matches[0]}.")
        return texts[matches[0]]
    count = len(features.shapes)
    telling = [column for column, values in texts.items() if len(set(values) - {""}) == count]
    by_usual_name = [
        column for usual in _NAME_COLUMNS for column in telling if column.lower().replace("_", "") == usual
    ]
    of_words = [column for column in telling if features.columns[column].dtype.kind == "O"]
    likeliest = by_usual_name or of_words
    return texts[likeliest[0]] if likeliest else [str(number) for number in range(1, count + 1)]


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.12g}"
    return "" if value is None else str(value).strip()


def copies_over(shape: Any, west: float, east: float) -> Iterator[Any]:
    """The shape, moved by each number of whole turns that puts some of it between two longitudes."""
    shape_west, _, shape_east, _ = shape.bounds
    for turns in range(int(np.ceil((west - shape_east) / 360)), int(np.floor((east - shape_west) / 360)) + 1):
        yield shapely.affinity.translate(shape, 360 * turns)


def is_inside(shape: Any, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Marks the points in a shape or on its edge, in either convention of longitude."""
    _, south, _, north = shape.bounds
    inside = np.zeros(lat.shape, bool)
    is_near = (lat >= south) & (lat <= north) & np.isfinite(lon)
    near_lon = lon[is_near] % 360
    for copy in copies_over(shape, 0, 360):
        shapely.prepare(copy)
        inside[is_near] |= shapely.intersects_xy(copy, near_lon, lat[is_near])
    return inside


def box_around(path: str | os.PathLike[str]) -> dict[str, tuple[float, float]]:
    """The least box that holds a file's polygons, as `region` takes it."""
    west, south, east, north = _unbroken(shapely.GeometryCollection(list(read_zones(path).values()))).bounds
    return {"lat": (max(south, -90), min(north, 90)), "lon": (west, east)}


def as_drawn(shape: Any, among: Any) -> str:
    """A shape as WKT, without the detail that would not show on a map of all the shapes that it is `among`."""
    return shapely.to_wkt(shape.simplify(_extent(among) / _POINTS_ACROSS), rounding_precision=6)


def edges_of(shapes: Any) -> Any:
    """Their outlines and lines, as one MultiLineString."""
    edges = [part.boundary if part.geom_type == "Polygon" else part for part in _simple_parts(shapes) if part.length]
    return shapely.MultiLineString(list(shapely.get_parts(edges)))
