"""One predictor of any kind, on the predictand's years and cells."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from gridsel.errors import GridselError, unknown, whole_number
from gridsel.geography import cell_areas
from gridsel.inputs.alignment import Timing, on_years_of
from gridsel.inputs.factors import as_factor
from gridsel.inputs.grids import on_cells_of
from gridsel.inputs.learning import EofLearner, Learner, RegionLearner, ScreenLearner
from gridsel.inputs.predictors import BestRegion, ByLabel, EOFs, MultiModel, Pattern, Product, Screened, Trend
from gridsel.inputs.systems import systems_of
from gridsel.inputs.timeline import SeasonMonths
from gridsel.inputs.whole_fields import MOST_PATTERN_POINTS, PatternLearner, Source
from gridsel.sites import Sites

Predictors: TypeAlias = Mapping[Any, Any] | xr.Dataset | pd.DataFrame
Learnt: TypeAlias = EOFs | Screened | BestRegion | Pattern


# A system is told from the predictand by this many years, at about this many of the predictand's cells.
_TELLING_YEARS = 10
_COMPARED_CELLS = 5000
# The parts of a product are measured from their means in so many first years, which owe nothing to the future.
_ORIGIN_YEARS = 10


@dataclass(frozen=True)
class Column:
    """A place is that of a year among the predictand's."""

    # (year,) if the cells share it, and otherwise (year, *cells). A learnt one has zeros, and NaN in missing years.
    values: xr.Variable
    is_covered: np.ndarray  # marks the years that its record reaches
    timings: tuple[Timing | None, ...] = ()  # of each series that it comes from; None for one without dates
    units: str = ""
    is_trend: bool = False
    learner: Learner | None = None  # if it gives several predictors, only the first has it
    learnt_as: str = ""  # such as "an EOF of 540 series"
    fields: dict[str, xr.DataArray] = field(default_factory=dict)  # whose patterns it uses, on the same years
    levels: tuple[str, ...] = ()  # of a factor, whose values are their places
    holds_trend: bool = False  # it is a trend, or a product with one
    parts: tuple[str, ...] = ()  # the names of the predictors that it is the product of
    formula: str = ""  # and that product in words

    @property
    def is_shared(self) -> bool:
        return self.values.ndim == 1

    @property
    def first_covered(self) -> int:
        return int(np.argmax(self.is_covered))

    def sentence(self, place: int) -> str:
        """What predicts what in one year."""
        if self.is_trend:
            return "a linear trend"
        if self.formula:
            return self.formula
        undated = f"paired by {self.values.dims[0]}, without dates"
        sentences = [timing.sentence(place) if timing else undated for timing in self.timings]
        if self.learnt_as:
            sentences.insert(0, self.learnt_as)
        if self.levels:
            sentences.insert(0, "a factor")
        return _each_once("; ", sentences)

    def source(self, place: int) -> str:
        """Where one year's value comes from, such as "Sep-Nov 1961". It is empty without dates."""
        return _each_once(" and ", (timing.source(place) for timing in self.timings if timing))

    def lead(self) -> str:
        """Those months, counted from the target's first."""
        return _each_once(" and ", (timing.lead(self.first_covered) for timing in self.timings if timing))

    @property
    def observed_months(self) -> SeasonMonths | None:
        """The span of the observations behind each year's value. A model's forecasts observe nothing of it."""
        observed = [timing.months for timing in self.timings if timing and not timing.is_model]
        if not observed:
            return None
        first = np.min([months.first for months in observed], axis=0)
        last = np.max([months.last for months in observed], axis=0)
        return SeasonMonths(first, last)


def _each_once(separator: str, texts: Iterable[str]) -> str:
    return separator.join(dict.fromkeys(texts))


def by_name(predictors: Predictors) -> dict[str, Any]:
    if not isinstance(predictors, Mapping | pd.DataFrame):
        raise GridselError('Give the predictors by name: {"nino34": nino, "trend": gridsel.Trend()}, or as a Dataset.')
    return {str(name): predictors[name] for name in predictors if name not in ("season_start", "season_end")}


