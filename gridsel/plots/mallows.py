"""Mallows' Cp against the count of coefficients P. A model that lacks nothing is expected on the line Cp = P."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gridsel.plots.style import BLUE, HEADING_FONT, INK, MID_GREY, SMALL_FONT, VERMILION, Page, plain
from gridsel.selection.inference import coefficient_counts

_HEADING = "Cp against P. The lowest is red, and an adequate model lies near the line Cp = P"
# Up to this many models all get their names. Among more, only that with the lowest Cp does.
_MOST_NAMED = 4
_LONGEST_NAME = 30


def cp_page(models: pd.DataFrame, subtitle: str) -> Figure:
    """From the result of `table`."""
    page = Page(6.4, 3.9, "The graphical use of Mallows' Cp", subtitle)
    draw_cp(page.axes(left=0.8, top=0.25, width=5.3, height=3.1), models)
    return page.figure


def draw_cp(axes: Any, models: pd.DataFrame) -> None:
    models = models.assign(p=coefficient_counts(models)).dropna(subset="cp")
    if models.empty:
        axes.text(0.5, 0.5, "Too few years for Cp", ha="center", transform=axes.transAxes)
        return
    lowest = models.loc[models["cp"].idxmin()]
    sizes = np.linspace(models["p"].min() - 0.3, models["p"].max() + 0.3)
    axes.plot(sizes, sizes, "--", color=MID_GREY, linewidth=0.8)
    axes.scatter(models["p"], models["cp"], s=14, color=BLUE, linewidths=0, alpha=0.7)
    axes.scatter(lowest["p"], lowest["cp"], s=30, color=VERMILION, zorder=3)

    named = models if len(models) <= _MOST_NAMED else lowest.to_frame().T
    for _, model in named.iterrows():
        is_on_right = model["p"] > (sizes[0] + 2 * sizes[-1]) / 3
        side = {"xytext": (-6, 0), "ha": "right"} if is_on_right else {"xytext": (6, 0), "ha": "left"}
        text = plain(model["terms"], _LONGEST_NAME)
        style = {"textcoords": "offset points", "va": "center", "size": SMALL_FONT, "color": INK}
        axes.annotate(text, (model["p"], model["cp"]), **side, **style)

    # A model that lacks a strong predictor lies far above the line, and would flatten all the others.
    linear_up_to = 2 * models["p"].max() + 4
    if models["cp"].max() > 3 * linear_up_to:
        axes.set_yscale("symlog", linthresh=linear_up_to, linscale=1.5)
        axes.minorticks_off()
        powers = 10 ** np.arange(1, np.log10(models["cp"].max()) + 0.3)
        ticks = [0, linear_up_to // 2, linear_up_to, *powers[powers > 2 * linear_up_to]]
        axes.set_yticks(ticks, [f"{tick:,.0f}" for tick in ticks])
    axes.margins(y=0.08)
    axes.set_ylim(bottom=min(0, lowest["cp"] - 1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="P, the count of coefficients with the intercept", ylabel="Cp")
    axes.set_title(_HEADING, size=HEADING_FONT, loc="left", pad=3)
