"""Every candidate's likelihood and criteria, from which maps of counts, maps of doubt and the table are all made."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from gridsel.kernels.sample import Group, Sample
from gridsel.kernels.subsets import Subsets
from gridsel.kernels.tolerances import TIE
from gridsel.results.models import NOT_FITTED
from gridsel.selection.candidates import Candidates
from gridsel.selection.families import GAUSSIAN
from gridsel.selection.methods import METHODS


class Likelihoods:
    """Of all candidates at the cells of one group. Arrays are (model, cell)."""

    def __init__(self, candidates: Candidates, sample: Sample, group: Group) -> None:
        self._family = candidates.family
        self.subsets = candidates.subsets.of_sample(sample)
        self._sample = sample
        self._group = group
        fits = self._family.fit_all(sample, group, self.subsets)
        self.loglik = fits.loglik
        self.failure = fits.failure
        extra = self._family.extra_parameters(candidates.settings.count_variance)
        self.parameters = self.subsets.sizes + 1 + extra  # (model,)

    @cached_property
    def overdispersion(self) -> np.ndarray:
        """Each cell's c-hat: Pearson's chi-square over its degrees of freedom in the full model, and at least 1."""
        masks = fullest_models(self._sample, self._group, self.subsets)
        chi_square = self._family.fit(self._sample, masks, self._group.cells).residual_squares
        dof = self._group.n - 1 - np.bitwise_count(masks)
        return np.maximum(chi_square / np.maximum(dof, 1), 1)

    def criterion(self, name: str) -> np.ndarray:
        """Its value for each model, or NaN for one that is no candidate."""
        method = METHODS[name]
        assert method.penalty
        deviance = -2 * self.loglik
        parameters = self.parameters[:, None]
        if method.quasi:
            deviance = deviance / self.overdispersion
            # As in MuMIn, an estimated c-hat counts as a parameter only where it exceeds 1.
            parameters = np.where(self.overdispersion > 1, parameters + 1, parameters)
        values = deviance + method.penalty(parameters, self._group.n)
        return np.where(np.isfinite(values), values, np.nan)

    def deviance(self, masks: np.ndarray) -> np.ndarray:
        """-2 ln L of one model at each cell. Only a model that is no candidate is fitted anew."""
        rows = np.searchsorted(self.subsets.masks, masks).clip(max=len(self.subsets) - 1)
        is_candidate = self.subsets.masks[rows] == masks
        loglik = np.where(is_candidate, self.loglik[rows, np.arange(len(masks))], np.nan)
        others = np.where(is_candidate, NOT_FITTED, masks)
        if (others != NOT_FITTED).any():
            loglik = np.where(is_candidate, loglik, self._family.fit(self._sample, others, self._group.cells).loglik)
        return -2 * loglik

    def choose(self, name: str) -> np.ndarray:
        """The mask with the lowest criterion at each cell. Ties go to fewer predictors, then to the lower mask."""
        values = self.criterion(name)
        smallest_first = np.argsort(self.subsets.sizes, kind="stable")
        is_lowest = values[smallest_first] <= np.fmin.reduce(values) + TIE * self._group.n
        best = smallest_first[is_lowest.argmax(axis=0)]
        return np.where(np.isnan(values).all(axis=0), NOT_FITTED, self.subsets.masks[best])


def fullest_models(sample: Sample, group: Group, subsets: Subsets) -> np.ndarray:
    """At each cell, the mask of all columns that add rank, whatever the rules. The forced ones have the first claim."""
    masks = np.zeros(len(group.cells), np.int64)
    for place in reversed(subsets.free_places + subsets.forced_places):
        larger = masks | 1 << place
        can_be_fitted = np.isfinite(GAUSSIAN.fit(sample, larger, group.cells).loglik)
        masks = np.where(can_be_fitted, larger, masks)
    return masks


def best_first(delta: np.ndarray, subsets: Subsets, count: int) -> np.ndarray:
    """The places of the `count` best models, from their `delta` (model, ...).

    Ties go to fewer predictors, and then to the lower mask.
    """
    rounded = np.round(delta, 8)
    places = np.argpartition(rounded, count - 1, axis=0)[:count]
    order = np.lexsort((places, subsets.sizes[places], np.take_along_axis(rounded, places, axis=0)), axis=0)
    return np.take_along_axis(places, order, axis=0)


class AkaikeWeights(NamedTuple):
    delta: np.ndarray  # each model's criterion less the lowest
    weight: np.ndarray  # exp(-delta / 2), scaled to sum to 1

    @classmethod
    def of(cls, criterion: np.ndarray) -> "AkaikeWeights":
        """From a criterion with the models along its first axis."""
        delta = criterion - np.fmin.reduce(criterion)
        relative = np.exp(-delta / 2)
        with np.errstate(invalid="ignore"):
            return cls(delta, relative / np.nansum(relative, axis=0))
