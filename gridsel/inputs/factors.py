"""Predictors of words or categories. Each is held as one series of codes, until a fit turns it into columns."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from gridsel.errors import GridselError, unknown
from gridsel.inputs.predictors import ByLabel, Concurrent

# More distinct numbers than this are measurements that were read as text.
_MOST_NUMBERED_LEVELS = 10
# NumPy and pandas write a missing value so when they turn it into text.
_GAPS = ("", "nan", "<NA>")


class Factor(NamedTuple):
    codes: Any  # shaped and wrapped as the predictor was. Each is the place of a level, or NaN
    levels: tuple[str, ...]


class Term(NamedTuple):
    """What one coefficient belongs to."""

    place: int  # of its predictor
    level: int | None = None  # its code, if that is a factor


def as_factor(name: str, predictor: Any) -> Factor | None:
    """None, unless it holds words or categories. Categories keep their order, and words are sorted."""
    if isinstance(predictor, ByLabel | Concurrent):
        factor = as_factor(name, predictor.data)
        return factor and factor._replace(codes=replace(predictor, data=factor.codes))
    categories = _categories(name, predictor)
    if categories is None:
        return None
    levels = tuple(str(level) for level in categories.categories)
    codes = np.where(categories.isna(), np.nan, categories.codes).reshape(np.shape(predictor))
    if isinstance(predictor, xr.DataArray):
        return Factor(predictor.copy(data=codes), levels)
    if isinstance(predictor, pd.Series):
        return Factor(pd.Series(codes, predictor.index), levels)
    return Factor(codes, levels)


def _categories(name: str, predictor: Any) -> pd.Categorical | None:
    if not isinstance(predictor, xr.DataArray | pd.Series | pd.Categorical | np.ndarray | list | tuple):
        return None
    dtype = getattr(predictor, "dtype", np.dtype(object))
    if isinstance(dtype, pd.CategoricalDtype):
        return pd.Categorical(predictor.data if isinstance(predictor, xr.DataArray) else predictor)
    if dtype.kind not in "OUST":
        return None
    values = pd.Series(np.ravel(np.asarray(predictor, object)))
    present = values.dropna()
    if not any(isinstance(value, str | bytes) for value in present):
        return None
    words = present.map(lambda value: value.decode() if isinstance(value, bytes) else str(value)).str.strip()
    words = words[~words.isin(_GAPS)]
    declared = list(getattr(predictor, "attrs", {}).get("levels", ()))
    if not declared:
        _refuse_numbers_as_text(name, words)
    return pd.Categorical(words.reindex(values.index), [*declared, *sorted(set(words) - set(declared))])


def _refuse_numbers_as_text(name: str, words: pd.Series) -> None:
    is_number = pd.to_numeric(words.str.replace(",", "."), errors="coerce").notna()
    has_stray_words = 0.5 < is_number.mean() < 1
    if has_stray_words or words[is_number].nunique() > _MOST_NUMBERED_LEVELS:
        strays = f", and words such as '{words[~is_number].iloc[0]}'" if has_stray_words else ""
        raise GridselError(
            f"Predictor {name} holds numbers as text, such as '{words[is_number].iloc[0]}'{strays}. Convert them with "
            "pandas.to_numeric or, if they are the levels of a factor, with pandas.Categorical."
        )


def holds_words(data: xr.DataArray) -> bool:
    return isinstance(data.dtype, pd.CategoricalDtype) or data.dtype.kind in "OUST"


def cut(data: xr.DataArray, breaks: Sequence[float], levels: Sequence[str] | None) -> xr.DataArray:
    """The level of each value. One on a break, but for rounding, goes above it."""
    if data.ndim > 1 or holds_words(data):
        raise GridselError("breaks can cut only one series of numbers. Make an index of a field with box.")
    inner = [f"{low:g} to {high:g}" for low, high in pairwise(breaks)]
    levels = levels or [f"below {breaks[0]:g}", *inner, f"from {breaks[-1]:g}"]
    values = data.values.astype(float)
    codes = np.digitize(values + 1e-6 * np.abs(values), breaks)
    return _in_words(data, np.where(np.isnan(values), -1, codes), levels)


def with_levels_first(data: xr.DataArray, levels: Sequence[str]) -> xr.DataArray:
    """A series from `seasonal` with these levels in this order, and then any others."""
    for level in levels:
        if level not in data.attrs["levels"]:
            raise unknown("level", level, data.attrs["levels"])
    return data.assign_attrs(levels=list(dict.fromkeys([*levels, *data.attrs["levels"]])))


def prevailing_level(data: xr.DataArray, mean_of: Callable[[xr.DataArray], xr.DataArray]) -> xr.DataArray:
    """For each season, the level that holds on the most days. If two tie, the season has none.

    `mean_of` reduces a series of numbers to its seasons' means.
    """
    factor = as_factor(str(data.name), data)
    if factor is None or not factor.levels or data.ndim > 1:
        raise GridselError(f"{data.name} must be numbers, or else one series of words.")
    is_present = factor.codes.notnull()
    means = [mean_of(data.copy(data=factor.codes == code).where(is_present)) for code in range(len(factor.levels))]
    shares = np.array(means)  # (level, year)
    is_greatest = shares > shares.max(axis=0) - 1e-9
    codes = np.where(is_greatest.sum(axis=0) == 1, is_greatest.argmax(axis=0), -1)
    return _in_words(means[0], codes, factor.levels)


def _in_words(like: xr.DataArray, codes: np.ndarray, levels: Sequence[str]) -> xr.DataArray:
    """The code -1 is a gap. An attribute keeps the levels' order, as xarray cannot yet do much with categories."""
    words = np.array([*levels, None], object)[codes]
    return like.copy(data=words).assign_attrs(levels=list(levels))


def column_terms(predictors: int, levels: dict[int, tuple[int, ...]]) -> list[Term]:
    """What each column of a sample stands for, given the `levels` of the factors, by their places.

    A factor's first level needs no column, since the others are measured from it. The second stands at the factor's
    own place, and the rest after all the predictors. A factor of one level is a constant, which enters no model.
    """
    terms = [Term(place) for place in range(predictors)]
    for place, codes in levels.items():
        own, *further = codes[1:] or codes
        terms[place] = Term(place, own)
        terms += [Term(place, code) for code in further]
    return terms


def indicators(predictors: Sequence[np.ndarray], terms: Sequence[Term]) -> list[np.ndarray]:
    """The columns of a sample. That of a level is 1 in its years, and 0 in those of the other levels."""
    columns = []
    for place, level in terms:
        values = predictors[place]
        columns.append(values if level is None else np.where(np.isnan(values), np.nan, values == level))
    return columns
