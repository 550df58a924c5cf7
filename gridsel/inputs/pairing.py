"""Which value of each predictor goes with each year of the predictand."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from gridsel.errors import GridselError, whole_number
from gridsel.geography import cell_areas
from gridsel.inputs.grids import on_cells_of
from gridsel.inputs.learning import Learner
from gridsel.inputs.predictors import BestRegion, ByLabel, Concurrent, EOFs, Screened, Trend
from gridsel.inputs.timeline import month_numbers, season_months
from gridsel.months import Season, describe

Predictors: TypeAlias = Mapping[Any, Any] | xr.Dataset | pd.DataFrame


@dataclass(frozen=True)
class Column:
    """One predictor on the predictand's years: (year,) if it is shared, or (year, *cells) if it is local."""

    values: xr.Variable
    covered: np.ndarray  # the years that its record reaches
    describe: Callable[[int], str]  # the pairing of the year at this place, in words
    source: Callable[[int], str]  # and where that year's value comes from, such as "Sep-Nov 1961"
    units: str = ""
    months: tuple[np.ndarray, np.ndarray] | None = None  # the observed months behind each year's value
    # For a learnt predictor, `values` are zeros that only mark its missing years. The first of a set has this.
    learner: Learner | None = None
    is_trend: bool = False

    @property
    def sentence(self) -> str:
        return self.describe(int(np.argmax(self.covered)))


@dataclass(frozen=True)
class Paired:
    predictand: xr.DataArray  # (year, *cells), over the period
    years: np.ndarray
    columns: dict[str, Column]

    @property
    def dim(self) -> Any:
        return self.predictand.dims[0]

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    @property
    def sentences(self) -> list[str]:
        return [f"{name}: {column.sentence}" for name, column in self.columns.items()]

    @property
    def learners(self) -> dict[int, Learner]:
        return {place: column.learner for place, column in enumerate(self.columns.values()) if column.learner}

    @cached_property
    def complete(self) -> np.ndarray:
        """The years in which every shared predictor is present."""
        shared = [np.isfinite(column.values.values) for column in self.columns.values() if column.values.ndim == 1]
        return np.logical_and.reduce([np.ones(len(self.years), bool), *shared])


