"""Figures of hindcast skill."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from gridsel.forecasting.methods import method_title
from gridsel.plots.canvas import Canvas
from gridsel.plots.charts import Line, Panel, line_charts
from gridsel.plots.scales import Palette, Scale
from gridsel.plots.sheets import as_classes, category_maps, value_maps
from gridsel.plots.style import GREY, subject
from gridsel.results.captions import price_of_selection, reference_words, scheme_words, summary_words, validation_word
from gridsel.results.record import Record
from gridsel.results.variables import CATEGORIES, HEADLINE_SCORES, SCORES
from gridsel.verification.cell_scores import FALSE_DISCOVERY_RATE

SKILL_SCALE = Scale(
    "Skill score", (-0.4, -0.2, -0.1, -0.02, 0.02, 0.1, 0.2, 0.4, 0.6), Palette("PiYG", 0.1, 1), middle=0
)
DISCRIMINATION_SCALE = Scale(
    "0.5 is chance", (0.3, 0.4, 0.48, 0.52, 0.6, 0.7, 0.8, 0.9), Palette("PiYG", 0.15, 1), middle=0.5
)
_STABILITY_SCALE = Scale("Share of folds", (0, 0.5, 0.6, 0.7, 0.8, 0.9, 1), Palette("viridis"), extend="neither")
_CORRELATION_SCALE = Scale(
    "Correlation, where the hindcast beats climatology",
    (0, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1),
    Palette("YlOrRd", 0.2, 1),
    extend="neither",
)
_SHORT_NAMES = {
    "msss": "MSSS",
    "rpss": "RPSS",
    "crpss": "CRPSS",
    "bss_below": "Brier, lowest third",
    "bss_above": "Brier, highest third",
    "roc_below": "ROC, lowest third",
    "roc_above": "ROC, highest third",
    "discrimination": "Discrimination",
}
# A bin with a smaller share of the forecasts says nothing about reliability.
_LEAST_BIN_SHARE = 0.002


def _subtitle(skill: xr.Dataset) -> str:
    record = Record.of(skill)
    return f"{subject(skill)}\n{method_title(record.method)}, {scheme_words(record)}"


def skill_maps(skill: xr.Dataset, names: tuple[str, ...] = ("msss", "rpss"), canvas: Canvas | None = None) -> Figure:
    """Map skill scores, or else ROC areas and discrimination, each headed by its area mean and 90% interval."""
    record = Record.of(skill)
    if names[0].startswith(("roc", "discrimination")):
        title = f"{validation_word(record)} discrimination"
        scale = DISCRIMINATION_SCALE
    else:
        title = f"{validation_word(record)} skill against {reference_words(record)}"
        scale = SKILL_SCALE
    panels = {}
    for name in names:
        mean = float(skill[f"{name}_mean"])
        low = float(skill[f"{name}_low"])
        high = float(skill[f"{name}_high"])
        heading = f"{_SHORT_NAMES[name]}: {summary_words(mean, low, high)}"
        panels[heading] = skill[name]
    subtitle = f"{_subtitle(skill)}. Area means, with 90% intervals"
    return value_maps(canvas or Canvas(skill), panels, scale, title, subtitle)


def difference_maps(skill: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    """Map where the hindcast is significantly better or worse than its reference."""
    colours = SKILL_SCALE.colours
    legend = {"worse": colours[1], "no significant difference": GREY, "better": colours[-2]}
    panels = {}
    for name in HEADLINE_SCORES:
        # The variable is -1, 0 or 1, and the legend's entries are counted from 0.
        panels[_SHORT_NAMES[name]] = as_classes(skill[f"{name}_significant"] + 1)
    title = f"Where the hindcast differs from {reference_words(Record.of(skill))}"
    subtitle = f"{_subtitle(skill)}. False discovery rate {FALSE_DISCOVERY_RATE:g}"
    return category_maps(canvas or Canvas(skill), panels, legend, title, subtitle)


def rmse_map(skill: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    """Map the hindcasts' root-mean-square error."""
    units = Record.of(skill).predictand_units or "no units"
    scale = Scale.from_zero(skill["rmse"], f"RMSE ({units})")
    return value_maps(canvas or Canvas(skill), {"": skill["rmse"]}, scale, SCORES["rmse"].long_name, _subtitle(skill))


def correlation_map(skill: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    """Map the correlation of hindcasts with observations, which is given only where they beat climatology."""
    panels = {"": skill["correlation"]}
    title = SCORES["correlation"].long_name
    canvas = canvas or Canvas(skill)
    return value_maps(canvas, panels, _CORRELATION_SCALE, title, _subtitle(skill), blank_label="not shown")


def stability_map(skill: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    """Map the share of folds that choose the same model."""
    title = "How often folds choose the same model"
    return value_maps(canvas or Canvas(skill), {"": skill["stability"]}, _STABILITY_SCALE, title, _subtitle(skill))


def price_maps(skill: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    """Map the skill of selecting once, that of selecting in each fold, and their difference."""
    selected_once, selected_in_folds = price_of_selection(skill)
    record = Record.of(skill)
    of_selecting = replace(record, method=record.lead_method or record.method).attach(skill)
    panels = {
        f"Selected once, on all years: {selected_once:.2f}": skill["msss_once"],
        f"Selected in each fold: {selected_in_folds:.2f}": skill["msss_once"] - skill["selection_price"],
        f"The difference: {selected_once - selected_in_folds:.2f}": skill["selection_price"],
    }
    title = "The price of selection, in mean-square skill"
    return value_maps(canvas or Canvas(skill), panels, SKILL_SCALE, title, _subtitle(of_selecting))


def diagrams(skill: xr.Dataset, words: Sequence[str], colours: Sequence[Any], subtitle: str | None = None) -> Figure:
    """Draw the reliability, sharpness and ROC diagrams, with a line for each tercile, in these words and colours."""
    reliability = {}
    sharpness = {}
    roc = {}
    legend = {}
    for category, word, colour in zip(CATEGORIES, words, colours, strict=True):
        probability = skill[f"reliability_forecast_{category}"].values
        frequency = skill[f"reliability_observed_{category}"].values
        bin_share = skill[f"reliability_share_{category}"].values
        false_alarm_rate = skill[f"roc_false_alarm_rate_{category}"].values
        hit_rate = skill[f"roc_hit_rate_{category}"].values
        is_shown = bin_share > _LEAST_BIN_SHARE
        area = np.trapezoid(hit_rate, false_alarm_rate)
        label = f"{word}: ROC area {area:.2f}" if np.isfinite(area) else word
        legend[label] = colour
        reliability[label] = Line(probability[is_shown], frequency[is_shown])
        sharpness[label] = Line(probability, bin_share)
        roc[label] = Line(false_alarm_rate, hit_rate)

    diagonal = Line(x=(0, 1), y=(0, 1))
    unit_square = {"xlim": (0, 1), "ylim": (0, 1)}
    panels = [
        Panel("Forecast probability", "Observed frequency", reliability, guide=diagonal, options=unit_square),
        Panel("Forecast probability", "Share of forecasts", sharpness, options={"xlim": (0, 1)}),
        Panel("False alarm rate", "Hit rate", roc, guide=diagonal, options=unit_square),
    ]
    title = "Reliability, sharpness and ROC of the tercile probabilities"
    return line_charts(panels, legend, title, subtitle or _subtitle(skill))
