"""The outlook map, as weather services draw it, and the other maps of a forecast."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from gridsel.forecasting.methods import method_title
from gridsel.plots.canvas import NO_CLASS, Canvas
from gridsel.plots.scales import Palette, Scale
from gridsel.plots.sheets import Sheet, as_classes, category_maps, value_maps
from gridsel.plots.skill import SKILL_SCALE
from gridsel.plots.style import NO_DATA
from gridsel.results.captions import (
    cautions,
    predictor_sources,
    scheme_words,
    skill_mismatch,
    system_shares,
    validation_word,
)
from gridsel.results.record import Record
from gridsel.results.schema import by_predictor, by_system
from gridsel.results.shading import Shading, probabilities, shading


class _Palettes(NamedTuple):
    """The colours of the three terciles, and of anomalies. No pair is red against green."""

    below: Palette
    normal: Palette
    above: Palette
    anomaly: Palette


_TEMPERATURE_PALETTES = _Palettes(
    below=Palette("Blues", 0.3, 0.95),
    normal=Palette("cividis_r", 0.0, 0.3),
    above=Palette("Reds", 0.3, 0.95),
    anomaly=Palette("RdBu_r"),
)
_RAINFALL_PALETTES = _Palettes(
    below=Palette("YlOrBr", 0.3, 0.95),
    normal=Palette("Purples", 0.4, 0.95),
    above=Palette("GnBu", 0.35, 0.95),
    anomaly=Palette("BrBG"),
)
# Percent. Each of a tercile's shades starts at one of these probabilities.
_LEVELS = (40, 50, 60, 70, 80)
_UNCOLOURED = {Shading.NO_SIGNAL: "#e2e2e2", Shading.NO_SKILL: "#969696", Shading.DRY: "#f6c6dc"}

# Inches, for the colour bars. Each map has a strip below it, which the three terciles' bars share.
_WIDEST_STRIP = 5.0
_STRIP_MARGINS = 0.3
_BAR_GAP = 0.2


def _palettes(record: Record) -> _Palettes:
    return _RAINFALL_PALETTES if record.is_rainfall else _TEMPERATURE_PALETTES


def _tercile_scales(record: Record) -> list[Scale]:
    palettes = _palettes(record)
    return [
        Scale("Below normal, %", _LEVELS, palettes.below, extend="max"),
        Scale("Near normal, %", _LEVELS, palettes.normal, extend="max"),
        Scale("Above normal, %", _LEVELS, palettes.above, extend="max"),
    ]


def _title(quantity: str, record: Record) -> str:
    return f"{quantity} for {record.target}: {record.predictand}"


def _training_note(record: Record) -> str:
    training = f"{method_title(record.method)}, trained on {record.first_year}–{record.last_year}"
    base_period = record.base_period.replace("-", "–")
    return f"{training}. Base period {base_period}"


def outlook_map(forecast: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    """Map each cell's most likely tercile. If `forecast` holds the hindcasts' `rpss`, that is mapped beside it."""
    record = Record.of(forecast)
    has_skill = "rpss" in forecast
    shades = shading(forecast)
    percents = 100 * np.nan_to_num(probabilities(forecast))  # (tercile, ...)
    scales = _tercile_scales(record)
    classes, colours = _outlook_classes(percents, shades, scales)

    map_count = 2 if has_skill else 1
    sheet = Sheet(
        canvas or Canvas(forecast),
        map_count,
        title=_title("Outlook", record),
        subtitle=_outlook_subtitle(forecast, record, has_skill),
        legend=_outlook_legend(percents, shades, record, has_skill),
        has_bars=True,
        in_a_row=True,
    )
    page_middle = sheet.page.width / 2
    strip_width = min(sheet.page.width / map_count - _STRIP_MARGINS, _WIDEST_STRIP)
    strip_middle = page_middle
    if has_skill:
        # The strip then ends just short of the middle of the page.
        strip_middle -= strip_width / 2 + 0.05

    sheet.draw_map(0, "Most likely tercile", forecast["mean"].copy(data=classes), colours)
    _draw_tercile_bars(sheet, scales, strip_middle, strip_width)
    if has_skill:
        heading = f"{validation_word(record)} skill, {scheme_words(record)}"
        scale = replace(SKILL_SCALE, label="Ranked probability skill score")
        sheet.draw_map(1, heading, scale.classes(forecast["rpss"]), scale.colours)
        sheet.draw_bar(scale, left=page_middle + 0.25, width=strip_width - _STRIP_MARGINS)
    return sheet.page.figure


def _outlook_classes(percents: np.ndarray, shades: np.ndarray, scales: list[Scale]) -> tuple[np.ndarray, list[Any]]:
    """Return each cell's class, and the colours that the classes index.

    The shades of the three terciles come first, in turn, and then one colour for each reason to leave a cell out.
    """
    colours = []
    for scale in scales:
        colours += scale.colours
    likeliest_tercile = percents.argmax(axis=0)
    strength = np.digitize(percents.max(axis=0), _LEVELS[1:])
    classes = len(_LEVELS) * likeliest_tercile + strength
    classes[shades == Shading.NO_DATA] = NO_CLASS
    for reason, colour in _UNCOLOURED.items():
        classes[shades == reason] = len(colours)
        colours.append(colour)
    return classes, colours


def _outlook_legend(percents: np.ndarray, shades: np.ndarray, record: Record, has_skill: bool) -> dict[str, str]:
    # Tied values can give a category more than 40% without any signal.
    reaches_first_level = percents.max(axis=0) >= _LEVELS[0]
    has_ties = (reaches_first_level & (shades == Shading.NO_SIGNAL)).any()
    no_signal_label = "no signal (near climatology)" if has_ties else "no signal (under 40%)"
    legend = {no_signal_label: _UNCOLOURED[Shading.NO_SIGNAL]}
    if has_skill:
        legend["no skill (RPSS ≤ 0)"] = _UNCOLOURED[Shading.NO_SKILL]
    if record.is_rainfall or (shades == Shading.DRY).any():
        legend["too dry for terciles"] = _UNCOLOURED[Shading.DRY]
    legend["no data"] = NO_DATA
    return legend


def _outlook_subtitle(forecast: xr.Dataset, record: Record, has_skill: bool) -> str:
    lines = [f"Predictors: {predictor_sources(record)}", _training_note(record)]
    caution_line = "; ".join(cautions(forecast))
    if caution_line:
        lines.append(caution_line)
    if has_skill:
        mismatch = skill_mismatch(record)
        if mismatch:
            lines.append(mismatch)
    return "\n".join(lines)


def _draw_tercile_bars(sheet: Sheet, scales: list[Scale], strip_middle: float, strip_width: float) -> None:
    """Draw each tercile's colour bar in its third of the strip."""
    for place, scale in enumerate(scales):
        thirds_from_middle = place - 1.5
        start_of_third = strip_middle + thirds_from_middle * strip_width / 3
        sheet.draw_bar(scale, left=start_of_third + _BAR_GAP / 2, width=strip_width / 3 - _BAR_GAP)


