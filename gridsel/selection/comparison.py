"""How often each method picks each model, and how often methods agree."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from gridsel.geography import cell_areas
from gridsel.kernels.subsets import holds
from gridsel.results.kinds import Kind
from gridsel.results.models import NOT_FITTED, model_name
from gridsel.results.record import Record
from gridsel.results.schema import Schema, model_maps
from gridsel.selection.methods import method_names

TIPPETT_GROUPS = {"aic_aicc_cp_loo": ("aic", "aicc", "cp", "loo"), "bic_ftest": ("bic", "ftest")}
_MOST_MODELS = 64
# Among the listed models, this stands for all that are not.
_OTHER = -1


class _Patterns(NamedTuple):
    """The distinct ways in which the methods choose at a cell. There are far fewer of those than cells."""

    masks: dict[str, np.ndarray]  # each method's model in each pattern
    cells: np.ndarray  # how many have each pattern
    area: np.ndarray  # of those cells


def compare(maps: xr.Dataset, groups: Mapping[str, Iterable[str]] | None = None) -> xr.Dataset:
    """How often each method chooses each model, and how often the methods agree.

    Parameters
    ----------
    maps : xarray.Dataset
        The result of `select`.
    groups : mapping, optional
        Groups of methods, by name, whose agreement is wanted. "all" is always there, and so are Tippett's two groups
        if `maps` holds their methods.

    Returns
    -------
    xarray.Dataset
        `n_cells(method)`, and these shares of those fitted cells: `frequency(method, model)`,
        `inclusion(method, predictor)`, `size_frequency(method, size)`, `agreement(method, other)` and
        `group_agreement(group)`. Each has a twin `<name>_area`, which weights cells by their area. With more than
        six predictors, `model` lists the most chosen ones, and -1 stands for all the others.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> nino = gridsel.seasonal(gridsel.open_index(gridsel.SAMPLE / "nino34.csv"), "ASO")
    >>> shares = gridsel.compare(gridsel.select(sst, {"nino34": nino, "trend": gridsel.Trend()}))
    >>> shares.inclusion.sel({"method": "bic"}).values.round(2)  # xarray keeps the keyword method= for itself
    array([0.69, 0.56])
    """
    patterns = _patterns(xr.Dataset(model_maps(maps)).compute())
    methods = list(patterns.masks)
    record = Record.find(maps)
    names = list(record.predictors) if record else _numbered_predictors(patterns)
    members = {"all": tuple(methods)}
    members |= {name: group for name, group in TIPPETT_GROUPS.items() if set(group) <= set(methods)}
    members |= {str(name): method_names(group, methods) for name, group in (groups or {}).items()}
    models = _listed_models(patterns, len(names))

    fitted_cells = [patterns.cells[masks != NOT_FITTED].sum() for masks in patterns.masks.values()]
    variables: dict[str, Any] = {"n_cells": ("method", np.array(fitted_cells, np.int32))}
    plain = _shares(patterns.masks, patterns.cells, models, len(names), members.values())
    by_area = _shares(patterns.masks, patterns.area, models, len(names), members.values())
    for name in plain:
        variables[name] = plain[name]
        variables[f"{name}_area"] = by_area[name]
    coords = {
        "method": methods,
        "other": methods,
        "model": models,
        "predictor": np.array(names, str),
        "size": np.arange(len(names) + 1),
        "terms": ("model", ["other" if mask == _OTHER else model_name(mask, names) for mask in models]),
        "group": list(members),
        "members": ("group", [", ".join(group) for group in members.values()]),
    }
    comparison = Schema(Kind.COMPARISON, names).describe(xr.Dataset(variables, coords))
    return replace(record, kind=Kind.COMPARISON).attach(comparison) if record else comparison


def _patterns(chosen: xr.Dataset) -> _Patterns:
    """Of the cells that some method fitted. `chosen` holds each method's map."""
    first_map = next(iter(chosen.data_vars.values()))
    masks = np.stack([one_map.transpose(*first_map.dims).values.ravel() for one_map in chosen.data_vars.values()])
    is_fitted = (masks != NOT_FITTED).any(axis=0)
    masks = masks.compress(is_fitted, axis=1)
    # A cell's code is a number whose digits are its models. Before it can overflow, the codes are numbered afresh.
    codes = np.zeros(masks.shape[1], np.int64)
    for row in masks:
        if codes.max(initial=0) >= 2**32:
            codes = pd.factorize(codes)[0]
        digits = row - NOT_FITTED
        codes = codes * (int(digits.max(initial=0)) + 1) + digits
    pattern_of_cell, distinct = pd.factorize(codes)
    example_cell = np.empty(len(distinct), int)
    example_cell[pattern_of_cell] = np.arange(len(codes))
    return _Patterns(
        masks=dict(zip(map(str, chosen.data_vars), masks[:, example_cell], strict=True)),
        cells=np.bincount(pattern_of_cell),
        area=np.bincount(pattern_of_cell, cell_areas(first_map)[is_fitted]),
    )


