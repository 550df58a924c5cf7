"""A first config, written from what the files hold."""

import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

from gridsel.errors import ChoiceNeeded, GridselError
from gridsel.geography import is_stations, position_names, positions
from gridsel.inputs.amounts import how_to_total
from gridsel.inputs.grids import on_cells_of
from gridsel.inputs.seasons import along_time, seasonal, without_empty_ends
from gridsel.inputs.steps import is_unstated, is_yearly, may_be_annual, steps_of
from gridsel.inputs.timeline import month_numbers, origin
from gridsel.io.fields import file_kind, open_field
from gridsel.io.indices import open_index
from gridsel.io.sources import fetched, is_url
from gridsel.months import NAMES, Season
from gridsel.results.models import identifiers

_NOT_CELLS = ("time", "year", "start", "lead", "member", "model")
_WHOLE_YEAR = Season(1, 12)
_GUESS = "A GUESS: the file does not say which months its values cover"
_NEEDED = "NEEDED: the file does not say which months"


def starter_config(
    field: str, others: Sequence[str], folder: Path, season: str | None, missing: Sequence[float], stations: str | None
) -> str:
    """`stations` is a table of the positions of the predictand's stations."""
    files = _Files(folder, list(missing))
    with fetched(field) as found:
        predictand, lines = files.open(partial(open_field, found, positions=stations), [field], "variable")
    positions(predictand)
    if stations:
        lines.append(_line("positions", files.as_written(stations)))
    target = _target(predictand, season)
    time_lines, next_year = _predictand_time(predictand, target, season is not None)
    lines += [
        *time_lines,
        "# region: {lat: [-10, 10], lon: [20, 50]}",
        "# mask: land",
    ]
    text = ["# Relative paths start at this file. See what it pairs with: gridsel check", "predictand:"]
    text += [*(f"  {line}" for line in lines), "", "predictors:"]
    groups = _grouped(others, files)
    names = identifiers([*(re.split(r"[.*]", Path(group[0]).name)[0] for group in groups), "trend"])
    for name, source in zip(names, groups, strict=False):
        text += [f"  {name}:", *(f"    {line}" for line in _predictor(source, predictand, target, files))]
    text += [f"  {names[-1]}: {{kind: trend}}", "  # last_season: {kind: persistence, months_before: 3}", ""]
    text += ["selection:", "  # methods: [aicc, bic, loo]    # by default, Tippett's nine", "  # always: [trend]", ""]
    text += ["# skill: {scheme: cv}              # hindcasts, with selection repeated in each fold"]
    text += ["# noise: {surrogates: 1000}        # how much of the map noise would colour"]
    forecast = f"# forecast: {{year: {next_year}}}" if next_year else "# forecast: {}"
    text += [f"{forecast:<35}# the outlook, with its skill beside it", ""]
    return "\n".join([*text, "output: results", ""])


def _line(key: str, value: object, comment: str = "") -> str:
    plain = isinstance(value, str) and re.fullmatch(r"(?!(?i:on|off|yes|no|true|false|null)$)[A-Za-z_/][\w./-]*", value)
    text = value if plain else json.dumps(value, ensure_ascii=False)
    line = f"{key}:" if value is None else f"{key}: {text}"
    return f"{line:<28}  # {' '.join(comment.split())}" if comment else line


@dataclass(frozen=True)
class _Files:
    folder: Path
    missing: list[float]

    def as_written(self, source: str) -> str:
        """As the config must name it."""
        return source if is_url(source) or os.path.isabs(source) else os.path.relpath(source, self.folder)

    def open(self, reader: Callable[..., xr.DataArray], sources: list[str], key: str) -> tuple[xr.DataArray, list[str]]:
        """The likeliest series that `reader` finds in its files, and the lines that choose it from `sources`."""
        paths = [self.as_written(source) for source in sources]
        lines = [_line("path", paths if len(paths) > 1 else paths[0])]
        if self.missing:
            lines.append(_line("missing", self.missing))
        try:
            data = reader(missing=self.missing or None)
        except ChoiceNeeded as error:
            choices = [name for name in error.choices if name.lower() != "decimal"]
            likely = [name for name in choices if key == "column" and "anom" in name.lower()]
            chosen = likely[-1] if likely else choices[0]
            lines.append(_line(key, chosen, f"or: {', '.join(name for name in choices if name != chosen)}"))
            data = reader(chosen, missing=self.missing or None)
        cells = {dim for coord in positions(data) for dim in coord.dims} if position_names(data) else set()
        extra = set(data.dims) - cells - set(_NOT_CELLS)
        if pick := {str(dim): data[dim].values[:1].tolist()[0] for dim in extra}:
            lines.append(_line("pick", pick, "the first of each"))
            data = data.isel(dict.fromkeys(pick, 0), drop=True)
        return data, lines

    def predictor(self, sources: list[str]) -> tuple[xr.DataArray, list[str]]:
        with fetched(sources) as found:
            if file_kind(found[0]) == "table":
                return self.open(partial(open_index, found), sources, "column")
            return self.open(partial(open_field, found), sources, "variable")


