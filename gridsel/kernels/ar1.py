"""Exact maximum likelihood for regressions whose errors follow an AR(1) process, e(t) = phi e(t - 1) + a shock.

Take two successive years of a cell's record, d years apart, and let r = phi^d. For any series z, the part
(z - r z_before) / sqrt(1 - r²) is independent of all before it. With w = (1 - r) / (1 + r), the squares of those parts
sum to

    (z_first² + z_last²) / 2 + sum over the pairs of (w (z + z_before)² + (z - z_before)² / w) / 4,

and their cross products likewise. So the years are read once, into two matrices for each lag d, and these serve every
model and every phi. No term is subtracted, which keeps the digits as phi nears 1.

For one phi, least squares on those products gives the error sum. Then -2 ln L = n ln(2 pi SSE / n) + n + ln D, where D
is the product of 1 - r² over the pairs. A grid of phi shows each dip of that, and the secant method finds its bottom.
"""

import math
from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel, step
from gridsel.kernels.lanes import WIDTH, at_least, bits_less, get, if_less, lane_array, put
from gridsel.kernels.loading import load_block_predictand, load_block_predictor
from gridsel.kernels.sample import Blocks, Group
from gridsel.kernels.tolerances import COLLINEAR_IN_SUMS, EXACT_IN_SUMS

# Evenly spaced in atanh(phi), in which the likelihood varies about as fast everywhere. The ends only bound the search.
_GRID = np.array([-1 + 1e-9, *np.tanh(np.linspace(-2.4, 2.4, 17)), 1 - 1e-9])
_MIDDLE = len(_GRID) // 2
# The search ends when no lane's atanh(phi) would move by more than this, or after this many steps.
_TOLERANCE = 1e-8
_MOST_STEPS = 80


class Ar1Fits(NamedTuple):
    """Each ends in the axes (model, cell), for a predictand of zero mean and unit sum of squares. NaN without a fit."""

    deviance: np.ndarray  # n ln SSE + ln D
    sse: np.ndarray
    phi: np.ndarray
    # The rest are empty, unless they are wanted. Variances are for errors of variance 1.
    slopes: np.ndarray  # (column, ...)
    slope_variances: np.ndarray
    values: np.ndarray  # (point, ...): the fit at each point
    value_variances: np.ndarray


class _Series(NamedTuple):
    """One block's series: the columns, the constant, and last the predictand."""

    rows: np.ndarray
    present: np.ndarray  # (row, lane)
    z: np.ndarray  # (series, row, lane): centred, and of unit length
    scale: np.ndarray  # (series, lane)
    before: np.ndarray  # (series, lane): its latest value so far
    pair: np.ndarray  # (2, series, lane): its sum with that, and its difference


class _Moments(NamedTuple):
    """One block's cross products. Only the lower triangles are filled."""

    lags: np.ndarray  # (lag,): the distances between successive years that occur in the group
    pairs: np.ndarray  # (lag, lane): how many there are of each
    ends: np.ndarray  # (series, series, lane)
    sums: np.ndarray  # (lag, series, series, lane)
    differences: np.ndarray
    root_d: np.ndarray  # (grid point, lane): D^(1/n)


class _Model(NamedTuple):
    """The model of each lane, among the series that any of them holds."""

    members: np.ndarray  # (place,): those series
    holds: np.ndarray  # (place, lane): 1 or 0
    factor: np.ndarray  # (place, place, lane): L of L diag(pivots) L', and the pivots on its diagonal
    inverse_pivots: np.ndarray  # (place, lane), and 0 where the model lacks the series
    combination: np.ndarray  # (place, lane)
    weights: np.ndarray  # (lag, lane): w
    misfit: np.ndarray  # (grid point, lane): SSE D^(1/n), which rises with -2 ln L
    lanes: np.ndarray  # (4, lane), for what has to be done one lane at a time


