"""The leaders that can win, by exact branch and bound from the full model down.

Dropping predictor j raises the error sum by beta_j² / V_jj, where V is the inverse Gram matrix, and no submodel
fits better than its parent. So a branch whose error sum is past the limit of its smallest size is pruned. Here
the lanes hold the predictors of one cell.

V exists only for independent predictors. Where some nearly depend on others, the problem is first split on
them, into "left out" and "forced in", until what is still free is well conditioned. Forced predictors are
removed by Gram-Schmidt, so this search is also the accurate path for cells that enumeration cannot trust.
"""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel, step
from gridsel.kernels.criteria import Leaders, full_variance, score
from gridsel.kernels.ftest import log_p, tighten
from gridsel.kernels.lanes import WIDTH, bits_less, count_bits, get, largest, put
from gridsel.kernels.sample import Blocks, Group, lane_array, load_cell, load_series, project_out, sum_squares
from gridsel.kernels.subsets import Subsets
from gridsel.kernels.tolerances import EXACT, RANK, TIE, WELL_POSED


class _Factors(NamedTuple):
    q: np.ndarray  # (place, year): orthonormal predictors, forced ones first
    order: np.ndarray  # (place,): which predictor is there
    solve: np.ndarray  # (place, lane): the coefficients of the free predictors that make each row of q
    inverse: np.ndarray  # (predictor, lane): V


class _Tree(NamedTuple):
    beta: np.ndarray  # (depth, lane)
    diagonal: np.ndarray  # (depth, lane): of V
    column: np.ndarray  # (depth, lane): V loses the outer product of this at that depth
    sse: np.ndarray  # (depth,)
    pending: np.ndarray  # (branch, 4): depth, predictor to drop, kept mask, free mask
    bound: np.ndarray  # (branch,): its error sum


class _Race(NamedTuple):
    """The leaders of one cell so far, and the error sum that each size must beat for any criterion."""

    terms: np.ndarray  # (criterion, n, size, 2)
    ftest: np.ndarray  # (n, size, 2); empty if no F-test is asked for
    forced: int
    sse: np.ndarray
    masks: np.ndarray
    limit: np.ndarray
    ratio_limit: np.ndarray
    lowest: np.ndarray  # each criterion's best score, and last the F-test's


def bound_leaders(group: Group, subsets: Subsets, terms: np.ndarray, ftest: np.ndarray) -> Leaders:
    k, sizes, (blocks, years, _) = subsets.count, subsets.most + 1, group.blocks.y.shape
    leaders = Leaders(lane_array(blocks, sizes), lane_array(blocks, sizes), lane_array(blocks), lane_array(blocks))
    factors = _Factors(np.zeros((k, years)), np.zeros(k, np.int64), lane_array(k), lane_array(k))
    branches = (k + 1) ** 2
    levels = (lane_array(k + 1) for _ in range(3))
    tree = _Tree(*levels, np.zeros(k + 1), np.zeros((branches, 4), np.int64), np.zeros(branches))  # type: ignore[call-arg]
    state = np.zeros(sizes), np.zeros(sizes), np.zeros(WIDTH + 1), np.zeros(sizes), np.zeros(len(terms) + 1)
    race = _Race(terms, ftest, subsets.forced, *state)
    work = np.zeros((2, years + 1)), np.zeros(years + 1, np.uint64), np.zeros((k + 2, 2), np.int64)
    _search_cells(
        group.blocks, len(group.cells), group.alike, subsets.arranged_base, factors, tree, race, *work, leaders
    )
    return leaders


