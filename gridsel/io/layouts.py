"""Working out the date of each value in a table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gridsel.errors import GridselError
from gridsel.inputs.timeline import days_in_months, first_days
from gridsel.io.dates import decimal_months, is_decimal_year, parse_dates, year_of
from gridsel.io.headers import DAY_NAMES, MONTH_NAMES, SEASON_YEAR_WORDS
from gridsel.io.options import TABLE_KEYS
from gridsel.io.periods import parse_periods
from gridsel.io.rows import Cells
from gridsel.io.tables import Table
from gridsel.io.text import heading, key, words
from gridsel.months import INITIALS, Season, month_of

# This many rows decide whether a column holds months, and this share of them must.
_ROWS_FOR_MONTHS = 50
_SHARE_OF_MONTHS = 0.8
# A table with more rows than this to a month is taken to be daily.
_MOST_ROWS_A_MONTH = 10
_UNCLEAR_YEARS = "so the year of each month is unclear. Give calendar years, in a column named year."


@dataclass(frozen=True)
class Layout:
    """The dates of a table's values. A wide table has one row a year, and its `columns` together are one series."""

    time: np.ndarray  # (row,) or, if wide, (row, column): dates, or plain years
    columns: list[int]  # that may hold values
    days: np.ndarray | None = None  # that each value covers, where that is known; shaped as `time` is

    @classmethod
    def of_months(cls, first: np.ndarray, count: np.ndarray, columns: list[int]) -> "Layout":
        """Make the layout of values that each cover `count` months from the month numbers `first`."""
        return cls(first_days(first), columns, days_in_months(first, count))

    @property
    def is_wide(self) -> bool:
        return self.time.ndim == 2

    @property
    def dim(self) -> str:
        return "time" if self.time.dtype.kind == "M" else "year"

    def coords(self, places: Any = slice(None)) -> dict[str, Any]:
        """Return the coordinates of the values at some `places`, which count through the table row by row."""
        time = self.time.ravel()[places]
        if self.dim == "year":
            return {"year": time}
        coords: dict[str, Any] = {"time": time.astype("datetime64[s]")}
        if self.days is not None:
            coords["days"] = "time", self.days.ravel()[places]
        return coords


def layout_of(table: Table, date_format: str | None = None) -> Layout:
    """Work out the dates of a table's values, and refuse one that lies a century from the others."""
    layout = _layout(table, date_format)
    row_times = layout.time[:, 0] if layout.is_wide else layout.time

    def years_of(times: np.ndarray) -> np.ndarray:
        return times if layout.dim == "year" else times.astype("datetime64[Y]").astype(int)

    distinct_years = np.unique(years_of(pd.unique(row_times)))
    if len(distinct_years) > 2 and np.diff(distinct_years).max() > 100:
        years = years_of(row_times)
        stray = table.rows[np.abs(years - np.median(years)).argmax()]
        raise table.refuse(stray, f"'{stray.cells[table.date_column]}' is over a century from the other dates")
    return layout


def _without(columns: list[int], unwanted: int) -> list[int]:
    return [place for place in columns if place != unwanted]


def _layout(table: Table, date_format: str | None) -> Layout:
    cells = table.column(table.date_column)
    columns = _without(list(range(len(table.names))), table.date_column)
    if date_format:
        return _of_dates(table, cells, columns, date_format)
    if all(map(year_of, cells.texts)):
        years = cells.each(year_of)
        layout = _by_year(table, years, columns)
        _refuse_season_years(table, years, layout)
        return layout
    if all(year_of(text) or is_decimal_year(text) for text in cells.texts):
        months = decimal_months(cells.each(lambda text: float(text.replace(",", "."))))
        if months is None:
            raise table.refuse(table.rows[0], "these decimal years are not the starts or middles of months. Give dates")
        return Layout(first_days(months), columns)
    return _of_periods(cells, columns) or _of_dates(table, cells, columns)


def _of_dates(table: Table, cells: Cells, columns: list[int], date_format: str | None = None) -> Layout:
    return Layout(parse_dates(table.path, cells.texts, cells.lines, date_format)[cells.codes], columns)


def _of_periods(cells: Cells, columns: list[int]) -> Layout | None:
    periods = parse_periods(cells.texts)
    return Layout(periods.starts[cells.codes], columns, periods.days[cells.codes]) if periods else None


def _spelt(table: Table, numbers: np.ndarray, place: int, spell: Callable[[int, str], str]) -> Cells:
    """Make a column of dates, each spelt from a row's number, such as its year, and its text in one column."""
    cells = table.column(place)

    def text_of(pair: int) -> str:
        number, code = divmod(pair, len(cells.texts))
        return spell(number, cells.texts[code])

    return Cells.of(numbers * len(cells.texts) + cells.codes, text_of, table.rows.lines)


