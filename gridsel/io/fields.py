"""Fields and stations, from any supported format and any number of files."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import xarray as xr

from gridsel.errors import GridselError, choose, naming_file, unknown
from gridsel.inputs.grids import on_cells_of
from gridsel.inputs.timeline import in_order
from gridsel.io.alike_files import joined_alike
from gridsel.io.axes import position
from gridsel.io.containers import open_raw
from gridsel.io.cpt import read_cpt
from gridsel.io.netcdf import field_names, read_variable
from gridsel.io.options import Options
from gridsel.io.sources import Source, fetched, unpacked
from gridsel.io.stations import read_stations
from gridsel.io.system_numbers import refuse_several_systems
from gridsel.io.text import WORKBOOKS

# Data up to this size are read at once, as dask would cost more than it saves.
_EAGER_BYTES = 16e6
# So few files are read one by one, which lets every message name its own file.
_FEW_FILES = 12
_TIME_AXES = ("time", "year", "start")
# The first bytes of the three classic formats, and of HDF5.
_NETCDF_SIGNATURES = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")
_ZIP_SIGNATURE = b"PK\x03\x04"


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
    """Open one variable on a grid or at stations, for `seasonal` to reduce.

    Parameters
    ----------
    path : str, path or list of them
        NetCDF, Zarr, GRIB, CPT text, or a table of stations; a file, a pattern or a URL.
    variable : str, default None
        Needed where the file holds several.
    pick : mapping, default None
        One label of any further dimension, such as {"level": 850} or {"model": "CanESM5"}.
    first_lead : {0, 1}, default None
        The number that a hindcast with whole-number leads gives to its start month.
    positions : str or path, default None
        For a table of stations: a second one, with their names, Lat and Lon.
    missing : float or sequence of float, default None
        The codes of missing values that the file does not declare. An empty list says that every value is real.
    valid_range : (float, float), default None
        The least and the greatest real value, in place of the file's own. Any other is missing.
    date_format : str, default None
        For a table: a `strptime` format, where its dates are unusual or could be read in two ways.
    header : sequence of str, default None
        For a table: the names of its columns, such as ["year", "month", "rain"], in place of its own.
    skip_lines : int, default 0
        For a table: the lines at its top that are no part of it.
    sheet : str, default None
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
    >>> sst = gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc")
    >>> sst.dims
    ('time', 'lat', 'lon')
    >>> sst.name, sst.attrs["source_file"]
    ('sst', 'pacific_sst.nc')
    """
    with ExitStack() as stack:
        files = stack.enter_context(fetched(path))
        positions_file = stack.enter_context(fetched(positions))[0] if positions else None
        options = Options.checked(
            missing=missing,
            valid_range=valid_range,
            date_format=date_format,
            header=header,
            skip_lines=skip_lines,
            sheet=sheet,
            first_lead=first_lead,
            positions=positions_file,
        )
        return read_field(files, variable, pick or {}, options)


def read_field(files: list[Path], variable: str | None, pick: Mapping[str, Any], options: Options) -> xr.DataArray:
    """Read a variable from files on this machine, and join their steps in order, with time first."""
    parts = []
    first_files = []
    place = 0
    while place < len(files):
        part, count = _open_next(files[place:], variable, len(files), options)
        parts.append(_without_single_dims(_picked(files[place], part, pick)))
        first_files.append(files[place])
        place += count
    data = _join(first_files, parts)
    data.attrs["source_file"] = files[0].name
    if len(files) > 1:
        data.attrs["source_file"] += f" (with {len(files) - 1} more)"
    axis = _time_axis(data)
    if axis is None:
        return data
    return in_order(data, axis).transpose(axis, ...)


def _time_axis(data: xr.DataArray) -> str | None:
    return next((axis for axis in _TIME_AXES if axis in data.dims), None)


def file_kind(path: Path) -> str:
    """Tell by its first bytes whether a file is "NetCDF", "Zarr", "GRIB", "CPT" or a "table" of text."""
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
    if head.startswith(_ZIP_SIGNATURE) and plain.suffix.lower() not in WORKBOOKS:
        raise GridselError(f"{path} is a zip archive. Unzip it.")
    if head.startswith(_NETCDF_SIGNATURES) or plain.suffix.lower() in (".nc", ".nc4"):
        return "NetCDF"
    # UTF-16 has a zero byte beside each letter.
    letters = head.replace(b"\0", b"").lower()
    return "CPT" if b"xmlns:cpt" in letters else "table"


def _open_next(files: list[Path], variable: str | None, file_count: int, options: Options) -> tuple[xr.DataArray, int]:
    """Read the first of the files, with any after it that are like it. Also returns how many files that is."""
    path = files[0]
    kind = file_kind(path)
    if kind == "CPT":
        return _with_checked_positions(path, read_cpt(unpacked(path), variable, options)), 1
    if kind == "table":
        return _with_checked_positions(path, read_stations(path, variable, options)), 1
    # A file that an error left open can crash the library when it is next opened. A lazy read opens it again itself.
    with ExitStack() as stack:
        datasets = [stack.enter_context(dataset) for dataset in open_raw(unpacked(path), kind)]
        name = _variable_name(path, datasets, variable)
        dataset, *also_holding_it = (dataset for dataset in datasets if name in dataset.data_vars)
        if also_holding_it:
            raise GridselError(f"{path} holds {name} on several kinds of level or step. Save each kind by itself.")
        if dataset[name].dtype.kind not in "fiub" or not dataset[name].size:
            raise GridselError(f"The variable {name} of {path} holds no numbers.")
        is_lazy = dataset[name].nbytes * file_count > _EAGER_BYTES
        if kind == "NetCDF" and len(files) > _FEW_FILES:
            joined, count = joined_alike(files, dataset, name, is_lazy)
            described = path.with_name(f"{path.name} (or one of the next {count - 1} files)") if count > 1 else path
            return read_variable(described, joined, name, is_lazy, options), count
        return read_variable(path, dataset, name, is_lazy, options), 1


def _with_checked_positions(path: Path, data: xr.DataArray) -> xr.DataArray:
    with naming_file(path):
        cells = {role: position(role, data[role].variable) for role in ("lat", "lon") if role in data.coords}
    return data.assign_coords(cells)


def _variable_name(path: Path, datasets: list[xr.Dataset], wanted: str | None) -> str:
    """Any variable may be asked for by its exact name, even one that does not look like a field."""
    if any(wanted in dataset.data_vars for dataset in datasets):
        return str(wanted)
    names = []
    for dataset in datasets:
        names += field_names(dataset)
    return choose(path, list(dict.fromkeys(names)), wanted)


def _picked(path: Path, data: xr.DataArray, pick: Mapping[str, Any]) -> xr.DataArray:
    for dim, wanted in pick.items():
        if dim not in data.dims:
            raise unknown(f"dimension of {path}:", dim, data.dims)
        labels = [_label_as_text(label) for label in data[dim].values.tolist()]
        if _label_as_text(wanted) not in labels:
            raise unknown(f"{dim} of {path}:", wanted, labels)
        data = data.isel({dim: labels.index(_label_as_text(wanted))}, drop=True)
    return data


def _label_as_text(label: object) -> str:
    """Labels are compared as text, so that 850, 850.0 and "850" are the same."""
    return f"{label:g}" if isinstance(label, float) else str(label)


def _without_single_dims(data: xr.DataArray) -> xr.DataArray:
    """Drop the dimensions of length one, other than those of time and of the cells."""
    needed: set[Hashable] = {*_TIME_AXES, "lead"}
    for role in ("lat", "lon"):
        if role in data.coords:
            needed.update(data[role].dims)
    single_dims = [dim for dim, size in data.sizes.items() if size == 1 and dim not in needed]
    return data.squeeze(single_dims, drop=True)


def _join(files: list[Path], parts: list[xr.DataArray]) -> xr.DataArray:
    """Put the files' steps together, on the first file's cells."""
    if len(parts) == 1:
        return parts[0]
    refuse_several_systems(files, parts)
    if all("member" in part.dims for part in parts):
        parts = _with_equal_members(parts)
    first = parts[0]
    axis = _time_axis(first)
    aligned = []
    for file, part in zip(files, parts, strict=True):
        if axis is None or not _can_join(part, first, axis):
            raise GridselError(
                f"{file} and {files[0]} cannot be joined in time: their grids, calendars or units differ."
            )
        time_coords = {name: coord.variable for name, coord in part.coords.items() if coord.dims == (axis,)}
        try:
            on_first_cells = on_cells_of(part, first, axis, str(file))
        except GridselError:
            raise GridselError(f"{file} is on another grid than {files[0]}, so they cannot be joined.") from None
        aligned.append(on_first_cells.assign_coords(time_coords).transpose(*first.dims))
    if not all("days" in part.coords for part in aligned):
        aligned = [part.drop_vars("days", errors="ignore") for part in aligned]
    joined = xr.concat(aligned, axis, coords="minimal", compat="override", join="override")
    timeless_coords = {name: coord for name, coord in first.coords.items() if axis not in coord.dims}
    return joined.assign_coords(timeless_coords)


def _with_equal_members(parts: list[xr.DataArray]) -> list[xr.DataArray]:
    """Pad with missing members, as forecasts often have more than their hindcasts."""
    most_members = max(part.sizes["member"] for part in parts)
    padded = []
    for part in parts:
        unlabelled = part.drop_vars("member", errors="ignore")
        padded.append(unlabelled.pad(member=(0, most_members - part.sizes["member"]), keep_attrs=True))
    return padded


def _can_join(part: xr.DataArray, first: xr.DataArray, axis: str) -> bool:
    if set(part.dims) != set(first.dims):
        return False
    has_same_sizes = all(part.sizes[dim] == first.sizes[dim] for dim in first.dims if dim != axis)
    has_same_calendar = _calendar(part, axis) == _calendar(first, axis)
    has_same_units = part.attrs.get("units") == first.attrs.get("units")
    return has_same_sizes and has_same_calendar and has_same_units


def _calendar(data: xr.DataArray, axis: str) -> str | None:
    return getattr(data.indexes.get(axis), "calendar", None)
