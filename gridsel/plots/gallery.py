"""Which figures a set of results gets."""

from collections.abc import Callable, Mapping
from functools import partial

import xarray as xr
from matplotlib.figure import Figure

from gridsel.errors import unknown
from gridsel.geography import positions
from gridsel.plots import comparison, diagnostics, outlook, selection, skill
from gridsel.plots.canvas import Canvas
from gridsel.results.kinds import TITLES, Kind
from gridsel.results.migrations import upgraded
from gridsel.results.models import identifiers
from gridsel.results.record import Record
from gridsel.results.schema import model_maps

Gallery = dict[str, Callable[[], Figure]]


def gallery(results: Mapping[str, xr.Dataset]) -> Gallery:
    """A function that draws each figure, by the figure's name. `results` are named as their files are."""
    results = {name: upgraded(result) for name, result in results.items()}
    figures: Gallery = {}
    canvases: list[tuple[tuple[xr.DataArray, ...], Canvas]] = []
    boundaries = Record.of(results["forecast"]).boundaries if "forecast" in results else None
    for name, result in results.items():
        if name not in TITLES:
            raise unknown("result", name, TITLES)
        Record.of(result, Kind(name), f"What is given as '{name}' is another kind of result.")
        if name in _MAPPED:
            cells = positions(result)
            known = [canvas for other, canvas in canvases if all(map(xr.DataArray.equals, cells, other))]
            canvases.append((cells, known[0] if known else Canvas(result, boundaries)))
            figures |= _MAPPED[name](result.load(), canvases[-1][1])
    if "comparison" in results:
        shares = results["comparison"]
        figures["frequency"] = partial(comparison.frequency_chart, shares)
        if shares.sizes["method"] > 1:
            figures["agreement"] = partial(comparison.agreement_matrix, shares)
        if not selection.has_colours(Record.of(shares).predictors):
            figures["inclusion_frequency"] = partial(comparison.inclusion_matrix, shares)
    return figures


def _selection(maps: xr.Dataset, canvas: Canvas) -> Gallery:
    methods, figures = list(model_maps(maps)), Gallery()
    for method, word in zip(methods, identifiers(methods), strict=True):
        figures[f"model_{word}"] = partial(selection.model_map, maps, [method], canvas)
        if not selection.has_colours(Record.of(maps).predictors):
            figures[f"inclusion_{word}"] = partial(selection.inclusion_map, maps, method, canvas)
    if len(methods) > 1:
        figures["panel"] = partial(selection.model_map, maps, methods, canvas)
        figures["disagreement"] = partial(selection.disagreement_map, maps, canvas)
    return figures


def _diagnostics(found: xr.Dataset, canvas: Canvas) -> Gallery:
    figures: Gallery = {
        f"check_{name}": partial(diagnostics.diagnostic_map, found, name, canvas)
        for name in diagnostics.MAPS
        if name in found
    }
    if "weight" in found:
        figures["check_importance"] = partial(diagnostics.importance_maps, found, canvas)
    return figures


def _skill(scores: xr.Dataset, canvas: Canvas) -> Gallery:
    groups = {
        "skill": ("msss", "rpss"),
        "skill_probabilities": ("crpss", "bss_below", "bss_above"),
        "skill_discrimination": ("discrimination", "roc_below", "roc_above"),
    }
    figures: Gallery = {name: partial(skill.skill_maps, scores, group, canvas) for name, group in groups.items()}
    figures |= {
        f"skill_{name}": partial(skill.plain_map, scores, name, canvas) for name in ("rmse", "correlation", "stability")
    }
    figures["skill_diagrams"] = partial(skill.diagrams, scores)
    if "msss_significant" in scores:
        figures["skill_significance"] = partial(skill.difference_maps, scores, canvas)
    if "selection_price" in scores:
        figures["skill_price"] = partial(skill.price_maps, scores, canvas)
    return figures


def _noise(noise: xr.Dataset, canvas: Canvas) -> Gallery:
    return {"noise": partial(skill.noise_chart, noise), "significance": partial(skill.significance_maps, noise, canvas)}


def _forecast(issued: xr.Dataset, canvas: Canvas) -> Gallery:
    figures: Gallery = {
        f"forecast_{kind}": partial(outlook.predictor_maps, issued, kind, canvas)
        for kind in ("contribution", "inclusion")
    }
    return figures | {
        "forecast_anomaly": partial(outlook.anomaly_map, issued, canvas),
        "outlook": partial(outlook.outlook_map, issued, canvas),
    }


_MAPPED = {
    "selection": _selection,
    "diagnostics": _diagnostics,
    "skill": _skill,
    "noise": _noise,
    "forecast": _forecast,
}
