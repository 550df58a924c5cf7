"""Days and months in a file's own calendar, as plain numbers."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from gridsel.inputs.timeline import month_lengths, month_numbers

# A season of a year's length may reach this far beyond the first or the last stamp.
_SPARE_MONTHS = 26
# A month number is this more than a multiple of 12.
_FEBRUARY = 1


@dataclass(frozen=True)
class Calendar:
    """Days are counted from the start of `first_month`. Months are month numbers, as in `gridsel.months`."""

    first_month: int
    month_starts: np.ndarray

    @classmethod
    def of(cls, time: xr.DataArray) -> "Calendar":
        """Make the calendar of a time axis, with room for a season on either side."""
        stamped = month_numbers(time)
        months = np.arange(stamped.min() - _SPARE_MONTHS, stamped.max() + _SPARE_MONTHS)
        lengths = _month_lengths_in_calendar_of(time, months)
        is_february = months % 12 == _FEBRUARY
        leap_februaries = months[is_february & (lengths == 29)]
        if _omits_leap_days(time, leap_februaries):
            lengths[is_february] = 28
        return cls(int(months[0]), np.cumsum([0, *lengths]))

    def start_of(self, months: np.ndarray) -> np.ndarray:
        """Return the day on which each month begins."""
        return self.month_starts[months - self.first_month].astype(float)

    def month_of(self, days: np.ndarray) -> np.ndarray:
        """Return the month in which each day lies."""
        return self.first_month + np.searchsorted(self.month_starts, days, side="right") - 1

    def days_of(self, time: xr.DataArray) -> np.ndarray:
        """Turn dates into days, with the time of day as a fraction."""
        return self.start_of(month_numbers(time)) + _days_into_month(time)

    def nearest_month_start(self, days: np.ndarray) -> np.ndarray:
        half_a_month_later = days + 14
        return self.start_of(self.month_of(half_a_month_later))


def _month_lengths_in_calendar_of(time: xr.DataArray, months: np.ndarray) -> np.ndarray:
    if time.dtype.kind == "M":
        return month_lengths(months)
    any_date = time.values[0]
    lengths = []
    for month in months:
        # Some calendars have no year 0.
        year = max(month // 12, 1)
        lengths.append(any_date.replace(year=year, month=month % 12 + 1, day=1).daysinmonth)
    return np.array(lengths)


def _days_into_month(time: xr.DataArray) -> np.ndarray:
    stamps = time.values
    if stamps.dtype.kind == "M":
        return (stamps - stamps.astype("datetime64[M]")) / np.timedelta64(1, "D")
    return np.array([date.day - 1 + (date.hour * 3600 + date.minute * 60 + date.second) / 86400 for date in stamps])


def _omits_leap_days(time: xr.DataArray, leap_februaries: np.ndarray) -> bool:
    """Tell whether a daily record runs from 28 February to 1 March, and never has the day between."""
    months = month_numbers(time)
    day_of_month = np.floor(_days_into_month(time)) + 1
    is_leap_february = np.isin(months, leap_februaries)
    february_days = day_of_month[is_leap_february]
    is_daily = 27 in february_days and 28 in february_days
    februaries_with_28th = months[is_leap_february & (day_of_month == 28)]
    is_following_1_march = np.isin(months - 1, februaries_with_28th) & (day_of_month == 1)
    return bool(is_daily and is_following_1_march.any() and 29 not in february_days)
