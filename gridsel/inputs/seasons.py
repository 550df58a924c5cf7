"""From steps of any length, or a model's starts and leads, to one value a year."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gridsel.errors import GridselError, unknown, whole_number
from gridsel.inputs import timeline
from gridsel.inputs.amounts import amounts_per_value, with_hourly_amounts
from gridsel.inputs.ensembles import mean_of_models
from gridsel.inputs.leads import months_ahead, valid_steps
from gridsel.inputs.plans import Plan, plan_season, without_overlaps
from gridsel.inputs.reduction import Prepare, sum_seasons
from gridsel.inputs.steps import month_spacing, steps_of
from gridsel.inputs.timeline import month_numbers, origin
from gridsel.months import Season

HOWS = ("mean", "sum", "total", "count")


def seasonal(
    data: xr.DataArray | pd.Series,
    season: str | int | Season,
    how: str = "mean",
    *,
    above: float | None = None,
    below: float | None = None,
    issued: str | int | None = None,
    covers: str | int | Season | None = None,
    stamp: str = "start",
    max_missing_days: int = 0,
) -> xr.DataArray:
    """One value for each year's season, labelled by the year of its last month.

    A season is made only from steps that cover it. Dask-backed data stay lazy, and only the chunks that hold the
    season are read.

    Parameters
    ----------
    data : xarray.DataArray or pandas.Series
        With a `time` dimension; or `year`; or `start` and `lead`, for a model, whose members are averaged.
    season : str or int
        Consecutive months: "DJF", "Dec-Feb" or "Jul".
    how : {"mean", "sum", "total", "count"}, default "mean"
        The mean, weighted by days; the sum of the steps' amounts; the total of a rate; or a count of days.
    above, below : float, optional
        "count" takes the days whose value is at least `above`, and less than `below`.
    issued : str or int, optional
        The month in which a model started, where the data hold several that cover the season, or do not say.
        "observed" declares that members along `time` are no forecasts.
    covers : str or int, optional
        The months of one step, where steps are over a month apart and have no bounds.
    stamp : {"start", "middle", "end"}, default "start"
        Which day of a week, or of another run of days, its stamp is, where there are no bounds.
    max_missing_days : int, default 0
        The most days that a season may lack. They then count as the mean of its other days.

    Returns
    -------
    xarray.DataArray
        Along `year`, with `season_start` and `season_end`, by which predictors are paired.

    Examples
    --------
    >>> import gridsel
    >>> autumn = gridsel.seasonal(gridsel.open_index(gridsel.SAMPLE / "nino34.csv"), "SON")
    >>> str(autumn.sel(year=1997).season_end.values)[:10]
    '1997-11-30'
    """
    if isinstance(data, pd.Series):
        data = xr.DataArray(data.rename_axis("year" if data.index.dtype.kind in "iu" else "time"))
    if not isinstance(data, xr.DataArray):
        raise GridselError(f"seasonal takes a DataArray, not a {type(data).__name__}. Pick one variable.")
    season, how = Season.parse(season), str(how).lower()
    if how not in HOWS:
        raise unknown("how:", how, HOWS)
    if (how == "count") != (above is not None or below is not None):
        raise GridselError("how: count goes with a threshold, above or below, and a threshold with how: count.")
    tolerance = whole_number("max_missing_days", max_missing_days, 0)
    covered = None if covers is None else Season.parse(covers)

    ahead: int | None
    if {"start", "lead"} <= set(data.dims):
        data, ahead = valid_steps(data, season, issued)
    else:
        ahead = _months_ahead(data, season, issued)
    if "year" in data.dims and "time" not in data.dims:
        data, covered = _years_as_steps(data, covered or season), None
    data = along_time(data)
    data, steps = with_hourly_amounts(data, steps_of(data, season, covered, str(stamp).lower()), how)
    kept = without_overlaps(steps, season, origin(data))
    if len(kept) < data.sizes["time"]:
        data, steps = data.isel(time=kept), steps.take(kept)
    plan = plan_season(steps, season, tolerance, origin(data))

    weights, attrs = _weights(data, plan, how, above, below)
    prepare: Prepare = partial(_passes, above=above, below=below) if how == "count" else np.asarray
    values = data.transpose("time", ...).data
    sums = (
        _sum_around_gaps(values, plan, weights, prepare, tolerance)
        if tolerance
        else sum_seasons(values, plan, weights, prepare)
    )

    years = plan.years
    coords: dict[Any, Any] = {name: coord for name, coord in data.coords.items() if "time" not in coord.dims}
    coords |= {"year": years, **timeline.season_dates(season, years)}
    if ahead is not None:
        coords["issued"] = "year", timeline.first_days(season.start(0) + 12 * years - ahead)
    if how == "count":
        sums = sums.round()
        coords["trials"] = "year", plan.of_year(plan.season_days).astype(int)
    dims = "year", *(dim for dim in data.dims if dim != "time")
    result = xr.DataArray(sums, coords, dims, data.name, attrs | {"season": str(season), "how": how})
    if "member" in result.dims:
        result = result.mean("member", keep_attrs=True)
    return mean_of_models(result) if "model" in result.dims else result


def _months_ahead(data: xr.DataArray, season: Season, issued: str | int | None) -> int | None:
    """For data without starts and leads: how long before the season they were forecast, or None if observed."""
    if str(issued).strip().lower() == "observed":
        return None
    if issued is not None:
        return months_ahead(season, issued)
    dates = timeline.season_months(data)
    if "issued" in data.coords and dates:
        return int(dates[0][0] - month_numbers(data["issued"])[0])
    if "member" in data.dims:
        raise GridselError(
            f"{origin(data)} has ensemble members, but no forecast starts. If it is a forecast, set issued to the "
            "month in which the model started. If it is a reanalysis or observations, set issued: observed."
        )
    return None


def _years_as_steps(data: xr.DataArray, season: Season) -> xr.DataArray:
    """Along `time`. Without dates of their own, the values are taken to be of `season`."""
    if "year" not in data.indexes or not data.sizes["year"]:
        raise GridselError(f"{origin(data)} has no years along its dimension 'year'.")
    first = season.start(0) + 12 * data["year"].values.astype(int)
    first, last = timeline.season_months(data) or (first, first + season.length - 1)
    yearly = [name for name, coord in data.coords.items() if "year" in coord.dims]
    return data.drop_vars(yearly).rename(year="time").assign_coords(timeline.whole_months(first, last - first + 1))


def along_time(data: xr.DataArray) -> xr.DataArray:
    """The data along a sorted axis of dates named `time`."""
    dated = [dim for dim in data.dims if dim in data.coords and data[dim].dtype.kind == "M"]
    if "time" not in data.dims and len(dated) == 1:
        data = data.rename({dated[0]: "time"})
    if "time" not in data.indexes or not data.sizes["time"]:
        raise GridselError(f"{origin(data)} has no time steps. Its dimensions are: {', '.join(map(str, data.dims))}.")
    return timeline.in_order(data, "time")


def _weights(
    data: xr.DataArray, plan: Plan, how: str, above: float | None, below: float | None
) -> tuple[np.ndarray, dict[str, Any]]:
    """Each step's weight in its season, and the attributes of the result."""
    attrs = {key: value for key, value in data.attrs.items() if key != "GRIB_stepType"}
    days_with_values = plan.by_year(plan.days)[plan.year - plan.year[0]]
    if how == "mean":
        return plan.days / days_with_values, attrs
    # The days without a value of their own count as the others do.
    shares = plan.days / plan.lengths * np.round(plan.season_days / days_with_values, 12)
    if how == "count":
        if (plan.lengths != 1).any():
            raise GridselError(f"how: count needs one value a day, which {origin(data)} does not have.")
        limits = [f"{sign} {limit:g}" for sign, limit in (("≥", above), ("<", below)) if limit is not None]
        name = f"Days with {attrs.get('long_name', data.name)} {' and '.join(limits)} {attrs.get('units', '')}"
        return shares, {"units": "1", "long_name": name.strip(), "source_file": origin(data)}
    is_one_step = bool((plan.lengths == plan.season_days).all()) and month_spacing(data) != 1
    multiples, units = amounts_per_value(data, plan.lengths, is_one_step, how)
    if units:
        attrs["units"] = units
    return shares * multiples, attrs


