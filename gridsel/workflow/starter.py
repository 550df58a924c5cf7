"""A first config, written from what the files hold."""

import json
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import xarray as xr

from gridsel.errors import ChoiceNeeded, GridselError
from gridsel.geography import is_stations, position_names, positions
from gridsel.inputs.amounts import DOUBTFUL_RATE, excess_of_rate, how_to_total, is_daily_at_midnight
from gridsel.inputs.grids import on_cells_of
from gridsel.inputs.quantities import has_amount_units, looks_like_rain, rate_of
from gridsel.inputs.seasons import along_time, seasonal, without_empty_ends
from gridsel.inputs.stated_seasons import WHOLE_YEAR, looks_annual, stated_season
from gridsel.inputs.steps import has_one_step_a_year, is_unstated, is_yearly, may_be_annual, steps_of
from gridsel.inputs.timeline import month_numbers, origin
from gridsel.io.fields import file_kind, open_field
from gridsel.io.indices import open_index
from gridsel.io.sources import fetched, is_url
from gridsel.months import NAMES, Season
from gridsel.results.models import identifiers
from gridsel.workflow.schema import MONTHS_BEFORE
from gridsel.workflow.system_files import group_by_system, short_names, system_stem

_NOT_CELLS = ("time", "year", "start", "lead", "member", "model")
_GUESS = "A GUESS: the file does not say which months its values cover"
_NEEDED = "NEEDED: the file does not say which months"
# Text that YAML reads without quotes, unless it is one of YAML's own words.
_PLAIN_TEXT = re.compile(r"[A-Za-z_/][\w./-]*")
_YAML_WORDS = ("on", "off", "yes", "no", "true", "false", "null")
_TEMPLATE = """\
# Relative paths start at this file. See what it pairs with: gridsel check
predictand:
{predictand}
  # region: {{lat: [-10, 10], lon: [20, 50]}}
  # mask: land

predictors:
{predictors}
  # last_season: {{kind: persistence, months_before: 3}}

selection:
  # methods: [aicc, bic, loo]    # by default, Tippett's nine
  # always: [trend]
  # errors: ar1                  # if one year carries over into the next

# skill: {{scheme: cv}}              # hindcasts, with selection repeated in each fold
# noise: {{surrogates: 1000}}        # how much of the map noise would colour
{forecast:<35}# the outlook, with its skill beside it

output: results
"""


class _Input(NamedTuple):
    """A series that has been opened."""

    sources: list[str]  # as the user typed them
    data: xr.DataArray
    lines: list[str]  # of a config, which choose it from its files


def starter_config(
    field: str, others: Sequence[str], folder: Path, season: str | None, missing: Sequence[float], stations: str | None
) -> str:
    """Write the text of a config, to be kept in `folder`, for the predictand `field` and the predictors `others`.

    `stations` is a table of the positions of the predictand's stations.
    """
    opener = _Opener(folder, list(missing))
    predictand = opener.predictand(field, stations)
    target = _target_season(predictand.data, season)
    time_lines, next_year = _predictand_time(predictand.data, target, is_asked=season is not None)

    # A pattern such as *.nc also matches the predictand's own file, and any file of its later years.
    opened = [opener.predictor([source]) for source in others if os.path.realpath(source) != os.path.realpath(field)]
    too_late = [one for one in opened if _begins_after(one.data, predictand.data)]
    opened = [one for one in opened if not _begins_after(one.data, predictand.data)]
    predictors = _joined([one for one in opened if not _is_system(one.data)], opener)
    systems = _joined([one for one in opened if _is_system(one.data)], opener)
    file_stems = [_file_stem(predictor.sources[0]) for predictor in predictors]
    stems_of_systems = short_names([system_stem(system.sources[0]) for system in systems])
    models_name, trend_name, *names = identifiers(["models", "trend", *file_stems, *stems_of_systems])
    predictor_lines = []
    if systems:
        predictor_lines += [f"{models_name}:", *_indented(_system_lines(names[len(predictors) :], systems, target))]
    for name, predictor in zip(names, predictors, strict=False):
        lines = predictor.lines + _predictor_time(predictor.data, target)
        lines += _predictor_cells(predictor.data, predictand.data)
        predictor_lines += [f"{name}:", *_indented(lines)]
    predictor_lines.append(f"{trend_name}: {{kind: trend}}")
    for one in too_late:
        predictor_lines.append(f"# {json.dumps(one.sources[0])} is left out, as it begins after the predictand ends")

    return _TEMPLATE.format(
        predictand="\n".join(_indented(predictand.lines + time_lines)),
        predictors="\n".join(_indented(predictor_lines)),
        forecast=_forecast_line(systems, target, next_year),
    )


