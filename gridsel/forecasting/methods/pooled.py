"""Forecasts by the average of all models, with as much as can be learnt from the whole map.

Each stage fits what those before it leave:

1. Predictors of whole fields, as `field_fits` describes. Each leaves to later predictors what they explain better.
2. The other predictors, at each spatial scale: the map's mean series, which has far less noise than any cell, and then
   how regions and districts depart from it.
3. The same predictors at each cell, under a prior that the map sets. This stage also gives the distribution.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gridsel.errors import GridselError
from gridsel.forecasting.bands import Band, split_by_scale
from gridsel.forecasting.distributions import Regression
from gridsel.forecasting.field_fits import FieldFit
from gridsel.forecasting.methods.criterion_average import AveragingMethod
from gridsel.forecasting.methods.interface import Evidence, MapMethod, Prediction, Training, WholeMap
from gridsel.forecasting.patterns import FieldSeries, likeness
from gridsel.forecasting.priors import learn_prior, starting_prior
from gridsel.forecasting.ridge import Rivals
from gridsel.forecasting.signals import Signal
from gridsel.geography import area_mean
from gridsel.inputs.pairing import Paired
from gridsel.inputs.whole_fields import FieldsLearner, FoldFields, standardised, without_reversed
from gridsel.kernels.averaging import Average, Prior
from gridsel.kernels.batches import ROUGH
from gridsel.kernels.sample import Sample
from gridsel.kernels.subsets import Subsets
from gridsel.results.models import NOT_FITTED
from gridsel.sites import Sites


class _ScaleFit(NamedTuple):
    """The second stage, in standard deviations of what the first leaves."""

    anomalies: np.ndarray  # (column, row): of each shared column, or of a local one's mean over the map
    bands: list[Band]
    slopes: list[np.ndarray]  # for each band, (column, node)
    owners: list[int]  # the predictor of each column. A cell with gaps may have fewer columns than the map

    def slopes_at(self, sample: Sample, sites: Sites) -> np.ndarray:
        """The slopes (column, cell) on those anomalies, in the sample's units."""
        slopes = np.zeros((len(self.anomalies), sample.cell_count))
        for band, of_band in zip(self.bands, self.slopes, strict=True):
            slopes += band.at(sites, of_band)
        return slopes * _deviation(sample)


class Pool(NamedTuple):
    """What one fold learns from the whole map."""

    fields: dict[int, FieldFit]  # by the predictor's place
    scales: _ScaleFit
    prior: Prior


class Pooled(AveragingMethod, MapMethod):
    def refuse_unsuited(self, paired: Paired) -> None:
        for place, learner in paired.learners.items():
            if isinstance(learner, FieldsLearner) and self.candidates.subsets.rules.ruled >> place & 1:
                raise GridselError(
                    f"pooled always uses the fields of {paired.names[place]}, so no rule can name it. "
                    "Drop the rule, or forecast by average_aicc."
                )

    def learn(self, whole_map: WholeMap) -> Pool:
        subsets = self.candidates.subsets
        sample = whole_map.sample
        sites = whole_map.sites
        no_scales = _ScaleFit(np.zeros((subsets.count, len(sample.y) + 1)), [], [], list(range(subsets.count)))
        if not sample.cell_count:
            return Pool({}, no_scales, starting_prior(subsets))

        field_fits = {}
        rest = sample
        map_series = _map_series(_without_fields(sample, whole_map.fields), sites, whole_map.screened)
        # Systems go first, since only their patterns can be allowed for as a rival, and not their local value.
        waiting = sorted(whole_map.fields, key=lambda place: not whole_map.fields[place].learner.is_local)
        while waiting:
            place = waiting.pop(0)
            fold = whole_map.fields[place]
            rivals = _rivals(map_series, [whole_map.fields[later] for later in waiting])
            fit = FieldFit.learn(fold, sample.columns()[place], standardised(rest.y, len(rest.y)), sites, rivals)
            if fit is not None:
                field_fits[place] = fit
                rest = _less(rest, _field_series(fit, fold, place, rest, sites).series)
        if len(whole_map.fields) == subsets.count:
            return Pool(field_fits, no_scales, starting_prior(subsets))

        rest = _without_fields(rest, whole_map.fields)
        scales = _fit_scales(rest, sites, map_series, _free_of_fields(subsets, whole_map.fields))
        rest = _less(rest, scales.anomalies.T @ scales.slopes_at(rest, sites))
        return Pool(field_fits, scales, learn_prior(rest, sites.area, _free_of_fields(subsets, whole_map.fields)))

    def predict(self, training: Training, learnt: Pool) -> Prediction:
        return _PooledPrediction(training, self.candidates.subsets, learnt)


