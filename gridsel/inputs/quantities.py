"""What a variable's units and names say that it is.

Only units may change a number. A name may choose colours, or cause a refusal.
"""

import re
import unicodedata
from typing import Any, NamedTuple

import xarray as xr

from gridsel.errors import GridselError

# Depths of water, alone or over some time. Metres count only as ECMWF writes them, since m/s is wind.
_DEPTH_UNITS = re.compile(
    r"(\(|0\.1 ?|1/10 ?)?([mc]m|мм|mil+[ií]m\w+|inch(es)?|in|kg[ .]m(\^|\*\*)?-2|(kg|l)/m(\^?2|²))([ /._)].*|day.*)?",
    re.IGNORECASE,
)
_METRES = re.compile(r"m( of water( equivalent)?)?([ /](hour|day|month)(-1)?)?")
# A word for rain anywhere in a name, though not in terrain or drainage; or one of the usual short names.
_RAIN_NAME = re.compile(
    r"pr[eé]cip|(?<![a-z])rain|prcp|snowfall|plui|pluvi|lluvia|chuva|^(apcp|rf|rfe|pr|pre|prec|prate|ppt|tp|rr|prsn)$",
    re.IGNORECASE,
)
# Things that share rainfall's name or its units, and may be negative.
_SIGNED_NAME = re.compile(r"anom|departure|differen|minus|balance", re.IGNORECASE)
_DATE_NAME = re.compile(r"onset|cessation|(?<![a-z])(start|end|date|doy)(?![a-z])|day.of.year", re.IGNORECASE)
_TEMPERATURE_NAME = re.compile(r"temp|(?<![a-z])(tas|sst|t2m|tmax|tmin|tmean|tos)", re.IGNORECASE)
# Such as degC, degrees_K, °C, K, kelvin and Celsius.
TEMPERATURE_UNITS = re.compile(r"(deg(rees?)?[ _]?|°)[CK]|K|(kelvin|celsius)(_scale)?", re.IGNORECASE)
_LEVEL_NAME = re.compile(r"level|height|sea.?surface|tide|(?<![a-z])(ssh|sla|zos|msl)a?(?![a-z])", re.IGNORECASE)
_EVAPORATION_NAME = re.compile(r"evap|sublim|^(e|et|pet|pev|evspsbl)$", re.IGNORECASE)
# How producers write what UDUNITS spells otherwise. It would read mm/6h as a sixth of a millimetre-hour.
_SPELLINGS = {
    r" of water( equivalent)?": "",
    r"\b(mon|mo|mth)\b": "month",
    r"\b(dy|jour|d[ií]a|tag)\b": "day",
    r"^mm(?=day)": "mm ",
    r"\bS\b": "s",
    r"\bpentad\b": "(5 day)",
    r"\b(dekad|decad)\b": "(10 day)",
    r"(/| per )\s*(\d+)\s*-?([a-z]+)": r"/(\2 \3)",
}
# A slash, "per" or a power of -1.
_LOOKS_LIKE_RATE = re.compile(r"/|\bper\b|-1\b")
_PER_STEP = re.compile(r"season|step", re.IGNORECASE)
# What ends the amount in mm/day, mm day-1, mm.s-1 or mmday-1.
_AFTER_AMOUNT = re.compile(r"[\s/.*]|day")


class Rate(NamedTuple):
    """Units such as mm/day, taken apart."""

    amount: str  # its units, such as "mm"
    days: float  # in which that amount falls

    def millimetres_a_day(self, value: float) -> float:
        unit = _parse(self.amount)
        # A kilogram of water on a square metre is a millimetre deep.
        depth = unit.convert(value, "mm") if unit.is_convertible("mm") else value
        return float(depth / self.days)


def _is_named(data: xr.DataArray, pattern: re.Pattern[str]) -> bool:
    names = [data.name, data.attrs.get("long_name", ""), data.attrs.get("standard_name", "")]
    return any(pattern.search(str(name)) for name in names)


