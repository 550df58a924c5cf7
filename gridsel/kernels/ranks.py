"""Ranks, and scores that depend on order alone."""

import numpy as np
from scipy import special

from gridsel.kernels.compiler import kernel

# The columns of a tally of years, which are the categories -1, 0 and 1.
_CATEGORIES = 3
_BELOW, _NORMAL, _ABOVE = range(_CATEGORIES)


def normal_scores(ordered: np.ndarray, n: np.ndarray) -> np.ndarray:
    """The normal score of each of some amounts (cell, rank), of which the first n ascend. The rest repeat the last's.

    Equal values share the level at their middle, but zeros take that at their top.
    """
    distinct_n, table_of_cell = np.unique(n, return_inverse=True)
    levels = np.arange(2 * ordered.shape[1] + 1) / 2
    tables = special.ndtri(levels.clip(0, distinct_n[:, None] - 0.5) / distinct_n[:, None])
    scores = np.full(ordered.shape, np.nan)
    _look_up_scores(ordered, n, tables, table_of_cell, scores)
    return scores


@kernel
def _look_up_scores(
    ordered: np.ndarray, counts: np.ndarray, tables: np.ndarray, table_of_cell: np.ndarray, scores: np.ndarray
) -> None:
    """A table holds the score of every half of a rank."""
    for cell, n in enumerate(counts):
        below = 0
        for up_to in range(1, n + 1):
            value = ordered[cell, up_to - 1]
            if up_to < n and ordered[cell, up_to] == value:
                continue
            score = tables[table_of_cell[cell], below + up_to if value > 0 else 2 * up_to]
            for rank in range(below, up_to if up_to < n else scores.shape[1]):
                scores[cell, rank] = score
            below = up_to


def discrimination(forecast: np.ndarray, category: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The share of pairs of years in different categories that the forecast puts in the right order; ties count half.

    With two categories this is the ROC area. The arrays are (year, cell), with forecasts that are small whole numbers,
    and categories -1, 0 and 1 or NaN. `counts` (resample, year) weights the years, and the result is (resample, cell).
    """
    forecast = forecast + 0 * category
    least = np.fmin.reduce(forecast, axis=0, initial=np.inf)
    steps = np.fmax.reduce(forecast - least, axis=0, initial=0).astype(np.int64) + 1
    return _discrimination(forecast, category, least, steps, counts.T.copy()).T


@kernel
def _discrimination(
    forecast: np.ndarray, category: np.ndarray, least: np.ndarray, steps: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """As (cell, resample). A cell's forecasts take so many `steps` from its `least`. `counts` is (year, resample).

    A year makes a rightly ordered pair with each year of a lower category at a lower step, and half a pair with
    each at its own.
    """
    years, cells = forecast.shape
    resamples = counts.shape[1]
    scores = np.empty((cells, resamples))
    tally = np.zeros((resamples, steps.max(), _CATEGORIES))
    for cell in range(cells):
        for year in range(years):
            if not np.isnan(forecast[year, cell]):
                step = np.uint64(int(forecast[year, cell] - least[cell]))
                column = np.uint64(_NORMAL + int(category[year, cell]))
                for i in range(resamples):
                    tally[i, step, column] += counts[year, i]

        for i in range(resamples):
            below = normal = above = in_order = 0.0
            for place in range(steps[cell]):
                outranked_below = below + 0.5 * tally[i, place, _BELOW]
                outranked_normal = normal + 0.5 * tally[i, place, _NORMAL]
                in_order += tally[i, place, _NORMAL] * outranked_below
                in_order += tally[i, place, _ABOVE] * (outranked_below + outranked_normal)
                below += tally[i, place, _BELOW]
                normal += tally[i, place, _NORMAL]
                above += tally[i, place, _ABOVE]
                tally[i, place, _BELOW] = tally[i, place, _NORMAL] = tally[i, place, _ABOVE] = 0.0
            scores[cell, i] = in_order / (normal * below + above * (below + normal))
    return scores


@kernel
def tally_chances(chances: np.ndarray, events: np.ndarray, weights: np.ndarray, steps: int) -> np.ndarray:
    """The sums of the `weights`, and of those times the chance and the event, in each of some equal steps of chance.

    The arrays are (year, cell), but for the weights (cell,). An event is 1, 0, or NaN if it is unknown.
    """
    sums = np.zeros((3, steps))
    for year in range(len(chances)):
        for cell in range(len(weights)):
            if not np.isnan(events[year, cell]):
                chance = max(chances[year, cell], 0.0)
                step = np.uint64(min(max(int(chance * steps), 0), steps - 1))
                sums[0, step] += weights[cell]
                sums[1, step] += weights[cell] * chance
                sums[2, step] += weights[cell] * events[year, cell]
    return sums


def modal_share(masks: np.ndarray) -> np.ndarray:
    """For each row, the share of its models (which are not -1) that equal the commonest."""
    # Once they are sorted, equal models stand in runs, and the commonest has the longest.
    ordered = np.sort(masks, axis=1)
    place = np.arange(masks.shape[1])
    starts_run = np.diff(ordered, prepend=-1) != 0
    run_start = np.maximum.accumulate(np.where(starts_run, place, 0), axis=1)
    run_length = np.where(ordered >= 0, place - run_start + 1, 0)
    model_count = (masks >= 0).sum(axis=1)
    return run_length.max(axis=1) / model_count
