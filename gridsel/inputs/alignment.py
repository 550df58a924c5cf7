"""Which value of one series or field goes with each year of the predictand."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from gridsel.errors import GridselError
from gridsel.inputs.issues import lead_of
from gridsel.inputs.predictors import ByLabel, Concurrent
from gridsel.inputs.timeline import SeasonMonths, month_numbers, season_months
from gridsel.months import Season, describe


@dataclass(frozen=True)
class Timing:
    """When a dated predictor's values are from. A place is that of a year among the predictand's."""

    months: SeasonMonths
    target: SeasonMonths
    is_model: bool  # the values are forecasts of those months, and not observations
    issued: np.ndarray | None  # the month in which each forecast started, if that is known
    is_concurrent: bool

    def source(self, place: int) -> str:
        """Where one year's value comes from, such as "Sep-Nov 1961"."""
        if self.issued is not None:
            return f"forecast issued in {describe(self.issued[place], self.issued[place])}"
        return f"forecast of {self.months.words(place)}" if self.is_model else self.months.words(place)

    def sentence(self, place: int) -> str:
        """What predicts what in one year."""
        months = self.months.words(place)
        target = self.target.words(place)
        if not self.is_model:
            subject = months
        elif months == target or self.issued is None:
            subject = f"the {self.source(place)}"
        else:
            subject = f"the {self.source(place)} for {months}"
        verb = "is paired, not as a forecast, with" if self.is_concurrent else "predicts"
        return f"{subject} {verb} {target}"

    def lead(self, place: int) -> str:
        """The source in months from the target's first, which is the same in every year."""
        start = self.target.first[place]
        if self.issued is not None:
            return f"issued {self.issued[place] - start:+}"
        return f"{self.months.first[place] - start:+} to {self.months.last[place] - start:+}"


class Aligned(NamedTuple):
    """One series or field on the predictand's years."""

    data: xr.DataArray
    is_covered: np.ndarray  # marks the years that its record reaches
    timing: Timing | None  # None if it is paired by labels


def on_years_of(name: str, predictor: Any, predictand: xr.DataArray, is_model: bool = False) -> Aligned:
    """The predictor on the predictand's years, with NaN in those that it does not reach.

    `is_model` says that it holds forecasts, even if it does not say when they were issued.
    """
    dim = predictand.dims[0]
    wrappers = set()
    while isinstance(predictor, Concurrent | ByLabel):
        wrappers.add(type(predictor))
        predictor = predictor.data
    data = _as_data_array(name, predictor, predictand)
    target = season_months(predictand)
    months = None
    if ByLabel not in wrappers:
        months = season_months(data)
        _refuse_wrong_dates(name, data, months, target)

    if months is None or target is None:
        places = _places(name, dim, *_labels(name, data, predictand))
        timing = None
    else:
        is_model = is_model or "issued" in data.coords
        lead = lead_of(predictand)
        may_overlap = is_model or Concurrent in wrappers
        if lead is not None and may_overlap and "issued" not in data.coords:
            raise GridselError(
                f"Predictor {name} is of the target season itself, and may not have been known at the issue date. "
                "If it is a model's forecast, set issued to the month in which the model started."
            )
        ends = _wanted_ends(name, data, months, target, may_overlap, lead or 0)
        places = _places(name, dim, months.last, ends)
        issued = None
        if "issued" in data.coords:
            issued = ends - (months.last[0] - month_numbers(data["issued"])[0])
        starts = ends - (months.last[0] - months.first[0])
        timing = Timing(SeasonMonths(starts, ends), target, is_model, issued, Concurrent in wrappers)

    is_covered = places >= 0
    yearly_coords = [coord for coord in data.coords if dim in data[coord].dims]
    data = data.drop_vars(yearly_coords).transpose(dim, ...)
    if not np.array_equal(places, np.arange(len(data))):
        data = data.isel({dim: places.clip(0)})
    if not is_covered.all():
        data = data.where(xr.Variable(dim, is_covered))
    return Aligned(data, is_covered, timing)


