"""The average of every subset's least-squares forecast, weighted by exp(-Δ / 2) of an information criterion.

As in `enumeration`, a model is its parent with one more predictor swept out of the cross products G and c. A
criterion is n ln(score), so a model's weight is (the lowest score / its own)^(n / 2). The means are brought up to
date as each model is met, so no table of the models is kept.
"""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel, step
from gridsel.kernels.criteria import NO_MODEL, PER_SSE
from gridsel.kernels.enumeration import Products, cross_products, sweep
from gridsel.kernels.lanes import WIDTH, at_least, get, if_less, lane_array, put, root
from gridsel.kernels.sample import Blocks, Group
from gridsel.kernels.subsets import Subsets, Walk
from gridsel.kernels.tolerances import COLLINEAR_IN_SUMS, EXACT, TIE

# The lowest score before any model is met. It is finite, so that a model with an infinite one gets no weight.
_NO_SCORE = 1e300


class Average(NamedTuple):
    """Weighted means over the models at each cell, for a predictand of zero mean and unit sum of squares."""

    location: np.ndarray  # the prediction at the last row
    variance: np.ndarray  # a model's squared scale, plus its prediction's squared distance from `location`
    size: np.ndarray
    inclusion: np.ndarray  # (column, cell): 1 if the model holds the column
    slopes: np.ndarray  # (column, cell): 0 if it does not
    likeliest: np.ndarray  # no mean, but the mask with the most weight. Where it is -1, the others are NaN


class _Years(NamedTuple):
    """What follows from each cell's count of years."""

    n: np.ndarray  # (block, lane)
    digits: np.ndarray  # (block, place, lane): the binary digits of n
    per_sse: np.ndarray  # (block, size, lane): a model's score over its error sum


class _Path(NamedTuple):
    """The current model. Each entry is of the predictor that was added to the ancestor of that size."""

    added: np.ndarray  # its place
    inverse_pivot: np.ndarray  # 1 / G_jj
    point: np.ndarray  # z_j, which is what that ancestor leaves of its value in the last row
    slope: np.ndarray  # in the current model
    # These are of the ancestor itself.
    sse: np.ndarray
    value: np.ndarray
    leverage: np.ndarray


def average_models(group: Group, subsets: Subsets, terms: np.ndarray) -> Average:
    """`terms` are a criterion's, as `choose_by_score` takes them."""
    blocks = subsets.arranged(group).blocks
    block_count, rows, _ = blocks.y.shape
    levels = subsets.count + 1
    n = np.resize(group.n, (block_count, 1, WIDTH))
    places = np.arange(blocks.years.bit_length())[:, None]
    sizes = np.arange(subsets.most + 1)[:, None]
    years = _Years(*(np.ascontiguousarray(a, float) for a in (n[:, 0], n >> places & 1, terms[n, sizes, PER_SSE])))
    path = _Path(np.zeros(levels, np.int64), *group.work(2, levels), *lane_array(4, levels))
    location, variance, size, likeliest = lane_array(4, block_count)
    inclusion, slopes = lane_array(2, block_count, subsets.count)
    by_block = Average(location, variance, size, inclusion, slopes, likeliest)
    _average(blocks, subsets.walk, years, Products.empty(group, rows, levels), path, by_block)

    masks = subsets.in_given_order(group.by_cell(likeliest))
    means = Average(*(np.where(masks == NO_MODEL, np.nan, group.by_cell(values)) for values in by_block))
    as_given = np.argsort(subsets.free_places + subsets.forced_places)
    return means._replace(inclusion=means.inclusion[as_given], slopes=means.slopes[as_given], likeliest=masks)


@step
def _extend(path: _Path, products: Products, parent: int, j: int) -> None:
    """Add predictor j to the model of size `parent`, as `prediction` does. Without full rank, its SSE is infinite."""
    z = get(products.x, j, len(products.rows) - 1)
    for level in range(parent):
        z -= get(products.gram, level, path.added[level], j) * get(path.inverse_pivot, level) * get(path.point, level)
    pivot = get(products.gram, parent, j, j)
    inverse_pivot = if_less(COLLINEAR_IN_SUMS, pivot, 1.0 / pivot, 0.0)
    path.added[parent] = j
    put(inverse_pivot, path.inverse_pivot, parent)
    put(z, path.point, parent)

    c = get(products.cross, parent, j)
    size = parent + 1
    put(if_less(0.0, inverse_pivot, get(path.sse, parent) - c * c * inverse_pivot, np.inf), path.sse, size)
    put(get(path.value, parent) + c * z * inverse_pivot, path.value, size)
    put(get(path.leverage, parent) + z * z * inverse_pivot, path.leverage, size)


