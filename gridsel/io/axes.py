"""Recognising a file's axes, whatever it calls them, and decoding its time."""

import re
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import cftime
import numpy as np
import pandas as pd
import xarray as xr

from gridsel.analysis.data.timeline import first_days, month_numbers
from gridsel.errors import GridselError

# For each role: the names that files use, the CF standard name, and a pattern of units.
_ROLES = {
    "start": (
        {"s", "start", "init", "inittime", "forecastreferencetime", "indexingtime"},
        "forecast_reference_time",
        None,
    ),
    "lead": ({"l", "lead", "leadtime", "forecastmonth", "leadtimemonth"}, "forecast_period", None),
    "member": ({"m", "member", "number", "ens", "ensemble", "realization"}, "realization", None),
    "time": ({"time", "t", "validtime", "date", "year"}, "time", r".* since "),
    "lat": ({"lat", "latitude", "navlat", "tlat", "y"}, "latitude", r"degrees?_?n"),
    "lon": ({"lon", "longitude", "navlon", "tlong", "x"}, "longitude", r"degrees?_?e"),
}
_CF_UNITS = {"lat": ("latitude", "degrees_north"), "lon": ("longitude", "degrees_east")}
_MONTH = 365.25 / 12


def find_roles(dataset: xr.Dataset, dims: tuple[Hashable, ...]) -> dict[str, Hashable]:
    """The variable, or the bare dimension, that plays each role for a field with these dimensions."""
    roles: dict[str, Hashable] = {}
    for role, (names, standard, units) in _ROLES.items():
        ranked: list[tuple[Any, ...]] = []
        for name in (*dims, *(name for name in dataset.variables if name not in dims)):
            variable, word = dataset[name], re.sub(r"[\W_]", "", str(name).lower())
            own_units, placed = str(variable.attrs.get("units", "")).lower(), role in _CF_UNITS
            if (
                name in (*roles.values(), "season_start", "season_end", "issued")
                or not set(variable.dims) <= set(dims)
                or variable.ndim > 1 + placed
            ):
                continue
            if (placed and name not in dataset.variables) or (not placed and name not in dims and role == "member"):
                continue
            # A bare x or y is a position only if nothing better is there, and it is not in metres.
            by_name = word in names and (
                len(word) > 1 or (name in dims and (not placed or own_units[:3] in ("", "deg")))
            )
            by_attrs = variable.attrs.get("standard_name") == standard or bool(units and re.match(units, own_units))
            if by_name or by_attrs:
                ranked.append((not by_attrs and len(word) == 1, name not in dims, not by_name, len(ranked), name))
        if ranked:
            roles[role] = min(ranked)[-1]
    if "start" not in roles and "lead" in roles and "time" in roles and roles["lead"] in dims:
        roles["start"] = roles.pop("time")
    if "start" in roles and "lead" in roles and (roles["lead"] in dims or roles.get("time") not in dims):
        roles.pop("time", None)
    else:
        roles.pop("lead", None)
        start = roles.pop("start", None)
        if start in dims and "time" not in roles:
            raise GridselError(f"it has forecast starts ('{start}') but no lead, so their target months are unknown")
    return roles


def position(role: str, variable: xr.Variable) -> xr.Variable:
    values = np.where(np.abs(variable.values) < 1e15, variable.values, np.nan)
    if (np.abs(values) > (90.001 if role == "lat" else 720)).any():
        raise GridselError(f"{_CF_UNITS[role][0]}s of up to {np.nanmax(np.abs(values)):g} are not degrees")
    return xr.Variable(variable.dims, values, dict(zip(("standard_name", "units"), _CF_UNITS[role], strict=True)))


