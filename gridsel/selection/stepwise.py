"""Methods that test one predictor at a time."""

from collections.abc import Callable

import numpy as np

from gridsel.kernels.ftest import ftest_table
from gridsel.kernels.prediction import predict
from gridsel.kernels.sample import Group, Sample
from gridsel.kernels.subsets import Subsets
from gridsel.kernels.tolerances import EXACT, TIE

# From a mask for each cell, which may be -1, to its model's -2 ln L, which is NaN where that is no candidate.
Deviance = Callable[[np.ndarray], np.ndarray]


def backward(deviance: Deviance, subsets: Subsets, cells: int, alpha: float) -> np.ndarray:
    """From the largest model that can be fitted, drop the weakest term while its chi-square test is not significant.

    Terms go on being dropped while the model has more than `subsets.most`.
    """
    from scipy.special import chdtri

    masks, bits = np.full(cells, subsets.base), 1 << np.arange(subsets.count - subsets.forced)
    current = deviance(masks)
    masks[np.isnan(current)] = -1
    for bit in bits:
        larger = deviance(masks | bit)
        masks, current = np.where(np.isnan(larger), masks, masks | bit), np.where(np.isnan(larger), current, larger)
    active = masks >= 0
    while active.any():
        weakest, lowest = np.zeros_like(masks), np.full(cells, np.inf)
        for bit in bits[::-1]:
            reduced = deviance(np.where(active & (masks & bit > 0), masks ^ bit, -1))
            wins = reduced < lowest - 100 * TIE
            weakest[wins], lowest[wins] = bit, reduced[wins]
        active = (weakest > 0) & ((lowest - current < chdtri(1, alpha)) | (np.bitwise_count(masks) > subsets.most))
        masks[active], current[active] = masks[active] ^ weakest[active], lowest[active]
    return masks


def _error_sums(sample: Sample, group: Group, masks: np.ndarray) -> np.ndarray:
    sse = np.maximum(predict(sample, group, masks).sse, EXACT)
    return np.where(group.n > np.bitwise_count(masks) + 1, sse, np.nan)


def _lrt(sample: Sample, group: Group, subsets: Subsets, alpha: float) -> np.ndarray:
    return backward(lambda masks: group.n * np.log(_error_sums(sample, group, masks)), subsets, len(group.n), alpha)


def _screening(sample: Sample, group: Group, subsets: Subsets, alpha: float) -> np.ndarray:
    """The forced predictors, and each other one that is significant beside them, strongest first while it fits."""
    masks, bits = np.full(len(group.n), subsets.base), 1 << np.arange(subsets.count - subsets.forced)
    base = _error_sums(sample, group, masks)
    masks[np.isnan(base)] = -1
    ratios = np.reshape([_error_sums(sample, group, masks | bit) / base for bit in bits], (len(bits), len(masks)))
    critical = ftest_table(len(sample.y), subsets.forced, subsets.forced + 1, alpha)[group.n, -1, 0]
    for place in np.argsort(ratios, axis=0, kind="stable"):
        passes = (ratios[place, np.arange(len(masks))] <= critical) & (np.bitwise_count(masks) < subsets.most)
        larger = np.where(passes, masks | bits[place], -1)
        masks = np.where(np.isnan(_error_sums(sample, group, larger)), masks, larger)
    return masks


STEPWISE = {"lrt": _lrt, "screening": _screening}
