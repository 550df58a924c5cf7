"""Series that are like a predictor in every way but their timing."""

from collections.abc import Sequence

import numpy as np


def random_phases(count: int, years: int, seed: int) -> np.ndarray:
    """How far each wave of a series is turned, as complex numbers (surrogate, frequency) of length 1."""
    phases = np.exp(2j * np.pi * np.random.default_rng(seed).random((count, years // 2 + 1)))
    # The mean cannot turn, and the two-year wave of an even record can only change its sign.
    phases[:, 0] = 1
    if years % 2 == 0:
        phases[:, -1] = np.sign(phases[:, -1].real)
    return phases


class Surrogates:
    """Surrogates of `values` (year, ...), which keep its gaps and its regression on the `kept` series (year,).

    What that regression leaves keeps its spectrum, and so its autocorrelation, while each wave is shifted in time.
    """

    def __init__(self, values: np.ndarray, kept: Sequence[np.ndarray]) -> None:
        self._shape = values.shape
        series = values.reshape(len(values), -1)
        self._is_present = np.isfinite(series)
        self._basis = _orthonormal_basis(kept, len(values))
        self._fixed = _fit_around_gaps(series, self._basis)
        rest = np.where(self._is_present, series - self._fixed, 0)
        self._length = np.linalg.norm(rest, axis=0)
        self._spectrum = np.fft.rfft(rest, axis=0)

    def turned(self, phases: np.ndarray) -> np.ndarray:
        """One surrogate. Series that are turned by the same phases keep their correlation with each other."""
        rest = np.fft.irfft(self._spectrum * phases[:, None], self._shape[0], axis=0)
        # The real rest owes nothing to the kept series, so neither may this one.
        rest -= self._basis @ (self._basis.T @ rest)
        rest *= self._length / np.maximum(np.linalg.norm(rest, axis=0), 1e-300)
        return np.where(self._is_present, self._fixed + rest, np.nan).reshape(self._shape)


def _orthonormal_basis(kept: Sequence[np.ndarray], years: int) -> np.ndarray:
    """A basis (year, vector) that spans a constant and the series, whose gaps count as their means."""
    columns = [np.ones(years)]
    for series in kept:
        is_present = np.isfinite(series)
        if is_present.any() and np.ptp(series[is_present]) > 0:
            anomalies = np.where(is_present, series - series[is_present].mean(), 0)
            columns.append(anomalies / anomalies.std())
    vectors, lengths, _ = np.linalg.svd(np.column_stack(columns), full_matrices=False)
    return vectors[:, lengths > 1e-7 * lengths[0]]


def _fit_around_gaps(series: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The least-squares fit of each column of `series` (year, column), from the years that it has."""
    is_present = np.isfinite(series)
    products = basis.T @ np.where(is_present, series, 0)
    has_gaps = ~is_present.all(axis=0)
    # The basis is orthonormal only over all years, so a column with gaps needs its own normal equations.
    grams = np.einsum("yc,yi,yj->cij", is_present[:, has_gaps], basis, basis)
    products[:, has_gaps] = np.einsum("cij,jc->ic", np.linalg.pinv(grams, hermitian=True), products[:, has_gaps])
    return basis @ products
