"""Maps of doubt and of assumptions, and the page that explains one cell."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gridsel.forecasting.methods import method_title
from gridsel.plots.canvas import Canvas
from gridsel.plots.mallows import draw_cp
from gridsel.plots.scales import YELLOW_TO_RED, Palette, Scale
from gridsel.plots.sheets import value_maps
from gridsel.plots.style import BLUE, FONT, GREY, HEADING_FONT, INK, MID_GREY, PINK, Page, plain, subject
from gridsel.results.record import Record
from gridsel.results.schema import by_predictor


class MapStyle(NamedTuple):
    title: str
    scale: Scale


_P_VALUE = Scale("p-value", (0, 0.001, 0.01, 0.05, 0.1, 1), Palette("magma", 0.2, 0.97), extend="neither")
_LEAD = Scale("Difference in the criterion", (0, 1, 2, 4, 7, 10), Palette("viridis_r"), extend="max")
_AUTOCORRELATION = Scale("At a lag of one year", (-0.5, -0.3, -0.15, 0.15, 0.3, 0.5), Palette("PuOr_r"), middle=0)
_COOKS_DISTANCE = Scale("Cook's distance", (0, 0.1, 0.2, 0.3, 0.5, 1), YELLOW_TO_RED, extend="max")
_OVERDISPERSION = Scale(
    "Pearson's chi-square over its degrees of freedom", (0.5, 0.8, 1.25, 1.5, 2, 3), Palette("PuOr_r"), middle=1
)
# The variables of `diagnose` that have a map.
MAPS = {
    "weight": MapStyle("Weight of the chosen model", Scale.of_weights("Weight")),
    "delta_runner_up": MapStyle("Lead of the chosen model over the runner-up", _LEAD),
    "delta_climatology": MapStyle("Lead of the chosen model over climatology", _LEAD),
    "autocorrelation": MapStyle("Autocorrelation of the residuals", _AUTOCORRELATION),
    "normality_p": MapStyle("Whether the residuals are normal", _P_VALUE),
    "cooks_distance": MapStyle("Largest influence of one year", _COOKS_DISTANCE),
    "overdispersion": MapStyle("Overdispersion of the counts", _OVERDISPERSION),
    "family_p": MapStyle("Whether the extra dispersion is needed", _P_VALUE),
}

_SERIES_COLOURS = {"observed": INK, "fit": BLUE, "hindcast": PINK}
_MODELS_SHOWN = 8
# Inches, for the charts by year on a cell's page.
_CHART_LEFT = 0.85
_CHART_WIDTH = 6.9


def _subtitle(diagnostics: xr.Dataset) -> str:
    method = Record.of(diagnostics).method
    return f"{subject(diagnostics)}\nModels chosen by {method_title(method)}"


def diagnostic_map(diagnostics: xr.Dataset, name: str, canvas: Canvas | None = None) -> Figure:
    """Map one of the variables in `MAPS`."""
    style = MAPS[name]
    canvas = canvas or Canvas(diagnostics)
    return value_maps(canvas, {"": diagnostics[name]}, style.scale, style.title, _subtitle(diagnostics))


def importance_maps(diagnostics: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    """Draw a map of each predictor's importance."""
    panels = by_predictor(diagnostics, "importance")
    scale = Scale.of_weights("Summed weight of the models that hold the predictor")
    canvas = canvas or Canvas(diagnostics)
    return value_maps(canvas, panels, scale, "Importance of each predictor", _subtitle(diagnostics))


