"""Forecasts by the average of all models, each weighted by exp(-Δ / 2) of an information criterion."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from gridsel.forecasting.distributions import Regression
from gridsel.forecasting.methods.interface import Evidence, ForecastMethod, Prediction, Training
from gridsel.forecasting.signals import Signal
from gridsel.kernels.averaging import Average, average_models
from gridsel.kernels.sample import Sample
from gridsel.selection.candidates import Candidates
from gridsel.selection.limits import refuse_too_many_models

MAX_AVERAGED = 2**22


class CriterionAverage(ForecastMethod):
    criterion: ClassVar[str]

    def __init__(self, name: str, candidates: Candidates) -> None:
        super().__init__(name, replace(candidates, years_to_search=0))
        refuse_too_many_models(candidates.subsets, {name: MAX_AVERAGED}, other_cure="forecast by pooled")
        self._terms = candidates.score_terms(self.criterion)
        self.cost = 0.1 + 0.004 * len(candidates.subsets)

    def predict(self, training: Training, learnt: Any) -> Prediction:
        sample = training.sample
        subsets = self.candidates.subsets.of_sample(sample)
        return _AveragePrediction(sample, average_models(sample.group(), subsets, self._terms))


class AiccAverage(CriterionAverage):
    criterion = "aicc"


class BicAverage(CriterionAverage):
    criterion = "bic"


class _AveragePrediction(Prediction):
    """One Student's t, with the degrees of freedom of a model of the average's size."""

    def __init__(self, sample: Sample, average: Average) -> None:
        dof = sample.moments.n - 1 - np.nan_to_num(average.size).round().astype(int)
        super().__init__(sample, Regression.of_standardised(average.location, np.sqrt(average.variance), dof, sample))
        self._average = average

    def model(self) -> np.ndarray:
        return self.sample.predictor_masks(self._average.likeliest)

    def evidence(self) -> Evidence:
        return Evidence(self.model(), self._average.inclusion[: self.sample.predictor_count].clip(0, 1))

    def find_signal(self) -> Signal:
        return Signal(self.sample, self._average.slopes * self.sample.moments.norm)
