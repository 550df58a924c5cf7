"""Climate indices."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from gridsel.analysis.data.timeline import in_order
from gridsel.errors import ChoiceNeeded, GridselError, unknown
from gridsel.io.fields import file_kind, open_field
from gridsel.io.sources import Source, find_files, unpacked
from gridsel.io.tables import Table, layout_of, read_table
from gridsel.io.text import declared_codes, is_number, key, looks_like_code, masked, read_lines


def open_index(
    path: Source,
    column: str | int | None = None,
    *,
    missing: float | Sequence[float] | None = None,
    date_format: str | None = None,
) -> xr.DataArray:
    """One series, along `time` (or `year`, where the file gives only years), for `seasonal` to reduce.

    Args:
        path: NOAA's PSL and CPC layouts, CSV, CPT's index layout or NetCDF; a file or a URL.
        column: A column's name, or its place in the file counted from 1 (-1 is the last), or a NetCDF variable.
            A name that repeats takes the one before it as a prefix: "NINO3.4 ANOM".
        missing: The codes of missing values that the file does not declare.
        date_format: A `strptime` format, for dates that could be read in two ways.
    """
    files = find_files(path)
    if len(files) == 1 and file_kind(unpacked(files[0])) == "table":
        series = _from_table(files[0], column, missing, date_format)
    else:
        series = open_field(files, None if column is None else str(column), missing=missing).load()
        series = series.squeeze([dim for dim in ("lat", "lon", "station") if series.sizes.get(dim) == 1], drop=True)
        if extra := set(series.dims) - {"time", "year", "start", "lead", "member", "model"}:
            raise GridselError(
                f"{files[0]} varies along {', '.join(sorted(map(str, extra)))}, so it is no index. "
                "Open it as a field, and take the mean of a box."
            )
    if series.ndim > 1:
        return series
    present = np.flatnonzero(series.notnull())
    if not len(present):
        raise GridselError(f"{files[0]} holds only missing values.")
    return series[present[0] : present[-1] + 1]


def _from_table(
    path: Path, column: str | int | None, missing: float | Sequence[float] | None, date_format: str | None
) -> xr.DataArray:
    table = read_table(path, read_lines(unpacked(path)))
    layout, codes = layout_of(table, date_format), declared_codes(table.notes)
    if layout.wide:
        name, values = path.name.split(".")[0], table.numbers(layout.columns).ravel()
        # Months not yet published are padded with the code, which declares it as well as a lost trailer would.
        codes += [
            values[end]
            for end, inner in ((0, 1), (-1, -2))
            if looks_like_code(values[end]) and (abs(values[end]) > 90 or values[end] == values[inner])
        ]
    else:
        name, place = _choose(table, layout.columns, column)
        values = table.numbers([place])[:, 0]
    values, time = masked(path, values, codes, missing), layout.time.ravel()
    if time.dtype.kind == "M":
        series = xr.DataArray(values, {"time": time.astype("datetime64[s]")}, "time", name)
    else:
        series = xr.DataArray(values, {"year": time}, "year", name)
    if layout.months is not None and layout.months.max() > 1:
        series = series.assign_coords(months=("time", layout.months))
    return in_order(series.assign_attrs(source_file=path.name), str(series.dims[0]))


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


def _choose(table: Table, columns: list[int], wanted: str | int | None) -> tuple[str, int]:
    named = _value_columns(table, columns)
    if not named:
        raise GridselError(f"{table.path} has dates, but no column of values.")
    if wanted is None:
        matches = list(named)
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
