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
from gridsel.inputs.timeline import first_days, month_lengths
from gridsel.months import month_of

_CLOCK = re.compile(r"[T ]\s*\d\d?:\d\d.*$")
_YEAR = re.compile(r"([12]\d\d\d)([.,]0+)?", re.ASCII)
_DECIMAL_YEAR = re.compile(r"[12]\d\d\d[.,]\d+", re.ASCII)
_CPT_DATE = re.compile(
    r"(\d{4})(?:-(\d\d?)(?:-(\d\d?))?)?(?:T[\d:]+)?(?:/(?:(\d{4})-)?(\d\d?)(?:-(\d\d?))?(?:T[\d:]+)?)?", re.ASCII
)
# As CDT writes them: a month, and the number of its dekad or pentad.
_PART_OF_MONTH = re.compile(r"([12]\d\d\d)(0[1-9]|1[0-2])([1-6])", re.ASCII)
_Day = tuple[int, int, int]


class Period(NamedTuple):
    """A date or a range of them, in CPT's notation."""

    month: int  # the month number in which it begins
    day: int = 1
    days: int = 0  # that it lasts; 0 for a plain year or a single date, which do not say
    months: int = 0  # that it lasts, if it is of whole months
    is_year: bool = False

    @classmethod
    def of_months(cls, first: int, last: int) -> "Period":
        return cls(first, 1, int(month_lengths(np.arange(first, last + 1)).sum()), last - first + 1)

    @property
    def start(self) -> np.datetime64:
        return first_days(np.array(self.month))[()] + np.timedelta64(self.day - 1, "D")


def cpt_period(text: str) -> Period | None:
    """From 1981, 1981-06, 1981-06-15, 1981-06/09, 1981-12/1982-02, 1981-06-01/10 or 1981-06-01/09-30."""
    found = _CPT_DATE.fullmatch(text)
    if not found:
        return None
    year, month, day, last_year, last_month, last_day = (int(part or 0) for part in found.groups())
    if day and last_month and not last_day and not last_year:
        last_month, last_day = month, last_month
    if month > 12 or last_month > 12 or max(day, last_day) > 31 or (last_month and not month):
        return None
    if not month:
        return Period(12 * year, is_year=True)
    first = 12 * year + month - 1
    if not last_month:
        return Period(first, day) if day else Period.of_months(first, first)
    last = 12 * last_year + last_month - 1 if last_year else first + (last_month - month) % 12
    if not first <= last <= first + 12:
        return None
    whole = Period.of_months(first, last)
    days_before = max(day - 1, 0)
    # Files end every February on the 28th.
    is_month_end = not last_day or (last_month == 2 and last_day >= 28)
    days_after = 0 if is_month_end else max(int(month_lengths(np.array(last))) - last_day, 0)
    if not days_before and not days_after:
        return whole if whole.months <= 12 else None
    days = whole.days - days_before - days_after
    return Period(first, days_before + 1, days) if days > 0 else None


def _is_range(cell: str) -> bool:
    return "/" in cell and "-" in cell and cpt_period(cell) is not None


