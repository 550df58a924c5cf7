"""The slow, obvious version of every method: one QR for each model, cell and fold. It shares no code with gridsel."""

import numpy as np
from scipy import linalg, optimize, stats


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


def obeys(mask, apart=(), requires=()):
    """Both are pairs of places."""
    held = members(mask, mask.bit_length())
    return not any(a in held and b in held for a, b in apart) and all(b in held for a, b in requires if a in held)


def design(x, mask, factors=()):
    """The columns of a model. Those of `x` at the places `factors` hold codes."""
    columns = [np.empty((len(x), 0))]
    for j in members(mask, x.shape[1]):
        levels = np.unique(x[:, j])
        columns.append(x[:, [j]] == levels[min(1, len(levels) - 1) :] if j in factors else x[:, [j]])
    return np.hstack(columns).astype(float)


def gls(x, y, years, phi):
    """-2 ln L, the coefficients (intercept first), their covariance and the error variance, from the full matrix."""
    n = len(y)
    root = np.linalg.cholesky(phi ** np.abs(years[:, None] - years))
    white = linalg.solve_triangular(root, np.column_stack([np.ones(n), x, y]), lower=True)
    beta = np.linalg.lstsq(white[:, :-1], white[:, -1])[0]
    sse = np.sum((white[:, -1] - white[:, :-1] @ beta) ** 2)
    deviance = n * np.log(2 * np.pi * sse / n) + n + 2 * np.log(np.diag(root)).sum()
    variance = sse / (n - len(beta))
    return deviance, beta, variance * np.linalg.inv(white[:, :-1].T @ white[:, :-1]), variance


def best_phi(x, y, years):
    """Each dip on a fine grid is polished, and the deepest wins."""
    grid = np.linspace(-6, 6, 121)

    def deviance(angle):
        return gls(x, y, years, np.tanh(angle))[0]

    values = np.array([deviance(angle) for angle in grid])
    dips = np.flatnonzero((values[1:-1] <= values[:-2]) & (values[1:-1] <= values[2:]))
    fits = [optimize.minimize_scalar(deviance, bounds=grid[[i, i + 2]], options={"xatol": 1e-9}) for i in dips]
    return np.tanh(min(fits, key=lambda fit: fit.fun).x)


def choose(
    method,
    x,
    y,
    years,
    period=None,
    alpha=0.05,
    count_variance=True,
    most=None,
    always=0,
    window=5,
    factors=(),
    **rules,
):
    """The chosen mask at one cell, or -1."""
    period = years if period is None else period
    keep = np.isfinite(y) & np.isfinite(x).all(axis=1)
    x, y, years = x[keep].astype(float), y[keep].astype(float), years[keep]
    n, count = x.shape
    floor = 1e-14 * np.sum((y - y.mean()) ** 2)
    masks = [m for m in range(2**count) if m & always == always and m.bit_count() <= (count if most is None else most)]
    masks = [mask for mask in masks if obeys(mask, **rules)]

    def size(mask):
        return design(x, mask, factors).shape[1]

    masks.sort(key=lambda mask: (size(mask), mask))
    always = masks[0]

    def sse(mask):
        fit = least_squares(design(x, mask, factors), y)
        return np.nan if fit is None else max(fit[0], floor)

    full = np.empty((n, 0))
    for column in design(x, 2**count - 1, factors).T:
        larger = np.column_stack([full, column])
        full = full if least_squares(larger, y) is None else larger
    full_sse = max(least_squares(full, y)[0], floor)
    early = years < period[0] + (period[-1] - period[0] + 1) // 2
    folds = {
        "split_forward": [(early, ~early)],
        "split_backward": [(~early, early)],
        "loo": [(years != year, years == year) for year in years],
        "cv": [(abs(years - year) > window // 2, years == year) for year in years],
    }

    def value(mask):
        """On a logarithmic scale, so that one tolerance finds ties."""
        p = size(mask) + 1
        k = p + count_variance
        if method in folds:
            return np.log(np.maximum(_held_out(design(x, mask, factors), y, folds[method]), floor))
        if n <= p or (method == "aicc" and n - k - 1 <= 0) or (method == "cp" and n <= full.shape[1] + 1):
            return np.nan
        if method == "cp":
            return np.log(sse(mask) / (full_sse / (n - full.shape[1] - 1)) + 2 * p)
        if method.startswith("ftest"):
            level = alpha if method == "ftest" else alpha / max(len(masks) - 1, 1)
            if mask == always:
                return np.log(level) + 0 * sse(mask)
            extra = p - 1 - size(always)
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
