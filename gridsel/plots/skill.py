"""Figures of hindcast skill and of the noise test."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from gridsel.forecasting.methods import method_title
from gridsel.plots.canvas import Canvas
from gridsel.plots.charts import Panel, line_charts
from gridsel.plots.sheets import Scale, category_maps, value_maps
from gridsel.plots.style import FONT, GREY, INK, Page, subject
from gridsel.results.captions import reference_words, scheme_words, validation_word
from gridsel.results.record import Record
from gridsel.results.schema import noise_methods
from gridsel.results.variables import CATEGORIES, HEADLINE_SCORES, SCORES
from gridsel.verification.scores import FALSE_DISCOVERY_RATE

SKILL = Scale("Skill score", (-0.4, -0.2, -0.1, -0.02, 0.02, 0.1, 0.2, 0.4, 0.6), "PiYG", span=(0.1, 1), middle=0)
_AREA = Scale("0.5 is chance", (0.3, 0.4, 0.48, 0.52, 0.6, 0.7, 0.8, 0.9), "PiYG", span=(0.15, 1), middle=0.5)
_SHARE = Scale("Share of folds", (0, 0.5, 0.6, 0.7, 0.8, 0.9, 1), "viridis", "neither")
_CORRELATION = Scale(
    "Correlation, where the hindcast beats climatology",
    (0, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1),
    "YlOrRd",
    "neither",
    (0.2, 1),
)
_SHORT = {
    "msss": "MSSS",
    "rpss": "RPSS",
    "crpss": "CRPSS",
    "bss_below": "Brier, lowest third",
    "bss_above": "Brier, highest third",
}
_SHORT |= {"roc_below": "ROC, lowest third", "roc_above": "ROC, highest third", "discrimination": "Discrimination"}
_COLOURS = dict(zip(CATEGORIES, ("#000000", "#999999", "#cc79a7"), strict=True))


def _note(skill: xr.Dataset) -> str:
    return f"{subject(skill)}\n{method_title(Record.of(skill).method)}, {scheme_words(Record.of(skill))}"


def _with_means(skill: xr.Dataset, names: tuple[str, ...]) -> dict[str, xr.DataArray]:
    ends = {name: [float(skill[f"{name}_{end}"]) for end in ("mean", "low", "high")] for name in names}
    return {"{}: {:.2f} ({:.2f} to {:.2f})".format(_SHORT[name], *ends[name]): skill[name] for name in names}


def skill_maps(skill: xr.Dataset, names: tuple[str, ...] = ("msss", "rpss"), canvas: Canvas | None = None) -> Figure:
    """Skill scores, or ROC areas and discrimination, each headed by its area mean and 90% interval."""
    is_area = names[0].startswith(("roc", "discrimination"))
    what = "discrimination" if is_area else f"skill against {reference_words(Record.of(skill))}"
    title = f"{validation_word(Record.of(skill))} {what}"
    note = f"{_note(skill)}. Area means, with 90% intervals"
    return value_maps(canvas or Canvas(skill), _with_means(skill, names), _AREA if is_area else SKILL, title, note)


def difference_maps(skill: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    """Where the hindcast is significantly better or worse than its reference."""
    panels = {_SHORT[name]: (skill[f"{name}_significant"] + 1).fillna(-1).astype(int) for name in HEADLINE_SCORES}
    legend = {"worse": SKILL.colours[1], "no significant difference": GREY, "better": SKILL.colours[-2]}
    title = f"Where the hindcast differs from {reference_words(Record.of(skill))}"
    note = f"{_note(skill)}. False discovery rate {FALSE_DISCOVERY_RATE:g}"
    return category_maps(canvas or Canvas(skill), panels, legend, title, note)


def plain_map(skill: xr.Dataset, name: str, canvas: Canvas | None = None) -> Figure:
    """ "rmse", "correlation" or "stability"."""
    scale = {"stability": _SHARE, "correlation": _CORRELATION}.get(name) or Scale.fitting(
        skill[name], f"RMSE ({Record.of(skill).predictand_units or 'no units'})"
    )
    title = SCORES[name].long_name if name in SCORES else "How often folds choose the same model"
    return value_maps(
        canvas or Canvas(skill),
        {"": skill[name]},
        scale,
        title,
        _note(skill),
        "not shown" if name == "correlation" else "no data",
    )


def price_maps(skill: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    once, honest = float(skill["msss_once_mean"]), float(skill["msss_mean"])
    panels = {
        f"Selected once, on all years: {once:.2f}": skill["msss_once"],
        f"Selected in each fold: {honest:.2f}": skill["msss"],
        f"The difference: {once - honest:.2f}": skill["selection_price"],
    }
    return value_maps(
        canvas or Canvas(skill), panels, SKILL, "The price of selection, in mean-square skill", _note(skill)
    )


def diagrams(skill: xr.Dataset) -> Figure:
    def lines(x: str, y: str) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        return {side: (skill[f"{x}_{side}"].values, skill[f"{y}_{side}"].values) for side in CATEGORIES}

    square, diagonal = {"xlim": (0, 1), "ylim": (0, 1)}, ((0, 1), (0, 1))
    # A bin of a handful of forecasts says nothing about reliability.
    used = {side: skill[f"reliability_share_{side}"].values > 0.002 for side in CATEGORIES}
    reliability = {
        side: (x[used[side]], y[used[side]])
        for side, (x, y) in lines("reliability_forecast", "reliability_observed").items()
    }
    panels = [
        Panel("Forecast probability", "Observed frequency", reliability, diagonal, square),
        Panel(
            "Forecast probability",
            "Share of forecasts",
            lines("reliability_forecast", "reliability_share"),
            None,
            {"xlim": (0, 1)},
        ),
        Panel("False alarm rate", "Hit rate", lines("roc_false_alarm_rate", "roc_hit_rate"), diagonal, square),
    ]
    return line_charts(panels, _COLOURS, "Reliability, sharpness and ROC of the tercile probabilities", _note(skill))


def noise_chart(noise: xr.Dataset) -> Figure:
    methods, legend = (
        noise_methods(noise),
        {"90% of surrogates": GREY, "their median": INK, "the real predictors": "#d55e00"},
    )
    height, note = (
        0.3 * len(methods) + 0.1,
        f"{subject(noise)}\n{noise.sizes['surrogate']:,} sets of surrogate predictors",
    )
    if Record.of(noise).kept_real:
        note += f". Kept real, and not counted: {Record.of(noise).kept_real}"
    page = Page(7.4, height + 0.5, "How much of the map noise would colour", note, legend)
    axes, titles = page.axes(1.95, 0, 4.5, height), [method_title(name) for name in methods]
    low, median, high = 100 * np.quantile([noise[f"chance_{name}"] for name in methods], [0.05, 0.5, 0.95], axis=1)
    axes.barh(titles, high - low, 0.5, low, color=GREY)
    axes.scatter(median, titles, marker="|", color=INK, zorder=2)
    axes.scatter(
        [100 * noise[f"coloured_{name}"] for name in methods], titles, color="#d55e00", zorder=3, clip_on=False
    )
    for row, name in enumerate(methods):
        axes.text(103, row, f"p = {float(noise[f'field_p_{name}']):.2g}", va="center", size=FONT)
    axes.set(
        xlim=(0, 100),
        ylim=(len(methods) - 0.5, -0.5),
        xlabel="Percent of the fitted area where a tested predictor is selected",
    )
    axes.spines[["top", "right"]].set_visible(False)
    return page.figure


def significance_maps(noise: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    panels = {method_title(name): noise[f"significant_{name}"] for name in noise_methods(noise)}
    against = f"Against {noise.sizes['surrogate']:,} surrogates, at a false discovery rate of {Record.of(noise).fdr:g}"
    note = f"{subject(noise)}\n{against}"
    legend = {"not significant": GREY, "significant": "#0072b2"}
    return category_maps(canvas or Canvas(noise), panels, legend, "Where the selected model beats noise", note)
