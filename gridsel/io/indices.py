"""Climate indices."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from gridsel.errors import ChoiceNeeded, GridselError, unknown
from gridsel.inputs.timeline import in_order
from gridsel.io.codes import Guard, looks_like_code, masked
from gridsel.io.fields import file_kind, read_field
from gridsel.io.layouts import layout_of
from gridsel.io.numbers import is_number
from gridsel.io.options import TABLE_KEYS, Options
from gridsel.io.sources import Source, fetched
from gridsel.io.tables import DAY_NAMES, YEAR_NAMES, Table, read_table
from gridsel.io.text import heading, key


def open_index(
    path: Source,
    column: str | int | None = None,
    *,
    missing: float | Sequence[float] | None = None,
    valid_range: Sequence[float] | None = None,
    date_format: str | None = None,
    header: Sequence[str] | None = None,
    skip_lines: int = 0,
    sheet: str | None = None,
) -> xr.DataArray:
    """One series, for `seasonal` to reduce.

    Parameters
    ----------
    path : str or path
        NOAA's PSL and CPC layouts, any other table, CPT's index layout or NetCDF; a file or a URL.
    column : str or int, optional
        A column's name, or its place in the file counted from 1 (-1 is the last), or a NetCDF variable. A name that
        repeats takes the one before it as a prefix: "NINO3.4 ANOM".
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
        Along `time`, or `year` where the file gives only years.

    Examples
    --------
    >>> import gridsel
    >>> gridsel.open_index(gridsel.SAMPLE / "nino34.csv").dims
    ('time',)
    """
    options = Options.of(missing, valid_range, skip_lines, date_format=date_format, header=header, sheet=sheet)
    with fetched(path) as files:
        if len(files) == 1 and file_kind(files[0]) == "table":
            series = _from_table(files[0], column, options)
        else:
            series = _from_field(files, column, options)
        if series.ndim > 1:
            return series
        present = np.flatnonzero(series.notnull())
        if not len(present):
            raise GridselError(f"{files[0]} holds only missing values.")
        return series[present[0] : present[-1] + 1]


def _from_field(files: list[Path], column: str | int | None, options: Options) -> xr.DataArray:
    series = read_field(files, None if column is None else str(column), {}, options).load()
    series = series.squeeze([dim for dim in ("lat", "lon", "station") if series.sizes.get(dim) == 1], drop=True)
    if extra := set(series.dims) - {"time", "year", "start", "lead", "member", "model"}:
        raise GridselError(
            f"{files[0]} varies along {', '.join(sorted(map(str, extra)))}, so it is no index. "
            "Open it as a field, and take the mean of a box."
        )
    return series


def _from_table(path: Path, column: str | int | None, options: Options) -> xr.DataArray:
    table = read_table(path, options)
    layout = layout_of(table, options.date_format)
    codes = table.declared_codes()
    if layout.wide:
        if column is not None and key(column) in map(key, filter(None, table.names)):
            raise GridselError(f"{path} is one series, with a year to a row. Choose from it by season, not by column.")
        name = path.name.split(".")[0]
        values = table.numbers(layout.columns).ravel()
        # Months not yet published are padded with the code, which declares it as well as a lost trailer would.
        for end, next_in in (values[:2], values[::-1][:2]):
            is_padding = abs(end) > 90 and (end < 0 or f"{end:g}".startswith("99"))
            if looks_like_code(end) and (is_padding or end == next_in):
                codes.append(end)
    else:
        name, place = _choose(table, layout.columns, column)
        values = table.numbers([place])[:, 0]
    values = masked(values, options, codes)
    Guard.of(path, name, {}, options).check(values)
    coords = layout.coords()
    dim = next(iter(coords))
    try:
        return in_order(xr.DataArray(values, coords, dim, name, {"source_file": path.name}), dim)
    except GridselError as error:
        raise GridselError(
            f"{error} If another column tells them apart, such as a quarter, a week or an hour, give each row the "
            "date on which it begins, and at most one row a day."
        ) from None


def _value_columns(table: Table, columns: list[int]) -> dict[str, int]:
    """The columns that hold numbers, by a name of their own."""
    names, found = table.names, {}
    for place in columns:
        name = names[place]
        if name and sum(key(other) == key(name) for other in names) > 1:
            name = f"{names[place - 1]} {name}"
        if any(map(is_number, table.column(place))):
            found[name if name and name not in found else str(place + 1)] = place
    return found


def _may_be_index(table: Table, place: int) -> bool:
    """Not R's row numbers, a part of the date, or a station's number, which is the same on every row."""
    if not any(table.names):
        return True
    is_row_names = place == 0 and not table.names[place]
    is_of_date = heading(table.names[place]) in YEAR_NAMES | DAY_NAMES | {"month", "doy", "season"}
    return not is_row_names and not is_of_date and len(set(table.column(place))) > 1


def _choose(table: Table, columns: list[int], wanted: str | int | None) -> tuple[str, int]:
    named = _value_columns(table, columns)
    if not named:
        raise GridselError(f"{table.path} has dates, but no column of values. {TABLE_KEYS}")
    if wanted is None:
        matches = [name for name, place in named.items() if _may_be_index(table, place)] or list(named)
    else:
        text = str(wanted).strip()
        places = {
            str(place + offset): name for name, place in named.items() for offset in (1, -1 - max(named.values()))
        }
        matches = (
            [name for name in named if name == text]
            or [name for number, name in places.items() if number == text]
            or [name for name in named if key(name) == key(text)]
            or [name for name, place in named.items() if key(table.names[place]) == key(text)]
        )
        if not matches:
            raise unknown(f"column of {table.path}:", wanted, named)
    if len(matches) != 1:
        choices = ", ".join(f"'{name}'" for name in matches)
        raise ChoiceNeeded(
            f"{table.path} has {len(matches)} columns of values. Set column to one of: {choices}.", matches
        )
    return matches[0], named[matches[0]]
