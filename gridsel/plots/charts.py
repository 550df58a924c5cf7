"""Line charts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from matplotlib.figure import Figure

from gridsel.plots.style import FONT, Page, plain


@dataclass(frozen=True)
class Panel:
    x_label: str
    y_label: str
    lines: Mapping[str, tuple[Any, Any]]  # x and y, by their name in the legend
    guide: tuple[Sequence[float], Sequence[float]] | None = None  # a dashed line to compare with
    options: Mapping[str, Any] = field(default_factory=dict)  # for Axes.set


def line_charts(panels: Sequence[Panel], colours: Mapping[str, Any], title: str, subtitle: str) -> Figure:
    size = 2.9 if len(panels) > 1 else 4.2
    page = Page(max(len(panels) * (size + 0.75) + 0.25, 5.6), 3.45, title, subtitle, colours)
    for place, panel in enumerate(panels):
        axes = page.axes(0.75 + place * (size + 0.75), 0.05, size, 2.9)
        if panel.guide:
            axes.plot(*panel.guide, "--", color="#777777", linewidth=0.8)
        for name, (x, y) in panel.lines.items():
            axes.plot(x, y, color=colours[name], linewidth=1.4, marker="o" if len(x) < 25 else None, markersize=3)
        axes.set(**panel.options)
        axes.set_xlabel(plain(panel.x_label), size=FONT)
        axes.set_ylabel(plain(panel.y_label), size=FONT)
        axes.spines[["top", "right"]].set_visible(False)
    return page.figure
