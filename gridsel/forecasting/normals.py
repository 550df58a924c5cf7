"""What counts as normal in each fold, and which years' values give its forecast their shape."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gridsel.inputs.folds import Fold
from gridsel.kernels.climate import Climate, SortedYears

# A base period needs this share of its years with data. With this share among the training years, the fit places it.
_LEAST_SHARE = 0.7
# One that lies mostly outside them is of another climate if the two means are this many standard errors apart.
_OTHER_CLIMATE = 3.5
_FEWEST_IN_COMMON = 5


class BaseYears(NamedTuple):
    """Where a base period stands among the training years."""

    stands_for_it: np.ndarray  # (training row, cell): marks the training years that stand for it
    years_later: np.ndarray  # (cell,): its mean year less theirs


class Normals(NamedTuple):
    """Without a base period, both climatologies are that of the training years."""

    normal: Climate  # what the terciles and anomalies are of. They are NaN where it has too few years
    footing: Climate  # what a forecast without a signal is: the normal or, if that will not serve, the training years
    on_normal: np.ndarray  # (cell,): marks where those two are the same
    base_years: BaseYears | None  # of the footing, if there is a base period

    def at(self, cells: np.ndarray) -> "Normals":
        normal = self.normal.at(cells)
        if self.base_years is None:
            return Normals(normal, normal, self.on_normal[cells], None)
        base_years = BaseYears(self.base_years.stands_for_it[:, cells], self.base_years.years_later[cells])
        return Normals(normal, self.footing.at(cells), self.on_normal[cells], base_years)


class Observations:
    """The predictand of some cells, (year, cell), which is sorted once for the climatologies of all folds."""

    def __init__(self, y: np.ndarray, columns: Sequence[np.ndarray], years: np.ndarray) -> None:
        self._years = years
        is_present = np.isfinite(y)
        self._all = np.where(is_present, y, np.nan)
        for column in columns:
            is_present &= np.isfinite(column).reshape(len(y), -1)
        # In the years in which a cell also has every predictor, and so can train.
        self.complete = np.where(is_present, y, np.nan).astype(float, copy=False)

    @cached_property
    def _complete_record(self) -> SortedYears:
        return SortedYears(self.complete)

    @cached_property
    def _whole_record(self) -> SortedYears:
        return SortedYears(self._all)

    def normals(self, fold: Fold, training_rows: np.ndarray) -> Normals:
        training = self._complete_record.climate(fold.is_training)
        if fold.is_base is None:
            return Normals(training, training, np.ones(len(training.n), bool), None)
        base = self._whole_record.climate(fold.is_base)
        is_training = np.isfinite(self.complete[training_rows])
        is_in_both = is_training & fold.is_base[training_rows, None]
        in_common = is_in_both.sum(axis=0)

        # A base period needs as large a share of its years as the training period does.
        is_short = base.n < min(fold.min_years, _LEAST_SHARE * fold.is_base.sum())
        can_be_placed = (in_common >= _LEAST_SHARE * base.n) | _is_same_climate(base, training, in_common)
        varies = base.quantile(1) > base.least
        on_normal = ~is_short & can_be_placed & varies

        # The training years within the base period stand for it, if they are enough, and otherwise all of them.
        has_enough = in_common >= np.minimum(base.n, _FEWEST_IN_COMMON)
        standing = np.where(on_normal & has_enough, is_in_both, is_training)
        with np.errstate(invalid="ignore"):
            # A product with booleans sums the years that they mark.
            base_year = self._years[fold.is_base] @ np.isfinite(self._all[fold.is_base]) / base.n
            standing_year = self._years[training_rows] @ standing / standing.sum(axis=0)
        base_years = BaseYears(standing, np.where(on_normal, base_year - standing_year, 0))
        return Normals(_blanked(base, is_short), _either(on_normal, base, training), on_normal, base_years)


def _blanked(climate: Climate, is_blank: np.ndarray) -> Climate:
    """Without a mean or terciles at some cells."""
    return climate._replace(
        mean=np.where(is_blank, np.nan, climate.mean),
        low=np.where(is_blank, np.nan, climate.low),
        high=np.where(is_blank, np.nan, climate.high),
    )


def _either(takes_first: np.ndarray, first: Climate, second: Climate) -> Climate:
    """At each cell, one of two climatologies."""
    fields = []
    for of_first, of_second in zip(first, second, strict=True):
        by_cell = takes_first if of_first.ndim == 1 else takes_first[:, None]
        fields.append(np.where(by_cell, of_first, of_second))
    return Climate(*fields)


def _is_same_climate(base: Climate, training: Climate, in_common: np.ndarray) -> np.ndarray:
    """Whether the means of two overlapping samples differ by no more than chance allows."""
    squares = sum(np.nansum((sample.values - sample.mean[:, None]) ** 2, axis=1) for sample in (base, training))
    with np.errstate(all="ignore"):
        variance = squares / (base.n + training.n - 2)
        # Means of m and n years, of which c are in both, differ with the variance s² (1/m + 1/n - 2c / mn).
        squared_error = variance * (1 / base.n + 1 / training.n - 2 * in_common / (base.n * training.n))
    return (base.mean - training.mean) ** 2 <= _OTHER_CLIMATE**2 * squared_error
