"""Maps of the selected models."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from gridsel.forecasting.methods import method_title
from gridsel.plots.canvas import Canvas
from gridsel.plots.sheets import category_maps, shades
from gridsel.plots.style import GREY, MODEL_COLOURS, subject
from gridsel.results.models import model_name
from gridsel.results.record import Record
from gridsel.results.schema import model_maps

_LARGEST = 6


def has_colours(names: Sequence[str]) -> bool:
    """Whether the models are few enough for each to have a colour. If not, their sizes have."""
    return 2 ** len(names) <= len(MODEL_COLOURS)


def model_legend(names: Sequence[str]) -> dict[str, Any]:
    if has_colours(names):
        labels = [model_name(mask, names) for mask in range(2 ** len(names))]
        # A predictor may be named like another model, and must not take over its entry.
        return {label + " " * labels[:mask].count(label): MODEL_COLOURS[mask] for mask, label in enumerate(labels)}
    top = min(len(names), _LARGEST)
    sizes = ["1 predictor", *map(str, range(2, top)), f"{top} or more" if top < len(names) else str(top)]
    return {"climatology": GREY} | dict(zip(sizes, shades("viridis", _LARGEST, 0.95, 0.05), strict=False))


def model_map(maps: xr.Dataset, methods: Sequence[str] | None = None, canvas: Canvas | None = None) -> Figure:
    """The model, or with more than three predictors its size, that each method chooses. By default, all methods."""
    names, chosen = Record.of(maps).predictors, model_maps(maps)
    panels = {method_title(name): chosen[name].compute() for name in methods or chosen}
    if not has_colours(names):
        panels = {title: m.where(m < 0, np.minimum(np.bitwise_count(m), _LARGEST)) for title, m in panels.items()}
    what = "Selected model" if has_colours(names) else "Size of the selected model"
    title = f"{what}: {next(iter(panels))}" if len(panels) == 1 else f"{what}, by method"
    return category_maps(canvas or Canvas(maps), panels, model_legend(names), title, subject(maps))


def inclusion_map(maps: xr.Dataset, method: str, canvas: Canvas | None = None) -> Figure:
    masks = model_maps(maps)[method].compute()
    panels = {name: masks.where(masks < 0, masks >> j & 1) for j, name in enumerate(Record.of(maps).predictors)}
    legend = {"left out": GREY, "in the model": "#0072b2"}
    title = f"Where each predictor is selected: {method_title(method)}"
    return category_maps(canvas or Canvas(maps), panels, legend, title, subject(maps))


def disagreement_map(maps: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    """How many methods depart from the model that most of them choose."""
    chosen = list(model_maps(maps).values())
    masks = np.stack([masks.values for masks in chosen])
    votes = np.max([(masks == own).sum(axis=0) * (own >= 0) for own in masks], axis=0)
    against = chosen[0].copy(data=np.where(votes > 0, (masks >= 0).sum(axis=0) - votes, -1))
    most = max(int(against.max()), 1)
    legend = {"all agree": GREY} | dict(zip(map(str, range(1, most + 1)), shades("YlOrRd", most, 0.25, 1), strict=True))
    subtitle = f"{subject(maps)}\nHow many of the {len(chosen)} methods depart from the most chosen model"
    return category_maps(canvas or Canvas(maps), {"": against}, legend, "Where methods disagree", subtitle)
