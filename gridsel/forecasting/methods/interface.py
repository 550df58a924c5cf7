"""What a forecast method is given, and what it gives back.

A method sees only one fold's training years, after any transform, so it cannot leak. It knows nothing of folds,
terciles, base periods or missing cells, which are the driver's.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gridsel.forecasting.distributions import Baseline, Continuous, Distribution, Regression
from gridsel.forecasting.normals import Normals
from gridsel.forecasting.signals import Signal
from gridsel.forecasting.transforms import Transform
from gridsel.inputs.pairing import Paired
from gridsel.inputs.whole_fields import FoldFields
from gridsel.kernels.glm import Failure
from gridsel.kernels.sample import Sample
from gridsel.selection.candidates import Candidates
from gridsel.sites import Sites


class WholeMap(NamedTuple):
    """Up to 8,192 cells that can be fitted, spread evenly over the map. On a map of gaps there may be none.

    The first hundred of them, or the first of any number, are spread as evenly.
    """

    sample: Sample
    sites: Sites  # their areas and positions
    screened: list[int]  # the places of the predictors that each cell picks for itself, and that so have no map
    fields: dict[int, FoldFields]  # each `MultiModel` and `Pattern` whole, by its place
    target_year: int
    is_amount: bool  # it is rainfall or a count


class Training(NamedTuple):
    """Some cells of one tile, all of which can be fitted. The last row of the sample's predictors is the target's."""

    sample: Sample
    period: np.ndarray  # the calendar years that the fold may see, whether or not they have data
    target_year: int
    cells: np.ndarray  # their places in the tile
    sites: Sites | None  # for a `MapMethod`, their areas and positions
    fields: dict[int, FoldFields]


class Evidence(NamedTuple):
    """What each cell's own record says."""

    model: np.ndarray  # (cell,): the likeliest mask, or -1
    inclusion: np.ndarray  # (predictor, cell): the probability that the model holds each predictor


class Prediction:
    """A method's answer for the cells of a sample.

    It needs only a regression. A method that can explain itself overrides `model`, `evidence` and `find_signal`.
    """

    def __init__(self, sample: Sample, regression: Regression) -> None:
        self.sample = sample
        self.regression = regression

    def model(self) -> np.ndarray:
        """The mask that each cell's forecast uses or weights most, or -1. By default, that of all predictors."""
        return np.full(self.sample.cell_count, 2**self.sample.predictor_count - 1)

    def evidence(self) -> Evidence:
        return Evidence(self.model(), np.full((self.sample.predictor_count, self.sample.cell_count), np.nan))

    def find_signal(self) -> Signal | None:
        """What each predictor adds, year by year.

        Without it there are no contributions, and the forecast departs from a base period's mean by as much as from
        that of the training years.
        """
        return None

    def source_parts(self) -> dict[int, dict[str, np.ndarray]]:
        """For a predictor of whole fields, by its place: what each field adds at each cell in the target year."""
        return {}

    def failure(self) -> np.ndarray:
        """Why the fit broke down at each cell, if it did."""
        return np.full(self.sample.cell_count, Failure.NONE)

    @cached_property
    def signal(self) -> Signal | None:
        return self.find_signal()

    def baseline(self, normals: Normals) -> Baseline:
        """What the fit says of a year of the climatology."""
        baseline = Baseline.of(self.sample)
        if normals.base_years is None or self.signal is None:
            return baseline
        return self.signal.moved_to(normals.base_years, baseline, self.regression.spread)

    def distribution(self, normals: Normals, transform: Transform | None, is_amount: np.ndarray) -> Distribution:
        """The regression carried onto the climatology. `is_amount` marks the cells that cannot be negative."""
        floor = np.where(is_amount, 0, -np.inf)
        return Continuous(self.regression, self.baseline(normals), normals.footing, transform, floor)


class ForecastMethod(ABC):
    """One is made for each forecast or hindcast, and serves all its folds and threads, so it keeps no state.

    The constructor refuses, with a GridselError, whatever the method cannot do.
    """

    cost = 0.1  # rough microseconds for a cell in one fold, which sizes the tasks
    width = 0  # how many values it holds for a cell, where that is more than its years

    def __init__(self, name: str, candidates: Candidates) -> None:
        self.name = name
        self.candidates = candidates

    def refuse_unsuited(self, paired: Paired) -> None:
        """An error for predictors that the method cannot use as the settings ask."""
        return

    @abstractmethod
    def predict(self, training: Training, learnt: Any) -> Prediction:
        """`learnt` is what `learn` gave for this fold, or None. No cell's answer may depend on the tile's others."""


class MapMethod(ForecastMethod):
    """A method that first learns something from the whole map, once in each fold."""

    @abstractmethod
    def learn(self, whole_map: WholeMap) -> Any:
        """Anything that can be pickled, which then goes to every tile."""
