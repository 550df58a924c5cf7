"""How the pooled forecast uses a predictor of whole fields: by their patterns, and by the systems' value at each cell.

All series here are standardised. The local value has one slope for the map, from which regions may differ, and that
slope is never negative. If the local value clearly adds to the patterns, it is fitted first and they fit what it
leaves. Otherwise the patterns come first, since a model's signal is often in the wrong place.

A system that is clearly wet at a cell may not make the forecast drier there, by its patterns or otherwise, and likewise
the reverse. No forecaster could defend that, and ruling it out costs little skill.
"""

from typing import NamedTuple

import numpy as np

from gridsel.forecasting.patterns import FieldSeries, PatternFit, likeness
from gridsel.forecasting.ridge import Rivals
from gridsel.geography import area_mean
from gridsel.inputs.whole_fields import FoldField, FoldFields, Source, SystemsLearner, standardised
from gridsel.sites import Points, Sites

# The local value goes first if its slope is more than this many standard errors.
_CLEARLY = 3.0
# What the patterns leave of its slope has a normal prior about 0, with this standard deviation.
_SLOPE_SPREAD = 0.2


class _Slope(NamedTuple):
    estimate: np.ndarray
    variance: np.ndarray  # of the estimate

    @classmethod
    def of(cls, products: np.ndarray, squares: np.ndarray) -> "_Slope":
        """From the area means of x z and of x², each (year, ...). Years are independent, though cells are not."""
        with np.errstate(all="ignore"):
            total_square = np.nansum(squares, axis=0)
            estimate = np.nan_to_num(np.nansum(products, axis=0) / total_square)
            variance = np.nansum((products - estimate * squares) ** 2, axis=0) / total_square**2
        return cls(estimate, np.where(total_square > 0, np.maximum(variance, 1e-12), np.inf))


class _Products(NamedTuple):
    """Of the local value x and a series z, as (year, cell)."""

    with_series: np.ndarray  # x z
    with_itself: np.ndarray  # x²

    @classmethod
    def of(cls, local: np.ndarray, series: np.ndarray, whitening: np.ndarray) -> "_Products":
        """Whitening takes out what rival predictors explain, so that a slope is that of a joint regression."""
        is_gap = np.isnan(series)
        x = np.where(is_gap, np.nan, whitening @ np.where(is_gap, 0, local))
        z = whitening @ np.where(is_gap, 0, series)
        return cls(x * z, x * x)

    def over_map(self, sites: Sites) -> _Slope:
        return _Slope.of(area_mean(self.with_series, sites.area), area_mean(self.with_itself, sites.area))

    def about(self, nodes: Points, sites: Sites) -> _Slope:
        return _Slope.of(sites.gather(self.with_series, nodes), sites.gather(self.with_itself, nodes))


