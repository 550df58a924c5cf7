"""The forecast of one season."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from gridsel.analysis.data.chunks import CellJob, Output, map_cells
from gridsel.analysis.data.pairing import Paired, Predictors, checked_predictand, pair_all_years, period_of
from gridsel.analysis.data.timeline import season_dates, season_months
from gridsel.analysis.forecasting.pooling import Pool
from gridsel.analysis.forecasting.procedure import Part, Procedure, complete_years
from gridsel.analysis.forecasting.transforms import is_rainfall
from gridsel.analysis.selecting.folds import Design, Fold
from gridsel.analysis.selecting.models import identifiers, model_attrs, outlook_outputs, result_attrs, status_attrs
from gridsel.analysis.selecting.selector import default_min_years
from gridsel.analysis.selecting.status import FAILURES, Status
from gridsel.errors import GridselError, whole_number
from gridsel.kernels.climate import Climate, Record
from gridsel.months import Season, describe

# No real anomaly is this many times as far outside the training range as that range is wide.
_PLACEHOLDER = 5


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
    """The forecast of `year`, by default the one after the predictand's last, from the years before it alone.

    Args:
        method, transform, dry_below, selection: As in `hindcast`.
        base_period: The first and last year of the climatology and its terciles. By default, the training years.
        intervals: Central intervals, which become `lower_80`, `upper_80` and so on.
        exceed: Values, which become `prob_over_<value>`.
        exceed_percentiles: Percentiles (0 to 100) of the base period, which become `prob_over_p<percentile>`.

    Returns:
        Those, with `mean`, `prob_below`, `prob_normal`, `prob_above`, `climatology`, `threshold_low`,
        `threshold_high`, `model`, `status`, `extrapolated`, and each predictor's `contribution_<name>` and
        `inclusion_<name>`. The attribute `warnings` names shared predictors outside their training range.
    """
    paired = pair_all_years(_through(predictand, year, dim), predictors, dim)
    years, target = paired.years, len(paired.years) - 1
    warnings = _check_target(paired)
    training = np.isin(np.arange(len(years)), period_of(paired)) & (years < years[-1])
    if training.sum() < 3:
        raise GridselError(f"Only {training.sum()} years before {years[-1]} have every predictor.")
    procedure = Procedure.of(paired, method, transform, dry_below, **selection)
    needed = selection.get("min_years") or default_min_years(training.sum())
    fold = Fold(Design.of(paired, training, target), int(years[-1]), (years[-1], np.inf), needed)
    base = training if base_period is None else _base_years(years, base_period)
    request = _Request(
        _numbers("intervals", intervals, 1),
        _numbers("exceed", exceed),
        _numbers("exceed_percentiles", exceed_percentiles, 100),
    )
    outputs = outlook_outputs(paired, procedure.selector.family.is_count)
    outputs |= request.outputs(outputs["mean"].attrs.get("units", "1")) | _explanations(paired, procedure)
    words = [identifiers(paired.names)[k] for k in procedure.selector.order]
    function = _ForecastCells(procedure, fold, years, base, base_period is None, request, words, outputs)
    result = map_cells(
        CellJob(function, outputs, 2 * procedure.cost, procedure.width), paired, procedure.pools(paired, [fold], True)
    )
    season = season_months(paired.predictand)
    return result.assign_attrs(
        result_attrs(paired),
        first_year=int(years[training][0]),
        last_year=int(years[training][-1]),
        pairing="\n".join(f"{name}: {column.describe(target)}" for name, column in paired.columns.items()),
        year=int(years[-1]),
        target=describe(season[0][-1], season[1][-1]) if season else str(years[-1]),
        base_period=f"{years[base][0]}-{years[base][-1]}",
        method=procedure.method,
        transform=procedure.transform or "none",
        family=procedure.selector.family.name,
        is_rainfall=int(is_rainfall(paired.predictand) or procedure.transform is not None),
        warnings="\n".join(warnings),
    )


def cautions(issued: xr.Dataset) -> list[str]:
    """Which predictors of a forecast lie outside their training range, in words."""
    outside, fitted = int(issued["extrapolated"].sum()), int((issued["model"] >= 0).sum())
    local = [f"a local or learnt predictor is outside its training range at {outside:,} of {fitted:,} cells"] * bool(
        outside
    )
    return [*filter(None, issued.attrs["warnings"].split("\n")), *local]


def _through(predictand: xr.DataArray, year: int | None, dim: str) -> xr.DataArray:
    """The predictand's years before `year`, and then that year, with its dates but no values."""
    predictand, years = checked_predictand(predictand, dim)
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


def _check_target(paired: Paired) -> list[str]:
    """Refuse a predictor that is not there yet, and report those outside their training range."""
    warnings, year = [], paired.years[-1]
    for name, column in paired.columns.items():
        last = column.values[-1]
        if not column.covered[-1] or (last.chunks is None and last.isnull().all()):
            when = f" ({describe(column.months[0][-1], column.months[1][-1])})" if column.months else ""
            raise GridselError(
                f"Predictor {name} has no value{when} for the forecast of {year}: it is missing or not yet "
                "published. Update its file, give it an earlier season, or leave it out."
            )
        # A field is judged whole, as one dry cell's range says little. A lazy one is judged later, cell by cell.
        values = column.learner.values if column.learner else column.values.data
        if isinstance(values, np.ndarray) and not column.is_trend and np.isfinite(values[:-1]).any():
            low, high = np.nanmin(values[:-1]), np.nanmax(values[:-1])
            value = max(np.nanmin(values[-1]), np.nanmax(values[-1]), key=lambda value: max(low - value, value - high))
            words = f"{name} is {value:.4g} for {year}, outside its training range of {low:.4g} to {high:.4g}"
            if _is_placeholder(value, low, high):
                raise GridselError(
                    f"Predictor {words}, so far that it must be a placeholder. Set missing for its file."
                )
            warnings += [words] * (values.ndim == 1 and not low <= value <= high)
    return warnings


