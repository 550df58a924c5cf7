"""Slow, obvious versions of a forecast's distribution, `pooled` and `cca`, from docs/methods.md and docs/pooled.md.

They take values without ties or gaps, and share no code with gridsel.
"""

from itertools import product
from typing import NamedTuple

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
    """Student's t, carried onto the training values `y`."""

    def __init__(self, y, dof, mean, scale):
        self.mean = mean
        self.cdf = stats.t(dof, mean, scale).cdf
        self.line = Line(y, scale)
        self.terciles = np.quantile(y, [1 / 3, 2 / 3], method="weibull")

    def above(self, value):
        return 1 - self.cdf(self.line.to_fit(value))

    def quantile(self, level):
        return optimize.brentq(lambda value: self.above(value) - (1 - level), -100, 100)

    def chances(self):
        low = self.cdf(self.line.knot(1 / 3, self.terciles[0]))
        high = self.cdf(self.line.knot(2 / 3, self.terciles[1]))
        return low, high - low, 1 - high


def _anomalies(values, rows=slice(-1)):
    return values - values[rows].mean(axis=0)


def _normalised(prior, log_likelihoods):
    weights = prior * np.exp(log_likelihoods - np.max(log_likelihoods))
    return weights / weights.sum()


# Bands. Arrays that have the target year hold it in their last row.


def _nodes_and_ties(points, length):
    """The nodes among some points, starting with the first, and the weights (point, node) that tie each to them."""
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    nodes = [0]
    while distances[:, nodes].min(axis=1).max() > length:
        nodes.append(distances[:, nodes].min(axis=1).argmax())
    bell = np.exp(-(distances[:, nodes] ** 2) / (2 * length**2))
    seventh = np.sort(bell)[:, [-7]] if len(nodes) > 6 else 0
    ties = (bell - seventh).clip(0)
    return points[nodes], ties / ties.sum(axis=1, keepdims=True)


class Band(NamedTuple):
    from_cells: np.ndarray  # (cell, series)
    to_cells: np.ndarray  # (series, cell)
    area: np.ndarray  # the share of the map that each series stands for


def bands_of(area, lat=None, lon=None):
    """The map's mean, its regions, their districts and the rest. The first cell must be the south-western one."""
    area = area / area.sum()
    identity = np.eye(len(area))
    bands = [Band(area[:, None], np.ones((1, len(area))), np.ones(1))]
    if lat is not None:
        lat, lon = np.deg2rad([lat, lon])
        points = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
        width = np.sqrt(6 * area @ np.sum((points - area @ points) ** 2, axis=1))
        districts, cell_ties = _nodes_and_ties(points, 0.04 * width)
        _, district_ties = _nodes_and_ties(districts, 0.18 * width)
        district_area = area @ cell_ties
        region_area = district_area @ district_ties
        to_districts = (identity - area[:, None]) @ (area[:, None] * cell_ties / district_area)
        to_regions = to_districts @ (district_area[:, None] * district_ties / region_area)
        bands.append(Band(to_regions, district_ties.T @ cell_ties.T, region_area))
        bands.append(Band(to_districts - to_regions @ district_ties.T, cell_ties.T, district_area))
    return [*bands, Band(identity - sum(band.from_cells @ band.to_cells for band in bands), identity, area)]


# Blocks

VARIANCES = np.r_[0, np.geomspace(0.003, 30, 17)]
MULTIPLES = {0.1: 0.45, 1: 0.43, 10: 0.08, 100: 0.04}


def _prior(useful, median):
    density = stats.norm.pdf(np.log(VARIANCES[1:]), np.log(median), 1.3)
    return np.r_[1 - useful, useful * density / density.sum()]


class Block(NamedTuple):
    products: np.ndarray  # F F'
    useful: float
    median: float


def _block(columns, useful, median):
    columns = _anomalies(columns)
    return Block(columns @ columns.T / columns[:-1].var(axis=0).sum(), useful, median)


def index(values, useful=0.3):
    return _block(values[:, None], useful, 0.05)


def factor(labels):
    return _block(1.0 * (labels[:, None] == np.unique(labels)), 0.3, 0.05)


