"""The candidate models, and the order in which the searches walk them.

A model is a bit mask, whose bit j is the j-th predictor as given. The searches need the forced predictors last, so
they take a group through `Subsets.arranged`, and give their masks back through `Subsets.in_given_order`. Nothing
outside the kernels sees that other order.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import comb
from typing import NamedTuple

import numpy as np

from gridsel.kernels.sample import Group


class Walk(NamedTuple):
    """A depth-first walk: node i adds predictor `added[i]` to the last node of `size[i] - 1` predictors.

    Predictors are added from the highest down, so masks ascend, and the first of equals is the lowest mask.
    """

    masks: np.ndarray
    added: np.ndarray
    size: np.ndarray


@dataclass(frozen=True)
class Subsets:
    """All subsets of `count` predictors that hold those of the mask `base`, and no more than `most` in all."""

    count: int
    base: int
    most: int

    def __len__(self) -> int:
        return sum(comb(self.count - self.forced, extra) for extra in range(self.most - self.forced + 1))

    @property
    def forced(self) -> int:
        """How many predictors every model holds."""
        return self.base.bit_count()

    @property
    def forced_places(self) -> list[int]:
        return [place for place in range(self.count) if self.base >> place & 1]

    @property
    def free_places(self) -> list[int]:
        return [place for place in range(self.count) if not self.base >> place & 1]

    @cached_property
    def masks(self) -> np.ndarray:
        """Every model, in ascending order. The first is `base`."""
        return self.in_given_order(self.walk.masks[self.forced :])

    @property
    def sizes(self) -> np.ndarray:
        """How many predictors each model holds."""
        return self.walk.size[self.forced :]

    @cached_property
    def membership(self) -> np.ndarray:
        """Whether each model holds each predictor, as (predictor, model) of 0 and 1."""
        return holds(self.masks, self.count).astype(float)

    @cached_property
    def walk(self) -> Walk:
        """The nodes from climatology to the smallest candidate, which is node `forced`, and then all the others."""
        return _walk(self.count, self.forced, self.most)

    @property
    def arranged_base(self) -> int:
        """The mask `base` in the order of the searches."""
        return (1 << self.count) - (1 << (self.count - self.forced))

    def arranged(self, group: Group) -> Group:
        """The group with its predictors in the order of the searches."""
        if self.base == self.arranged_base:
            return group
        order = self.free_places + self.forced_places
        blocks = group.blocks._replace(shared=group.blocks.shared[order], slot=group.blocks.slot[order])
        return replace(group, blocks=blocks)

    def in_given_order(self, arranged_masks: np.ndarray) -> np.ndarray:
        """The masks that a search found, with each bit moved to its predictor's place as given. -1 stays."""
        arranged_masks = np.asarray(arranged_masks, np.int64)
        if self.base == self.arranged_base:
            return arranged_masks
        masks = np.full_like(arranged_masks, self.base)
        for bit, place in enumerate(self.free_places):
            masks |= (arranged_masks >> bit & 1) << place
        return np.where(arranged_masks < 0, -1, masks)


def holds(masks: np.ndarray, predictors: int) -> np.ndarray:
    """Whether each of some models holds each predictor, as (predictor, model)."""
    return (masks >> np.arange(predictors)[:, None] & 1).astype(bool)


@lru_cache(maxsize=8)
def _walk(count: int, forced: int, most: int) -> Walk:
    """The walk over all models of up to `most` of `count` predictors, of which the last `forced` are in every one."""
    # Each free predictor in turn joins a copy of every subset so far that has room for it, so the masks ascend.
    free_masks = np.zeros(1, np.int64)
    for bit in range(count - forced):
        has_room = np.bitwise_count(free_masks) < most - forced
        free_masks = np.concatenate([free_masks, free_masks[has_room] | 1 << bit])

    # The walk leaves climatology by adding the forced predictors one at a time, from the highest down.
    lowest_forced = count - np.arange(forced + 1)
    lead_in = (1 << count) - (1 << lowest_forced)
    base = lead_in[-1]
    masks = np.concatenate([lead_in[:-1], free_masks | base])

    # A node adds its lowest predictor, whose place is the count of the bits below it.
    lowest_bit = masks & -masks
    added = np.bitwise_count(lowest_bit - 1)
    size = np.bitwise_count(masks)
    return Walk(masks, added.astype(np.int64), size.astype(np.int64))
