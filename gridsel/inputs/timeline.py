"""What a time axis holds: which month each step belongs to, and steps that occur twice."""

from typing import Any

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.months import Season, describe

_EPOCH = 12 * 1970


def origin(data: xr.DataArray) -> str:
    """What to call the data in a message."""
    return str(data.attrs.get("source_file") or data.name or "The data")


def month_numbers(dates: xr.DataArray) -> np.ndarray:
    # Chunking an array chunks its dates too. They are labels, and no job for the user's scheduler.
    values = (dates.compute(scheduler="synchronous") if dates.chunks else dates).values
    if values.dtype.kind == "M":
        return values.astype("datetime64[M]").astype(np.int64) + _EPOCH
    try:
        return np.reshape([12 * date.year + date.month - 1 for date in values.flat], values.shape)
    except AttributeError:
        raise GridselError(f"'{dates.name}' does not hold dates. Open the file with gridsel.open_field.") from None


def first_days(months: np.ndarray) -> np.ndarray:
    return (np.asarray(months, np.int64) - _EPOCH).astype("datetime64[M]").astype("datetime64[s]")


def month_lengths(months: np.ndarray) -> np.ndarray:
    return (first_days(months + 1) - first_days(months)) // np.timedelta64(1, "D")


def whole_months(first: np.ndarray, count: np.ndarray | int) -> dict[str, Any]:
    """The coordinates of steps that each cover `count` months from the month numbers `first`."""
    first = np.asarray(first, np.int64)
    days = (first_days(first + count) - first_days(first)) / np.timedelta64(1, "D")
    return {"time": first_days(first), "days": ("time", days)}


def season_dates(season: Season, years: np.ndarray, dim: str = "year") -> dict[str, tuple[str, np.ndarray]]:
    """The coordinates that give each year's season its first and last day."""
    starts = season.start(0) + 12 * np.asarray(years)
    last = first_days(starts + season.length) - np.timedelta64(1, "D")
    return {"season_start": (dim, first_days(starts)), "season_end": (dim, last)}


def season_months(data: xr.DataArray | xr.Dataset) -> tuple[np.ndarray, np.ndarray] | None:
    """The first and last month number of each season, if the data carry their dates."""
    if "season_start" not in data.coords or "season_end" not in data.coords:
        return None
    first, last = month_numbers(data["season_start"]), month_numbers(data["season_end"])
    undated = first < -(2**40)
    if undated.all():
        return None
    if undated.any():
        # Years added by reindexing have no dates, but their labels say what those would be.
        years, known = data[data["season_start"].dims[0]].values, np.argmin(undated)
        first, last = (
            np.where(undated, months[known] + 12 * (years - years[known]), months) for months in (first, last)
        )
    return first, last


def is_submonthly(time: xr.DataArray) -> bool:
    stamps = np.unique(time.values)
    if len(stamps) < 2:
        return False
    days = float(np.median(np.diff(stamps).astype("timedelta64[s]").astype(float))) / 86400
    # Two overlapping monthly files may stamp the same month on different days.
    return days <= 1.5 or len(stamps) > 2 * len(np.unique(month_numbers(time)))


def _step_keys(data: xr.DataArray, dim: str) -> np.ndarray:
    """Numbers that rise with the steps, and are equal for the same step."""
    if dim == "year":
        return data[dim].values
    if "days" not in data.coords and not is_submonthly(data[dim]):
        return month_numbers(data[dim])
    ranks = np.unique(data[dim].values, return_inverse=True)[1]
    # A month and a season may begin together, and no step lasts this many days.
    return 1000 * ranks + data["days"].values if "days" in data.coords else ranks


def in_order(data: xr.DataArray, dim: str) -> xr.DataArray:
    """Sorted along `dim`, with each step once. A step may repeat only with the same values."""
    keys = _step_keys(data, dim)
    if (np.diff(keys) > 0).all():
        return data
    _, first, step_of = np.unique(keys, return_index=True, return_inverse=True)
    repeats = np.setdiff1d(np.arange(len(keys)), first)
    if len(repeats):
        repeated = data.variable.isel({dim: repeats})
        original = data.variable.isel({dim: first[step_of[repeats]]})
        is_same = (abs(repeated - original) <= 1e-6 * abs(repeated)) | (repeated.isnull() & original.isnull())
        differing = repeats[~is_same.all([other for other in is_same.dims if other != dim]).values]
        if len(differing):
            step = keys[differing[0]]
            if dim != "year":
                month = month_numbers(data[dim])[differing[0]]
                step = describe(month, month)
            raise GridselError(f"{origin(data)} has {step} twice, with different values. Remove one of them.")
    return data.isel({dim: first})
