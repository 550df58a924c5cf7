"""The frame of a map: a projection that suits the domain, the part of it that is shown, and its ticks."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import cartopy.crs as ccrs
import numpy as np
from matplotlib.ticker import MaxNLocator

from gridsel.errors import GridselError
from gridsel.geography import cell_edges

# Inches of an axis that one tick's label needs.
_LONGITUDE_LABEL_ROOM = 0.85
_LATITUDE_LABEL_ROOM = 0.55
# A narrow domain is shown with enough on either side that its map is at most this many times as tall as wide.
_TALLEST_SHAPE = 2.5


class Bounds(NamedTuple):
    """The edges of a domain, in degrees. East is always the greater longitude, even across the date line."""

    south: float
    north: float
    west: float
    east: float

    def joined(self, other: "Bounds") -> "Bounds":
        """The least bounds around both, whatever their conventions of longitude."""
        turn = 360 * round((self.west + self.east - other.west - other.east) / 720)
        west = min(self.west, other.west + turn)
        east = min(max(self.east, other.east + turn), west + 360)
        return Bounds(min(self.south, other.south), max(self.north, other.north), west, east)


class Extent(NamedTuple):
    """The edges of a map, in its projection's coordinates and in the order that Matplotlib takes them."""

    left: float
    right: float
    bottom: float
    top: float


def bounds_of_grid(lat: np.ndarray, lon: np.ndarray) -> Bounds:
    """Find the outer edges of a regular grid's cells."""
    lat_edges = cell_edges(np.unique(lat))
    lon_edges = cell_edges(np.unique(lon))
    return Bounds(south=max(lat_edges[0], -90), north=min(lat_edges[-1], 90), west=lon_edges[0], east=lon_edges[-1])


def bounds_of_points(lat: np.ndarray, lon: np.ndarray, as_dots: bool) -> Bounds:
    """Enclose stations, or the centres of a curvilinear grid, with a margin. Dots get a wider one than cells."""
    south, north = np.nanmin(lat), np.nanmax(lat)
    west, east = np.nanmin(lon), np.nanmax(lon)
    longer_side = max(north - south, east - west)
    margin = max(0.12 * longer_side, 1.0) if as_dots else 0.02 * longer_side
    return Bounds(south=max(south - margin, -90), north=min(north + margin, 90), west=west - margin, east=east + margin)


def _within_180(degrees: Any) -> Any:
    """Relabel longitudes to lie between -180 and 180."""
    return (degrees + 180) % 360 - 180


