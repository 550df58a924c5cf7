"""An issued forecast against what then happened."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.geography import area_mean, cell_areas, names_dim
from gridsel.inputs.grids import on_cells_of
from gridsel.inputs.timeline import origin, season_months
from gridsel.months import Season
from gridsel.results.kinds import Kind
from gridsel.results.migrations import upgraded
from gridsel.results.record import Record
from gridsel.results.schema import as_result, by_suffix
from gridsel.results.verdicts import FAVOURING, Verdict, climate_probabilities, probabilities, with_verdicts
from gridsel.verification.measures import Losses, Outcomes
from gridsel.verification.running import running_record

# The middle third is nearly one standard deviation wide, so a season this many such widths out could not happen.
_IMPOSSIBLE_WIDTHS = 10
# Of the base period's years, a third lie beyond each tercile. This many beyond one of them are of another climate.
_MOST_IN_ONE_THIRD = 0.9
_FEWEST_YEARS = 8


class NotYetObserved(GridselError):
    """The observations do not reach a forecast's season."""


def verify(
    forecast: xr.Dataset | Sequence[xr.Dataset], observations: xr.DataArray | Sequence[xr.DataArray]
) -> xr.Dataset:
    """Score a forecast, or many, with its own stored thresholds and climatology. Nothing is fitted again.

    Parameters
    ----------
    forecast : xarray.Dataset or list of them
        From `forecast`, `with_skill` or `open_result`. A list gives a running record.
    observations : xarray.DataArray or list of them
        From `seasonal`, holding the forecast's year. For forecasts of several seasons, one for each season.

    Returns
    -------
    xarray.Dataset
        Maps of `observed`, `likeliest` and `category` (0 below, 1 normal, 2 above), the forecast's `outlook`,
        `coloured` (1 where that favoured a third), `error`, `rps` and `prob_observed`. Over the whole area:
        `rpss`, `msss`, `hit_rate` and each interval's `coverage_<level>`. Over the part that the outlook coloured:
        `coloured_share` and `coloured_hit_rate`. A running record has no maps. It has `rpss`, `ignorance`,
        `hit_rate`, `reliability`, `roc_below`, `roc_above` and the curves of the last three; and each of those
        `_by_lead`, `_by_zone` and `_by_forecast`.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> nino = gridsel.seasonal(gridsel.open_index(gridsel.SAMPLE / "nino34.csv"), "ASO")
    >>> checked = gridsel.verify(gridsel.forecast(sst, {"nino34": nino}, 2011), sst)
    >>> bool(checked.coloured_hit_rate > checked.hit_rate > 1 / 3)
    True
    """
    forecasts = list(forecast) if isinstance(forecast, list | tuple) else [forecast]
    for one in forecasts:
        Record.of(one, Kind.FORECAST, "This is not a forecast of gridsel. Give the file forecast.nc.")
    seasons: list[Any] = list(observations) if isinstance(observations, list | tuple) else [observations]
    if not seasons or not all(isinstance(season, xr.DataArray) for season in seasons):
        raise GridselError("The observations must be what gridsel.seasonal gives, or a list of those.")
    if isinstance(forecast, list | tuple):
        return running_record([_verify_one(one, seasons) for one in forecast])
    return _verify_one(forecast, seasons)


