"""Whether the predictors of a forecast's year are there, and within the range that it was trained on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.inputs.columns import Column
from gridsel.inputs.folds import Fold
from gridsel.inputs.pairing import Paired
from gridsel.inputs.quantities import is_date
from gridsel.inputs.timeline import origin, season_months
from gridsel.inputs.whole_fields import FoldFields, SystemsLearner
from gridsel.results.cautions import Caution, Concern
from gridsel.tiles import is_lazy

# No real anomaly is this many times as far outside the training range as that range is wide. One dry cell's range
# says less than a whole field's.
_PLACEHOLDER = 5
_PLACEHOLDER_AT_A_CELL = 20
# A whole field that is this many times as far from its normal as it ever was in training is no forecast.
_UNLIKE_ANY_YEAR = 3


class _Range(NamedTuple):
    """Of some values. If there are none, `least` is above `greatest`."""

    least: Any
    greatest: Any

    @classmethod
    def of_all(cls, values: Any) -> "_Range":
        """Over every year and cell. For lazy values, both ends are lazy."""
        is_gap = np.isnan(values)
        return cls(np.where(is_gap, np.inf, values).min(), np.where(is_gap, -np.inf, values).max())

    @classmethod
    def of_training(cls, column: np.ndarray) -> "_Range":
        """At each cell, over every year but the last."""
        training = column[:-1].astype(float)
        return cls(np.fmin.reduce(training, initial=np.inf), np.fmax.reduce(training, initial=-np.inf))

    def is_far_from(self, value: Any, times: float) -> Any:
        width = self.greatest - self.least
        distance = np.maximum(self.least - value, value - self.greatest)
        return (distance > times * width) & (width > 0)


def refuse_missing_predictors(paired: Paired) -> None:
    """Refuses a predictor whose record does not reach the last year."""
    for name, column in paired.columns.items():
        if isinstance(column.learner, SystemsLearner) and not column.is_covered[-1]:
            raise GridselError(
                f"No system of {name} has a forecast for {paired.years[-1]}. Add their forecast files, or set the year."
            )
        if not column.is_covered[-1] or (column.learner and np.isnan(column.values.data[-1])):
            raise GridselError(_missing_message(name, column, int(paired.years[-1])))


def refuse_wrapped_dates(predictand: xr.DataArray) -> None:
    """Refuses days of the year that lie on both sides of the new year, whose mean would fall in the wrong season."""
    if not is_date(predictand):
        return
    dim = predictand.dims[0]
    is_day_of_year = ((predictand >= 1) & (predictand <= 366) | predictand.isnull()).all([dim])
    has_both_ends = (predictand < 90).any([dim]) & (predictand > 275).any([dim])
    has_middle = ((predictand > 120) & (predictand < 245)).any([dim])
    if (is_day_of_year & has_both_ends & ~has_middle).any():
        raise GridselError(
            f"{origin(predictand)} holds days of the year on both sides of the new year, where 365 is followed by 1. "
            "Count the days from a fixed date, such as 1 July."
        )


def systems_left_out(paired: Paired, fold: Fold) -> dict[str, Caution]:
    """The systems that cannot serve the fold, each with a caution that says why. At least one must be able to."""
    training_rows = np.flatnonzero(fold.is_training & paired.is_complete)
    rows = np.append(training_rows, fold.target)
    dates = season_months(paired.predictand)
    target = dates.words(fold.target) if dates else fold.year
    left_out = {}
    for system in paired.systems:
        years = system.is_present[training_rows].sum()
        if not years:
            raise GridselError(f"System {system.name} has no hindcast of any training year. Check its files.")
        if not system.is_present[fold.target]:
            left_out[system.name] = f"{system.name} has no forecast for {target}, and is left out"
        elif not system.serves(rows, len(training_rows)):
            left_out[system.name] = f"{system.name} has hindcasts of only {years} training years, and is left out"
    if left_out and len(left_out) == len(paired.systems):
        raise GridselError(f"No system can forecast {target}: {'; '.join(left_out.values())}.")
    return {name: Caution(Concern.LEFT_OUT, name, sentence) for name, sentence in left_out.items()}


def check_ranges(paired: Paired, fold: Fold) -> list[Caution]:
    """Refuses a predictor that is blank, or holds a placeholder, in the fold's year. Lazy fields are not read.

    Returns a caution for each shared one, and each system, that is outside its training range.
    """
    warnings: dict[str, str] = {}
    for name, column in paired.columns.items():
        if column.levels:
            warnings |= _unseen_level(name, column, fold, paired.is_complete)
        for label, values in _values_to_check(name, column).items():
            warning = _check_range(label, fold.year, _missing_message(name, column, fold.year), *_ranges(values, fold))
            if warning and values.ndim == 1:
                warnings[label] = warning
    warnings |= _unusual_systems(paired, fold)
    return [Caution(Concern.BEYOND_RANGE, name, sentence) for name, sentence in warnings.items()]


def _unseen_level(name: str, column: Column, fold: Fold, is_complete: np.ndarray) -> dict[str, str]:
    codes = column.values.values
    if np.isnan(codes[fold.target]):
        raise GridselError(_missing_message(name, column, fold.year))
    if codes[fold.target] in codes[fold.is_training & is_complete]:
        return {}
    level = column.levels[int(codes[fold.target])]
    return {name: f"{name} is '{level}' for {fold.year}, as it was in no training year, so there is no forecast"}


def _unusual_systems(paired: Paired, fold: Fold) -> dict[str, str]:
    """A warning for each system whose whole field is further from its normal than in any training year."""
    rows = np.append(np.flatnonzero(fold.is_training), fold.target)
    warnings = {}
    for learner in paired.learners.values():
        if not isinstance(learner, SystemsLearner):
            continue
        for field in FoldFields(learner, rows, len(rows) - 1).fields():
            # A median, since a gridpoint that is nearly always dry may have any anomaly at all.
            distances = np.median(np.abs(field.standard), axis=1)
            furthest = distances[:-1].max()
            if not 0 < furthest < distances[-1]:
                continue
            times = distances[-1] / furthest
            warning = f"{field.name} is {times:.1f} times as far from its normal in {fold.year} as in any training year"
            if times > _UNLIKE_ANY_YEAR:
                raise GridselError(f"System {warning}. Check that its forecast has the units of its hindcasts.")
            warnings[field.name] = warning
    return warnings


def _values_to_check(name: str, column: Column) -> dict[str, np.ndarray]:
    """What a predictor is made from, by the name to give in a message. Systems have their own units and ranges."""
    learner = column.learner
    if isinstance(learner, SystemsLearner):
        return {f"{name}.{system.name}": learner.values[:, system.columns] for system in learner.sources}
    if learner:
        return {name: learner.values}
    if column.is_trend or column.levels or is_lazy(column.values):
        return {}
    return {name: column.values.data}


def after_lazy_checks(paired: Paired, fold: Fold, context: Any) -> Any:
    """The context of a forecast's tiles, made to wait until the lazy fields have passed those same checks."""
    lazy_columns = {name: column for name, column in paired.columns.items() if is_lazy(column.values)}
    if not lazy_columns:
        return context
    import dask

    checks = []
    for name, column in lazy_columns.items():
        if_missing = _missing_message(name, column, fold.year)
        checks.append(dask.delayed(_check_range)(name, fold.year, if_missing, *_ranges(column.values.data, fold)))
    return dask.delayed(_first)(dask.delayed(context, traverse=False), checks)