@dataclass(frozen=True)
class Frame:
    """A projection and the part of it that a map shows."""

    projection: Any
    extent: Extent
    central_longitude: float = 0.0
    stretch: float = 1.0  # how many times longer a unit of y is drawn than a unit of x
    is_polar: bool = False  # and so is drawn round

    @classmethod
    def around(cls, bounds: Bounds) -> "Frame":
        """Choose Robinson's projection for the globe, a stereographic one for a polar cap, or else plain degrees."""
        lon_span = bounds.east - bounds.west
        lat_span = bounds.north - bounds.south
        if lon_span > 330 and lat_span > 110:
            robinson = ccrs.Robinson()
            return cls(robinson, Extent(*robinson.x_limits, *robinson.y_limits))
        if lon_span > 200 and bounds.south > 25:
            return cls._polar(ccrs.NorthPolarStereo(), outer_latitude=bounds.south)
        if lon_span > 200 and bounds.north < -25:
            return cls._polar(ccrs.SouthPolarStereo(), outer_latitude=bounds.north)
        return cls.in_degrees(bounds)

    @classmethod
    def _polar(cls, projection: Any, outer_latitude: float) -> "Frame":
        on_rim = projection.transform_points(ccrs.PlateCarree(), np.zeros(1), np.array([outer_latitude]))
        radius = np.abs(on_rim[:, :2]).max()
        return cls(projection, Extent(-radius, radius, -radius, radius), is_polar=True)

    @classmethod
    def as_it_is(cls, bounds: Bounds) -> "Frame":
        """For axes without a projection, whose coordinates are the longitudes and latitudes."""
        extent = Extent(bounds.west, bounds.east, bounds.south, bounds.north)
        return cls(ccrs.PlateCarree(), extent, stretch=cls.in_degrees(bounds).stretch)

    @classmethod
    def in_projection(cls, bounds: Bounds, projection: Any) -> "Frame":
        """The part of a user's projection that holds the bounds."""
        lon, lat = np.meshgrid(np.linspace(bounds.west, bounds.east, 721), np.linspace(bounds.south, bounds.north, 181))
        points = projection.transform_points(ccrs.PlateCarree(), lon.ravel(), lat.ravel())
        x, y, _ = points[np.isfinite(points).all(axis=1)].T
        if not len(x):
            raise GridselError("The projection of these axes shows none of the result's cells.")
        x = x.clip(*projection.x_limits)
        y = y.clip(*projection.y_limits)
        extent = Extent(x.min(), x.max(), y.min(), y.max())
        if isinstance(projection, ccrs.PlateCarree):
            return cls(projection, extent, central_longitude=-projection.transform_point(0, 0, ccrs.PlateCarree())[0])
        return cls(projection, extent)

    @classmethod
    def in_degrees(cls, bounds: Bounds) -> "Frame":
        south, north, west, east = bounds
        central_longitude = _within_180((west + east) / 2)
        # Shapes are true at the middle latitude. It is capped because the stretch has no limit at a pole.
        middle_latitude = np.clip((south + north) / 2, -70, 70)
        stretch = 1 / np.cos(np.deg2rad(middle_latitude))
        least_width = (north - south) * stretch / _TALLEST_SHAPE
        width = min(max(east - west, least_width), 360)
        extent = Extent(-width / 2, width / 2, south, north)
        return cls(ccrs.PlateCarree(central_longitude), extent, central_longitude, stretch)

    @property
    def shape(self) -> float:
        """The map's height over its width, as it is drawn."""
        left, right, bottom, top = self.extent
        return (top - bottom) * self.stretch / (right - left)

    @property
    def is_in_degrees(self) -> bool:
        """Whether x and y are degrees of longitude and latitude. Only such maps have ticks."""
        return isinstance(self.projection, ccrs.PlateCarree)

    def project(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        """Turn longitudes and latitudes into the map's coordinates, with shape (point, 2)."""
        if self.is_in_degrees:
            middle = (self.extent.left + self.extent.right) / 2
            return np.column_stack([middle + _within_180(lon - self.central_longitude - middle), lat])
        return self.projection.transform_points(ccrs.PlateCarree(), lon, lat)[:, :2]

    def unproject(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Turn the map's coordinates into longitudes and latitudes, which are not finite off the earth."""
        if self.is_in_degrees:
            return x + self.central_longitude, y
        points = ccrs.PlateCarree().transform_points(self.projection, x, y)
        return points[..., 0], points[..., 1]

    def label_longitudes(self, axes: Any, map_width: float) -> None:
        """Put ticks below a map that is in degrees, and is `map_width` inches wide."""
        west = self.extent.left + self.central_longitude
        east = self.extent.right + self.central_longitude
        label_count = map_width / _LONGITUDE_LABEL_ROOM
        # A label at the very edge would run into that of the next map.
        margin = (east - west) * (0.25 / max(label_count, 1))
        ticks = _round_degrees(west, east, label_count, margin)
        axes.xaxis.set_visible(True)
        axes.xaxis.set_ticks(ticks - self.central_longitude, _degree_labels(ticks, negative="W", positive="E"))

    def label_latitudes(self, axes: Any, map_width: float) -> None:
        """Put ticks to the left of a map that is in degrees, and is `map_width` inches wide."""
        label_count = map_width * self.shape / _LATITUDE_LABEL_ROOM
        ticks = _round_degrees(self.extent.bottom, self.extent.top, label_count)
        axes.yaxis.set_visible(True)
        axes.yaxis.set_ticks(ticks, _degree_labels(ticks, negative="S", positive="N"))


def _round_degrees(low: float, high: float, label_count: float, margin: float = 0) -> np.ndarray:
    """Choose about `label_count` round values between `low` and `high`, and at least `margin` from both."""
    # Long axes are marked every 30 or 60 degrees, as in an atlas.
    steps = [1, 2, 3, 6, 10] if high - low > 100 else [1, 2, 5, 10]
    fewest_ticks = 2 if label_count > 2.5 else 1
    locator = MaxNLocator(max(2, int(label_count)), steps=steps, min_n_ticks=fewest_ticks)
    first = low + margin
    last = high - margin
    ticks = np.array(locator.tick_values(first, last))
    return ticks[(ticks >= first) & (ticks <= last)]


def _degree_labels(ticks: np.ndarray, negative: str, positive: str) -> list[str]:
    """Write degrees with the letter of their hemisphere. 0° and 180° belong to neither."""
    labels = []
    for degrees in np.round(_within_180(ticks), 6):
        if degrees % 180 == 0:
            hemisphere = ""
        elif degrees > 0:
            hemisphere = positive
        else:
            hemisphere = negative
        labels.append(f"{abs(degrees):g}°{hemisphere}")
    return labels
