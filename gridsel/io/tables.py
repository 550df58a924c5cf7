"""Finding the table in a file of text: its rows of data, and the text around them."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gridsel.errors import GridselError
from gridsel.io.codes import looks_like_code
from gridsel.io.dates import year_of
from gridsel.io.headers import DateFinder, find_column, header_naming_dates, nearest_header
from gridsel.io.numbers import certain_mark, is_blank, is_number, likely_mark, numbers
from gridsel.io.options import TABLE_KEYS, Options
from gridsel.io.rows import COMMENT, Cells, Row, Rows, split_rows
from gridsel.io.sources import unpacked
from gridsel.io.text import read_lines

# About this many rows decide the table's shape, and its decimal mark.
_ROWS_FOR_SHAPE = 500
_ROWS_FOR_MARK = 1000
_NUMBER_IN_TEXT = re.compile(r"-?\d+(?:[.,]\d*)?(?:[eE]\+?\d+)?")


@dataclass(frozen=True)
class Table:
    """The rows of data in a file, still as text. A column's *place* counts from 0."""

    path: Path
    rows: Rows
    names: list[str]  # of the columns; empty where the file gives none
    date_column: int  # the place of the years or dates
    notes: list[Row]  # the text above and below
    separator: str | None

    def column(self, place: int) -> Cells:
        return self.rows.columns([place])

    def find(self, names: Collection[str]) -> int | None:
        """Return the place of the first column that has one of these names."""
        return find_column(self.names, names)

    def numbers(self, places: Sequence[int]) -> np.ndarray:
        """Read some columns as (row, column). The others are looked at only if these leave the decimal mark open."""
        texts, lines, codes = self.rows.columns(places)
        mark = certain_mark(texts) or self._mark_of_all_columns()
        if mark is None:
            mark = likely_mark(self.path, texts, lines, self.separator)
        return numbers(self.path, texts, lines, mark)[codes].reshape(len(places), -1).T

    def _mark_of_all_columns(self) -> str | None:
        cells = []
        for row in self.rows.sample(_ROWS_FOR_MARK):
            cells += [cell for place, cell in enumerate(row.cells) if place != self.date_column]
        return certain_mark(cells)

    def declared_codes(self) -> list[float]:
        """Find the missing codes in the text around the table: alone on a line, or in a line that says "missing"."""
        codes: list[float] = []
        for row in self.notes:
            text = " ".join(row.cells).strip()
            values = [float(word.replace(",", ".")) for word in _NUMBER_IN_TEXT.findall(text)]
            is_lone_number = is_number(text) and len(values) == 1
            if "miss" in text.lower():
                codes += [value for value in values if looks_like_code(value)]
            elif is_lone_number and not row.is_comment and not year_of(text):
                codes += values
        return codes

    def refuse(self, row: Row, problem: str) -> GridselError:
        """Make the error for a problem in one row."""
        return GridselError(f"{self.path}, line {row.line}: {problem}.")


class _Shape(NamedTuple):
    """What a row of data looks like."""

    date_column: int
    width: int


def read_table(path: Path, options: Options, comments: str = COMMENT, takes_words: bool = False) -> Table:
    """Find the table in a file. A header says where the dates are; or else the first column that looks like them."""
    finder = DateFinder(options.date_format, takes_words)
    rows, separator = split_rows(path, _lines(path, options), finder.is_data, comments)
    body = rows.at(~rows.is_comment)
    names, shape = _names_and_shape(path, body, finder, options.header)

    is_dated = finder.dated(body, shape.date_column)
    first, stop = _data_span(path, body, is_dated, shape, finder)
    data = body.at(first + np.flatnonzero(is_dated[first:stop]))
    is_above = rows.lines < data.lines[0]
    is_below = rows.lines > data.lines[-1]
    above = list(rows.at(is_above))
    notes = list(rows.at(rows.is_comment | is_above | is_below))

    width = int(data.filled_widths.max())
    names = names or nearest_header(above, width, separator)
    if separator is None:
        # Among words parted by spaces, those past the last column are a remark.
        names = names[:width]
    blank_names = [""] * (width - len(names))
    table = Table(path, data, names + blank_names, shape.date_column, notes, separator)
    _refuse_stray_rows(table, body.at(slice(first, stop + 1)), is_dated[first : stop + 1], above)
    return table


