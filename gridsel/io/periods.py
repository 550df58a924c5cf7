"""Dates in text that say how long they last: CPT's ranges, and CDT's dekads and pentads."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gridsel.inputs.timeline import first_days, month_lengths

_CPT_DATE = re.compile(
    r"""
    (\d{4}) (?:-(\d\d?) (?:-(\d\d?))? )? (?:T[\d:]+)?           # a year, and perhaps a month, a day and a time
    (?:/ (?:(\d{4})-)? (\d\d?) (?:-(\d\d?))? (?:T[\d:]+)? )?    # perhaps an end, which may leave out the year
    """,
    re.ASCII | re.VERBOSE,
)
# As CDT writes them: a year, a month, and the number of its dekad or pentad.
_PART_OF_MONTH = re.compile(r"([12]\d\d\d)(0[1-9]|1[0-2])([1-6])", re.ASCII)


class Periods(NamedTuple):
    """Steps that say how long they last."""

    starts: np.ndarray  # dates
    days: np.ndarray  # that each one lasts


class Period(NamedTuple):
    """A date or a range of them, in CPT's notation."""

    month: int  # the month number in which it begins
    day: int = 1
    days: int = 0  # that it lasts; 0 for a plain year or a single date, which do not say
    months: int = 0  # that it lasts, if it is of whole months
    is_year: bool = False

    @classmethod
    def of_months(cls, first: int, last: int) -> "Period":
        """Make the period from one month number to another, both included."""
        days = int(month_lengths(np.arange(first, last + 1)).sum())
        return cls(first, days=days, months=last - first + 1)

    @property
    def start(self) -> np.datetime64:
        (first_of_month,) = first_days(np.array([self.month]))
        return first_of_month + np.timedelta64(self.day - 1, "D")


def cpt_period(text: str) -> Period | None:
    """Read 1981, 1981-06, 1981-06-15, 1981-06/09, 1981-12/1982-02, 1981-06-01/10 or 1981-06-01/09-30."""
    match = _CPT_DATE.fullmatch(text)
    if not match:
        return None
    # A part that is left out is 0.
    year, month, day, last_year, last_month, last_day = map(int, match.groups(default="0"))
    # In 1981-06-01/10, the lone number after the slash is a day.
    if day and last_month and not last_day and not last_year:
        last_day = last_month
        last_month = month
    if max(month, last_month) > 12 or max(day, last_day) > 31 or (last_month and not month):
        return None
    if not month:
        return Period(12 * year, is_year=True)
    first = 12 * year + month - 1
    if not last_month:
        return Period(first, day) if day else Period.of_months(first, first)
    last = 12 * last_year + last_month - 1 if last_year else first + (last_month - month) % 12
    if not first <= last <= first + 12:
        return None
    return _period_between(first, day, last, last_day)


def _period_between(first: int, first_day: int, last: int, last_day: int) -> Period | None:
    """`first` and `last` are month numbers. A day of 0 takes in the whole of its month."""
    whole_months = Period.of_months(first, last)
    days_before = max(first_day - 1, 0)
    # Files end every February on the 28th.
    ends_in_february = last % 12 == 1
    is_month_end = not last_day or (ends_in_february and last_day >= 28)
    days_after = 0
    if not is_month_end:
        month_length = int(month_lengths(np.array(last)))
        days_after = max(month_length - last_day, 0)
    if not days_before and not days_after:
        return whole_months if whole_months.months <= 12 else None
    days = whole_months.days - days_before - days_after
    return Period(first, day=days_before + 1, days=days) if days > 0 else None


def _cpt_range(cell: str) -> Period | None:
    return cpt_period(cell) if "/" in cell and "-" in cell else None


def is_period(cell: str) -> bool:
    """Tell whether a cell is one of CPT's ranges, or one of CDT's dekads or pentads."""
    return _cpt_range(cell) is not None or _PART_OF_MONTH.fullmatch(cell) is not None


def parse_periods(cells: Sequence[str]) -> Periods | None:
    """Read a column whose cells are all CPT's ranges, or all CDT's dekads or pentads. Any other gives None."""
    return _cpt_ranges(cells) or _parts_of_months(cells)


def _cpt_ranges(cells: Sequence[str]) -> Periods | None:
    starts = []
    days = []
    for cell in cells:
        period = _cpt_range(cell)
        if period is None:
            return None
        starts.append(period.start)
        days.append(period.days)
    return Periods(np.array(starts), np.array(days, float))


def _parts_of_months(cells: Sequence[str]) -> Periods | None:
    if not all(map(_PART_OF_MONTH.fullmatch, cells)):
        return None
    years = np.array([cell[:4] for cell in cells], int)
    months_of_year = np.array([cell[4:6] for cell in cells], int)
    parts = np.array([cell[6] for cell in cells], int)
    months = 12 * years + months_of_year - 1
    are_dekads = parts.max() <= 3
    usual_days = 10 if are_dekads else 5
    days_before = usual_days * (parts - 1)
    is_last_of_month = parts == 30 // usual_days
    days = np.where(is_last_of_month, month_lengths(months) - days_before, usual_days)
    return Periods(first_days(months) + days_before.astype("timedelta64[D]"), days.astype(float))
