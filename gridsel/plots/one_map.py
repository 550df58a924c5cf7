"""Any one map of any result, on a figure of its own or on the user's axes."""

import math
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation

from gridsel.errors import GridselError, unknown
from gridsel.geography import positions
from gridsel.plots import diagnostics, outlook, selection, skill
from gridsel.plots.canvas import NO_CLASS, Canvas, bounds_of
from gridsel.plots.frame import Bounds, Frame
from gridsel.plots.scales import Palette, Scale
from gridsel.plots.sheets import colour_bytes
from gridsel.plots.style import (
    CHARACTER_WIDTH,
    DARK_GREY,
    FONT,
    HEADING_FONT,
    MODEL_COLOURS,
    SMALL_FONT,
    new_figure,
    plain,
    subject,
)
from gridsel.results.kinds import Kind
from gridsel.results.migrations import upgraded
from gridsel.results.models import NOT_FITTED
from gridsel.results.record import Record
from gridsel.results.variables import OUTLOOK
from gridsel.selection.methods import METHODS

# Inches.
_WIDEST = 7.0
_TALLEST = 5.0
_ROOM_FOR_TITLE = 0.75
_SIDE_MARGINS = 1.2
_MARGIN = 0.08
_LEGEND_ROW = 0.2
_SWATCH_WIDTH = 0.6
_NARROWEST_KEY = 3.6
_GAP_BELOW_MAP = 0.32
_BAR_HEIGHT = 0.11
_BAR_WITH_LABELS = 0.6
_WIDEST_BAR = 4.5
_LONGEST_LABEL = 36  # characters
_NEAR_DATE_LINE = 174  # a cell at 180 may reach back to here
_WHOLE_CIRCLE = 330  # degrees, or more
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
    if not isinstance(ax, Axes | None):
        raise GridselError(f"ax must be one of Matplotlib's axes, not a {type(ax).__name__}.")
    result = upgraded(result)
    layer = _layer(result, record, _checked_name(result, record, name))
    bounds = bounds_of(result, record.boundaries)
    if ax is None:
        frame = Frame.around(bounds)
        ax = _new_axes(frame, layer)
    else:
        frame = _frame_on(ax, result, bounds)
    canvas = Canvas(result, frame=frame)
    canvas.draw(ax, layer.classes, colour_bytes(layer.colours), label_longitudes=True, label_latitudes=True)
    ax.tick_params(labelsize=SMALL_FONT)
    # The axes shrink to the map's shape.
    ax.apply_aspect()
    map_width = ax.bbox.width / ax.figure.dpi
    characters = int(max(map_width, _NARROWEST_KEY) / CHARACTER_WIDTH)
    ax.set_title(f"{plain(layer.title, characters)}\n{plain(_subject(result), characters)}", size=HEADING_FONT)
    _draw_key(ax, layer, map_width)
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
    if record.kind == Kind.FORECAST and set(OUTLOOK) <= set(names):
        names.append("anomaly")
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
    if name == "outlook" and set(OUTLOOK) <= set(result.data_vars):
        classes = result["mean"].copy(data=outlook.outlook_classes(result))
        legend = outlook.outlook_legend(result, record)
        scales = outlook.tercile_scales(record)
        return _Layer("Favoured tercile", classes, outlook.outlook_colours(record), scales, legend)
    if name == "anomaly":
        anomaly = (result["mean"] - result["climatology"]).compute()
        return _by_value("Anomaly", anomaly, outlook.anomaly_scale(anomaly, record))
    values = result[name].compute()
    title = values.attrs.get("long_name", name)
    if values.dtype == bool:
        legend = {"false": MODEL_COLOURS[0], "true": MODEL_COLOURS[1]}
        return _Layer(name, values.astype(int), list(legend.values()), [], legend)
    # Masking has made floats of whole numbers, and what a user has computed keeps the attributes of its parts.
    is_model = name == "model" or name in [f"model_{method}" for method in METHODS]
    is_flag = name == "status" or name.startswith("significant_")
    if is_model or is_flag:
        values = values.fillna(NOT_FITTED).astype(int)
    if is_model:
        legend = selection.model_legend(record.predictors)
        classes = selection.model_classes(values, record.predictors)
        return _Layer(title, classes, list(legend.values()), [], legend)
    if is_flag and "flag_values" in values.attrs:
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


