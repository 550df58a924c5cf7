"""Decoding a NetCDF time axis, and the interval that each of its steps covers."""

import re
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import cftime
import numpy as np
import pandas as pd
import xarray as xr
from netCDF4 import default_fillvals

from gridsel.errors import GridselError
from gridsel.inputs.timeline import first_days, whole_months
from gridsel.io.dates import decimal_months

_CALENDARS = {"360": "360_day", "365": "365_day"}
# IRI counts days from noon on 1 January 4713 BC. This is the noon of 1 January 1970.
_JULIAN_1970 = 2440588
# xarray writes NaT as the least 64-bit integer, which is beyond this.
_LARGEST_STAMP = 9e18
# In months, so that rounding cannot put a month's start in the month before.
_NUDGE = 1e-3
# xarray refuses years as a unit, and months outside the 360-day calendar.
_MONTHS_SINCE = re.compile(r"(?P<unit>month|year)s? since (?P<year>\d+)(?:-(?P<month>\d+))?", re.IGNORECASE)
# Such as +03:00 or -5, after a time of day.
_TIME_ZONE = re.compile(r"(?<=\d\d)\s*[+-]\d\d?(:?\d\d)?$")
# "since" and a date that does not end in its year, as 31-01-1960 does.
_SINCE_YEAR_FIRST = re.compile(r" since (?!\d\d?-\d\d?-\d{4})-?\d")
# Units that leave no room for two readings, such as "days since 1900-01-01 12:00:00".
_PLAIN_UNITS = re.compile(
    r"(days|hours|minutes|seconds) since (1[6-9]|2\d)\d\d-\d\d?-\d\d?([ T]\d\d:\d\d(:\d\d?(\.0+)?)?)?", re.ASCII
)
_FIRST_GREGORIAN_YEAR = 1583
_FORMAT_BY_DIGITS = {6: "%Y%m", 8: "%Y%m%d"}


def has_date(variable: xr.DataArray) -> np.ndarray:
    """Tell which stamps of a time axis are there at all."""
    values = np.atleast_1d(variable.values)
    if values.dtype.kind not in "fiu":
        return ~pd.isna(values)
    is_fill = values == variable.attrs.get("_FillValue", default_fillvals.get(values.dtype.str[1:], np.nan))
    return (np.abs(values.astype(float)) < _LARGEST_STAMP) & ~is_fill


def decode_time(dataset: xr.Dataset, name: Hashable) -> dict[str, Any]:
    """Decode a variable as the coordinate `time`, or as plain `year`s.

    If the file says how long each step lasts, `time` is its start, and a second coordinate, `days`, is its length.
    """
    variable = dataset[name]
    values = np.atleast_1d(variable.values)
    if values.dtype.kind in "MOU":
        with suppress(ValueError):
            return {"time": values.astype(str).astype("datetime64[s]")}
    if values.dtype.kind not in "fiu" or not has_date(variable).all():
        raise GridselError(f"its time, '{name}', has gaps or is not numbers")
    attrs = variable.attrs
    units = str(attrs.get("units", "")).strip()
    bounds = _bounds(dataset, variable)
    since = _MONTHS_SINCE.match(units)
    if since:
        epoch = 12 * int(since["year"]) + int(since["month"] or 1) - 1
        months_per_unit = 12 if since["unit"].lower() == "year" else 1
        return _from_months(values, bounds, epoch, months_per_unit)
    if units.lower().replace(" ", "_") in ("julian_day", "julian_days"):
        attrs = {"units": "days since 1970-01-01 12:00"}
        values = values - _JULIAN_1970
        if bounds is not None:
            bounds = bounds - _JULIAN_1970
    elif " since " not in units.lower():
        return _from_digits(name, values)
    if bounds is None:
        return _from_stamps(values, attrs)
    return _from_bounds(values, bounds, attrs)


def bounds_name(dataset: xr.Dataset, time: xr.DataArray) -> str | None:
    usual_names = time.attrs.get("bounds"), time.attrs.get("climatology"), f"{time.name}_bnds", f"{time.name}_bounds"
    return next((name for name in usual_names if name in dataset.variables), None)


