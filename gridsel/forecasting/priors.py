"""The prior over subsets that a map's many series suggest."""

import numpy as np

from gridsel.forecasting.bands import independent_cells
from gridsel.kernels.averaging import Prior, usage
from gridsel.kernels.products import CrossProducts
from gridsel.kernels.sample import Sample
from gridsel.kernels.subsets import Subsets

_START_INCLUSION = 0.2
_START_G = 4.0
_EM_STEPS = 5
# Whatever the map says, a cell with a clear signal of its own must still be heard.
_INCLUSION_LIMITS = (0.02, 0.98)
_G_LIMITS = (1, 1e4)
# The EM steps go through every model at some cells: as many as make this many fits, within these limits.
_FITS = 2**18
_FEWEST_CELLS = 128
_MOST_CELLS = 2048


def starting_prior(subsets: Subsets, g: float = _START_G) -> Prior:
    """The prior before any data. Here, `subsets` are those of the predictors, and not of a sample's columns."""
    return Prior(np.full(subsets.count, _START_INCLUSION), g)


def learn_prior(sample: Sample, area: np.ndarray, subsets: Subsets) -> Prior:
    """By EM: each step weights the models under the last prior, and takes the prior that those weights suggest.

    The first cells of the sample must be spread over the map as evenly as all are.
    """
    cell_count = np.clip(_FITS // len(subsets), _FEWEST_CELLS, _MOST_CELLS)
    first_cells = np.arange(min(sample.cell_count, cell_count))
    sample = sample.at(first_cells)
    area = area[first_cells] / area[first_cells].sum()
    independent = independent_cells(sample.y, area)
    groups = []
    for cells in sample.split(sample.moments.norm > 0):
        groups.append((CrossProducts.of(sample.group(cells)), area[cells]))
    start = starting_prior(subsets)
    prior = start
    for _ in range(_EM_STEPS):
        used = np.zeros(sample.column_count)
        explained = 0.0
        for products, group_area in groups:
            of_group = usage(products, subsets.of_sample(sample), prior, group_area)
            used += of_group.inclusion
            explained += of_group.explained
        # The map counts for its independent cells, and the starting values for one cell with one predictor.
        inclusion = (independent * used[: subsets.count] + start.inclusion) / (independent + 1)
        # Under the g-prior, a model's size times its F statistic is about 1 + g times its size.
        mean_size = used.sum()
        g = (independent * explained + 1 + start.g) / (independent * mean_size + 1) - 1
        prior = Prior(inclusion.clip(*_INCLUSION_LIMITS), float(np.clip(g, *_G_LIMITS)))
    return prior
