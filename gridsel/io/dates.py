"""Dates in a column of text."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gridsel.errors import GridselError
from gridsel.io.periods import is_period
from gridsel.months import month_of

# A time of day after a date, with all that follows it.
_CLOCK = re.compile(r"[T ]\s*\d\d?:\d\d.*$")
# 1950, which a spreadsheet may have saved as 1950.0.
_YEAR = re.compile(r"(?P<year>[12]\d\d\d)([.,]0+)?", re.ASCII)
_DECIMAL_YEAR = re.compile(r"[12]\d\d\d[.,]\d+", re.ASCII)
# 195001, 1950M01 or 19500131.
_COMPACT_DATE = re.compile(r"([12]\d\d\d)M?(\d\d)(\d\d)?", re.ASCII)
_ISO_DATE = re.compile(r"[12]\d\d\d-\d\d-\d\d", re.ASCII)
_YEAR_LAST = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d{4}", re.ASCII)
_BETWEEN_PARTS = re.compile(r"[-/.,\s]+")
_DECIMAL_NUMBER = re.compile(r"[-+]?\d+[.,]\d+")
_MONTH_DOT_YEAR = re.compile(r"\d\d\.[12]\d{3}")
_YEAR_IN_DATE = re.compile(r"\d\d|[12]\d\d\d", re.ASCII)
_DAY_IN_DATE = re.compile(r"\d\d?", re.ASCII)
_LONGEST_DATE = 30


class Day(NamedTuple):
    """A date as it was written. A two-digit year stays below 100."""

    year: int
    month: int
    day: int


class Readings(NamedTuple):
    """The two ways to read a cell as a date. Each is None if it gives no real date."""

    day_first: Day | None
    month_first: Day | None


_NO_DATE = Readings(None, None)


def decimal_months(years: np.ndarray) -> np.ndarray | None:
    """Turn decimal years into month numbers, if they mark the months' starts (1950.08) or middles (1950.04)."""
    for part_of_month in (0.0, 0.5):
        months = 12 * years.astype(float) - part_of_month
        if np.abs(months - np.round(months)).max() < 0.1:
            return np.round(months).astype(int)
    return None


def year_of(cell: str) -> int | None:
    """Read a cell that holds a four-digit year and nothing else."""
    match = _YEAR.fullmatch(cell)
    return int(match["year"]) if match else None


def is_decimal_year(cell: str) -> bool:
    return _DECIMAL_YEAR.fullmatch(cell) is not None


# A column is read twice, and may hold every day of a century and a half.
@lru_cache(maxsize=2**16)
def readings(cell: str) -> Readings:
    """Read a cell as a date, both day first and month first. A month without a day stands for its first."""
    if _ISO_DATE.fullmatch(cell):
        # By far the commonest, and read ten times as fast this way.
        with suppress(ValueError):
            iso = date.fromisoformat(cell)
            written = Day(iso.year, iso.month, iso.day)
            return Readings(written, written)
    text = _CLOCK.sub("", cell)
    if len(text) > _LONGEST_DATE:
        return _NO_DATE
    parts = _date_parts(text)
    if len(parts) == 2:
        day = _first_of_month(text, parts)
        return Readings(day, day)
    if len(parts) != 3:
        return _NO_DATE
    left, middle, right = parts
    if year_of(left):
        day = _real_day(year=left, month=middle, day=right)
        return Readings(day, day)
    return Readings(
        day_first=_real_day(year=right, month=middle, day=left),
        month_first=_real_day(year=right, month=left, day=middle),
    )


def _date_parts(text: str) -> list[str]:
    compact = _COMPACT_DATE.fullmatch(text)
    if compact:
        return [part for part in compact.groups() if part]
    return _BETWEEN_PARTS.split(text.strip(". "))


def _first_of_month(text: str, parts: list[str]) -> Day | None:
    """Read a year and a month, in either order."""
    # 1950.10 is a number, but 10.1950 is October.
    if _DECIMAL_NUMBER.fullmatch(text) and not _MONTH_DOT_YEAR.fullmatch(text):
        return None
    if not any(part.isalpha() or year_of(part) for part in parts):
        return None
    left, right = parts
    if year_of(left) or right.isalpha():
        return _real_day(year=left, month=right, day="1")
    return _real_day(year=right, month=left, day="1")