def _grouped(sources: Sequence[str], files: _Files) -> list[list[str]]:
    """One list for each predictor. A model's hindcasts and its forecasts, which share no start, are one."""
    groups: list[list[str]] = []
    last = None
    for source in sources:
        data = files.predictor([source])[0]
        continues = last is not None and last.name == data.name and "start" in last.dims and "start" in data.dims
        if continues and last is not None and not np.isin(data["start"], last["start"]).any():
            groups[-1].append(source)
        else:
            groups.append([source])
        last = data
    return groups


def _own_season(data: xr.DataArray) -> Season | None:
    """The one season that a file says it holds, if it holds only one."""
    if is_unstated(data):
        return _named_season(data) if is_yearly(data) else None
    if "time" not in data.dims:
        return None
    seasons = set(steps_of(along_time(data), _WHOLE_YEAR).seasons())
    if len(seasons) == 1:
        return seasons.pop()
    months = {(season.first - 1 + step) % 12 for season in seasons for step in range(season.length)}
    starts = [month for month in months if (month - 1) % 12 not in months]
    return Season(starts[0] + 1, len(months)) if len(starts) == 1 else None


def _named_season(data: xr.DataArray) -> Season | None:
    for word in re.findall(r"\b[A-Z]{3,6}\b", str(data.attrs.get("long_name", ""))):
        with suppress(GridselError):
            return Season.parse(word)
    return None


def _looks_annual(data: xr.DataArray) -> bool:
    return is_yearly(data) and ("year" in data.dims or may_be_annual(data))


def _target(predictand: xr.DataArray, asked: str | None) -> Season:
    if asked:
        return Season.parse(asked)
    if own := _own_season(predictand):
        return own
    if _looks_annual(predictand):
        return _WHOLE_YEAR
    if is_unstated(predictand):
        raise GridselError(f"{origin(predictand)} does not say which months its values cover. Give --season.")
    return Season.parse("DJF")


def _predictand_time(data: xr.DataArray, target: Season, is_asked: bool) -> tuple[list[str], int | None]:
    """The lines that make seasons of the predictand, and the year after its last, if that can be known."""
    is_guess = is_unstated(data) and not is_asked and not _own_season(data)
    lines = [_line("season", str(target), _GUESS if is_guess else "DJF, Dec-Feb or Jul; or a list")]
    covers = None
    if is_unstated(data) and "time" in data.dims:
        is_doubtful = not is_yearly(data) or (may_be_annual(data) and target != _WHOLE_YEAR)
        if is_doubtful and _own_season(data) != target:
            return [*lines, _line("covers", None, f"{_NEEDED} one step covers, such as DJF")], None
        if is_doubtful:
            covers = str(target)
            lines.append(_line("covers", covers, "as its name says"))
    lines.append(_how(data, target))
    observed = "observed" if "member" in data.dims and "start" not in data.dims else None
    if observed:
        lines.append(_line("issued", observed, "its members are averaged"))
    years = without_empty_ends(seasonal(data, target, covers=covers, issued=observed))["year"].values.tolist()
    return [*lines, _line("years", [years[0], years[-1]], "by the year of the season's last month")], years[-1] + 1


def _how(data: xr.DataArray, target: Season) -> str:
    how = None
    if "time" in data.dims and not is_unstated(data):
        data = along_time(data)
        how = how_to_total(data, steps_of(data, target))
    return _line("how", how or "mean", "mean; sum of each step's amount; or total of a rate")


def _predictor_time(data: xr.DataArray, target: Season) -> list[str]:
    if "start" in data.dims:
        starts = set(month_numbers(data["start"]) % 12)
        issued = NAMES[min(starts, key=lambda month: (target.first - 2 - month) % 12)]
        return [_line("issued", issued, "a model's hindcast, paired with the season that it is valid for")]
    if "member" in data.dims:
        return [_line("issued", None, "NEEDED: the month in which the model started, or observed")]
    if own := _own_season(data):
        lines = [_line("season", str(own), "its last occurrence before the target is used")]
        return [*lines, _line("covers", str(own), "as its name says")] if _looks_annual(data) else lines
    if _looks_annual(data):
        return [_line("season", str(_WHOLE_YEAR), _GUESS)]
    if is_yearly(data):
        return [_line("season", None, f"{_NEEDED} its values cover, such as SON")]
    lines = [_line("months_before", 3, f"{target.before(3)}; or name a season")]
    return [*lines, _line("covers", None, f"{_NEEDED} one step covers, such as SON")] if is_unstated(data) else lines


def _predictor(sources: list[str], predictand: xr.DataArray, target: Season, files: _Files) -> list[str]:
    data, lines = files.predictor(sources)
    lines += _predictor_time(data, target)
    if position_names(data) and positions(data)[0].size > 1:
        cells = data.isel({dim: 0 for dim in _NOT_CELLS if dim in data.dims})
        try:
            on_cells_of(cells, predictand, None, "")
        except GridselError:
            if "start" in data.dims or "sst" not in str(data.name).lower() or is_stations(data):
                lines.append(
                    _line(
                        "regrid", "linear" if positions(data)[0].ndim == 1 else "nearest", "or make an index with box"
                    )
                )
            else:
                lines.append(
                    _line("box", "nino34", "an index from this box; or {lat: [south, north], lon: [west, east]}")
                )
    return lines
