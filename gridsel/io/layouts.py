"""When each value of a table is."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridsel.errors import GridselError
from gridsel.inputs.timeline import first_days, whole_months
from gridsel.io.dates import decimal_months, is_decimal_year, parse_dates, parse_periods, year_of
from gridsel.io.options import TABLE_KEYS
from gridsel.io.tables import DAY_NAMES, MONTH_NAMES, Table
from gridsel.io.text import heading, key
from gridsel.months import INITIALS, Season, month_of


@dataclass(frozen=True)
class Layout:
    """A wide table has one row a year, and its `columns` together are one series."""

    time: np.ndarray  # (row,) or, if wide, (row, column): dates, or plain years
    days: np.ndarray | None  # that each value covers, where that is known; shaped as `time` is
    columns: list[int]

    @classmethod
    def of_months(cls, first: np.ndarray, count: np.ndarray, columns: list[int]) -> "Layout":
        steps = whole_months(first, count)
        return cls(steps["time"], steps["days"][1], columns)

    @property
    def wide(self) -> bool:
        return self.time.ndim == 2

    def coords(self, places: Any = slice(None)) -> dict[str, Any]:
        """Those of the values at some `places` among all of them, row by row."""
        time = self.time.ravel()[places]
        if time.dtype.kind != "M":
            return {"year": time}
        stated = {} if self.days is None else {"days": ("time", self.days.ravel()[places])}
        return {"time": time.astype("datetime64[s]"), **stated}


def layout_of(table: Table, date_format: str | None = None) -> Layout:
    layout = _layout(table, date_format)
    times = layout.time.reshape(len(table.rows), -1)[:, 0]
    years = times.astype("datetime64[Y]").astype(int) if times.dtype.kind == "M" else times
    seen = np.unique(years)
    if len(seen) > 2 and np.diff(seen).max() > 100:
        stray = table.rows[np.abs(years - np.median(years)).argmax()]
        raise table.refuse(stray, f"'{stray.cells[table.dated]}' is over a century from the other dates")
    return layout


def _layout(table: Table, date_format: str | None) -> Layout:
    cells = table.column(table.dated)
    others = [place for place in range(len(table.names)) if place != table.dated]
    years = [year_of(cell) for cell in cells]
    if date_format:
        return Layout(parse_dates(table.path, cells, table.lines, date_format), None, others)
    if all(years):
        return _by_year(table, np.array(years), others)
    if all(year or is_decimal_year(cell) for year, cell in zip(years, cells, strict=True)):
        months = decimal_months(np.array([cell.replace(",", ".") for cell in cells], float))
        if months is None:
            raise table.refuse(table.rows[0], "these decimal years are not the starts or middles of months. Give dates")
        return Layout(first_days(months), None, others)
    if periods := parse_periods(cells):
        return Layout(*periods, others)
    return Layout(parse_dates(table.path, cells, table.lines, None), None, others)


def _by_year(table: Table, years: np.ndarray, others: list[int]) -> Layout:
    month = _month_column(table, years)
    if month is not None:
        return _by_month(table, years, month, [place for place in others if place != month])
    if (day := table.find({"doy", "dayofyear"})) is not None:
        dates = [f"{year}-{cell}" for year, cell in zip(years, table.column(day), strict=True)]
        return Layout(parse_dates(table.path, dates, table.lines, "%Y-%j"), None, [k for k in others if k != day])
    if len(others) == 1 and (season := _heading_season(table.names[others[0]])):
        return Layout.of_months(season.start(0) + 12 * years, np.array(season.length), others)
    seasons = _season_columns(table, others)
    if len(seasons) < 2:
        return Layout(years, None, others)
    months = [season.first for season in seasons.values() if season.length == 1]
    if len(months) > 2 and (np.diff(months) % 12 == 1).all() and 1 in months[1:]:
        raise GridselError(
            f"{table.path} has rows that run across the new year, so the year of each month is unclear. "
            "Give one calendar year a row."
        )
    if all("" not in row.cells for row in table.rows):
        for row in table.rows[:-1]:
            if len(row.cells) <= max(seasons):
                raise table.refuse(row, f"only {len(row.cells)} columns, so the months are unclear. Mark gaps with NaN")
    firsts = np.stack([_first_month(years, season) for season in seasons.values()], axis=1)
    return Layout.of_months(firsts, np.array([season.length for season in seasons.values()]), list(seasons))


def _season_of(cell: str) -> Season | None:
    with suppress(GridselError):
        return Season.parse(cell) if cell and key(cell) not in ("year", "annual") else None
    return None


def _heading_season(name: str) -> Season | None:
    """Two letters, such as SO, may as well be an index's name; and so may MEI, which is also Dutch for May."""
    season = Season(1, 12) if key(name) == "annual" else _season_of(name)
    if season is None or len(name) < 3:
        return None
    return season if season.length > 1 or key(name).startswith(key(season)) else None


