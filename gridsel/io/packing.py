"""A variable on disk, read as floats with NaN for every kind of missing value."""

from dataclasses import dataclass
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
_EVERYTHING = (-_HUGE, _HUGE)
_SAMPLED_STEPS, _SAMPLED_IN_STEP = 24, 50_000


def _attribute(variable: xr.Variable, key: str) -> list[float]:
    """Its numbers, which may be stored as text."""
    value = variable.attrs.get(key, ())
    try:
        return [float(part) for part in (value.rstrip("fF ").split() if isinstance(value, str) else np.ravel(value))]
    except ValueError:
        return []


@dataclass(frozen=True)
class Stored:
    """It is an array as far as dask is concerned."""

    path: Path
    variable: xr.Variable
    options: Options
    guard: Guard
    valid_range: tuple[float, float]  # the file's own

    @classmethod
    def of(cls, path: Path, name: str, variable: xr.Variable, options: Options) -> "Stored":
        guard = Guard.of(path, name, variable.attrs, options)
        limits = _attribute(variable, "valid_range")
        if len(limits) != 2:
            limits = [
                *(_attribute(variable, "valid_min") or [-_HUGE])[:1],
                *(_attribute(variable, "valid_max") or [_HUGE])[:1],
            ]
        unlimited = cls(path, variable, options, guard, _EVERYTHING)
        if options.valid_range or tuple(limits) == _EVERYTHING:
            return unlimited
        limited = cls(path, variable, options, guard, (limits[0], limits[1]))
        return unlimited if unlimited._outgrows(limited) else limited

    @property
    def shape(self) -> tuple[int, ...]:
        return self.variable.shape

    @property
    def ndim(self) -> int:
        return self.variable.ndim

    @property
    def dtype(self) -> np.dtype:
        is_packed = {"scale_factor", "add_offset"} & set(self.variable.attrs)
        return np.dtype("f4" if self.variable.dtype == "f4" and not is_packed else "f8")

    @property
    def chunks_on_disk(self) -> tuple[int, ...] | None:
        """NetCDF's or Zarr's."""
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
        """Values from all along the first axis. Evenly spaced steps could all be of one month."""
        if self.variable.size < 1e6:
            return self._read(...).ravel()
        rows = np.unique(np.random.default_rng(0).integers(self.shape[0], size=_SAMPLED_STEPS))
        # A chunk on disk is read whole, so a file of long chunks gives its values from a block of cells.
        on_disk = self.chunks_on_disk
        if on_disk and on_disk[0] > self.shape[0] / _SAMPLED_STEPS:
            middle = (
                slice(size // 2, size // 2 + chunk) for size, chunk in zip(self.shape[1:], on_disk[1:], strict=True)
            )
            return self._read((rows, *middle)).ravel()
        steps = (self._read(row).ravel() for row in rows)
        return np.concatenate([step[:: 1 + len(step) // _SAMPLED_IN_STEP].copy() for step in steps])

    def _read(self, index: Any) -> np.ndarray:
        try:
            return self.variable[index].values
        except (OSError, RuntimeError, ValueError) as error:
            raise GridselError(f"{self.path} is damaged: {error}.") from None

    @property
    def _has_float_range(self) -> bool:
        limits = (value for key, value in self.variable.attrs.items() if str(key).startswith("valid_"))
        return any(np.asarray(value).dtype.kind == "f" for value in limits)

    def _is_fill(self, raw: np.ndarray) -> np.ndarray:
        fills = _attribute(self.variable, "_FillValue")
        if not fills and raw.dtype.kind in "iu" and raw.itemsize > 1:
            fills = [int(default_fillvals[raw.dtype.str[1:]])]
        is_fill = np.zeros(raw.shape, bool)
        for fill in {fill for fill in (*fills, *_attribute(self.variable, "missing_value")) if abs(fill) < _HUGE}:
            # A fill written in another precision than the data is the same number to single precision.
            is_fill |= raw.astype("f4", copy=False) == np.float32(fill) if raw.dtype.kind == "f" else raw == fill
        return is_fill

    def _unpack(self, raw: np.ndarray) -> np.ndarray:
        attrs = self.variable.attrs
        is_missing = self._is_fill(raw)
        low, high = self.valid_range
        if str(attrs.get("_Unsigned", "")).lower() == "true" and raw.dtype.kind == "i":
            raw = raw.view(f"u{raw.itemsize}")
            high = high + 256**raw.itemsize if high < low else high
        (scale,) = _attribute(self.variable, "scale_factor")[:1] or [1]
        (offset,) = _attribute(self.variable, "add_offset")[:1] or [0]
        packed = raw.astype(self.dtype, copy=not raw.flags.owndata)
        values = packed if (scale, offset) == (1, 0) else packed * scale + offset
        # CF gives the valid range in packed values, but a range of floats on packed integers is in real units.
        if raw.dtype.kind in "iu" and self._has_float_range:
            is_missing |= (values < low - abs(scale)) | (values > high + abs(scale))
        else:
            is_missing |= (packed < low) | (packed > high)
        return np.where(is_missing, np.nan, values) if is_missing.any() else values

    def _outgrows(self, limited: "Stored") -> bool:
        """Whether the other's valid range cuts off real values, as one does that xarray has left on anomalies.

        Codes are few. Real values are many, or else run on from those inside the range.
        """
        if self.variable.dtype.kind != "f" and not self._has_float_range:
            return False
        values = self._unpack(self._raw_sample)
        is_kept = np.isfinite(limited._unpack(self._raw_sample))
        kept, lost = values[is_kept], values[~is_kept & np.isfinite(values)]
        if len(np.unique(lost)) <= 3:
            return False
        if len(lost) > 0.02 * len(kept):
            return True
        return np.maximum(kept.min() - lost, lost - kept.max()).min() < 0.05 * np.ptp(kept)
