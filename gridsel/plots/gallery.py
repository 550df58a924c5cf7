"""Which figures a set of results gets."""

from collections.abc import Callable, Mapping
from functools import partial

import xarray as xr
from matplotlib.figure import Figure

from gridsel.analysis.models import identifiers, model_maps, predictor_names
from gridsel.plots import comparison, selection
from gridsel.plots.canvas import Canvas

Gallery = dict[str, Callable[[], Figure]]


def gallery(results: Mapping[str, xr.Dataset]) -> Gallery:
    """A function that draws each figure, by the figure's name. `results` are named as their files are."""
    figures: Gallery = {}
    if "selection" in results:
        figures |= _selection(results["selection"], Canvas(results["selection"]))
    if "comparison" in results:
        shares = results["comparison"]
        figures["frequency"] = partial(comparison.frequency_chart, shares)
        if shares.sizes["method"] > 1:
            figures["agreement"] = partial(comparison.agreement_matrix, shares)
        if not selection.has_colours(predictor_names(shares)):
            figures["inclusion_frequency"] = partial(comparison.inclusion_matrix, shares)
    return figures


def _selection(maps: xr.Dataset, canvas: Canvas) -> Gallery:
    methods, figures = list(model_maps(maps)), Gallery()
    for method, word in zip(methods, identifiers(methods), strict=True):
        figures[f"model_{word}"] = partial(selection.model_map, maps, [method], canvas)
        if not selection.has_colours(predictor_names(maps)):
            figures[f"inclusion_{word}"] = partial(selection.inclusion_map, maps, method, canvas)
    if len(methods) > 1:
        figures["panel"] = partial(selection.model_map, maps, methods, canvas)
        figures["disagreement"] = partial(selection.disagreement_map, maps, canvas)
    return figures