def parse_periods(cells: Sequence[str]) -> tuple[np.ndarray, np.ndarray] | None:
    """Each one's start and its length in days, if all the cells are CPT's ranges, or CDT's dekads or pentads."""
    if all(map(_is_range, cells)):
        periods = [period for cell in cells if (period := cpt_period(cell))]
        return np.array([period.start for period in periods]), np.array([period.days for period in periods], float)
    if not all(map(_PART_OF_MONTH.fullmatch, cells)):
        return None
    years, months, parts = np.array([(cell[:4], cell[4:6], cell[6]) for cell in cells], int).T
    months = 12 * years + months - 1
    size = 10 if parts.max() <= 3 else 5
    days_before = size * (parts - 1)
    days = np.where(parts == 30 // size, month_lengths(months) - days_before, size)
    return first_days(months) + days_before.astype("timedelta64[D]"), days.astype(float)


def decimal_months(years: np.ndarray) -> np.ndarray | None:
    """Month numbers, if decimal years mark the months' starts (1950.08) or middles (1950.04)."""
    for offset in (0.0, 0.5):
        months = 12 * years.astype(float) - offset
        if np.abs(months - np.round(months)).max() < 0.1:
            return np.round(months).astype(int)
    return None


def year_of(cell: str) -> int | None:
    found = _YEAR.fullmatch(cell)
    return int(found[1]) if found else None


def is_decimal_year(cell: str) -> bool:
    return _DECIMAL_YEAR.fullmatch(cell) is not None


@lru_cache(maxsize=1024)
def readings(cell: str) -> tuple[_Day | None, _Day | None]:
    """The cell as (year, month, day), read day first and read month first. A two-digit year stays below 100."""
    text = _CLOCK.sub("", cell)
    if len(text) > 30:
        return None, None
    if compact := re.fullmatch(r"([12]\d\d\d)M?(\d\d)(\d\d)?", text, re.ASCII):
        parts = [part for part in compact.groups() if part]
    else:
        parts = re.split(r"[-/.,\s]+", text.strip(". "))
    # 1950.10 is a number, but 10.1950 is October.
    is_decimal = re.fullmatch(r"[-+]?\d+[.,]\d+", text) and not re.fullmatch(r"\d\d\.[12]\d{3}", text)
    if len(parts) == 2 and not is_decimal and any(part.isalpha() or year_of(part) for part in parts):
        year_first = bool(year_of(parts[0])) or parts[1].isalpha()
        parts = [*(parts if year_first else parts[::-1]), "1"]
        return (_valid(*parts),) * 2
    if len(parts) != 3:
        return None, None
    if year_of(parts[0]):
        return (_valid(*parts),) * 2
    return _valid(parts[2], parts[1], parts[0]), _valid(parts[2], parts[0], parts[1])


def _valid(year: str, month: str, day: str) -> _Day | None:
    number = month_of(month)
    if number and re.fullmatch(r"\d\d|[12]\d\d\d", year, re.ASCII) and re.fullmatch(r"\d\d?", day, re.ASCII):
        try:
            date(int(year) or 2000, number, int(day))
        except ValueError:
            return None
        return int(year), number, int(day)
    return None


def is_when(cell: str, date_format: str | None) -> bool:
    """Whether a cell is a year or a date of any kind."""
    if date_format:
        with suppress(ValueError, re.error):
            return bool(datetime.strptime(cell, date_format))
    if year_of(cell) or is_decimal_year(cell) or any(readings(cell)):
        return True
    return _is_range(cell) or _PART_OF_MONTH.fullmatch(cell) is not None


def parse_dates(path: Path, cells: Sequence[str], lines: Sequence[int], date_format: str | None) -> np.ndarray:
    """The column as days. Its values together decide between day first and month first."""
    if date_format:
        days = [_by_format(path, cell, line, date_format) for cell, line in zip(cells, lines, strict=True)]
        return np.array(days, "datetime64[D]")
    both = list(zip(*map(readings, cells), strict=True))
    whole = [days for days in dict.fromkeys(both) if all(days)]
    if not whole:
        place = max(days.index(None) for days in both)
        raise GridselError(
            f"{path}, line {lines[place]}: '{cells[place]}' is not a date like the others. Set date_format."
        )
    if short := [place for place, day in enumerate(whole[0]) if day[0] < 100]:
        raise GridselError(
            f"{path}, line {lines[short[0]]}: '{cells[short[0]]}' has a two-digit year. Save years with four digits."
        )
    options = [np.array([date(*day) for day in days], "datetime64[D]") for days in whole]
    if len(options) == 2:
        # 01/02/1950 among other firsts of the month is February, unless there is only one date a year.
        monthly = [days for days in options if len(np.unique(days.astype("datetime64[M]"))) == len(np.unique(days))]
        options = monthly or options
    if len(options) == 2:
        place = int(np.argmax(options[0] != options[1]))
        raise GridselError(
            f"{path}, line {lines[place]}: '{cells[place]}' may have the day or the month first. "
            "Set date_format, such as '%d/%m/%Y'."
        )
    return options[0]


def _by_format(path: Path, cell: str, line: int, date_format: str) -> date:
    try:
        day = datetime.strptime(cell, date_format).date()
        # Python reads the year 60 as 2060, but an index holds no future.
        return day.replace(year=day.year - 100) if "%y" in date_format and day > date.today() else day
    except (ValueError, re.error):
        raise GridselError(f"{path}, line {line}: '{cell}' does not match date_format {date_format}.") from None
