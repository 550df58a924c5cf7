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
