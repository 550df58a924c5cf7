"""Stations in a table: one to a row, with a year of months or one dated value; or one to a column."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from gridsel.errors import GridselError, choose
from gridsel.io.codes import Guard, masked
from gridsel.io.degrees import HEMISPHERES, degrees, is_degrees, says_south_or_west
from gridsel.io.headers import DATE_NAMES, DAY_NAMES, MONTH_NAMES, YEAR_NAMES, find_column
from gridsel.io.layouts import Layout, layout_of
from gridsel.io.numbers import is_number
from gridsel.io.options import Options
from gridsel.io.rows import Row, Rows, split_rows
from gridsel.io.sources import unpacked
from gridsel.io.tables import Table, read_table
from gridsel.io.text import heading, read_lines
from gridsel.io.values import likely_values, rows_of_element

_ID_NAMES = {"id", "station", "stations", "stationid", "stn", "name", "stationname", "stationnumber"}
_LAT_NAMES = {"lat", "latitude", "cpty"}
_LON_NAMES = {"lon", "long", "longitude", "cptx"}
_HEIGHT_NAMES = {"elev", "elevation", "alt", "altitude"}
_TIME_NAMES = YEAR_NAMES | MONTH_NAMES | DAY_NAMES | DATE_NAMES | {"doy"}
# The columns that say where and when a value is, and hold none themselves.
_DESCRIBING = _ID_NAMES | _LAT_NAMES | _LON_NAMES | _HEIGHT_NAMES | _TIME_NAMES
# A line that begins with #, unless one word and a separator follow: a station may be called #2.
_COMMENTS = r"\s*#(?!\w+[,;\t])"


class _Stations(NamedTuple):
    ids: list[str]
    lat: np.ndarray
    lon: np.ndarray


def _station_key(name: str) -> str:
    """A station is the same in any letter case, and with or without a full stop."""
    return name.casefold().rstrip(".")


def read_stations(path: Path, variable: str | None, options: Options) -> xr.DataArray:
    """Read a table of stations. One that has no column for each variable takes the user's name for its values."""
    table = read_table(path, options, _COMMENTS)
    # With a station to a column, "station" may head the dates.
    id_names = _ID_NAMES - {heading(table.names[table.date_column])}
    if table.find(id_names) is None or _position_row(table, _LAT_NAMES):
        return _read_in_columns(table, variable or "value", options)
    return _read_in_rows(table, variable, options)


def _as_field(
    table: Table, name: str, values: np.ndarray, times: dict[str, Any], stations: _Stations, options: Options
) -> xr.DataArray:
    """Mask, check and label values of shape (step, station)."""
    values = masked(values, options, table.declared_codes())
    Guard.of(table.path, name, {}, options).check(values.ravel())
    time_dim = "year" if "year" in times else "time"
    cells = {"station": stations.ids, "lat": ("station", stations.lat), "lon": ("station", stations.lon)}
    return xr.DataArray(values, times | cells, dims=(time_dim, "station"), name=name)


def _no_positions(path: Path) -> GridselError:
    return GridselError(
        f"{path} is not NetCDF, Zarr, GRIB or CPT, and as a table of stations it lacks their ID, Lat or Lon. Give "
        "those as columns, as rows under the stations' names, or in a second file named by positions. If it is an "
        "index, give it as a predictor."
    )