def _numbered_predictors(patterns: _Patterns) -> list[str]:
    """Names for the predictors of maps that have lost their attributes."""
    highest_mask = max(int(masks.max(initial=0)) for masks in patterns.masks.values())
    return [f"x{place + 1}" for place in range(highest_mask.bit_length())]


def _tally(masks: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The models that one method chooses, and the share of its fitted cells that each has."""
    is_fitted = masks != NOT_FITTED
    models, model_of_pattern = np.unique(masks[is_fitted], return_inverse=True)
    sums = np.bincount(model_of_pattern, weights[is_fitted], len(models))
    with np.errstate(invalid="ignore"):
        return models, sums / sums.sum()


def _listed_models(patterns: _Patterns, predictors: int) -> np.ndarray:
    """All models or, if they are too many, those that the methods choose most."""
    if 2**predictors <= _MOST_MODELS:
        return np.arange(2**predictors, dtype=np.int32)
    models, shares = zip(*(_tally(masks, patterns.cells) for masks in patterns.masks.values()), strict=True)
    distinct, places = np.unique(np.concatenate(models), return_inverse=True)
    total_shares = np.bincount(places, np.concatenate(shares))
    most_chosen = np.argsort(-total_shares, kind="stable")[: _MOST_MODELS - 1]
    return np.append(np.sort(distinct[most_chosen]), _OTHER).astype(np.int32)


def _shares(
    masks: dict[str, np.ndarray],
    weights: np.ndarray,
    listed: np.ndarray,
    predictors: int,
    groups: Iterable[Sequence[str]],
) -> dict[str, xr.Variable]:
    """Every share, with each pattern counted by its weight."""
    frequency = []
    inclusion = []
    size_frequency = []
    for of_method in masks.values():
        models, shares = _tally(of_method, weights)
        as_listed = np.where(np.isin(models, listed), models, _OTHER)
        frequency.append(shares @ (as_listed[:, None] == listed))
        inclusion.append(holds(models, predictors) @ shares)
        size_frequency.append(shares @ (np.bitwise_count(models)[:, None] == np.arange(predictors + 1)))
    agreement = np.empty((len(masks), len(masks)))
    rows = list(masks.values())
    for first, second in zip(*np.triu_indices(len(rows)), strict=True):
        agreement[first, second] = agreement[second, first] = _agreement([rows[first], rows[second]], weights)
    group_agreement = [_agreement([masks[name] for name in group], weights) for group in groups]
    return {
        "frequency": xr.Variable(("method", "model"), np.array(frequency)),
        "inclusion": xr.Variable(("method", "predictor"), np.array(inclusion)),
        "size_frequency": xr.Variable(("method", "size"), np.array(size_frequency)),
        "agreement": xr.Variable(("method", "other"), agreement),
        "group_agreement": xr.Variable("group", np.array(group_agreement)),
    }


def _agreement(rows: list[np.ndarray], weights: np.ndarray) -> float:
    """The share at which some methods choose alike, among the cells that all of them fitted."""
    stacked = np.array(rows)
    is_fitted = (stacked != NOT_FITTED).all(axis=0)
    is_same = is_fitted & (stacked == stacked[0]).all(axis=0)
    with np.errstate(invalid="ignore"):
        return np.float64(weights @ is_same) / (weights @ is_fitted)
