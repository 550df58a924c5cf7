"""Every subset's residuals, carried down the subset tree by modified Gram-Schmidt.

Years that are held out take no part in the inner products but get every update, so their residuals are errors
of prediction. A year's leverage h gives its leave-one-out error as e / (1 - h). A subset without full rank turns
into NaN, and so do all that contain it.
"""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel, step
from gridsel.kernels.lanes import get, if_less, put
from gridsel.kernels.sample import Blocks, Group, lane_array, load_block
from gridsel.kernels.subsets import Subsets, Walk
from gridsel.kernels.tolerances import EXACT, RANK, TIE


class Folds(NamedTuple):
    """Row f of `rows` lists `train[f]` training years, and then the test years up to `end[f]`.

    A fold without test years stands for leave-one-out within its training years.
    """

    rows: np.ndarray
    train: np.ndarray
    end: np.ndarray

    @classmethod
    def of(cls, train: np.ndarray, test: np.ndarray) -> "Folds":
        """From two boolean arrays (fold, year)."""
        rows = np.argsort(np.where(train, 0, np.where(test, 1, 2)), axis=1, kind="stable")
        return cls(rows, train.sum(axis=1), (train | test).sum(axis=1))


class _Stack(NamedTuple):
    """One level for each size of model on the way down."""

    present: np.ndarray  # (row)
    x: np.ndarray  # (size, predictor, row): what the model leaves of each predictor
    square: np.ndarray  # (size, predictor): its sum of squares in the training years
    rest: np.ndarray  # (size, row): 1 - h
    weight: np.ndarray  # (row)
    e: np.ndarray  # (size, row, lane)
    cross: np.ndarray  # (size, predictor, lane): the products of x and e in the training years


def _stack(group: Group, subsets: Subsets) -> _Stack:
    years, depth, k, work = group.blocks.y.shape[1], subsets.most + 1, max(subsets.count, 1), group.work
    of_predictors = work(years), work(depth, k, years), work(depth, k), work(depth, years), work(years)
    return _Stack(*of_predictors, lane_array(depth, years), lane_array(depth, k))


def choose_by_holdout(group: Group, subsets: Subsets, folds: Folds) -> np.ndarray:
    """The mask with the lowest squared error on the folds' test years, or -1, for each cell."""
    return subsets.in_given_order(group.by_cell(_hold_out(group, subsets, folds)[0]))


def holdout_errors(group: Group, subsets: Subsets, folds: Folds) -> np.ndarray:
    """Those errors for every candidate, in a group of one cell."""
    return _hold_out(group, subsets, folds)[1][subsets.forced :, 0]


def _hold_out(group: Group, subsets: Subsets, folds: Folds) -> tuple[np.ndarray, np.ndarray]:
    chosen = lane_array(len(group.blocks.y))
    by_size = np.argsort(subsets.sizes, kind="stable") + subsets.forced
    errors = lane_array(len(subsets.walk.masks))
    _choose(subsets.arranged(group).blocks, subsets.walk, by_size, folds, _stack(group, subsets), errors, chosen)
    return chosen, errors


class Table(NamedTuple):
    """Every candidate at every cell of a group, as (model, cell), for a predictand of unit sum of squares."""

    sse: np.ndarray
    prediction: np.ndarray  # at the last row, about the mean
    leverage: np.ndarray  # of that row, without the intercept's 1 / n


def subset_table(group: Group, subsets: Subsets) -> Table:
    """Its cells are padded to whole blocks."""
    return Table(*_table(group, subsets, 3))


def subset_errors(group: Group, subsets: Subsets) -> np.ndarray:
    """That table's error sums alone, which take half the time."""
    return _table(group, subsets, 1)[0]


def _table(group: Group, subsets: Subsets, parts: int) -> list[np.ndarray]:
    blocks, rows, _ = group.blocks.y.shape
    table, path = lane_array(parts, len(subsets.walk.masks), blocks), lane_array(2, subsets.most + 1)
    _tabulate(subsets.arranged(group).blocks, subsets.walk, np.arange(rows), _stack(group, subsets), path, table)
    return [part[subsets.forced :].reshape(len(subsets), -1) for part in table]


