"""Fields and stations, from any supported format and any number of files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import xarray as xr

from gridsel.analysis.data.grids import on_cells_of
from gridsel.analysis.data.timeline import in_order
from gridsel.errors import ChoiceNeeded, GridselError, unknown
from gridsel.io.axes import position
from gridsel.io.cpt import read_cpt
from gridsel.io.netcdf import field_names, open_raw, read_variable
from gridsel.io.sources import Source, find_files, unpacked
from gridsel.io.stations import read_stations
from gridsel.io.text import user_codes

# Data up to this size are read at once, as dask would cost more than it saves.
_EAGER_BYTES = 16e6
_TIME_AXES = ("time", "year", "start")


def open_field(
    path: Source,
    variable: str | None = None,
    *,
    pick: Mapping[str, Any] | None = None,
    missing: float | Sequence[float] | None = None,
    first_lead: int | None = None,
) -> xr.DataArray:
    """One variable on a grid or at stations, for `seasonal` to reduce. Data above 16 MB are dask-backed.

    Its axes are named `time` (or `year`; or `start`, `lead` and `member`), and `lat`, `lon` and `station`.

    Args:
        path: NetCDF, Zarr, CPT text or a station CSV; a file, a pattern, a URL or a list of them.
        variable: Needed where the file holds several.
        pick: One label of any further dimension, such as {"level": 850} or {"model": "CanESM5"}.
        missing: The codes of missing values that the file does not declare.
        first_lead: The number, 0 or 1, that a hindcast with whole-number leads gives to its start month.
    """
    files = find_files(path)
    parts = [_open_one(file, variable, len(files), missing, first_lead) for file in files]
    data = _join(files, [_tidy(file, part, pick or {}) for file, part in zip(files, parts, strict=True)])
    data.attrs["source_file"] = files[0].name if len(files) == 1 else f"{files[0].name} (with {len(files) - 1} more)"
    axis = next((axis for axis in _TIME_AXES if axis in data.dims), None)
    return in_order(data, axis).transpose(axis, ...) if axis else data


def file_kind(path: Path) -> str:
    """ "binary" for NetCDF and Zarr, "cpt", or "table"."""
    if path.is_dir():
        return "binary"
    try:
        with path.open("rb") as file:
            head = file.read(4096)
    except OSError as error:
        raise GridselError(f"Could not read {path}: {error.strerror}.") from None
    if not head:
        raise GridselError(f"{path} is empty.")
    if head.startswith((b"GRIB", b"PK\x03\x04")):
        cure = (
            "Convert it to NetCDF" if head.startswith(b"GRIB") else "Unzip it or, if it is a workbook, save it as CSV"
        )
        raise GridselError(f"{path} is {'GRIB' if head.startswith(b'GRIB') else 'a zip archive'}. {cure}.")
    if head.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise GridselError(f"{path} is a web page, not data. Its download may have failed.")
    if b"xmlns:cpt" in head.lower() and b"\0" not in head:
        return "cpt"
    is_netcdf = head.startswith((b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")) or path.suffix.lower() in (
        ".nc",
        ".nc4",
    )
    return "binary" if is_netcdf else "table"


def _choose(path: Path, names: Sequence[str], wanted: str | None) -> str:
    if wanted is None:
        if len(names) == 1:
            return names[0]
        if not names:
            raise GridselError(f"{path} holds no field of numbers.")
        raise ChoiceNeeded(f"{path} holds {len(names)} variables. Set variable to one of: {', '.join(names)}.", names)
    matches = [name for name in names if name == wanted] or [name for name in names if name.lower() == wanted.lower()]
    if len(matches) != 1:
        raise unknown(f"variable of {path}:", wanted, names)
    return matches[0]


def _open_one(
    path: Path, variable: str | None, files: int, missing: float | Sequence[float] | None, first_lead: int | None
) -> xr.DataArray:
    plain = unpacked(path)
    kind = file_kind(plain)
    if kind != "binary":
        fields: Mapping[Any, xr.DataArray] = (
            read_cpt(plain, missing) if kind == "cpt" else read_stations(plain, missing)
        )
        # A station file of monthly columns names no variable, so the user's name for it is as good as any.
        if list(fields) == ["value"] and variable:
            return fields["value"].rename(variable)
        name = _choose(path, list(fields), variable)
        data = fields[name].rename(name)
        return data.assign_coords(
            {role: position(role, data[role].variable) for role in {"lat", "lon"} & set(data.coords)}
        )
    dataset = open_raw(plain)
    name = str(variable) if variable in dataset.data_vars else _choose(path, field_names(dataset), variable)
    if dataset[name].dtype.kind not in "fiub" or not dataset[name].size:
        raise GridselError(f"The variable {name} of {path} holds no numbers.")
    lazy = dataset[name].nbytes * files > _EAGER_BYTES
    data = read_variable(path, dataset, str(name), lazy, user_codes(missing), first_lead)
    # A lazy read reopens the file when it needs to.
    dataset.close()
    return data


def _tidy(path: Path, data: xr.DataArray, pick: Mapping[str, Any]) -> xr.DataArray:
    for dim, label in pick.items():
        if dim not in data.dims:
            raise unknown(f"dimension of {path}:", dim, data.dims)
        labels = [f"{value:g}" if isinstance(value, float) else str(value) for value in data[dim].values.tolist()]
        wanted = f"{label:g}" if isinstance(label, float) else str(label)
        if wanted not in labels:
            raise unknown(f"{dim} of {path}:", label, labels)
        data = data.isel({dim: labels.index(wanted)}, drop=True)
    needed = {*_TIME_AXES, "lead", *(dim for role in ("lat", "lon") if role in data.coords for dim in data[role].dims)}
    return data.squeeze([dim for dim, size in data.sizes.items() if size == 1 and dim not in needed], drop=True)


def _join(files: list[Path], parts: list[xr.DataArray]) -> xr.DataArray:
    """The files' steps together, on the first file's cells."""
    if len(parts) == 1:
        return parts[0]
    if all("member" in part.dims for part in parts):
        # Forecasts often have more members than their hindcasts.
        most = max(part.sizes["member"] for part in parts)
        parts = [
            part.drop_vars("member", errors="ignore").pad(member=(0, most - part.sizes["member"]), keep_attrs=True)
            for part in parts
        ]
    first = parts[0]
    axis = next((axis for axis in _TIME_AXES if axis in first.dims), None)
    cells = {name: coord for name, coord in first.coords.items() if axis not in coord.dims}
    for place, (file, part) in enumerate(zip(files, parts, strict=True)):
        if axis is None or _likeness(part, axis) != _likeness(first, axis):
            raise GridselError(
                f"{file} and {files[0]} cannot be joined in time: their grids, calendars or units differ."
            )
        steps = {name: coord.variable for name, coord in part.coords.items() if coord.dims == (axis,)}
        try:
            parts[place] = on_cells_of(part, first, axis, str(file)).assign_coords(steps).transpose(*first.dims)
        except GridselError:
            raise GridselError(f"{file} is on another grid than {files[0]}, so they cannot be joined.") from None
    if not all("months" in part.coords for part in parts):
        parts = [part.drop_vars("months", errors="ignore") for part in parts]
    return xr.concat(parts, axis, coords="minimal", compat="override", join="override").assign_coords(cells)


def _likeness(part: xr.DataArray, axis: str) -> tuple[Any, ...]:
    calendar = getattr(part.indexes.get(axis), "calendar", None)
    return {dim: size * (dim != axis) for dim, size in part.sizes.items()}, calendar, part.attrs.get("units")
