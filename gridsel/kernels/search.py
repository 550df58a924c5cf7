"""The model that each criterion and F-test chooses, by whichever exact search is the faster."""

from math import comb

import numpy as np

from gridsel.kernels.bound import bound_leaders
from gridsel.kernels.criteria import Leaders, choose_by_ftest, choose_by_score
from gridsel.kernels.enumeration import enumerate_leaders
from gridsel.kernels.lanes import WIDTH
from gridsel.kernels.sample import Group, Sample
from gridsel.kernels.subsets import Subsets

Tables = dict[str, np.ndarray]

# Up to this many models, trying them all takes less time than branch and bound.
_MOST_TO_ENUMERATE = 2**13
# Rules speed branch and bound too, and leave gaps in the walk. So where they cut more models down, fewer must be left.
_MOST_LEFT_BY_RULES = 2**11


def choose_by_fit(sample: Sample, group: Group, subsets: Subsets, criteria: Tables, ftests: Tables) -> Tables:
    """Each method's mask at the cells of a group, or -1, by the method's name.

    `criteria` hold each one's terms, as `choose_by_score` takes them. `ftests` hold each test's `ftest_table`, with
    the laxest first.
    """
    if not criteria and not ftests:
        return {}
    leaders = _leaders(sample, group, subsets, criteria, ftests)
    chosen = {name: choose_by_score(leaders, group.n, subsets.forced, terms) for name, terms in criteria.items()}
    if ftests:
        by_level = choose_by_ftest(leaders, group.n, subsets.forced, np.array(list(ftests.values())))
        chosen.update(zip(ftests, by_level, strict=True))
    return {name: subsets.in_given_order(masks) for name, masks in chosen.items()}


def _enumeration_is_faster(subsets: Subsets) -> bool:
    free = subsets.count - subsets.forced
    without_rules = sum(comb(free, size) for size in range(subsets.most - subsets.forced + 1))
    return without_rules <= _MOST_TO_ENUMERATE or len(subsets) <= _MOST_LEFT_BY_RULES


def _leaders(sample: Sample, group: Group, subsets: Subsets, criteria: Tables, ftests: Tables) -> Leaders:
    """The best model of each size. Cells that enumeration cannot trust are searched again by branch and bound."""
    if not _enumeration_is_faster(subsets):
        return _by_bound(group, subsets, criteria, ftests)
    leaders, is_doubtful = enumerate_leaders(subsets.arranged(group), subsets)
    if is_doubtful.any():
        doubtful = sample.group(group.cells[is_doubtful])
        block, lane = np.divmod(np.flatnonzero(is_doubtful), WIDTH)
        exact_leaders = _by_bound(doubtful, subsets, criteria, ftests)
        for rough, exact in zip(leaders, exact_leaders, strict=True):
            rough[block, ..., lane] = doubtful.by_cell(exact).T
    return leaders


def _by_bound(group: Group, subsets: Subsets, criteria: Tables, ftests: Tables) -> Leaders:
    terms = np.array(list(criteria.values())) if criteria else np.zeros((0, 0, 0, 2))
    laxest_test = next(iter(ftests.values())) if ftests else np.zeros((0, 0, 2))
    return bound_leaders(subsets.arranged(group), subsets, terms, laxest_test)
