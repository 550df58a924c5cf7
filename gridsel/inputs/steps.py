"""The interval that each time step covers: as its file states it, as its stamps imply, or on the user's word."""

import re
from typing import NamedTuple

import numpy as np
import xarray as xr

from gridsel.errors import GridselError, unknown
from gridsel.inputs.calendars import Calendar
from gridsel.inputs.timeline import is_submonthly, month_numbers, origin
from gridsel.months import NAMES, Season

# In days. Stamps are rounded to the second, or stored in single precision.
MOMENT = 1e-3
STAMPS = {"start": 0.0, "middle": 0.5, "end": 1.0}
_SHORTEST_MONTH = 28


class Steps(NamedTuple):
    """Each step runs from its `start` up to its `end`, in the calendar's days."""

    calendar: Calendar
    start: np.ndarray
    end: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return self.end - self.start

    def take(self, places: np.ndarray) -> "Steps":
        return Steps(self.calendar, self.start[places], self.end[places])

    def seasons(self) -> list[Season]:
        """The months that each step touches."""
        first, last = self.calendar.month_of(self.start + MOMENT), self.calendar.month_of(self.end - MOMENT)
        return [Season.spanning(*months) for months in zip(first, last, strict=True)]


def month_spacing(data: xr.DataArray) -> int:
    """The fewest months between two stamps, and at most 12."""
    return int(np.diff(month_numbers(data["time"])).min(initial=12))


def is_unstated(data: xr.DataArray) -> bool:
    """Whether the steps are over a month apart, and nothing in the data says which months each one covers."""
    if "year" in data.dims:
        return "season_start" not in data.coords
    return "time" in data.dims and "days" not in data.coords and month_spacing(data) > 1


def is_yearly(data: xr.DataArray) -> bool:
    """Whether there is one such step a year."""
    return is_unstated(data) and ("year" in data.dims or month_spacing(data) == 12)


def may_be_annual(data: xr.DataArray) -> bool:
    """Whether yearly values are stamped or named as those of whole years are."""
    time = data["time"].dt
    on_first_day = ((time.month == 1) & (time.day == 1)).all()
    on_last_day = ((time.month == 12) & (time.day == time.days_in_month)).all()
    is_named_so = re.search(r"annual|yearly", str(data.attrs.get("long_name", "")), re.IGNORECASE)
    return bool(on_first_day or on_last_day or is_named_so)


def steps_of(data: xr.DataArray, season: Season, covers: Season | None = None, stamp: str = "start") -> Steps:
    """Of data along a sorted `time`. A coordinate `days` says how long each lasts from there."""
    if stamp not in STAMPS:
        raise unknown("stamp:", stamp, STAMPS)
    if covers and not is_unstated(data):
        raise GridselError(f"covers is for steps over a month apart and without bounds, which {origin(data)} has not.")
    calendar = Calendar.of(data["time"])
    stamps = calendar.days_of(data["time"])
    if "days" in data.coords:
        return _stated(calendar, stamps, data["days"].values)
    if is_submonthly(data["time"]):
        return _short_steps(data, calendar, stamps, stamp)
    months = month_numbers(data["time"])
    if month_spacing(data) == 1:
        return Steps(calendar, calendar.start_of(months), calendar.start_of(months + 1))
    covers = covers or _season_on_trust(data, season)
    first = _first_months(data, covers)
    return Steps(calendar, calendar.start_of(first), calendar.start_of(first + covers.length))


def _stated(calendar: Calendar, start: np.ndarray, lengths: np.ndarray) -> Steps:
    end = start + lengths
    # Some producers end a step with its last day or hour, and not where the next begins.
    gap = np.median(start[1:] - end[:-1]) if len(start) > 1 else 0
    if 0 < gap <= min(1 + MOMENT, np.median(lengths)):
        end = end + gap
    # A day of observing may run from 9 to 9.
    is_days = end - start > 1 - 10 * MOMENT
    start, end = (np.where(is_days, np.ceil(edge - 0.5 - MOMENT), edge) for edge in (start, end))
    # Bounds that seldom meet a month's edge only approximate it. Among exact ones, a short step is a part-month.
    is_months = end - start >= _SHORTEST_MONTH - 1
    month_start, month_end = calendar.nearest_month_start(start), calendar.nearest_month_start(end)
    misses = np.maximum(abs(start - month_start), abs(end - month_end))
    if is_months.any() and np.mean(misses[is_months] == 0) < 0.5:
        is_near = is_months & (misses <= 2)
        start, end = np.where(is_near, month_start, start), np.where(is_near, month_end, end)
    return Steps(calendar, start, end)