def _by_year(table: Table, years: np.ndarray, columns: list[int]) -> Layout:
    """Lay out a table with a column of years. Other columns, or their headings, may give the rest of the date."""
    month_column = _month_column(table, years)
    if month_column is not None:
        return _by_month(table, years, month_column, _without(columns, month_column))
    day_column = table.find({"doy", "dayofyear"})
    if day_column is not None:
        dates = _spelt(table, years, day_column, lambda year, day: f"{year}-{day}")
        return _of_dates(table, dates, _without(columns, day_column), "%Y-%j")
    if len(columns) == 1:
        season = _season_of_heading(table.names[columns[0]])
        if season:
            return Layout.of_months(season.start(0) + 12 * years, np.array(season.length), columns)
    season_by_column = _season_columns(table, columns)
    if len(season_by_column) < 2:
        return Layout(years, columns)
    _refuse_unclear_months(table, season_by_column)
    seasons = season_by_column.values()
    first_months = np.stack([_first_month(years, season) for season in seasons], axis=1)
    lengths = np.array([season.length for season in seasons])
    return Layout.of_months(first_months, lengths, list(season_by_column))


def _refuse_season_years(table: Table, years: np.ndarray, layout: Layout) -> None:
    """A water year, or a rainy season's, may be named for the calendar year in which it begins or in which it ends."""
    if layout.dim == "year":
        return
    name = table.names[table.date_column]
    has_months_or_days = layout.days is None or layout.days.min() <= 31
    if has_months_or_days and SEASON_YEAR_WORDS.intersection(words(name)):
        raise GridselError(f"{table.path} has '{name}', which need not be the calendar year, {_UNCLEAR_YEARS}")
    if not layout.is_wide and _runs_across_new_year(years, layout.time):
        raise GridselError(f"{table.path} has rows of one year that run across the new year, {_UNCLEAR_YEARS}")


def _runs_across_new_year(years: np.ndarray, dates: np.ndarray) -> bool:
    """Tell whether January follows December among the rows of one year, which end earlier in it than they begin.

    January also follows December where the next station's rows begin, but such a year runs from January to December.
    """
    months = dates.astype("datetime64[M]").astype(int) - 12 * years
    is_newest_first = np.sign(np.diff(months)).sum() < 0
    if is_newest_first:
        years, months = years[::-1], months[::-1]
    first_rows = np.flatnonzero(np.diff(years, prepend=0))
    last_rows = np.append(first_rows[1:], len(years)) - 1
    decembers = np.flatnonzero((np.diff(months) == -11) & (np.diff(years) == 0))
    runs = np.unique(np.searchsorted(last_rows, decembers))
    ends_earlier = months[last_rows[runs]] < months[first_rows[runs]]
    return bool(ends_earlier.sum() > len(runs) / 2)


def _refuse_unclear_months(table: Table, season_by_column: dict[int, Season]) -> None:
    months = [season.first for season in season_by_column.values() if season.length == 1]
    are_consecutive = len(months) > 2 and (np.diff(months) % 12 == 1).all()
    has_january_inside = 1 in months[1:]
    if are_consecutive and has_january_inside:
        raise GridselError(f"{table.path} has rows that run across the new year, {_UNCLEAR_YEARS}")
    if table.rows.has_empty_cell():
        return
    # No gap is marked by an empty cell, so a short row may lack any of its months. The last year may be unfinished.
    is_short = table.rows.widths[:-1] <= max(season_by_column)
    if is_short.any():
        row = table.rows[is_short.argmax()]
        raise table.refuse(row, f"only {len(row.cells)} columns, so the months are unclear. Mark gaps with NaN")


def season_of(cell: str) -> Season | None:
    """Read a month or a season, but not a word for the whole year."""
    if not cell or key(cell) in ("year", "annual"):
        return None
    try:
        return Season.parse(cell)
    except GridselError:
        return None


def _season_of_heading(name: str) -> Season | None:
    """Two letters, such as SO, may as well be an index's name; and so may MEI, which is also Dutch for May."""
    season = Season(1, 12) if key(name) == "annual" else season_of(name)
    if season is None or len(name) < 3:
        return None
    is_foreign_month = season.length == 1 and not key(name).startswith(key(season))
    return None if is_foreign_month else season


def _first_month(year: Any, season: Season) -> Any:
    """Return the month number at which a season begins. NOAA labels a season by the year of its middle month."""
    months_before_middle = season.length // 2
    middle_month = 12 * year + (season.first - 1 + months_before_middle) % 12
    return middle_month - months_before_middle