def fit_ar1(group: Group, years: np.ndarray, masks: np.ndarray, points: np.ndarray | None = None) -> Ar1Fits:
    """Fit the models `masks`, which are (model, 1) if the cells share them, and otherwise (model, cell).

    `points` (point, column + 1, cell) asks for the slopes too, and for the fit at some combinations of the columns'
    anomalies and of the constant.
    """
    block_count, rows, _ = group.blocks.y.shape
    columns = len(group.blocks.slot)
    count = columns + 2
    series = _Series(
        np.arange(len(years)),
        lane_array(rows),
        lane_array(count, rows),
        lane_array(count),
        lane_array(count),
        lane_array(2, count),
    )
    lags = _lags(group, years)
    sums, differences = lane_array(2, len(lags), count, count)
    moments = _Moments(lags, lane_array(len(lags)), lane_array(count, count), sums, differences, lane_array(len(_GRID)))
    holds, inverse_pivots, combination = lane_array(3, count)
    model = _Model(
        members=np.zeros(count, np.int64),
        holds=holds,
        factor=lane_array(count, count),
        inverse_pivots=inverse_pivots,
        combination=combination,
        weights=lane_array(len(lags)),
        misfit=lane_array(len(_GRID)),
        lanes=lane_array(4),
    )
    if points is None:
        points = np.zeros((0, columns + 1, 1))
    padded_cells = np.minimum(np.arange(block_count * WIDTH), points.shape[2] - 1)
    points_by_block = points.take(padded_cells, axis=2).reshape(len(points), columns + 1, block_count, WIDTH)
    shape = (len(masks), block_count)
    fits = Ar1Fits(
        *lane_array(3, *shape),
        *lane_array(2, columns if len(points) else 0, *shape),
        *lane_array(2, len(points), *shape),
    )
    masks = np.ascontiguousarray(masks, np.int64)
    _fit(group.blocks, years.astype(float), masks, _GRID, points_by_block, series, moments, model, fits)
    return Ar1Fits(*(values.reshape(*values.shape[:-2], block_count * WIDTH)[..., : len(group.n)] for values in fits))


def lags_before(is_present: np.ndarray, years: np.ndarray) -> np.ndarray:
    """For each (year, ...), how long before it the last value was. Without one, that is infinite."""
    years = np.expand_dims(years, tuple(range(1, is_present.ndim)))
    latest = np.maximum.accumulate(np.where(is_present, years, -np.inf))
    return years - np.concatenate([np.full_like(latest[:1], -np.inf), latest[:-1]])


def _lags(group: Group, years: np.ndarray) -> np.ndarray:
    if (group.n == len(years)).all():
        return np.unique(np.diff(years)).astype(np.int64)
    is_present = np.isfinite(group.blocks.y[:, : len(years)]).transpose(1, 0, 2)
    lags = lags_before(is_present, years)[is_present]
    return np.flatnonzero(np.bincount(lags[np.isfinite(lags)].astype(np.int64)))


@step
def _power(base: float, exponent: int) -> float:
    """base^exponent for lanes, by squaring."""
    power = 1.0
    while exponent:
        if exponent & 1:
            power *= base
        base *= base
        exponent >>= 1
    return power


@step
def _load(blocks: Blocks, b: int, series: _Series) -> float:
    """Fill the series of block b. Returns each lane's count of years."""
    z = series.z
    constant = len(z) - 2
    n = load_block_predictand(blocks, b, series.rows, blocks.years, series.present, z[constant + 1])
    for j in range(constant):
        put(load_block_predictor(blocks, b, j, series.rows, blocks.years, series.present, n, z), series.scale, j)
    put(1.0, series.scale, constant)
    for t in range(blocks.years):
        put(get(series.present, t), z, constant, t)
    return n


@step
def _add_products(weight: float, values: np.ndarray, products: np.ndarray) -> None:
    for j in range(len(values)):
        weighted = weight * get(values, j)
        for i in range(j + 1):
            put(get(products, j, i) + weighted * get(values, i), products, j, i)


@step
def _gather_moments(years: np.ndarray, series: _Series, moments: _Moments) -> None:
    count = len(series.z)
    for j in range(count):
        put(0.0, series.before, j)
        for i in range(j + 1):
            put(0.0, moments.ends, j, i)
            for lag in range(len(moments.lags)):
                put(0.0, moments.sums, lag, j, i)
                put(0.0, moments.differences, lag, j, i)
    for lag in range(len(moments.lags)):
        put(0.0, moments.pairs, lag)

    last_year = -np.inf
    for t in range(len(years)):
        present = get(series.present, t)
        for j in range(count):
            value = get(series.z, j, t)
            before = get(series.before, j)
            put(value + before, series.pair, 0, j)
            put(value - before, series.pair, 1, j)
            put(if_less(0.0, present, value, before), series.before, j)
        is_first = if_less(last_year, years[0], present, 0.0)
        if bits_less(0.0, is_first):
            _add_products(0.5 * is_first, series.before, moments.ends)
        for lag in range(len(moments.lags)):
            mismatch = years[t] - last_year - moments.lags[lag]
            has_lag = if_less(mismatch * mismatch, 0.5, present, 0.0)
            if bits_less(0.0, has_lag):
                put(get(moments.pairs, lag) + has_lag, moments.pairs, lag)
                _add_products(0.25 * has_lag, series.pair[0], moments.sums[lag])
                _add_products(0.25 * has_lag, series.pair[1], moments.differences[lag])
        last_year = if_less(0.0, present, years[t], last_year)
    _add_products(0.5, series.before, moments.ends)


