"""One variable of a NetCDF, Zarr or GRIB file, with standard axes and every kind of missing value masked."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.inputs.timeline import month_numbers
from gridsel.io.axes import SEASON_DATES, find_roles, position, unrotated
from gridsel.io.model_runs import along_start_and_lead, is_model_run
from gridsel.io.options import Options
from gridsel.io.packing import Stored
from gridsel.io.times import decode_time, has_date

_KEPT = ("units", "long_name", "standard_name", "GRIB_stepType")
_POSITION_NAMES = ("lat", "lon", "latitude", "longitude", "Y", "X")
_CHUNK_BYTES = 32e6


def field_names(dataset: xr.Dataset) -> list[str]:
    """The variables that hold data rather than describe axes. Those with time and units come first."""
    describing = set()
    for variable in dataset.variables.values():
        for key in ("bounds", "climatology", "coordinates"):
            describing |= set(str(variable.attrs.get(key, "")).split())
    timed: list[str] = []
    timeless: list[str] = []
    for name, field in dataset.data_vars.items():
        is_numbers = field.dtype.kind in "fiub" and field.ndim > 0
        if not is_numbers or name in describing or str(name).endswith(("_bnds", "_bounds")):
            continue
        roles = find_roles(dataset, field.variable)
        if name not in roles.values() and name != "valid_time":
            (timed if {"time", "start"} & set(roles) else timeless).append(str(name))
    return sorted(timed or timeless, key=lambda name: "units" not in dataset[name].attrs)


def read_variable(path: Path, dataset: xr.Dataset, name: str, lazy: bool, options: Options) -> xr.DataArray:
    roles = find_roles(dataset, dataset[name].variable)
    is_run = is_model_run(dataset, roles, dataset[name].variable)
    time_dims = [dim for role in ("start", "lead", "time") if role in roles for dim in dataset[roles[role]].dims]
    if "time" in roles and time_dims and not is_run:
        dataset = _without_undated(dataset, roles["time"])
    variable = dataset[name].variable
    stored = Stored.of(path, name, variable, options)
    try:
        times = {} if is_run or "time" not in roles else _times(dataset, roles["time"])
        cells = _cells(dataset, variable, roles)
    except GridselError as error:
        raise GridselError(f"{path}: {error}.") from None
    values = _lazily(stored, time_dims, times) if lazy else stored[...]
    attrs = {key: str(variable.attrs[key]) for key in _KEPT if key in variable.attrs}
    data = xr.DataArray(values, dims=variable.dims, name=name, attrs=attrs)
    data = _with_cells(data, dataset, roles, cells, time_dims)
    if is_run:
        try:
            return along_start_and_lead(data, dataset, roles, options.first_lead)
        except GridselError as error:
            raise GridselError(f"{path}: {error}.") from None
    if times:
        axis = "year" if "year" in times else "time"
        own_dims = dataset[roles["time"]].dims
        data = data.rename({own_dims[0]: axis}) if own_dims else data.expand_dims(axis)
        data = data.assign_coords(times)
    return _versions_merged(data) if "expver" in data.dims else data


def _without_undated(dataset: xr.Dataset, time: Hashable) -> xr.Dataset:
    is_dated = has_date(dataset[time])
    if is_dated.all() or not is_dated.any():
        return dataset
    return dataset.isel({dataset[time].dims[0]: np.flatnonzero(is_dated)})


def _times(dataset: xr.Dataset, time: Hashable) -> dict[str, Any]:
    coords = decode_time(dataset, time)
    if "year" in coords:
        # A result of `seasonal` that was saved keeps the dates by which it is paired, and its trials.
        for name in set(SEASON_DATES) & set(dataset.variables):
            coords[name] = "year", decode_time(dataset, name)["time"]
        if "trials" in dataset.variables:
            coords["trials"] = "year", dataset["trials"].values
    return coords


def _cells(dataset: xr.Dataset, field: xr.Variable, roles: dict[str, Hashable]) -> dict[str, xr.Variable]:
    """`lat` and `lon`, along the file's own dimensions."""
    found = {role: dataset[roles[role]].variable for role in ("lat", "lon") if role in roles}
    return {role: position(role, values) for role, values in (found or unrotated(dataset, field)).items()}


