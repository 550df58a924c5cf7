"""What a hindcast's skill is measured against."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy import special

from gridsel.errors import GridselError
from gridsel.forecasting.driver import Driver
from gridsel.forecasting.hindcasts import Hindcaster
from gridsel.forecasting.transforms import Scale
from gridsel.inputs.folds import Fold, hindcast_folds
from gridsel.inputs.issues import unfinished_years
from gridsel.inputs.pairing import Paired, pair
from gridsel.inputs.predictors import ByLabel, Trend
from gridsel.inputs.timeline import dates_like
from gridsel.results.kinds import Kind
from gridsel.results.record import Record
from gridsel.settings import REFERENCES, MethodSettings, SelectionSettings

_NORMAL_YEARS = 30
# With last year's value as the predictor, each gap costs two years.
_PERSISTENCE_MIN_YEARS = 5


class Forecasts(NamedTuple):
    """One side of a comparison. Each field is (year, cell)."""

    mean: np.ndarray
    crps: np.ndarray
    prob_below: np.ndarray
    prob_above: np.ndarray
    threshold_low: np.ndarray
    threshold_high: np.ndarray

    @classmethod
    def of(cls, past: Mapping[Any, Any]) -> "Forecasts":
        return cls(*(flat(past[name]) for name in cls._fields))

    @classmethod
    def of_climatology(cls, past: Mapping[Any, Any]) -> "Forecasts":
        return cls(
            mean=flat(past["climatology"]),
            crps=flat(past["crps_climatology"]),
            prob_below=flat(past["climate_below"]),
            prob_above=flat(past["climate_above"]),
            threshold_low=flat(past["threshold_low"]),
            threshold_high=flat(past["threshold_high"]),
        )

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


def flat(values: xr.DataArray | np.ndarray) -> np.ndarray:
    """(year, *cells) as (year, cell)."""
    return np.asarray(values).reshape(len(values), -1)


def on_same_events(first: Forecasts, second: Forecasts) -> tuple[Forecasts, Forecasts]:
    """Both, for the same categories. Where their terciles differ, they meet half-way, which favours neither."""
    low = (first.threshold_low + second.threshold_low) / 2
    high = (first.threshold_high + second.threshold_high) / 2
    return first.cut_at(low, high), second.cut_at(low, high)


def have_same_values(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether they agree wherever both have a value, up to the rounding of single precision."""
    in_both = np.isfinite(first) & np.isfinite(second)
    return bool(np.allclose(first[in_both], second[in_both], rtol=1e-5, atol=0))


def reference_forecasts(past: xr.Dataset, record: Record, reference: str | xr.Dataset) -> tuple[str, Forecasts | None]:
    """The reference's name and, but for climatology, its forecasts of the years and cells of `past`."""
    if isinstance(reference, xr.Dataset):
        method = Record.of(reference, Kind.HINDCAST, "A reference must be a hindcast of the same cells.").method
        return another_hindcast(method), Forecasts.of(_aligned(past["observed"], reference))
    name, hindcaster = reference_hindcaster(past, record, reference)
    return name, Forecasts.of(hindcaster.run()) if hindcaster else None


def reference_hindcaster(past: xr.Dataset, record: Record, reference: str) -> tuple[str, Hindcaster | None]:
    """The reference's name, and what makes its forecasts, unless `past` holds them. It reads only the observations."""
    name = str(reference).strip().lower()
    if name not in REFERENCES:
        raise GridselError(f"reference must be a hindcast, or one of {', '.join(REFERENCES)}; not {reference!r}.")
    if name == "climatology":
        return name, None
    hindcaster_of = {"trend": _by_trend, "normal": _by_latest_years, "persistence": _by_persistence}
    return name, hindcaster_of[name](past, record)


def another_hindcast(method: str) -> str:
    """The name of a reference that the user has made."""
    return f"another hindcast, by {method}"


def _years_with_data(observed: xr.DataArray) -> np.ndarray:
    return observed.notnull().any(observed.dims[1:]).values


def _aligned(observed: xr.DataArray, reference: xr.Dataset) -> xr.Dataset:
    year_dim = observed.dims[0]
    if dict(reference["observed"].sizes) | {year_dim: len(observed)} != dict(observed.sizes):
        raise GridselError("A reference must be a hindcast of the same cells.")
    reference = reference.compute().reindex_like(observed).transpose(*observed.dims, ...)
    if not have_same_values(observed.values, reference["observed"].values):
        raise GridselError("The reference is a hindcast of other observations, so the two cannot be compared.")
    return reference


def _by_trend(past: xr.Dataset, record: Record) -> Hindcaster:
    """The hindcast's own method and folds, with a trend as the only candidate."""
    paired, is_base = _with_base_period(_paired(past, record, Trend()), past)
    had_forced_trend = set(record.trends) & set(record.selection.always or ())
    selection = replace(record.selection.for_other_predictors(), always=paired.names if had_forced_trend else None)
    folds = hindcast_folds(paired, record.folds, selection.min_years, is_base)
    return Hindcaster(paired, _driver(paired, record, record.method, selection), folds)


