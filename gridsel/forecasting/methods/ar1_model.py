"""Forecasts by the one model that a method of selection chooses, with a share of its latest error."""

import numpy as np

from gridsel.forecasting.distributions import Regression
from gridsel.forecasting.methods.interface import Prediction, Training
from gridsel.forecasting.methods.one_model import ModelPrediction, SelectingMethod
from gridsel.forecasting.signals import Signal
from gridsel.kernels.sample import Group
from gridsel.selection.correlated import forecast_with_ar1
from gridsel.selection.selector import Choice


class Ar1Model(SelectingMethod):
    def refit(self, training: Training, group: Group, choice: Choice) -> Prediction:
        return _Ar1Prediction(training, choice.masks[self.name])


class _Ar1Prediction(ModelPrediction):
    def __init__(self, training: Training, masks: np.ndarray) -> None:
        fit = forecast_with_ar1(training.sample, masks, training.target_year)
        super().__init__(training.sample, Regression.of_student_t(fit.location, fit.scale, fit.dof), masks)
        self._slopes = fit.slopes

    def find_signal(self) -> Signal:
        return Signal(self.sample, self._slopes)
