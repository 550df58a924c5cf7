"""What counts as normal in each fold, and which years' values give its forecast their shape."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gridsel.inputs.folds import Fold
from gridsel.kernels.climate import Climate, Record

# A base period needs this share of its years with data. With this share among the training years, the fit places it.
_LEAST_SHARE = 0.7
# One that lies mostly outside them is of another climate if the two means are this many standard errors apart.
_OTHER_CLIMATE = 3.5
_FEWEST_IN_COMMON = 5


class Place(NamedTuple):
    """Where a base period stands among the training years."""

    rows: np.ndarray  # (training row, cell): the training years that stand for it
    years_later: np.ndarray  # (cell,): its mean year less theirs


class Normals(NamedTuple):
    normal: Climate  # its terciles are NaN where it has too few years
    footing: Climate  # what a forecast without a signal is: the normal or, if that will not serve, the training years
    on_normal: np.ndarray  # (cell,): where those two are the same
    place: Place | None  # of the footing, if there is a base period

    def at(self, cells: np.ndarray) -> "Normals":
        normal = self.normal.at(cells)
        if self.place is None:
            return Normals(normal, normal, self.on_normal[cells], None)
        place = Place(self.place.rows[:, cells], self.place.years_later[cells])
        return Normals(normal, self.footing.at(cells), self.on_normal[cells], place)


class Observations:
    """The predictand of some cells, (year, cell)."""

    def __init__(self, y: np.ndarray, columns: Sequence[np.ndarray], years: np.ndarray) -> None:
        self._years = years
        is_present = np.isfinite(y)
        self._all = np.where(is_present, y, np.nan)
        for column in columns:
            is_present &= np.isfinite(column).reshape(len(y), -1)
        # In the years that a cell can train on.
        self.complete = np.where(is_present, y, np.nan).astype(float, copy=False)

    @cached_property
    def _complete_record(self) -> Record:
        return Record(self.complete)

    @cached_property
    def _whole_record(self) -> Record:
        return Record(self._all)

    def normals(self, fold: Fold) -> Normals:
        rows = fold.design.rows[: fold.design.train]
        training = self._complete_record.climate(np.isin(np.arange(len(self.complete)), rows))
        if fold.base is None:
            return Normals(training, training, np.ones(len(training.n), bool), None)
        normal = self._whole_record.climate(fold.base)
        # A base period needs as large a share of its years as the training period does.
        is_short = normal.n < min(fold.min_years, _LEAST_SHARE * fold.base.sum())
        trains = np.isfinite(self.complete[rows])
        trains_in_base = trains & fold.base[rows, None]
        in_common = trains_in_base.sum(axis=0)
        fits_in = (in_common >= _LEAST_SHARE * normal.n) | _is_same_climate(normal, training, in_common)
        on_normal = ~is_short & fits_in & (normal.quantile(1) > normal.least)
        fields = (np.where(on_normal, own.T, other.T).T.copy() for own, other in zip(normal, training, strict=True))
        standing = np.where(on_normal & (in_common >= np.minimum(normal.n, _FEWEST_IN_COMMON)), trains_in_base, trains)
        with np.errstate(invalid="ignore"):
            base_year = self._years[fold.base] @ np.isfinite(self._all[fold.base]) / normal.n
            years_later = np.where(on_normal, base_year - self._years[rows] @ standing / standing.sum(axis=0), 0)
        blanked = {name: np.where(is_short, np.nan, getattr(normal, name)) for name in ("mean", "low", "high")}
        return Normals(normal._replace(**blanked), Climate(*fields), on_normal, Place(standing, years_later))


def _is_same_climate(base: Climate, training: Climate, in_common: np.ndarray) -> np.ndarray:
    """Whether the means of two overlapping samples differ by no more than chance allows."""
    squares = sum(np.nansum((sample.values - sample.mean[:, None]) ** 2, axis=1) for sample in (base, training))
    with np.errstate(all="ignore"):
        variance = squares / (base.n + training.n - 2)
        squared_error = variance * (1 / base.n + 1 / training.n - 2 * in_common / (base.n * training.n))
    return (base.mean - training.mean) ** 2 <= _OTHER_CLIMATE**2 * squared_error
