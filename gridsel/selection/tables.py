"""All models of one series, ranked."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from gridsel.errors import GridselError
from gridsel.inputs.columns import Predictors
from gridsel.inputs.factors import Term
from gridsel.inputs.pairing import Paired, pair
from gridsel.inputs.training import one_series
from gridsel.kernels.glm import Failure, ModelFit
from gridsel.kernels.residuals import holdout_errors
from gridsel.kernels.sample import Sample
from gridsel.kernels.subsets import holds
from gridsel.parameters import shared_parameters
from gridsel.results.models import model_name
from gridsel.results.status import WHY, Status
from gridsel.selection.candidates import Candidates
from gridsel.selection.families import STATUS_OF_FAILURE, Counts
from gridsel.selection.likelihood import AkaikeWeights, Likelihoods, best_first, fullest_models
from gridsel.selection.limits import refuse_too_many_models
from gridsel.selection.methods import MAX_ENUMERATED, METHODS, method_names
from gridsel.selection.selector import Selector, held_out_folds
from gridsel.settings import DEFAULT_CRITERION, DEFAULT_DIM, SelectionSettings

# Some columns of the table, each with a value for every model.
Columns = dict[str, Any]


@shared_parameters
def table(
    predictand: xr.DataArray | pd.Series,
    predictors: Predictors,
    rank: str = DEFAULT_CRITERION,
    *,
    min_years: int | None = None,
    alpha: float = SelectionSettings.alpha,
    count_variance: bool = SelectionSettings.count_variance,
    max_predictors: int | None = None,
    always: str | Iterable[str] | None = None,
    apart: Iterable[Iterable[str]] | None = None,
    requires: Mapping[str, Iterable[str]] | None = None,
    leave_out: int = SelectionSettings.leave_out,
    family: str = SelectionSettings.family,
    trials: int | xr.DataArray | None = None,
    errors: str = SelectionSettings.errors,
    dim: str = DEFAULT_DIM,
) -> pd.DataFrame:
    """One row for each model of one series, best first, as MuMIn's `dredge` gives it.

    Parameters
    ----------
    predictand : xarray.DataArray or pandas.Series
        One series. Pick a cell of a field with `.sel()`.
    {predictors}
    rank : {"aic", "aicc", "bic", "qaic", "qaicc"}, default "aicc"
        The criterion behind the order, `delta`, `weight` and `evidence_ratio`. The last two are for counts.
    {min_years, alpha, count_variance, max_predictors, always, apart, requires, leave_out, family, trials, errors}
    {dim}

    Returns
    -------
    pandas.DataFrame
        `model` (the mask), `terms`, `df`, `loglik`, the criteria, `delta`, `weight`, `evidence_ratio` and `n`; and
        `intercept` and `coef_<predictor>`, with their errors `se_intercept` and `se_<predictor>`. A Gaussian table
        adds `rss`, `r2`, `cp`, `ftest_p` and each held-out method's squared error. One of counts adds `chat`,
        `dispersion` and each fit's `status`, and one with AR(1) errors adds only `phi`. A factor has
        `coef_<predictor>[<level>]` for each level but its first.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> nino = gridsel.seasonal(gridsel.open_index(gridsel.SAMPLE / "nino34.csv"), "ASO")
    >>> models = gridsel.table(sst.sel(lat=2.5, lon=212.5), {"nino34": nino, "trend": gridsel.Trend()})
    >>> models["terms"].tolist()
    ['nino34', 'nino34 + trend', 'climatology', 'trend']
    """
    settings = SelectionSettings.among(locals())
    paired = pair(predictand, predictors, dim)
    candidates = Candidates.of(paired, settings)
    (rank,) = method_names(Selector.of(candidates, [rank]).methods, candidates.family.criteria)
    refuse_too_many_models(candidates.subsets, {"table": MAX_ENUMERATED})
    sample, terms = one_series(paired)
    sample = _with_point_at_zero(sample)
    subsets = candidates.subsets.of_sample(sample)
    _refuse_unfitted(candidates, sample)

    likelihoods = Likelihoods(candidates, sample, sample.group())
    fit = candidates.family.fit(sample, subsets.masks, cells=np.zeros(len(subsets), int))
    columns: Columns = {
        "model": sample.predictor_masks(subsets.masks).astype(np.int32),
        "terms": [model_name(mask, paired.names) for mask in subsets.masks],
        "df": likelihoods.parameters,
        "loglik": likelihoods.loglik[:, 0],
    }
    for name in candidates.family.criteria:
        columns[name] = likelihoods.criterion(name)[:, 0]
    delta, weight = AkaikeWeights.of(columns[rank])
    with np.errstate(over="ignore"):
        columns |= {"delta": delta, "weight": weight, "evidence_ratio": np.exp(delta / 2), "n": sample.moments.n[0]}
    if isinstance(candidates.family, Counts):
        columns |= _count_columns(likelihoods, fit)
    elif fit.phi is not None:
        columns["phi"] = fit.phi
    else:
        columns |= _least_squares_columns(candidates, sample, fit, paired.years)
    columns |= _coefficient_columns(fit, subsets.masks, terms, paired)

    order = best_first(delta, subsets, len(subsets))
    order = order[fit.failure[order] != Failure.NO_CANDIDATE]
    if not len(order):
        raise GridselError("No model can be fitted: the predictors in always are collinear, or too many for the years.")
    models = pd.DataFrame(columns).iloc[order].reset_index(drop=True)
    models.attrs = {"family": candidates.family.name, "rank": rank, "predictors": paired.names}
    return models


def _with_point_at_zero(sample: Sample) -> Sample:
    """With a last row in which every predictor is zero, so that a fit's value there is its intercept."""
    return sample.with_columns([np.append(column, 0) for column in sample.columns()])


