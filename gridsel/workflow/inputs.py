"""The predictand and predictors that a config describes."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

from gridsel.errors import GridselError
from gridsel.geography import position_names, positions
from gridsel.inputs.amounts import DOUBTFUL_RATE, IMPOSSIBLE_RATE, refuse_excess_of_rate
from gridsel.inputs.factors import cut, with_levels_first
from gridsel.inputs.grids import regrid
from gridsel.inputs.predictors import BestRegion, Concurrent, EOFs, MultiModel, Pattern, Product, Screened, Trend
from gridsel.inputs.quantities import has_amount_units, rate_of
from gridsel.inputs.regions import box_mean, boxes_of_index, mask, region
from gridsel.inputs.seasons import seasonal, without_empty_ends
from gridsel.inputs.steps import has_one_step_a_year, is_yearly
from gridsel.inputs.timeline import month_numbers, origin
from gridsel.inputs.zones import means_over
from gridsel.io.fields import file_kind, open_field
from gridsel.io.indices import open_index
from gridsel.io.sources import fetched, is_url
from gridsel.months import Season, month_label
from gridsel.polygons import box_around, is_polygon_file, read_zones
from gridsel.results.cautions import Caution, Concern
from gridsel.settings import SelectionSettings
from gridsel.workflow.leads import NoRun, Target, latest_months, latest_start
from gridsel.workflow.schema import MONTHS_BEFORE, Config, Data, Predictand, Predictor

_LEARNT_KINDS = {"eofs": EOFs, "screened": Screened, "best_region": BestRegion, "pattern": Pattern}


class Inputs(NamedTuple):
    """The first two arguments of the public functions, for one target season. Large fields are still lazy."""

    predictand: xr.DataArray
    predictors: dict[str, Any]


@contextmanager
def under(key: str) -> Iterator[None]:
    """Say which part of the config an error belongs to."""
    try:
        yield
    except GridselError as error:
        raise GridselError(f"{key}: {error}") from None


class Sources:
    """A config's files, each opened once for all its seasons."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.files: list[Path] = []
        self.notes: list[str] = []  # for the user, on files that were passed over
        self.warnings: dict[Target, list[Caution]] = {}  # for the forecast, on predictors that are stale or left out
        zones = config.predictand.zones
        with under("predictand"):
            self.field = self._open(config.predictand)
            self._zones = read_zones(zones.path, zones.name) if zones else {}
        if zones:
            self.files.append(Path(zones.path))
        # The data of each predictor that has any. Candidates and systems are named <predictor>.<their own>.
        self.series: dict[str, xr.DataArray] = {}
        for name, spec in config.predictors.items():
            self._add_series(name, spec)

    def target(self, season: str) -> Target:
        issue = self.config.issue
        if issue is None:
            return Target(Season.parse(season))
        return Target(Season.parse(season), (Season.parse(season).first - 1 - issue) % 12, issue)

    def inputs(self, season: str) -> Inputs:
        with under("predictand"):
            predictand = self._predictand(self.config.predictand, season)
        return self.with_predictors(predictand, self.target(season))

    def with_predictors(self, predictand: xr.DataArray, target: Target) -> Inputs:
        if target.lead is not None:
            predictand = predictand.assign_attrs(months_ahead=target.lead)
        self.warnings[target] = []
        predictors = {}
        for name, spec in self.config.predictors.items():
            with under(f"predictors.{name}"):
                predictors[name] = self._predictor(name, spec, target, predictand)
        return Inputs(predictand, predictors)

    def _add_series(self, name: str, spec: Predictor) -> None:
        if spec.candidates:
            for key, candidate in spec.candidates.items():
                self._add_series(f"{name}.{key}", candidate)
        elif spec.systems:
            for key, system in _systems(spec).items():
                self._add_series(f"{name}.{key}", self._without_late_files(key, system))
        elif spec.kind == "persistence":
            self.series[name] = self.field
        elif spec.kind not in ("trend", "product"):
            with under(f"predictors.{name}"):
                self.series[name] = self._open(spec)

    def _without_late_files(self, name: str, system: Predictor) -> Predictor:
        """A system's forecast may not have come yet. If none of its files is there, that is still an error."""
        paths = system.path or []
        present = [path for path in paths if is_url(path) or os.path.exists(path) or glob.glob(path)]
        if not present:
            return system
        self.notes += [f"{name} is read without {path}, which is not there." for path in paths if path not in present]
        return system.model_copy(update={"path": present})

    def _predictand(self, spec: Predictand, season: str) -> xr.DataArray:
        if _is_yearly_on_trust(self.field, spec) and len(self.config.seasons) > 1:
            raise GridselError(f"{origin(self.field)} has one value a year, so it can give one season only.")
        seasons = self._reduce(self.field, spec, season)
        if not spec.units:
            self._refuse_false_rate(spec, season)
        predictand = without_empty_ends(self._in_zones(seasons, predictand=seasons))
        lat, lon = positions(predictand)
        for dim in predictand.dims:
            if dim not in ("year", *lat.dims, *lon.dims):
                raise GridselError(
                    f"{origin(predictand)} also varies along '{dim}'. Choose one value, as in "
                    f"pick: {{{dim}: {predictand[dim].values[0]}}}."
                )
        if not spec.years:
            return predictand
        within_years = predictand.sel(year=slice(*spec.years))
        if not within_years.size:
            years = predictand["year"].values
            raise GridselError(f"years is {list(spec.years)}, but {season} is complete only in {years[0]}-{years[-1]}.")
        return within_years

    def _refuse_false_rate(self, spec: Predictand, season: str) -> None:
        """Files of one value a year are often mislabelled, and so are doubted sooner."""
        units = str(self.field.attrs.get("units", ""))
        if not has_amount_units(self.field) or spec.how == "count" or not rate_of(units):
            return
        means = self._reduce(self.field, spec.model_copy(update={"how": "mean"}), season)
        most = DOUBTFUL_RATE if has_one_step_a_year(self.field) else IMPOSSIBLE_RATE
        refuse_excess_of_rate(means, most, f" If the label is right, set units: {units}.")

    def _open(self, spec: Data) -> xr.DataArray:
        with fetched(spec.path or []) as files:
            self.files += files
            data = self._read(files, spec)
        return data.assign_attrs(spec.given("units", "long_name"))

    def _read(self, files: list[Path], spec: Data) -> xr.DataArray:
        name = spec.variable
        keywords = spec.given("pick", "first_lead", "positions")
        if isinstance(spec, Predictor):
            name = spec.column or spec.variable
            is_lone_table = spec.kind is None and not spec.positions and file_kind(files[0]) == "table"
            if spec.kind in ("index", "factor") or is_lone_table:
                if keywords:
                    raise GridselError(f"{next(iter(keywords))} is for a field, and not for an index.")
                return open_index(files, name, **spec.reading, factor=spec.kind == "factor" and not spec.breaks)
        if not spec.positions:
            return open_field(files, name, **keywords, **spec.reading)
        with fetched(spec.positions) as position_files:
            self.files += position_files
            keywords["positions"] = position_files
            return open_field(files, name, **keywords, **spec.reading)

    def _reduce(self, data: xr.DataArray, spec: Data, season: str | Season) -> xr.DataArray:
        """Nothing that came after the issue date is kept."""
        issue = self.config.issue
        data = seasonal(in_region(data, spec), season, **spec.reducing, known_by=month_label(issue) if issue else None)
        return within_mask(data, spec, self.files)

    def _in_zones(self, data: xr.DataArray, predictand: xr.DataArray) -> xr.DataArray:
        """Gaps are bridged by what was known before the season that is forecast."""
        spec, forecast = self.config.predictand, self.config.forecast
        if not spec.zones:
            return data
        year = int(predictand["year"].max()) + 1
        if spec.years:
            year = min(year, spec.years[1] + 1)
        if forecast and forecast.year:
            year = min(year, forecast.year)
        first_month = Season.parse(predictand.attrs["season"]).start(year)
        # The year of the last season of `data` that had ended when that month began.
        last_year = (first_month - Season.parse(data.attrs["season"]).last) // 12
        return means_over(data, self._zones, spec.zones.path, last_year)

    def _predictor(self, name: str, spec: Predictor, target: Target, predictand: xr.DataArray) -> Any:
        """One predictor, as the public functions take it."""
        if spec.kind == "trend":
            return Trend()
        if spec.of:
            return Product(*(_as_named(self.config, part) for part in spec.of))
        if spec.systems:
            return self._multimodel(name, spec, target)
        learning = spec.given("modes", "keep", "within")
        if spec.candidates:
            series = {}
            for key, candidate in spec.candidates.items():
                series[key] = self._predictor(f"{name}.{key}", candidate, target, predictand)
            return Screened(series, **learning)
        data = self._seasonal_predictor(name, spec, target)
        if spec.breaks:
            data = cut(data, spec.breaks, spec.levels)
        elif spec.levels:
            data = with_levels_first(data, [level.lower() for level in spec.levels])
        elif spec.regrid:
            data = regrid(data, predictand, spec.regrid)
        elif spec.kind not in _LEARNT_KINDS and data.ndim > 1 and position_names(data):
            data = self._in_zones(data, predictand)
        if spec.kind in _LEARNT_KINDS:
            # Every fold reads all of a field that is learnt from.
            data = data.compute()
        predictor = Concurrent(data) if spec.concurrent else data
        return _LEARNT_KINDS[spec.kind](predictor, **learning) if spec.kind in _LEARNT_KINDS else predictor

    def _multimodel(self, name: str, spec: Predictor, target: Target) -> MultiModel:
        systems = {}
        reasons = {}
        for key, system in _systems(spec).items():
            data = self.series[f"{name}.{key}"]
            with under(key):
                try:
                    system = self._with_start(key, system, data, target)
                except NoRun as error:
                    reasons[key] = str(error)
                    continue
                # Every fold reads all of each system.
                systems[key] = self._reduce(data, system, system.season or target.season).compute()
        if not systems:
            raise NoRun(" ".join(reasons.values()))
        for key, reason in reasons.items():
            self.warnings[target].append(Caution(Concern.LEFT_OUT, key, f"{key} is left out: {reason.rstrip('.')}"))
        return MultiModel(systems)

    def _with_start(self, name: str, spec: Predictor, data: xr.DataArray, target: Target) -> Predictor:
        """A model's keys, with the start month that the target's lead allows."""
        if target.lead is None:
            return spec
        season = Season.parse(spec.season or target.season)
        if "start" in data.dims and self.config.issue:
            data = data.isel(start=month_numbers(data["start"]) <= self.config.issue)

        def from_start(month: str) -> xr.DataArray:
            return self._reduce(data, spec.model_copy(update={"issued": month}), season)

        issued, warning = latest_start(name, data, spec.issued, target.as_for(season), from_start)
        if warning:
            self.warnings[target].append(Caution(Concern.LATE, name, warning))
        return spec.model_copy(update={"issued": issued})

    def _seasonal_predictor(self, name: str, spec: Predictor, target: Target) -> xr.DataArray:
        data = self.series[name]
        if spec.kind == "hindcast" and "start" not in data.dims:
            raise GridselError(f"{origin(data)} has no forecast starts and leads, so it is no hindcast.")
        if spec.kind == "persistence":
            # `explain` narrows the field to one cell, which is all that plain persistence needs to read.
            if not spec.box and not spec.regrid:
                data = self.field
            spec = self._like_predictand(spec, data, target.season)
        season = _predictor_season(data, spec, target)
        if _is_model(data, spec):
            spec = self._with_start(name, spec.model_copy(update={"season": str(season)}), data, target)
        reduce = partial(self._fields_of, data, spec)
        is_fixed = spec.season or spec.concurrent or _is_model(data, spec) or is_yearly(data)
        if target.issue is not None and not is_fixed:
            season, warning = latest_months(name, reduce, season.length, last_month=target.issue - 1 - spec.gap)
            if warning:
                self.warnings[target].append(Caution(Concern.LATE, name, warning))
        if not spec.box:
            return reduce(season)[0]
        first, *second = map(box_mean, reduce(season), boxes_of_index(spec.box, spec.minus))
        return (first.copy(data=first.data - second[0].data) if second else first).compute()

    def _fields_of(self, data: xr.DataArray, spec: Predictor, season: Season) -> list[xr.DataArray]:
        """One season of the whole field or of each box, which is cut out first so that the rest is not read."""
        parts = [region(data, box) for box in boxes_of_index(spec.box, spec.minus)] if spec.box else [data]
        return [self._reduce(part, spec, season) for part in parts]

    def _like_predictand(self, spec: Predictor, data: xr.DataArray, target: Season) -> Predictor:
        """Persistence is made as the predictand is, but for the keys that it sets itself."""
        of_predictand = self.config.predictand.given(*(Data.model_fields.keys() - {"path", "mask"}))
        spec = spec.model_copy(
            update={key: value for key, value in of_predictand.items() if key not in spec.model_fields_set}
        )
        if _is_yearly_on_trust(data, spec):
            return spec.model_copy(update={"covers": str(target)})
        return spec


