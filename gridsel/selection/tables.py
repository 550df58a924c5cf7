"""All models of one series, ranked, and what follows from the ranking."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from gridsel.errors import GridselError, unknown
from gridsel.inputs.folds import one_series
from gridsel.inputs.pairing import Predictors, pair
from gridsel.kernels.glm import CountFit
from gridsel.kernels.residuals import holdout_errors
from gridsel.kernels.sample import Group, Sample
from gridsel.results.models import model_name
from gridsel.results.status import FAILURES, WHY, Status
from gridsel.selection.likelihood import Likelihoods, akaike_weights, fullest
from gridsel.selection.limits import refuse_past
from gridsel.selection.methods import MAX_ENUMERATED, METHODS, criteria_of, method_names
from gridsel.selection.selector import Selector


def table(
    predictand: xr.DataArray, predictors: Predictors, rank: str = "aicc", *, dim: str = "year", **selection: Any
) -> pd.DataFrame:
    """One row for each model of one series, best first, as MuMIn's `dredge` gives it.

    Args:
        predictand: One series, as a DataArray or a pandas Series.
        rank: The criterion behind the order, `delta`, `weight` and `evidence_ratio`.
        dim: The dimension of the observations, where they are not years.
        selection: The keywords of `select`.

    Returns:
        `model` (the mask), `terms`, `df`, `loglik`, the criteria, `delta`, `weight`, `evidence_ratio`, `n`, and
        `intercept` and `coef_<name>` with their errors `se_intercept` and `se_<name>`. A Gaussian table adds
        `rss`, `r2`, `cp`, `ftest_p` and the held-out errors; one of counts adds `qaic`, `qaicc`, `chat`,
        `dispersion` and each fit's `status`.
    """
    paired = pair(predictand, predictors, dim)
    selector = Selector.of(paired, [rank], **selection)
    (rank,) = method_names(rank, criteria_of(selector.family.is_count))
    refuse_past({"table": MAX_ENUMERATED}, selector.subsets)
    sample = one_series(paired, selector)
    if (status := Status(selector.status(sample)[0])) != Status.FITTED:
        count = (
            f": {sample.moments[0][0]}, where min_years is {selector.min_years}"
            if status == Status.TOO_FEW_YEARS
            else ""
        )
        raise GridselError(f"This series is not fitted: it {WHY[status]}{count}.")
    # With a last row of zeros, each fit's value there is its intercept.
    columns = [sample.shared[k] if slot < 0 else sample.local[slot] for k, slot in enumerate(sample.slot)]
    at_zero = Sample.of(sample.y, [np.append(column, 0) for column in columns], sample.years)
    group, subsets, family = at_zero.group(np.zeros(1, int)), selector.subsets, selector.family
    found = Likelihoods(family, subsets, at_zero, group, selector.count_variance)
    fit, masks = family.fit(at_zero, subsets.masks, np.zeros(len(subsets), int)), selector.user_masks(subsets.masks)
    rows: dict[str, Any] = {
        "model": masks.astype(np.int32),
        "terms": [model_name(mask, paired.names) for mask in masks],
    }
    rows |= {"df": found.df[:, 0], "loglik": found.loglik[:, 0]}
    rows |= {name: found.criterion(name)[:, 0] for name in criteria_of(family.is_count)}
    delta, weight = akaike_weights(rows[rank])
    with np.errstate(over="ignore"):
        rows |= {"delta": delta, "weight": weight, "evidence_ratio": np.exp(delta / 2), "n": group.n[0]}
    if family.is_count:
        status_words = [FAILURES.get(code, Status.FITTED).name.lower() for code in fit.failure]
        rows |= {"chat": found.chat[0], "dispersion": fit.dispersion, "status": status_words}
    else:
        rows |= _least_squares(selector, at_zero, group, fit, paired.years)
    rows |= {"intercept": fit.linear.value, "se_intercept": np.sqrt(fit.linear.leverage)}
    for j, name in enumerate(paired.names):
        k, absent = selector.order.index(j), np.where(masks >> j & 1, 0, np.nan)
        rows |= {f"coef_{name}": fit.linear.slopes[k] + absent, f"se_{name}": np.sqrt(fit.linear.variances[k]) + absent}
    models = pd.DataFrame(rows).iloc[np.lexsort((masks, subsets.sizes, np.round(delta, 8)))]
    models = models[fit.failure[models.index] != -1].reset_index(drop=True)
    models.attrs = {"family": family.name, "rank": rank}
    return models


def _least_squares(
    selector: Selector, sample: Sample, group: Group, fit: CountFit, period: np.ndarray
) -> dict[str, Any]:
    subsets, n, total, sse = selector.subsets, group.n[0], sample.moments[2][0] ** 2, fit.linear.sse
    variance = selector.family.fit(sample, fullest(sample, group, subsets)).dispersion[0]
    a, b = selector.terms_of("cp")[n, subsets.sizes].T
    extra = np.where(subsets.sizes > subsets.forced, subsets.sizes - subsets.forced, np.nan)
    rows = {"rss": sse, "r2": (1 - sse / total).clip(0), "cp": a * sse / variance + b - n}
    rows["ftest_p"] = special.betainc((n - 1 - subsets.sizes) / 2, extra / 2, (sse / sse[0]).clip(0, 1))
    for name, method in METHODS.items():
        if method.folds and len(subsets) <= method.max_models:
            rows[name] = total * holdout_errors(group, subsets, selector.folds(name, sample.years, period))
    return rows


def _names(models: pd.DataFrame) -> list[str]:
    return [column.removeprefix("coef_") for column in models.columns if column.startswith("coef_")]


def _row(models: pd.DataFrame, model: int | str | Iterable[str]) -> pd.Series:
    names = _names(models)
    if not isinstance(model, int | np.integer):
        terms = (
            [model]
            if isinstance(model, str) and model in names
            else model.split(" + ")
            if isinstance(model, str)
            else list(model)
        )
        for term in set(terms) - {*names, "climatology"}:
            raise unknown("predictor", term, names)
        model = sum(1 << j for j, name in enumerate(names) if name in terms)
    rows = models[(models["model"] == model) & models["loglik"].notna()]
    if rows.empty:
        raise GridselError(f"The table has no fitted model {model_name(int(model), names)}.")
    return rows.iloc[0]


def likelihood_ratio(
    models: pd.DataFrame, reduced: int | str | Iterable[str], full: int | str | Iterable[str]
) -> pd.Series:
    """The `statistic`, `df` and `p_value` of two nested rows of a table, given by mask or by predictors' names."""
    small, large = sorted((_row(models, reduced), _row(models, full)), key=lambda row: row["df"])
    if small["model"] & ~large["model"] or small["model"] == large["model"]:
        raise GridselError(f"'{small['terms']}' is not nested in '{large['terms']}'. Compare them by AICc instead.")
    statistic, df = max(2 * (large["loglik"] - small["loglik"]), 0), large["df"] - small["df"]
    return pd.Series({"statistic": statistic, "df": df, "p_value": special.chdtrc(df, statistic)})