def _refuse_unfitted(candidates: Candidates, sample: Sample) -> None:
    status = Status(candidates.status(sample)[0])
    if status == Status.FITTED:
        return
    reason = WHY[status]
    if status == Status.TOO_FEW_YEARS:
        reason += f": {sample.moments.n[0]}, where min_years is {candidates.min_years}"
    raise GridselError(f"This series is not fitted: it {reason}.")


def _count_columns(likelihoods: Likelihoods, fit: ModelFit) -> Columns:
    statuses = [STATUS_OF_FAILURE[failure].name.lower() for failure in fit.failure]
    return {"chat": likelihoods.overdispersion[0], "dispersion": fit.dispersion, "status": statuses}


def _least_squares_columns(candidates: Candidates, sample: Sample, fit: ModelFit, period: np.ndarray) -> Columns:
    subsets = candidates.subsets.of_sample(sample)
    group = sample.group()
    n = sample.moments.n[0]
    sse = fit.residual_squares
    total_squares = sample.moments.norm[0] ** 2
    full_variance = candidates.family.fit(sample, fullest_models(sample, group, subsets)).dispersion[0]
    # Against the smallest candidate, the F-test's p-value is the incomplete beta function of the ratio of their errors.
    tested = np.where(subsets.sizes > subsets.forced, subsets.sizes - subsets.forced, np.nan)
    dof = n - 1 - subsets.sizes
    columns = {
        "rss": sse,
        "r2": (1 - sse / total_squares).clip(0),
        "cp": sse / full_variance + 2 * (subsets.sizes + 1) - n,
        "ftest_p": special.betainc(dof / 2, tested / 2, (sse / sse[0]).clip(0, 1)),
    }
    for name, method in METHODS.items():
        if method.folds and len(subsets) <= method.max_models:
            folds = held_out_folds(name, sample.years, period, candidates.settings.leave_out)
            columns[name] = total_squares * holdout_errors(group, subsets, folds)
    return columns


def _coefficient_columns(fit: ModelFit, masks: np.ndarray, terms: list[Term], paired: Paired) -> Columns:
    columns = {"intercept": fit.value, "se_intercept": np.sqrt(fit.value_variance)}
    is_in_model = holds(masks, len(terms))
    for term in sorted(terms):
        place = terms.index(term)
        name = paired.label(term)
        columns[f"coef_{name}"] = np.where(is_in_model[place], fit.slopes[place], np.nan)
        columns[f"se_{name}"] = np.where(is_in_model[place], np.sqrt(fit.slope_variances[place]), np.nan)
    return columns
