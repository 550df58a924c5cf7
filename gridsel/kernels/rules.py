"""Which columns may stand together in a model.

A factor has one column at its predictor's place, and further ones after all the predictors. They need each other, so
they enter and leave a model as one. So the low bits of a mask of columns are the mask of its predictors.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import step
from gridsel.kernels.lanes import count_bits


class RuleTable(NamedTuple):
    """`Rules`, as the kernels take them."""

    needs: np.ndarray
    excludes: np.ndarray
    ruled: int
    counted: int
    most_counted: int


@dataclass(frozen=True)
class Rules:
    """Both tuples have a mask for each column, and hold whatever follows from the rules as they were given."""

    needs: tuple[int, ...]  # the smallest model that holds the column
    excludes: tuple[int, ...]  # the columns that cannot be in a model with it. One that no model can hold has itself
    counted: int  # the mask of one column for each predictor
    most_counted: int  # the most predictors in a model

    @classmethod
    def of(
        cls, count: int, most: int, apart: Iterable[tuple[int, int]], requires: Iterable[tuple[int, int]]
    ) -> "Rules":
        """From pairs of places. In `requires`, the first needs the second."""
        needs = [1 << place for place in range(count)]
        for needing, needed in requires:
            # Whatever needs the one now needs all that the other does.
            needs = [mask | needs[needed] if mask >> needing & 1 else mask for mask in needs]
        excludes = [0] * count
        for pair in apart:
            for one, other in (pair, pair[::-1]):
                for place in places_in(_needing(needs, one)):
                    excludes[place] |= _needing(needs, other)
        return cls(tuple(needs), tuple(excludes), (1 << count) - 1, most)

    @cached_property
    def ruled(self) -> int:
        """The mask of the columns that need or exclude another."""
        return mask_of(j for j, needs in enumerate(self.needs) if needs != 1 << j or self.excludes[j])

    @property
    def table(self) -> RuleTable:
        needs = np.array(self.needs, np.int64)
        return RuleTable(needs, np.array(self.excludes, np.int64), self.ruled, self.counted, self.most_counted)

    def needing(self, place: int) -> int:
        """The mask of the columns that cannot stay in a model without this one, which is among them."""
        return _needing(self.needs, place)

    def term(self, place: int) -> int:
        """The mask of the columns that enter and leave with this one."""
        return self.needs[place] & self.needing(place)

    def clashing(self, masks: np.ndarray) -> np.ndarray:
        """Of each model, the mask of the columns that another of its columns excludes."""
        clashing = np.zeros_like(masks)
        for place in places_in(self.ruled):
            clashing |= np.where(masks >> place & 1, masks & self.excludes[place], 0)
        return clashing

    def has_room(self, masks: np.ndarray) -> np.ndarray:
        """Whether each model is within the limit on its predictors."""
        return np.bitwise_count(masks & self.counted) <= self.most_counted

    def widened(self, further: Sequence[int]) -> "Rules":
        """With further columns, each of which belongs to the predictor at the given place."""
        owners = [*range(len(self.needs)), *further]
        needs = tuple(int(with_further(self.needs[owner], owners)) for owner in owners)
        excludes = tuple(int(with_further(self.excludes[owner], owners)) for owner in owners)
        return Rules(needs, excludes, self.counted, self.most_counted)

    def in_order(self, order: Sequence[int]) -> "Rules":
        """With the column `order[i]` at the place i."""

        def moved(mask: int) -> int:
            return mask_of(place for place, column in enumerate(order) if mask >> column & 1)

        needs = tuple(moved(self.needs[column]) for column in order)
        excludes = tuple(moved(self.excludes[column]) for column in order)
        return Rules(needs, excludes, moved(self.counted), self.most_counted)

    def models(self, base: int, most: int) -> np.ndarray:
        """Every mask that holds `base`, obeys the rules and has no more than `most` columns, in ascending order."""
        masks = np.array([base], np.int64)
        for place, needs in enumerate(self.needs):
            # Each model is made once: an earlier column that it lacks has been decided against, and stays out.
            earlier_needs = needs & (1 << place) - 1
            can_take = (masks >> place & 1 == 0) & (masks & earlier_needs == earlier_needs)
            larger = masks[can_take] | needs
            is_allowed = (larger & self.excludes[place] == 0) & self.has_room(larger)
            masks = np.concatenate([masks, larger[is_allowed & (np.bitwise_count(larger) <= most)]])
        return np.sort(masks)

    def model_count(self, base: int) -> int:
        """How many models hold `base` and obey the rules. They may be far too many to list."""
        needing = [self.needing(place) for place in range(len(self.needs))]
        linked = [(self.needs[j] | needing[j] | self.excludes[j]) & ~(1 << j) for j in range(len(self.needs))]
        size_count = self.counted.bit_count() + 1

        def with_more(counts: np.ndarray, columns: int) -> np.ndarray:
            """The counts by size, once every model has taken these columns."""
            return np.pad(counts, ((columns & self.counted).bit_count(), 0))[:size_count]

        @cache
        def by_size(undecided: int) -> np.ndarray:
            """The ways to choose among these columns, by how many predictors are chosen."""
            if not undecided:
                return np.eye(1, size_count, dtype=np.int64)[0]
            links = {place: (linked[place] & undecided).bit_count() for place in places_in(undecided)}
            # A column without links leaves the same problem whether it is taken or not. The most linked leaves least.
            place = min(links, key=lambda place: (links[place] > 0, -links[place]))
            taken = self.needs[place] & undecided
            if_taken = with_more(by_size(undecided & ~taken & ~self.excludes[place]), taken)
            return if_taken + by_size(undecided & ~needing[place])

        counts = with_more(by_size(self.possible(base) & ~base), base)
        return int(counts[: self.most_counted + 1].sum())

    def possible(self, base: int) -> int:
        """The mask of the columns that nothing excludes from a model that holds `base`."""
        return mask_of(j for j, needs in enumerate(self.needs) if not self.excludes[j] & (base | needs))


def places_in(mask: int) -> list[int]:
    return [place for place in range(mask.bit_length()) if mask >> place & 1]


def mask_of(places: Iterable[int]) -> int:
    return sum(1 << place for place in places)


def with_further(masks: np.ndarray | int, owners: Sequence[int]) -> np.ndarray:
    """From masks of predictors to masks of columns, given the predictor that owns each column. -1 stays."""
    columns = np.zeros_like(masks, np.int64)
    for place, owner in enumerate(owners):
        columns |= (np.int64(masks) >> owner & 1) << place
    return np.where(np.less(masks, 0), -1, columns)


def _needing(needs: Sequence[int], needed: int) -> int:
    return mask_of(place for place, mask in enumerate(needs) if mask >> needed & 1)


@step
def ruled_out(rules: RuleTable, kept: int, members: int) -> int:
    """The mask of those `members` that cannot be in any model which holds the `kept` ones, and only members."""
    unwanted = 0
    remaining = members & rules.ruled
    while remaining:
        bit = remaining & -remaining
        j = count_bits(bit - 1)
        if rules.excludes[j] & (kept | bit) or rules.needs[j] & ~members:
            unwanted |= bit
        remaining ^= bit
    return unwanted


@step
def needed_by(rules: RuleTable, mask: int) -> int:
    """The mask with all that its columns need."""
    remaining = mask & rules.ruled
    while remaining:
        bit = remaining & -remaining
        mask |= rules.needs[count_bits(bit - 1)]
        remaining ^= bit
    return mask


@step
def is_too_large(rules: RuleTable, mask: int) -> bool:
    return count_bits(mask & rules.counted) > rules.most_counted
