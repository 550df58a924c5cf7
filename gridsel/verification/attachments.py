"""Putting one result's scores beside another result, where they belong together."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.forecasting.methods.pooled.bands import Net
from gridsel.inputs.grids import on_cells_of
from gridsel.results.kinds import Kind
from gridsel.results.migrations import upgraded
from gridsel.results.record import Record
from gridsel.results.schema import Schema
from gridsel.results.variables import HEADLINE_SCORES, SUMMARIES
from gridsel.results.verdicts import greyed, with_outlook
from gridsel.sites import Sites
from gridsel.verification.references import have_same_values

# The scores that have area means to put beside a forecast.
_SUMMARISED = (*HEADLINE_SCORES, *(f"{name}_beyond_trend" for name in HEADLINE_SCORES))
# The fields of the record in which a forecast and its skill must agree, and what to call each.
_SHARED = {
    "predictand": "predictand",
    "predictand_units": "units",
    "season": "season",
    "how": "way of making the season",
    "predictors": "predictors",
    "systems": "systems",
    "method": "method",
    "family": "family",
    "transform_setting": "transform",
}


def with_price(honest: xr.Dataset, once: xr.Dataset) -> xr.Dataset:
    """Scores, with the MSSS that selecting once would have claimed, and by how much that is more.

    Parameters
    ----------
    honest : xarray.Dataset
        The scores of a hindcast that selects in each fold.
    once : xarray.Dataset
        Those of the same hindcast with `select_once=True`.

    Returns
    -------
    xarray.Dataset
        `honest`, with `msss_once`, `msss_once_mean` and `selection_price`.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> data = sst, {"trend": gridsel.Trend()}, "aicc"
    >>> once = gridsel.score(gridsel.hindcast(*data, select_once=True))
    >>> bool(gridsel.with_price(gridsel.score(gridsel.hindcast(*data)), once).selection_price.mean() > 0)
    True
    """
    refusal = "with_price takes the scores of selecting in each fold, and then those of select_once."
    record = Record.of(honest, Kind.SKILL, refusal)
    if record.select_once:
        raise GridselError(refusal)
    price = {
        "msss_once": once["msss"],
        "msss_once_mean": once["msss_mean"],
        "selection_price": once["msss"] - honest["msss"],
    }
    return _with_variables(honest, record, price)


def with_trend_skill(skill: xr.Dataset, against_trend: xr.Dataset) -> xr.Dataset:
    """Scores, with the same hindcast's area means against a trend, as `msss_beyond_trend_mean` and so on."""
    added = {}
    for name in HEADLINE_SCORES:
        for summary in SUMMARIES:
            added[f"{name}_beyond_trend_{summary}"] = against_trend[f"{name}_{summary}"]
    return _with_variables(skill, Record.of(skill), added)


def _with_variables(result: xr.Dataset, record: Record, added: Mapping[str, Any]) -> xr.Dataset:
    described = Schema.of(record).describe(xr.Dataset(added))
    return record.attach(upgraded(result).assign(described.data_vars))


def with_skill(forecast: xr.Dataset, skill: xr.Dataset, *, mask: bool = True) -> xr.Dataset:
    """A forecast with the MSSS and RPSS of its method's hindcasts, which its outlook map then shows.

    Parameters
    ----------
    forecast : xarray.Dataset
        The result of `forecast`.
    skill : xarray.Dataset
        The result of `score`, for the same predictand, predictors and method, in years before the forecast's. Give
        its hindcast the forecast's `base_period`; if that or the reference differs, the outlook says so.
    mask : bool, default True
        Whether the outlook is grey where there is no skill.

    Returns
    -------
    xarray.Dataset
        The forecast, with the maps `msss` and `rpss`, their area means and their intervals. The map
        `rpss_nearby` judges each cell with its neighbours. Where it is not positive, `outlook` is -1.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> data = sst, {"trend": gridsel.Trend()}
    >>> skill = gridsel.score(gridsel.hindcast(*data, base_period=(1981, 2010)))
    >>> "rpss" in gridsel.with_skill(gridsel.forecast(*data, base_period=(1981, 2010)), skill)
    True
    """
    refusal = "with_skill takes the result of gridsel.forecast, and then that of gridsel.score."
    of_forecast = Record.of(forecast, Kind.FORECAST, refusal)
    of_skill = Record.of(skill, Kind.SKILL, refusal)
    _refuse_other_settings(of_forecast, of_skill)
    maps = _on_forecast_cells(forecast, skill)
    _refuse_other_observations(forecast, "first_observed", of_forecast.first_year, maps, of_skill.first_year)
    _refuse_other_observations(forecast, "last_observed", of_forecast.last_year, maps, of_skill.last_year)

    added = {name: maps[name].variable for name in HEADLINE_SCORES}
    added["rpss_nearby"] = _nearby(maps["rpss"], forecast["mean"]).variable
    summaries = [f"{name}_{summary}" for name in _SUMMARISED for summary in SUMMARIES]
    added |= {name: skill[name].variable for name in summaries if name in skill}
    record = replace(
        of_forecast,
        scheme=of_skill.scheme,
        leave_out=of_skill.leave_out,
        initial_years=of_skill.initial_years,
        select_once=of_skill.select_once,
        reference=of_skill.reference,
        skill_base_period=of_skill.base_period,
    )
    # Any skill that the forecast had before must not stay beside the new.
    with_scores = _with_variables(forecast.drop_vars(summaries, errors="ignore"), record, added)
    issued = with_outlook(with_scores, record.is_amount)
    return greyed(issued, issued["rpss_nearby"] > 0) if mask else issued