def _first_month(year: Any, season: Season) -> Any:
    """NOAA labels a season by the year of its middle month."""
    return 12 * year + (season.first - 1 + season.length // 2) % 12 - season.length // 2


def _season_columns(table: Table, others: list[int]) -> dict[int, Season]:
    """The columns that are months or seasons. Beside all twelve months, seasons and the year add nothing."""
    named = {place: season for place in others if (season := _season_of(table.names[place]))}
    months = {place: season for place, season in named.items() if season.length == 1}
    if len(set(months.values())) == len(months) == 12:
        return months
    initials = "".join(table.names[place][:1].upper() or " " for place in others)
    start = initials.find(INITIALS)
    if start < 0 and not any(table.names) and _has_twelve_months(table, others):
        start = 0
    if start >= 0:
        return {place: Season(k + 1, 1) for k, place in enumerate(others[start : start + 12])}
    inside = range(min(months, default=0), max(months, default=0))
    unread = [table.names[place] for place in inside if place in others and place not in named]
    if len(months) > 5 and unread:
        raise GridselError(f"{table.path} has '{unread[0]}' among its months, which is no month's name. {TABLE_KEYS}")
    return named


def _has_twelve_months(table: Table, columns: list[int]) -> bool:
    """Whether unnamed columns are twelve, or twelve and then their mean or sum."""
    if len(columns) != 13:
        return len(columns) == 12
    values = table.numbers(columns)
    months, annual = values[:, :12], values[:, 12]
    rounding = 0.1 * np.abs(np.diff(months)).mean(axis=1)
    is_mean = np.abs(months.mean(axis=1) - annual) <= rounding
    is_sum = np.abs(months.sum(axis=1) - annual) <= rounding
    return bool(np.mean(is_mean | is_sum) > 0.5)


def _holds_months(table: Table, place: int) -> bool:
    return bool(np.mean([bool(month_of(cell) or _season_of(cell)) for cell in table.column(place)[:50]]) > 0.8)


def _month_column(table: Table, years: np.ndarray) -> int | None:
    headings = {heading(name): place for place, name in reversed(list(enumerate(table.names)))}
    # A month says more than the season beside it.
    for name in sorted(MONTH_NAMES & set(headings), key=lambda name: (name.startswith("seas"), headings[name])):
        # mm may be the rain.
        if name != "mm" or _holds_months(table, headings[name]):
            return headings[name]
    for place in (table.dated + 1, table.dated - 1):
        if not 0 <= place < len(table.names) or _season_of(table.names[place]) or not _holds_months(table, place):
            continue
        cells = table.column(place)
        if cells[0].isalpha():
            return place
        # Numbers that stay low may be quarters, and those that pass 12 weeks.
        numbers = {month_of(cell) for cell in cells}
        is_months = None not in numbers and max(filter(None, numbers)) > 6
        if len(np.unique(years)) < len(years) and is_months:
            return place
    return None


def _by_month(table: Table, years: np.ndarray, month: int, columns: list[int]) -> Layout:
    cells = table.column(month)
    season_by_cell = {cell: _season_of(cell) for cell in set(cells)}
    firsts, lengths = [], []
    for row, year, cell in zip(table.rows, years.tolist(), cells, strict=True):
        season = season_by_cell[cell]
        if not season:
            raise table.refuse(row, f"'{cell}' is not a month or a season")
        firsts.append(_first_month(year, season))
        lengths.append(season.length)
    if (dekad := table.find({"dekad", "dek"})) is not None:
        codes = [
            f"{first // 12}{first % 12 + 1:02}{cell}" for first, cell in zip(firsts, table.column(dekad), strict=True)
        ]
        if periods := parse_periods(codes):
            return Layout(*periods, [place for place in columns if place != dekad])
    day = table.find(DAY_NAMES)
    if day is None and not any(table.names) and len(columns) > 1 and len(firsts) > 10 * len(set(firsts)):
        day = month + 1
    if day is None:
        return Layout.of_months(np.array(firsts), np.array(lengths), columns)
    dates = [f"{first // 12}-{first % 12 + 1}-{cell}" for first, cell in zip(firsts, table.column(day), strict=True)]
    return Layout(parse_dates(table.path, dates, table.lines, None), None, [place for place in columns if place != day])
