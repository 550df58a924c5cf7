"""The forecast of one season."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from gridsel.errors import GridselError, whole_number
from gridsel.forecasting.normals import Observations
from gridsel.forecasting.parts import Part
from gridsel.forecasting.pooling import Pool
from gridsel.forecasting.procedure import Procedure
from gridsel.forecasting.ranges import check_predictors, is_outside, without_placeholders
from gridsel.inputs.folds import Design, Fold, base_years
from gridsel.inputs.pairing import Paired, Predictors, checked_predictand, in_period, pair_all_years
from gridsel.inputs.quantities import has_amount_units, is_rainfall
from gridsel.inputs.seasons import without_empty_ends
from gridsel.inputs.timeline import season_dates, season_months
from gridsel.months import Season, describe
from gridsel.results.models import identifiers, model_attrs, outlook_outputs, result_attrs, status_attrs
from gridsel.results.status import FAILURES, Status
from gridsel.selection.selector import default_min_years
from gridsel.tiles import CellJob, Output, map_cells


def forecast(
    predictand: xr.DataArray,
    predictors: Predictors,
    year: int | None = None,
    method: str | None = None,
    *,
    base_period: tuple[int, int] | None = None,
    intervals: Iterable[float] = (0.8, 0.95),
    exceed: Iterable[float] = (),
    exceed_percentiles: Iterable[float] = (),
    transform: str | None = "auto",
    dry_below: float | None = None,
    dim: str = "year",
    **selection: Any,
) -> xr.Dataset:
    """The forecast of `year`, by default the one after the last with data, from the years before it alone.

    Parameters
    ----------
    predictand : xarray.DataArray
        With the dimension `dim` and any others. If it is dask-backed, the result is lazy.
    predictors : mapping
        By name, as for `select`. Each must have its value for `year`.
    year : int, optional
        By the last month of its season.
    method : str, optional
        A method of `select`; or "pooled", "average_aicc" or "average_bic". By default "pooled" or, for counts,
        "aicc".
    base_period : (int, int), optional
        The first and last year of the normal, from which the forecast departs. By default, the training years.
    intervals : iterable of float, default (0.8, 0.95)
        Central intervals, which become `lower_80`, `upper_80` and so on.
    exceed : iterable of float
        Values, which become `prob_over_<value>`.
    exceed_percentiles : iterable of float
        Percentiles (0 to 100) of the base period, which become `prob_over_p<percentile>`.
    transform : {"auto", "sqrt", "log", "gamma", "empirical", "clip", "none"}, default "auto"
        The scale of the fit. "auto" is "sqrt" for a predictand whose name says that it is rainfall.
    dry_below : float, optional
        Cells whose climatological mean is less than this get no terciles.
    dim : str, default "year"
        The dimension of the years.
    **selection
        The keywords of `select`, such as `always` and `family`.

    Returns
    -------
    xarray.Dataset
        The intervals and chances asked for; `mean`, `prob_below`, `prob_normal` and `prob_above`; the normal's
        `climatology`, `threshold_low`, `threshold_high`, `climate_below` and `climate_above`; `model`, `status`,
        `extrapolated`, `first_observed` and `last_observed`; and each predictor's `contribution_<name>` and
        `inclusion_<name>`. The attribute `warnings` names shared predictors outside their training range.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> nino = gridsel.seasonal(gridsel.open_index(gridsel.SAMPLE / "nino34.csv"), "ASO")
    >>> outlook = gridsel.forecast(sst, {"nino34": nino}, 2011, base_period=(1981, 2010))
    >>> bool(outlook.prob_below.sel(lat=2.5, lon=212.5) > 0.9)
    True
    """
    paired = pair_all_years(_through(predictand, year, dim), predictors, dim)
    years, target = paired.years, len(paired.years) - 1
    warnings, pending_checks = check_predictors(paired)
    training = in_period(paired) & (years < years[-1])
    if training.sum() < 3:
        raise GridselError(f"Only {training.sum()} years before {years[-1]} have every predictor.")
    procedure = Procedure.of(paired, method, transform, dry_below, **selection)
    needed = selection.get("min_years") or default_min_years(training.sum())
    base = None if base_period is None else base_years(years, base_period, years[:-1])
    fold = Fold(Design.of(paired, training, target), int(years[-1]), needed, base)
    request = _Request(
        _numbers("intervals", intervals, 1),
        _numbers("exceed", exceed),
        _numbers("exceed_percentiles", exceed_percentiles, 100),
    )
    outputs = outlook_outputs(paired)
    outputs |= request.outputs(outputs["mean"].attrs.get("units", "1")) | _explanations(paired, procedure)
    words = [identifiers(paired.names)[k] for k in procedure.selector.order]
    function = _ForecastCells(procedure, fold, years, np.flatnonzero(training)[[0, -1]], request, words, outputs)
    job = CellJob(function, outputs, 2 * procedure.cost, procedure.width)
    result = map_cells(job, paired, procedure.pools(paired, [fold]), *pending_checks)
    normal_years = years[training if base is None else base]
    is_amount = is_rainfall(paired.predictand) or has_amount_units(paired.predictand) or bool(procedure.transform)
    season = season_months(paired.predictand)
    return result.assign_attrs(
        result_attrs(paired),
        first_year=int(years[training][0]),
        last_year=int(years[training][-1]),
        pairing="\n".join(f"{name}: {column.describe(target)}" for name, column in paired.columns.items()),
        sources=json.dumps([column.source(target) for column in paired.columns.values()]),
        year=int(years[-1]),
        target=describe(season[0][-1], season[1][-1]) if season else str(years[-1]),
        base_period=f"{normal_years[0]}-{normal_years[-1]}",
        method=procedure.method,
        transform=procedure.transform or "none",
        family=procedure.selector.family.name,
        is_rainfall=int(is_amount),
        warnings="\n".join(warnings),
    )


def _through(predictand: xr.DataArray, year: int | None, dim: str) -> xr.DataArray:
    """The predictand's years before `year`, and then that year, with its dates but no values."""
    predictand, years = checked_predictand(predictand, dim)
    if year is None:
        predictand, years = checked_predictand(without_empty_ends(predictand, dim), dim)
    year = int(years[-1]) + 1 if year is None else whole_number("year", year, 0)
    if year <= years[0]:
        raise GridselError(f"A forecast of {year} needs earlier years, but the predictand begins in {years[0]}.")
    if predictand[dim].dtype.kind not in "fiu":
        raise GridselError(f"A forecast needs years as the labels of '{dim}'. gridsel.seasonal gives them.")
    dates, labels = season_months(predictand), np.append(years[years < year], year)
    yearly = [name for name, coord in predictand.coords.items() if dim in coord.dims and name != "trials"]
    known = predictand.drop_vars(yearly).assign_coords({dim: years})[years < year]
    extended = known.reindex({dim: labels})
    if dates is None:
        return extended
    season = Season.spanning(dates[0][0], dates[1][0])
    return extended.assign_coords(season_dates(season, labels + dates[1][0] // 12 - years[0], dim))


def _numbers(name: str, given: Iterable[float] | float, limit: float | None = None) -> dict[str, float]:
    """The numbers, by a word for each that suits a variable's name."""
    values = np.atleast_1d(np.asarray(given))
    if (
        values.dtype.kind not in "fiu"
        or not np.isfinite(values).all()
        or (limit and ((values <= 0) | (values >= limit)).any())
    ):
        raise GridselError(f"{name} must be numbers{f' between 0 and {limit}' if limit else ''}, not {given}.")
    shown = 100 * values if limit == 1 else values
    words = [
        np.format_float_positional(round(v, 12), trim="-").replace("-", "minus_").replace(".", "_")
        for v in shown.astype(float)
    ]
    return dict(zip(words, values, strict=True))


@dataclass(frozen=True)
class _Request:
    intervals: dict[str, float]
    values: dict[str, float]
    percentiles: dict[str, float]

    def outputs(self, units: str) -> dict[str, Output]:
        names: dict[str, tuple[str, str]] = {}
        for word, level in self.intervals.items():
            names |= {
                f"{end}_{word}": (f"{end.title()} end of the {100 * level:g}% interval", units)
                for end in ("lower", "upper")
            }
        names |= {f"prob_over_{word}": (f"Probability of more than {v:g}", "1") for word, v in self.values.items()}
        names |= {
            f"prob_over_p{word}": (f"Probability of passing percentile {v:g}", "1")
            for word, v in self.percentiles.items()
        }
        return {
            name: Output(float, attrs={"long_name": meaning, "units": unit}) for name, (meaning, unit) in names.items()
        }

    def answer(self, part: Part) -> dict[str, np.ndarray]:
        levels = np.array([(1 + sign * level) / 2 for level in self.intervals.values() for sign in (-1, 1)])
        points = [np.full(len(part.cells), value) for value in self.values.values()]
        points += [part.normals.normal.quantile(percent / 100) for percent in self.percentiles.values()]
        rows: list[np.ndarray] = []
        if len(levels):
            rows += list(part.distribution.quantiles(levels))
        if points:
            rows += list(part.distribution.above(np.array(points)))
        return dict(zip(self.outputs(""), rows, strict=True))


def _explanations(paired: Paired, procedure: Procedure) -> dict[str, Output]:
    scale = procedure.transform or procedure.selector.family.is_count
    units = {} if scale else {"units": paired.predictand.attrs.get("units") or "1"}
    own = f"{procedure.transform} of the predictand" if procedure.transform else "linear predictor"
    outputs = {}
    for end in ("first", "last"):
        attrs = {
            "long_name": f"Observed in the {end} training year",
            "units": paired.predictand.attrs.get("units") or "1",
        }
        outputs[f"{end}_observed"] = Output(float, attrs=attrs)
    for name, word in zip(paired.names, identifiers(paired.names), strict=True):
        meaning = f"Contribution of {name} to the {own if scale else 'mean'}"
        outputs[f"contribution_{word}"] = Output(float, attrs={"long_name": meaning, **units})
        outputs[f"inclusion_{word}"] = Output(
            float,
            attrs={"long_name": f"Probability that the model holds {name}, by the cell's own record", "units": "1"},
        )
    return outputs | {
        "model": Output(np.int32, attrs=model_attrs("Model chosen, or weighted most", paired.names)),
        "status": Output(np.int8, attrs=status_attrs()),
        "extrapolated": Output(
            np.int8, attrs={"long_name": "1 where a local or learnt predictor is outside its training range"}
        ),
    }


@dataclass(frozen=True)
class _ForecastCells:
    procedure: Procedure
    fold: Fold
    years: np.ndarray
    ends: np.ndarray  # the places of the first and the last training year
    request: _Request
    words: list[str]
    outputs: dict[str, Output]

    def __call__(
        self, y: np.ndarray, columns: Sequence[np.ndarray], pools: list[Pool | None], *passed_checks: object
    ) -> dict[str, np.ndarray]:
        found: dict[str, np.ndarray] = {
            name: np.full(y.shape[1], np.nan if out.dtype is float else -1, out.dtype)
            for name, out in self.outputs.items()
        }
        design = self.fold.design
        columns = without_placeholders(columns)
        observations = Observations(y, columns, self.years)
        training = observations.complete
        columns = design.learn(training, columns)
        fold = replace(self.fold, design=design.learnt)
        status, parts = self.procedure.predict(fold, pools[0], training, columns, observations.normals(fold))
        for part in parts:
            values, status[part.cells] = self._describe(part)
            for name, value in values.items():
                found[name][part.cells] = value
        outside = np.zeros(y.shape[1], bool)
        for k, column in enumerate(columns):
            if column.ndim == 2 or k in design.learnt_places:
                outside |= is_outside(column)
        found["first_observed"], found["last_observed"] = training[self.ends]
        return found | {"status": status, "extrapolated": outside & (found["model"] >= 0)}

    def _describe(self, part: Part) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """A part's variables, and its cells' statuses."""
        values = part.outlook(self.procedure.dry_below) | self.request.answer(part)
        masks, inclusions = part.explanation.evidence()
        values["model"] = self.procedure.selector.user_masks(masks)
        effects = part.explanation.signal.effects(part.normals.place)
        for word, effect, inclusion in zip(self.words, effects, inclusions, strict=True):
            values[f"contribution_{word}"] = effect
            values[f"inclusion_{word}"] = inclusion
        reasons = [(masks == code, reason) for code, reason in FAILURES.items()]
        reasons += [
            (np.isnan(values["mean"]), Status.NO_CANDIDATE_MODEL),
            (np.isnan(values["climatology"]), Status.TOO_FEW_YEARS),
            (part.is_dry(self.procedure.dry_below), Status.DRY),
        ]
        return values, np.select([applies for applies, _ in reasons], [reason for _, reason in reasons])
