"""Which months of each predictor, and which run of each model, serve a season at some lead."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.inputs.leads import leads_by_start_month, months_ahead
from gridsel.inputs.timeline import month_numbers, origin, season_months
from gridsel.months import NAMES, Season, describe

# An observed predictor may lag the issue date by this many months. A staler one stops the run.
MOST_MONTHS_STALE = 3


class Target(NamedTuple):
    season: Season
    lead: int | None = None  # months from the issue to the season's start. Without one, there is no issue date
    issue: int | None = None  # a month number, if the forecast is to be made, and not only hindcast


class NoRun(GridselError):
    """A model has no run that starts early enough and reaches the season."""


class Found(NamedTuple):
    data: xr.DataArray
    warning: str | None = None


def latest_observed(name: str, reduce: Callable[[Season], xr.DataArray], wanted: Season, last_month: int) -> Found:
    """The `wanted` months, which end in `last_month`; or as many a little earlier, if only those are there."""
    for months_stale in range(MOST_MONTHS_STALE + 1):
        last = last_month - months_stale
        with suppress(GridselError):
            data = reduce(Season.spanning(last - wanted.length + 1, last))
            if _has_values(data, last // 12):
                used = describe(last - wanted.length + 1, last)
                warning = f"{name} is stale: it lacks {describe(last + 1, last_month)}, so {used} is used"
                return Found(data, warning if months_stale else None)
    # The forecast then refuses it, and names the months.
    return Found(reduce(wanted))


def latest_start(name: str, data: xr.DataArray, issued: str | None, target: Target) -> tuple[str, str | None]:
    """The latest month in which a model starts that is no later than the issue's, and a warning if it is earlier.

    `issued` is the start month that the config sets, if it does.
    """
    assert target.lead is not None
    season = target.season
    if "start" in data.dims:
        leads = [int(leads[0]) for leads in leads_by_start_month(data, season, issued).values()]
    else:
        leads = [months_ahead(season, issued) if issued else _stated_lead(data)]
    leads = sorted(lead for lead in leads if lead >= target.lead)
    if not leads:
        issue_month = _month_before(season, target.lead)
        raise NoRun(f"{origin(data)} has no run that starts in {issue_month} or before, and reaches {season}.")
    if target.issue is None:
        return _month_before(season, leads[0]), None

    first_month = target.issue + target.lead
    lead = next((lead for lead in leads if _has_run(data, first_month - lead)), leads[0])
    start = first_month - lead
    is_stale = lead > target.lead and not issued and _has_run(data, start)
    warning = f"{name} is stale: its latest run for {season} started in {describe(start, start)}"
    return _month_before(season, lead), warning if is_stale else None


def _month_before(season: Season, lead: int) -> str:
    return NAMES[(season.first - 1 - lead) % 12]


def _stated_lead(data: xr.DataArray) -> int:
    months = season_months(data)
    if months is None or "issued" not in data.coords:
        raise GridselError(f"{origin(data)} does not say when its runs started, which an issue date needs. Set issued.")
    return int(months.first[0] - month_numbers(data["issued"])[0])


def _has_run(data: xr.DataArray, start: int) -> bool:
    if "start" not in data.dims:
        return True
    return bool(data.isel(start=np.flatnonzero(month_numbers(data["start"]) == start)).notnull().any())


def _has_values(data: xr.DataArray, year: int) -> bool:
    return year in data["year"] and bool(data.sel(year=year).notnull().any())