def _passes(values: np.ndarray, above: float | None, below: float | None) -> np.ndarray:
    """1 for a day within the thresholds, 0 for one outside them, and NaN for a gap."""
    passes = np.ones(values.shape, bool)
    # Packing and single precision can put a value that is on a threshold a hair below it.
    if above is not None:
        passes &= values >= above - 1e-6 * abs(above)
    if below is not None:
        passes &= values < below - 1e-6 * abs(below)
    return np.where(np.isnan(values), np.nan, passes)


def _gaps_as_zero(values: np.ndarray, prepare: Prepare) -> np.ndarray:
    return np.nan_to_num(prepare(values))


def _sum_around_gaps(values: Any, plan: Plan, weights: np.ndarray, prepare: Prepare, tolerance: int) -> Any:
    """Each cell's sum, scaled up for its days without a value, where those are few enough."""
    per_year = (-1,) + (1,) * (values.ndim - 1)
    planned_days = plan.by_year(plan.days).reshape(per_year)
    absent_days = plan.of_year(plan.absent_days).reshape(per_year)
    present_days = sum_seasons(values, plan, plan.days, np.isfinite)
    is_enough = (planned_days - present_days + absent_days <= tolerance + 1e-6) & (present_days > 0)
    sums = sum_seasons(values, plan, weights, partial(_gaps_as_zero, prepare=prepare))
    return sums * planned_days / np.where(is_enough, present_days, np.nan)


def without_empty_ends(data: xr.DataArray, dim: str = "year") -> xr.DataArray:
    """Less the years at either end that are empty everywhere. Of lazy data, only years at the ends are read."""

    def has_values(place: int) -> bool:
        return bool(data.variable.isel({dim: place}).notnull().any().compute(scheduler="synchronous"))

    places = range(data.sizes[dim])
    first = next(filter(has_values, places), None)
    if first is None:
        return data
    last = next(filter(has_values, reversed(places)))
    return data.isel({dim: slice(first, last + 1)})