def cell_page(series: xr.Dataset, models: pd.DataFrame, title: str, note: str) -> Figure:
    """Draw one cell's series, its predictors' contributions, its residuals, its leading models and their Cp.

    `series` comes from `explanation`, and may have a `hindcast` added. `models` comes from `table`.
    """
    series_colours = {name: colour for name, colour in _SERIES_COLOURS.items() if name in series}
    predictors = [str(name) for name in series["predictor"].values]
    predictor_colours = {name: _predictor_colour(position) for position, name in enumerate(predictors)}
    # The space keeps a predictor that is named "fit" from taking over that entry.
    legend = series_colours | {f"{name} ": colour for name, colour in predictor_colours.items()}
    page = Page(
        width=8.0,
        body_height=10.9 if "cp" in models else 8.1,
        title=title,
        subtitle=f"{subject(series)}\n{note}",
        legend=legend,
    )

    # Only a table of models of counts has c-hat, the overdispersion.
    is_counts = "chat" in models
    units = "count" if is_counts else Record.of(series).predictand_units
    contribution_units = "on the link's scale" if is_counts else units

    series_axes = page.axes(left=_CHART_LEFT, top=0.2, width=_CHART_WIDTH, height=1.9)
    contribution_axes = page.axes(left=_CHART_LEFT, top=2.6, width=_CHART_WIDTH, height=1.4)
    residual_axes = page.axes(left=_CHART_LEFT, top=4.5, width=_CHART_WIDTH, height=1.1)
    weight_axes = page.axes(left=3.9, top=6.15, width=3.85, height=1.6)
    _draw_series(series_axes, series, series_colours, units)
    _draw_contributions(contribution_axes, series, predictor_colours, contribution_units)
    _draw_residuals(residual_axes, series)
    draw_weights(weight_axes, models, f"Weights of the leading models, by {method_title(models.attrs['rank'])}")
    if "cp" in models:
        draw_cp(page.axes(left=_CHART_LEFT, top=8.35, width=_CHART_WIDTH, height=2.05), models)
    return page.figure


def _predictor_colour(position: int) -> Any:
    """Pick from tab20, which has ten hues, each dark and then light. The dark ones are used first."""
    # The first is skipped, because the fit is blue too.
    lap, hue = divmod(position + 1, 10)
    lightness = lap % 2
    return colormaps["tab20"](2 * hue + lightness)


def _draw_series(axes: Any, series: xr.Dataset, colours: Mapping[str, Any], units: str) -> None:
    years = series["year"].values
    for name, colour in colours.items():
        marker_size = 3 if name == "observed" else 1.5
        axes.plot(years, series[name], color=colour, linewidth=1.1, marker="o", markersize=marker_size)
    label_chart_by_year(axes, years, "The series, the fit, and the hindcast of each year without that year", units)


def _draw_contributions(axes: Any, series: xr.Dataset, colours: Mapping[str, Any], units: str) -> None:
    years = series["year"].values
    for predictor, colour in colours.items():
        axes.plot(years, series["contribution"].sel(predictor=predictor), color=colour, linewidth=1.1)
    if series["predictor"].size == 0:
        axes.text(0.5, 0.7, "The model is climatology", ha="center", size=FONT, transform=axes.transAxes)
    label_chart_by_year(axes, years, "Each predictor's contribution", units)
    _draw_zero_line(axes)


def _draw_residuals(axes: Any, series: xr.Dataset) -> None:
    years = series["year"].values
    axes.bar(years, series["residual"], color=MID_GREY)
    label_chart_by_year(axes, years, "Residuals", "standard deviations")
    _draw_zero_line(axes)


def draw_weights(axes: Any, models: pd.DataFrame, heading: str) -> None:
    leading = models.dropna(subset="weight").head(_MODELS_SHOWN)
    rows = np.arange(len(leading))
    axes.barh(rows, leading["weight"], color=BLUE)
    axes.set_yticks(rows, [plain(terms, width=54, lines=1) for terms in leading["terms"]])
    axes.set(xlim=(0, 1), ylim=(len(leading) - 0.5, -0.5))
    set_heading(axes, heading)


def label_chart_by_year(axes: Any, years: np.ndarray, heading: str, units: str) -> None:
    set_heading(axes, heading)
    axes.set(xlim=(years[0] - 1, years[-1] + 1), ylabel=plain(units, width=24))
    axes.xaxis.set_major_locator(MaxNLocator(10, integer=True, steps=[1, 2, 5, 10]))
    axes.ticklabel_format(useOffset=False)


def set_heading(axes: Any, heading: str) -> None:
    axes.set_title(heading, size=HEADING_FONT, loc="left", pad=3)


def _draw_zero_line(axes: Any) -> None:
    axes.axhline(0, color=GREY, linewidth=0.8, zorder=0)
