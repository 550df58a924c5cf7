"""Averaging over all subsets, by a criterion's weights or under a prior.

Its probabilities are within 0.002 of those of the full mixture of every model's distribution.
"""

from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from gridsel.kernels.batches import FOR_A_FORECAST, ROUGH, Means, Models, Precision, model_means
from gridsel.kernels.criteria import PER_SSE
from gridsel.kernels.mixture import Mixture
from gridsel.kernels.model_sums import Sums, Wanted, Weighting
from gridsel.kernels.products import CrossProducts
from gridsel.kernels.sample import Sample
from gridsel.kernels.student import mixture_cdf
from gridsel.kernels.subsets import Subsets
from gridsel.kernels.trees import Tree

# Up to this many models keep a component each.
_MOST_KEPT_APART = 32
# Four components stand for more, wherever that is reckoned to move no probability by more than this.
_MOST_ERROR_OF_FOUR = 0.00045


class Prior(NamedTuple):
    """Each predictor is in the model with its own probability, and slopes follow Zellner's g-prior."""

    inclusion: np.ndarray  # (predictor,), where a factor is one predictor
    g: float


# What weights the models: a prior, or a criterion's terms as `choose_by_score` takes them.
Rule = Prior | np.ndarray


class Usage(NamedTuple):
    """Sums over some cells, each counted by its area."""

    inclusion: np.ndarray  # (column,)
    explained: float  # the weighted mean of a model's size times its F statistic


def usage(products: CrossProducts, subsets: Subsets, prior: Prior, area: np.ndarray) -> Usage:
    """What the cells make of a prior. A cell without any candidate model counts for nothing."""
    means = model_means(products, _models(products, subsets, prior), Wanted(in_detail=True), ROUGH).of
    return Usage(np.nan_to_num(means.inclusion) @ area, np.nan_to_num(means.explained) @ area)


def _models(products: CrossProducts, subsets: Subsets, rule: Rule) -> Models:
    most_years = int(products.n.max())
    if isinstance(rule, Prior):
        # These terms only rule out the models that leave no degree of freedom.
        has_dof = np.arange(most_years + 1)[:, None] > np.arange(subsets.most + 1) + 1
        terms = np.zeros((*has_dof.shape, 2))
        terms[..., PER_SSE] = np.where(has_dof, 1.0, np.inf)
        # A factor's chance of inclusion counts once, but every one of its columns pays for its slope.
        inclusion = np.full(subsets.count, 0.5)
        inclusion[: len(rule.inclusion)] = rule.inclusion
        odds = inclusion / (1 - inclusion) / np.sqrt(1 + rule.g)
        return Models(subsets, Weighting(terms, float(rule.g)), odds, expected=inclusion)
    ones = np.ones(subsets.count)
    return Models(subsets, Weighting(rule, g=np.inf), odds=ones, expected=0.3 * ones)


class Average:
    """The weighted prediction of all subsets, at every cell of a sample. It sums only what it is asked for."""

    def __init__(self, sample: Sample, subsets: Subsets, rule: Rule, precision: Precision = FOR_A_FORECAST) -> None:
        self._precision = precision
        self._sample = sample
        self._products = CrossProducts.of(sample.group())
        self._models = _models(self._products, subsets.of_sample(sample), rule)
        self._means: Means | None = None

    def _summed(self, wanted: Wanted) -> Means:
        """The means so far, if they hold what is wanted."""
        means = self._means
        if means is None or (wanted.in_detail and not len(means.of.slopes)) or (wanted.table and not means.table):
            means = self._means = model_means(self._products, self._models, wanted, self._precision)
        return means

    def likeliest(self) -> np.ndarray:
        """The mask with the most weight at each cell, or -1."""
        return self._sample.predictor_masks(self._summed(Wanted()).likeliest)

    def inclusion(self) -> np.ndarray:
        """The summed weight of the models that hold each predictor, as (predictor, cell)."""
        return self._summed(Wanted(in_detail=True)).of.inclusion[: self._sample.predictor_count].clip(0, 1)

    @cached_property
    def slopes(self) -> np.ndarray:
        """The averaged and shrunk slopes, as (column, cell), in the sample's units."""
        return self._summed(Wanted(in_detail=True)).of.slopes * self._sample.moments.norm

    def mixture(self) -> Mixture:
        """The predictive distribution, for a predictand of zero mean and unit sum of squares."""
        dof = self._products.n - 1
        if len(self._models.subsets) <= _MOST_KEPT_APART:
            means = self._summed(Wanted(table=True))
            table = means.table
            assert table
            weight, location, scale = map(np.ascontiguousarray, table)
            return Mixture(weight, location, scale, dof, _spent(self._models, means.batches[0].tree()))
        means = self._summed(Wanted())
        mixture, is_doubtful = _four_components(means.of, dof)
        if not self._models.weighting.has_prior:
            # These models differ in their degrees of freedom too.
            is_doubtful = np.isfinite(mixture.mean)
        return replace(mixture, corrected=partial(_by_every_model, self._products, self._models, means, is_doubtful))


