"""Where the dates and the values are in a table of text."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from gridsel.analysis.data.timeline import first_days
from gridsel.errors import GridselError
from gridsel.io.dates import is_date, is_decimal_year, parse_dates, year_of
from gridsel.io.text import Row, decimal_mark, is_blank, is_number, key, numbers, split_rows
from gridsel.months import Season, month_of

_YEAR_NAMES = {"year", "yr", "yyyy", "ano", "año", "annee", "année", "jahr"}
_MONTH_NAMES = {"month", "mon", "mo", "mm", "mth", "monmmm", "mes", "mês", "mois", "monat", "seas", "season"}
_DAY_NAMES = {"day", "dd", "dy", "dia", "día", "jour", "tag"}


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

    def find(self, names: set[str]) -> int | None:
        return next((place for place, name in enumerate(self.names) if key(re.split(r"[(\[]", name)[0]) in names), None)

    def numbers(self, places: Sequence[int]) -> np.ndarray:
        """(row, column)."""
        cells = [cell for place in places for cell in self.column(place)]
        return numbers(self.path, cells, self.lines * len(places), self._mark).reshape(len(places), -1).T

    @cached_property
    def _mark(self) -> str:
        places = [
            place
            for place in range(len(self.names))
            if place != self.dated or is_decimal_year(self.rows[0].cells[place])
        ]
        cells = [cell for place in places for cell in self.column(place)]
        return decimal_mark(self.path, cells, self.lines * len(places), self.separator)

    def refuse(self, row: Row, problem: str) -> GridselError:
        return GridselError(f"{self.path}, line {row.line}: {problem}.")


def _is_when(cell: str) -> bool:
    return bool(year_of(cell)) or is_decimal_year(cell) or is_date(cell)


def _dated_column(cells: list[str]) -> int | None:
    """The first column that holds a year or a date, if the row holds a number too."""
    place = next((place for place, cell in enumerate(cells[:20]) if _is_when(cell)), None)
    return place if any(is_number(cell) for other, cell in enumerate(cells) if other != place) else None


def read_table(path: Path, lines: Sequence[str], comments: str = r"\s*#") -> Table:
    rows, separator = split_rows(path, lines, lambda cells: _dated_column(cells) is not None, comments)
    body = [row for row in rows if not row.comment]
    votes = Counter((_dated_column(row.cells), len(row.cells)) for row in body[:: len(body) // 500 + 1])
    shapes = [(place, width) for (place, width), _ in votes.most_common() if place is not None]
    if not shapes:
        raise GridselError(f"{path} holds no table: each row needs a written date or a four-digit year, and a number.")
    dated, width = shapes[0]
    # A header may name the year where a count or an ID before it looks like one.
    for row in body[:50]:
        named = [place for place, cell in enumerate(row.cells) if key(cell) in _YEAR_NAMES]
        if (
            named
            and len(row.cells) == width
            and any(len(r.cells) == width and year_of(r.cells[named[0]]) for r in body)
        ):
            dated = named[0]
            break
    is_data = [len(row.cells) > dated and _is_when(row.cells[dated]) for row in body]
    first = next((i for i, row in enumerate(body) if is_data[i] and _opens_table(row.cells, dated, width)), None)
    if first is None:
        raise GridselError(f"{path} holds no table: its rows differ too much in their columns.")
    # In NOAA PSL's layout, the missing code alone on a line ends the table, and free text follows.
    ends = (
        i
        for i in range(first, len(body))
        if not is_data[i] and is_number("".join(body[i].cells)) and not any(body[i].cells[1:])
    )
    end = max(i for i in range(first, next(ends, len(body))) if is_data[i]) + 1
    above = [row for row in rows if row.line < body[first].line]
    data = [row for row, keep in zip(body[first:end], is_data[first:end], strict=True) if keep]
    width = max(place + 1 for row in data for place, cell in enumerate(row.cells) if cell)
    notes = [row for row in rows if row.comment or not body[first].line <= row.line <= body[end - 1].line]
    table = Table(path, data, _header(above, width), dated, notes, separator)
    _check_rows(table, body, range(first, min(end + 1, len(body))), is_data, len(body[first].cells), above)
    return table


def _opens_table(cells: list[str], dated: int, width: int) -> bool:
    """Whether a dated row is data, and not a title or PSL's line of first and last year."""
    values = [cell for place, cell in enumerate(cells) if place != dated and cell]
    if len(values) == width - 1 and len(cells) == width:
        return True
    if width > 2 and len(values) == 1 and year_of(values[0]):
        return False
    return all(is_number(cell) or is_blank(cell) for cell in values) or (
        len(cells) >= width and any(map(is_number, values))
    )


def _check_rows(table: Table, body: list[Row], span: range, is_data: list[bool], width: int, above: list[Row]) -> None:
    """Refuse rows that would otherwise be lost, or read into the wrong columns."""
    for i in span:
        row, inside = body[i], body[i].line <= table.rows[-1].line
        has_values = (
            len(row.cells) == width
            and any(map(is_number, row.cells))
            and re.search(r"\d", "".join(row.cells[table.dated :][:1]))
        )
        if not is_data[i] and (inside or has_values) and all(row.cells != other.cells for other in above):
            raise table.refuse(row, f"'{' '.join(row.cells)[:40]}' has no year or date where the other rows do")
        if is_data[i] and inside and any(row.cells[width:]):
            raise table.refuse(row, f"there are {len(row.cells)} columns, where line {table.rows[0].line} has {width}")


