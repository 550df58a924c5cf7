"""An issued forecast against what then happened."""

from typing import Any

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.geography import area_mean, cell_areas
from gridsel.inputs.grids import on_cells_of
from gridsel.inputs.timeline import origin, season_months
from gridsel.months import Season
from gridsel.results.migrations import upgraded
from gridsel.results.shading import Shading, probabilities, shading
from gridsel.verification.measures import Losses, Outcomes


def verify(forecast: xr.Dataset, observations: xr.DataArray) -> xr.Dataset:
    """Score a forecast with its own stored thresholds and climatology. Nothing is fitted again.

    Parameters
    ----------
    forecast : xarray.Dataset
        From `forecast`, `with_skill` or `open_result`.
    observations : xarray.DataArray
        From `seasonal`, holding the forecast's year.

    Returns
    -------
    xarray.Dataset
        Maps of `observed`, `likeliest` and `category` (0 below, 1 normal, 2 above), `coloured` (1 where the outlook
        showed its likeliest third), `error`, `rps` and `prob_observed`. Over the whole area: `rpss`, `msss`,
        `hit_rate` and each interval's `coverage_<level>`. Over the part that the outlook coloured:
        `coloured_share` and `coloured_hit_rate`.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> nino = gridsel.seasonal(gridsel.open_index(gridsel.SAMPLE / "nino34.csv"), "ASO")
    >>> checked = gridsel.verify(gridsel.forecast(sst, {"nino34": nino}, 2011), sst)
    >>> bool(checked.coloured_hit_rate > checked.hit_rate > 1 / 3)
    True
    """
    if "prob_below" not in forecast or "target" not in forecast.attrs:
        raise GridselError("This is not a forecast of gridsel. Give the file forecast.nc.")
    forecast = upgraded(forecast).compute()
    mean = forecast["mean"]
    observed = _observed(forecast, observations)
    error = mean.values - observed
    if np.isnan(error).all():
        raise GridselError(f"{origin(observations)} has no value for {forecast.attrs['target']} at any forecast cell.")
    _refuse_other_scale(forecast, observed, origin(observations))
    area = cell_areas(mean)

    def over_area(values: np.ndarray, where: np.ndarray | bool = True) -> np.ndarray:
        return area_mean(np.where(where, values, np.nan).ravel(), area)

    def skill(losses: Losses) -> np.ndarray:
        return 1 - over_area(losses.own) / over_area(losses.other)

    chances = probabilities(forecast)
    fell = Outcomes.of(observed, forecast["threshold_low"].values, forecast["threshold_high"].values, chances[0])
    category = 1 + fell.above - fell.below
    has_category = np.isfinite(category)
    rps = (chances[0] - fell.below) ** 2 + (chances[2] - fell.above) ** 2
    climate_rps = (forecast["climate_below"].values - fell.below) ** 2
    climate_rps += (forecast["climate_above"].values - fell.above) ** 2
    climate_error = forecast["climatology"].values - observed
    given = np.take_along_axis(chances, np.nan_to_num(category).astype(int)[None], 0)[0]
    # Categories that tie for the lead share the hit, so equal thirds score a third.
    top = chances.max(axis=0)
    leaders = np.isclose(chances, top).sum(axis=0)
    hits = np.isclose(given, top) / leaders.clip(1)
    is_coloured = shading(forecast) == Shading.COLOURED
    units = mean.attrs.get("units", "1")
    found = {
        "observed": (observed, "Observed", units),
        "category": (category, "Observed third: 0 lowest, 1 middle, 2 highest", "1"),
        "likeliest": (
            np.where(leaders == 1, chances.argmax(axis=0), np.nan),
            "Third that was forecast as likeliest",
            "1",
        ),
        "coloured": (
            np.where(np.isnan(top), np.nan, is_coloured),
            "1 where the outlook showed its likeliest third",
            "1",
        ),
        "error": (error, "Forecast mean less the observation", units),
        "rps": (rps, "Ranked probability score", "1"),
        "prob_observed": (np.where(has_category, given, np.nan), "Probability given to the observed third", "1"),
        "rpss": (skill(Losses.of(rps, climate_rps)), "Ranked probability skill score", "1"),
        "msss": (skill(Losses.of(error**2, climate_error**2)), "Mean-square skill score", "1"),
        "hit_rate": (over_area(hits, has_category), "Share where the likeliest third came, grey cells included", "1"),
        "coloured_share": (over_area(is_coloured, has_category), "Share that the outlook coloured", "1"),
        "coloured_hit_rate": (over_area(hits, has_category & is_coloured), "Share of that where its third came", "1"),
    }
    for level in [str(name).removeprefix("lower_") for name in forecast if str(name).startswith("lower_")]:
        inside = (forecast[f"lower_{level}"].values <= observed) & (observed <= forecast[f"upper_{level}"].values)
        found[f"coverage_{level}"] = over_area(inside, np.isfinite(error)), f"Share inside the {level}% interval", "1"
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
