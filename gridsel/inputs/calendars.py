"""Days and months in a file's own calendar, as plain numbers."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from gridsel.inputs.timeline import month_lengths, month_numbers

# A season of a year's length may reach this far beyond the first or the last stamp.
_SPARE_MONTHS = 26


@dataclass(frozen=True)
class Calendar:
    """Days are counted from the start of `first_month`. Months are month numbers, as in `gridsel.months`."""

    first_month: int
    month_starts: np.ndarray

    @classmethod
    def of(cls, time: xr.DataArray) -> "Calendar":
        stamped = month_numbers(time)
        months = np.arange(stamped.min() - _SPARE_MONTHS, stamped.max() + _SPARE_MONTHS)
        if time.dtype.kind == "M":
            lengths = month_lengths(months)
        else:
            example = time.values[0]
            firsts = [example.replace(year=max(month // 12, 1), month=month % 12 + 1, day=1) for month in months]
            lengths = np.array([first.daysinmonth for first in firsts])
        if _omits_leap_days(time, months[(months % 12 == 1) & (lengths == 29)]):
            lengths[months % 12 == 1] = 28
        return cls(int(months[0]), np.cumsum([0, *lengths]))

    def start_of(self, months: np.ndarray) -> np.ndarray:
        return self.month_starts[months - self.first_month].astype(float)

    def month_of(self, days: np.ndarray) -> np.ndarray:
        return self.first_month + np.searchsorted(self.month_starts, days, side="right") - 1

    def days_of(self, time: xr.DataArray) -> np.ndarray:
        return self.start_of(month_numbers(time)) + _days_into_month(time)

    def nearest_month_start(self, days: np.ndarray) -> np.ndarray:
        return self.start_of(self.month_of(days + 14))


def _days_into_month(time: xr.DataArray) -> np.ndarray:
    stamps = time.values
    if stamps.dtype.kind == "M":
        return (stamps - stamps.astype("datetime64[M]")) / np.timedelta64(1, "D")
    return np.array([date.day - 1 + (date.hour * 3600 + date.minute * 60 + date.second) / 86400 for date in stamps])


def _omits_leap_days(time: xr.DataArray, leap_februaries: np.ndarray) -> bool:
    """Whether a daily record runs from 28 February to 1 March, and never has the day between."""
    months = month_numbers(time)
    days = np.floor(_days_into_month(time)) + 1
    is_february = np.isin(months, leap_februaries)
    is_daily_there = np.isin([27, 28], days[is_february]).all()
    runs_on = (np.isin(months - 1, months[is_february & (days == 28)]) & (days == 1)).any()
    return bool(is_daily_there and runs_on and not (is_february & (days == 29)).any())
