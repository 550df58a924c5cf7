"""Any one map of any result, on a figure of its own or on the user's axes."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from gridsel.errors import GridselError, unknown
from gridsel.geography import positions
from gridsel.plots import diagnostics, outlook, selection, skill
from gridsel.plots.canvas import NO_CLASS, Canvas, bounds_of
from gridsel.plots.frame import Frame
from gridsel.plots.scales import Palette, Scale
from gridsel.plots.sheets import colour_bytes
from gridsel.plots.style import DARK_GREY, FONT, HEADING_FONT, MODEL_COLOURS, SMALL_FONT, new_figure, plain, subject
from gridsel.results.kinds import Kind
from gridsel.results.migrations import upgraded
from gridsel.results.models import NOT_FITTED
from gridsel.results.record import Record

# Inches.
_WIDEST = 7.0
_TALLEST = 5.0
_ROOM_FOR_TEXT = 1.4
_GAP_BELOW_MAP = 0.32
_BAR_HEIGHT = 0.11
_BAR_WITH_LABELS = 0.52
_WIDEST_BAR = 4.5
# What is drawn of each kind of result, unless something else is asked for: the first variable whose name so begins.
_FIRST_CHOICES = {
    Kind.SELECTION: "model_",
    Kind.DIAGNOSTICS: "model",
    Kind.HINDCAST: "mean",
    Kind.SKILL: "rpss",
    Kind.NOISE: "significant_",
    Kind.FORECAST: "outlook",
    Kind.VERIFICATION: "hit",
}


class _Layer(NamedTuple):
    title: str
    classes: xr.DataArray
    colours: list[Any]  # that the classes index
    scales: list[Scale]  # each gets a colour bar
    legend: dict[str, Any]


def plot(result: xr.Dataset, name: str | None = None, *, ax: Any = None) -> Figure:
    """Draw one map of a result, with its coasts and its legend.

    Parameters
    ----------
    result : xarray.Dataset
        From `select`, `diagnose`, `forecast`, `score` or any other function that gives maps. Of a `hindcast`, pick one
        year with `.sel()`.
    name : str, optional
        The variable, such as "model_bic" or "msss". A forecast also has "outlook" and "anomaly". By default, the
        result's main map: the first method's models, the RPSS, or the outlook.
    ax : matplotlib.axes.Axes, optional
        Where to draw. Plain axes get longitudes and latitudes as their coordinates, and Cartopy's keep their
        projection. The legend goes below them, so give their figure `layout="constrained"`. By default, a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that holds the map. A notebook shows it, and `savefig` saves it.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> maps = gridsel.select(sst, {"trend": gridsel.Trend()}, ["aicc", "bic"])
    >>> figure = gridsel.plot(maps, "model_bic")
    >>> figure.axes[0].get_title().splitlines()[0]
    'Model chosen by BIC'
    """
    record = Record.of(
        result, refusal="plot takes a whole result, and the name of its variable: plot(maps, 'model_bic')."
    )
    result = upgraded(result)
    layer = _layer(result, record, _checked_name(result, record, name))
    bounds = bounds_of(result, record.boundaries)
    frame = Frame.around(bounds) if ax is None else Frame.on_axes(bounds, getattr(ax, "projection", None))
    if ax is None:
        width = min(_WIDEST, _TALLEST / frame.shape)
        figure = new_figure(max(width, _WIDEST_BAR) + 1, width * frame.shape + _ROOM_FOR_TEXT, layout="constrained")
        ax = figure.add_subplot(projection=frame.projection)
    canvas = Canvas(result, frame=frame)
    canvas.draw(ax, layer.classes, colour_bytes(layer.colours), label_longitudes=True, label_latitudes=True)
    ax.tick_params(labelsize=SMALL_FONT)
    # The axes shrink to the map's shape, and all that follows is measured against them.
    ax.apply_aspect()
    characters = max(int(13 * ax.bbox.width / ax.figure.dpi), 36)
    ax.set_title(f"{plain(layer.title, characters)}\n{plain(_subject(result), characters)}", size=HEADING_FONT)
    _draw_key(ax, layer)
    return ax.get_figure(root=True)


def _subject(result: xr.Dataset) -> str:
    record = Record.of(result)
    if record.target:
        return f"{record.predictand}, {record.target}"
    if "year" in result.coords and not result["year"].ndim:
        return f"{record.predictand}, {record.season} {result['year'].item()}"
    return subject(result)


def _checked_name(result: xr.Dataset, record: Record, name: str | None) -> str:
    lat, lon = positions(result)
    map_dims = {*lat.dims, *lon.dims}
    if not map_dims:
        raise GridselError("This result is of one cell, and has no map to draw.")
    names = [str(name) for name, values in result.data_vars.items() if map_dims <= set(values.dims)]
    if record.kind == Kind.FORECAST:
        names = ["outlook", "anomaly", *names]
    if name is None:
        name = min(names, key=lambda name: not name.startswith(_FIRST_CHOICES.get(record.kind, "")), default="")
    if name not in names:
        raise unknown("map", name, names)
    further_dims = [dim for dim in result[name].dims if dim not in map_dims] if name in result else []
    if further_dims:
        dim = further_dims[0]
        raise GridselError(f"{name} also varies along {dim}. Pick one: result.sel({dim}={result[dim].values[-1]}).")
    return name


def _layer(result: xr.Dataset, record: Record, name: str) -> _Layer:
    if name == "outlook":
        classes = result["mean"].copy(data=outlook.outlook_classes(result))
        legend = outlook.outlook_legend(result, record, "rpss" in result)
        scales = outlook.tercile_scales(record)
        return _Layer("Most likely tercile", classes, outlook.outlook_colours(record), scales, legend)
    if name == "anomaly":
        anomaly = (result["mean"] - result["climatology"]).compute()
        return _by_value("Anomaly", anomaly, outlook.anomaly_scale(anomaly, record))
    values = result[name].compute()
    title = values.attrs.get("long_name", name)
    if name.startswith("model"):
        legend = selection.model_legend(record.predictors)
        classes = selection.model_classes(values, record.predictors)
        return _Layer(title, classes, list(legend.values()), [], legend)
    if "flag_values" in values.attrs:
        return _by_flag(title, values)
    if name.startswith("prob_"):
        return _by_value(title, 100 * values, outlook.CHANCE_SCALE)
    return _by_value(title, values, _scale(name, values, record))


def _by_value(title: str, values: xr.DataArray, scale: Scale) -> _Layer:
    return _Layer(title, scale.classes(values), scale.colours, [scale], {})


def _by_flag(title: str, values: xr.DataArray) -> _Layer:
    """Only the flags that occur get a colour."""
    meanings = dict(zip(values.attrs["flag_values"], values.attrs["flag_meanings"].split(), strict=True))
    flags = np.setdiff1d(values, [NOT_FITTED])
    legend = {
        meanings[flag].replace("_", " "): MODEL_COLOURS[row % len(MODEL_COLOURS)] for row, flag in enumerate(flags)
    }
    classes = values.copy(data=np.where(values == NOT_FITTED, NO_CLASS, np.searchsorted(flags, values)))
    return _Layer(title, classes, list(legend.values()), [], legend)


def _scale(name: str, values: xr.DataArray, record: Record) -> Scale:
    """The one that a run's figures use, or else one that suits the values."""
    units = values.attrs.get("units", "1")
    label = "" if units == "1" else units
    if name in diagnostics.MAPS:
        return diagnostics.MAPS[name].scale
    if name.startswith(("msss", "rpss", "crpss", "bss_")) and not name.endswith("significant"):
        return skill.SKILL_SCALE
    if name.startswith(("roc_", "discrimination")):
        return skill.DISCRIMINATION_SCALE
    if name.startswith(("inclusion_", "importance_")):
        return Scale.of_weights("")
    if "contribution" in name or name == "carried_over":
        return Scale.about_zero(values, label, outlook.anomaly_palette(record))
    if name.startswith(("coef_", "phi", "correlation", "response_")):
        return Scale.about_zero(values, label, Palette("RdBu_r"))
    return Scale.spanning(values, label)