def _is_system(data: xr.DataArray) -> bool:
    """Tell whether it holds a model's forecasts of a whole field."""
    return "start" in data.dims and bool(position_names(data)) and positions(data)[0].size > 1


def _begins_after(data: xr.DataArray, predictand: xr.DataArray) -> bool:
    if "time" not in data.dims or "time" not in predictand.dims:
        return False
    return bool(month_numbers(data["time"]).min() > month_numbers(predictand["time"]).max())


def _system_lines(names: list[str], systems: list[_Input], target: Season) -> list[str]:
    lines = []
    for name, system in zip(names, systems, strict=True):
        lines += [f"{name}:", *_indented([*system.lines, _line("issued", _latest_start_before(system.data, target))])]
    kind = _line("kind", "multimodel", "each system's patterns and local values, on its own grid")
    return [kind, "systems:", *_indented(lines)]


def _forecast_line(systems: list[_Input], target: Season, next_year: int | None) -> str:
    """The forecast is switched on if the systems reach beyond the observations. It is then of their latest season."""
    if next_year is None:
        return "# forecast: {}"
    years = []
    for system in systems:
        issued = _latest_start_before(system.data, target)
        years.append(int(seasonal(system.data, target, issued=issued)["year"].max()))
    if years and max(years) >= next_year:
        return f"forecast: {{year: {max(years)}}}"
    return f"# forecast: {{year: {next_year}}}"


def _file_stem(source: str) -> str:
    """Return a file's name up to its first dot or wildcard."""
    return re.split(r"[.*]", Path(source).name)[0]


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _line(key: str, value: object, comment: str = "") -> str:
    """Write one line of YAML. A value of None is left blank, for the user to fill in."""
    if value is None:
        line = f"{key}:"
    elif isinstance(value, str) and _PLAIN_TEXT.fullmatch(value) and value.lower() not in _YAML_WORDS:
        line = f"{key}: {value}"
    else:
        line = f"{key}: {json.dumps(value, ensure_ascii=False)}"
    if not comment:
        return line
    on_one_line = " ".join(comment.split())
    return f"{line:<28}  # {on_one_line}"


