"""The years that one fit may learn from. Everything that learns from data is given those rows and no others."""

from dataclasses import dataclass, replace

import numpy as np

from gridsel.errors import GridselError
from gridsel.inputs.learning import Learner
from gridsel.inputs.pairing import Paired
from gridsel.inputs.whole_fields import FieldsLearner, FoldFields, SystemsLearner
from gridsel.kernels.sample import Sample
from gridsel.sites import Sites
from gridsel.tiles import Tile


@dataclass(frozen=True)
class TrainingSet:
    """A row is the place of a year among those of the pairing."""

    period: np.ndarray  # the calendar years that it may see, those that lack a shared predictor included
    years: np.ndarray  # those that have every shared predictor, and so train
    rows: np.ndarray  # of those years
    target: int | None  # the row to predict, if any
    learners: dict[int, Learner]  # each by the place of its first predictor
    fields: dict[int, FoldFields]  # the predictors of whole fields, for the methods that read them so

    @classmethod
    def of(cls, paired: Paired, is_visible: np.ndarray | None = None, target: int | None = None) -> "TrainingSet":
        """`is_visible` marks the years to learn from. By default, all."""
        if is_visible is None:
            is_visible = np.ones(len(paired.years), bool)
        rows = np.flatnonzero(is_visible & paired.is_complete)
        training = cls(paired.years[is_visible], paired.years[rows], rows, target, {}, {})
        if not len(rows):
            return training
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
        if uses_every_row and not self.learners:
            return Sample.of(y, tile.columns, self.years)
        training_y = y if uses_every_row else y.take(self.rows, axis=0)
        return Sample.of(training_y, self._predictors(training_y, tile), self.years)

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


def one_series(paired: Paired) -> Sample:
    """The sample of a predictand that has a single cell."""
    cells = paired.predictand[0].size
    if cells != 1:
        raise GridselError(f"This takes one series, not {cells:,}. Pick a cell with .sel().")
    y = np.asarray(paired.predictand, float).reshape(-1, 1)
    columns = [np.asarray(column.values, float).ravel() for column in paired.columns.values()]
    return TrainingSet.of(paired).sample(Tile(y, columns, Sites.of(paired.predictand[0]), None))
