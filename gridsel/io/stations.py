"""Stations in CSV: an ID, a latitude and a longitude on each row, with a year of months or one dated value."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.io.tables import layout_of, read_table
from gridsel.io.text import declared_codes, is_number, masked, read_lines

_COLUMNS = {
    "ID": {"id", "station", "stationid", "stn", "name", "stationname"},
    "Lat": {"lat", "latitude"},
    "Lon": {"lon", "long", "longitude"},
}


def read_stations(path: Path, missing: float | Sequence[float] | None) -> xr.Dataset:
    # A station may be called #2.
    table = read_table(path, read_lines(path), r"\s*#(?!\w+[,;\t])")
    places = [table.find(names) for names in _COLUMNS.values()]
    found = [place for place in places if place is not None]
    if len(found) < 3:
        lacking = ", ".join(name for name, place in zip(_COLUMNS, places, strict=True) if place is None)
        raise GridselError(
            f"{path} is not NetCDF, Zarr or CPT, and as a table of stations it lacks the columns {lacking}. "
            "The header should be ID,Lat,Lon,Year,Jan,...,Dec. If it is an index, give it as a predictor."
        )
    layout = layout_of(table)
    ids: dict[str, int] = {}
    names = table.column(found[0])
    if "" in names:
        raise table.refuse(table.rows[names.index("")], "the station has no ID")
    station = np.array([ids.setdefault(name.casefold().rstrip("."), len(ids)) for name in names])
    where = table.numbers(found[1:])
    first = np.unique(station, return_index=True)[1]
    if (wrong := ~np.isclose(where, where[first][station], atol=1e-3).all(axis=1) | (abs(where[:, 0]) > 90)).any():
        raise table.refuse(
            table.rows[wrong.argmax()], "a station needs one valid latitude and longitude on all its rows"
        )
    if layout.wide:
        series = {"value": table.numbers(layout.columns).ravel()}
        station = np.repeat(station, len(layout.columns))
    else:
        kept = [place for place in layout.columns if place not in found and any(map(is_number, table.column(place)))]
        series = {table.names[place]: table.numbers([place])[:, 0] for place in kept}
    time, once, step = np.unique(layout.time.ravel(), return_index=True, return_inverse=True)
    dim = "time" if time.dtype.kind == "M" else "year"
    stations = xr.Dataset(
        coords={dim: time.astype("datetime64[s]") if dim == "time" else time, "station": [names[row] for row in first]}
    )
    for name, read in series.items():
        values, grid = masked(path, read, declared_codes(table.notes), missing), np.full((len(time), len(ids)), np.nan)
        grid[step, station] = values
        if (lost := ~np.isclose(grid[step, station], values, equal_nan=True)).any():
            row = table.rows[lost.argmax() * len(table.rows) // len(values)]
            raise table.refuse(row, "this station and date occur again below, with other values")
        stations[name] = (dim, "station"), grid
    if layout.months is not None and layout.months.max() > 1:
        stations.coords["months"] = "time", layout.months[once]
    return stations.assign_coords(lat=("station", where[first, 0]), lon=("station", where[first, 1]))
