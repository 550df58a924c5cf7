"""Which cells an outlook colours. The map and its verification both follow this."""

from enum import IntEnum

import numpy as np
import xarray as xr

from gridsel.results.models import CATEGORIES
from gridsel.results.status import Status

LEAST_PROBABILITY = 0.4


class Shading(IntEnum):
    COLOURED = 0
    NO_SIGNAL = 1
    NO_SKILL = 2
    DRY = 3
    NO_DATA = 4


def probabilities(forecast: xr.Dataset) -> np.ndarray:
    """(category, *cells)."""
    return np.stack([forecast[f"prob_{side}"].values for side in CATEGORIES])


def shading(forecast: xr.Dataset) -> np.ndarray:
    """Each cell's `Shading`. Skill counts only where the forecast carries it."""
    chances = probabilities(forecast)
    below, above = forecast["climate_below"].values, forecast["climate_above"].values
    gains = chances - np.stack([below, 1 - below - above, above])
    likeliest = np.nan_to_num(chances).argmax(axis=0)
    top = chances.max(axis=0)
    gain = np.take_along_axis(gains, likeliest[None], 0)[0]
    # Ties can give a category 40% in any year, so it must gain on climatology as much as 40% does on a third.
    has_signal = (top >= LEAST_PROBABILITY) & (gain >= LEAST_PROBABILITY - 1 / 3 - 1e-12)
    has_skill = forecast["rpss"].values > 0 if "rpss" in forecast else np.True_
    status = forecast["status"].values
    is_dry = np.isin(status, [Status.DRY, Status.ALL_ZERO])
    if forecast.attrs["is_rainfall"]:
        is_dry |= status == Status.CONSTANT
    return np.select(
        [is_dry, np.isnan(top), ~has_skill, ~has_signal],
        [Shading.DRY, Shading.NO_DATA, Shading.NO_SKILL, Shading.NO_SIGNAL],
        Shading.COLOURED,
    )
