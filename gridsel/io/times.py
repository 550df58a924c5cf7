"""Decoding a NetCDF time axis, and the interval that each of its steps covers."""

import re
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import cftime
import numpy as np
import pandas as pd
import xarray as xr

from gridsel.errors import GridselError
from gridsel.inputs.timeline import first_days, whole_months
from gridsel.io.dates import decimal_months

_CALENDARS = {"360": "360_day", "365": "365_day"}
# IRI counts days from noon on 1 January 4713 BC. This is the noon of 1 January 1970.
_JULIAN_1970 = 2440588


def has_date(variable: xr.DataArray) -> np.ndarray:
    """Which stamps of a time axis are there at all."""
    values = np.atleast_1d(variable.values)
    if values.dtype.kind not in "fiu":
        return ~pd.isna(values)
    # xarray writes NaT as the least 64-bit integer.
    return (np.abs(values.astype(float)) < 9e18) & (values != variable.attrs.get("_FillValue", np.nan))


def decode_time(dataset: xr.Dataset, name: Hashable) -> dict[str, Any]:
    """The coordinate `time`; with `days`, if the file says how long each step lasts from there; or plain `year`s."""
    variable = dataset[name]
    values = np.atleast_1d(variable.values)
    if values.dtype.kind in "MOU":
        with suppress(ValueError):
            return {"time": values.astype(str).astype("datetime64[s]")}
    if values.dtype.kind not in "fiu" or not has_date(variable).all():
        raise GridselError(f"its time, '{name}', has gaps or is not numbers")
    units = str(variable.attrs.get("units", "")).strip()
    bounds = _bounds(dataset, variable)
    if since := re.match(r"(month|year)s? since (\d+)(?:-(\d+))?", units, re.IGNORECASE):
        epoch = 12 * int(since[2]) + int(since[3] or 1) - 1
        return _from_months(values, bounds, epoch, 12 if since[1].lower() == "year" else 1)
    attrs = variable.attrs
    if units.lower().replace(" ", "_") in ("julian_day", "julian_days"):
        attrs = {"units": "days since 1970-01-01 12:00"}
        values, bounds = values - _JULIAN_1970, None if bounds is None else bounds - _JULIAN_1970
    elif " since " not in units.lower():
        return _written_out(name, values)
    if bounds is None:
        return {"time": _stamps(values, attrs)}
    return _from_bounds(values, bounds, attrs)


def _bounds(dataset: xr.Dataset, time: xr.DataArray) -> np.ndarray | None:
    """(step, 2), ascending and in the time's own units; or None where the steps have no width."""
    usual = time.attrs.get("bounds"), time.attrs.get("climatology"), f"{time.name}_bnds", f"{time.name}_bounds"
    name = next((name for name in usual if name in dataset.variables), None)
    if name is None:
        half_width = float(time.attrs.get("pointwidth", 0)) / 2
        return np.atleast_1d(time.values)[:, None] + [-half_width, half_width] if half_width else None
    variable = dataset[name]
    if variable.size != 2 * time.size or not has_date(variable).all():
        raise GridselError(f"its time bounds, '{name}', have gaps, or are not two for each step")
    bounds = variable.transpose(*time.dims, ...).values.reshape(-1, 2).astype(float)
    own_units = str(variable.attrs.get("units", ""))
    if " since " in own_units and own_units != time.attrs.get("units"):
        dates = _dates(bounds, time.attrs | {"units": own_units})
        bounds = cftime.date2num(dates, _units(time.attrs)).astype(float)
    return np.sort(bounds) if np.ptp(bounds, axis=1).any() else None


def _refuse_contradiction(values: np.ndarray, bounds: np.ndarray, days: np.ndarray) -> None:
    if days.max() > 367:
        raise GridselError("its steps are means over several years, as in a climatology, so it has no single year")
    # A day from 9 to 9 may be stamped at midnight.
    slack = np.ptp(bounds, axis=1) * np.minimum(0.5, 1 / days)
    is_outside = (values < bounds[:, 0] - slack) | (values > bounds[:, 1] + slack)
    if is_outside.any():
        raise GridselError(
            f"its time step {is_outside.argmax() + 1} lies outside that step's bounds, so one of the two is wrong. "
            "Correct the time, or remove the bounds"
        )


