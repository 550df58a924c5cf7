"""Ridge regression with a penalty for each block, which is learnt from all the series of a band.

A series z has the covariance C = I + m Σ v_j F_j F_j' times its noise, where F_j are the columns of the j-th block.
The band shares the variances v_j. They may be zero, so learning them selects the predictors. The multiple m is the
series' own.
"""

from typing import NamedTuple

import numpy as np

from gridsel.forecasting.methods.pooled.bands import Moment, centred
from gridsel.forecasting.methods.pooled.terms import VARIANCES, Terms

SWEEPS = 2
MULTIPLES = np.array([0.1, 1, 10, 100])
MULTIPLE_CHANCES = np.array([0.45, 0.43, 0.08, 0.04])
# How often a series' gaps are filled from its own fit, which is then made again.
REFILLS = 2


class Strengths(NamedTuple):
    """What the bands make of the blocks. Each array is (band, block)."""

    variance: np.ndarray  # v
    chance: np.ndarray  # that v is not zero
    doubt: np.ndarray  # what not knowing v adds to the forecast's variance, in units of the noise's


def posterior_of(prior: np.ndarray, log_likelihood: np.ndarray, axis: int = -1) -> np.ndarray:
    weights = prior * np.exp((log_likelihood - log_likelihood.max(axis=axis, keepdims=True)).clip(-600))
    return weights / weights.sum(axis=axis, keepdims=True)


def learn_strengths(terms: Terms, moments: list[Moment]) -> Strengths:
    """Set each v_j in turn, given the others, with m = 1. The bands lie along the first axis, the map's mean first."""
    products = np.array([moment.products for moment in moments])
    independent = np.array([moment.independent for moment in moments])[:, None]
    bands, years, _ = products.shape
    found = Strengths(*np.zeros((3, bands, len(terms.blocks))))
    inverse = np.tile(np.eye(years), (bands, 1, 1))  # C⁻¹
    for _ in range(SWEEPS):
        for number, block in enumerate(terms.blocks):
            # Along the eigenvectors of F'C⁻¹F, a change of v only rescales each direction d = C⁻¹F.
            weighted = inverse @ block.columns[:-1]
            strengths, axes = np.linalg.eigh(block.columns[:-1].T @ weighted)
            directions = weighted @ axes

            # Take the block out of C, by the Woodbury identity.
            old_variance = found.variance[:, [number]]
            release = 1 / (1 - old_variance * strengths)
            inverse += (directions * (old_variance * release)[:, None]) @ directions.mT
            strengths = strengths.clip(0) * release
            directions *= release[:, None]

            # -2 ln L of one series is ln |C| + (n - 1) ln z'C⁻¹z. These arrays are (band, v, direction).
            growth = 1 + VARIANCES[:, None] * strengths[:, None]
            gains = VARIANCES[:, None] / growth
            covariance = directions.mT @ products @ directions
            explained = np.einsum("bvd,bdd->bv", gains, covariance)
            unexplained = (np.einsum("bij,bij->b", inverse, products)[:, None] - explained).clip(1e-12)
            deviance = np.log(growth).sum(axis=2) + (years - 1) * np.log(unexplained)
            prior = _priors_by_band(block.prior, found.chance[0, number], bands)
            posterior = posterior_of(prior, -independent * deviance / 2)
            found.chance[:, number] = 1 - posterior[:, 0]

            # Put the block back, with the v that spends the posterior's mean number of degrees of freedom.
            spent = (1 - 1 / growth).sum(axis=2)
            for band in range(bands):
                found.variance[band, number] = np.interp(posterior[band] @ spent[band], spent[band], VARIANCES)
            variance = found.variance[:, [number]]
            inverse -= (directions * (variance / (1 + variance * strengths))[:, None]) @ directions.mT

            # The block adds effects · d'z to the forecast, and the effects vary with v.
            effects = gains * (block.columns[-1] @ axes)[:, None]
            effects -= posterior[:, None] @ effects
            noise = np.einsum("bv,bv->b", posterior, unexplained) / (years - 1)
            found.doubt[:, number] = np.einsum("bv,bvd,bvd->b", posterior, effects @ covariance, effects) / noise
    return found