def _spent(models: Models, tree: Tree) -> np.ndarray:
    """Least squares spends a degree of freedom on each slope, and the g-prior spends none."""
    sizes = np.bitwise_count(tree.masks).astype(np.int64)
    return np.zeros_like(sizes) if models.weighting.has_prior else sizes


def _by_every_model(
    products: CrossProducts, models: Models, means: Means, is_doubtful: np.ndarray, points: np.ndarray, cdf: np.ndarray
) -> np.ndarray:
    """The probabilities `cdf` of some points (point, cell), with those of the doubtful cells summed model by model."""
    cdf[:, is_doubtful] = 0
    for batch in means.batches:
        for cells, table in batch.tables(products, models, is_doubtful):
            spent = _spent(models, batch.tree())
            cdf[:, cells] += mixture_cdf(*table, products.n[cells] - 1, spent, points[:, cells])
    return cdf.clip(0, 1)


def _four_components(means: Sums, dof: np.ndarray) -> tuple[Mixture, np.ndarray]:
    """A mixture with the models' low moments, and a mark for the cells at which those are not enough.

    Two locations have the mean, variance and skewness of all the models' locations. At each, the variance follows its
    regression on the location, and lies one standard deviation of the residuals to either side.
    """
    mean = means.location
    second = (means.location2 - mean**2).clip(1e-12 * means.variance)
    third = means.location3 - mean * (3 * means.location2 - 2 * mean**2)
    fourth = means.location4 - mean * (4 * means.location3 - mean * (6 * means.location2 - 3 * mean**2))
    middle = third / (2 * second)
    half_gap = np.sqrt(second + middle**2)
    anomalies = np.array([middle - half_gap, middle + half_gap])
    weights = np.abs(anomalies[::-1]) / (2 * half_gap)

    covariance = means.variance_location - means.variance * mean
    residual_variance = (means.variance2 - means.variance**2 - covariance**2 / second).clip(0)
    variances = means.variance + covariance / second * anomalies
    step = np.sqrt(residual_variance)
    variances = np.vstack([variances - step, variances + step])

    # In Edgeworth's series, a fourth moment that is off by d moves a probability by at most 0.023 d / variance².
    missed_fourth = np.abs(fourth - second**2 - third**2 / second)
    missed = missed_fourth + 6 * np.sqrt(residual_variance * missed_fourth)
    error = 0.023 * missed / means.variance**2 + 0.1 * (step / means.variance) ** 3
    # Student's t has a sharper peak than the normal distribution of that series.
    error *= 1 + 10 / dof
    is_doubtful = (error > _MOST_ERROR_OF_FOUR) | (variances.min(axis=0) <= 0)
    scales = np.sqrt(np.where(is_doubtful, means.variance, variances))
    mixture = Mixture(
        np.tile(weights / 2, (2, 1)), np.tile(mean + anomalies, (2, 1)), scales, dof, np.zeros(4, np.int64)
    )
    return mixture, is_doubtful
