"""What counts as normal in each fold, and which years' values give its forecast their shape."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gridsel.analysis.selecting.folds import Fold
from gridsel.kernels.climate import Climate, Record

# A base period with fewer years, or with less than this share of them among the training years, is too thin a
# footing for a forecast. It then sets the terciles alone.
_FEWEST_YEARS = 5
_LEAST_SHARE = 0.7


class Normals(NamedTuple):
    normal: Climate  # its terciles are NaN where it has too few years
    footing: Climate  # what a forecast without a signal is: the normal or, where that is too thin, the training years
    on_normal: np.ndarray  # (cell,): where those two are the same
    footing_rows: np.ndarray | None  # (training row, cell): the footing's years, unless they are all of them

    def at(self, cells: np.ndarray) -> "Normals":
        normal = self.normal.at(cells)
        if self.footing_rows is None:
            return Normals(normal, normal, self.on_normal[cells], None)
        return Normals(normal, self.footing.at(cells), self.on_normal[cells], self.footing_rows[:, cells])


class Observations:
    """The predictand of some cells, (year, cell)."""

    def __init__(self, y: np.ndarray, columns: Sequence[np.ndarray]) -> None:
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
        on_normal = ~is_short & (normal.n >= _FEWEST_YEARS) & (trains_in_base.sum(axis=0) >= _LEAST_SHARE * normal.n)
        footing = Climate(
            *(np.where(on_normal, own.T, other.T).T.copy() for own, other in zip(normal, training, strict=True))
        )
        blanked = {name: np.where(is_short, np.nan, getattr(normal, name)) for name in ("mean", "low", "high")}
        return Normals(normal._replace(**blanked), footing, on_normal, np.where(on_normal, trains_in_base, trains))
