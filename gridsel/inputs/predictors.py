"""Predictors that are more than a series of values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import xarray as xr


@dataclass(frozen=True)
class Trend:
    """A linear trend. Its value is the year, so its coefficient is the change in one year."""


@dataclass(frozen=True)
class Concurrent:
    """Observations paired with the target season that they overlap, where the default is the one they precede.

    This suits diagnosis. No forecast could have known them, so the skill that they give is not forecast skill.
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

    They are `modes` candidates, named <name>_1, <name>_2 and so on.
    """

    data: xr.DataArray | Concurrent | ByLabel
    modes: int = 3


@dataclass(frozen=True)
class Screened:
    """At each cell, the `keep` series best correlated with the predictand in each fold's training years.

    `data` is a mapping of series, or a DataArray whose other dimensions list the candidates. Those kept are
    named <name>_1, <name>_2 and so on.
    """

    data: xr.DataArray | Concurrent | ByLabel | Mapping[str, Any]
    keep: int = 1


@dataclass(frozen=True)
class BestRegion:
    """At each cell, the region of a field best correlated with the predictand in each fold's training years.

    The region is where the correlation is at least `within` times its peak, with the same sign. The predictor is
    the area-weighted mean of the field's standardised anomalies there.
    """

    data: xr.DataArray | Concurrent | ByLabel
    within: float = 0.8
