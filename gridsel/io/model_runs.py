"""From the many ways in which centres lay out their forecasts in time, to starts and leads in whole months.

Each *record* of a file is one start with one lead. Every layout is first reduced to each record's start, the month
that the centre files that start under, and the first month that the record is valid for.
"""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.inputs.timeline import first_days, month_numbers
from gridsel.io.times import decode_time

# By the first three letters of the unit, so "nan" is nanoseconds.
_HOURS_IN_UNIT = {
    "day": 24,
    "hou": 1,
    "h": 1,
    "hr": 1,
    "min": 1 / 60,
    "sec": 1 / 3600,
    "s": 1 / 3600,
    "nan": 1 / 3.6e12,
}
_DAYS_IN_MONTH = 30.4
# A forecast that is dated by its release, or by the middle of its month, has no later day than this.
_MIDDLE_DAY = 16
# A reanalysis is made of forecasts up to this many hours long.
_LONGEST_ANALYSIS = 48
_NO_MONTH = -1
_NO_RECORD = -1
# In months. A single run that is longer is a simulation, though it may record when it began.
_LONGEST_FORECAST = 24


class _Records(NamedTuple):
    """When each record is. The arrays broadcast against each other, along the file's own dimensions."""

    start: xr.DataArray  # dates
    issued: xr.DataArray  # month numbers
    valid: xr.DataArray  # month numbers, or _NO_MONTH for a combination that holds nothing
    months: int = 1  # that each one covers


def is_model_run(dataset: xr.Dataset, roles: dict[str, Hashable], field: xr.Variable) -> bool:
    """Tell whether a field's axes are those of forecasts."""
    if "start" in roles:
        return "lead" in roles or "time" in roles or roles["start"] in field.dims
    return "lead" in roles and roles["lead"] in field.dims and "time" in roles


def along_start_and_lead(
    data: xr.DataArray, dataset: xr.Dataset, roles: dict[str, Hashable], first_lead: int | None
) -> xr.DataArray:
    """Replace the file's own dimensions of time by `start` and `lead`.

    The short forecasts of a reanalysis, and a single long simulation, come back along `time` instead.
    """
    start_name = roles["start"] if "start" in roles else roles["time"]
    start = _dates(dataset, start_name, data)
    has_axis_of_valid_times = "start" in roles and roles.get("time") in data.dims
    if "lead" in roles and not has_axis_of_valid_times:
        return _from_leads(data, start, dataset[roles["lead"]], first_lead)
    if "time" in roles:
        return _from_valid_times(data, start, dataset, roles["time"])
    raise GridselError(f"it has forecast starts ('{start_name}') but no lead, so their target months are unknown")


def _from_leads(
    data: xr.DataArray, start: xr.DataArray, file_lead: xr.DataArray, first_lead: int | None
) -> xr.DataArray:
    """Arrange a file with leads along `start` and `lead` in months or, if it is a reanalysis, along `time`."""
    lead = _along_data_dims(file_lead, file_lead.values.astype(float), data)
    hours_in_unit = _hours_in_unit(file_lead)
    if hours_in_unit is None:
        # A month is no fixed number of hours.
        return _gathered(data, _records_by_months(start, lead, file_lead, first_lead))
    hours = hours_in_unit * lead
    step = xr.DataArray(np.round(3600 * hours.values).astype("timedelta64[s]"), dims=hours.dims)
    if hours.max() <= _LONGEST_ANALYSIS:
        return _along_time(data, start + step)
    return _gathered(data, _records_by_steps(start, step))


def _from_valid_times(data: xr.DataArray, start: xr.DataArray, dataset: xr.Dataset, time: Hashable) -> xr.DataArray:
    valid = _dates(dataset, time, data)
    valid_months = _months(valid)
    issued = _months(start)
    is_single_run = start.ndim == 0 and valid.size > 1
    if is_single_run:
        is_forecast = np.ptp(valid_months.values) < _LONGEST_FORECAST
    else:
        is_forecast = (valid_months != issued).any() or valid.dims != start.dims
    if not is_forecast:
        return _along_time(data, valid)
    if len(np.unique(valid)) > len(np.unique(valid_months)):
        raise _not_monthly()
    months_covered = 1
    coords = decode_time(dataset, time)
    if "days" in coords:
        _, days = coords["days"]
        months_covered = round(np.median(days) / _DAYS_IN_MONTH)
    return _gathered(data, _Records(start, issued, valid_months, months_covered))


