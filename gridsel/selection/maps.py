"""Choosing a model at every cell."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.inputs.columns import Predictors
from gridsel.inputs.factors import Term
from gridsel.inputs.pairing import Paired, pair
from gridsel.inputs.training import TrainingSet
from gridsel.kernels.sample import Sample
from gridsel.parameters import shared_parameters
from gridsel.results.kinds import Kind
from gridsel.results.models import identifiers
from gridsel.results.schema import Schema, Words, predictor_variables
from gridsel.selection.candidates import Candidates
from gridsel.selection.families import Family
from gridsel.selection.methods import METHODS, method_names
from gridsel.selection.selector import Selector
from gridsel.settings import DEFAULT_DIM, SelectionSettings
from gridsel.tiles import CellJob, Maps, Tile


@shared_parameters
def select(
    predictand: xr.DataArray,
    predictors: Predictors,
    methods: str | Iterable[str] | None = None,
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
    coefficients: str | None = None,
    dim: str = DEFAULT_DIM,
) -> xr.Dataset:
    """The subset of predictors that each method chooses at each cell, by an exact search.

    Parameters
    ----------
    {predictand, predictors, methods}
    {min_years, alpha, count_variance, max_predictors, always, apart, requires, leave_out, family, trials, errors}
    coefficients : str, optional
        One of `methods`, whose models' coefficients are added to the result.
    {dim}

    Returns
    -------
    xarray.Dataset
        `model_<method>` is a bit mask, in which bit j is the j-th predictor, 0 is climatology and -1 is "not
        fitted". `status` says why a cell is not fitted, and `n_years` counts its years. With `coefficients`, there
        are also `intercept`, `coef_<predictor>` and `r2`; or in its place `dispersion` for counts, and `phi` for AR(1)
        errors. A factor has `coef_<predictor>_<level>` for each level but its first. If the predictand is dask-backed,
        the maps are lazy.

    References
    ----------
    Tippett, M. K. (2010), "Predictor selection", lecture at the ICTP.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> nino = gridsel.seasonal(gridsel.open_index(gridsel.SAMPLE / "nino34.csv"), "ASO")
    >>> maps = gridsel.select(sst, {"nino34": nino, "trend": gridsel.Trend()}, ["aicc", "bic"])
    >>> int(maps.model_bic.sel(lat=2.5, lon=212.5))  # NINO3.4 alone
    1
    """
    settings = SelectionSettings.among(locals())
    paired = pair(predictand, predictors, dim)
    selector = Selector.of(Candidates.of(paired, settings), methods)
    candidates = selector.candidates
    lead = lead_method(coefficients, selector)
    record = paired.record(Kind.SELECTION, candidates.settings, min_years=candidates.min_years, lead_method=lead or "")

    names = [*(f"model_{name}" for name in selector.methods), "n_years", "status"]
    words: dict[str, Words] = {"method": {name: METHODS[name].title for name in selector.methods}}
    slope_names = predictor_variables("coef", [paired.label(term) for term in paired.terms])
    if lead:
        names += ["intercept", candidates.family.fit_measure, *slope_names]
        words |= _coefficient_words(paired, candidates.family, lead)
    schema = Schema.of(record, **words)

    selection = _Selection(selector, lead, dict(zip(paired.terms, slope_names, strict=True)))
    job = CellJob(
        partial(TrainingSet.of(paired).fill, selection.fill), schema.dtypes(names), selector.cost, selector.width
    )
    return record.attach(schema.describe(paired.map_cells(job)))


def lead_method(coefficients: str | None, selector: Selector) -> str | None:
    """The method whose coefficients are wanted, which must be one of the selector's."""
    if coefficients is None:
        return None
    (lead,) = method_names([coefficients])
    if lead not in selector.methods:
        raise GridselError(f"coefficients is '{lead}', which is not among the methods: {', '.join(selector.methods)}.")
    return lead


def _coefficient_words(paired: Paired, family: Family, lead: str) -> dict[str, Words]:
    fit_units = family.link or paired.predictand.attrs.get("units") or "unit"
    labels = [paired.label(term) for term in paired.terms]
    terms = {}
    for word, label, term in zip(identifiers(labels), labels, paired.terms, strict=True):
        column = paired.columns[paired.names[term.place]]
        per = (
            f"above {column.levels[paired.levels[term.place][0]]}" if column.levels else f"per {column.units or 'unit'}"
        )
        terms[word] = f"{label} ({fit_units} {per})"
    return {"lead": METHODS[lead].title, "fit_units": fit_units, "term": terms}


@dataclass(frozen=True)
class _Selection:
    selector: Selector
    lead: str | None
    slope_names: dict[Term, str]

    def fill(self, training: TrainingSet, tile: Tile, out: Maps) -> None:
        sample = training.sample(tile)
        selected = self.selector.choose(sample, training.period)
        for method, masks in selected.masks.items():
            out[f"model_{method}"][:] = sample.predictor_masks(masks)
        out["n_years"][:] = sample.moments.n
        out["status"][:] = selected.status
        if self.lead:
            self._fill_coefficients(training, sample, selected.masks[self.lead], out)

    def _fill_coefficients(self, training: TrainingSet, sample: Sample, masks: np.ndarray, out: Maps) -> None:
        family = self.selector.candidates.family
        fit = family.fit(sample, masks)
        slopes = dict(zip(training.terms(sample.predictor_count), fit.slopes, strict=True))
        for term, name in self.slope_names.items():
            out[name][:] = slopes.get(term, np.nan)
        out["intercept"][:] = fit.value - (fit.slopes * sample.point()).sum(axis=0)
        # Where gaps hide a factor's first level, nothing can be measured from it.
        for place, codes in training.levels.items():
            if Term(place, codes[0]) in self.slope_names:
                of_factor = [name for term, name in self.slope_names.items() if term.place == place]
                for name in ("intercept", *of_factor):
                    out[name][masks >> place & 1 == 1] = np.nan
        with np.errstate(all="ignore"):
            explained = 1 - fit.residual_squares / sample.moments.norm**2
        # Climatology explains nothing, whatever the rounding.
        measures = {"r2": np.where(masks == 0, 0, explained), "dispersion": fit.dispersion, "phi": fit.phi}
        out[family.fit_measure][:] = measures[family.fit_measure]
