"""The probability of every count, from the ratio of each one's to the last one's."""

import numpy as np

from gridsel.kernels.compiler import kernel, step

# Counts that are less likely than the mean by this factor get no mass.
_NEGLIGIBLE = 1e-30


@step
def _ratio(count: int, mean: float, dispersion: float, trials: float) -> float:
    """P(count + 1) / P(count), of the negative binomial or, given trials, of the beta-binomial.

    A dispersion of 0 gives the Poisson's or the binomial's.
    """
    if trials == np.inf:
        return mean * (1 + count * dispersion) / ((count + 1) * (1 + dispersion * mean))
    chance = mean / trials
    odds = (chance + count * dispersion) / (1 - chance + (trials - count - 1) * dispersion)
    return (trials - count) / (count + 1) * odds


@kernel
def count_masses(
    weights: np.ndarray, means: np.ndarray, dispersions: np.ndarray, trials: float, reaches: np.ndarray
) -> np.ndarray:
    """As (cell, count), for a mixture of some `means` (node, cell). No count past a cell's reach has any mass."""
    masses = np.zeros((len(reaches), reaches.max() + 1))
    relative = np.empty(masses.shape[1])
    for cell, reach in enumerate(reaches):
        for node, weight in enumerate(weights):
            mean = means[node, cell]
            if np.isnan(mean):
                continue
            # Starting from the mean, nothing can overflow.
            first = last = int(min(mean, reach))
            relative[first] = 1.0
            while last < reach and relative[last] > _NEGLIGIBLE:
                relative[last + 1] = relative[last] * _ratio(last, mean, dispersions[cell], trials)
                last += 1
            while first > 0 and relative[first] > _NEGLIGIBLE:
                relative[first - 1] = relative[first] / _ratio(first - 1, mean, dispersions[cell], trials)
                first -= 1
            factor = weight / relative[first : last + 1].sum()
            for count in range(first, last + 1):
                masses[cell, count] += factor * relative[count]
    return masses
