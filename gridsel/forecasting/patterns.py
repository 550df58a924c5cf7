"""Regression on the large-scale patterns of whole fields, done in the space of years.

Two years are alike if their fields' leading modes are. With K the matrix of those likenesses, a standardised series
z is taken to have the covariance r K + (1 - r) I, where r is its share of signal. The forecast is then the weighted
sum r k' (r K + (1 - r) I)⁻¹ z of the training years, with k the target's likeness to each. That is ridge regression on
all the modes at once, so none has to be chosen. The share r is learnt for each spatial scale from the whole map, and
is averaged over its likelihood.
"""

from typing import NamedTuple

import numpy as np

from gridsel.forecasting.bands import Band, independent_cells, split_by_scale
from gridsel.inputs.whole_fields import FoldField
from gridsel.sites import Sites

MODES = 12
# A gridpoint counts by this power of its standard deviation: 0 gives EOFs of correlations, and 1 of covariances.
DEVIATION_POWER = 0.5
# The part of the likeness that comes from the modes which the systems share, beside each system's own.
CONSENSUS = 0.5
# The shares of signal that are tried, closest where they are small, and their prior, which falls linearly to 0 at 1.
_ROOTS = (np.arange(30) + 0.5) / 30
_SHARES = _ROOTS**2
_SHARE_PRIOR = _ROOTS * (1 - _SHARES)


class YearWeights(NamedTuple):
    """A forecast that is a weighted sum of a series' own training years."""

    # (row, year). The last row predicts the target. Each other predicts its own year without it, so that what these
    # leave is as large as a real forecast's error.
    rows: np.ndarray
    by_source: np.ndarray  # (source, year): the last row, split among the fields that it comes from


class FieldSeries(NamedTuple):
    """What some fields add at some cells."""

    series: np.ndarray  # (row, cell)
    by_source: dict[str, np.ndarray]  # their parts in the last row


class Modes(NamedTuple):
    projection: np.ndarray  # (training year, mode): takes a year's products with the training years to its scores
    variances: np.ndarray

    @classmethod
    def of(cls, gram: np.ndarray, most: int) -> "Modes":
        """The leading modes of a field, from its training years' products with each other. Scores have unit length."""
        variances, vectors = np.linalg.eigh(gram)
        leading = np.argsort(-variances)[:most]
        leading = leading[variances[leading] > 1e-9 * variances.max()]
        return cls(vectors[:, leading] / variances[leading], variances[leading])


def year_products(field: FoldField, training_count: int, deviation_power: float) -> np.ndarray:
    """The area-weighted product of each row's field with each training year's. A year's own is 1 on average."""
    weights = field.area * field.deviation ** (2 * deviation_power)
    return (field.standard * (weights / weights.sum())) @ field.standard[:training_count].T


def likeness(fields: list[FoldField], training_count: int) -> np.ndarray:
    """Each field's part (field, row, training year) in K, whose training years have a mean variance of 1."""
    products = np.array([year_products(field, training_count, DEVIATION_POWER) for field in fields])
    # In the fields side by side, what the systems share has the most variance, and it counts by that variance.
    shared = _likeness_of(products, products.sum(axis=0)[:training_count], variance_power=1)
    # A small mode of one system may be the one that matters, so those count by only the root of their variance.
    own = [_likeness_of(of_field, of_field[:training_count], variance_power=0.5) for of_field in products]
    return CONSENSUS * shared + (1 - CONSENSUS) * np.array(own) / len(fields)


def _likeness_of(products: np.ndarray, gram: np.ndarray, variance_power: float) -> np.ndarray:
    """The products (..., row, training year) that remain in the leading modes of `gram`, once those are reweighted."""
    modes = Modes.of(gram, MODES)
    weights = modes.variances**variance_power
    training_scores = gram @ modes.projection
    return (products @ modes.projection) @ (training_scores * (len(gram) * weights / weights.sum())).T