def _not_monthly() -> GridselError:
    return GridselError("its forecasts are not monthly means. Download those, or average each month first")


def _along_data_dims(variable: xr.DataArray, values: np.ndarray, data: xr.DataArray) -> xr.DataArray:
    """Lay the values along the variable's dimension, or make them a scalar if the data lack that."""
    dims = [dim for dim in variable.dims if dim in data.dims]
    shape = [data.sizes[dim] for dim in dims]
    return xr.DataArray(np.reshape(values, shape), dims=dims)


def _dates(dataset: xr.Dataset, name: Hashable, data: xr.DataArray) -> xr.DataArray:
    decoded = decode_time(dataset, name)
    if "time" not in decoded:
        raise GridselError(f"its forecast times, '{name}', are plain years, and need a month too")
    return _along_data_dims(dataset[name], decoded["time"], data)


def _months(dates: xr.DataArray) -> xr.DataArray:
    return xr.DataArray(month_numbers(dates), dims=dates.dims)


def _hours_in_unit(lead: xr.DataArray) -> float | None:
    """Return None for a lead that counts months."""
    units = str(lead.attrs.get("units", "months")).lower()
    if units.startswith(("mon", "1")):
        return None
    if units[:3] not in _HOURS_IN_UNIT:
        raise GridselError(f"its lead, '{lead.name}', is in {units}, and not in months, days or hours")
    return _HOURS_IN_UNIT[units[:3]]


def _first_whole_month(start: xr.DataArray) -> xr.DataArray:
    """Copernicus files the members that start during a month under the next."""
    month = _months(start)
    return xr.where(start.dt.day > 1, month + 1, month)


def _month_filed_under(start: xr.DataArray) -> xr.DataArray:
    """Find the month that is forecastMonth 1. Only a lagged ensemble, with several starts a month, is filed ahead."""
    first_whole_month = _first_whole_month(start)
    _, places = np.unique(start, return_index=True)
    _, starts_by_month = np.unique(first_whole_month.values.ravel()[places], return_counts=True)
    if np.median(starts_by_month) > 1:
        return first_whole_month
    last_day = int(start.dt.day.max())
    if last_day > _MIDDLE_DAY:
        raise GridselError(
            f"it has a start on day {last_day} of a month, so its lead 1 may be that month or the next. Set "
            "first_lead to 1 for that month, or to 0 for the next"
        )
    return _months(start)


def _records_by_months(
    start: xr.DataArray, lead: xr.DataArray, file_lead: xr.DataArray, first_lead: int | None
) -> _Records:
    """Date the records from leads in months. `first_lead` is the lead of the start month itself."""
    # IRI gives the lead to the middle of a forecast, and its length as pointwidth.
    pointwidth = round(float(file_lead.attrs.get("pointwidth", 0)))
    months_covered = max(pointwidth, 1)
    lead_of_first_month = np.floor(lead - (months_covered - 1) / 2).astype(int)
    issued = _months(start)
    if first_lead is None:
        marks_middles = pointwidth or (lead % 1 == 0.5).all()
        if marks_middles or lead.min() == 0:
            first_lead = 0
        elif "month" in str(file_lead.name).lower():
            # This is Copernicus's forecastMonth or leadtime_month.
            first_lead = 1
            issued = _month_filed_under(start)
        else:
            raise GridselError(
                f"its leads begin at {float(lead.min()):g}, and centres differ on what lead 1 means. Set first_lead "
                "to the number that it gives the start month itself, 0 or 1"
            )
    return _Records(start, issued, issued + lead_of_first_month - first_lead, months_covered)


