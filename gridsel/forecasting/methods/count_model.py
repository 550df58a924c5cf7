"""Forecasts of counts, by the one model that a method of selection chooses."""

import numpy as np

from gridsel.forecasting.count_distributions import count_distribution
from gridsel.forecasting.distributions import Distribution, Regression
from gridsel.forecasting.methods.interface import Prediction, Training
from gridsel.forecasting.methods.one_model import ModelPrediction, SelectingMethod
from gridsel.forecasting.normals import Normals
from gridsel.forecasting.signals import Signal
from gridsel.forecasting.transforms import Transform
from gridsel.kernels.glm import Failure, ModelFit
from gridsel.kernels.sample import Group
from gridsel.results.models import NOT_FITTED
from gridsel.selection.families import Counts
from gridsel.selection.selector import Choice


class CountModel(SelectingMethod):
    def refit(self, training: Training, group: Group, choice: Choice) -> Prediction:
        family = self.candidates.family
        assert isinstance(family, Counts)
        masks = choice.masks[self.name]
        fit = family.fit(training.sample, masks)
        # The search may have broken down, and so may the fit of what it chose. Worse failures have higher codes.
        failure = np.maximum(choice.failure, fit.failure)
        masks = np.where(failure > Failure.NO_CANDIDATE, NOT_FITTED, masks)
        return _CountPrediction(training, family, fit._replace(failure=failure), masks)


class _CountPrediction(ModelPrediction):
    """Its regression is that of the linear predictor, about which the count then varies as its family says."""

    def __init__(self, training: Training, family: Counts, fit: ModelFit, masks: np.ndarray) -> None:
        sample = training.sample
        dof = sample.moments.n - 1 - np.bitwise_count(masks)
        super().__init__(sample, Regression.of_student_t(fit.value, np.sqrt(fit.value_variance), dof), masks)
        self._family = family
        self._fit = fit
        self._year = training.target_year

    def find_signal(self) -> Signal:
        return Signal(self.sample, self._fit.slopes)

    def failure(self) -> np.ndarray:
        return self._fit.failure

    def distribution(self, normals: Normals, transform: Transform | None, is_amount: np.ndarray) -> Distribution:
        signal = self.find_signal().in_climatology(normals.base_years)
        return count_distribution(self._family, self._fit, signal, self._year, normals.footing)
