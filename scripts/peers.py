"""What a user would write without gridsel, written to be fast. x is (year, predictor) and y is (year, cell)."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy import special


def subsets(x: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each mask with its design matrix, in the order that settles ties."""
    masks = sorted(range(2 ** x.shape[1]), key=lambda mask: (mask.bit_count(), mask))
    return [(m, np.column_stack([np.ones(len(x)), x[:, [j for j in range(x.shape[1]) if m >> j & 1]]])) for m in masks]


def numpy_select(x: np.ndarray, y: np.ndarray, methods: tuple[str, ...]) -> np.ndarray:
    """One QR for each subset, all cells at once. Returns masks (method, cell)."""
    n, half, designs = len(y), len(y) // 2, subsets(x)
    total = np.einsum("tc,tc->c", y, y)
    lowest, chosen = np.full((len(methods), y.shape[1]), np.inf), np.zeros((len(methods), y.shape[1]), np.int32)

    def squares(values: np.ndarray) -> np.ndarray:
        return np.einsum("tc,tc->c", values, values)

    def split(design: np.ndarray, train: slice, test: slice) -> np.ndarray:
        miss = design[test] @ (np.linalg.pinv(design[train]) @ y[train])
        miss -= y[test]
        return squares(miss)

    if "cp" in methods:
        variance = (total - squares(np.linalg.qr(designs[-1][1])[0].T @ y)) / (n - x.shape[1] - 1)
    for mask, design in designs:
        q, p = np.linalg.qr(design)[0], design.shape[1]
        along = q.T @ y
        sse = total - squares(along)
        if not mask:
            base, p_value = sse, None
        elif "ftest" in methods:
            p_value = special.fdtrc(p - 1, n - p, (base - sse) / (p - 1) / (sse / (n - p)))
        for row, method in enumerate(methods):
            if method.startswith("ftest"):
                level = 0.05 if method == "ftest" else 0.05 / (len(designs) - 1)
                value = np.full_like(sse, level) if p_value is None else p_value
            elif method == "cp":
                value = sse / variance + 2 * p
            elif method == "loo":
                miss = q @ along
                miss -= y
                miss *= miss
                value = (1 - (q * q).sum(axis=1)) ** -2 @ miss
            elif method.startswith("split"):
                halves = slice(half), slice(half, n)
                value = split(design, *(halves if method == "split_forward" else halves[::-1]))
            else:
                k = p + 1
                value = sse * np.exp({"aic": 2 * k, "aicc": 2 * k * n / (n - k - 1), "bic": k * np.log(n)}[method] / n)
            np.copyto(chosen[row], mask, where=value < lowest[row])
            np.minimum(lowest[row], value, out=lowest[row])
    return chosen


def numpy_hindcast(x: np.ndarray, y: np.ndarray, methods: tuple[str, ...]) -> np.ndarray:
    """Leave one year out, select, refit, and give what gridsel.hindcast gives. Returns (output, year, cell)."""
    folds, designs = [], dict(subsets(x))
    for year, observed in enumerate(y):
        others = np.arange(len(y)) != year
        train, n = y[others], len(y) - 1
        chosen = numpy_select(x[others], train, methods)[0]
        mean, scale, dof = np.empty((3, len(chosen)))
        order = np.argsort(chosen, kind="stable")
        masks, starts = np.unique(chosen[order], return_index=True)
        total = np.einsum("tc,tc->c", train, train)
        for mask, cells in zip(masks, np.split(order, starts[1:]), strict=True):
            q, r = np.linalg.qr(designs[mask][others])
            along, point = q.T @ train.take(cells, 1), np.linalg.solve(r.T, designs[mask][year])
            mean[cells], dof[cells] = point @ along, n - len(point)
            scale[cells] = np.sqrt((total[cells] - (along * along).sum(axis=0)) / dof[cells] * (1 + point @ point))
        outlook = _outlook(np.sort(train.T, axis=1), observed, mean, scale, dof)
        folds.append([*outlook, chosen])
    return np.stack(folds, axis=1)


def _outlook(
    ordered: np.ndarray, observed: np.ndarray, mean: np.ndarray, scale: np.ndarray, dof: np.ndarray
) -> list[np.ndarray]:
    """A t distribution carried onto the sorted training values (cell, rank), as docs/methods.md has it."""
    cells, n = ordered.shape
    climatology = ordered.mean(axis=1)
    usual_scale = ordered.std(axis=1, ddof=1) * np.sqrt(1 + 1 / n)
    weight = np.minimum((scale / usual_scale) ** 2, 1)
    scores = special.stdtrit(n - 1, np.arange(1, n + 1) / (n + 1))
    knots = (1 - weight[:, None]) * ordered + (weight * usual_scale)[:, None] * scores + (weight * climatology)[:, None]
    terciles, cdf = [], []
    for level in (1 / 3, 2 / 3):
        rank, along = divmod(level * (n + 1) - 1 + 1e-12, 1)
        terciles.append(ordered[:, int(rank)] * (1 - along) + ordered[:, int(rank) + 1] * along)
        cut = weight * (climatology + usual_scale * special.stdtrit(n - 1, level)) + (1 - weight) * terciles[-1]
        cdf.append(special.stdtr(dof, (cut - mean) / scale))
    points = mean[:, None] + scale[:, None] * scores
    inside = points.clip(knots[:, :1], knots[:, -1:])
    # One call interpolates at all cells, once each has a stretch of the axis to itself.
    offsets = np.arange(cells)[:, None] * (np.ptp(knots) + 1)
    members = np.interp(inside + offsets, (knots + offsets).ravel(), ordered.ravel()) + points - inside
    ranks = (2 * np.arange(n) - n + 1) / n**2
    crps, plain = (np.abs(values - observed[:, None]).mean(axis=1) - values @ ranks for values in (members, ordered))
    thirds = np.full(cells, 1 / 3)
    return [mean, cdf[0], cdf[1] - cdf[0], 1 - cdf[1], climatology, *terciles, thirds, thirds, observed, crps, plain]


def statsmodels_select(x: np.ndarray, y: np.ndarray, methods: tuple[str, ...]) -> np.ndarray:
    import statsmodels.api as sm

    designs = subsets(x)
    (method,) = methods
    return np.array([[min(designs, key=lambda d: getattr(sm.OLS(v, d[1]).fit(), method))[0] for v in y.T]])


def statsmodels_poisson(x: np.ndarray, y: np.ndarray, methods: tuple[str, ...]) -> np.ndarray:
    import statsmodels.api as sm

    def aic(series: np.ndarray, design: np.ndarray) -> float:
        return float(sm.GLM(series, design, sm.families.Poisson()).fit().aic)

    designs = subsets(x)
    return np.array([[min(designs, key=lambda d: aic(series, d[1]))[0] for series in y.T]])


def r_select(package: str, x: np.ndarray, y: np.ndarray, methods: tuple[str, ...]) -> tuple[np.ndarray, float]:
    """Masks (method, cell) from "leaps" or "MuMIn", and the seconds that R's own clock gave the search."""
    with tempfile.TemporaryDirectory() as folder:
        x.T.tofile(Path(folder, "x"))
        y.T.tofile(Path(folder, "y"))
        script = Path(__file__).with_name("peers.R")
        subprocess.run(["Rscript", str(script), package, folder, str(len(x)), *methods], check=True)
        seconds, *masks = np.fromfile(Path(folder, "result"))
    return np.reshape(masks, (-1, len(methods))).T, float(seconds)
