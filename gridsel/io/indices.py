"""Climate indices."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from gridsel.errors import ChoiceNeeded, GridselError, unknown
from gridsel.inputs.timeline import in_order
from gridsel.io.codes import LARGE_CODE, Guard, looks_like_code, masked
from gridsel.io.fields import file_kind, read_field
from gridsel.io.layouts import layout_of
from gridsel.io.numbers import is_blank, is_number
from gridsel.io.options import TABLE_KEYS, Options
from gridsel.io.sources import Source, fetched
from gridsel.io.tables import Table, read_table
from gridsel.io.text import key
from gridsel.io.values import likely_values, rows_of_element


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
    factor: bool = False,
) -> xr.DataArray:
    """Open one series, such as a climate index, for `seasonal` to reduce.

    Parameters
    ----------
    path : str or path
        NOAA's PSL and CPC layouts, any other table, CPT's index layout or NetCDF; a file or a URL.
    column : str or int, default None
        A column's name, or its place in the file counted from 1 (-1 is the last), or a NetCDF variable. A name that
        repeats takes the one before it as a prefix: "NINO3.4 ANOM".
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
    factor : bool, default False
        For a table: read the column as words, such as "warm" and "cold". They are put in lower case.

    Returns
    -------
    xarray.DataArray
        Along `time`, or `year` where the file gives only years.

    Examples
    --------
    >>> import gridsel
    >>> nino34 = gridsel.open_index(gridsel.SAMPLE / "nino34.csv")
    >>> nino34.dims
    ('time',)
    >>> nino34.sel(time=slice("1997-10", "1997-12")).values
    array([2.4 , 2.48, 2.32])
    """
    options = Options.checked(
        missing=missing,
        valid_range=valid_range,
        date_format=date_format,
        header=header,
        skip_lines=skip_lines,
        sheet=sheet,
    )
    with fetched(path) as files:
        if len(files) == 1 and file_kind(files[0]) == "table":
            series = _from_table(files[0], column, options, factor)
        elif factor:
            raise GridselError(f"A factor is read from one table, which {files[0]} is not. Cut an index with breaks.")
        else:
            series = _from_field(files, column, options)
        if series.ndim > 1:
            return series
        present = np.flatnonzero(series.notnull())
        if not len(present):
            raise GridselError(f"{files[0]} holds only missing values.")
        return series[present[0] : present[-1] + 1]


def _from_field(files: list[Path], column: str | int | None, options: Options) -> xr.DataArray:
    variable = None if column is None else str(column)
    series = read_field(files, variable, {}, options).load()
    single_cell_dims = [dim for dim in ("lat", "lon", "station") if series.sizes.get(dim) == 1]
    series = series.squeeze(single_cell_dims, drop=True)
    further_dims = set(series.dims) - {"time", "year", "start", "lead", "member", "model"}
    if further_dims:
        raise GridselError(
            f"{files[0]} varies along {', '.join(sorted(map(str, further_dims)))}, so it is no index. "
            "Open it as a field, and take the mean of a box."
        )
    return series


def _from_table(path: Path, column: str | int | None, options: Options, as_words: bool) -> xr.DataArray:
    table = read_table(path, options, takes_words=as_words)
    element = None
    if not as_words:
        table, element = rows_of_element(table, None if column is None else str(column).strip(), "column")
    if element:
        column = None
    layout = layout_of(table, options.date_format)
    codes = table.declared_codes()
    if layout.is_wide:
        column_keys = [key(name) for name in table.names if name]
        if column is not None and key(column) in column_keys:
            raise GridselError(f"{path} is one series, with a year to a row. Choose from it by season, not by column.")
        name = path.name.split(".")[0]
        places = layout.columns
    else:
        name, place = _choose_column(table, layout.columns, column, as_words)
        places = [place]
    name = element or name
    if as_words:
        values = _words(table, places, [*codes, *(options.missing or ())])
    else:
        values = table.numbers(places).ravel()
        values = masked(values, options, codes + _padding_codes(values) if layout.is_wide else codes)
        Guard.of(path, name, {}, options).check(values)
    series = xr.DataArray(values, layout.coords(), dims=layout.dim, name=name, attrs={"source_file": path.name})
    if as_words:
        series.attrs["levels"] = sorted(set(values) - {None})
    try:
        return in_order(series, layout.dim)
    except GridselError as error:
        raise GridselError(
            f"{error} If another column tells them apart, such as a quarter, a week or an hour, give each row the "
            "date on which it begins, and at most one row a day."
        ) from None


def _words(table: Table, places: list[int], missing_codes: list[float]) -> np.ndarray:
    """The cells of some columns, row by row, with None for a blank or a missing code."""
    texts, _, codes = table.rows.columns(places)
    words: list[str | None] = []
    for text in texts:
        number = pd.to_numeric(text.replace(",", "."), errors="coerce")
        # Among numbers "none" is a gap, but among words it is a level.
        is_gap = is_blank(text) and text.lower() != "none"
        is_missing = is_gap or number in missing_codes or (number < 0 and looks_like_code(number))
        words.append(None if is_missing else " ".join(text.lower().split()))
    return np.array(words, object)[codes].reshape(len(places), -1).T.ravel()


def _padding_codes(values: np.ndarray) -> list[float]:
    """Months not yet published are padded with the missing code, which declares it as well as a note would."""
    codes = []
    for outermost, neighbour in ((values[0], values[1]), (values[-1], values[-2])):
        is_negative_or_nines = outermost < 0 or f"{outermost:g}".startswith("99")
        is_unmistakable = abs(outermost) > LARGE_CODE and is_negative_or_nines
        if looks_like_code(outermost) and (is_unmistakable or outermost == neighbour):
            codes.append(outermost)
    return codes


def _choose_column(table: Table, columns: list[int], wanted: str | int | None, as_words: bool) -> tuple[str, int]:
    """Return the name and the place of the wanted column or, if none is wanted, of the only likely one."""
    place_by_name = _value_columns(table, columns, as_words)
    if not place_by_name:
        raise GridselError(f"{table.path} has dates, but no column of values. {TABLE_KEYS}")
    if wanted is None:
        matches = likely_values(table, place_by_name)
    else:
        matches = _matching_columns(table, place_by_name, str(wanted).strip())
        if not matches:
            raise unknown(f"column of {table.path}:", wanted, place_by_name)
    if len(matches) != 1:
        choices = ", ".join(f"'{name}'" for name in matches)
        raise ChoiceNeeded(
            f"{table.path} has {len(matches)} columns of values. Set column to one of: {choices}.", matches
        )
    (name,) = matches
    return name, place_by_name[name]


def _value_columns(table: Table, columns: list[int], as_words: bool) -> dict[str, int]:
    """Give each column that holds numbers, or else anything, a name of its own, and map that to its place."""
    keys = [key(name) for name in table.names]
    place_by_name = {}
    for place in columns:
        texts = table.column(place).texts
        has_values = not all(map(is_blank, texts)) if as_words else any(map(is_number, texts))
        if not has_values:
            continue
        name = table.names[place]
        if name and keys.count(key(name)) > 1:
            name = f"{table.names[place - 1]} {name}"
        if not name or name in place_by_name:
            name = str(place + 1)
        place_by_name[name] = place
    return place_by_name


def _matching_columns(table: Table, place_by_name: dict[str, int], wanted: str) -> list[str]:
    """Try the exact name, then the column's number, then the name in any spelling, then the file's own heading."""
    if wanted in place_by_name:
        return [wanted]
    last_place = max(place_by_name.values())
    for name, place in place_by_name.items():
        number_from_left = place + 1
        number_from_right = place - last_place - 1
        if wanted in (str(number_from_left), str(number_from_right)):
            return [name]
    spelt_otherwise = [name for name in place_by_name if key(name) == key(wanted)]
    if spelt_otherwise:
        return spelt_otherwise
    return [name for name, place in place_by_name.items() if key(table.names[place]) == key(wanted)]