@step
def _factorise(
    blocks: Blocks, cell: int, rows: np.ndarray, kept: int, free: int, factors: _Factors
) -> tuple[int, int, int, int]:
    """Orthonormalise the kept and then the free predictors, leaving out those that add no rank.

    Returns the rank of the kept ones, the rank of all, the free ones that the kept ones do not span, and a free
    predictor that nearly depends on the others, or -1. If there is none, `factors.inverse` is filled.
    """
    q, order, solve, inverse = factors
    n, rank, kept_rank, doubtful = len(rows), 0, 0, -1
    for part in (kept, free):
        kept_rank = rank
        for j in range(len(order)):
            if not part >> j & 1:
                continue
            load_cell(blocks, cell, j, rows, q[rank])
            put(0.0, solve, rank)
            solve[rank, j] = 1.0
            for place in range(kept_rank):
                project_out(q[place], q[rank], n)
            before = sum_squares(q[rank], n)
            for place in range(kept_rank, rank):
                put(get(solve, rank) - project_out(q[place], q[rank], n) * get(solve, place), solve, rank)
            left = sum_squares(q[rank], n)
            if free >> j & 1 and before <= RANK:
                free ^= 1 << j
            elif free >> j & 1 and doubtful < 0 and left <= max(RANK, WELL_POSED * before):
                doubtful = j
            if left > RANK:
                scale = 1.0 / np.sqrt(left)
                put(get(solve, rank) * scale, solve, rank)
                for r in range(n):
                    q[rank, r] *= scale
                order[rank] = j
                rank += 1
    if doubtful < 0:
        for place in range(kept_rank, rank):
            row = 0.0
            for other in range(place, rank):
                row += solve[other, order[place]] * get(solve, other)
            put(row, inverse, order[place])
    return kept_rank, rank, free, doubtful


@step
def _enter(race: _Race, n: int, variance: float, size: int, mask: int, sse: float) -> None:
    """Enter a model that is within its size's limit, and lower the limits if it leads any criterion."""
    leader = race.sse[size]
    if not (sse < leader * (1.0 - TIE) or (sse <= leader * (1.0 + TIE) and mask < race.masks[size])):
        return
    race.sse[size], race.masks[size] = sse, mask
    for c in range(len(race.terms)):
        value = score(race.terms[c, n, size, 0], race.terms[c, n, size, 1], sse, variance)
        if value < race.lowest[c]:
            race.lowest[c] = value
    base = race.sse[race.forced]
    if len(race.ftest) and race.forced < size < n - 1 and sse <= race.ratio_limit[size] * base:
        value = log_p(sse / base, 0.5 * (n - size - 1), 0.5 * (size - race.forced), race.ftest[n, size, 1])
        if value < race.lowest[-1]:
            race.lowest[-1] = value
            tighten(race.ratio_limit, n, race.forced, race.ftest, value)
    limit = 0.0
    for other in range(len(race.sse) - 1, race.forced - 1, -1):
        limit = max(limit, race.ratio_limit[other] * base)
        for c in range(len(race.terms)):
            allowed = (race.lowest[c] - score(0.0, race.terms[c, n, other, 1], 0.0, variance)) / race.terms[
                c, n, other, 0
            ]
            if allowed > limit:
                limit = allowed
        race.limit[other] = limit * (1.0 + 10 * TIE)


@step
def _drop(inverse: np.ndarray, tree: _Tree, depth: int, j: int) -> None:
    """Fill the next depth with the model that has lost predictor j."""
    column = get(inverse, j)
    for above in range(depth):
        column -= tree.column[above, j] * get(tree.column, above)
    scale = 1.0 / np.sqrt(tree.diagonal[depth, j])
    column *= scale
    shift = tree.beta[depth, j] * scale
    put(column, tree.column, depth)
    put(get(tree.beta, depth) - shift * column, tree.beta, depth + 1)
    put(get(tree.diagonal, depth) - column * column, tree.diagonal, depth + 1)
    tree.sse[depth + 1] = tree.sse[depth] + shift * shift


