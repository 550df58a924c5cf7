"""A predictand with all its predictors, on the same years and cells."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gridsel.errors import GridselError
from gridsel.inputs.columns import Column, Predictors, by_name, column_of, product_column
from gridsel.inputs.factors import Term, column_terms
from gridsel.inputs.issues import lead_of
from gridsel.inputs.learning import Learner
from gridsel.inputs.predictors import Product
from gridsel.inputs.timeline import month_numbers
from gridsel.inputs.whole_fields import Source, SystemsLearner
from gridsel.results.kinds import Kind
from gridsel.results.record import Record
from gridsel.settings import DEFAULT_DIM, SelectionSettings
from gridsel.tiles import CellJob, map_cells


@dataclass(frozen=True)
class Paired:
    predictand: xr.DataArray  # (year, *cells)
    years: np.ndarray
    columns: dict[str, Column]

    @property
    def dim(self) -> Any:
        return self.predictand.dims[0]

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    @property
    def is_numbered(self) -> bool:
        """Whether its labels are no years, so that `years` only counts its rows."""
        return _years_of(self.predictand[self.dim]) is None

    @property
    def arrays(self) -> list[Any]:
        """The values of each predictor, which may be lazy."""
        return [column.values.data for column in self.columns.values()]

    @property
    def learners(self) -> dict[int, Learner]:
        """Each learner, by the place of the first predictor that it gives."""
        return {place: column.learner for place, column in enumerate(self.columns.values()) if column.learner}

    @cached_property
    def levels(self) -> dict[int, tuple[int, ...]]:
        """The codes that each factor has in the complete years, by its place."""
        return self.levels_in(np.flatnonzero(self.is_complete))

    def levels_in(self, rows: np.ndarray) -> dict[int, tuple[int, ...]]:
        """The same for some complete years. Without any, a factor has just its first level."""
        levels = {}
        for place, column in enumerate(self.columns.values()):
            if column.levels:
                levels[place] = tuple(np.unique(column.values.values[rows]).astype(int).tolist()) or (0,)
        return levels

    @property
    def terms(self) -> list[Term]:
        """Every coefficient but the intercept, in the order of the predictors."""
        return sorted(column_terms(len(self.columns), self.levels))

    def label(self, term: Term) -> str:
        """The predictor's name or, for a level of a factor, such as phase[warm]."""
        name = self.names[term.place]
        return name if term.level is None else f"{name}[{self.columns[name].levels[term.level]}]"

    @property
    def systems(self) -> list[Source]:
        """Those of every `MultiModel` among the predictors."""
        of_models = [learner.sources for learner in self.learners.values() if isinstance(learner, SystemsLearner)]
        return [source for sources in of_models for source in sources]

    def map_cells(self, job: CellJob, context: Any = None) -> xr.Dataset:
        """Runs a job over these inputs, with the cells' sites if the job or any learner needs them."""
        needs_sites = job.needs_sites or any(learner.needs_sites for learner in self.learners.values())
        return map_cells(replace(job, needs_sites=needs_sites), self.predictand, self.arrays, context)

    @cached_property
    def is_complete(self) -> np.ndarray:
        """Marks the years in which every shared predictor is present."""
        is_complete = np.ones(len(self.years), bool)
        for column in self.columns.values():
            if column.is_shared:
                is_complete &= np.isfinite(column.values.values)
        return is_complete

    @cached_property
    def period(self) -> slice:
        """The places of the period, which runs from the first to the last year that every predictor reaches."""
        is_reached = np.ones(len(self.years), bool)
        for column in self.columns.values():
            is_reached &= column.is_covered
        reached = np.flatnonzero(is_reached)
        if not len(reached):
            spans = [f"{name} covers {year_span(self.years[col.is_covered])}" for name, col in self.columns.items()]
            raise GridselError(
                f"No year of the predictand ({year_span(self.years)}) has every predictor: {'; '.join(spans)}."
            )
        return slice(int(reached[0]), int(reached[-1]) + 1)

    @property
    def is_in_period(self) -> np.ndarray:
        is_in_period = np.zeros(len(self.years), bool)
        is_in_period[self.period] = True
        return is_in_period

    def sentences(self, place: int | None = None) -> str:
        """A line for each predictor on what predicts what, in one year or else in the first that it reaches."""
        lines = []
        for name, column in self.columns.items():
            lines.append(f"{name}: {column.sentence(column.first_covered if place is None else place)}")
        return "\n".join(lines)

    def record(self, kind: Kind, selection: SelectionSettings, **details: Any) -> Record:
        """The record of a result that is made from these inputs. `details` are its other fields."""
        attrs = self.predictand.attrs
        variable = str(self.predictand.name or "predictand")
        of_inputs = {
            "predictand": str(attrs.get("long_name", variable)),
            "variable": variable,
            "predictand_units": str(attrs.get("units", "")),
            "season": str(attrs.get("season", "")),
            "how": str(attrs.get("how", "")),
            "first_year": int(self.years[0]),
            "last_year": int(self.years[-1]),
            "predictors": tuple(self.columns),
            "trends": tuple(name for name, column in self.columns.items() if column.is_trend),
            "systems": tuple(source.name for source in self.systems),
            "pairing": self.sentences(),
            "lead": lead_of(self.predictand),
            "timing": tuple(column.lead() for column in self.columns.values()),
        }
        # A hindcast keeps each year's trials as a coordinate, and no other result needs them again.
        return Record.new(kind=kind, selection=replace(selection, trials=None), **(of_inputs | details))