def _by_latest_years(past: xr.Dataset, record: Record) -> Hindcaster:
    """Climatology, with each fold's 30 latest training years as its base period."""
    paired = _paired(past, record, Trend())
    no_predictors = replace(record.selection.for_other_predictors(), max_predictors=0, errors=SelectionSettings.errors)
    has_data = _years_with_data(past["observed"])

    def on_latest_years(fold: Fold) -> Fold:
        is_latest = np.zeros(len(has_data), bool)
        is_latest[np.flatnonzero(fold.is_training & has_data)[-_NORMAL_YEARS:]] = True
        return replace(fold, is_base=is_latest)

    folds = hindcast_folds(paired, record.folds, record.selection.min_years, None)
    return Hindcaster(paired, _driver(paired, record, "aic", no_predictors), [on_latest_years(fold) for fold in folds])


def _by_persistence(past: xr.Dataset, record: Record) -> Hindcaster:
    """The hindcast's own method, with the latest value that was known at the issue as the only candidate."""
    lag = 1 + unfinished_years(_observed(past, record))
    paired, is_base = _with_base_period(_paired(past, record, ByLabel(_years_before(past["observed"], lag))), past)
    if is_base is None:
        # The years that lack last year's value still count towards the terciles.
        is_base = np.ones(len(paired.years), bool)
    # A later year's predictor is the target's own observation, so that year must be left out too.
    scheme = replace(record.folds, leave_out=max(record.folds.leave_out, 2 * lag + 1))
    folds = hindcast_folds(paired, scheme, _PERSISTENCE_MIN_YEARS, is_base)
    selection = replace(record.selection.for_other_predictors(), errors=SelectionSettings.errors)
    return Hindcaster(paired, _driver(paired, record, record.method, selection), folds)


def _observed(past: xr.Dataset, record: Record) -> xr.DataArray:
    """With the hindcast's lead, so that a reference knows no more than it did."""
    return past["observed"] if record.lead is None else past["observed"].assign_attrs(months_ahead=record.lead)


def _paired(past: xr.Dataset, record: Record, predictor: Trend | ByLabel) -> Paired:
    observed = _observed(past, record)
    return pair(observed, {"reference": predictor}, str(observed.dims[0]))


def _driver(paired: Paired, record: Record, method: str, selection: SelectionSettings) -> Driver:
    """On the scale that the hindcast used. The labels that chose it are not kept with its observations."""
    driver = Driver.of(paired, MethodSettings(method, transform="none", dry_below=record.dry_below), selection)
    transform = None if record.transform == "none" else record.transform
    return replace(driver, scale=Scale(transform, may_be_amount=record.may_be_amount))


def _with_base_period(paired: Paired, past: xr.Dataset) -> tuple[Paired, np.ndarray | None]:
    """The pairing with the observations of any base period added, but not trained on; and which years are its."""
    if "base_observed" not in past:
        return paired, None
    dim = paired.dim
    predictand = paired.predictand
    years = np.union1d(paired.years, past["base_year"].values)
    is_in_period = np.isin(years, paired.years)
    is_base = np.isin(years, past["base_year"].values)
    # The hindcast trained only on the years in which it has an observation somewhere.
    was_trained_on = np.isin(years, paired.years[_years_with_data(predictand)])
    of_base = past["base_observed"].transpose("base_year", *predictand.dims[1:])
    rows = np.zeros(len(years), int)
    rows[is_in_period] = np.arange(len(predictand))
    rows[is_base] = len(predictand) + np.arange(len(of_base))
    values = np.concatenate([predictand.data, of_base.data])[rows]

    # An added year takes the place of the nearest later one, or else of the last.
    places = np.searchsorted(paired.years, years).clip(max=len(paired.years) - 1)
    coords = {name: coord for name, coord in predictand.coords.items() if dim not in coord.dims}
    coords |= dates_like(predictand, paired.years[0], years)
    if "trials" in predictand.coords:
        coords["trials"] = xr.DataArray(predictand["trials"].values[places], dims=[dim])
    columns = {
        name: replace(
            column, values=column.values[places].where(xr.Variable(dim, was_trained_on)), is_covered=is_in_period
        )
        for name, column in paired.columns.items()
    }
    return Paired(xr.DataArray(values, coords, predictand.dims, attrs=predictand.attrs), years, columns), is_base


def _years_before(observed: xr.DataArray, lag: int) -> xr.DataArray:
    dim = observed.dims[0]
    earlier = observed.shift({dim: lag})
    labels = observed[dim].values
    if labels.dtype.kind not in "fiu":
        return earlier
    without_dates = observed.reset_coords(drop=True)
    return earlier.copy(data=without_dates.reindex({dim: labels - lag}).data)
