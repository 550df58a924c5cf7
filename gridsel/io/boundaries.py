"""A user's boundary file, kept as text inside a forecast so that its map can always be drawn again."""

from pathlib import Path

import shapely

from gridsel.errors import GridselError

# Detail that is finer than the outline's extent divided by this would not show on the page.
_POINTS_ACROSS = 5000


def read_boundaries(path: Path) -> str:
    """Read the outlines in a shapefile or GeoJSON, which must be in degrees, and return them as WKT."""
    # A collection may hold multi-polygons, so it is taken apart twice.
    parts = shapely.get_parts(shapely.get_parts(_read_shapes(path)))
    edges = []
    for part in parts:
        if part.length:
            edges.append(part.boundary if part.geom_type == "Polygon" else part)
    lines = shapely.get_parts(edges)
    if not len(lines) or abs(shapely.get_coordinates(lines)).max() > 360:
        raise GridselError(f"{path} holds no lines or polygons in degrees. Save it in longitude and latitude (WGS 84).")
    outline = shapely.MultiLineString(list(lines))
    west, south, east, north = outline.bounds
    finest_detail = max(east - west, north - south) / _POINTS_ACROSS
    return shapely.to_wkt(outline.simplify(finest_detail), rounding_precision=5)


def _read_shapes(path: Path) -> list[shapely.Geometry]:
    from cartopy.io.shapereader import Reader

    try:
        if path.suffix.lower() == ".shp":
            return list(Reader(path).geometries())
        return [shapely.from_geojson(path.read_text(encoding="utf-8-sig"))]
    except Exception:  # Each of the libraries behind these readers raises its own kinds.
        raise GridselError(f"{path} is not a whole shapefile (.shp, with its .shx and .dbf) or GeoJSON.") from None
