"""What a hindcast's skill is measured against."""

import json
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy import special

from gridsel.errors import GridselError
from gridsel.forecasting.hindcasts import run_folds
from gridsel.forecasting.procedure import Procedure
from gridsel.inputs.folds import Fold, hindcast_folds
from gridsel.inputs.pairing import Paired, pair, period_of
from gridsel.inputs.predictors import ByLabel, Trend

REFERENCES = ("climatology", "trend", "normal", "persistence")
_NORMAL_YEARS = 30


class Forecasts(NamedTuple):
    """One side of a comparison. Each field is (year, cell)."""

    mean: np.ndarray
    crps: np.ndarray
    prob_below: np.ndarray
    prob_above: np.ndarray
    threshold_low: np.ndarray
    threshold_high: np.ndarray

    @classmethod
    def of(cls, past: xr.Dataset) -> "Forecasts":
        return cls(*(flat(past[name]) for name in cls._fields))

    @classmethod
    def of_climatology(cls, past: xr.Dataset) -> "Forecasts":
        names = "climatology", "crps_climatology", "climate_below", "climate_above", "threshold_low", "threshold_high"
        return cls(*(flat(past[name]) for name in names))

    def cut_at(self, low: np.ndarray, high: np.ndarray) -> "Forecasts":
        """With its probabilities moved to other thresholds, along the normal distribution that its own two fix."""
        moves = (low != self.threshold_low) | (high != self.threshold_high)
        if not (moves & np.isfinite(self.prob_below)).any():
            return self
        score_low = special.ndtri(self.prob_below.clip(1e-9, 1 - 1e-9))
        score_high = -special.ndtri(self.prob_above.clip(1e-9, 1 - 1e-9))
        width = self.threshold_high - self.threshold_low
        slope = (score_high - score_low) / np.where(width > 0, width, np.nan)
        below = special.ndtr(score_low + slope * (low - self.threshold_low))
        above = special.ndtr(-score_high - slope * (high - self.threshold_high))
        return self._replace(
            prob_below=np.where(moves, below, self.prob_below),
            prob_above=np.where(moves, above, self.prob_above),
            threshold_low=low,
            threshold_high=high,
        )


def flat(values: xr.DataArray) -> np.ndarray:
    """(year, *cells) as (year, cell)."""
    return values.values.reshape(len(values), -1)


def on_same_events(own: Forecasts, other: Forecasts) -> tuple[Forecasts, Forecasts]:
    """Both, for the same categories. Where their terciles differ, they meet half-way, which favours neither."""
    low = (own.threshold_low + other.threshold_low) / 2
    high = (own.threshold_high + other.threshold_high) / 2
    return own.cut_at(low, high), other.cut_at(low, high)


def reference_forecasts(past: xr.Dataset, reference: str | xr.Dataset) -> tuple[str, Forecasts]:
    """The reference's name, and its forecasts of the years and cells of `past`, whose years come first."""
    if isinstance(reference, xr.Dataset):
        forecasts = Forecasts.of(_aligned(past, reference))
        return f"another hindcast, by {reference.attrs['method']}", forecasts
    name = str(reference).strip().lower()
    if name not in REFERENCES:
        raise GridselError(f"reference must be a hindcast, or one of {', '.join(REFERENCES)}; not {reference!r}.")
    if name == "climatology":
        return name, Forecasts.of_climatology(past)
    return name, Forecasts.of(_hindcast_reference(past, name))


def _aligned(past: xr.Dataset, reference: xr.Dataset) -> xr.Dataset:
    observed = past["observed"]
    if "observed" not in reference or "crps" not in reference:
        raise GridselError("A reference must be a hindcast of the same cells.")
    sizes = dict(reference["observed"].sizes) | {observed.dims[0]: len(observed)}
    if sizes != dict(observed.sizes):
        raise GridselError("A reference must be a hindcast of the same cells.")
    reference = reference.compute().reindex_like(observed).transpose(*observed.dims)
    if not have_same_values(observed.values, reference["observed"].values):
        raise GridselError("The reference is a hindcast of other observations, so the two cannot be compared.")
    return reference