def _priors_by_band(prior: np.ndarray, chance_in_mean: float, bands: int) -> np.ndarray:
    """A predictor that clearly moves the map's mean is unlikely to move all its parts alike."""
    useful = 1 - prior[0] * (1 - chance_in_mean**2)
    of_parts = np.r_[1 - useful, useful * prior[1:] / prior[1:].sum()]
    return np.array([prior, *[of_parts] * (bands - 1)])


class Fitted(NamedTuple):
    slopes: np.ndarray  # (column, series)
    variance: np.ndarray  # (series,): of the forecast's mean


class Ridge:
    """One band's regression, along the directions in which C is diagonal for every multiple."""

    def __init__(self, terms: Terms, variances: np.ndarray, doubt: float) -> None:
        self._columns = terms.columns[:-1]
        deviations = np.sqrt(variances[terms.owners])
        vectors, lengths, axes = np.linalg.svd(self._columns * deviations, full_matrices=False)
        is_real = lengths > 1e-6
        lengths, axes = lengths[is_real], axes[is_real]
        self._vectors = vectors[:, is_real]
        self._to_slopes = deviations[:, None] * axes.T / lengths
        self._usual_shares = 1 - 1 / (1 + lengths**2)

        # These have a row for each multiple.
        growth = 1 + MULTIPLES[:, None] * lengths**2
        self._shares = 1 - 1 / growth  # of each direction, that is signal
        self._log_determinants = np.log(growth).sum(axis=1, keepdims=True)
        target = terms.columns[-1] * deviations
        target_scores = axes @ target
        self._to_forecast = self._shares * target_scores / lengths
        leverages = MULTIPLES * (target @ target - self._shares @ target_scores**2)
        self._leverages = leverages[:, None] + doubt

    def less_signal(self, anomalies: np.ndarray) -> np.ndarray:
        """C⁻¹ z with m = 1, for centred series (year, series)."""
        return anomalies - (self._vectors * self._usual_shares) @ (self._vectors.T @ anomalies)

    def fit(self, series: np.ndarray) -> Fitted:
        """The posterior over the multiples, for series (year, series) in which NaN is a gap."""
        anomalies = centred(series)
        if np.isnan(series.sum()):
            for _ in range(REFILLS):
                fitted = self._columns @ self._fit_whole(anomalies).slopes
                anomalies = fitted + centred(series - fitted)
        return self._fit_whole(anomalies)

    def _fit_whole(self, anomalies: np.ndarray) -> Fitted:
        scores = self._vectors.T @ anomalies
        posterior, noise = self._multiples(anomalies, scores)
        slopes = self._to_slopes @ (self._shares.T @ posterior * scores)
        forecasts = self._to_forecast @ scores
        mean = np.einsum("ms,ms->s", posterior, forecasts)
        variance = np.einsum("ms,ms->s", posterior, noise * self._leverages + (forecasts - mean) ** 2)
        return Fitted(slopes, variance)

    def _multiples(self, anomalies: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The posterior chance of each multiple, and the noise's variance under it, both as (multiple, series)."""
        dof = len(anomalies) - 1
        unexplained = np.einsum("ys,ys->s", anomalies, anomalies) - self._shares @ scores**2
        noise = unexplained.clip(1e-12) / dof
        deviance = self._log_determinants + dof * np.log(noise)
        return posterior_of(MULTIPLE_CHANCES[:, None], -deviance / 2, axis=0), noise

    def year_weights(self, series: np.ndarray) -> np.ndarray:
        """The forecast of one series (year, 1) is the sum of its years times these, which sum to 1."""
        anomalies = centred(series)
        posterior, _ = self._multiples(anomalies, self._vectors.T @ anomalies)
        return 1 / len(series) + self._vectors @ (posterior[:, 0] @ self._to_forecast)
