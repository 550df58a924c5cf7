"""The maps that the report switches between. Their classes and colours are those of the figures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.colors import to_hex

from gridsel.forecasting.methods import method_title
from gridsel.plots.outlook import LEVELS, anomaly_scale, outlook_classes, outlook_colours
from gridsel.plots.scales import Scale
from gridsel.plots.selection import model_classes, model_legend
from gridsel.plots.skill import SKILL_SCALE
from gridsel.results.captions import reference_words, verdict_words
from gridsel.results.kinds import Kind
from gridsel.results.models import NOT_FITTED, model_name
from gridsel.results.record import Record
from gridsel.results.schema import model_maps
from gridsel.results.variables import HEADLINE_SCORES
from gridsel.results.verdicts import printed_percents

Layer = dict[str, Any]


def map_layers(at_cells: Mapping[str, xr.Dataset]) -> list[Layer]:
    """From the results at the report's cells. The one to show first comes first."""
    layers = []
    if Kind.FORECAST in at_cells:
        forecast = at_cells[Kind.FORECAST]
        anomaly = forecast["mean"] - forecast["climatology"]
        layers.append(_outlook(forecast))
        layers.append(_of_values("Outlook", anomaly, anomaly_scale(anomaly, Record.of(forecast))))
    scored_methods = []
    for kind in (Kind.FORECAST, Kind.SKILL):
        if kind in at_cells and "rpss" in at_cells[kind]:
            record = Record.of(at_cells[kind])
            subject = f"{method_title(record.method)}, against {reference_words(record)}"
            if subject not in scored_methods:
                scored_methods.append(subject)
                for name in HEADLINE_SCORES:
                    layers.append(_of_values("Skill", at_cells[kind][name], SKILL_SCALE, f"{name.upper()}: {subject}"))
    selection = at_cells[Kind.SELECTION]
    predictors = Record.of(selection).predictors
    for method, masks in model_maps(selection).items():
        terms = ["no model" if mask == NOT_FITTED else model_name(mask, predictors) for mask in masks.values]
        legend = model_legend(predictors)
        classes = model_classes(masks, predictors).values
        layers.append(
            _layer("Selected model", method_title(method), list(legend), list(legend.values()), classes, terms)
        )
    return layers


def _layer(
    group: str, title: str, labels: Sequence[str], colours: Sequence[Any], classes: np.ndarray, texts: Sequence[str]
) -> Layer:
    """`texts` are what hovering over each cell says. They repeat, so each is listed once."""
    different, text_of_cell = np.unique(texts, return_inverse=True)
    return {
        "group": group,
        "title": title,
        "legend": [{"label": label, "colour": to_hex(colour)} for label, colour in zip(labels, colours, strict=True)],
        "classes": classes.astype(int).tolist(),
        "texts": different.tolist(),
        "textOf": text_of_cell.tolist(),
    }


def _of_values(group: str, values: xr.DataArray, scale: Scale, title: str | None = None) -> Layer:
    levels = [f"{level:.3g}".replace("-", "−") for level in scale.levels]
    labels = [f"under {levels[0]}", *map("{} to {}".format, levels, levels[1:]), f"over {levels[-1]}"]
    texts = ["no value" if np.isnan(value) else f"{value:.3g}" for value in values.values]
    return _layer(group, title or scale.label, labels, scale.colours, scale.classes(values).values, texts)


def _outlook(forecast: xr.Dataset) -> Layer:
    record = Record.of(forecast)
    labels = [f"{word} {level}%+" for word in record.category_words for level in LEVELS]
    labels += ["no signal, or no skill", "too dry for terciles"]
    texts = []
    for percents, verdict in zip(printed_percents(forecast).T, forecast["outlook"].values, strict=True):
        chances = ", ".join(
            f"{word} {percent:.0f}%" for word, percent in zip(record.category_words, percents, strict=True)
        )
        words = verdict_words(verdict, record)
        texts.append(words if np.isnan(percents[0]) else f"{chances}; {words}")
    return _layer("Outlook", "Favoured tercile", labels, outlook_colours(record), outlook_classes(forecast), texts)