def _season_on_trust(data: xr.DataArray, season: Season) -> Season:
    """One value a year is taken to be of the season asked for, unless its stamps speak against that."""
    name, spacing = origin(data), month_spacing(data)
    months = month_numbers(data["time"])
    if spacing < 12:
        example = Season(months[0] % 12 + 1, spacing)
        raise GridselError(
            f"{name} has a step every {spacing} months, and no time bounds to say what each covers. "
            f"Set covers to the months of any one of them, such as covers: {example}."
        )
    if ((months - season.first + 1) % 12 >= season.length).any():
        stamped = " and ".join(NAMES[month] for month in np.unique(months % 12))
        raise GridselError(
            f"{name} has values stamped in {stamped} only, so it cannot give {season}. Set season to their own."
        )
    is_lone_month = len(months) == 1 and season.length == 1
    if season != Season(1, 12) and not is_lone_month and may_be_annual(data):
        raise GridselError(
            f"{name} has one value a year, stamped or named as a whole year's would be, and no time bounds. "
            f"If they are of whole years, set season: annual. If they are of {season}, set covers: {season}."
        )
    return season


def _first_months(data: xr.DataArray, covers: Season) -> np.ndarray:
    """The first month of each step, given the months of one of them."""
    months, spacing = month_numbers(data["time"]), month_spacing(data)
    if covers.length > spacing:
        raise GridselError(f"covers is {covers}, but the steps of {origin(data)} are only {spacing} months apart.")
    if spacing < 12:
        return months - (months - covers.first + 1) % covers.length
    into_season = (months - covers.first + 1) % 12
    # A stamp outside the season only names its year.
    return np.where(into_season < covers.length, months - into_season, covers.start(0) + 12 * (months // 12))


def _short_steps(data: xr.DataArray, calendar: Calendar, stamps: np.ndarray, stamp: str) -> Steps:
    gaps = np.diff(stamps)
    spacing = float(np.median(gaps))
    # Stamps at no regular distance are single days with gaps between them.
    if spacing > 1 and np.mean(gaps < 0.6 * spacing) > 0.05:
        spacing = 1
    if spacing > 1.5:
        days = np.floor(stamps + MOMENT)
        length = round(spacing)
        return (
            _parts_of_months(calendar, days, length)
            or _pentads(calendar, days, length)
            or _weeks(calendar, days, length, stamp)
        )
    per_day = round(1 / spacing)
    slots = np.floor((stamps + MOMENT / per_day) * per_day)
    if abs(per_day * spacing - 1) > 0.01 or (np.diff(slots) == 0).any():
        raise GridselError(f"{origin(data)} has uneven steps within a day. Give daily or monthly values.")
    return Steps(calendar, slots / per_day, (slots + 1) / per_day)


def _parts_of_months(calendar: Calendar, days: np.ndarray, length: int) -> Steps | None:
    """Dekads, or six pentads a month, wherever in them they are stamped. A month's last one runs to its end."""
    size = 5 if length == 5 else 10 if 9 <= length <= 11 else None
    if size is None:
        return None
    months = calendar.month_of(days)
    into_month = days - calendar.start_of(months)
    last_part = 30 // size - 1
    parts = np.minimum(into_month // size, last_part)
    if len(np.unique(into_month[parts < last_part] % size)) > 1:
        return None
    start = calendar.start_of(months) + size * parts
    return Steps(calendar, start, np.where(parts == last_part, calendar.start_of(months + 1), start + size))


def _pentads(calendar: Calendar, days: np.ndarray, length: int) -> Steps | None:
    """73 to a year, wherever in them they are stamped. The twelfth holds any leap day."""
    januaries = calendar.month_of(days) // 12 * 12
    new_year = calendar.start_of(januaries)
    leap_days = calendar.start_of(januaries + 12) - new_year - 365
    into_year = days - new_year - np.where(days - new_year >= 60, leap_days, 0)
    pentads = into_year // 5
    if length != 5 or leap_days.min() < 0 or len(np.unique(into_year[pentads != 11] % 5)) > 1:
        return None
    start = new_year + 5 * pentads + np.where(pentads > 11, leap_days, 0)
    return Steps(calendar, start, start + 5 + np.where(pentads == 11, leap_days, 0))


def _weeks(calendar: Calendar, days: np.ndarray, length: int, stamp: str) -> Steps:
    """Or any other run of days. One that the next cuts short, as at the end of a year, ends there."""
    start = days - np.floor(STAMPS[stamp] * (length - 1))
    return Steps(calendar, start, np.minimum(start + length, np.append(start[1:], np.inf)))
