"""How often each method picks each model, and how often methods agree."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gridsel.geography import cell_areas
from gridsel.results.models import model_maps, model_name, predictor_names
from gridsel.selection.methods import method_names

TIPPETT_GROUPS = {"aic_aicc_cp_loo": ("aic", "aicc", "cp", "loo"), "bic_ftest": ("bic", "ftest")}
_MOST_MODELS = 64
_MEANINGS = {
    "frequency": (("method", "model"), "Share of fitted cells that choose the model"),
    "inclusion": (("method", "predictor"), "Share of fitted cells whose model holds the predictor"),
    "size_frequency": (("method", "size"), "Share of fitted cells whose model has this many predictors"),
    "agreement": (("method", "other"), "Share of fitted cells at which two methods choose the same model"),
    "group_agreement": (("group",), "Share of fitted cells at which all methods of the group choose the same model"),
}


def compare(maps: xr.Dataset, groups: Mapping[str, Iterable[str]] | None = None) -> xr.Dataset:
    """Shares of the fitted cells, each with a twin `<name>_area` that weights cells by their area.

    Args:
        maps: The result of `select`.
        groups: Named groups of methods, beside "all" and those of Tippett's two groups that `maps` holds.

    Returns:
        `frequency(method, model)`, `inclusion(method, predictor)`, `size_frequency(method, size)`,
        `agreement(method, other)`, `group_agreement(group)` and `n_cells(method)`. With more than six
        predictors, `model` lists the most chosen ones, and -1 stands for all the others. xarray keeps the
        keyword `method` for itself, so pick one with `.sel({"method": "bic"})`.
    """
    chosen = xr.Dataset(model_maps(maps)).compute()
    methods, first = [str(name) for name in chosen.data_vars], next(iter(chosen.data_vars.values()))
    masks = np.stack([chosen[name].transpose(*first.dims).values.ravel() for name in methods])
    fitted = (masks >= 0).any(axis=0)
    area = cell_areas(first)[fitted]
    masks, weights = _patterns(masks.compress(fitted, axis=1), area)
    bits = int(masks.max(initial=0)).bit_length()
    names = predictor_names(maps) if "predictors" in maps.attrs else [f"x{j + 1}" for j in range(bits)]
    members = {"all": tuple(methods)} | {name: g for name, g in TIPPETT_GROUPS.items() if set(g) <= set(methods)}
    members |= {str(name): method_names(group, methods) for name, group in (groups or {}).items()}
    tallies = [_tally(row, weights) for row in masks]
    models = _listed_models(tallies, len(names))
    rows = dict(zip(methods, masks, strict=True))
    pairs = {(a, b): _agreement([rows[a], rows[b]], weights) for a in methods for b in methods if a <= b}
    sizes = np.arange(len(names) + 1)
    shares = {
        "frequency": [
            share @ (np.where(np.isin(seen, models), seen, -1)[:, None] == models) for seen, share in tallies
        ],
        "inclusion": [share @ (seen[:, None] >> sizes[:-1] & 1) for seen, share in tallies],
        "size_frequency": [share @ (np.bitwise_count(seen)[:, None] == sizes) for seen, share in tallies],
        "agreement": [np.transpose([pairs[min(a, b), max(a, b)] for b in methods]) for a in methods],
        "group_agreement": [_agreement([rows[name] for name in group], weights) for group in members.values()],
    }
    variables: dict[str, Any] = {
        "n_cells": ("method", ((masks >= 0) @ weights[0]).astype(np.int32), {"long_name": "Fitted cells"})
    }
    for name, (dims, meaning) in _MEANINGS.items():
        plain, weighted = np.moveaxis(np.array(shares[name]), 1, 0)
        variables[name] = dims, plain, {"long_name": meaning, "units": "1"}
        variables[f"{name}_area"] = dims, weighted, {"long_name": f"{meaning}, by area", "units": "1"}
    coords = {"method": methods, "other": methods, "model": models, "predictor": np.array(names, str), "size": sizes}
    coords["terms"] = ("model", [model_name(mask, names) if mask >= 0 else "other" for mask in models])
    coords |= {"group": list(members), "members": ("group", [", ".join(group) for group in members.values()])}
    return xr.Dataset(variables, coords, maps.attrs)


def _patterns(masks: np.ndarray, area: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct columns of `masks`, which are far fewer than the cells, with their counts and their areas."""
    codes = np.zeros(len(area), np.int64)
    for row in masks:
        if codes.max(initial=0) >= 2**32:
            codes = pd.factorize(codes)[0]
        codes = codes * (int(row.max(initial=0)) + 2) + (row + 1)
    codes, distinct = pd.factorize(codes)
    example = np.empty(len(distinct), int)
    example[codes] = np.arange(len(codes))
    return masks[:, example], np.stack([np.bincount(codes), np.bincount(codes, area)])


def _tally(masks: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The models that occur, and their shares (plain or by area, model)."""
    seen, places = np.unique(masks[masks >= 0], return_inverse=True)
    counts = np.stack([np.bincount(places, row[masks >= 0], len(seen)) for row in weights])
    with np.errstate(invalid="ignore"):
        return seen, counts / counts.sum(axis=1, keepdims=True)


def _listed_models(tallies: list[tuple[np.ndarray, np.ndarray]], predictors: int) -> np.ndarray:
    if 2**predictors <= _MOST_MODELS:
        return np.arange(2**predictors, dtype=np.int32)
    seen, places = np.unique(np.concatenate([seen for seen, _ in tallies]), return_inverse=True)
    total = np.bincount(places, np.nan_to_num(np.concatenate([share[0] for _, share in tallies])))
    top = np.argsort(-total, kind="stable")[: min(_MOST_MODELS - 1, np.count_nonzero(total))]
    return np.append(np.sort(seen[top]), -1).astype(np.int32)


def _agreement(rows: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Among the cells that all these methods fitted."""
    fitted = np.logical_and.reduce([row >= 0 for row in rows])
    same = np.logical_and.reduce([fitted, *(row == rows[0] for row in rows[1:])])
    with np.errstate(invalid="ignore"):
        return weights @ same / (weights @ fitted)