def _frame_on(ax: Any, result: xr.Dataset, bounds: Bounds) -> Frame:
    if hasattr(ax, "projection"):
        return Frame.in_projection(bounds, ax.projection)
    # What the user draws over the map will be in the longitudes of the data.
    least_lon = float(positions(result)[1].min())
    if bounds.east - bounds.west > _WHOLE_CIRCLE:
        west = -180.0 if least_lon < 0 else 0.0
        return Frame.as_it_is(bounds._replace(west=west, east=west + 360))
    # Across the date line they have to go past 180, and across Greenwich below 0.
    turn = -360 * math.floor((bounds.west + bounds.east) / 720)
    if bounds.east + turn > 360 or (least_lon < 0 and bounds.west + turn > _NEAR_DATE_LINE):
        turn -= 360
    return Frame.as_it_is(bounds._replace(west=bounds.west + turn, east=bounds.east + turn))


def _new_axes(frame: Frame, layer: _Layer) -> Any:
    """On a figure that has room for the map, its title and its key."""
    width = min(_WIDEST, _TALLEST / frame.shape)
    height = width * frame.shape
    legend_rows = math.ceil(len(layer.legend) / _legend_columns(layer, width)) if layer.legend else 0
    below = _legend_top(layer) + _LEGEND_ROW * legend_rows + _MARGIN
    page_width = max(width, _WIDEST_BAR) + _SIDE_MARGINS
    page_height = below + height + _ROOM_FOR_TITLE
    place = ((1 - width / page_width) / 2, below / page_height, width / page_width, height / page_height)
    return new_figure(page_width, page_height).add_axes(place, projection=frame.projection)


def _legend_top(layer: _Layer) -> float:
    return _GAP_BELOW_MAP + _BAR_WITH_LABELS if layer.scales else _GAP_BELOW_MAP


def _legend_columns(layer: _Layer, map_width: float) -> int:
    longest = min(max(map(len, layer.legend)), _LONGEST_LABEL)
    return max(int(max(map_width, _NARROWEST_KEY) / (_SWATCH_WIDTH + 0.8 * CHARACTER_WIDTH * longest)), 1)


def _draw_key(ax: Any, layer: _Layer, map_width: float) -> None:
    """The colour bars side by side below the map, and then the legend."""
    # In inches from the middle of the map's lower edge, so that a layout may still resize the map.
    inches = ax.figure.dpi_scale_trans + ScaledTranslation(0.5, 0, ax.transAxes)
    strip = np.clip(0.9 * map_width, _NARROWEST_KEY, _WIDEST_BAR)
    for place, scale in enumerate(layer.scales):
        share = strip / len(layer.scales)
        left = share * (place + 0.05) - strip / 2
        bar = ax.inset_axes((left, -_GAP_BELOW_MAP - _BAR_HEIGHT, 0.9 * share, _BAR_HEIGHT), transform=inches)
        scale.draw_bar(bar)
        bar.tick_params(labelsize=SMALL_FONT)
    if layer.legend:
        ax.legend(
            [Patch(facecolor=colour, edgecolor=DARK_GREY, linewidth=0.5) for colour in layer.legend.values()],
            [plain(label, _LONGEST_LABEL, lines=1) for label in layer.legend],
            loc="upper center",
            bbox_to_anchor=(0, -_legend_top(layer)),
            bbox_transform=inches,
            borderaxespad=0,
            borderpad=0,
            ncols=_legend_columns(layer, map_width),
            frameon=False,
            fontsize=FONT,
        )
