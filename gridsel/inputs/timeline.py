"""What a time axis holds: which month each step belongs to, and steps that occur twice."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.months import Season, describe

# The month number of January 1970, from which NumPy counts.
_EPOCH = 12 * 1970
# NaT becomes a month number far below this.
_LEAST_MONTH = -(2**40)
# No step lasts this many days.
_DAYS_BEYOND_ANY_STEP = 1000


class SeasonMonths(NamedTuple):
    """The first and the last month number of each year's season."""

    first: np.ndarray
    last: np.ndarray

    def words(self, place: int) -> str:
        """Name one year's season, such as "Sep-Nov 1961"."""
        return describe(self.first[place], self.last[place])


def origin(data: xr.DataArray) -> str:
    """Say what to call the data in a message."""
    return str(data.attrs.get("source_file") or data.name or "The data")


def month_numbers(dates: xr.DataArray) -> np.ndarray:
    """Turn dates of any calendar into month numbers, 12 * year + month - 1."""
    if dates.chunks:
        # Chunking an array chunks its dates too. They are labels, and no job for the user's scheduler.
        dates = dates.compute(scheduler="synchronous")
    values = dates.values
    if values.dtype.kind == "M":
        return values.astype("datetime64[M]").astype(np.int64) + _EPOCH
    try:
        return np.reshape([12 * date.year + date.month - 1 for date in values.flat], values.shape)
    except AttributeError:
        raise GridselError(f"'{dates.name}' does not hold dates. Open the file with gridsel.open_field.") from None


def first_days(months: np.ndarray) -> np.ndarray:
    """Turn month numbers into the dates on which those months begin."""
    return (np.asarray(months, np.int64) - _EPOCH).astype("datetime64[M]").astype("datetime64[s]")


def month_lengths(months: np.ndarray) -> np.ndarray:
    """Count the days in each of some month numbers."""
    return (first_days(months + 1) - first_days(months)) // np.timedelta64(1, "D")


def days_in_months(first: np.ndarray, count: np.ndarray | int) -> np.ndarray:
    """Count the days in `count` months from each of the month numbers `first`, as floats."""
    return (first_days(first + count) - first_days(first)) / np.timedelta64(1, "D")


def whole_months(first: np.ndarray, count: np.ndarray | int) -> dict[str, Any]:
    """Make the coordinates of steps that each cover `count` months from the month numbers `first`."""
    first = np.asarray(first, np.int64)
    return {"time": first_days(first), "days": ("time", days_in_months(first, count))}


def dates_like(data: xr.DataArray, first_label: int, labels: np.ndarray) -> dict[Any, Any]:
    """The dates that some yearly data would have at other labels, if they have any. The years are their first axis."""
    dates = season_months(data)
    if dates is None:
        return {}
    season = Season.spanning(dates.first[0], dates.last[0])
    # A user may have relabelled the years, so that a season ends in another year than its label's.
    label_offset = dates.last[0] // 12 - first_label
    return dict(season_dates(season, labels + label_offset, str(data.dims[0])))


def season_dates(season: Season, years: np.ndarray, dim: str = "year") -> dict[str, tuple[str, np.ndarray]]:
    """Make the coordinates that give each year's season its first and last day."""
    first_months = season.start(0) + 12 * np.asarray(years)
    last_days = first_days(first_months + season.length) - np.timedelta64(1, "D")
    return {"season_start": (dim, first_days(first_months)), "season_end": (dim, last_days)}


def season_months(data: xr.DataArray | xr.Dataset) -> SeasonMonths | None:
    """Return the first and last month number of each season, if the data carry their dates."""
    if "season_start" not in data.coords or "season_end" not in data.coords:
        return None
    first = month_numbers(data["season_start"])
    last = month_numbers(data["season_end"])
    is_undated = first < _LEAST_MONTH
    if is_undated.all():
        return None
    if is_undated.any():
        # Years added by reindexing have no dates, but their labels say what those would be.
        years = data[data["season_start"].dims[0]].values
        dated = np.flatnonzero(~is_undated)[0]
        months_later = 12 * (years - years[dated])
        first = np.where(is_undated, first[dated] + months_later, first)
        last = np.where(is_undated, last[dated] + months_later, last)
    return SeasonMonths(first, last)


def is_submonthly(time: xr.DataArray) -> bool:
    """Tell whether the steps are shorter than a month."""
    stamps = np.unique(time.values)
    if len(stamps) < 2:
        return False
    gaps_in_seconds = np.diff(stamps).astype("timedelta64[s]").astype(float)
    usual_gap_in_days = float(np.median(gaps_in_seconds)) / 86400
    if usual_gap_in_days <= 1.5:
        return True
    # Two overlapping monthly files may stamp the same month on different days.
    return len(stamps) > 2 * len(np.unique(month_numbers(time)))


def _step_keys(data: xr.DataArray, dim: str) -> np.ndarray:
    """Give each step a number, which rises with time and is equal for the same step."""
    if dim == "year":
        return data[dim].values
    if "days" not in data.coords and not is_submonthly(data[dim]):
        return month_numbers(data[dim])
    _, ranks = np.unique(data[dim].values, return_inverse=True)
    if "days" not in data.coords:
        return ranks
    # A month and a season may begin together, so their lengths tell them apart.
    return _DAYS_BEYOND_ANY_STEP * ranks + data["days"].values


def in_order(data: xr.DataArray, dim: str) -> xr.DataArray:
    """Sort the data along `dim`, and keep each step once. A step may repeat only with the same values."""
    keys = _step_keys(data, dim)
    if (np.diff(keys) > 0).all():
        return data
    _, first_places, step_of_place = np.unique(keys, return_index=True, return_inverse=True)
    repeats = np.setdiff1d(np.arange(len(keys)), first_places)
    if len(repeats):
        _refuse_differing_repeats(data, dim, repeats, originals=first_places[step_of_place[repeats]])
    return data.isel({dim: first_places})


def _refuse_differing_repeats(data: xr.DataArray, dim: str, repeats: np.ndarray, originals: np.ndarray) -> None:
    repeated = data.variable.isel({dim: repeats})
    original = data.variable.isel({dim: originals})
    is_close = abs(repeated - original) <= 1e-6 * abs(repeated)
    is_same = is_close | (repeated.isnull() & original.isnull())
    cell_dims = [name for name in is_same.dims if name != dim]
    differing = repeats[~is_same.all(cell_dims).values]
    if not len(differing):
        return
    if dim == "year":
        step = data[dim].values[differing[0]]
    else:
        month = month_numbers(data[dim])[differing[0]]
        step = describe(month, month)
    raise GridselError(f"{origin(data)} has {step} twice, with different values. Remove one of them.")
