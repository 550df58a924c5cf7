"""Averaging over all subsets, by a criterion's weights or under a prior that is pooled from the whole map."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gridsel.kernels.mixture import Mixture
from gridsel.kernels.residuals import subset_errors, subset_table, weighted_predictions
from gridsel.kernels.sample import Group, Sample
from gridsel.kernels.subsets import Subsets
from gridsel.kernels.weights import criterion_weights, g_prior_weights, heaviest, to_components

# How many predictors' worth of evidence the map's g counts for, against a model's own F statistic.
_TRUST = 3.0


@dataclass(frozen=True)
class Prior:
    """Each predictor is in the model with its own probability, and slopes follow Zellner's g-prior."""

    inclusion: np.ndarray
    g: float

    def weights(self, sse: np.ndarray, subsets: Subsets, n: np.ndarray) -> np.ndarray:
        odds = np.exp(np.log(self.inclusion / (1 - self.inclusion)) @ subsets.membership)
        return g_prior_weights(sse, subsets.sizes, n, odds, self.g)


class Average:
    """All subsets at the cells of one group. `rule` is a prior, or a criterion's terms as `Selector` has them.

    One that never `predicts` gives only its weights, and what follows from them.
    """

    def __init__(self, group: Group, subsets: Subsets, rule: Prior | np.ndarray, predicts: bool = True) -> None:
        self._group, self._subsets, self._rule = group, subsets, rule
        self._table = subset_table(group, subsets) if predicts else None
        sse = self._table.sse if self._table else subset_errors(group, subsets)
        if isinstance(rule, Prior):
            self._weights = rule.weights(sse, subsets, group.n)
        else:
            self._weights = criterion_weights(sse, subsets.sizes, group.n, rule)
        self.weights = self._weights[:, : len(group.n)]

    @cached_property
    def _components(self) -> tuple[np.ndarray, ...]:
        assert self._table
        g = self._rule.g if isinstance(self._rule, Prior) else None
        return to_components(self._table, self._subsets.sizes, self._group.n, g, _TRUST)

    @cached_property
    def _shrunk(self) -> np.ndarray:
        """Each model's weight times its shrinkage, in the latter's place."""
        return np.multiply(self._weights, self._components[0], out=self._components[0])

    def mixture(self) -> Mixture:
        used = self._subsets.sizes * (not isinstance(self._rule, Prior))
        return Mixture(self._weights, self._components[1], self._components[2], self._group.n - 1, used)

    def likeliest(self) -> np.ndarray:
        return heaviest(self._weights, self._subsets.masks)[: len(self._group.n)]

    def inclusion(self) -> np.ndarray:
        return (self._subsets.membership @ self.weights).clip(0, 1)

    def slopes(self, sample: Sample) -> np.ndarray:
        """The averaged and shrunk slopes, (predictor, cell), in the sample's units."""
        # The mean is linear in each predictor, so a step along each one gives its slope.
        k, cells = len(sample.slot), self._group.cells
        rows = np.minimum(np.arange(sample.shared.shape[1] + k), sample.shared.shape[1] - 1)
        shared, local = sample.shared.take(rows, 1), sample.local.take(rows, 1)
        steps = np.repeat(np.abs(shared).max(axis=1, keepdims=True) + 1e-300, sample.y.shape[1], axis=1)
        steps[sample.slot >= 0] = np.fmax.reduce(np.abs(local), axis=1) + 1e-300
        held = np.flatnonzero(sample.slot >= 0)
        shared[np.arange(k), np.arange(k) - k] += steps[:, 0]
        local[sample.slot[held], held - k] += steps[held]
        stepped = replace(sample, shared=shared, local=local).group(cells, self._group.alike)
        means = weighted_predictions(stepped, self._subsets, self._shrunk)
        return (means[1:] - means[0]) / steps[:, cells] * sample.moments[2][cells]
