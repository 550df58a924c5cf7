"""The leaders that can win, by exact branch and bound from the full model down.

This module fits the largest model at each cell. `branching` searches its submodels, and `race` keeps the leaders.

That search needs V, the inverse of the predictors' cross products, which exists only for independent predictors.
Where one nearly depends on others, the problem is first split into two parts, which leave it out and keep it in,
and so on until what is still free is well conditioned. Kept predictors are removed by Gram-Schmidt, so this search
is also the accurate path for cells that enumeration cannot trust. The lanes hold the predictors of one cell.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gridsel.kernels.branching import Tree, search_tree
from gridsel.kernels.compiler import kernel, step
from gridsel.kernels.criteria import Leaders, full_variance
from gridsel.kernels.enumeration import enumerate_leaders
from gridsel.kernels.lanes import WIDTH, count_bits, get, lane_array, put
from gridsel.kernels.loading import load_cell_predictand, load_cell_predictor
from gridsel.kernels.race import Race, enter, settle, start_race
from gridsel.kernels.sample import Blocks, Group
from gridsel.kernels.subsets import Subsets
from gridsel.kernels.tolerances import EXACT, RANK, WELL_POSED
from gridsel.kernels.vectors import project_out, sum_squares

# Models of up to this many free predictors are few, and one of them mostly wins. They are enumerated first.
_SMALL_SIZE = 4


class _Series(NamedTuple):
    """One cell's predictand, without its gaps."""

    y: np.ndarray
    rows: np.ndarray  # the years that the cell has
    residual: np.ndarray


class _Parts(NamedTuple):
    """A stack of the parts of the problem that are still to be searched, each as two masks."""

    kept: np.ndarray
    free: np.ndarray


class _Factors(NamedTuple):
    """Orthonormal series that span the predictors of one part, with the kept ones first."""

    q: np.ndarray  # (place, year)
    predictor: np.ndarray  # (place,): the one that the series brings in
    loadings: np.ndarray  # (place, lane): the series as a sum of the free predictors, once the kept are taken out


class _Span(NamedTuple):
    """What Gram-Schmidt learnt about the predictors of one part."""

    kept_rank: int
    rank: int  # of the kept and the free predictors together
    free: int  # the mask of the free predictors that the kept ones do not span
    doubtful: int  # the mask of the first free predictor that nearly depends on the others, which may be empty


def bound_leaders(group: Group, subsets: Subsets, terms: np.ndarray, ftest: np.ndarray) -> Leaders:
    """The leaders for some criteria's `terms` (criterion, n, size, 2) and an `ftest_table`. Either may be empty."""
    block_count, years, _ = group.blocks.y.shape
    predictors = subsets.count
    series = _Series(y=np.zeros(years + 1), rows=np.zeros(years + 1, np.uint64), residual=np.zeros(years + 1))
    parts = _Parts(kept=np.zeros(predictors + 2, np.int64), free=np.zeros(predictors + 2, np.int64))
    factors = _Factors(
        q=np.zeros((predictors, years)), predictor=np.zeros(predictors, np.int64), loadings=lane_array(predictors)
    )
    tree = Tree.empty(predictors)
    race = Race.empty(subsets, terms, ftest)
    leaders = Leaders.empty(block_count, subsets.most)
    small_subsets = replace(subsets, most=min(subsets.most, subsets.forced + _SMALL_SIZE))
    small, is_doubtful = enumerate_leaders(group, small_subsets)
    base = subsets.arranged_base
    _search_cells(group.blocks, small, is_doubtful, group.alike, base, series, parts, factors, tree, race, leaders)
    return leaders


@step
def _orthogonalise(factors: _Factors, j: int, n: int, kept_rank: int, rank: int) -> tuple[float, float]:
    """Take the earlier series out of predictor j, which stands at the place `rank`.

    Returns the share of its sum of squares that the first `kept_rank` series leave, and the share that all leave.
    """
    q = factors.q
    loadings = factors.loadings
    put(0.0, loadings, rank)
    loadings[rank, j] = 1.0
    for place in range(kept_rank):
        project_out(q[place], q[rank], n)
    beyond_kept = sum_squares(q[rank], n)
    for place in range(kept_rank, rank):
        overlap = project_out(q[place], q[rank], n)
        put(get(loadings, rank) - overlap * get(loadings, place), loadings, rank)
    return beyond_kept, sum_squares(q[rank], n)


@step
def _factorise(blocks: Blocks, cell: int, rows: np.ndarray, kept: int, free: int, factors: _Factors) -> _Span:
    """Orthonormalise the kept and then the free predictors in the years `rows`, leaving out any that add no rank."""
    n = len(rows)
    kept_rank = 0
    rank = 0
    doubtful = 0
    for members in (kept, free):
        kept_rank = rank
        for j in range(len(factors.predictor)):
            if not members >> j & 1:
                continue
            load_cell_predictor(blocks, cell, j, rows, factors.q[rank])
            beyond_kept, beyond_all = _orthogonalise(factors, j, n, kept_rank, rank)
            is_free = free >> j & 1
            if is_free and beyond_kept <= RANK:
                free ^= 1 << j
            elif is_free and not doubtful and beyond_all <= max(RANK, WELL_POSED * beyond_kept):
                doubtful = 1 << j
            if beyond_all > RANK:
                to_unit_length = 1.0 / np.sqrt(beyond_all)
                put(get(factors.loadings, rank) * to_unit_length, factors.loadings, rank)
                for r in range(n):
                    factors.q[rank, r] *= to_unit_length
                factors.predictor[rank] = j
                rank += 1
    return _Span(kept_rank, rank, free, doubtful)


