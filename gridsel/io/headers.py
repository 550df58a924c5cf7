"""Finding a table's header, and its column of years or dates."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from gridsel.io.dates import is_year_or_date, readings
from gridsel.io.numbers import is_number
from gridsel.io.rows import Row, Rows
from gridsel.io.text import heading

YEAR_NAMES = {"year", "yr", "yyyy", "ano", "año", "annee", "année", "jahr"}
DATE_NAMES = {"date", "dates", "time", "datetime", "datum", "fecha", "data", "yyyymm", "yyyymmdd"}
MONTH_NAMES = {"month", "mon", "mo", "mm", "mth", "monmmm", "mes", "mês", "mois", "monat", "seas", "season"}
DAY_NAMES = {"day", "dd", "dy", "dia", "día", "jour", "tag"}
# These mark a year that begins in another month than January, as in water_year and R-Instat's s_year.
SEASON_YEAR_WORDS = {
    *("s", "wy", "wyear", "water", "wateryear", "hydro", "hydrologic", "hydrological", "crop", "season", "seasonal"),
    *("saison", "campagne", "hydrologique", "temporada", "hidrologico", "hidrológico"),
}
# The rows within which a header is looked for, and after it, those that must bear it out.
_HEADER_ROWS = 100
# A header that does not name the dates is among this many rows above the data, as one of units may stand between.
_NEAREST_ROWS = 3
# Dates that no header names are within this many columns of the left.
_LEADING_COLUMNS = 20
_MONTH_NUMBERS = {str(month) for month in range(1, 13)}


def find_column(header: Sequence[str], names: Collection[str]) -> int | None:
    """Return the place of the first column whose heading is one of `names`."""
    for place, name in enumerate(header):
        if heading(name) in names:
            return place
    return None


@dataclass(frozen=True)
class DateFinder:
    """Tells which cells hold a year or a date, in the usual formats or in the user's."""

    date_format: str | None
    takes_words: bool = False  # as values, and not only numbers

    def is_value(self, cell: str) -> bool:
        return is_number(cell) or (self.takes_words and bool(cell))

    def is_date(self, cells: list[str], place: int) -> bool:
        return place < len(cells) and is_year_or_date(cells[place], self.date_format)

    def dated(self, rows: Rows, place: int) -> np.ndarray:
        """Tell which rows have a date in that column."""
        return rows.columns([place]).each(lambda cell: is_year_or_date(cell, self.date_format))

    def is_data(self, cells: list[str]) -> bool:
        return self.first_column(cells) is not None

    def first_column(self, cells: list[str]) -> int | None:
        """Find the first year or date in a row, provided that the row holds a value too."""
        for place in range(min(len(cells), _LEADING_COLUMNS)):
            if self.is_date(cells, place):
                other_cells = cells[:place] + cells[place + 1 :]
                return place if any(map(self.is_value, other_cells)) else None
        return None

    def named_column(self, header: Sequence[str], rows: Sequence[Row]) -> int | None:
        """Find the column that a header calls the year or the date, provided that most of the rows bear that out."""
        year_column = find_column(header, YEAR_NAMES)
        date_column = find_column(header, DATE_NAMES)
        # Beside a year alone, or a year and a month, a whole date says more.
        is_date_better = find_column(header, DAY_NAMES) is None and _ends_in_whole_date(rows, date_column)
        candidates = (date_column, year_column) if is_date_better else (year_column, date_column)
        for place in candidates:
            if place is None:
                continue
            dated_rows = sum(self.is_date(row.cells, place) for row in rows)
            if dated_rows > len(rows) / 2:
                return place
        return None


def _ends_in_whole_date(rows: Sequence[Row], place: int | None) -> bool:
    if place is None or not rows:
        return False
    return any(day is not None and day.year > 99 for day in readings(rows[-1].cell(place)))


def header_naming_dates(body: Rows, finder: DateFinder, width: int) -> tuple[list[str], int | None]:
    """Find the last row above the data that names a column of years or dates. Return its names and that column."""
    names: list[str] = []
    date_column = None
    top = list(body.at(slice(2 * _HEADER_ROWS)))
    for place, row in enumerate(top[:_HEADER_ROWS]):
        has_reached_data = date_column is not None and finder.is_date(row.cells, date_column)
        if has_reached_data:
            break
        if len(row.cells) < width - 1:
            continue
        # R leaves the column of row names out of its header.
        unnamed = [""] if len(row.cells) < width else []
        rows_below = top[place + 1 : place + _HEADER_ROWS]
        data_below = [below for below in rows_below if any(map(finder.is_value, below.cells))]
        named_column = finder.named_column(unnamed + row.cells, data_below)
        if named_column is not None:
            names = unnamed + row.filled
            date_column = named_column
    return names, date_column


def nearest_header(above: list[Row], width: int, separator: str | None) -> list[str]:
    """Find the nearest line above the data that has a word for each column. The dates may go unnamed."""
    nearest_first = reversed(above[-_NEAREST_ROWS:])
    for row in sorted(nearest_first, key=_is_doubtful_header):
        names = row.filled
        numbers_the_months = {name.lstrip("0") for name in names} >= _MONTH_NUMBERS
        if any(map(is_number, names)) and not numbers_the_months:
            continue
        unnamed_count = width - len(names)
        has_cell_for_each_column = separator is not None and not row.is_comment and len(row.cells) >= width
        if unnamed_count == 0 or has_cell_for_each_column:
            return names
        omits_year_and_month = unnamed_count == 2 and row.is_comment and len(names) > 2
        omits_year_before_months = unnamed_count == 1 and len(names) == 12
        if omits_year_and_month or omits_year_before_months:
            return [""] * unnamed_count + names
    return []


def _is_doubtful_header(row: Row) -> bool:
    return row.is_comment or find_column(row.cells, YEAR_NAMES | MONTH_NAMES | DATE_NAMES) is None
