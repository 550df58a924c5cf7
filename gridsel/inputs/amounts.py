"""From each step's value to the amount that fell in it."""

import re
from typing import NamedTuple

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.inputs.quantities import Rate, has_amount_units, looks_like_rain, rate_of
from gridsel.inputs.steps import MOMENT, Steps
from gridsel.inputs.timeline import is_submonthly, origin

# ECMWF labels its accumulated fields with the amount alone, whatever time that took.
_ECMWF_METRES = re.compile(r"m( of water( equivalent)?)?")
_ECMWF_NAMES = ("tp", "cp", "lsp", "sf", "e", "pev", "ro", "sro", "ssro", "smlt")
# In days.
_HOUR = 1 / 24
# Hourly data are judged by a few runs of five days, at up to this many cells along each dimension.
_SAMPLED_RUNS = 6
_HOURS_IN_RUN = 120
_SAMPLED_CELLS = 30
# In mm a day, as the median of a map's seasons. Only a few hills of the monsoon pass the first, and none the second.
DOUBTFUL_RATE = 20
IMPOSSIBLE_RATE = 100


class _HourlyChanges(NamedTuple):
    """A sample of the changes from one hour to the next."""

    values: np.ndarray  # (hour, cell)
    ends_at_one: np.ndarray  # (hour,): whether it ends at one o'clock, when a running total has started again


def _units(data: xr.DataArray) -> str:
    return str(data.attrs.get("units", "")).strip()


def _is_daily_mean(data: xr.DataArray) -> bool:
    """Tell whether GRIB's keys say that it is the mean of daily accumulations."""
    return data.attrs.get("GRIB_stepType") == "avgad"


def _is_accumulation(data: xr.DataArray) -> bool:
    """Tell whether GRIB's keys say that it was accumulated up to its stamp."""
    return data.attrs.get("GRIB_stepType") == "accum"


def _is_in_metres(data: xr.DataArray) -> bool:
    return bool(_ECMWF_METRES.fullmatch(_units(data)))


def _is_total_of_step(data: xr.DataArray) -> bool:
    """Tell whether CF's `cell_methods` say that each value is summed over its step, and not then averaged."""
    methods = re.findall(r"time: (?:\w+: )*(\w+)", str(data.attrs.get("cell_methods", "")))
    return set(methods) == {"sum"}


def _looks_like_ecmwf_amount(data: xr.DataArray) -> bool:
    """It goes by names too, so it may only cause a refusal."""
    is_named_so = data.name in _ECMWF_NAMES or looks_like_rain(data) or _is_accumulation(data)
    return is_named_so and _is_in_metres(data) and not _is_total_of_step(data)


def is_daily_at_midnight(data: xr.DataArray) -> bool:
    """Tell whether it has one accumulation a day, stamped at midnight, and no bounds to say of which day that is."""
    if not _is_accumulation(data) or "days" in data.coords or not is_submonthly(data["time"]):
        return False
    return bool((data["time"].dt.hour == 0).all())


def with_midnight_amounts(data: xr.DataArray, steps: Steps, stamp: str | None) -> Steps:
    """Put such accumulations on the days in which they fell."""
    if not is_daily_at_midnight(data) or not np.allclose(steps.lengths, 1):
        return steps
    if stamp is None:
        raise GridselError(
            f"{origin(data)} has one accumulated value a day, stamped at midnight. If each is of the day before, as "
            "in ERA5-Land, set stamp: end. If each is of the day that then begins, as daily sums are, set stamp: start."
        )
    return Steps(steps.calendar, steps.start - 1, steps.start) if stamp == "end" else steps


