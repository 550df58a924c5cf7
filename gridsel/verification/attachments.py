"""Putting one result's scores beside another result, where they belong together."""

import xarray as xr

from gridsel.errors import GridselError
from gridsel.inputs.grids import on_cells_of
from gridsel.results.migrations import upgraded
from gridsel.verification.references import have_same_values

_HEADLINE = ("msss", "rpss")
_ENDS = ("mean", "low", "high")
# The attributes in which a forecast and its skill must agree, and what to call each.
_SHARED = {
    "predictand": "predictand",
    "predictand_units": "units",
    "season": "season",
    "how": "way of making the season",
    "predictors": "predictors",
    "method": "method",
    "family": "family",
    "transform": "transform",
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
    honest = upgraded(honest)
    if honest.attrs["select_once"]:
        raise GridselError("with_price takes the scores of selecting in each fold, and then those of select_once.")
    claimed = {
        f"msss_once{end}": once[f"msss{end}"].assign_attrs(long_name="MSSS when selecting once")
        for end in ("", "_mean")
    }
    price = (once["msss"] - honest["msss"]).assign_attrs(
        long_name="MSSS when selecting once, less that when selecting in each fold", units="1"
    )
    return honest.assign(claimed | {"selection_price": price})


def with_trend_skill(skill: xr.Dataset, against_trend: xr.Dataset) -> xr.Dataset:
    """Scores, with the same hindcast's area means against a trend, as `msss_beyond_trend_mean` and so on."""
    added = {}
    for name in _HEADLINE:
        for end in _ENDS:
            value = against_trend[f"{name}_{end}"]
            meaning = f"{value.attrs['long_name']}, against a trend alone"
            added[f"{name}_beyond_trend_{end}"] = value.assign_attrs(long_name=meaning)
    return skill.assign(added)


def with_skill(forecast: xr.Dataset, skill: xr.Dataset) -> xr.Dataset:
    """A forecast with the MSSS and RPSS of its method's hindcasts, which its outlook map then shows.

    Parameters
    ----------
    forecast : xarray.Dataset
        The result of `forecast`.
    skill : xarray.Dataset
        The result of `score`, for the same predictand, predictors and method, in years before the forecast's. Give
        its hindcast the forecast's `base_period`; if that or the reference differs, the outlook says so.

    Returns
    -------
    xarray.Dataset
        The forecast, with the maps `msss` and `rpss`, their area means and their intervals.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> data = sst, {"trend": gridsel.Trend()}
    >>> skill = gridsel.score(gridsel.hindcast(*data, base_period=(1981, 2010)))
    >>> "rpss" in gridsel.with_skill(gridsel.forecast(*data, base_period=(1981, 2010)), skill)
    True
    """
    if "target" not in forecast.attrs or "stability" not in skill:
        raise GridselError("with_skill takes the result of gridsel.forecast, and then that of gridsel.score.")
    forecast, skill = upgraded(forecast), upgraded(skill)
    _refuse_other_settings(forecast, skill)
    maps = _on_forecast_cells(forecast, skill)
    added = {name: maps[name].variable for name in _HEADLINE}
    for name in _HEADLINE:
        for summary in (f"{name}{part}_{end}" for part in ("", "_beyond_trend") for end in _ENDS):
            if summary in skill:
                added[summary] = skill[summary].variable
    attrs = skill.attrs | forecast.attrs | {"skill_base_period": skill.attrs["base_period"]}
    return forecast.assign(added).assign_attrs(attrs)


def _refuse_other_settings(forecast: xr.Dataset, skill: xr.Dataset) -> None:
    for key, words in _SHARED.items():
        if skill.attrs[key] != forecast.attrs[key]:
            raise GridselError(
                "The skill is not of the forecast's own predictand, method, predictors and season: it has the "
                f"{words} '{skill.attrs[key]}', and the forecast '{forecast.attrs[key]}'."
            )
    # Results of format 1 do not record this.
    if len({result.attrs["timing"] for result in (skill, forecast) if "timing" in result.attrs}) > 1:
        raise GridselError(f"The skill's predictors are of other months than the forecast's:\n{skill.attrs['pairing']}")
    if skill.attrs["select_once"]:
        raise GridselError("The skill is of select_once, which sees the years that it predicts. No forecast has it.")
    year = forecast.attrs["year"]
    if skill.attrs["last_year"] >= year:
        raise GridselError(
            f"The skill is of years up to {skill.attrs['last_year']}, which a forecast of {year} could not have "
            f"known. Hindcast predictand.sel(year=slice({year - 1}))."
        )


def _on_forecast_cells(forecast: xr.Dataset, skill: xr.Dataset) -> xr.Dataset:
    """The skill's maps, once the observations that both results keep show that they are of one predictand."""
    cells = forecast["mean"]
    maps = skill[[name for name, values in skill.data_vars.items() if values.dims == skill["rpss"].dims]]
    if set(maps["rpss"].dims) != set(cells.dims):
        raise GridselError("The skill is of another predictand: its cells are not the forecast's.")
    try:
        maps = on_cells_of(maps, cells, None, "The skill").transpose(*cells.dims)
    except GridselError:
        raise GridselError("The skill is of another predictand: its cells are not the forecast's.") from None
    for end in ("first", "last"):
        name, year = f"{end}_observed", forecast.attrs[f"{end}_year"]
        is_comparable = name in forecast and name in maps and skill.attrs[f"{end}_year"] == year
        if is_comparable and not have_same_values(forecast[name].values, maps[name].values):
            raise GridselError(f"The skill is of another predictand: the two observed other values in {year}.")
    return maps
