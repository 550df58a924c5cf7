"""Which months of each predictor, and which run of each model, serve a season at some lead."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.inputs.leads import leads_by_start_month, months_ahead
from gridsel.inputs.timeline import month_numbers, origin, season_months
from gridsel.months import NAMES, Season, describe

# An observed predictor may lag the issue date by this many months. A staler one stops the run.
_MOST_MONTHS_STALE = 3


class Target(NamedTuple):
    season: Season
    lead: int | None = None  # months from the issue to the season's start. Without one, there is no issue date
    issue: int | None = None  # a month number, if the forecast is to be made, and not only hindcast

    def as_for(self, season: Season) -> "Target":
        """The same issue, for a model's season that lies near this one. Its lead is negative if it has begun."""
        assert self.lead is not None
        months_later = (season.first - self.season.first + 6) % 12 - 6
        return Target(season, self.lead + months_later, self.issue)


class NoRun(GridselError):
    """A model has no run that starts early enough and reaches the season."""


def latest_months(
    name: str, reduce: Callable[[Season], list[xr.DataArray]], months: int, last_month: int
) -> tuple[Season, str | None]:
    """The latest season of so many months, up to `last_month`, that has come in; and a warning if it is an earlier one.

    `reduce` gives that season for each field that the predictor is made from.
    """
    for last in range(last_month, last_month - _MOST_MONTHS_STALE - 1, -1):
        season = Season.spanning(last - months + 1, last)
        try:
            fields = reduce(season)
        except GridselError:
            if last == last_month:
                raise
            continue
        if all(_has_come_in(field, last // 12) for field in fields):
            if last == last_month:
                return season, None
            used = describe(last - months + 1, last)
            return season, f"{name} is stale: it lacks {describe(last + 1, last_month)}, so {used} is used"
    raise GridselError(
        f"{name} has no value for {describe(last_month - months + 1, last_month)}, or has too few, and it is over "
        f"{_MOST_MONTHS_STALE} months behind. Update its file, or leave it out."
    )


def latest_start(
    name: str, data: xr.DataArray, issued: str | None, target: Target, reduce: Callable[[str], xr.DataArray]
) -> tuple[str, str | None]:
    """The latest month in which a model starts that is no later than the issue's, and a warning if it is earlier.

    `issued` is the start month that the config sets, if it does. `reduce` gives the season from one start month.
    """
    assert target.lead is not None
    season = target.season
    issue_month = _month_before(season, target.lead)
    if issued and months_ahead(season, issued) < target.lead:
        raise NoRun(f"issued is {issued}, which comes after an issue date in {issue_month}. Remove it.")
    leads = sorted(_leads_with_hindcasts(data, issued, target))
    if not leads:
        raise NoRun(f"{origin(data)} has no run that starts in {issue_month} or before, and reaches {season}.")
    if target.issue is not None and not issued:
        first_month = target.issue + target.lead
        for lead in leads:
            start = first_month - lead
            if _has_come_in(reduce(_month_before(season, lead)), season.next_year(first_month)):
                warning = f"{name} is stale: its latest run for {season} started in {describe(start, start)}"
                return _month_before(season, lead), warning if lead > max(target.lead, 0) else None
    return _month_before(season, leads[0]), None


def _leads_with_hindcasts(data: xr.DataArray, issued: str | None, target: Target) -> list[int]:
    """Those that are long enough, less any whose start month has under half as many runs as another's."""
    assert target.lead is not None
    if "start" not in data.dims:
        lead = months_ahead(target.season, issued) if issued else _stated_lead(data)
        return [lead] if lead >= target.lead else []
    start_months = month_numbers(data["start"]) % 12
    run_counts = {}
    for month, leads in leads_by_start_month(data, target.season, issued).items():
        if leads[0] >= target.lead:
            run_counts[int(leads[0])] = np.sum(start_months == month)
    return [lead for lead, count in run_counts.items() if 2 * count >= max(run_counts.values())]


def _month_before(season: Season, lead: int) -> str:
    return NAMES[(season.first - 1 - lead) % 12]


def _stated_lead(data: xr.DataArray) -> int:
    months = season_months(data)
    if months is None or "issued" not in data.coords:
        raise GridselError(f"{origin(data)} does not say when its runs started, which an issue date needs. Set issued.")
    return int(months.first[0] - month_numbers(data["issued"])[0])


def _has_come_in(data: xr.DataArray, year: int) -> bool:
    """Whether a year has values at half as many cells as the year before. A few stations may report early."""
    if year not in data["year"]:
        return False
    before, now = data.reindex(year=[year - 1, year]).count([dim for dim in data.dims if dim != "year"]).values
    return bool(now > 0 and 2 * now >= before)
