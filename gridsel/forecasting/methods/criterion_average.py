"""Forecasts by the average of all models, each weighted by exp(-Δ / 2) of an information criterion."""

from typing import Any, ClassVar

import numpy as np

from gridsel.forecasting.distributions import Regression
from gridsel.forecasting.methods.interface import Evidence, ForecastMethod, Prediction, Training
from gridsel.forecasting.signals import Signal
from gridsel.kernels.averaging import Average
from gridsel.kernels.sample import Sample
from gridsel.selection.candidates import Candidates
from gridsel.selection.limits import refuse_too_many_models
from gridsel.selection.methods import MAX_ENUMERATED


class AveragingMethod(ForecastMethod):
    """Holds a table of all models at each cell."""

    def __init__(self, name: str, candidates: Candidates) -> None:
        super().__init__(name, candidates)
        refuse_too_many_models(candidates.subsets, {name: MAX_ENUMERATED}, suggest_methods=True)
        self.width = len(candidates.subsets)


class CriterionAverage(AveragingMethod):
    criterion: ClassVar[str]

    def __init__(self, name: str, candidates: Candidates) -> None:
        super().__init__(name, candidates)
        self._terms = candidates.score_terms(self.criterion)

    def predict(self, training: Training, learnt: Any) -> Prediction:
        return _AveragePrediction(training.sample, Average(training.sample, self.candidates.subsets, self._terms))


class AiccAverage(CriterionAverage):
    criterion = "aicc"


class BicAverage(CriterionAverage):
    criterion = "bic"


class _AveragePrediction(Prediction):
    def __init__(self, sample: Sample, average: Average) -> None:
        super().__init__(sample, Regression.of_standardised(average.mixture(), sample))
        self._average = average

    def model(self) -> np.ndarray:
        return self._average.weights.likeliest()

    def evidence(self) -> Evidence:
        return Evidence(self.model(), self._average.weights.inclusion())

    def find_signal(self) -> Signal:
        return Signal(self.sample, self._average.slopes)