def _verify_one(forecast: Any, seasons: list[xr.DataArray]) -> xr.Dataset:
    record = Record.of(forecast)
    observations = next((season for season in seasons if season.attrs.get("season") == record.season), seasons[0])
    forecast = upgraded(forecast).compute()
    mean = forecast["mean"]
    observed = _observed(forecast, record, observations)
    error = mean.values - observed
    if np.isnan(error).all() and np.isnan(forecast["prob_below"].values + observed).all():
        raise NotYetObserved(f"{origin(observations)} has no value for {record.target} at any forecast cell.")
    _refuse_other_scale(forecast, observed, origin(observations))
    _refuse_other_climate(forecast, observations)
    area = cell_areas(mean)

    def over_area(values: np.ndarray, where: np.ndarray | bool = True) -> np.ndarray:
        return area_mean(np.where(where, values, np.nan).ravel(), area)

    def skill(loss: np.ndarray, climate_loss: np.ndarray) -> np.ndarray:
        losses = Losses.of(loss, climate_loss)
        return 1 - over_area(losses.hindcast) / over_area(losses.reference)

    chances = probabilities(forecast)
    low = forecast["threshold_low"].values
    high = forecast["threshold_high"].values
    outcomes = Outcomes.of(observed, low, high, forecast["prob_below"].values)
    category = 1 + outcomes.above - outcomes.below
    has_category = np.isfinite(category)
    rps = _rps(forecast["prob_below"], forecast["prob_above"], outcomes)
    climate_rps = _rps(forecast["climate_below"], forecast["climate_above"], outcomes)
    observed_third = np.nan_to_num(category).astype(int)[None]
    of_observed = np.take_along_axis(chances, observed_third, axis=0)[0]
    by_climate = np.take_along_axis(climate_probabilities(forecast), observed_third, axis=0)[0]
    # Categories that tie for the lead share the hit, so equal thirds score a third.
    top_chance = chances.max(axis=0)
    leader_count = np.isclose(chances, top_chance).sum(axis=0)
    hits = np.where(np.isclose(of_observed, top_chance), 1 / leader_count.clip(1), 0)
    outlook = forecast["outlook"].values
    is_coloured = np.isin(outlook, FAVOURING)
    favoured_came = outlook - Verdict.BELOW == category

    maps = {
        "observed": observed,
        "category": category,
        "likeliest": np.where(leader_count == 1, chances.argmax(axis=0), np.nan),
        "coloured": np.where(np.isnan(top_chance), np.nan, is_coloured),
        "error": error,
        "rps": rps,
        "rps_climatology": climate_rps,
        "hit": np.where(has_category, hits, np.nan),
        "prob_below": chances[0],
        "prob_above": chances[2],
        "climate_observed": np.where(has_category, by_climate, np.nan),
        "prob_observed": np.where(has_category, of_observed, np.nan),
    }
    totals = {
        "rpss": skill(rps, climate_rps),
        "msss": skill(error**2, (forecast["climatology"].values - observed) ** 2),
        "hit_rate": over_area(hits, has_category),
        "coloured_share": over_area(is_coloured, has_category),
        "coloured_hit_rate": over_area(favoured_came, has_category & is_coloured),
    }
    lower_ends = by_suffix(forecast, "lower")
    for level, lower in lower_ends.items():
        is_inside = (lower.values <= observed) & (observed <= forecast[f"upper_{level}"].values)
        totals[f"coverage_{level}"] = over_area(is_inside, np.isfinite(error))
    variables = xr.Dataset({name: (mean.dims, values) for name, values in maps.items()}, mean.coords).assign(totals)
    levels = {level: level.replace("_", ".") for level in lower_ends}
    verification = as_result(variables, replace(record, kind=Kind.VERIFICATION), level=levels)
    return with_verdicts(verification, forecast["outlook"])


def _rps(prob_below: xr.DataArray, prob_above: xr.DataArray, outcomes: Outcomes) -> np.ndarray:
    """With three categories, the ranked probability score is the sum of the outer two's Brier scores."""
    return (prob_below.values - outcomes.below) ** 2 + (prob_above.values - outcomes.above) ** 2


def _refuse_other_scale(forecast: xr.Dataset, observed: np.ndarray, name: str) -> None:
    width = (forecast["threshold_high"] - forecast["threshold_low"]).values
    is_comparable = np.isfinite(observed) & (width > 0)
    distance = np.abs(observed - forecast["climatology"].values)
    is_impossible = distance[is_comparable] > _IMPOSSIBLE_WIDTHS * width[is_comparable]
    if len(is_impossible) > 2 and is_impossible.mean() > 0.5:
        raise GridselError(
            f"{name} lies far outside the forecast's climatology. It has other units, or one of the two is an anomaly."
        )


