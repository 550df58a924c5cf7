"""From daily, monthly or seasonal steps, or a model's starts and leads, to one value a year."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from gridsel.analysis.data import timeline
from gridsel.analysis.data.ensembles import mean_of_models
from gridsel.analysis.data.timeline import month_numbers, origin
from gridsel.errors import GridselError, unknown
from gridsel.months import NAMES, Season, month_of

HOWS = ("mean", "sum", "total", "count")
_RATE = re.compile(r"\s*(?:(/|per )\s*|[ .])(?P<unit>day|d|h|hr|hour|s|sec)(?(1)|(\^|\*\*)?-1)\s*$", re.IGNORECASE)
_SEASON_BYTES = 32e6
_Thresholds = tuple[float | None, float | None]


class _Plan(NamedTuple):
    """The steps that make up the complete seasons, in order."""

    steps: np.ndarray
    year: np.ndarray  # of each step's season
    days: np.ndarray  # that each step lasts
    kind: str  # daily, monthly or seasonal


def seasonal(
    data: xr.DataArray | pd.Series,
    season: str | int | Season,
    how: str = "mean",
    *,
    above: float | None = None,
    below: float | None = None,
    issued: str | int | None = None,
) -> xr.DataArray:
    """One value for each year's season, labelled by the year of its last month.

    Args:
        data: With a `time` dimension; or `year`; or `start` and `lead`, for a model, whose members are averaged.
            A pandas Series has dates or years for labels.
        season: Consecutive months: "DJF", "Dec-Feb" or "Jul".
        how: "mean", weighted by days; "sum" of the steps; "total" of a rate, which multiplies by the length of each
            step; or "count" of the days whose value is at least `above`, or less than `below`.
        issued: The month in which a model started, where several starts cover the season.

    A season with any step missing is missing. The result carries `season_start` and `season_end`, by which
    predictors are paired. Dask-backed data stay lazy, and only the chunks that hold the season are read.
    """
    if isinstance(data, pd.Series):
        data = xr.DataArray(data.rename_axis("year" if data.index.dtype.kind in "iu" else "time"))
    if not isinstance(data, xr.DataArray):
        raise GridselError(f"seasonal takes a DataArray, not a {type(data).__name__}. Pick one variable.")
    season, how = Season.parse(season), str(how).lower()
    if how not in HOWS:
        raise unknown("how:", how, HOWS)
    if (how == "count") != (above is not None or below is not None):
        raise GridselError("how: count goes with a threshold, above or below, and a threshold with how: count.")
    if {"start", "lead"} <= set(data.dims):
        data = _valid_times(data, season, issued)
    elif issued is not None:
        raise GridselError(f"issued is for a model's hindcasts, but {origin(data)} has no start and lead.")
    data = _with_time(data, season)
    plan = _plan(data, season)
    years = np.arange(plan.year[0], plan.year[-1] + 1)
    weights, attrs = _weights(data, plan, how, (above, below))
    cells = [dim for dim in data.dims if dim != "time"]
    values = _reduce(data.transpose("time", ...).data, plan, weights, years, (above, below))
    coords: dict[Any, Any] = {
        name: coord for name, coord in data.coords.items() if "time" not in coord.dims and name != "months"
    }
    coords |= {"year": years, **timeline.season_dates(season, years)}
    if "issued" in data.coords:
        ahead = season.start(plan.year[0]) - month_numbers(data["issued"])[plan.steps[0]]
        coords["issued"] = ("year", timeline.first_days(season.start(0) + 12 * years - ahead))
    if how == "count":
        coords["trials"] = ("year", np.bincount(plan.year - years[0]))
    result = xr.DataArray(values, coords, ("year", *cells), data.name, attrs | {"season": str(season), "how": how})
    if "member" in result.dims:
        result = result.mean("member", keep_attrs=True)
    return mean_of_models(result) if "model" in result.dims else result


def _with_time(data: xr.DataArray, season: Season) -> xr.DataArray:
    """The data along a sorted axis of dates named `time`."""
    dated = [dim for dim in data.dims if dim in data.coords and data[dim].dtype.kind == "M"]
    if "time" not in data.dims and "year" not in data.dims and len(dated) == 1:
        data = data.rename({dated[0]: "time"})
    axis = "time" if "time" in data.dims else "year"
    if axis not in data.indexes or not data.sizes[axis]:
        raise GridselError(f"{origin(data)} has no time steps. Its dimensions are: {', '.join(map(str, data.dims))}.")
    if axis == "year":
        plain = season.start(0) + 12 * data["year"].values.astype(int)
        first, last = timeline.season_months(data) or (plain, plain + season.length - 1)
        data = data.drop_vars(["year", "season_start", "season_end"], errors="ignore").rename(year="time")
        data = data.assign_coords(time=timeline.first_days(first), months=("time", last - first + 1))
    return timeline.in_order(data, "time")


def _valid_times(data: xr.DataArray, season: Season, issued: str | int | None) -> xr.DataArray:
    """The leads of one start month that cover the season, along the time for which they are valid."""
    starts, leads = month_numbers(data["start"]), data["lead"].values
    span = int(data["months"]) if "months" in data.coords else 1
    if (leads % 1 != 0).any():
        raise GridselError(f"The leads of {origin(data)} must be whole months. Open it with gridsel.open_field.")
    covering = {}
    for month in np.unique(starts % 12):
        wanted = (season.first - 1 - month) % 12 + np.arange(0, season.length, span)
        if span in (1, season.length) and np.isin(wanted, leads).all():
            covering[NAMES[month]] = month, wanted
    if issued is not None:
        if not (number := month_of(str(issued))):
            raise GridselError(f"issued must be a month, such as Sep, not {issued!r}.")
        covering = {name: found for name, found in covering.items() if found[0] == number - 1}
    if len(covering) > 1:
        raise GridselError(
            f"{origin(data)} covers {season} from starts in {', '.join(covering)}. Set issued to one of these months."
        )
    if not covering:
        first, last = leads.min(), min(leads.max() + span - 1, leads.min() + 11)
        held = [f"issued in {NAMES[m]} for {Season.spanning(m + first, m + last)}" for m in np.unique(starts % 12)]
        since = f" from a start in {issued}" if issued else ""
        raise GridselError(f"{origin(data)} cannot give {season}{since}. It holds forecasts {'; '.join(held)}.")
    ((month, wanted),) = covering.values()
    rows = np.flatnonzero(starts % 12 == month)
    data = data.isel(start=rows).sel(lead=wanted).transpose("start", "lead", ...)
    valid = (starts[rows, None] + wanted).ravel()
    coords: dict[Any, Any] = {name: c for name, c in data.coords.items() if not {"start", "lead"} & set(c.dims)}
    coords |= {"time": timeline.first_days(valid), "months": ("time", np.full(len(valid), span))}
    coords["issued"] = ("time", timeline.first_days(np.repeat(starts[rows], len(wanted))))
    values = data.data.reshape(-1, *data.shape[2:])
    return xr.DataArray(values, coords, ("time", *data.dims[2:]), data.name, data.attrs)


def _plan(data: xr.DataArray, season: Season) -> _Plan:
    time = data["time"]
    months = month_numbers(time)
    place = (months - season.first + 1) % 12
    year = (months - place + season.length - 1) // 12
    inside = place < season.length
    per_day = timeline.steps_per_day(time)
    lengths = time.dt.days_in_month.values.astype(float)
    spans = np.broadcast_to(data["months"].values, months.shape) if "months" in data.coords else None
    spacing = np.diff(months).min(initial=12)
    season_days = sum(timeline.month_lengths(season.start(0) + 12 * year + k) for k in range(season.length))
    if per_day:
        if per_day < 1 or abs(per_day - round(per_day)) > 1e-3:
            raise GridselError(f"{origin(data)} has steps of {1 / per_day:.3g} days. Give daily or monthly data.")
        kind, days, share = "daily", np.full(len(months), 1 / round(per_day)), 1 / (round(per_day) * lengths)
    elif (spacing == 1) if spans is None else (spans == 1).all():
        kind, days, share = "monthly", lengths, np.ones(len(months))
    else:
        kind, days, share = "seasonal", np.asarray(season_days, float), np.full(len(months), season.length)
        inside &= (
            (spacing >= 12 or spacing == season.length) if spans is None else (place == 0) & (spans == season.length)
        )
    covered = np.bincount(year[inside] - year.min(), share[inside], np.ptp(year) + 1)
    steps = np.flatnonzero(inside & (np.abs(covered - season.length) < 1e-6)[year - year.min()])
    if not len(steps):
        raise GridselError(_why_not(data, season, months, spans))
    return _Plan(steps, year[steps], days[steps], kind)


def _why_not(data: xr.DataArray, season: Season, months: np.ndarray, spans: np.ndarray | None) -> str:
    lengths = np.ones_like(months) if spans is None else spans
    held = list(dict.fromkeys(str(Season.spanning(m, m + n - 1)) for m, n in zip(months, lengths, strict=True)))
    if len(held) > 1:
        return f"{origin(data)} has no complete {season}. It holds values for {', '.join(held)}."
    if spans is None:
        return (
            f"{origin(data)} has values stamped in {held[0]} only, so it cannot give {season}. Set season to their own."
        )
    return f"{origin(data)} has one value a year, for {held[0]}, so it cannot give {season}. Set season: {held[0]}."


def _weights(data: xr.DataArray, plan: _Plan, how: str, thresholds: _Thresholds) -> tuple[np.ndarray, dict[str, Any]]:
    """Each step's weight in its season, and the attributes of the result."""
    attrs, units = dict(data.attrs), str(data.attrs.get("units", ""))
    rate = _RATE.search(units)
    per_day = {"d": 1, "h": 24, "s": 86400}[rate["unit"][0].lower()] if rate else 1
    if how == "mean":
        return plan.days / np.bincount(plan.year - plan.year[0], plan.days)[plan.year - plan.year[0]], attrs
    if how == "count":
        if (plan.days != 1).any():
            raise GridselError(f"how: count needs one value a day, which {origin(data)} does not have.")
        limits = [f"{sign} {limit:g}" for sign, limit in zip("≥<", thresholds, strict=True) if limit is not None]
        name = f"Days with {attrs.get('long_name', data.name)} {' and '.join(limits)} {units}".strip()
        return plan.days, {"units": "1", "long_name": name, "source_file": origin(data)}
    if how == "total":
        if re.search(r"month|year", units):
            raise GridselError(f"{origin(data)} is in {units}, which is no rate per day or second. Set how: sum.")
        return plan.days * per_day, attrs | {"units": _RATE.sub("", units)}
    if rate and plan.kind != "seasonal" and not np.allclose(plan.days * per_day, 1):
        raise GridselError(
            f"{origin(data)} is labelled {units}, and a sum of such rates is no total. Set how: total, which "
            "multiplies by the length of each step; or, if the values are totals already, correct their units."
        )
    if plan.kind != "seasonal" and units:
        attrs["units"] = re.sub(r"\s*(/\s*month|month-1)$", "", _RATE.sub("", units))
    return np.ones(len(plan.steps)), attrs


