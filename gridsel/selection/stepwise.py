"""Methods that test one predictor at a time."""

from collections.abc import Callable

import numpy as np
from scipy import special

from gridsel.kernels.ftest import critical_ratios
from gridsel.kernels.prediction import predict
from gridsel.kernels.sample import Group, Sample
from gridsel.kernels.subsets import Subsets
from gridsel.kernels.tolerances import EXACT, TIE
from gridsel.results.models import NOT_FITTED

# From a mask for each cell to its model's -2 ln L, which is NaN where that cannot be fitted or the mask is -1.
Deviance = Callable[[np.ndarray], np.ndarray]


def backward(deviance: Deviance, subsets: Subsets, cells: int, alpha: float) -> np.ndarray:
    """From the largest model that can be fitted, drop the weakest term while its chi-square test is not significant.

    Terms go on being dropped while the model has more than `subsets.most`.
    """
    free_bits = [1 << place for place in subsets.free_places]
    masks, current = _largest_models(deviance, np.full(cells, subsets.base), free_bits)
    critical_rise = special.chdtri(1, alpha)
    is_shrinking = masks != NOT_FITTED
    while is_shrinking.any():
        smallest_masks = masks.copy()
        lowest = np.full(cells, np.inf)
        # Of two that tie, the later predictor goes.
        for bit in reversed(free_bits):
            can_drop = is_shrinking & (masks & bit != 0)
            without = deviance(np.where(can_drop, masks ^ bit, NOT_FITTED))
            is_weakest = without < lowest - 100 * TIE
            smallest_masks[is_weakest] = masks[is_weakest] ^ bit
            lowest[is_weakest] = without[is_weakest]
        is_too_large = np.bitwise_count(masks) > subsets.most
        is_shrinking = (smallest_masks != masks) & ((lowest - current < critical_rise) | is_too_large)
        masks[is_shrinking] = smallest_masks[is_shrinking]
        current[is_shrinking] = lowest[is_shrinking]
    return masks


def _largest_models(deviance: Deviance, masks: np.ndarray, bits: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The masks with each of the bits added in turn, wherever that can still be fitted; and their deviances."""
    current = deviance(masks)
    masks = np.where(np.isnan(current), NOT_FITTED, masks)
    for bit in bits:
        larger = deviance(masks | bit)
        can_be_fitted = ~np.isnan(larger)
        masks = np.where(can_be_fitted, masks | bit, masks)
        current = np.where(can_be_fitted, larger, current)
    return masks, current


def _error_sums(sample: Sample, group: Group, masks: np.ndarray) -> np.ndarray:
    sse = np.maximum(predict(sample, group, masks).sse, EXACT)
    has_dof = group.n > np.bitwise_count(masks) + 1
    return np.where(has_dof, sse, np.nan)


def _likelihood_ratio_tests(sample: Sample, group: Group, subsets: Subsets, alpha: float) -> np.ndarray:
    def deviance(masks: np.ndarray) -> np.ndarray:
        return group.n * np.log(_error_sums(sample, group, masks))

    return backward(deviance, subsets, len(group.n), alpha)


def _screening(sample: Sample, group: Group, subsets: Subsets, alpha: float) -> np.ndarray:
    """The forced predictors, and each other one that is significant beside them, strongest first while it fits."""
    cells = np.arange(len(group.n))
    free_bits = 1 << np.array(subsets.free_places, np.int64)
    masks = np.full(len(cells), subsets.base)
    base_sse = _error_sums(sample, group, masks)
    masks[np.isnan(base_sse)] = NOT_FITTED
    # A predictor's t-test is significant if it shrinks the error sum to a small enough share.
    shares = np.empty((len(free_bits), len(cells)))
    for row, bit in enumerate(free_bits):
        shares[row] = _error_sums(sample, group, masks | bit) / base_sse
    critical_share = critical_ratios(len(sample.y), subsets.forced, alpha)[group.n]
    for next_strongest in np.argsort(shares, axis=0, kind="stable"):
        is_significant = shares[next_strongest, cells] <= critical_share
        has_room = np.bitwise_count(masks) < subsets.most
        larger = np.where(is_significant & has_room, masks | free_bits[next_strongest], NOT_FITTED)
        masks = np.where(np.isnan(_error_sums(sample, group, larger)), masks, larger)
    return masks


STEPWISE = {"lrt": _likelihood_ratio_tests, "screening": _screening}