def _header(above: list[Row], width: int) -> list[str]:
    """The nearest line above the data that names its columns. In a comment, the year and month may go unnamed."""
    known = _YEAR_NAMES | _MONTH_NAMES | {"date", "time"}
    # A row of units may stand between the header and the data.
    for row in sorted(above[:-4:-1], key=lambda row: row.comment or not known & set(map(key, row.cells))):
        cells = row.cells[: max(place + 1 for place, cell in enumerate(row.cells) if cell)]
        missing = width - len(cells)
        numbered = {cell.lstrip("0") for cell in cells} >= {str(month) for month in range(1, 13)}
        if any(map(is_number, cells)) and not numbered:
            continue
        if missing == 0 or (missing < 0 and not row.comment) or (missing > 0 and len(row.cells) >= width):
            return (row.cells + [""] * width)[: max(width, len(cells))]
        if (missing == 2 and row.comment and len(cells) > 2) or (missing == 1 and len(cells) == 12):
            return [""] * missing + cells
    return [""] * width


def _season_of(cell: str) -> Season | None:
    with suppress(GridselError):
        return Season.parse(cell) if cell and key(cell) not in ("year", "annual") else None
    return None


def _start(year: np.ndarray | int, season: Season) -> np.ndarray | int:
    """NOAA labels a season by the year of its middle month."""
    return 12 * year + (season.first - 1 + season.length // 2) % 12 - season.length // 2


@dataclass(frozen=True)
class Layout:
    """When each value is. A wide table has one row a year, and its `columns` together are one series."""

    time: np.ndarray  # (row,) or, if wide, (row, column): days, or plain years
    months: np.ndarray | None  # how many months each value covers, where that is known
    columns: list[int]

    @property
    def wide(self) -> bool:
        return self.time.ndim == 2


def layout_of(table: Table, date_format: str | None = None) -> Layout:
    layout = _layout(table, date_format)
    times = layout.time.reshape(len(table.rows), -1)[:, 0]
    years = times.astype("datetime64[Y]").astype(int) if times.dtype.kind == "M" else times
    if len(seen := np.unique(years)) > 2 and np.diff(seen).max() > 100:
        stray = table.rows[np.abs(years - np.median(years)).argmax()]
        raise table.refuse(stray, f"'{stray.cells[table.dated]}' is over a century from the other dates")
    return layout


def _layout(table: Table, date_format: str | None) -> Layout:
    cells, others = table.column(table.dated), [place for place in range(len(table.names)) if place != table.dated]
    years = [year_of(cell) for cell in cells]
    if date_format or not all(years):
        if not date_format and all(year or is_decimal_year(cell) for year, cell in zip(years, cells, strict=True)):
            return Layout(_decimal_years(table), None, others)
        return Layout(parse_dates(table.path, cells, table.lines, date_format), None, others)
    year = np.array(years)
    if (month := _month_column(table, year)) is not None:
        return _long_layout(table, year, month, [place for place in others if place != month])
    named = {place: season for place in others if (season := _season_of(table.names[place]))}
    if len(named) < 2 and len(others) == 12 and not any(table.names):
        named = {place: Season(k + 1, 1) for k, place in enumerate(others)}
    if len(named) < 2:
        return Layout(year, None, others)
    firsts = [season.first for season in named.values() if season.length == 1]
    if len(firsts) > 2 and (np.diff(firsts) % 12 == 1).all() and 1 in firsts[1:]:
        raise GridselError(
            f"{table.path} has rows that run across the new year, so the year of each month is unclear. "
            "Give one calendar year a row."
        )
    for row in table.rows[:-1]:
        if len(row.cells) <= max(named) and "" not in row.cells and all("" not in r.cells for r in table.rows):
            raise table.refuse(row, f"only {len(row.cells)} columns, so the months are unclear. Mark gaps with NaN")
    starts = np.stack([_start(year, season) for season in named.values()], axis=1)
    return Layout(first_days(starts), np.tile([s.length for s in named.values()], len(year)), list(named))


def _month_column(table: Table, year: np.ndarray) -> int | None:
    named = table.find(_MONTH_NAMES)
    if named is not None and named != table.dated:
        return named
    for place in (table.dated + 1, table.dated - 1):
        if 0 <= place < len(table.names) and not _season_of(table.names[place]):
            cells = table.column(place)
            repeats = len(np.unique(year)) < len(year) or not is_number(cells[0])
            if repeats and np.mean([bool(month_of(cell) or _season_of(cell)) for cell in cells[:50]]) > 0.8:
                return place
    return None


def _long_layout(table: Table, year: np.ndarray, month: int, columns: list[int]) -> Layout:
    cells = table.column(month)
    known = {cell: _season_of(cell) for cell in set(cells)}
    seasons = []
    for row, cell in zip(table.rows, cells, strict=True):
        if not (season := known[cell]):
            raise table.refuse(row, f"'{cell}' is not a month or a season")
        seasons.append(season)
    starts = np.array([_start(y, season) for y, season in zip(year, seasons, strict=True)])
    day = table.find(_DAY_NAMES)
    if day is None and not any(table.names) and len(columns) > 1 and len(starts) > 10 * len(np.unique(starts)):
        day = month + 1
    if day is None:
        return Layout(first_days(starts), np.array([season.length for season in seasons]), columns)
    dates = [f"{s // 12}-{s % 12 + 1}-{d}" for s, d in zip(starts, table.column(day), strict=True)]
    return Layout(parse_dates(table.path, dates, table.lines, None), None, [c for c in columns if c != day])


def _decimal_years(table: Table) -> np.ndarray:
    """1950.00, 1950.08, ... mark the starts of months, and 1950.04, 1950.13, ... their middles."""
    twelfths = 12 * table.numbers([table.dated])[:, 0]
    for offset in (0.0, 0.5):
        if np.abs(twelfths - offset - (months := np.round(twelfths - offset))).max() < 0.1:
            return first_days(months)
    raise table.refuse(table.rows[0], "these decimal years are not the starts or middles of months. Give dates")
