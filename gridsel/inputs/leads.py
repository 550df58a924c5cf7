"""From a model's starts and leads to the steps of one season."""

from typing import Any

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.inputs.timeline import month_numbers, origin, whole_months
from gridsel.months import NAMES, Season, month_of


def months_ahead(season: Season, issued: str | int) -> int:
    """Count how many months before the season a forecast from the month `issued` starts."""
    month = month_of(str(issued))
    if not month:
        raise GridselError(f"issued must be a month, such as Sep, or 'observed'; not {issued!r}.")
    return (season.first - month) % 12


def valid_steps(data: xr.DataArray, season: Season, issued: str | int | None) -> tuple[xr.DataArray, int]:
    """Lay the leads that cover the season, from one start month, along the time for which they are valid.

    The first of those leads is returned too.
    """
    starts = month_numbers(data["start"])
    start_month, leads = _start_month_and_leads(data, season, issued)
    rows = np.flatnonzero(starts % 12 == start_month)
    months_covered = _months_covered(data)
    data = data.isel(start=rows).sel(lead=leads)
    data = data.transpose("start", "lead", ...).drop_vars("months", errors="ignore")

    valid_months = starts[rows, np.newaxis] + leads
    coords: dict[Any, Any] = {
        name: coord for name, coord in data.coords.items() if {"start", "lead"}.isdisjoint(coord.dims)
    }
    coords |= whole_months(valid_months.ravel(), months_covered)
    values = data.data.reshape(-1, *data.shape[2:])
    steps = xr.DataArray(values, coords, dims=("time", *data.dims[2:]), name=data.name, attrs=data.attrs)
    return steps, int(leads[0])


def _months_covered(data: xr.DataArray) -> int:
    """A forecast for one lead is a monthly mean, unless its file says that it is a season's."""
    return int(data["months"]) if "months" in data.coords else 1


def leads_by_start_month(data: xr.DataArray, season: Season, issued: str | int | None) -> dict[int, np.ndarray]:
    """Find the months of the year, 0 to 11, whose starts can give the season, and the leads that do so."""
    leads = data["lead"].values
    months_covered = _months_covered(data)
    if (leads % 1 != 0).any():
        raise GridselError(f"The leads of {origin(data)} must be whole months. Open it with gridsel.open_field.")
    start_months = np.unique(month_numbers(data["start"]) % 12)
    # Each lead must be one month, or else the whole season.
    leads_fit_season = months_covered in (1, season.length)
    leads_by_month = {}
    for month in start_months:
        first_lead = months_ahead(season, NAMES[month])
        needed_leads = first_lead + np.arange(0, season.length, months_covered)
        is_wanted = issued is None or first_lead == months_ahead(season, issued)
        if is_wanted and leads_fit_season and np.isin(needed_leads, leads).all():
            leads_by_month[month] = needed_leads
    return leads_by_month


def _start_month_and_leads(data: xr.DataArray, season: Season, issued: str | int | None) -> tuple[int, np.ndarray]:
    leads_by_month = leads_by_start_month(data, season, issued)
    if len(leads_by_month) > 1:
        names = ", ".join(NAMES[month] for month in leads_by_month)
        raise GridselError(f"{origin(data)} covers {season} from starts in {names}. Set issued to one of these months.")
    if not leads_by_month:
        from_start = f" from a start in {issued}" if issued else ""
        contents = _describe_forecasts(data)
        raise GridselError(f"{origin(data)} cannot give {season}{from_start}. It holds forecasts {contents}.")
    return leads_by_month.popitem()


def _describe_forecasts(data: xr.DataArray) -> str:
    leads = data["lead"].values
    first_ahead = leads.min()
    # A season cannot name more than twelve months.
    last_ahead = min(leads.max() + _months_covered(data) - 1, first_ahead + 11)
    phrases = []
    for month in np.unique(month_numbers(data["start"]) % 12):
        months_forecast = Season.spanning(month + first_ahead, month + last_ahead)
        phrases.append(f"issued in {NAMES[month]} for {months_forecast}")
    return "; ".join(phrases)
