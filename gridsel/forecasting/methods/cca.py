"""Forecasts by canonical correlation analysis, as CPT makes them and IRI's NextGen averages them.

Each system, and each other predictor, gets a CCA of its own between its leading EOFs and the predictand's. How many
modes of each kind it keeps is chosen within the fold, by cross-validation. The forecast is the plain mean of them all.
"""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from gridsel.errors import GridselError
from gridsel.forecasting.distributions import Baseline, Regression
from gridsel.forecasting.field_modes import Modes, year_products
from gridsel.forecasting.methods.interface import MapMethod, Prediction, Training, WholeMap
from gridsel.forecasting.signals import Signal
from gridsel.inputs.pairing import Paired
from gridsel.inputs.whole_fields import FoldField, standardised
from gridsel.kernels.kendall import mean_kendall

# PyCPT's usual limits.
_X_MODES = 8
_Y_MODES = 6
_CCA_MODES = 3
# The years that each inner fold leaves out, and how many cells, spread over the map, judge the choice of modes.
_WINDOW = 5
_JUDGING_CELLS = 128


class _Choice(NamedTuple):
    x_modes: int
    y_modes: int
    cca_modes: int


_CHOICES = [
    _Choice(x, y, cca)
    for x, y, cca in product(range(1, _X_MODES + 1), range(1, _Y_MODES + 1), range(1, _CCA_MODES + 1))
    if cca <= min(x, y)
]


class _Member(NamedTuple):
    """One CCA. Its forecast is a weighted sum of each cell's own anomalies."""

    place: int  # of its predictor
    name: str  # of its system, if it is one
    weights: np.ndarray  # (row, training year). A training year's row is from the inner fold that left it out


class Cca(MapMethod):
    cost = 1.0

    def refuse_unsuited(self, paired: Paired) -> None:
        if paired.levels or self.candidates.subsets.rules.ruled:
            raise GridselError("cca uses each predictor on its own, so it takes no factor, product, apart or requires.")

    def learn(self, whole_map: WholeMap) -> list[_Member]:
        sample = whole_map.sample
        training_count = len(sample.y)
        predictand = _as_field(sample.y, whole_map.sites.area, training_count)
        if predictand is None:
            return []
        analysis = _Analysis(predictand)
        members = []
        for place, column in enumerate(sample.columns()):
            if place in whole_map.fields:
                fields = whole_map.fields[place].fields()
            else:
                area = whole_map.sites.area if column.ndim == 2 else np.ones(1)
                field = _as_field(column.reshape(len(column), -1), area, training_count)
                fields = [field] if field else []
            for field in fields:
                weights = analysis.weights(year_products(field, training_count, deviation_power=0))
                members.append(_Member(place, field.name, weights))
        return members

    def predict(self, training: Training, learnt: list[_Member]) -> Prediction:
        return _CcaPrediction(training, learnt)


class _CcaPrediction(Prediction):
    def __init__(self, training: Training, members: list[_Member]) -> None:
        sample = training.sample
        self._members = members
        self._anomalies = np.nan_to_num(sample.y - sample.moments.mean)
        series = self._series_of(members)
        # As in CPT, the spread is that of the cross-validated errors.
        errors = Baseline.of(replace(sample, y=sample.y - series[:-1]))
        super().__init__(sample, Regression.of_student_t(errors.location + series[-1], errors.spread, errors.dof))

    def _series_of(self, members: list[_Member]) -> np.ndarray:
        """The part (row, cell) that some of the members have in the mean of all."""
        years = len(self._anomalies)
        weights = np.zeros((years + 1, years))
        for member in members:
            weights += member.weights / len(self._members)
        return weights @ self._anomalies

    def _by_place(self) -> dict[int, list[_Member]]:
        members: dict[int, list[_Member]] = {}
        for member in self._members:
            members.setdefault(member.place, []).append(member)
        return members

    def find_signal(self) -> Signal:
        added: dict[int | None, np.ndarray] = {place: self._series_of(own) for place, own in self._by_place().items()}
        return Signal(self.sample, np.zeros((self.sample.predictor_count, self.sample.cell_count)), added)

    def source_parts(self) -> dict[int, dict[str, np.ndarray]]:
        parts = {}
        for place, members in self._by_place().items():
            parts[place] = {member.name: self._series_of([member])[-1] for member in members}
        return parts


