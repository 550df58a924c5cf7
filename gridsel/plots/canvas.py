"""The drawing of a result's cells, and of coasts and borders, on a map.

The cell under every pixel is looked up once. Each map is then one image, whatever the grid, and no colours blend.
"""

from typing import Any, NamedTuple

import numpy as np
import shapely
import xarray as xr
from matplotlib.collections import LineCollection
from matplotlib.path import Path

from gridsel.geography import is_stations, nearest_cells, outlines, positions, unbroken
from gridsel.plots.frame import Frame, bounds_of_grid, bounds_of_points
from gridsel.plots.style import DARK_GREY, DPI, INK, SMALL_FONT, plain
from gridsel.polygons import edges_of, is_inside
from gridsel.results.record import Record

# The class of a cell without data. As an index it picks the last colour.
NO_CLASS = -1
# The cell of a pixel that lies outside the grid.
_NO_CELL = -1
# The pixels across the widest map.
_PIXELS = 1400
# Inches. Lines are drawn thinner on a map that is narrower than this.
_WIDTH_FOR_FULL_LINES = 4.5
# More zones than this, for each inch of the map's width, go unnamed.
_NAMES_AN_INCH = 4


class _Lines(NamedTuple):
    """Coasts, borders or a user's boundaries."""

    segments: list[np.ndarray]  # each (point, 2), in the map's coordinates
    width: float  # in points
    colour: str


