"""Probabilities that were made elsewhere, as a forecast that can be verified."""

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.forecasting.distributions import tercile_shares
from gridsel.inputs.quantities import is_temperature, looks_like_rain
from gridsel.inputs.timeline import origin
from gridsel.kernels.climate import SortedYears
from gridsel.months import Season, describe, month_label
from gridsel.results.kinds import Kind
from gridsel.results.record import Record
from gridsel.results.status import Status
from gridsel.results.variables import CATEGORIES
from gridsel.results.verdicts import with_outlook
from gridsel.settings import SelectionSettings
from gridsel.verification.issued import on_forecast_cells

_NORMAL_YEARS = 30
_FEWEST_YEARS = 10


def as_forecast(
    chances: xr.DataArray, year: int, lead: int | None, observations: xr.DataArray, base_period: tuple[int, int] | None
) -> xr.Dataset:
    """`chances` (category, *cells) come without their terciles, so those are taken from the observations.

    By default, the normal is the thirty years before the forecast's.
    """
    first, last = base_period or (year - _NORMAL_YEARS, year - 1)
    cells = chances.isel(category=0, drop=True)
    normal = on_forecast_cells(observations.sel(year=slice(first, last)), cells).transpose("year", *cells.dims)
    if len(normal) < _FEWEST_YEARS:
        raise GridselError(
            f"Probabilities in CPT's format have no terciles, and {origin(observations)} has only {len(normal)} years "
            f"of {first}-{last} to give them. Give a longer record, or set --base-period."
        )
    climate = SortedYears(normal.values.reshape(len(normal), -1)).climate(np.ones(len(normal), bool))
    is_usable = (climate.n >= _FEWEST_YEARS) & (climate.low > climate.least)
    tails = tercile_shares(climate)
    maps = {
        "mean": np.full(cells.size, np.nan),
        "climatology": climate.mean,
        "threshold_low": climate.low,
        "threshold_high": climate.high,
        "climate_below": tails.below,
        "climate_above": tails.above,
        "status": np.full(cells.size, Status.FITTED),
    }
    for category, values in zip(CATEGORIES, chances.values, strict=True):
        maps[f"prob_{category}"] = np.where(is_usable, values.ravel(), np.nan)

    season = Season.parse(observations.attrs.get("season", ""))
    start = season.start(year)
    record = Record.new(
        kind=Kind.FORECAST,
        predictand=str(observations.attrs.get("long_name", observations.name)),
        predictand_units=str(observations.attrs.get("units", "")),
        season=str(season),
        how=observations.attrs.get("how", ""),
        first_year=int(normal["year"][0]),
        last_year=int(normal["year"][-1]),
        predictors=(),
        pairing="",
        selection=SelectionSettings(),
        lead=lead,
        issue="" if lead is None else month_label(start - lead),
        year=year,
        target=describe(start, start + season.length - 1),
        base_period=f"{int(normal['year'][0])}-{int(normal['year'][-1])}",
        is_rainfall=looks_like_rain(observations),
        is_neutral=not (looks_like_rain(observations) or is_temperature(observations)),
    )
    variables = {name: (cells.dims, values.reshape(cells.shape)) for name, values in maps.items()}
    return record.attach(with_outlook(xr.Dataset(variables, cells.coords), record.is_amount))
