"""Forecasts by the average of all models, each weighted by exp(-Δ / 2) of an information criterion."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from gridsel.forecasting.distributions import Regression
from gridsel.forecasting.methods.interface import Evidence, ForecastMethod, Prediction, Training
from gridsel.forecasting.signals import Signal
from gridsel.kernels.averaging import Average
from gridsel.kernels.batches import MOST_LISTED
from gridsel.kernels.sample import Sample
from gridsel.selection.candidates import Candidates
from gridsel.selection.limits import refuse_too_many_models


class AveragingMethod(ForecastMethod):
    """Weights all the models at each cell, or a sample of them."""

    def __init__(self, name: str, candidates: Candidates) -> None:
        super().__init__(name, replace(candidates, years_to_search=0))
        if candidates.subsets.rules.ruled or candidates.further:
            refuse_too_many_models(candidates.subsets, {f"{name} with rules or factors": MOST_LISTED})
        self.width = candidates.subsets.count**2 // 2
        self.cost = 0.1 + 0.002 * min(len(candidates.subsets), 2**16)
        if len(candidates.subsets) > 2**16:
            # A sample of the models takes longer to settle with each further candidate.
            self.cost *= 1.25 ** (candidates.subsets.count - 16)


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
        return self._average.likeliest()

    def evidence(self) -> Evidence:
        return Evidence(self.model(), self._average.inclusion())

    def find_signal(self) -> Signal:
        return Signal(self.sample, self._average.slopes)
