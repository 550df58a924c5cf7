"""A map's series, split by spatial scale: its mean, its regions, their districts, and what is left at each cell.

Large scales have less noise than a cell, and often a larger share of signal, so each scale is fitted by itself.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gridsel.geography import area_mean
from gridsel.sites import Points, Sites

# The smoothing lengths of regions and of districts, as shares of the map's width.
REGION_LENGTH = 0.18
DISTRICT_LENGTH = 0.04
_MOST_NODES = 1024
_NEIGHBOURS = 6


class Net(NamedTuple):
    """The nodes at which the larger scales are held. A map without positions has only its mean, at one node."""

    districts: Points | None = None
    district_sites: Sites | None = None
    regions: Points | None = None

    @classmethod
    def over(cls, sites: Sites) -> "Net":
        return _net_over(sites.table.tobytes())

    def split(self, values: np.ndarray, sites: Sites) -> list[np.ndarray]:
        """The larger bands of some series (row, cell), each as (row, node). A node without values has NaN."""
        map_mean = area_mean(values, sites.area)[:, None]
        if not (self.districts and self.district_sites and self.regions):
            return [map_mean]
        departures = sites.gather(values, self.districts) - map_mean
        of_regions = self.district_sites.gather(departures, self.regions)
        of_districts = departures - self.district_sites.spread(np.nan_to_num(of_regions), self.regions)
        return [map_mean, of_regions, of_districts]

    def joined(self, bands: list[np.ndarray]) -> np.ndarray:
        """The sum of some values (row, node) of each larger band, at the nodes of the districts."""
        if not (self.district_sites and self.regions):
            return np.nan_to_num(bands[0])
        map_mean, of_regions, of_districts = map(np.nan_to_num, bands)
        return map_mean + self.district_sites.spread(of_regions, self.regions) + of_districts

    def at_cells(self, joined: np.ndarray, sites: Sites) -> np.ndarray:
        """Such a sum as (row, cell). If there is only one node, the last axis stays of length 1."""
        return sites.spread(joined, self.districts) if self.districts else joined

    def areas(self) -> list[np.ndarray]:
        """The area that each node of each larger band stands for."""
        if not (self.district_sites and self.regions):
            return [np.ones(1)]
        return [np.ones(1), self.district_sites.area_about(self.regions), self.district_sites.area]


@lru_cache(maxsize=8)
def _net_over(table_bytes: bytes) -> Net:
    """Most folds fit the same cells, and so share one net and its weights."""
    sites = Sites(np.frombuffer(table_bytes).reshape(4, -1))
    if not np.isfinite(sites.vectors).all() or len(np.unique(sites.vectors, axis=0)) < 3:
        return Net()
    # The side of the square whose points lie as far from their centre, in the mean square, as these do.
    centre = np.average(sites.vectors, axis=0, weights=sites.area)
    width = np.sqrt(6 * np.average(((sites.vectors - centre) ** 2).sum(axis=1), weights=sites.area))
    nodes = _spaced_out(sites.vectors, DISTRICT_LENGTH * width)
    districts = Points(sites.vectors[nodes], DISTRICT_LENGTH * width, _NEIGHBOURS)
    district_table = sites.table[:, nodes]
    district_table[0] = sites.area_about(districts)
    of_regions = _spaced_out(districts.vectors, REGION_LENGTH * width)
    regions = Points(districts.vectors[of_regions], REGION_LENGTH * width, _NEIGHBOURS)
    return Net(districts, Sites(district_table), regions)


def _spaced_out(vectors: np.ndarray, spacing: float) -> list[int]:
    """The places of some points, each in turn the furthest from those before, until none is further than `spacing`."""
    chosen = [0]
    # For unit vectors the squared distance is 2 - 2 cos, so the furthest point has the least cosine to its nearest.
    nearest_cosine = vectors @ vectors[0]
    while len(chosen) < _MOST_NODES:
        # Rounded, so that on a regular grid the first of equals wins on any processor.
        furthest = int(np.argmin(np.round(nearest_cosine, 12)))
        if 2 - 2 * nearest_cosine[furthest] <= spacing**2:
            break
        chosen.append(furthest)
        nearest_cosine = np.maximum(nearest_cosine, vectors @ vectors[furthest])
    return chosen


class Moment(NamedTuple):
    """All that the likelihood needs of one band's series."""

    products: np.ndarray  # (year, year): the area mean of z z', where each series z has unit length
    independent: float  # how many independent series they are worth

    @classmethod
    def of(cls, series: np.ndarray, area: np.ndarray) -> "Moment":
        """From series (year, node), in which NaN is a gap."""
        unit = centred(series)
        lengths = np.sqrt(np.einsum("yn,yn->n", unit, unit))
        # A band of a map that is the same everywhere holds only rounding.
        shares = np.where(lengths > 1e-6, area, 0)
        if not shares.any():
            return cls(np.eye(len(series)), 0)
        shares = shares / shares.sum()
        unit *= np.sqrt(shares) / np.maximum(lengths, 1e-6)
        products = unit @ unit.T
        # The mean squared correlation between the series is the sum of the squared products. Chance gives 1 / (n - 1).
        years = len(series)
        beyond_chance = (np.sum(products**2) * (years - 1) - 1) / max(years - 2, 1)
        # Each series correlates with itself, so there are no more independent ones than series.
        return cls(products, max(1, 1 / max(beyond_chance, shares @ shares)))


def centred(series: np.ndarray) -> np.ndarray:
    """Each column less its mean, with zeros in its gaps."""
    mean = series.mean(axis=0)
    if not np.isnan(mean).any():
        return series - mean
    is_present = np.isfinite(series)
    filled = np.where(is_present, series, 0)
    mean = filled.sum(axis=0) / np.maximum(is_present.sum(axis=0), 1)
    return (filled - mean) * is_present
