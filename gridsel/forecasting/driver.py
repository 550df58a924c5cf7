"""Runs any forecast method on one fold: its training years in, its outlooks out.

Learnt predictors, the transform, and whatever the method learns all come from the fold's training years alone. A
forecast is one fold and a hindcast is one for each year, so neither can leak, or drift from the other.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.forecasting.methods import FORECAST_METHODS
from gridsel.forecasting.methods.interface import ForecastMethod, MapMethod, Training, WholeMap
from gridsel.forecasting.normals import Normals, Observations
from gridsel.forecasting.outlooks import Outlook
from gridsel.forecasting.transforms import Scale, Transform, carries_over
from gridsel.inputs.folds import Fold
from gridsel.inputs.pairing import Paired
from gridsel.inputs.quantities import has_amount_units, is_temperature, looks_like_rain
from gridsel.inputs.subsample import representative_cells
from gridsel.inputs.training import TrainingSet
from gridsel.kernels.sample import Sample
from gridsel.results.status import Status
from gridsel.selection.candidates import Candidates
from gridsel.selection.correlated import Ar1
from gridsel.selection.families import Counts
from gridsel.selection.methods import method_names
from gridsel.settings import DEFAULT_FORECAST_METHOD, MethodSettings, SelectionSettings
from gridsel.sites import Sites, evenly
from gridsel.tiles import CellJob, Maps, Tile, is_lazy

Cleaning = Callable[[Sequence[np.ndarray]], list[np.ndarray]]


class ReadyFold(NamedTuple):
    """A fold with all that is the same for every tile."""

    fold: Fold
    training: TrainingSet
    learnt: Any = None  # by the method, from the whole map

    def without_learners(self) -> "ReadyFold":
        """For predictors that have been learnt already."""
        return self._replace(training=self.training.without_learners())


class FoldForecast(NamedTuple):
    """Of one tile."""

    status: np.ndarray  # whether each cell can be fitted
    outlooks: Iterator[Outlook]  # of those that can, in a few lots


@dataclass(frozen=True)
class Driver:
    method: ForecastMethod
    scale: Scale
    dry_below: float | None

    @classmethod
    def of(cls, paired: Paired, settings: MethodSettings, selection: SelectionSettings) -> "Driver":
        """Checks all the settings, and computes nothing."""
        if not paired.names:
            raise GridselError("Give at least one predictor.")
        candidates = Candidates.of(paired, selection)
        method = _method(settings.method, candidates)
        method.refuse_unsuited(paired)
        if not isinstance(candidates.family, Counts):
            return cls(method, Scale.of(settings.transform, paired.predictand), settings.dry_below)
        if settings.transform not in ("auto", "none"):
            raise GridselError(f"A transform makes no sense for {candidates.family.words}.")
        return cls(method, Scale(), settings.dry_below)

    @property
    def cost(self) -> float:
        """Rough microseconds for a cell in one fold."""
        is_slow_to_carry = self.scale.transform or self.method.width
        return self.method.cost + 0.02 * self.method.width + (2 if is_slow_to_carry else 0.1)

    def job(
        self, fill: Callable[[Tile, Maps], None], dtypes: dict[str, type], folds: int, dims: dict[Any, int]
    ) -> CellJob:
        """The job of forecasting some folds at every cell. `dims` are those that its outputs have before the cells'."""
        needs_sites = isinstance(self.method, MapMethod)
        return CellJob(fill, dtypes, self.cost * folds, self.method.width, dims, needs_sites)

    def record_details(self, predictand: xr.DataArray, categories: tuple[str, ...] = ()) -> dict[str, Any]:
        """The fields of a result's record that say how it was forecast, and how it is to be drawn."""
        is_rain = (looks_like_rain(predictand) or self.scale.transform_was_named) and not categories
        return {
            "is_amount": has_amount_units(predictand) or self.scale.transform_was_named,
            "is_rainfall": is_rain,
            "is_neutral": bool(categories) or not (is_rain or is_temperature(predictand)),
            "categories": categories,
            "selection": self.method.candidates.settings,
            "method": self.method.name,
            "transform": self.scale.transform or "none",
            "may_be_amount": self.scale.may_be_amount,
            "dry_below": self.dry_below,
        }

    def prepare(self, paired: Paired, folds: Sequence[Fold], clean: Cleaning = list) -> Any:
        """A `ReadyFold` for each fold. If that needs lazy inputs to be read, the list is a dask.delayed.

        `clean` is what the tiles will do to their predictors, which the whole map's must go through too.
        """
        ready = [ReadyFold(fold, TrainingSet.of(paired, fold.is_training, fold.target)) for fold in folds]
        if not isinstance(self.method, MapMethod):
            return ready
        ready = [one._replace(training=one.training.keeping_reversed()) for one in ready]
        some = representative_cells(paired)
        learn = partial(self._learn_from_map, self.method, ready, clean, some.sites, some.ranks)
        if not is_lazy(some.y, *some.columns):
            return learn(some.y, *some.columns)
        import dask

        return dask.delayed(learn)(some.y, *some.columns)

    def _learn_from_map(
        self,
        method: MapMethod,
        folds: list[ReadyFold],
        clean: Cleaning,
        sites: np.ndarray,
        ranks: np.ndarray,
        y: np.ndarray,
        *columns: np.ndarray,
    ) -> list[ReadyFold]:
        # Their order is made without the empty cells, so that it does not depend on those.
        in_order = np.argsort(ranks)
        in_order = in_order[np.isfinite(y).any(axis=0)[in_order]]
        with_data = Tile(y, clean(columns), Sites(sites), None).at(in_order[evenly(len(in_order))])
        learnt_folds = []
        for ready in folds:
            training = replace(ready.training, carries_trends=not ready.training.ended_long_ago(with_data.y).all())
            sample, transform = self.training_sample(training, with_data)
            cells = np.flatnonzero(method.candidates.status(sample, ready.fold.min_years) == Status.FITTED)
            screened = [place for place in training.learnt_places(only_local=True) if place not in training.fields]
            is_amount = isinstance(method.candidates.family, Counts) or bool(
                transform and transform.is_amount.mean() > 0.5
            )
            whole_map = WholeMap(
                sample.at(cells), with_data.sites.at(cells), screened, training.fields, ready.fold.year, is_amount
            )
            learnt_folds.append(ready._replace(learnt=method.learn(whole_map)))
        return learnt_folds

    def training_sample(self, training: TrainingSet, tile: Tile) -> tuple[Sample, Transform | None]:
        """The sample that the method sees, and the transform that it has been through."""
        sample = training.sample(tile)
        transform = self.scale.fit(sample.y)
        if transform is None:
            return sample, None
        return replace(sample, y=transform.training(sample.y)), transform

    def forecast(self, ready: ReadyFold, observations: Observations, tile: Tile) -> FoldForecast:
        """One fold's forecast at the cells of one tile."""
        tile = tile._replace(y=observations.complete)
        status = np.empty(tile.y.shape[1], np.int8)
        lots = []
        for is_member, training in ready.training.by_record(tile):
            sample, transform = self.training_sample(training, tile)
            of_sample = self.method.candidates.status(sample, ready.fold.min_years)
            of_sample[(of_sample == Status.FITTED) & sample.lacks_point()] = Status.PREDICTOR_MISSING
            if not training.has_seen_target(tile):
                of_sample[of_sample == Status.FITTED] = Status.UNSEEN_LEVEL
            np.copyto(status, of_sample, where=is_member)
            lots += [(sample, transform, cells) for cells in sample.split(is_member & (of_sample == Status.FITTED))]
        normals = observations.normals(ready.fold, ready.training.rows)
        outlooks = (
            self._outlook(ready, sample, tile.sites, transform, normals, cells) for sample, transform, cells in lots
        )
        return FoldForecast(status, outlooks)

    def _outlook(
        self,
        ready: ReadyFold,
        sample: Sample,
        sites: Sites | None,
        transform: Transform | None,
        normals: Normals,
        cells: np.ndarray,
    ) -> Outlook:
        training = Training(
            sample=sample.at(cells),
            period=ready.training.period,
            target_year=ready.fold.year,
            cells=cells,
            sites=sites.at(cells) if sites else None,
            fields=ready.training.fields,
        )
        prediction = self.method.predict(training, ready.learnt)
        normals = normals.at(cells)
        is_amount = np.zeros(len(cells), bool)
        if transform:
            transform = transform.at(cells)
            is_amount |= transform.is_amount
        is_never_negative = self.scale.may_be_amount & ~is_amount & (normals.footing.least >= 0)
        is_amount[is_never_negative] = ~carries_over(training.sample.y[:, is_never_negative])
        return Outlook(
            cells, prediction, prediction.distribution(normals, transform, is_amount), normals, self.dry_below
        )


def _method(given: str | None, candidates: Candidates) -> ForecastMethod:
    family = candidates.family
    is_least_squares = not isinstance(family, Counts | Ar1)
    (name,) = method_names([given or DEFAULT_FORECAST_METHOD], FORECAST_METHODS)
    row = FORECAST_METHODS[name]
    if is_least_squares:
        return row.for_gaussian(name, candidates)
    method_class = row.for_counts if isinstance(family, Counts) else row.for_ar1
    if method_class is None:
        raise GridselError(f"{name} makes no sense for {family.words}. Use: pooled, {', '.join(family.methods)}.")
    return method_class(name, candidates)
