"""From the best model of each size to the model that a criterion chooses.

A criterion comes as a table of `terms` (count of years, size, 2). It orders the models as their scores do, where
a score is `per_sse * SSE + per_variance * MSE_full`, and MSE_full is the error variance with all predictors.
"""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel, step
from gridsel.kernels.ftest import CRITICAL_RATIO, most_significant
from gridsel.kernels.lanes import WIDTH, at_least, get, if_less, lane_array, put
from gridsel.kernels.tolerances import EXACT, TIE

# The last axis of a criterion's terms.
PER_SSE = 0
PER_VARIANCE = 1

# The mask of a cell at which no model can be chosen.
NO_MODEL = -1


class Leaders(NamedTuple):
    """The best model of each size, in blocks. A search may leave a size that cannot win at a worse model."""

    sse: np.ndarray  # (block, size, lane); infinite where there is no model
    masks: np.ndarray  # (block, size, lane)
    full_sse: np.ndarray  # (block, lane): the error sum with all predictors
    full_rank: np.ndarray  # (block, lane): how many of them are independent

    @classmethod
    def empty(cls, block_count: int, most: int) -> "Leaders":
        sse, masks = lane_array(2, block_count, most + 1)
        full_sse, full_rank = lane_array(2, block_count)
        return cls(sse, masks, full_sse, full_rank)


class BlockTerms(NamedTuple):
    """A criterion's terms for the cells of one block, whose counts of years may differ."""

    n: np.ndarray  # (lane,)
    per_sse: np.ndarray  # (size, lane)
    per_variance: np.ndarray  # (size, lane)

    @classmethod
    def empty(cls, sizes: int) -> "BlockTerms":
        return cls(n=np.zeros(WIDTH), per_sse=np.zeros((sizes, WIDTH)), per_variance=np.zeros((sizes, WIDTH)))


@step
def gather_terms(n: np.ndarray, b: int, terms: np.ndarray, block_terms: BlockTerms) -> None:
    """Give each lane of block b the terms for its count of years, unless it has them from the last block."""
    first_cell = b * WIDTH
    for lane in range(min(WIDTH, len(n) - first_cell)):
        years = n[first_cell + lane]
        if block_terms.n[lane] != years:
            block_terms.n[lane] = years
            for size in range(len(block_terms.per_sse)):
                block_terms.per_sse[size, lane] = terms[years, size, PER_SSE]
                block_terms.per_variance[size, lane] = terms[years, size, PER_VARIANCE]


@step
def full_variance(sse: float, rank: float, n: float) -> float:
    """MSE_full, which is NaN if the model with all predictors leaves no degree of freedom."""
    dof = n - rank - 1.0
    return if_less(0.0, dof, at_least(sse, EXACT) / dof, np.nan)


@step
def score(per_sse: float, per_variance: float, sse: float, variance: float) -> float:
    """A model's score. A criterion that does not use MSE_full has one even where that is NaN."""
    return per_sse * at_least(sse, EXACT) + if_less(0.0, per_variance, per_variance * variance, 0.0)


def choose_by_score(leaders: Leaders, n: np.ndarray, forced: int, terms: np.ndarray) -> np.ndarray:
    """The mask with the lowest score, or -1, for each cell. A tie goes to the smaller model."""
    block_count, sizes, _ = leaders.sse.shape
    chosen = np.empty((block_count, WIDTH))
    _choose_by_score(leaders, n, forced, terms, BlockTerms.empty(sizes), chosen)
    return chosen.ravel()[: len(n)]


@kernel
def _choose_by_score(
    leaders: Leaders, n: np.ndarray, forced: int, terms: np.ndarray, block_terms: BlockTerms, chosen: np.ndarray
) -> None:
    """Fill `chosen` (block, lane)."""
    block_count, sizes, _ = leaders.sse.shape
    for b in range(block_count):
        gather_terms(n, b, terms, block_terms)
        variance = full_variance(get(leaders.full_sse, b), get(leaders.full_rank, b), get(block_terms.n))
        lowest = np.inf
        mask = float(NO_MODEL)
        for size in range(forced, sizes):
            sse = get(leaders.sse, b, size)
            value = score(get(block_terms.per_sse, size), get(block_terms.per_variance, size), sse, variance)
            to_beat = lowest * (1.0 - TIE)
            mask = if_less(value, to_beat, get(leaders.masks, b, size), mask)
            lowest = if_less(value, to_beat, value, lowest)
        put(mask, chosen, b)


def choose_by_ftest(leaders: Leaders, n: np.ndarray, forced: int, tables: np.ndarray) -> np.ndarray:
    """The mask that the F-test chooses at each level of significance, or -1, as (level, cell).

    `tables` holds an `ftest_table` for each level, with the laxest first.
    """
    chosen = np.empty((len(tables), len(n)), np.int32)
    ratios = np.empty(leaders.sse.shape[1])
    _choose_by_ftest(leaders, n, forced, tables, ratios, chosen)
    return chosen


@kernel
def _choose_by_ftest(
    leaders: Leaders, n: np.ndarray, forced: int, tables: np.ndarray, ratios: np.ndarray, chosen: np.ndarray
) -> None:
    """The model with the lowest p-value is the same at every level, so a stricter one only accepts or refuses it."""
    laxest = tables[0]
    for cell in range(len(n)):
        b = cell // WIDTH
        lane = cell % WIDTH
        base_sse = max(leaders.sse[b, forced, lane], EXACT)
        for size in range(forced, len(ratios)):
            ratios[size] = max(leaders.sse[b, size, lane], EXACT) / base_sse
        winner = most_significant(ratios, n[cell], forced, laxest)
        has_base_model = base_sse < np.inf and n[cell] > forced + 1
        for level in range(len(tables)):
            is_significant = ratios[winner] <= tables[level, n[cell], winner, CRITICAL_RATIO]
            size = winner if is_significant else forced
            chosen[level, cell] = leaders.masks[b, size, lane] if has_base_model else NO_MODEL