@step
def _log_d(moments: _Moments, lane: int, phi: float) -> float:
    total = 0.0
    for lag in range(len(moments.lags)):
        if moments.pairs[lag, lane] > 0.0:
            r = _power(phi, moments.lags[lag])
            total += moments.pairs[lag, lane] * math.log((1.0 - r) * (1.0 + r))
    return total


@step
def _fill_root_d(moments: _Moments, grid: np.ndarray, counts: np.ndarray) -> None:
    """A lane whose gaps are like its neighbour's takes its values."""
    for lane in range(WIDTH):
        is_like_last = lane > 0
        for lag in range(len(moments.lags)):
            is_like_last = is_like_last and moments.pairs[lag, lane] == moments.pairs[lag, lane - 1]
        for point in range(len(grid)):
            if is_like_last:
                moments.root_d[point, lane] = moments.root_d[point, lane - 1]
            else:
                moments.root_d[point, lane] = math.exp(_log_d(moments, lane, grid[point]) / counts[lane])


@step
def _load_model(masks: np.ndarray, first_cell: int, model: _Model) -> int:
    """Fill `members` and `holds` from one model's masks (cell,), or its one mask. Returns the count of members."""
    constant = len(model.members) - 2
    count = 0
    for j in range(constant + 2):
        if j >= constant:
            put(1.0, model.holds, count)
        elif len(masks) == 1:
            put(float(masks[0] >> j & 1), model.holds, count)
        else:
            for lane in range(WIDTH):
                model.holds[count, lane] = max(masks[min(first_cell + lane, len(masks) - 1)], 0) >> j & 1
        if bits_less(0.0, get(model.holds, count)):
            model.members[count] = j
            count += 1
    return count


@step
def _factorise(moments: _Moments, phi: float, count: int, model: _Model) -> float:
    """Factor the members' cross products under `phi`. The last pivot is the error sum, which is returned."""
    factor = model.factor
    for j in range(count):
        for i in range(j + 1):
            put(get(moments.ends, model.members[j], model.members[i]), factor, j, i)
    for lag in range(len(moments.lags)):
        r = _power(phi, moments.lags[lag])
        weight = (1.0 - r) / (1.0 + r)
        inverse_weight = 1.0 / weight
        put(weight, model.weights, lag)
        for j in range(count):
            for i in range(j + 1):
                of_sums = weight * get(moments.sums, lag, model.members[j], model.members[i])
                of_differences = inverse_weight * get(moments.differences, lag, model.members[j], model.members[i])
                put(get(factor, j, i) + of_sums + of_differences, factor, j, i)

    for k in range(count - 1):
        inverse_pivot = if_less(0.0, get(model.holds, k), 1.0 / get(factor, k, k), 0.0)
        put(inverse_pivot, model.inverse_pivots, k)
        for j in range(count - 1, k, -1):
            slope = get(factor, j, k) * inverse_pivot
            for i in range(k + 1, j + 1):
                put(get(factor, j, i) - slope * get(factor, i, k), factor, j, i)
            put(slope, factor, j, k)
    return get(factor, count - 1, count - 1)


@step
def _solve(count: int, model: _Model) -> None:
    """Put into `combination` the weights that make the residual of the members: minus the coefficients, and then 1."""
    put(1.0, model.combination, count - 1)
    for k in range(count - 2, -1, -1):
        total = 0.0
        for j in range(k + 1, count):
            total -= get(model.factor, j, k) * get(model.combination, j)
        put(total, model.combination, k)


@step
def _of_residual(products: np.ndarray, count: int, model: _Model) -> float:
    """The residual's own entry, from those of the series: c' P c."""
    total = 0.0
    for j in range(count):
        row = 0.5 * get(products, model.members[j], model.members[j]) * get(model.combination, j)
        for i in range(j):
            row += get(products, model.members[j], model.members[i]) * get(model.combination, i)
        total += 2.0 * row * get(model.combination, j)
    return total


