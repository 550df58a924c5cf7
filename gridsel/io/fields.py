"""Fields and stations, from any supported format and any number of files."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import xarray as xr

from gridsel.errors import GridselError, choose, unknown
from gridsel.inputs.grids import on_cells_of
from gridsel.inputs.timeline import in_order
from gridsel.io.axes import position
from gridsel.io.containers import open_raw
from gridsel.io.cpt import read_cpt
from gridsel.io.netcdf import field_names, read_variable
from gridsel.io.options import Options
from gridsel.io.sources import Source, fetched, unpacked
from gridsel.io.stations import read_stations
from gridsel.io.text import WORKBOOKS

# Data up to this size are read at once, as dask would cost more than it saves.
_EAGER_BYTES = 16e6
_TIME_AXES = ("time", "year", "start")


def open_field(
    path: Source,
    variable: str | None = None,
    *,
    pick: Mapping[str, Any] | None = None,
    first_lead: int | None = None,
    positions: Source | None = None,
    missing: float | Sequence[float] | None = None,
    valid_range: Sequence[float] | None = None,
    date_format: str | None = None,
    header: Sequence[str] | None = None,
    skip_lines: int = 0,
    sheet: str | None = None,
) -> xr.DataArray:
    """One variable on a grid or at stations, for `seasonal` to reduce.

    Parameters
    ----------
    path : str, path or list of them
        NetCDF, Zarr, GRIB, CPT text, or a table of stations; a file, a pattern or a URL.
    variable : str, optional
        Needed where the file holds several.
    pick : mapping, optional
        One label of any further dimension, such as {"level": 850} or {"model": "CanESM5"}.
    first_lead : {0, 1}, optional
        The number that a hindcast with whole-number leads gives to its start month.
    positions : str or path, optional
        For a table of stations: a second one, with their names, Lat and Lon.
    missing : float or sequence of float, optional
        The codes of missing values that the file does not declare. An empty list says that every value is real.
    valid_range : (float, float), optional
        The least and the greatest real value, in place of the file's own. Any other is missing.
    date_format : str, optional
        For a table: a `strptime` format, where its dates are unusual or could be read in two ways.
    header : sequence of str, optional
        For a table: the names of its columns, such as ["year", "month", "rain"], in place of its own.
    skip_lines : int, default 0
        For a table: the lines at its top that are no part of it.
    sheet : str, optional
        For a workbook: the sheet, where several hold data.

    Returns
    -------
    xarray.DataArray
        Along `time` (or `year`; or `start`, `lead` and `member`), with `lat`, `lon` and perhaps `station`. Where
        the file says how long each step lasts, `time` is its start, and `days` its length. Data above 16 MB are
        dask-backed.

    Examples
    --------
    >>> import gridsel
    >>> gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc").dims
    ('time', 'lat', 'lon')
    """
    table = {"date_format": date_format, "header": header, "sheet": sheet}
    with fetched(path) as files, fetched(positions) if positions else nullcontext([None]) as position_files:
        options = Options.of(
            missing, valid_range, skip_lines, first_lead=first_lead, positions=position_files[0], **table
        )
        return read_field(files, variable, pick or {}, options)


def read_field(files: list[Path], variable: str | None, pick: Mapping[str, Any], options: Options) -> xr.DataArray:
    parts = [_tidy(file, _open_one(file, variable, len(files), options), pick) for file in files]
    data = _join(files, parts)
    data.attrs["source_file"] = files[0].name if len(files) == 1 else f"{files[0].name} (with {len(files) - 1} more)"
    axis = next((axis for axis in _TIME_AXES if axis in data.dims), None)
    return in_order(data, axis).transpose(axis, ...) if axis else data


def file_kind(path: Path) -> str:
    """ "NetCDF", "Zarr", "GRIB", "CPT" or "table", by its first bytes."""
    if path.is_dir():
        if not any((path / name).exists() for name in ("zarr.json", ".zgroup")):
            raise GridselError(f"{path} is a folder. Name its files with a pattern, such as {path / '*.nc'}.")
        return "Zarr"
    plain = unpacked(path)
    try:
        with plain.open("rb") as file:
            head = file.read(4096)
    except OSError as error:
        raise GridselError(f"Could not read {path}: {error.strerror}.") from None
    if not head:
        raise GridselError(f"{path} is empty.")
    if head.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise GridselError(f"{path} is a web page, not data. Its download may have failed.")
    if head.startswith(b"GRIB"):
        return "GRIB"
    if head.startswith(b"PK\x03\x04") and plain.suffix.lower() not in WORKBOOKS:
        raise GridselError(f"{path} is a zip archive. Unzip it.")
    if head.startswith((b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")) or plain.suffix.lower() in (".nc", ".nc4"):
        return "NetCDF"
    # UTF-16 has a zero byte beside each letter.
    return "CPT" if b"xmlns:cpt" in head.replace(b"\0", b"").lower() else "table"


def _open_one(path: Path, variable: str | None, files: int, options: Options) -> xr.DataArray:
    kind = file_kind(path)
    if kind in ("CPT", "table"):
        data = read_cpt(unpacked(path), variable, options) if kind == "CPT" else read_stations(path, variable, options)
        try:
            cells = {role: position(role, data[role].variable) for role in ("lat", "lon") if role in data.coords}
        except GridselError as error:
            raise GridselError(f"{path}: {error}.") from None
        return data.assign_coords(cells)
    datasets = open_raw(unpacked(path), kind)
    is_held = any(variable in dataset.data_vars for dataset in datasets)
    names = [name for dataset in datasets for name in field_names(dataset)]
    name = str(variable) if is_held else choose(path, list(dict.fromkeys(names)), variable)
    dataset, *others = (dataset for dataset in datasets if name in dataset.data_vars)
    if others:
        raise GridselError(f"{path} holds {name} on several kinds of level or step. Save each kind by itself.")
    if dataset[name].dtype.kind not in "fiub" or not dataset[name].size:
        raise GridselError(f"The variable {name} of {path} holds no numbers.")
    # A lazy read opens the file again when it needs to.
    with dataset:
        return read_variable(path, dataset, name, dataset[name].nbytes * files > _EAGER_BYTES, options)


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
    if not all("days" in part.coords for part in parts):
        parts = [part.drop_vars("days", errors="ignore") for part in parts]
    return xr.concat(parts, axis, coords="minimal", compat="override", join="override").assign_coords(cells)


def _likeness(part: xr.DataArray, axis: str) -> tuple[Any, ...]:
    calendar = getattr(part.indexes.get(axis), "calendar", None)
    return {dim: size * (dim != axis) for dim, size in part.sizes.items()}, calendar, part.attrs.get("units")
