"""A chosen model, year by year."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gridsel.inputs.folds import one_series
from gridsel.inputs.pairing import Predictors, pair
from gridsel.kernels.sample import Sample
from gridsel.results.models import result_attrs
from gridsel.selection.families import Family
from gridsel.selection.selector import Selector


class Fitted(NamedTuple):
    """One model for each cell, year by year. Arrays are (cell, year), with NaN in the gaps."""

    mean: np.ndarray
    residuals: np.ndarray  # Pearson's; for a Gaussian model, in units of its error's standard deviation
    leverages: np.ndarray
    effects: np.ndarray  # (cell, year, predictor): on the linear predictor


def fitted_series(family: Family, sample: Sample, masks: np.ndarray) -> Fitted:
    fit, held = family.fit(sample, masks), np.isfinite(sample.y.T)[..., None]
    x = np.repeat(sample.shared.T[None], len(masks), axis=0)
    x[..., sample.slot >= 0] = sample.local.T
    x = np.where(held, x - (sample.point() - sample.anomalies()).T[:, None], 0)
    effects = x * fit.linear.slopes.T[:, None]
    eta = (fit.linear.value - (fit.linear.slopes * sample.anomalies()).sum(axis=0))[:, None] + effects.sum(axis=2)
    mean, variance, slope = family.mean_and_variance(eta, fit.dispersion[:, None], family.trials_in(sample.years))
    with np.errstate(all="ignore"):
        used = np.concatenate([held, x * (masks[:, None] >> np.arange(x.shape[2]) & 1)[:, None]], axis=2)
        used *= np.nan_to_num(slope / np.sqrt(variance))[..., None]
        used /= np.maximum(np.sqrt(np.einsum("cyk,cyk->ck", used, used)), 1e-300)[:, None]
        # The ridge stands in for the columns that the model lacks, which are zero.
        inverse = np.linalg.inv(used.transpose(0, 2, 1) @ used + 1e-14 * np.eye(used.shape[2]))
        gaps = np.where(held[..., 0], 0, np.nan)
        leverages = np.einsum("cyk,cyk->cy", used @ inverse, used)
        return Fitted(mean + gaps, (sample.y.T - mean) / np.sqrt(variance), leverages + gaps, effects + gaps[..., None])


def explanation(predictand: xr.DataArray, predictors: Predictors, mask: int, **selection: Any) -> xr.Dataset:
    """One model at one cell, year by year: `observed`, `fit`, `residual` and `contribution(predictor, year)`."""
    paired = pair(predictand, predictors)
    selector = Selector.of(paired, ["aic"], **selection)
    sample = one_series(paired, selector)
    own = sum((mask >> place & 1) << k for k, place in enumerate(selector.order))
    fitted = fitted_series(selector.family, sample, np.array([own]))
    series = {"observed": sample.y[:, 0], "fit": fitted.mean[0], "residual": fitted.residuals[0]}
    result = xr.Dataset({name: ("year", values) for name, values in series.items()}, {"year": sample.years})
    effects = xr.DataArray(
        fitted.effects[0], {"year": sample.years, "predictor": [paired.names[k] for k in selector.order]}
    )
    held = [name for j, name in enumerate(paired.names) if mask >> j & 1]
    return (
        result.assign(contribution=effects.sel(predictor=held))
        .reindex(year=paired.years)
        .assign_attrs(result_attrs(paired))
    )