def _weighted_sum(values: np.ndarray, weights: np.ndarray, thresholds: _Thresholds) -> np.ndarray:
    """Over the first axis, which is kept with length one. NaN spreads, so a gap is never read as zero."""
    above, below = thresholds
    if above is not None or below is not None:
        # Packing and single precision can put a value that is on the threshold a hair below it.
        low, high = (
            default if limit is None else limit - 1e-6 * abs(limit)
            for limit, default in ((above, -np.inf), (below, np.inf))
        )
        passed = (values >= low) & (values < high)
        values = np.where(np.isnan(values), np.nan, passed)
    return np.einsum("t,t...->...", weights, values, dtype=np.float64)[None]


def _reduce(values: Any, plan: _Plan, weights: np.ndarray, years: np.ndarray, thresholds: _Thresholds) -> Any:
    """Sum each season's steps, which are consecutive, into an array with one row for each of `years`."""
    breaks = np.flatnonzero(np.diff(plan.year, prepend=plan.year[0] - 1))
    if isinstance(values, np.ndarray):
        result = np.full((len(years), *values.shape[1:]), np.nan)
        for start, stop in zip(breaks, [*breaks[1:], len(plan.steps)], strict=True):
            steps = values[plan.steps[start] : plan.steps[stop - 1] + 1]
            result[plan.year[start] - years[0]] = _weighted_sum(steps, weights[start:stop], thresholds)[0]
        return result
    import dask.array

    # A season that is too large to hold is reduced chunk by chunk, as it is read.
    ends = plan.steps[np.append(breaks[1:], len(plan.steps)) - 1] + 1
    edges = np.unique(np.concatenate([np.cumsum((0, *values.chunks[0])), plan.steps[breaks], ends]))
    needed = np.flatnonzero(np.isin(edges[:-1], plan.steps))
    pieces = values.rechunk({0: tuple(np.diff(edges).tolist())}).blocks[needed]
    if np.bincount(plan.year - years[0]).max() * values.itemsize * np.prod(values.chunksize[1:]) < _SEASON_BYTES:
        pieces = pieces.rechunk({0: tuple(np.diff([*breaks, len(plan.steps)]).tolist())})
    spread, axes = dask.array.from_array(weights, (pieces.chunks[0],)), tuple(range(values.ndim))
    arguments = pieces, axes, spread, (0,), thresholds, None
    result = dask.array.blockwise(_weighted_sum, axes, *arguments, adjust_chunks={0: 1}, meta=np.empty(0))
    held, counts = np.unique(plan.year[np.cumsum(pieces.chunks[0]) - 1], return_counts=True)
    if counts.max() > 1:
        sums = result.rechunk({0: tuple(counts.tolist())})
        result = sums.map_blocks(np.sum, axis=0, keepdims=True, chunks=(1, *sums.chunks[1:]), dtype=float)
    if len(held) == len(years):
        return result
    gap = dask.array.full((1, *result.shape[1:]), np.nan, chunks=(1, *result.chunks[1:]))
    return dask.array.concatenate([result, gap])[np.where(np.isin(years, held), np.searchsorted(held, years), -1)]
