"""Weighted sums over a tree of models, in one pass and without a table of them.

The predictand has a unit sum of squares, so SSE = 1 - R². As in `enumeration`, a model is its parent with one more
predictor swept out of the cross products. Its weight is its predictors' odds times

    (reference / score)^((n - spent_years) / 2), where score = per_sse * (1 - s + s SSE).

A criterion's weights and the g-prior's both have that form. Its forecast is a Student's t, with a location and a
variance (the square of its scale).
"""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel, step
from gridsel.kernels.criteria import NO_MODEL, BlockTerms, gather_terms
from gridsel.kernels.lanes import WIDTH, at_least, bits_less, count_bits, get, if_less, lane_array, put, root
from gridsel.kernels.products import CrossProducts
from gridsel.kernels.tolerances import COLLINEAR_IN_SUMS, EXACT
from gridsel.kernels.trees import Tree

# How many predictors' worth of evidence a prior's g counts for, against a model's own F statistic.
_TRUST = 3.0
# No count of years has more binary digits than this.
_MOST_DIGITS = 32


class Weighting(NamedTuple):
    """What weights the models. Without a g, the forecasts are those of least squares."""

    terms: np.ndarray  # (n, size, 2), as `choose_by_score` takes them. A model that is ruled out has infinity
    g: float  # or infinity

    @property
    def has_prior(self) -> bool:
        return self.g < np.inf


class Sums(NamedTuple):
    """Each is (cell,), but for the last two, and is the sum over the models of their weight times what is named."""

    weight: np.ndarray
    location: np.ndarray
    location2: np.ndarray  # its square, and so on
    location3: np.ndarray
    location4: np.ndarray
    variance: np.ndarray
    variance2: np.ndarray
    variance_location: np.ndarray  # their product
    # The squares of the draws' weights, times 1, the location and its square. They give the error of sampling.
    draws: np.ndarray
    draws_location: np.ndarray
    draws_location2: np.ndarray
    # The rest are summed only `in_detail`.
    explained: np.ndarray  # the model's size times its F statistic
    inclusion: np.ndarray  # (predictor, cell): 1 if the model holds the predictor
    slopes: np.ndarray  # (predictor, cell): once they are shrunk


class Best(NamedTuple):
    """Each is (cell,)."""

    weight: np.ndarray  # the largest that any one model has by its true odds, however often it was drawn
    mask: np.ndarray  # of that model, as a float
    score: np.ndarray  # the lowest


class Table(NamedTuple):
    """Each model's forecast, as (model, cell)."""

    weight: np.ndarray
    location: np.ndarray
    scale: np.ndarray


class Wanted(NamedTuple):
    in_detail: bool = False
    table: bool = False


class _Odds(NamedTuple):
    """Each is (predictor, block, lane) or, for cells that are alike, (predictor, 1)."""

    in_sum: np.ndarray  # the true odds, over those by which the predictor is drawn
    true: np.ndarray


class _Path(NamedTuple):
    """The current model and its ancestors, by their sizes. The first five lack the lane axis if the cells are alike."""

    gram: np.ndarray  # (size, predictor, predictor): what the model leaves of the predictors' products
    point: np.ndarray  # (size, predictor): what it leaves of the point
    leverage: np.ndarray
    odds: np.ndarray
    true_odds: np.ndarray
    cross: np.ndarray  # (size, predictor, lane)
    sse: np.ndarray
    prediction: np.ndarray
    # In detail, these are summed over the model and those of its descendants that have been met so far.
    weight: np.ndarray
    shrunk_weight: np.ndarray
    slopes: np.ndarray  # (size, predictor, lane): on the predictors that the descendants add
    node: np.ndarray  # (size,): the model's place in the tree


class _Years(NamedTuple):
    """What follows from each lane's count of years."""

    terms: BlockTerms
    spare: np.ndarray  # (size, lane): n - 1 - size, or 0
    per_dof: np.ndarray  # (size, lane): one over the degrees of freedom of the variance
    digits: np.ndarray  # (place, lane): the binary digits of n - spent_years


class Summed(NamedTuple):
    sums: Sums
    best: Best
    table: Table


