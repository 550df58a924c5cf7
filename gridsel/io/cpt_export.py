"""Tercile probabilities in CPT's format, version 10."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import xarray as xr

from gridsel.geography import is_stations, unbroken
from gridsel.months import Season
from gridsel.results.record import Record
from gridsel.results.variables import CATEGORIES

# Of one category, over all years and cells. Beyond it the text would take longer to write than the hindcasts to make.
MAX_VALUES = 2_000_000
_MISSING = -1


def suits_cpt(result: xr.Dataset) -> bool:
    """Whether the result is small enough, and not on a curvilinear grid, which the format cannot hold."""
    is_small = "year" not in result["prob_below"].dims or result["prob_below"].size <= MAX_VALUES
    return result["lat"].ndim == 1 and is_small


def write_cpt_probabilities(result: xr.Dataset, path: Path) -> None:
    """Writes the probabilities of a forecast, or of each year's hindcast."""
    record = Record.of(result)
    chances = result[[f"prob_{side}" for side in CATEGORIES]]
    if "year" not in chances.dims:
        chances = chances.drop_vars("year", errors="ignore").expand_dims(year=[record.year])
    season = Season.parse(record.season)
    dates = [_date(season, year) for year in chances["year"].values]
    # CPT verifies a forecast only against observations of the same field.
    field = re.sub(r"[,=\s]+", "_", record.variable)
    blocks = _station_blocks if is_stations(result) else _grid_blocks
    with path.open("w", encoding="utf-8") as file:
        file.write("xmlns:cpt=http://iri.columbia.edu/CPT/v10/\ncpt:ncats=3\n")
        file.writelines(f"{line}\n" for line in blocks(chances, field, dates))


def _date(season: Season, year: int) -> str:
    """A season as CPT writes it: 2020-07, 2020-06/08 or 2020-12/2021-02."""
    first_year = season.start(year) // 12
    start = f"{first_year}-{season.first:02}"
    if season.length == 1:
        return start
    return f"{start}/{season.last:02}" if first_year == year else f"{start}/{year}-{season.last:02}"


def _grid_blocks(chances: xr.Dataset, field: str, dates: list[str]) -> Iterator[str]:
    """The lines of one block for each year and category."""
    is_in_range = chances["lon"].min() >= -180 and chances["lon"].max() <= 360
    if not is_in_range:
        east = unbroken(chances["lon"].values)
        chances = chances.assign_coords(lon=(east - 360 if east.max() > 360 else east).round(6))
    chances = chances.sortby("lon").sortby("lat", ascending=False).transpose("year", "lat", "lon")
    lat = chances["lat"].values
    lon = chances["lon"].values
    layout = f"cpt:nrow={len(lat)}, cpt:ncol={len(lon)}, cpt:row=Y, cpt:col=X"
    for place, date in enumerate(dates):
        for category, side in enumerate(CATEGORIES, 1):
            yield _tags(field, category, f"cpt:T={date}, {layout}")
            yield _row("", lon)
            yield from map(_row, lat, _percent(chances[f"prob_{side}"].values[place]))


def _station_blocks(chances: xr.Dataset, field: str, dates: list[str]) -> Iterator[str]:
    """The lines of one block for each category, with a row for each year."""
    names = ["_".join(str(name).split()) for name in chances[chances["lat"].dims[0]].values]
    lon = chances["lon"].values
    layout = f"cpt:nrow={len(dates)}, cpt:ncol={len(names)}, cpt:row=T, cpt:col=station"
    for category, side in enumerate(CATEGORIES, 1):
        yield _tags(field, category, layout)
        yield _row("", names)
        yield _row("cpt:X", np.where((lon < -180) | (lon > 360), lon % 360, lon))
        yield _row("cpt:Y", chances["lat"].values)
        yield from map(_row, dates, _percent(chances[f"prob_{side}"].transpose("year", ...).values))


def _tags(field: str, category: int, layout: str) -> str:
    return (
        f"cpt:field={field}, cpt:C={category}, cpt:clim_prob=0.333333333333, {layout}, "
        f"cpt:units=probability (%), cpt:missing={_MISSING}"
    )


def _percent(chances: np.ndarray) -> list[list[float]]:
    return np.nan_to_num(100 * chances.astype(float), nan=_MISSING).round(3).tolist()


def _row(label: object, values: Iterable[object]) -> str:
    return "\t".join(map(str, [label, *values]))