def _from_months(values: np.ndarray, bounds: np.ndarray | None, epoch: int, months_per_unit: int) -> dict[str, Any]:
    if bounds is None:
        return {"time": first_days(epoch + np.floor(months_per_unit * values.astype(float) + 1e-3))}
    lengths = months_per_unit * np.ptp(bounds, axis=1)
    _refuse_contradiction(values, bounds, 30.5 * lengths.clip(1e-3))
    if (np.abs(lengths - np.round(lengths)) > 0.05).any():
        raise GridselError("it counts time in months, but has steps that are parts of one")
    counts = np.round(lengths).astype(int).clip(1)
    middles = months_per_unit * bounds.mean(axis=1)
    return whole_months(epoch + np.floor(middles - (counts - 1) / 2 + 1e-3), counts)


def _from_bounds(values: np.ndarray, bounds: np.ndarray, attrs: dict[Any, Any]) -> dict[str, Any]:
    # An instant among periods, such as a model's first step, is taken to end a period like the others.
    widths = np.ptp(bounds, axis=1)
    bounds[widths == 0, 0] -= np.median(widths[widths > 0])
    first, last = _dates(bounds, attrs).T
    days = (last - first).astype("timedelta64[s]") / np.timedelta64(1, "D")
    _refuse_contradiction(values, bounds, days)
    return {"time": _plain(first), "days": ("time", days)}


def _stamps(values: np.ndarray, attrs: dict[Any, Any]) -> np.ndarray:
    dates = _dates(values, attrs)
    # CESM stamps each month at its end, and only the bounds show it.
    on_firsts = all(date.day == 1 for date in dates.flat)
    if "bounds" in attrs and on_firsts and len(dates) > 11 and (dates[0].month, dates[-1].month) == (2, 1):
        raise GridselError(
            "its time bounds are lost, and its steps seem stamped at their months' ends. Use the original"
        )
    return _plain(dates)


def _units(attrs: dict[Any, Any]) -> str:
    units = str(attrs["units"]).strip().replace("/", "-")
    # Months are those of the file's own clock: moved to UTC, the first of a month could fall in the one before.
    if ":" in units:
        units = re.sub(r"(?<=\d\d)\s*[+-]\d\d?(:?\d\d)?$", "", units)
    if not re.search(r" since (?!\d\d?-\d\d?-\d{4})-?\d", units):
        raise GridselError(f"its time units, '{attrs['units']}', need a date written as 1960-01-31")
    return units


def _dates(values: np.ndarray, attrs: dict[Any, Any]) -> np.ndarray:
    calendar: Any = str(attrs.get("calendar", "standard")).lower()
    try:
        return np.asarray(cftime.num2date(values, _units(attrs), _CALENDARS.get(calendar, calendar)))
    except (ValueError, OverflowError) as error:
        raise GridselError(f"its time cannot be decoded: {error}") from None


def _plain(dates: np.ndarray) -> np.ndarray:
    """As NumPy's dates, if they are of our own calendar."""
    if dates.flat[0].calendar in ("standard", "proleptic_gregorian") and dates.min().year > 1582:
        return np.array([date.isoformat() for date in dates.flat], "datetime64[s]").reshape(dates.shape)
    return dates


def _written_out(name: Hashable, values: np.ndarray) -> dict[str, Any]:
    """Plain years, decimal years, or dates as the numbers YYYYMM and YYYYMMDD."""
    whole = np.floor(values).astype(np.int64)
    are_years = str(name).lower() == "year" or 1000 <= whole.min() <= whole.max() < 3000
    if are_years and (whole == values).all():
        return {"year": whole}
    if are_years and (months := decimal_months(values)) is not None:
        return {"time": first_days(months)}
    try:
        dates = pd.to_datetime(whole.astype(str), format={6: "%Y%m", 8: "%Y%m%d"}[len(str(whole[0]))])
    except (KeyError, ValueError):
        raise GridselError(
            f"its time, '{name}', has no units such as 'days since 1900-01-01', and is not years"
        ) from None
    return {"time": dates.values.astype("datetime64[s]")}
