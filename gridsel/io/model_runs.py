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

_HOURS = {"day": 24, "hou": 1, "h": 1, "hr": 1, "min": 1 / 60, "sec": 1 / 3600, "s": 1 / 3600, "nan": 1 / 3.6e12}
# A reanalysis is made of forecasts up to this many hours long.
_LONGEST_ANALYSIS = 48
_NO_MONTH = -1
# In months. A single run that is longer is a simulation, though it may record when it began.
_LONGEST_FORECAST = 24


class _Records(NamedTuple):
    """The arrays broadcast along the file's own dimensions."""

    start: xr.DataArray  # dates
    issued: xr.DataArray  # month numbers
    valid: xr.DataArray  # month numbers, or _NO_MONTH for a combination that holds nothing
    months: int = 1  # that each one covers


def is_model_run(dataset: xr.Dataset, roles: dict[str, Hashable], field: xr.Variable) -> bool:
    if "start" in roles:
        return "lead" in roles or "time" in roles or roles["start"] in field.dims
    return "lead" in roles and roles["lead"] in field.dims and "time" in roles


def along_start_and_lead(
    data: xr.DataArray, dataset: xr.Dataset, roles: dict[str, Hashable], first_lead: int | None
) -> xr.DataArray:
    """`data` has the file's own dimensions of time. The short forecasts of a reanalysis come back along `time`."""
    start = _dates(dataset, roles.get("start", roles.get("time")), data)
    issued = _months(start)
    has_valid_axis = "start" in roles and roles.get("time") in data.dims
    if "lead" in roles and not has_valid_axis:
        lead = _along(dataset[roles["lead"]], dataset[roles["lead"]].values.astype(float), data)
        hours = _hours(dataset[roles["lead"]])
        if hours is None:
            records = _by_leads(start, lead, dataset[roles["lead"]], first_lead)
        elif hours * lead.max() <= _LONGEST_ANALYSIS:
            return _as_analysis(data, start + _as_time(hours * lead))
        else:
            records = _by_steps(start, _as_time(hours * lead))
    elif "time" in roles:
        steps = decode_time(dataset, roles["time"])
        valid = _dates(dataset, roles["time"], data)
        is_lone_start = not start.ndim and valid.size > 1
        if is_lone_start and np.ptp(_months(valid).values) >= _LONGEST_FORECAST:
            return _as_analysis(data, valid)
        if not is_lone_start and (_months(valid) == issued).all() and valid.dims == start.dims:
            return _as_analysis(data, valid)
        if len(np.unique(valid)) > len(np.unique(_months(valid))):
            raise _not_monthly()
        months = round(np.median(steps["days"][1]) / 30.4) if "days" in steps else 1
        records = _Records(start, issued, _months(valid), months)
    else:
        raise GridselError(
            f"it has forecast starts ('{roles['start']}') but no lead, so their target months are unknown"
        )
    return _gathered(data, records)


def _not_monthly() -> GridselError:
    return GridselError("its forecasts are not monthly means. Download those, or average each month first")


def _along(variable: xr.DataArray, values: np.ndarray, data: xr.DataArray) -> xr.DataArray:
    """The values along the variable's dimension, or as a scalar if the data lack that."""
    dims = [dim for dim in variable.dims if dim in data.dims]
    return xr.DataArray(np.reshape(values, [data.sizes[dim] for dim in dims]), dims=dims)


def _dates(dataset: xr.Dataset, name: Hashable, data: xr.DataArray) -> xr.DataArray:
    decoded = decode_time(dataset, name)
    if "time" not in decoded:
        raise GridselError(f"its forecast times, '{name}', are plain years, and need a month too")
    return _along(dataset[name], decoded["time"], data)


def _months(dates: xr.DataArray) -> xr.DataArray:
    return xr.DataArray(month_numbers(dates), dims=dates.dims)


def _as_time(hours: xr.DataArray) -> xr.DataArray:
    return xr.DataArray(np.round(3600 * hours.values).astype("timedelta64[s]"), dims=hours.dims)


def _hours(lead: xr.DataArray) -> float | None:
    """In one unit of the lead; or None for months."""
    units = str(lead.attrs.get("units", "months")).lower()
    if units.startswith(("mon", "1")):
        return None
    if units[:3] not in _HOURS:
        raise GridselError(f"its lead, '{lead.name}', is in {units}, and not in months, days or hours")
    return _HOURS[units[:3]]


