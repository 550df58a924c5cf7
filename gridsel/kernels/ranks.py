"""Ranks, and scores that depend on order alone."""

import numpy as np
from scipy import special

from gridsel.kernels.compiler import kernel

# The rows of a tally of years, which are the categories -1, 0 and 1.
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

    With two categories this is the ROC area. The arrays are (year, cell), with categories -1, 0 and 1 or NaN.
    `counts` (resample, year) weights the years, and the result is (resample, cell).
    """
    # NaN sorts last, so the years without a category come after all the others.
    forecast_by_cell = np.where(np.isnan(category), np.nan, forecast).T.copy()
    order = np.argsort(forecast_by_cell, axis=1)
    scores = np.zeros((len(forecast_by_cell), len(counts)))
    _discrimination(forecast_by_cell, category.T.copy(), order, counts.T.copy(), scores)
    return scores.T


@kernel
def _discrimination(
    forecast: np.ndarray, category: np.ndarray, order: np.ndarray, counts: np.ndarray, scores: np.ndarray
) -> None:
    """Fill `scores` (cell, resample), which start as zeros. `counts` is (year, resample), and the rest (cell, year).

    The years are visited in the `order` of their forecasts. A year makes a rightly ordered pair with each year of a
    lower category that has a `lower` forecast, and half a pair with each whose forecast is `tied` with its own.
    """
    cells, years = forecast.shape
    resamples = counts.shape[1]
    lower = np.empty((_CATEGORIES, resamples))
    tied = np.zeros((_CATEGORIES, resamples))
    for cell in range(cells):
        lower[:] = 0.0
        for place in range(years):
            year = order[cell, place]
            if not forecast[cell, year] < np.inf:
                break
            row = _NORMAL + int(category[cell, year])
            for i in range(resamples):
                tied[row, i] += counts[year, i]
            next_is_tied = place + 1 < years and forecast[cell, order[cell, place + 1]] == forecast[cell, year]
            if next_is_tied:
                continue

            for i in range(resamples):
                outranked_below = lower[_BELOW, i] + 0.5 * tied[_BELOW, i]
                outranked_normal = lower[_NORMAL, i] + 0.5 * tied[_NORMAL, i]
                pairs_of_normal = tied[_NORMAL, i] * outranked_below
                pairs_of_above = tied[_ABOVE, i] * (outranked_below + outranked_normal)
                scores[cell, i] += pairs_of_normal + pairs_of_above
            for row in range(_CATEGORIES):
                for i in range(resamples):
                    lower[row, i] += tied[row, i]
                    tied[row, i] = 0.0

        # By now `lower` holds every year.
        for i in range(resamples):
            below = lower[_BELOW, i]
            normal = lower[_NORMAL, i]
            above = lower[_ABOVE, i]
            scores[cell, i] /= normal * below + above * (below + normal)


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