class _PooledPrediction(Prediction):
    def __init__(self, training: Training, subsets: Subsets, pool: Pool) -> None:
        self._training = training
        self._subsets = subsets
        self._pool = pool
        sites = training.sites
        assert sites is not None

        rest = training.sample
        in_target_year = np.zeros(rest.cell_count)
        self._of_fields: dict[int, FieldSeries] = {}
        for place, fit in pool.fields.items():
            self._of_fields[place] = _field_series(fit, training.fields[place], place, rest, sites)
            in_target_year += self._of_fields[place].series[-1]
            rest = _less(rest, self._of_fields[place].series)

        rest = _without_fields(rest, training.fields)
        self._scale_slopes = pool.scales.slopes_at(rest, sites)
        of_scales = pool.scales.anomalies.T @ self._scale_slopes
        in_target_year += of_scales[-1]
        rest = _less(rest, of_scales)

        self._average = Average(rest, _free_of_fields(subsets, training.fields), pool.prior)
        regression = Regression(self._average.mixture(), rest.moments.mean + in_target_year, rest.moments.norm)
        super().__init__(training.sample, regression)

    def model(self) -> np.ndarray:
        masks = self._average.likeliest()
        fields_mask = sum(1 << place for place in self._of_fields)
        return np.where(masks == NOT_FITTED, NOT_FITTED, masks | fields_mask)

    def evidence(self) -> Evidence:
        sample = self.sample
        if self._training.fields:
            columns = sample.columns()
            for place in self._training.fields:
                if columns[place].ndim == 2:
                    columns[place] = without_reversed(columns[place], sample.y)
            sample = sample.with_columns(columns)
        # This prior owes nothing to the map. Its g is worth one year of data.
        prior = starting_prior(self._subsets, g=float(len(sample.y)))
        subsets = _free_of_fields(self._subsets, self._training.fields)
        average = Average(sample, subsets, prior, ROUGH)
        inclusion = average.inclusion()
        return Evidence(average.likeliest(), inclusion)

    def find_signal(self) -> Signal:
        slopes = self._average.slopes.copy()
        added = {place: of_field.series for place, of_field in self._of_fields.items()}
        scales = self._pool.scales
        columns = self.sample.columns()
        for column, place in enumerate(scales.owners):
            # A cell whose record has ended has no trend of its own, but still takes the map's.
            is_as_in_map = columns[place].ndim == 1 and columns[place].any()
            if is_as_in_map and scales.owners.count(place) == 1:
                slopes[place] += self._scale_slopes[column]
            elif place not in self._of_fields:
                added[place] = added.get(place, 0) + scales.anomalies[column][:, None] * self._scale_slopes[column]
        return Signal(self.sample, slopes, added)

    def source_parts(self) -> dict[int, dict[str, np.ndarray]]:
        return {place: of_field.by_source for place, of_field in self._of_fields.items()}


def _deviation(sample: Sample) -> np.ndarray:
    return sample.moments.norm / np.sqrt(sample.moments.n)


def _less(sample: Sample, series: np.ndarray) -> Sample:
    """The sample without a fit (row, cell)."""
    return replace(sample, y=sample.y - series[:-1])


def _field_series(fit: FieldFit, fold: FoldFields, place: int, sample: Sample, sites: Sites) -> FieldSeries:
    """What one predictor of whole fields adds, in the sample's units."""
    deviation = _deviation(sample)
    with np.errstate(all="ignore"):
        standard = (sample.y - sample.moments.mean) / deviation
    series, by_source = fit.at(fold, sample.columns()[place], standard, sites)
    return FieldSeries(series * deviation, {name: part * deviation for name, part in by_source.items()})


def _without_fields(sample: Sample, fields: dict[int, FoldFields]) -> Sample:
    """The predictors of whole fields have had their turn. As constants, they enter no model."""
    if not fields:
        return sample
    constant = np.zeros(len(sample.y) + 1)
    columns = [constant if place in fields else column for place, column in enumerate(sample.columns())]
    return sample.with_columns(columns)


def _free_of_fields(subsets: Subsets, fields: dict[int, FoldFields]) -> Subsets:
    """Those predictors are always used, so `always` need not force their constants into the models."""
    forced_fields = subsets.base & sum(1 << place for place in fields)
    if not forced_fields:
        return subsets
    return replace(subsets, base=subsets.base ^ forced_fields).with_at_most(subsets.most - forced_fields.bit_count())


def _map_series(sample: Sample, sites: Sites, screened: list[int]) -> np.ndarray:
    """Each shared predictor, or a local one's mean over the map, as (column, row)."""
    training_count = len(sample.y)
    predictors = np.zeros((sample.column_count, training_count + 1))
    for place, column in enumerate(sample.columns()):
        if column.ndim == 1:
            predictors[place] = column
        elif place not in screened:
            predictors[place] = np.nan_to_num(area_mean(standardised(column, training_count), sites.area))
    return predictors


def _rivals(map_series: np.ndarray, later_folds: list[FoldFields]) -> Rivals:
    training_count = map_series.shape[1] - 1
    indices = standardised(map_series[:, :-1].T, training_count)
    varies = np.isfinite(indices[0])
    likenesses = []
    for fold in later_folds:
        fields = fold.fields()
        if fields:
            likenesses.append(likeness(fields, training_count).sum(axis=0)[:-1])
    return Rivals(indices[:, varies], likenesses)


def _fit_scales(sample: Sample, sites: Sites, predictors: np.ndarray, subsets: Subsets) -> _ScaleFit:
    training_count = len(sample.y)
    bands = split_by_scale(standardised(sample.y, training_count), sites)
    slopes = [
        _band_slopes(Sample.of(band.series, list(predictors), sample.years, sample.further), band, subsets)
        for band in bands
    ]
    anomalies = predictors - predictors[:, :-1].mean(axis=1, keepdims=True)
    # The tiles need the nodes, but not the predictand's series at them.
    return _ScaleFit(anomalies, [band._replace(series=np.empty(0)) for band in bands], slopes, sample.owners)


def _band_slopes(sample: Sample, band: Band, subsets: Subsets) -> np.ndarray:
    """The slopes (column, node) of one band's series, or zeros where it has none to fit."""
    is_regional = band.nodes is not None
    prior = learn_prior(sample, band.area, subsets) if is_regional else starting_prior(subsets)
    slopes = np.zeros((sample.column_count, sample.cell_count))
    # A band of a map that is the same everywhere holds only rounding.
    for nodes in sample.split(sample.moments.norm > 1e-9):
        average = Average(sample.at(nodes), subsets, prior, ROUGH)
        slopes[:, nodes] = average.slopes
        if is_regional:
            # Among so many regions some depart by chance, so a doubtful departure is discounted a second time.
            slopes[:, nodes] *= average.inclusion()[sample.owners]
    return np.nan_to_num(slopes)
