"""Which cells an outlook colours. The map and its verification both follow this."""

from enum import IntEnum

import numpy as np
import xarray as xr

from gridsel.results.record import Record
from gridsel.results.status import Status
from gridsel.results.variables import CATEGORIES

LEAST_PROBABILITY = 0.4


class Shading(IntEnum):
    COLOURED = 0
    NO_SIGNAL = 1
    NO_SKILL = 2
    DRY = 3
    NO_DATA = 4


def probabilities(forecast: xr.Dataset) -> np.ndarray:
    """The probabilities of the three terciles, as (category, *cells)."""
    return np.stack([forecast[f"prob_{side}"].values for side in CATEGORIES])


def whole_percents(chances: np.ndarray) -> np.ndarray:
    """Probabilities (category, cell) as whole percents that sum to 100. The largest remainders are rounded up."""
    percents = np.round(100 * chances, 6)
    rounded_down = np.floor(percents)
    lacking = 100 - rounded_down.sum(axis=0)
    # Of equal remainders the middle category's goes first, so that no signal reads 33, 34, 33.
    remainders = percents - rounded_down + np.array([0, 1e-7, 0])[:, None]
    ranks = np.argsort(np.argsort(-remainders, axis=0, kind="stable"), axis=0)
    return np.where(ranks < lacking, rounded_down + 1, rounded_down)


def climate_probabilities(forecast: xr.Dataset) -> np.ndarray:
    """The same for climatology."""
    below = forecast["climate_below"].values
    above = forecast["climate_above"].values
    return np.stack([below, 1 - below - above, above])


def shading(forecast: xr.Dataset) -> np.ndarray:
    """Each cell's `Shading`. Skill counts only where the forecast carries it."""
    chances = probabilities(forecast)
    gains = chances - climate_probabilities(forecast)
    likeliest = np.nan_to_num(chances).argmax(axis=0)
    top_chance = chances.max(axis=0)
    top_gain = np.take_along_axis(gains, likeliest[None], axis=0)[0]
    # Ties can give a category 40% in any year, so it must gain on climatology as much as 40% does on a third.
    least_gain = LEAST_PROBABILITY - 1 / 3 - 1e-12
    has_signal = (top_chance >= LEAST_PROBABILITY) & (top_gain >= least_gain)
    status = forecast["status"].values
    is_dry = np.isin(status, [Status.DRY, Status.ALL_ZERO])
    if Record.of(forecast).is_rainfall:
        is_dry |= status == Status.CONSTANT

    # Each reason overrides those before it.
    shades = np.where(has_signal, Shading.COLOURED, Shading.NO_SIGNAL)
    if "rpss" in forecast:
        shades = np.where(forecast["rpss"].values > 0, shades, Shading.NO_SKILL)
    shades = np.where(np.isnan(top_chance), Shading.NO_DATA, shades)
    return np.where(is_dry, Shading.DRY, shades)
