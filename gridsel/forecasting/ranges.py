"""Whether the predictors of a forecast's year are there, and within the range that it was trained on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gridsel.errors import GridselError
from gridsel.inputs.pairing import Column, Paired
from gridsel.months import describe

# No real anomaly is this many times as far outside the training range as that range is wide. One dry cell's range
# says less than a whole field's.
_PLACEHOLDER = 5
_PLACEHOLDER_AT_A_CELL = 20


def check_predictors(paired: Paired) -> tuple[list[str], list[Any]]:
    """Refuse a predictor that is not there yet, or holds a placeholder, in the last year.

    Returns a warning for each shared one outside its training range. A lazy field can only be refused when it is
    read, so the second list holds dask tasks that do so, for the forecast to wait on.
    """
    year = int(paired.years[-1])
    warnings, pending = [], []
    for name, column in paired.columns.items():
        if column.is_trend:
            continue
        missing = _missing_message(name, column, year)
        if not column.covered[-1]:
            raise GridselError(missing)
        values = column.learner.values if column.learner else column.values.data
        if column.learner and np.isnan(column.values.data[-1]):
            raise GridselError(missing)
        if not isinstance(values, np.ndarray):
            import dask

            pending.append(dask.delayed(_check_range)(name, year, missing, _extremes(values)))
            continue
        warning = _check_range(name, year, missing, _extremes(values))
        if warning and values.ndim == 1:
            warnings.append(warning)
    return warnings, pending


def _missing_message(name: str, column: Column, year: int) -> str:
    when = f" ({describe(column.months[0][-1], column.months[1][-1])})" if column.months else ""
    return (
        f"Predictor {name} has no value{when} for the forecast of {year}: it is missing or not yet "
        "published. Update its file, give it an earlier season, or leave it out."
    )


def _extremes(values: Any) -> list[Any]:
    """The least and the greatest value of the training years, and then those of the last year."""
    extremes = []
    for part in (values[:-1], values[-1:]):
        extremes.append(np.where(np.isnan(part), np.inf, part).min())
        extremes.append(np.where(np.isnan(part), -np.inf, part).max())
    return extremes


def _check_range(name: str, year: int, missing: str, extremes: list[float]) -> str | None:
    low, high, least, greatest = extremes
    if least > greatest:
        raise GridselError(missing)
    if low > high or low <= least <= greatest <= high:
        return None
    value = least if low - least >= greatest - high else greatest
    words = f"{name} is {value:.4g} for {year}, outside its training range of {low:.4g} to {high:.4g}"
    if _is_placeholder(value, low, high, _PLACEHOLDER):
        raise GridselError(f"Predictor {words}, so far that it must be a placeholder. Set missing for its file.")
    return words


def _is_placeholder(value: Any, low: Any, high: Any, times: float) -> Any:
    return (np.maximum(low - value, value - high) > times * (high - low)) & (high > low)


def _training_range(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.fmin.reduce(column[:-1], initial=np.inf), np.fmax.reduce(column[:-1], initial=-np.inf)


def without_placeholders(columns: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The predictors of some cells, where a local one's last value is missing if it is wild for that cell."""
    cleaned = []
    for column in columns:
        if column.ndim == 2:
            is_wild = _is_placeholder(column[-1], *_training_range(column), _PLACEHOLDER_AT_A_CELL)
            column = np.vstack([column[:-1], np.where(is_wild, np.nan, column[-1])])
        cleaned.append(column)
    return cleaned


def is_outside(column: np.ndarray) -> np.ndarray:
    """Whether a predictor's last value lies outside the range of those before."""
    low, high = _training_range(column)
    return (column[-1] < low) | (column[-1] > high)