def pair(predictand: xr.DataArray, predictors: Predictors, dim: str = DEFAULT_DIM) -> Paired:
    """Pair every predictor with the predictand, over the period."""
    paired = pair_all_years(predictand, predictors, dim)
    if paired.is_in_period.all():
        return paired
    return pair_all_years(paired.predictand[paired.period], predictors, dim)


def pair_all_years(predictand: xr.DataArray, predictors: Predictors, dim: str = DEFAULT_DIM) -> Paired:
    """Pair every predictor with the predictand, in the years that some do not reach too."""
    predictand, years = checked_predictand(predictand, dim)
    columns: dict[str, Column] = {}
    for name, predictor in by_name(predictors).items():
        if isinstance(predictor, Product):
            whole = product_column(name, predictor, columns)
        else:
            whole = column_of(name, predictor, predictand, years)
        for label, column in _numbered(name, whole).items():
            if label in columns:
                raise GridselError(f"Two predictors are named {label}.")
            columns[label] = column
    paired = Paired(predictand, years, columns)
    system_names = [source.name for source in paired.systems]
    for name in system_names:
        if system_names.count(name) > 1 or name in columns:
            raise GridselError(f"A system is named {name}, as another system or predictor is. Rename one of them.")
    return paired


def _numbered(name: str, column: Column) -> dict[str, Column]:
    """A learner that gives several predictors has a column for each: <name>_1, <name>_2 and so on."""
    if column.learner is None or column.learner.count == 1:
        return {name: column}
    columns = {f"{name}_1": column}
    for number in range(2, column.learner.count + 1):
        columns[f"{name}_{number}"] = replace(column, learner=None)
    return columns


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
    if len(np.unique(predictand[dim].values)) < len(predictand):
        raise GridselError(f"The predictand has the same {dim} twice.")
    years = _years_of(predictand[dim])
    if years is None:
        return predictand, np.arange(len(predictand))
    if (np.diff(years) < 0).any():
        return predictand.isel({dim: np.argsort(years)}), np.sort(years)
    return predictand, years


def _years_of(labels: xr.DataArray) -> np.ndarray | None:
    """Whole numbers are years, and so are dates if no two are of the same year."""
    if labels.dtype.kind == "M":
        years = month_numbers(labels) // 12
        return years if len(np.unique(years)) == len(years) else None
    if labels.dtype.kind in "fiu" and (labels.values % 1 == 0).all():
        return labels.values.astype(np.int64)
    return None


def year_span(years: np.ndarray) -> str:
    """Years as runs: "1950-1953, 1960"."""
    if not len(years):
        return "none of them"
    runs = np.split(years, np.flatnonzero(np.diff(years) != 1) + 1)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