def has_amount_units(data: xr.DataArray) -> bool:
    """Tell whether its units are those of rainfall. Sea level and anomalies share them, and only values tell."""
    units = str(data.attrs.get("units", "")).strip()
    return bool(_DEPTH_UNITS.fullmatch(units) or _METRES.fullmatch(units))


def may_be_amount(data: xr.DataArray) -> bool:
    """Tell whether its units allow that it is an amount, which cannot be negative."""
    return has_amount_units(data) or not data.attrs.get("units")


def looks_like_rain(data: xr.DataArray) -> bool:
    """Tell whether it is named as rainfall, or has rainfall's usual units and no name that speaks against that."""
    if _is_named(data, _SIGNED_NAME) or is_date(data):
        return False
    is_something_else = _is_named(data, _LEVEL_NAME) or _is_named(data, _EVAPORATION_NAME)
    has_usual_units = bool(_DEPTH_UNITS.fullmatch(str(data.attrs.get("units", "")).strip()))
    return _is_named(data, _RAIN_NAME) or (has_usual_units and not is_something_else)


def is_date(data: xr.DataArray) -> bool:
    """Tell whether it is named as a day is, such as the onset of the rains."""
    return _is_named(data, _DATE_NAME) and not has_amount_units(data)


def is_temperature(data: xr.DataArray) -> bool:
    return _is_named(data, _TEMPERATURE_NAME) or bool(TEMPERATURE_UNITS.fullmatch(str(data.attrs.get("units", ""))))


def are_same_units(first: str, second: str) -> bool:
    """Tell whether they are two spellings of one unit. A kilogram of water on a square metre is a millimetre deep."""
    if first.casefold() == second.casefold():
        return True
    unit, other = _parse(first), _parse(second)
    if unit is None or other is None:
        return False
    density = _parse("1000 kg m-3")
    return other in (unit, unit * density, unit / density)


def are_different_quantities(first: xr.DataArray, second: xr.DataArray) -> bool:
    """Tell whether their units measure different things. A rate and its total are of one quantity."""
    units = [str(data.attrs.get("units", "")).strip() for data in (first, second)]
    if units[0] == units[1]:
        return False
    kinds = [_kind_of_units(text) for text in units]
    if any(kind is None for kind in kinds):
        return False
    return not kinds[0].is_convertible(kinds[1])


def _kind_of_units(units: str) -> Any:
    """A unit of the same kind, which is the metre for water in any form. None if they are absent or not understood."""
    if TEMPERATURE_UNITS.fullmatch(units) or units == "C":
        return _parse("K")
    if _DEPTH_UNITS.fullmatch(units):
        return _parse("m")
    unit = _parse(units)
    if unit is None or unit.is_dimensionless():
        return None
    return _parse("m") if unit.is_convertible("m/s") else unit


def _parse(units: str) -> Any:
    """Read units with UDUNITS, as they are written or else in lower case. Return None if it cannot."""
    import cf_units

    for text in (units, units.lower()):
        for spelling, standard in _SPELLINGS.items():
            text = re.sub(spelling, standard, text, flags=re.IGNORECASE)
        try:
            with cf_units.suppress_errors():
                unit = cf_units.Unit(text)
        except ValueError:
            continue
        if not (unit.is_unknown() or unit.is_no_unit()):
            return unit
    return None


def rate_of(units: str) -> Rate | None:
    """Take apart units that are an amount over a time. Any others give None."""
    units = unicodedata.normalize("NFKC", units).replace("\N{MINUS SIGN}", "-")
    # In capitals, MM would be no length.
    if units.isupper() and len(units) > 2:
        units = units.lower()
    units = units.strip()
    rate = _parse(units)
    if rate is None:
        if _LOOKS_LIKE_RATE.search(units) and not _PER_STEP.search(units):
            raise GridselError(
                f"The units '{units}' are not understood. Set units to such as mm/day, or mm for totals."
            )
        return None
    first_word = _AFTER_AMOUNT.split(units)[0]
    for amount_units in (first_word, "kg m-2"):
        amount = _parse(amount_units)
        if amount is None:
            continue
        duration = amount / rate
        if duration.is_convertible("day"):
            return Rate(amount_units, days=float(duration.convert(1.0, "day")))
    return None
