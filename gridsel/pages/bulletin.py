"""The bulletin: one printed page for each season, for the public."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from PIL import Image

from gridsel.geography import names_dim
from gridsel.months import Season
from gridsel.pages.house_style import HouseStyle
from gridsel.pages.pictures import picture
from gridsel.pages.rendering import rendered
from gridsel.plots.canvas import Canvas
from gridsel.plots.outlook import LEVELS, outlook_classes, outlook_colours
from gridsel.plots.sheets import colour_bytes
from gridsel.plots.style import DPI
from gridsel.report.outlooks import decimals_for
from gridsel.results.captions import outside_ranges
from gridsel.results.models import NOT_FITTED
from gridsel.results.record import Record
from gridsel.results.variables import CATEGORIES
from gridsel.results.verdicts import Verdict, favoured_place, printed_percents

# Rows in one column, and in the two that a page has room for.
_MOST_IN_ONE_COLUMN = 8
_MOST_ROWS = 60
# Inches, as the map is printed at its largest.
_MAP_WIDTH = 7.0
_MAP_HEIGHT = 6.0
_ROW_HEIGHT = 0.13
_REMARKS = {Verdict.NO_SKILL: "no_leaning", Verdict.TOO_DRY: "too_dry"}


def bulletin_html(forecasts: Sequence[xr.Dataset], style: HouseStyle) -> str:
    in_order = sorted(forecasts, key=lambda forecast: _first_month(Record.of(forecast)))
    pages = [_page(forecast, style) for forecast in in_order]
    return rendered("bulletin.html", style=style, words=style.words, pages=pages, levels=LEVELS)


def _first_month(record: Record) -> int:
    return Season.parse(record.season or "annual").start(record.year or 0)


def _page(forecast: xr.Dataset, style: HouseStyle) -> dict[str, Any]:
    record = Record.of(forecast)
    colours = _colours(record, style)
    names = [word[:1].upper() + word[1:] for word in record.categories] or [style.say(side) for side in CATEGORIES]
    if record.categories[1:2] == ("near normal",):
        names[1] = style.say("normal")
    rows = _rows(forecast, style)
    shown = rows[:_MOST_ROWS]
    half = len(shown) if len(shown) <= _MOST_IN_ONE_COLUMN else (len(shown) + 1) // 2
    issued = ""
    if record.issue:
        year, month = map(int, record.issue.split("-"))
        issued = style.say("issued", month=style.words["months"][month - 1], year=year)
    return {
        "heading": style.say("heading", quantity=record.predictand, season=_season_words(record, style)),
        "issued": issued,
        "map": _map(forecast, colours, _MAP_HEIGHT - _ROW_HEIGHT * half),
        "names": names,
        "shades": [colours[first : first + len(LEVELS)] for first in range(0, 3 * len(LEVELS), len(LEVELS))],
        "no_leaning": colours[-2],
        "too_dry": colours[-1] if (forecast["outlook"] == Verdict.TOO_DRY).any() else None,
        "kind": style.words.get(str(names_dim(forecast)), ""),
        "units": _units(record),
        "tables": [part for part in (shown[:half], shown[half:]) if part],
        "more": style.say("more_places", shown=len(shown), count=len(rows)) if len(rows) > len(shown) else "",
        "range_on_map": "" if rows else _range_on_map(forecast, style),
        "meaning": style.say("meaning", years=record.base_period.replace("-", "–")),
        # Counts tie, and so seldom fall into equal thirds.
        "thirds": style.say("thirds") if record.family == "gaussian" else "",
        "trust": _trust(forecast, style),
        "cautions": _cautions(forecast, style),
    }


def _season_words(record: Record, style: HouseStyle) -> str:
    if not record.season:
        return str(record.year)
    season = Season.parse(record.season)
    first, last = (style.words["months"][month - 1] for month in (season.first, season.last))
    first_year = _first_month(record) // 12
    if season.length == 1:
        return style.say("one_month", month=last, year=record.year)
    key = "within_a_year" if first_year == record.year else "across_years"
    return style.say(key, first=first, last=last, first_year=first_year, year=record.year)


def _colours(record: Record, style: HouseStyle) -> list[str]:
    """The outlook's, but for any tercile that has a colour of the service's, whose shades run from pale to that."""
    colours = outlook_colours(record)
    strengths = np.linspace(0.3, 1, len(LEVELS))[:, None]
    for tercile, own in enumerate(style.tercile_colours):
        if own:
            colours[tercile * len(LEVELS) : (tercile + 1) * len(LEVELS)] = 1 - strengths * (1 - np.array(to_rgb(own)))
    return [to_hex(colour) for colour in colours]


def _map(forecast: xr.Dataset, colours: list[str], tallest: float) -> str:
    """It has no words but the names of places, so that it needs no translation."""
    canvas = Canvas(forecast)
    width = min(_MAP_WIDTH, tallest / canvas.frame.shape)
    figure = Figure((width, width * canvas.frame.shape), dpi=DPI)
    axes = figure.add_axes((0.002, 0.002, 0.996, 0.996), projection=canvas.frame.projection)
    classes = forecast["mean"].copy(data=outlook_classes(forecast))
    canvas.draw(axes, classes, colour_bytes(colours), label_longitudes=False, label_latitudes=False)
    pixels = FigureCanvasAgg(figure)
    pixels.draw()
    return picture(Image.fromarray(np.asarray(pixels.buffer_rgba())).convert("RGB"))


def _units(record: Record) -> str:
    return {"1": "", "degC": "°C"}.get(record.predictand_units, record.predictand_units)


def _decimals(forecast: xr.Dataset) -> int | None:
    return decimals_for(forecast) if Record.of(forecast).family == "gaussian" else None


def _range(low: float, high: float, forecast_decimals: int | None, style: HouseStyle) -> str:
    """Without decimals, it is of the whole counts that are normal."""
    if np.isnan(low + high):
        return ""
    decimals = forecast_decimals or 0
    if forecast_decimals is None and np.ceil(low) <= high:
        low, high = np.ceil(low), np.floor(high)
    ends = [f"{end:z.{decimals}f}".replace(".", style.words["decimal_mark"]).replace("-", "−") for end in (low, high)]
    return style.say("range", low=ends[0], high=ends[1])


def _rows(forecast: xr.Dataset, style: HouseStyle) -> list[dict[str, Any]]:
    """A place that is grey for lack of skill shows no chances."""
    dim = names_dim(forecast)
    if dim is None:
        return []
    decimals = _decimals(forecast)
    percents = printed_percents(forecast).T
    verdicts = forecast["outlook"].values
    ends = zip(forecast["threshold_low"].values, forecast["threshold_high"].values, strict=True)
    rows = []
    for name, (low, high), of_place, verdict in zip(forecast[dim].values, ends, percents, verdicts, strict=True):
        remark_key = "no_forecast" if np.isnan(verdict) else _REMARKS.get(verdict)
        remark = style.say(remark_key) if remark_key else ""
        rows.append(
            {
                "name": str(name),
                "range": _range(low, high, decimals, style),
                "remark": remark,
                "percents": [] if remark else [percent or "<1" for percent in of_place.astype(int).tolist()],
                "favoured": favoured_place(verdict),
            }
        )
    return rows


def _range_on_map(forecast: xr.Dataset, style: HouseStyle) -> str:
    """Those of three real cells: the median by climatology, and those a twentieth from either end."""
    cells = np.flatnonzero(np.isfinite(forecast["prob_below"].values))
    if not len(cells):
        return ""
    cells = cells[np.argsort(forecast["climatology"].values.ravel()[cells])]
    decimals = _decimals(forecast)
    ranges = {}
    for blank, share in {"lowest": 0.05, "typical": 0.5, "highest": 0.95}.items():
        cell = cells[int(share * len(cells))]
        low, high = (forecast[name].values.ravel()[cell] for name in ("threshold_low", "threshold_high"))
        ranges[blank] = f"{_range(low, high, decimals, style)} {_units(Record.of(forecast))}".strip()
    return style.say("range_on_map", **ranges)


def _cautions(forecast: xr.Dataset, style: HouseStyle) -> list[str]:
    """One sentence for each kind, which names all the predictors that it is about."""
    names_by_concern: dict[str, list[str]] = {}
    for caution in Record.of(forecast).cautions or ():
        names_by_concern.setdefault(caution.concern, []).append(caution.name)
    sentences = [style.say(f"caution_{concern}", names=", ".join(names)) for concern, names in names_by_concern.items()]
    outside = outside_ranges(forecast)
    if outside:
        share = int(forecast["extrapolated"].sum()) / int((forecast["model"] != NOT_FITTED).sum())
        percent = round(100 * share) or "<1"
        sentences.append(style.say("caution_beyond_range_in_part", names=", ".join(outside), percent=percent))
    return sentences


def _trust(forecast: xr.Dataset, style: HouseStyle) -> str:
    if "rpss_mean" not in forecast or forecast["rpss_mean"].isnull():
        return style.say("trust_unknown")
    if forecast["rpss_low"] > 0:
        verdict = style.say("trust_good")
    else:
        verdict = style.say("trust_some" if forecast["rpss_mean"] > 0 else "trust_none")
    has_places_without = (forecast["outlook"] == Verdict.NO_SKILL).any()
    return f"{verdict} {style.say('trust_places')}" if has_places_without else verdict
