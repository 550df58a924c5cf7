"""The weights of all models at each cell, and their predictive distributions."""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel, step
from gridsel.kernels.criteria import gather_terms
from gridsel.kernels.lanes import WIDTH, bits_less, get, if_less, put, root
from gridsel.kernels.residuals import Table
from gridsel.kernels.sample import lane_array


def _lanes(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), -1, WIDTH)


def criterion_weights(sse: np.ndarray, sizes: np.ndarray, n: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """exp(-Δ / 2), normalised, for a criterion that is n ln(terms[n, size, 0] * SSE). Shaped as `sse` is."""
    weights = lane_array(len(sse), sse.shape[1] // WIDTH)
    _weights(_lanes(sse), sizes, n, terms, np.ones(len(sse)), 1.0, 0.0, weights)
    return weights.reshape(sse.shape)


def g_prior_weights(sse: np.ndarray, sizes: np.ndarray, n: np.ndarray, prior: np.ndarray, g: float) -> np.ndarray:
    """Posterior probabilities: prior * (1 + g)^(-size / 2) * (1 - R² g / (1 + g))^(-(n - 1) / 2), normalised."""
    weights, years, size = (
        lane_array(len(sse), sse.shape[1] // WIDTH),
        np.arange(n.max() + 1),
        np.arange(sizes.max() + 1),
    )
    terms = np.repeat(np.where(years[:, None] > size + 1, 1.0, np.inf)[..., None], 2, axis=2)
    _weights(_lanes(sse), sizes, n, terms, prior * (1 + g) ** (-sizes / 2), g / (1 + g), 1.0, weights)
    return weights.reshape(sse.shape)


@kernel
def _weights(
    sse: np.ndarray,
    sizes: np.ndarray,
    n: np.ndarray,
    terms: np.ndarray,
    prior: np.ndarray,
    shrink: float,
    lost: float,
    out: np.ndarray,
) -> None:
    """Raises the best score over each model's to the power (n - lost) / 2 by squaring, as lanes have no exp."""
    counts, own, digits = np.zeros(WIDTH), np.zeros((terms.shape[1], 2, WIDTH)), np.empty((64, WIDTH))
    for b in range(sse.shape[1]):
        gather_terms(n, b, terms, counts, own)
        length = 0
        while bits_less((1 << length) - 0.5, get(counts) - lost):
            for lane in range(WIDTH):
                digits[length, lane] = int(counts[lane] - lost) >> length & 1
            length += 1
        lowest = np.inf
        for m in range(len(sse)):
            score = get(own, sizes[m], 0) * (1.0 - shrink + shrink * get(sse, m, b))
            put(score, out, m, b)
            lowest = if_less(score, lowest, score, lowest)
        total = 0.0
        for m in range(len(sse)):
            ratio = if_less(get(out, m, b), np.inf, lowest / get(out, m, b), 0.0)
            weight = prior[m] * if_less(0.0, get(digits, 0), root(ratio), 1.0)
            for place in range(1, length):
                weight *= if_less(0.0, get(digits, place), ratio, 1.0)
                ratio *= ratio
            put(weight, out, m, b)
            total += weight
        scale = 1.0 / total
        for m in range(len(sse)):
            put(get(out, m, b) * scale, out, m, b)


def heaviest(weights: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """The mask with the most weight at each cell, or -1."""
    return _heaviest(_lanes(weights), masks).ravel().astype(np.int64)


@kernel
def _heaviest(weights: np.ndarray, masks: np.ndarray) -> np.ndarray:
    out = np.empty(weights.shape[1:])
    for b in range(len(out)):
        most, mask = 0.0, -1.0
        for m in range(len(masks)):
            weight = get(weights, m, b)
            most, mask = if_less(most, weight, weight, most), if_less(most, weight, masks[m], mask)
        put(mask, out, b)
    return out


@step
def _explained(sse: float, size: int, n: float) -> float:
    """The model's F statistic times its size."""
    return (1.0 - sse) / sse * (n - 1.0 - size)


def _padded(n: np.ndarray, table: np.ndarray) -> np.ndarray:
    return np.resize(n.astype(float), table.shape[1]).reshape(-1, WIDTH)


def mean_explained(sse: np.ndarray, sizes: np.ndarray, n: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted mean of size * F at each cell. Under the g-prior it is about (1 + g) times the mean size."""
    return _mean_explained(_lanes(sse), sizes, _padded(n, sse), _lanes(weights)).ravel()[: len(n)]


@kernel
def _mean_explained(sse: np.ndarray, sizes: np.ndarray, n: np.ndarray, weights: np.ndarray) -> np.ndarray:
    out = np.empty_like(n)
    for b in range(len(n)):
        total = 0.0
        for m in range(len(sse)):
            weight = get(weights, m, b)
            total += if_less(0.0, weight, weight * _explained(get(sse, m, b), sizes[m], get(n, b)), 0.0)
        put(total, out, b)
    return out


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
    _components(Table(*map(_lanes, table)), sizes, _padded(n, table.sse), -1.0 if g is None else g, trust)
    return Components(shrinkage=table.sse, location=table.prediction, scale=table.leverage)


@kernel
def _components(table: Table, sizes: np.ndarray, counts: np.ndarray, g: float, trust: float) -> None:
    for m in range(len(sizes)):
        for b in range(len(counts)):
            sse, n, shrink = get(table.sse, m, b), get(counts, b), 1.0
            if g >= 0:
                shrink = 1.0 - (trust + sizes[m]) / (trust * (1.0 + g) + _explained(sse, sizes[m], n))
                shrink = if_less(0.0, shrink, shrink, 0.0)
            variance = (1.0 - shrink + shrink * sse) / (n - 1.0 - (0 if g >= 0 else sizes[m]))
            scale = root(variance * (1.0 + 1.0 / n + shrink * get(table.leverage, m, b)))
            # A model that is no candidate has no weight, and must not spread its NaN.
            put(if_less(scale, np.inf, shrink, 0.0), table.sse, m, b)
            put(if_less(scale, np.inf, shrink * get(table.prediction, m, b), 0.0), table.prediction, m, b)
            put(if_less(scale, np.inf, scale, 1.0), table.leverage, m, b)
