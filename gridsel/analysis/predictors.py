"""Predictors that are more than a series of values."""

from dataclasses import dataclass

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