def weighted_predictions(group: Group, subsets: Subsets, weights: np.ndarray) -> np.ndarray:
    """The sum of the candidates' predictions at each point, (point, cell), by `weights` shaped as a `Table` is."""
    blocks, rows, _ = group.blocks.y.shape
    sums, lanes = lane_array(blocks, rows - group.blocks.years), weights.reshape(len(weights), blocks, -1)
    _weigh(subsets.arranged(group).blocks, subsets.walk, np.arange(rows), _stack(group, subsets), lanes, sums)
    return group.by_cell(sums)


@step
def _start(blocks: Blocks, b: int, rows: np.ndarray, train: int, stack: _Stack, same: bool) -> None:
    """Put climatology at the root."""
    load_block(blocks, b, rows, train, stack.present, stack.x, stack.e, same)
    count = 0.0
    for r in range(train):
        count += get(stack.present, r)
    share = 1.0 / count
    for r in range(len(rows)):
        put(1.0 - get(stack.present, r) * share, stack.rest, 0, r)
    for a in range(len(blocks.slot)):
        square, cross = 0.0, 0.0
        for r in range(train):
            value = get(stack.x, 0, a, r)
            square += value * value
            cross += value * get(stack.e, 0, r)
        put(square, stack.square, 0, a)
        put(cross, stack.cross, 0, a)


@step
def _pivot(stack: _Stack, size: int, j: int) -> tuple[float, float]:
    """1 / (x'x) and the slope of predictor j, as it joins the model one level up. Both are 0 at the root."""
    inverse, slope = 0.0, 0.0
    if size:
        square = get(stack.square, size - 1, j)
        inverse = if_less(RANK, square, 1.0 / square, np.nan)
        slope = get(stack.cross, size - 1, j) * inverse
    return inverse, slope


@step
def _carry(stack: _Stack, size: int, j: int, inverse: float, train: int, end: int) -> None:
    """Take predictor j out of those below it, which the model's descendants will add."""
    x, up = stack.x, size - 1
    for a in range(j):
        overlap, square = 0.0, 0.0
        for r in range(train):
            overlap += get(x, up, j, r) * get(x, up, a, r)
        overlap *= inverse
        for r in range(train):
            left = get(x, up, a, r) - overlap * get(x, up, j, r)
            put(left, x, size, a, r)
            square += left * left
        for r in range(train, end):
            put(get(x, up, a, r) - overlap * get(x, up, j, r), x, size, a, r)
        put(square, stack.square, size, a)
        put(get(stack.cross, up, a) - overlap * get(stack.cross, up, j), stack.cross, size, a)


@step
def _weight(stack: _Stack, up: int, size: int, j: int, r: int, inverse: float, keep: bool) -> float:
    """1 / (1 - h) in row r. A year of leverage 1 cannot be left out."""
    value = get(stack.x, up, j, r)
    rest = get(stack.rest, up, r) - value * value * inverse
    if keep:
        put(rest, stack.rest, size, r)
    return if_less(TIE, rest, 1.0 / rest, np.nan)


@step
def _error(stack: _Stack, size: int, j: int, train: int, end: int) -> float:
    """Add predictor j to the model one level up. Returns its squared error on the test rows, or its PRESS."""
    inverse, slope = _pivot(stack, size, j)
    x, e, up, j = stack.x, stack.e, max(size - 1, 0), j if size else 0
    is_parent, error = j > 0 and size < len(e) - 1, 0.0
    if end > train:
        for r in range(train, end):
            miss = get(e, up, r) - slope * get(x, up, j, r)
            error += miss * miss
            if is_parent:
                put(miss, e, size, r)
    else:
        # Shared weights are found apart, in a loop that vectorises along the years.
        if stack.weight.ndim == 1:
            for r in range(end):
                put(_weight(stack, up, size, j, r, inverse, True), stack.weight, r)
        for r in range(end):
            miss = get(e, up, r) - slope * get(x, up, j, r)
            if is_parent:
                put(miss, e, size, r)
            if stack.weight.ndim == 1:
                miss *= get(stack.weight, r)
            else:
                miss *= _weight(stack, up, size, j, r, inverse, is_parent)
            error += miss * miss
    if is_parent:
        _carry(stack, size, j, inverse, train, end)
    return error


