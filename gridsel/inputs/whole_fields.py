"""Fields that are used whole: forecast systems' ensemble means, and observed patterns."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gridsel.inputs.learning import EofLearner, Learner
from gridsel.kernels.tolerances import CONSTANT
from gridsel.sites import Points, Sites

# A system says nothing in a fold that has fewer of its years than this, or than half of a short fold's.
FEWEST_SYSTEM_YEARS = 10
# A gridpoint needs values in this share of its system's training years.
_LEAST_SHARE_OF_YEARS = 0.5
# A field's leading modes are large, so this many gridpoints, spread evenly over it, are enough to find them.
MOST_PATTERN_POINTS = 4096


@dataclass(frozen=True, eq=False)
class Source:
    """One system, or one observed field."""

    name: str
    columns: slice  # of the learner's values
    pattern_columns: np.ndarray  # those of them from which its patterns are found
    is_present: np.ndarray  # marks the years that it has
    points: Points | None = None  # its gridpoints, if it has a value at the predictand's cells by position
    is_cell_for_cell: bool = False  # without positions, it has the predictand's own cells

    def serves(self, rows: np.ndarray, training_count: int) -> bool:
        """Whether it has enough training years, and the target year if the rows end with one."""
        is_present = self.is_present[rows]
        needed = min(FEWEST_SYSTEM_YEARS, max(training_count // 2, 2))
        return bool(is_present[:training_count].sum() >= needed and is_present[training_count:].all())

    @property
    def is_local(self) -> bool:
        return self.is_cell_for_cell or self.points is not None

    def at_cells(self, values: np.ndarray, sites: Sites) -> np.ndarray:
        """The learner's values as (year, cell). A neighbour's gap leaves a gap, and a cell out of reach gets zeros."""
        own = values[:, self.columns]
        if self.points is None:
            return own[:, sites.number.astype(int)]
        # Every fold asks for the same.
        if self not in sites.kept:
            sites.kept[self] = np.ascontiguousarray(sites.spread(own, self.points))
        return sites.kept[self]


class FoldField(NamedTuple):
    """One source in one fold, at its gridpoints that vary and have few gaps."""

    name: str
    standard: np.ndarray  # (row, point): standardised by the training years, and 0 where it has no value
    deviation: np.ndarray  # (point,): by which it was divided
    area: np.ndarray


@dataclass(frozen=True)
class FieldsLearner(Learner):
    """Holds the gridpoints of all its sources side by side."""

    sources: tuple[Source, ...]

    def leading_eof(self, rows: np.ndarray, training_count: int) -> Learner:
        columns = np.concatenate([source.pattern_columns for source in self.sources])
        return EofLearner(self.values[:, columns], self.area[columns], 1).for_fold(rows, training_count)


class FoldFields(NamedTuple):
    """What one fold may see of a predictor that is made of whole fields."""

    learner: FieldsLearner
    rows: np.ndarray
    training_count: int

    @property
    def sources(self) -> list[Source]:
        return [source for source in self.learner.sources if source.serves(self.rows, self.training_count)]

    def fields(self) -> list[FoldField]:
        fields = []
        for source in self.sources:
            is_present = source.is_present[self.rows]
            values = self.learner.values[np.ix_(self.rows[is_present], source.pattern_columns)]
            year_count = int(is_present[: self.training_count].sum())
            standard = standardised(values, year_count)
            has_value = np.isfinite(standard)
            is_usable = has_value[:year_count].mean(axis=0) >= _LEAST_SHARE_OF_YEARS
            if not is_usable.any():
                continue
            standard[~has_value] = 0
            of_all_rows = np.zeros((len(self.rows), is_usable.sum()))
            of_all_rows[is_present] = standard.compress(is_usable, axis=1)
            deviation = _deviation(values[:year_count].compress(is_usable, axis=1))
            area = self.learner.area[source.pattern_columns][is_usable]
            fields.append(FoldField(source.name, of_all_rows, deviation, area))
        return fields

    def local_values(self, sites: Sites) -> dict[str, np.ndarray]:
        """Each system's standardised values (row, cell) at some cells."""
        return {
            source.name: standardised(source.at_cells(self.learner.values, sites)[self.rows], self.training_count)
            for source in self.sources
            if source.is_local
        }

    def local_mean(self, sites: Sites) -> np.ndarray:
        """The mean (row, cell) of the systems' standardised values at some cells, or 0 where there is none."""
        total = np.zeros((len(self.rows), len(sites.area)))
        system_count = np.zeros(total.shape, np.int16)
        for standard in self.local_values(sites).values():
            has_value = ~np.isnan(standard)
            np.add(total, standard, out=total, where=has_value)
            system_count += has_value
        return total / np.maximum(system_count, 1)


def standardised(values: np.ndarray, training_count: int) -> np.ndarray:
    """Each column, by its first `training_count` rows. Gaps stay NaN, and a constant becomes NaN."""
    training = values[:training_count]
    with np.errstate(all="ignore"):
        mean = training.mean(axis=0)
        # Passing over gaps takes longer, so it is done only if there are any.
        if np.isnan(mean).any():
            is_present = np.isfinite(training)
            n = is_present.sum(axis=0)
            mean = np.where(is_present, training, 0).sum(axis=0) / n
            anomalies = values - mean
            known = np.where(is_present, anomalies[:training_count], 0)
        else:
            n = training_count
            anomalies = values - mean
            known = anomalies[:training_count]
        variance = np.einsum("yc,yc->c", known, known) / n
        anomalies *= 1 / np.sqrt(np.where(variance > CONSTANT * mean**2, variance, np.nan))
    return anomalies


def _deviation(values: np.ndarray) -> np.ndarray:
    """Each column's standard deviation. Passing over gaps is slow, so it is done only if there are any."""
    deviation = values.std(axis=0)
    return np.nanstd(values, axis=0) if np.isnan(deviation).any() else deviation


def without_reversed(local: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A local value (row, cell), made constant at the cells where it runs against the predictand's training years."""
    covariance = np.nansum(local[: len(y)] * standardised(y, len(y)), axis=0)
    return np.where(covariance > 0, local, 0)


@dataclass(frozen=True)
class SystemsLearner(FieldsLearner):
    """To a method that does not read whole fields, the systems are one local predictor: their mean at the cell.

    If none has a local value, as when they are of another quantity, it is their leading EOF.
    """

    # A method that pools the slope over the map keeps it positive itself, and must see the cells that disagree too.
    keeps_reversed: bool = False

    is_local = True
    needs_sites = True

    @property
    def has_local_value(self) -> bool:
        return any(source.is_local for source in self.sources)

    def columns(self, rows: np.ndarray, y: np.ndarray, sites: Sites | None) -> list[np.ndarray]:
        assert sites is not None
        if not self.has_local_value:
            (leading,) = self.leading_eof(rows, len(y)).columns(rows, y, sites)
            return [np.repeat(leading[:, None], y.shape[1], axis=1)]
        mean = FoldFields(self, rows, len(y)).local_mean(sites)
        return [mean if self.keeps_reversed else without_reversed(mean, y)]


class PatternLearner(FieldsLearner):
    """To a method that does not read whole fields, a pattern is one shared predictor: its leading EOF."""

    words = "the patterns of"

    def for_fold(self, rows: np.ndarray, training_count: int) -> Learner:
        return self.leading_eof(rows, training_count)

    def columns(self, rows: np.ndarray, y: np.ndarray, sites: Sites | None) -> list[np.ndarray]:
        return self.for_fold(rows, len(y)).columns(rows, y, sites)
