"""Which steps make up each year's season."""

from typing import NamedTuple

import numpy as np

from gridsel.errors import GridselError
from gridsel.inputs.steps import MOMENT, Steps
from gridsel.months import Season

# In days. A step up to this long, such as a week, may lie across a season's edge. A longer one must lie inside.
_STRADDLING = 16
_LONGEST_MONTH = 31


class Plan(NamedTuple):
    """The steps of the seasons that are covered, in order."""

    steps: np.ndarray  # their places along time
    year: np.ndarray  # of each one's season
    days: np.ndarray  # of each that lie in the season
    lengths: np.ndarray  # of each, in days
    season_days: np.ndarray  # the length of each one's season
    absent_days: np.ndarray  # of each one's season, for which there is no step

    @property
    def years(self) -> np.ndarray:
        return np.arange(self.year[0], self.year[-1] + 1)

    def by_year(self, values: np.ndarray) -> np.ndarray:
        """The sum of a value of each step, for each of `years`."""
        return np.bincount(self.year - self.year[0], values)

    def of_year(self, values: np.ndarray) -> np.ndarray:
        """A value that each season's steps share, for each of `years`; or 0 for a year without any."""
        found = np.zeros(len(self.years))
        found[self.year - self.year[0]] = values
        return found


class _Seasons(NamedTuple):
    """For each of some days, the season that began last."""

    year: np.ndarray
    start: np.ndarray
    end: np.ndarray

    @classmethod
    def at(cls, days: np.ndarray, steps: Steps, season: Season) -> "_Seasons":
        months = steps.calendar.month_of(days)
        first = months - (months - season.first + 1) % 12
        after = first + season.length
        return cls((after - 1) // 12, steps.calendar.start_of(first), steps.calendar.start_of(after))


def without_overlaps(steps: Steps, season: Season, name: str) -> np.ndarray:
    """The places of the steps to use. Where they overlap, those are the season's own, or else the single months."""
    places = np.arange(len(steps.start))
    if not _overlap(steps):
        return places
    seasons = _Seasons.at(steps.start + MOMENT, steps, season)
    is_season = (steps.start == seasons.start) & (steps.end == seasons.end)
    places = places[is_season if is_season.any() else steps.lengths <= _LONGEST_MONTH]
    if _overlap(steps.take(places)):
        raise GridselError(f"{name} has time steps that overlap. Correct or remove its time bounds.")
    if not len(places):
        raise GridselError(_why_not(steps, season, name))
    return places


def _overlap(steps: Steps) -> bool:
    return bool((steps.start[1:] < steps.end[:-1] - MOMENT).any())


def plan_season(steps: Steps, season: Season, max_missing_days: int, name: str) -> Plan:
    """A step counts for the season in which it ends, so that nothing observed after a season enters it.

    A week that runs past the season's end shows that the record covers those days, but gives no value for them.
    """
    may_straddle = steps.lengths <= _STRADDLING
    ending = _Seasons.at(steps.end - MOMENT, steps, season)
    is_used = (steps.end <= ending.end + MOMENT) & (may_straddle | (steps.start >= ending.start - MOMENT))
    days = steps.end - np.maximum(steps.start, ending.start)
    starting = _Seasons.at(steps.start + MOMENT, steps, season)
    runs_past = may_straddle & (steps.start < starting.end - MOMENT) & (steps.end > starting.end + MOMENT)

    first_year = starting.year.min()
    count = ending.year.max() - first_year + 1
    covered = np.bincount(ending.year[is_used] - first_year, days[is_used], count)
    covered = covered + np.bincount(
        starting.year[runs_past] - first_year, (starting.end - steps.start)[runs_past], count
    )
    season_days = ending.end - ending.start
    absent_days = np.round(season_days - covered[ending.year - first_year], 3)
    used = np.flatnonzero(is_used & (absent_days <= max_missing_days))
    if not len(used):
        raise GridselError(_why_not(steps, season, name))
    return Plan(used, ending.year[used], days[used], steps.lengths[used], season_days[used], absent_days[used])


def _why_not(steps: Steps, season: Season, name: str) -> str:
    held = list(dict.fromkeys(map(str, steps.seasons())))
    if np.median(steps.lengths) <= _STRADDLING:
        return f"{name} has no {season} with all its days. If a few are missing, set max_missing_days."
    if len(held) > 1:
        return f"{name} has no complete {season}. It holds values for {', '.join(held)}."
    if held == [str(season)]:
        return f"{name} has values for only a part of {season}: {np.median(steps.lengths):g} days of it."
    return f"{name} has one value a year, for {held[0]}, so it cannot give {season}. Set season: {held[0]}."
