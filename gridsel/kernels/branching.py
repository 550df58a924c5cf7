"""The tree that branch and bound searches at one cell, from a model down through its submodels.

Dropping predictor j raises the error sum by beta_j² / V_jj, where beta are the slopes and V is the inverse of the
predictors' cross products. No submodel fits better than its parent. So a branch whose error sum is past the limit
of its smallest size is pruned.

A branch is given by two masks. All its models hold the `kept` predictors, and each holds some of the `free` ones.
Here the lanes hold the predictors of one cell, and not 32 cells.
"""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import step
from gridsel.kernels.lanes import bits_less, count_bits, get, lane_array, largest, put
from gridsel.kernels.race import Race, offer
from gridsel.kernels.rules import is_too_large, needed_by, ruled_out
from gridsel.kernels.tolerances import EXACT

# A branch that waits its turn. Its largest model is the one at `parent_depth` less the predictor `dropped`.
_BRANCH = np.dtype(
    [("parent_depth", np.int64), ("dropped", np.int64), ("kept", np.int64), ("free", np.int64), ("sse", np.float64)],
    align=True,
)


class Tree(NamedTuple):
    """The fits on the way to the current model. The one at depth d has lost d predictors."""

    inverse: np.ndarray  # (predictor, lane): V at depth 0
    beta: np.ndarray  # (depth, lane)
    diagonal: np.ndarray  # (depth, lane): of V
    downdate: np.ndarray  # (depth, lane): on the way to the next depth, V loses the outer product of this
    sse: np.ndarray  # (depth,)
    masks: np.ndarray  # (depth,): the models of backward elimination
    pending: np.ndarray  # a stack of `_BRANCH`

    @classmethod
    def empty(cls, predictors: int) -> "Tree":
        depths = predictors + 1
        return cls(
            inverse=lane_array(predictors),
            beta=lane_array(depths),
            diagonal=lane_array(depths),
            downdate=lane_array(depths),
            sse=np.zeros(depths),
            masks=np.zeros(depths, np.int64),
            # Each depth leaves at most one branch waiting for each predictor.
            pending=np.zeros(depths**2, _BRANCH),
        )


@step
def _drop_costs(tree: Tree, depth: int) -> float:
    """For each predictor, in its lane, how much the error sum would rise without it."""
    beta = get(tree.beta, depth)
    return beta * beta / get(tree.diagonal, depth)


@step
def _drop(tree: Tree, depth: int, j: int) -> None:
    """Fill the next depth with the model that has lost predictor j.

    With u = V_j / sqrt(V_jj), V becomes V - u u', and beta becomes beta - u beta_j / sqrt(V_jj). V is stored only for
    depth 0, so its column j is rebuilt from the u of the depths above.
    """
    column = get(tree.inverse, j)
    for above in range(depth):
        column -= tree.downdate[above, j] * get(tree.downdate, above)
    scale = 1.0 / np.sqrt(tree.diagonal[depth, j])
    u = column * scale
    scaled_slope = tree.beta[depth, j] * scale
    put(u, tree.downdate, depth)
    put(get(tree.beta, depth) - scaled_slope * u, tree.beta, depth + 1)
    put(get(tree.diagonal, depth) - u * u, tree.diagonal, depth + 1)
    tree.sse[depth + 1] = tree.sse[depth] + scaled_slope * scaled_slope


@step
def _eliminate_backward(tree: Tree, race: Race, n: int, variance: float, kept: int, free: int) -> None:
    """Offer the models of backward elimination. One of them usually wins, so that pruning starts tight."""
    deepest = count_bits(free)
    for depth in range(deepest):
        cheapest = largest(0.0 - _drop_costs(tree, depth), free)
        _drop(tree, depth, cheapest)
        free ^= 1 << cheapest
        tree.masks[depth + 1] = kept | free
    for depth in range(deepest, 0, -1):
        offer(race, n, variance, tree.masks[depth], tree.sse[depth])


@step
def _push_branches(tree: Tree, race: Race, depth: int, kept: int, free: int, waiting: int) -> int:
    """Put the submodels of the fit at `depth` on the stack of `waiting` branches. Returns its new height.

    One branch drops the costliest free predictor, the next keeps that one and drops the second costliest, and so on.
    So the branches that have the most models also have the worst fits, and are the likeliest to be pruned.

    Once the rules shut a free predictor out, all the models that remain lie in the branch that drops it.
    """
    sse = tree.sse[depth]
    costs = _drop_costs(tree, depth)
    members = kept | free
    while free:
        limit = race.limit[count_bits(kept)]
        if max(sse, EXACT) > limit or is_too_large(race.rules, kept):
            break
        unwanted = ruled_out(race.rules, kept, members)
        # No model can win without a predictor whose loss alone would pass the limit, so it needs no branch.
        newly_kept = bits_less(limit - sse, costs) & free
        if unwanted & (kept | newly_kept):
            break
        if unwanted or not newly_kept:
            costliest = largest(costs, unwanted if unwanted else free)
            newly_kept = 1 << costliest
            branch = tree.pending[waiting]
            branch["parent_depth"] = depth
            branch["dropped"] = costliest
            branch["kept"] = kept
            branch["free"] = free ^ newly_kept
            branch["sse"] = sse + tree.beta[depth, costliest] ** 2 / tree.diagonal[depth, costliest]
            waiting += 1
        if unwanted:
            break
        newly_kept = needed_by(race.rules, newly_kept) & free
        kept |= newly_kept
        free ^= newly_kept
    return waiting


@step
def search_tree(tree: Tree, race: Race, n: int, variance: float, kept: int, free: int) -> None:
    """Offer every model between `kept` and `kept | free` that could win. The latter's fit is at depth 0."""
    if race.smallest_open[0] == race.forced:
        _eliminate_backward(tree, race, n, variance, kept, free)
    depth = 0
    waiting = 0
    while True:
        offer(race, n, variance, kept | free, tree.sse[depth])
        if count_bits(kept | free) > race.smallest_open[0]:
            waiting = _push_branches(tree, race, depth, kept, free, waiting)

        # Take the latest branch that is still within its limit, which may have fallen while it waited.
        while True:
            if waiting == 0:
                return
            waiting -= 1
            branch = tree.pending[waiting]
            if branch["sse"] <= race.limit[count_bits(branch["kept"])]:
                break
        kept = branch["kept"]
        free = branch["free"]
        depth = branch["parent_depth"] + 1
        _drop(tree, branch["parent_depth"], branch["dropped"])