@step
def _half_power(ratio: float, digits: np.ndarray) -> float:
    """ratio^(n / 2). Lanes have no exp, so it is the product of √ratio, ratio, ratio² and so on, by n's digits."""
    power = if_less(0.0, get(digits, 0), root(ratio), 1.0)
    for place in range(1, len(digits)):
        power = if_less(0.0, get(digits, place), power * ratio, power)
        ratio *= ratio
    return power


@step
def _blend(mean: float, value: float, share: float) -> float:
    """A mean, with a further value that has this share of all the weight. Without weight, it may be NaN."""
    return if_less(0.0, share, mean + share * (value - mean), mean)


@step
def _blend_slopes(
    path: _Path, products: Products, size: int, share: float, inclusion: np.ndarray, slopes: np.ndarray
) -> None:
    """Blend the current model into one block's `inclusion` and `slopes`, each (column, lane).

    Its slopes follow by back-substitution: that of j is (c_j - the sum of G_ji slope_i over the later i) / G_jj.
    """
    for j in range(len(slopes)):
        put(get(inclusion, j) * (1.0 - share), inclusion, j)
        put(get(slopes, j) * (1.0 - share), slopes, j)
    for level in range(size - 1, -1, -1):
        j = path.added[level]
        c = get(products.cross, level, j)
        for later in range(level + 1, size):
            c -= get(products.gram, level, j, path.added[later]) * get(path.slope, later)
        slope = c * get(path.inverse_pivot, level)
        put(slope, path.slope, level)
        put(get(inclusion, j) + share, inclusion, j)
        put(get(slopes, j) + if_less(0.0, share, share * slope * get(products.scale, j), 0.0), slopes, j)


@kernel
def _average(blocks: Blocks, walk: Walk, years: _Years, products: Products, path: _Path, out: Average) -> None:
    """Fill `out`, whose arrays are (block, lane) or (block, column, lane)."""
    # Climatology leaves the whole of the predictand's unit sum of squares.
    put(1.0, path.sse, 0)
    put(0.0, path.value, 0)
    put(0.0, path.leverage, 0)
    out.inclusion[:] = 0.0
    out.slopes[:] = 0.0
    for b in range(len(blocks.y)):
        cross_products(blocks, b, products)
        n = get(years.n, b)
        digits, inclusion, slopes = years.digits[b], out.inclusion[b], out.slopes[b]
        lowest = _NO_SCORE
        likeliest = float(NO_MODEL)
        total = location = variance = mean_size = 0.0
        for node in range(len(walk.masks)):
            size = walk.size[node]
            if size > 0:
                _extend(path, products, size - 1, walk.added[node])
                if walk.has_children[node]:
                    sweep(products.gram, products.cross, size - 1, walk.added[node])
            if not walk.is_candidate[node]:
                continue

            # The best model so far has a weight of 1, so none can overflow.
            sse = at_least(get(path.sse, size), EXACT)
            score = get(years.per_sse, b, size) * sse
            likeliest = if_less(score * (1.0 + TIE), lowest, walk.masks[node], likeliest)
            new_lowest = if_less(score, lowest, score, lowest)
            lesser_weight = _half_power(new_lowest / at_least(score, lowest), digits)
            weight = if_less(score, lowest, 1.0, lesser_weight)
            total = if_less(score, lowest, total * lesser_weight, total) + weight
            lowest = new_lowest
            share = weight / at_least(total, 1.0)

            # A new year has the variance s² (1 + 1/n + h), where h is its leverage.
            squared_scale = sse / (n - 1.0 - size) * (1.0 + 1.0 / n + get(path.leverage, size))
            distance = get(path.value, size) - location
            variance = _blend(variance, squared_scale + (1.0 - share) * distance * distance, share)
            location = _blend(location, get(path.value, size), share)
            mean_size = _blend(mean_size, size, share)
            _blend_slopes(path, products, size, share, inclusion, slopes)
        put(location, out.location, b)
        put(variance, out.variance, b)
        put(mean_size, out.size, b)
        put(likeliest, out.likeliest, b)
