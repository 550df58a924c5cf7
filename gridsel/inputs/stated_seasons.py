"""The season that a file holds, as far as its steps or its name can say."""

import re
from contextlib import suppress

import xarray as xr

from gridsel.errors import GridselError
from gridsel.inputs.seasons import along_time
from gridsel.inputs.steps import is_unstated, is_yearly, may_be_annual, steps_of
from gridsel.months import Season

WHOLE_YEAR = Season(1, 12)
# A word that may be a season's initials, such as DJF.
_CAPITALS = re.compile(r"\b[A-Z]{3,6}\b")


def stated_season(data: xr.DataArray) -> Season | None:
    """Find the one season that the data say they hold, if they hold only one."""
    if is_unstated(data):
        return _season_in_name(data) if is_yearly(data) else None
    if "time" not in data.dims:
        return None
    seasons = set(steps_of(along_time(data), WHOLE_YEAR).seasons())
    if len(seasons) == 1:
        return seasons.pop()
    # The steps may be the months of one season. They are counted from 0 here.
    months = set()
    for season in seasons:
        for offset in range(season.length):
            months.add((season.first - 1 + offset) % 12)
    months_after_gaps = [month for month in months if (month - 1) % 12 not in months]
    if len(months_after_gaps) != 1:
        return None
    return Season(months_after_gaps[0] + 1, len(months))


def _season_in_name(data: xr.DataArray) -> Season | None:
    for word in _CAPITALS.findall(str(data.attrs.get("long_name", ""))):
        with suppress(GridselError):
            return Season.parse(word)
    return None


def looks_annual(data: xr.DataArray) -> bool:
    """Tell whether the data have one value a year, with no dates or with those of a whole year."""
    return is_yearly(data) and ("year" in data.dims or may_be_annual(data))
