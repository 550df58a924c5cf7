"""How sure the choice of model is, and whether the chosen model's assumptions hold."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy import special

from gridsel.analysis.averaging import membership
from gridsel.analysis.chunks import CellJob, Output, map_cells
from gridsel.analysis.families import Family
from gridsel.analysis.folds import Design
from gridsel.analysis.likelihood import Likelihoods, akaike_weights, fullest
from gridsel.analysis.methods import MAX_ENUMERATED, METHODS
from gridsel.analysis.models import identifiers, model_attrs, result_attrs, status_attrs
from gridsel.analysis.pairing import Predictors, pair
from gridsel.analysis.selector import Selector, refuse_past
from gridsel.analysis.status import Status
from gridsel.errors import GridselError
from gridsel.kernels.sample import Sample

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
            importances = membership(selector.subsets) @ np.nan_to_num(weights)
            values |= {f"importance_{word}": row.clip(0, 1) for word, row in zip(words, importances, strict=True)}
        for name in names:
            found[name][group.cells] = values[name]
    return found | {"model": selector.user_masks(masks), "status": status}


class Fitted(NamedTuple):
    """One model for each cell, year by year. Arrays are (cell, year), with NaN in the gaps."""

    mean: np.ndarray
    residuals: np.ndarray  # Pearson's; for a Gaussian model, in units of its error's standard deviation
    leverages: np.ndarray
    effects: np.ndarray  # (cell, year, predictor): on the linear predictor


def fitted_series(family: Family, sample: Sample, masks: np.ndarray) -> Fitted:
    fit, held = family.fit(sample, masks), np.isfinite(sample.y.T)[..., None]
    x = np.repeat(sample.shared.T[None], len(masks), axis=0)
    x[..., sample.slot >= 0] = sample.local.T
    x = np.where(held, x - (sample.point() - sample.anomalies()).T[:, None], 0)
    effects = x * fit.linear.slopes.T[:, None]
    eta = (fit.linear.value - (fit.linear.slopes * sample.anomalies()).sum(axis=0))[:, None] + effects.sum(axis=2)
    mean, variance, slope = family.mean_and_variance(eta, fit.dispersion[:, None], family.trials_in(sample.years))
    with np.errstate(all="ignore"):
        used = np.concatenate([held, x * (masks[:, None] >> np.arange(x.shape[2]) & 1)[:, None]], axis=2)
        used *= np.nan_to_num(slope / np.sqrt(variance))[..., None]
        used /= np.maximum(np.sqrt(np.einsum("cyk,cyk->ck", used, used)), 1e-300)[:, None]
        # The ridge stands in for the columns that the model lacks, which are zero.
        inverse = np.linalg.inv(used.transpose(0, 2, 1) @ used + 1e-14 * np.eye(used.shape[2]))
        gaps = np.where(held[..., 0], 0, np.nan)
        leverages = np.einsum("cyk,cyk->cy", used @ inverse, used)
        return Fitted(mean + gaps, (sample.y.T - mean) / np.sqrt(variance), leverages + gaps, effects + gaps[..., None])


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


def family_test(
    predictand: xr.DataArray, predictors: Predictors, family: str = "negbin", *, dim: str = "year", **selection: Any
) -> xr.Dataset:
    """Test the Poisson within "negbin", or the binomial within "betabinomial", with all predictors in the model.

    No dispersion lies on the parameter's boundary, so the statistic is zero half of the time, and otherwise
    chi-square with one degree of freedom. Returns `family_statistic`, `family_p` and `family_dispersion`.
    """
    paired = pair(predictand, predictors, dim)
    selector = Selector.of(paired, ["aic"], family=family, **selection)
    if not selector.family.nested:
        raise GridselError(f"No family is nested in {selector.family.name}. Name negbin or betabinomial.")
    meanings = {"statistic": "Likelihood ratio", "p": "p-value", "dispersion": "Dispersion"}
    title = f"of {selector.family.name} against {selector.family.nested}"
    outputs = {
        f"family_{key}": Output(float, attrs={"long_name": f"{words} {title}", "units": "1"})
        for key, words in meanings.items()
    }
    job = CellJob(partial(_test_cells, selector, Design.of(paired)), outputs, 50)
    return map_cells(job, paired).assign_attrs(result_attrs(paired))


def _test_cells(
    selector: Selector, design: Design, y: np.ndarray, columns: Sequence[np.ndarray]
) -> dict[str, np.ndarray]:
    sample, family = design.sample(selector, y, columns), selector.family
    masks = np.full(y.shape[1], -1)
    for group in sample.groups(selector.status(sample) == Status.FITTED):
        masks[group.cells] = fullest(sample, group, selector.subsets)
    wide, narrow = (own.fit(sample, masks) for own in (family, replace(family, name=str(family.nested))))
    statistic = np.where(wide.dispersion == 0, 0, 2 * (wide.loglik - narrow.loglik).clip(0))
    p = np.where(statistic == 0, 1, special.chdtrc(1, statistic) / 2)
    return {"family_statistic": statistic, "family_p": p, "family_dispersion": wide.dispersion}


def explanation(predictand: xr.DataArray, predictors: Predictors, mask: int, **selection: Any) -> xr.Dataset:
    """One model at one cell, year by year: `observed`, `fit`, `residual` and `contribution(predictor, year)`."""
    paired = pair(predictand, predictors)
    selector = Selector.of(paired, ["aic"], **selection)
    y, *columns = (
        np.asarray(v, float).reshape(-1) for v in (paired.predictand, *(c.values for c in paired.columns.values()))
    )
    sample = Design.of(paired).sample(selector, y[:, None], columns)
    own = sum((mask >> place & 1) << k for k, place in enumerate(selector.order))
    fitted = fitted_series(selector.family, sample, np.array([own]))
    series = {"observed": sample.y[:, 0], "fit": fitted.mean[0], "residual": fitted.residuals[0]}
    result = xr.Dataset({name: ("year", values) for name, values in series.items()}, {"year": sample.years})
    effects = xr.DataArray(
        fitted.effects[0], {"year": sample.years, "predictor": [paired.names[k] for k in selector.order]}
    )
    held = [name for j, name in enumerate(paired.names) if mask >> j & 1]
    return (
        result.assign(contribution=effects.sel(predictor=held))
        .reindex(year=paired.years)
        .assign_attrs(result_attrs(paired))
    )
