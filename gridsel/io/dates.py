"""Dates in a column of text."""

import re
from collections.abc import Sequence
from datetime import date, datetime
from functools import lru_cache
from pathlib import Path

import numpy as np

from gridsel.errors import GridselError
from gridsel.months import month_of

_CLOCK = re.compile(r"[T ]\s*\d\d?:\d\d.*$")
_YEAR = re.compile(r"([12]\d\d\d)([.,]0+)?", re.ASCII)
_DECIMAL_YEAR = re.compile(r"[12]\d\d\d[.,]\d+", re.ASCII)
_Day = tuple[int, int, int]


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


def is_date(cell: str) -> bool:
    return any(readings(cell))


def parse_dates(path: Path, cells: Sequence[str], lines: Sequence[int], date_format: str | None) -> np.ndarray:
    """The column as days. Its values together decide between day first and month first."""
    if date_format:
        return np.array(
            [_by_format(path, *row, date_format) for row in zip(cells, lines, strict=True)], "datetime64[D]"
        )
    both = list(zip(*map(readings, cells), strict=True))
    whole = [days for days in dict.fromkeys(both) if all(days)]
    if not whole:
        place = max(days.index(None) for days in both)
        raise GridselError(f"{path}, line {lines[place]}: '{cells[place]}' is not a date like the others.")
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