def _persistence(years, memory, modes):
    correlations = np.exp(-abs(years[:, None] - years) / memory)
    if np.isin(years - years[-1], [1, 2]).any():
        is_later = years > years[-1]
        correlations *= is_later[:, None] == is_later
    vectors, variances, _ = np.linalg.svd(correlations)
    return (vectors * np.sqrt(variances))[:, :modes]


def trend(years, is_amount=False):
    slow = _block(_persistence(years, 10, 12), 0.3, 0.02 if is_amount else 0.05)
    return [index(years, 0.05 if is_amount else 0.3), slow]


def carried_over(years):
    return [_block(_persistence(years, memory, len(years)), 0.5, 0.3) for memory in (10, 1.5)]


def systems(fields):
    """One block from some fields (row, point), whose points have equal areas."""
    scaled = []
    for field in fields:
        anomalies = _anomalies(field) / np.sqrt(field[:-1].std(axis=0))
        scaled.append(anomalies / np.linalg.norm(anomalies[:-1]))

    def modes(matrix, power, share):
        _, lengths, patterns = np.linalg.svd(matrix[:-1], full_matrices=False)
        weights = lengths[:12] ** (2 * power)
        return matrix @ patterns[:12].T / lengths[:12] * np.sqrt(share * weights / weights.sum())

    columns = np.hstack([modes(np.hstack(scaled), 1, 0.5), *(modes(one, 0.5, 0.5 / len(fields)) for one in scaled)])
    # The target year counts only as far as it is a blend of the training years.
    return _block(columns @ np.linalg.pinv(columns[:-1], 1e-9) @ columns[:-1], 0.9, 0.3)


# One model


class Learnt:
    """What the series z (year, series) of one band make of the blocks. `of_mean` is the first band's, or None."""

    def __init__(self, blocks, z, area, of_mean):
        n = len(z)
        unit = z / np.linalg.norm(z, axis=0)
        s = unit * area @ unit.T
        mean_square = area @ (unit.T @ unit) ** 2 @ area
        self.independent = max(1, 1 / max((mean_square * (n - 1) - 1) / (n - 2), area @ area))
        self.variances, self.doubts = np.zeros((2, len(blocks)))
        self.chances = np.zeros((3, len(blocks)))  # that v > 0, before each sweep and after the last
        self.products = np.reshape([block.products for block in blocks], (-1, n + 1, n + 1))
        for sweep, j in product(range(2), range(len(blocks))):
            log_likelihoods, spent, noises, weights = [], [], [], []
            for variance in VARIANCES:
                self.variances[j] = variance
                c = self.covariance()
                own = variance * self.products[j]
                trace = np.trace(np.linalg.solve(c, s))
                log_likelihoods.append(-self.independent / 2 * (np.linalg.slogdet(c)[1] + (n - 1) * np.log(trace)))
                spent.append(np.trace(np.linalg.solve(c, own[:n, :n])))
                noises.append(trace / (n - 1))
                weights.append(np.linalg.solve(c, own[n, :n]))
            chance_in_mean = of_mean.chances[sweep, j] if of_mean else 0
            useless = (1 - blocks[j].useful) * (1 - chance_in_mean**2)
            posterior = _normalised(_prior(1 - useless, blocks[j].median), log_likelihoods)
            self.variances[j] = np.interp(posterior @ spent, spent, VARIANCES)
            self.chances[sweep + 1, j] = 1 - posterior[0]
            departures = weights - posterior @ weights
            self.doubts[j] = posterior @ np.diag(departures @ s @ departures.T) / (posterior @ noises)

    def signal(self, multiple):
        return multiple * np.tensordot(self.variances, self.products, 1)

    def covariance(self, multiple=1):
        signal = self.signal(multiple)[:-1, :-1]
        return np.eye(len(signal)) + signal

    def fit(self, z):
        """For one series, each block's part (block, row), and the variance of the forecast's mean."""
        n = len(z)
        log_likelihoods, parts, variances = [], [], []
        for multiple in MULTIPLES:
            c, signal = self.covariance(multiple), self.signal(multiple)
            weighted = np.linalg.solve(c, z)
            noise = z @ weighted / (n - 1)
            log_likelihoods.append(-(np.linalg.slogdet(c)[1] + (n - 1) * np.log(noise)) / 2)
            parts.append(multiple * self.variances[:, None] * (self.products[:, :, :n] @ weighted))
            of_slopes = signal[n, n] - signal[n, :n] @ np.linalg.solve(c, signal[n, :n])
            variances.append(noise * (of_slopes + self.doubts.sum()))
        posterior = _normalised(list(MULTIPLES.values()), log_likelihoods)
        forecasts = np.sum(parts, axis=1)[:, n]
        return np.tensordot(posterior, parts, 1), posterior @ (variances + (forecasts - posterior @ forecasts) ** 2)


