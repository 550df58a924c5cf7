"""Every candidate's likelihood and criteria: what count maps, maps of doubt and the table are all made from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gridsel.kernels.glm import NO_RANK
from gridsel.kernels.residuals import subset_errors
from gridsel.kernels.sample import Group, Sample
from gridsel.kernels.subsets import Subsets
from gridsel.kernels.tolerances import TIE
from gridsel.selection.families import Family, gaussian_loglik
from gridsel.selection.methods import METHODS


@dataclass(frozen=True)
class Likelihoods:
    """Of all candidates at the cells of one group. Arrays are (model, cell)."""

    family: Family
    subsets: Subsets
    sample: Sample
    group: Group
    count_variance: bool

    @cached_property
    def _fits(self) -> tuple[np.ndarray, np.ndarray]:
        masks, cells, n = self.subsets.masks, self.group.cells, self.group.n
        if self.family.is_count:
            fit = self.family.fit(self.sample, np.tile(masks, len(cells)), np.repeat(cells, len(masks)))
            return fit.loglik.reshape(len(cells), -1).T, fit.failure.reshape(len(cells), -1).T
        sse = subset_errors(self.group, self.subsets)[:, : len(n)] * self.sample.moments[2][cells] ** 2
        loglik = np.where(n > self.subsets.sizes[:, None] + 1, gaussian_loglik(sse, n), np.nan)
        return loglik, np.where(np.isnan(loglik), NO_RANK, 0)

    @property
    def loglik(self) -> np.ndarray:
        return self._fits[0]

    @property
    def failure(self) -> np.ndarray:
        """For each cell: 0, or why some fit failed. That model might have won, so nothing can be chosen there."""
        worst = self._fits[1].min(axis=0)
        return np.where(worst < NO_RANK, worst, 0)

    @property
    def df(self) -> np.ndarray:
        return self.subsets.sizes[:, None] + 1 + self.family.extra_parameters(self.count_variance)

    @cached_property
    def chat(self) -> np.ndarray:
        """Pearson's chi-square over its degrees of freedom in the full model, and at least 1."""
        masks = fullest(self.sample, self.group, self.subsets)
        pearson = self.family.fit(self.sample, masks, self.group.cells).linear.sse
        return np.maximum(pearson / np.maximum(self.group.n - 1 - np.bitwise_count(masks), 1), 1)

    def criterion(self, name: str) -> np.ndarray:
        """NaN for a model that is no candidate."""
        method = METHODS[name]
        assert method.penalty
        # As in MuMIn, an estimated c-hat counts as a parameter only where it exceeds 1.
        chat = self.chat if method.quasi else 1
        values = -2 * self.loglik / chat + method.penalty(self.df + (chat > 1), self.group.n)
        return np.where(np.isfinite(values), values, np.nan)

    def deviance(self, masks: np.ndarray) -> np.ndarray:
        """-2 ln L of one model at each cell. Only a model past `subsets.most` needs a new fit."""
        rows = np.searchsorted(self.subsets.masks, masks).clip(max=len(self.subsets) - 1)
        loglik, known = self.loglik[rows, np.arange(len(masks))], self.subsets.masks[rows] == masks
        if (~known & (masks >= 0)).any():
            return -2 * np.where(
                known, loglik, self.family.fit(self.sample, np.where(known, -1, masks), self.group.cells).loglik
            )
        return np.where(known, -2 * loglik, np.nan)

    def best(self, values: np.ndarray) -> np.ndarray:
        """The row of the lowest value at each cell. Ties go to fewer predictors, then to the lower mask."""
        order = np.argsort(self.subsets.sizes, kind="stable")
        return order[(values[order] <= np.fmin.reduce(values) + TIE * self.group.n).argmax(axis=0)]

    def choose(self, name: str) -> np.ndarray:
        values = self.criterion(name)
        return np.where(np.isnan(values).all(axis=0), -1, self.subsets.masks[self.best(values)])


def fullest(sample: Sample, group: Group, subsets: Subsets) -> np.ndarray:
    """At each cell, the mask of all predictors that add rank."""
    masks = np.zeros(len(group.cells), np.int64)
    for bit in 1 << np.arange(subsets.count)[::-1]:
        masks |= bit * np.isfinite(Family().fit(sample, masks | bit, group.cells).loglik)
    return masks


def akaike_weights(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each model's distance from the best, along the first axis, and its weight."""
    delta = values - np.fmin.reduce(values)
    weights = np.exp(-delta / 2)
    with np.errstate(invalid="ignore"):
        return delta, weights / np.nansum(weights, axis=0)