@kernel
def _choose(
    blocks: Blocks, walk: Walk, by_size: np.ndarray, folds: Folds, stack: _Stack, errors: np.ndarray, chosen: np.ndarray
) -> None:
    for b in range(len(blocks.y)):
        for node in range(len(errors)):
            put(0.0, errors, node)
        tested = 0.0
        for f in range(len(folds.rows)):
            train, end = folds.train[f], folds.end[f]
            _start(blocks, b, folds.rows[f, :end], train, stack, b > 0 and len(folds.rows) == 1)
            count = 0.0
            for r in range(train if end > train else 0, end):
                count += get(stack.present, r)
            tested += count
            for node in range(len(errors)):
                error = _error(stack, walk.size[node], walk.added[node], train, end)
                put(get(errors, node) + if_less(0.0, count, error, 0.0), errors, node)
        lowest, mask = np.inf, -1.0
        for node in by_size:
            error = if_less(get(errors, node), EXACT, EXACT, get(errors, node))
            bar = lowest * (1.0 - TIE)
            mask = if_less(error, bar, walk.masks[node], mask)
            lowest = if_less(error, bar, error, lowest)
        put(if_less(0.0, tested, mask, -1.0), chosen, b)


@kernel
def _tabulate(blocks: Blocks, walk: Walk, rows: np.ndarray, stack: _Stack, path: np.ndarray, table: np.ndarray) -> None:
    """`path` holds the error sum and the leverage at each level."""
    train, last = blocks.years, len(rows) - 1
    for b in range(len(blocks.y)):
        _start(blocks, b, rows, train, stack, b > 0)
        sse, leverage, miss = 1.0, 0.0, get(stack.e, 0, last)
        for node in range(len(walk.masks)):
            size, j = walk.size[node], walk.added[node]
            if node:
                inverse, slope = _pivot(stack, size, j)
                value = get(stack.x, size - 1, j, last)
                sse = get(path, 0, size - 1) - slope * get(stack.cross, size - 1, j)
                leverage = get(path, 1, size - 1) + value * value * inverse
                miss = get(stack.e, size - 1, last) - slope * value
                if j and size < len(stack.e) - 1:
                    _carry(stack, size, j, inverse, train, len(rows))
            put(sse, path, 0, size)
            put(if_less(sse, EXACT, EXACT, sse), table, 0, node, b)
            if len(table) > 1:
                put(leverage, path, 1, size)
                put(miss, stack.e, size, last)
                put(0.0 - miss, table, 1, node, b)
                put(leverage, table, 2, node, b)


@kernel
def _weigh(blocks: Blocks, walk: Walk, rows: np.ndarray, stack: _Stack, weights: np.ndarray, sums: np.ndarray) -> None:
    train, forced = blocks.years, len(walk.masks) - len(weights)
    for b in range(len(blocks.y)):
        _start(blocks, b, rows, train, stack, b > 0)
        for r in range(train, len(rows)):
            put(0.0, sums, b, r - train)
        for node in range(1, len(walk.masks)):
            size, j = walk.size[node], walk.added[node]
            inverse, slope = _pivot(stack, size, j)
            weight = get(weights, node - forced, b) if node >= forced else 0.0
            is_parent = j > 0 and size < len(stack.e) - 1
            # A subset without full rank has no weight, and must not spread its NaN.
            slope = if_less(slope, np.inf, slope, 0.0)
            inverse = if_less(inverse, np.inf, inverse, 0.0)
            for r in range(train, len(rows)):
                miss = get(stack.e, size - 1, r) - slope * get(stack.x, size - 1, j, r)
                put(get(sums, b, r - train) - weight * miss, sums, b, r - train)
                if is_parent:
                    put(miss, stack.e, size, r)
            if is_parent:
                _carry(stack, size, j, inverse, train, len(rows))
