"""Averaging over all subsets, by a criterion's weights or under a prior.

The tables of all models are padded to whole blocks of cells. That padding goes no further than this module.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gridsel.kernels.mixture import Mixture
from gridsel.kernels.model_table import subset_errors, subset_table, weighted_predictions
from gridsel.kernels.sample import Group, Sample
from gridsel.kernels.subsets import Subsets
from gridsel.kernels.weights import (
    Components,
    criterion_weights,
    g_prior_weights,
    heaviest,
    mean_explained,
    to_components,
)

# How many predictors' worth of evidence a prior's g counts for, against a model's own F statistic.
_TRUST = 3.0


class Prior(NamedTuple):
    """Each predictor is in the model with its own probability, and slopes follow Zellner's g-prior."""

    inclusion: np.ndarray  # (predictor,)
    g: float


# What weights the models: a prior, or a criterion's terms as `choose_by_score` takes them.
Rule = Prior | np.ndarray


class Usage(NamedTuple):
    """Sums over some cells, each counted by its area."""

    weights: np.ndarray  # (model,)
    explained: float  # the weighted mean of a model's size times its F statistic


@dataclass(frozen=True)
class Weights:
    """The weight of every model at the cells of one group."""

    subsets: Subsets
    cells: int
    padded: np.ndarray  # (model, padded cell)

    def likeliest(self) -> np.ndarray:
        """The mask with the most weight at each cell, or -1."""
        return heaviest(self.padded, self.subsets.masks)[: self.cells]

    def inclusion(self) -> np.ndarray:
        """The summed weight of the models that hold each predictor, as (predictor, cell)."""
        return (self.subsets.membership @ self.padded[:, : self.cells]).clip(0, 1)


@dataclass(frozen=True)
class ModelErrors:
    """The error sum of every model at the cells of one group, for a predictand of unit sum of squares."""

    subsets: Subsets
    n: np.ndarray  # each cell's count of years
    padded: np.ndarray  # (model, padded cell)

    @classmethod
    def of(cls, group: Group, subsets: Subsets) -> "ModelErrors":
        return cls(subsets, group.n, subset_errors(group, subsets))

    @property
    def sse(self) -> np.ndarray:
        """As (model, cell), with NaN for a model without full rank."""
        return self.padded[:, : len(self.n)]

    def weights(self, rule: Rule) -> Weights:
        sizes = self.subsets.sizes
        if isinstance(rule, Prior):
            log_odds = np.log(rule.inclusion / (1 - rule.inclusion))
            model_odds = np.exp(log_odds @ self.subsets.membership)
            weights = g_prior_weights(self.padded, sizes, self.n, model_odds, rule.g)
        else:
            weights = criterion_weights(self.padded, sizes, self.n, rule)
        return Weights(self.subsets, len(self.n), weights)

    def usage(self, prior: Prior, area: np.ndarray) -> Usage:
        """What the cells make of a prior. A cell without any candidate model counts for nothing."""
        weights = self.weights(prior).padded
        has_no_model = np.isnan(weights[0])
        weights[:, has_no_model] = 0
        explained = mean_explained(self.padded, self.subsets.sizes, self.n, weights)
        return Usage(weights[:, : len(self.n)] @ area, explained @ area)


class Average:
    """The weighted prediction of all subsets, at every cell of a sample."""

    def __init__(self, sample: Sample, subsets: Subsets, rule: Rule) -> None:
        self._sample = sample
        self._subsets = subsets
        self._g = rule.g if isinstance(rule, Prior) else None
        table = subset_table(sample.group(), subsets)
        self.weights = ModelErrors(subsets, sample.moments.n, table.sse).weights(rule)
        self._components: Components = to_components(table, subsets.sizes, sample.moments.n, self._g, _TRUST)

    def mixture(self) -> Mixture:
        """The predictive distribution, for a predictand of zero mean and unit sum of squares."""
        # Least squares spends a degree of freedom on each slope, and the g-prior spends none.
        spent = self._subsets.sizes if self._g is None else np.zeros_like(self._subsets.sizes)
        dof = self._sample.moments.n - 1
        return Mixture(self.weights.padded, self._components.location, self._components.scale, dof, spent)

    @cached_property
    def slopes(self) -> np.ndarray:
        """The averaged and shrunk slopes, as (predictor, cell), in the sample's units."""
        # The shrinkage is not needed again, and a second table of this size would take as long as the rest.
        shrunk_weights = np.multiply(self.weights.padded, self._components.shrinkage, out=self._components.shrinkage)
        # The mean is linear in each predictor, so a step along each one gives its slope.
        stepped, steps = self._sample.with_steps()
        means = weighted_predictions(stepped.group(), self._subsets, shrunk_weights)
        return (means[1:] - means[0]) / steps * self._sample.moments.norm