def _bounds(dataset: xr.Dataset, time: xr.DataArray) -> np.ndarray | None:
    """Return the bounds as (step, 2), ascending and in the time's own units; or None if the steps have no width."""
    name = bounds_name(dataset, time)
    if name is None:
        return _bounds_from_pointwidth(time)
    variable = dataset[name]
    if variable.size != 2 * time.size:
        raise GridselError(f"its time bounds, '{name}', are not two for each step")
    variable = variable.transpose(*time.dims, ...)
    is_written = has_date(variable).reshape(-1, 2).all(axis=1)
    if not is_written.any():
        return _bounds_from_pointwidth(time)
    bounds = variable.values.reshape(-1, 2)[is_written].astype(float)
    bounds_units = str(variable.attrs.get("units", ""))
    if " since " in bounds_units and bounds_units != time.attrs.get("units"):
        dates = _decoded_by_cftime(bounds, time.attrs | {"units": bounds_units})
        bounds = cftime.date2num(dates, _tidy_units(time.attrs)).astype(float)
    if not np.ptp(bounds, axis=1).any():
        return None
    bounds = np.sort(bounds)
    if is_written.all():
        return bounds
    # Steps are often added to a file without their bounds. The stamps serve, unless they mark the steps' ends.
    stamps = time.values[is_written]
    if ((stamps < bounds[:, 0]) | (stamps >= bounds[:, 1])).any():
        raise GridselError(f"its time bounds, '{name}', have gaps, and its steps are not dated within them. Fill them")
    return None


def _bounds_from_pointwidth(time: xr.DataArray) -> np.ndarray | None:
    """IRI stamps the middle of each step, and gives the width of them all as an attribute."""
    half_width = float(time.attrs.get("pointwidth", 0)) / 2
    if not half_width:
        return None
    middles = np.atleast_1d(time.values)
    return middles[:, np.newaxis] + [-half_width, half_width]


def _refuse_contradiction(values: np.ndarray, bounds: np.ndarray, days: np.ndarray) -> None:
    if days.max() > 367:
        raise GridselError("its steps are means over several years, as in a climatology, so it has no single year")
    # A day from 9 to 9 may be stamped at midnight, so a stamp may be out by a day, or by half a shorter step.
    slack = np.ptp(bounds, axis=1) * np.minimum(0.5, 1 / days)
    starts, ends = bounds.T
    is_outside = (values < starts - slack) | (values > ends + slack)
    if is_outside.any():
        raise GridselError(
            f"its time step {is_outside.argmax() + 1} lies outside that step's bounds, so one of the two is wrong. "
            "Correct the time, or remove the bounds"
        )


def _from_months(values: np.ndarray, bounds: np.ndarray | None, epoch: int, months_per_unit: int) -> dict[str, Any]:
    """Decode counts of months or years since the month number `epoch`."""
    if bounds is None:
        months_since = np.floor(months_per_unit * values.astype(float) + _NUDGE)
        return {"time": first_days(epoch + months_since)}
    lengths = months_per_unit * np.ptp(bounds, axis=1)
    _refuse_contradiction(values, bounds, days=30.5 * lengths.clip(_NUDGE))
    if (np.abs(lengths - np.round(lengths)) > 0.05).any():
        raise GridselError("it counts time in months, but has steps that are parts of one")
    month_counts = np.round(lengths).astype(int).clip(1)
    middles = months_per_unit * bounds.mean(axis=1)
    middles_of_first_months = middles - (month_counts - 1) / 2
    return whole_months(epoch + np.floor(middles_of_first_months + _NUDGE), month_counts)


def _from_bounds(values: np.ndarray, bounds: np.ndarray, attrs: dict[Any, Any]) -> dict[str, Any]:
    # An instant among periods, such as a model's first step, is taken to end a period like the others.
    widths = np.ptp(bounds, axis=1)
    bounds[widths == 0, 0] -= np.median(widths[widths > 0])
    starts, ends = _decoded(bounds, attrs).T
    days = (ends - starts).astype("timedelta64[s]") / np.timedelta64(1, "D")
    _refuse_contradiction(values, bounds, days)
    return {"time": _numpy_dates_if_possible(starts), "days": ("time", days)}