def in_region(data: xr.DataArray, spec: Data) -> xr.DataArray:
    if spec.region:
        data = region(data, spec.region)
    if isinstance(spec, Predictand) and is_polygon_file(spec.mask):
        data = region(data, box_around(str(spec.mask)))
    return data


def within_mask(data: xr.DataArray, spec: Data, files_read: list[Path]) -> xr.DataArray:
    """Adds any file that it reads to `files_read`."""
    if not spec.mask:
        return data
    # Reading the config made every path absolute, so anything else is a name, such as land.
    if not Path(spec.mask).is_absolute():
        return mask(data, spec.mask)
    with fetched(spec.mask) as files:
        files_read += files
        if is_polygon_file(files[0]):
            return mask(data, files[0])
        if file_kind(files[0]) == "table":
            raise GridselError(f"A mask is land, sea, polygons or NetCDF on the same grid, and {spec.mask} is not.")
        return mask(data, open_field(files))


def _systems(spec: Predictor) -> dict[str, Predictor]:
    """Each system, with the keys that stand beside `systems` where it does not set them itself."""
    for_all = {key: getattr(spec, key) for key in spec.model_fields_set - {"kind", "systems"}}
    systems = {}
    for name, system in (spec.systems or {}).items():
        own = {key: getattr(system, key) for key in system.model_fields_set}
        systems[name] = system.model_copy(update=for_all | own | {"kind": "field"})
    return systems