class Canvas:
    """What all maps of one grid or set of stations share: the frame, the places of the cells, and the lines.

    `boundaries` are lines in WKT, to draw in place of coasts and borders. A forecast may carry its own.
    """

    def __init__(self, result: xr.Dataset, boundaries: str | None = None) -> None:
        lat, lon = positions(result)
        self.dims = tuple(dict.fromkeys((*lat.dims, *lon.dims)))
        # The cells of a single row or column have no known size, so they are drawn as stations are.
        zones = shapely.from_wkt(result["outline"].values) if "outline" in result.coords else None
        self.has_dots = zones is None and (is_stations(result) or min(lat.size, lon.size) == 1)
        is_regular_grid = lat.ndim == 1 and not self.has_dots

        if zones is not None:
            # Points along the edges too, so that a wide zone is not taken for the gap between its two sides.
            edge_lon, edge_lat = shapely.get_coordinates(shapely.segmentize(zones, 1)).T
            bounds = bounds_of_points(edge_lat, unbroken(edge_lon), as_dots=False)
        elif is_regular_grid:
            bounds = bounds_of_grid(lat.values, unbroken(lon.values))
        else:
            bounds = bounds_of_points(lat.values, unbroken(lon.values), self.has_dots)
        self.frame = Frame.around(bounds)

        if self.has_dots:
            dot_lat, dot_lon = xr.broadcast(lat, lon)
            self._dots = self.frame.project(dot_lon.values.ravel(), dot_lat.values.ravel())
        else:
            self._cell_of_pixel = self._find_cells_of_pixels(result, is_regular_grid, zones)

        record = Record.find(result)
        if record and not boundaries:
            boundaries = record.boundaries
        self._lines = _lines_to_draw(self.frame, boundaries) if zones is None or boundaries else []
        self._names = {}
        if zones is not None:
            self._lines.append(_Lines(_visible_segments(self.frame, edges_of(zones)), width=0.7, colour=INK))
            self._names = dict(zip(result["zone"].values, self.frame.project(lon.values, lat.values), strict=True))

    def _find_cells_of_pixels(self, result: xr.Dataset, is_regular_grid: bool, zones: Any) -> np.ndarray:
        """Return the flat index of the cell under each pixel, with shape (row, column)."""
        left, right, bottom, top = self.frame.extent
        # A tall map is drawn narrower, so it needs fewer pixels across.
        pixels_across = _PIXELS / max(1, 1.4 * self.frame.shape)
        if not is_regular_grid:
            # Each pixel of a curvilinear grid costs a search for the nearest cell.
            pixels_across /= 2
        columns = int(pixels_across)
        rows = max(int(columns * self.frame.shape), 2)
        x, y = np.meshgrid(_pixel_centres(left, right, columns), _pixel_centres(bottom, top, rows))

        lon, lat = self.frame.unproject(x, y)
        is_on_earth = np.isfinite(lon) & np.isfinite(lat)
        lon = np.where(is_on_earth, lon, 0)
        lat = np.where(is_on_earth, lat, 0)
        if zones is not None:
            zone_of_pixel = np.full(lat.shape, _NO_CELL)
            # The smaller of two zones that overlap lies on top.
            for place in np.argsort(-shapely.area(zones)):
                zone_of_pixel[is_inside(zones[place], lat, lon) & is_on_earth] = place
            return zone_of_pixel
        index, is_in_cell = nearest_cells(result, lat, lon)
        grid_shape = [result.sizes[dim] for dim in self.dims]
        flat_index = np.ravel_multi_index([index[dim] for dim in self.dims], grid_shape)
        return np.where(is_in_cell & is_on_earth, flat_index, _NO_CELL)

    def draw(
        self, axes: Any, classes: xr.DataArray, colours: np.ndarray, *, label_longitudes: bool, label_latitudes: bool
    ) -> None:
        """Paint each cell in the colour of its class.

        `colours` holds RGBA bytes, with shape (class, 4). The last is for `NO_CLASS`, and fills what no cell covers.
        """
        frame = self.frame
        class_of_cell = classes.transpose(*self.dims).values.ravel()
        map_width = axes.get_position(original=True).width * axes.figure.get_figwidth()  # inches
        if self.has_dots:
            self._draw_dots(axes, class_of_cell, colours, map_width)
        else:
            self._draw_cells(axes, class_of_cell, colours, map_width)
        self._draw_lines(axes, map_width)
        if len(self._names) <= _NAMES_AN_INCH * map_width:
            self._draw_names(axes)

        left, right, bottom, top = frame.extent
        axes.set(xlim=(left, right), ylim=(bottom, top), aspect=frame.stretch)
        if frame.is_polar:
            axes.set_boundary(Path.circle((0.5, 0.5), 0.5), transform=axes.transAxes)
        if frame.is_in_degrees and label_longitudes:
            frame.label_longitudes(axes, map_width)
        if frame.is_in_degrees and label_latitudes:
            frame.label_latitudes(axes, map_width)

    def _draw_dots(self, axes: Any, class_of_cell: np.ndarray, colours: np.ndarray, map_width: float) -> None:
        # In square points. The dots share a fixed part of the map, but are never too small to see, nor huge.
        dot_area = 200 * map_width**2 * self.frame.shape / len(class_of_cell)
        dot_area = np.clip(dot_area, 5, 13 * map_width)
        x, y = self._dots.T
        dot_colours = colours[class_of_cell] / 255
        axes.scatter(x, y, dot_area, dot_colours, edgecolors=INK, linewidths=0.4, zorder=3, transform=axes.transData)

    def _draw_cells(self, axes: Any, class_of_cell: np.ndarray, colours: np.ndarray, map_width: float) -> None:
        # A small map shows only some of the pixels that were looked up.
        columns = self._cell_of_pixel.shape[1]
        stride = max(1, int(columns / (map_width * DPI)))
        cell_of_pixel = self._cell_of_pixel[::stride, ::stride]
        # The index _NO_CELL picks this extra, last cell.
        class_of_cell = np.append(class_of_cell, NO_CLASS)
        colour_of_cell = colours.take(class_of_cell, axis=0)
        image = colour_of_cell.take(cell_of_pixel, axis=0)  # (row, column, 4)
        axes.imshow(
            image, extent=self.frame.extent, origin="lower", interpolation="nearest", transform=self.frame.projection
        )

    def _draw_names(self, axes: Any) -> None:
        backing = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "boxstyle": "round,pad=0.15"}
        for name, (x, y) in self._names.items():
            text = plain(name, width=14)
            axes.text(x, y, text, size=SMALL_FONT, ha="center", va="center", bbox=backing, transform=axes.transData)

    def _draw_lines(self, axes: Any, map_width: float) -> None:
        thinning = np.clip(map_width / _WIDTH_FOR_FULL_LINES, 0.75, 1)
        for lines in self._lines:
            collection = LineCollection(
                lines.segments, colors=lines.colour, linewidths=lines.width * thinning, transform=axes.transData
            )
            axes.add_collection(collection, autolim=False)


def _pixel_centres(start: float, stop: float, count: int) -> np.ndarray:
    edges_and_centres = np.linspace(start, stop, 2 * count + 1)
    return edges_and_centres[1::2]


def _lines_to_draw(frame: Frame, boundaries: str | None) -> list[_Lines]:
    if boundaries:
        return [_Lines(_visible_segments(frame, shapely.from_wkt(boundaries)), width=0.6, colour=INK)]
    land, borders = outlines()
    return [
        _Lines(_visible_segments(frame, land.boundary), width=0.55, colour=INK),
        _Lines(_visible_segments(frame, borders), width=0.3, colour=DARK_GREY),
    ]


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
    segments = np.split(projected, np.flatnonzero(~is_drawn) + 1)
    return [segment for segment in segments if len(segment) > 1]
