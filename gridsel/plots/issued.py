"""The page that explains the forecast of one cell."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from gridsel.forecasting.methods import method_title
from gridsel.plots.diagnostics import draw_weights, label_chart_by_year, set_heading
from gridsel.plots.outlook import tercile_colours
from gridsel.plots.style import BLUE, FONT, GREY, INK, MID_GREY, PINK, Page, plain
from gridsel.results.captions import contribution_units, forecast_parts, forecast_sentence, predictor_sources
from gridsel.results.models import NOT_FITTED, model_name
from gridsel.results.record import Record

_NORMAL_BAND = "#ececec"
_MOST_PARTS = 12


def forecast_page(details: xr.Dataset, issued: xr.Dataset, place: str) -> Figure:
    """From a result of the kind "cells" and the forecast, each at one cell."""
    record = Record.of(issued)
    subtitle = f"{forecast_sentence(issued)}\n{method_title(record.method)}, from {predictor_sources(record)}"
    legend = {"observed": INK, "hindcast": PINK, "forecast": BLUE, "normal": MID_GREY, "normal range": _NORMAL_BAND}
    page = Page(8.0, 7.2, f"{place}: {record.predictand}, {record.target}", subtitle, legend)
    _draw_record(page.axes(left=0.85, top=0.25, width=6.9, height=1.9), details, issued)
    _draw_exceedance(page.axes(left=0.85, top=2.75, width=3.0, height=2.0), details, issued)
    _draw_parts(page.axes(left=5.4, top=2.75, width=2.35, height=2.0), issued)
    if "model" in details:
        leading = details[["model", "weight"]].to_dataframe().query(f"model != {NOT_FITTED}")
        terms = [model_name(mask, record.predictors) for mask in leading["model"]]
        heading = f"This cell's own best models, by {method_title(Record.of(details).lead_method)}"
        axes = page.axes(left=3.9, top=5.6, width=3.85, height=1.2)
        draw_weights(axes, pd.DataFrame({"terms": terms, "weight": leading["weight"]}), heading)
    return page.figure


def _draw_record(axes: Any, details: xr.Dataset, issued: xr.Dataset) -> None:
    record = Record.of(issued)
    years = details["year"].values
    axes.axhspan(float(issued["threshold_low"]), float(issued["threshold_high"]), color=_NORMAL_BAND, linewidth=0)
    axes.plot(years, details["observed"], color=INK, linewidth=1.1, marker="o", markersize=3)
    if "hindcast" in details:
        axes.plot(years, details["hindcast"], color=PINK, linewidth=1.1, marker="o", markersize=1.5)
    axes.vlines(record.year, *details["exceeded"].sel(chance=[0.9, 0.1]).values, color=BLUE, linewidth=2.5, alpha=0.6)
    axes.plot(record.year, float(issued["mean"]), color=BLUE, marker="o")
    heading = "The record, this method's hindcasts, and the forecast with its 80% interval"
    label_chart_by_year(axes, np.union1d(years, [record.year or years[-1]]), heading, record.predictand_units)


def _draw_exceedance(axes: Any, details: xr.Dataset, issued: xr.Dataset) -> None:
    axes.axvspan(float(issued["threshold_low"]), float(issued["threshold_high"]), color=_NORMAL_BAND, linewidth=0)
    axes.plot(details["exceeded_normally"], 100 * details["its_normal_chance"], color=MID_GREY, linewidth=1.2)
    axes.plot(details["exceeded"], 100 * details["its_chance"], color=BLUE, linewidth=1.8)
    axes.set(ylim=(0, 100), ylabel="%", xlabel=plain(Record.of(issued).predictand_units))
    set_heading(axes, "The chance of more than each value")


def _draw_parts(axes: Any, issued: xr.Dataset) -> None:
    record = Record.of(issued)
    parts = {name: float(part) for name, part in forecast_parts(issued).items()}
    largest = sorted(parts, key=lambda name: -abs(parts[name]))[:_MOST_PARTS]
    shown = {name: part for name, part in parts.items() if name in largest}
    below, _, above = tercile_colours(record)
    rows = np.arange(len(shown))
    axes.barh(rows, list(shown.values()), 0.6, color=[above if part > 0 else below for part in shown.values()])
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set_yticks(rows, [plain(name, width=18, lines=1) for name in shown])
    axes.set_ylim(max(len(shown), 3) - 0.5, -0.5)
    axes.locator_params(axis="x", nbins=4)
    axes.set_xlabel(plain(contribution_units(issued)), size=FONT)
    set_heading(axes, "Each predictor's part")
