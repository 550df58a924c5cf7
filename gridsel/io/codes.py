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
from gridsel.inputs.quantities import TEMPERATURE_UNITS, looks_like_rain
from gridsel.io.options import Options

# Runs of nines, such as -9.9, -99, -999.9, 99.99 and 9999.
_NINES = re.compile(r"-9(\.9+0*|9+(\.9*0*)?)|99+\.9+0*|999+(\.0*)?")
# Runs of sevens or eights, such as -888; -100, -1000 and so on; and the least 16-bit integers.
_OTHER_CODES = re.compile(r"-?([78])\1\1+(\.\1*)?|-100+|-3276[78]")
_LEAST_FILL = 1e20
# Among a field's many values, a real one may well be -9.9. One of this size, such as -99, is taken for a code.
LARGE_CODE = 90
# In degrees Celsius or kelvin, no value or anomaly of the weather is beyond these.
_COLDEST = -150
_HOTTEST = 400
# Temperatures that are all above this are in kelvin.
_COLDEST_KELVIN = 150
# In mm. No flood is this large and also several times all the rest of a record.
_GREATEST_FLOOD = 2000
# In a short record of rain, a value at or below this is not trusted to show the range of the real ones.
_DOUBTFUL_RAIN = -50
# A file may have a few codes at each end of its values. Their distance says something only beside enough others.
_MOST_CODES = 3
_FEWEST_OTHERS = 10
_SAMPLE_SIZE = 2048


def looks_like_code(value: float) -> bool:
    """Tell whether a number is one that files often use for a missing value."""
    digits = f"{value:.6g}"
    return abs(value) >= _LEAST_FILL or bool(_NINES.fullmatch(digits) or _OTHER_CODES.fullmatch(digits))


