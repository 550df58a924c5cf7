"""Kendall's tau of many trial forecasts, over a map."""

import numpy as np

from gridsel.kernels.compiler import kernel


def mean_kendall(trials: np.ndarray, observed: np.ndarray, area: np.ndarray) -> np.ndarray:
    """The area mean of tau between each trial (trial, year, cell) and the observations (year, cell).

    Tau is the share of pairs of years that the trial puts in the right order, less the share in the wrong one. A pair
    that ties on either side counts for neither.
    """
    earlier, later = np.triu_indices(len(observed), 1)
    observed_order = np.sign(observed[later] - observed[earlier]) * (area / area.sum())
    return _agreements(trials, earlier, later, observed_order) / len(earlier)


@kernel
def _agreements(trials: np.ndarray, earlier: np.ndarray, later: np.ndarray, observed_order: np.ndarray) -> np.ndarray:
    """For each trial, the sum over pairs and cells of its order times `observed_order` (pair, cell)."""
    sums = np.zeros(len(trials))
    for trial in range(len(trials)):
        total = 0.0
        for pair in range(len(earlier)):
            first = trials[trial, earlier[pair]]
            second = trials[trial, later[pair]]
            order = observed_order[pair]
            for cell in range(len(order)):
                if_rising = order[cell] if second[cell] > first[cell] else 0.0
                if_falling = order[cell] if second[cell] < first[cell] else 0.0
                total += if_rising - if_falling
        sums[trial] = total
    return sums