def _read_in_rows(table: Table, variable: str | None, options: Options) -> xr.DataArray:
    """Read a table in which each row names its station."""
    table, element = rows_of_element(table, variable, "variable")
    stations, station_of_row = _stations_of_rows(table, options.positions)
    layout = layout_of(table, options.date_format)
    name, values = _values_row_by_row(table, layout, None if element else variable, station_of_row)
    values_per_row = len(values) // len(table.rows)
    station_of_value = np.repeat(station_of_row, values_per_row)

    first_of_step, step_of_value = _steps(layout)
    field = np.full((len(first_of_step), len(stations.ids)), np.nan)
    field[step_of_value, station_of_value] = values
    is_overwritten = ~np.isclose(field[step_of_value, station_of_value], values, equal_nan=True)
    if is_overwritten.any():
        row = table.rows[is_overwritten.argmax() // values_per_row]
        raise table.refuse(row, "this station and date occur again below, with other values")
    return _as_field(table, element or name, field, layout.coords(first_of_step), stations, options)


def _steps(layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """Return one value's place for each different step, in order of time; and the step of each value."""
    keys, _ = pd.factorize(layout.time.ravel(), sort=True)
    if layout.days is not None:
        # A month and a season may begin together, so a step is known by its start and its length.
        length_of_value, lengths = pd.factorize(layout.days.ravel(), sort=True)
        keys, _ = pd.factorize(keys * len(lengths) + length_of_value, sort=True)
    places = np.empty(keys.max() + 1, int)
    places[keys] = np.arange(len(keys))
    return places, keys


def _stations_of_rows(table: Table, positions: Path | None) -> tuple[_Stations, np.ndarray]:
    """Return the stations in the order in which they appear, and the number of each row's station."""
    names = table.column(table.find(_ID_NAMES) or 0)
    if "" in names.texts:
        raise table.refuse(table.rows[np.argmax(names.codes == names.texts.index(""))], "the station has no ID")
    keys = np.array([_station_key(name) for name in names.texts], object)
    station_of_name, _ = pd.factorize(keys)
    station_of_row = station_of_name[names.codes]
    _, first_names = np.unique(station_of_name, return_index=True)
    first_rows = np.searchsorted(table.rows.lines, np.array(names.lines)[first_names])
    ids = [names.texts[place] for place in first_names]
    if positions:
        return _look_up(ids, positions), station_of_row

    lat_column = table.find(_LAT_NAMES)
    lon_column = table.find(_LON_NAMES)
    if lat_column is None or lon_column is None:
        raise _no_positions(table.path)
    above = [row.cells for row in table.notes if row.line < table.rows.lines[0] and not row.is_comment]
    header = [table.names, *above[-1:]]
    row_lat, row_lon = (_degrees_in(table.path, header, table.rows, place) for place in (lat_column, lon_column))
    stations = _Stations(ids, row_lat[first_rows], row_lon[first_rows])
    has_same_lat = np.isclose(row_lat, stations.lat[station_of_row], atol=1e-3)
    has_same_lon = np.isclose(row_lon, stations.lon[station_of_row], atol=1e-3)
    is_wrong = ~has_same_lat | ~has_same_lon | (abs(row_lat) > 90)
    if is_wrong.any():
        row = table.rows[is_wrong.argmax()]
        raise table.refuse(row, "a station needs one valid latitude and longitude on all its rows")
    return stations, station_of_row


def _degrees_in(path: Path, header: list[list[str]], rows: Rows, place: int) -> np.ndarray:
    """Read a column of positions. A `header` may have a row of units, and the next column may give the hemispheres."""
    label = " ".join(dict.fromkeys(cells[place] for cells in header if place < len(cells)))
    texts, lines, codes = rows.columns([place])
    values = degrees(path, label, texts, lines)[codes]
    beside = rows.columns([place + 1])
    if set(beside.texts) <= HEMISPHERES:
        return np.where(beside.each(says_south_or_west), -abs(values), values)
    return values


def _values_row_by_row(
    table: Table, layout: Layout, variable: str | None, station_of_row: np.ndarray
) -> tuple[str, np.ndarray]:
    """Return the variable's name and its values. No other column is parsed."""
    if layout.is_wide:
        return variable or "value", table.numbers(layout.columns).ravel()
    place_by_name = {}
    for place in layout.columns:
        name = table.names[place] or str(place + 1)
        if name == variable or _holds_values(table, name, place):
            place_by_name[name] = place
    if list(place_by_name) == ["value"] and variable:
        return variable, table.numbers([place_by_name["value"]]).ravel()
    variables = list(place_by_name) if variable else likely_values(table, place_by_name, station_of_row)
    name = choose(table.path, variables, variable)
    return name, table.numbers([place_by_name[name]]).ravel()


def _holds_values(table: Table, name: str, place: int) -> bool:
    return heading(name) not in _DESCRIBING and any(map(is_number, table.column(place).texts))


def _position_row(table: Table, names: set[str]) -> Row | None:
    """Find the row of numbers above the data whose label is one of `names`."""
    for row in table.notes:
        # CDT writes the time step into the label, as in DAILY/LAT.
        label = re.sub(r"^\w+/", "", row.cells[0])
        if row.line < table.rows[0].line and heading(label) in names and is_degrees(row.filled[-1]):
            return row
    return None


def _read_in_columns(table: Table, name: str, options: Options) -> xr.DataArray:
    """Read a table whose columns are stations. Rows of positions follow the names, unless a second file gives them."""
    lat_row = _position_row(table, _LAT_NAMES)
    lon_row = _position_row(table, _LON_NAMES)
    width = len(table.names)
    if lat_row:
        width = max(width, len(lat_row.filled))
    if lat_row and lon_row:
        stations, width = _stations_above_columns(table, lat_row, lon_row, width)
        columns = list(range(width - len(stations.ids), width))
    elif options.positions and any(table.names):
        columns = [place for place, label in enumerate(table.names) if heading(label) not in _DESCRIBING]
        columns = [place for place in columns if place != table.date_column]
        stations = _look_up([table.names[place] for place in columns], options.positions)
    else:
        raise _no_positions(table.path)
    distinct_ids = set(map(_station_key, stations.ids)) - {""}
    if table.date_column in columns or len(distinct_ids) < len(columns):
        raise GridselError(f"{table.path} needs a column of dates, and then a name of its own for each station.")
    table = replace(table, names=_neutral_names(table, columns, width))
    layout = layout_of(table, options.date_format)
    return _as_field(table, name, table.numbers(columns), layout.coords(), stations, options)


def _stations_above_columns(table: Table, lat_row: Row, lon_row: Row, width: int) -> tuple[_Stations, int]:
    """Return the stations, which are the last columns, and the table's width, which their names may add to."""
    count = sum(map(is_degrees, lat_row.filled))
    first_position_line = min(lat_row.line, lon_row.line)
    rows_above = [row for row in table.notes if row.line < first_position_line and len(row.filled) >= count]
    if not rows_above or sum(map(is_degrees, lon_row.filled)) != count:
        raise table.refuse(lat_row, "each station needs a name above this row, a latitude and a longitude")
    labelled_as_ids = [row for row in rows_above if heading(row.cells[0]) in _ID_NAMES]
    names = labelled_as_ids[0].filled if labelled_as_ids else rows_above[-1].filled

    # The names end with the last column, and may leave out the first ones.
    width = max(width, len(names))
    for place, name in enumerate(names[:-count], start=width - len(names)):
        if place > table.date_column and heading(name) and heading(name) not in _DESCRIBING:
            raise table.refuse(lat_row, "there are fewer positions than stations. Give each column one, or remove it")

    def degrees_of(row: Row) -> np.ndarray:
        label = " ".join(row.filled[:-count])
        return degrees(table.path, label, row.filled[-count:], [row.line] * count)

    return _Stations(names[-count:], degrees_of(lat_row), degrees_of(lon_row)), width


def _neutral_names(table: Table, station_columns: list[int], width: int) -> list[str]:
    """Rename the columns so that only those of the date can be read as such. A station called MAR is no month."""
    names = [""] * width
    for place, name in enumerate(table.names):
        if heading(name) in _DESCRIBING:
            names[place] = name
    for place in station_columns:
        names[place] = f"station {place}"
    return names


class _PositionTable(NamedTuple):
    header: list[list[str]]  # the names, and any units
    rows: Rows  # below the header
    lat_column: int
    lon_column: int


def _read_position_table(path: Path) -> _PositionTable:
    def has_two_numbers(cells: list[str]) -> bool:
        return sum(map(is_degrees, cells)) >= 2

    rows, _ = split_rows(path, read_lines(unpacked(path)), has_two_numbers, _COMMENTS)
    for header in rows:
        lat_column = find_column(header.cells, _LAT_NAMES)
        lon_column = find_column(header.cells, _LON_NAMES)
        if lat_column is not None and lon_column is not None:
            below = rows.at((rows.lines > header.line) & (rows.widths > max(lat_column, lon_column)))
            units = [row.cells for row in below.at(slice(1)) if not is_degrees(row.cells[lat_column])]
            return _PositionTable([header.cells, *units], below, lat_column, lon_column)
    raise GridselError(f"{path} needs a header with the stations' names, Lat and Lon.")


def _look_up(ids: list[str], path: Path) -> _Stations:
    """Find the stations in a table of positions, by whichever of its columns holds most of their names."""
    table = _read_position_table(path)
    wanted_keys = [_station_key(name) for name in ids]
    keys_by_column = []
    for place in range(len(table.header[0])):
        keys_by_column.append([_station_key(row.cell(place)) for row in table.rows])
    listed_keys = max(keys_by_column, key=lambda keys: len(set(keys) & set(wanted_keys)))
    places = []
    for station, key in zip(ids, wanted_keys, strict=True):
        times_listed = listed_keys.count(key)
        if times_listed != 1:
            raise GridselError(f"{path} must give the position of {station} once, and does so {times_listed} times.")
        places.append(listed_keys.index(key))

    # Other stations' rows are not read, so their faults do no harm.
    used_places, row_of_station = np.unique(places, return_inverse=True)
    rows = table.rows.at(used_places)
    lat = _degrees_in(path, table.header, rows, table.lat_column)[row_of_station]
    lon = _degrees_in(path, table.header, rows, table.lon_column)[row_of_station]
    is_blank = np.isnan(lat) | np.isnan(lon)
    if is_blank.any():
        raise GridselError(f"{path} has no position for {ids[is_blank.argmax()]}.")
    return _Stations(ids, lat, lon)
