"""Ridge regression in the space of years, with its strength learnt from many series.

With K the likeness of the years, a standardised series z is taken to have the covariance C = r K + (1 - r) N, where r
is its share of signal. The forecast is then the weighted sum r k' C⁻¹ z of the training years, with k the target's
likeness to each. The share r is averaged over its likelihood.

N is the identity, plus the covariance of what rival predictors explain. So this fit takes only its own part of a joint
regression, and leaves them theirs. Otherwise a field would take the signal of an index that tells it better.
"""

from typing import NamedTuple

import numpy as np

from gridsel.forecasting.bands import independent_cells
from gridsel.inputs.whole_fields import standardised

# The shares of signal that are tried, closest where they are small, and their prior, which falls linearly to 0 at 1.
_ROOTS = (np.arange(30) + 0.5) / 30
_SHARES = _ROOTS**2
_SHARE_PRIOR = _ROOTS * (1 - _SHARES)
# An index counts as a rival by as much as its mean r² exceeds that of chance by this many standard errors.
_BEYOND_CHANCE = 2


class YearWeights(NamedTuple):
    """A forecast that is a weighted sum of a series' own training years."""

    # (row, year). The last row predicts the target. Each other predicts its own year without it, so that what these
    # leave is as large as a real forecast's error.
    rows: np.ndarray
    by_source: np.ndarray  # (source, year): the last row, split among the fields that it comes from


class Rivals(NamedTuple):
    """The predictors that are fitted after this one, in the training years."""

    indices: np.ndarray  # (year, predictor), standardised
    likenesses: list[np.ndarray]  # K (year, year) of each that is made of whole fields

    def whitening(self, series: np.ndarray, area: np.ndarray) -> np.ndarray:
        """N to the power of -1/2, for some series (year, node) with shares of area that sum to 1."""
        years = len(series)
        identity = np.eye(years)
        if not self.indices.size and not self.likenesses:
            return identity
        correlations = self.indices.T @ np.nan_to_num(standardised(series, years)) / years
        mean_square = correlations**2 @ area
        # By chance, (n - 1) r² is about χ² with one degree of freedom, whose mean is 1 and whose variance is 2.
        by_chance = (1 + _BEYOND_CHANCE * np.sqrt(2 / independent_cells(series, area))) / (years - 1)
        signal_to_noise = (mean_square - by_chance).clip(0) / (1 - mean_square).clip(1e-6)
        noise = identity + (self.indices * signal_to_noise) @ self.indices.T
        for likeness in self.likenesses:
            share = Ridge(likeness[None], identity).likeliest_share(series, area)
            noise += share / (1 - share) * likeness
        variances, vectors = np.linalg.eigh(noise)
        return (vectors / np.sqrt(variances)) @ vectors.T


class Ridge:
    """K and N in the vectors that make both diagonal, in which every share of signal is only a rescaling."""

    def __init__(self, parts: np.ndarray, whitening: np.ndarray) -> None:
        """`parts` (source, row, training year) sum to K, whose training years have a mean variance of 1."""
        self._parts = parts
        self._likeness = parts.sum(axis=0)
        years = self._likeness.shape[1]
        # The mean is no part of the signal. Adding a large constant makes it the last eigenvector, which is dropped.
        eigenvalues, vectors = np.linalg.eigh(whitening @ self._likeness[:years] @ whitening + 2)
        self._vectors = whitening @ vectors[:, :-1]
        # The variance of a series along each vector, for each share of signal.
        self._variances = _SHARES[:, None] * eigenvalues[:-1].clip(0) + (1 - _SHARES[:, None])

    def weights(self, series: np.ndarray, area: np.ndarray) -> YearWeights:
        """For some series (year, node) that have one share of signal between them."""
        posterior = _SHARE_PRIOR * self._likelihood(series, area)
        posterior /= posterior.sum()
        for_signal = self._mean_inverse(posterior * _SHARES)
        for_residual = self._mean_inverse(posterior * (1 - _SHARES))
        years = len(for_signal)
        rows = self._likeness @ for_signal
        # Left out, year t has the error (C⁻¹ z)_t / C⁻¹_tt, and its fit falls by that times its weight on itself.
        errors = for_residual / np.diag(for_residual)[:, None]
        left_out = rows[:years] - np.diag(rows)[:, None] * errors
        rows[:years] = left_out - left_out.mean(axis=0)
        return YearWeights(rows, self._parts[:, -1] @ for_signal)

    def likeliest_share(self, series: np.ndarray, area: np.ndarray) -> float:
        return float(_SHARES[np.argmax(self._likelihood(series, area))])

    def _mean_inverse(self, factors: np.ndarray) -> np.ndarray:
        """The sum over the shares of signal of C⁻¹, each times its factor."""
        return (self._vectors * (factors @ (1 / self._variances))) @ self._vectors.T

    def _likelihood(self, series: np.ndarray, area: np.ndarray) -> np.ndarray:
        """Of each share of signal, relative to the best. The series count for as many independent ones as they are."""
        power = (self._vectors.T @ np.nan_to_num(series)) ** 2 @ area
        scale = np.maximum((power / self._variances).mean(axis=1), 1e-300)
        # -2 ln L of one normal series, at the scale that suits it best.
        deviance = np.log(self._variances).sum(axis=1) + len(power) * np.log(scale)
        return np.exp(-independent_cells(series, area) * (deviance - deviance.min()) / 2)
