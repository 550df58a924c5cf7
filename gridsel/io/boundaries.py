"""A user's boundary file, kept as text inside a forecast so that its map can always be drawn again."""

from pathlib import Path

import shapely

from gridsel.errors import GridselError


def read_boundaries(path: Path) -> str:
    """The outlines in a shapefile or GeoJSON, in degrees, as WKT."""
    from cartopy.io.shapereader import Reader

    try:
        shapes = (
            list(Reader(path).geometries())
            if path.suffix.lower() == ".shp"
            else [shapely.from_geojson(path.read_text(encoding="utf-8-sig"))]
        )
    except Exception:  # Each of the libraries behind these readers raises its own kinds.
        raise GridselError(f"{path} is not a whole shapefile (.shp, with its .shx and .dbf) or GeoJSON.") from None
    parts = shapely.get_parts(shapely.get_parts(shapes))
    lines = shapely.get_parts([part.boundary if part.geom_type == "Polygon" else part for part in parts if part.length])
    if not len(lines) or abs(shapely.get_coordinates(lines)).max() > 360:
        raise GridselError(f"{path} holds no lines or polygons in degrees. Save it in longitude and latitude (WGS 84).")
    outline = shapely.MultiLineString(list(lines))
    west, south, east, north = outline.bounds
    # Finer detail than this would not show on the page.
    return shapely.to_wkt(outline.simplify(max(east - west, north - south) / 5000), rounding_precision=5)
