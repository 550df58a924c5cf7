"""Pages of line charts, and of charts with a horizontal bar for each method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from gridsel.plots.style import FONT, MID_GREY, NARROWEST_PAGE, Page, plain

# Inches, for line charts.
_PANEL_HEIGHT = 2.9
_PANEL_WIDTH = 2.9
_LONE_PANEL_WIDTH = 4.2
_ROOM_FOR_Y_LABELS = 0.75
_RIGHT_MARGIN = 0.25
_BODY_HEIGHT = 3.45
# Inches, for bar charts.
ROOM_FOR_METHOD_NAMES = 1.95
_BAR_SPACING = 0.3

# On a line with more points than this, markers would run together.
_MOST_MARKERS = 24


class Line(NamedTuple):
    x: Any
    y: Any


@dataclass(frozen=True)
class Panel:
    """One chart on a page of line charts."""

    x_label: str
    y_label: str
    lines: Mapping[str, Line]  # by their names in the legend
    guide: Line | None = None  # a dashed line to compare with
    options: Mapping[str, Any] = field(default_factory=dict)  # for Axes.set


def line_charts(panels: Sequence[Panel], colours: Mapping[str, Any], title: str, subtitle: str) -> Figure:
    """Draw the panels side by side. `colours` gives the colour for each name of a line."""
    panel_width = _PANEL_WIDTH if len(panels) > 1 else _LONE_PANEL_WIDTH
    panel_spacing = panel_width + _ROOM_FOR_Y_LABELS
    page_width = max(len(panels) * panel_spacing + _RIGHT_MARGIN, NARROWEST_PAGE)
    page = Page(page_width, _BODY_HEIGHT, title, subtitle, colours)
    for place, panel in enumerate(panels):
        left = _ROOM_FOR_Y_LABELS + place * panel_spacing
        axes = page.axes(left=left, top=0.05, width=panel_width, height=_PANEL_HEIGHT)
        _draw_panel(axes, panel, colours)
    return page.figure


def _draw_panel(axes: Any, panel: Panel, colours: Mapping[str, Any]) -> None:
    if panel.guide:
        axes.plot(panel.guide.x, panel.guide.y, "--", color=MID_GREY, linewidth=0.8)
    for name, line in panel.lines.items():
        marker = "o" if len(line.x) <= _MOST_MARKERS else None
        axes.plot(line.x, line.y, color=colours[name], linewidth=1.4, marker=marker, markersize=3)
    axes.set(**panel.options)
    axes.set_xlabel(plain(panel.x_label), size=FONT)
    axes.set_ylabel(plain(panel.y_label), size=FONT)
    axes.spines[["top", "right"]].set_visible(False)


def bar_chart_height(bar_count: int) -> float:
    """Return the height, in inches, of a chart of horizontal bars."""
    return _BAR_SPACING * bar_count + 0.1


def frame_percent_bars(axes: Any, bar_count: int) -> None:
    """Make a chart of horizontal bars run from 0 to 100, with its first bar at the top."""
    axes.set(xlim=(0, 100), ylim=(bar_count - 0.5, -0.5))
    axes.spines[["top", "right"]].set_visible(False)
