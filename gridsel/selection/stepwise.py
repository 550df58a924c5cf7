"""Methods that test one predictor at a time. A factor's columns, and predictors that require each other, are one."""

from collections.abc import Callable
from typing import NamedTuple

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


class _Term(NamedTuple):
    """Masks of columns."""

    own: int
    needs: int  # with those that must enter with it
    needing: int  # with those that must leave with it


def _free_terms(subsets: Subsets) -> list[_Term]:
    rules = subsets.rules
    possible = rules.possible(subsets.base)
    places = [place for place in subsets.free_places if possible >> place & 1]
    return list(dict.fromkeys(_Term(rules.term(place), rules.needs[place], rules.needing(place)) for place in places))


def backward(deviance: Deviance, subsets: Subsets, cells: int, alpha: float) -> np.ndarray:
    """From the largest model that can be fitted, drop the weakest term while its chi-square test is not significant.

    A term stays as long as another requires it. Then, while two terms that must be apart are left, the weakest such
    goes, with those that require it. Last, terms go on being dropped while the model has too many.
    """
    rules = subsets.rules
    terms = _free_terms(subsets)
    masks, current = _largest_models(deviance, np.full(cells, subsets.base), [term.needs for term in terms])
    critical_rise = special.chdtri(1, alpha)
    is_shrinking = masks != NOT_FITTED
    while is_shrinking.any():
        weakest = _Weakest(masks, current)
        weakest_clashing = _Weakest(masks, current)
        clashing = rules.clashing(masks)
        # Of two that tie, the later predictor goes.
        for term in reversed(terms):
            is_unneeded = is_shrinking & (masks & term.needing == term.own)
            is_clashing = is_shrinking & (clashing & term.own != 0)
            smaller = np.where(is_unneeded | is_clashing, masks & ~term.needing, NOT_FITTED)
            without = deviance(smaller)
            rise = without - current
            if term.needing.bit_count() > 1:
                rise = _as_of_one_column(rise, np.bitwise_count(masks & term.needing))
            weakest.consider(is_unneeded, smaller, without, rise)
            weakest_clashing.consider(is_clashing, smaller, without, rise)
        is_insignificant = weakest.rise < critical_rise
        must_part = ~is_insignificant & (clashing != 0)
        must_shrink = is_insignificant | must_part | ~rules.has_room(masks)
        smaller = np.where(must_part, weakest_clashing.masks, weakest.masks)
        is_shrinking = (smaller != masks) & must_shrink
        masks = np.where(is_shrinking, smaller, masks)
        current = np.where(is_shrinking, np.where(must_part, weakest_clashing.deviance, weakest.deviance), current)
    return masks


class _Weakest:
    """At each cell, the model that has lost least of those considered."""

    def __init__(self, masks: np.ndarray, deviance: np.ndarray) -> None:
        self.masks = masks.copy()
        self.deviance = deviance.copy()
        self.rise = np.full(len(masks), np.inf)

    def consider(self, is_eligible: np.ndarray, masks: np.ndarray, deviance: np.ndarray, rise: np.ndarray) -> None:
        is_weaker = is_eligible & (rise < self.rise - 100 * TIE)
        for kept, values in ((self.masks, masks), (self.deviance, deviance), (self.rise, rise)):
            np.copyto(kept, values, where=is_weaker)


def _as_of_one_column(rise: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The chi-square of one degree of freedom with the same p-value. Where that underflows, the rise is near enough."""
    several = np.flatnonzero((columns > 1) & (rise > 0))
    equivalent = special.ndtri(special.chdtrc(columns[several], rise[several]) / 2) ** 2
    rise = rise.copy()
    rise[several] = np.where(np.isfinite(equivalent), equivalent, rise[several])
    return rise


def _largest_models(deviance: Deviance, masks: np.ndarray, additions: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The masks with each of the additions in turn, wherever that can still be fitted; and their deviances."""
    current = deviance(masks)
    masks = np.where(np.isnan(current), NOT_FITTED, masks)
    for columns in additions:
        larger = deviance(masks | columns)
        can_be_fitted = ~np.isnan(larger)
        masks = np.where(can_be_fitted, masks | columns, masks)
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
    """The forced predictors, and each other one that is significant beside them, strongest first while it fits.

    One that requires others is tested beside those too, and brings them in.
    """
    cells = np.arange(len(group.n))
    terms = _free_terms(subsets)
    masks = np.full(len(cells), subsets.base)
    base_sse = _error_sums(sample, group, masks)
    masks[np.isnan(base_sse)] = NOT_FITTED
    # A predictor's t-test is significant if it shrinks the error sum to a small enough share.
    shares = np.empty((len(terms), len(cells)))
    for row, term in enumerate(terms):
        with_term = subsets.base | term.needs
        beside = with_term ^ term.own
        sse_beside = base_sse if beside == subsets.base else _error_sums(sample, group, masks | beside)
        shares[row] = _error_sums(sample, group, masks | with_term) / sse_beside
        if with_term.bit_count() > subsets.forced + 1:
            # This is the share that has the same p-value for one column beside the forced ones.
            dof = group.n - 1 - with_term.bit_count()
            p = special.betainc(dof / 2, term.own.bit_count() / 2, shares[row].clip(max=1))
            shares[row] = special.betaincinv((group.n - 2 - subsets.forced) / 2, 0.5, p.clip(1e-300))
    critical_share = critical_ratios(len(sample.y), subsets.forced, alpha)[group.n]
    additions = np.array([term.needs for term in terms], np.int64)
    for next_strongest in np.argsort(shares, axis=0, kind="stable"):
        larger = masks | additions[next_strongest]
        is_significant = shares[next_strongest, cells] <= critical_share
        is_allowed = subsets.rules.has_room(larger) & (subsets.rules.clashing(larger) == 0)
        larger = np.where(is_significant & is_allowed, larger, NOT_FITTED)
        masks = np.where(np.isnan(_error_sums(sample, group, larger)), masks, larger)
    return masks


STEPWISE = {"lrt": _likelihood_ratio_tests, "screening": _screening}