def _nearby(score: xr.DataArray, cells: xr.DataArray) -> xr.DataArray:
    """Halfway between a score's mean over the region about each cell and its mean over the map.

    A cell's own score is mostly chance. It tells less of that cell's next years than this does.
    `cells` is a map of the forecast, which gives the positions and says which cells are empty.
    """
    values = score.values.ravel()
    scored = np.flatnonzero(np.isfinite(values))
    if not len(scored):
        return score
    sites = Sites.of(cells)
    net = Net.over(sites.at(scored))
    bands = net.split(values[None, scored], sites.at(scored))
    shares = (1, 0.5, 0)  # of the map's mean, the regions' departures from it, and the districts' from those
    nearby = net.at_cells(net.joined([share * band for share, band in zip(shares, bands, strict=False)]), sites)
    return cells.copy(data=np.broadcast_to(nearby[0], values.shape).reshape(cells.shape)).where(cells.notnull())


def _refuse_other_settings(forecast: Record, skill: Record) -> None:
    for field, words in _SHARED.items():
        of_skill = getattr(skill, field)
        of_forecast = getattr(forecast, field)
        if of_skill != of_forecast:
            raise GridselError(
                "The skill is not of the forecast's own predictand, method, predictors and season: it has the "
                f"{words} '{_in_words(of_skill)}', and the forecast '{_in_words(of_forecast)}'."
            )
    if _structure(skill) != _structure(forecast):
        raise GridselError("The skill is not of the forecast's own method: they differ in errors, apart or requires.")
    # Results of format 1 do not record the timing.
    if skill.timing and forecast.timing and skill.timing != forecast.timing:
        raise GridselError(f"The skill's predictors are of other months than the forecast's:\n{skill.pairing}")
    if skill.select_once:
        raise GridselError("The skill is of select_once, which sees the years that it predicts. No forecast has it.")
    assert forecast.year is not None
    if skill.last_year >= forecast.year:
        raise GridselError(
            f"The skill is of years up to {skill.last_year}, which a forecast of {forecast.year} could not have "
            f"known. Hindcast predictand.sel(year=slice({forecast.year - 1}))."
        )


def _structure(record: Record) -> tuple[Any, ...]:
    """The errors and the rules, in whatever order those were given."""
    settings = record.selection
    apart = {frozenset(pair) for group in settings.apart or () for pair in combinations(group, 2)}
    requires = {(name, other) for name, needed in (settings.requires or {}).items() for other in needed}
    return settings.errors, apart, requires


def _in_words(value: str | tuple[str, ...]) -> str:
    return value if isinstance(value, str) else ", ".join(value)


def _on_forecast_cells(forecast: xr.Dataset, skill: xr.Dataset) -> xr.Dataset:
    """The skill's maps, in the order of the forecast's cells."""
    refusal = GridselError("The skill is of another predictand: its cells are not the forecast's.")
    cells = forecast["mean"]
    maps = skill[[name for name, values in skill.data_vars.items() if values.dims == skill["rpss"].dims]]
    if set(maps["rpss"].dims) != set(cells.dims):
        raise refusal
    try:
        return on_cells_of(maps, cells, None, "The skill").transpose(*cells.dims)
    except GridselError:
        raise refusal from None


def _refuse_other_observations(forecast: xr.Dataset, name: str, year: int, skill: xr.Dataset, skill_year: int) -> None:
    """Both results keep a year of observations under this name. If it is the same year, they must be the same."""
    is_comparable = year == skill_year and name in forecast and name in skill
    if is_comparable and not have_same_values(forecast[name].values, skill[name].values):
        raise GridselError(f"The skill is of another predictand: the two observed other values in {year}.")