class PatternFit(NamedTuple):
    """What one fold learns of one predictor's patterns."""

    names: list[str]  # of its fields
    bands: list[Band]  # of the predictand
    weights: list[YearWeights]  # for each band, and last for what they leave at each cell

    @classmethod
    def learn(cls, fields: list[FoldField], standard: np.ndarray, sites: Sites) -> "PatternFit":
        """From standardised series (year, cell) that are spread over the whole map."""
        ridge = _Ridge(likeness(fields, len(standard)))
        bands, rest = split_by_scale(standard, sites)
        weights = [ridge.weights(band.series, band.area) for band in bands]
        weights.append(ridge.weights(rest, sites.area / sites.area.sum()))
        return cls([field.name for field in fields], bands, weights)

    def at(self, standard: np.ndarray, sites: Sites) -> FieldSeries:
        """The fit at any cells, whose standardised series (year, cell) are given."""
        # The last rows of each product are the sources' parts.
        fitted = np.zeros((len(standard) + 1 + len(self.names), standard.shape[1]))
        rest = standard.copy()
        for band, weights in zip(self.bands, self.weights, strict=False):
            of_band = band.at(sites, band.series)
            fitted += np.vstack(weights) @ of_band
            rest -= of_band
        rest[np.isnan(rest)] = 0
        fitted += np.vstack(self.weights[-1]) @ rest
        series, by_source = np.split(fitted, [len(standard) + 1])
        return FieldSeries(series, dict(zip(self.names, by_source, strict=True)))


class _Ridge:
    """K in its eigenvectors, in which every share of signal is only a rescaling."""

    def __init__(self, parts: np.ndarray) -> None:
        self._parts = parts
        self._likeness = parts.sum(axis=0)
        years = self._likeness.shape[1]
        # The mean is no part of the signal. Adding a large constant makes it the last eigenvector, which is dropped.
        eigenvalues, vectors = np.linalg.eigh(self._likeness[:years] + 2)
        self._vectors = vectors[:, :-1]
        # The variance of a series along each eigenvector, for each share of signal.
        self._variances = _SHARES[:, None] * eigenvalues[:-1].clip(0) + (1 - _SHARES[:, None])

    def weights(self, series: np.ndarray, area: np.ndarray) -> YearWeights:
        """For some series (year, node) that have one share of signal between them."""
        gains = self._posterior(series, area) @ (_SHARES[:, None] / self._variances)
        solved = (self._vectors * gains) @ self._vectors.T
        return YearWeights(_leaving_each_year_out(self._likeness @ solved), self._parts[:, -1] @ solved)

    def _posterior(self, series: np.ndarray, area: np.ndarray) -> np.ndarray:
        """The probability of each share of signal. The series count for as many independent ones as they are."""
        power = (self._vectors.T @ np.nan_to_num(series)) ** 2 @ area
        scale = np.maximum((power / self._variances).mean(axis=1), 1e-300)
        # -2 ln L of one normal series, at the scale that suits it best.
        deviance = np.log(self._variances).sum(axis=1) + len(power) * np.log(scale)
        posterior = _SHARE_PRIOR * np.exp(-independent_cells(series, area) * (deviance - deviance.min()) / 2)
        return posterior / posterior.sum()


def _leaving_each_year_out(weights: np.ndarray) -> np.ndarray:
    """Weights (row, year) on anomalies, with each training year's row changed so that it does not use its own year.

    Left out, a year's residual grows by 1 / (1 - h), where h is its weight on itself. The mean's part of that, 1 / n,
    is allowed for later, so it is taken off again here.
    """
    years = weights.shape[1]
    identity = np.eye(years)
    growth = (1 - 1 / years) / (1 - 1 / years - np.diag(weights))
    left_out = identity - growth[:, None] * (identity - weights[:years])
    return np.vstack([left_out - left_out.mean(axis=0), weights[years:]])
