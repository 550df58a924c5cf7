"""From the best model of each size to the model that a criterion chooses."""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel, step
from gridsel.kernels.ftest import most_significant
from gridsel.kernels.lanes import WIDTH, get, if_less, put
from gridsel.kernels.tolerances import EXACT, TIE


class Leaders(NamedTuple):
    """The best model of each size, in blocks. A search may leave a size that cannot win at a worse model."""

    sse: np.ndarray  # (block, size, lane); infinite where there is no model
    masks: np.ndarray  # (block, size, lane)
    full_sse: np.ndarray  # (block, lane): the error sum with all predictors
    full_rank: np.ndarray  # (block, lane): how many of them are independent


@kernel
def choose_by_score(leaders: Leaders, n: np.ndarray, forced: int, terms: np.ndarray) -> np.ndarray:
    """The mask with the lowest terms[n, size, 0] * SSE + terms[n, size, 1] * MSE_full, or -1, for each cell."""
    blocks, sizes, _ = leaders.sse.shape
    chosen, counts, own = np.empty((blocks, WIDTH)), np.zeros(WIDTH), np.zeros((sizes, 2, WIDTH))
    for b in range(blocks):
        gather_terms(n, b, terms, counts, own)
        variance = full_variance(get(leaders.full_sse, b), get(leaders.full_rank, b), get(counts))
        lowest, mask = np.inf, -1.0
        for size in range(forced, sizes):
            value = score(get(own, size, 0), get(own, size, 1), get(leaders.sse, b, size), variance)
            bar = lowest * (1.0 - TIE)
            lowest, mask = if_less(value, bar, value, lowest), if_less(value, bar, get(leaders.masks, b, size), mask)
        put(mask, chosen, b)
    return chosen.ravel()[: len(n)]


@step
def gather_terms(n: np.ndarray, b: int, terms: np.ndarray, counts: np.ndarray, own: np.ndarray) -> None:
    """Give each lane of block b its count of years and that count's terms, unless it has them from the last block."""
    for lane in range(min(WIDTH, len(n) - b * WIDTH)):
        if counts[lane] != n[b * WIDTH + lane]:
            counts[lane] = n[b * WIDTH + lane]
            for size in range(len(own)):
                for term in range(2):
                    own[size, term, lane] = terms[n[b * WIDTH + lane], size, term]


@step
def full_variance(sse: float, rank: float, n: float) -> float:
    return if_less(1.0, n - rank, if_less(sse, EXACT, EXACT, sse) / (n - rank - 1.0), np.nan)


@step
def score(a: float, b: float, sse: float, variance: float) -> float:
    return a * if_less(sse, EXACT, EXACT, sse) + if_less(0.0, b, b * variance, 0.0)


@kernel
def choose_by_ftest(leaders: Leaders, n: np.ndarray, forced: int, tables: np.ndarray) -> np.ndarray:
    """The mask that the F-test chooses at each level of significance: (level, cell). `tables[0]` is the laxest."""
    chosen = np.empty((len(tables), len(n)), np.int32)
    ratios = np.empty(leaders.sse.shape[1])
    laxest = tables[0]
    for cell in range(len(n)):
        b, lane = cell // WIDTH, cell % WIDTH
        base = max(leaders.sse[b, forced, lane], EXACT)
        for size in range(forced, len(ratios)):
            ratios[size] = max(leaders.sse[b, size, lane], EXACT) / base
        winner = most_significant(ratios, n[cell], forced, laxest)
        for level in range(len(tables)):
            size = winner if ratios[winner] <= tables[level, n[cell], winner, 0] else forced
            chosen[level, cell] = leaders.masks[b, size, lane] if base < np.inf and n[cell] > forced + 1 else -1
    return chosen