def masked(values: np.ndarray, options: Options, declared: Sequence[float] = ()) -> np.ndarray:
    """Put NaN for the codes that the file has `declared`, for the user's, and outside the user's valid range."""
    users_codes = options.missing or ()
    for code in (*declared, *users_codes):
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
        """Make the guard for a variable. It is off if the user has said which values are real."""
        units = str(attrs.get("units", "")).strip()
        return cls(
            path,
            is_on=options.missing != [] and options.valid_range is None,
            is_rain=looks_like_rain(xr.DataArray(name=name, attrs=dict(attrs))),
            in_millimetres=not units or units.lower().startswith(("mm", "milli")),
            is_temperature=bool(TEMPERATURE_UNITS.fullmatch(units)),
        )

    def check(self, values: np.ndarray) -> None:
        """Check all the values of the variable at once."""
        if self.is_on and values.size:
            self._check_negative_rain(values)
            self._check_extremes(_distinct_values(values), values)

    def check_chunk(self, values: np.ndarray, sample: Callable[[], np.ndarray]) -> None:
        """Check one chunk of the variable.

        A chunk may be all one code, or a dry month with one storm. So unless it passes by itself, it is judged beside
        a `sample` of the whole file.
        """
        if not self.is_on or not values.size:
            return
        self._check_negative_rain(values)
        distinct = _distinct_values(values)
        if len(distinct) >= _FEWEST_OTHERS:
            with suppress(GridselError):
                self._check_extremes(distinct, values)
                return
        if len(distinct):
            with_sample = np.union1d(distinct, _distinct_values(sample()))
            self._check_extremes(with_sample, values)

    def _check_negative_rain(self, values: np.ndarray) -> None:
        """Regridding can smear a code into many values. Anomalies that kept rainfall's name are often negative."""
        if not self.is_rain:
            return
        least = np.fmin.reduce(values, axis=None)
        outweighs_the_wettest = least <= -1 and -least > np.fmax.reduce(values, axis=None)
        if not outweighs_the_wettest:
            return
        is_seldom_negative = np.count_nonzero(values < 0) < np.count_nonzero(values >= 0) / 3
        if is_seldom_negative:
            raise self._refusal(least, "which is no rainfall")

    def _check_extremes(self, distinct: np.ndarray, values: np.ndarray) -> None:
        """Check the least and the greatest of the `distinct` values, which are in order, against the rest."""
        codes = _likely_codes(distinct, is_series=values.ndim == 1)
        trusted = self._trusted_values(distinct, codes)
        if not len(trusted):
            is_constant = values.size > 1 and len(distinct) == 1
            if is_constant and (distinct[0] < -LARGE_CODE or abs(distinct[0]) > 1e3):
                raise self._refusal(distinct[0], "at every point of some steps")
            return
        # Degree days have a temperature's units and are far larger, so only the cold end has a fixed limit.
        if self.is_temperature and distinct[0] <= _COLDEST < np.median(distinct):
            raise self._refusal(distinct[0], "which is no temperature")

        # The range of real values grows outwards, one value at a time.
        low, high = trusted[0], trusted[-1]
        suspects = np.setdiff1d(distinct, trusted)
        distances = np.maximum(low - suspects, suspects - high)
        for value in suspects[np.argsort(distances)]:
            if self._is_impossible(value, low, high, is_code=value in codes):
                raise self._refusal(value, f"far outside its other values ({low:g} to {high:g})")
            low = min(low, value)
            high = max(high, value)

    def _trusted_values(self, distinct: np.ndarray, codes: np.ndarray) -> np.ndarray:
        if len(distinct) >= _FEWEST_OTHERS + 2 * _MOST_CODES:
            return distinct[_MOST_CODES:-_MOST_CODES]
        trusted = np.setdiff1d(distinct, codes)
        if self.is_rain:
            return trusted[trusted > _DOUBTFUL_RAIN]
        return trusted

    def _is_impossible(self, value: float, low: float, high: float, is_code: bool) -> bool:
        """Judge a value by its gap from the real ones, which run from `low` to `high`."""
        span = high - low
        gap = max(low - value, value - high)
        if is_code:
            is_only_negative_value = value < 0 <= low
            return gap > span / 2 or is_only_negative_value
        is_kelvin = self.is_temperature and _COLDEST_KELVIN < low < high < _HOTTEST
        if is_kelvin and gap > low / 2:
            return True
        # Packing and regridding leave traces of negative rain.
        rises_from_zero = -1e-3 * span <= low < high / 2
        if value < low and self.is_rain and (rises_from_zero or low >= 0):
            return value <= -1
        if value < low and rises_from_zero and not self.is_temperature:
            return value < -span / 2
        # Amounts are skewed, so a real one may lie far above all the others.
        is_amount = not self.is_temperature and (rises_from_zero or self.is_rain)
        if value > high and is_amount:
            if self.in_millimetres:
                return gap > 3 * span and value > _GREATEST_FLOOD
            return gap > 100 * span
        return gap > 5 * span

    def _refusal(self, value: float, why: str) -> GridselError:
        return GridselError(
            f"{self.path} holds {value:g}, {why}, and does not declare it missing. If it is, set missing: {value:g}, "
            "with any other codes. If it is real, set missing: [], or valid_range to the range of real values."
        )


def _likely_codes(distinct: np.ndarray, is_series: bool) -> np.ndarray:
    """Pick out the values at either end that look like missing codes."""
    extremes = np.union1d(distinct[:_MOST_CODES], distinct[-_MOST_CODES:])
    codes = [value for value in extremes if looks_like_code(value)]
    if not is_series:
        codes = [code for code in codes if abs(code) > LARGE_CODE]
    return np.array(codes, distinct.dtype)


def _distinct_values(values: np.ndarray) -> np.ndarray:
    """Return the distinct values in order. Of a large array, those of a sample stand for all but the extremes."""
    flat = values.ravel()
    stride = 1 + len(flat) // _SAMPLE_SIZE
    sample = np.unique(flat[::stride])
    sample = sample[~np.isnan(sample)]
    if len(flat) < _SAMPLE_SIZE:
        return sample
    inner = sample[_MOST_CODES:-_MOST_CODES]
    if len(inner) < _FEWEST_OTHERS:
        return np.unique(flat[~np.isnan(flat)])
    low, high = inner[0], inner[-1]
    least = np.fmin.reduce(flat)
    greatest = np.fmax.reduce(flat)
    margin = (high - low) / 2
    are_extremes_near = low - margin < least and greatest < high + margin
    has_stray_negatives = least <= -1 < low
    if are_extremes_near and not has_stray_negatives:
        return inner
    return np.union1d(inner, flat[(flat < low) | (flat > high)])