def _lines(path: Path, options: Options) -> list[str]:
    lines = read_lines(unpacked(path), options.sheet)
    # Skipped lines are blanked, so that the others keep their numbers.
    for place in range(min(options.skip_lines, len(lines))):
        lines[place] = ""
    return lines


def _names_and_shape(
    path: Path, body: Rows, finder: DateFinder, users_names: Sequence[str] | None
) -> tuple[list[str], _Shape]:
    """The names are the user's, or those of a header that names the dates, or else none yet."""
    sample = body.sample(_ROWS_FOR_SHAPE)
    shape = _usual_shape(path, sample, finder)
    names = list(users_names or ())
    if names:
        date_column = finder.named_column(names, sample)
    else:
        names, date_column = header_naming_dates(body, finder, shape.width)
    if date_column is not None:
        shape = _Shape(date_column, shape.width)
    return names, shape


def _usual_shape(path: Path, rows: list[Row], finder: DateFinder) -> _Shape:
    counts: Counter[_Shape] = Counter()
    for row in rows:
        date_column = finder.first_column(row.cells)
        if date_column is not None:
            counts[_Shape(date_column, len(row.cells))] += 1
    if not counts:
        raise GridselError(
            f"{path} holds no table: each row needs a date or a four-digit year, and a number. {TABLE_KEYS} "
            "For a predictor of words, set kind: factor."
        )
    return max(counts, key=lambda shape: counts[shape])


def _data_span(path: Path, body: Rows, is_dated: np.ndarray, shape: _Shape, finder: DateFinder) -> tuple[int, int]:
    """Return the place of the first row of data, and that of the row after the last."""
    dated_places = np.flatnonzero(is_dated)
    first = next((place for place in dated_places if _opens_table(body[place].cells, shape, finder)), None)
    if first is None:
        raise GridselError(f"{path} holds no table: its rows differ too much in their columns. {TABLE_KEYS}")
    for place in first + np.flatnonzero(~is_dated[first:]):
        # In NOAA PSL's layout, the missing code alone on a line ends the table, and free text follows.
        if is_number(" ".join(body[place].filled)):
            dated_places = dated_places[dated_places < place]
            break
    return int(first), int(dated_places[-1]) + 1


def _opens_table(cells: list[str], shape: _Shape, finder: DateFinder) -> bool:
    """Tell whether a dated row is data, and not a title or PSL's line of first and last year."""
    values = [cell for place, cell in enumerate(cells) if place != shape.date_column and cell]
    is_full_row = len(cells) == shape.width and len(values) == shape.width - 1
    if is_full_row:
        return True
    is_pair_of_years = len(values) == 1 and year_of(values[0])
    if is_pair_of_years and shape.width > 2:
        return False
    if all(is_number(cell) or is_blank(cell) for cell in values):
        return True
    return len(cells) >= shape.width and any(map(finder.is_value, values))


def _refuse_stray_rows(table: Table, rows: Rows, is_dated: np.ndarray, above: list[Row]) -> None:
    """Refuse rows that would otherwise be lost, or read into the wrong columns. `rows` go one past the data."""
    first = table.rows[0]
    named_columns = [name for name in table.names if name]
    width = max(len(first.cells), len(named_columns))
    for place in np.flatnonzero(~is_dated | (rows.filled_widths > width)):
        row = rows[place]
        is_inside = row.line <= table.rows.lines[-1]
        if is_dated[place]:
            if is_inside:
                raise table.refuse(row, f"there are {len(row.cells)} columns, where line {first.line} has {width}")
            continue
        is_like_data = len(row.cells) == len(first.cells) and any(map(is_number, row.cells))
        has_broken_date = is_like_data and any(map(str.isdigit, row.cells[table.date_column]))
        repeats_header = any(row.cells == earlier.cells for earlier in above)
        if (is_inside or has_broken_date) and not repeats_header:
            raise table.refuse(row, f"'{' '.join(row.cells)[:40]}' has no year or date where the other rows do")
