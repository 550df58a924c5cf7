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
_POSITION_ATTRS = {
    "lat": {"standard_name": "latitude", "units": "degrees_north"},
    "lon": {"standard_name": "longitude", "units": "degrees_east"},
}
_GREATEST_DEGREES = {"lat": 90.001, "lon": 720}
# A position this large is a fill value, such as an ocean model gives its land.
_LEAST_FILL = 1e15
# "Rotated", but not "unrotated".
_ROTATED = re.compile(r"(?<!un)rotated")
# A saved result of `seasonal` has these beside its years.
SEASON_DATES = ("season_start", "season_end", "issued")


class _Doubts(NamedTuple):
    """What speaks against a candidate for a role, the gravest first, so that the least doubtful sorts lowest."""

    is_only_a_letter: bool
    is_no_dimension: bool
    has_unusual_name: bool


def find_roles(dataset: xr.Dataset, field: xr.Variable) -> dict[str, Hashable]:
    """Find the variable, or the bare dimension, that plays each role for a field."""
    roles: dict[str, Hashable] = {}
    other_variables = [name for name in dataset.variables if name not in field.dims]
    for role in _ROLES:
        candidates: dict[Hashable, _Doubts] = {}
        for name in (*field.dims, *other_variables):
            is_taken = name in roles.values() or name in SEASON_DATES
            if is_taken or not _has_shape_for(role, dataset, name, field):
                continue
            doubts = _doubts_about(role, dataset, name, field)
            if doubts is not None:
                candidates[name] = doubts
        if candidates:
            roles[role] = min(candidates, key=lambda name: candidates[name])
    return roles


def _has_shape_for(role: str, dataset: xr.Dataset, name: Hashable, field: xr.Variable) -> bool:
    variable = dataset[name]
    is_along_field = set(variable.dims) <= set(field.dims)
    if role in _POSITION_ATTRS:
        has_values = name in dataset.variables
        return is_along_field and has_values and variable.ndim <= 2 and not _is_rotated(dataset, name, field)
    if role == "member":
        return name in field.dims
    # CPC gives a forecast's one start along a dimension of its own.
    is_lone_start = role == "start" and variable.size == 1
    return (is_along_field or is_lone_start) and variable.ndim <= 1


def _doubts_about(role: str, dataset: xr.Dataset, name: Hashable, field: xr.Variable) -> _Doubts | None:
    """Return None if neither its name nor its attributes mark the variable for the role."""
    signs = _ROLES[role]
    attrs = dataset[name].attrs
    units = str(attrs.get("units", "")).lower()
    plain_name = "".join(filter(str.isalnum, str(name).lower()))
    is_letter = len(plain_name) == 1
    is_dimension = name in field.dims

    has_usual_name = plain_name in signs.names
    if is_letter:
        # A bare x or y is a position only if it is a dimension, and not in metres.
        has_wrong_units = role in _POSITION_ATTRS and units != "" and not units.startswith("deg")
        has_usual_name = has_usual_name and is_dimension and not has_wrong_units
    has_usual_units = signs.units is not None and re.match(signs.units, units) is not None
    has_usual_attrs = attrs.get("standard_name") == signs.standard_name or has_usual_units
    if not (has_usual_name or has_usual_attrs):
        return None
    return _Doubts(
        is_only_a_letter=is_letter and not has_usual_attrs,
        is_no_dimension=not is_dimension,
        has_unusual_name=not has_usual_name,
    )


def _rotated_pole(dataset: xr.Dataset, field: xr.Variable) -> xr.DataArray | None:
    mapping = dataset.get(field.attrs.get("grid_mapping", ""))
    is_rotated = mapping is not None and mapping.attrs.get("grid_mapping_name") == "rotated_latitude_longitude"
    return mapping if is_rotated else None


def _is_rotated(dataset: xr.Dataset, name: Hashable, field: xr.Variable) -> bool:
    attrs = dataset[name].attrs
    standard_name = str(attrs.get("standard_name", ""))
    long_name = str(attrs.get("long_name", "")).lower()
    if standard_name.startswith("grid_") or _ROTATED.search(long_name):
        return True
    return name in field.dims and _rotated_pole(dataset, field) is not None


def unrotated(dataset: xr.Dataset, field: xr.Variable) -> dict[str, xr.Variable]:
    """Compute the true `lat` and `lon` of a field that has only rotated axes and their pole. Others get nothing."""
    pole = _rotated_pole(dataset, field)
    if pole is None:
        return {}
    from pyproj import CRS, Transformer

    rotated_lat = _rotated_axis(dataset, field, "lat", letter="y")
    rotated_lon = _rotated_axis(dataset, field, "lon", letter="x")
    rotated_lat, rotated_lon = xr.broadcast(rotated_lat, rotated_lon)
    rotation = CRS.from_cf(pole.attrs)
    to_true_positions = Transformer.from_crs(rotation, rotation.source_crs, always_xy=True)
    lon, lat = to_true_positions.transform(rotated_lon.values, rotated_lat.values)
    return {"lat": xr.Variable(rotated_lat.dims, lat), "lon": xr.Variable(rotated_lat.dims, lon)}


def _rotated_axis(dataset: xr.Dataset, field: xr.Variable, role: str, letter: str) -> xr.DataArray:
    for dim in field.dims:
        labels = f"{dim} {dataset[dim].attrs.get('standard_name', '')}".lower()
        if role in labels or str(dim).lower() == letter:
            return dataset[dim]
    raise GridselError(f"it is on a rotated grid, but has no rotated {role}itudes")


def position(role: str, variable: xr.Variable) -> xr.Variable:
    """Check that a latitude or longitude is in degrees, and label it so."""
    attrs = _POSITION_ATTRS[role]
    values = np.where(np.abs(variable.values) < _LEAST_FILL, variable.values, np.nan)
    if (np.abs(values) > _GREATEST_DEGREES[role]).any():
        raise GridselError(f"{attrs['standard_name']}s of up to {np.nanmax(np.abs(values)):g} are not degrees")
    return xr.Variable(variable.dims, values, dict(attrs))
