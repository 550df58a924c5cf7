"""Which steps make up each year's season."""

from typing import NamedTuple

import numpy as np

from gridsel.errors import GridselError
from gridsel.inputs.calendars import Calendar
from gridsel.inputs.steps import MOMENT, Steps
from gridsel.months import Season

# In days. A step up to this long, such as a week, may lie across a season's edge. A longer one must lie inside.
_LONGEST_STRADDLING = 16
_LONGEST_MONTH = 31


class Plan(NamedTuple):
    """The steps of the seasons that are covered, in order. Each field has one value for each step."""

    steps: np.ndarray  # its place along time
    year: np.ndarray  # the year of its season
    days: np.ndarray  # how many of its days lie in the season
    lengths: np.ndarray  # its whole length, in days
    season_days: np.ndarray  # the length of its season
    absent_days: np.ndarray  # the days of its season for which there is no step

    @property
    def years(self) -> np.ndarray:
        """Every year from the first season to the last, covered or not."""
        return np.arange(self.year[0], self.year[-1] + 1)

    @property
    def rows(self) -> np.ndarray:
        """The place of each step's year among `years`."""
        return self.year - self.year[0]

    def sum_by_year(self, values: np.ndarray) -> np.ndarray:
        """Add up a value of each step, for each of `years`."""
        return np.bincount(self.rows, values)

    def one_by_year(self, values: np.ndarray) -> np.ndarray:
        """Take the value that a season's steps share, for each of `years`. A year without steps gets 0."""
        yearly = np.zeros(len(self.years))
        yearly[self.rows] = values
        return yearly


class _Seasons(NamedTuple):
    """For each of some days, the season that began last. It may have ended before that day."""

    year: np.ndarray
    start: np.ndarray
    end: np.ndarray

    @classmethod
    def latest_at(cls, days: np.ndarray, calendar: Calendar, season: Season) -> "_Seasons":
        months = calendar.month_of(days)
        first_month = months - season.months_since_start(months)
        last_month = first_month + season.length - 1
        return cls(year=last_month // 12, start=calendar.start_of(first_month), end=calendar.start_of(last_month + 1))


def without_overlaps(steps: Steps, season: Season, name: str) -> np.ndarray:
    """Return the places of the steps to use. If they overlap, those are the season's own, or else the single months."""
    if not _has_overlaps(steps):
        return np.arange(len(steps.start))
    seasons = _Seasons.latest_at(steps.start + MOMENT, steps.calendar, season)
    is_whole_season = (steps.start == seasons.start) & (steps.end == seasons.end)
    places = np.flatnonzero(is_whole_season)
    if not len(places):
        places = np.flatnonzero(steps.lengths <= _LONGEST_MONTH)
    if _has_overlaps(steps.take(places)):
        raise GridselError(f"{name} has time steps that overlap. Correct or remove its time bounds.")
    if not len(places):
        raise GridselError(_why_no_season(steps, season, name))
    return places


def _has_overlaps(steps: Steps) -> bool:
    return bool((steps.start[1:] < steps.end[:-1] - MOMENT).any())


def plan_season(steps: Steps, season: Season, max_missing_days: int, name: str) -> Plan:
    """Choose the steps of each year's season, and leave out the seasons that lack too many days.

    A step counts for the season in which it ends, so that nothing observed after a season enters it. A week that runs
    past the season's end shows that the record covers those days, but gives no value for them.
    """
    season_at_start = _Seasons.latest_at(steps.start + MOMENT, steps.calendar, season)
    season_at_end = _Seasons.latest_at(steps.end - MOMENT, steps.calendar, season)
    may_straddle = steps.lengths <= _LONGEST_STRADDLING

    ends_inside = steps.end <= season_at_end.end + MOMENT
    starts_inside = steps.start >= season_at_end.start - MOMENT
    is_used = ends_inside & (starts_inside | may_straddle)
    days_inside = steps.end - np.maximum(steps.start, season_at_end.start)

    starts_before_end = steps.start < season_at_start.end - MOMENT
    ends_after_end = steps.end > season_at_start.end + MOMENT
    runs_past = may_straddle & starts_before_end & ends_after_end
    days_before_end = season_at_start.end - steps.start

    first_year = season_at_start.year.min()
    row_at_start = season_at_start.year - first_year
    row_at_end = season_at_end.year - first_year
    year_count = row_at_end.max() + 1
    days_with_values = np.bincount(row_at_end[is_used], days_inside[is_used], minlength=year_count)
    days_without_values = np.bincount(row_at_start[runs_past], days_before_end[runs_past], minlength=year_count)
    covered_days = days_with_values + days_without_values

    season_days = season_at_end.end - season_at_end.start
    absent_days = np.round(season_days - covered_days[row_at_end], 3)
    used = np.flatnonzero(is_used & (absent_days <= max_missing_days))
    if not len(used):
        raise GridselError(_why_no_season(steps, season, name))
    return Plan(
        steps=used,
        year=season_at_end.year[used],
        days=days_inside[used],
        lengths=steps.lengths[used],
        season_days=season_days[used],
        absent_days=absent_days[used],
    )


def _why_no_season(steps: Steps, season: Season, name: str) -> str:
    usual_length = np.median(steps.lengths)
    if usual_length <= _LONGEST_STRADDLING:
        return f"{name} has no {season} with all its days. If a few are missing, set max_missing_days."
    available = list(dict.fromkeys(map(str, steps.seasons())))
    if len(available) > 1:
        return f"{name} has no complete {season}. It holds values for {', '.join(available)}."
    only_season = available[0]
    if only_season == str(season):
        return f"{name} has values for only a part of {season}: {usual_length:g} days of it."
    return f"{name} has one value a year, for {only_season}, so it cannot give {season}. Set season: {only_season}."
