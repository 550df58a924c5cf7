"""Charts of how often methods pick each model, and how often they agree."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from gridsel.forecasting.methods import method_title
from gridsel.plots.charts import ROOM_FOR_METHOD_NAMES, bar_chart_height, frame_percent_bars
from gridsel.plots.selection import each_model_has_a_colour, model_legend
from gridsel.plots.style import CHARACTER_WIDTH, FONT, NARROWEST_PAGE, SMALL_FONT, Page, ink_on, plain, subject

# Percent. A narrower piece of a bar has no room for its number.
_LEAST_LABELLED = 3.5

# Inches, for a matrix.
_COLUMN_WIDTH = 0.48
_ROW_HEIGHT = 0.36
_CROWDED_ROW_HEIGHT = 0.24
_MARGIN = 0.3
_LEAST_ROOM_ON_LEFT = 1.4


def _subtitle(comparison: xr.Dataset) -> str:
    cell_count = int(comparison["n_cells"].max())
    return f"{subject(comparison)}\nPercent of {cell_count:,} fitted cells"


def _method_titles(comparison: xr.Dataset) -> list[str]:
    return [method_title(method) for method in comparison["method"].values]


def frequency_chart(comparison: xr.Dataset) -> Figure:
    """Draw a bar for each method, divided by how often it chooses each model, or each size of model."""
    predictors = list(comparison["predictor"].values)
    methods = _method_titles(comparison)
    legend = model_legend(predictors)
    if each_model_has_a_colour(predictors):
        title = "How often each method chooses each model"
        shares = comparison["frequency"]
    else:
        title = "How often each method chooses each model size"
        shares = comparison["size_frequency"]
    percents = 100 * shares.fillna(0).values  # (method, model or size)
    # The legend's last entry stands for all larger sizes too, so their columns are added to it.
    percents = np.add.reduceat(percents, np.arange(len(legend)), axis=1)
    starts = percents.cumsum(axis=1) - percents

    height = bar_chart_height(len(methods))
    page = Page(width=7.2, body_height=height + 0.35, title=title, subtitle=_subtitle(comparison), legend=legend)
    axes = page.axes(left=ROOM_FOR_METHOD_NAMES, top=0, width=5, height=height)
    for entry, colour in enumerate(legend.values()):
        widths = percents[:, entry]
        bars = axes.barh(
            methods, widths, height=0.75, left=starts[:, entry], color=colour, edgecolor="white", linewidth=0.5
        )
        labels = [f"{percent:.0f}" if percent >= _LEAST_LABELLED else "" for percent in widths]
        axes.bar_label(bars, labels, label_type="center", size=SMALL_FONT, color=ink_on(colour))
    frame_percent_bars(axes, len(methods))
    return page.figure


def agreement_matrix(comparison: xr.Dataset) -> Figure:
    """Show how often each pair of methods chooses the same model."""
    methods = _method_titles(comparison)
    title = "How often two methods choose the same model"
    return _matrix(comparison["agreement"].values, methods, methods, title, _subtitle(comparison))


def inclusion_matrix(comparison: xr.Dataset) -> Figure:
    """Show how often each method selects each predictor."""
    predictors = list(comparison["predictor"].values)
    shares = comparison["inclusion"].values.T  # (predictor, method)
    title = "How often each predictor is selected"
    return _matrix(shares, predictors, _method_titles(comparison), title, _subtitle(comparison))


def _matrix(
    shares: np.ndarray, row_labels: Sequence[str], column_labels: Sequence[str], title: str, subtitle: str
) -> Figure:
    """Draw a table of shares (row, column), each shaded and written as a percentage."""
    row_labels = [plain(label, width=32, lines=1) for label in row_labels]
    row_height = _ROW_HEIGHT if len(row_labels) < 12 else _CROWDED_ROW_HEIGHT
    width = _COLUMN_WIDTH * len(column_labels)
    height = row_height * len(row_labels)

    room_for_row_labels = _MARGIN + CHARACTER_WIDTH * max(len(label) for label in row_labels)
    # These labels slant, so they reach down by only part of their length.
    room_for_column_labels = _MARGIN + 0.6 * CHARACTER_WIDTH * max(len(label) for label in column_labels)
    left_if_centred = (NARROWEST_PAGE - width) / 2
    left = max(room_for_row_labels, _LEAST_ROOM_ON_LEFT, left_if_centred)
    page_width = max(left + width + _MARGIN, NARROWEST_PAGE)
    page = Page(page_width, height + room_for_column_labels, title, subtitle)

    axes = page.axes(left=left, top=0, width=width, height=height)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    for (row, column), share in np.ndenumerate(shares):
        if not np.isnan(share):
            ink = ink_on(image.cmap(share))
            axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", size=FONT, color=ink)
    axes.set_xticks(range(len(column_labels)), column_labels, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(row_labels)), row_labels)
    return page.figure