def sum_models(
    products: CrossProducts,
    tree: Tree,
    weighting: Weighting,
    odds: np.ndarray,
    drawn_odds: np.ndarray | None,
    reference: np.ndarray,
    wanted: Wanted,
) -> Summed:
    """The sums over one tree, padded as the products are. The predictors must be in the tree's order.

    `odds` is shaped as the products' point. `drawn_odds` (predictor,) are those by which the tree was drawn, if it was.
    Any `reference` (cell,) gives the same weights but for a factor, unless they overflow.
    """
    predictors, padded_cells = products.cross.shape
    block_count = padded_cells // WIDTH

    def by_block(values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(values).reshape(*values.shape[:-1], block_count, WIDTH)

    def of_design(values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(values[..., None]) if products.alike else by_block(values)

    in_sum = odds if drawn_odds is None else (odds.T / drawn_odds).T
    blocks = CrossProducts(products.n, by_block(products.cross), *map(of_design, products[2:]))
    by_predictor = lane_array(2, predictors if wanted.in_detail else 0, block_count)
    by_cell = lane_array(len(Sums._fields) - 2, block_count)
    summed = Summed(
        sums=Sums(*by_cell, *by_predictor),
        best=Best(*lane_array(3, block_count)),
        table=Table(*lane_array(3, len(tree.masks) if wanted.table else 0, block_count)),
    )
    sizes = weighting.terms.shape[1]
    years = _Years(BlockTerms.empty(sizes), lane_array(sizes), lane_array(sizes), lane_array(_MOST_DIGITS))
    _sum_models(
        blocks,
        tree,
        weighting,
        _Odds(of_design(in_sum), of_design(odds)),
        by_block(np.resize(reference, padded_cells)),
        drawn_odds is not None,
        _empty_path(products, sizes),
        years,
        summed,
    )

    def flat(values: np.ndarray) -> np.ndarray:
        return values.reshape(*values.shape[:-2], padded_cells)

    return Summed(Sums(*map(flat, summed.sums)), Best(*map(flat, summed.best)), Table(*map(flat, summed.table)))


def _empty_path(products: CrossProducts, sizes: int) -> _Path:
    predictors = len(products.cross)

    def of_design(*shape: int) -> np.ndarray:
        return np.empty(shape) if products.alike else lane_array(*shape)

    leverage, odds, true_odds = of_design(3, sizes)
    cross, slopes = lane_array(2, sizes, predictors)
    sse, prediction, weight, shrunk_weight = lane_array(4, sizes)
    gram = of_design(sizes, predictors, predictors)
    point = of_design(sizes, predictors)
    node = np.zeros(sizes, np.int64)
    return _Path(gram, point, leverage, odds, true_odds, cross, sse, prediction, weight, shrunk_weight, slopes, node)


@step
def _lowest_predictor(mask: int) -> int:
    return count_bits((mask & -mask) - 1)


@step
def _count_years(n: np.ndarray, b: int, weighting: Weighting, years: _Years) -> int:
    """Fill `years` for block b. Returns how many binary digits there are."""
    gather_terms(n, b, weighting.terms, years.terms)
    has_prior = weighting.g < np.inf
    count = get(years.terms.n)
    for size in range(len(years.spare)):
        spare = at_least(count - 1.0 - size, 0.0)
        put(spare, years.spare, size)
        # Least squares spends a degree of freedom on each slope, and the g-prior spends none.
        put(1.0 / at_least(count - 1.0 if has_prior else spare, 1.0), years.per_dof, size)
    # The g-prior integrates the mean out, which spends a year.
    spent_years = 1 if has_prior else 0
    places = 0
    while bits_less((1 << places) - 0.5, count - spent_years):
        for lane in range(WIDTH):
            years.digits[places, lane] = max(int(years.terms.n[lane]) - spent_years, 0) >> places & 1
        places += 1
    return places


@step
def _places_in_use(digits: np.ndarray, places: int) -> int:
    """A bit for each place at which the digit is 1 in any lane."""
    in_use = 0
    for place in range(places):
        if bits_less(0.0, get(digits, place)):
            in_use |= 1 << place
    return in_use


@step
def _half_power(ratio: float, digits: np.ndarray, in_use: int) -> float:
    """ratio^(k / 2), where k has the binary `digits`.

    Lanes have no exp or log. But this is the product of sqrt(ratio), ratio, ratio², ratio⁴ and so on, over the digits
    that are 1.
    """
    power = 1.0
    if in_use & 1:
        power = if_less(0.0, get(digits, 0), root(ratio), 1.0)
    place = 1
    while in_use >> place:
        if in_use >> place & 1:
            power = if_less(0.0, get(digits, place), power * ratio, power)
        ratio *= ratio
        place += 1
    return power


@step
def _start(products: CrossProducts, b: int, own: int, path: _Path, sums: Sums) -> None:
    """Put climatology at size 0 of the path. `own` is the block that holds these cells' predictors."""
    for j in range(len(products.cross)):
        put(get(products.cross, j, b), path.cross, 0, j)
        put(get(products.point, j, own), path.point, 0, j)
        for i in range(j + 1):
            put(get(products.gram, j, i, own), path.gram, 0, j, i)
    for j in range(len(sums.inclusion)):
        put(0.0, sums.inclusion, j, b)


@step
def _inverse_pivot(path: _Path, parent: int, j: int) -> float:
    """One over what the parent leaves of predictor j's sum of squares; or 0, if it leaves next to nothing."""
    pivot = get(path.gram, parent, j, j)
    return if_less(COLLINEAR_IN_SUMS, pivot, 1.0 / pivot, 0.0)


@step
def _sweep(path: _Path, parent: int, j: int, inverse_pivot: float, below: int) -> None:
    """Take predictor j out of those in the mask `below`, at the next size of the path."""
    size = parent + 1
    remaining = below
    while remaining:
        i = _lowest_predictor(remaining)
        slope = get(path.gram, parent, j, i) * inverse_pivot
        put(get(path.cross, parent, i) - slope * get(path.cross, parent, j), path.cross, size, i)
        put(get(path.point, parent, i) - slope * get(path.point, parent, j), path.point, size, i)
        up_to_i = below & (2 << i) - 1
        while up_to_i:
            k = _lowest_predictor(up_to_i)
            put(get(path.gram, parent, i, k) - slope * get(path.gram, parent, j, k), path.gram, size, i, k)
            up_to_i ^= 1 << k
        remaining ^= 1 << i


@step
def _open(path: _Path, size: int, node: int, below: int, weight: float, shrinkage: float) -> None:
    """Start the detailed sums of a model and its descendants."""
    path.node[size] = node
    put(weight, path.weight, size)
    put(weight * shrinkage, path.shrunk_weight, size)
    while below:
        i = _lowest_predictor(below)
        put(0.0, path.slopes, size, i)
        below ^= 1 << i


@step
def _close(path: _Path, size: int, tree: Tree, inclusion: np.ndarray, b: int) -> None:
    """Hand the detailed sums of a model, whose descendants have all been met, up to its parent.

    In each of those models, the slope on this one's predictor j follows by back-substitution from the slopes on the
    lower ones i: it is (c_j - sum of G_ji slope_i) / G_jj. That is linear, so it holds for their sums too.
    """
    parent = size - 1
    j = _lowest_predictor(tree.masks[path.node[size]])
    below = np.int64(tree.below[path.node[size]])
    left_for_j = get(path.shrunk_weight, size) * get(path.cross, parent, j)
    while below:
        i = _lowest_predictor(below)
        slope = get(path.slopes, size, i)
        left_for_j -= get(path.gram, parent, j, i) * slope
        put(get(path.slopes, parent, i) + slope, path.slopes, parent, i)
        below ^= 1 << i
    put(get(path.slopes, parent, j) + left_for_j * _inverse_pivot(path, parent, j), path.slopes, parent, j)
    put(get(inclusion, j, b) + get(path.weight, size), inclusion, j, b)
    put(get(path.weight, parent) + get(path.weight, size), path.weight, parent)
    put(get(path.shrunk_weight, parent) + get(path.shrunk_weight, size), path.shrunk_weight, parent)


@step
def _add(term: float, total: np.ndarray, b: int) -> None:
    put(get(total, b) + term, total, b)


@step
def _add_forecast(sums: Sums, b: int, weight: float, location: float, variance: float) -> None:
    by_location = weight * location
    by_square = by_location * location
    by_variance = weight * variance
    _add(weight, sums.weight, b)
    _add(by_location, sums.location, b)
    _add(by_square, sums.location2, b)
    _add(by_square * location, sums.location3, b)
    _add(by_square * location * location, sums.location4, b)
    _add(by_variance, sums.variance, b)
    _add(by_variance * variance, sums.variance2, b)
    _add(by_variance * location, sums.variance_location, b)


@kernel
def _sum_models(
    products: CrossProducts,
    tree: Tree,
    weighting: Weighting,
    odds: _Odds,
    reference: np.ndarray,
    is_drawn: bool,
    path: _Path,
    years: _Years,
    out: Summed,
) -> None:
    """Fill `out`, whose last axes are (block, lane).

    Under a prior, a model's own 1 + g is the mean of the map's, counted `_TRUST` times, and its F, counted `size`
    times. Its slopes are multiplied by the shrinkage 1 - 1 / (that 1 + g), so a very clear signal is shrunk less than
    the map's typical one. The variance is (1 - shrinkage R²) / dof * (1 + 1 / n + shrinkage * leverage).
    """
    sums, best, table = out
    has_prior = weighting.g < np.inf
    share = weighting.g / (1.0 + weighting.g) if has_prior else 1.0
    in_detail = len(sums.inclusion) > 0
    are_alike = products.point.ndim == 2
    in_use = 0
    for b in range(len(reference)):
        own = 0 if are_alike else b
        if b == 0 or not are_alike:
            in_use = _places_in_use(years.digits, _count_years(products.n, b, weighting, years))
        with_mean = 1.0 + 1.0 / get(years.terms.n)
        _start(products, b, own, path, sums)
        for total in sums[:-2]:
            put(0.0, total, b)
        put(0.0, best.weight, b)
        put(float(NO_MODEL), best.mask, b)
        put(np.inf, best.score, b)

        open_size = 0
        for node in range(len(tree.masks)):
            mask = np.int64(tree.masks[node])
            below = np.int64(tree.below[node])
            size = count_bits(mask)
            while in_detail and open_size >= max(size, 1):
                _close(path, open_size, tree, sums.inclusion, b)
                open_size -= 1

            sse = 1.0
            prediction = 0.0
            leverage = 0.0
            model_odds = 1.0
            true_odds = 1.0
            if size > 0:
                parent = size - 1
                j = _lowest_predictor(mask)
                inverse_pivot = _inverse_pivot(path, parent, j)
                x = get(path.point, parent, j)
                slope = get(path.cross, parent, j) * inverse_pivot
                sse = get(path.sse, parent) - slope * get(path.cross, parent, j)
                prediction = get(path.prediction, parent) + slope * x
                leverage = get(path.leverage, parent) + x * x * inverse_pivot
                # A collinear model has no odds, and so neither have its descendants.
                model_odds = if_less(0.0, inverse_pivot, get(path.odds, parent) * get(odds.in_sum, j, own), 0.0)
                true_odds = if_less(0.0, inverse_pivot, get(path.true_odds, parent) * get(odds.true, j, own), 0.0)
                _sweep(path, parent, j, inverse_pivot, below)
            if below:
                put(sse, path.sse, size)
                put(prediction, path.prediction, size)
                put(leverage, path.leverage, size)
                put(model_odds, path.odds, size)
                put(true_odds, path.true_odds, size)

            weight = 0.0
            shrinkage = 1.0
            variance = 1.0
            times = tree.times[node]
            if times > 0:
                sse = at_least(sse, EXACT)
                score = get(years.terms.per_sse, size) * (1.0 - share + share * sse)
                likelihood = _half_power(get(reference, b) / score, years.digits, in_use)
                weight = likelihood * (model_odds * times)
                # This is the model's size times its F statistic, times its SSE.
                explained = (1.0 - sse) * get(years.spare, size)
                if has_prior:
                    shrinkage = 1.0 - (_TRUST + size) * sse / (_TRUST * (1.0 + weighting.g) * sse + explained)
                    shrinkage = at_least(shrinkage, 0.0)
                location = shrinkage * prediction
                variance = (1.0 - shrinkage + shrinkage * sse) * get(years.per_dof, size)
                variance *= with_mean + shrinkage * leverage
                _add_forecast(sums, b, weight, location, variance)
                if is_drawn:
                    squares = weight * weight * (1.0 / times)
                    _add(squares, sums.draws, b)
                    _add(squares * location, sums.draws_location, b)
                    _add(squares * location * location, sums.draws_location2, b)
                if in_detail:
                    _add(weight * explained / sse, sums.explained, b)

                true_weight = likelihood * true_odds
                if bits_less(get(best.weight, b), true_weight):
                    put(if_less(get(best.weight, b), true_weight, mask, get(best.mask, b)), best.mask, b)
                    put(at_least(get(best.weight, b), true_weight), best.weight, b)
                put(if_less(score, get(best.score, b), score, get(best.score, b)), best.score, b)
            if in_detail:
                _open(path, size, node, below, weight, shrinkage)
                open_size = size
            if len(table.weight):
                put(weight, table.weight, node, b)
                put(shrinkage * prediction, table.location, node, b)
                put(root(variance), table.scale, node, b)

        for size in range(open_size, 0, -1):
            _close(path, size, tree, sums.inclusion, b)
        for j in range(len(sums.slopes)):
            is_used = tree.below[0] >> j & 1
            put(get(path.slopes, 0, j) * get(products.scale, j, own) if is_used else 0.0, sums.slopes, j, b)