@dataclass(frozen=True)
class _Opener:
    """Opens the user's files, and notes each choice that it makes as a line of the config."""

    folder: Path  # of the config
    missing: list[float]

    def predictand(self, source: str, stations: str | None) -> _Input:
        with fetched(source) as files:
            predictand = self._open(partial(open_field, files, positions=stations), [source], "variable")
        # This refuses a predictand that has none.
        positions(predictand.data)
        if stations:
            predictand.lines.append(_line("positions", self._as_written(stations)))
        return predictand

    def predictor(self, sources: list[str]) -> _Input:
        with fetched(sources) as files:
            if file_kind(files[0]) == "table":
                return self._open(partial(open_index, files), sources, "column")
            return self._open(partial(open_field, files), sources, "variable")

    def _as_written(self, source: str) -> str:
        """Name a file as the config must, from its own folder."""
        if is_url(source) or os.path.isabs(source):
            return source
        return os.path.relpath(source, self.folder)

    def _open(self, reader: Callable[..., xr.DataArray], sources: list[str], choice_key: str) -> _Input:
        """Open the likeliest series that `reader` finds. `choice_key` is the config's key for choosing another."""
        paths = [self._as_written(source) for source in sources]
        lines = [_line("path", paths if len(paths) > 1 else paths[0])]
        if self.missing:
            lines.append(_line("missing", self.missing))
        try:
            data = reader(missing=self.missing or None)
        except ChoiceNeeded as error:
            choices = error.choices
            anomalies = [name for name in choices if "anom" in name.lower()]
            chosen = anomalies[-1] if choice_key == "column" and anomalies else choices[0]
            alternatives = ", ".join(name for name in choices if name != chosen)
            lines.append(_line(choice_key, chosen, f"A GUESS; or: {alternatives}"))
            data = reader(chosen, missing=self.missing or None)
        pick = _first_of_further_dims(data)
        if pick:
            lines.append(_line("pick", pick, "A GUESS: the first of each"))
            data = data.isel(dict.fromkeys(pick, 0), drop=True)
        return _Input(sources, data, lines)


def _first_of_further_dims(data: xr.DataArray) -> dict[str, object]:
    """Take the first label of each dimension that is not of time, an ensemble or the cells."""
    cell_dims = set()
    if position_names(data):
        lat, lon = positions(data)
        cell_dims = {*lat.dims, *lon.dims}
    further_dims = [dim for dim in data.dims if dim not in cell_dims and dim not in _NOT_CELLS]
    return {str(dim): data[dim].values.tolist()[0] for dim in further_dims}


def _joined(opened: list[_Input], opener: _Opener) -> list[_Input]:
    """Each file is one predictor, except that a model's hindcasts and its forecasts are one."""
    runs = [one for one in opened if "start" in one.data.dims]
    predictors = {one.sources[0]: one for one in opened}
    for group in group_by_system([run.sources[0] for run in runs], [run.data for run in runs]):
        if len(group) > 1:
            in_order = sorted((runs[place] for place in group), key=lambda run: month_numbers(run.data["start"]).min())
            sources = [run.sources[0] for run in in_order]
            for source in sources[1:]:
                del predictors[source]
            # Opening them together, as a run will, shows whether they can be joined.
            predictors[sources[0]] = opener.predictor(sources)
    return list(predictors.values())


def _target_season(predictand: xr.DataArray, asked: str | None) -> Season:
    if asked:
        return Season.parse(asked)
    season = stated_season(predictand)
    if season:
        return season
    if looks_annual(predictand):
        return WHOLE_YEAR
    if is_unstated(predictand):
        raise GridselError(f"{origin(predictand)} does not say which months its values cover. Give --season.")
    return Season.parse("DJF")


def _predictand_time(data: xr.DataArray, target: Season, is_asked: bool) -> tuple[list[str], int | None]:
    """Return the lines that make seasons of the predictand, and the year after its last, if that can be known."""
    is_guess = is_unstated(data) and not is_asked and not stated_season(data)
    lines = [_line("season", str(target), _GUESS if is_guess else "DJF, Dec-Feb or Jul; or a list")]
    covers = None
    if _needs_covers(data, target):
        if stated_season(data) != target:
            lines.append(_line("covers", None, f"{_NEEDED} one step covers, such as DJF"))
            return lines, None
        covers = str(target)
        lines.append(_line("covers", covers, "as its name says"))
    lines += _amount_lines(data, target)
    issued = None
    if "member" in data.dims and "start" not in data.dims:
        issued = "observed"
        lines.append(_line("issued", issued, "its members are averaged"))
    seasons = without_empty_ends(seasonal(data, target, covers=covers, issued=issued, stamp="start"))
    years = seasons["year"].values.tolist()
    lines.append(_line("years", [years[0], years[-1]], "by the year of the season's last month"))
    return lines, years[-1] + 1


