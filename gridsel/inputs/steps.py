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
# How far through its run of days a stamp lies.
STAMPS = {"start": 0.0, "middle": 0.5, "end": 1.0}
_SHORTEST_MONTH = 28
# Counted from 0, the pentad that holds any leap day, and the first day of a common year after it.
_LEAP_PENTAD = 11
_DAY_AFTER_LEAP_PENTAD = 60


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
        """Return the months that each step touches."""
        first_months = self.calendar.month_of(self.start + MOMENT)
        last_months = self.calendar.month_of(self.end - MOMENT)
        return [Season.spanning(first, last) for first, last in zip(first_months, last_months, strict=True)]


def month_spacing(data: xr.DataArray) -> int:
    """Return the fewest months between two stamps, or 12 if that is less."""
    return int(np.diff(month_numbers(data["time"])).min(initial=12))


def is_unstated(data: xr.DataArray) -> bool:
    """Tell whether the steps are over a month apart, and nothing in the data says which months each one covers."""
    if "year" in data.dims:
        return "season_start" not in data.coords
    return "time" in data.dims and "days" not in data.coords and month_spacing(data) > 1


def has_one_step_a_year(data: xr.DataArray) -> bool:
    return "year" in data.dims or ("time" in data.dims and month_spacing(data) == 12)


def is_yearly(data: xr.DataArray) -> bool:
    """Tell whether there is one step a year, and nothing in the data says which months it covers."""
    return is_unstated(data) and has_one_step_a_year(data)


def may_be_annual(data: xr.DataArray) -> bool:
    """Tell whether yearly values are stamped or named as those of whole years are."""
    time = data["time"].dt
    on_first_day = ((time.month == 1) & (time.day == 1)).all()
    on_last_day = ((time.month == 12) & (time.day == time.days_in_month)).all()
    is_named_so = re.search(r"annual|yearly", str(data.attrs.get("long_name", "")), re.IGNORECASE)
    return bool(on_first_day or on_last_day or is_named_so)


def steps_of(data: xr.DataArray, season: Season, covers: Season | None = None, stamp: str = "start") -> Steps:
    """Find the steps of data along a sorted `time`. A coordinate `days` says how long each lasts from its stamp."""
    if stamp not in STAMPS:
        raise unknown("stamp:", stamp, STAMPS)
    if covers and not is_unstated(data):
        raise GridselError(f"covers is for steps over a month apart and without bounds, which {origin(data)} has not.")
    calendar = Calendar.of(data["time"])
    stamps = calendar.days_of(data["time"])
    if "days" in data.coords:
        return _stated_steps(calendar, stamps, data["days"].values)
    if is_submonthly(data["time"]):
        return _short_steps(data, calendar, stamps, stamp)
    months = month_numbers(data["time"])
    if month_spacing(data) == 1:
        return Steps(calendar, calendar.start_of(months), calendar.start_of(months + 1))
    covers = covers or _season_on_trust(data, season)
    first = _first_months(data, covers)
    return Steps(calendar, calendar.start_of(first), calendar.start_of(first + covers.length))


def _stated_steps(calendar: Calendar, start: np.ndarray, lengths: np.ndarray) -> Steps:
    """Make steps from a file's own bounds, and move those onto the days and months that they stand for."""
    end = start + lengths
    # Some producers end a step with its last day or hour, and not where the next begins.
    gap = np.median(start[1:] - end[:-1]) if len(start) > 1 else 0
    if 0 < gap <= min(1 + MOMENT, np.median(lengths)):
        end = end + gap
    # A day of observing may run from 9 to 9.
    lasts_days = end - start > 1 - 10 * MOMENT
    start = np.where(lasts_days, _nearest_midnight(start), start)
    end = np.where(lasts_days, _nearest_midnight(end), end)
    return _snapped_to_months(Steps(calendar, start, end))


def _nearest_midnight(days: np.ndarray) -> np.ndarray:
    """Noon goes to the midnight before."""
    return np.ceil(days - 0.5 - MOMENT)


def _snapped_to_months(steps: Steps) -> Steps:
    """Bounds that seldom meet a month's edge only approximate it. Among exact ones, a short step is a part-month."""
    lasts_months = steps.lengths >= _SHORTEST_MONTH - 1
    month_start = steps.calendar.nearest_month_start(steps.start)
    month_end = steps.calendar.nearest_month_start(steps.end)
    days_off = np.maximum(abs(steps.start - month_start), abs(steps.end - month_end))
    are_approximate = lasts_months.any() and np.mean(days_off[lasts_months] == 0) < 0.5
    if not are_approximate:
        return steps
    is_near = lasts_months & (days_off <= 2)
    start = np.where(is_near, month_start, steps.start)
    end = np.where(is_near, month_end, steps.end)
    return Steps(steps.calendar, start, end)


