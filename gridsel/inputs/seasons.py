"""From steps of any length, or a model's starts and leads, to one value a year."""

import sys
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gridsel.errors import GridselError, unknown, whole_number
from gridsel.inputs import timeline
from gridsel.inputs.amounts import (
    IMPOSSIBLE_RATE,
    amounts_per_value,
    refuse_excess_of_rate,
    with_hourly_amounts,
    with_midnight_amounts,
)
from gridsel.inputs.ensembles import mean_of_models
from gridsel.inputs.factors import holds_words, prevailing_level
from gridsel.inputs.issues import as_known_by
from gridsel.inputs.leads import months_ahead, valid_steps
from gridsel.inputs.plans import Plan, plan_season, without_overlaps
from gridsel.inputs.reduction import Prepare, sum_seasons
from gridsel.inputs.steps import Steps, month_spacing, steps_of
from gridsel.inputs.timeline import month_numbers, origin
from gridsel.months import Season, parse_month
from gridsel.settings import DEFAULT_HOW, HOWS

# Packing and single precision can put a value that is on a threshold this much of it below.
_THRESHOLD_SLACK = 1e-6


def seasonal(
    data: xr.DataArray | pd.Series,
    season: str | int | Season,
    how: str = DEFAULT_HOW,
    *,
    above: float | None = None,
    below: float | None = None,
    issued: str | int | None = None,
    covers: str | int | Season | None = None,
    stamp: str | None = None,
    max_missing_days: int = 0,
    known_by: str | None = None,
) -> xr.DataArray:
    """Reduce data to one value for each year's season, labelled by the year of its last month.

    A season is made only from steps that cover it. Dask-backed data stay lazy, and only the chunks that hold the
    season are read.

    Parameters
    ----------
    data : xarray.DataArray or pandas.Series
        With a `time` dimension; or `year`; or `start` and `lead`, for a model, whose members are averaged.
        A series of words gives each season the word of most of its days, or none if two tie.
    season : str or int
        Consecutive months: "DJF", "Dec-Feb" or "Jul".
    how : {"mean", "sum", "total", "count"}, default "mean"
        The mean, weighted by days; the sum of the steps' amounts; the total of a rate; or a count of days.
    above : float, optional
        "count" takes the days whose value is at least this.
    below : float, optional
        "count" takes the days whose value is less than this.
    issued : str or int, default None
        The month in which a model started, where the data hold several that cover the season, or do not say.
        "observed" declares that members along `time` are no forecasts.
    covers : str or int, default None
        The months of one step, where steps are over a month apart and have no bounds.
    stamp : {"start", "middle", "end"}, default None
        Which day of a week, or of another run of days, its stamp is, where there are no bounds. By default, the first.
        ECMWF's daily accumulations at midnight need it: "end" if each is of the day before.
    max_missing_days : int, default 0
        The most days that a season may lack. They then count as the mean of its other days.
    known_by : str, default None
        An issue date, such as "2023-09". It keeps the seasons that had ended when that month began, or a model's runs
        up to that month. A predictand is then forecast for its next season, and in every year takes only predictors
        that were known as many months ahead.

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
    >>> round(float(autumn.sel(year=1997)), 2)
    2.33
    """
    data = _as_data_array(data)
    season = Season.parse(season)
    how = str(how).lower()
    if holds_words(data):
        if how != "mean":
            raise GridselError(f"{origin(data)} holds words, so it takes no how: {how}.")
        steps_options: dict[str, Any] = {"issued": issued, "covers": covers, "stamp": stamp, "known_by": known_by}
        return prevailing_level(
            data, partial(seasonal, season=season, max_missing_days=max_missing_days, **steps_options)
        )
    if how not in HOWS:
        raise unknown("how:", how, HOWS)
    has_threshold = above is not None or below is not None
    if has_threshold != (how == "count"):
        raise GridselError("how: count goes with a threshold, above or below, and a threshold with how: count.")
    max_missing_days = whole_number("max_missing_days", max_missing_days, 0)
    covers = None if covers is None else Season.parse(covers)

    lead: int | None
    if "start" in data.dims and "lead" in data.dims:
        data, lead = valid_steps(data, season, issued)
    else:
        lead = _months_ahead(data, season, issued)
    data, steps = _usable_steps(data, season, how, covers, None if stamp is None else str(stamp).lower())
    plan = plan_season(steps, season, max_missing_days, origin(data))

    # A model's values only predict, so their scale does not matter.
    if how == "total" and lead is None and np.median(plan.lengths) > 31:
        refuse_excess_of_rate(data, IMPOSSIBLE_RATE)
    weights, attrs = _weights_and_attrs(data, plan, how, above, below)
    prepare: Prepare = partial(_is_within_thresholds, above=above, below=below) if how == "count" else np.asarray
    values = data.transpose("time", ...).data
    if max_missing_days:
        sums = _sum_around_gaps(values, plan, weights, prepare, max_missing_days)
    else:
        sums = sum_seasons(values, plan, weights, prepare)

    coords = _yearly_coords(data, plan, season, lead)
    if how == "count":
        sums = sums.round()
        coords["trials"] = "year", plan.one_by_year(plan.season_days).astype(int)
    other_dims = [dim for dim in data.dims if dim != "time"]
    attrs |= {"season": str(season), "how": how}
    result = xr.DataArray(sums, coords, dims=("year", *other_dims), attrs=attrs)
    # Given no name, the constructor would take that of a lazy array's task.
    result.name = data.name
    if known_by is not None:
        result = as_known_by(result, parse_month(known_by))
    if "member" in result.dims:
        result = result.mean("member", keep_attrs=True)
    if "model" in result.dims:
        result = mean_of_models(result)
    return result


