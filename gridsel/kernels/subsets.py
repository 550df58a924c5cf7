"""The candidate models, and the order in which the searches walk them.

A model is a bit mask, whose bit j is the j-th column as given. The searches need the forced columns last, so they
take a group through `Subsets.arranged`, and give their masks back through `Subsets.in_given_order`. Nothing outside
the kernels sees that other order.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from gridsel.kernels.rules import Rules, places_in, with_further
from gridsel.kernels.sample import Group, Sample


class Walk(NamedTuple):
    """A depth-first walk: node i adds column `added[i]` to the last node of `size[i] - 1` columns.

    Columns are added from the highest down, so masks ascend, and the first of equals is the lowest mask.
    """

    masks: np.ndarray
    added: np.ndarray
    size: np.ndarray
    is_candidate: np.ndarray  # or else it only leads to some
    has_children: np.ndarray


@dataclass(frozen=True)
class Subsets:
    """All models that obey the rules, hold the columns of the mask `base`, and have no more than `most` columns.

    At first each predictor is one column. `of_sample` adds the further columns of any factors.
    """

    rules: Rules
    base: int
    most: int

    def of_sample(self, sample: Sample) -> "Subsets":
        """The same models, as masks of the sample's columns."""
        return _widened(self, sample.further) if sample.further else self

    def with_at_most(self, predictors: int) -> "Subsets":
        """Before any further columns are added."""
        return Subsets(replace(self.rules, most_counted=predictors), self.base, predictors)

    def __len__(self) -> int:
        return _model_count(self.rules, self.base)

    @property
    def count(self) -> int:
        """How many columns there are."""
        return len(self.rules.needs)

    @property
    def forced(self) -> int:
        """How many columns every model holds."""
        return self.base.bit_count()

    @property
    def forced_places(self) -> list[int]:
        return places_in(self.base)

    @property
    def free_places(self) -> list[int]:
        return [place for place in range(self.count) if not self.base >> place & 1]

    @cached_property
    def masks(self) -> np.ndarray:
        """Every model, in ascending order. The first is `base`."""
        return self.in_given_order(self.walk.masks[self.nodes])

    @cached_property
    def sizes(self) -> np.ndarray:
        """How many columns each model holds."""
        return self.walk.size[self.nodes]

    @cached_property
    def membership(self) -> np.ndarray:
        """Whether each model holds each column, as (column, model) of 0 and 1."""
        return holds(self.masks, self.count).astype(float)

    @cached_property
    def walk(self) -> Walk:
        """From climatology through every candidate."""
        return _walk(self.arranged_rules, self.arranged_base, self.most)

    @cached_property
    def nodes(self) -> np.ndarray:
        """The place of each model in the walk."""
        return np.flatnonzero(self.walk.is_candidate)

    @property
    def arranged_base(self) -> int:
        """The mask `base` in the order of the searches."""
        return (1 << self.count) - (1 << (self.count - self.forced))

    @cached_property
    def arranged_rules(self) -> Rules:
        if self.base == self.arranged_base:
            return self.rules
        return self.rules.in_order(self.free_places + self.forced_places)

    def arranged(self, group: Group) -> Group:
        """The group with its columns in the order of the searches."""
        if self.base == self.arranged_base:
            return group
        order = self.free_places + self.forced_places
        blocks = group.blocks._replace(shared=group.blocks.shared[order], slot=group.blocks.slot[order])
        return replace(group, blocks=blocks)

    def in_given_order(self, arranged_masks: np.ndarray) -> np.ndarray:
        """The masks that a search found, with each bit moved to its column's place as given. -1 stays."""
        arranged_masks = np.asarray(arranged_masks, np.int64)
        if self.base == self.arranged_base:
            return arranged_masks
        masks = np.full_like(arranged_masks, self.base)
        for bit, place in enumerate(self.free_places):
            masks |= (arranged_masks >> bit & 1) << place
        return np.where(arranged_masks < 0, -1, masks)


def holds(masks: np.ndarray, columns: int) -> np.ndarray:
    """Whether each of some models holds each of the first columns, as (column, model)."""
    return (masks >> np.arange(columns)[:, None] & 1).astype(bool)


def _with_ancestors(masks: np.ndarray) -> np.ndarray:
    """Some ascending masks with their parents, and so on down to 0. A parent lacks its child's lowest column."""
    generations = [masks, np.zeros(1, masks.dtype)]
    youngest = masks
    while youngest.any():
        # This clears the lowest bit. Most equal parents stand side by side.
        youngest = _without_repeats(youngest & (youngest - 1))
        generations.append(youngest)
    return _without_repeats(np.sort(np.concatenate(generations)))


def _without_repeats(masks: np.ndarray) -> np.ndarray:
    return masks[np.diff(masks, prepend=-1) != 0]


_model_count = lru_cache(maxsize=64)(Rules.model_count)


@lru_cache(maxsize=16)
def _widened(subsets: Subsets, further: tuple[int, ...]) -> Subsets:
    base = int(with_further(subsets.base, [*range(subsets.count), *further]))
    return Subsets(subsets.rules.widened(further), base, subsets.most + len(further))


@lru_cache(maxsize=16)
def _walk(rules: Rules, base: int, most: int) -> Walk:
    candidates = rules.models(base, most)
    masks = _with_ancestors(candidates)
    is_candidate = np.zeros(len(masks), bool)
    is_candidate[np.searchsorted(masks, candidates)] = True
    # A node adds its lowest column, whose place is the count of the bits below it.
    lowest_bit = masks & -masks
    added = np.bitwise_count(lowest_bit - 1).astype(np.int64)
    size = np.bitwise_count(masks).astype(np.int64)
    return Walk(masks, added, size, is_candidate, has_children=np.diff(size, append=0) > 0)
