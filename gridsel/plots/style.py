"""Colours, text and the page that every figure shares. Lengths on a page are in inches."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any, NamedTuple

import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from gridsel.results.record import Record

DPI = 200

# Sizes of type, in points.
FONT = 8.5
SMALL_FONT = 7.5
HEADING_FONT = 9.0
_TITLE_FONT = 11.5

NO_DATA = "#ffffff"
GREY = "#c9c9c9"
MID_GREY = "#777777"
DARK_GREY = "#555555"
INK = "#222222"
# These are Okabe and Ito's, which colour-blind readers tell apart.
BLUE = "#0072b2"
VERMILION = "#d55e00"
PINK = "#cc79a7"
# Indexed by a model's mask. After climatology's grey come six of Okabe and Ito's colours, and a dark purple.
MODEL_COLOURS = (GREY, "#e69f00", "#56b4e9", "#009e73", "#f0e442", VERMILION, BLUE, "#5c2a5d")

# Inches. The widths of characters are generous, so that text which is wrapped by counting them always fits.
CHARACTER_WIDTH = 0.072
NARROWEST_PAGE = 5.6
_TITLE_CHARACTER_WIDTH = 0.105
_TITLE_LINE_HEIGHT = 0.21
_SUBTITLE_LINE_HEIGHT = 0.16
_LEGEND_LINE_HEIGHT = 0.2
_LEGEND_SWATCH_WIDTH = 0.42  # with the gaps on either side
_MARGIN = 0.12  # at the top and at the bottom
_GAP_BELOW_SUBTITLE = 0.08


def plain(text: object, width: int = 200, lines: int = 2) -> str:
    """Wrap a user's text to `lines` lines of `width` characters, and keep a dollar sign from starting mathematics."""
    wrapped = textwrap.wrap(str(text), width, max_lines=lines, placeholder="…")
    if wrapped == ["…"]:
        # One word that is too long is cut, and not dropped.
        wrapped = [f"{str(text)[: width - 1]}…"]
    return "\n".join(wrapped).replace("$", r"\$")


def ink_on(background: Any) -> str:
    """Choose a colour of text that can be read on this background."""
    red, green, blue = to_rgb(background)
    brightness = 0.3 * red + 0.59 * green + 0.11 * blue
    return INK if brightness > 0.5 else "white"


def subject(result: xr.Dataset) -> str:
    """Say what was predicted, and when."""
    record = Record.of(result)
    words = f"{record.predictand}, {record.season} {record.first_year}–{record.last_year}"
    # Data without a season would leave two spaces.
    return words.replace(",  ", ", ")


def _line_count(text: str) -> int:
    return text.count("\n") + 1


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """Let notebooks show the figure without pyplot, which would keep every figure alive."""
        image = BytesIO()
        self.savefig(image, format="png", dpi=DPI / 2)
        return image.getvalue()


def new_figure(width: float, height: float) -> Figure:
    figure = _Figure((width, height), dpi=DPI)
    # This attaches itself to the figure, which can then be drawn without pyplot.
    FigureCanvasAgg(figure)
    return figure


class Page:
    """A figure with a title and a subtitle, a body of a given size in inches, and a legend below it.

    `legend` gives the colour for each label. The page is as much taller than its body as its text needs.
    """

    def __init__(
        self, width: float, body_height: float, title: str, subtitle: str, legend: Mapping[str, Any] | None = None
    ) -> None:
        legend = legend or {}
        characters_across = int(width / CHARACTER_WIDTH)
        title = plain(title, int(width / _TITLE_CHARACTER_WIDTH))
        subtitle = "\n".join(plain(paragraph, characters_across, lines=3) for paragraph in subtitle.split("\n"))
        labels = [plain(label, characters_across - 12) for label in legend]
        legend_shape = _legend_shape(labels, width)

        subtitle_top = _MARGIN + _TITLE_LINE_HEIGHT * _line_count(title)
        self._body_top = subtitle_top + _SUBTITLE_LINE_HEIGHT * _line_count(subtitle) + _GAP_BELOW_SUBTITLE
        self.width = width
        self.height = self._body_top + body_height + legend_shape.lines * _LEGEND_LINE_HEIGHT + _MARGIN

        self.figure = new_figure(width, self.height)
        self._add_centred_text(title, top=0.1, size=_TITLE_FONT, weight="bold")
        self._add_centred_text(subtitle, top=subtitle_top, size=FONT, color="#444444")
        if legend:
            self._add_legend(labels, list(legend.values()), legend_shape.columns)

    def _add_centred_text(self, text: str, top: float, **style: Any) -> None:
        self.figure.text(0.5, 1 - top / self.height, text, ha="center", va="top", **style)

    def _add_legend(self, labels: Sequence[str], colours: Sequence[Any], columns: int) -> None:
        swatches = [Patch(facecolor=colour, edgecolor=DARK_GREY, linewidth=0.5) for colour in colours]
        self.figure.legend(
            swatches,
            labels,
            loc="lower center",
            ncols=columns,
            frameon=False,
            fontsize=FONT,
            columnspacing=1.4,
            handlelength=1.5,
            handletextpad=0.5,
        )

    def axes(self, *, left: float, top: float, width: float, height: float, **options: Any) -> Any:
        """Add axes, placed in inches from the body's top left corner."""
        bottom = self.height - self._body_top - top - height
        fractions_of_page = (left / self.width, bottom / self.height, width / self.width, height / self.height)
        axes = self.figure.add_axes(fractions_of_page, **options)
        axes.tick_params(labelsize=SMALL_FONT, length=2.5, width=0.6)
        axes.spines[:].set_linewidth(0.6)
        axes.xaxis.label.set_fontsize(FONT)
        axes.yaxis.label.set_fontsize(FONT)
        return axes


class _LegendShape(NamedTuple):
    columns: int
    lines: int  # of text


def _legend_shape(labels: Sequence[str], page_width: float) -> _LegendShape:
    """Arrange the labels in the fewest rows that fit across the page."""
    entry_widths = []
    extra_lines = 0
    for label in labels:
        longest_line = max(len(line) for line in label.split("\n"))
        entry_widths.append(_LEGEND_SWATCH_WIDTH + CHARACTER_WIDTH * longest_line)
        extra_lines += _line_count(label) - 1

    for rows in range(1, len(labels) + 1):
        columns = math.ceil(len(labels) / rows)
        legend_width = sum(entry_widths) if rows == 1 else columns * max(entry_widths)
        if legend_width < page_width - 0.2:
            return _LegendShape(columns, lines=rows + extra_lines)
    return _LegendShape(columns=1, lines=len(labels) + extra_lines)