def _as_data_array(data: xr.DataArray | pd.Series) -> xr.DataArray:
    if isinstance(data, pd.Series):
        dim = "year" if data.index.dtype.kind in "iu" else "time"
        return xr.DataArray(data.rename_axis(dim))
    if not isinstance(data, xr.DataArray):
        raise GridselError(f"seasonal takes a DataArray, not a {type(data).__name__}. Pick one variable.")
    return data


def _usable_steps(
    data: xr.DataArray, season: Season, how: str, covers: Season | None, stamp: str | None
) -> tuple[xr.DataArray, Steps]:
    """Put the data along `time`, in steps that do not overlap, and return those steps too."""
    if "year" in data.dims and "time" not in data.dims:
        data = _years_as_steps(data, covers or season)
        # Each step now states its own length.
        covers = None
    data = along_time(data)
    steps = steps_of(data, season, covers, stamp or "start")
    steps = with_midnight_amounts(data, steps, stamp)
    data, steps = with_hourly_amounts(data, steps, how)
    kept = without_overlaps(steps, season, origin(data))
    if len(kept) < data.sizes["time"]:
        return data.isel(time=kept), steps.take(kept)
    return data, steps


def _yearly_coords(data: xr.DataArray, plan: Plan, season: Season, lead: int | None) -> dict[Any, Any]:
    coords: dict[Any, Any] = {name: coord for name, coord in data.coords.items() if "time" not in coord.dims}
    coords["year"] = plan.years
    coords |= timeline.season_dates(season, plan.years)
    if lead is not None:
        first_months = season.start(0) + 12 * plan.years
        coords["issued"] = "year", timeline.first_days(first_months - lead)
    return coords


def _months_ahead(data: xr.DataArray, season: Season, issued: str | int | None) -> int | None:
    """Say how long before the season data without starts and leads were forecast. Observations give None."""
    if str(issued).strip().lower() == "observed":
        return None
    if issued is not None:
        return months_ahead(season, issued)
    months = timeline.season_months(data)
    if "issued" in data.coords and months:
        return int(months.first[0] - month_numbers(data["issued"])[0])
    if "member" in data.dims:
        raise GridselError(
            f"{origin(data)} has ensemble members, but no forecast starts. If it is a forecast, set issued to the "
            "month in which the model started. If it is a reanalysis or observations, set issued: observed."
        )
    return None


def _years_as_steps(data: xr.DataArray, season: Season) -> xr.DataArray:
    """Put yearly values along `time`. Without dates of their own, they are taken to be of `season`."""
    if "year" not in data.indexes or not data.sizes["year"]:
        raise GridselError(f"{origin(data)} has no years along its dimension 'year'.")
    first_months = season.start(0) + 12 * data["year"].values.astype(int)
    months = timeline.season_months(data)
    if months is None:
        months = timeline.SeasonMonths(first_months, first_months + season.length - 1)
    time_coords = timeline.whole_months(months.first, months.last - months.first + 1)
    yearly_coords = [name for name, coord in data.coords.items() if "year" in coord.dims]
    return data.drop_vars(yearly_coords).rename(year="time").assign_coords(time_coords)


