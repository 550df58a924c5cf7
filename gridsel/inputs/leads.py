"""From a model's starts and leads to the steps of one season."""

from typing import Any

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.inputs.timeline import month_numbers, origin, whole_months
from gridsel.months import NAMES, Season, month_of


def months_ahead(season: Season, issued: str | int) -> int:
    """How many months before the season a forecast from the month `issued` starts."""
    month = month_of(str(issued))
    if not month:
        raise GridselError(f"issued must be a month, such as Sep, or 'observed'; not {issued!r}.")
    return (season.first - month) % 12


def valid_steps(data: xr.DataArray, season: Season, issued: str | int | None) -> tuple[xr.DataArray, int]:
    """The leads of one start month that cover the season, along the time for which they are valid; and the first."""
    starts, leads = month_numbers(data["start"]), data["lead"].values
    span = int(data["months"]) if "months" in data.coords else 1
    if (leads % 1 != 0).any():
        raise GridselError(f"The leads of {origin(data)} must be whole months. Open it with gridsel.open_field.")
    start_months = np.unique(starts % 12)
    leads_by_month = {}
    for month in start_months:
        ahead = months_ahead(season, month + 1)
        needed = ahead + np.arange(0, season.length, span)
        is_wanted = issued is None or ahead == months_ahead(season, issued)
        if is_wanted and span in (1, season.length) and np.isin(needed, leads).all():
            leads_by_month[month] = needed
    if len(leads_by_month) > 1:
        months = ", ".join(NAMES[month] for month in leads_by_month)
        raise GridselError(
            f"{origin(data)} covers {season} from starts in {months}. Set issued to one of these months."
        )
    if not leads_by_month:
        first, last = leads.min(), min(leads.max() + span - 1, leads.min() + 11)
        held = [f"issued in {NAMES[m]} for {Season.spanning(m + first, m + last)}" for m in start_months]
        since = f" from a start in {issued}" if issued else ""
        raise GridselError(f"{origin(data)} cannot give {season}{since}. It holds forecasts {'; '.join(held)}.")
    ((month, needed),) = leads_by_month.items()
    rows = np.flatnonzero(starts % 12 == month)
    data = data.isel(start=rows).sel(lead=needed).transpose("start", "lead", ...).drop_vars("months", errors="ignore")
    coords: dict[Any, Any] = {name: c for name, c in data.coords.items() if not {"start", "lead"} & set(c.dims)}
    coords |= whole_months((starts[rows, None] + needed).ravel(), span)
    values = data.data.reshape(-1, *data.shape[2:])
    return xr.DataArray(values, coords, ("time", *data.dims[2:]), data.name, data.attrs), int(needed[0])