def _from_stamps(values: np.ndarray, attrs: dict[Any, Any]) -> dict[str, Any]:
    dates = _decoded(values, attrs)
    if "bounds" in attrs and _seem_stamped_at_month_ends(dates):
        raise GridselError(
            "its time bounds are lost, and its steps seem stamped at their months' ends. Use the original"
        )
    return {"time": _numpy_dates_if_possible(dates)}


def _seem_stamped_at_month_ends(dates: np.ndarray) -> bool:
    """CESM stamps each month at its end, so its years run from 1 February to 1 January."""
    # These are Python's or cftime's dates, which both know their day and month.
    stamps = dates.ravel().tolist()
    if len(dates) < 12 or any(stamp.day != 1 for stamp in stamps):
        return False
    return stamps[0].month == 2 and stamps[-1].month == 1


def _tidy_units(attrs: dict[Any, Any]) -> str:
    units = str(attrs["units"]).strip().replace("/", "-")
    # Months are those of the file's own clock: moved to UTC, the first of a month could fall in the one before.
    if ":" in units:
        units = _TIME_ZONE.sub("", units)
    if not _SINCE_YEAR_FIRST.search(units):
        raise GridselError(f"its time units, '{attrs['units']}', need a date written as 1960-01-31")
    return units


def _decoded(values: np.ndarray, attrs: dict[Any, Any]) -> np.ndarray:
    dates = _decoded_by_xarray(values, attrs)
    return _decoded_by_cftime(values, attrs) if dates is None else dates


def _decoded_by_xarray(values: np.ndarray, attrs: dict[Any, Any]) -> np.ndarray | None:
    """Decode plain units in our own calendar, which xarray does 10 to 200 times as fast. Others give None.

    For other calendars and early epochs xarray calls cftime itself, and takes 1 to 1.7 times as long as we do.
    """
    units = _tidy_units(attrs)
    if _calendar(attrs) not in ("standard", "gregorian", "proleptic_gregorian") or not _PLAIN_UNITS.fullmatch(units):
        return None
    counts = xr.Variable("step", values.astype(float).ravel(), {"units": units})
    try:
        dates = xr.coders.CFDatetimeCoder(use_cftime=False).decode(counts).values
    except (ValueError, OverflowError):
        return None
    seconds = dates.astype("datetime64[s]")
    # An inexact count can fall a hair before the hour. xarray leaves it there, where cftime moves it onto the hour.
    if (seconds != dates).any():
        return None
    return seconds.reshape(values.shape)


def _decoded_by_cftime(values: np.ndarray, attrs: dict[Any, Any]) -> np.ndarray:
    try:
        return np.asarray(cftime.num2date(values, _tidy_units(attrs), _calendar(attrs)))
    except (ValueError, OverflowError) as error:
        raise GridselError(f"its time cannot be decoded: {error}") from None


def _calendar(attrs: dict[Any, Any]) -> Any:
    name = str(attrs.get("calendar", "standard")).lower()
    return _CALENDARS.get(name, name)


def _numpy_dates_if_possible(dates: np.ndarray) -> np.ndarray:
    """Dates of another calendar than our own stay as cftime's."""
    if dates.dtype.kind == "M":
        return dates
    is_our_calendar = dates.flat[0].calendar in ("standard", "proleptic_gregorian")
    if is_our_calendar and dates.min().year >= _FIRST_GREGORIAN_YEAR:
        return np.array([date.isoformat() for date in dates.flat], "datetime64[s]").reshape(dates.shape)
    return dates


def _from_digits(name: Hashable, values: np.ndarray) -> dict[str, Any]:
    """Decode plain years, decimal years, or dates written as the numbers YYYYMM and YYYYMMDD."""
    whole = np.floor(values).astype(np.int64)
    are_years = str(name).lower() == "year" or 1000 <= whole.min() <= whole.max() < 3000
    if are_years:
        if (whole == values).all():
            return {"year": whole}
        months = decimal_months(values)
        if months is not None:
            return {"time": first_days(months)}
    try:
        date_format = _FORMAT_BY_DIGITS[len(str(whole[0]))]
        dates = pd.to_datetime(whole.astype(str), format=date_format)
    except (KeyError, ValueError):
        raise GridselError(
            f"its time, '{name}', has no units such as 'days since 1900-01-01', and is not years"
        ) from None
    return {"time": dates.values.astype("datetime64[s]")}
