"""Figures of forecast systems and of patterns."""

from collections.abc import Mapping

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from gridsel.plots.canvas import Canvas
from gridsel.plots.scales import Palette, Scale
from gridsel.plots.sheets import value_maps
from gridsel.plots.skill import SKILL_SCALE
from gridsel.plots.style import CHARACTER_WIDTH, FONT, INK, Page, plain, subject
from gridsel.results.captions import scheme_words, summary_words, validation_word
from gridsel.results.record import Record
from gridsel.results.variables import HEADLINE_SCORES

_CORRELATION_LEVELS = (-1, -0.8, -0.6, -0.4, -0.2, 0.2, 0.4, 0.6, 0.8, 1)
_ALONE = "#56b4e9"
_TOGETHER = "#0072b2"
# Inches.
_ROW_HEIGHT = 0.28
_CHART_WIDTH = 2.7
_CHART_GAP = 0.3


def system_chart(table: xr.Dataset) -> Figure:
    """Draw each forecast's area means of skill as bars, with their 90% intervals."""
    record = Record.of(table)
    names = [str(name) for name in table["forecast"].values]
    labels = [plain(name, 34, 1) for name in names]
    colours = [_ALONE if name in record.systems else _TOGETHER for name in names]
    left = 0.3 + CHARACTER_WIDTH * max(len(label) for label in labels)
    height = _ROW_HEIGHT * len(names) + 0.1
    width = left + len(HEADLINE_SCORES) * (_CHART_WIDTH + _CHART_GAP)
    title = f"{validation_word(record)} skill of each system, and of all together"
    subtitle = f"{subject(table)}\nAgainst climatology, {scheme_words(record)}. Area means, with 90% intervals"
    page = Page(
        width,
        height + 0.5,
        title,
        subtitle,
        {"one system": _ALONE, "several predictors, or none of the systems": _TOGETHER},
    )
    rows = np.arange(len(names))
    for place, score in enumerate(HEADLINE_SCORES):
        axes = page.axes(left=left + place * (_CHART_WIDTH + _CHART_GAP), top=0, width=_CHART_WIDTH, height=height)
        axes.barh(rows, table[f"{score}_mean"].fillna(0), 0.65, color=colours)
        axes.hlines(rows, table[f"{score}_low"], table[f"{score}_high"], color=INK, linewidth=0.9)
        axes.axvline(0, color=INK, linewidth=0.6)
        axes.set_yticks(rows, labels if place == 0 else [""] * len(rows))
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.locator_params(axis="x", nbins=5)
        axes.set_xlabel(score.upper(), size=FONT)
        axes.spines[["top", "right"]].set_visible(False)
    return page.figure


def added_skill_maps(table: xr.Dataset, canvas: Canvas) -> Figure:
    """Map where the systems add skill to the other predictors."""
    record = Record.of(table)
    panels = {}
    for score in HEADLINE_SCORES:
        mean, low, high = (float(table[f"{score}_added_{summary}"]) for summary in ("mean", "low", "high"))
        panels[f"{score.upper()}: {summary_words(mean, low, high)}"] = table[f"{score}_added"]
    subtitle = f"{subject(table)}\n{validation_word(record)} skill against {record.reference}, {scheme_words(record)}"
    return value_maps(canvas, panels, SKILL_SCALE, "Where the systems add skill", subtitle)


def pattern_maps(result: xr.Dataset, panels: Mapping[str, xr.DataArray], canvas: Canvas) -> Figure:
    """Map some patterns that share a grid."""
    title = "The patterns of the predictors" if len(panels) > 1 else f"The pattern of {next(iter(panels))}"
    return _correlation_maps(result, panels, canvas, title, "Correlation, times what holds in years left out")


def response_maps(result: xr.Dataset, panels: Mapping[str, xr.DataArray], canvas: Canvas) -> Figure:
    """Map how the predictand goes with each pattern."""
    pattern = "each pattern" if len(panels) > 1 else f"the pattern of {next(iter(panels))}"
    title = f"How the predictand goes with {pattern}"
    return _correlation_maps(result, panels, canvas, title, "Correlation, times what holds in years left out")


def _correlation_maps(
    result: xr.Dataset, panels: Mapping[str, xr.DataArray], canvas: Canvas, title: str, label: str
) -> Figure:
    scale = Scale(label, _CORRELATION_LEVELS, Palette("coolwarm"), extend="neither", middle=0)
    subtitle = (
        f"For predicting {subject(result)}\nA field that predicts nothing is faint or blank. An EOF is shown whole"
    )
    return value_maps(canvas, panels, scale, title, subtitle)
