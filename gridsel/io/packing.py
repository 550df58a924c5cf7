"""A variable on disk, read as floats with NaN for every kind of missing value.

xarray's mask_and_scale takes about 0.6 of the time, but passes as data a value outside valid_range, netCDF's default
fill, and a missing_value that is text or of another precision than the variable. It also fails on a scale_factor that
is text.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from netCDF4 import default_fillvals

from gridsel.errors import GridselError
from gridsel.io.codes import Guard, masked
from gridsel.io.options import Options

# Far above any measurement, and below the usual fills of 1e20 and 9.97e36.
_HUGE = 9e19
_UNLIMITED = (-_HUGE, _HUGE)
# A variable with fewer values than this is its own sample.
_LEAST_SAMPLED_SIZE = 1e6
_SAMPLED_STEPS = 24
_SAMPLED_IN_STEP = 50_000


def _attribute_numbers(variable: xr.Variable, key: str) -> list[float]:
    """Return the numbers in an attribute, which may be stored as text such as "-999.f"."""
    value = variable.attrs.get(key, ())
    parts = value.rstrip("fF ").split() if isinstance(value, str) else np.ravel(value)
    try:
        return [float(part) for part in parts]
    except ValueError:
        return []


def _attribute_number(variable: xr.Variable, key: str, default: float) -> float:
    values = _attribute_numbers(variable, key)
    return values[0] if values else default


def _declared_range(variable: xr.Variable) -> tuple[float, float]:
    limits = _attribute_numbers(variable, "valid_range")
    if len(limits) == 2:
        low, high = limits
        return low, high
    return _attribute_number(variable, "valid_min", -_HUGE), _attribute_number(variable, "valid_max", _HUGE)


@dataclass(frozen=True)
class Stored:
    """A variable that is read, unpacked and checked as it is indexed. It is an array as far as dask is concerned."""

    path: Path
    variable: xr.Variable
    options: Options
    guard: Guard
    valid_range: tuple[float, float]  # the file's own

    @classmethod
    def of(cls, path: Path, name: str, variable: xr.Variable, options: Options) -> "Stored":
        """The file's valid range applies, unless the user gives one or it would cut off real values."""
        guard = Guard.of(path, name, variable.attrs, options)
        unlimited = cls(path, variable, options, guard, _UNLIMITED)
        declared_range = _declared_range(variable)
        if options.valid_range or declared_range == _UNLIMITED:
            return unlimited
        limited = replace(unlimited, valid_range=declared_range)
        return unlimited if unlimited._has_real_values_outside(limited) else limited

    @property
    def shape(self) -> tuple[int, ...]:
        return self.variable.shape

    @property
    def ndim(self) -> int:
        return self.variable.ndim

    @property
    def dtype(self) -> np.dtype:
        is_packed = "scale_factor" in self.variable.attrs or "add_offset" in self.variable.attrs
        return np.dtype("f4" if self.variable.dtype == "f4" and not is_packed else "f8")

    @property
    def chunks_on_disk(self) -> tuple[int, ...] | None:
        """The shape of the chunks in a NetCDF or Zarr file, if it has any."""
        return self.variable.encoding.get("chunksizes") or self.variable.encoding.get("chunks")

    def __getitem__(self, index: Any) -> np.ndarray:
        values = masked(self._unpack(self._read(index)), self.options)
        if values.size == self.variable.size:
            self.guard.check(values)
        else:
            self.guard.check_chunk(values, lambda: self._sample)
        return values

    @cached_property
    def _sample(self) -> np.ndarray:
        return masked(self._unpack(self._raw_sample), self.options)

    @cached_property
    def _raw_sample(self) -> np.ndarray:
        """Values from all along the first axis. The steps are random, as even ones could all be of one month."""
        if self.variable.size < _LEAST_SAMPLED_SIZE:
            return self._read(...).ravel()
        step_count = self.shape[0]
        steps = np.unique(np.random.default_rng(0).integers(step_count, size=_SAMPLED_STEPS))
        # A chunk on disk is read whole, so a file of long chunks gives its values from a block of cells.
        on_disk = self.chunks_on_disk
        if on_disk and on_disk[0] > step_count / _SAMPLED_STEPS:
            block = []
            for size, chunk_size in zip(self.shape[1:], on_disk[1:], strict=True):
                middle = size // 2
                block.append(slice(middle, middle + chunk_size))
            return self._read((steps, *block)).ravel()
        samples = []
        for step in steps:
            values = self._read(step).ravel()
            stride = 1 + len(values) // _SAMPLED_IN_STEP
            # A view would keep the whole step in memory.
            samples.append(values[::stride].copy())
        return np.concatenate(samples)

    def _read(self, index: Any) -> np.ndarray:
        try:
            return self.variable[index].values
        except (OSError, RuntimeError, ValueError) as error:
            raise GridselError(f"{self.path} is damaged: {error}.") from None

    @property
    def _has_float_range(self) -> bool:
        limits = (value for key, value in self.variable.attrs.items() if str(key).startswith("valid_"))
        return any(np.asarray(value).dtype.kind == "f" for value in limits)

    def _fill_values(self, raw_dtype: np.dtype) -> set[float]:
        """Huge fills are left out, as they lie outside the valid range anyway."""
        fills = _attribute_numbers(self.variable, "_FillValue")
        has_default_fill = raw_dtype.kind in "iu" and raw_dtype.itemsize > 1
        if not fills and has_default_fill:
            fills = [int(default_fillvals[f"{raw_dtype.kind}{raw_dtype.itemsize}"])]
        fills += _attribute_numbers(self.variable, "missing_value")
        return {fill for fill in fills if abs(fill) < _HUGE}

    def _is_fill(self, raw: np.ndarray) -> np.ndarray:
        is_fill = np.zeros(raw.shape, bool)
        for fill in self._fill_values(raw.dtype):
            if raw.dtype.kind == "f":
                # A fill written in another precision than the data is the same number to single precision.
                is_fill |= raw.astype("f4", copy=False) == np.float32(fill)
            else:
                is_fill |= raw == fill
        return is_fill

    def _unpack(self, raw: np.ndarray) -> np.ndarray:
        is_missing = self._is_fill(raw)
        low, high = self.valid_range
        is_unsigned = str(self.variable.attrs.get("_Unsigned", "")).lower() == "true"
        if is_unsigned and raw.dtype.kind == "i":
            raw = raw.view(f"u{raw.itemsize}")
            # The upper limit is stored signed too, and may have wrapped round.
            if high < low:
                high += 256**raw.itemsize
        scale = _attribute_number(self.variable, "scale_factor", 1)
        offset = _attribute_number(self.variable, "add_offset", 0)
        packed = raw.astype(self.dtype, copy=not raw.flags.owndata)
        values = packed if scale == 1 and offset == 0 else packed * scale + offset
        # CF gives the valid range in packed values, but a range of floats on packed integers is in real units.
        if raw.dtype.kind in "iu" and self._has_float_range:
            is_missing |= (values < low - abs(scale)) | (values > high + abs(scale))
        else:
            is_missing |= (packed < low) | (packed > high)
        return np.where(is_missing, np.nan, values) if is_missing.any() else values

    def _has_real_values_outside(self, limited: "Stored") -> bool:
        """Tell whether the other's valid range cuts off real values, as one does that xarray has left on anomalies.

        Codes are few. Real values are many, or else run on from those inside the range.
        """
        if self.variable.dtype.kind != "f" and not self._has_float_range:
            return False
        values = self._unpack(self._raw_sample)
        is_kept = np.isfinite(limited._unpack(self._raw_sample))
        kept = values[is_kept]
        lost = values[~is_kept & np.isfinite(values)]
        may_be_codes = len(np.unique(lost)) <= 3
        if may_be_codes:
            return False
        are_many = len(lost) > 0.02 * len(kept)
        if are_many:
            return True
        distance_from_kept = np.maximum(kept.min() - lost, lost - kept.max())
        return distance_from_kept.min() < 0.05 * np.ptp(kept)
