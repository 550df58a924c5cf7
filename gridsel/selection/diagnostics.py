"""How sure the choice of model is, and whether the chosen model's assumptions hold."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import xarray as xr
from scipy import special

from gridsel.inputs.columns import Predictors
from gridsel.inputs.pairing import pair
from gridsel.inputs.training import TrainingSet
from gridsel.kernels.sample import Sample
from gridsel.parameters import shared_parameters
from gridsel.results.kinds import Kind
from gridsel.results.models import NOT_FITTED
from gridsel.results.schema import Schema, predictor_variables
from gridsel.selection.candidates import Candidates
from gridsel.selection.families import Family
from gridsel.selection.fitted import fitted_series, lag_one_correlation
from gridsel.selection.likelihood import AkaikeWeights, Likelihoods
from gridsel.selection.limits import refuse_too_many_models
from gridsel.selection.methods import CRITERIA, MAX_ENUMERATED
from gridsel.selection.selector import Selector
from gridsel.settings import DEFAULT_CRITERION, DEFAULT_DIM, SelectionSettings
from gridsel.tiles import CellJob, Maps, Tile


@shared_parameters
def diagnose(
    predictand: xr.DataArray,
    predictors: Predictors,
    method: str = DEFAULT_CRITERION,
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
) -> xr.Dataset:
    """Maps of how sure a method's choice is, and of whether the chosen models' assumptions hold.

    Parameters
    ----------
    {predictand, predictors}
    method : str, default "aicc"
        The method of selection whose models are examined.
    {min_years, alpha, count_variance, max_predictors, always, apart, requires, leave_out, family, trials, errors}
    {dim}

    Returns
    -------
    xarray.Dataset
        The chosen `model` and its `status`; the residuals' `autocorrelation`; the largest `cooks_distance` and its
        `influential_year`; and `normality_p` or, for counts, `overdispersion`. An information criterion adds the
        winner's `weight`, `delta_runner_up`, `delta_climatology` and each `importance_<predictor>`. If the
        predictand is dask-backed, the maps are lazy.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> nino = gridsel.seasonal(gridsel.open_index(gridsel.SAMPLE / "nino34.csv"), "ASO")
    >>> doubt = gridsel.diagnose(sst, {"nino34": nino, "trend": gridsel.Trend()})
    >>> round(float(doubt.importance_nino34.sel(lat=2.5, lon=212.5)), 2)
    1.0
    """
    settings = SelectionSettings.among(locals())
    paired = pair(predictand, predictors, dim)
    candidates = Candidates.of(paired, settings)
    selector = diagnosing_selector(candidates, method)
    (method,) = selector.methods
    record = paired.record(Kind.DIAGNOSTICS, candidates.settings, method=method)
    schema = Schema.of(record)

    names = ["autocorrelation", "cooks_distance", "influential_year", candidates.family.residual_check]
    importance_names = predictor_variables("importance", paired.names)
    width = len(paired.years) * (len(paired.terms) + 1)
    if method in CRITERIA:
        names += ["weight", "delta_runner_up", "delta_climatology", *importance_names]
        width = max(width, len(candidates.subsets))
    diagnosis = _Diagnosis(selector, names, importance_names)
    fill = partial(TrainingSet.of(paired).fill, diagnosis.fill)
    job = CellJob(fill, schema.dtypes([*names, "model", "status"]), selector.cost + 0.02 * width, width)
    return record.attach(schema.describe(paired.map_cells(job)))


def diagnosing_selector(candidates: Candidates, method: str) -> Selector:
    """The selector of one method, if its models can be diagnosed."""
    selector = Selector.of(candidates, [method])
    if selector.methods[0] in CRITERIA:
        refuse_too_many_models(candidates.subsets, {"maps of doubt": MAX_ENUMERATED})
    return selector


@dataclass(frozen=True)
class _Diagnosis:
    selector: Selector
    names: list[str]  # of the variables that only a fitted cell has
    importance_names: list[str]

    def fill(self, training: TrainingSet, tile: Tile, out: Maps) -> None:
        (method,) = self.selector.methods
        sample = training.sample(tile)
        selected = self.selector.choose(sample, training.period)
        masks = selected.masks[method]
        out["model"][:] = sample.predictor_masks(masks)
        out["status"][:] = selected.status
        for name in self.names:
            out[name][:] = np.nan
        for cells in sample.split(masks != NOT_FITTED):
            fitted = sample.at(cells)
            values = _residual_checks(self.selector.candidates.family, fitted, masks[cells])
            if method in CRITERIA:
                values |= self._doubt(fitted, method)
            for name in self.names:
                out[name][cells] = values[name]

    def _doubt(self, sample: Sample, method: str) -> Maps:
        likelihoods = Likelihoods(self.selector.candidates, sample, sample.group())
        delta, weights = AkaikeWeights.of(likelihoods.criterion(method))
        has_runner_up = len(delta) > 1
        doubt = {
            "weight": np.fmax.reduce(weights),
            "delta_runner_up": np.partition(delta, 1, axis=0)[1] if has_runner_up else np.full(delta.shape[1], np.nan),
            "delta_climatology": delta[0],
        }
        importances = (likelihoods.subsets.membership[: sample.predictor_count] @ np.nan_to_num(weights)).clip(0, 1)
        return doubt | dict(zip(self.importance_names, importances, strict=True))


def _residual_checks(family: Family, sample: Sample, masks: np.ndarray) -> Maps:
    fitted = fitted_series(family, sample, masks)
    residuals = fitted.residuals
    n = sample.moments.n
    coefficients = 1 + np.bitwise_count(masks)
    with np.errstate(all="ignore"):
        # Cook's distance is r² h / (P (1 - h)²), for a Pearson residual r and a leverage h.
        cook = residuals**2 * fitted.leverages / (coefficients[:, None] * (1 - fitted.leverages) ** 2)
        cook = np.nan_to_num(cook)
        squares = np.nansum(residuals**2, axis=1)
        return {
            "autocorrelation": lag_one_correlation(residuals, sample.years),
            "cooks_distance": cook.max(axis=1),
            "influential_year": sample.years[cook.argmax(axis=1)],
            "overdispersion": squares / (n - coefficients),
            "normality_p": _shapiro_francia(residuals, n),
        }


def _shapiro_francia(residuals: np.ndarray, n: np.ndarray) -> np.ndarray:
    """The p-value of normality at each cell, from residuals (cell, year) of which `n` are present.

    The statistic W is the squared correlation of the sorted residuals with Blom's normal scores. By Royston's
    approximation, ln(1 - W) is normal, with a mean and a deviation that depend on n alone.
    """
    counts, count_of_cell = np.unique(n, return_inverse=True)
    ranks = np.arange(1, residuals.shape[1] + 1)
    blom = special.ndtri((ranks - 0.375) / (counts[:, None] + 0.25))
    scores = np.where(ranks <= counts[:, None], blom, 0)[count_of_cell]
    ordered = np.nan_to_num(np.sort(residuals, axis=1))
    statistic = (ordered * scores).sum(axis=1) ** 2 / ((ordered**2).sum(axis=1) * (scores**2).sum(axis=1))
    log_n = np.log(n)
    mean = -1.2725 + 1.0521 * (np.log(log_n) - log_n)
    deviation = 1.0308 - 0.26758 * (np.log(log_n) + 2 / log_n)
    return special.ndtr(-(np.log(1 - statistic) - mean) / deviation)
