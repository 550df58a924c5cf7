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
from gridsel.plots.skill import SKILL_SCALE, diagrams
from gridsel.plots.style import NO_DATA
from gridsel.results.captions import (
    cautions,
    contribution_units,
    own_parts,
    predictor_sources,
    scheme_words,
    skill_mismatch,
    system_shares,
    validation_word,
)
from gridsel.results.record import Record
from gridsel.results.schema import by_predictor, by_system
from gridsel.results.verdicts import FAVOURING, Verdict, printed_percents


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
_NEUTRAL_PALETTES = _Palettes(
    below=Palette("Purples", 0.4, 0.95),
    normal=Palette("cividis_r", 0.0, 0.3),
    above=Palette("Greens", 0.35, 0.95),
    anomaly=Palette("PRGn"),
)
CHANCE_SCALE = Scale("Probability, %", (0, 5, 10, 20, 35, 50, 65, 80, 100), Palette("PuBu", 0.15, 1), extend="neither")
_PERCENTS_OF_NORMAL = (50, 75, 85, 95, 105, 115, 125, 150)
# Percent. Each of a tercile's shades starts at one of these probabilities.
LEVELS = (40, 50, 60, 70, 80)
# One grey serves for both reasons to say nothing, as two would speckle the map.
NO_LEANING = "#e2e2e2"
TOO_DRY = "#8f8f8f"
_HIT_COLOURS = {"hit": "#606060", "missed by one tercile": "#f3b8dc", "missed by two": "#c51b7d"}

# Inches, for the colour bars. Each map has a strip below it, which the three terciles' bars share.
_WIDEST_STRIP = 5.0
_STRIP_MARGINS = 0.3
_BAR_GAP = 0.2


def _palettes(record: Record) -> _Palettes:
    if record.is_neutral:
        return _NEUTRAL_PALETTES
    return _RAINFALL_PALETTES if record.is_rainfall else _TEMPERATURE_PALETTES


def anomaly_palette(record: Record) -> Palette:
    return _palettes(record).anomaly


def tercile_scales(record: Record) -> list[Scale]:
    below, normal, above, _ = _palettes(record)
    scales = []
    for word, palette in zip(record.category_words, (below, normal, above), strict=True):
        scales.append(Scale(f"{word[:1].upper()}{word[1:]}, %", LEVELS, palette, extend="max"))
    return scales


def _title(quantity: str, record: Record) -> str:
    return f"{quantity} for {record.target}: {record.predictand}"


def _training_note(record: Record) -> str:
    training = f"{method_title(record.method)}, trained on {record.first_year}–{record.last_year}"
    base_period = record.base_period.replace("-", "–")
    issued = f". Issued {record.issue}" if record.issue else ""
    return f"{training}. Base period {base_period}{issued}"


