"""The slow, obvious version of a forecast's distribution and of `pooled`, written from docs/methods.md.

It takes values without ties or gaps, and shares no code with gridsel.
"""

from itertools import product

import numpy as np
from scipy import optimize, stats


class Line:
    """From the scale of the fit to the training values `y`, for a forecast whose spread is `spread`."""

    def __init__(self, y, spread):
        n = len(y)
        self.values = np.sort(y)
        self.levels = np.arange(1, n + 1) / (n + 1)
        self.baseline = stats.t(n - 1, y.mean(), y.std(ddof=1) * np.sqrt(1 + 1 / n))
        self.weight = min(spread**2 / (y.var(ddof=1) * (1 + 1 / n)), 1)
        self.knots = self.knot(self.levels, self.values)

    def knot(self, level, value):
        return self.weight * self.baseline.ppf(level) + (1 - self.weight) * value

    def to_values(self, points):
        return np.interp(points, self.knots, self.values) + points - np.clip(points, self.knots[0], self.knots[-1])

    def to_fit(self, value):
        return np.interp(value, self.values, self.knots) + value - np.clip(value, self.values[0], self.values[-1])


class Forecast:
    """A mixture of t distributions, carried onto the training values `y`."""

    def __init__(self, y, weights, dofs, locations, scales):
        self.weights = np.divide(weights, np.sum(weights))
        self.components = stats.t(dofs, locations, scales)
        self.mean = self.weights @ locations
        self.line = Line(y, np.sqrt(self.weights @ (np.square(scales) + np.square(locations - self.mean))))
        self.terciles = np.quantile(y, [1 / 3, 2 / 3], method="weibull")

    def cdf(self, point):
        return self.weights @ self.components.cdf(point)

    def above(self, value):
        return 1 - self.cdf(self.line.to_fit(value))

    def quantile(self, level):
        return optimize.brentq(lambda value: self.above(value) - (1 - level), -100, 100)

    def chances(self):
        low = self.cdf(self.line.knot(1 / 3, self.terciles[0]))
        high = self.cdf(self.line.knot(2 / 3, self.terciles[1]))
        return low, high - low, 1 - high


class Average:
    """All subsets of `x` (year, predictor) for one series, under the g-prior. x has one more year than y."""

    def __init__(self, x, y, inclusion, g):
        n = len(y)
        anomalies = x - x[:n].mean(axis=0)
        total = np.sum((y - y.mean()) ** 2)
        self.holds = np.array(list(product([False, True], repeat=x.shape[1])))
        weights, self.explained, self.fits, self.scales = [], [], [], []
        for holds in self.holds:
            p, own = holds.sum(), anomalies[:, holds]
            inverse = np.linalg.inv(own[:n].T @ own[:n])
            fit = own @ inverse @ own[:n].T @ y
            r2 = np.sum(fit[:n] ** 2) / total
            p_times_f = r2 / (1 - r2) * (n - 1 - p)
            shrinkage = 1 - (3 + p) / (3 * (1 + g) + p_times_f)
            odds = np.prod((inclusion / (1 - inclusion))[holds])
            weights.append(odds * (1 + g) ** (-p / 2) * (1 - r2 * g / (1 + g)) ** (-(n - 1) / 2))
            variance = total * (1 - shrinkage * r2) / (n - 1)
            self.explained.append(p_times_f)
            self.fits.append(shrinkage * fit)
            self.scales.append(np.sqrt(variance * (1 + 1 / n + shrinkage * own[n] @ inverse @ own[n])))
        self.weights = np.divide(weights, np.sum(weights))


def learnt_prior(predictors_at, series, area):
    """The probabilities of inclusion and g, by five steps of EM over the series (year, cell)."""
    n, cells = series.shape
    area = area / area.sum()
    inclusion, g = np.full(predictors_at(0).shape[1], 0.2), 4.0
    mean_square = area @ np.corrcoef(series.T) ** 2 @ area
    independent = 1 / max((mean_square * (n - 1) - 1) / (n - 2), area @ area)
    for _ in range(5):
        averages = [Average(predictors_at(cell), series[:, cell], inclusion, g) for cell in range(cells)]
        use = area @ [average.weights @ average.holds for average in averages]
        explained = area @ [average.weights @ average.explained for average in averages]
        inclusion = np.clip((independent * use + 0.2) / (independent + 1), 0.02, 0.98)
        g = np.clip((independent * explained + 5) / (independent * use.sum() + 1) - 1, 1, 1e4)
    return inclusion, g


def node_weights(lat, area, share):
    """The weights (cell, node) of one band, for cells along a meridian that begin with the southernmost."""
    points = np.column_stack([np.cos(np.deg2rad(lat)), np.sin(np.deg2rad(lat))])
    length = share * np.sqrt(6 * area @ np.sum((points - area @ points) ** 2, axis=1))
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    nodes = [0]
    while distances[:, nodes].min(axis=1).max() > length:
        nodes.append(distances[:, nodes].min(axis=1).argmax())
    bell = np.exp(-(distances[:, nodes] ** 2) / (2 * length**2))
    thirteenth = np.sort(bell)[:, [-13]] if len(nodes) > 12 else 0
    weights = (bell - thirteenth).clip(0)
    return weights / weights.sum(axis=1, keepdims=True)