def importance(models: pd.DataFrame) -> pd.Series:
    """Each predictor's summed weight."""
    weights = models["weight"] / models["weight"].sum()
    return pd.Series(
        {name: weights[models[f"coef_{name}"].notna()].sum() for name in _names(models)}, name="importance"
    )


def averaged(models: pd.DataFrame, conditional: bool = False) -> pd.DataFrame:
    """Coefficients averaged by weight, with errors that include the spread between models, as MuMIn's `model.avg`.

    A predictor counts as 0 in the models without it or, if `conditional`, those models are left out.
    `adjusted_se` widens each model's error by its t quantile over the normal one.
    """
    models, rows = models[models["weight"] > 0], {}
    free = models["n"] - 1 - np.bitwise_count(models["model"].to_numpy())
    widening = 1 if "chat" in models else special.stdtrit(free, 0.975) / special.ndtri(0.975)
    for name, column in {"intercept": "intercept", **{name: f"coef_{name}" for name in _names(models)}}.items():
        weights = models["weight"] * (models[column].notna() if conditional else 1)
        weights, values, errors = weights / weights.sum(), models[column].fillna(0), models[f"se_{name}"].fillna(0)
        estimate = weights @ values
        spreads = [np.sqrt(weights @ ((errors * factor) ** 2 + (values - estimate) ** 2)) for factor in (1, widening)]
        rows[name] = estimate, *spreads
    return pd.DataFrame.from_dict(rows, orient="index", columns=["estimate", "se", "adjusted_se"])