def outlook_map(forecast: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    """Map each cell's favoured tercile. If `forecast` holds the hindcasts' `rpss`, that is mapped beside it."""
    record = Record.of(forecast)
    has_skill = "rpss" in forecast
    scales = tercile_scales(record)

    map_count = 2 if has_skill else 1
    sheet = Sheet(
        canvas or Canvas(forecast),
        map_count,
        title=_title("Outlook", record),
        subtitle=_outlook_subtitle(forecast, record, has_skill),
        legend=outlook_legend(forecast, record),
        has_bars=True,
        in_a_row=True,
    )
    page_middle = sheet.page.width / 2
    strip_width = min(sheet.page.width / map_count - _STRIP_MARGINS, _WIDEST_STRIP)
    strip_middle = page_middle
    if has_skill:
        # The strip then ends just short of the middle of the page.
        strip_middle -= strip_width / 2 + 0.05

    sheet.draw_map(
        0, "Favoured tercile", forecast["mean"].copy(data=outlook_classes(forecast)), outlook_colours(record)
    )
    _draw_tercile_bars(sheet, scales, strip_middle, strip_width)
    if has_skill:
        heading = f"{validation_word(record)} skill, {scheme_words(record)}"
        scale = replace(SKILL_SCALE, label="Ranked probability skill score")
        sheet.draw_map(1, heading, scale.classes(forecast["rpss"]), scale.colours)
        sheet.draw_bar(scale, left=page_middle + 0.25, width=strip_width - _STRIP_MARGINS)
    return sheet.page.figure


def outlook_classes(forecast: xr.Dataset) -> np.ndarray:
    """Each cell's class. The shades of the three terciles come first, in turn, then `NO_LEANING` and `TOO_DRY`."""
    verdicts = forecast["outlook"].values
    classes = np.full(verdicts.shape, 3 * len(LEVELS))
    for tercile, percents in enumerate(printed_percents(forecast)):
        shades = tercile * len(LEVELS) + np.digitize(percents, LEVELS[1:])
        classes = np.where(verdicts == FAVOURING[tercile], shades, classes)
    classes[verdicts == Verdict.TOO_DRY] = 3 * len(LEVELS) + 1
    classes[np.isnan(verdicts)] = NO_CLASS
    return classes


def outlook_colours(record: Record) -> list[Any]:
    """Those that the classes index."""
    return [*(colour for scale in tercile_scales(record) for colour in scale.colours), NO_LEANING, TOO_DRY]


def tercile_colours(record: Record) -> list[Any]:
    """One colour for each tercile, from the middle of its shades."""
    return [scale.colours[len(LEVELS) // 2] for scale in tercile_scales(record)]


def outlook_legend(forecast: xr.Dataset, record: Record) -> dict[str, str]:
    is_masked = (forecast["outlook"] == Verdict.NO_SKILL).any()
    legend = {"no signal, or no skill" if is_masked else "no signal": NO_LEANING}
    if record.is_rainfall or (forecast["outlook"] == Verdict.TOO_DRY).any():
        legend["too dry for terciles"] = TOO_DRY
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


def anomaly_scale(anomaly: xr.DataArray, record: Record) -> Scale:
    label = f"Forecast mean less climatology ({record.predictand_units or 1})"
    return Scale.about_zero(anomaly, label.removesuffix(" (1)"), anomaly_palette(record))


def anomaly_map(forecast: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    """Map the forecast mean less climatology."""
    record = Record.of(forecast)
    anomaly = forecast["mean"] - forecast["climatology"]
    scale = anomaly_scale(anomaly, record)
    canvas = canvas or Canvas(forecast)
    return value_maps(canvas, {"": anomaly}, scale, _title("Anomaly", record), _training_note(record))


def percent_of_normal_map(forecast: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    """Map the forecast mean of an amount as a percentage of climatology."""
    record = Record.of(forecast)
    scale = Scale("Forecast mean, % of normal", _PERCENTS_OF_NORMAL, anomaly_palette(record), middle=100)
    # A share of next to nothing says nothing.
    panels = {"": forecast["percent_of_normal"].where(forecast["outlook"] != Verdict.TOO_DRY)}
    title = _title("Percent of normal", record)
    return value_maps(canvas or Canvas(forecast), panels, scale, title, _training_note(record), "too dry, or no data")


def chance_map(forecast: xr.Dataset, name: str, canvas: Canvas | None = None) -> Figure:
    """Map the variable that holds the chance of more, or of less, than some value."""
    record = Record.of(forecast)
    quantity = forecast[name].attrs["long_name"]
    if "percentile" not in quantity and record.predictand_units not in ("", "1"):
        quantity += f" {record.predictand_units}"
    panels = {"": 100 * forecast[name]}
    return value_maps(
        canvas or Canvas(forecast), panels, CHANCE_SCALE, _title(quantity, record), _training_note(record)
    )


def contribution_maps(forecast: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    """Draw a map of what each predictor adds to the forecast."""
    return _contribution_maps(forecast, own_parts(forecast), "Contributions", canvas)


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
    units = contribution_units(forecast)
    largest = abs(xr.concat(contributions, "predictor")).max("predictor")
    label = "Contribution" if units == "1" else f"Contribution ({units})"
    scale = Scale.about_zero(largest, label, anomaly_palette(record))
    canvas = canvas or Canvas(forecast)
    return value_maps(canvas, panels, scale, _title(quantity, record), _training_note(record))


def inclusion_maps(forecast: xr.Dataset, canvas: Canvas | None = None) -> Figure:
    """Draw a map for each predictor, of the probability that the model holds it."""
    record = Record.of(forecast)
    panels = by_predictor(forecast, "inclusion")
    scale = Scale.of_weights("Probability that the model holds the predictor")
    canvas = canvas or Canvas(forecast)
    return value_maps(canvas, panels, scale, _title("Inclusion", record), _training_note(record))


def tercile_diagrams(scores: xr.Dataset, like: Record | None = None, subtitle: str | None = None) -> Figure:
    """The reliability and ROC diagrams of a skill or a running record, in the colours of the outlook `like`."""
    record = like or Record.of(scores)
    return diagrams(scores, record.category_words, tercile_colours(record), subtitle)


def verification_map(verification: xr.Dataset) -> Figure:
    """Map the terciles that an outlook favoured, those that were observed, and where the two agree."""
    record = Record.of(verification)
    legend = dict(zip(record.category_words, tercile_colours(record), strict=True))
    legend["left grey in the outlook"] = NO_LEANING
    grey_class = len(legend) - 1
    legend |= _HIT_COLOURS
    is_coloured = verification["coloured"] != 0
    favoured = verification["outlook"].where(verification["coloured"] == 1) - Verdict.BELOW
    issued = favoured.where(is_coloured, other=grey_class)
    terciles_out = abs(favoured - verification["category"])
    hits = (
        (grey_class + 1 + terciles_out).where(is_coloured, other=grey_class).where(verification["category"].notnull())
    )
    maps = {"The outlook": issued, "Observed": verification["category"], "Hits": hits}
    panels = {heading: as_classes(classes) for heading, classes in maps.items()}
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
    if np.isnan(rpss):
        return "No cell has terciles to verify"
    all_cells = f"Grey cells included, the likeliest tercile came on {hit_rate:.0%}, and the RPSS was {rpss:.2f}"
    issue = Record.of(verification).issue
    issued = f"Issued {issue}. " if issue else ""
    return f"{issued}{coloured_cells}\n{all_cells}"
