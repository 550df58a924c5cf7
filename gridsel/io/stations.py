"""Stations in a table: one to a row, with a year of months or one dated value; or one to a column."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from gridsel.errors import GridselError, choose
from gridsel.io.codes import Guard, masked
from gridsel.io.layouts import Layout, layout_of
from gridsel.io.numbers import is_number, numbers
from gridsel.io.options import Options
from gridsel.io.sources import unpacked
from gridsel.io.tables import DATE_NAMES, DAY_NAMES, MONTH_NAMES, YEAR_NAMES, Table, find_column, read_table
from gridsel.io.text import Row, heading, read_lines, split_rows

_ID_NAMES = {"id", "station", "stations", "stationid", "stn", "name", "stationname", "stationnumber"}
_LAT_NAMES = {"lat", "latitude", "cpty"}
_LON_NAMES = {"lon", "long", "longitude", "cptx"}
_DESCRIBING = _ID_NAMES | _LAT_NAMES | _LON_NAMES | YEAR_NAMES | MONTH_NAMES | DAY_NAMES | DATE_NAMES
_DESCRIBING |= {"doy", "elev", "elevation", "alt", "altitude"}
# A station may be called #2.
_COMMENTS = r"\s*#(?!\w+[,;\t])"


class _Stations(NamedTuple):
    ids: list[str]
    lat: np.ndarray
    lon: np.ndarray


def _same_name(name: str) -> str:
    return name.casefold().rstrip(".")


def read_stations(path: Path, variable: str | None, options: Options) -> xr.DataArray:
    """A table with no column for each variable names none, so it takes the user's name for it."""
    table = read_table(path, options, _COMMENTS)
    if table.find(_ID_NAMES - {heading(table.names[table.dated])}) is None or _position_row(table, _LAT_NAMES):
        return _in_columns(table, variable or "value", options)
    return _in_rows(table, variable, options)


def _as_field(
    table: Table, name: str, grid: np.ndarray, times: dict, stations: _Stations, options: Options
) -> xr.DataArray:
    grid = masked(grid, options, table.declared_codes())
    Guard.of(table.path, name, {}, options).check(grid.ravel())
    coords = {"station": stations.ids, "lat": ("station", stations.lat), "lon": ("station", stations.lon)}
    return xr.DataArray(grid, times | coords, (next(iter(times)), "station"), name)


