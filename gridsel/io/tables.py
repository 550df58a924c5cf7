"""Finding the table in a file of text: its rows of data, its header and its column of dates."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gridsel.errors import GridselError
from gridsel.io.codes import looks_like_code
from gridsel.io.dates import is_when, readings, year_of
from gridsel.io.numbers import certain_mark, is_blank, is_number, likely_mark, numbers
from gridsel.io.options import TABLE_KEYS, Options
from gridsel.io.sources import unpacked
from gridsel.io.text import Row, heading, read_lines, split_rows

YEAR_NAMES = {"year", "yr", "yyyy", "ano", "año", "annee", "année", "jahr"}
DATE_NAMES = {"date", "dates", "time", "datetime", "datum", "fecha", "data", "yyyymm", "yyyymmdd"}
MONTH_NAMES = {"month", "mon", "mo", "mm", "mth", "monmmm", "mes", "mês", "mois", "monat", "seas", "season"}
DAY_NAMES = {"day", "dd", "dy", "dia", "día", "jour", "tag"}
# The rows within which a header is looked for, and after it, those that must bear it out.
_HEADER_ROWS = 100


@dataclass(frozen=True)
class Table:
    path: Path
    rows: list[Row]
    names: list[str]  # of the columns; empty where the file gives none
    dated: int  # the column of years or dates
    notes: list[Row]  # the text above and below
    separator: str | None

    @property
    def lines(self) -> list[int]:
        return [row.line for row in self.rows]

    def column(self, place: int) -> list[str]:
        return [row.cells[place] if place < len(row.cells) else "" for row in self.rows]

    def find(self, names: Collection[str]) -> int | None:
        return find_column(self.names, names)

    def numbers(self, places: Sequence[int]) -> np.ndarray:
        """(row, column). Other columns are looked at only if these leave the decimal mark open."""
        cells = [cell for place in places for cell in self.column(place)]
        lines = self.lines * len(places)
        mark = certain_mark(cells) or self._mark_of_others() or likely_mark(self.path, cells, lines, self.separator)
        return numbers(self.path, cells, lines, mark).reshape(len(places), -1).T

    def _mark_of_others(self) -> str | None:
        sample = self.rows[:: len(self.rows) // 1000 + 1]
        return certain_mark([cell for row in sample for place, cell in enumerate(row.cells) if place != self.dated])

    def declared_codes(self) -> list[float]:
        """The missing codes in the text around it: one alone on a line, or in a line that says "missing"."""
        codes: list[float] = []
        for row in self.notes:
            text = " ".join(row.cells).strip()
            words = re.findall(r"-?\d+(?:[.,]\d*)?(?:[eE]\+?\d+)?", text)
            values = [float(word.replace(",", ".")) for word in words]
            if "miss" in text.lower():
                codes += filter(looks_like_code, values)
            elif is_number(text) and len(values) == 1 and not row.comment and not year_of(text):
                codes += values
        return codes

    def refuse(self, row: Row, problem: str) -> GridselError:
        return GridselError(f"{self.path}, line {row.line}: {problem}.")


def find_column(header: Sequence[str], names: Collection[str]) -> int | None:
    return next((place for place, name in enumerate(header) if heading(name) in names), None)


@dataclass(frozen=True)
class _Dates:
    """Tells the cells that hold a year or a date."""

    date_format: str | None

    def is_in(self, cells: list[str], place: int) -> bool:
        return place < len(cells) and is_when(cells[place], self.date_format)

    def first_in(self, cells: list[str]) -> int | None:
        """The first such column, if the row holds a number too."""
        place = next((place for place in range(min(len(cells), 20)) if self.is_in(cells, place)), None)
        return place if any(is_number(cell) for other, cell in enumerate(cells) if other != place) else None

    def named_in(self, header: Sequence[str], rows: Sequence[Row]) -> int | None:
        """The column that a header calls the year or the date, if most of the rows bear that out."""
        year, date = find_column(header, YEAR_NAMES), find_column(header, DATE_NAMES)
        # Beside a year alone, or a year and a month, a whole date says more.
        is_date_better = find_column(header, DAY_NAMES) is None and _has_whole_dates(rows, date)
        for place in (date, year) if is_date_better else (year, date):
            if place is not None and 2 * sum(self.is_in(row.cells, place) for row in rows) > len(rows):
                return place
        return None


def _has_whole_dates(rows: Sequence[Row], place: int | None) -> bool:
    if place is None or not rows or place >= len(rows[-1].cells):
        return False
    return any(day is not None and day[0] > 99 for day in readings(rows[-1].cells[place]))


def read_table(path: Path, options: Options, comments: str = r"\s*#") -> Table:
    """A header says where the dates are. Without one, they are the first column that looks like them."""
    lines = read_lines(unpacked(path), options.sheet)
    lines[: options.skip_lines] = [""] * min(options.skip_lines, len(lines))
    dates = _Dates(options.date_format)
    rows, separator = split_rows(path, lines, lambda cells: dates.first_in(cells) is not None, comments)
    body = [row for row in rows if not row.comment]
    sample = body[:: len(body) // 500 + 1]
    shapes = Counter((place, len(row.cells)) for row in sample if (place := dates.first_in(row.cells)) is not None)
    if not shapes:
        raise GridselError(
            f"{path} holds no table: each row needs a date or a four-digit year, and a number. {TABLE_KEYS}"
        )
    (dated, usual_width), _ = shapes.most_common(1)[0]
    names = list(options.header or ())
    named = dates.named_in(names, sample)
    if not names:
        names, named = _naming_header(body, dates, usual_width)
    dated = dated if named is None else named

    is_dated = [dates.is_in(row.cells, dated) for row in body]
    first, stop = _data_span(path, body, is_dated, dated, usual_width)
    data = [row for row, is_data in zip(body[first:stop], is_dated[first:stop], strict=True) if is_data]
    above = [row for row in rows if row.line < data[0].line]
    notes = [row for row in rows if row.comment or not data[0].line <= row.line <= data[-1].line]
    width = max(len(row.filled) for row in data)
    names = names or _nearest_header(above, width, separator)
    # Among words parted by spaces, those past the last column are a remark.
    names = names[:width] if separator is None else names
    table = Table(path, data, names + [""] * (width - len(names)), dated, notes, separator)
    _refuse_stray_rows(table, body[first : stop + 1], is_dated[first : stop + 1], above)
    return table


def _naming_header(body: list[Row], dates: _Dates, width: int) -> tuple[list[str], int | None]:
    """The last row above the data that names a column of years or dates, and that column."""
    header: tuple[list[str], int | None] = [], None
    for place, row in enumerate(body[:_HEADER_ROWS]):
        if header[1] is not None and dates.is_in(row.cells, header[1]):
            break
        if len(row.cells) < width - 1:
            continue
        # R leaves the column of row names out of its header.
        unnamed = [""] if len(row.cells) < width else []
        below = [row for row in body[place + 1 : place + _HEADER_ROWS] if any(map(is_number, row.cells))]
        dated = dates.named_in(unnamed + row.cells, below)
        if dated is not None:
            header = unnamed + row.filled, dated
    return header


def _nearest_header(above: list[Row], width: int, separator: str | None) -> list[str]:
    """The nearest line above the data that has a word for each column. In a comment, the dates may go unnamed."""
    known = YEAR_NAMES | MONTH_NAMES | DATE_NAMES
    # A row of units may stand between the header and the data.
    for row in sorted(above[:-4:-1], key=lambda row: row.comment or find_column(row.cells, known) is None):
        names = row.filled
        unnamed = width - len(names)
        numbers_months = {name.lstrip("0") for name in names} >= {str(month) for month in range(1, 13)}
        if any(map(is_number, names)) and not numbers_months:
            continue
        if unnamed == 0 or (separator is not None and not row.comment and len(row.cells) >= width):
            return names
        if (unnamed == 2 and row.comment and len(names) > 2) or (unnamed == 1 and len(names) == 12):
            return [""] * unnamed + names
    return []


def _data_span(path: Path, body: list[Row], is_dated: list[bool], dated: int, width: int) -> tuple[int, int]:
    """The first row of data, and the row after the last."""
    places = [place for place in range(len(body)) if is_dated[place]]
    first = next((place for place in places if _opens_table(body[place].cells, dated, width)), None)
    if first is None:
        raise GridselError(f"{path} holds no table: its rows differ too much in their columns. {TABLE_KEYS}")
    # In NOAA PSL's layout, the missing code alone on a line ends the table, and free text follows.
    alone = (k for k in range(first, len(body)) if not is_dated[k] and is_number(" ".join(body[k].filled)))
    end = next(alone, len(body))
    return first, max(place for place in places if place < end) + 1


def _opens_table(cells: list[str], dated: int, width: int) -> bool:
    """Whether a dated row is data, and not a title or PSL's line of first and last year."""
    values = [cell for place, cell in enumerate(cells) if place != dated and cell]
    if len(values) == width - 1 and len(cells) == width:
        return True
    if width > 2 and len(values) == 1 and year_of(values[0]):
        return False
    if all(is_number(cell) or is_blank(cell) for cell in values):
        return True
    return len(cells) >= width and any(map(is_number, values))


def _refuse_stray_rows(table: Table, rows: list[Row], is_dated: list[bool], above: list[Row]) -> None:
    """Those that would otherwise be lost, or read into the wrong columns. `rows` go one past the data."""
    first = table.rows[0]
    width = max(len(first.cells), len(list(filter(None, table.names))))
    for row, has_date in zip(rows, is_dated, strict=True):
        is_inside = row.line <= table.rows[-1].line
        if has_date:
            if is_inside and any(row.cells[width:]):
                raise table.refuse(row, f"there are {len(row.cells)} columns, where line {first.line} has {width}")
            continue
        is_like_data = len(row.cells) == len(first.cells) and any(map(is_number, row.cells))
        has_broken_date = is_like_data and any(map(str.isdigit, row.cells[table.dated]))
        repeats_header = any(row.cells == other.cells for other in above)
        if (is_inside or has_broken_date) and not repeats_header:
            raise table.refuse(row, f"'{' '.join(row.cells)[:40]}' has no year or date where the other rows do")
