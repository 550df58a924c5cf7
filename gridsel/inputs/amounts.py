"""From each step's value to the amount that fell in it."""

import re

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.inputs.quantities import Rate, has_amount_units, is_rainfall, rate_of
from gridsel.inputs.steps import MOMENT, Steps
from gridsel.inputs.timeline import origin

# ECMWF labels its accumulated fields with the amount alone, whatever time that took.
_ECMWF_METRES = re.compile(r"m( of water( equivalent)?)?")
_ECMWF_NAMES = ("tp", "cp", "lsp", "sf", "e", "pev", "ro", "sro", "ssro", "smlt")
_HOUR = 1 / 24


def _units(data: xr.DataArray) -> str:
    return str(data.attrs.get("units", "")).strip()


def _is_daily_mean(data: xr.DataArray) -> bool:
    """Whether GRIB's keys say that it is the mean of daily accumulations."""
    return data.attrs.get("GRIB_stepType") == "avgad"


def _is_ecmwf_accumulation(data: xr.DataArray) -> bool:
    is_named_so = data.name in _ECMWF_NAMES or is_rainfall(data) or data.attrs.get("GRIB_stepType") == "accum"
    return is_named_so and bool(_ECMWF_METRES.fullmatch(_units(data)))


def with_hourly_amounts(data: xr.DataArray, steps: Steps, how: str) -> tuple[xr.DataArray, Steps]:
    """ECMWF's hourly accumulations as the amounts of their own steps. Any other data are left as they are.

    Each ends at its stamp. ERA5 gives that hour's amount, and ERA5-Land the running total since midnight.
    """
    is_accumulated = _is_ecmwf_accumulation(data) or data.attrs.get("GRIB_stepType") == "accum"
    is_hourly = np.allclose(steps.lengths, _HOUR) and "days" not in data.coords
    if not is_hourly or not (is_accumulated or has_amount_units(data)) or rate_of(_units(data)):
        return data, steps
    hours = np.round(steps.start * 24) % 24
    changes, is_one = _hourly_changes(data, hours)
    is_running = _is_running_total(data, changes, is_one) if is_accumulated else _falls_only_at_one(changes, is_one)
    if is_running:
        midnights = np.flatnonzero(hours == 0)
        end = steps.start[midnights]
        daily = data.isel(time=midnights).assign_attrs(units=f"{_units(data)}/day")
        return daily, Steps(steps.calendar, end - 1, end)
    if how == "mean" or not is_accumulated:
        return data, steps
    return data.assign_attrs(units=f"{_units(data)}/hour"), Steps(steps.calendar, steps.start - _HOUR, steps.start)


def _hourly_changes(data: xr.DataArray, hours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A sample of them, as (hour, cell), and which of those hours end at one o'clock."""
    starts = np.linspace(0, max(len(hours) - 120, 0), 6).astype(int)
    sampled = np.unique(starts[:, None] + np.arange(min(120, len(hours))))
    thinning = {dim: slice(None, None, 1 + size // 30) for dim, size in data.sizes.items() if dim != "time"}
    values = data.isel(thinning | {"time": sampled}).transpose("time", ...).values.reshape(len(sampled), -1)
    is_next = np.diff(sampled) == 1
    return np.diff(values, axis=0)[is_next], hours[sampled[1:]][is_next] == 1


def _falls_only_at_one(changes: np.ndarray, is_one: np.ndarray) -> bool:
    """The mark of a running total that has lost ECMWF's labels. Packing can make it fall by a trace at any hour."""
    falls = np.nansum(np.maximum(-changes, 0), axis=1)
    return bool(np.count_nonzero(falls[is_one]) > 2 and falls[~is_one].sum() < 0.02 * falls[is_one].sum())


def _is_running_total(data: xr.DataArray, changes: np.ndarray, is_one: np.ndarray) -> bool:
    """A running total loses a whole day's amount at one o'clock, and gains only an hour's at other times."""
    sizes = np.nansum(np.abs(changes), axis=1)
    if not is_one.any() or sizes[is_one].mean() <= 4 * sizes[~is_one].mean():
        return False
    if sizes[is_one].mean() > 12 * sizes[~is_one].mean():
        return True
    raise GridselError(
        f"{origin(data)} may hold each hour's amount, as ERA5 does, or the day's running total, as ERA5-Land does. "
        f"For the first, set units: {_units(data)}/hour. For the second, give daily totals."
    )


def amounts_per_value(data: xr.DataArray, lengths: np.ndarray, is_one_step: bool, how: str) -> tuple[np.ndarray, str]:
    """What turns each value into its step's amount, for "sum" or "total"; and that amount's units.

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
    multiples = np.round(lengths / rate.days, 9)
    usual = np.median(multiples)
    # Months and dekads differ in length, and each is one of its kind all the same.
    if rate.days > 1.5 and round(usual) >= 1 and abs(usual / round(usual) - 1) < 0.15:
        return np.full(len(lengths), float(round(usual)))
    return multiples


def _unlabelled_multiples(data: xr.DataArray, lengths: np.ndarray, how: str) -> np.ndarray:
    """Where the units name no time."""
    name, units = origin(data), _units(data)
    is_long = np.median(lengths) > 1 + MOMENT
    if _is_daily_mean(data) and is_long:
        if has_amount_units(data):
            raise GridselError(
                f"{name} was ECMWF's mean of daily amounts, and has since been converted to {units}. Set how: total, "
                f"and units to {units}/day or {units}/month, whichever each value now is."
            )
        return lengths
    if _is_ecmwf_accumulation(data):
        if how == "total" and is_long:
            return lengths
        raise GridselError(
            f"{name} is in {units}, which ECMWF's files use for an hour's amount, a day's, and a month's mean of "
            "daily amounts. Set how: total, and units to m/hour, m/day or m/month, whichever each value is."
        )
    if how == "total" and has_amount_units(data) and is_long:
        raise GridselError(
            f"{name} is in {units}, which is no rate. If each value is its step's total, set how: sum. "
            f"If it is a day's, set units: {units}/day."
        )
    if how == "sum" or has_amount_units(data):
        return np.ones(len(lengths))
    return lengths


def how_to_total(data: xr.DataArray, steps: Steps) -> str | None:
    """ "sum" or "total", whichever gives the season's rainfall; or None for other data, and where neither is sure."""
    if not (is_rainfall(data) or has_amount_units(data)):
        return None
    usual_length = np.median(steps.lengths)
    if _is_daily_mean(data) and not rate_of(_units(data)):
        return None if has_amount_units(data) else "total"
    if _is_ecmwf_accumulation(data):
        return "sum" if np.isclose(usual_length, _HOUR) else None
    rate = rate_of(_units(data))
    if rate is None or np.allclose(_rate_multiples(rate, steps.lengths), 1):
        return "sum"
    return "total" if usual_length < 32 else None