def _real_day(year: str, month: str, day: str) -> Day | None:
    month_of_year = month_of(month)
    if not (month_of_year and _YEAR_IN_DATE.fullmatch(year) and _DAY_IN_DATE.fullmatch(day)):
        return None
    try:
        # The calendar has no year 0, so 00 is checked as 2000.
        date(int(year) or 2000, month_of_year, int(day))
    except ValueError:
        return None
    return Day(int(year), month_of_year, int(day))


def is_year_or_date(cell: str, date_format: str | None) -> bool:
    if date_format:
        with suppress(ValueError, re.error):
            datetime.strptime(cell, date_format)
            return True
    if year_of(cell) or is_decimal_year(cell) or any(readings(cell)):
        return True
    return is_period(cell)


def parse_dates(path: Path, cells: Sequence[str], lines: Sequence[int], date_format: str | None) -> np.ndarray:
    """Read a column of dates as days. Its values together decide between day first and month first."""
    if date_format:
        days = [_by_format(path, cell, line, date_format) for cell, line in zip(cells, lines, strict=True)]
        return np.array(days, "datetime64[D]")
    candidates = _readings_of_column(path, cells, lines)
    if len(candidates) == 1:
        _refuse_half_swapped(path, cells, lines, candidates[0])
        return candidates[0]
    # 01/02/1950 among other firsts of the month is February, unless there is only one date a year.
    monthly = [dates for dates in candidates if _has_one_date_a_month(dates)]
    if len(monthly) == 1:
        return monthly[0]
    day_first, month_first = candidates
    place = int(np.argmax(day_first != month_first))
    raise GridselError(
        f"{path}, line {lines[place]}: '{cells[place]}' may have the day or the month first. "
        "Set date_format, such as '%d/%m/%Y'."
    )


def _refuse_half_swapped(path: Path, cells: Sequence[str], lines: Sequence[int], dates: np.ndarray) -> None:
    """A month-first spreadsheet makes 01/02/1950 the date 1950-01-02, and leaves 13/02/1950 as text; and vice versa."""
    as_text = [place for place, cell in enumerate(cells) if _YEAR_LAST.match(cell)]
    if len(as_text) in (0, len(cells)):
        return
    fits_one_way = [not all(readings(cells[place])) for place in as_text]
    is_in_order = (dates[1:] >= dates[:-1]).all() or (dates[1:] <= dates[:-1]).all()
    if np.mean(fits_one_way) > 0.9 and not is_in_order:
        raise GridselError(
            f"{path}, line {lines[as_text[0]]}: '{cells[as_text[0]]}' is text among dates that are out of order. A "
            "spreadsheet seems to have swapped the day and the month wherever it could. Give the file that it was "
            "made from, or correct the dates and write them all in one way."
        )


def _readings_of_column(path: Path, cells: Sequence[str], lines: Sequence[int]) -> list[np.ndarray]:
    """Return the one or two different ways in which every cell is a date."""
    day_first, month_first = zip(*map(readings, cells), strict=True)
    ways = [day_first] if day_first == month_first else [day_first, month_first]
    complete_ways = [days for days in ways if all(days)]
    if not complete_ways:
        # The way that gets furthest is the likelier to be meant.
        place = max(days.index(None) for days in ways)
        raise GridselError(
            f"{path}, line {lines[place]}: '{cells[place]}' is not a date like the others. Set date_format."
        )
    for day, cell, line in zip(complete_ways[0], cells, lines, strict=True):
        if day.year < 100:
            raise GridselError(f"{path}, line {line}: '{cell}' has a two-digit year. Save years with four digits.")
    return [_as_dates(days) for days in complete_ways]


def _as_dates(days: Sequence[Day]) -> np.ndarray:
    years, months, days_of_month = np.array(list(zip(*days, strict=True)))
    first_of_month = (12 * (years - 1970) + months - 1).astype("datetime64[M]")
    return first_of_month.astype("datetime64[D]") + (days_of_month - 1).astype("timedelta64[D]")


def _has_one_date_a_month(dates: np.ndarray) -> bool:
    return len(np.unique(dates.astype("datetime64[M]"))) == len(np.unique(dates))


def _by_format(path: Path, cell: str, line: int, date_format: str) -> date:
    try:
        day = datetime.strptime(cell, date_format).date()
        # Python reads the year 60 as 2060, but an index holds no future.
        if "%y" in date_format and day > date.today():
            return day.replace(year=day.year - 100)
        return day
    except (ValueError, re.error):
        raise GridselError(f"{path}, line {line}: '{cell}' does not match date_format {date_format}.") from None