@step
def _gradient(moments: _Moments, phi: float, n: float, sse: float, count: int, model: _Model) -> float:
    """The slope of -ln L in atanh(phi), once the model is factored. At their optimum, the coefficients add nothing.

    ln w falls at the rate 2 k, where k = d phi^(d - 1) (1 - phi²) / (1 - r²), and ln(1 - r²) at the rate 2 r k.
    """
    _solve(count, model)
    gradient = 0.0
    for lag in range(len(moments.lags)):
        d = moments.lags[lag]
        lower_power = _power(phi, d - 1)
        r = lower_power * phi
        k = d * lower_power * (1.0 - phi) * (1.0 + phi) / ((1.0 - r) * (1.0 + r))
        weight = get(model.weights, lag)
        of_differences = _of_residual(moments.differences[lag], count, model) / weight
        of_sums = _of_residual(moments.sums[lag], count, model) * weight
        gradient += k * (n * (of_differences - of_sums) / sse - get(moments.pairs, lag) * r)
    return gradient


@step
def _descend(
    moments: _Moments, low: float, phi: float, high: float, n: float, count: int, model: _Model
) -> tuple[float, float]:
    """From `phi` to where the gradient is zero between `low` and `high`. Returns that phi, and its error sum."""
    sse = 0.0
    last_phi = 0.0
    last_gradient = 0.0
    for turn in range(_MOST_STEPS):
        sse = _factorise(moments, phi, count, model)
        gradient = _gradient(moments, phi, n, sse, count, model)
        # A lane that has no dip to descend has no room, and stays where it is.
        low = if_less(gradient, 0.0, phi, low)
        high = if_less(gradient, 0.0, high, phi)
        # At first, the curvature is taken to be its expected value, n.
        curvature = n if turn == 0 else (gradient - last_gradient) / (phi - last_phi)
        aim = phi - gradient / curvature
        middle = 0.5 * (low + high)
        aim = if_less(aim, high, if_less(low, aim, aim, middle), middle)
        tolerance = _TOLERANCE * (1.0 - phi * phi)
        # The first test stops a lane at its root, where rounding may put the secant's aim just out of bounds.
        move = if_less(gradient * gradient, tolerance * tolerance * n * n, 0.0, aim - phi)
        move = if_less(tolerance * tolerance, move * move, move, 0.0)
        if not bits_less(0.0, move * move) or turn == _MOST_STEPS - 1:
            break
        last_phi = phi
        last_gradient = gradient
        phi += move
        # A lane that has arrived closes its bounds, so that it stays while the others go on.
        low = if_less(0.0, move * move, low, phi)
        high = if_less(0.0, move * move, high, phi)
    return phi, sse


@step
def _scan(moments: _Moments, grid: np.ndarray, n: float, count: int, model: _Model) -> tuple[float, float]:
    """Fill `misfit`. Returns the error sum of least squares, and 1 where the model has full rank and years to spare."""
    ordinary_sse = 0.0
    is_sound = 1.0
    put(np.inf, model.misfit, 0)
    put(np.inf, model.misfit, len(grid) - 1)
    for point in range(1, len(grid) - 1):
        sse = _factorise(moments, grid[point], count, model)
        put(sse * get(moments.root_d, point), model.misfit, point)
        if point == _MIDDLE:
            ordinary_sse = sse
            # phi takes one degree of freedom, and the variance needs another.
            spare_years = n - 1.0
            for k in range(count - 1):
                pivot = if_less(0.0, get(model.holds, k), get(model.factor, k, k), 1.0)
                is_sound = if_less(COLLINEAR_IN_SUMS, pivot, is_sound, 0.0)
                spare_years -= get(model.holds, k)
            is_sound = if_less(0.0, spare_years, is_sound, 0.0)
    return ordinary_sse, is_sound


