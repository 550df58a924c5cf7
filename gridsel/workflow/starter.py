"""A first config, written from what the files hold."""

import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

from gridsel.analysis.data.grids import on_cells_of
from gridsel.analysis.data.seasons import seasonal
from gridsel.analysis.data.timeline import month_numbers
from gridsel.analysis.selecting.models import identifiers
from gridsel.errors import ChoiceNeeded, GridselError
from gridsel.geography import is_stations, position_names, positions
from gridsel.io.fields import file_kind, open_field
from gridsel.io.indices import open_index
from gridsel.io.sources import find_files, is_url, unpacked
from gridsel.months import NAMES, Season

_NOT_CELLS = ("time", "year", "start", "lead", "member", "model")


def starter_config(
    field: str, others: Sequence[str], folder: Path, season: str | None, missing: Sequence[float]
) -> str:
    files = _Files(folder, list(missing))
    data, lines = files.open(open_field, [field], "variable")
    positions(data)
    target = Season.parse(season) if season else _own_season(data) or Season.parse("DJF")
    predictand = seasonal(data, target)
    years = predictand["year"].values
    lines += [
        _line("season", str(target), "DJF, Dec-Feb or Jul; or a list"),
        _line("how", "mean", "sum for monthly totals; total for rates"),
        _line("years", [int(years[0]), int(years[-1])], "by the year of the season's last month"),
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
    text += [f"# forecast: {{year: {years[-1] + 1}}}           # the outlook, with its skill beside it", ""]
    return "\n".join([*text, "output: results", ""])


def _line(key: str, value: object, comment: str = "") -> str:
    plain = isinstance(value, str) and re.fullmatch(r"(?!(?i:on|off|yes|no|true|false|null)$)[A-Za-z_/][\w./-]*", value)
    line = f"{key}: {value if plain else json.dumps(value, ensure_ascii=False)}"
    return f"{line:<28}  # {' '.join(comment.split())}" if comment else line


@dataclass(frozen=True)
class _Files:
    folder: Path
    missing: list[float]

    def open(self, reader: Callable[..., xr.DataArray], sources: list[str], key: str) -> tuple[xr.DataArray, list[str]]:
        """The likeliest series in the files, and the lines that choose it."""
        paths = [s if is_url(s) or os.path.isabs(s) else os.path.relpath(s, self.folder) for s in sources]
        lines = [
            _line("path", paths if len(paths) > 1 else paths[0]),
            *[_line("missing", self.missing)] * bool(self.missing),
        ]
        try:
            data = reader(sources, missing=self.missing or None)
        except ChoiceNeeded as error:
            choices = [name for name in error.choices if name.lower() != "decimal"]
            likely = [name for name in choices if key == "column" and "anom" in name.lower()]
            chosen = likely[-1] if likely else choices[0]
            lines.append(_line(key, chosen, f"or: {', '.join(name for name in choices if name != chosen)}"))
            data = reader(sources, chosen, missing=self.missing or None)
        cells = {dim for coord in positions(data) for dim in coord.dims} if position_names(data) else set()
        extra = set(data.dims) - cells - set(_NOT_CELLS)
        if pick := {str(dim): data[dim].values[:1].tolist()[0] for dim in extra}:
            lines.append(_line("pick", pick, "the first of each"))
            data = data.isel(dict.fromkeys(pick, 0), drop=True)
        return data, lines

    def predictor(self, sources: list[str]) -> tuple[xr.DataArray, list[str]]:
        if file_kind(unpacked(find_files(sources)[0])) == "table":
            return self.open(open_index, sources, "column")
        return self.open(open_field, sources, "variable")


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
    """The one season that a file of one value a year holds."""
    if "year" in data.dims:
        return Season(1, 12)
    if "time" not in data.dims:
        return None
    months = sorted(set(month_numbers(data["time"]) % 12))
    if len(months) == 12:
        return None
    if len(months) > 1:
        runs = [
            Season(first + 1, len(months))
            for first in months
            if {(first + k) % 12 for k in range(len(months))} == set(months)
        ]
        return runs[0] if runs else Season(months[0] + 1, int(data["months"].max()) if "months" in data.coords else 1)
    if "months" in data.coords:
        return Season(months[0] + 1, int(data["months"].max()))
    for word in re.findall(r"\b[A-Z]{3,6}\b", data.attrs.get("long_name", "")):
        with suppress(GridselError):
            return Season.parse(word)
    return Season(months[0] + 1, 1)


def _predictor(sources: list[str], predictand: xr.DataArray, target: Season, files: _Files) -> list[str]:
    data, lines = files.predictor(sources)
    if "start" in data.dims:
        starts = set(month_numbers(data["start"]) % 12)
        issued = NAMES[min(starts, key=lambda month: (target.first - 2 - month) % 12)]
        lines.append(_line("issued", issued, "a model's hindcast, paired with the season that it is valid for"))
    elif own := _own_season(data):
        lines.append(_line("season", str(own), "its last occurrence before the target is used"))
    else:
        lines.append(_line("months_before", 3, f"{target.before(3)}; or name a season"))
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
