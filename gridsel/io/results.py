"""Results as NetCDF that CDO and ncview open, and as CSV for stations."""

import re
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gridsel.errors import GridselError
from gridsel.geography import is_stations
from gridsel.io.containers import netcdf_store
from gridsel.results.migrations import upgraded
from gridsel.results.models import FORMAT_VERSION, model_name, predictor_names
from gridsel.results.status import Status


def write_netcdf(result: xr.Dataset, path: Path, title: str) -> None:
    result = result.copy().assign_attrs(
        Conventions="CF-1.8",
        title=title,
        history=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} written by gridsel",
    )
    encoding: dict[Any, dict[str, Any]] = {}
    if "station" in result.coords:
        # CDO cannot open a file with a coordinate of strings, but passes over an array of characters.
        ids = result["station"].values.astype(str)
        result = result.drop_vars("station").assign_coords(station_id=("station", ids, {"long_name": "Station"}))
        encoding["station_id"] = {"dtype": "S1"}
    for name, variable in result.variables.items():
        variable.encoding, coding = {}, encoding.setdefault(name, {})
        if name in result.coords:
            coding["_FillValue"] = None
            if "standard_name" not in variable.attrs:
                variable.attrs.setdefault("long_name", str(name).replace("_", " "))
        if variable.dtype.kind == "M":
            coding |= {"units": "days since 1900-01-01", "calendar": "proleptic_gregorian", "dtype": "int32"}
        elif variable.dtype == np.int64:
            coding["dtype"] = "int32"
        elif variable.dtype.kind == "i" and variable.ndim > 1:
            # Floats would gain little from compression, and take most of a large run's time.
            coding |= {"zlib": True, "complevel": 1, "shuffle": False}
    try:
        with closing(netcdf_store(path, "w")) as store:
            result.compute().dump_to_store(store, encoding=encoding)
    except RuntimeError as error:
        raise OSError(f"{error} (is the disk full?)") from None


def open_result(path: str | Path) -> xr.Dataset:
    """A saved result, as the function that made it returned it. Its values are read when used."""
    if not Path(path).is_file():
        raise GridselError(f"There is no file {path}.")
    try:
        result = xr.open_dataset(netcdf_store(Path(path)), engine="store", decode_timedelta=False)
    except (OSError, ValueError):
        raise GridselError(
            f"{path} is not a whole NetCDF file. Give one that gridsel saved, such as forecast.nc."
        ) from None
    version = result.attrs.get("format_version")
    if "gridsel_version" not in result.attrs or version not in range(1, FORMAT_VERSION + 1):
        result.close()
        if "gridsel_version" not in result.attrs:
            raise GridselError(f"{path} is not a result of gridsel.")
        raise GridselError(
            f"{path} has format version {version}, and this gridsel reads up to {FORMAT_VERSION}. Upgrade it."
        )
    opened = upgraded(result).copy()
    if "station_id" in opened.coords:
        opened = opened.assign_coords(station=opened["station_id"].values.astype(str)).drop_vars("station_id")
    opened.set_close(result.close)
    return opened


def station_table(result: xr.Dataset) -> pd.DataFrame | None:
    """One row for each station, with models and statuses in words; or None, where there are no stations."""
    if not is_stations(result):
        return None
    maps = result[[name for name, variable in result.data_vars.items() if variable.dims == result["lat"].dims]]
    if not maps.data_vars:
        return None
    table = maps.to_dataframe().reset_index()
    table = table[[*result["lat"].dims, "lat", "lon", *maps.data_vars]]
    names = predictor_names(result)
    for column in [str(name) for name in maps.data_vars if str(name).startswith("model_")]:
        words = [model_name(mask, names) if mask >= 0 else "" for mask in table[column]]
        table.insert(table.columns.get_loc(column) + 1, column.replace("model_", "terms_"), words)
    if "status" in table:
        table["status"] = [Status(code).name.lower() for code in table["status"]]
    return table


def write_csv(table: pd.DataFrame, path: Path) -> None:
    def as_text(cell: Any) -> Any:
        # A spreadsheet would run text that begins like a formula.
        return f"'{cell}" if isinstance(cell, str) and re.match(r"[=+\-@\t\r]", cell) else cell

    table.map(as_text).rename(columns=as_text).to_csv(path, index=False)
