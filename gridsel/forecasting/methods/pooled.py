"""Forecasts by the average of all models, under a prior that is learnt from the whole map.

The map's mean series has far less noise than any cell, so it is fitted first, and its fit is every cell's
starting point. What is left at the cells then sets, by EM, each predictor's probability of inclusion and the
g-prior's g. A map counts for as many independent cells as it has, against starting values that count for one.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gridsel.forecasting.distributions import Regression
from gridsel.forecasting.methods.criterion_average import AveragingMethod
from gridsel.forecasting.methods.interface import Evidence, MapMethod, Prediction, Training, WholeMap
from gridsel.forecasting.signals import CommonFit, Signal
from gridsel.geography import area_mean
from gridsel.kernels.averaging import Average, ModelErrors, Prior
from gridsel.kernels.sample import Sample
from gridsel.kernels.subsets import Subsets

_START_INCLUSION = 0.2
_START_G = 4.0
_EM_STEPS = 5
# Whatever the map says, a cell with a clear signal of its own must still be heard.
_INCLUSION_LIMITS = (0.02, 0.98)
_G_LIMITS = (1, 1e4)
# The EM steps keep a table of every model at some cells: as many as fit in this many values, within these limits.
_TABLE_VALUES = 2**19
_FEWEST_TABLE_CELLS = 256
_MOST_TABLE_CELLS = 2048


class Pool(NamedTuple):
    """What one fold learns from the whole map."""

    parts: np.ndarray  # (predictor, row): each one's part in the fit of the map's mean series, in standard deviations
    prior: Prior  # for what that fit leaves


class Pooled(AveragingMethod, MapMethod):
    def learn(self, whole_map: WholeMap) -> Pool:
        subsets = self.candidates.subsets
        sample = whole_map.sample
        start = Prior(np.full(subsets.count, _START_INCLUSION), _START_G)
        if not sample.cell_count:
            return Pool(np.zeros((subsets.count, len(sample.y) + 1)), start)
        # A cell at a pole has no area, and may be the only one.
        area = whole_map.area + 1e-12
        parts = _fit_map_mean(sample, area, whole_map.screened, subsets, start)
        table_cells = np.clip(_TABLE_VALUES // len(subsets), _FEWEST_TABLE_CELLS, _MOST_TABLE_CELLS)
        some = np.arange(min(sample.cell_count, table_cells))
        sample = sample.at(some)
        rest = _without(_common_fit(parts, sample), sample)
        return Pool(parts, _learn_prior(rest, area[some] / area[some].sum(), subsets, start))

    def predict(self, training: Training, learnt: Pool) -> Prediction:
        return _PooledPrediction(training.sample, self.candidates.subsets, learnt)


class _PooledPrediction(Prediction):
    def __init__(self, sample: Sample, subsets: Subsets, pool: Pool) -> None:
        self._subsets = subsets
        self._common = _common_fit(pool.parts, sample)
        rest = _without(self._common, sample)
        self._average = Average(rest, subsets, pool.prior)
        centre = rest.moments.mean + self._common.in_target_year()
        super().__init__(sample, Regression(self._average.mixture(), centre, rest.moments.norm))

    def model(self) -> np.ndarray:
        return self._average.weights.likeliest()

    def evidence(self) -> Evidence:
        # This prior owes nothing to the map. Its g is worth one year of data.
        prior = Prior(np.full(self._subsets.count, _START_INCLUSION), g=float(len(self.sample.y)))
        weights = ModelErrors.of(self.sample.group(), self._subsets).weights(prior)
        return Evidence(weights.likeliest(), weights.inclusion())

    def find_signal(self) -> Signal:
        return Signal(self.sample, self._average.slopes, self._common)


def _common_fit(parts: np.ndarray, sample: Sample) -> CommonFit:
    """The fit of the map's mean, scaled by each cell's standard deviation."""
    return CommonFit(parts, scale=sample.moments.norm / np.sqrt(sample.moments.n))


def _without(common: CommonFit, sample: Sample) -> Sample:
    return replace(sample, y=sample.y - common.series()[:-1])


def _standardised(values: np.ndarray, training_count: int) -> np.ndarray:
    """Each column, by its first `training_count` rows. Gaps stay NaN, and a constant becomes NaN."""
    with np.errstate(all="ignore"):
        n = np.isfinite(values[:training_count]).sum(axis=0)
        anomalies = values - np.nansum(values[:training_count], axis=0) / n
        return anomalies / np.sqrt(np.nansum(anomalies[:training_count] ** 2, axis=0) / n)


def _fit_map_mean(sample: Sample, area: np.ndarray, screened: list[int], subsets: Subsets, prior: Prior) -> np.ndarray:
    """Each predictor's part (predictor, row) in the fit of the map's mean series. A local one counts by its own."""
    training_count = len(sample.y)
    map_mean = area_mean(_standardised(sample.y, training_count), area)
    predictors = np.zeros((subsets.count, training_count + 1))
    for place, column in enumerate(sample.columns()):
        if column.ndim == 1:
            predictors[place] = column
        elif place not in screened:
            predictors[place] = np.nan_to_num(area_mean(_standardised(column, training_count), area))
    one_series = Sample.of(map_mean[:, None], list(predictors), sample.years)
    if one_series.moments.norm[0] == 0:
        return np.zeros_like(predictors)
    slopes = np.nan_to_num(Average(one_series, subsets, prior).slopes)
    return slopes * (predictors - one_series.predictor_means())


def _independent_cells(y: np.ndarray, area: np.ndarray) -> float:
    """One over the mean squared correlation between cells, less the part of it that chance gives."""
    years = len(y)
    unit_series = np.nan_to_num(_standardised(y, years), posinf=0, neginf=0)
    unit_series /= np.maximum(np.linalg.norm(unit_series, axis=0), 1e-300)
    # With Z the unit series and A the areas, the sum over pairs of cells of a_i a_j r_ij² is that of (Z A Z')².
    mean_square = np.sum(((unit_series * area) @ unit_series.T) ** 2)
    # Two unrelated series of n years have a mean r² of 1 / (n - 1).
    beyond_chance = (mean_square * (years - 1) - 1) / max(years - 2, 1)
    # Each cell correlates with itself, so there are no more independent cells than cells.
    return float(1 / max(beyond_chance, area @ area))


def _learn_prior(sample: Sample, area: np.ndarray, subsets: Subsets, start: Prior) -> Prior:
    """By EM: each step weights the models under the last prior, and takes the prior that those weights suggest."""
    independent = _independent_cells(sample.y, area)
    tables = [
        (ModelErrors.of(sample.group(cells), subsets), area[cells]) for cells in sample.split(sample.moments.norm > 0)
    ]
    prior = start
    for _ in range(_EM_STEPS):
        model_shares = np.zeros(len(subsets))
        explained = 0.0
        for errors, table_area in tables:
            usage = errors.usage(prior, table_area)
            model_shares += usage.weights
            explained += usage.explained
        # The map counts for its independent cells, and the starting values for one cell with one predictor.
        inclusion = (independent * (subsets.membership @ model_shares) + start.inclusion) / (independent + 1)
        # Under the g-prior, a model's size times its F statistic is about 1 + g times its size.
        mean_size = subsets.sizes @ model_shares
        g = (independent * explained + 1 + start.g) / (independent * mean_size + 1) - 1
        prior = Prior(inclusion.clip(*_INCLUSION_LIMITS), float(np.clip(g, *_G_LIMITS)))
    return prior
