"""A page of one or more maps, coloured by category or by value. Lengths are in inches."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from gridsel.plots.canvas import NO_CLASS, Canvas
from gridsel.plots.scales import Scale
from gridsel.plots.style import CHARACTER_WIDTH, HEADING_FONT, NARROWEST_PAGE, NO_DATA, Page, plain

# Inches, for the maps.
_WIDEST_MAP = 7.0
_WIDEST_ROW = 9.8
_TALLEST_SINGLE_ROW = 5.0
_TALLEST_COLUMN = 9.5
_COLUMN_GAP = 0.12
_ROW_GAP = 0.08
_ONE_LINE_HEADING = 0.24
_TWO_LINE_HEADING = 0.36
# Inches, for what surrounds them. The side margins are both sides' together.
_SIDE_MARGINS = 0.4
_SIDE_MARGINS_WITH_TICKS = 0.85
_SHIFT_FOR_LATITUDES = 0.15
_ROOM_FOR_LONGITUDES = 0.2
_NARROWEST_SIDE_BY_SIDE = 9.0
# Inches, for colour bars.
_ROOM_FOR_BARS = 0.62
_GAP_ABOVE_BAR = 0.06
_BAR_WIDTH = 4.9
_BAR_HEIGHT = 0.12

# The height over the width of all the maps together that makes a page, with its text, about 4 by 3.
_BEST_SHAPE = 0.62


class Sheet:
    """A page with room for `count` maps. Their places are numbered along the rows, from 0 at the top left.

    `has_bars` leaves room for colour bars below the maps. `in_a_row` puts the maps side by side whatever their shape.
    """

    def __init__(
        self,
        canvas: Canvas,
        count: int,
        title: str,
        subtitle: str,
        legend: Mapping[str, Any],
        *,
        has_bars: bool = False,
        in_a_row: bool = False,
    ) -> None:
        self._canvas = canvas
        self._count = count
        map_shape = canvas.frame.shape
        self._columns = count if in_a_row else _best_column_count(count, map_shape)
        rows = math.ceil(count / self._columns)
        self.map_width = _map_width(rows, self._columns, map_shape)
        self._map_height = self.map_width * map_shape
        self._heading_height = _heading_height(count, self.map_width)
        self._row_height = self._map_height + self._heading_height + _ROW_GAP

        has_ticks = canvas.frame.is_in_degrees
        row_width = self._columns * (self.map_width + _COLUMN_GAP) - _COLUMN_GAP
        side_margins = _SIDE_MARGINS_WITH_TICKS if has_ticks else _SIDE_MARGINS
        narrowest_page = _NARROWEST_SIDE_BY_SIDE if in_a_row and count > 1 else NARROWEST_PAGE
        page_width = max(row_width + side_margins, narrowest_page)

        self._left = (page_width - row_width) / 2
        self.bottom = rows * self._row_height
        if has_ticks:
            self._left += _SHIFT_FOR_LATITUDES
            self.bottom += _ROOM_FOR_LONGITUDES
        body_height = self.bottom + _ROOM_FOR_BARS if has_bars else self.bottom
        self.page = Page(page_width, body_height, title, subtitle, legend)

    def draw_map(self, place: int, heading: str, classes: xr.DataArray, colours: Sequence[Any]) -> None:
        """Draw a map of `classes`, which index `colours`. A map that is alone on its page gets no heading."""
        row, column = divmod(place, self._columns)
        axes = self.page.axes(
            left=self._left + column * (self.map_width + _COLUMN_GAP),
            top=row * self._row_height + self._heading_height,
            width=self.map_width,
            height=self._map_height,
            projection=self._canvas.frame.projection,
        )
        rgba_bytes = colour_bytes(colours)
        is_lowest_in_column = place + self._columns >= self._count
        self._canvas.draw(axes, classes, rgba_bytes, label_longitudes=is_lowest_in_column, label_latitudes=column == 0)
        if self._count > 1:
            lines = 2 if self._heading_height == _TWO_LINE_HEADING else 1
            text = plain(heading, int(self.map_width / CHARACTER_WIDTH), lines)
            axes.set_title(text, size=HEADING_FONT, pad=3, y=1)

    def draw_bar(self, scale: Scale, left: float | None = None, width: float = _BAR_WIDTH) -> None:
        """Draw a colour bar below the maps. By default it is in the middle of the page."""
        if left is None:
            left = (self.page.width - width) / 2
        axes = self.page.axes(left=left, top=self.bottom + _GAP_ABOVE_BAR, width=width, height=_BAR_HEIGHT)
        scale.draw_bar(axes)


def colour_bytes(colours: Sequence[Any]) -> np.ndarray:
    """As `Canvas.draw` takes them."""
    return np.round(255 * to_rgba_array([*colours, NO_DATA])).astype(np.uint8)


def _best_column_count(count: int, map_shape: float) -> int:
    """Choose the number of columns that gives the page a good shape and leaves few places empty."""
    # Three maps compare best side by side, unless they are very wide.
    if count == 3 and map_shape > 0.45:
        return 3

    def awkwardness(columns: int) -> float:
        rows = math.ceil(count / columns)
        # A heading adds about 12% of a map's width to its height.
        shape = rows * (map_shape + 0.12) / columns
        misshapenness = abs(np.log(shape / _BEST_SHAPE))
        empty_places = rows * columns - count
        # An empty place is less noticed among many maps, so each nine of them share its cost.
        return misshapenness + 0.55 * empty_places / math.ceil(count / 9)

    return min(range(1, count + 1), key=awkwardness)


def _map_width(rows: int, columns: int, map_shape: float) -> float:
    """Find the greatest width at which the maps fit both across the page and down it."""
    is_alone = rows == 1 and columns == 1
    widest_row = _WIDEST_MAP if is_alone else _WIDEST_ROW
    tallest_map = _TALLEST_SINGLE_ROW if rows == 1 else _TALLEST_COLUMN / rows
    fitting_across = widest_row / columns - _COLUMN_GAP
    fitting_down = tallest_map / map_shape
    return min(fitting_across, fitting_down, _WIDEST_MAP)


def _heading_height(count: int, map_width: float) -> float:
    if count == 1:
        return 0.0
    # Two or three maps tend to have long headings, with scores in them. More are headed only by names.
    width_for_one_line = 3.6 if count < 4 else 2.3
    return _ONE_LINE_HEADING if map_width > width_for_one_line else _TWO_LINE_HEADING


def as_classes(categories: xr.DataArray) -> xr.DataArray:
    """Turn whole numbers that are NaN where there is no data into the classes that `category_maps` takes."""
    return categories.fillna(NO_CLASS).astype(int)


def category_maps(
    canvas: Canvas, maps: Mapping[str, xr.DataArray], legend: Mapping[str, Any], title: str, subtitle: str
) -> Figure:
    """Draw maps, given by their headings, of classes that index the colours of `legend` or are `NO_CLASS`."""
    sheet = Sheet(canvas, len(maps), title, subtitle, {**legend, "no data": NO_DATA})
    colours = list(legend.values())
    for place, (heading, classes) in enumerate(maps.items()):
        sheet.draw_map(place, heading, classes, colours)
    return sheet.page.figure


def value_maps(
    canvas: Canvas,
    maps: Mapping[str, xr.DataArray],
    scale: Scale,
    title: str,
    subtitle: str,
    blank_label: str = "no data",
) -> Figure:
    """Draw maps, given by their headings, on one colour scale. `blank_label` says in the legend what NaN means."""
    sheet = Sheet(canvas, len(maps), title, subtitle, {blank_label: NO_DATA}, has_bars=True)
    colours = scale.colours
    for place, (heading, values) in enumerate(maps.items()):
        sheet.draw_map(place, heading, scale.classes(values), colours)
    sheet.draw_bar(scale)
    return sheet.page.figure
