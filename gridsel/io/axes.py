"""Recognising a file's axes, whatever it calls them."""

import re
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import xarray as xr

from gridsel.errors import GridselError


class _Signs(NamedTuple):
    """How files mark the variable that plays one role."""

    names: set[str]
    standard_name: str
    units: str | None = None  # a pattern


_ROLES = {
    "start": _Signs(
        {"s", "start", "init", "inittime", "initialtime", "forecastreferencetime", "indexingtime"},
        "forecast_reference_time",
    ),
    "lead": _Signs({"l", "lead", "leadtime", "forecastmonth", "leadtimemonth"}, "forecast_period"),
    "member": _Signs({"m", "member", "number", "ens", "ensemble", "ensmem", "realization"}, "realization"),
    "time": _Signs({"time", "t", "validtime", "verifyingtime", "target", "date", "year"}, "time", r".* since "),
    "lat": _Signs({"lat", "latitude", "navlat", "tlat", "y"}, "latitude", r"degrees?_?n"),
    "lon": _Signs({"lon", "longitude", "navlon", "tlong", "x"}, "longitude", r"degrees?_?e"),
}
_POSITIONS = {"lat": ("latitude", "degrees_north"), "lon": ("longitude", "degrees_east")}
# A saved result of `seasonal` has these beside its years.
SEASON_DATES = ("season_start", "season_end", "issued")


def find_roles(dataset: xr.Dataset, field: xr.Variable) -> dict[str, Hashable]:
    """The variable, or the bare dimension, that plays each role for a field."""
    roles: dict[str, Hashable] = {}
    candidates = [*field.dims, *(name for name in dataset.variables if name not in field.dims)]
    for role in _ROLES:
        free = [name for name in candidates if name not in (*roles.values(), *SEASON_DATES)]
        ranks = {name: _rank(role, dataset, name, field) for name in free if _could_be(role, dataset, name, field)}
        fitting = {name: rank for name, rank in ranks.items() if rank is not None}
        if fitting:
            roles[role] = min(fitting, key=lambda name: fitting[name])
    return roles


def _could_be(role: str, dataset: xr.Dataset, name: Hashable, field: xr.Variable) -> bool:
    """By its shape."""
    variable = dataset[name]
    is_along_field = set(variable.dims) <= set(field.dims)
    if role in _POSITIONS:
        return (
            is_along_field
            and name in dataset.variables
            and variable.ndim <= 2
            and not _is_rotated(dataset, name, field)
        )
    if role == "member":
        return name in field.dims
    # CPC gives a forecast's one start along a dimension of its own.
    is_lone_start = role == "start" and variable.size == 1
    return (is_along_field or is_lone_start) and variable.ndim <= 1


def _rank(role: str, dataset: xr.Dataset, name: Hashable, field: xr.Variable) -> tuple[bool, ...] | None:
    """None if nothing marks it for the role. Otherwise, the lowest rank plays it."""
    signs, attrs = _ROLES[role], dataset[name].attrs
    word = re.sub(r"[\W_]", "", str(name).lower())
    units = str(attrs.get("units", "")).lower()
    is_letter = len(word) == 1
    by_name = word in signs.names
    if is_letter:
        # A bare x or y is a position only if it is a dimension, and not in metres.
        by_name &= name in field.dims and (role not in _POSITIONS or units[:3] in ("", "deg"))
    by_attrs = attrs.get("standard_name") == signs.standard_name or bool(signs.units and re.match(signs.units, units))
    if not (by_name or by_attrs):
        return None
    return is_letter and not by_attrs, name not in field.dims, not by_name


def _rotated_pole(dataset: xr.Dataset, field: xr.Variable) -> xr.DataArray | None:
    mapping = dataset.get(field.attrs.get("grid_mapping", ""))
    is_rotated = mapping is not None and mapping.attrs.get("grid_mapping_name") == "rotated_latitude_longitude"
    return mapping if is_rotated else None


def _is_rotated(dataset: xr.Dataset, name: Hashable, field: xr.Variable) -> bool:
    attrs = dataset[name].attrs
    if str(attrs.get("standard_name", "")).startswith("grid_") or re.search(
        r"(?<!un)rotated", str(attrs.get("long_name", "")).lower()
    ):
        return True
    return name in field.dims and _rotated_pole(dataset, field) is not None


def unrotated(dataset: xr.Dataset, field: xr.Variable) -> dict[str, xr.Variable]:
    """True `lat` and `lon`, for a field that has only rotated axes and their pole. Otherwise nothing."""
    pole = _rotated_pole(dataset, field)
    if pole is None:
        return {}
    from pyproj import CRS, Transformer

    def axis(word: str, letter: str) -> xr.DataArray:
        for dim in field.dims:
            labels = f"{dim} {dataset[dim].attrs.get('standard_name', '')}".lower()
            if word in labels or str(dim).lower() == letter:
                return dataset[dim]
        raise GridselError(f"it is on a rotated grid, but has no rotated {word}itudes")

    north, east = xr.broadcast(axis("lat", "y"), axis("lon", "x"))
    rotated = CRS.from_cf(pole.attrs)
    lon, lat = Transformer.from_crs(rotated, rotated.source_crs, always_xy=True).transform(east.values, north.values)
    return {"lat": xr.Variable(north.dims, lat), "lon": xr.Variable(north.dims, lon)}


def position(role: str, variable: xr.Variable) -> xr.Variable:
    """A latitude or longitude, checked and labelled."""
    standard_name, units = _POSITIONS[role]
    values = np.where(np.abs(variable.values) < 1e15, variable.values, np.nan)
    if (np.abs(values) > (90.001 if role == "lat" else 720)).any():
        raise GridselError(f"{standard_name}s of up to {np.nanmax(np.abs(values)):g} are not degrees")
    return xr.Variable(variable.dims, values, {"standard_name": standard_name, "units": units})