def _first_whole_month(start: xr.DataArray) -> xr.DataArray:
    """Copernicus files the members that start during a month under the next."""
    return _months(start) + xr.where(start.dt.day > 1, 1, 0)


def _by_leads(start: xr.DataArray, lead: xr.DataArray, variable: xr.DataArray, first_lead: int | None) -> _Records:
    width = round(float(variable.attrs.get("pointwidth", 0)))
    months = max(width, 1)
    whole = np.floor(lead - (months - 1) / 2).astype(int)
    issued = _months(start)
    if first_lead is None and (width or (lead % 1 == 0.5).all() or lead.min() == 0):
        first_lead = 0
    elif first_lead is None and "month" in str(variable.name).lower():
        first_lead = 1
        issued = _first_whole_month(start)
    elif first_lead is None:
        raise GridselError(
            f"its leads begin at {float(lead.min()):g}, and centres differ on what lead 1 means. Set first_lead to "
            "the number that it gives the start month itself, 0 or 1"
        )
    return _Records(start, issued, issued + whole - first_lead, months)


def _by_steps(start: xr.DataArray, step: xr.DataArray) -> _Records:
    """In GRIB, a monthly mean's step is the time to the month's end, so each start uses only some of the steps."""
    if start.dtype.kind != "M":
        raise GridselError("its leads are in days or hours, which is read only in the standard calendar")
    end = start + step
    ends_a_month = end.dt.day == 1
    if not ends_a_month.any(start.dims).all():
        raise _not_monthly()
    # No month ends at the start, so with a step of zero they mark the months' beginnings.
    valid = _months(end) if (step == np.timedelta64(0)).any() else _months(end) - 1
    return _Records(start, _first_whole_month(start), valid.where(ends_a_month, _NO_MONTH))


def _pick(data: xr.DataArray, dims: tuple[Hashable, ...], places: np.ndarray, new_dims: list[str]) -> xr.DataArray:
    """The records at flat `places` among the dimensions `dims`, laid along `new_dims`."""
    others = [dim for dim in data.dims if dim not in dims]
    values = data.transpose(*dims, *others).data
    records = values.reshape(-1, *values.shape[len(dims) :])
    if not np.array_equal(places.ravel(), np.arange(len(records))):
        records = records[places.ravel()]
    coords = {name: coord for name, coord in data.coords.items() if not set(coord.dims) & set(dims)}
    picked = records.reshape(*places.shape, *records.shape[1:])
    return xr.DataArray(picked, coords, (*new_dims, *others), data.name, data.attrs)


def _as_analysis(data: xr.DataArray, valid: xr.DataArray) -> xr.DataArray:
    stamps = valid.values.ravel()
    return _pick(data, valid.dims, np.arange(len(stamps)), ["time"]).assign_coords(time=stamps)


def _gathered(data: xr.DataArray, records: _Records) -> xr.DataArray:
    """Along `start`, `lead` and `member`. The several starts of one month, a lagged ensemble, become its members."""
    start, issued, valid = xr.broadcast(records.start, records.issued, records.valid)
    used = np.flatnonzero((valid != _NO_MONTH) & (valid >= issued))
    if not len(used):
        raise GridselError("none of its forecasts is for a month from its start on")
    months, row = np.unique(issued.values.ravel()[used], return_inverse=True)
    leads, column = np.unique((valid - issued).values.ravel()[used], return_inverse=True)
    start_rank = np.unique(start.values.ravel()[used], return_inverse=True)[1]
    earliest = np.full(len(months), len(used))
    np.minimum.at(earliest, row, start_rank)
    lag = start_rank - earliest[row]
    places = np.full((len(months), len(leads), lag.max() + 1), -1)
    places[row, column, lag] = used
    if (places >= 0).sum() < len(used):
        raise GridselError("it has the same start and lead twice")
    result = _pick(data, start.dims, places.clip(0), ["start", "lead", "lag"])
    if (places < 0).any():
        result = result.where(xr.Variable(("start", "lead", "lag"), places >= 0))
    coords: dict[Any, Any] = {"start": first_days(months), "lead": leads, "months": records.months}
    if result.sizes["lag"] == 1:
        return result.squeeze("lag").assign_coords(coords)
    lagged = tuple(dim for dim in ("lag", "member") if dim in result.dims)
    members = np.arange(np.prod([result.sizes[dim] for dim in lagged]))
    return _pick(result, lagged, members, ["member"]).assign_coords(coords).transpose("start", "lead", ...)