@step
def _invert(factors: _Factors, span: _Span, inverse: np.ndarray) -> None:
    """Fill `inverse` (predictor, lane) with V = L'L, where L are the loadings of the free predictors' series."""
    for place in range(span.kept_rank, span.rank):
        j = factors.predictor[place]
        row = 0.0
        for later in range(place, span.rank):
            row += factors.loadings[later, j] * get(factors.loadings, later)
        put(row, inverse, j)


@step
def _regress(series: _Series, n: int, factors: _Factors, span: _Span, tree: Tree) -> float:
    """Put the fit of all the part's predictors at depth 0 of the tree. Returns the error sum of the kept ones alone.

    With the loadings L, the slopes are L'(q y), and the diagonal of V holds the sums of squares of L's columns.
    """
    residual = series.residual
    for r in range(n):
        residual[r] = series.y[r]
    for place in range(span.kept_rank):
        project_out(factors.q[place], residual, n)
    kept_sse = sum_squares(residual, n)

    beta = 0.0
    diagonal = 0.0
    for place in range(span.kept_rank, span.rank):
        loadings = get(factors.loadings, place)
        beta += project_out(factors.q[place], residual, n) * loadings
        diagonal += loadings * loadings
    put(beta, tree.beta, 0)
    put(diagonal, tree.diagonal, 0)
    tree.sse[0] = sum_squares(residual, n)
    return kept_sse


@step
def _push_part(parts: _Parts, waiting: int, kept: int, free: int) -> int:
    """Put a part on the stack of `waiting` ones. Returns its new height."""
    parts.kept[waiting] = kept
    parts.free[waiting] = free
    return waiting + 1


@kernel
def _search_cells(
    blocks: Blocks,
    small: Leaders,
    is_doubtful: np.ndarray,
    alike: bool,
    base: int,
    series: _Series,
    parts: _Parts,
    factors: _Factors,
    tree: Tree,
    race: Race,
    leaders: Leaders,
) -> None:
    """Fill the leaders of each cell. Cells that are `alike` share one factorisation, unless the problem is split.

    `small` are the leaders of the smallest sizes, which hold except where a cell `is_doubtful`.
    """
    every_predictor = (1 << len(blocks.slot)) - 1
    span = _Span(kept_rank=0, rank=0, free=0, doubtful=0)
    can_reuse_factors = False
    for cell in range(len(is_doubtful)):
        b = cell // WIDTH
        lane = cell % WIDTH
        n = load_cell_predictand(blocks, cell, series.rows, series.y)
        start_race(race, n)
        variance = 0.0
        waiting = _push_part(parts, 0, base, every_predictor ^ base)
        if not is_doubtful[cell]:
            full_sse = small.full_sse[b, lane]
            leaders.full_sse[b, lane] = full_sse
            leaders.full_rank[b, lane] = len(blocks.slot)
            settle(race, n, full_variance(full_sse, len(blocks.slot), n), small, b, lane)
            if full_sse > race.limit[race.forced]:
                waiting = 0  # no larger model can win
        parts_done = 0
        while waiting:
            waiting -= 1
            kept = parts.kept[waiting]
            is_whole_problem = parts_done == 0
            parts_done += 1
            if not can_reuse_factors:
                span = _factorise(blocks, cell, series.rows[:n], kept, parts.free[waiting], factors)
                if not span.doubtful:
                    _invert(factors, span, tree.inverse)
                    can_reuse_factors = alike and is_whole_problem
            if span.kept_rank < count_bits(kept) and not is_whole_problem:
                continue  # none of this part's models has full rank

            kept_sse = _regress(series, n, factors, span, tree)
            if is_whole_problem:
                leaders.full_sse[b, lane] = tree.sse[0]
                leaders.full_rank[b, lane] = span.rank
                if span.kept_rank < race.forced:
                    break  # no model at all has full rank
                variance = full_variance(tree.sse[0], span.rank, n)
                enter(race, n, variance, base, max(kept_sse, EXACT))
            if max(tree.sse[0], EXACT) > race.limit[span.kept_rank]:
                continue  # none of this part's models can win

            if span.doubtful:
                still_free = span.free ^ span.doubtful
                waiting = _push_part(parts, waiting, kept | span.doubtful, still_free)
                waiting = _push_part(parts, waiting, kept, still_free)
            else:
                search_tree(tree, race, n, variance, kept, span.free)
        for size in range(len(race.sse)):
            leaders.sse[b, size, lane] = race.sse[size]
            leaders.masks[b, size, lane] = race.masks[size]
