"""A page of one or more maps, coloured by category or by value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, ListedColormap, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gridsel.plots.canvas import Canvas
from gridsel.plots.style import CHARACTER, FONT, NO_DATA, Page, plain

BAR = 0.62


def as_bytes(colours: Sequence[Any]) -> np.ndarray:
    """RGBA for `Canvas.draw`, with the colour of no data last."""
    return np.round(255 * to_rgba_array([*colours, NO_DATA])).astype(np.uint8)


def shades(name: str, count: int, low: float = 0.0, high: float = 1.0) -> list[Any]:
    return [tuple(colour) for colour in colormaps[name](np.linspace(low, high, count))]


@dataclass(frozen=True)
class Scale:
    """Colours for the intervals between `levels`, and for those beyond the ends that `extend` names."""

    label: str
    levels: Sequence[float]
    palette: str
    extend: str = "both"
    span: tuple[float, float] = (0.08, 0.92)
    middle: float | None = None  # the value about which the palette diverges

    @classmethod
    def of_weights(cls, label: str) -> "Scale":
        return cls(label, (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1), "viridis_r", "neither")

    @classmethod
    def fitting(cls, values: xr.DataArray, label: str, palette: str = "YlOrRd", centred: bool = False) -> "Scale":
        """Round levels that span nearly all of the values."""
        sizes = np.abs(values.values[np.isfinite(values.values)])
        top = (np.quantile(sizes, 0.98) if len(sizes) else 0) or 1.0
        levels = np.array(MaxNLocator(4 if centred else 7, steps=[1, 2, 2.5, 5, 10]).tick_values(0, top))
        if not centred:
            return cls(label, list(levels), palette, "max", (0.15, 1))
        positive = np.array([levels[1] / 5, *levels[1:]])
        return cls(label, [*-positive[::-1], *positive], palette, middle=0)

    @property
    def _inner(self) -> Sequence[float]:
        """The levels that have a colour on both sides."""
        return self.levels[self.extend not in ("both", "min") : None if self.extend in ("both", "max") else -1]

    @property
    def colours(self) -> list[Any]:
        count = len(self._inner) + 1
        if self.middle is None:
            return shades(self.palette, count, *self.span)
        # The middle of a diverging palette is nearly white, which is kept for no data, so it is grey here.
        below = int(np.digitize(self.middle, self._inner))
        return [
            *shades(self.palette, below, 0.36, self.span[0])[::-1],
            "#dedede",
            *shades(self.palette, count - below - 1, 0.64, self.span[1]),
        ]

    def classes(self, values: xr.DataArray) -> xr.DataArray:
        return values.copy(data=np.where(np.isnan(values), -1, np.digitize(values, self._inner)))

    def bar(self, axes: Any) -> None:
        colours = self.colours
        norm = BoundaryNorm(self.levels, len(colours), extend=self.extend)  # type: ignore[arg-type]
        bar = axes.figure.colorbar(ScalarMappable(norm, ListedColormap(colours)), axes, orientation="horizontal")
        bar.set_ticks(
            list(self.levels),
            labels=[f"{level:.3g}".replace("-", "−") if abs(level) < 1000 else f"{level:.0f}" for level in self.levels],
        )
        bar.set_label(plain(self.label), size=FONT)


class Sheet:
    """Room for `count` maps in rows, with `foot` inches below them for colour bars."""

    def __init__(
        self,
        canvas: Canvas,
        count: int,
        title: str,
        subtitle: str,
        legend: Mapping[str, Any],
        foot: float = 0.0,
        in_a_row: bool = False,
    ) -> None:
        self.canvas, self.count = canvas, count
        widest = 7.0 if count == 1 else 9.8
        # The number of columns that makes the page most nearly 4 by 3, with few empty places.
        self._columns = min(
            range(1, count + 1),
            key=lambda c: (
                abs(np.log(-(-count // c) * (canvas.shape + 0.12) / c / 0.62)) + 0.55 * (-count % c) / -(-count // 9)
            ),
        )
        self._columns = count if in_a_row or (count == 3 and canvas.shape > 0.45) else self._columns
        rows = -(-count // self._columns)
        self.map_width = min(widest / self._columns - 0.12, 7.0, (5.0 if rows == 1 else 9.5 / rows) / canvas.shape)
        self._heading = 0.0 if count == 1 else 0.24 if self.map_width > (3.6 if count < 4 else 2.3) else 0.36
        self._row = self.map_width * canvas.shape + self._heading + 0.08
        across = self._columns * (self.map_width + 0.12) - 0.12
        width = max(across + (0.85 if canvas.has_ticks else 0.4), 9.0 if in_a_row and count > 1 else 5.6)
        self._left = (width - across) / 2 + 0.15 * canvas.has_ticks
        self.bottom = rows * self._row + 0.2 * canvas.has_ticks
        self.page = Page(width, self.bottom + foot, title, subtitle, legend)

    def left_of(self, place: int) -> float:
        return self._left + place % self._columns * (self.map_width + 0.12)

    def draw(self, place: int, heading: str, classes: xr.DataArray, colours: Sequence[Any]) -> Any:
        top = place // self._columns * self._row + self._heading
        size = self.map_width, self.map_width * self.canvas.shape
        axes = self.page.axes(self.left_of(place), top, *size, projection=self.canvas.projection)
        labels = place + self._columns >= self.count, place % self._columns == 0
        self.canvas.draw(axes, classes, as_bytes(colours), labels)
        if self.count > 1:
            text = plain(heading, int(self.map_width / CHARACTER), 1 if self._heading < 0.3 else 2)
            axes.set_title(text, size=FONT + 0.5, pad=3, y=1)
        return axes

    def bar(self, scale: Scale, left: float | None = None, width: float = 4.9) -> None:
        scale.bar(
            self.page.axes((self.page.width - width) / 2 if left is None else left, self.bottom + 0.06, width, 0.12)
        )


def category_maps(
    canvas: Canvas, maps: Mapping[str, xr.DataArray], legend: Mapping[str, Any], title: str, subtitle: str
) -> Figure:
    """Maps of whole numbers, which index the colours of `legend`. -1 is no data."""
    sheet = Sheet(canvas, len(maps), title, subtitle, {**legend, "no data": NO_DATA})
    for place, (heading, classes) in enumerate(maps.items()):
        sheet.draw(place, heading, classes, list(legend.values()))
    return sheet.page.figure


def value_maps(
    canvas: Canvas, maps: Mapping[str, xr.DataArray], scale: Scale, title: str, subtitle: str, blank: str = "no data"
) -> Figure:
    sheet = Sheet(canvas, len(maps), title, subtitle, {blank: NO_DATA}, BAR)
    for place, (heading, values) in enumerate(maps.items()):
        sheet.draw(place, heading, scale.classes(values), scale.colours)
    sheet.bar(scale)
    return sheet.page.figure
