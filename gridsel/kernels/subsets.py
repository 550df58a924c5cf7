"""The candidate models, and the order in which the kernels walk them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import comb
from typing import NamedTuple

import numpy as np


class Walk(NamedTuple):
    """A depth-first walk: node i adds predictor `added[i]` to the last node of `size[i] - 1` predictors.

    Predictors are added from the highest down, so masks ascend, and the first of equals is the lowest mask.
    """

    masks: np.ndarray
    added: np.ndarray
    size: np.ndarray


@dataclass(frozen=True)
class Subsets:
    """All subsets of `count` predictors that hold the last `forced` of them and no more than `most` in all."""

    count: int
    forced: int
    most: int

    def __len__(self) -> int:
        return sum(comb(self.count - self.forced, extra) for extra in range(self.most - self.forced + 1))

    @property
    def base(self) -> int:
        """The mask of the smallest candidate."""
        return (1 << self.count) - (1 << (self.count - self.forced))

    @cached_property
    def walk(self) -> Walk:
        """The nodes from climatology to the smallest candidate, which is node `forced`, and then all the others."""
        return _walk(self.count, self.forced, self.most)

    @property
    def masks(self) -> np.ndarray:
        return self.walk.masks[self.forced :]

    @property
    def sizes(self) -> np.ndarray:
        return self.walk.size[self.forced :]

    @cached_property
    def membership(self) -> np.ndarray:
        """(predictor, model), as 0 and 1."""
        return (self.masks >> np.arange(self.count)[:, None] & 1).astype(float)


@lru_cache(maxsize=8)
def _walk(count: int, forced: int, most: int) -> Walk:
    masks = np.zeros(1, np.int64)
    for bit in range(count - forced):
        masks = np.concatenate([masks, masks[np.bitwise_count(masks) < most - forced] | 1 << bit])
    chain = (1 << count) - (1 << np.arange(count, count - forced - 1, -1))
    masks = np.concatenate([chain[:-1], masks | chain[-1]])
    added = np.bitwise_count((masks & -masks) - 1)
    return Walk(masks, added.astype(np.int64), np.bitwise_count(masks).astype(np.int64))
