"""A Gaussian predictand whose errors carry over from one year to the next, as nlme's `gls` fits it with `corAR1`."""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.ar1 import Ar1Fits, fit_ar1, lags_before
from gridsel.kernels.glm import Failure, ModelFit
from gridsel.kernels.sample import Group, Sample
from gridsel.kernels.subsets import Subsets
from gridsel.selection.families import AllFits, Gaussian
from gridsel.selection.methods import AR1_METHODS


class Ar1Forecast(NamedTuple):
    """A Student's t at each cell."""

    location: np.ndarray
    scale: np.ndarray
    dof: np.ndarray
    slopes: np.ndarray  # (column, cell)


class Ar1(Gaussian):
    methods = AR1_METHODS
    default_methods = AR1_METHODS
    fit_measure = "phi"

    @property
    def words(self) -> str:
        return "errors: ar1"

    def extra_parameters(self, count_variance: bool) -> int:
        return super().extra_parameters(count_variance) + 1

    def fit(self, sample: Sample, masks: np.ndarray, cells: np.ndarray | None = None) -> ModelFit:
        if cells is not None:
            sample = sample.taking(cells)
        fits = _fit_each(sample, masks, [_with_constant(sample.anomalies())])
        _, mean, norm = sample.moments
        variance = _variance(sample, masks, fits)
        return ModelFit(
            slopes=fits.slopes * norm,
            slope_variances=fits.slope_variances * variance,
            value=mean + fits.values[0] * norm,
            value_variance=fits.value_variances[0] * variance,
            residual_squares=fits.sse * norm**2,
            loglik=_loglik(fits.deviance, sample.moments.n, norm),
            dispersion=variance,
            failure=np.where(np.isnan(fits.sse), Failure.NO_CANDIDATE, Failure.NONE),
            phi=fits.phi,
        )

    def fit_all(self, sample: Sample, group: Group, subsets: Subsets) -> AllFits:
        deviance = fit_ar1(group, sample.years, subsets.masks[:, None]).deviance
        loglik = _loglik(deviance, group.n, sample.moments.norm[group.cells])
        return AllFits(loglik, np.full(len(group.n), Failure.NONE))

    def misfit(self, sample: Sample, group: Group, masks: np.ndarray) -> np.ndarray:
        return np.where(masks < 0, np.nan, fit_ar1(group, sample.years, masks[None]).deviance[0])


def forecast_with_ar1(sample: Sample, masks: np.ndarray, year: int) -> Ar1Forecast:
    """The regression in `year`, plus r = phi^d of the error in the latest training year, d years before.

    Later years, which cross-validation may have, are not carried back: no real forecast could use them.
    """
    cells = np.arange(sample.cell_count)
    is_earlier = np.isfinite(sample.y) & (sample.years < year)[:, None]
    has_earlier = is_earlier.any(axis=0)
    latest = np.where(is_earlier, sample.years[:, None], -np.inf).argmax(axis=0)
    in_latest = np.array([column[latest] if column.ndim == 1 else column[latest, cells] for column in sample.columns()])
    at_target = _with_constant(sample.anomalies())
    at_latest = _with_constant(in_latest - sample.predictor_means())
    fits = _fit_each(sample, masks, [at_target, at_latest, at_target - at_latest])

    n, mean, norm = sample.moments
    of_target, of_latest, _ = mean + fits.values * norm
    lag = np.maximum(year - sample.years[latest], 1)
    carried = np.where(has_earlier, fits.phi**lag, 0)
    error = np.where(has_earlier, sample.y[latest, cells] - of_latest, 0)

    # The estimate is a - r b, whose variance follows from those of a, b and a - b.
    for_target, for_latest, for_difference = fits.value_variances
    of_latest_too = np.where(has_earlier, carried * (for_difference - for_target - (1 - carried) * for_latest), 0)
    variance = _variance(sample, masks, fits) * (1 - carried**2 + for_target + of_latest_too)
    # The estimate of phi has the variance (1 - phi²) / n.
    variance += (1 - fits.phi**2) / n * (lag * fits.phi ** (lag - 1) * error) ** 2
    dof = n - 2 - np.bitwise_count(masks)
    return Ar1Forecast(of_target + carried * error, np.sqrt(variance), dof, fits.slopes * norm)


def decorrelated(values: np.ndarray, is_present: np.ndarray, years: np.ndarray, phi: np.ndarray) -> np.ndarray:
    """Of values (cell, year, ...), the part that is new in each year, scaled to the variance of the whole."""
    lags = lags_before(is_present.T, years).T
    has_earlier = np.isfinite(lags)
    lags = np.where(has_earlier, lags, 1).astype(int)
    carried = np.where(has_earlier, phi[:, None] ** lags, 0)
    earlier_rows = np.searchsorted(years, years - lags)
    other_axes = tuple(range(2, values.ndim))
    carried, earlier_rows, is_present = (np.expand_dims(one, other_axes) for one in (carried, earlier_rows, is_present))
    known = np.where(is_present, values, 0)
    new = (known - carried * np.take_along_axis(known, earlier_rows, axis=1)) / np.sqrt(1 - carried**2)
    return np.where(is_present, new, values)


def _with_constant(anomalies: np.ndarray) -> np.ndarray:
    return np.vstack([anomalies, np.ones(anomalies.shape[1])])


def _fit_each(sample: Sample, masks: np.ndarray, points: list[np.ndarray]) -> Ar1Fits:
    """One model at each cell, without the axis of the models."""
    fits = fit_ar1(sample.group(), sample.years, masks[None], np.array(points))
    has_fit = (masks >= 0) & np.isfinite(fits.sse[0])
    return Ar1Fits(*(np.where(has_fit, values[..., 0, :], np.nan) for values in fits))


def _variance(sample: Sample, masks: np.ndarray, fits: Ar1Fits) -> np.ndarray:
    """That of one year's error. As for the standard errors of `gls`, the coefficients take degrees of freedom."""
    dof = sample.moments.n - 1 - np.bitwise_count(masks)
    return fits.sse * sample.moments.norm**2 / np.maximum(dof, 1)


def _loglik(deviance: np.ndarray, n: np.ndarray, norm: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return -(deviance + n * (np.log(2 * np.pi * norm**2 / n) + 1)) / 2
