"""Scores that depend on order alone."""

import numpy as np

from gridsel.kernels.compiler import kernel


def discrimination(forecast: np.ndarray, category: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The share of pairs of years in different categories that the forecast puts in the right order; ties count half.

    With two categories this is the ROC area. The arrays are (year, cell), with categories -1, 0 and 1 or NaN.
    `counts` (resample, year) weights the years, and the result is (resample, cell).
    """
    ranked = np.where(np.isnan(category), np.nan, forecast).T.copy()
    return _discrimination(ranked, category.T.copy(), np.argsort(ranked, axis=1), counts.T.copy()).T


@kernel
def _discrimination(forecast: np.ndarray, category: np.ndarray, order: np.ndarray, counts: np.ndarray) -> np.ndarray:
    cells, years = forecast.shape
    draws = counts.shape[1]
    out, lower, tied = np.zeros((cells, draws)), np.empty((3, draws)), np.zeros((3, draws))
    for c in range(cells):
        lower[:] = 0.0
        for place in range(years):
            t = order[c, place]
            if not forecast[c, t] < np.inf:
                break
            kind = int(category[c, t]) + 1
            for d in range(draws):
                tied[kind, d] += counts[t, d]
            if place + 1 < years and forecast[c, order[c, place + 1]] == forecast[c, t]:
                continue
            for d in range(draws):
                first, second = lower[0, d] + 0.5 * tied[0, d], lower[1, d] + 0.5 * tied[1, d]
                out[c, d] += tied[1, d] * first + tied[2, d] * (first + second)
            for kind in range(3):
                for d in range(draws):
                    lower[kind, d] += tied[kind, d]
                    tied[kind, d] = 0.0
        for d in range(draws):
            out[c, d] /= lower[1, d] * lower[0, d] + lower[2, d] * (lower[0, d] + lower[1, d])
    return out


def modal_share(masks: np.ndarray) -> np.ndarray:
    """For each row, the share of its models (which are not -1) that equal the commonest."""
    ordered, place = np.sort(masks, axis=1), np.arange(masks.shape[1])
    starts = np.maximum.accumulate(np.where(np.diff(ordered, prepend=-1) != 0, place, 0), axis=1)
    return np.where(ordered >= 0, place - starts + 1, 0).max(axis=1) / (masks >= 0).sum(axis=1)
