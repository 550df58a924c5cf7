"""Transforms of rainfall, each fitted to one fold's training years at every cell."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from scipy import special

from gridsel.errors import GridselError, unknown
from gridsel.inputs.quantities import is_rainfall

_Map = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _mean(y: np.ndarray) -> np.ndarray:
    return np.nansum(y, axis=0) / np.maximum(np.isfinite(y).sum(axis=0), 1)


def _fit_gamma(y: np.ndarray) -> np.ndarray:
    """The share of zeros, and the shape and scale of the other values by Thom's estimator."""
    wet = np.where(y > 0, y, np.nan)
    gap = np.maximum(np.log(_mean(wet)) - _mean(np.log(wet)), 1e-8)
    shape = (1 + np.sqrt(1 + 4 * gap / 3)) / (4 * gap)
    return np.stack([_mean(np.where(np.isnan(y), np.nan, y == 0)), shape, _mean(wet) / shape])


def _to_gamma_score(x: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    return special.ndtri(
        (fitted[0] + (1 - fitted[0]) * special.gammainc(fitted[1], x / fitted[2])).clip(1e-15, 1 - 1e-15)
    )


def _from_gamma_score(z: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    return fitted[2] * special.gammainccinv(fitted[1], (special.ndtr(-z) / (1 - fitted[0])).clip(1e-15, 1))


def _fit_ranks(y: np.ndarray) -> np.ndarray:
    """The knots of a broken line through (value, normal score), as (2, knot, cell). Gaps repeat the largest."""
    n, values = np.isfinite(y).sum(axis=0), np.sort(y, axis=0)
    values = np.where(np.isnan(values), np.fmax.reduce(y, axis=0), values)
    below, upto = ((op(y[:, None], values)).sum(axis=0) for op in (np.less, np.less_equal))
    scores = special.ndtri(np.where(values > 0, (below + upto) / 2, upto).clip(0, n - 0.5) / n)
    # The line goes on beyond the record, at its mean slope.
    slope = (values[-1] - values[0]) / (scores[-1] - scores[0])
    ends = [[0 * n, scores[0] - values[0] / slope], [values[-1] + 50 * slope, scores[-1] + 50]]
    return np.concatenate([np.array(ends[0])[:, None], np.stack([values, scores]), np.array(ends[1])[:, None]], axis=1)


def _along(x: np.ndarray, knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """numpy.interp, for each cell's own knots."""
    right = sum((x > knot).astype(np.int16) for knot in knots[:-1]).clip(1)  # type: ignore[union-attr]
    x0, x1, v0, v1 = (np.take_along_axis(array, right - back, 0) for array in (knots, values) for back in (1, 0))
    return v0 + (v1 - v0) * ((x - x0) / np.where(x1 > x0, x1 - x0, np.inf)).clip(0, 1)


@dataclass(frozen=True)
class _Form:
    fit: Callable[[np.ndarray], np.ndarray]
    forward: _Map
    back: _Map
    # Whether zero maps to the score of the dry years' share, so that dry years belong in the middle of what is below.
    scores: bool = False


TRANSFORMS = {
    "clip": _Form(_mean, lambda x, mean: x, lambda z, mean: z.clip(0)),
    "sqrt": _Form(_mean, lambda x, mean: np.sqrt(x), lambda z, mean: z.clip(0) ** 2),
    # The offset, a tenth of the mean, keeps a dry year from becoming an outlier.
    "log": _Form(_mean, lambda x, mean: np.log1p(10 * x / mean), lambda z, mean: np.expm1(z.clip(0, 50)) * mean / 10),
    "gamma": _Form(_fit_gamma, _to_gamma_score, _from_gamma_score, scores=True),
    "empirical": _Form(_fit_ranks, lambda x, k: _along(x, k[0], k[1]), lambda z, k: _along(z, k[1], k[0]), scores=True),
}
RAIN_DEFAULT = "sqrt"


def transform_name(wanted: str | None, predictand: xr.DataArray) -> str | None:
    name = str(wanted).strip().lower()
    if name not in ("auto", "none", *TRANSFORMS):
        raise unknown("transform", wanted, ("auto", "none", *TRANSFORMS))
    if name == "auto":
        return RAIN_DEFAULT if is_rainfall(predictand) else None
    return None if name == "none" else name


@dataclass(frozen=True)
class Transform:
    """Arrays are (row, cell). Whatever falls below the image of zero is a dry season, which gives zero its mass."""

    name: str
    fitted: np.ndarray
    bounded: np.ndarray  # the cells that it applies to

    @classmethod
    def fit(cls, name: str, y: np.ndarray, insist: bool) -> "Transform":
        # Packing and regridding leave traces of negative rain. More than a trace means that this is no amount.
        bounded = np.nansum(y, axis=0) >= 0.9 * np.nansum(np.abs(y), axis=0)
        if insist and not bounded.all():
            raise GridselError(
                f"transform: {name} is for amounts, but the predictand has values down to {np.nanmin(y):g}."
            )
        with np.errstate(all="ignore"):
            return cls(name, TRANSFORMS[name].fit(y.clip(0)), bounded)

    def at(self, cells: np.ndarray) -> "Transform":
        return replace(self, fitted=self.fitted[..., cells], bounded=self.bounded[cells])

    def forward(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.where(self.bounded, TRANSFORMS[self.name].forward(x.clip(0), self.fitted), x)

    def back(self, z: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.where(self.bounded, TRANSFORMS[self.name].back(z, self.fitted), z)

    def training(self, y: np.ndarray) -> np.ndarray:
        """The values that the regression is fitted to. A cell that is always dry stays constant."""
        z = self.forward(y)
        if TRANSFORMS[self.name].scores:
            z = np.where(self.bounded & (y <= 0), special.ndtri(special.ndtr(z) / 2), z)
        return np.where(np.isnan(z) & np.isfinite(y), 0, z)
