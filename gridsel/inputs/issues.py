"""The month in which a forecast is issued, and what was known when that month began.

A predictand's attribute `months_ahead` is its lead: the months from the issue to the start of its season. Every year is
paired at that lead, so a hindcast knows no more than the forecast does.
"""

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.inputs.timeline import month_numbers, origin, season_months
from gridsel.months import Season, describe, month_label, parse_month

# From this many months on, a predictor is nearly a year old, or a season nearly a year off.
NEARLY_A_YEAR = 8


def as_known_by(seasons: xr.DataArray, issue: int) -> xr.DataArray:
    """The seasons that had ended when a month began or, for a model, the runs started up to that month."""
    months = season_months(seasons)
    assert months is not None
    is_model = "issued" in seasons.coords
    is_known = month_numbers(seasons["issued"]) <= issue if is_model else months.last < issue
    if not is_known.any():
        raise GridselError(
            f"{origin(seasons)} holds nothing that was known by {describe(issue, issue)}: its first season is "
            f"{months.words(0)}. Choose a later issue date."
        )
    known = seasons.isel(year=slice(int(np.sum(is_known))))
    lead = int(months.first[0] - issue) % 12
    return known.assign_attrs(known_by=month_label(issue), months_ahead=lead)


def lead_of(predictand: xr.DataArray) -> int | None:
    """None if no issue date was given. Predictors may then run up to the season's start."""
    lead = predictand.attrs.get("months_ahead")
    return None if lead is None else int(lead)


def year_to_forecast(predictand: xr.DataArray) -> int | None:
    """That of the season's next occurrence, if there is an issue date."""
    issue = predictand.attrs.get("known_by")
    if issue is None:
        return None
    return Season.parse(predictand.attrs.get("season", "")).next_year(parse_month(issue))


def unfinished_years(predictand: xr.DataArray) -> int:
    """How many of the years before a target have a season that is not yet over at the issue."""
    lead = lead_of(predictand)
    months = season_months(predictand)
    if lead is None or months is None:
        return 0
    return int(lead + months.last[0] - months.first[0]) // 12
