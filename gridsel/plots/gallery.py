"""Which figures a set of results gets."""

from collections.abc import Callable, Mapping
from functools import partial

import xarray as xr
from matplotlib.figure import Figure

from gridsel.errors import unknown
from gridsel.geography import position_names, positions
from gridsel.plots import comparison, diagnostics, leads, noise, outlook, selection, skill, systems
from gridsel.plots.canvas import Canvas
from gridsel.results.kinds import TITLES, Kind
from gridsel.results.migrations import upgraded
from gridsel.results.models import identifiers
from gridsel.results.record import Record
from gridsel.results.schema import by_system, model_maps, pattern_fields

Gallery = dict[str, Callable[[], Figure]]


def gallery(results: Mapping[str, xr.Dataset]) -> Gallery:
    """List the figures that can be drawn from some results, each as a function that draws it.

    Nothing is drawn until one of those functions is called, but results that have maps are loaded into memory.

    Parameters
    ----------
    results : mapping of str to xarray.Dataset
        Each result under the name that its file has in a run: "selection" from `select`, "comparison" from
        `compare`, "diagnostics" from `diagnose`, "skill" from `score`, "noise" from `noise_test`, "forecast" from
        `forecast`, "systems" from `system_skill` and "patterns" from `patterns`. Any of them may be left out.
        "leads" is what a run saves for `skill.leads`. "hindcast", "cells", "verification" and "record" add no figure.

    Returns
    -------
    dict of str to callable
        The keys are the names that a run gives its figures' files, without ".png". Each value takes no arguments,
        and returns a new `matplotlib.figure.Figure`.

    Raises
    ------
    GridselError
        If a name is unknown, if a result is not of the kind that its name says, or if one that has maps lacks
        latitudes and longitudes.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> nino = gridsel.seasonal(gridsel.open_index(gridsel.SAMPLE / "nino34.csv"), "ASO")
    >>> maps = gridsel.select(sst, {"nino34": nino, "trend": gridsel.Trend()}, ["aicc", "bic"])
    >>> figures = gridsel.gallery({"selection": maps, "comparison": gridsel.compare(maps)})
    >>> list(figures)
    ['model_aicc', 'model_bic', 'panel', 'disagreement', 'frequency', 'agreement']
    >>> panel = figures["panel"]()  # panel.savefig("panel.pdf") would save it
    >>> [axes.get_title() for axes in panel.axes]
    ['AICc', 'BIC']
    """
    results = {name: upgraded(result) for name, result in results.items()}
    for name, result in results.items():
        if name in _RESULTS_WITH_MAPS:
            result.load()
    return figures_of(results)


def figures_of(results: Mapping[str, xr.Dataset]) -> Gallery:
    """The gallery of results in the present format. Each figure reads only what it shows."""
    # A forecast's own boundaries are drawn on the maps of the other results too.
    boundaries = Record.of(results["forecast"]).boundaries if "forecast" in results else None
    canvases = _Canvases(boundaries)
    figures: Gallery = {}
    for name, result in results.items():
        _check_kind(name, result)
        if name in _RESULTS_WITH_MAPS:
            list_figures = _RESULTS_WITH_MAPS[name]
            canvas = canvases.for_result(result)
            figures |= list_figures(result, canvas)
    if "comparison" in results:
        figures |= _comparison_figures(results["comparison"])
    if "skill" in results and "forecast" in results:
        figures["skill_diagrams"] = partial(outlook.tercile_diagrams, results["skill"], Record.of(results["forecast"]))
    if "leads" in results:
        figures["skill_by_lead"] = partial(leads.lead_chart, results["leads"])
    return figures


def _check_kind(name: str, result: xr.Dataset) -> None:
    if name not in TITLES:
        raise unknown("result", name, TITLES)
    Record.of(result, Kind(name), refusal=f"What is given as '{name}' is another kind of result.")


class _Canvases:
    """A canvas is slow to make, so results that have the same cells share one."""

    def __init__(self, boundaries: str | None) -> None:
        self._boundaries = boundaries
        self._made: list[tuple[xr.DataArray, xr.DataArray, Canvas]] = []

    def for_result(self, result: xr.Dataset) -> Canvas:
        lat, lon = positions(result)
        for canvas_lat, canvas_lon, canvas in self._made:
            if lat.equals(canvas_lat) and lon.equals(canvas_lon):
                return canvas
        canvas = Canvas(result, self._boundaries)
        self._made.append((lat, lon, canvas))
        return canvas


