"""The best models that branch and bound has met at one cell, and the limits that they set on the search.

A model is of interest only if it could win by some criterion. Each criterion's best score so far therefore gives
each size a limit on the error sum.
"""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import step
from gridsel.kernels.criteria import PER_SSE, PER_VARIANCE, Leaders, score
from gridsel.kernels.ftest import CRITICAL_RATIO, LOG_NORM, beta_shapes, log_p, tighten
from gridsel.kernels.lanes import WIDTH, count_bits
from gridsel.kernels.rules import RuleTable, is_too_large, ruled_out
from gridsel.kernels.subsets import Subsets
from gridsel.kernels.tolerances import EXACT, TIE

# Limits are this much too lax, so that rounding never prunes a model that ties with a leader.
_SLACK = 1.0 + 10 * TIE


class Race(NamedTuple):
    """The criteria, and how they stand at one cell."""

    terms: np.ndarray  # (criterion, n, size, 2)
    ftest: np.ndarray  # (n, size, 2); empty if no F-test is asked for
    rules: RuleTable
    forced: int  # the size of the base model
    sse: np.ndarray  # (size,): of the leaders
    masks: np.ndarray  # (size,): of the leaders
    limit: np.ndarray  # (size,): the largest error sum with which this or a larger size could win
    ratio_limit: np.ndarray  # (size,): the largest ratio to the base model's error sum that could win the F-test
    best_scores: np.ndarray  # each criterion's, and last the F-test's ln p
    smallest_open: np.ndarray  # (1,): the leaders of the sizes below this are known to be the best

    @classmethod
    def empty(cls, subsets: Subsets, terms: np.ndarray, ftest: np.ndarray) -> "Race":
        sizes = subsets.most + 1
        return cls(
            terms=terms,
            ftest=ftest,
            rules=subsets.arranged_rules.table,
            forced=subsets.forced,
            sse=np.zeros(sizes),
            masks=np.zeros(sizes),
            # The search also passes through models that are too large to be candidates. Their limits stay 0.
            limit=np.zeros(WIDTH + 1),
            ratio_limit=np.zeros(sizes),
            best_scores=np.zeros(len(terms) + 1),
            smallest_open=np.zeros(1, np.int64),
        )


@step
def start_race(race: Race, n: int) -> None:
    """Clear the race for a cell of n years. Entering the base model then sets the first limits."""
    has_ftest = len(race.ftest) > 0
    race.smallest_open[0] = race.forced
    for size in range(len(race.limit)):
        race.limit[size] = 0.0
    for size in range(len(race.sse)):
        race.sse[size] = np.inf
        race.masks[size] = 0.0
        race.ratio_limit[size] = race.ftest[n, size, CRITICAL_RATIO] if has_ftest else 0.0
    for criterion in range(len(race.best_scores)):
        race.best_scores[criterion] = np.inf


@step
def _update_best_scores(race: Race, n: int, variance: float, size: int, sse: float) -> None:
    """Score a new leader by every criterion and by the F-test, and keep the scores that are the best so far."""
    for criterion in range(len(race.terms)):
        per_sse = race.terms[criterion, n, size, PER_SSE]
        per_variance = race.terms[criterion, n, size, PER_VARIANCE]
        value = score(per_sse, per_variance, sse, variance)
        if value < race.best_scores[criterion]:
            race.best_scores[criterion] = value

    base_sse = race.sse[race.forced]
    is_testable = len(race.ftest) > 0 and race.forced < size < n - 1
    if is_testable and sse <= race.ratio_limit[size] * base_sse:
        a, b = beta_shapes(n, size, race.forced)
        value = log_p(sse / base_sse, a, b, race.ftest[n, size, LOG_NORM])
        if value < race.best_scores[-1]:
            race.best_scores[-1] = value
            tighten(race.ratio_limit, n, race.forced, race.ftest, value)


@step
def _update_limits(race: Race, n: int, variance: float) -> None:
    """Solve score = best score for the error sum, at each size. The laxest criterion sets the limit.

    Going from the largest size down makes each limit cover the larger sizes too.
    """
    base_sse = race.sse[race.forced]
    limit = 0.0
    for size in range(len(race.sse) - 1, race.smallest_open[0] - 1, -1):
        limit = max(limit, race.ratio_limit[size] * base_sse)
        for criterion in range(len(race.terms)):
            per_sse = race.terms[criterion, n, size, PER_SSE]
            per_variance = race.terms[criterion, n, size, PER_VARIANCE]
            penalty = per_variance * variance if per_variance > 0.0 else 0.0
            allowed_sse = (race.best_scores[criterion] - penalty) / per_sse
            if allowed_sse > limit:
                limit = allowed_sse
        race.limit[size] = limit * _SLACK
    for size in range(race.forced, race.smallest_open[0]):
        race.limit[size] = limit * _SLACK


@step
def settle(race: Race, n: int, variance: float, small: Leaders, b: int, lane: int) -> None:
    """Start from the best models of the smallest sizes. Only larger ones are then sought, whose limits are tighter."""
    race.smallest_open[0] = small.sse.shape[1]
    for size in range(race.forced, race.smallest_open[0]):
        race.sse[size] = small.sse[b, size, lane]
        race.masks[size] = small.masks[b, size, lane]
        _update_best_scores(race, n, variance, size, race.sse[size])
    _update_limits(race, n, variance)


@step
def enter(race: Race, n: int, variance: float, mask: int, sse: float) -> None:
    """Make a model the leader of its size if it is the best so far. A tie goes to the lower mask.

    `variance` is the cell's MSE_full.
    """
    size = count_bits(mask)
    leading_sse = race.sse[size]
    if sse < leading_sse * (1.0 - TIE) or (sse <= leading_sse * (1.0 + TIE) and mask < race.masks[size]):
        race.sse[size] = sse
        race.masks[size] = mask
        _update_best_scores(race, n, variance, size, sse)
        _update_limits(race, n, variance)


@step
def offer(race: Race, n: int, variance: float, mask: int, sse: float) -> None:
    """Enter a model if it is within its size's limit, and obeys the rules."""
    sse = max(sse, EXACT)
    is_within_limit = sse <= race.limit[count_bits(mask)]
    if is_within_limit and not is_too_large(race.rules, mask) and not ruled_out(race.rules, mask, mask):
        enter(race, n, variance, mask, sse)
