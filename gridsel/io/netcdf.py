"""One variable of a NetCDF, Zarr or GRIB file, with standard axes and every kind of missing value masked."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from gridsel.errors import naming_file
from gridsel.inputs.timeline import month_numbers
from gridsel.io.axes import SEASON_DATES, find_roles, position, unrotated
from gridsel.io.model_runs import along_start_and_lead, is_model_run
from gridsel.io.options import Options
from gridsel.io.packing import Stored
from gridsel.io.system_numbers import system_attrs
from gridsel.io.times import decode_time, has_date

_KEPT_ATTRS = ("units", "long_name", "standard_name", "cell_methods", "GRIB_stepType")
_POSITION_NAMES = ("lat", "lon", "latitude", "longitude", "Y", "X")
_CHUNK_BYTES = 32e6
# A step or a month smaller than these is not worth a task of its own.
_SMALL_STEP_BYTES = 1e6
_SMALL_MONTH_BYTES = 5e4


def field_names(dataset: xr.Dataset) -> list[str]:
    """List the variables that hold data rather than describe axes.

    If any of them has a time, those without one are left out. Those with units come first.
    """
    describing = set()
    for variable in dataset.variables.values():
        for key in ("bounds", "climatology", "coordinates"):
            describing.update(str(variable.attrs.get(key, "")).split())
    timed = []
    timeless = []
    for name, field in dataset.data_vars.items():
        is_numbers = field.dtype.kind in "fiub" and field.ndim > 0
        if not is_numbers or name in describing or str(name).endswith(("_bnds", "_bounds")):
            continue
        roles = find_roles(dataset, field.variable)
        if name in roles.values() or name == "valid_time":
            continue
        if "time" in roles or "start" in roles:
            timed.append(str(name))
        else:
            timeless.append(str(name))
    return sorted(timed or timeless, key=lambda name: "units" not in dataset[name].attrs)


def read_variable(path: Path, dataset: xr.Dataset, name: str, is_lazy: bool, options: Options) -> xr.DataArray:
    """Read a variable of an undecoded dataset, into memory or as a dask array."""
    roles = find_roles(dataset, dataset[name].variable)
    is_forecast = is_model_run(dataset, roles, dataset[name].variable)
    has_plain_time = "time" in roles and not is_forecast
    time_dims: list[Hashable] = []
    for role in ("start", "lead", "time"):
        if role in roles:
            time_dims += dataset[roles[role]].dims
    if has_plain_time and time_dims:
        dataset = _without_undated_steps(dataset, roles["time"])

    variable = dataset[name].variable
    stored = Stored.of(path, name, variable, options)
    with naming_file(path):
        times = _time_coords(dataset, roles["time"]) if has_plain_time else {}
        cells = _cell_positions(dataset, variable, roles)
    values = _as_dask_array(stored, time_dims, times) if is_lazy else stored[...]
    attrs = {key: str(variable.attrs[key]) for key in _KEPT_ATTRS if key in variable.attrs}
    data = xr.DataArray(values, dims=variable.dims, name=name, attrs=attrs)
    data = _with_cells(data, dataset, roles, cells, time_dims)

    if is_forecast:
        with naming_file(path):
            data = along_start_and_lead(data, dataset, roles, options.first_lead)
        if "start" in data.dims:
            kept_dims = [dim for dim in variable.dims if dim not in time_dims and dataset.sizes[dim] > 1]
            data.attrs |= system_attrs(path, dataset, name, kept_dims)
        return data
    if has_plain_time:
        data = _with_times(data, dataset[roles["time"]], times)
    if "expver" in data.dims:
        data = _with_versions_merged(data)
    return data


def _without_undated_steps(dataset: xr.Dataset, time: Hashable) -> xr.Dataset:
    is_dated = has_date(dataset[time])
    if is_dated.all() or not is_dated.any():
        return dataset
    return dataset.isel({dataset[time].dims[0]: np.flatnonzero(is_dated)})


def _time_coords(dataset: xr.Dataset, time: Hashable) -> dict[str, Any]:
    coords = decode_time(dataset, time)
    if "year" in coords:
        # A result of `seasonal` that was saved keeps the dates by which it is paired, and its trials.
        for name in SEASON_DATES:
            if name in dataset.variables:
                coords[name] = "year", decode_time(dataset, name)["time"]
        if "trials" in dataset.variables:
            coords["trials"] = "year", dataset["trials"].values
    return coords


def _with_times(data: xr.DataArray, file_time: xr.DataArray, times: dict[str, Any]) -> xr.DataArray:
    axis = "year" if "year" in times else "time"
    if not file_time.dims:
        return data.expand_dims(axis).assign_coords(times)
    return data.rename({file_time.dims[0]: axis}).assign_coords(times)


def _cell_positions(dataset: xr.Dataset, field: xr.Variable, roles: dict[str, Hashable]) -> dict[str, xr.Variable]:
    """Return `lat` and `lon`, along the file's own dimensions."""
    positions: dict[str, xr.Variable] = {}
    for role in ("lat", "lon"):
        if role in roles:
            positions[role] = dataset[roles[role]].variable
    if not positions:
        positions = unrotated(dataset, field)
    return {role: position(role, values) for role, values in positions.items()}


