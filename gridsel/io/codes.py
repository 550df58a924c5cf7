"""Missing codes: applying those that are declared, and stopping at any value that cannot be real."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.inputs.quantities import is_never_negative
from gridsel.io.options import Options

_CODE = re.compile(r"-9(\.9+0*|9+(\.9*0*)?)|99+\.9+0*|999+(\.0*)?")
_LONG_CODE = re.compile(r"-?([78])\1\1+(\.\1*)?|-100+|-3276[78]")
_TEMPERATURE = re.compile(r"(deg(rees?)?[ _]?|°)[CK]|K|kelvin|celsius(_scale)?", re.IGNORECASE)
# In degrees Celsius or kelvin, no value or anomaly of the weather is beyond these.
_COLDEST, _HOTTEST = -150, 400
# In mm. No flood is this large and also several times all the rest of a record.
_GREATEST_FLOOD = 2000
# A file may have a few codes at each end of its values. Their distance says something only beside enough others.
_MOST_CODES, _FEWEST_OTHERS = 3, 10
_SAMPLED = 2048


def looks_like_code(value: float) -> bool:
    digits = f"{value:.6g}"
    return abs(value) >= 1e20 or bool(_CODE.fullmatch(digits) or _LONG_CODE.fullmatch(digits))


def masked(values: np.ndarray, options: Options, declared: Sequence[float] = ()) -> np.ndarray:
    """With NaN for the file's own codes and the user's, and outside the user's valid range."""
    for code in (*declared, *(options.missing or ())):
        values = np.where(np.isclose(values, code, rtol=1e-6, atol=0), np.nan, values)
    if options.valid_range:
        low, high = options.valid_range
        values = np.where((values < low) | (values > high), np.nan, values)
    return values


@dataclass(frozen=True)
class Guard:
    """Stops at an impossible value of one variable. It may be given the values a chunk at a time."""

    path: Path
    is_on: bool
    is_rain: bool
    in_millimetres: bool  # or without units
    is_temperature: bool

    @classmethod
    def of(cls, path: Path, name: str, attrs: Mapping[Any, Any], options: Options) -> "Guard":
        labels = xr.DataArray(name=name, attrs=dict(attrs))
        units = str(attrs.get("units", "")).strip()
        is_on = options.missing != [] and options.valid_range is None
        in_millimetres = not units or units.lower().startswith(("mm", "milli"))
        is_rain = is_never_negative(labels)
        return cls(path, is_on, is_rain, in_millimetres, bool(_TEMPERATURE.fullmatch(units)))

    def check(self, values: np.ndarray) -> None:
        """Of all the values."""
        if self.is_on and values.size:
            self._check_negative_rain(values)
            self._check_ends(_distinct_ends(values), values)

    def check_chunk(self, values: np.ndarray, sample: Callable[[], np.ndarray]) -> None:
        """A chunk may be all one code, or a dry month with one storm. Then it is judged beside the file's `sample`."""
        if not self.is_on or not values.size:
            return
        self._check_negative_rain(values)
        seen = _distinct_ends(values)
        if len(seen) >= _FEWEST_OTHERS:
            with suppress(GridselError):
                self._check_ends(seen, values)
                return
        if len(seen):
            self._check_ends(np.union1d(seen, _distinct_ends(sample())), values)

    def _check_negative_rain(self, values: np.ndarray) -> None:
        """Regridding can smear a code into many values. Anomalies that kept rainfall's name are often negative."""
        if not self.is_rain:
            return
        least = np.fmin.reduce(values, axis=None)
        is_deep = least <= -1 and -least > np.fmax.reduce(values, axis=None)
        if is_deep and np.count_nonzero(values < 0) < np.count_nonzero(values >= 0) / 3:
            raise self._refusal(least, "which is no rainfall")

    def _check_ends(self, seen: np.ndarray, values: np.ndarray) -> None:
        """`seen` are distinct and in order."""
        # Among a field's many values, a real one may well be -9.9.
        is_code = [looks_like_code(value) and (abs(value) > 90 or values.ndim == 1) for value in _ends(seen)]
        codes = _ends(seen)[is_code]
        is_large_sample = len(seen) >= _FEWEST_OTHERS + 2 * _MOST_CODES
        rest = seen[_MOST_CODES:-_MOST_CODES] if is_large_sample else np.setdiff1d(seen, codes)
        if self.is_rain and not is_large_sample:
            rest = rest[rest > -50]
        if not len(rest):
            if values.size > 1 and len(seen) == 1 and (seen[0] < -90 or abs(seen[0]) > 1e3):
                raise self._refusal(seen[0], "at every point of some steps")
            return
        low, high = rest[0], rest[-1]
        # Degree days have a temperature's units and are far larger, so only the cold end has a fixed limit.
        if self.is_temperature and seen[0] <= _COLDEST < np.median(seen):
            raise self._refusal(seen[0], "which is no temperature")
        # The range of real values grows outwards, one value at a time.
        outer = np.setdiff1d(seen, rest)
        for value in outer[np.argsort(np.maximum(low - outer, outer - high))]:
            if self._is_impossible(value, low, high, value in codes):
                raise self._refusal(value, f"far outside its other values ({low:g} to {high:g})")
            low, high = min(low, value), max(high, value)

    def _is_impossible(self, value: float, low: float, high: float, is_code: bool) -> bool:
        span = high - low
        gap = max(low - value, value - high)
        if is_code:
            return gap > span / 2 or value < 0 <= low
        is_kelvin = self.is_temperature and 150 < low < high < _HOTTEST
        if is_kelvin and gap > low / 2:
            return True
        # Packing and regridding leave traces of negative rain.
        rises_from_zero = -1e-3 * span <= low < high / 2
        if value < low and (rises_from_zero or low >= 0) and self.is_rain:
            return value <= -1
        if value < low and rises_from_zero and not self.is_temperature:
            return value < -span / 2
        if value > high and not self.is_temperature and (rises_from_zero or self.is_rain):
            return gap > 3 * span and value > _GREATEST_FLOOD if self.in_millimetres else gap > 100 * span
        return gap > 5 * span

    def _refusal(self, value: float, why: str) -> GridselError:
        return GridselError(
            f"{self.path} holds {value:g}, {why}, and does not declare it missing. If it is, set missing: {value:g}, "
            "with any other codes. If it is real, set missing: [], or valid_range to the range of real values."
        )


def _ends(ordered: np.ndarray) -> np.ndarray:
    return np.union1d(ordered[:_MOST_CODES], ordered[-_MOST_CODES:])


def _distinct_ends(values: np.ndarray) -> np.ndarray:
    """The distinct values in order. Of a large array, those of a sample stand for all but the ends."""
    flat = values.ravel()
    sample = np.unique(flat[:: 1 + len(flat) // _SAMPLED])
    sample = sample[~np.isnan(sample)]
    if len(flat) < _SAMPLED:
        return sample
    inner = sample[_MOST_CODES:-_MOST_CODES]
    if len(inner) < _FEWEST_OTHERS:
        return np.unique(flat[~np.isnan(flat)])
    least, greatest = np.fmin.reduce(flat), np.fmax.reduce(flat)
    reach = (inner[-1] - inner[0]) / 2
    crosses_zero = least <= -1 < inner[0]
    if inner[0] - reach < least and greatest < inner[-1] + reach and not crosses_zero:
        return inner
    return np.union1d(inner, flat[(flat < inner[0]) | (flat > inner[-1])])
