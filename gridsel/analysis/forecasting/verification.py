"""An issued forecast against what then happened."""

from typing import Any

import numpy as np
import xarray as xr

from gridsel.analysis.data.grids import on_cells_of
from gridsel.analysis.data.timeline import origin, season_months
from gridsel.analysis.forecasting.scores import outcomes
from gridsel.analysis.selecting.models import CATEGORIES
from gridsel.errors import GridselError
from gridsel.geography import area_mean, cell_areas
from gridsel.months import Season


def verify(forecast: xr.Dataset, observations: xr.DataArray) -> xr.Dataset:
    """Score a forecast with its own stored thresholds and climatology. Nothing is fitted again.

    Args:
        forecast: From `forecast`, or from `open_result`.
        observations: From `seasonal`, holding the forecast's year.

    Returns:
        Maps of `observed`, `likeliest` and `category` (0 below, 1 normal, 2 above), `error`, `rps` and
        `prob_observed`; and over the area, `rpss`, `msss`, `hit_rate` and each interval's `coverage_<level>`.
    """
    if "prob_below" not in forecast or "target" not in forecast.attrs:
        raise GridselError("This is not a forecast of gridsel. Give the file forecast.nc.")
    forecast = forecast.compute()
    mean = forecast["mean"]
    observed = _observed(forecast, observations)
    fell = outcomes(observed, forecast["threshold_low"].values, forecast["threshold_high"].values)
    chances = np.stack([forecast[f"prob_{side}"].values for side in CATEGORIES])
    category = 1 + fell["above"] - fell["below"] + 0 * chances[0]
    rps = (chances[0] - fell["below"]) ** 2 + (chances[2] - fell["above"]) ** 2
    plain = sum((np.asarray(forecast.get(f"climate_{side}", 1 / 3)) - fell[side]) ** 2 for side in fell) + 0 * rps
    error = mean.values - observed
    if np.isnan(error).all():
        raise GridselError(f"{origin(observations)} has no value for {forecast.attrs['target']} at any forecast cell.")
    _refuse_other_scale(forecast, observed, origin(observations))
    area = cell_areas(mean)

    def over_area(values: np.ndarray) -> np.ndarray:
        return area_mean(np.ravel(values), area)

    given = np.take_along_axis(chances, np.nan_to_num(category).astype(int)[None], 0)[0] + 0 * category
    units = mean.attrs.get("units", "1")
    found = {
        "observed": (observed, "Observed", units),
        "category": (category, "Observed third: 0 lowest, 1 middle, 2 highest", "1"),
        "likeliest": (
            np.nan_to_num(chances).argmax(axis=0) + 0 * chances[0],
            "Third that was forecast as likeliest",
            "1",
        ),
        "error": (error, "Forecast mean less the observation", units),
        "rps": (rps, "Ranked probability score", "1"),
        "prob_observed": (given, "Probability given to the observed third", "1"),
        "rpss": (1 - over_area(rps) / over_area(plain), "Ranked probability skill score", "1"),
        "msss": (
            1 - over_area(error**2) / over_area((forecast["climatology"].values - observed) ** 2 + 0 * error),
            "Mean-square skill score",
            "1",
        ),
        "hit_rate": (
            over_area((given == chances.max(axis=0)) + 0 * given),
            "Share where the likeliest third came",
            "1",
        ),
    }
    for level in [str(name).removeprefix("lower_") for name in forecast if str(name).startswith("lower_")]:
        inside = (forecast[f"lower_{level}"].values <= observed) & (observed <= forecast[f"upper_{level}"].values)
        found[f"coverage_{level}"] = over_area(inside + 0 * error), f"Share inside the {level}% interval", "1"
    variables: dict[str, Any] = {
        name: (mean.dims if np.ndim(values) else (), values, {"long_name": meaning, "units": unit})
        for name, (values, meaning, unit) in found.items()
    }
    return xr.Dataset(variables, mean.coords, forecast.attrs)


def _refuse_other_scale(forecast: xr.Dataset, observed: np.ndarray, name: str) -> None:
    width = (forecast["threshold_high"] - forecast["threshold_low"]).values
    away = np.abs(observed - forecast["climatology"].values)[np.isfinite(observed) & (width > 0)]
    # The middle third is nearly one standard deviation wide, so this is no season that could happen.
    if len(away) > 2 and np.mean(away > 10 * width[np.isfinite(observed) & (width > 0)]) > 0.5:
        raise GridselError(
            f"{name} lies far outside the forecast's climatology. It has other units, or one of the two is an anomaly."
        )


def _observed(forecast: xr.Dataset, observations: xr.DataArray) -> np.ndarray:
    attrs, name = forecast.attrs, origin(observations)
    if "issued" in observations.coords:
        raise GridselError(f"{name} holds a model's forecasts, not observations.")
    if "year" not in observations.coords or attrs["year"] not in observations["year"]:
        raise GridselError(f"{name} does not hold all of {attrs['target']} yet.")
    observed = observations.sel(year=attrs["year"]) if "year" in observations.dims else observations
    months, units = season_months(observed), observed.attrs.get("units")
    if months and attrs["season"] and (season := str(Season.spanning(*map(int, months)))) != attrs["season"]:
        raise GridselError(f"The forecast is for {attrs['season']}, but the observations are of {season}.")
    if units and attrs["predictand_units"] and units != attrs["predictand_units"]:
        raise GridselError(f"The forecast is in {attrs['predictand_units']}, but {name} gives {units}.")
    if "station" in observed.indexes and "station" in forecast.indexes:
        observed = observed.reindex(station=forecast["station"].values)
    try:
        observed = on_cells_of(observed, forecast["mean"], None, name)
    except GridselError:
        raise GridselError(f"{name} is not on the forecast's grid or stations.") from None
    return observed.transpose(*forecast["mean"].dims).values.astype(float)
