"""Skill by season and lead, as a heat map."""

import numpy as np
import xarray as xr
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from gridsel.forecasting.methods import method_title
from gridsel.plots.skill import SKILL_SCALE
from gridsel.plots.style import FONT, HEADING_FONT, NARROWEST_PAGE, NO_DATA, Page, ink_on, subject
from gridsel.results.captions import reference_words, scheme_words, validation_word
from gridsel.results.record import Record
from gridsel.results.variables import HEADLINE_SCORES

# Inches.
_CELL_WIDTH = 0.55
_CELL_HEIGHT = 0.32
_ROOM_FOR_SEASONS = 0.75
_HEADING = 0.25
_ROOM_BELOW = 1.15
_BAR_WIDTH = 4.5


def lead_chart(table: xr.Dataset) -> Figure:
    """Draw the area mean of MSSS and of RPSS, with a row for each season and a column for each lead."""
    record = Record.of(table)
    width = _CELL_WIDTH * max(table.sizes["lead"], 3)
    height = _CELL_HEIGHT * table.sizes["season"]
    both_widths = 2 * (width + _ROOM_FOR_SEASONS) + 0.3
    page_width = max(both_widths, NARROWEST_PAGE)
    subtitle = (
        f"{subject(table)}\n{method_title(record.method)} against {reference_words(record)}, {scheme_words(record)}\n"
        "Bold where the 90% interval lies above zero"
    )
    page = Page(
        page_width, _HEADING + height + _ROOM_BELOW, f"{validation_word(record)} skill by season and lead", subtitle
    )
    colours = to_rgba_array([*SKILL_SCALE.colours, NO_DATA])
    for place, name in enumerate(HEADLINE_SCORES):
        left = (page_width - both_widths) / 2 + _ROOM_FOR_SEASONS + place * (width + _ROOM_FOR_SEASONS)
        axes = page.axes(left=left, top=_HEADING, width=width, height=height)
        scores = table[f"{name}_mean"]
        fills = colours[SKILL_SCALE.classes(scores).values]
        axes.imshow(fills, aspect="auto", interpolation="nearest")
        for (row, column), score in np.ndenumerate(scores.values):
            text = "none" if np.isnan(score) else f"{score:z.2f}".replace("-", "−")
            weight = "bold" if table[f"{name}_low"][row, column] > 0 else "normal"
            ink = ink_on(fills[row, column])
            axes.text(column, row, text, ha="center", va="center", size=FONT, color=ink, weight=weight)
        axes.set_xticks(range(table.sizes["lead"]), table["lead"].values)
        axes.set_yticks(range(table.sizes["season"]), table["season"].values)
        axes.set_xlabel("Lead, months", size=FONT)
        axes.set_title(name.upper(), size=HEADING_FONT, pad=3)
    bar_top = _HEADING + height + _ROOM_BELOW / 2
    SKILL_SCALE.draw_bar(page.axes(left=(page_width - _BAR_WIDTH) / 2, top=bar_top, width=_BAR_WIDTH, height=0.12))
    return page.figure
