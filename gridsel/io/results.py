"""Results as NetCDF that CDO and ncview open, and as CSV for stations."""

import re
from collections.abc import Hashable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gridsel.errors import GridselError
from gridsel.geography import is_stations, names_dim
from gridsel.io.containers import netcdf_store, opened_to_write
from gridsel.results.migrations import FORMAT_VERSION, upgraded
from gridsel.results.models import NOT_FITTED, model_name
from gridsel.results.record import Record, stored_version
from gridsel.results.schema import by_suffix
from gridsel.results.status import Status


def write_netcdf(result: xr.Dataset, path: Path, title: str) -> None:
    result, encoding = _as_stored(result, title)
    with _blaming_the_disk(), closing(netcdf_store(path, "w")) as store:
        result.compute().dump_to_store(store, encoding=encoding)


@dataclass(frozen=True)
class SlabFile:
    """A result's file, whose values are written a part of the map at a time, by any thread or process."""

    path: Path

    @classmethod
    def create(cls, outline: xr.Dataset, path: Path, title: str) -> "SlabFile":
        """Writes all but the values of the lazy variables, which are not read."""
        outline, encoding = _as_stored(outline, title)
        for name in outline.data_vars:
            # A compressed chunk would be read and written again for each part.
            encoding[name].pop("zlib", None)
        with _blaming_the_disk(), closing(netcdf_store(path, "w")) as store:
            # Otherwise the library first fills the whole file with missing values.
            store.ds.set_fill_off()
            outline.dump_to_store(store, encoding=encoding, writer=xr.backends.common.ArrayWriter())
        return cls(path.absolute())

    @property
    def lock(self) -> Path:
        return self.path.with_name(f"{self.path.stem}.lock{self.path.suffix}")

    def write(self, slab: tuple[slice, ...], variables: Mapping[str, np.ndarray]) -> None:
        """`slab` indexes the axes of the cells, which follow that of the years."""
        from filelock import FileLock

        with _blaming_the_disk(), FileLock(self.lock), opened_to_write(self.path) as file:
            for name, values in variables.items():
                file[name][:, *slab] = values


@contextmanager
def _blaming_the_disk() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise OSError(f"{error} (is the disk full?)") from None


def _as_stored(result: xr.Dataset, title: str) -> tuple[xr.Dataset, dict[Hashable, dict[str, Any]]]:
    """The result as its file has it, and each variable's encoding."""
    result = result.copy().assign_attrs(
        Conventions="CF-1.8",
        title=title,
        history=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} written by gridsel",
    )
    dim = names_dim(result)
    if dim:
        # CDO cannot open a file with a coordinate of strings, but passes over an array of characters.
        ids = result[dim].values.astype(str)
        result = result.drop_vars(dim).assign_coords({f"{dim}_id": (dim, ids, {"long_name": dim.capitalize()})})
    encoding = {}
    for name, variable in result.variables.items():
        # What an input's file did is no guide to how this one should be written.
        variable.encoding = {}
        encoding[name] = _encoding(name, variable, is_coord=name in result.coords)
        if name in result.coords and "standard_name" not in variable.attrs:
            variable.attrs.setdefault("long_name", str(name).replace("_", " "))
    return result, encoding


def _encoding(name: Hashable, variable: xr.Variable, is_coord: bool) -> dict[str, Any]:
    """As CF 1.8 has it, which allows no 64-bit integers and no missing coordinates."""
    encoding: dict[str, Any] = {"_FillValue": None} if is_coord else {}
    if name in ("station_id", "zone_id", "outline"):
        encoding["dtype"] = "S1"
    elif variable.dtype.kind == "M":
        encoding |= {"units": "days since 1900-01-01", "calendar": "proleptic_gregorian", "dtype": "int32"}
    elif variable.dtype == np.int64:
        encoding["dtype"] = "int32"
    elif variable.dtype.kind == "i" and variable.ndim > 1:
        # Floats would gain little from compression, and take most of a large run's time.
        encoding |= {"zlib": True, "complevel": 1, "shuffle": False}
    return encoding


def open_result(path: str | Path) -> xr.Dataset:
    """A saved result, as the function that made it returned it.

    Parameters
    ----------
    path : str or pathlib.Path
        A file that `gridsel run` wrote, or a result that you saved with `to_netcdf`, in this or any earlier release.

    Returns
    -------
    xarray.Dataset
        In the present format. Its values are read when they are used, so close it when you are done.

    Examples
    --------
    >>> import tempfile
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gridsel.select(sst, {"trend": gridsel.Trend()}).to_netcdf(f"{folder}/maps.nc")
    ...     with gridsel.open_result(f"{folder}/maps.nc") as maps:
    ...         print(maps.attrs["kind"], int(maps.n_years.max()))
    selection 50
    """
    return opened_result(Path(path), cache=True)


def opened_result(path: Path, cache: bool) -> xr.Dataset:
    """Without `cache`, values are read again each time that they are used, and so take no memory in between."""
    if not path.is_file():
        raise GridselError(f"There is no file {path}.")
    try:
        stored = xr.open_dataset(netcdf_store(path), engine="store", cache=cache, decode_timedelta=False)
    except (OSError, ValueError):
        raise GridselError(
            f"{path} is not a whole NetCDF file. Give one that gridsel saved, such as forecast.nc."
        ) from None
    version = stored_version(stored)
    if version not in range(1, FORMAT_VERSION + 1):
        stored.close()
        if version is None:
            raise GridselError(f"{path} is not a result of gridsel.")
        raise GridselError(
            f"{path} has format version {version}, and this gridsel reads up to {FORMAT_VERSION}. Upgrade it."
        )
    result = upgraded(stored).copy()
    for dim in ("station", "zone"):
        if f"{dim}_id" in result.coords:
            result = result.assign_coords({dim: result[f"{dim}_id"].values.astype(str)}).drop_vars(f"{dim}_id")
    result.set_close(stored.close)
    return result


def station_table(result: xr.Dataset) -> pd.DataFrame | None:
    """One row for each station or zone, with models and statuses in words; or None, for a grid."""
    if not is_stations(result):
        return None
    station_dims = result["lat"].dims
    maps = result[[name for name, variable in result.data_vars.items() if variable.dims == station_dims]]
    if not maps.data_vars:
        return None
    table = maps.to_dataframe().reset_index()
    table = table[[*station_dims, "lat", "lon", *maps.data_vars]]
    predictors = Record.of(result).predictors
    for method, masks in by_suffix(maps, "model").items():
        terms = ["" if mask == NOT_FITTED else model_name(mask, predictors) for mask in masks.values]
        table.insert(table.columns.get_loc(masks.name) + 1, f"terms_{method}", terms)
    if "status" in table:
        table["status"] = [Status(code).name.lower() for code in table["status"]]
    return table


def write_csv(table: pd.DataFrame, path: Path) -> None:
    def as_text(cell: Any) -> Any:
        # A spreadsheet would run text that begins like a formula.
        return f"'{cell}" if isinstance(cell, str) and re.match(r"[=+\-@\t\r]", cell) else cell

    table.map(as_text).rename(columns=as_text).to_csv(path, index=False)