def with_hourly_amounts(data: xr.DataArray, steps: Steps, how: str) -> tuple[xr.DataArray, Steps]:
    """Turn hourly accumulations into the amounts of their own steps. Other data are left as they are.

    Each ends at its stamp. ERA5 gives that hour's amount, and ERA5-Land the running total since midnight.
    Without ECMWF's labels, only a running total can be told, by its fall at one o'clock.
    """
    units = _units(data)
    is_accumulated = _is_accumulation(data) or (_is_in_metres(data) and how in ("sum", "total"))
    is_amount = is_accumulated or has_amount_units(data)
    is_hourly = np.allclose(steps.lengths, _HOUR) and "days" not in data.coords
    if not is_hourly or not is_amount or rate_of(units):
        return data, steps
    hour_of_day = np.round(steps.start * 24) % 24
    changes = _sample_changes(data, hour_of_day)
    is_running = _is_running_total(data, changes) if is_accumulated else _falls_only_at_one(changes)
    if is_running:
        # The total at midnight is that of the day before.
        midnights = np.flatnonzero(hour_of_day == 0)
        day_ends = steps.start[midnights]
        daily = data.isel(time=midnights).assign_attrs(units=f"{units}/day")
        return daily, Steps(steps.calendar, start=day_ends - 1, end=day_ends)
    # A mean needs no rate. It keeps its stamps, and so is an hour early, which lets in nothing after the season.
    if how == "mean" or not is_accumulated:
        return data, steps
    hourly = data.assign_attrs(units=f"{units}/hour")
    return hourly, Steps(steps.calendar, start=steps.start - _HOUR, end=steps.start)