def decode_time(dataset: xr.Dataset, name: Hashable) -> dict[str, Any]:
    """The coordinate `time`, with `months` where the file says how many each step covers; or plain `year`s."""
    variable = dataset[name]
    values, attrs = np.atleast_1d(variable.values), variable.attrs
    units = str(attrs.get("units", "")).strip()
    if values.dtype.kind == "M":
        return {"time": values}
    if values.dtype.kind in "OU":
        with suppress(ValueError):
            return {"time": values.astype(str).astype("datetime64[s]")}
    if values.dtype.kind not in "fiu" or not np.isfinite(values).all():
        raise GridselError(f"its time, '{name}', has gaps or is not numbers")
    usual = (attrs.get("bounds"), f"{name}_bnds", f"{name}_bounds")
    bounds_name = next((usual_name for usual_name in usual if usual_name in dataset.variables), None)
    bounds = dataset[bounds_name].transpose(*variable.dims, ...).values.reshape(-1, 2) if bounds_name else None
    if bounds is not None and not np.isfinite(bounds).all():
        raise GridselError(f"its time bounds, '{bounds_name}', have gaps")
    if since := re.match(r"(month|year)s? since (\d+)(?:-(\d+))?", units, re.IGNORECASE):
        scale, epoch = 12 if since[1].lower() == "year" else 1, 12 * int(since[2]) + int(since[3] or 1) - 1
        width = float(attrs.get("pointwidth", 0))
        if bounds is None and width:
            bounds = values[:, None] + [-width / 2, width / 2]
        if bounds is None:
            return {"time": first_days(epoch + np.floor(scale * values.astype(float) + 1e-3))}
        lengths = np.round(scale * np.ptp(bounds, axis=1)).astype(int).clip(1)
        middle = scale * bounds.mean(axis=1)
        return {"time": first_days(epoch + np.floor(middle - (lengths - 1) / 2 + 1e-3)), "months": ("time", lengths)}
    if " since " not in units.lower():
        return _written_out(name, values)
    if bounds is None or not np.ptp(bounds, axis=1).any():
        dates = xr.DataArray(_dates(values, attrs))
        is_ends = len(dates) > 11 and (dates.dt.day == 1).all() and dates.dt.month[[0, -1]].values.tolist() == [2, 1]
        if "bounds" in attrs and is_ends:
            raise GridselError(
                "its time bounds are lost, and its steps seem stamped at their months' ends. Use the original file"
            )
        return {"time": dates.values}
    # An instant among periods, such as a model's first step, is taken to end a period like the others.
    width = np.ptp(bounds, axis=1, keepdims=True)
    bounds = np.where(width > 0, bounds, bounds - [np.median(width[width > 0]), 0])
    first, last = _dates(bounds.min(axis=1), attrs), _dates(bounds.max(axis=1), attrs)
    days = (last - first).astype("timedelta64[s]").astype(float) / 86400
    if days.min() < 27:
        return {"time": first}
    # Bounds may begin a few hours before the month does, or in the middle of its first day.
    inside = _dates(bounds.min(axis=1) + np.ptp(bounds, axis=1) * 10 / days, attrs)
    same = month_numbers(xr.DataArray(first)) == month_numbers(xr.DataArray(inside))
    return {"time": np.where(same, first, inside), "months": ("time", np.round(days / _MONTH).astype(int))}


def _dates(values: np.ndarray, attrs: dict[Any, Any]) -> np.ndarray:
    calendar = str(attrs.get("calendar", "standard")).lower()
    # Months are those of the file's own clock: moved to UTC, the first of a month could fall in the one before.
    units = (
        re.sub(r"(?<=\d\d)\s*[+-]\d\d?(:?\d\d)?$", "", attrs["units"].strip())
        if ":" in attrs["units"]
        else attrs["units"]
    )
    if not re.search(r" since (?!\d\d?-\d\d?-\d{4})-?\d", units := units.replace("/", "-")):
        raise GridselError(f"its time units, '{attrs['units']}', need a date written as 1960-01-31")
    coding: dict[str, Any] = {"units": units, "calendar": {"360": "360_day", "365": "365_day"}.get(calendar, calendar)}
    try:
        dates = cftime.num2date(values, **coding)
    except (ValueError, OverflowError) as error:
        raise GridselError(f"its time cannot be decoded: {error}") from None
    if dates[0].calendar in ("standard", "proleptic_gregorian") and dates.min().year > 1582:
        return np.array([date.isoformat() for date in dates], "datetime64[s]")
    return np.asarray(dates)


def _written_out(name: Hashable, values: np.ndarray) -> dict[str, Any]:
    """Plain years, or dates as the numbers YYYYMM and YYYYMMDD."""
    whole = np.floor(values).astype(np.int64)
    if (whole == values).all() and (str(name).lower() == "year" or 1000 <= whole.min() <= whole.max() < 3000):
        return {"year": whole}
    try:
        dates = pd.to_datetime(whole.astype(str), format={6: "%Y%m", 8: "%Y%m%d"}[len(str(whole[0]))])
    except (KeyError, ValueError):
        raise GridselError(
            f"its time, '{name}', has no units such as 'days since 1900-01-01', and is not years"
        ) from None
    return {"time": dates.values.astype("datetime64[s]")}


def decode_lead(variable: xr.DataArray, first_lead: int | None) -> dict[str, Any]:
    """`lead`, the whole months from the start month to the first month covered, and how many `months` are."""
    values, units = np.atleast_1d(variable.values).astype(float), str(variable.attrs.get("units", "months")).lower()
    if not units.startswith(("mon", "1")):
        raise GridselError(f"its lead, '{variable.name}', is in {units}, and only months are supported")
    width = round(float(variable.attrs.get("pointwidth", 0)))
    if first_lead is not None:
        leads = np.floor(values - (max(width, 1) - 1) / 2) - first_lead
    elif width or (values % 1 == 0.5).all():
        leads = np.floor(values - (max(width, 1) - 1) / 2)
    elif values.min() == 0 or "month" in str(variable.name).lower():
        # Copernicus calls the start month forecastMonth 1.
        leads = values - (values.min() > 0)
    else:
        raise GridselError(
            f"its leads begin at {values.min():g}, and centres differ on what lead 1 means. Set first_lead to the "
            "number that it gives the start month itself, 0 or 1"
        )
    return {"lead": leads.astype(int), "months": max(width, 1)}
