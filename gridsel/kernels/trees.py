"""The models that a sum goes through: all of them, or some drawn at random.

Masks are in the order of the searches, with the forced predictors last.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gridsel.kernels.subsets import Subsets, with_ancestors


class Tree(NamedTuple):
    """Models in ascending order. A model's parent lacks its lowest predictor, and so comes before it.

    The first is climatology, and the models between a parent and its child all descend from that parent.
    """

    masks: np.ndarray
    below: np.ndarray  # the mask of all predictors that a model's descendants add
    times: np.ndarray  # how often it counts. One that is there only as a parent has 0

    @classmethod
    def of(cls, wanted: np.ndarray) -> "Tree":
        """From masks in any order, which may repeat."""
        distinct, counts = np.unique(wanted, return_counts=True)
        masks = with_ancestors(distinct)
        times = np.zeros(len(masks), np.int32)
        times[np.searchsorted(masks, distinct)] = counts

        parent_place = np.searchsorted(masks, masks & (masks - 1))
        lowest_bit = masks & -masks
        sizes = np.bitwise_count(masks)
        below = np.zeros_like(masks)
        for size in range(sizes.max(), 0, -1):
            children = np.flatnonzero(sizes == size)
            np.bitwise_or.at(below, parent_place[children], below[children] | lowest_bit[children])
        return cls(masks, below, times)


@lru_cache(maxsize=64)
def listed_tree(subsets: Subsets, first: int, count: int) -> Tree:
    """So many of the candidates, in their order."""
    return Tree.of(subsets.walk.masks[subsets.nodes[first : first + count]].astype(np.int32))


@lru_cache(maxsize=256)
def drawn_tree(chances: tuple[float, ...], most: int, seed: int, draws: int) -> Tree:
    """Models that hold each predictor with its chance, less those of more than `most` predictors.

    The draws are points of Sobol's sequence, which fills the space far more evenly than random numbers do.
    """
    from scipy.stats import qmc

    points = qmc.Sobol(len(chances), seed=seed).random(draws)
    masks = (points < chances) @ (1 << np.arange(len(chances)))
    return Tree.of(masks[np.bitwise_count(masks) <= most].astype(np.int32))
