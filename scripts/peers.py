"""What a user would write without gridsel, written to be fast. x is (year, predictor) and y is (year, cell)."""

import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import special

ALPHA = 0.05


def subsets(x: np.ndarray) -> dict[int, np.ndarray]:
    """Return each model's design matrix by its mask, in the order that settles ties: the smallest model first."""
    year_count, predictor_count = x.shape
    masks = sorted(range(2**predictor_count), key=lambda mask: (mask.bit_count(), mask))
    designs = {}
    for mask in masks:
        in_model = [bit for bit in range(predictor_count) if (mask >> bit) & 1]
        designs[mask] = np.column_stack([np.ones(year_count), x[:, in_model]])
    return designs


def _sum_of_squares(values: np.ndarray) -> np.ndarray:
    """Sum the squares down each column, without making an array of them."""
    return np.einsum("tc,tc->c", values, values)


class _Fit(NamedTuple):
    """The least-squares fit of one model at every cell."""

    design: np.ndarray  # (year, coefficient)
    basis: np.ndarray  # (year, coefficient), the Q of the design's QR decomposition
    projection: np.ndarray  # (coefficient, cell), of y on that basis
    sse: np.ndarray  # (cell,)


def _fit(design: np.ndarray, y: np.ndarray, total_squares: np.ndarray) -> _Fit:
    basis = np.linalg.qr(design).Q
    projection = basis.T @ y
    return _Fit(design, basis, projection, sse=total_squares - _sum_of_squares(projection))


def numpy_select(x: np.ndarray, y: np.ndarray, methods: tuple[str, ...]) -> np.ndarray:
    """Select with one QR decomposition for each subset, applied to all cells at once. Returns masks (method, cell)."""
    year_count, cell_count = y.shape
    designs = subsets(x)
    total_squares = _sum_of_squares(y)
    lowest = np.full((len(methods), cell_count), np.inf)
    chosen = np.zeros((len(methods), cell_count), np.int32)
    if "cp" in methods:
        full_design = designs[max(designs)]
        full_variance = _fit(full_design, y, total_squares).sse / (year_count - full_design.shape[1])

    for mask, design in designs.items():
        fit = _fit(design, y, total_squares)
        if mask == 0:
            climatology_sse = fit.sse
            p_value = None
        elif "ftest" in methods:
            p_value = _f_test(fit, climatology_sse)
        for row, method in enumerate(methods):
            if method.startswith("ftest"):
                level = ALPHA if method == "ftest" else ALPHA / (len(designs) - 1)
                # Climatology scores the level itself, so only a significant model beats it.
                criterion = np.full_like(fit.sse, level) if p_value is None else p_value
            elif method == "cp":
                criterion = fit.sse / full_variance + 2 * design.shape[1]
            elif method == "loo":
                criterion = _leave_one_out_error(fit, y)
            elif method.startswith("split"):
                criterion = _split_error(design, y, method)
            else:
                criterion = _information_criterion(fit, method)
            np.copyto(chosen[row], mask, where=criterion < lowest[row])
            np.minimum(lowest[row], criterion, out=lowest[row])
    return chosen


def _f_test(fit: _Fit, climatology_sse: np.ndarray) -> np.ndarray:
    """Return the p-value of the model against climatology."""
    year_count, coefficient_count = fit.design.shape
    model_dof = coefficient_count - 1
    residual_dof = year_count - coefficient_count
    f_statistic = (climatology_sse - fit.sse) / model_dof / (fit.sse / residual_dof)
    return special.fdtrc(model_dof, residual_dof, f_statistic)


def _leave_one_out_error(fit: _Fit, y: np.ndarray) -> np.ndarray:
    """Sum the squares of residual / (1 - leverage). One array is reused, for speed."""
    errors = fit.basis @ fit.projection
    errors -= y
    errors *= errors
    leverage = (fit.basis * fit.basis).sum(axis=1)
    return (1 - leverage) ** -2 @ errors