def _local_slopes(learnt, z, x, area):
    """The posterior mean and variance of the slope of each series z on its own x. Both are (year, series)."""
    inverse = np.linalg.inv(learnt.covariance())
    information = np.diag(x.T @ inverse @ x)
    estimates = np.diag(x.T @ inverse @ z) / information
    errors = z - estimates * x
    variances = np.diag(errors.T @ inverse @ errors) / (len(z) - 2) / information

    # The band is worth only its independent series, so each counts as a fraction of one.
    counts = learnt.independent * area
    usual = dict(zip(VARIANCES, _prior(0.3, 0.05), strict=True))
    cases = []
    for tau2, of_beta in product(usual if len(area) > 1 else [0], usual):
        beta_variance = of_beta / (1 + of_beta * counts @ (1 / (variances + tau2)))
        beta = beta_variance * counts @ (estimates / (variances + tau2))
        log_likelihood = counts @ stats.norm.logpdf(estimates, beta, np.sqrt(variances + tau2))
        if of_beta:
            # By Bayes' rule, the evidence is the likelihood times the prior over the posterior, at any value of beta.
            log_likelihood += (np.log(beta_variance / of_beta) - beta**2 / of_beta) / 2
        cases.append([usual[tau2] * usual[of_beta], log_likelihood, tau2, beta, beta_variance])
    prior, log_likelihoods, tau2s, betas, beta_variances = np.transpose(cases)
    posterior = _normalised(prior, log_likelihoods)
    tau2, beta = posterior @ tau2s, posterior @ betas
    doubt = posterior @ (beta_variances + (betas - beta) ** 2)
    own = tau2 / (tau2 + variances)
    return own * estimates + (1 - own) * beta, own * variances + (1 - own) ** 2 * doubt


def _share_beyond(distances):
    return (1 - distances[:-1].max(axis=0) / distances[-1]).clip(0)


def pooled(blocks, y, bands, local=None):
    """A `Forecast` for each cell of y (year, cell), and the parts (part, cell) of the blocks and then of `local`."""
    n, cells = y.shape
    z = (y - y.mean(axis=0)) / y.std(axis=0)
    x = None if local is None else _anomalies(local) / local[:n].std(axis=0)
    parts = np.zeros((len(blocks) + 1, n + 1, cells))
    doubt = np.zeros(cells)
    of_mean = {}
    for band in bands:
        rest = series = z @ band.from_cells
        for turn in range(1 if x is None else 2):
            learnt = Learnt(blocks, rest, band.area, of_mean.get(turn))
            of_mean.setdefault(turn, learnt)
            if x is not None:
                values = x @ band.from_cells
                slopes, slope_variances = _local_slopes(learnt, series, values[:n], band.area)
                rest = series - slopes * values[:n]
        if x is not None:
            parts[-1] += slopes * values @ band.to_cells
            doubt += slope_variances * values[n] ** 2 @ band.to_cells
        of_blocks, variances = zip(*map(learnt.fit, rest.T), strict=True)
        parts[:-1] += np.stack(of_blocks, axis=-1) @ band.to_cells
        doubt += variances @ band.to_cells

    errors = z - parts.sum(axis=0)[:n]
    noise = np.maximum(np.sum(z * errors, axis=0), np.sum(errors**2, axis=0)) / (n - 1)
    beyond = [_share_beyond(np.sqrt(np.diag(block.products))) for block in blocks] @ parts[:-1, n]
    if x is not None:
        beyond += _share_beyond(abs(x)) * parts[-1, n]
    scales = y.std(axis=0) * np.sqrt(noise * (1 + 1 / n) + doubt + beyond**2)
    contributions = y.std(axis=0) * parts[:, n]
    means = y.mean(axis=0) + contributions.sum(axis=0)
    return [Forecast(y[:, cell], n - 1, means[cell], scales[cell]) for cell in range(cells)], contributions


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