def _as_field(values: np.ndarray, area: np.ndarray, training_count: int) -> FoldField | None:
    """Series (row, point) with their gaps at the mean; or None, if none of them varies."""
    standard = standardised(values, training_count)
    varies = np.isfinite(standard).any(axis=0)
    if not varies.any():
        return None
    return FoldField("", np.nan_to_num(standard[:, varies]), np.ones(varies.sum()), area[varies])


class _Scores(NamedTuple):
    """A field's leading principal components in one fit. A mode that the field lacks is zeros."""

    training: np.ndarray  # (year, mode), of unit length
    predicted: np.ndarray  # (row, mode), at the rows to predict

    @classmethod
    def of(cls, products: np.ndarray, training: np.ndarray, predicted: np.ndarray, count: int) -> "_Scores":
        """`products` are those of `year_products`, and are centred again here, on this fit's own years."""
        centred = products[:, training] - products[training][:, training].mean(axis=0)
        centred -= centred.mean(axis=1, keepdims=True)
        projection = Modes.of(centred[training], count).projection
        scores = np.pad(centred @ projection, ((0, 0), (0, count - projection.shape[1])))
        return cls(scores[training], scores[predicted])


class _Fit(NamedTuple):
    """The predictand's side of one fit."""

    training: np.ndarray  # rows
    predicted: np.ndarray
    y_scores: np.ndarray  # (training year, mode)


class _Analysis:
    """One fold's predictand, ready for a CCA with any field."""

    def __init__(self, predictand: FoldField) -> None:
        years = len(predictand.standard)
        products = year_products(predictand, years, deviation_power=0)
        self._judged = np.ascontiguousarray(predictand.standard[:, :_JUDGING_CELLS])
        self._judged_area = predictand.area[:_JUDGING_CELLS]
        every_year = np.arange(years)

        def fit(training: np.ndarray, predicted: np.ndarray) -> _Fit:
            return _Fit(training, predicted, _Scores.of(products, training, training, _Y_MODES).training)

        # CPT leaves out a window about each year in turn. Windows side by side take a fifth of the time.
        windows = np.array_split(every_year, min(years, max(4, round(years / _WINDOW))))
        self._inner = [fit(np.setdiff1d(every_year, window), window) for window in windows]
        self._whole = fit(every_year, np.array([years]))

    def weights(self, products: np.ndarray) -> np.ndarray:
        """The weights (row, training year) of the choice of modes whose cross-validated Kendall's tau is best."""
        years = len(self._judged)
        inner_scores = [_predicted_y_scores(products, fit) for fit in self._inner]
        trials = np.empty((len(_CHOICES), *self._judged.shape))
        for fit, scores in zip(self._inner, inner_scores, strict=True):
            trials[:, fit.predicted] = scores @ (fit.y_scores.T @ self._judged[fit.training])
        goodness = mean_kendall(trials, self._judged, self._judged_area)
        # Of choices that tie, the first has the fewest modes.
        best = int(np.argmax(np.round(goodness, 9)))

        weights = np.zeros((years + 1, years))
        for fit, scores in zip(self._inner, inner_scores, strict=True):
            weights[np.ix_(fit.predicted, fit.training)] = scores[best] @ fit.y_scores.T
        weights[:years] -= weights[:years].mean(axis=0)
        weights[years] = _predicted_y_scores(products, self._whole)[best] @ self._whole.y_scores.T
        return weights


def _predicted_y_scores(products: np.ndarray, fit: _Fit) -> np.ndarray:
    """The predictand's components at the fit's predicted rows, under every choice, as (choice, row, mode).

    Both sides' components are uncorrelated and of unit length, so their products C are the regression of Y on X. CCA
    is the singular value decomposition of C, and keeping r canonical modes projects C on the leading r eigenvectors
    of C'C.
    """
    x = _Scores.of(products, fit.training, fit.predicted, _X_MODES)
    # Row i of these keeps the first i + 1 modes, so `kept` is (X modes kept, Y modes kept, X mode, Y mode).
    keeps_x = np.tri(_X_MODES)
    keeps_y = np.tri(_Y_MODES)
    kept = (x.training.T @ fit.y_scores) * keeps_x[:, None, :, None] * keeps_y[None, :, None, :]
    _, vectors = np.linalg.eigh(kept.swapaxes(2, 3) @ kept)
    canonical = vectors[..., ::-1][..., :_CCA_MODES]
    amounts = x.predicted @ kept @ canonical
    by_mode = np.einsum("xyrc,xymc->xycrm", amounts, canonical)
    x_modes, y_modes, cca_modes = np.transpose(_CHOICES)
    return np.cumsum(by_mode, axis=2)[x_modes - 1, y_modes - 1, cca_modes - 1]