def checked_predictand(predictand: xr.DataArray, dim: str) -> tuple[xr.DataArray, np.ndarray]:
    """The predictand with `dim` first and in order, and its years. Labels that are not years are numbered."""
    if isinstance(predictand, pd.Series):
        predictand = xr.DataArray(predictand.rename_axis(dim))
    if not isinstance(predictand, xr.DataArray) or predictand.dtype.kind not in "fiub":
        raise GridselError("The predictand must be one DataArray of numbers.")
    if dim not in predictand.dims:
        raise GridselError(
            f"The predictand has no dimension '{dim}', only: {', '.join(map(str, predictand.dims))}. "
            "Reduce it with gridsel.seasonal, or name the dimension with dim=."
        )
    if not predictand.size:
        raise GridselError(f"The predictand is empty: its sizes are {dict(predictand.sizes)}.")
    predictand = predictand.transpose(dim, ...)
    labels = predictand[dim].values
    if len(np.unique(labels)) < len(labels):
        raise GridselError(f"The predictand has the same {dim} twice.")
    if labels.dtype.kind == "M" and len(np.unique(months := month_numbers(predictand[dim]) // 12)) == len(labels):
        labels = months
    if labels.dtype.kind not in "fiu" or (labels % 1 != 0).any():
        return predictand, np.arange(len(labels))
    if (np.diff(labels.astype(np.int64)) < 0).any():
        predictand, labels = predictand.isel({dim: np.argsort(labels)}), np.sort(labels)
    return predictand, labels.astype(np.int64)


def named(predictors: Predictors) -> dict[str, Any]:
    if not isinstance(predictors, Mapping | pd.DataFrame):
        raise GridselError('Give the predictors by name: {"nino34": nino, "trend": gridsel.Trend()}, or as a Dataset.')
    return {str(name): predictors[name] for name in predictors if name not in ("season_start", "season_end")}


def pair(predictand: xr.DataArray, predictors: Predictors, dim: str = "year") -> Paired:
    """Pair every predictor, over the period: the predictand's years from the first to the last that all reach."""
    paired = pair_all_years(predictand, predictors, dim)
    reached = period_of(paired)
    if len(reached) == len(paired.years):
        return paired
    return pair_all_years(paired.predictand[reached[0] : reached[-1] + 1], predictors, dim)


def period_of(paired: Paired) -> np.ndarray:
    years, columns = paired.years, paired.columns
    reached = np.flatnonzero(np.all([np.ones(len(years), bool), *(c.covered for c in columns.values())], axis=0))
    if not len(reached):
        spans = [f"{name} covers {year_span(years[column.covered])}" for name, column in columns.items()]
        raise GridselError(f"No year of the predictand ({year_span(years)}) has every predictor: {'; '.join(spans)}.")
    return np.arange(reached[0], reached[-1] + 1)


def pair_all_years(predictand: xr.DataArray, predictors: Predictors, dim: str = "year") -> Paired:
    predictand, years = checked_predictand(predictand, dim)
    columns: dict[str, Column] = {}
    for name, predictor in named(predictors).items():
        column = pair_one(name, predictor, predictand, years)
        count = column.learner.count if column.learner else 1
        for k, label in enumerate([f"{name}_{k + 1}" for k in range(count)] if count > 1 else [name]):
            if label in columns:
                raise GridselError(f"Two predictors are named {label}.")
            columns[label] = replace(column, learner=None) if k else column
    return Paired(predictand, years, columns)


def in_period(paired: Paired) -> np.ndarray:
    """Marks the period among the pairing's years."""
    return np.isin(np.arange(len(paired.years)), period_of(paired))


def year_span(years: np.ndarray) -> str:
    """Years as runs: "1950-1953, 1960"."""
    runs = np.split(years, np.flatnonzero(np.diff(years) != 1) + 1) if len(years) else []
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs) or "none of them"


def pair_one(name: str, predictor: Any, predictand: xr.DataArray, years: np.ndarray) -> Column:
    dim = predictand.dims[0]
    if isinstance(predictor, ByLabel) and isinstance(predictor.data, Trend | EOFs | Screened | BestRegion):
        predictor = _series_by_label(predictor.data)
    if isinstance(predictor, Trend):
        values, covered = xr.Variable(dim, years.astype(float)), np.ones(len(years), bool)
        return Column(values, covered, lambda t: "a linear trend", lambda t: "", str(dim), is_trend=True)
    if isinstance(predictor, EOFs | Screened | BestRegion):
        return _learnt(name, predictor, predictand)
    aligned = on_years_of(name, predictor, predictand)
    values = on_cells_of(aligned.data, predictand, dim, f"Predictor {name}").variable
    # Shared series are tiny, and the kernels need them whole.
    values = values.compute() if values.ndim == 1 else values.set_dims(dict(predictand.sizes))
    units = str(aligned.data.attrs.get("units", ""))
    return Column(values, aligned.covered, partial(_sentence, [aligned]), aligned.source, units, aligned.months)


def _series_by_label(predictor: Trend | EOFs | Screened | BestRegion) -> Trend | EOFs | Screened | BestRegion:
    if isinstance(predictor, Trend):
        return predictor
    if isinstance(predictor, Screened) and isinstance(predictor.data, Mapping):
        return replace(predictor, data={name: ByLabel(series) for name, series in named(predictor.data).items()})
    return replace(predictor, data=ByLabel(predictor.data))


def _sources(candidates: list["Aligned"], place: int) -> str:
    return " and ".join(dict.fromkeys(filter(None, (aligned.source(place) for aligned in candidates))))


def _sentence(candidates: list["Aligned"], place: int) -> str:
    """The pairing of one year, with each season that any of the series comes from."""
    return "; ".join(dict.fromkeys(aligned.sentence(place) for aligned in candidates))


def _learnt(name: str, predictor: EOFs | Screened | BestRegion, predictand: xr.DataArray) -> Column:
    is_list = isinstance(predictor.data, Mapping)
    series = list(named(predictor.data).values()) if is_list else [predictor.data]
    if not series:
        raise GridselError(f"Predictor {name} has no candidates to screen.")
    candidates = [on_years_of(name, data, predictand) for data in series]
    fields = [aligned.data for aligned in candidates]
    values = np.column_stack([field.values.reshape(len(field), -1) for field in fields]).astype(float)
    area = np.concatenate([cell_areas(field[0]) for field in fields])
    held = np.isfinite(values)
    # One index's gap costs the year, as a candidate's does. One gridpoint's gap costs only that gridpoint.
    present = held.all(axis=1) if is_list else held.any(axis=1)
    values, area = values[:, held.any(axis=0)], area[held.any(axis=0)]
    held = np.isfinite(values[present])
    if 2 * held.all(axis=0).sum() < len(area):
        worst = predictand[predictand.dims[0]].values[present][held.sum(axis=1).argmin()]
        raise GridselError(
            f"Predictor {name} is learnt from series without gaps, but only {held.all(axis=0).sum():,} of its "
            f"{len(area):,} have none. Most are missing for {worst}. Choose other years, or mask the field."
        )
    if isinstance(predictor, EOFs):
        learner, what = Learner("eofs", values, area, whole_number("modes", predictor.modes, 1)), "an EOF of"
    elif isinstance(predictor, Screened):
        learner, what = Learner("screen", values, area, whole_number("keep", predictor.keep, 1)), "screened from"
    elif 0 < predictor.within <= 1:
        learner, what = Learner("region", values, area, 1, predictor.within), "the best region of"
    else:
        raise GridselError(f"within must lie between 0 and 1, not {predictor.within}.")
    if learner.count > min(len(area), len(values) - 1):
        raise GridselError(
            f"Predictor {name} cannot give {learner.count} series from {len(area)} in {len(values)} years."
        )
    dated = np.array([aligned.months for aligned in candidates if aligned.months])
    months = (dated[:, 0].min(axis=0), dated[:, 1].max(axis=0)) if len(dated) else None
    marks = xr.Variable(predictand.dims[0], np.where(present, 0.0, np.nan))
    return Column(
        marks,
        np.all([aligned.covered for aligned in candidates], axis=0),
        lambda t: f"{what} {held.all(axis=0).sum():,} series; {_sentence(candidates, t)}",
        partial(_sources, candidates),
        "",
        months,
        learner,
    )


class Aligned(NamedTuple):
    """One series or field on the predictand's years. The functions take a year's place among those."""

    data: xr.DataArray
    covered: np.ndarray  # the years that it has a value for
    sentence: Callable[[int], str]
    source: Callable[[int], str]
    months: tuple[np.ndarray, np.ndarray] | None  # the observed months behind each year's value


def _refuse_lost_dates(name: str, predictor_is_dated: bool) -> None:
    if predictor_is_dated:
        cause = f"Predictor {name} has dates, but the predictand has none"
        cure = "gridsel.seasonal(predictand, season)"
    else:
        cause = f"The predictand has dates, but predictor {name} has none"
        cure = "gridsel.seasonal(predictor, season)"
    raise GridselError(
        f"{cause}, so it could come from after the season that it predicts. pandas, groupby and sums of different "
        f"seasons drop dates. Give them with {cure}; or, if each value of {name} is labelled with the year that it "
        "predicts, wrap it in gridsel.ByLabel."
    )


def on_years_of(name: str, predictor: Any, predictand: xr.DataArray) -> Aligned:
    dim = predictand.dims[0]
    concurrent = by_label = False
    while isinstance(predictor, Concurrent | ByLabel):
        concurrent |= isinstance(predictor, Concurrent)
        by_label |= isinstance(predictor, ByLabel)
        predictor = predictor.data
    data = _labelled(name, predictor, predictand)
    target = season_months(predictand)
    own = None if by_label else season_months(data)
    months = None
    if own and data.attrs.get("season", dated := str(Season.spanning(own[0][0], own[1][0]))) != dated:
        raise GridselError(
            f"Predictor {name} is of {data.attrs['season']}, but carries the dates of {dated}. A Dataset has one "
            "set of dates for all its variables, so give predictors of different seasons in a dict."
        )
    if not by_label and (own is None) != (target is None):
        _refuse_lost_dates(name, own is not None)
    if target is None or own is None:
        wanted, held = predictand[dim].values, data[dim].values
        if (dim not in data.coords or dim not in predictand.coords) and len(held) != len(wanted):
            raise GridselError(f"Predictor {name} has {len(held)} values for {len(wanted)}, and no labels to pair by.")
        if dim not in data.coords or dim not in predictand.coords:
            wanted = held
    else:
        held, length = own[1], int(own[1][0] - own[0][0])
        wanted = _wanted_ends(name, data, own, target, concurrent)
        months = None if "issued" in data.coords else (wanted - length, wanted)
    if len(np.unique(held)) < len(held):
        raise GridselError(f"Predictor {name} has the same {dim} twice.")
    places = pd.Index(held).get_indexer(wanted)
    covered = places >= 0
    issued = month_numbers(data["issued"]) if own and "issued" in data.coords else None

    def source(t: int) -> str:
        if target is None or own is None:
            return ""
        if issued is not None:
            return f"forecast issued in {describe(issued[places[t]], issued[places[t]])}"
        return describe(wanted[t] - length, wanted[t])

    def sentence(t: int) -> str:
        if target is None or own is None:
            return f"paired by {dim}, without dates"
        own_months = describe(wanted[t] - length, wanted[t])
        target_months = describe(target[0][t], target[1][t])
        subject = own_months
        if issued is not None:
            subject = f"the {source(t)}" if own_months == target_months else f"the {source(t)} for {own_months}"
        verb = "is paired, not as a forecast, with" if concurrent else "predicts"
        return f"{subject} {verb} {target_months}"

    data = data.drop_vars([coord for coord in data.coords if dim in data[coord].dims]).transpose(dim, ...)
    if not np.array_equal(places, np.arange(len(held))):
        data = data.isel({dim: places.clip(0)})
    if not covered.all():
        data = data.where(xr.Variable(dim, covered))
    return Aligned(data, covered, sentence, source, months)


def _wanted_ends(
    name: str, data: xr.DataArray, own: tuple[np.ndarray, ...], target: tuple[np.ndarray, ...], concurrent: bool
) -> np.ndarray:
    """The last month of the predictor's season that each target season takes."""
    first, last = target
    end, length = own[1][0], own[1][0] - own[0][0]
    if not concurrent and "issued" not in data.coords:
        return first - 1 - (first - 1 - end) % 12
    # The latest occurrence that begins before the target is over; or the one before, if that overlaps it more.
    ends = last + length - (last + length - end) % 12
    overlap = [min(e, last[0]) - max(e - length, first[0]) + 1 for e in (ends[0], ends[0] - 12)]
    ends = ends - 12 * (overlap[1] > overlap[0])
    if "issued" in data.coords:
        ahead = end - month_numbers(data["issued"])[0]
        if ends[0] - ahead > first[0]:
            raise GridselError(f"Predictor {name} was issued after the target season had begun. Use an earlier start.")
    elif max(overlap) < 1:
        raise GridselError(f"Predictor {name} is marked concurrent, but its season does not overlap the target.")
    return ends


def _labelled(name: str, predictor: Any, predictand: xr.DataArray) -> xr.DataArray:
    dim = predictand.dims[0]
    if isinstance(predictor, pd.Series):
        labelled = (dim in predictand.coords and not isinstance(predictor.index, pd.RangeIndex)) or any(
            predictor.index[:1] != 0
        )
        if isinstance(predictor.index, pd.DatetimeIndex) and predictand[dim].dtype.kind != "M":
            raise GridselError(
                f"Predictor {name} has dates for labels. Reduce it with gridsel.seasonal(series, season)."
            )
        predictor = xr.DataArray(predictor.rename_axis(dim)) if labelled else predictor.to_numpy()
    if isinstance(predictor, np.ndarray | list | tuple) and np.ndim(predictor) == 1:
        predictor = xr.DataArray(predictor, dims=[dim])
    if not isinstance(predictor, xr.DataArray) or predictor.dtype.kind not in "fiub":
        raise GridselError(f"Predictor {name} must be a DataArray of numbers, or gridsel.Trend().")
    if not predictor.sizes.get(dim):
        raise GridselError(f"Predictor {name} has no values along '{dim}'. Reduce it with gridsel.seasonal first.")
    return predictor
