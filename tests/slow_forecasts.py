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


def pooled(columns, y, area):
    """A `Forecast` for each cell of y (year, cell). Each predictor is (year + 1,) or (year + 1, cell)."""
    n, cells = y.shape
    area = area / area.sum()

    def standardised(values):
        return (values - values[:n].mean(axis=0)) / values[:n].std(axis=0)

    def predictors_at(cell):
        return np.column_stack([column if column.ndim == 1 else column[:, cell] for column in columns])

    inclusion, g = np.full(len(columns), 0.2), 4.0
    of_map = np.column_stack([column if column.ndim == 1 else standardised(column) @ area for column in columns])
    map_average = Average(of_map, standardised(y) @ area, inclusion, g)
    common = (map_average.weights @ map_average.fits)[:, None] * y.std(axis=0)
    rest = y - common[:n]

    mean_square = area @ np.corrcoef(rest.T) ** 2 @ area
    independent = 1 / max((mean_square * (n - 1) - 1) / (n - 2), area @ area)
    for _ in range(5):
        averages = [Average(predictors_at(cell), rest[:, cell], inclusion, g) for cell in range(cells)]
        use = area @ [average.weights @ average.holds for average in averages]
        explained = area @ [average.weights @ average.explained for average in averages]
        inclusion = np.clip((independent * use + 0.2) / (independent + 1), 0.02, 0.98)
        g = np.clip((independent * explained + 5) / (independent * use.sum() + 1) - 1, 1, 1e4)

    forecasts = []
    for cell in range(cells):
        average = Average(predictors_at(cell), rest[:, cell], inclusion, g)
        locations = rest[:, cell].mean() + common[n, cell] + np.array(average.fits)[:, n]
        forecasts.append(Forecast(y[:, cell], average.weights, n - 1, locations, average.scales))
    return forecasts
