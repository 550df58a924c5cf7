"""Means over the models, by their weights: exact if there are few models, and from a sample if there are many.

With thirty predictors, millions of models share the weight, so leaving out the light ones would not be enough. They
are sampled instead, and each draw is weighted by its true odds over its chance of being drawn. Round by round, a cell
draws more, and more from where its weight has been found to lie, until its forecast has settled.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gridsel.kernels.model_sums import Best, Summed, Sums, Table, Wanted, Weighting, sum_models
from gridsel.kernels.products import CrossProducts
from gridsel.kernels.subsets import Subsets
from gridsel.kernels.trees import Tree, drawn_tree, listed_tree

# Up to this many models are always summed whole, in one batch. Draws know no rules, so more can have none.
MOST_LISTED = 2**16
# Up to this many are summed whole at the cells where sampling would take as long. A draw costs as much as some models.
_MOST_WORTH_LISTING = 2**22
_MODELS_FOR_A_DRAW = 8
# Weights are found again about another reference if their sum is not within this factor of 1.
_FAR = 1e100
# The draws of the first round, the last rough one, one batch, and the last round of all. Each round doubles them.
_FIRST_DRAWS = 2**10
_LAST_ROUGH_DRAWS = 2**13
_BATCH_DRAWS = 2**14
_LAST_DRAWS = 2**22
# A predictor with this probability of inclusion is a sure one, and is drawn with this chance.
_SURE = 0.75
_SURE_CHANCE = 0.875
# A table holds about this many values of each kind.
_TABLE_VALUES = 2**19


class Precision(NamedTuple):
    """When a sample is large enough."""

    effective_draws: float  # at least, so that the next can be believed
    standard_error: float  # of the mean, in spreads of the forecast, as if the draws were independent
    must_be_met: bool  # or else a cell keeps what it has after the rough rounds


# A probability moves by at most 0.4 times the error of the mean, and Sobol's points about halve that error.
FOR_A_FORECAST = Precision(1000, 0.0015, must_be_met=True)
# What is learnt from a map, and a cell's evidence, are themselves far less certain than this makes them.
ROUGH = Precision(3000, np.inf, must_be_met=False)


class Models(NamedTuple):
    """The candidates, and what weights them."""

    subsets: Subsets
    weighting: Weighting
    odds: np.ndarray  # (predictor,): the factor on the weight of a model that holds it
    expected: np.ndarray  # (predictor,): a first guess at its probability of inclusion


@dataclass(frozen=True)
class Batch:
    """One tree of models at some cells. It can be summed again, to give their table."""

    cells: np.ndarray
    order: np.ndarray  # the predictor at each bit of the tree's masks: (place,), or (place, cell)
    tree: Callable[[], Tree]
    drawn_odds: np.ndarray | None
    reference: np.ndarray  # (cell,)
    factor: np.ndarray  # (cell,): takes its weights to shares of the whole

    def at(self, places: np.ndarray) -> "Batch":
        order = self.order if self.order.ndim == 1 else self.order[:, places]
        return replace(
            self, cells=self.cells[places], order=order, reference=self.reference[places], factor=self.factor[places]
        )

    def summed(self, products: CrossProducts, models: Models, wanted: Wanted) -> Summed:
        """For the batch's cells, with the predictors as they were given."""
        cell_count = len(self.cells)
        if cell_count < len(products.n):
            products = products.at(self.cells)
        products = products.in_order(self.order)
        odds = models.odds[self.order]
        if not products.alike:
            odds = odds.reshape(len(odds), -1)
            odds = odds.take(np.arange(products.point.shape[1]) % odds.shape[1], axis=1)
        padded = sum_models(products, self.tree(), models.weighting, odds, self.drawn_odds, self.reference, wanted)
        sums = Sums(*(values[..., :cell_count] for values in padded.sums))
        best = Best(*(values[:cell_count] for values in padded.best))
        table = Table(*(values[:, :cell_count] for values in padded.table))
        if wanted.in_detail:
            places = np.argsort(self.order, axis=0).reshape(len(odds), -1)
            inclusion, slopes = (np.take_along_axis(values, places, 0) for values in (sums.inclusion, sums.slopes))
            sums = sums._replace(inclusion=inclusion, slopes=slopes)
        return Summed(sums, best._replace(mask=self._as_given(best.mask.astype(np.int64))), table)

    def _as_given(self, masks: np.ndarray) -> np.ndarray:
        if self.order.ndim == 1 and (np.diff(self.order) > 0).all():
            return masks
        given = sum((masks >> place & 1) << predictor for place, predictor in enumerate(self.order))
        return np.where(masks < 0, -1, given)

    def tables(
        self, products: CrossProducts, models: Models, is_wanted: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Table]]:
        """Some of the wanted cells at a time, with their table, whose weights are shares of the whole."""
        places = np.flatnonzero(is_wanted[self.cells] & (self.factor > 0))
        if not len(places):
            return
        at_a_time = max(32, _TABLE_VALUES // len(self.tree().masks))
        for first in range(0, len(places), at_a_time):
            some = self.at(places[first : first + at_a_time])
            table = some.summed(products, models, Wanted(table=True)).table
            yield some.cells, Table(table.weight * some.factor, *map(np.ascontiguousarray, table[1:]))


class Means(NamedTuple):
    of: Sums  # over the weight, and NaN at a cell that has no candidate, or whose sample did not settle
    likeliest: np.ndarray  # (cell,): the mask with the most weight among those met, or -1
    batches: list[Batch]
    table: Table | None = None


def model_means(products: CrossProducts, models: Models, wanted: Wanted, precision: Precision) -> Means:
    """A table is given only for models that are summed whole."""
    with np.errstate(all="ignore"):
        model_count = len(models.subsets)
        if model_count <= MOST_LISTED:
            return _of_all_models(products, models, np.arange(len(products.n)), wanted)
        if not precision.must_be_met:
            return _Sampler(products, models).run(precision, _LAST_ROUGH_DRAWS)
        if model_count > _MOST_WORTH_LISTING:
            return _Sampler(products, models).run(precision, _LAST_DRAWS)
        sampled = _Sampler(products, models).run(precision, model_count // _MODELS_FOR_A_DRAW)
        unsettled = np.flatnonzero(sampled.likeliest < 0)
        if not len(unsettled):
            return sampled
        exact = _of_all_models(products, models, unsettled, Wanted(in_detail=True))
        for values, exact_values in zip([*sampled.of, sampled.likeliest], [*exact.of, exact.likeliest], strict=True):
            values[..., unsettled] = exact_values
        return sampled._replace(batches=sampled.batches + exact.batches)


def _total(batches: list[Batch], products: CrossProducts, models: Models, wanted: Wanted) -> Summed:
    """Over some batches of the same cells and reference. The table is the first one's."""
    total = batches[0].summed(products, models, wanted)
    for batch in batches[1:]:
        sums, best, _ = batch.summed(products, models, wanted)
        for values, more in zip(total.sums, sums, strict=True):
            values += more
        is_better = best.weight > total.best.weight
        total.best.mask[is_better] = best.mask[is_better]
        total.best.weight[is_better] = best.weight[is_better]
        np.fmin(total.best.score, best.score, out=total.best.score)
    return total


def _is_sound(weight: np.ndarray) -> np.ndarray:
    return (weight < _FAR) & (weight > 1 / _FAR)


def _of_all_models(products: CrossProducts, models: Models, cells: np.ndarray, wanted: Wanted) -> Means:
    subsets = models.subsets
    order = np.array(subsets.free_places + subsets.forced_places, np.int64)
    trees = [partial(listed_tree, subsets, first, MOST_LISTED) for first in range(0, len(subsets), MOST_LISTED)]
    ones = np.ones(len(cells))
    batches = [Batch(cells, order, tree, None, reference=ones, factor=ones) for tree in trees]
    sums, best, table = _total(batches, products, models, wanted)
    if not _is_sound(sums.weight).all():
        reference = np.where(_is_sound(sums.weight), 1, best.score)
        batches = [replace(batch, reference=reference) for batch in batches]
        sums, best, table = _total(batches, products, models, wanted)
    factor = np.where(sums.weight > 0, 1 / sums.weight, np.nan)
    for values in (*sums, table.weight):
        values *= factor
    return Means(sums, best.mask, [replace(batch, factor=factor) for batch in batches], table if wanted.table else None)


class _Sampler:
    """The rounds are averaged, each by its effective number of draws, so that a badly aimed one counts for little."""

    def __init__(self, products: CrossProducts, models: Models) -> None:
        self._products = products
        self._models = models
        shape = products.cross[:, : len(products.n)].shape
        self._totals = Sums(*np.zeros((len(Sums._fields) - 2, shape[1])), *np.zeros((2, *shape)))
        self._squared_error = np.zeros(shape[1])  # of the mean, times the square of the totals' weight
        self._batches: list[Batch] = []
        self._reference = np.ones(shape[1])
        self._likeliest = np.full(shape[1], -1)
        self._top_weight = np.zeros(shape[1])
        self._inclusion = np.repeat(models.expected[:, None], shape[1], axis=1)

    def run(self, precision: Precision, last_draws: int) -> Means:
        is_open = np.ones(len(self._products.n), bool)
        draws = _FIRST_DRAWS
        while is_open.any() and draws <= last_draws:
            self._round(np.flatnonzero(is_open), draws)
            totals = self._totals
            spread = np.sqrt(totals.variance / totals.weight)
            standard_error = np.sqrt(self._squared_error) / totals.weight / spread
            is_open = ~((totals.weight >= precision.effective_draws) & (standard_error <= precision.standard_error))
            # A cell that has met no candidate in so many draws has none.
            is_open &= (totals.weight > 0) | (draws < _BATCH_DRAWS)
            draws *= 2
        has_failed = (is_open & precision.must_be_met) | (self._totals.weight == 0)
        factor = np.where(has_failed, np.nan, 1 / self._totals.weight)
        batches = [replace(batch, factor=batch.factor * factor[batch.cells]) for batch in self._batches]
        likeliest = np.where(np.isnan(factor), -1, self._likeliest)
        return Means(Sums(*(values * factor for values in self._totals)), likeliest, batches)

    def _round(self, cells: np.ndarray, draws: int) -> None:
        """Each cell orders the predictors by their inclusion. Cells with like inclusions can then share their draws."""
        subsets = self._models.subsets
        inclusion = self._inclusion[:, cells].round(6)
        inclusion[subsets.forced_places] = 2
        order = np.argsort(inclusion, axis=0, kind="stable")
        of_free = inclusion[subsets.free_places]
        sure_count = (of_free > _SURE).sum(axis=0)
        other_size = np.where(of_free > _SURE, 0, of_free).sum(axis=0)
        size_class = np.ceil(np.log2(other_size.clip(2)) - 0.3).astype(int)
        kinds, kind_of_cell = np.unique([sure_count, size_class], axis=1, return_inverse=True)
        for kind, (sure, of_class) in enumerate(kinds.T):
            alike = np.flatnonzero(kind_of_cell == kind)
            self._draw(cells[alike], order[:, alike], _chances(subsets, sure, 2.0**of_class), draws)

    def _draw(self, cells: np.ndarray, order: np.ndarray, chances: np.ndarray, draws: int) -> None:
        drawn_odds = np.where(chances < 1, chances / (1 - chances), 1)
        reference = self._reference[cells]
        batches = []
        # No other round has any of these seeds.
        for seed in range(draws, 2 * draws, _BATCH_DRAWS):
            tree = partial(drawn_tree, tuple(chances), self._models.subsets.most, seed, min(draws, _BATCH_DRAWS))
            batches.append(Batch(cells, order, tree, drawn_odds, reference, factor=np.ones(len(cells))))
        sums, best, _ = _total(batches, self._products, self._models, Wanted(in_detail=True))

        effective_draws = sums.weight**2 / sums.draws
        is_sound = _is_sound(sums.weight)
        factor = np.where(is_sound, effective_draws / sums.weight, 0)
        self._batches += [replace(batch, factor=factor) for batch in batches]
        for total, values in zip(self._totals, sums, strict=True):
            total[..., cells] += np.where(is_sound, values * factor, 0)
        mean = sums.location / sums.weight
        scatter = sums.draws_location2 - 2 * mean * sums.draws_location + mean**2 * sums.draws
        self._squared_error[cells] += np.where(is_sound, scatter.clip(0) * factor**2, 0)

        # While the draws are few, the last guess keeps a say.
        guessed_draws = 2
        inclusion = self._totals.inclusion[:, cells] + guessed_draws * self._inclusion[:, cells]
        self._inclusion[:, cells] = inclusion / (self._totals.weight[cells] + guessed_draws)
        is_better = is_sound & (best.weight > self._top_weight[cells])
        self._top_weight[cells[is_better]] = best.weight[is_better]
        self._likeliest[cells[is_better]] = best.mask[is_better]
        must_move = ~is_sound & np.isfinite(best.score)
        self._reference[cells[must_move]] = best.score[must_move]
        self._top_weight[cells[must_move]] = 0


def _chances(subsets: Subsets, sure_count: int, other_size: float) -> np.ndarray:
    """The chance of drawing each place in a cell's order, which ends with the sure predictors and then the forced."""
    other_count = subsets.count - subsets.forced - sure_count
    falling = 1 / np.sqrt(np.arange(other_count, 0, -1) + 1)
    others = (other_size * falling / falling.sum()).clip(0.03, 0.7)
    return np.concatenate([others, np.full(sure_count, _SURE_CHANCE), np.ones(subsets.forced)])