def _sample_changes(data: xr.DataArray, hour_of_day: np.ndarray) -> _HourlyChanges:
    run_length = min(_HOURS_IN_RUN, len(hour_of_day))
    run_starts = np.linspace(0, len(hour_of_day) - run_length, _SAMPLED_RUNS).astype(int)
    sampled = np.unique(run_starts[:, np.newaxis] + np.arange(run_length))
    thinning = {dim: slice(None, None, 1 + size // _SAMPLED_CELLS) for dim, size in data.sizes.items() if dim != "time"}
    sample = data.isel(thinning | {"time": sampled}).transpose("time", ...)
    changes = np.diff(sample.values.reshape(len(sampled), -1), axis=0)
    ends_at_one = hour_of_day[sampled[1:]] == 1
    is_within_run = np.diff(sampled) == 1
    return _HourlyChanges(changes[is_within_run], ends_at_one[is_within_run])


def _falls_only_at_one(changes: _HourlyChanges) -> bool:
    """This marks a running total that has lost ECMWF's labels. Packing can make it fall by a trace at any hour."""
    falls = np.nansum(np.maximum(-changes.values, 0), axis=1)
    falls_at_one = falls[changes.ends_at_one]
    other_falls = falls[~changes.ends_at_one]
    return bool(np.count_nonzero(falls_at_one) > 2 and other_falls.sum() < 0.02 * falls_at_one.sum())


def _is_running_total(data: xr.DataArray, changes: _HourlyChanges) -> bool:
    """A running total loses a whole day's amount at one o'clock, and gains only an hour's at other times.

    So its change at one o'clock is about 24 times the others, where that of hourly amounts is about the same.
    """
    if not changes.ends_at_one.any():
        return False
    sizes = np.nansum(np.abs(changes.values), axis=1)
    size_at_one = sizes[changes.ends_at_one].mean()
    usual_size = sizes[~changes.ends_at_one].mean()
    if size_at_one <= 4 * usual_size:
        return False
    if size_at_one > 12 * usual_size:
        return True
    raise GridselError(
        f"{origin(data)} may hold each hour's amount, as ERA5 does, or the day's running total, as ERA5-Land does. "
        f"For the first, set units: {_units(data)}/hour. For the second, give daily totals."
    )


def amounts_per_value(data: xr.DataArray, lengths: np.ndarray, is_one_step: bool, how: str) -> tuple[np.ndarray, str]:
    """Return the factors that turn each value into its step's amount, for "sum" or "total", and that amount's units.

    `lengths` are the steps', in days, and `is_one_step` says that each is a whole season.
    """
    units = _units(data)
    rate = rate_of(units)
    if rate is None:
        return _unlabelled_multiples(data, lengths, how), units
    multiples = _rate_multiples(rate, lengths)
    if how == "total" or np.allclose(multiples, 1):
        return multiples, rate.amount
    # Real files call seasonal totals mm/day, so a sum of one step is taken as it stands.
    if is_one_step:
        return np.ones(len(lengths)), units
    raise GridselError(
        f"{origin(data)} is labelled {units}, and a sum of such rates is no total. Set how: total, which "
        "multiplies by the length of each step; or, if the values are totals already, correct their units."
    )


def _rate_multiples(rate: Rate, lengths: np.ndarray) -> np.ndarray:
    """Count how many of the rate's units of time fit in each step."""
    multiples = np.round(lengths / rate.days, 9)
    usual = np.median(multiples)
    nearest_whole = round(usual)
    is_nearly_whole = nearest_whole >= 1 and abs(usual / nearest_whole - 1) < 0.15
    # Months and dekads differ in length, and each is one of its kind all the same. But no month is made of weeks.
    is_part_of_calendar = rate.days in (5, 10) or rate.days > 29
    if is_nearly_whole and (is_part_of_calendar or (nearest_whole == 1 and rate.days > 1.5)):
        return np.full(len(lengths), float(nearest_whole))
    return multiples


def _unlabelled_multiples(data: xr.DataArray, lengths: np.ndarray, how: str) -> np.ndarray:
    """Find the factors for units that name no time: the step's days if a value is a day's amount, and otherwise 1."""
    name = origin(data)
    units = _units(data)
    is_over_a_day = np.median(lengths) > 1 + MOMENT
    if _is_daily_mean(data) and is_over_a_day:
        if has_amount_units(data) and not _is_in_metres(data):
            raise GridselError(
                f"{name} was ECMWF's mean of daily amounts, and has since been converted to {units}. Set how: total, "
                f"and units to {units}/day or {units}/month, whichever each value now is."
            )
        return lengths
    if _is_in_metres(data) and _is_total_of_step(data):
        return np.ones(len(lengths))
    if _is_in_metres(data) and how == "total" and is_over_a_day:
        return lengths
    if _looks_like_ecmwf_amount(data):
        raise GridselError(
            f"{name} is in {units}, which ECMWF's files use for an hour's amount, a day's, and a month's mean of "
            "daily amounts. Set how: total, and units to m/hour, m/day or m/month, whichever each value is."
        )
    if how == "total" and has_amount_units(data) and is_over_a_day:
        raise GridselError(
            f"{name} is in {units}, which is no rate. If each value is its step's total, set how: sum. "
            f"If it is a day's, set units: {units}/day."
        )
    if how == "sum" or has_amount_units(data):
        return np.ones(len(lengths))
    return lengths


def how_to_total(data: xr.DataArray, steps: Steps) -> str | None:
    """Say whether "sum" or "total" gives the season's rainfall. Return None for other data, or if neither is sure."""
    if not looks_like_rain(data):
        return None
    usual_length = np.median(steps.lengths)
    if _is_daily_mean(data) and not rate_of(_units(data)):
        return "total" if _is_in_metres(data) or not has_amount_units(data) else None
    if _looks_like_ecmwf_amount(data):
        return "sum" if np.isclose(usual_length, _HOUR) else None
    rate = rate_of(_units(data))
    if rate is None or np.allclose(_rate_multiples(rate, steps.lengths), 1):
        return "sum"
    # Real files call seasonal totals mm/day, so a rate is trusted only over steps of up to a month.
    return "total" if usual_length < 32 else None


def excess_of_rate(data: xr.DataArray, most: float) -> str | None:
    """A sentence, if values by time or year are labelled as a rate of rain, and pass `most` mm a day."""
    rate = rate_of(_units(data)) if has_amount_units(data) else None
    if rate is None:
        return None
    dim = "year" if "year" in data.dims else "time"
    some_steps = np.unique(np.linspace(0, data.sizes[dim] - 1, _SAMPLED_RUNS).astype(int))
    values = data.isel({dim: some_steps}).values
    values = values[np.isfinite(values)]
    if not len(values):
        return None
    typical = float(np.median(values))
    if rate.millimetres_a_day(typical) <= most:
        return None
    return f"{origin(data)} is labelled {_units(data)}, but its typical value of {typical:.3g} is too much for that"


def refuse_excess_of_rate(data: xr.DataArray, most: float, cure: str = "") -> None:
    """PyCPT, for one, labels a season's total as mm/day."""
    excess = excess_of_rate(data, most)
    if excess:
        raise GridselError(f"{excess}. If the values are totals, set units: mm and how: sum.{cure}")
