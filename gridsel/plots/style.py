"""Colours, text and the page that every figure shares."""

import textwrap
from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any

import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from gridsel.results.record import Record

DPI = 200
FONT = 8.5
NO_DATA = "#ffffff"
GREY = "#c9c9c9"
INK = "#222222"
# Indexed by mask. After climatology's grey come Okabe and Ito's colours, which colour-blind readers tell apart.
MODEL_COLOURS = (GREY, "#e69f00", "#56b4e9", "#009e73", "#f0e442", "#d55e00", "#0072b2", "#5c2a5d")
# Inches that a character takes at FONT, generously.
CHARACTER = 0.072
LINE = 0.16


def plain(text: object, width: int = 200, lines: int = 2) -> str:
    """Users' text, wrapped to fit, with no dollar sign taken for mathematics."""
    return "\n".join(textwrap.wrap(str(text), width, max_lines=lines, placeholder="…")).replace("$", r"\$")


def subject(result: xr.Dataset) -> str:
    """What was predicted, and when."""
    record = Record.of(result)
    return f"{record.predictand}, {record.season} {record.first_year}–{record.last_year}".replace(",  ", ", ")


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """Notebooks show it without pyplot, which would keep every figure alive."""
        self.savefig(image := BytesIO(), format="png", dpi=DPI / 2)
        return image.getvalue()


class Page:
    """A figure laid out in inches: a title, a body of a given size, and a legend of colours below it."""

    def __init__(
        self, width: float, height: float, title: str, subtitle: str, legend: Mapping[str, Any] | None = None
    ) -> None:
        self.width, self._legend = width, legend or {}
        heading = plain(title, int(width / 0.105))
        note = "\n".join(plain(part, int(width / CHARACTER), 3) for part in subtitle.split("\n"))
        head = 0.12 + 0.21 * (heading.count("\n") + 1)
        self._top = head + LINE * (note.count("\n") + 1) + 0.08
        labels = [plain(label, int(width / CHARACTER) - 12) for label in self._legend]
        columns, rows = _legend_shape(labels, width)
        self.height = self._top + height + rows * 0.2 + 0.12
        self.figure = _Figure((width, self.height), dpi=DPI)
        FigureCanvasAgg(self.figure)
        self.figure.text(0.5, 1 - 0.1 / self.height, heading, ha="center", va="top", size=11.5, weight="bold")
        self.figure.text(0.5, 1 - head / self.height, note, ha="center", va="top", size=FONT, color="#444444")
        if labels:
            styles = [style if isinstance(style, dict) else {"facecolor": style} for style in self._legend.values()]
            handles = [Patch(edgecolor="#555555", linewidth=0.5, **style) for style in styles]
            self.figure.legend(
                handles,
                labels,
                loc="lower center",
                ncols=columns,
                frameon=False,
                fontsize=FONT,
                columnspacing=1.4,
                handlelength=1.5,
                handletextpad=0.5,
            )

    def axes(self, left: float, top: float, width: float, height: float, **options: Any) -> Any:
        """Axes at inches from the body's top left corner."""
        bottom = self.height - self._top - top - height
        box = left / self.width, bottom / self.height, width / self.width, height / self.height
        axes = self.figure.add_axes(box, **options)
        axes.tick_params(labelsize=FONT - 1, length=2.5, width=0.6)
        axes.spines[:].set_linewidth(0.6)
        axes.xaxis.label.set_fontsize(FONT)
        axes.yaxis.label.set_fontsize(FONT)
        return axes


def _legend_shape(labels: Sequence[str], width: float) -> tuple[int, int]:
    """The most columns that fit, and the lines that they take."""
    sizes = [0.42 + CHARACTER * max(map(len, label.split("\n"))) for label in labels]
    for rows in range(1, len(labels) + 1):
        columns = -(-len(labels) // rows)
        if (sum(sizes) if rows == 1 else columns * max(sizes)) < width - 0.2 or columns == 1:
            return columns, rows + sum(label.count("\n") for label in labels)
    return 1, 0
