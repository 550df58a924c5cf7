"""The slow, obvious version of every method: one QR for each model, cell and fold. It shares no code with gridsel."""

import numpy as np
from scipy import stats


def members(mask, count):
    return [j for j in range(count) if mask >> j & 1]


def least_squares(x, y, new=None):
    """The error sum, and the predictions and leverages at `new`; or None without full rank."""
    if len(y) < x.shape[1] + 1:
        return None
    centre = x.mean(axis=0)
    scale = np.linalg.norm(x - centre, axis=0)
    if (scale <= 1e-13 * np.linalg.norm(x, axis=0)).any():
        return None
    q, r = np.linalg.qr(np.column_stack([np.ones(len(y)), (x - centre) / scale]))
    if np.abs(np.diag(r)).min() < 1e-7:
        return None
    anomaly = y - y.mean()
    sse = np.sum((anomaly - q @ (q.T @ anomaly)) ** 2)
    if new is None:
        return sse, None, None
    rows = np.linalg.solve(r.T, np.column_stack([np.ones(len(new)), (new - centre) / scale]).T).T
    return sse, rows @ (q.T @ anomaly) + y.mean(), (rows**2).sum(axis=1)


def _held_out(x, y, folds):
    total = None
    for train, test in folds:
        if test.any():
            fit = least_squares(x[train], y[train], x[test])
            if fit is None:
                return np.nan
            total = (total or 0.0) + np.sum((y[test] - fit[1]) ** 2)
    return np.nan if total is None else total


def choose(method, x, y, years, period=None, alpha=0.05, count_variance=True, most=None, always=0, window=5):
    """The chosen mask at one cell, or -1."""
    period = years if period is None else period
    keep = np.isfinite(y) & np.isfinite(x).all(axis=1)
    x, y, years = x[keep].astype(float), y[keep].astype(float), years[keep]
    n, count = x.shape
    floor = 1e-14 * np.sum((y - y.mean()) ** 2)
    masks = [m for m in range(2**count) if m & always == always and m.bit_count() <= (count if most is None else most)]
    masks.sort(key=lambda mask: (mask.bit_count(), mask))

    def sse(mask):
        fit = least_squares(x[:, members(mask, count)], y)
        return np.nan if fit is None else max(fit[0], floor)

    full = 0
    for j in range(count):
        full |= 0 if np.isnan(sse(full | 1 << j)) else 1 << j
    early = years < period[0] + (period[-1] - period[0] + 1) // 2
    folds = {
        "split_forward": [(early, ~early)],
        "split_backward": [(~early, early)],
        "loo": [(years != year, years == year) for year in years],
        "cv": [(abs(years - year) > window // 2, years == year) for year in years],
    }

    def value(mask):
        """On a logarithmic scale, so that one tolerance finds ties."""
        p = mask.bit_count() + 1
        k = p + count_variance
        if method in folds:
            return np.log(np.maximum(_held_out(x[:, members(mask, count)], y, folds[method]), floor))
        if n <= p or (method == "aicc" and n - k - 1 <= 0) or (method == "cp" and n <= full.bit_count() + 1):
            return np.nan
        if method == "cp":
            return np.log(sse(mask) / (sse(full) / (n - full.bit_count() - 1)) + 2 * p)
        if method.startswith("ftest"):
            level = alpha if method == "ftest" else alpha / max(len(masks) - 1, 1)
            if mask == always:
                return np.log(level) + 0 * sse(mask)
            extra = p - 1 - always.bit_count()
            return stats.f.logsf((sse(always) - sse(mask)) / extra / (sse(mask) / (n - p)), extra, n - p) / n + np.log(
                level
            ) * (1 - 1 / n)
        penalty = {"aic": 2 * k, "aicc": 2 * k + 2 * k * (k + 1) / max(n - k - 1, 1), "bic": k * np.log(n)}[method]
        return np.log(sse(mask)) + penalty / n

    best, lowest = -1, np.inf
    for mask in masks:
        if (found := value(mask)) < lowest - 1e-10:
            best, lowest = mask, found
    return best
