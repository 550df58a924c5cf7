"""Every subset's squared error on years that are held out, and the subset for which it is lowest.

`descent` gives the residuals. In a test year the residual is the error of prediction. In a training year of
leverage h, the residual e gives the leave-one-out error e / (1 - h), whose sum of squares is called PRESS.
"""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel, step
from gridsel.kernels.criteria import NO_MODEL
from gridsel.kernels.descent import Stack, hand_down, regress_on, start
from gridsel.kernels.lanes import at_least, get, if_less, lane_array, put
from gridsel.kernels.sample import Blocks, Group
from gridsel.kernels.subsets import Subsets, Walk
from gridsel.kernels.tolerances import EXACT, TIE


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
        is_used = train | test
        # The last key sorts first: training years, then test years, then the others, each in their own order.
        rows = np.lexsort((~is_used, ~train), axis=1)
        return cls(rows, train.sum(axis=1), is_used.sum(axis=1))


class _Leverages(NamedTuple):
    """What leave-one-out needs beside the `Stack`. Both have a lane axis unless the cells are alike."""

    complement: np.ndarray  # (size, row): 1 - h
    inflation: np.ndarray  # (row): 1 / (1 - h), for the current model


class _Node(NamedTuple):
    """A model of the walk. Climatology counts as its own parent, to which it adds predictor 0 with no slope."""

    size: int
    parent: int  # its parent's size
    added: int  # the predictor that it adds to its parent
    has_children: bool


def choose_by_holdout(group: Group, subsets: Subsets, folds: Folds) -> np.ndarray:
    """The mask with the lowest squared error on the folds' test years, or -1, for each cell."""
    chosen, _ = _hold_out(group, subsets, folds)
    return subsets.in_given_order(group.by_cell(chosen))


def holdout_errors(group: Group, subsets: Subsets, folds: Folds) -> np.ndarray:
    """Those errors for every candidate, in a group of one cell."""
    _, errors = _hold_out(group, subsets, folds)
    return errors[subsets.nodes, 0]


def _hold_out(group: Group, subsets: Subsets, folds: Folds) -> tuple[np.ndarray, np.ndarray]:
    """The chosen masks (block, lane), and the last block's errors (node of the walk, lane)."""
    block_count, rows, _ = group.blocks.y.shape
    blocks = subsets.arranged(group).blocks
    nodes_by_size = subsets.nodes[np.argsort(subsets.sizes, kind="stable")]
    stack = Stack.empty(group, subsets)
    leverages = _Leverages(complement=group.work(subsets.most + 1, rows), inflation=group.work(rows))
    errors = lane_array(len(subsets.walk.masks))
    chosen = lane_array(block_count)
    _choose(blocks, subsets.walk, nodes_by_size, folds, stack, leverages, errors, chosen)
    return chosen, errors


@step
def _test_error(stack: Stack, node: _Node, slope: float, train: int, end: int) -> float:
    """A model's sum of squared errors in the test rows."""
    total = 0.0
    for r in range(train, end):
        residual = get(stack.e, node.parent, r) - slope * get(stack.x, node.parent, node.added, r)
        total += residual * residual
        if node.has_children:
            put(residual, stack.e, node.size, r)
    return total


@step
def _press(stack: Stack, leverages: _Leverages, node: _Node, inverse_squares: float, slope: float, end: int) -> float:
    """A model's sum of squared leave-one-out errors. It is NaN if a year has leverage 1, and so cannot be left out."""
    are_alike = stack.present.ndim == 1
    if are_alike:
        # Leverages that the cells share are found apart, in a loop that vectorises along the years.
        for r in range(end):
            x = get(stack.x, node.parent, node.added, r)
            complement = get(leverages.complement, node.parent, r) - x * x * inverse_squares
            put(complement, leverages.complement, node.size, r)
            put(if_less(TIE, complement, 1.0 / complement, np.nan), leverages.inflation, r)

    total = 0.0
    for r in range(end):
        x = get(stack.x, node.parent, node.added, r)
        residual = get(stack.e, node.parent, r) - slope * x
        if node.has_children:
            put(residual, stack.e, node.size, r)
        if are_alike:
            inflation = get(leverages.inflation, r)
        else:
            complement = get(leverages.complement, node.parent, r) - x * x * inverse_squares
            if node.has_children:
                put(complement, leverages.complement, node.size, r)
            inflation = if_less(TIE, complement, 1.0 / complement, np.nan)
        error = residual * inflation
        total += error * error
    return total


@step
def _add_fold_errors(
    walk: Walk, stack: Stack, leverages: _Leverages, train: int, end: int, tested: float, errors: np.ndarray
) -> None:
    """Add one fold's squared errors to `errors` (node, lane), at the cells that have a test year in it.

    `tested` counts those years in each lane. The fold's first `train` rows train, and the others up to `end` test.
    """
    for place in range(len(errors)):
        size = walk.size[place]
        added = 0
        inverse_squares = 0.0
        slope = 0.0
        if size > 0:
            added = walk.added[place]
            inverse_squares, slope = regress_on(stack, size - 1, added)
        node = _Node(size, max(size - 1, 0), added, size > 0 and walk.has_children[place])

        has_test_rows = end > train
        if has_test_rows:
            error = _test_error(stack, node, slope, train, end)
        else:
            # A fold without rows of its own to test stands for leave-one-out.
            error = _press(stack, leverages, node, inverse_squares, slope, end)
        if node.has_children:
            hand_down(stack, size, added, inverse_squares, train, end)
        put(get(errors, place) + if_less(0.0, tested, error, 0.0), errors, place)


@step
def _lowest_error(masks: np.ndarray, nodes_by_size: np.ndarray, errors: np.ndarray) -> float:
    """The mask with the lowest of `errors` (node, lane), or -1. A tie goes to the smaller model."""
    lowest = np.inf
    mask = float(NO_MODEL)
    for node in nodes_by_size:
        error = at_least(get(errors, node), EXACT)
        to_beat = lowest * (1.0 - TIE)
        mask = if_less(error, to_beat, masks[node], mask)
        lowest = if_less(error, to_beat, error, lowest)
    return mask


@kernel
def _choose(
    blocks: Blocks,
    walk: Walk,
    nodes_by_size: np.ndarray,
    folds: Folds,
    stack: Stack,
    leverages: _Leverages,
    errors: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Fill `chosen` (block, lane). A cell that has none of the test years gets no model."""
    for b in range(len(blocks.y)):
        for node in range(len(errors)):
            put(0.0, errors, node)
        has_same_rows = b > 0 and len(folds.rows) == 1
        tested_in_all = 0.0
        for fold in range(len(folds.rows)):
            train = folds.train[fold]
            end = folds.end[fold]
            n = start(blocks, b, folds.rows[fold, :end], train, stack, has_same_rows)
            if end > train:
                tested = 0.0
                for r in range(train, end):
                    tested += get(stack.present, r)
            else:
                # Leave-one-out tests every year, and each has the leverage 1 / n under climatology.
                tested = n
                leverage = 1.0 / n
                for r in range(end):
                    put(1.0 - get(stack.present, r) * leverage, leverages.complement, 0, r)
            _add_fold_errors(walk, stack, leverages, train, end, tested, errors)
            tested_in_all += tested
        mask = _lowest_error(walk.masks, nodes_by_size, errors)
        put(if_less(0.0, tested_in_all, mask, NO_MODEL), chosen, b)