def _with_cells(
    data: xr.DataArray,
    dataset: xr.Dataset,
    roles: dict[str, Hashable],
    cells: dict[str, xr.Variable],
    time_dims: list[Hashable],
) -> xr.DataArray:
    """Name and label every dimension but those of time."""
    new_names = _standard_dim_names(data, roles, cells)
    for dim in time_dims:
        new_names.pop(dim, None)

    def renamed(dims: tuple[Hashable, ...]) -> list[Hashable]:
        return [new_names.get(dim, dim) for dim in dims]

    coords: dict[Any, Any] = {}
    for role, positions in cells.items():
        coords[role] = renamed(positions.dims), positions.values, positions.attrs
    for dim, new_name in zip(data.dims, renamed(data.dims), strict=True):
        if new_name in coords or dim in time_dims:
            continue
        labels = _labels(dataset, dim, is_stations=new_name == "station")
        if labels is not None:
            coords[new_name] = labels
    return xr.DataArray(data.data, coords, dims=renamed(data.dims), name=data.name, attrs=data.attrs)


def _standard_dim_names(
    data: xr.DataArray, roles: dict[str, Hashable], cells: dict[str, xr.Variable]
) -> dict[Hashable, str]:
    # Rotated axes may be called lat and lon, and must make way for the true positions.
    names: dict[Hashable, str] = {dim: f"grid_{dim}" for dim in data.dims if dim in _POSITION_NAMES}
    for role, positions in cells.items():
        if positions.ndim == 1:
            names[positions.dims[0]] = role
    is_stations = len(cells) == 2 and cells["lat"].ndim == 1 and cells["lat"].dims == cells["lon"].dims
    if is_stations:
        names[cells["lat"].dims[0]] = "station"
    if "member" in roles:
        names[roles["member"]] = "member"
    return names


def _labels(dataset: xr.Dataset, dim: Hashable, is_stations: bool) -> np.ndarray | None:
    """Take a dimension's labels from the variable with a cf_role, or else its coordinate, or else stations' names."""
    along_dim = {name: variable for name, variable in dataset.variables.items() if variable.dims[:1] == (dim,)}
    candidates = [variable for variable in along_dim.values() if variable.attrs.get("cf_role")]
    if dim in along_dim:
        candidates.append(along_dim[dim])
    if is_stations:
        candidates += [variable for variable in along_dim.values() if variable.dtype.kind in "OSU"]
    if not candidates:
        return None
    labels = candidates[0].values
    if labels.dtype.kind != "S":
        return labels
    # Classic files hold text as padded rows of single characters.
    rows = labels.reshape(len(labels), -1)
    return np.array([row.tobytes().decode(errors="replace").strip("\0 ") for row in rows])


def _with_versions_merged(data: xr.DataArray) -> xr.DataArray:
    """Copernicus puts each month in either the final or the preliminary version, and leaves the other missing."""
    final, *preliminary = np.argsort(data["expver"].values)
    merged = data.isel(expver=final, drop=True)
    for place in preliminary:
        merged = merged.fillna(data.isel(expver=place, drop=True))
    return merged


def _as_dask_array(stored: Stored, time_dims: list[Hashable], times: dict[str, Any]) -> Any:
    """Follow the file's chunks, so that none is read twice, and cut at months, so that unneeded ones are not read."""
    import dask.array
    from dask.array.core import normalize_chunks

    variable = stored.variable
    wanted = []
    for axis, dim in enumerate(variable.dims):
        wanted.append(_chunks_along_time(stored, axis, times) if dim in time_dims else "auto")
    chunks = normalize_chunks(
        tuple(wanted), variable.shape, limit=_CHUNK_BYTES, dtype=variable.dtype, previous_chunks=stored.chunks_on_disk
    )
    return dask.array.from_array(stored, chunks, name=False, fancy=False, meta=np.empty(0, stored.dtype))


def _chunks_along_time(stored: Stored, axis: int, times: dict[str, Any]) -> int | tuple[int, ...] | str:
    steps = stored.shape[axis]
    step_bytes = stored.variable.nbytes / steps
    if stored.chunks_on_disk:
        steps_read_together = stored.chunks_on_disk[axis]
    elif axis == stored.ndim - 1:
        # With time last, each cell's whole series lies together on disk.
        steps_read_together = steps
    else:
        steps_read_together = 1
    if "time" not in times:
        return steps_read_together if step_bytes > _SMALL_STEP_BYTES else "auto"
    if steps_read_together > 1:
        return steps_read_together
    return _monthly_chunks(times["time"], step_bytes)


def _monthly_chunks(time: np.ndarray, step_bytes: float) -> tuple[int, ...] | str:
    months = month_numbers(xr.DataArray(time))
    month_edges = np.flatnonzero(np.diff(months, prepend=-1, append=-1))
    steps_by_month = np.diff(month_edges)
    if step_bytes * steps_by_month.max() <= _SMALL_MONTH_BYTES:
        return "auto"
    most_steps = max(1, int(_CHUNK_BYTES / step_bytes))
    chunks = []
    for steps in steps_by_month.tolist():
        for first in range(0, steps, most_steps):
            chunks.append(min(most_steps, steps - first))
    return tuple(chunks)