def _places(name: str, dim: Any, labels: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted label is among the predictor's, or -1."""
    if len(np.unique(labels)) < len(labels):
        raise GridselError(f"Predictor {name} has the same {dim} twice.")
    return pd.Index(labels).get_indexer(wanted)


def _labels(name: str, data: xr.DataArray, predictand: xr.DataArray) -> tuple[np.ndarray, np.ndarray]:
    """The predictor's labels, and those that the predictand wants. If either has none, they pair in order."""
    dim = predictand.dims[0]
    labels = data[dim].values
    if dim in data.coords and dim in predictand.coords:
        return labels, predictand[dim].values
    if len(labels) != len(predictand):
        raise GridselError(
            f"Predictor {name} has {len(labels)} values for {len(predictand)}, and no labels to pair by."
        )
    return labels, labels


def _refuse_wrong_dates(
    name: str, data: xr.DataArray, months: SeasonMonths | None, target: SeasonMonths | None
) -> None:
    if months is not None:
        dated_season = str(Season.spanning(months.first[0], months.last[0]))
        named_season = data.attrs.get("season", dated_season)
        if named_season != dated_season:
            raise GridselError(
                f"Predictor {name} is of {named_season}, but carries the dates of {dated_season}. A Dataset has one "
                "set of dates for all its variables, so give predictors of different seasons in a dict."
            )
    if (months is None) == (target is None):
        return
    if target is None:
        cause = f"Predictor {name} has dates, but the predictand has none"
        cure = "gridsel.seasonal(predictand, season)"
    else:
        cause = f"The predictand has dates, but predictor {name} has none"
        cure = "gridsel.seasonal(predictor, season)"
    raise GridselError(
        f"{cause}, so it could come from after the season that it predicts. pandas, groupby and sums of different "
        f"seasons drop dates. Give them with {cure}; or, if each value of {name} is labelled with the year that it "
        "predicts, wrap it in gridsel.ByLabel."
    )


def _wanted_ends(
    name: str, data: xr.DataArray, months: SeasonMonths, target: SeasonMonths, may_overlap: bool, lead: int
) -> np.ndarray:
    """The last month of the predictor's season that each target season takes, `lead` months before it begins."""
    example_end = months.last[0]

    def latest_end(limit: np.ndarray) -> np.ndarray:
        """The last month, up to each limit, in which the predictor's season ends."""
        return limit - (limit - example_end) % 12

    if not may_overlap:
        return latest_end(target.first - lead - 1)

    later_months = example_end - months.first[0]

    def overlap(end: int) -> int:
        """How many months the season with this end shares with the first target season."""
        return min(end, target.last[0]) - max(end - later_months, target.first[0]) + 1

    # The latest season that begins before the target is over; or the one before, if that overlaps it more.
    ends = latest_end(target.last + later_months)
    if overlap(ends[0] - 12) > overlap(ends[0]):
        ends = ends - 12
    if "issued" in data.coords:
        months_from_issue = example_end - month_numbers(data["issued"])[0]
        if ends[0] - months_from_issue > target.first[0]:
            raise GridselError(f"Predictor {name} was issued after the target season had begun. Use an earlier start.")
        if ends[0] - months_from_issue > target.first[0] - lead:
            raise GridselError(f"Predictor {name} was started after the issue date. Use an earlier start.")
    elif overlap(ends[0]) < 1:
        raise GridselError(
            f"Predictor {name} is concurrent or a forecast system, but its season does not overlap the target."
        )
    return ends


def _as_data_array(name: str, predictor: Any, predictand: xr.DataArray) -> xr.DataArray:
    dim = predictand.dims[0]
    if isinstance(predictor, pd.Series):
        predictor = _from_series(name, predictor, predictand)
    if isinstance(predictor, np.ndarray | list | tuple) and np.ndim(predictor) == 1:
        predictor = xr.DataArray(predictor, dims=[dim])
    if not isinstance(predictor, xr.DataArray) or predictor.dtype.kind not in "fiub":
        raise GridselError(
            f"Predictor {name} must be a DataArray of numbers, a series of strings, or gridsel.Trend(). "
            "What is screened or learnt from must be numbers."
        )
    if not predictor.sizes.get(dim):
        raise GridselError(f"Predictor {name} has no values along '{dim}'. Reduce it with gridsel.seasonal first.")
    return predictor


def _from_series(name: str, series: pd.Series, predictand: xr.DataArray) -> xr.DataArray | np.ndarray:
    """With its labels, unless they are only the row numbers that pandas gives by default."""
    dim = predictand.dims[0]
    if isinstance(series.index, pd.DatetimeIndex) and predictand[dim].dtype.kind != "M":
        raise GridselError(f"Predictor {name} has dates for labels. Reduce it with gridsel.seasonal(series, season).")
    starts_at_zero = all(series.index[:1] == 0)
    can_be_matched = dim in predictand.coords and not isinstance(series.index, pd.RangeIndex)
    if can_be_matched or not starts_at_zero:
        return xr.DataArray(series.rename_axis(dim))
    return series.to_numpy()
