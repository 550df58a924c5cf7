"""The drawing of a result's cells, and of coasts and borders, on a map.

The cell under every pixel is looked up once. Each map is then one image, whatever the grid, and no colours blend.
"""

from typing import Any

import numpy as np
import shapely
import xarray as xr
from matplotlib.collections import LineCollection
from matplotlib.path import Path

from gridsel.geography import is_stations, names_dim, nearest_cells, positions, unbroken
from gridsel.plots.frame import Bounds, Frame, bounds_of_grid, bounds_of_points
from gridsel.plots.labels import LABEL_FONT, place_labels
from gridsel.plots.lines import lines_to_draw
from gridsel.plots.style import DPI, INK, plain
from gridsel.polygons import is_inside
from gridsel.results.record import Record

# The class of a cell without data. As an index it picks the last colour.
NO_CLASS = -1
# The cell of a pixel that lies outside the grid.
_NO_CELL = -1
# The pixels across the widest map.
_PIXELS = 1400
# Inches. Lines are drawn thinner on a map that is narrower than this.
_WIDTH_FOR_FULL_LINES = 4.5
_WIDTH_FOR_STATION_NAMES = 3.2
# Among more stations than this, there is no room for any name.
_MOST_NAMES = 300


def zone_shapes(result: xr.Dataset) -> Any:
    """None, unless the cells are zones."""
    return shapely.from_wkt(result["outline"].values) if "outline" in result.coords else None


def bounds_of(result: xr.Dataset, boundaries: str | None) -> Bounds:
    """What a map must show: all the cells, and all of a user's boundaries."""
    lat, lon = positions(result)
    zones = zone_shapes(result)
    if zones is not None:
        bounds = _bounds_of_shapes(zones)
    elif lat.ndim == 1 and not _has_dots(result):
        bounds = bounds_of_grid(lat.values, unbroken(lon.values))
    else:
        bounds = bounds_of_points(lat.values, unbroken(lon.values), _has_dots(result))
    return bounds.joined(_bounds_of_shapes(shapely.from_wkt(boundaries))) if boundaries else bounds


def _bounds_of_shapes(shapes: Any) -> Bounds:
    # Points along the edges too, so that a wide shape is not taken for the gap between its two sides.
    lon, lat = shapely.get_coordinates(shapely.segmentize(shapes, 1)).T
    return bounds_of_points(lat, unbroken(lon), as_dots=False)


def _has_dots(result: xr.Dataset) -> bool:
    """The cells of a single row or column have no known size, so they are drawn as stations are."""
    lat, lon = positions(result)
    return "outline" not in result.coords and (is_stations(result) or min(lat.size, lon.size) == 1)


class Canvas:
    """What all maps of one grid or set of stations share: the frame, the places of the cells, and the lines.

    `boundaries` are lines in WKT, to draw in place of coasts and borders. A forecast may carry its own.
    """

    def __init__(self, result: xr.Dataset, boundaries: str | None = None, frame: Frame | None = None) -> None:
        lat, lon = positions(result)
        self.dims = tuple(dict.fromkeys((*lat.dims, *lon.dims)))
        record = Record.find(result)
        if record and not boundaries:
            boundaries = record.boundaries
        zones = zone_shapes(result)
        self.has_dots = _has_dots(result)
        self.frame = frame or Frame.around(bounds_of(result, boundaries))
        self._lines = lines_to_draw(self.frame, boundaries, zones)

        names = names_dim(result)
        self._names = [plain(name, width=20, lines=1) for name in result[names].values] if names else []
        if self.has_dots or names:
            point_lat, point_lon = xr.broadcast(lat, lon)
            self._dots = self.frame.project(point_lon.values.ravel(), point_lat.values.ravel())
        if not self.has_dots:
            self._cell_of_pixel = self._find_cells_of_pixels(result, lat.ndim == 1, zones)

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
        map_width = axes.get_position(original=True).width * axes.figure.bbox.width / axes.figure.dpi  # inches
        if self.has_dots:
            self._draw_dots(axes, class_of_cell, colours, map_width)
        else:
            self._draw_cells(axes, class_of_cell, colours, map_width)
        self._draw_lines(axes, map_width)
        self._draw_names(axes, map_width)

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
        transform = getattr(axes, "projection", axes.transData)
        axes.imshow(image, extent=self.frame.extent, origin="lower", interpolation="nearest", transform=transform)

    def _draw_names(self, axes: Any, map_width: float) -> None:
        if (
            not self._names
            or len(self._names) > _MOST_NAMES
            or (self.has_dots and map_width < _WIDTH_FOR_STATION_NAMES)
        ):
            return
        left, right, bottom, top = self.frame.extent
        size = np.array([map_width, map_width * self.frame.shape])
        per_inch = np.array([right - left, top - bottom]) / size
        points = (self._dots - [left, bottom]) / per_inch
        backing = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "boxstyle": "round,pad=0.1"}
        for place, middle in place_labels(self._names, points, size, beside=self.has_dots).items():
            x, y = middle * per_inch + [left, bottom]
            style = {"size": LABEL_FONT, "ha": "center", "va": "center", "bbox": backing, "zorder": 4}
            axes.text(x, y, self._names[place], transform=axes.transData, **style)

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
