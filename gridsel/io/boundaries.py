"""A user's boundary file, kept as text inside a forecast so that its map can always be drawn again."""

from pathlib import Path

from gridsel.errors import GridselError
from gridsel.polygons import as_drawn, edges_of, read_features


def read_boundaries(path: Path) -> str:
    """Read the outlines in a file of polygons or lines, and return them as WKT."""
    outline = edges_of(read_features(path).shapes)
    if outline.is_empty:
        raise GridselError(f"{path} holds no lines or polygons.")
    return as_drawn(outline, among=outline)
