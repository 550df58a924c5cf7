"""A map's series, split by spatial scale: its mean, its regions, their districts, and what is left at each cell.

Large scales have less noise than a cell, and often a larger share of signal, so each scale is fitted by itself.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gridsel.geography import area_mean
from gridsel.inputs.whole_fields import standardised
from gridsel.sites import Points, Sites

# The smoothing lengths of the regional bands, as shares of the map's width.
LENGTHS = (0.18, 0.04)
_MOST_NODES = 1024
_NEIGHBOURS = 12


class Band(NamedTuple):
    """What one scale adds to the larger ones."""

    nodes: Points | None  # None for the map's mean, which is one series
    series: np.ndarray  # (year, node), with NaN where no cell nearby has a value
    area: np.ndarray  # the share of the map that each node stands for

    def at(self, sites: Sites, values: np.ndarray) -> np.ndarray:
        """Any values (..., node), at some cells. For the map's mean, the last axis stays of length 1."""
        values = np.where(np.isnan(values), 0, values)
        return values if self.nodes is None else sites.spread(values, self.nodes)


def split_by_scale(standard: np.ndarray, sites: Sites) -> list[Band]:
    """The bands of standardised series (year, cell) that are spread over the whole map, from the largest scale down.

    Cells without positions have only the map's mean.
    """
    map_mean = Band(None, area_mean(standard, sites.area)[:, None], np.ones(1))
    bands = [map_mean]
    rest = standard
    for nodes in _nets(sites.vectors.tobytes(), sites.area.tobytes(), LENGTHS):
        rest = rest - bands[-1].at(sites, bands[-1].series)
        area = sites.area_about(nodes)
        bands.append(Band(nodes, sites.gather(rest, nodes), area / area.sum()))
    return bands


@lru_cache(maxsize=8)
def _nets(vector_bytes: bytes, area_bytes: bytes, lengths: tuple[float, ...]) -> list[Points]:
    """The nodes of each regional band. Most folds fit the same cells, and so share these and their weights."""
    vectors = np.frombuffer(vector_bytes).reshape(-1, 3)
    has_position = np.isfinite(vectors).all(axis=1)
    vectors = vectors[has_position]
    area = np.frombuffer(area_bytes)[has_position]
    if len(np.unique(vectors, axis=0)) < 3:
        return []
    # The side of the square whose points lie as far from their centre, in the mean square, as these do.
    centre = area @ vectors / area.sum()
    width = np.sqrt(6 * area @ ((vectors - centre) ** 2).sum(axis=1) / area.sum())
    return [Points(_spaced_out(vectors, share * width), share * width, _NEIGHBOURS) for share in lengths]


def _spaced_out(vectors: np.ndarray, spacing: float) -> np.ndarray:
    """Some of the points, each in turn the furthest from those before, until none is further than `spacing`."""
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
    return vectors[chosen]


def independent_cells(series: np.ndarray, area: np.ndarray) -> float:
    """How many independent series some (year, cell) are worth, given shares of area that sum to 1.

    It is one over the mean squared correlation between them, less the part of that which chance gives.
    """
    years = len(series)
    unit_series = standardised(series, years)
    unit_series[np.isnan(unit_series)] = 0
    unit_series /= np.maximum(np.sqrt(np.einsum("yc,yc->c", unit_series, unit_series)), 1e-300)
    # With Z the unit series and A the areas, the sum over pairs of cells of a_i a_j r_ij² is that of (Z A Z')².
    mean_square = np.sum(((unit_series * area) @ unit_series.T) ** 2)
    # Two unrelated series of n years have a mean r² of 1 / (n - 1).
    beyond_chance = (mean_square * (years - 1) - 1) / max(years - 2, 1)
    # Each cell correlates with itself, so there are no more independent cells than cells.
    return float(1 / max(beyond_chance, area @ area))
