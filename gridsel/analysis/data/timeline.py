"""What a time axis holds: which month each step belongs to, and steps that occur twice."""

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


def steps_per_day(time: xr.DataArray) -> float:
    """0 for data that are monthly or coarser."""
    months, stamps = month_numbers(time), np.unique(time.values)
    if len(stamps) < 2:
        return 0
    days = float(np.median(np.diff(stamps).astype("timedelta64[s]").astype(float))) / 86400
    # Two overlapping monthly files may stamp the same month on different days.
    return 0 if days > 1.5 and len(stamps) <= 2 * len(np.unique(months)) else 1 / days


def in_order(data: xr.DataArray, dim: str) -> xr.DataArray:
    """Sorted along `dim`, with each step once. A step may repeat only with the same values."""
    dated = dim != "year"
    if not dated:
        keys = data[dim].values
    elif steps_per_day(data[dim]):
        keys = np.unique(data[dim].values, return_inverse=True)[1]
    else:
        keys = 16 * month_numbers(data[dim]) + (data["months"].values if "months" in data.coords else 0)
    if (np.diff(keys) > 0).all():
        return data
    _, first, back = np.unique(keys, return_index=True, return_inverse=True)
    again = np.setdiff1d(np.arange(len(keys)), first)
    if len(again):
        one, other = data.variable.isel({dim: again}), data.variable.isel({dim: first[back[again]]})
        same = (abs(one - other) <= 1e-6 * abs(one)) | (one.isnull() & other.isnull())
        if len(wrong := again[~same.all([d for d in same.dims if d != dim]).values]):
            month = month_numbers(data[dim])[wrong[0]] if dated else 0
            step = describe(month, month) if dated else keys[wrong[0]]
            raise GridselError(f"{origin(data)} has {step} twice, with different values. Remove one of them.")
    return data.isel({dim: first})