def along_time(data: xr.DataArray) -> xr.DataArray:
    """Put the data along a sorted axis of dates named `time`."""
    dated_dims = [dim for dim in data.dims if dim in data.coords and data[dim].dtype.kind == "M"]
    if "time" not in data.dims and len(dated_dims) == 1:
        data = data.rename({dated_dims[0]: "time"})
    if "time" not in data.indexes or not data.sizes["time"]:
        raise GridselError(f"{origin(data)} has no time steps. Its dimensions are: {', '.join(map(str, data.dims))}.")
    return timeline.in_order(data, "time")


def _weights_and_attrs(
    data: xr.DataArray, plan: Plan, how: str, above: float | None, below: float | None
) -> tuple[np.ndarray, dict[str, Any]]:
    """Return each step's weight in its season, and the attributes of the result."""
    attrs = {key: value for key, value in data.attrs.items() if key not in ("GRIB_stepType", "cell_methods")}
    days_with_values = plan.sum_by_year(plan.days)[plan.rows]
    if how == "mean":
        return plan.days / days_with_values, attrs
    share_in_season = plan.days / plan.lengths
    # The days without a value of their own count as the others do.
    scale_to_season = np.round(plan.season_days / days_with_values, 12)
    weights = share_in_season * scale_to_season
    if how == "count":
        if (plan.lengths != 1).any():
            raise GridselError(f"how: count needs one value a day, which {origin(data)} does not have.")
        return weights, _attrs_of_count(data, above, below)
    is_one_step = bool((plan.lengths == plan.season_days).all()) and month_spacing(data) != 1
    multiples, units = amounts_per_value(data, plan.lengths, is_one_step, how)
    if units:
        attrs["units"] = units
    return weights * multiples, attrs


def _attrs_of_count(data: xr.DataArray, above: float | None, below: float | None) -> dict[str, Any]:
    conditions = []
    if above is not None:
        conditions.append(f"≥ {above:g}")
    if below is not None:
        conditions.append(f"< {below:g}")
    quantity = data.attrs.get("long_name", data.name)
    long_name = f"Days with {quantity} {' and '.join(conditions)} {data.attrs.get('units', '')}"
    return {"units": "1", "long_name": long_name.strip(), "source_file": origin(data)}


def _is_within_thresholds(values: np.ndarray, above: float | None, below: float | None) -> np.ndarray:
    """Give 1 for a day within the thresholds, 0 for one outside them, and NaN for a gap."""
    is_within = np.ones(values.shape, bool)
    if above is not None:
        is_within &= values >= above - _THRESHOLD_SLACK * abs(above)
    if below is not None:
        is_within &= values < below - _THRESHOLD_SLACK * abs(below)
    return np.where(np.isnan(values), np.nan, is_within)


def _gaps_as_zero(values: np.ndarray, prepare: Prepare) -> np.ndarray:
    return np.nan_to_num(prepare(values))


def _sum_around_gaps(values: Any, plan: Plan, weights: np.ndarray, prepare: Prepare, max_missing_days: int) -> Any:
    """Scale up each cell's sum for its days without a value, where those are few enough. Elsewhere it is NaN."""
    cell_axes = tuple(range(1, values.ndim))
    planned_days = np.expand_dims(plan.sum_by_year(plan.days), cell_axes)
    days_without_steps = np.expand_dims(plan.one_by_year(plan.absent_days), cell_axes)
    present_days = sum_seasons(values, plan, plan.days, np.isfinite)
    missing_days = planned_days - present_days + days_without_steps
    # Hours do not add up to whole days exactly.
    has_enough_days = (missing_days <= max_missing_days + 1e-6) & (present_days > 0)
    sums = sum_seasons(values, plan, weights, partial(_gaps_as_zero, prepare=prepare))
    return sums * planned_days / np.where(has_enough_days, present_days, np.nan)


def _is_on_cluster(values: Any) -> bool:
    distributed = sys.modules.get("distributed")
    return bool(distributed and distributed.futures_of(values))


def without_empty_ends(data: xr.DataArray, dim: str = "year") -> xr.DataArray:
    """Drop the years at either end that are empty everywhere. Of lazy data, only years at the ends are read."""

    def has_values(place: int) -> bool:
        year = data.variable.isel({dim: place})
        # So small a read is no job for the user's scheduler, unless a cluster holds the values.
        return bool(year.notnull().any().compute(scheduler=None if _is_on_cluster(year.data) else "synchronous"))

    places = range(data.sizes[dim])
    first = next((place for place in places if has_values(place)), None)
    if first is None:
        return data
    last = next(place for place in reversed(places) if has_values(place))
    return data.isel({dim: slice(first, last + 1)})
