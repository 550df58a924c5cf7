"""A projection that suits the domain, and the drawing of cells on it.

Cells are looked up once for every pixel. Each map is then one image, whatever the grid, and no colours blend.
"""

from collections.abc import Sequence
from typing import Any

import cartopy.crs as ccrs
import numpy as np
import shapely
import xarray as xr
from matplotlib.collections import LineCollection
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from gridsel.geography import cell_edges, is_stations, nearest_cells, outlines, positions, unbroken
from gridsel.plots.style import DPI, INK
from gridsel.results.record import Record

_PIXELS = 1400


class Canvas:
    def __init__(self, result: xr.Dataset, boundaries: str | None = None) -> None:
        """`boundaries` are lines in WKT, to draw in place of coasts and borders. A forecast may carry its own."""
        lat, lon = positions(result)
        self.dims = tuple(dict.fromkeys((*lat.dims, *lon.dims)))
        self.has_dots = is_stations(result) or min(lat.size, lon.size) == 1
        self._frame(lat.values, unbroken(lon.values), lat.ndim == 1 and not self.has_dots)
        if self.has_dots:
            points = xr.broadcast(lat, lon)
            self._dots = self._project(points[1].values.ravel(), points[0].values.ravel())
        else:
            self._lookup = self._cells_of_pixels(result, lat.ndim)
        land, borders = outlines()
        self._lines = [(self._segments(land.boundary), 0.55, INK), (self._segments(borders), 0.3, "#555555")]
        record = Record.find(result)
        if record and not boundaries:
            boundaries = record.boundaries
        if boundaries:
            self._lines = [(self._segments(shapely.from_wkt(boundaries)), 0.6, INK)]

    def _frame(self, lat: np.ndarray, lon: np.ndarray, regular: bool) -> None:
        """Set the projection, the extent in it, and the map's height over its width."""
        if regular:
            (south, north), (west, east) = (cell_edges(np.unique(values))[[0, -1]] for values in (lat, lon))
        else:
            margin = max(np.nanmax(lat) - np.nanmin(lat), np.nanmax(lon) - np.nanmin(lon))
            margin = max(0.12 * margin, 1.0) if self.has_dots else 0.02 * margin
            south, north, west, east = (
                f(v) + s * margin for v in (lat, lon) for f, s in ((np.nanmin, -1), (np.nanmax, 1))
            )
        south, north, self._stretch = max(south, -90), min(north, 90), 1.0
        self.projection: Any
        if east - west > 330 and north - south > 110:
            self.projection = ccrs.Robinson()
            self.extent = (*self.projection.x_limits, *self.projection.y_limits)
        elif east - west > 200 and (south > 25 or north < -25):
            self.projection = ccrs.NorthPolarStereo() if south > 0 else ccrs.SouthPolarStereo()
            radius = np.abs(self._project(np.zeros(1), np.array([south if south > 0 else north]))).max()
            self.extent = (-radius, radius, -radius, radius)
        else:
            self._centre = ((west + east) / 2 + 180) % 360 - 180
            self.projection = ccrs.PlateCarree(self._centre)
            self._stretch = 1 / np.cos(np.deg2rad(np.clip((south + north) / 2, -70, 70)))
            half = min(max((east - west) / 2, (north - south) * self._stretch / 5), 180)
            self.extent = (-half, half, south, north)
        left, right, bottom, top = self.extent
        self.shape = (top - bottom) * self._stretch / (right - left)

    @property
    def has_ticks(self) -> bool:
        return isinstance(self.projection, ccrs.PlateCarree)

    def _project(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        if self.has_ticks:
            return np.column_stack([(lon - self._centre + 180) % 360 - 180, lat])
        return self.projection.transform_points(ccrs.PlateCarree(), lon, lat)[:, :2]

    def _cells_of_pixels(self, result: xr.Dataset, coarser: int) -> np.ndarray:
        """The flat index of the cell under each pixel, or -1."""
        left, right, bottom, top = self.extent
        columns = int(_PIXELS / max(1, 1.4 * self.shape) / coarser)
        counts = (left, right, columns), (bottom, top, max(int(columns * self.shape), 2))
        x, y = np.meshgrid(*(np.linspace(a, b, 2 * n + 1)[1::2] for a, b, n in counts))
        if self.has_ticks:
            at_lon, at_lat = x + self._centre, y
        else:
            at_lon, at_lat, _ = np.moveaxis(ccrs.PlateCarree().transform_points(self.projection, x, y), -1, 0)
        on_earth = np.isfinite(at_lon) & np.isfinite(at_lat)
        at_lon, at_lat = np.where(on_earth, at_lon, 0), np.where(on_earth, at_lat, 0)
        index, inside = nearest_cells(result, at_lat, at_lon)
        flat = np.ravel_multi_index([index[dim] for dim in self.dims], [result.sizes[dim] for dim in self.dims])
        return np.where(inside & on_earth, flat, -1)

    def _segments(self, lines: Any) -> list[np.ndarray]:
        """Lines in the map's coordinates, as one path broken at its seam and wherever it is out of sight."""
        points, line = shapely.get_coordinates(shapely.get_parts(lines), return_index=True)
        xy = self._project(*points.T)
        left, right, bottom, top = self.extent
        low, high = np.minimum(xy[1:], xy[:-1]), np.maximum(xy[1:], xy[:-1])
        seen = (high[:, 0] >= left) & (low[:, 0] <= right) & (high[:, 1] >= bottom) & (low[:, 1] <= top)
        # Polygons are cut at the date line and the pole, and those edges are no coast.
        cut = (np.abs(points[:, 0]) > 179.98) | (points[:, 1] < -89.9)
        jumps = high[:, 0] - low[:, 0] > (180 if self.has_ticks else (right - left) / 2)
        drawn = seen & (line[1:] == line[:-1]) & ~(cut[1:] & cut[:-1]) & ~jumps
        return [part for part in np.split(xy, np.flatnonzero(~drawn) + 1) if len(part) > 1]

    def draw(
        self, axes: Any, classes: xr.DataArray, colours: np.ndarray, labels: Sequence[bool] = (True, True)
    ) -> None:
        """Paint each cell `colours[class]`, where class -1, the last colour, also fills what no cell covers.

        `labels` says whether longitudes and latitudes are written.
        """
        left, right, bottom, top = self.extent
        flat = classes.transpose(*self.dims).values.ravel()
        inches = axes.get_position(original=True).width * axes.figure.get_figwidth()
        if self.has_dots:
            size = np.clip(200 * inches**2 * self.shape / len(flat), 5, 13 * inches)
            axes.scatter(
                *self._dots.T,
                size,
                colours[flat] / 255,
                edgecolors=INK,
                linewidths=0.4,
                zorder=3,
                transform=axes.transData,
            )
        else:
            stride = max(1, int(self._lookup.shape[1] / (inches * DPI)))
            # As one word for each pixel, which is faster to look up than four bytes.
            pixels = colours.view(np.uint32)[np.append(flat, -1), 0][self._lookup[::stride, ::stride], None].view(
                np.uint8
            )
            axes.imshow(pixels, extent=self.extent, origin="lower", interpolation="nearest", transform=self.projection)
        for segments, width, colour in self._lines:
            lines = LineCollection(
                segments, colors=colour, linewidths=width * np.clip(inches / 4.5, 0.75, 1), transform=axes.transData
            )
            axes.add_collection(lines, autolim=False)
        axes.set(xlim=(left, right), ylim=(bottom, top), aspect=self._stretch)
        if isinstance(self.projection, ccrs.Stereographic):
            axes.set_boundary(Path.circle((0.5, 0.5), 0.5), transform=axes.transAxes)
        if self.has_ticks:
            self._ticks(
                axes.xaxis, left + self._centre, right + self._centre, inches / 0.85, self._centre, "WE", labels[0]
            )
            self._ticks(axes.yaxis, bottom, top, inches * self.shape / 0.55, 0, "SN", labels[1])

    @staticmethod
    def _ticks(axis: Any, low: float, high: float, room: float, centre: float, sides: str, shown: bool) -> None:
        if shown:
            steps = [1, 2, 3, 6, 10] if high - low > 100 else [1, 2, 5, 10]
            # A label at the very edge would run into that of the next map.
            margin = (high - low) * (0.25 / max(room, 1) if sides == "WE" else 0)
            low, high = low + margin, high - margin
            ticks = np.array(
                MaxNLocator(max(2, int(room)), steps=steps, min_n_ticks=1 + (room > 2.5)).tick_values(low, high)
            )
            ticks = ticks[(ticks >= low) & (ticks <= high)]
            degrees = np.round((ticks + 180) % 360 - 180, 6)
            axis.set_visible(True)
            axis.set_ticks(ticks - centre, [f"{abs(d):g}°{sides[int(d > 0)] if d % 180 else ''}" for d in degrees])