def column_of(name: str, predictor: Any, predictand: xr.DataArray, years: np.ndarray) -> Column:
    dim = predictand.dims[0]
    if isinstance(predictor, ByLabel) and isinstance(predictor.data, Trend | Learnt | MultiModel):
        predictor = _with_series_by_label(predictor.data)
    if isinstance(predictor, Trend):
        values = xr.Variable(dim, years.astype(float))
        return Column(values, np.ones(len(years), bool), units=str(dim), is_trend=True, holds_trend=True)
    if isinstance(predictor, MultiModel):
        return _systems_column(name, predictor, predictand)
    if isinstance(predictor, Learnt):
        return _learnt_column(name, predictor, predictand)
    factor = as_factor(name, predictor)
    aligned = on_years_of(name, factor.codes if factor else predictor, predictand)
    if factor:
        if aligned.data.ndim > 1:
            raise GridselError(f"Predictor {name} is a factor, which must be one series for all cells, and no field.")
        return Column(aligned.data.variable, aligned.is_covered, (aligned.timing,), levels=factor.levels)
    values = on_cells_of(aligned.data, predictand, dim, f"Predictor {name}").variable
    # Shared series are tiny, and the kernels need them whole.
    values = values.compute() if values.ndim == 1 else values.set_dims(dict(predictand.sizes))
    if aligned.timing and aligned.timing.is_concurrent and _is_same_data(values, predictand.variable):
        raise GridselError(f"Predictor {name} cannot be concurrent, as it would be the predictand itself.")
    return Column(values, aligned.is_covered, (aligned.timing,), str(aligned.data.attrs.get("units", "")))


def product_column(name: str, product: Product, earlier: Mapping[str, Column]) -> Column:
    """`earlier` are the predictors that are listed before it."""
    parts = (str(product.first), str(product.second))
    for part in parts:
        if part not in earlier:
            raise unknown(f"part of the product {name}, among the predictors before it:", part, earlier)
        if earlier[part].levels or earlier[part].learnt_as or earlier[part].parts:
            raise GridselError(
                f"Predictor {name} cannot be a product of {part}, which is a factor, a product or is learnt. "
                "Give it as a series of its own, with requires."
            )
    first, second = (earlier[part] for part in parts)
    origins = _origin(first), _origin(second)
    values = (first.values - origins[0]) * (second.values - origins[1])
    origin_words = ["its early mean" if origin.ndim else f"{float(origin):.7g}" for origin in origins]
    formula = " times ".join(f"({part} less {words})" for part, words in zip(parts, origin_words, strict=True))
    is_covered = first.is_covered & second.is_covered
    timings = first.timings + second.timings
    holds_trend = first.is_trend or second.is_trend
    return Column(values, is_covered, timings, holds_trend=holds_trend, parts=parts, formula=formula)


def _origin(column: Column) -> xr.Variable:
    """Measured from 0, the square of 27 °C is nearly a line in it, and the two have huge effects that cancel."""
    values = column.values.astype(float)
    dim = values.dims[0]
    is_early = values.notnull().cumsum(dim) <= _ORIGIN_YEARS
    early = values.where(is_early)
    return early.sum(dim) / np.maximum(early.count(dim), 1)


def _is_same_data(first: xr.Variable, second: xr.Variable) -> bool:
    """Whether two fields agree wherever both have a value. Lazy ones are not read, but told by their dask names."""
    if first.shape != second.shape:
        return False
    if first.chunks or second.chunks:
        return bool(first.chunks and second.chunks and first.data.name == second.data.name)
    in_both = np.isfinite(first.values) & np.isfinite(second.values)
    return bool(in_both.any()) and np.array_equal(first.values[in_both], second.values[in_both])


def _with_series_by_label(predictor: Trend | Learnt | MultiModel) -> Trend | Learnt | MultiModel:
    """`ByLabel` around a learnt predictor applies to each series that it is learnt from."""
    if isinstance(predictor, Trend):
        return predictor
    if isinstance(predictor, MultiModel):
        return MultiModel({name: ByLabel(system) for name, system in predictor.systems.items()})
    if isinstance(predictor, Screened) and isinstance(predictor.data, Mapping):
        return replace(predictor, data={name: ByLabel(series) for name, series in by_name(predictor.data).items()})
    return replace(predictor, data=ByLabel(predictor.data))


def _systems_column(name: str, predictor: MultiModel, predictand: xr.DataArray) -> Column:
    """A year counts if any system has it."""
    learner, aligned = systems_of(name, predictor, predictand)
    for system, of_system in aligned.items():
        if _holds_predictand(of_system.data, predictand):
            raise GridselError(f"System {system} of {name} is the predictand itself, and no forecast of it.")
    is_covered = np.any([source.is_present for source in learner.sources], axis=0)
    return Column(
        values=xr.Variable(predictand.dims[0], np.where(is_covered, 0.0, np.nan)),
        is_covered=is_covered,
        timings=tuple(of_system.timing for of_system in aligned.values()),
        learner=learner,
        learnt_as=f"the patterns and local values of {', '.join(aligned)}",
        fields={system: of_system.data for system, of_system in aligned.items()},
    )