def _season_on_trust(data: xr.DataArray, season: Season) -> Season:
    """One value a year is taken to be of the season asked for, unless its stamps speak against that."""
    name = origin(data)
    spacing = month_spacing(data)
    months = month_numbers(data["time"])
    if spacing < 12:
        example = Season(months[0] % 12 + 1, spacing)
        raise GridselError(
            f"{name} has a step every {spacing} months, and no time bounds to say what each covers. "
            f"Set covers to the months of any one of them, such as covers: {example}."
        )
    is_outside_season = season.months_since_start(months) >= season.length
    if is_outside_season.any():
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
    """Find the first month of each step, given the months of one of them."""
    months = month_numbers(data["time"])
    spacing = month_spacing(data)
    if covers.length > spacing:
        raise GridselError(f"covers is {covers}, but the steps of {origin(data)} are only {spacing} months apart.")
    if spacing < 12:
        months_into_step = (months - covers.first + 1) % covers.length
        return months - months_into_step
    months_into_season = covers.months_since_start(months)
    is_in_season = months_into_season < covers.length
    # A stamp outside the season only names its year.
    start_in_stamped_year = covers.start(0) + 12 * (months // 12)
    return np.where(is_in_season, months - months_into_season, start_in_stamped_year)


def _short_steps(data: xr.DataArray, calendar: Calendar, stamps: np.ndarray, stamp: str) -> Steps:
    """Infer steps that are shorter than a month from the spacing of their stamps, which are in days."""
    gaps = np.diff(stamps)
    spacing = float(np.median(gaps))
    # Stamps at no regular distance are single days with gaps between them.
    share_of_short_gaps = np.mean(gaps < 0.6 * spacing)
    if spacing > 1 and share_of_short_gaps > 0.05:
        spacing = 1
    if spacing > 1.5:
        days = np.floor(stamps + MOMENT)
        length = round(spacing)
        return (
            _parts_of_months(calendar, days, length)
            or _pentads_of_years(calendar, days, length)
            or _runs_of_days(calendar, days, length, stamp)
        )
    # Each day is cut into equal slots, and a stamp stands for the slot in which it falls.
    slots_per_day = round(1 / spacing)
    slots = np.floor((stamps + MOMENT / slots_per_day) * slots_per_day)
    divides_the_day = abs(slots_per_day * spacing - 1) <= 0.01
    has_shared_slots = (np.diff(slots) == 0).any()
    if not divides_the_day or has_shared_slots:
        raise GridselError(f"{origin(data)} has uneven steps within a day. Give daily or monthly values.")
    return Steps(calendar, slots / slots_per_day, (slots + 1) / slots_per_day)


def _parts_of_months(calendar: Calendar, days: np.ndarray, length: int) -> Steps | None:
    """Recognise dekads, or six pentads a month, wherever in them they are stamped. The last runs to the month's end."""
    if length == 5:
        part_days = 5
    elif 9 <= length <= 11:
        part_days = 10
    else:
        return None
    months = calendar.month_of(days)
    days_into_month = days - calendar.start_of(months)
    last_part = 30 // part_days - 1
    parts = np.minimum(days_into_month // part_days, last_part)
    is_last = parts == last_part
    days_into_part = days_into_month[~is_last] % part_days
    if len(np.unique(days_into_part)) > 1:
        return None
    start = calendar.start_of(months) + part_days * parts
    end = np.where(is_last, calendar.start_of(months + 1), start + part_days)
    return Steps(calendar, start, end)


def _pentads_of_years(calendar: Calendar, days: np.ndarray, length: int) -> Steps | None:
    """Recognise 73 pentads to a year, wherever in them they are stamped. The twelfth holds any leap day."""
    if length != 5:
        return None
    januaries = calendar.month_of(days) // 12 * 12
    new_year = calendar.start_of(januaries)
    leap_days = calendar.start_of(januaries + 12) - new_year - 365
    has_short_years = leap_days.min() < 0
    days_into_year = days - new_year
    is_after_leap_day = days_into_year >= _DAY_AFTER_LEAP_PENTAD
    days_into_common_year = np.where(is_after_leap_day, days_into_year - leap_days, days_into_year)
    pentads = days_into_common_year // 5
    days_into_pentad = days_into_common_year[pentads != _LEAP_PENTAD] % 5
    if has_short_years or len(np.unique(days_into_pentad)) > 1:
        return None
    start = new_year + 5 * pentads + np.where(pentads > _LEAP_PENTAD, leap_days, 0)
    end = start + 5 + np.where(pentads == _LEAP_PENTAD, leap_days, 0)
    return Steps(calendar, start, end)


def _runs_of_days(calendar: Calendar, days: np.ndarray, length: int, stamp: str) -> Steps:
    """Make weeks, or any other runs of days. One that the next cuts short, as at the end of a year, ends there."""
    days_before_stamp = np.floor(STAMPS[stamp] * (length - 1))
    start = days - days_before_stamp
    next_start = np.append(start[1:], np.inf)
    return Steps(calendar, start, np.minimum(start + length, next_start))