class FieldFit(NamedTuple):
    """What one fold learns of one such predictor."""

    patterns: PatternFit
    first_slope: float  # of the local value, before the patterns
    slopes: np.ndarray  # in all: one for the map, or else one for each node
    nodes: Points | None
    anomalies: dict[Source, np.ndarray]  # each system's standardised field in the target year

    @classmethod
    def learn(
        cls, fold: FoldFields, column: np.ndarray, standard: np.ndarray, sites: Sites, rivals: Rivals
    ) -> "FieldFit | None":
        """`column` is the predictor as the sample has it. Without any field in this fold, nothing is learnt."""
        fields = fold.fields()
        if not fields:
            return None
        local = _local_value(fold, column, standard)[:-1]
        local = np.where(np.isfinite(standard), local, np.nan)
        area = sites.area / sites.area.sum()
        own_patterns = likeness(fields, len(standard)).sum(axis=0)[:-1]
        beside_all = rivals._replace(likenesses=[*rivals.likenesses, own_patterns]).whitening(standard, area)
        first_slope = _clear_part(_Products.of(local, standard, beside_all).over_map(sites))
        rest = standard - first_slope * local
        patterns = PatternFit.learn(fields, rest, sites, rivals)
        rest = rest - patterns.at(rest, sites).series[:-1]

        products = _Products.of(local, rest, rivals.whitening(standard, area))
        later = products.over_map(sites)
        map_slope = _positive_slope(first_slope, later)
        anomalies = _target_anomalies(fold, fields)
        if len(patterns.bands) == 1 or not np.isfinite(later.variance):
            return cls(patterns, first_slope, np.array([map_slope]), None, anomalies)
        regions = patterns.bands[1]
        assert regions.nodes
        regional = products.about(regions.nodes, sites)
        slopes = map_slope + _real_departures(regional, later, regions.area)
        return cls(patterns, first_slope, slopes.clip(0), regions.nodes, anomalies)

    def at(self, fold: FoldFields, column: np.ndarray, standard: np.ndarray, sites: Sites) -> FieldSeries:
        """The fit at any cells."""
        local = _local_value(fold, column, standard)
        series, by_source = self.patterns.at(standard - self.first_slope * local[:-1], sites)
        slopes = self.slopes if self.nodes is None else sites.spread(self.slopes, self.nodes)
        series += slopes * local
        if not self.anomalies:
            return FieldSeries(series, by_source)

        # The local value is the mean of the systems' anomalies over that mean's deviation, so each has its part in it.
        deviation = column[:-1].std(axis=0) * len(self.anomalies)
        per_anomaly = np.divide(slopes, deviation, np.zeros_like(deviation), where=deviation > 0)
        for system, field in self.anomalies.items():
            (anomaly,) = system.at_cells(field[None], sites)
            part = by_source[system.name] + per_anomaly * anomaly
            # A part that opposes the anomaly fades as that grows, and is gone at one standard deviation.
            removed = np.where(part * anomaly < 0, part * np.minimum(np.abs(anomaly), 1), 0)
            by_source[system.name] = part - removed
            series[-1] -= removed
        return FieldSeries(series, by_source)


def _target_anomalies(fold: FoldFields, fields: list[FoldField]) -> dict[Source, np.ndarray]:
    """Each system's last row at all its points, with 0 at those that are not used. An observed field is no system."""
    if not isinstance(fold.learner, SystemsLearner):
        return {}
    sources = {source.name: source for source in fold.sources}
    anomalies = {}
    for field in fields:
        anomaly = np.zeros(len(field.is_usable))
        anomaly[field.is_usable] = field.standard[-1]
        anomalies[sources[field.name]] = anomaly
    return anomalies


def _local_value(fold: FoldFields, column: np.ndarray, standard: np.ndarray) -> np.ndarray:
    """The systems' standardised mean at each cell (row, cell), and zero where there is none."""
    if not isinstance(fold.learner, SystemsLearner):
        return np.zeros((len(standard) + 1, standard.shape[1]))
    local = standardised(column, len(standard))
    local[np.isnan(local)] = 0
    return local


def _clear_part(slope: _Slope) -> float:
    """The slope, shrunk so as to be 0 unless it is clearly positive."""
    threshold = _CLEARLY**2 * slope.variance
    if slope.estimate <= 0 or slope.estimate**2 <= threshold:
        return 0.0
    return float(slope.estimate - threshold / slope.estimate)


def _positive_slope(first_slope: float, later: _Slope) -> float:
    """The posterior mean of the two slopes' sum, which cannot be negative."""
    if not np.isfinite(later.variance):
        return 0.0
    totals = np.linspace(0, 1, 201)
    additions = totals - first_slope
    log_density = -((additions - later.estimate) ** 2 / later.variance + (additions / _SLOPE_SPREAD) ** 2) / 2
    density = np.exp(log_density - log_density.max())
    return float(density @ totals / density.sum())


def _real_departures(regional: _Slope, whole: _Slope, area: np.ndarray) -> np.ndarray:
    """Each region's slope less the map's, shrunk by the share of such departures that chance does not explain."""
    departures = np.where(np.isfinite(regional.variance), regional.estimate - whole.estimate, np.nan)
    real_variance = np.nan_to_num(area_mean(departures**2 - regional.variance, area)).clip(0)
    return np.nan_to_num(departures) * real_variance / (real_variance + regional.variance)
