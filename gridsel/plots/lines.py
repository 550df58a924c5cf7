"""The coasts, lakes, borders and boundaries on a map."""

import gzip
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
import shapely

from gridsel.geography import outlines
from gridsel.plots.frame import Frame
from gridsel.plots.style import DARK_GREY, INK
from gridsel.polygons import edges_of

# Degrees. On a wider map, the finer outlines would show nothing more, and take longer to draw.
_WIDEST_FINE = 100


class Lines(NamedTuple):
    """Coasts, borders or a user's boundaries."""

    segments: list[np.ndarray]  # each (point, 2), in the map's coordinates
    width: float  # in points
    colour: str


def lines_to_draw(frame: Frame, boundaries: str | None, zones: Any = None) -> list[Lines]:
    """A user's `boundaries`, in WKT, or the edges of `zones` take the place of coasts and borders."""
    own = [shapely.from_wkt(boundaries)] if boundaries else []
    if zones is not None:
        own.append(edges_of(zones))
    if own:
        return [Lines(_visible_segments(frame, edges), width=0.65, colour=INK) for edges in own]
    if frame.is_in_degrees and frame.extent.right - frame.extent.left <= _WIDEST_FINE:
        shores, borders = _fine_outlines()
    else:
        land, borders = outlines()
        shores = land.boundary
    return [
        Lines(_visible_segments(frame, shores), width=0.55, colour=INK),
        Lines(_visible_segments(frame, borders), width=0.3, colour=DARK_GREY),
    ]


@cache
def _fine_outlines() -> tuple[Any, Any]:
    """Natural Earth's 1:50m shores of seas and lakes, and its borders."""
    packed = files("gridsel").joinpath("data/natural_earth_50m.wkb.gz").read_bytes()
    shores, borders = shapely.from_wkb(gzip.decompress(packed)).geoms
    return shores, borders


def _visible_segments(frame: Frame, geometry: Any) -> list[np.ndarray]:
    """Put lines into the map's coordinates, and break them at its seam and wherever they are out of sight.

    The points of all the lines are taken in one sequence. A step, from one point to the next, is drawn or left out.
    """
    points, line_of_point = shapely.get_coordinates(shapely.get_parts(geometry), return_index=True)
    lon, lat = points.T
    projected = frame.project(lon, lat)
    is_within_one_line = line_of_point[1:] == line_of_point[:-1]

    left, right, bottom, top = frame.extent
    step_left, step_bottom = np.minimum(projected[1:], projected[:-1]).T
    step_right, step_top = np.maximum(projected[1:], projected[:-1]).T
    is_in_sight = (step_right >= left) & (step_left <= right) & (step_top >= bottom) & (step_bottom <= top)

    # Polygons are cut at the date line and the pole, and those edges are no coast.
    is_on_cut = (np.abs(lon) > 179.98) | (lat < -89.9)
    follows_cut = is_on_cut[1:] & is_on_cut[:-1]

    longest_step = 180 if frame.is_in_degrees else (right - left) / 2
    crosses_seam = step_right - step_left > longest_step

    is_drawn = is_within_one_line & is_in_sight & ~follows_cut & ~crosses_seam
    starts, stops = np.flatnonzero(np.diff(is_drawn, prepend=False, append=False)).reshape(-1, 2).T
    return [projected[start : stop + 1] for start, stop in zip(starts, stops, strict=True)]
