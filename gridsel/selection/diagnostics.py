"""How sure the choice of model is, and whether the chosen model's assumptions hold."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from gridsel.inputs.folds import Design
from gridsel.inputs.pairing import Predictors, pair
from gridsel.kernels.sample import Sample
from gridsel.results.models import identifiers, model_attrs, result_attrs, status_attrs
from gridsel.selection.families import Family
from gridsel.selection.fitted import fitted_series
from gridsel.selection.likelihood import Likelihoods, akaike_weights
from gridsel.selection.limits import refuse_past
from gridsel.selection.methods import MAX_ENUMERATED, METHODS
from gridsel.selection.selector import Selector
from gridsel.tiles import CellJob, Output, map_cells

_DOUBT = {
    "weight": "Weight of the chosen model",
    "delta_runner_up": "Criterion of the runner-up, less the chosen model's",
    "delta_climatology": "Criterion of the smallest candidate, less the chosen model's",
}
_CHECKS = {
    "autocorrelation": "Lag-one autocorrelation of the residuals",
    "cooks_distance": "Largest Cook's distance of one year",
    "influential_year": "Year with the largest Cook's distance",
}


def diagnose(
    predictand: xr.DataArray, predictors: Predictors, method: str = "aicc", *, dim: str = "year", **selection: Any
) -> xr.Dataset:
    """Maps of doubt and of assumptions, for the models that `method` chooses. Keywords are those of `select`.

    Returns:
        `model` and `status`. For an information criterion: the winner's `weight`, `delta_runner_up`,
        `delta_climatology` and `importance_<name>`. For any method: the residuals' `autocorrelation`, the largest
        `cooks_distance` and its `influential_year`; and `normality_p` (Shapiro-Francia) or, for counts, Pearson's
        `overdispersion`.
    """
    paired = pair(predictand, predictors, dim)
    selector = Selector.of(paired, [method], **selection)
    (name,), words = selector.methods, identifiers(paired.names)
    meanings = _CHECKS | (
        {"overdispersion": "Pearson's chi-square over its degrees of freedom"}
        if selector.family.is_count
        else {"normality_p": "p-value of the Shapiro-Francia test of the residuals"}
    )
    if METHODS[name].penalty:
        refuse_past({"maps of doubt": MAX_ENUMERATED}, selector.subsets)
        meanings |= _DOUBT | {f"importance_{w}": f"Importance of {n}" for w, n in zip(words, paired.names, strict=True)}
    outputs = {key: Output(float, attrs={"long_name": meaning, "units": "1"}) for key, meaning in meanings.items()}
    outputs |= {
        "model": Output(np.int32, attrs=model_attrs("Chosen model", paired.names)),
        "status": Output(np.int8, attrs=status_attrs()),
    }
    function = partial(_diagnose_cells, selector, Design.of(paired), [words[k] for k in selector.order], list(meanings))
    width = max(len(selector.subsets) * bool(METHODS[name].penalty), len(paired.years) * (len(words) + 1))
    return map_cells(CellJob(function, outputs, selector.cost + 0.02 * width, width), paired).assign_attrs(
        result_attrs(paired), method=name, family=selector.family.name
    )


def _diagnose_cells(
    selector: Selector, design: Design, words: list[str], names: list[str], y: np.ndarray, columns: Sequence[np.ndarray]
) -> dict[str, np.ndarray]:
    sample = design.sample(selector, y, columns)
    (masks,), status = selector.choose(sample, design.years)
    found = {name: np.full(len(masks), np.nan) for name in names}
    for group in sample.groups(masks >= 0):
        values = _checks(selector.family, sample.at(group.cells), masks[group.cells])
        if "weight" in names:
            criteria = Likelihoods(selector.family, selector.subsets, sample, group, selector.count_variance)
            delta, weights = akaike_weights(criteria.criterion(selector.methods[0]))
            runner_up = np.partition(delta, 1, axis=0)[1] if len(delta) > 1 else np.nan
            values |= {"weight": np.fmax.reduce(weights), "delta_runner_up": runner_up, "delta_climatology": delta[0]}
            importances = selector.subsets.membership @ np.nan_to_num(weights)
            values |= {f"importance_{word}": row.clip(0, 1) for word, row in zip(words, importances, strict=True)}
        for name in names:
            found[name][group.cells] = values[name]
    return found | {"model": selector.user_masks(masks), "status": status}


def _checks(family: Family, sample: Sample, masks: np.ndarray) -> dict[str, Any]:
    _, e, h, _ = fitted_series(family, sample, masks)
    n, p = sample.moments[0], 1 + np.bitwise_count(masks)
    with np.errstate(all="ignore"):
        cook = np.nan_to_num(e * e * h / (p[:, None] * (1 - h) ** 2))
        squares, neighbours = np.nansum(e * e, axis=1), np.diff(sample.years) == 1
        return {
            "autocorrelation": np.nansum((e[:, 1:] * e[:, :-1])[:, neighbours], axis=1) / squares,
            "cooks_distance": cook.max(axis=1),
            "influential_year": sample.years[cook.argmax(axis=1)],
            "overdispersion": squares / (n - p),
            "normality_p": _shapiro_francia(e, n),
        }


def _shapiro_francia(e: np.ndarray, n: np.ndarray) -> np.ndarray:
    """From the squared correlation of sorted residuals with Blom's scores, by Royston's normal approximation."""
    counts, places = np.unique(n, return_inverse=True)
    ranks = np.arange(1, e.shape[1] + 1)
    scores = np.where(ranks <= counts[:, None], special.ndtri((ranks - 0.375) / (counts[:, None] + 0.25)), 0)[places]
    ordered = np.nan_to_num(np.sort(e, axis=1))
    w = (ordered * scores).sum(axis=1) ** 2 / ((ordered**2).sum(axis=1) * (scores**2).sum(axis=1))
    u, v = np.log(n), np.log(np.log(n))
    return special.ndtr(-(np.log(1 - w) + 1.2725 - 1.0521 * (v - u)) / (1.0308 - 0.26758 * (v + 2 / u)))