def _ranges(values: Any, fold: Fold) -> tuple[_Range, _Range]:
    """Those of the training years and of the target year."""
    return _Range.of_all(values[fold.is_training]), _Range.of_all(values[fold.target])


def _first(context: Any, passed_checks: list[Any]) -> Any:
    return context


def _missing_message(name: str, column: Column, year: int) -> str:
    months = column.observed_months
    when = f" ({months.words(-1)})" if months else ""
    return (
        f"Predictor {name} has no value{when} for the forecast of {year}: it is missing or not yet "
        "published. Update its file, give it an earlier season, or leave it out."
    )


def _check_range(name: str, year: int, if_missing: str, training: _Range, target: _Range) -> str | None:
    """A warning, if the target year reaches outside the training range."""
    if target.least > target.greatest:
        raise GridselError(if_missing)
    if training.least > training.greatest:
        return None
    below = training.least - target.least
    above = target.greatest - training.greatest
    if below <= 0 and above <= 0:
        return None
    furthest = target.least if below >= above else target.greatest
    least, greatest = f"{training.least:.4g}", f"{training.greatest:.4g}"
    outside = "just outside" if f"{furthest:.4g}" in (least, greatest) else "outside"
    warning = f"{name} is {furthest:.4g} for {year}, {outside} its training range of {least} to {greatest}"
    if training.is_far_from(furthest, _PLACEHOLDER):
        raise GridselError(f"Predictor {warning}, so far that it must be a placeholder. Set missing for its file.")
    return warning


def without_placeholders(columns: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The predictors of some cells, where a local one's last value is missing if it is wild for that cell."""
    cleaned = []
    for column in columns:
        if column.ndim == 2:
            is_wild = _Range.of_training(column).is_far_from(column[-1], _PLACEHOLDER_AT_A_CELL)
            column = np.vstack([column[:-1], np.where(is_wild, np.nan, column[-1])])
        cleaned.append(column)
    return cleaned


def is_outside(column: np.ndarray) -> np.ndarray:
    """Whether a predictor's last value lies outside the range of those before."""
    training = _Range.of_training(column)
    return (column[-1] < training.least) | (column[-1] > training.greatest)