def _is_placeholder(value: Any, low: Any, high: Any, times: float = _PLACEHOLDER) -> Any:
    return (np.maximum(low - value, value - high) > times * (high - low)) & (high > low)


def _range(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)


def _base_years(years: np.ndarray, base_period: tuple[int, int]) -> np.ndarray:
    if np.shape(base_period) != (2,):
        raise GridselError(f"base_period must be a first and a last year, not {base_period!r}.")
    first, last = (whole_number("base_period", year, 0) for year in base_period)
    if not years[0] <= first <= last - 2 <= years[-2] - 2:
        raise GridselError(
            f"base_period is {first}-{last}, but it must be three or more of the predictand's years before the "
            f"forecast: {years[0]}-{years[-2]}."
        )
    return (years >= first) & (years <= last)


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

    def answer(self, procedure: Procedure, part: Part, climate: Climate, base: np.ndarray) -> dict[str, np.ndarray]:
        """`base` is the predictand of the base period, (year, cell)."""
        levels = np.array([(1 + sign * level) / 2 for level in self.intervals.values() for sign in (-1, 1)])
        rows = list(procedure.floored(part.distribution.quantiles(levels), climate)) if len(levels) else []
        points = [np.full(len(part.cells), value) for value in self.values.values()]
        if self.percentiles:
            ordered, n = np.sort(base[:, part.cells], axis=0), np.isfinite(base[:, part.cells]).sum(axis=0)
            places = np.multiply.outer(list(self.percentiles.values()), (n - 1).clip(0)) / 100
            low, high = (np.take_along_axis(ordered, f(places).astype(int), 0) for f in (np.floor, np.ceil))
            points += list(low + (high - low) * (places % 1))
        rows += list(part.distribution.above(np.array(points))) if points else []
        return dict(zip(self.outputs(""), rows, strict=True))


def _explanations(paired: Paired, procedure: Procedure) -> dict[str, Output]:
    scale = procedure.transform or procedure.selector.family.is_count
    units = {} if scale else {"units": paired.predictand.attrs.get("units") or "1"}
    own = f"{procedure.transform} of the predictand" if procedure.transform else "linear predictor"
    outputs = {}
    for name, word in zip(paired.names, identifiers(paired.names), strict=True):
        meaning = f"Contribution of {name} to the {own if scale else 'mean'}"
        outputs[f"contribution_{word}"] = Output(float, attrs={"long_name": meaning, **units})
        outputs[f"inclusion_{word}"] = Output(
            float, attrs={"long_name": f"Probability that the model holds {name}", "units": "1"}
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
    base: np.ndarray
    base_is_training: bool
    request: _Request
    words: list[str]
    outputs: dict[str, Output]

    def __call__(self, y: np.ndarray, columns: Sequence[np.ndarray], pools: list[Pool | None]) -> dict[str, np.ndarray]:
        found: dict[str, np.ndarray] = {
            name: np.full(y.shape[1], np.nan if out.dtype is float else -1, out.dtype)
            for name, out in self.outputs.items()
        }
        columns, design = list(columns), self.fold.design
        for k in (k for k, column in enumerate(columns) if column.ndim == 2):
            wild = _is_placeholder(columns[k][-1], *_range(columns[k][:-1]), 4 * _PLACEHOLDER)
            columns[k] = np.vstack([columns[k][:-1], np.where(wild, np.nan, columns[k][-1])])
        training = complete_years(y, columns)
        base = (training if self.base_is_training else complete_years(y, []))[self.base]
        climate = Record(base, self.years[self.base]).without(np.inf, np.inf)
        columns = design.learn(training, columns)
        status, parts = self.procedure.predict(replace(self.fold, design=design.learnt), pools[0], training, columns)
        # A base period needs as large a share of its years as the training period does.
        short = np.isfinite(base).sum(axis=0) < min(self.fold.min_years, 0.7 * len(base))
        for part in parts:
            own = Climate(*(np.where(short, np.nan, field)[part.cells] for field in climate))
            values, dry = self.procedure.outlook(part, own, lambda: base)
            values |= self.request.answer(self.procedure, part, own, base)
            masks = part.model()
            values["model"] = self.procedure.selector.user_masks(masks)
            for kind, rows in {"contribution": part.effects(), "inclusion": part.inclusion()}.items():
                values |= {f"{kind}_{word}": row for word, row in zip(self.words, rows, strict=True)}
            for name, value in values.items():
                found[name][part.cells] = value
            reasons = [np.isnan(values["mean"]), short[part.cells], dry]
            reasons = [*(masks == code for code in FAILURES), *reasons]
            codes = [*FAILURES.values(), Status.NO_CANDIDATE_MODEL, Status.TOO_FEW_YEARS, Status.DRY]
            status[part.cells] = np.select(reasons, codes)
        outside = np.zeros(y.shape[1], bool)
        learnt = [k for first, learner in design.learners.items() for k in range(first, first + learner.count)]
        for k, column in enumerate(columns):
            if column.ndim == 2 or k in learnt:
                low, high = _range(column[:-1])
                outside |= (column[-1] < low) | (column[-1] > high)
        return found | {"status": status, "extrapolated": outside & (found["model"] >= 0)}
