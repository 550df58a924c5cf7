"""The years that one fit may learn from. Everything that learns from data is given those rows and no others."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from gridsel.errors import GridselError
from gridsel.inputs.factors import Term, column_terms, indicators
from gridsel.inputs.learning import Learner
from gridsel.inputs.pairing import Paired
from gridsel.inputs.whole_fields import FieldsLearner, FoldFields, SystemsLearner
from gridsel.kernels.sample import Sample
from gridsel.sites import Sites
from gridsel.tiles import Maps, Tile

# A trend is carried at most this many years past the end of a cell's record.
MOST_TREND_YEARS = 10


@dataclass(frozen=True)
class TrainingSet:
    """A row is the place of a year among those of the pairing."""

    period: np.ndarray  # the calendar years that it may see, those that lack a shared predictor included
    years: np.ndarray  # those that have every shared predictor, and so train
    rows: np.ndarray  # of those years
    target: int | None  # the row to predict, if any
    learners: dict[int, Learner]  # each by the place of its first predictor
    fields: dict[int, FoldFields]  # the predictors of whole fields, for the methods that read them so
    levels: dict[int, tuple[int, ...]]  # the codes that each factor has in those years, by its place
    trends: tuple[int, ...] = ()  # the places of the predictors that hold a trend, if there is a target
    target_year: int = 0
    carries_trends: bool = True
    has_codes: bool = True  # or else a tile's factors have been turned into columns already

    @classmethod
    def of(cls, paired: Paired, is_visible: np.ndarray | None = None, target: int | None = None) -> "TrainingSet":
        """`is_visible` marks the years to learn from. By default, all."""
        if is_visible is None:
            is_visible = np.ones(len(paired.years), bool)
        rows = np.flatnonzero(is_visible & paired.is_complete)
        training = cls(paired.years[is_visible], paired.years[rows], rows, target, {}, {}, paired.levels_in(rows))
        if not len(rows):
            return training
        if target is not None:
            trends = tuple(place for place, column in enumerate(paired.columns.values()) if column.holds_trend)
            training = replace(training, trends=trends, target_year=int(paired.years[target]))
        all_rows = training.rows_with_target
        learners = {place: learner.for_fold(all_rows, len(rows)) for place, learner in paired.learners.items()}
        fields = {}
        for place, learner in paired.learners.items():
            if isinstance(learner, FieldsLearner):
                fields[place] = FoldFields(learner, all_rows, len(rows))
        return replace(training, learners=learners, fields=fields)

    def keeping_reversed(self) -> "TrainingSet":
        """With the systems' local value at every cell, even where it runs against the predictand."""
        learners = dict(self.learners)
        for place, learner in learners.items():
            if isinstance(learner, SystemsLearner):
                learners[place] = replace(learner, keeps_reversed=True)
        return replace(self, learners=learners)

    @property
    def rows_with_target(self) -> np.ndarray:
        return self.rows if self.target is None else np.append(self.rows, self.target)

    def learnt_places(self, only_local: bool = False) -> list[int]:
        """The places of the predictors that the learners supply."""
        places: list[int] = []
        for first, learner in self.learners.items():
            if learner.is_local or not only_local:
                places += range(first, first + learner.count)
        return places

    def sample(self, tile: Tile) -> Sample:
        """The training years of some cells, with the target's predictors as the point to predict at."""
        y = tile.y
        uses_every_row = len(self.rows) == len(y)
        columns = tile.columns
        if not uses_every_row or self.learners:
            y = y if uses_every_row else y.take(self.rows, axis=0)
            columns = self._predictors(y, tile)
        if not self.carries_trends:
            # A constant enters no model.
            constant = np.zeros(len(self.rows_with_target))
            columns = [constant if place in self.trends else column for place, column in enumerate(columns)]
        if self.levels and self.has_codes:
            columns = indicators(columns, self.terms(len(columns)))
        further = tuple(place for place, codes in self.levels.items() for _ in codes[2:])
        return Sample.of(y, columns, self.years, further)

    def ended_long_ago(self, y: np.ndarray) -> np.ndarray:
        """Marks the cells of a predictand (year, cell) whose record ends too early for a trend to reach the target."""
        recent_rows = self.rows[self.years >= self.target_year - MOST_TREND_YEARS]
        return np.isnan(y[recent_rows]).all(axis=0)

    def by_record(self, tile: Tile) -> Iterator[tuple[np.ndarray, "TrainingSet"]]:
        """As `by_levels`, and with the cells whose trend is not to be carried on set apart."""
        is_old = np.zeros(tile.y.shape[1], bool)
        if self.trends:
            is_old = self.ended_long_ago(tile.y)
            is_old[is_old] = np.isfinite(tile.y[np.ix_(self.rows, is_old)]).any(axis=0)
        for is_member, training in self.by_levels(tile):
            yield is_member & ~is_old, training
            if is_old.any():
                yield is_member & is_old, replace(training, carries_trends=False)

    def terms(self, predictors: int) -> list[Term]:
        """What each column of a sample stands for."""
        return column_terms(predictors, self.levels)

    def by_levels(self, tile: Tile) -> Iterator[tuple[np.ndarray, "TrainingSet"]]:
        """Marks the cells whose gaps leave them the same levels, and gives the training set of just those levels."""
        if not self.levels:
            yield np.ones(tile.y.shape[1], bool), self
            return
        is_present = np.isfinite(tile.y[self.rows])
        for column in tile.columns:
            if column.ndim == 2:
                is_present &= np.isfinite(column[self.rows])
        every_level = [Term(place, code) for place, codes in self.levels.items() for code in codes]
        is_of_level = np.array(indicators([column[self.rows] for column in tile.columns], every_level))
        has_level = is_of_level @ is_present > 0  # (level, cell)
        # A cell without data is not fitted, and may as well go with the complete ones.
        has_level |= ~has_level.any(axis=0)
        if has_level.all():
            yield np.ones(tile.y.shape[1], bool), self
            return
        patterns, pattern_of_cell = np.unique(has_level, axis=1, return_inverse=True)
        for number, pattern in enumerate(patterns.T):
            seen = {level for level, is_seen in zip(every_level, pattern, strict=True) if is_seen}
            levels = {
                place: tuple(code for code in codes if (place, code) in seen) for place, codes in self.levels.items()
            }
            yield pattern_of_cell.ravel() == number, replace(self, levels=levels)

    def fill(self, fill_alike: Callable[["TrainingSet", Tile, Maps], None], tile: Tile, out: Maps) -> None:
        """Does a job at a tile, by a function that takes cells which have the same levels."""
        for is_member, training in self.by_levels(tile):
            if is_member.all():
                fill_alike(training, tile, out)
                return
            cells = np.flatnonzero(is_member)
            part = {name: values[..., cells] for name, values in out.items()}
            fill_alike(training, tile.at(cells), part)
            for name, values in part.items():
                out[name][..., cells] = values

    def has_seen_target(self, tile: Tile) -> bool:
        """Whether each factor's level in the target year is among those of training."""
        return all(tile.columns[place][self.target] in codes for place, codes in self.levels.items())

    def with_learnt_columns(self, tile: Tile) -> Tile:
        """The tile with its learnt predictors filled in, and all of them NaN in the years that this does not use.

        This is for a caller that needs the learnt values themselves. It should then take its samples from
        `without_learners()`, which uses them as they are, in place of learning them a second time.
        """
        filled = []
        for values in self._predictors(tile.y[self.rows], tile):
            column = np.full((len(tile.y), *values.shape[1:]), np.nan)
            column[self.rows_with_target] = values
            filled.append(column)
        return tile._replace(columns=filled)

    def without_learners(self) -> "TrainingSet":
        return replace(self, learners={})

    def _predictors(self, training_y: np.ndarray, tile: Tile) -> list[np.ndarray]:
        rows = self.rows_with_target
        predictors = [column[rows] for column in tile.columns]
        for first, learner in self.learners.items():
            predictors[first : first + learner.count] = learner.columns(rows, training_y, tile.sites)
        return predictors


def one_series(paired: Paired) -> tuple[Sample, list[Term]]:
    """The sample of a predictand that has a single cell, and what each of its columns stands for."""
    cells = paired.predictand[0].size
    if cells != 1:
        raise GridselError(f"This takes one series, not {cells:,}. Pick a cell with .sel().")
    y = np.asarray(paired.predictand, float).reshape(-1, 1)
    columns = [np.asarray(column.values, float).ravel() for column in paired.columns.values()]
    tile = Tile(y, columns, Sites.of(paired.predictand[0]), None)
    ((_, training),) = TrainingSet.of(paired).by_levels(tile)
    return training.sample(tile), training.terms(len(columns))
