"""Selection from the real predictors and from their surrogates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gridsel.inputs.factors import indicators
from gridsel.inputs.training import TrainingSet
from gridsel.kernels.sample import Sample
from gridsel.results.models import NOT_FITTED
from gridsel.results.status import Status
from gridsel.selection.selector import Selector
from gridsel.tiles import Tile
from gridsel.verification.surrogates import Surrogates


class Yardstick(NamedTuple):
    """How closely all the predictors together fit each cell by chance. Cells of red noise are fitted more closely."""

    mean: np.ndarray  # of the misfit
    spread: np.ndarray

    def closeness(self, misfit: np.ndarray) -> np.ndarray:
        """A misfit on a scale that all cells share. It is NaN where the predictors cannot be fitted together."""
        with np.errstate(all="ignore"):
            return np.where(self.spread > 1e-9, (self.mean - misfit) / self.spread, np.nan)


class Selected(NamedTuple):
    """Each is (method, cell)."""

    masks: np.ndarray
    misfit: np.ndarray  # -2 ln L, up to a constant for each cell


@dataclass(frozen=True)
class Experiment:
    """Predictors are named by their places."""

    selector: Selector
    training: TrainingSet
    phases: np.ndarray  # of each set of surrogates
    yardstick_phases: np.ndarray  # of other sets, which only measure the cells
    trends: frozenset[int]

    @property
    def tested_together(self) -> frozenset[int]:
        """Those that the field test replaces. A trend is among them only if there is nothing else to test."""
        free = frozenset(self.selector.candidates.subsets.free_places)
        return free - self.trends if free - self.trends else free

    def fitted_cells(self, tile: Tile) -> np.ndarray:
        status = self.selector.candidates.status(self.training.sample(tile))
        return np.flatnonzero(status == Status.FITTED)

    def is_coloured(self, selected: Selected) -> np.ndarray:
        """Whether a tested predictor is selected."""
        tested_mask = sum(1 << place for place in self.tested_together)
        return (selected.masks != NOT_FITTED) & (selected.masks & tested_mask != 0)

    def real(self, tile: Tile) -> Selected:
        return self._select(self.training.sample(tile))

    def yardstick(self, tile: Tile) -> Yardstick:
        candidates = self.selector.candidates
        misfits = np.empty((len(self.yardstick_phases), tile.y.shape[1]))
        for trial, sample in enumerate(self._samples(tile, self.tested_together, self.yardstick_phases)):
            for cells in sample.split(np.ones(sample.cell_count, bool)):
                masks = np.full(len(cells), (1 << sample.column_count) - 1)
                misfits[trial, cells] = candidates.family.misfit(sample, sample.group(cells), masks)
        return Yardstick(misfits.mean(axis=0), misfits.std(axis=0))

    def surrogates(self, tile: Tile, tested: frozenset[int]) -> Iterator[Selected]:
        """What each set of surrogates for the `tested` predictors gives."""
        return map(self._select, self._samples(tile, tested, self.phases))

    def _samples(self, tile: Tile, tested: frozenset[int], all_phases: np.ndarray) -> Iterator[Sample]:
        learnt = frozenset(self.training.learnt_places())
        # A factor's surrogate is that of its columns, which are turned together.
        terms = self.training.terms(len(tile.columns))
        tile = tile._replace(columns=indicators(tile.columns, terms))
        tested = frozenset(column for column, term in enumerate(terms) if term.place in tested)
        # A surrogate keeps its regression on the shared series that stay real, and its trend unless that is tested.
        kept = [tile.columns[place] for place in range(len(tile.columns)) if place not in tested | learnt]
        kept = [column for column in kept if column.ndim == 1]
        if not tested & self.trends:
            kept.append(self.training.period)
        of_columns = {place: Surrogates(tile.columns[place], kept) for place in tested - learnt}
        real_learners = self.training.learners
        of_learners = {place: Surrogates(real_learners[place].values, kept) for place in tested & set(real_learners)}
        for phases in all_phases:
            columns = list(tile.columns)
            for place, source in of_columns.items():
                columns[place] = source.turned(phases)
            learners = dict(real_learners)
            for place, source in of_learners.items():
                learners[place] = replace(learners[place], values=source.turned(phases))
            yield replace(self.training, learners=learners, has_codes=False).sample(tile._replace(columns=columns))

    def _select(self, sample: Sample) -> Selected:
        """At cells that can all be fitted."""
        shape = (len(self.selector.methods), sample.cell_count)
        selected = Selected(masks=np.empty(shape, int), misfit=np.empty(shape))
        for cells in sample.split(np.ones(sample.cell_count, bool)):
            group = sample.group(cells)
            choice = self.selector.choose_in(sample, group, self.training.period)
            for row, method in enumerate(self.selector.methods):
                selected.masks[row, cells] = choice.masks[method]
                selected.misfit[row, cells] = self.selector.candidates.family.misfit(
                    sample, group, choice.masks[method]
                )
        return selected
