"""The weights of all models at each cell, and their predictive distributions.

Tables are (model, padded cell), for a predictand of unit sum of squares, so that SSE = 1 - R². `sizes` is (model,),
and `n` is (cell,). The kernels take the same tables as (model, block, lane).
"""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel, step
from gridsel.kernels.criteria import NO_MODEL, PER_SSE, BlockTerms, gather_terms
from gridsel.kernels.lanes import WIDTH, bits_less, get, if_finite, if_less, lane_array, put, root
from gridsel.kernels.model_table import Table

# No count of years has more binary digits than this.
_MOST_DIGITS = 64


def _by_block(table: np.ndarray) -> np.ndarray:
    """(model, padded cell) as (model, block, lane)."""
    return table.reshape(len(table), -1, WIDTH)


def _years_by_block(n: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The counts of years as (block, lane), padded as the table is."""
    return np.resize(n.astype(float), table.shape[1]).reshape(-1, WIDTH)


def criterion_weights(sse: np.ndarray, sizes: np.ndarray, n: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """exp(-Δ / 2), normalised, for a criterion that is n ln(per_sse * SSE). Shaped as `sse` is."""
    return _power_weights(sse, sizes, n, terms, prior=np.ones(len(sse)), shrinkage=1.0, spent_years=0.0)


def g_prior_weights(sse: np.ndarray, sizes: np.ndarray, n: np.ndarray, prior: np.ndarray, g: float) -> np.ndarray:
    """Posterior probabilities: prior * (1 + g)^(-size / 2) * (1 - R² g / (1 + g))^(-(n - 1) / 2), normalised."""
    # These terms only rule out the models that leave no degree of freedom.
    years = np.arange(n.max() + 1)[:, None]
    size = np.arange(sizes.max() + 1)
    has_dof = years > size + 1
    terms = np.zeros((*has_dof.shape, 2))
    terms[..., PER_SSE] = np.where(has_dof, 1.0, np.inf)
    penalised_prior = prior * (1 + g) ** (-sizes / 2)
    return _power_weights(sse, sizes, n, terms, penalised_prior, shrinkage=g / (1 + g), spent_years=1.0)


def _power_weights(
    sse: np.ndarray,
    sizes: np.ndarray,
    n: np.ndarray,
    terms: np.ndarray,
    prior: np.ndarray,
    shrinkage: float,
    spent_years: float,
) -> np.ndarray:
    """Weights in proportion to prior * (per_sse * (1 - shrinkage * R²))^(-(n - spent_years) / 2), at each cell.

    A criterion's weights and the g-prior's both have this form. `per_sse` is a model's penalty as a factor on its
    error sum, and is read from `terms[n, size, PER_SSE]`. `spent_years` is 1 where the mean is integrated out.
    """
    weights = lane_array(len(sse), sse.shape[1] // WIDTH)
    block_terms = BlockTerms.empty(terms.shape[1])
    digits = np.empty((_MOST_DIGITS, WIDTH))
    _weights(_by_block(sse), sizes, n, terms, prior, shrinkage, spent_years, block_terms, digits, weights)
    return weights.reshape(sse.shape)


@step
def _binary_digits(n: np.ndarray, spent_years: float, digits: np.ndarray) -> int:
    """Fill `digits` (place, lane) with those of each lane's n - spent_years. Returns how many places are needed."""
    places = 0
    # Go on while the number reaches 2^places in any lane.
    while bits_less((1 << places) - 0.5, get(n) - spent_years):
        for lane in range(WIDTH):
            digits[places, lane] = int(n[lane] - spent_years) >> places & 1
        places += 1
    return places


@kernel
def _weights(
    sse: np.ndarray,
    sizes: np.ndarray,
    n: np.ndarray,
    terms: np.ndarray,
    prior: np.ndarray,
    shrinkage: float,
    spent_years: float,
    block_terms: BlockTerms,
    digits: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Fill `weights`, which hold the scores on the way. Powers are taken of lowest / score, and so cannot overflow.

    Lanes have no exp or log. But ratio^(k / 2) is the product of sqrt(ratio), ratio, ratio², ratio⁴ and so on, over
    the binary digits of k that are 1.
    """
    models, block_count, _ = sse.shape
    for b in range(block_count):
        gather_terms(n, b, terms, block_terms)
        places = _binary_digits(block_terms.n, spent_years, digits)

        lowest = np.inf
        for model in range(models):
            unexplained = 1.0 - shrinkage + shrinkage * get(sse, model, b)
            score = get(block_terms.per_sse, sizes[model]) * unexplained
            put(score, weights, model, b)
            lowest = if_less(score, lowest, score, lowest)

        total = 0.0
        for model in range(models):
            score = get(weights, model, b)
            ratio = if_finite(score, lowest / score, 0.0)
            weight = prior[model] * if_less(0.0, get(digits, 0), root(ratio), 1.0)
            for place in range(1, places):
                weight *= if_less(0.0, get(digits, place), ratio, 1.0)
                ratio *= ratio
            put(weight, weights, model, b)
            total += weight

        scale = 1.0 / total
        for model in range(models):
            put(get(weights, model, b) * scale, weights, model, b)


def heaviest(weights: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """The mask with the most weight at each cell, or -1."""
    chosen = np.empty(weights.shape[1])
    _heaviest(_by_block(weights), masks, chosen.reshape(-1, WIDTH))
    return chosen.astype(np.int64)


@kernel
def _heaviest(weights: np.ndarray, masks: np.ndarray, chosen: np.ndarray) -> None:
    for b in range(len(chosen)):
        top_weight = 0.0
        mask = float(NO_MODEL)
        for model in range(len(masks)):
            weight = get(weights, model, b)
            mask = if_less(top_weight, weight, masks[model], mask)
            top_weight = if_less(top_weight, weight, weight, top_weight)
        put(mask, chosen, b)


@step
def _explained(sse: float, size: int, n: float) -> float:
    """The model's F statistic times its size, which is R² / (1 - R²) times its residual degrees of freedom."""
    return (1.0 - sse) / sse * (n - 1.0 - size)


def mean_explained(sse: np.ndarray, sizes: np.ndarray, n: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted mean of size * F at each cell. Under the g-prior it is about (1 + g) times the mean size."""
    means = np.empty(sse.shape[1])
    _mean_explained(_by_block(sse), sizes, _years_by_block(n, sse), _by_block(weights), means.reshape(-1, WIDTH))
    return means[: len(n)]


@kernel
def _mean_explained(sse: np.ndarray, sizes: np.ndarray, n: np.ndarray, weights: np.ndarray, means: np.ndarray) -> None:
    for b in range(len(n)):
        total = 0.0
        for model in range(len(sse)):
            weight = get(weights, model, b)
            explained = _explained(get(sse, model, b), sizes[model], get(n, b))
            # A model that is no candidate has no weight, and must not spread its NaN.
            total += if_less(0.0, weight, weight * explained, 0.0)
        put(total, means, b)


class Components(NamedTuple):
    """Each model's predictive distribution, a Student's t. Arrays are (model, padded cell)."""

    shrinkage: np.ndarray  # the factor on the slopes of least squares
    location: np.ndarray
    scale: np.ndarray


def to_components(table: Table, sizes: np.ndarray, n: np.ndarray, g: float | None, trust: float) -> Components:
    """Each model's distribution. It is written over the table, which may not be used again.

    Without `g`, these are least squares' own, for n - 1 - size degrees of freedom. With it they are the g-prior's,
    for n - 1, where a model's own 1 + g is the mean of the map's, counted `trust` times, and its F, counted `size`
    times. So a very clear signal is shrunk less than the map's typical one.
    """
    components = Components(shrinkage=table.sse, location=table.prediction, scale=table.leverage)
    table_by_block = Table(*map(_by_block, table))
    components_by_block = Components(*map(_by_block, components))
    _components(table_by_block, sizes, _years_by_block(n, table.sse), g, trust, components_by_block)
    return components


@kernel
def _components(
    table: Table, sizes: np.ndarray, years: np.ndarray, g: float | None, trust: float, components: Components
) -> None:
    """Fill `components`. They share the table's memory, so each entry is read before any is written.

    With the shrinkage s = 1 - 1 / (1 + the model's own g), the location is s times the prediction, and the square
    of the scale is (1 - s R²) / dof * (1 + 1 / n + s * leverage).
    """
    for model in range(len(sizes)):
        size = sizes[model]
        for b in range(len(years)):
            n = get(years, b)
            sse = get(table.sse, model, b)
            prediction = get(table.prediction, model, b)
            leverage = get(table.leverage, model, b)
            if g is None:
                shrinkage = 1.0
                dof = n - 1.0 - size
            else:
                shrinkage = 1.0 - (trust + size) / (trust * (1.0 + g) + _explained(sse, size, n))
                shrinkage = if_less(0.0, shrinkage, shrinkage, 0.0)
                dof = n - 1.0
            variance = (1.0 - shrinkage + shrinkage * sse) / dof
            scale = root(variance * (1.0 + 1.0 / n + shrinkage * leverage))
            # A model that is no candidate has no weight, and must not spread its NaN.
            put(if_finite(scale, shrinkage, 0.0), components.shrinkage, model, b)
            put(if_finite(scale, shrinkage * prediction, 0.0), components.location, model, b)
            put(if_finite(scale, scale, 1.0), components.scale, model, b)
