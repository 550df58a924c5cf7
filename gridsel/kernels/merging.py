"""A mixture of many components as one of few, which has the same mean and spread.

At each cell, the components are sorted into bins by their locations and scales, and each bin becomes one component.
Its scale covers both its members' scales and the scatter of their locations. Arrays are those of a `Mixture`.
"""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel

# A bin of location is one standard deviation of the locations wide, and the middle two meet at the mean.
_LOCATION_BINS = 8
# A bin of squared scale is a tenth of the mean square wide, and the middle two meet at that mean.
_SCALE_BINS = 4
_SCALE_BINS_IN_MEAN = 10.0
BINS = _LOCATION_BINS * _SCALE_BINS

# A bin with less weight than this has no moments worth finding.
_NEGLIGIBLE = 1e-12

# The last axis of the bins' weighted sums, which lie side by side so that a component touches one cache line.
_WEIGHT, _ANOMALY, _SQUARE = range(3)


class Merged(NamedTuple):
    """One component for each bin, as (bin, cell)."""

    weight: np.ndarray
    location: np.ndarray
    scale: np.ndarray
    dof: np.ndarray  # (cell,)


def merge_components(
    weight: np.ndarray, location: np.ndarray, scale: np.ndarray, dof: np.ndarray, used: np.ndarray, mean: np.ndarray
) -> Merged:
    """The merged mixture, whose degrees of freedom are the components' weighted mean, rounded."""
    cells = len(dof)
    location_variance = np.zeros(cells)
    mean_square_scale = np.zeros(cells)
    mean_used = np.zeros(cells)
    _add_moments(weight, location, scale, used, mean, location_variance, mean_square_scale, mean_used)

    with np.errstate(all="ignore"):
        # The second term keeps the bins apart where all locations are equal.
        bins_per_location = 1.0 / np.sqrt(location_variance + 1e-12 * mean_square_scale)
        bins_per_square_scale = _SCALE_BINS_IN_MEAN / mean_square_scale
    sums = np.zeros((cells, BINS, 3))
    bin_of_cell = np.empty(cells, np.uint32)
    _add_to_bins(weight, location, scale, mean, bins_per_location, bins_per_square_scale, bin_of_cell, sums)

    merged_weight, merged_location, merged_scale = np.empty((3, BINS, cells))
    merged = Merged(merged_weight, merged_location, merged_scale, dof.copy())
    _merge_bins(sums, mean, mean_used, merged)
    return merged


@kernel
def _add_moments(
    weight: np.ndarray,
    location: np.ndarray,
    scale: np.ndarray,
    used: np.ndarray,
    mean: np.ndarray,
    location_variance: np.ndarray,
    mean_square_scale: np.ndarray,
    mean_used: np.ndarray,
) -> None:
    """Add the components' weighted terms to the last three arrays, each (cell,)."""
    cells = len(mean)
    for component in range(len(weight)):
        weights = weight[component]
        locations = location[component]
        scales = scale[component]
        for cell in range(cells):
            location_variance[cell] += weights[cell] * (locations[cell] - mean[cell]) ** 2
        for cell in range(cells):
            mean_square_scale[cell] += weights[cell] * scales[cell] ** 2
        used_dof = float(used[component])
        if used_dof > 0.0:
            for cell in range(cells):
                mean_used[cell] += weights[cell] * used_dof


@kernel
def _add_to_bins(
    weight: np.ndarray,
    location: np.ndarray,
    scale: np.ndarray,
    mean: np.ndarray,
    bins_per_location: np.ndarray,
    bins_per_square_scale: np.ndarray,
    bin_of_cell: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each component to its bin's `sums` (cell, bin, 3). The outer bins take all that lies beyond them."""
    cells = len(mean)
    for component in range(len(weight)):
        weights = weight[component]
        locations = location[component]
        scales = scale[component]
        # The bins are found apart, because a loop that adds to scattered places cannot vectorise.
        for cell in range(cells):
            by_location = (locations[cell] - mean[cell]) * bins_per_location[cell] + _LOCATION_BINS / 2
            by_scale = scales[cell] ** 2 * bins_per_square_scale[cell] - (_SCALE_BINS_IN_MEAN - _SCALE_BINS / 2)
            # These comparisons also send NaN to the first bin.
            by_location = by_location if by_location > 0.0 else 0.0
            by_scale = by_scale if by_scale > 0.0 else 0.0
            location_bin = int(min(by_location, _LOCATION_BINS - 1.0))
            scale_bin = int(min(by_scale, _SCALE_BINS - 1.0))
            bin_of_cell[cell] = _SCALE_BINS * location_bin + scale_bin
        for cell in range(cells):
            place = bin_of_cell[cell]
            share = weights[cell]
            anomaly = locations[cell] - mean[cell]
            square = anomaly * anomaly + scales[cell] * scales[cell]
            sums[cell, place, _WEIGHT] += share
            sums[cell, place, _ANOMALY] += share * anomaly
            sums[cell, place, _SQUARE] += share * square


@kernel
def _merge_bins(sums: np.ndarray, mean: np.ndarray, mean_used: np.ndarray, merged: Merged) -> None:
    """Fill `merged`, whose `dof` start as the mixture's. A bin's scale² is its mean square less its squared mean."""
    for cell in range(len(mean)):
        if mean_used[cell] < np.inf:
            merged.dof[cell] = max(merged.dof[cell] - int(mean_used[cell] + 0.5), 1)
        for place in range(BINS):
            weight = sums[cell, place, _WEIGHT]
            anomaly = 0.0
            scale = 1.0
            if weight > _NEGLIGIBLE:
                anomaly = sums[cell, place, _ANOMALY] / weight
                scale = np.sqrt(sums[cell, place, _SQUARE] / weight - anomaly * anomaly)
            merged.weight[place, cell] = weight
            merged.location[place, cell] = mean[cell] + anomaly
            merged.scale[place, cell] = scale
