"""Maps of doubt and of assumptions, and the page that explains one cell."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gridsel.forecasting.methods import method_title
from gridsel.plots.canvas import Canvas
from gridsel.plots.sheets import Scale, value_maps
from gridsel.plots.style import FONT, GREY, INK, Page, plain, subject
from gridsel.results.record import Record
from gridsel.results.schema import by_predictor

_P = Scale("p-value", (0, 0.001, 0.01, 0.05, 0.1, 1), "magma", "neither", (0.2, 0.97))
_DELTA = Scale("Difference in the criterion", (0, 1, 2, 4, 7, 10), "viridis_r", "max")
MAPS = {
    "weight": ("Weight of the chosen model", Scale.of_weights("Weight")),
    "delta_runner_up": ("Lead of the chosen model over the runner-up", _DELTA),
    "delta_climatology": ("Lead of the chosen model over climatology", _DELTA),
    "autocorrelation": (
        "Autocorrelation of the residuals",
        Scale("At a lag of one year", (-0.5, -0.3, -0.15, 0.15, 0.3, 0.5), "PuOr_r", middle=0),
    ),
    "normality_p": ("Whether the residuals are normal", _P),
    "cooks_distance": (
        "Largest influence of one year",
        Scale("Cook's distance", (0, 0.1, 0.2, 0.3, 0.5, 1), "YlOrRd", "max", (0.15, 1)),
    ),
    "overdispersion": (
        "Overdispersion of the counts",
        Scale("Pearson's chi-square over its degrees of freedom", (0.5, 0.8, 1.25, 1.5, 2, 3), "PuOr_r", middle=1),
    ),
    "family_p": ("Whether the extra dispersion is needed", _P),
}


def _note(found: xr.Dataset) -> str:
    return f"{subject(found)}\nModels chosen by {method_title(Record.of(found).method)}"


def diagnostic_map(found: xr.Dataset, name: str, canvas: Canvas | None = None) -> Figure:
    title, scale = MAPS[name]
    return value_maps(canvas or Canvas(found), {"": found[name]}, scale, title, _note(found))


def importance_maps(found: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    panels = by_predictor(found, "importance")
    scale = Scale.of_weights("Summed weight of the models that hold the predictor")
    return value_maps(canvas or Canvas(found), panels, scale, "Importance of each predictor", _note(found))


def cell_page(series: xr.Dataset, models: pd.DataFrame, title: str, note: str) -> Figure:
    """`series` is from `explanation`, with a `hindcast` if there is one, and `models` from `table`."""
    names = [str(name) for name in series["predictor"].values]
    colours: dict[str, Any] = {
        name: colormaps["tab20"](2 * (j + 1) % 20 + (j + 1) // 10 % 2) for j, name in enumerate(names)
    }
    lines = {"observed": INK, "fit": "#0072b2", "hindcast": "#cc79a7"}
    lines = {name: colour for name, colour in lines.items() if name in series}
    page = Page(
        8.0, 8.1, title, f"{subject(series)}\n{note}", lines | {f"{name} ": colour for name, colour in colours.items()}
    )
    years, units = series["year"].values, "count" if "chat" in models else Record.of(series).predictand_units
    top, middle, low = (page.axes(0.85, start, 6.9, height) for start, height in ((0.2, 1.9), (2.6, 1.4), (4.5, 1.1)))
    for name, colour in lines.items():
        top.plot(
            years, series[name], color=colour, linewidth=1.1, marker="o", markersize=3 if name == "observed" else 1.5
        )
    for name, colour in colours.items():
        middle.plot(years, series["contribution"].sel(predictor=name), color=colour, linewidth=1.1)
    if not names:
        middle.text(0.5, 0.7, "The model is climatology", ha="center", size=FONT, transform=middle.transAxes)
    low.bar(years, series["residual"], color="#777777")
    scale = "on the link's scale" if "chat" in models else units
    headings = {
        top: ("The series, the fit, and the hindcast of each year without that year", units),
        middle: ("Each predictor's contribution", scale),
        low: ("Residuals", "standard deviations"),
    }
    for axes, (heading, label) in headings.items():
        axes.set_title(heading, size=FONT + 0.5, loc="left", pad=3)
        axes.set(xlim=(years[0] - 1, years[-1] + 1), ylabel=plain(label, 24))
        axes.xaxis.set_major_locator(MaxNLocator(10, integer=True, steps=[1, 2, 5, 10]))
        axes.ticklabel_format(useOffset=False)
        if axes is not top:
            axes.axhline(0, color=GREY, linewidth=0.8, zorder=0)
    best, bars = models.dropna(subset="weight").head(8), page.axes(3.9, 6.15, 3.85, 1.6)
    bars.barh(np.arange(len(best)), best["weight"], color="#0072b2")
    bars.set_yticks(np.arange(len(best)), [plain(terms, 54, 1) for terms in best["terms"]])
    bars.set(xlim=(0, 1), ylim=(len(best) - 0.5, -0.5))
    bars.set_title(
        f"Weights of the leading models, by {method_title(models.attrs['rank'])}", size=FONT + 0.5, loc="left", pad=3
    )
    return page.figure