def _needs_covers(data: xr.DataArray, target: Season) -> bool:
    if not is_unstated(data) or "time" not in data.dims:
        return False
    if not is_yearly(data):
        return True
    return may_be_annual(data) and target != WHOLE_YEAR


def _amount_lines(data: xr.DataArray, target: Season) -> list[str]:
    """Return the lines for `how`, and for whatever the file leaves in doubt about its amounts."""
    units = data.attrs.get("units")
    how = _how(data, target)
    lines = []
    if not units and looks_like_rain(data):
        lines.append(_line("units", "mm", "A GUESS: the file gives none"))
    elif not units:
        lines.append(f"{'# units: mm':<28}  # the file gives none. Rainfall needs them, and how: sum")
    elif has_one_step_a_year(data) and has_amount_units(data) and rate_of(units):
        if excess_of_rate(data, DOUBTFUL_RATE):
            how = "sum"
            lines.append(_line("units", "mm", f"A GUESS: the file says {units}, but its values are those of totals"))
        else:
            lines.append(_line("units", units, "A GUESS: as the file says. If its values are totals, write mm"))
    if "time" in data.dims and is_daily_at_midnight(data):
        lines.append(_line("stamp", None, "NEEDED: end if each value is of the day before, as in ERA5-Land; or start"))
    return [*lines, _line("how", how, "mean; sum of each step's amount; or total of a rate")]


def _how(data: xr.DataArray, target: Season) -> str:
    if "time" not in data.dims or is_unstated(data):
        return "mean"
    data = along_time(data)
    return how_to_total(data, steps_of(data, target)) or "mean"


def _predictor_time(data: xr.DataArray, target: Season) -> list[str]:
    """Return the lines that say which months of a predictor to use."""
    if "start" in data.dims:
        issued = _latest_start_before(data, target)
        return [_line("issued", issued, "a model's hindcast, paired with the season that it is valid for")]
    if "member" in data.dims:
        return [_line("issued", None, "NEEDED: the month in which the model started, or observed")]
    season = stated_season(data)
    if season:
        lines = [_line("season", str(season), "its last occurrence before the target is used")]
        if looks_annual(data):
            lines.append(_line("covers", str(season), "as its name says"))
        return lines
    if looks_annual(data):
        return [_line("season", str(WHOLE_YEAR), _GUESS)]
    if is_yearly(data):
        return [_line("season", None, f"{_NEEDED} its values cover, such as SON")]
    lines = [_line("months_before", MONTHS_BEFORE, f"{target.before(MONTHS_BEFORE)}; or name a season")]
    if is_unstated(data):
        lines.append(_line("covers", None, f"{_NEEDED} one step covers, such as SON"))
    return lines


def _latest_start_before(data: xr.DataArray, target: Season) -> str:
    """Name the start month that comes last before the target begins."""
    start_months = set(month_numbers(data["start"]) % 12)
    month_before_target = target.before(1).first - 1
    latest = min(start_months, key=lambda month: (month_before_target - month) % 12)
    return NAMES[latest]


def _predictor_cells(data: xr.DataArray, predictand: xr.DataArray) -> list[str]:
    """Return the line that a field needs if it is not on the predictand's cells."""
    if not position_names(data):
        return []
    lat, _ = positions(data)
    if lat.size <= 1 or _is_on_cells_of(data, predictand):
        return []
    is_observed_sst = "sst" in str(data.name).lower() and "start" not in data.dims
    if is_observed_sst and not is_stations(data):
        return [_line("box", "nino34", "an index from this box. For the whole field, put kind: pattern")]
    method = "linear" if lat.ndim == 1 else "nearest"
    return [_line("regrid", method, "or make an index with box")]


def _is_on_cells_of(data: xr.DataArray, predictand: xr.DataArray) -> bool:
    one_map = data.isel({dim: 0 for dim in _NOT_CELLS if dim in data.dims})
    try:
        on_cells_of(one_map, predictand, keep=None, name="")
    except GridselError:
        return False
    return True