def anomaly_map(forecast: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    """Map the forecast mean less climatology."""
    record = Record.of(forecast)
    anomaly = forecast["mean"] - forecast["climatology"]
    units = forecast["mean"].attrs["units"]
    scale = Scale.about_zero(anomaly, f"Forecast mean less climatology ({units})", _palettes(record).anomaly)
    canvas = canvas or Canvas(forecast)
    return value_maps(canvas, {"": anomaly}, scale, _title("Anomaly", record), _training_note(record))


def contribution_maps(forecast: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    """Draw a map of what each predictor adds to the forecast."""
    return _contribution_maps(forecast, by_predictor(forecast, "contribution"), "Contributions", canvas)


def system_maps(forecast: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    """Draw a map of what each system adds to the forecast, headed by its share of all that they add."""
    shares = system_shares(forecast)
    contributions = by_system(forecast, "system_contribution")
    panels = {f"{system}: {shares[system]:.0%}": values for system, values in contributions.items()}
    return _contribution_maps(forecast, panels, "Shares of the systems", canvas)


def _contribution_maps(
    forecast: xr.Dataset, panels: dict[str, xr.DataArray], quantity: str, canvas: Canvas | None
) -> Figure:
    record = Record.of(forecast)
    contributions = list(panels.values())
    stated_units = contributions[0].attrs.get("units")
    if stated_units:
        units = stated_units
    elif record.family == "gaussian":
        units = f"{record.transform} of {forecast['mean'].attrs['units']}"
    else:
        units = "linear predictor"
    largest = abs(xr.concat(contributions, "predictor")).max("predictor")
    label = "Contribution" if units == "1" else f"Contribution ({units})"
    scale = Scale.about_zero(largest, label, _palettes(record).anomaly)
    canvas = canvas or Canvas(forecast)
    return value_maps(canvas, panels, scale, _title(quantity, record), _training_note(record))


def inclusion_maps(forecast: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    """Draw a map for each predictor, of the probability that the model holds it."""
    record = Record.of(forecast)
    panels = by_predictor(forecast, "inclusion")
    scale = Scale.of_weights("Probability that the model holds the predictor")
    canvas = canvas or Canvas(forecast)
    return value_maps(canvas, panels, scale, _title("Inclusion", record), _training_note(record))


def verification_map(verification: xr.Dataset) -> Figure:
    """Map the terciles that an outlook favoured beside those that were observed."""
    record = Record.of(verification)
    middle_shade = len(_LEVELS) // 2
    below, normal, above = _tercile_scales(record)
    legend = {
        "below normal": below.colours[middle_shade],
        "near normal": normal.colours[middle_shade],
        "above normal": above.colours[middle_shade],
        "left grey in the outlook": _UNCOLOURED[Shading.NO_SIGNAL],
    }
    grey_class = len(legend) - 1
    issued = verification["likeliest"].where(verification["coloured"] != 0, other=grey_class)
    panels = {"The outlook": as_classes(issued), "Observed": as_classes(verification["category"])}
    subtitle = _verification_subtitle(verification)
    return category_maps(Canvas(verification), panels, legend, _title("Terciles", record), subtitle)


def _verification_subtitle(verification: xr.Dataset) -> str:
    coloured_share = float(verification["coloured_share"])
    coloured_hit_rate = float(verification["coloured_hit_rate"])
    hit_rate = float(verification["hit_rate"])
    rpss = float(verification["rpss"])
    coloured_cells = f"The outlook coloured {coloured_share:.0%} of the area"
    if coloured_share != 0:
        coloured_cells += f", and was right on {coloured_hit_rate:.0%} of that"
    all_cells = f"Grey cells included, the likeliest tercile came on {hit_rate:.0%}, and the RPSS was {rpss:.2f}"
    return f"{coloured_cells}\n{all_cells}"
