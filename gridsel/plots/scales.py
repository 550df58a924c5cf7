"""Colour scales, which sort values into classes and give each class a colour."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.ticker import MaxNLocator

from gridsel.plots.canvas import NO_CLASS
from gridsel.plots.style import FONT, plain

# The middle of a diverging colour map is nearly white, which is kept for no data. Grey stands in for this part of it.
_PALE_START = 0.36
_PALE_END = 0.64
_NEUTRAL = "#dedede"


class Palette(NamedTuple):
    """A stretch of one of Matplotlib's colour maps, each of which runs from 0 to 1."""

    name: str
    start: float = 0.08
    end: float = 0.92

    def shades(self, count: int) -> list[Any]:
        """Pick evenly spaced colours, from the start to the end."""
        colours = colormaps[self.name](np.linspace(self.start, self.end, count))
        return [tuple(colour) for colour in colours]


# For quantities that start at zero.
YELLOW_TO_RED = Palette("YlOrRd", 0.15, 1)


@dataclass(frozen=True)
class Scale:
    """Colours for the intervals between `levels`, and for the values beyond the ends that `extend` names."""

    label: str
    levels: Sequence[float]
    palette: Palette
    extend: Literal["neither", "min", "max", "both"] = "both"
    middle: float | None = None  # the value about which the palette diverges

    @classmethod
    def of_weights(cls, label: str) -> "Scale":
        """Make a scale from 0 to 1."""
        return cls(label, (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1), Palette("viridis_r"), extend="neither")

    @classmethod
    def from_zero(cls, values: xr.DataArray, label: str) -> "Scale":
        """Make a scale whose round levels run from zero to above nearly all of the values."""
        return cls(label, _round_levels(values, most_intervals=7), YELLOW_TO_RED, extend="max")

    @classmethod
    def about_zero(cls, values: xr.DataArray, label: str, palette: Palette) -> "Scale":
        """Make a symmetric scale that spans nearly all of the values, with a narrow neutral class around zero."""
        round_levels = _round_levels(values, most_intervals=4)[1:]
        edge_of_neutral = round_levels[0] / 5
        positive = [edge_of_neutral, *round_levels]
        negative = [-level for level in reversed(positive)]
        return cls(label, [*negative, *positive], palette, middle=0)

    @classmethod
    def spanning(cls, values: xr.DataArray, label: str) -> "Scale":
        """Make a scale whose round levels span nearly all of the values."""
        finite = values.values[np.isfinite(values.values)]
        low, high = np.quantile(finite.astype(float), [0.01, 0.99]) if len(finite) else (0, 1)
        levels = MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(low, high if high > low else low + 1)
        return cls(label, list(levels), Palette("viridis"))

    @property
    def _inner_levels(self) -> Sequence[float]:
        """The levels that have a colour on both sides."""
        levels = self.levels
        if self.extend not in ("min", "both"):
            levels = levels[1:]
        if self.extend not in ("max", "both"):
            levels = levels[:-1]
        return levels

    @property
    def colours(self) -> list[Any]:
        """The colour of each class, from the lowest to the highest."""
        class_count = len(self._inner_levels) + 1
        if self.middle is None:
            return self.palette.shades(class_count)
        count_below = int(np.digitize(self.middle, self._inner_levels))
        count_above = class_count - count_below - 1
        # Both halves are picked from the middle outwards, so that a half with one class gets its palest colour.
        below = Palette(self.palette.name, _PALE_START, self.palette.start).shades(count_below)
        above = Palette(self.palette.name, _PALE_END, self.palette.end).shades(count_above)
        return [*reversed(below), _NEUTRAL, *above]

    def classes(self, values: xr.DataArray) -> xr.DataArray:
        """Give each value the index of its colour."""
        classes = np.digitize(values, self._inner_levels)
        return values.copy(data=np.where(np.isnan(values), NO_CLASS, classes))

    def draw_bar(self, axes: Any) -> None:
        """Fill the axes with a horizontal colour bar."""
        colours = self.colours
        norm = BoundaryNorm(self.levels, len(colours), extend=self.extend)
        bar = axes.figure.colorbar(ScalarMappable(norm, ListedColormap(colours)), axes, orientation="horizontal")
        bar.set_ticks(list(self.levels), labels=[_level_label(level) for level in self.levels])
        bar.set_label(plain(self.label), size=FONT)


def _round_levels(values: xr.DataArray, most_intervals: int) -> list[float]:
    """Choose round numbers from zero to above the magnitudes of 98% of the values."""
    magnitudes = np.abs(values.values[np.isfinite(values.values)])
    top = np.quantile(magnitudes, 0.98) if len(magnitudes) else 0
    if top == 0:
        top = 1.0
    locator = MaxNLocator(most_intervals, steps=[1, 2, 2.5, 5, 10])
    return list(locator.tick_values(0, top))


def _level_label(level: float) -> str:
    if abs(level) < 1000:
        return f"{level:.5g}".replace("-", "−")
    # Significant digits might need an exponent.
    return f"{level:.0f}".replace("-", "−")
