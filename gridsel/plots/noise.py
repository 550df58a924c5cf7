"""Figures of the noise test."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from gridsel.forecasting.methods import method_title
from gridsel.plots.canvas import Canvas
from gridsel.plots.charts import ROOM_FOR_METHOD_NAMES, bar_chart_height, frame_percent_bars
from gridsel.plots.sheets import category_maps
from gridsel.plots.style import BLUE, FONT, GREY, INK, VERMILION, Page, subject
from gridsel.results.record import Record
from gridsel.results.schema import noise_methods

# On the axis of percentages, this is just beyond the right edge.
_P_VALUE_POSITION = 103


def noise_chart(noise: xr.Dataset) -> Figure:
    """For each method, compare the area where it selects a real predictor with the areas that surrogates get."""
    methods = noise_methods(noise)
    method_titles = [method_title(method) for method in methods]
    surrogate_shares = [noise[f"chance_{method}"] for method in methods]  # (method, surrogate)
    low, median, high = 100 * np.quantile(surrogate_shares, [0.05, 0.5, 0.95], axis=1)
    real_percents = [100 * noise[f"coloured_{method}"] for method in methods]

    title = "How much of the map noise would colour"
    subtitle = f"{subject(noise)}\n{noise.sizes['surrogate']:,} sets of surrogate predictors"
    kept_real = Record.of(noise).kept_real
    if kept_real:
        subtitle += f". Kept real, and not counted: {kept_real}"
    legend = {"90% of surrogates": GREY, "their median": INK, "the real predictors": VERMILION}
    height = bar_chart_height(len(methods))
    page = Page(width=7.4, body_height=height + 0.5, title=title, subtitle=subtitle, legend=legend)

    axes = page.axes(left=ROOM_FOR_METHOD_NAMES, top=0, width=4.5, height=height)
    axes.barh(method_titles, high - low, height=0.5, left=low, color=GREY)
    axes.scatter(median, method_titles, marker="|", color=INK, zorder=2)
    axes.scatter(real_percents, method_titles, color=VERMILION, zorder=3, clip_on=False)
    for row, method in enumerate(methods):
        p_value = float(noise[f"field_p_{method}"])
        axes.text(_P_VALUE_POSITION, row, f"p = {p_value:.2g}", va="center", size=FONT)
    axes.set_xlabel("Percent of the fitted area where a tested predictor is selected")
    frame_percent_bars(axes, len(methods))
    return page.figure


def significance_maps(noise: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    """Draw a map for each method, of where its model beats those that it selects from surrogates."""
    panels = {method_title(method): noise[f"significant_{method}"] for method in noise_methods(noise)}
    surrogate_count = noise.sizes["surrogate"]
    fdr = Record.of(noise).fdr
    subtitle = f"{subject(noise)}\nAgainst {surrogate_count:,} surrogates, at a false discovery rate of {fdr:g}"
    legend = {"not significant": GREY, "significant": BLUE}
    return category_maps(canvas or Canvas(noise), panels, legend, "Where the selected model beats noise", subtitle)