def _refuse_other_climate(forecast: xr.Dataset, observed: xr.DataArray) -> None:
    """Labels may be absent or wrong, but most of the base period's years cannot lie in one of its outer thirds."""
    period = Record.of(forecast).base_period
    if "year" not in observed.dims:
        return
    first, last = map(int, period.split("-"))
    past = on_forecast_cells(observed.sel(year=slice(first, last)), forecast["mean"])
    values = past.transpose("year", *forecast["mean"].dims).values
    low = forecast["threshold_low"].values
    high = forecast["threshold_high"].values
    year_counts = np.isfinite(values).sum(axis=0)
    # With a trend, a short part of the period could lie in one third.
    can_tell = (year_counts >= max(_FEWEST_YEARS, (last - first + 1) / 2)) & (high > low)
    in_one_third = np.maximum((values < low).sum(axis=0), (values > high).sum(axis=0))
    is_other = in_one_third[can_tell] >= _MOST_IN_ONE_THIRD * year_counts[can_tell]
    if can_tell.any() and is_other.mean() > 0.5:
        raise GridselError(
            f"{origin(observed)} lies outside the forecast's normal range in nearly every year of {period}, so it "
            "has another quantity, other units or a large bias. Give a later version of the predictand's own data."
        )


def _observed(forecast: xr.Dataset, record: Record, observations: xr.DataArray) -> np.ndarray:
    """The observations of the forecast's season, on its cells."""
    name = origin(observations)
    if "issued" in observations.coords:
        raise GridselError(f"{name} holds a model's forecasts, not observations.")
    if "year" not in observations.coords or record.year not in observations["year"]:
        raise NotYetObserved(f"{name} does not hold all of {record.target} yet.")
    observed = observations.sel(year=record.year) if "year" in observations.dims else observations
    months = season_months(observed)
    if months and record.season:
        season = str(Season.spanning(int(months.first), int(months.last)))
        if season != record.season:
            raise GridselError(f"The forecast is for {record.season}, but the observations are of {season}.")
    hows = {observed.attrs.get("how"), record.how}
    if "mean" in hows and hows & {"sum", "total"} and months and months.last > months.first:
        raise GridselError(f"The forecast is by how: {record.how}, but {name} is by how: {observed.attrs['how']}.")
    units = observed.attrs.get("units")
    if units and record.predictand_units and units != record.predictand_units:
        raise GridselError(f"The forecast is in {record.predictand_units}, but {name} gives {units}.")
    return on_forecast_cells(observed, forecast["mean"]).transpose(*forecast["mean"].dims).values.astype(float)


def on_forecast_cells(observed: xr.DataArray, cells: xr.DataArray) -> xr.DataArray:
    """A station or zone that the observations lack is missing."""
    name = origin(observed)
    dim = names_dim(cells)
    if dim and dim in observed.indexes:
        # CPT's format has underscores for spaces.
        by_plain_name = {"_".join(str(label).split()).casefold(): label for label in observed[dim].values}
        if not any("_".join(str(label).split()).casefold() in by_plain_name for label in cells[dim].values):
            raise GridselError(f"{name} has none of the forecast's {dim}s. If those are zones, give their polygons.")
        labels = [by_plain_name.get("_".join(str(label).split()).casefold(), label) for label in cells[dim].values]
        observed = observed.reindex({dim: labels}).assign_coords({dim: cells[dim].values})
    if "outline" in cells.coords and "outline" in observed.coords:
        is_redrawn = observed["outline"].notnull() & (observed["outline"] != cells["outline"])
        if is_redrawn.any():
            raise GridselError(f"The zones of {name} have other outlines than the forecast's.")
    try:
        return on_cells_of(observed, cells, "year", name)
    except GridselError:
        raise GridselError(f"{name} is not on the forecast's grid, stations or zones.") from None