def _selection_figures(result: xr.Dataset, canvas: Canvas) -> Gallery:
    methods = list(model_maps(result))
    shows_only_sizes = not selection.each_model_has_a_colour(Record.of(result).predictors)
    figures: Gallery = {}
    for method, identifier in zip(methods, identifiers(methods), strict=True):
        figures[f"model_{identifier}"] = partial(selection.model_map, result, [method], canvas)
        if shows_only_sizes:
            figures[f"inclusion_{identifier}"] = partial(selection.inclusion_map, result, method, canvas)
    if len(methods) > 1:
        figures["panel"] = partial(selection.model_map, result, methods, canvas)
        figures["disagreement"] = partial(selection.disagreement_map, result, canvas)
    return figures


def _comparison_figures(result: xr.Dataset) -> Gallery:
    figures: Gallery = {"frequency": partial(comparison.frequency_chart, result)}
    if result.sizes["method"] > 1:
        figures["agreement"] = partial(comparison.agreement_matrix, result)
    if not selection.each_model_has_a_colour(Record.of(result).predictors):
        figures["inclusion_frequency"] = partial(comparison.inclusion_matrix, result)
    return figures


def _diagnostics_figures(result: xr.Dataset, canvas: Canvas) -> Gallery:
    figures: Gallery = {}
    for name in diagnostics.MAPS:
        if name in result:
            figures[f"check_{name}"] = partial(diagnostics.diagnostic_map, result, name, canvas)
    if "weight" in result:
        figures["check_importance"] = partial(diagnostics.importance_maps, result, canvas)
    return figures


def _skill_figures(result: xr.Dataset, canvas: Canvas) -> Gallery:
    figures: Gallery = {
        "skill": partial(skill.skill_maps, result, ("msss", "rpss"), canvas),
        "skill_probabilities": partial(skill.skill_maps, result, ("crpss", "bss_below", "bss_above"), canvas),
        "skill_discrimination": partial(skill.skill_maps, result, ("discrimination", "roc_below", "roc_above"), canvas),
        "skill_rmse": partial(skill.rmse_map, result, canvas),
        "skill_correlation": partial(skill.correlation_map, result, canvas),
        "skill_stability": partial(skill.stability_map, result, canvas),
        "skill_diagrams": partial(outlook.tercile_diagrams, result),
    }
    if "msss_significant" in result:
        figures["skill_significance"] = partial(skill.difference_maps, result, canvas)
    if "selection_price" in result:
        figures["skill_price"] = partial(skill.price_maps, result, canvas)
    return figures


def _noise_figures(result: xr.Dataset, canvas: Canvas) -> Gallery:
    return {
        "noise": partial(noise.noise_chart, result),
        "significance": partial(noise.significance_maps, result, canvas),
    }


def _forecast_figures(result: xr.Dataset, canvas: Canvas) -> Gallery:
    figures: Gallery = {
        "forecast_contribution": partial(outlook.contribution_maps, result, canvas),
        "forecast_inclusion": partial(outlook.inclusion_maps, result, canvas),
        "forecast_anomaly": partial(outlook.anomaly_map, result, canvas),
        "outlook": partial(outlook.outlook_map, result, canvas),
    }
    if "percent_of_normal" in result:
        figures["forecast_percent_of_normal"] = partial(outlook.percent_of_normal_map, result, canvas)
    for name in map(str, result.data_vars):
        if name.startswith(("prob_over_", "prob_under_")):
            figures[name.replace("prob_", "forecast_")] = partial(outlook.chance_map, result, name, canvas)
    if len(by_system(result, "system_contribution")) > 1:
        figures["forecast_systems"] = partial(outlook.system_maps, result, canvas)
    return figures


def _systems_figures(result: xr.Dataset, canvas: Canvas) -> Gallery:
    return {
        "systems": partial(systems.system_chart, result),
        "systems_added": partial(systems.added_skill_maps, result, canvas),
    }


def _patterns_figures(result: xr.Dataset, canvas: Canvas) -> Gallery:
    """The patterns that share a grid share a figure. One without positions cannot be drawn."""
    fields = pattern_fields(result)
    words = dict(zip(fields, identifiers(list(fields)), strict=True))
    responses = {name: result[f"response_{word}"] for name, word in words.items()}
    figures: Gallery = {"pattern_responses": partial(systems.response_maps, result, responses, canvas)}
    canvases = _Canvases(None)
    by_canvas: dict[Canvas, dict[str, xr.DataArray]] = {}
    for name, field in fields.items():
        if position_names(field):
            by_canvas.setdefault(canvases.for_result(field.to_dataset()), {})[name] = field
    for number, (of_grid, panels) in enumerate(by_canvas.items(), 1):
        figures["patterns" if number == 1 else f"patterns_{number}"] = partial(
            systems.pattern_maps, result, panels, of_grid
        )
    return figures


_RESULTS_WITH_MAPS = {
    "selection": _selection_figures,
    "diagnostics": _diagnostics_figures,
    "skill": _skill_figures,
    "noise": _noise_figures,
    "forecast": _forecast_figures,
    "systems": _systems_figures,
    "patterns": _patterns_figures,
}