@step
def _branch(inverse: np.ndarray, tree: _Tree, race: _Race, n: int, variance: float, kept: int, free: int) -> None:
    """Search the models between `kept` and `kept | free`, whose fit is at depth 0 of the tree."""
    # Backward elimination gives a leader that is usually the winner, so that pruning starts tight.
    left, steps = free, count_bits(free)
    for depth in range(steps):
        beta = get(tree.beta, depth)
        j = largest(0.0 - beta * beta / get(tree.diagonal, depth), left)
        _drop(inverse, tree, depth, j)
        left ^= 1 << j
        tree.pending[depth, 0] = left
    for depth in range(steps, 0, -1):
        mask, sse = kept | tree.pending[depth - 1, 0], max(tree.sse[depth], EXACT)
        if sse <= race.limit[count_bits(mask)]:
            _enter(race, n, variance, count_bits(mask), mask, sse)
    depth, top = 0, 0
    while True:
        raw = tree.sse[depth]
        sse = max(raw, EXACT)
        if sse <= race.limit[count_bits(kept | free)]:
            _enter(race, n, variance, count_bits(kept | free), kept | free, sse)
        beta = get(tree.beta, depth)
        cost = beta * beta / get(tree.diagonal, depth)
        while free:
            limit = race.limit[count_bits(kept)]
            if sse > limit:
                break
            needed = bits_less(limit - raw, cost) & free
            if not needed:
                j = largest(cost, free)
                needed = 1 << j
                tree.pending[top, 0], tree.pending[top, 1] = depth, j
                tree.pending[top, 2], tree.pending[top, 3] = kept, free ^ needed
                tree.bound[top] = raw + tree.beta[depth, j] ** 2 / tree.diagonal[depth, j]
                top += 1
            kept, free = kept | needed, free ^ needed
        while True:
            if not top:
                return
            top -= 1
            if tree.bound[top] <= race.limit[count_bits(tree.pending[top, 2])]:
                break
        depth, kept, free = tree.pending[top, 0] + 1, tree.pending[top, 2], tree.pending[top, 3]
        _drop(inverse, tree, depth - 1, tree.pending[top, 1])


@step
def _regress(factors: _Factors, tree: _Tree, e: np.ndarray, n: int, kept_rank: int, rank: int) -> float:
    """Put the fit of all predictors at depth 0 of the tree. Returns the error sum of the kept ones alone."""
    for place in range(kept_rank):
        project_out(factors.q[place], e, n)
    kept_sse = sum_squares(e, n)
    beta, diagonal = 0.0, 0.0
    for place in range(kept_rank, rank):
        row = get(factors.solve, place)
        beta += project_out(factors.q[place], e, n) * row
        diagonal += row * row
    put(beta, tree.beta, 0)
    put(diagonal, tree.diagonal, 0)
    tree.sse[0] = sum_squares(e, n)
    return kept_sse


@kernel
def _search_cells(
    blocks: Blocks,
    cells: int,
    alike: bool,
    base: int,
    factors: _Factors,
    tree: _Tree,
    race: _Race,
    series: np.ndarray,
    rows: np.ndarray,
    parts: np.ndarray,
    leaders: Leaders,
) -> None:
    y, e = series[0], series[1]
    reusable, kept_rank, rank, free, doubtful = False, 0, 0, 0, 0
    for cell in range(cells):
        b, lane = cell // WIDTH, cell % WIDTH
        n = load_series(blocks, cell, rows, y)
        for size in range(WIDTH + 1):
            race.limit[size] = 0.0
        for size in range(len(race.sse)):
            race.sse[size], race.masks[size] = np.inf, 0.0
            race.ratio_limit[size] = race.ftest[n, size, 0] if len(race.ftest) else 0.0
        for c in range(len(race.lowest)):
            race.lowest[c] = np.inf
        parts[0, 0], parts[0, 1] = base, (1 << len(blocks.slot)) - 1 - base
        top, variance = 1, 0.0
        while top:
            top -= 1
            kept = parts[top, 0]
            is_root = race.sse[race.forced] == np.inf
            if not reusable:
                kept_rank, rank, free, doubtful = _factorise(blocks, cell, rows[:n], kept, parts[top, 1], factors)
                reusable = alike and is_root and doubtful < 0
            if kept_rank < count_bits(kept) and not is_root:
                continue
            for r in range(n):
                e[r] = y[r]
            kept_sse = _regress(factors, tree, e, n, kept_rank, rank)
            if is_root:
                leaders.full_sse[b, lane], leaders.full_rank[b, lane] = tree.sse[0], rank
                if kept_rank < race.forced:
                    break
                variance = full_variance(tree.sse[0], rank, n)
                _enter(race, n, variance, race.forced, base, max(kept_sse, EXACT))
            if max(tree.sse[0], EXACT) > race.limit[kept_rank]:
                continue
            if doubtful < 0:
                _branch(factors.inverse, tree, race, n, variance, kept, free)
            else:
                parts[top, 0], parts[top + 1, 0] = kept | 1 << doubtful, kept
                parts[top, 1] = parts[top + 1, 1] = free ^ 1 << doubtful
                top += 2
        for size in range(len(race.sse)):
            leaders.sse[b, size, lane], leaders.masks[b, size, lane] = race.sse[size], race.masks[size]
