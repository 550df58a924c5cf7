"""One variable of a NetCDF file or a Zarr store, with standard axes and every kind of missing value masked."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from gridsel.analysis.data.timeline import month_numbers
from gridsel.errors import GridselError
from gridsel.io.axes import decode_lead, decode_time, find_roles, position
from gridsel.io.text import looks_like_code, refuse_undeclared_codes

_CODING = (
    "_FillValue",
    "missing_value",
    "scale_factor",
    "add_offset",
    "valid_range",
    "valid_min",
    "valid_max",
    "_Unsigned",
)
_KEPT = ("units", "long_name", "standard_name")
# Far above any measurement, and below the usual fills of 1e20 and 9.97e36.
_HUGE = 9e19
_CHUNK_BYTES = 32e6


def open_raw(path: Path) -> xr.Dataset:
    """The file with nothing decoded and nothing read yet."""
    try:
        if path.is_dir():
            if not any((path / name).exists() for name in ("zarr.json", ".zgroup")):
                raise GridselError(f"{path} is a folder. Name its files with a pattern, such as {path / '*.nc'}.")
            return xr.open_dataset(path, engine="zarr", decode_cf=False, cache=False, consolidated=False)
        with path.open("rb") as file:
            classic = file.read(4) in (b"CDF\x01", b"CDF\x02")
        if classic:
            # The NetCDF library reads a classic file that is cut short as zeros. SciPy's reader refuses it.
            xr.open_dataset(path, engine="scipy", decode_cf=False).close()
        return xr.open_dataset(path, engine="netcdf4", decode_cf=False, cache=False)
    except ImportError:
        raise GridselError(f"{path} is a Zarr store. Install gridsel with its extra: pip install '.[zarr]'.") from None
    except (OSError, ValueError, IndexError, TypeError, KeyError):
        raise GridselError(f"{path} is cut short, damaged, or not {'Zarr' if path.is_dir() else 'NetCDF'}.") from None


def field_names(dataset: xr.Dataset) -> list[str]:
    """The variables that hold data rather than describe axes. Those with time and units come first."""
    helpers = {
        word
        for v in dataset.variables.values()
        for key in ("bounds", "coordinates")
        for word in str(v.attrs.get(key, "")).split()
    }
    ranks = {}
    for name, variable in dataset.data_vars.items():
        if (
            variable.dtype.kind in "fiub"
            and variable.ndim
            and name not in helpers
            and not str(name).endswith(("_bnds", "_bounds"))
        ):
            roles = find_roles(dataset, variable.dims)
            if name not in roles.values():
                ranks[str(name)] = not {"time", "start"} & set(roles), "units" not in variable.attrs
    timed = [name for name, rank in ranks.items() if not rank[0]]
    return sorted(timed or ranks, key=lambda name: ranks[name])


@dataclass(frozen=True)
class _Stored:
    """A variable on disk that reads as floats with NaN in its gaps. It is an array as far as dask is concerned."""

    path: Path
    variable: xr.Variable
    missing: Sequence[float] | None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.variable.shape

    @property
    def ndim(self) -> int:
        return self.variable.ndim

    @property
    def dtype(self) -> np.dtype:
        packed = {"scale_factor", "add_offset"} & set(self.variable.attrs)
        return np.dtype("f4" if self.variable.dtype == "f4" and not packed else "f8")

    def __getitem__(self, index: Any) -> np.ndarray:
        try:
            raw = self.variable[index].values
        except (OSError, RuntimeError, ValueError) as error:
            raise GridselError(f"{self.path} is damaged: {error}.") from None
        return self._unpack(raw)

    def _unpack(self, raw: np.ndarray) -> np.ndarray:
        from netCDF4 import default_fillvals

        coding = {key: self.variable.attrs[key] for key in _CODING if key in self.variable.attrs}
        unsigned = str(coding.pop("_Unsigned", "")).lower() == "true" and raw.dtype.kind == "i"
        given = {key: numbers for key, value in coding.items() if (numbers := _as_numbers(value))}
        fills = [*given.get("_FillValue", ()), *given.get("missing_value", ())]
        if "_FillValue" not in given and raw.dtype.kind in "iu" and raw.itemsize > 1:
            fills.append(default_fillvals[raw.dtype.str[1:]])
        bad = np.zeros(raw.shape, bool)
        for fill in {fill for fill in fills if abs(fill) < _HUGE}:
            # A fill written in another precision than the data is the same number to single precision.
            bad |= raw.astype("f4", copy=False) == np.float32(fill) if raw.dtype.kind == "f" else raw == fill
        values = (raw.view(f"u{raw.itemsize}") if unsigned else raw).astype(self.dtype, copy=not raw.flags.owndata)
        scale, offset = given.get("scale_factor", [1])[0], given.get("add_offset", [0])[0]
        low, high = [
            *given.get("valid_range", ()),
            *given.get("valid_min", [-_HUGE]),
            *given.get("valid_max", [_HUGE]),
        ][:2]
        # CF gives the valid range in packed values, but a range of floats on packed integers is in real units.
        unpacked_range = raw.dtype.kind in "iu" and any(
            np.asarray(v).dtype.kind == "f" for k, v in coding.items() if k.startswith("valid")
        )
        if unsigned and high < low:
            high += 256**raw.itemsize
        if not unpacked_range:
            bad |= (values < low) | (values > high)
        if (scale, offset) != (1, 0):
            values = values * scale + offset
        if unpacked_range:
            bad |= (values < low - abs(scale)) | (values > high + abs(scale))
        for code in self.missing or ():
            bad |= np.isclose(values, code, rtol=1e-6, atol=0)
        values = np.where(bad, np.nan, values) if bad.any() else values
        extremes = (extreme.reduce(values, None, initial=0) for extreme in (np.fmin, np.fmax))
        # Among a field's many values, a real one may well be -9.9.
        if self.missing is None and any(looks_like_code(v) and (abs(v) > 90 or self.ndim == 1) for v in extremes):
            refuse_undeclared_codes(self.path, values)
        return values


def _as_numbers(value: Any) -> list[float]:
    try:
        return [float(part) for part in (value.rstrip("fF ").split() if isinstance(value, str) else np.ravel(value))]
    except ValueError:
        return []


def read_variable(
    path: Path, dataset: xr.Dataset, name: str, lazy: bool, missing: Sequence[float] | None, first_lead: int | None
) -> xr.DataArray:
    variable = dataset[name].variable
    try:
        roles = find_roles(dataset, variable.dims)
        renames, coords = _axes(dataset, variable.dims, roles, first_lead)
    except GridselError as error:
        raise GridselError(f"{path}: {error}.") from None
    dims = [renames.get(dim, dim) for dim in variable.dims]
    stored = _Stored(path, variable, missing)
    if lazy:
        import dask.array

        chunks = _chunks(variable, dims, coords)
        values = dask.array.from_array(stored, chunks, name=False, fancy=False, meta=np.empty(0, stored.dtype))
    else:
        values = stored[...]
    attrs = {key: str(variable.attrs[key]) for key in _KEPT if key in variable.attrs}
    data = xr.DataArray(values, dims=dims, name=name, attrs=attrs)
    data = data.expand_dims([axis for axis in ("time", "year", "start", "lead") if axis in coords and axis not in dims])
    data = data.assign_coords(coords)
    if "expver" in data.dims:
        # Copernicus puts each month in either the final or the preliminary version, and leaves the other missing.
        versions = [data.isel(expver=k, drop=True) for k in np.argsort(data["expver"].values)]
        data = versions[0]
        for version in versions[1:]:
            data = data.fillna(version)
    return data


def _axes(
    dataset: xr.Dataset, dims: tuple[Hashable, ...], roles: dict[str, Hashable], first_lead: int | None
) -> tuple[dict[Hashable, str], dict[Any, Any]]:
    """The new names of the dimensions, and the coordinates under those names."""
    renames: dict[Hashable, str] = {}
    coords: dict[Any, Any] = {}
    for role, name in roles.items():
        axis = role
        if role == "time":
            coords |= decode_time(dataset, name)
            axis = "year" if "year" in coords else "time"
        elif role == "start":
            decoded = decode_time(dataset, name)
            if "time" not in decoded:
                raise GridselError(f"its forecast starts, '{name}', are plain years, and need a month too")
            coords["start"] = decoded["time"]
        elif role == "lead":
            coords |= decode_lead(dataset[name], first_lead)
        if dataset[name].ndim == 1:
            renames[dataset[name].dims[0]] = "station" if role == "lon" and dataset[name].dims[0] in renames else axis
    for role in {"lat", "lon"} & set(roles):
        source = dataset[roles[role]].variable
        coords[role] = position(role, xr.Variable([renames.get(dim, dim) for dim in source.dims], source.values))
    # A result of `seasonal` that was saved keeps the dates by which it is paired, and its trials.
    for name in {"season_start", "season_end", "issued", "trials"} & set(dataset.variables) if "year" in coords else ():
        coords[name] = "year", dataset[name].values if name == "trials" else decode_time(dataset, name)["time"]
    for dim in dims:
        axis = str(renames.get(dim, dim))
        ids = [name for name, v in dataset.variables.items() if v.dims[:1] == (dim,) and v.attrs.get("cf_role")]
        texts = [
            name
            for name, v in dataset.variables.items()
            if v.dims[:1] == (dim,) and v.dtype.kind in "OSU" and axis == "station"
        ]
        sources = [name for name in (*ids, dim, *texts) if name in dataset.variables]
        if axis not in coords and sources:
            coords[axis] = _labels(dataset[sources[0]].values)
    return renames, coords


def _labels(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "S":
        return np.array(
            [row.tobytes().decode(errors="replace").strip("\0 ") for row in values.reshape(len(values), -1)]
        )
    return values


def _chunks(variable: xr.Variable, dims: list[Hashable], coords: dict[Any, Any]) -> Any:
    """Whole chunks of the file, so that none is read twice, cut at months, so that unneeded ones are not read."""
    from dask.array.core import normalize_chunks

    on_disk = variable.encoding.get("chunksizes") or variable.encoding.get("chunks")
    wanted: list[Any] = ["auto"] * len(dims)
    for axis, dim in enumerate(dims):
        grain = on_disk[axis] if on_disk else 1 if axis < len(dims) - 1 else variable.shape[axis]
        step_bytes = variable.nbytes / variable.shape[axis]
        if dim in ("start", "lead", "year") and step_bytes > 1e6:
            wanted[axis] = grain
        elif dim == "time" and grain == 1:
            months = month_numbers(xr.DataArray(coords["time"]))
            runs = np.diff(np.flatnonzero(np.diff(months, prepend=-1, append=-1)))
            most = max(1, int(_CHUNK_BYTES / step_bytes))
            if step_bytes * runs.max() > 5e4:
                wanted[axis] = tuple(int(min(most, run - done)) for run in runs for done in range(0, run, most))
        elif dim == "time":
            wanted[axis] = grain
    return normalize_chunks(tuple(wanted), variable.shape, _CHUNK_BYTES, variable.dtype, on_disk)
