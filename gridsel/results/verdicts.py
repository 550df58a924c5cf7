"""What is issued at each cell. It is decided here, once, and all that shows a forecast reads its variable `outlook`."""

from enum import IntEnum

import numpy as np
import xarray as xr

from gridsel.results.status import Status
from gridsel.results.variables import CATEGORIES, VERDICT

# Whole percents. A tercile is favoured from this chance on, which is 7 more than a third.
_LEAST_PERCENT = 40
_LEAST_GAIN = 7


class Verdict(IntEnum):
    """A cell without a forecast has NaN."""

    TOO_DRY = -2
    NO_SKILL = -1
    NO_SIGNAL = 0
    BELOW = 1
    NORMAL = 2
    ABOVE = 3


FAVOURING = (Verdict.BELOW, Verdict.NORMAL, Verdict.ABOVE)
_REMARKS = {Verdict.TOO_DRY: "too dry", Verdict.NO_SKILL: "no skill", Verdict.NO_SIGNAL: "no signal"}
_ATTRS = {
    "long_name": VERDICT.long_name,
    "flag_values": np.array(list(Verdict), float),
    "flag_meanings": " ".join(verdict.name.lower() for verdict in Verdict),
}


def probabilities(forecast: xr.Dataset) -> np.ndarray:
    """The probabilities of the three terciles, as (category, *cells)."""
    return np.stack([forecast[f"prob_{side}"].values for side in CATEGORIES])


def climate_probabilities(forecast: xr.Dataset) -> np.ndarray:
    """The same for climatology."""
    below = forecast["climate_below"].values
    above = forecast["climate_above"].values
    return np.stack([below, 1 - below - above, above])


def whole_percents(chances: np.ndarray) -> np.ndarray:
    """Probabilities (category, *cells) as whole percents that sum to 100. The largest remainders are rounded up."""
    percents = np.round(100 * chances, 6)
    rounded_down = np.floor(percents)
    lacking = 100 - rounded_down.sum(axis=0)
    remainders = percents - rounded_down
    # Of equal remainders the middle category's goes first, so that no signal reads 33, 34, 33.
    remainders[1] += 1e-7
    ranks = np.argsort(np.argsort(-remainders, axis=0, kind="stable"), axis=0)
    return np.where(ranks < lacking, rounded_down + 1, rounded_down)


def printed_percents(forecast: xr.Dataset) -> np.ndarray:
    """The chances (category, *cells) as every output prints them."""
    return whole_percents(probabilities(forecast))


def with_outlook(forecast: xr.Dataset, is_amount: bool) -> xr.Dataset:
    """The forecast with its variable `outlook`, whatever its skill."""
    chances = [forecast[f"prob_{side}"] for side in CATEGORIES]
    usual_normal = 1 - forecast["climate_below"] - forecast["climate_above"]
    outlook = xr.apply_ufunc(_favoured, *chances, usual_normal, dask="parallelized", output_dtypes=[float])
    outlook = outlook.where(forecast["prob_below"].notnull())
    dry = [Status.DRY, Status.ALL_ZERO, Status.CONSTANT] if is_amount else [Status.DRY, Status.ALL_ZERO]
    outlook = outlook.where(~forecast["status"].isin(dry), Verdict.TOO_DRY)
    return with_verdicts(forecast, outlook)


def greyed(forecast: xr.Dataset, has_skill: xr.DataArray) -> xr.Dataset:
    """The forecast, whose outlook favours nothing at the cells without skill."""
    outlook = forecast["outlook"]
    stays = has_skill | outlook.isnull() | (outlook == Verdict.TOO_DRY)
    return with_verdicts(forecast, outlook.where(stays, Verdict.NO_SKILL))


def with_verdicts(result: xr.Dataset, outlook: xr.DataArray) -> xr.Dataset:
    return result.assign(outlook=(outlook.dims, outlook.data, _ATTRS))


def _favoured(below: np.ndarray, normal: np.ndarray, above: np.ndarray, usual_normal: np.ndarray) -> np.ndarray:
    """The verdict of the printed percents. An outer tercile wins a tie with the middle one."""
    below, normal, above = whole_percents(np.stack([below, normal, above]))
    outer = np.maximum(below, above)
    # Tied values can give the middle category 40% in any year, so it must also gain on climatology.
    normal_needs = np.maximum(np.round(100 * usual_normal) + _LEAST_GAIN, _LEAST_PERCENT)
    verdicts = np.select(
        [
            (normal >= normal_needs) & (normal > outer),
            (below >= _LEAST_PERCENT) & (below > above),
            (above >= _LEAST_PERCENT) & (above > below),
        ],
        [Verdict.NORMAL, Verdict.BELOW, Verdict.ABOVE],
        default=Verdict.NO_SIGNAL,
    )
    return verdicts.astype(float)


def remark(verdict: float) -> str:
    """Why a cell is grey, or nothing if a tercile is favoured."""
    return "no forecast" if np.isnan(verdict) else _REMARKS.get(Verdict(int(verdict)), "")


def favoured_place(verdict: float) -> int | None:
    """The favoured tercile's place among the three, if there is one."""
    return FAVOURING.index(verdict) if verdict in FAVOURING else None