def _split_error(design: np.ndarray, y: np.ndarray, method: str) -> np.ndarray:
    """Fit on one half of the years, and sum the squared errors on the other."""
    first_half = slice(None, len(y) // 2)
    second_half = slice(len(y) // 2, None)
    if method == "split_forward":
        train, test = first_half, second_half
    else:
        train, test = second_half, first_half
    coefficients = np.linalg.pinv(design[train]) @ y[train]
    errors = design[test] @ coefficients
    errors -= y[test]
    return _sum_of_squares(errors)


def _information_criterion(fit: _Fit, method: str) -> np.ndarray:
    """Return SSE exp(penalty / n), which orders models as n log(SSE) + penalty does, with no logarithm at each cell."""
    n, coefficient_count = fit.design.shape
    k = coefficient_count + 1  # the variance is a parameter too
    penalties = {"aic": 2 * k, "aicc": 2 * k * n / (n - k - 1), "bic": k * np.log(n)}
    return fit.sse * np.exp(penalties[method] / n)


class _StudentT(NamedTuple):
    """A forecast distribution at each cell."""

    mean: np.ndarray
    scale: np.ndarray
    dof: np.ndarray


def numpy_hindcast(x: np.ndarray, y: np.ndarray, methods: tuple[str, ...]) -> np.ndarray:
    """Leave one year out, select, refit, and give what gridsel.hindcast gives. Returns (output, year, cell)."""
    designs = subsets(x)
    folds = []
    for year, observed in enumerate(y):
        is_training = np.arange(len(y)) != year
        training = y[is_training]
        (chosen,) = numpy_select(x[is_training], training, methods)
        forecast = _predict(designs, chosen, training, is_training, year)
        outputs = _outlook(np.sort(training.T, axis=1), observed, forecast)
        folds.append([*outputs, chosen])
    return np.stack(folds, axis=1)


def _predict(
    designs: dict[int, np.ndarray], chosen: np.ndarray, training: np.ndarray, is_training: np.ndarray, year: int
) -> _StudentT:
    """Refit each cell's chosen model, and predict `year`. The cells that chose the same model are fitted together."""
    mean, scale, dof = np.empty((3, len(chosen)))
    cells_by_model = np.argsort(chosen, kind="stable")
    masks, group_starts = np.unique(chosen[cells_by_model], return_index=True)
    groups = np.split(cells_by_model, group_starts[1:])
    total_squares = _sum_of_squares(training)
    for mask, cells in zip(masks, groups, strict=True):
        design = designs[mask]
        basis, triangle = np.linalg.qr(design[is_training])
        projection = basis.T @ training.take(cells, axis=1)
        target_in_basis = np.linalg.solve(triangle.T, design[year])
        leverage = target_in_basis @ target_in_basis
        sse = total_squares[cells] - (projection * projection).sum(axis=0)
        residual_dof = len(training) - design.shape[1]
        mean[cells] = target_in_basis @ projection
        scale[cells] = np.sqrt(sse / residual_dof * (1 + leverage))
        dof[cells] = residual_dof
    return _StudentT(mean, scale, dof)


def _outlook(ordered: np.ndarray, observed: np.ndarray, forecast: _StudentT) -> list[np.ndarray]:
    """Carry a t distribution onto the sorted training values (cell, rank), as docs/methods.md has it.

    The outputs are in the order of the variables of gridsel.hindcast.
    """
    cell_count, n = ordered.shape
    climatology = ordered.mean(axis=1)
    climatology_scale = ordered.std(axis=1, ddof=1) * np.sqrt(1 + 1 / n)
    weight = np.minimum((forecast.scale / climatology_scale) ** 2, 1)

    thresholds = []
    chances_below = []
    for level in (1 / 3, 2 / 3):
        # The 1e-12 keeps a whole rank from being rounded down to the one before.
        rank, fraction = divmod(level * (n + 1) - 1 + 1e-12, 1)
        threshold = ordered[:, int(rank)] * (1 - fraction) + ordered[:, int(rank) + 1] * fraction
        t_threshold = climatology + climatology_scale * special.stdtrit(n - 1, level)
        cut = weight * t_threshold + (1 - weight) * threshold
        thresholds.append(threshold)
        chances_below.append(special.stdtr(forecast.dof, (cut - forecast.mean) / forecast.scale))
    below_low, below_high = chances_below
    probabilities = [below_low, below_high - below_low, 1 - below_high]

    t_scores = special.stdtrit(n - 1, np.arange(1, n + 1) / (n + 1))
    knots = (1 - weight[:, None]) * ordered
    knots += (weight * climatology_scale)[:, None] * t_scores
    knots += (weight * climatology)[:, None]
    quantiles = forecast.mean[:, None] + forecast.scale[:, None] * t_scores
    members = _interpolate(quantiles, knots, ordered)
    crps = _crps(members, observed)
    climatology_crps = _crps(ordered, observed)
    thirds = np.full(cell_count, 1 / 3)
    return [forecast.mean, *probabilities, climatology, *thresholds, thirds, thirds, observed, crps, climatology_crps]


def _interpolate(points: np.ndarray, knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Interpolate along each row of arrays (cell, rank). Beyond the outer knots, the slope is 1."""
    clipped = points.clip(knots[:, :1], knots[:, -1:])
    # One call interpolates at all cells, once each has a stretch of the axis to itself.
    offsets = np.arange(len(points))[:, None] * (np.ptp(knots) + 1)
    return np.interp(clipped + offsets, (knots + offsets).ravel(), values.ravel()) + points - clipped


def _crps(members: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Score sorted members (cell, rank): their mean error, less half the mean distance between two of them."""
    n = members.shape[1]
    mean_error = np.abs(members - observed[:, None]).mean(axis=1)
    rank_weights = (2 * np.arange(n) - n + 1) / n**2
    return mean_error - members @ rank_weights


def statsmodels_select(x: np.ndarray, y: np.ndarray, methods: tuple[str, ...]) -> np.ndarray:
    """Fit every model at every cell with OLS, and select by "aic" or "bic". Returns masks (1, cell)."""
    import statsmodels.api as sm

    (method,) = methods

    def criterion(series: np.ndarray, design: np.ndarray) -> float:
        return getattr(sm.OLS(series, design).fit(), method)

    return _select_cell_by_cell(x, y, criterion)


def statsmodels_poisson(x: np.ndarray, y: np.ndarray, methods: tuple[str, ...]) -> np.ndarray:
    """Fit every model at every cell as a Poisson GLM, and select by AIC. Returns masks (1, cell)."""
    import statsmodels.api as sm

    def aic(series: np.ndarray, design: np.ndarray) -> float:
        return float(sm.GLM(series, design, sm.families.Poisson()).fit().aic)

    return _select_cell_by_cell(x, y, aic)


def _select_cell_by_cell(
    x: np.ndarray, y: np.ndarray, criterion: Callable[[np.ndarray, np.ndarray], float]
) -> np.ndarray:
    designs = subsets(x)
    chosen = []
    for series in y.T:
        criteria = {mask: criterion(series, design) for mask, design in designs.items()}
        chosen.append(min(criteria, key=lambda mask: criteria[mask]))
    return np.array([chosen])


def r_select(package: str, x: np.ndarray, y: np.ndarray, methods: tuple[str, ...]) -> tuple[np.ndarray, float]:
    """Return masks (method, cell) from "leaps", "MuMIn" or "nlme", and the seconds that R gave the search."""
    script = Path(__file__).with_name("peers.R")
    with tempfile.TemporaryDirectory() as folder:
        # R reads a matrix column by column.
        x.T.tofile(Path(folder, "x"))
        y.T.tofile(Path(folder, "y"))
        subprocess.run(["Rscript", str(script), package, folder, str(len(x)), *methods], check=True)
        seconds, *masks = np.fromfile(Path(folder, "result"))
    masks_by_cell = np.reshape(masks, (-1, len(methods)))
    return masks_by_cell.T, float(seconds)