def _records_by_steps(start: xr.DataArray, step: xr.DataArray) -> _Records:
    """In GRIB, a monthly mean's step is the time to the month's end, so each start uses only some of the steps."""
    if start.dtype.kind != "M":
        raise GridselError("its leads are in days or hours, which is read only in the standard calendar")
    end = start + step
    ends_a_month = end.dt.day == 1
    if not ends_a_month.any(start.dims).all():
        raise _not_monthly()
    # No month ends at the start, so if there is a step of zero, the steps mark the months' beginnings.
    marks_beginnings = (step == np.timedelta64(0, "s")).any()
    valid = _months(end) if marks_beginnings else _months(end) - 1
    return _Records(start, _first_whole_month(start), valid.where(ends_a_month, _NO_MONTH))


def _rearranged(
    data: xr.DataArray, old_dims: tuple[Hashable, ...], places: np.ndarray, new_dims: list[str]
) -> xr.DataArray:
    """Flatten `old_dims` into a run of records, and lay those at `places`, in that shape, along `new_dims`."""
    other_dims = [dim for dim in data.dims if dim not in old_dims]
    other_shape = [data.sizes[dim] for dim in other_dims]
    records = data.transpose(*old_dims, *other_dims).data.reshape(-1, *other_shape)
    is_in_order = np.array_equal(places.ravel(), np.arange(len(records)))
    if not is_in_order:
        records = records[places.ravel()]
    values = records.reshape(*places.shape, *other_shape)
    coords = {name: coord for name, coord in data.coords.items() if set(coord.dims).isdisjoint(old_dims)}
    return xr.DataArray(values, coords, dims=(*new_dims, *other_dims), name=data.name, attrs=data.attrs)


def _along_time(data: xr.DataArray, valid: xr.DataArray) -> xr.DataArray:
    stamps = valid.values.ravel()
    return _rearranged(data, valid.dims, np.arange(len(stamps)), ["time"]).assign_coords(time=stamps)


def _gathered(data: xr.DataArray, records: _Records) -> xr.DataArray:
    """Lay the records along `start` and `lead`. The several starts of one month, a lagged ensemble, become members."""
    start, issued, valid = xr.broadcast(records.start, records.issued, records.valid)
    used = np.flatnonzero((valid != _NO_MONTH) & (valid >= issued))
    if not len(used):
        raise GridselError("none of its forecasts is for a month from its start on")
    start_months, month_of_record = np.unique(issued.values.ravel()[used], return_inverse=True)
    leads, lead_of_record = np.unique((valid - issued).values.ravel()[used], return_inverse=True)
    lag_of_record = _lags(start.values.ravel()[used], month_of_record)

    places = np.full((len(start_months), len(leads), lag_of_record.max() + 1), _NO_RECORD)
    places[month_of_record, lead_of_record, lag_of_record] = used
    has_record = places != _NO_RECORD
    if has_record.sum() < len(used):
        raise GridselError("it has the same start and lead twice")
    result = _rearranged(data, start.dims, places.clip(0), ["start", "lead", "lag"])
    if not has_record.all():
        result = result.where(xr.Variable(("start", "lead", "lag"), has_record))

    coords: dict[Any, Any] = {"start": first_days(start_months), "lead": leads, "months": records.months}
    if result.sizes["lag"] == 1:
        return result.squeeze("lag").assign_coords(coords)
    member_dims = ("lag", "member") if "member" in result.dims else ("lag",)
    member_count = np.prod([result.sizes[dim] for dim in member_dims])
    result = _rearranged(result, member_dims, np.arange(member_count), ["member"])
    return result.assign_coords(coords).transpose("start", "lead", ...)


def _lags(starts: np.ndarray, month_of_record: np.ndarray) -> np.ndarray:
    """Number each record's start among the starts of its month, from 0 for the earliest."""
    _, rank = np.unique(starts, return_inverse=True)
    earliest_rank = np.full(month_of_record.max() + 1, len(starts))
    np.minimum.at(earliest_rank, month_of_record, rank)
    return rank - earliest_rank[month_of_record]