def _holds_predictand(system: xr.DataArray, predictand: xr.DataArray) -> bool:
    """Whether some cell of a system, wherever it lies, has the very series of a cell of the predictand."""
    source = system.attrs.get("source_file")
    if predictand.chunks:
        return bool(source) and (source, system.name) == (predictand.attrs.get("source_file"), predictand.name)
    fields = [data.values.reshape(len(data), -1) for data in (system, predictand)]
    years = np.flatnonzero(np.isfinite(fields[0]).any(axis=1) & np.isfinite(fields[1]).any(axis=1))[:_TELLING_YEARS]
    series = []
    for values in fields:
        by_cell = values[years].T.astype(np.float32)
        # Series of a few distinct values, such as those of a desert, may agree by chance.
        distinct = (np.diff(np.sort(by_cell, axis=1), axis=1) > 0).sum(axis=1) + 1
        series.append(by_cell[distinct >= _TELLING_YEARS - 1])
    of_system = {cell.tobytes() for cell in series[0]}
    return any(cell.tobytes() in of_system for cell in series[1][:: 1 + len(series[1]) // _COMPARED_CELLS])


def _learnt_column(name: str, predictor: Learnt, predictand: xr.DataArray) -> Column:
    dim = predictand.dims[0]
    are_indices = isinstance(predictor.data, Mapping)
    series = list(by_name(predictor.data).values()) if are_indices else [predictor.data]
    if not series:
        raise GridselError(f"Predictor {name} has no candidates to screen.")
    sources = [on_years_of(name, data, predictand) for data in series]
    values = np.column_stack([source.data.values.reshape(len(predictand), -1) for source in sources])
    area = np.concatenate([cell_areas(source.data[0]) for source in sources])
    if isinstance(predictor, Pattern) and not are_indices:
        with_values = np.flatnonzero(np.isfinite(values).any(axis=0))
        kept = with_values[Sites.of(sources[0].data[0]).at(with_values).thinned(MOST_PATTERN_POINTS)]
        values, area = values[:, kept], area[kept]
    values = values.astype(float)

    is_present = np.isfinite(values)
    # One index's gap costs the year, as a candidate's does. One gridpoint's gap costs only that gridpoint.
    is_usable_year = is_present.all(axis=1) if are_indices else is_present.any(axis=1)
    has_values = is_present.any(axis=0)
    complete_count = _count_complete(name, is_present[is_usable_year][:, has_values], predictand[dim][is_usable_year])
    learner = _learner(name, predictor, values[:, has_values], area[has_values])
    return Column(
        values=xr.Variable(dim, np.where(is_usable_year, 0.0, np.nan)),
        is_covered=np.all([source.is_covered for source in sources], axis=0),
        timings=tuple(source.timing for source in sources),
        learner=learner,
        learnt_as=f"{learner.words} {complete_count:,} series",
        fields={name: sources[0].data} if isinstance(predictor, EOFs | Pattern) and not are_indices else {},
    )


def _count_complete(name: str, is_present: np.ndarray, years: xr.DataArray) -> int:
    """How many of the candidates (year, candidate) have no gap. It must be at least half of them."""
    candidates = is_present.shape[1]
    complete = int(is_present.all(axis=0).sum())
    if 2 * complete < candidates:
        worst_year = years.values[is_present.sum(axis=1).argmin()]
        raise GridselError(
            f"Predictor {name} is learnt from series without gaps, but only {complete:,} of its "
            f"{candidates:,} have none. Most are missing for {worst_year}. Choose other years, or mask the field."
        )
    return complete


def _learner(name: str, predictor: Learnt, values: np.ndarray, area: np.ndarray) -> Learner:
    learner: Learner
    if isinstance(predictor, EOFs):
        learner = EofLearner(values, area, whole_number("modes", predictor.modes, 1))
    elif isinstance(predictor, Pattern):
        source = Source(name, slice(None), np.arange(len(area)), is_present=np.isfinite(values).any(axis=1))
        learner = PatternLearner(values, area + 1e-12, 1, (source,))
    elif isinstance(predictor, Screened):
        learner = ScreenLearner(values, area, whole_number("keep", predictor.keep, 1))
    elif 0 < predictor.within <= 1:
        learner = RegionLearner(values, area, 1, predictor.within)
    else:
        raise GridselError(f"within must lie between 0 and 1, not {predictor.within}.")
    years, candidates = values.shape
    if learner.count > min(candidates, years - 1):
        raise GridselError(f"Predictor {name} cannot give {learner.count} series from {candidates} in {years} years.")
    return learner
