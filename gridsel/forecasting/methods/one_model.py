"""Forecasts by the one model that a method of selection chooses."""

from abc import abstractmethod
from typing import Any

import numpy as np

from gridsel.forecasting.distributions import Regression
from gridsel.forecasting.methods.interface import Evidence, ForecastMethod, Prediction, Training
from gridsel.forecasting.signals import Signal
from gridsel.kernels.fit import fit_models
from gridsel.kernels.prediction import predict
from gridsel.kernels.sample import Group, Sample
from gridsel.kernels.subsets import holds
from gridsel.kernels.tolerances import EXACT
from gridsel.results.models import NOT_FITTED
from gridsel.selection.candidates import Candidates
from gridsel.selection.selector import Choice, Selector


class SelectingMethod(ForecastMethod):
    """Chooses a model at each cell, and then fits it."""

    def __init__(self, name: str, candidates: Candidates) -> None:
        super().__init__(name, candidates)
        self.selector = Selector.of(candidates, name)
        self.cost = self.selector.cost
        self.width = self.selector.width

    def predict(self, training: Training, learnt: Any) -> Prediction:
        group = training.sample.group()
        return self.refit(training, group, self.selector.choose_in(training.sample, group, training.period))

    @abstractmethod
    def refit(self, training: Training, group: Group, choice: Choice) -> Prediction:
        """The prediction of the chosen models. `group` holds all cells of the sample."""


class OneModel(SelectingMethod):
    """Least squares, whose prediction error follows Student's t."""

    def refit(self, training: Training, group: Group, choice: Choice) -> Prediction:
        sample = training.sample
        masks = choice.masks[self.name]
        fit = predict(sample, group, masks)
        n = sample.moments.n
        dof = n - 1 - np.bitwise_count(masks)
        with np.errstate(all="ignore"):
            # A new year has the variance s² (1 + 1/n + h), where h is its leverage.
            scale = np.sqrt(np.maximum(fit.sse, EXACT) / dof * (1 + 1 / n + fit.leverage))
        location = np.where(dof > 0, fit.value, np.nan)
        return ModelPrediction(sample, Regression.of_standardised(location, scale, dof, sample), masks)


class ModelPrediction(Prediction):
    def __init__(self, sample: Sample, regression: Regression, masks: np.ndarray) -> None:
        super().__init__(sample, regression)
        self._masks = masks

    def model(self) -> np.ndarray:
        return self.sample.predictor_masks(self._masks)

    def evidence(self) -> Evidence:
        is_in_model = holds(self._masks, self.sample.predictor_count)
        return Evidence(self.model(), np.where(self._masks == NOT_FITTED, np.nan, is_in_model))

    def find_signal(self) -> Signal:
        return Signal(self.sample, fit_models(self.sample, self._masks).slopes)
