"""A chosen model, year by year."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from gridsel.inputs.columns import Predictors
from gridsel.inputs.pairing import pair
from gridsel.inputs.training import one_series
from gridsel.kernels.sample import Sample
from gridsel.kernels.subsets import holds
from gridsel.results.kinds import Kind
from gridsel.results.models import model_members
from gridsel.results.schema import as_result
from gridsel.selection.candidates import Candidates
from gridsel.selection.correlated import decorrelated
from gridsel.selection.families import Family
from gridsel.settings import SelectionSettings


class Fitted(NamedTuple):
    """One model for each cell, year by year. Arrays are (cell, year), with NaN in the gaps."""

    mean: np.ndarray
    residuals: np.ndarray  # Pearson's; for a Gaussian model, in units of its error's standard deviation
    # Under AR(1) errors, the residuals and the leverages are those of what is new in each year.
    leverages: np.ndarray
    effects: np.ndarray  # (cell, year, column): what each adds to the linear predictor


def fitted_series(family: Family, sample: Sample, masks: np.ndarray) -> Fitted:
    fit = family.fit(sample, masks)
    is_present = np.isfinite(sample.y.T)
    anomalies = np.empty((*is_present.shape, sample.column_count))
    for place, (column, mean) in enumerate(zip(sample.columns(), sample.predictor_means(), strict=True)):
        anomalies[..., place] = np.where(is_present, column.T - mean[:, None], 0)
    effects = anomalies * fit.slopes.T[:, None]
    # The fit gives its value at the last row, and this is its value where every predictor is at its mean.
    centre = fit.value - (fit.slopes * sample.anomalies()).sum(axis=0)
    response = family.response(centre[:, None] + effects.sum(axis=2), fit.dispersion[:, None], sample.years)

    is_in_model = holds(masks, sample.column_count).T[:, None]
    design = np.concatenate([is_present[..., None], np.where(is_in_model, anomalies, 0)], axis=2)
    with np.errstate(all="ignore"):
        deviation = np.sqrt(response.variance)
        residuals = (sample.y.T - response.mean) / deviation
        if fit.phi is not None:
            phi = np.nan_to_num(fit.phi)
            residuals, design = (decorrelated(values, is_present, sample.years, phi) for values in (residuals, design))
        leverages = _leverages(design, np.nan_to_num(response.slope / deviation))
    effects[~is_present] = np.nan
    return Fitted(
        np.where(is_present, response.mean, np.nan), residuals, np.where(is_present, leverages, np.nan), effects
    )


def lag_one_correlation(residuals: np.ndarray, years: np.ndarray) -> np.ndarray:
    """Of residuals (cell, year), from the pairs of years that follow each other."""
    lagged_products = (residuals[:, 1:] * residuals[:, :-1])[:, np.diff(years) == 1]
    with np.errstate(all="ignore"):
        return np.nansum(lagged_products, axis=1) / np.nansum(residuals**2, axis=1)


def _leverages(design: np.ndarray, root_weights: np.ndarray) -> np.ndarray:
    """The diagonal of X (X'X)⁻¹ X' at each cell, where X is the design (cell, year, column) with its rows weighted."""
    x = design * root_weights[..., None]
    # Columns of unit length keep X'X well scaled, and change no leverage.
    x /= np.maximum(np.sqrt(np.einsum("cyk,cyk->ck", x, x)), 1e-300)[:, None]
    # The ridge stands in for the columns that the model lacks, which are zero.
    inverse = np.linalg.inv(x.transpose(0, 2, 1) @ x + 1e-14 * np.eye(x.shape[2]))
    return np.einsum("cyk,cyk->cy", x @ inverse, x)


def explanation(predictand: xr.DataArray, predictors: Predictors, mask: int, settings: SelectionSettings) -> xr.Dataset:
    """One model at one cell, year by year: `observed`, `fit`, `residual` and `contribution(year, predictor)`."""
    paired = pair(predictand, predictors)
    candidates = Candidates.of(paired, settings)
    sample, _ = one_series(paired)
    fitted = fitted_series(candidates.family, sample, sample.column_masks(np.array([mask])))
    variables = {
        "observed": ("year", sample.y[:, 0]),
        "fit": ("year", fitted.mean[0]),
        "residual": ("year", fitted.residuals[0]),
        "contribution": (("year", "predictor"), sample.by_predictor(fitted.effects[0].T).T),
    }
    series = xr.Dataset(variables, {"year": sample.years, "predictor": paired.names})
    series = series.sel(predictor=model_members(mask, paired.names)).reindex(year=paired.years)
    return as_result(series, paired.record(Kind.EXPLANATION, candidates.settings))
