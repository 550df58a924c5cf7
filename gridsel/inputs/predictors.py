"""Predictors that are more than a series of values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import xarray as xr


@dataclass(frozen=True)
class Trend:
    """A linear trend. Its value is the year, so its coefficient is the change in one year.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> maps = gridsel.select(sst, {"trend": gridsel.Trend()}, "aicc", coefficients="aicc")
    >>> round(float(maps.coef_trend.sel(lat=2.5, lon=142.5)), 3)
    0.005
    """


@dataclass(frozen=True)
class Product:
    """The product of two other predictors or, of one with itself, its square. No model holds it without its parts.

    Each part is first paired with the predictand, so they may be of different seasons. It is then measured from
    its mean in its first ten years, which a result's `pairing` gives. That changes no fit, but keeps the coefficients
    of the parts near their usual size.

    Parameters
    ----------
    first : str
        The name of a predictor of numbers, or of a `Trend`, that is listed before this one and is no product.
    second : str
        The name of another, or the same.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> nino = gridsel.seasonal(gridsel.open_index(gridsel.SAMPLE / "nino34.csv"), "ASO")
    >>> predictors = {"nino34": nino, "square": gridsel.Product("nino34", "nino34")}
    >>> sorted(gridsel.table(sst.sel(lat=2.5, lon=212.5), predictors)["terms"])
    ['climatology', 'nino34', 'nino34 + square']
    """

    first: str
    second: str


@dataclass(frozen=True)
class Concurrent:
    """Observations paired with the target season that they overlap, where the default is the one they precede.

    This suits diagnosis. No forecast could have known them, so the skill that they give is not forecast skill.

    Parameters
    ----------
    data : xarray.DataArray
        A series or a field from `seasonal`. The predictand itself is refused.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> winter = gridsel.seasonal(gridsel.open_index(gridsel.SAMPLE / "nino34.csv"), "DJF")
    >>> gridsel.select(sst, {"nino34": gridsel.Concurrent(winter)}).attrs["pairing"]
    'nino34: Dec 1962-Feb 1963 is paired, not as a forecast, with Nov 1962-Mar 1963'
    """

    data: xr.DataArray


@dataclass(frozen=True)
class ByLabel:
    """A predictor that is paired with the predictand by the labels of their years, and not by dates.

    gridsel cannot then tell whether it was observed before the target season. You vouch for that.

    Parameters
    ----------
    data : xarray.DataArray, pandas.Series or sequence
        Each value is labelled with the year of the season that it predicts. Without labels, it must have one value
        for each of the predictand's years. It may also be `EOFs`, `Screened` or `BestRegion`.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> autumn = gridsel.seasonal(gridsel.open_index(gridsel.SAMPLE / "nino34.csv"), "ASO").to_series()
    >>> autumn.index += 1  # ASO 1962 predicts the winter that is labelled 1963
    >>> gridsel.select(sst, {"nino34": gridsel.ByLabel(autumn)}).attrs["pairing"]
    'nino34: paired by year, without dates'
    """

    data: Any


@dataclass(frozen=True)
class EOFs:
    """The leading area-weighted principal components of a field, found anew from each fold's training years.

    Parameters
    ----------
    data : xarray.DataArray
        A field from `seasonal`, on any grid. Gridpoints with gaps are left out.
    modes : int, default 3
        How many components become candidates. They are named <name>_1, <name>_2 and so on.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> gridsel.select(sst, {"sst": gridsel.EOFs(sst, modes=2)}).attrs["predictors"]  # of the winter before
    '["sst_1", "sst_2"]'
    """

    data: xr.DataArray | Concurrent | ByLabel
    modes: int = 3


@dataclass(frozen=True)
class Screened:
    """At each cell, the series that correlate best with the predictand in each fold's training years.

    Parameters
    ----------
    data : xarray.DataArray or mapping
        The series to choose from: by name, or along the other dimensions of one DataArray.
    keep : int, default 1
        How many become candidates. If there are several, they are named <name>_1, <name>_2 and so on.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> index = gridsel.open_index(gridsel.SAMPLE / "nino34.csv")
    >>> months = {month: gridsel.seasonal(index, month) for month in ("Aug", "Sep", "Oct")}
    >>> int(gridsel.select(sst, {"best": gridsel.Screened(months)}, "bic").model_bic.sel(lat=2.5, lon=212.5))
    1
    """

    data: xr.DataArray | Concurrent | ByLabel | Mapping[str, Any]
    keep: int = 1


@dataclass(frozen=True)
class BestRegion:
    """At each cell, the region of a field best correlated with the predictand in each fold's training years.

    The predictor is the area-weighted mean of the field's standardised anomalies in that region.

    Parameters
    ----------
    data : xarray.DataArray
        A field from `seasonal`, on any grid.
    within : float, default 0.8
        The region is where the correlation is at least this share of its peak, with the same sign.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> gridsel.select(sst, {"sst": gridsel.BestRegion(sst)}).attrs["pairing"]
    'sst: the best region of 450 series; Nov 1962-Mar 1963 predicts Nov 1963-Mar 1964'
    """

    data: xr.DataArray | Concurrent | ByLabel
    within: float = 0.8


@dataclass(frozen=True)
class MultiModel:
    """The ensemble means of several forecast systems, as one predictor.

    The default forecast uses the systems' large-scale patterns, and their mean value at each cell. That value never
    counts with a reversed sign, though a pattern may. Methods that select or average subsets see only the local
    value. A system that lacks some year is left out of it.

    Parameters
    ----------
    systems : mapping of str to xarray.DataArray
        Each system's forecasts of the target season, from `seasonal`. They may differ in grid, domain, units and
        years, and need no regridding. Each is paired with the season that it is valid for.

    Examples
    --------
    >>> import numpy as np
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> errors = np.random.default_rng(0).normal(size=(2, *sst.shape))  # which make two imitations of a model
    >>> models = gridsel.MultiModel({"fine": sst + errors[0], "coarse": (sst + errors[1])[:, ::2, ::2]})
    >>> outlook = gridsel.forecast(sst, {"models": models}, 2011)
    >>> bool(outlook.system_contribution_coarse.sel(lat=2.5, lon=212.5) < 0)
    True
    """

    systems: Mapping[str, Any]


@dataclass(frozen=True)
class Pattern:
    """A whole observed field, such as July's sea surface temperature, whose large-scale patterns are the predictor.

    The default forecast weighs all its leading patterns at once, as it does a forecast system's. Methods that select
    or average subsets see only its leading EOF.

    Parameters
    ----------
    data : xarray.DataArray
        A field from `seasonal`, on any grid. Gridpoints with gaps are left out.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> gridsel.hindcast(sst, {"last_winter": gridsel.Pattern(sst)}).attrs["pairing"]
    'last_winter: the patterns of 450 series; Nov 1962-Mar 1963 predicts Nov 1963-Mar 1964'
    """

    data: xr.DataArray | Concurrent | ByLabel