def _with_cells(
    data: xr.DataArray,
    dataset: xr.Dataset,
    roles: dict[str, Hashable],
    cells: dict[str, xr.Variable],
    time_dims: list[Hashable],
) -> xr.DataArray:
    """With every dimension but those of time named and labelled."""
    # Rotated axes may be called lat and lon.
    names: dict[Hashable, str] = {dim: f"grid_{dim}" for dim in data.dims if dim in _POSITION_NAMES}
    names |= {values.dims[0]: role for role, values in cells.items() if values.ndim == 1}
    if len(cells) == 2 and cells["lat"].ndim == 1 and cells["lat"].dims == cells["lon"].dims:
        names[cells["lat"].dims[0]] = "station"
    if "member" in roles:
        names[roles["member"]] = "member"
    names = {dim: name for dim, name in names.items() if dim not in time_dims}
    coords: dict[Any, Any] = {}
    for role, values in cells.items():
        coords[role] = [names.get(dim, dim) for dim in values.dims], values.values, values.attrs
    for dim in data.dims:
        axis = names.get(dim, dim)
        if axis not in coords and dim not in time_dims and (labels := _labels(dataset, dim, axis)) is not None:
            coords[axis] = labels
    return xr.DataArray(data.data, coords, [names.get(dim, dim) for dim in data.dims], data.name, data.attrs)


def _labels(dataset: xr.Dataset, dim: Hashable, axis: Hashable) -> np.ndarray | None:
    along = {name: variable for name, variable in dataset.variables.items() if variable.dims[:1] == (dim,)}
    sources = [name for name, variable in along.items() if variable.attrs.get("cf_role")]
    if dim in along:
        sources.append(dim)
    if axis == "station":
        sources += [name for name, variable in along.items() if variable.dtype.kind in "OSU"]
    if not sources:
        return None
    values = along[sources[0]].values
    if values.dtype.kind != "S":
        return values
    return np.array([row.tobytes().decode(errors="replace").strip("\0 ") for row in values.reshape(len(values), -1)])


def _versions_merged(data: xr.DataArray) -> xr.DataArray:
    """Copernicus puts each month in either the final or the preliminary version, and leaves the other missing."""
    merged, *later = (data.isel(expver=place, drop=True) for place in np.argsort(data["expver"].values))
    for version in later:
        merged = merged.fillna(version)
    return merged


def _lazily(stored: Stored, time_dims: list[Hashable], times: dict[str, Any]) -> Any:
    """In whole chunks of the file, so that none is read twice, cut at months, so that unneeded ones are not read."""
    import dask.array
    from dask.array.core import normalize_chunks

    variable = stored.variable
    on_disk = stored.chunks_on_disk
    wanted: list[Any] = ["auto"] * variable.ndim
    for axis, dim in enumerate(variable.dims):
        if dim not in time_dims:
            continue
        grain = on_disk[axis] if on_disk else 1 if axis < variable.ndim - 1 else variable.shape[axis]
        step_bytes = variable.nbytes / variable.shape[axis]
        if "time" not in times:
            wanted[axis] = grain if step_bytes > 1e6 else "auto"
        elif grain > 1:
            wanted[axis] = grain
        else:
            wanted[axis] = _monthly_chunks(times["time"], step_bytes)
    chunks = normalize_chunks(tuple(wanted), variable.shape, _CHUNK_BYTES, variable.dtype, on_disk)
    return dask.array.from_array(stored, chunks, name=False, fancy=False, meta=np.empty(0, stored.dtype))


def _monthly_chunks(time: np.ndarray, step_bytes: float) -> tuple[int, ...] | str:
    months = month_numbers(xr.DataArray(time))
    steps_in_month = np.diff(np.flatnonzero(np.diff(months, prepend=-1, append=-1)))
    if step_bytes * steps_in_month.max() <= 5e4:
        return "auto"
    most = max(1, int(_CHUNK_BYTES / step_bytes))
    return tuple(int(min(most, steps - done)) for steps in steps_in_month for done in range(0, steps, most))