def _is_yearly_on_trust(data: xr.DataArray, spec: Data) -> bool:
    """Whether there is one value a year, and neither the file nor the config says of which months."""
    return is_yearly(data) and not spec.covers


def _is_model(data: xr.DataArray, spec: Predictor) -> bool:
    return "start" in data.dims or (spec.issued or "observed").lower() != "observed"


def _predictor_season(data: xr.DataArray, spec: Predictor, target: Target) -> Season:
    if spec.season:
        return Season.parse(spec.season)
    if (_is_model(data, spec) or spec.concurrent) and not spec.months_before:
        return target.season
    if _is_yearly_on_trust(data, spec):
        raise GridselError(
            f"{origin(data)} has one value a year, and does not say of which months. Set season to them, "
            "such as season: SON or season: annual."
        )
    if spec.covers and is_yearly(data) and not spec.months_before:
        return Season.parse(spec.covers)
    lead = 0 if _is_model(data, spec) else target.lead or 0
    return target.season.before(spec.months_before or MONTHS_BEFORE, spec.gap + lead)


def selection_keywords(config: Config) -> dict[str, Any]:
    """The `selection` section's keywords that every stage takes."""
    keywords = config.selection.keywords("methods", "coefficients")
    settings = SelectionSettings.among(keywords)

    def as_named(names: Iterable[str]) -> list[str]:
        return [_as_named(config, name) for name in names]

    return keywords | {
        "always": as_named(settings.always or ()),
        "apart": [as_named(group) for group in settings.apart or ()],
        "requires": {_as_named(config, name): as_named(needs) for name, needs in (settings.requires or {}).items()},
    }


def _as_named(config: Config, name: str) -> str:
    """Like the rest of a config, a mention of a predictor may be in any letter case."""
    by_lower_case = {name.lower(): name for name in config.predictors}
    return name if name in config.predictors else by_lower_case.get(name.lower(), name)
