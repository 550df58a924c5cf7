"""Forecasts of past years, each made without that year."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.forecasting.normals import Observations
from gridsel.forecasting.pooling import Pool
from gridsel.forecasting.procedure import Procedure
from gridsel.inputs.folds import Design, Fold, base_years, hindcast_folds
from gridsel.inputs.pairing import Paired, Predictors, in_period, pair, pair_all_years, period_of
from gridsel.results.models import model_attrs, outlook_outputs, result_attrs
from gridsel.selection.methods import AVERAGES
from gridsel.selection.selector import odd_window
from gridsel.tiles import CellJob, Output, map_cells


def hindcast(
    predictand: xr.DataArray,
    predictors: Predictors,
    method: str | None = None,
    *,
    scheme: str = "cv",
    leave_out: int = 5,
    initial_years: int = 20,
    base_period: tuple[int, int] | None = None,
    transform: str | None = "auto",
    dry_below: float | None = None,
    select_once: bool = False,
    inner_leave_out: int = 5,
    dim: str = "year",
    **selection: Any,
) -> xr.Dataset:
    """Each year's forecast, with everything that learns from data repeated without that year.

    Parameters
    ----------
    predictand : xarray.DataArray
        With the dimension `dim` and any others. If it is dask-backed, the result is lazy.
    predictors : mapping
        By name, as for `select`.
    method : str, optional
        A method of `select`; or "pooled", "average_aicc" or "average_bic". By default "pooled" or, for counts,
        "aicc".
    scheme : {"cv", "past"}, default "cv"
        "cv" leaves out a window of years about the target. "past" trains on earlier years only.
    leave_out : int, default 5
        With "cv": the odd window of calendar years.
    initial_years : int, default 20
        With "past": the years before the first hindcast.
    base_period : (int, int), optional
        The first and last year of the climatology and its terciles, less those that a fold may not see. By
        default, each fold's training years. A fold that may see neither ten of them nor half is left missing.
    transform : {"auto", "sqrt", "log", "gamma", "empirical", "clip", "none"}, default "auto"
        The scale of the fit. "auto" is "sqrt" for a predictand whose name says that it is rainfall.
    dry_below : float, optional
        Cells whose climatological mean is less than this get no terciles.
    select_once : bool, default False
        Choose the model and learn predictors from all years, and refit only the coefficients. This is the common
        mistake, and is here to be measured. The result, its scores and their figures say so.
    inner_leave_out : int, default 5
        The window by which the method "cv" chooses inside each fold. `select` and `forecast` call it `leave_out`.
    dim : str, default "year"
        The dimension of the years.
    **selection
        The other keywords of `select`, such as `always` and `family`.

    Returns
    -------
    xarray.Dataset
        For each year and cell: `mean`, `prob_below`, `prob_normal`, `prob_above` and `model`; the fold's
        `climatology`, `threshold_low`, `threshold_high`, and climatology's probabilities `climate_below` and
        `climate_above`; `observed`, in the years that have every predictor; and `crps` and `crps_climatology`.
        With a base period, `base_observed` holds its observations, along `base_year`.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> past = gridsel.hindcast(sst, {"trend": gridsel.Trend()}, base_period=(1981, 2010))
    >>> past.sizes["year"], past.attrs["base_period"]
    (50, '1981-2010')
    """
    scheme = str(scheme).lower()
    of_period = pair(predictand, predictors, dim)
    # A base period may reach years that the predictors do not.
    paired = of_period if base_period is None else pair_all_years(predictand, predictors, dim)
    base = None if base_period is None else base_years(paired.years, base_period, paired.years)
    inner_window = odd_window("inner_leave_out", inner_leave_out)
    procedure = Procedure.of(paired, method, transform, dry_below, leave_out=inner_window, **selection)
    if select_once and procedure.method in AVERAGES:
        raise GridselError(f"select_once needs a method that selects, and {procedure.method} averages.")
    min_years = selection.get("min_years")
    folds = hindcast_folds(paired, scheme, leave_out, initial_years, min_years, base)
    past = run_folds(paired, procedure, folds, select_once)
    if base is not None:
        period = period_of(paired)
        past = past.isel({dim: slice(period[0], period[-1] + 1)})
        of_base = paired.predictand.variable[base]
        attrs = past["observed"].attrs | {"long_name": "Observed in the base period"}
        past["base_observed"] = ("base_year", *of_base.dims[1:]), of_base.data.astype(float), attrs
        past.coords["base_year"] = paired.years[base]
    return past.assign_attrs(
        result_attrs(of_period),
        **({"leave_out": leave_out} if scheme == "cv" else {"initial_years": initial_years}),
        family=procedure.selector.family.name,
        method=procedure.method,
        scheme=scheme,
        transform=procedure.transform or "none",
        base_period="" if base is None else f"{paired.years[base][0]}-{paired.years[base][-1]}",
        select_once=int(bool(select_once)),
        settings=_settings(paired, procedure, min_years),
    )


def _settings(paired: Paired, procedure: Procedure, min_years: int | None) -> str:
    """What a reference needs to use the same method with other predictors, as JSON."""
    selector = procedure.selector
    forced = selector.order[len(selector.order) - selector.subsets.forced :]
    columns = list(paired.columns.values())
    return json.dumps(
        {
            "min_years": None if min_years is None else int(min_years),
            "alpha": selector.alpha,
            "count_variance": selector.count_variance,
            "inner_leave_out": selector.leave_out,
            "dry_below": None if procedure.dry_below is None else float(procedure.dry_below),
            "may_be_amount": procedure.may_be_amount,
            "always_trend": any(columns[k].is_trend for k in forced),
        }
    )


def run_folds(paired: Paired, procedure: Procedure, folds: list[Fold], select_once: bool = False) -> xr.Dataset:
    """The variables of a hindcast."""
    outputs = outlook_outputs(paired)
    units = outputs["mean"].attrs.get("units", "1")
    for name, meaning in {"observed": "Observed", "crps": "CRPS", "crps_climatology": "CRPS of climatology"}.items():
        outputs[name] = Output(float, attrs={"long_name": meaning, "units": units})
    outputs["model"] = Output(np.int32, attrs=model_attrs("Model that the fold chose, or weighted most", paired.names))
    outputs = {name: replace(output, dims={paired.dim: len(paired.years)}) for name, output in outputs.items()}
    once = Design.of(paired, in_period(paired)) if select_once else None
    function = partial(_hindcast_cells, procedure, folds, once, paired.years)
    job = CellJob(function, outputs, procedure.cost * len(folds), procedure.width, in_place=True)
    trials = procedure.selector.family.trials
    if trials is not None:
        paired = replace(paired, predictand=paired.predictand.assign_coords(trials=(paired.dim, trials)))
    return map_cells(job, paired, procedure.pools(paired, folds))


def _hindcast_cells(
    procedure: Procedure,
    folds: list[Fold],
    once: Design | None,
    years: np.ndarray,
    y: np.ndarray,
    columns: Sequence[np.ndarray],
    pools: list[Pool | None],
    out: dict[str, np.ndarray],
) -> dict[str, np.ndarray]:
    observations = Observations(y, columns, years)
    y = observations.complete
    for name, result in out.items():
        result[...] = {"model": -1, "observed": y}.get(name, np.nan)
    masks = None
    if once:
        masks, columns = procedure.choose_once(once, y, columns)
    for fold, pool in zip(folds, pools, strict=True):
        if once:
            fold = replace(fold, design=fold.design.learnt)
        _, parts = procedure.predict(fold, pool, y, columns, observations.normals(fold), masks)
        for part in parts:
            cells: Any = part.cells if len(part.cells) < y.shape[1] else slice(None)
            values = part.outlook(procedure.dry_below) | part.scores(y[fold.target, cells])
            values["model"] = procedure.selector.user_masks(part.explanation.model())
            for name, value in values.items():
                out[name][fold.target, cells] = value
    return out
