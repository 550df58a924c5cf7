"""The mean of several models, which need not all have every year."""

import numpy as np
import xarray as xr


def mean_of_models(data: xr.DataArray) -> xr.DataArray:
    """Average over `model` in each `year`, so that a model that joins or drops out does not bring or take its bias.

    Each model counts less its usual distance from the mean, as found in earlier years only. While all models are
    present, those distances cancel, and this is the plain mean.
    """
    if data.chunks:
        data = data.chunk({"year": -1, "model": -1})
    mean = xr.apply_ufunc(
        _linked_mean,
        data,
        input_core_dims=[["year", "model"]],
        output_core_dims=[["year"]],
        dask="parallelized",
        output_dtypes=[float],
        keep_attrs=True,
    )
    return mean.transpose("year", ...)


def _linked_mean(values: np.ndarray) -> np.ndarray:
    """Reduce (..., year, model) to (..., year). A year with only new models cannot be linked to the rest, so is NaN."""
    by_year = np.moveaxis(values, -2, 0)
    distance_sums = np.zeros(by_year.shape[1:])
    years_seen = np.zeros(by_year.shape[1:], int)
    means = []
    for forecasts in by_year:
        is_present = np.isfinite(forecasts)
        is_first_year = ~years_seen.any(axis=-1, keepdims=True)
        is_counted = is_present & ((years_seen > 0) | is_first_year)
        usual_distances = distance_sums / years_seen.clip(1)
        corrected = forecasts - usual_distances
        with np.errstate(invalid="ignore"):
            mean = corrected.sum(axis=-1, where=is_counted) / is_counted.sum(axis=-1)
        distances = forecasts - np.expand_dims(mean, -1)
        distance_sums += np.nan_to_num(distances)
        years_seen += np.isfinite(distances)
        means.append(mean)
    return np.stack(means, axis=-1)
