"""The common mistake, which is here to be measured: models chosen from all years, and only refitted in each fold."""

from typing import Any

import numpy as np

from gridsel.forecasting.methods.interface import ForecastMethod, Prediction, Training
from gridsel.forecasting.methods.one_model import SelectingMethod
from gridsel.inputs.folds import default_min_years
from gridsel.kernels.glm import Failure
from gridsel.kernels.sample import Sample
from gridsel.selection.selector import Choice


class SelectedOnce(ForecastMethod):
    """Serves one tile, whose sample of all years it is made from. So it is no row of the table."""

    def __init__(self, honest: SelectingMethod, all_years: Sample, period: np.ndarray) -> None:
        super().__init__(honest.name, honest.candidates)
        self._honest = honest
        # The pairing may reach beyond the period, to a base period, so its own default would ask too much.
        min_years = honest.candidates.settings.min_years or default_min_years(len(period))
        chosen = honest.selector.choose(all_years, period, min_years)
        self._masks = all_years.predictor_masks(chosen.masks[honest.name])

    def predict(self, training: Training, learnt: Any) -> Prediction:
        masks = training.sample.column_masks(self._masks[training.cells])
        choice = Choice({self.name: masks}, np.full(len(masks), Failure.NONE))
        return self._honest.refit(training, training.sample.group(), choice)