def _in_rows(table: Table, variable: str | None, options: Options) -> xr.DataArray:
    names = table.column(table.find(_ID_NAMES) or 0)
    if "" in names:
        raise table.refuse(table.rows[names.index("")], "the station has no ID")
    numbering: dict[str, int] = {}
    station = np.array([numbering.setdefault(_same_name(name), len(numbering)) for name in names])
    first_rows = np.unique(station, return_index=True)[1]
    ids = [names[row] for row in first_rows]
    stations = (
        _look_up(ids, options.positions) if options.positions else _own_positions(table, ids, station, first_rows)
    )
    layout = layout_of(table, options.date_format)
    name, values = _values(table, layout, variable)
    per_row = len(values) // len(table.rows)
    station = np.repeat(station, per_row)
    steps = layout.time.ravel().astype(float)[:, None]
    if layout.days is not None:
        steps = np.column_stack([steps, layout.days.ravel()])
    _, once, step = np.unique(steps, axis=0, return_index=True, return_inverse=True)
    step = step.ravel()
    grid = np.full((len(once), len(ids)), np.nan)
    grid[step, station] = values
    is_lost = ~np.isclose(grid[step, station], values, equal_nan=True)
    if is_lost.any():
        row = table.rows[is_lost.argmax() // per_row]
        raise table.refuse(row, "this station and date occur again below, with other values")
    return _as_field(table, name, grid, layout.coords(once), stations, options)


def _values(table: Table, layout: Layout, variable: str | None) -> tuple[str, np.ndarray]:
    """The variable's name, and its values row by row. No other column is parsed."""
    if layout.wide:
        return variable or "value", table.numbers(layout.columns).ravel()
    columns = {table.names[place] or str(place + 1): place for place in layout.columns}
    offered = [
        name
        for name, place in columns.items()
        if name == variable or (heading(name) not in _DESCRIBING and any(map(is_number, table.column(place))))
    ]
    if offered == ["value"] and variable:
        return variable, table.numbers([columns["value"]])[:, 0]
    name = choose(table.path, offered, variable)
    return name, table.numbers([columns[name]])[:, 0]


def _no_positions(path: Path) -> GridselError:
    return GridselError(
        f"{path} is not NetCDF, Zarr, GRIB or CPT, and as a table of stations it lacks their ID, Lat or Lon. Give "
        "those as columns, as rows under the stations' names, or in a second file named by positions. If it is an "
        "index, give it as a predictor."
    )


def _own_positions(table: Table, ids: list[str], station: np.ndarray, first_rows: np.ndarray) -> _Stations:
    lat_column, lon_column = table.find(_LAT_NAMES), table.find(_LON_NAMES)
    if lat_column is None or lon_column is None:
        raise _no_positions(table.path)
    on_rows = table.numbers([lat_column, lon_column])
    is_wrong = ~np.isclose(on_rows, on_rows[first_rows][station], atol=1e-3).all(axis=1) | (abs(on_rows[:, 0]) > 90)
    if is_wrong.any():
        row = table.rows[is_wrong.argmax()]
        raise table.refuse(row, "a station needs one valid latitude and longitude on all its rows")
    return _Stations(ids, *on_rows[first_rows].T)


def _position_row(table: Table, names: set[str]) -> Row | None:
    above = (row for row in table.notes if row.line < table.rows[0].line)
    # CDT writes the time step into the label, as in DAILY/LAT.
    return next(
        (row for row in above if heading(row.cells[0].split("/")[-1]) in names and is_number(row.filled[-1])), None
    )


def _in_columns(table: Table, name: str, options: Options) -> xr.DataArray:
    """The stations' names head the columns. Rows of positions follow, unless a second file gives them."""
    lat_row, lon_row = _position_row(table, _LAT_NAMES), _position_row(table, _LON_NAMES)
    width = max(len(table.names), len(lat_row.filled) if lat_row else 0)
    if lat_row and lon_row:
        count = sum(map(is_number, lat_row.filled))
        earlier = [
            row for row in table.notes if row.line < min(lat_row.line, lon_row.line) and len(row.filled) >= count
        ]
        if not earlier or sum(map(is_number, lon_row.filled)) != count:
            raise table.refuse(lat_row, "each station needs a name above this row, a latitude and a longitude")
        header = next((row for row in earlier if heading(row.cells[0]) in _ID_NAMES), earlier[-1])
        width = max(width, len(header.filled))
        leading = [""] * (width - len(header.filled)) + header.filled[:-count]
        for place, own in enumerate(leading):
            if place > table.dated and heading(own) and heading(own) not in _DESCRIBING:
                raise table.refuse(
                    lat_row, "there are fewer positions than stations. Give each column one, or remove it"
                )
        lat, lon = (numbers(table.path, row.filled[-count:], [row.line] * count) for row in (lat_row, lon_row))
        stations = _Stations(header.filled[-count:], lat, lon)
        columns = list(range(width - count, width))
    elif options.positions and any(table.names):
        columns = [k for k, name in enumerate(table.names) if k != table.dated and heading(name) not in _DESCRIBING]
        stations = _look_up([table.names[place] for place in columns], options.positions)
    else:
        raise _no_positions(table.path)
    if table.dated in columns or len(set(map(_same_name, stations.ids)) - {""}) < len(columns):
        raise GridselError(f"{table.path} needs a column of dates, and then a name of its own for each station.")
    # A station called MAR is no month.
    names = [f"station {place}" if place in columns else "" for place in range(width)]
    for place, own in enumerate(table.names):
        if place not in columns and heading(own) in _DESCRIBING:
            names[place] = own
    table = replace(table, names=names)
    layout = layout_of(table, options.date_format)
    return _as_field(table, name, table.numbers(columns), layout.coords(), stations, options)


def _look_up(ids: list[str], path: Path) -> _Stations:
    """In a table of positions, by whichever of its columns holds most of the stations' names."""
    rows, _ = split_rows(path, read_lines(unpacked(path)), lambda cells: sum(map(is_number, cells)) >= 2, _COMMENTS)
    for place, header in enumerate(rows):
        lat_column, lon_column = find_column(header.cells, _LAT_NAMES), find_column(header.cells, _LON_NAMES)
        if lat_column is not None and lon_column is not None:
            listed = [row for row in rows[place + 1 :] if len(row.cells) > max(lat_column, lon_column)]
            break
    else:
        raise GridselError(f"{path} needs a header with the stations' names, Lat and Lon.")
    wanted = list(map(_same_name, ids))
    by_column = [[_same_name("".join(row.cells[k : k + 1])) for row in listed] for k in range(len(header.cells))]
    names = max(by_column, key=lambda names: len(set(names) & set(wanted)))
    for station, name in zip(ids, wanted, strict=True):
        if names.count(name) != 1:
            raise GridselError(
                f"{path} must give the position of {station} once, and does so {names.count(name)} times."
            )
    found = [listed[names.index(name)] for name in wanted]
    cells = [row.cells[column] for column in (lat_column, lon_column) for row in found]
    lat, lon = numbers(path, cells, [row.line for row in found] * 2).reshape(2, -1)
    if np.isnan(lat + lon).any():
        raise GridselError(f"{path} has no position for {ids[np.isnan(lat + lon).argmax()]}.")
    return _Stations(ids, lat, lon)
