"""Maps of the selected models. A model is a mask, in which bit j is the j-th predictor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from gridsel.forecasting.methods import method_title
from gridsel.plots.canvas import NO_CLASS, Canvas
from gridsel.plots.scales import Palette
from gridsel.plots.sheets import category_maps
from gridsel.plots.style import BLUE, GREY, MODEL_COLOURS, subject
from gridsel.results.models import NOT_FITTED, model_name
from gridsel.results.record import Record
from gridsel.results.schema import model_maps

# Models with this many predictors or more share a colour.
_LARGEST_SIZE = 6
_SIZE_PALETTE = Palette("viridis", 0.95, 0.05)
_DISSENT_PALETTE = Palette("YlOrRd", 0.25, 1)


def each_model_has_a_colour(predictors: Sequence[str]) -> bool:
    """Tell whether there are enough colours for all the models. If not, models are coloured by their size."""
    return 2 ** len(predictors) <= len(MODEL_COLOURS)


def model_legend(predictors: Sequence[str]) -> dict[str, Any]:
    """Return the colour for each label, in the order of the models' masks or else of their sizes."""
    if not each_model_has_a_colour(predictors):
        return _size_legend(len(predictors))
    legend = {}
    for mask in range(2 ** len(predictors)):
        label = model_name(mask, predictors)
        # A predictor may be named like another model, and must not take over its entry.
        while label in legend:
            label += " "
        legend[label] = MODEL_COLOURS[mask]
    return legend


def _size_legend(predictor_count: int) -> dict[str, Any]:
    legend = {"climatology": GREY}
    for size, colour in enumerate(_SIZE_PALETTE.shades(_LARGEST_SIZE), start=1):
        if size > predictor_count:
            break
        if size == 1:
            label = "1 predictor"
        elif size == _LARGEST_SIZE and predictor_count > _LARGEST_SIZE:
            label = f"{size} or more"
        else:
            label = str(size)
        legend[label] = colour
    return legend


def model_classes(masks: xr.DataArray, predictors: Sequence[str]) -> xr.DataArray:
    """Each model's entry in `model_legend`."""
    if each_model_has_a_colour(predictors):
        return masks
    sizes = np.minimum(np.bitwise_count(masks), _LARGEST_SIZE)
    return masks.where(masks == NOT_FITTED, other=sizes)


def model_map(maps: xr.Dataset, methods: Sequence[str] | None = None, canvas: Canvas | None = None) -> Figure:
    """Map the model that each method chooses or, with more than three predictors, its size.

    By default, all the methods are drawn.
    """
    predictors = Record.of(maps).predictors
    masks_by_method = model_maps(maps)
    methods = methods or list(masks_by_method)
    panels = {method_title(method): model_classes(masks_by_method[method].compute(), predictors) for method in methods}
    title = "Selected model" if each_model_has_a_colour(predictors) else "Size of the selected model"
    if len(panels) == 1:
        title += f": {method_title(methods[0])}"
    else:
        title += ", by method"
    return category_maps(canvas or Canvas(maps), panels, model_legend(predictors), title, subject(maps))


def inclusion_map(maps: xr.Dataset, method: str, canvas: Canvas | None = None) -> Figure:
    """Draw a map for each predictor, of where one method selects it."""
    masks = model_maps(maps)[method].compute()
    panels = {}
    for bit, predictor in enumerate(Record.of(maps).predictors):
        is_in_model = (masks >> bit) & 1
        panels[predictor] = is_in_model.where(masks != NOT_FITTED, other=NO_CLASS)
    legend = {"left out": GREY, "in the model": BLUE}
    title = f"Where each predictor is selected: {method_title(method)}"
    return category_maps(canvas or Canvas(maps), panels, legend, title, subject(maps))


def _count_dissenters(masks: np.ndarray) -> np.ndarray:
    """From masks (method, ...), count at each cell the methods that have a model other than the most chosen one."""
    is_fitted = masks != NOT_FITTED
    votes_for_each_choice = [((masks == choice) & is_fitted).sum(axis=0) for choice in masks]
    most_votes = np.max(votes_for_each_choice, axis=0)
    voters = is_fitted.sum(axis=0)
    return np.where(voters > 0, voters - most_votes, NO_CLASS)


def disagreement_map(maps: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    """Map how many methods depart from the model that most of them choose."""
    choices = list(model_maps(maps).values())
    masks = np.stack([choice.values for choice in choices])
    dissenters = choices[0].copy(data=_count_dissenters(masks))

    most_dissenters = max(int(dissenters.max()), 1)
    legend = {"all agree": GREY}
    for count, colour in enumerate(_DISSENT_PALETTE.shades(most_dissenters), start=1):
        legend[str(count)] = colour
    subtitle = f"{subject(maps)}\nHow many of the {len(choices)} methods depart from the most chosen model"
    return category_maps(canvas or Canvas(maps), {"": dissenters}, legend, "Where methods disagree", subtitle)
