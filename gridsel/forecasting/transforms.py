"""Transforms of rainfall, each fitted to one fold's training years at every cell.

Arrays are (row, cell). Each transform takes amounts to the scale of the fit and back.
A trace below zero counts as zero.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
import xarray as xr
from scipy import special

from gridsel.errors import GridselError, unknown
from gridsel.inputs.quantities import has_amount_units, may_be_amount
from gridsel.kernels.climate import memories, square_roots
from gridsel.kernels.knots import interpolate
from gridsel.kernels.ranks import normal_scores

RAIN_DEFAULT = "sqrt"
# No normal score, and no logarithm, goes further than this.
_FAR = 50
# Packing and regridding leave traces of negative rain, of up to this share of a cell's largest value.
_TRACE = 0.01
# If the user has named a transform, they may take up to a tenth of the cell's sum.
_POSITIVE_SHARE = 0.9
# No rainfall keeps above this share of its largest value in every year.
_STEADY_SHARE = 0.9
# Nor does it correlate with last year's at more than this, and by more than so many standard errors.
_MEMORY = 0.6
_MEMORY_ERRORS = 4


def _mean(y: np.ndarray) -> np.ndarray:
    return np.nansum(y, axis=0) / np.maximum(np.isfinite(y).sum(axis=0), 1)


@dataclass(frozen=True)
class _Form(ABC):
    """One kind of transform. Its fields are what it learns, each with the cells along its first axis."""

    # Whether it gives normal scores, in which zero is the score of the dry years' share.
    gives_scores: ClassVar[bool] = False

    @classmethod
    def fit(cls, y: np.ndarray) -> Self:
        """To some training years."""
        return cls()

    def at(self, cells: np.ndarray) -> Self:
        return type(self)(**{name: values[cells] for name, values in vars(self).items()})

    @abstractmethod
    def forward(self, amounts: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def back(self, fitted: np.ndarray) -> np.ndarray: ...


class _Clip(_Form):
    def forward(self, amounts: np.ndarray) -> np.ndarray:
        return np.maximum(amounts, 0.0)

    def back(self, fitted: np.ndarray) -> np.ndarray:
        return fitted.clip(0)


class _SquareRoot(_Form):
    def forward(self, amounts: np.ndarray) -> np.ndarray:
        return square_roots(amounts)

    def back(self, fitted: np.ndarray) -> np.ndarray:
        return fitted.clip(0) ** 2


@dataclass(frozen=True)
class _Log(_Form):
    offset: np.ndarray  # a tenth of the mean, which keeps a dry year from becoming an outlier

    @classmethod
    def fit(cls, y: np.ndarray) -> Self:
        return cls(np.maximum(_mean(y.clip(0)) / 10, np.finfo(float).tiny))

    def forward(self, amounts: np.ndarray) -> np.ndarray:
        return np.log1p(amounts.clip(0) / self.offset)

    def back(self, fitted: np.ndarray) -> np.ndarray:
        return np.expm1(fitted.clip(0, _FAR)) * self.offset


@dataclass(frozen=True)
class _Gamma(_Form):
    """The normal score under a gamma distribution with a mass at zero, as in the Standardised Precipitation Index."""

    dry_share: np.ndarray
    shape: np.ndarray
    scale: np.ndarray
    gives_scores = True

    @classmethod
    def fit(cls, y: np.ndarray) -> Self:
        amounts = y.clip(0)
        dry_share = _mean(np.where(np.isnan(amounts), np.nan, amounts == 0))
        wet = np.where(amounts > 0, amounts, np.nan)
        # Thom's estimator, from the logarithm of the mean less the mean of the logarithms.
        gap = np.maximum(np.log(_mean(wet)) - _mean(np.log(wet)), 1e-8)
        shape = (1 + np.sqrt(1 + 4 * gap / 3)) / (4 * gap)
        return cls(dry_share, shape, _mean(wet) / shape)

    def forward(self, amounts: np.ndarray) -> np.ndarray:
        level = self.dry_share + (1 - self.dry_share) * special.gammainc(self.shape, amounts.clip(0) / self.scale)
        return special.ndtri(level.clip(1e-15, 1 - 1e-15))

    def back(self, fitted: np.ndarray) -> np.ndarray:
        wetter_share = special.ndtr(-fitted) / (1 - self.dry_share)
        return self.scale * special.gammainccinv(self.shape, wetter_share.clip(1e-15, 1))


@dataclass(frozen=True)
class _Empirical(_Form):
    """A broken line through each value and the normal score of its rank. Its knots are (cell, knot)."""

    amounts: np.ndarray
    scores: np.ndarray
    gives_scores = True

    @classmethod
    def fit(cls, y: np.ndarray) -> Self:
        n = np.isfinite(y).sum(axis=0)
        values = np.sort(np.ascontiguousarray(y.T), axis=1).clip(0)
        scores = normal_scores(values, n)
        # The gaps, which are sorted last, repeat the largest value.
        largest = values[np.arange(len(n)), n - 1]
        values = np.where(np.isnan(values), largest[:, None], values)
        # The line goes on at its mean slope, down to zero and far beyond the record.
        slope = (largest - values[:, 0]) / (scores[:, -1] - scores[:, 0])
        return cls(
            amounts=np.column_stack([np.zeros_like(slope), values, largest + _FAR * slope]),
            scores=np.column_stack([scores[:, 0] - values[:, 0] / slope, scores, scores[:, -1] + _FAR]),
        )

    def forward(self, amounts: np.ndarray) -> np.ndarray:
        return _along(amounts, self.amounts, self.scores)

    def back(self, fitted: np.ndarray) -> np.ndarray:
        return _along(fitted, self.scores, self.amounts)


def _along(points: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """numpy.interp, for each cell's own knots."""
    cells, count = knots.shape
    points = np.broadcast_to(points, (len(points), cells))
    return np.ascontiguousarray(interpolate(points.T, knots, heights, np.full(cells, count), last=False).T)