def have_same_values(first: np.ndarray, second: np.ndarray) -> bool:
    """Wherever both have one, and up to the rounding of single precision."""
    in_both = np.isfinite(first) & np.isfinite(second)
    return bool(np.allclose(first[in_both], second[in_both], rtol=1e-5, atol=0))


def _hindcast_reference(past: xr.Dataset, name: str) -> xr.Dataset:
    """The hindcast's own method, scheme and years, with only the reference's predictor."""
    attrs, settings = past.attrs, json.loads(past.attrs["settings"])
    observed = past["observed"]
    dim = str(observed.dims[0])
    predictor: Any = Trend()
    options = {key: settings[key] for key in ("alpha", "count_variance")}
    method, leave_out, min_years = attrs["method"], int(attrs.get("leave_out", 5)), settings["min_years"]
    if name == "trend" and settings["always_trend"]:
        options["always"] = name
    elif name == "normal":
        method = "aic"
        options["max_predictors"] = 0
    elif name == "persistence":
        predictor = ByLabel(_year_before(observed, dim))
        # The next year's predictor is the target's own observation, and each gap now costs two years.
        leave_out = max(leave_out, 3)
        min_years = 5
    paired = pair(observed, {name: predictor}, dim)
    base = None
    if "base_observed" in past and name != "normal":
        paired, base = _with_base_period(paired, past["base_observed"])
    elif name == "persistence":
        # The years that lack last year's value still count towards the terciles.
        base = np.ones(len(paired.years), bool)
    procedure = Procedure.of(
        paired,
        method,
        "none",
        settings["dry_below"],
        family=attrs["family"],
        leave_out=settings["inner_leave_out"],
        **options,
    )
    transform = None if attrs["transform"] == "none" else attrs["transform"]
    procedure = replace(procedure, transform=transform, insists=False, may_be_amount=settings["may_be_amount"])
    folds = hindcast_folds(paired, attrs["scheme"], leave_out, int(attrs.get("initial_years", 20)), min_years, base)
    if name == "normal":
        has_data = np.isfinite(flat(observed)).any(axis=1)
        folds = [_on_latest_years(fold, has_data) for fold in folds]
    period = period_of(paired)
    return run_folds(paired, procedure, folds).isel({dim: slice(period[0], period[-1] + 1)})


def _with_base_period(paired: Paired, base_observed: xr.DataArray) -> tuple[Paired, np.ndarray]:
    """The pairing, with the base period's observations added but not trained on; and which years are its."""
    ((name, column),) = paired.columns.items()
    dim, dims = paired.dim, paired.predictand.dims
    base_years = base_observed["base_year"].values
    years = np.union1d(paired.years, base_years)
    places = np.searchsorted(paired.years, years).clip(max=len(paired.years) - 1)
    in_period, is_base = np.isin(years, paired.years), np.isin(years, base_years)
    values = np.full((len(years), *paired.predictand.shape[1:]), np.nan)
    values[in_period] = paired.predictand.values
    # The hindcast trained only on the years in which it has an observation somewhere.
    trains = np.isfinite(values).reshape(len(years), -1).any(axis=1)
    values[is_base] = base_observed.transpose("base_year", *dims[1:]).values
    coords = {key: coord for key, coord in paired.predictand.coords.items() if dim not in coord.dims}
    if "trials" in paired.predictand.coords:
        coords["trials"] = xr.DataArray(paired.predictand["trials"].values[places], dims=[dim])
    predictor = column.values[places].where(xr.Variable(dim, trains))
    columns = {name: replace(column, values=predictor, covered=in_period)}
    return Paired(xr.DataArray(values, coords, dims), years, columns), is_base


def _year_before(observed: xr.DataArray, dim: str) -> xr.DataArray:
    earlier = observed.shift({dim: 1})
    labels = observed[dim].values
    if labels.dtype.kind not in "fiu":
        return earlier
    follows_on = np.diff(labels, prepend=labels[0]) == 1
    return earlier.where(xr.Variable(dim, follows_on))


def _on_latest_years(fold: Fold, has_data: np.ndarray) -> Fold:
    rows = fold.design.rows[: fold.design.train]
    latest = rows[has_data[rows]][-_NORMAL_YEARS:]
    return replace(fold, base=np.isin(np.arange(len(has_data)), latest))