def _season_columns(table: Table, columns: list[int]) -> dict[int, Season]:
    """Find the columns that are months or seasons. Beside all twelve months, seasons and the year add nothing."""
    seasons = {}
    for place in columns:
        season = season_of(table.names[place])
        if season:
            seasons[place] = season
    months = {place: season for place, season in seasons.items() if season.length == 1}
    if len(months) == 12 and len(set(months.values())) == 12:
        return months
    twelve_columns = _twelve_months_in_order(table, columns)
    if twelve_columns:
        return {place: Season(month, 1) for month, place in enumerate(twelve_columns, 1)}
    if len(months) > 5:
        for place in range(min(months), max(months)):
            if place in columns and place not in seasons:
                raise GridselError(
                    f"{table.path} has '{table.names[place]}' among its months, which is no month's name. {TABLE_KEYS}"
                )
    return seasons


def _twelve_months_in_order(table: Table, columns: list[int]) -> list[int]:
    """Find January to December by the initials of their headings or, without a header, by their number."""
    initials = "".join(table.names[place][:1].upper() or " " for place in columns)
    if INITIALS in initials:
        january = initials.index(INITIALS)
        return columns[january : january + 12]
    if not any(table.names) and _has_twelve_months(table, columns):
        return columns[:12]
    return []


def _has_twelve_months(table: Table, columns: list[int]) -> bool:
    """Tell whether unnamed columns are twelve, or twelve and then their mean or sum."""
    if len(columns) != 13:
        return len(columns) == 12
    values = table.numbers(columns)
    months = values[:, :12]
    annual = values[:, 12]
    tolerance = 0.1 * np.abs(np.diff(months)).mean(axis=1)
    is_mean = np.abs(months.mean(axis=1) - annual) <= tolerance
    is_sum = np.abs(months.sum(axis=1) - annual) <= tolerance
    return bool(np.mean(is_mean | is_sum) > 0.5)


def _holds_months(table: Table, place: int) -> bool:
    cells = table.rows.at(slice(_ROWS_FOR_MONTHS)).columns([place])
    is_month = cells.each(lambda cell: bool(month_of(cell) or season_of(cell)))
    return bool(np.mean(is_month) > _SHARE_OF_MONTHS)


def _month_column(table: Table, years: np.ndarray) -> int | None:
    """Find the column that gives each row's month or season: by its heading, or else beside the years."""
    place_by_heading: dict[str, int] = {}
    for place, name in enumerate(table.names):
        if heading(name) in MONTH_NAMES:
            place_by_heading.setdefault(heading(name), place)
    # A month says more than the season beside it, so seasons sort last.
    for name in sorted(place_by_heading, key=lambda name: name.startswith("seas")):
        # mm may be the rain.
        if name != "mm" or _holds_months(table, place_by_heading[name]):
            return place_by_heading[name]
    for place in (table.date_column + 1, table.date_column - 1):
        if 0 <= place < len(table.names) and _is_unnamed_month_column(table, place, years):
            return place
    return None


def _is_unnamed_month_column(table: Table, place: int, years: np.ndarray) -> bool:
    if season_of(table.names[place]) or not _holds_months(table, place):
        return False
    cells = table.column(place).texts
    if cells[0].isalpha():
        return True
    months = {month_of(cell) for cell in cells}
    # Numbers that pass 12 may be weeks, and those that stay low quarters.
    if None in months:
        return False
    reaches_second_half = not months.isdisjoint(range(7, 13))
    years_repeat = len(np.unique(years)) < len(years)
    return reaches_second_half and years_repeat


def _by_month(table: Table, years: np.ndarray, month_column: int, columns: list[int]) -> Layout:
    """Lay out a table with columns of years and months, and perhaps one of dekads or days."""
    first_months, lengths = _months_of_rows(table, years, month_column)
    dekad_column = table.find({"dekad", "dek"})
    if dekad_column is not None:
        dekads = _spelt(
            table, first_months, dekad_column, lambda month, part: f"{month // 12}{month % 12 + 1:02}{part}"
        )
        layout = _of_periods(dekads, _without(columns, dekad_column))
        if layout:
            return layout
    day_column = table.find(DAY_NAMES)
    is_daily = len(first_months) > _MOST_ROWS_A_MONTH * len(pd.unique(first_months))
    if is_daily and not any(table.names) and len(columns) > 1:
        day_column = month_column + 1
    if day_column is None:
        return Layout.of_months(first_months, lengths, columns)
    dates = _spelt(table, first_months, day_column, lambda month, day: f"{month // 12}-{month % 12 + 1}-{day}")
    return _of_dates(table, dates, _without(columns, day_column))


def _months_of_rows(table: Table, years: np.ndarray, month_column: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the month number at which each row begins, and how many months it covers."""
    cells = table.column(month_column)
    seasons = []
    for code, text in enumerate(cells.texts):
        season = season_of(text)
        if not season:
            raise table.refuse(table.rows[np.argmax(cells.codes == code)], f"'{text}' is not a month or a season")
        seasons.append(season)
    first_in_year_zero = np.array([_first_month(0, season) for season in seasons])
    lengths = np.array([season.length for season in seasons])
    return 12 * years + first_in_year_zero[cells.codes], lengths[cells.codes]
