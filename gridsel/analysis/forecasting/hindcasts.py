"""Forecasts of past years, each made without that year."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from gridsel.analysis.data.chunks import CellJob, Output, map_cells
from gridsel.analysis.data.pairing import Predictors, pair
from gridsel.analysis.forecasting.pooling import Pool
from gridsel.analysis.forecasting.procedure import Procedure, complete_years
from gridsel.analysis.selecting.folds import Design, Fold, hindcast_folds
from gridsel.analysis.selecting.methods import AVERAGES
from gridsel.analysis.selecting.models import model_attrs, outlook_outputs, result_attrs
from gridsel.errors import GridselError
from gridsel.kernels.climate import Climate, Record


def hindcast(
    predictand: xr.DataArray,
    predictors: Predictors,
    method: str | None = None,
    *,
    scheme: str = "cv",
    leave_out: int = 5,
    initial_years: int = 20,
    transform: str | None = "auto",
    dry_below: float | None = None,
    select_once: bool = False,
    dim: str = "year",
    **selection: Any,
) -> xr.Dataset:
    """Each year's forecast, with everything that learns from data repeated without that year.

    Args:
        method: A method of `select`; or "pooled", "average_aicc" or "average_bic". By default "pooled" or, for
            counts, "aicc".
        scheme: "cv" leaves out a window of `leave_out` calendar years about the target. "past" trains on earlier
            years only, and leaves the first `initial_years` missing.
        transform: "sqrt", "log", "gamma", "empirical", "clip" or "none". "auto" is "sqrt" for rainfall.
        dry_below: Cells whose climatological mean is less than this get no terciles.
        select_once: Choose the model and learn predictors from all years, and refit only the coefficients. This
            is the common mistake, and is here to be measured.
        selection: The keywords of `select`, such as `always` and `family`.

    Returns:
        For each year and cell: `mean`, `prob_below`, `prob_normal`, `prob_above` and `model`; the fold's
        `climatology`, `threshold_low` and `threshold_high`; `observed`, in the years that
        have every predictor; and `crps` and `crps_climatology`.
    """
    paired, scheme = pair(predictand, predictors, dim), str(scheme).lower()
    procedure = Procedure.of(paired, method, transform, dry_below, **selection)
    folds = hindcast_folds(paired, scheme, leave_out, initial_years, selection.get("min_years"))
    if select_once and procedure.method in AVERAGES:
        raise GridselError(f"select_once needs a method that selects, and {procedure.method} averages.")
    outputs = outlook_outputs(paired, procedure.selector.family.is_count)
    units = outputs["mean"].attrs.get("units", "1")
    for name, meaning in {"observed": "Observed", "crps": "CRPS", "crps_climatology": "CRPS of climatology"}.items():
        outputs[name] = Output(float, attrs={"long_name": meaning, "units": units})
    outputs["model"] = Output(np.int32, attrs=model_attrs("Model that the fold chose, or weighted most", paired.names))
    outputs = {name: replace(output, dims={dim: len(paired.years)}) for name, output in outputs.items()}
    once = Design.of(paired) if select_once else None
    function = partial(_hindcast_cells, procedure, folds, once, paired.years)
    job = CellJob(function, outputs, procedure.cost * len(folds), procedure.width, in_place=True)
    settings = {"leave_out": leave_out} if scheme == "cv" else {"initial_years": initial_years}
    if procedure.selector.family.trials is not None:
        paired = replace(
            paired, predictand=paired.predictand.assign_coords(trials=(dim, procedure.selector.family.trials))
        )
    return map_cells(job, paired, procedure.pools(paired, folds)).assign_attrs(
        result_attrs(paired) | settings,
        family=procedure.selector.family.name,
        method=procedure.method,
        scheme=scheme,
        transform=procedure.transform or "none",
    )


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
    y = complete_years(y, columns).astype(float, copy=False)
    for name, result in out.items():
        result[...] = {"model": -1, "observed": y}.get(name, np.nan)
    record, masks = Record(y, years), None
    if once:
        masks, columns = procedure.choose_once(once, y, columns)
    for fold, pool in zip(folds, pools, strict=True):
        own = replace(fold, design=fold.design.learnt) if once else fold
        climate = record.without(*fold.left_out, y[fold.target])
        base = partial(y.take, fold.design.rows[:-1], 0)
        for part in procedure.predict(own, pool, y, columns, masks)[1]:
            cells: Any = part.cells if len(part.cells) < y.shape[1] else slice(None)
            values, _ = procedure.outlook(part, Climate(*(field[cells] for field in climate)), base)
            values["model"] = procedure.selector.user_masks(part.model())
            values |= {
                "crps": part.distribution.crps(y[fold.target, cells]),
                "crps_climatology": climate.crps[cells],
            }
            for name, value in values.items():
                out[name][fold.target, cells] = value
    return out


def scheme_words(result: xr.Dataset) -> str:
    if result.attrs["scheme"] == "past":
        return f"from earlier years only, after the first {result.attrs['initial_years']}"
    return f"leaving out {result.attrs['leave_out']} year{'s' * (int(result.attrs['leave_out']) > 1)} at a time"