TRANSFORMS: dict[str, type[_Form]] = {
    "clip": _Clip,
    "sqrt": _SquareRoot,
    "log": _Log,
    "gamma": _Gamma,
    "empirical": _Empirical,
}


@dataclass(frozen=True)
class Transform:
    """Whatever falls below the image of zero is a dry season, which gives zero its mass."""

    form: _Form
    is_amount: np.ndarray  # marks the cells that it applies to. The others are left as they are

    def at(self, cells: np.ndarray) -> "Transform":
        return Transform(self.form.at(cells), self.is_amount[cells])

    def forward(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self._where_it_applies(self.form.forward(values), values)

    def back(self, fitted: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self._where_it_applies(self.form.back(fitted), fitted)

    def _where_it_applies(self, changed: np.ndarray, unchanged: np.ndarray) -> np.ndarray:
        return changed if self.is_amount.all() else np.where(self.is_amount, changed, unchanged)

    def training(self, y: np.ndarray) -> np.ndarray:
        """The values that the regression is fitted to. A cell that is always dry stays constant."""
        fitted = self.forward(y)
        if self.form.gives_scores:
            # The dry years fill all levels up to that of zero, so they stand in the middle of those.
            is_dry = self.is_amount & (y <= 0)
            fitted[is_dry] = special.ndtri(special.ndtr(fitted[is_dry]) / 2)
            fitted[np.isnan(fitted) & np.isfinite(y)] = 0
        return fitted


def carries_over(y: np.ndarray) -> np.ndarray:
    """Marks the cells that are never zero and follow last year's value, as the sea's level does and rain does not."""
    least = np.fmin.reduce(y, axis=0, initial=np.inf)
    memory, n, pairs = memories(np.ascontiguousarray(y, float), least)
    has_neighbours = pairs > (len(y) - 1) / 2
    return (least > 0) & has_neighbours & (memory > _MEMORY) & (memory * np.sqrt(n) > _MEMORY_ERRORS)


def holds_amounts(y: np.ndarray) -> np.ndarray:
    """Marks the cells whose values are those of an amount: not negative but for traces, and no level."""
    least = np.fmin.reduce(y, axis=0, initial=np.inf)
    greatest = np.fmax.reduce(y, axis=0, initial=0)
    return (least >= -_TRACE * greatest) & (least <= _STEADY_SHARE * greatest) & ~carries_over(y)


class Scale(NamedTuple):
    """The scale on which a predictand is to be fitted. Its units choose that, and its values choose the cells."""

    transform: str | None = None
    transform_was_named: bool = False  # by the user, so that data which it does not suit are an error
    may_be_amount: bool = False  # nothing was named, and the units allow it. Each cell's values then decide

    @classmethod
    def of(cls, wanted: str | None, predictand: xr.DataArray) -> "Scale":
        if wanted == "auto":
            transform = RAIN_DEFAULT if has_amount_units(predictand) else None
            return cls(transform, may_be_amount=may_be_amount(predictand))
        if wanted == "none":
            return cls()
        if wanted not in TRANSFORMS:
            raise unknown("transform", wanted, ("auto", "none", *TRANSFORMS))
        return cls(wanted, transform_was_named=True)

    def fit(self, y: np.ndarray) -> Transform | None:
        """The transform of some training years, if there is to be one."""
        if self.transform is None or not y.size:
            return None
        is_amount = holds_amounts(y) if self.may_be_amount else _is_mostly_positive(y)
        if self.transform_was_named and not is_amount.all():
            raise GridselError(
                f"transform: {self.transform} is for amounts, but the predictand has values down to {np.nanmin(y):g}."
            )
        with np.errstate(all="ignore"):
            return Transform(TRANSFORMS[self.transform].fit(y), is_amount)


def _is_mostly_positive(y: np.ndarray) -> np.ndarray:
    return np.nansum(y, axis=0) >= _POSITIVE_SHARE * np.nansum(np.abs(y), axis=0)
