"""Tercile probabilities in CPT's format."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.inputs.timeline import month_numbers
from gridsel.io.fields import open_field
from gridsel.months import Season

_DAYS_IN_MONTH = 365.25 / 12


class Chances(NamedTuple):
    """The forecast of one season."""

    season: Season
    year: int
    lead: int | None
    values: xr.DataArray  # (category, *cells), which sum to 1


def read_probabilities(path: Path) -> list[Chances]:
    data = open_field(path, missing=[])
    if data.sizes.get("category") != 3:
        raise GridselError(f"{path} holds no tercile probabilities, which have the blocks cpt:C=1, 2 and 3.")
    if float(data.min()) < 0:
        raise GridselError(f"{path} holds the probability {float(data.min()):g}. Declare it with cpt:missing.")
    total = data.sum("category", skipna=False)
    data = data / total.where(total > 0)
    if "start" in data.dims:
        maps = [data.sel(start=start, lead=lead) for start in data["start"] for lead in data["lead"]]
        return [_of_start_and_lead(one) for one in maps if one.notnull().any()]
    if "days" not in data.coords:
        raise GridselError(f"{path} does not say which months it forecasts. Its cpt:T must be such as 2020-06/09.")
    return [_chances(one, month_numbers(one["time"]), round(float(one["days"]) / _DAYS_IN_MONTH), None) for one in data]


def _of_start_and_lead(one: xr.DataArray) -> Chances:
    lead = int(one["lead"])
    return _chances(one, month_numbers(one["start"]) + lead, int(one["months"]), lead)


def _chances(one: xr.DataArray, first_month: np.ndarray, months: int, lead: int | None) -> Chances:
    last = int(first_month) + months - 1
    values = one.drop_vars([name for name, coord in one.coords.items() if not coord.dims]).transpose("category", ...)
    return Chances(Season.spanning(int(first_month), last), last // 12, lead, values)
