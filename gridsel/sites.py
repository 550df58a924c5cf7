"""Where some cells lie, and how values at other points reach them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from gridsel.geography import cell_areas, position_names, positions, unit_vectors

_GOLDEN_RATIO = (np.sqrt(5) - 1) / 2


def evenly(count: int) -> np.ndarray:
    """So many places, in an order of which any leading part is spread evenly."""
    # The fractional parts of the multiples of the golden ratio fill an interval evenly, however few are taken.
    return np.argsort(np.arange(count) * _GOLDEN_RATIO % 1)


@dataclass(frozen=True, eq=False)
class Points:
    """Places on the globe whose values are spread to the cells around them. Distances are chords, in Earth radii."""

    vectors: np.ndarray  # (point, 3)
    length: float  # the standard deviation of the bell by which each one's weight falls with distance
    neighbours: int  # how many of them a cell takes from
    reach: float = np.inf  # a cell that is further than this from all of them takes nothing

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.vectors)

    def weights_at(self, vectors: np.ndarray) -> Any:
        """A sparse matrix (cell, point), each of whose rows sums to 1 or, out of reach, to 0."""
        from scipy import sparse

        count = min(self.neighbours, len(self.vectors))
        has_position = np.isfinite(vectors).all(axis=1)
        distances, nearest = self._tree.query(np.nan_to_num(vectors), k=np.arange(1, count + 2))
        # Measured from the nearest, so that the bell cannot underflow far from all points.
        bell = np.exp(-(distances**2 - distances[:, :1] ** 2) / (2 * self.length**2))
        # Less the weight of the first point that is left out, so that none enters or leaves with a jump.
        weights = bell[:, :count] - bell[:, count:] + 1e-9
        weights /= weights.sum(axis=1, keepdims=True)
        weights[~has_position | (distances[:, 0] > self.reach)] = 0
        row_starts = np.arange(len(vectors) + 1) * count
        shape = (len(vectors), len(self.vectors))
        return sparse.csr_array((weights.ravel(), nearest[:, :count].ravel(), row_starts), shape)


class Sites:
    """The area and position of some cells. Without positions, `lat` and `lon` are NaN."""

    def __init__(self, table: np.ndarray, parent: "tuple[Sites, np.ndarray] | None" = None) -> None:
        """`table` is (4, cell), as `table_of` gives it. `parent` is the sites that these are some of, and which."""
        self.table = table
        self.area, self.lat, self.lon, self.number = table
        self._parent = parent
        self.kept: dict[Any, Any] = {}  # what is slow to find at these cells, by what it is of

    @staticmethod
    def table_of(one_map: xr.DataArray) -> np.ndarray:
        """Each cell's area, latitude, longitude and place in the flattened map, as (4, *cells)."""
        table = np.full((4, *one_map.shape), np.nan)
        # A cell at a pole has no area, and may be the only one.
        table[0] = cell_areas(one_map).reshape(one_map.shape) + 1e-12
        if position_names(one_map):
            lat, lon = positions(one_map)
            table[1] = lat.variable.set_dims(dict(one_map.sizes)).values
            table[2] = lon.variable.set_dims(dict(one_map.sizes)).values
        table[3] = np.arange(one_map.size).reshape(one_map.shape)
        return table

    @classmethod
    def of(cls, one_map: xr.DataArray) -> "Sites":
        return cls(cls.table_of(one_map).reshape(4, -1))

    @cached_property
    def vectors(self) -> np.ndarray:
        """Unit vectors (cell, 3). Rounding makes them the same in any precision and convention of longitude."""
        return unit_vectors(self.lat.round(3), (self.lon % 360).round(3) % 360)

    def at(self, cells: np.ndarray) -> "Sites":
        """Some of the cells, whose places ascend. They share this one's weights, which are slow to find."""
        if len(cells) == len(self.area):
            return self
        return Sites(self.table[:, cells], (self, cells))

    def thinned(self, most: int) -> np.ndarray:
        """The places of at most so many cells, spread evenly. They do not depend on how the map's axes are ordered."""
        if len(self.area) <= most:
            return np.arange(len(self.area))
        by_position = np.lexsort((np.round(self.lon % 360, 3), np.round(self.lat, 3)))
        return np.sort(by_position[evenly(len(by_position))[:most]])

    def weights_from(self, points: Points) -> Any:
        if points not in self.kept:
            if self._parent is None:
                self.kept[points] = points.weights_at(self.vectors)
            else:
                parent, cells = self._parent
                self.kept[points] = parent.weights_from(points)[cells]
        return self.kept[points]

    def spread(self, values: np.ndarray, points: Points) -> np.ndarray:
        """Values (..., point) at these cells, as (..., cell)."""
        return (self.weights_from(points) @ values.T).T

    def gather(self, values: np.ndarray, points: Points) -> np.ndarray:
        """The area mean of values (row, cell) about each point, as (row, point). NaN is a gap, and is passed over."""
        weights = self.weights_from(points)
        is_present = np.isfinite(values)
        if is_present.all():
            return (values * self.area) @ weights / self.area_about(points)
        with np.errstate(invalid="ignore"):
            return (
                np.where(is_present, values * self.area, 0) @ weights / (np.where(is_present, self.area, 0) @ weights)
            )

    def area_about(self, points: Points) -> np.ndarray:
        """The area of these cells that each point stands for."""
        return self.area @ self.weights_from(points)
