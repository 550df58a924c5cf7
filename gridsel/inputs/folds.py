"""Which years each forecast or hindcast may see."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from gridsel.errors import GridselError, whole_number
from gridsel.inputs.issues import unfinished_years
from gridsel.inputs.pairing import Paired
from gridsel.inputs.timeline import season_months
from gridsel.settings import FoldSettings

# By default, no cell is fitted to fewer years than this.
_FEWEST_BY_DEFAULT = 10
# Nothing at all is learnt from fewer years than this.
FEWEST_YEARS = 3


@dataclass(frozen=True)
class Fold:
    """One year to predict. The boolean arrays run along the years of the pairing."""

    target: int  # its place among those years
    year: int
    is_training: np.ndarray
    min_years: int  # the fewest complete training years that a cell needs
    is_base: np.ndarray | None = None  # the years of a base period that it may see


def default_min_years(years: int) -> int:
    """70% of the years, and at least ten."""
    return max(_FEWEST_BY_DEFAULT, ceil(7 * years / 10))


def base_years(years: np.ndarray, base_period: tuple[int, int] | None, known: np.ndarray) -> np.ndarray | None:
    """Marks the base period, if there is one, among `years`. It must lie within the `known` ones."""
    if base_period is None:
        return None
    if np.shape(base_period) != (2,):
        raise GridselError(f"base_period must be a first and a last year, not {base_period!r}.")
    first, last = (whole_number("base_period", year, 0) for year in base_period)
    is_base = (years >= first) & (years <= last)
    if first < known[0] or last > known[-1] or is_base.sum() < FEWEST_YEARS:
        raise GridselError(
            f"base_period is {first}-{last}, but it must be three or more of the predictand's years, and before "
            f"any forecast: {known[0]}-{known[-1]}."
        )
    return is_base


def forecast_fold(paired: Paired, min_years: int | None, base_period: tuple[int, int] | None) -> Fold:
    """The fold that predicts the last year from all those before it."""
    years = paired.years
    is_training = paired.is_in_period & (years < years[-1])
    training_count = int(is_training.sum())
    if training_count < FEWEST_YEARS:
        raise GridselError(f"Only {training_count} years before {years[-1]} have every predictor.")
    needed = min_years or default_min_years(training_count)
    return Fold(len(years) - 1, int(years[-1]), is_training, needed, base_years(years, base_period, years[:-1]))


def hindcast_folds(
    paired: Paired, settings: FoldSettings, min_years: int | None, is_base: np.ndarray | None
) -> list[Fold]:
    """A fold for each year of the period that can be hindcast. `is_base` marks the years of a base period."""
    period = np.flatnonzero(paired.is_in_period)
    if settings.scheme == "cv" and settings.leave_out > max(len(period) / 2, FoldSettings.leave_out):
        raise GridselError(
            f"leave_out is {settings.leave_out}, which is more than half of the period's {len(period)} years."
        )
    targets = period[settings.initial_years :] if settings.scheme == "past" else period
    last_tainted = _last_tainted_years(paired)
    unfinished = unfinished_years(paired.predictand)
    folds = []
    for target in targets[paired.is_complete[targets]]:
        year = int(paired.years[target])
        is_visible = paired.years < year - unfinished
        if settings.scheme == "cv":
            half = settings.leave_out // 2
            is_visible = (is_visible & (paired.years < year - half)) | (
                paired.years > max(year + half, last_tainted[target])
            )
        is_training = is_visible & paired.is_in_period
        if is_training.sum() < FEWEST_YEARS or not _sees_enough(is_visible, is_base):
            continue
        needed = _years_needed(settings.scheme, min_years, int(is_training.sum()), len(period))
        visible_base = None if is_base is None else is_base & is_visible
        folds.append(Fold(int(target), year, is_training, needed, visible_base))
    if not folds:
        raise GridselError(_why_no_folds(paired, settings, is_base is not None))
    return folds


def _why_no_folds(paired: Paired, settings: FoldSettings, has_base: bool) -> str:
    if settings.scheme == "past":
        setting = f"initial_years is {settings.initial_years}"
    else:
        setting = f"leave_out is {settings.leave_out}"
    message = f"No year is left to hindcast: {paired.is_complete.sum()} have every predictor, and {setting}."
    if has_base:
        message += " Each must also see ten years of base_period, or half of them."
    return message


def _sees_enough(is_visible: np.ndarray, is_base: np.ndarray | None) -> bool:
    """Whether a fold sees ten years of the base period, or half of them."""
    if is_base is None:
        return True
    needed = np.clip(is_base.sum() / 2, FEWEST_YEARS, _FEWEST_BY_DEFAULT)
    return bool((is_base & is_visible).sum() >= needed)


def _years_needed(scheme: str, min_years: int | None, training_years: int, period_years: int) -> int:
    """The fewest complete years that a cell needs in one fold."""
    if min_years is None:
        needed = default_min_years(training_years)
        # A period that is too short to select from is too short to hindcast.
        return min(needed, training_years) if period_years >= _FEWEST_BY_DEFAULT else needed
    if scheme == "past":
        needed = min(min_years, default_min_years(training_years))
    else:
        left_out = period_years - training_years
        needed = max(min_years - left_out, min(min_years, _FEWEST_BY_DEFAULT))
    return min(needed, training_years)


def _last_tainted_years(paired: Paired) -> np.ndarray:
    """For each target, the last year whose predictors were observed during its season, as persistence may be.

    Training on that year would show the fit the very observation that it is to predict.
    """
    last_tainted = paired.years.copy()
    season = season_months(paired.predictand)
    if season is None:
        return last_tainted
    for column in paired.columns.values():
        observed = column.observed_months
        if observed is None:
            continue
        for target in range(len(paired.years)):
            overlaps = (observed.first <= season.last[target]) & (observed.last >= season.first[target])
            last_tainted[target] = paired.years[overlaps].max(initial=last_tainted[target])
    return last_tainted
