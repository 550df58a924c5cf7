"""The outlook map, as weather services draw it, and the other maps of a forecast."""

from dataclasses import replace

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from gridsel.analysis.forecasting.forecasts import cautions
from gridsel.analysis.forecasting.hindcasts import scheme_words
from gridsel.analysis.selecting.methods import method_title
from gridsel.analysis.selecting.models import CATEGORIES, by_predictor, predictor_names
from gridsel.analysis.selecting.status import Status
from gridsel.plots.canvas import Canvas
from gridsel.plots.sheets import BAR, Scale, Sheet, category_maps, value_maps
from gridsel.plots.skill import SKILL
from gridsel.plots.style import NO_DATA

_LEVELS = (40, 50, 60, 70, 80)
# Below, near and above normal, for temperature and then for rainfall. No pair is red against green.
_PALETTES = (
    (("Blues", (0.3, 0.95)), ("cividis_r", (0.0, 0.3)), ("Reds", (0.3, 0.95))),
    (("YlOrBr", (0.3, 0.95)), ("Purples", (0.4, 0.95)), ("GnBu", (0.35, 0.95))),
)
_OTHERS = {"no signal": "#e2e2e2", "no skill": "#969696", "dry": "#f6c6dc"}
_INCLUSION = Scale.of_weights("Probability that the model holds the predictor")


def _note(forecast: xr.Dataset) -> str:
    attrs = forecast.attrs
    training = f"{method_title(attrs['method'])}, trained on {attrs['first_year']}–{attrs['last_year']}"
    return f"{training}. Base period {attrs['base_period'].replace('-', '–')}"


def _title(what: str, forecast: xr.Dataset) -> str:
    return f"{what} for {forecast.attrs['target']}: {forecast.attrs['predictand']}"


def _predictor_months(forecast: xr.Dataset) -> str:
    """Predictors of the same months are named together."""
    names: dict[str, list[str]] = {}
    for name, line in zip(predictor_names(forecast), forecast.attrs["pairing"].split("\n"), strict=False):
        source = line.removeprefix(f"{name}: ").split(" predicts ")[0].split("; ")[-1].split(" for ")[0]
        names.setdefault("" if source == "a linear trend" else f" ({source.removeprefix('the ')})", []).append(name)
    return "Predictors: " + "; ".join(", ".join(group) + source for source, group in names.items())


def _scales(forecast: xr.Dataset) -> list[Scale]:
    palettes, labels = (
        _PALETTES[bool(forecast.attrs["is_rainfall"])],
        ("Below normal, %", "Near normal, %", "Above normal, %"),
    )
    return [
        Scale(label, _LEVELS, palette, "max", span) for label, (palette, span) in zip(labels, palettes, strict=True)
    ]


def outlook_map(forecast: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    """Each cell's most likely tercile. With the hindcasts' `rpss` in `forecast`, skill is drawn beside it."""
    scales, has_skill = _scales(forecast), "rpss" in forecast
    chances = 100 * np.stack([forecast[f"prob_{side}"].values for side in CATEGORIES])
    top, first = chances.max(axis=0), 3 * len(_LEVELS)
    shaded = len(_LEVELS) * np.nan_to_num(chances).argmax(axis=0) + np.digitize(top, _LEVELS[1:])
    is_dry = forecast["status"].isin([Status.DRY, Status.ALL_ZERO]) | (
        (forecast["status"] == Status.CONSTANT) & bool(forecast.attrs["is_rainfall"])
    )
    unskilled = ~(forecast["rpss"].values > 0) if has_skill else False
    classes = np.select([is_dry, np.isnan(top), unskilled, top < _LEVELS[0]], [first + 2, -1, first + 1, first], shaded)
    shown = {
        "no signal (under 40%)": True,
        "no skill (RPSS ≤ 0)": has_skill,
        "too dry for terciles": bool(is_dry.any() or forecast.attrs["is_rainfall"]),
    }
    legend = {label: colour for (label, wanted), colour in zip(shown.items(), _OTHERS.values(), strict=True) if wanted}
    note = "\n".join([_predictor_months(forecast), _note(forecast), *filter(None, ["; ".join(cautions(forecast))])])
    canvas = canvas or Canvas(forecast)
    sheet = Sheet(
        canvas, 1 + has_skill, _title("Outlook", forecast), note, legend | {"no data": NO_DATA}, BAR, in_a_row=True
    )
    colours = [colour for scale in scales for colour in scale.colours] + list(_OTHERS.values())
    sheet.draw(0, "Most likely tercile", forecast["mean"].copy(data=classes), colours)
    span = min(sheet.page.width / (1 + has_skill) - 0.3, 5.0)
    middle = sheet.page.width / 2 - has_skill * (span / 2 + 0.05)
    for place, scale in enumerate(scales):
        sheet.bar(scale, middle + (place - 1.5) * span / 3 + 0.1, span / 3 - 0.2)
    if has_skill:
        heading = f"Honest skill, {scheme_words(forecast)}"
        sheet.draw(1, heading, SKILL.classes(forecast["rpss"]), SKILL.colours)
        sheet.bar(replace(SKILL, label="Ranked probability skill score"), sheet.page.width / 2 + 0.25, span - 0.3)
    return sheet.page.figure


def _anomaly_scale(forecast: xr.Dataset, values: xr.DataArray, label: str) -> Scale:
    return Scale.fitting(values, label, "BrBG" if forecast.attrs["is_rainfall"] else "RdBu_r", centred=True)


def anomaly_map(forecast: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    anomaly = forecast["mean"] - forecast["climatology"]
    scale = _anomaly_scale(forecast, anomaly, f"Forecast mean less climatology ({forecast['mean'].attrs['units']})")
    return value_maps(canvas or Canvas(forecast), {"": anomaly}, scale, _title("Anomaly", forecast), _note(forecast))


def predictor_maps(forecast: xr.Dataset, kind: str, canvas: Canvas | None = None) -> Figure:
    """Each predictor's "contribution" or "inclusion"."""
    panels = by_predictor(forecast, kind)
    units = next(iter(panels.values())).attrs.get("units") or (
        f"{forecast.attrs['transform']} of {forecast['mean'].attrs['units']}"
        if forecast.attrs["family"] == "gaussian"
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
    legend = {
        f"{side} normal".replace("normal normal", "near normal"): scale.colours[2]
        for side, scale in zip(CATEGORIES, _scales(verification), strict=True)
    }
    rpss, hits = float(verification["rpss"]), float(verification["hit_rate"])
    note = f"The forecast's RPSS was {rpss:.2f}. Its likeliest tercile was right on {hits:.0%} of the area"
    panels = {"Forecast as likeliest": verification["likeliest"], "Observed": verification["category"]}
    classes = {heading: terciles.fillna(-1).astype(int) for heading, terciles in panels.items()}
    return category_maps(Canvas(verification), classes, legend, _title("Terciles", verification), note)
