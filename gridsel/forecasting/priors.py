"""The prior over subsets that a map's many series suggest."""

import numpy as np

from gridsel.forecasting.bands import independent_cells
from gridsel.kernels.averaging import ModelErrors, Prior
from gridsel.kernels.sample import Sample
from gridsel.kernels.subsets import Subsets

_START_INCLUSION = 0.2
_START_G = 4.0
_EM_STEPS = 5
# Whatever the map says, a cell with a clear signal of its own must still be heard.
_INCLUSION_LIMITS = (0.02, 0.98)
_G_LIMITS = (1, 1e4)
# The EM steps keep a table of every model at some cells: as many as fit in this many values, within these limits.
_TABLE_VALUES = 2**19
_FEWEST_TABLE_CELLS = 256
_MOST_TABLE_CELLS = 2048


def starting_prior(subsets: Subsets, g: float = _START_G) -> Prior:
    """The prior before any data."""
    return Prior(np.full(subsets.count, _START_INCLUSION), g)


def learn_prior(sample: Sample, area: np.ndarray, subsets: Subsets) -> Prior:
    """By EM: each step weights the models under the last prior, and takes the prior that those weights suggest.

    The first cells of the sample must be spread over the map as evenly as all are.
    """
    table_cells = np.clip(_TABLE_VALUES // len(subsets), _FEWEST_TABLE_CELLS, _MOST_TABLE_CELLS)
    first_cells = np.arange(min(sample.cell_count, table_cells))
    sample = sample.at(first_cells)
    area = area[first_cells] / area[first_cells].sum()
    independent = independent_cells(sample.y, area)
    tables = []
    for cells in sample.split(sample.moments.norm > 0):
        tables.append((ModelErrors.of(sample.group(cells), subsets), area[cells]))
    start = starting_prior(subsets)
    prior = start
    for _ in range(_EM_STEPS):
        model_shares = np.zeros(len(subsets))
        explained = 0.0
        for errors, table_area in tables:
            usage = errors.usage(prior, table_area)
            model_shares += usage.weights
            explained += usage.explained
        # The map counts for its independent cells, and the starting values for one cell with one predictor.
        inclusion = (independent * (subsets.membership @ model_shares) + start.inclusion) / (independent + 1)
        # Under the g-prior, a model's size times its F statistic is about 1 + g times its size.
        mean_size = subsets.sizes @ model_shares
        g = (independent * explained + 1 + start.g) / (independent * mean_size + 1) - 1
        prior = Prior(inclusion.clip(*_INCLUSION_LIMITS), float(np.clip(g, *_G_LIMITS)))
    return prior