def _draw_key(ax: Any, layer: _Layer) -> None:
    """The colour bars side by side below the map, and then the legend."""
    width, height = ax.bbox.size / ax.figure.dpi
    below = _GAP_BELOW_MAP
    strip = np.clip(0.9 * width, 1.1 * len(layer.scales) + 1, _WIDEST_BAR) / width
    for place, scale in enumerate(layer.scales):
        share = strip / len(layer.scales)
        left = 0.5 - strip / 2 + share * (place + 0.05)
        scale.draw_bar(ax.inset_axes((left, -(below + _BAR_HEIGHT) / height, 0.9 * share, _BAR_HEIGHT / height)))
        ax.child_axes[-1].tick_params(labelsize=SMALL_FONT)
    if layer.scales:
        below += _BAR_WITH_LABELS
    if layer.legend:
        labels = [plain(label, 30) for label in layer.legend]
        swatches = [Patch(facecolor=colour, edgecolor=DARK_GREY, linewidth=0.5) for colour in layer.legend.values()]
        columns = max(int(max(width, 3.5) / (0.6 + 0.065 * max(map(len, labels)))), 1)
        anchor = (0.5, -(below - 0.1) / height)
        ax.legend(
            swatches, labels, loc="upper center", bbox_to_anchor=anchor, ncols=columns, frameon=False, fontsize=FONT
        )