def pooled(columns, y, lat):
    """A `Forecast` for each cell of y (year, cell). Each predictor is (year + 1,) or (year + 1, cell)."""
    n, cells = y.shape
    edges = np.convolve(np.pad(lat, 1, "reflect", reflect_type="odd"), [0.5, 0.5], "valid")
    area = np.diff(np.sin(np.deg2rad(edges)))
    area = area / area.sum()

    def standardised(values):
        return (values - values[:n].mean(axis=0)) / values[:n].std(axis=0)

    def predictors_at(cell):
        return np.column_stack([column if column.ndim == 1 else column[:, cell] for column in columns])

    of_map = np.column_stack([column if column.ndim == 1 else standardised(column) @ area for column in columns])
    map_mean = standardised(y) @ area
    map_average = Average(of_map, map_mean, np.full(len(columns), 0.2), 4.0)
    common = (map_average.weights @ map_average.fits)[:, None]
    finer = standardised(y) - map_mean[:, None]
    for share in (0.18, 0.04):
        weights = node_weights(lat, area, share)
        band = (finer * area) @ weights / (area @ weights)
        finer = finer - band @ weights.T
        prior = learnt_prior(lambda node: of_map, band, area @ weights)
        fits = []
        for series in band.T:
            average = Average(of_map, series, *prior)
            slopes = np.linalg.lstsq(of_map - of_map[:n].mean(axis=0), average.weights @ average.fits)[0]
            fits.append((of_map - of_map[:n].mean(axis=0)) @ (slopes * (average.weights @ average.holds)))
        common = common + np.transpose(fits) @ weights.T
    common = common * y.std(axis=0)
    rest = y - common[:n]
    inclusion, g = learnt_prior(predictors_at, rest, area)

    forecasts = []
    for cell in range(cells):
        average = Average(predictors_at(cell), rest[:, cell], inclusion, g)
        locations = rest[:, cell].mean() + common[n, cell] + np.array(average.fits)[:, n]
        forecasts.append(Forecast(y[:, cell], average.weights, n - 1, locations, average.scales))
    return forecasts


def _anomalies(values, rows):
    return values - values[rows].mean(axis=0)


def _independent(series):
    n, cells = series.shape
    squares = np.atleast_2d(np.corrcoef(series.T)) ** 2
    return 1 / max((squares.mean() * (n - 1) - 1) / (n - 2), 1 / cells)


def by_patterns(fields, y):
    """The pooled mean from the patterns of some fields (row, point), for cells without positions, in primal form."""
    n = len(y)
    training = np.arange(n)
    scaled = []
    for field in fields:
        anomalies = _anomalies(field, training) / np.sqrt(field[:n].std(axis=0))
        scaled.append(anomalies / np.linalg.norm(anomalies[:n]))

    def features(matrix, power, share):
        _, lengths, patterns = np.linalg.svd(matrix[:n], full_matrices=False)
        weights = lengths[:12] ** (2 * power)
        return matrix @ patterns[:12].T / lengths[:12] * np.sqrt(n * share * weights / weights.sum())

    x = np.hstack([features(np.hstack(scaled), 1, 0.5), *(features(one, 0.5, 0.5 / len(fields)) for one in scaled)])
    standard = _anomalies(y, training) / y.std(axis=0)
    map_mean = standard.mean(axis=1, keepdims=True)
    contrasts = np.linalg.svd(np.eye(n) - 1 / n)[0][:, :-1]
    roots = (np.arange(30) + 0.5) / 30
    forecast = 0
    for band in (map_mean, standard - map_mean):
        logs, predictions = [], []
        for share in roots**2:
            covariance = contrasts.T @ (share * x[:n] @ x[:n].T + (1 - share) * np.eye(n)) @ contrasts
            turned = contrasts.T @ band
            scale = np.mean(turned * np.linalg.solve(covariance, turned))
            logs.append(-_independent(band) / 2 * (np.linalg.slogdet(covariance)[1] + (n - 1) * np.log(scale)))
            ridge = x[:n].T @ x[:n] + (1 - share) / share * np.eye(x.shape[1])
            predictions.append(x[n] @ np.linalg.solve(ridge, x[:n].T @ band))
        posterior = np.exp(logs - np.max(logs)) * roots * (1 - roots**2)
        forecast = forecast + posterior @ predictions / posterior.sum()
    return y.mean(axis=0) + y.std(axis=0) * forecast


def by_cca(x, y):
    """The mean by CCA of one field (row, point), with its modes chosen in windows of five years."""
    n = len(y)
    x = _anomalies(x, np.arange(n)) / x[:n].std(axis=0)
    z = _anomalies(y, np.arange(n)) / y.std(axis=0)

    def predicted(training, rows, x_modes, y_modes, cca_modes):
        own_x, own_z = _anomalies(x, training), _anomalies(z, training)[training]
        x_scores, x_lengths, x_patterns = np.linalg.svd(own_x[training], full_matrices=False)
        y_scores, y_lengths, y_patterns = np.linalg.svd(own_z, full_matrices=False)
        left, correlations, right = np.linalg.svd(x_scores[:, :x_modes].T @ y_scores[:, :y_modes])
        canonical = own_x[rows] @ x_patterns[:x_modes].T / x_lengths[:x_modes] @ left[:, :cca_modes]
        return canonical * correlations[:cca_modes] @ right[:cca_modes] * y_lengths[:y_modes] @ y_patterns[:y_modes]

    def goodness(modes):
        windows = np.array_split(np.arange(n), n // 5)
        trial = np.vstack([predicted(np.setdiff1d(np.arange(n), rows), rows, *modes) for rows in windows])
        return round(np.mean([stats.kendalltau(a, b).statistic for a, b in zip(trial.T, z.T, strict=True)]), 9)

    choices = [(a, b, c) for a in range(1, 9) for b in range(1, 7) for c in range(1, min(a, b, 3) + 1)]
    return y.mean(axis=0) + y.std(axis=0) * predicted(np.arange(n), [n], *max(choices, key=goodness))[0]