@step
def _maximise(moments: _Moments, grid: np.ndarray, n: float, count: int, model: _Model) -> tuple[float, float, float]:
    """The deviance, the error sum and phi at the deepest dip. An exact fit has no errors, and is given phi = 0."""
    ordinary_sse, is_sound = _scan(moments, grid, n, count, model)
    can_descend = if_less(EXACT_IN_SUMS, ordinary_sse, is_sound, 0.0)
    best_deviance = if_less(0.0, can_descend, np.inf, n * math.log(EXACT_IN_SUMS))
    best_sse = EXACT_IN_SUMS
    best_phi = 0.0
    # Each lane takes its dips from the highest phi down. The ones from this up have been done.
    done = if_less(0.0, can_descend, 1.0, -1.0)
    while True:
        low = 0.0
        start = 0.0
        high = 0.0
        for point in range(1, len(grid) - 1):
            misfit = get(model.misfit, point)
            is_dip = if_less(get(model.misfit, point + 1), misfit, 0.0, if_less(grid[point], done, 1.0, 0.0))
            is_dip = if_less(misfit, get(model.misfit, point - 1), is_dip, 0.0)
            low = if_less(0.0, is_dip, grid[point - 1], low)
            start = if_less(0.0, is_dip, grid[point], start)
            high = if_less(0.0, is_dip, grid[point + 1], high)
        if not bits_less(low, high):
            break
        done = if_less(low, high, start, -1.0)
        phi, sse = _descend(moments, low, start, high, n, count, model)

        # Lanes have no logarithm.
        sse = at_least(sse, EXACT_IN_SUMS)
        put(phi, model.lanes, 0)
        put(sse, model.lanes, 1)
        put(n, model.lanes, 2)
        for lane in range(WIDTH):
            log_d = _log_d(moments, lane, model.lanes[0, lane])
            model.lanes[3, lane] = model.lanes[2, lane] * math.log(model.lanes[1, lane]) + log_d
        deviance = if_less(low, high, get(model.lanes, 3), np.inf)
        best_phi = if_less(deviance, best_deviance, phi, best_phi)
        best_sse = if_less(deviance, best_deviance, sse, best_sse)
        best_deviance = if_less(deviance, best_deviance, deviance, best_deviance)
    if_unsound = if_less(0.0, is_sound, 0.0, np.nan)
    return best_deviance + if_unsound, best_sse + if_unsound, best_phi + if_unsound


@step
def _estimate(count: int, model: _Model) -> tuple[float, float]:
    """The estimate of the `combination` c of the coefficients, and its variance. The combination is used up.

    With u = L⁻¹c, the variance is the sum of u² over the pivots, and the estimate is u times the predictand's row of L.
    """
    estimate = 0.0
    variance = 0.0
    for j in range(count - 1):
        u = if_less(0.0, get(model.holds, j), get(model.combination, j), 0.0)
        for i in range(j):
            u -= get(model.factor, j, i) * get(model.combination, i)
        put(u, model.combination, j)
        estimate += u * get(model.factor, count - 1, j)
        variance += u * u * get(model.inverse_pivots, j)
    return estimate, variance


@step
def _report(points: np.ndarray, series: _Series, count: int, model: _Model, row: int, b: int, fits: Ar1Fits) -> None:
    """Fill the slopes and the values of one model at block b, once it is factored."""
    for j in range(len(fits.slopes)):
        for k in range(count - 1):
            put(get(series.scale, j) if model.members[k] == j else 0.0, model.combination, k)
        slope, variance = _estimate(count, model)
        put(slope, fits.slopes, j, row, b)
        put(variance, fits.slope_variances, j, row, b)
    for point in range(len(points)):
        for k in range(count - 1):
            j = model.members[k]
            put(get(points, point, j, b) * get(series.scale, j), model.combination, k)
        value, variance = _estimate(count, model)
        put(value, fits.values, point, row, b)
        put(variance, fits.value_variances, point, row, b)


@kernel
def _fit(
    blocks: Blocks,
    years: np.ndarray,
    masks: np.ndarray,
    grid: np.ndarray,
    points: np.ndarray,
    series: _Series,
    moments: _Moments,
    model: _Model,
    fits: Ar1Fits,
) -> None:
    """Fill `fits`, whose last axes are (model, block, lane)."""
    for b in range(len(blocks.y)):
        n = _load(blocks, b, series)
        _gather_moments(years, series, moments)
        put(n, model.lanes, 0)
        _fill_root_d(moments, grid, model.lanes[0])
        for row in range(len(masks)):
            count = _load_model(masks[row], b * WIDTH, model)
            deviance, sse, phi = _maximise(moments, grid, n, count, model)
            put(deviance, fits.deviance, row, b)
            put(sse, fits.sse, row, b)
            put(phi, fits.phi, row, b)
            if len(points):
                _factorise(moments, phi, count, model)
                _report(points, series, count, model, row, b, fits)
