"""The slopes of local predictors, which have their own values at each cell and are split into the same bands.

In a band, each series' slope is drawn about the band's: b ~ N(β, τ²). The estimates are those of generalised least
squares under the ridge's C, so a local predictor takes only its own part of a joint fit.
"""

from typing import NamedTuple

import numpy as np

from gridsel.forecasting.methods.pooled.bands import centred
from gridsel.forecasting.methods.pooled.ridge import Ridge, posterior_of
from gridsel.forecasting.methods.pooled.terms import USUAL, VARIANCES, Local

# The value of climate models at a cell is expected to have this slope, and never a negative one.
SYSTEM_SLOPE = 0.05


class SlopePrior(NamedTuple):
    """What a band says of the slope at one of its series."""

    mean: float  # β
    doubt: float  # the variance of β
    departures: float  # τ²
    least: float


class Slopes(NamedTuple):
    """One for each series."""

    value: np.ndarray
    variance: np.ndarray

    @classmethod
    def estimated(cls, ridge: Ridge, series: np.ndarray, values: np.ndarray) -> "Slopes":
        """From each series (year, series) by itself. The predictor's `values` have the target's row too."""
        z = centred(series)
        x = centred(np.where(np.isnan(series), np.nan, values[:-1]))
        weighted = ridge.less_signal(x)
        # Where the predictor is constant, this leaves a slope of 0 and a huge variance.
        information = np.einsum("ys,ys->s", weighted, x) + 1e-9
        slope = np.einsum("ys,ys->s", weighted, z) / information
        unexplained = np.einsum("ys,ys->s", ridge.less_signal(z), z) - slope**2 * information
        dof = np.maximum(np.isfinite(series).sum(axis=0) - 2, 1)
        return cls(slope, unexplained.clip(1e-6) / dof / information)

    def shrunk(self, prior: SlopePrior) -> "Slopes":
        from_band = self.variance / (prior.departures + self.variance)
        slope = self.value + from_band * (prior.mean - self.value)
        return Slopes(slope.clip(prior.least), from_band * prior.departures + from_band**2 * prior.doubt)


def learn_slope_prior(local: Local, slopes: Slopes, area: np.ndarray, independent: float) -> SlopePrior:
    """The posterior means of β and τ². Rows run over VARIANCES for τ², and columns for the variance of β's prior."""
    expected = SYSTEM_SLOPE if local.is_system else 0
    counts = independent * area / area.sum()
    offsets = slopes.value - expected
    precisions = 1 / (slopes.variance + VARIANCES[:, None])
    information = (precisions @ counts)[:, None]
    score = (precisions @ (counts * offsets))[:, None]
    deviance = (precisions @ (counts * offsets**2) - np.log(precisions) @ counts)[:, None]

    # Under a normal prior about the expected slope, β's posterior is normal too.
    variance = VARIANCES / (1 + VARIANCES * information)
    shifts = variance * score
    deviance = deviance - shifts * score + np.log1p(VARIANCES * information)
    # A single series cannot depart from itself.
    of_departures = USUAL.chances() if len(area) > 1 else np.where(VARIANCES == 0, 1, 0)
    prior = np.outer(of_departures, local.prior)
    posterior = posterior_of(prior.ravel(), -deviance.ravel() / 2).reshape(prior.shape)

    shift = np.sum(posterior * shifts)
    doubt = np.sum(posterior * (variance + (shifts - shift) ** 2))
    departures = posterior.sum(axis=1) @ VARIANCES
    return SlopePrior(expected + shift, doubt, departures, least=0 if local.is_system else -np.inf)
