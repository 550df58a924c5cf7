"""The outlook map, as weather services draw it, and the other maps of a forecast."""

from dataclasses import replace

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from gridsel.forecasting.methods import method_title
from gridsel.plots.canvas import Canvas
from gridsel.plots.sheets import BAR, Scale, Sheet, category_maps, value_maps
from gridsel.plots.skill import SKILL
from gridsel.plots.style import NO_DATA
from gridsel.results.captions import (
    cautions,
    predictor_sources,
    scheme_words,
    skill_mismatch,
    validation_word,
)
from gridsel.results.record import Record
from gridsel.results.schema import by_predictor
from gridsel.results.shading import Shading, probabilities, shading

_LEVELS = (40, 50, 60, 70, 80)
# Below, near and above normal, for temperature and then for rainfall. No pair is red against green.
_PALETTES = (
    (("Blues", (0.3, 0.95)), ("cividis_r", (0.0, 0.3)), ("Reds", (0.3, 0.95))),
    (("YlOrBr", (0.3, 0.95)), ("Purples", (0.4, 0.95)), ("GnBu", (0.35, 0.95))),
)
_UNCOLOURED = {Shading.NO_SIGNAL: "#e2e2e2", Shading.NO_SKILL: "#969696", Shading.DRY: "#f6c6dc"}
_INCLUSION = Scale.of_weights("Probability that the model holds the predictor")


def _note(forecast: xr.Dataset) -> str:
    record = Record.of(forecast)
    training = f"{method_title(record.method)}, trained on {record.first_year}–{record.last_year}"
    return f"{training}. Base period {record.base_period.replace('-', '–')}"


def _title(what: str, forecast: xr.Dataset) -> str:
    return f"{what} for {Record.of(forecast).target}: {Record.of(forecast).predictand}"


def _scales(forecast: xr.Dataset) -> list[Scale]:
    palettes, labels = (
        _PALETTES[bool(Record.of(forecast).is_rainfall)],
        ("Below normal, %", "Near normal, %", "Above normal, %"),
    )
    return [
        Scale(label, _LEVELS, palette, "max", span) for label, (palette, span) in zip(labels, palettes, strict=True)
    ]


def outlook_map(forecast: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    """Each cell's most likely tercile. With the hindcasts' `rpss` in `forecast`, skill is drawn beside it."""
    scales = _scales(forecast)
    has_skill = "rpss" in forecast
    shades = shading(forecast)
    chances = 100 * np.nan_to_num(probabilities(forecast))
    colours = [colour for scale in scales for colour in scale.colours]
    classes = len(_LEVELS) * chances.argmax(axis=0) + np.digitize(chances.max(axis=0), _LEVELS[1:])
    classes[shades == Shading.NO_DATA] = -1
    for reason, colour in _UNCOLOURED.items():
        classes[shades == reason] = len(colours)
        colours.append(colour)
    # Tied values can give a category more than 40% without any signal.
    is_tied = ((shades == Shading.NO_SIGNAL) & (chances.max(axis=0) >= _LEVELS[0])).any()
    legend = {"no signal (near climatology)" if is_tied else "no signal (under 40%)": _UNCOLOURED[Shading.NO_SIGNAL]}
    if has_skill:
        legend["no skill (RPSS ≤ 0)"] = _UNCOLOURED[Shading.NO_SKILL]
    if Record.of(forecast).is_rainfall or (shades == Shading.DRY).any():
        legend["too dry for terciles"] = _UNCOLOURED[Shading.DRY]
    lines = [f"Predictors: {predictor_sources(Record.of(forecast))}", _note(forecast), "; ".join(cautions(forecast))]
    if has_skill and (mismatch := skill_mismatch(Record.of(forecast))):
        lines.append(mismatch)
    note = "\n".join(filter(None, lines))
    canvas = canvas or Canvas(forecast)
    sheet = Sheet(
        canvas, 1 + has_skill, _title("Outlook", forecast), note, legend | {"no data": NO_DATA}, BAR, in_a_row=True
    )
    sheet.draw(0, "Most likely tercile", forecast["mean"].copy(data=classes), colours)
    span = min(sheet.page.width / (1 + has_skill) - 0.3, 5.0)
    middle = sheet.page.width / 2 - has_skill * (span / 2 + 0.05)
    for place, scale in enumerate(scales):
        sheet.bar(scale, middle + (place - 1.5) * span / 3 + 0.1, span / 3 - 0.2)
    if has_skill:
        heading = f"{validation_word(Record.of(forecast))} skill, {scheme_words(Record.of(forecast))}"
        sheet.draw(1, heading, SKILL.classes(forecast["rpss"]), SKILL.colours)
        sheet.bar(replace(SKILL, label="Ranked probability skill score"), sheet.page.width / 2 + 0.25, span - 0.3)
    return sheet.page.figure


def _anomaly_scale(forecast: xr.Dataset, values: xr.DataArray, label: str) -> Scale:
    return Scale.fitting(values, label, "BrBG" if Record.of(forecast).is_rainfall else "RdBu_r", centred=True)


def anomaly_map(forecast: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    anomaly = forecast["mean"] - forecast["climatology"]
    scale = _anomaly_scale(forecast, anomaly, f"Forecast mean less climatology ({forecast['mean'].attrs['units']})")
    return value_maps(canvas or Canvas(forecast), {"": anomaly}, scale, _title("Anomaly", forecast), _note(forecast))


def predictor_maps(forecast: xr.Dataset, kind: str, canvas: Canvas | None = None) -> Figure:
    """Each predictor's "contribution" or "inclusion"."""
    panels = by_predictor(forecast, kind)
    units = next(iter(panels.values())).attrs.get("units") or (
        f"{Record.of(forecast).transform} of {forecast['mean'].attrs['units']}"
        if Record.of(forecast).family == "gaussian"
        else "linear predictor"
    )
    every = xr.concat(panels.values(), "predictor")
    scale = (
        _INCLUSION
        if kind == "inclusion"
        else _anomaly_scale(forecast, abs(every).max("predictor"), f"Contribution ({units})")
    )
    return value_maps(
        canvas or Canvas(forecast),
        panels,
        scale,
        _title(f"{kind.title()}s" if kind != "inclusion" else "Inclusion", forecast),
        _note(forecast),
    )


def verification_map(verification: xr.Dataset) -> Figure:
    labels = "below normal", "near normal", "above normal"
    legend = {label: scale.colours[2] for label, scale in zip(labels, _scales(verification), strict=True)}
    issued = verification["likeliest"].where(verification["coloured"] != 0, len(legend))
    legend["left grey in the outlook"] = _UNCOLOURED[Shading.NO_SIGNAL]
    share, hits = float(verification["coloured_share"]), float(verification["coloured_hit_rate"])
    note = f"The outlook coloured {share:.0%} of the area"
    if share:
        note += f", and was right on {hits:.0%} of that"
    note += (
        f"\nGrey cells included, the likeliest tercile came on {float(verification['hit_rate']):.0%}, "
        f"and the RPSS was {float(verification['rpss']):.2f}"
    )
    panels = {"The outlook": issued, "Observed": verification["category"]}
    classes = {heading: terciles.fillna(-1).astype(int) for heading, terciles in panels.items()}
    return category_maps(Canvas(verification), classes, legend, _title("Terciles", verification), note)
