"""Choosing a model at every cell."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.inputs.folds import Design
from gridsel.inputs.pairing import Paired, Predictors, pair
from gridsel.kernels.sample import Sample
from gridsel.results.models import identifiers, model_attrs, result_attrs, status_attrs
from gridsel.selection.families import Family
from gridsel.selection.methods import METHODS, method_names
from gridsel.selection.selector import Selector
from gridsel.tiles import CellJob, Output, map_cells


def select(
    predictand: xr.DataArray,
    predictors: Predictors,
    methods: str | Iterable[str] | None = None,
    *,
    min_years: int | None = None,
    alpha: float = 0.05,
    count_variance: bool = True,
    max_predictors: int | None = None,
    always: str | Iterable[str] | None = None,
    leave_out: int = 5,
    family: str = "gaussian",
    trials: int | xr.DataArray | None = None,
    coefficients: str | None = None,
    dim: str = "year",
) -> xr.Dataset:
    """The subset of predictors that each method chooses at each cell, by an exact search.

    Args:
        predictand: With the dimension `dim` and any others. If it is dask-backed, the maps are lazy.
        predictors: By name. Each is shared by all cells, or has the predictand's other dimensions too.
        methods: By default, Tippett's nine or, for counts, all that suit them.
        min_years: The fewest complete years that a cell needs. By default 70% of the period, and at least 10.
        alpha: The level of the significance tests.
        count_variance: Whether the error variance counts as a parameter, as it does in R.
        max_predictors: The most that a model may hold, those of `always` included.
        always: Predictors that every model holds. Tests are then against the model of these alone.
        leave_out: The odd window of years that the method "cv" leaves out.
        family: "gaussian"; or for counts "poisson", "negbin", "binomial" or "betabinomial".
        trials: The most that a binomial count can be. By default, the days that `seasonal` counted among.
        coefficients: One of `methods`, whose models' `intercept`, `coef_<predictor>` and `r2` are added.

    Returns:
        `model_<method>`, a bit mask in which bit j is the j-th predictor, 0 is climatology and -1 is "not
        fitted"; `status`, which says why not; and `n_years`.
    """
    paired = pair(predictand, predictors, dim)
    selector = Selector.of(
        paired,
        methods,
        min_years=min_years,
        alpha=alpha,
        count_variance=count_variance,
        max_predictors=max_predictors,
        always=always,
        leave_out=leave_out,
        family=family,
        trials=trials,
    )
    outputs = {
        f"model_{name}": Output(np.int32, attrs=model_attrs(f"Model chosen by {METHODS[name].title}", paired.names))
        for name in selector.methods
    }
    outputs["n_years"] = Output(np.int32, attrs={"long_name": "Years with all data present", "units": "1"})
    outputs["status"] = Output(np.int8, attrs=status_attrs())
    lead = None if coefficients is None else method_names(coefficients)[0]
    if lead and lead not in selector.methods:
        raise GridselError(f"coefficients is '{lead}', which is not among the methods: {', '.join(selector.methods)}.")
    if lead:
        outputs |= _fit_outputs(paired, selector.family, METHODS[lead].title)
    function = partial(_select_cells, selector, Design.of(paired), lead, identifiers(paired.names))
    maps = map_cells(CellJob(function, outputs, selector.cost, selector.width), paired)
    return maps.assign_attrs(
        result_attrs(paired),
        min_years=selector.min_years,
        family=selector.family.name,
        **({"lead_method": lead} if lead else {}),
    )


def _fit_outputs(paired: Paired, family: Family, title: str) -> dict[str, Output]:
    link = "log" if family.trials is None else "logit"
    units = link if family.is_count else paired.predictand.attrs.get("units") or "unit"
    names = {"intercept": f"Intercept ({units})"} | (
        {"dispersion": "Dispersion"} if family.is_count else {"r2": "R-squared"}
    )
    for word, (name, column) in zip(identifiers(paired.names), paired.columns.items(), strict=True):
        names[f"coef_{word}"] = f"Coefficient of {name} ({units} per {column.units or 'unit'})"
    return {key: Output(float, attrs={"long_name": f"{name} in the model of {title}"}) for key, name in names.items()}


def _select_cells(
    selector: Selector,
    design: Design,
    lead: str | None,
    words: list[str],
    y: np.ndarray,
    columns: Sequence[np.ndarray],
) -> dict[str, np.ndarray]:
    sample = design.sample(selector, y, columns)
    masks, status = selector.choose(sample, design.years)
    maps = {f"model_{name}": row for name, row in zip(selector.methods, selector.user_masks(masks), strict=True)}
    if lead:
        maps |= _coefficients(
            selector.family, sample, masks[selector.methods.index(lead)], [words[k] for k in selector.order]
        )
    return maps | {"n_years": sample.moments[0], "status": status}


def _coefficients(family: Family, sample: Sample, masks: np.ndarray, words: list[str]) -> dict[str, np.ndarray]:
    fit = family.fit(sample, masks)
    found = {f"coef_{word}": slope for word, slope in zip(words, fit.linear.slopes, strict=True)}
    found["intercept"] = fit.linear.value - (fit.linear.slopes * sample.point()).sum(axis=0)
    with np.errstate(all="ignore"):
        return found | {
            "r2": np.where(masks == 0, 0, 1 - fit.linear.sse / sample.moments[2] ** 2),
            "dispersion": fit.dispersion,
        }
