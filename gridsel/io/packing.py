"""A variable on disk, read as floats with NaN for every kind of missing value."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.io.codes import Guard, masked
from gridsel.io.options import Options

# Far above any measurement, and below the usual fills of 1e20 and 9.97e36.
_HUGE = 9e19
_EVERYTHING = (-_HUGE, _HUGE)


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
        if options.valid_range or tuple(limits) == _EVERYTHING or unlimited._outgrows(*limits):
            return unlimited
        return cls(path, variable, options, guard, (limits[0], limits[1]))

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

    def __getitem__(self, index: Any) -> np.ndarray:
        values = masked(self._unpack(self._read(index)), self.options)
        self.guard.check(values)
        return values

    def _read(self, index: Any) -> np.ndarray:
        try:
            return self.variable[index].values
        except (OSError, RuntimeError, ValueError) as error:
            raise GridselError(f"{self.path} is damaged: {error}.") from None

    def _outgrows(self, low: float, high: float) -> bool:
        """Whether the valid range is stale, as xarray leaves it on anomalies. Codes are few, and real values many."""
        if self.variable.dtype.kind != "f" or not self.ndim:
            return False
        is_small = self.variable.size < 1e6
        rows = slice(None) if is_small else np.unique(np.linspace(0, self.shape[0] - 1, 7).astype(int))
        raw = self._read(rows)
        raw = raw[~self._is_fill(raw) & (np.abs(raw) < _HUGE)]
        outside = raw[(raw < low) | (raw > high)]
        return len(outside) > 0.02 * len(raw) and len(np.unique(outside)) > 3

    def _is_fill(self, raw: np.ndarray) -> np.ndarray:
        from netCDF4 import default_fillvals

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
        range_kinds = {np.asarray(value).dtype.kind for key, value in attrs.items() if str(key).startswith("valid_")}
        if raw.dtype.kind in "iu" and "f" in range_kinds:
            is_missing |= (values < low - abs(scale)) | (values > high + abs(scale))
        else:
            is_missing |= (packed < low) | (packed > high)
        return np.where(is_missing, np.nan, values) if is_missing.any() else values
