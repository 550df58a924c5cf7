"""The predictand and predictors that a config describes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xarray as xr

from gridsel.errors import GridselError
from gridsel.geography import positions
from gridsel.inputs.grids import regrid
from gridsel.inputs.predictors import BestRegion, Concurrent, EOFs, Screened, Trend
from gridsel.inputs.regions import box_mean, mask, region
from gridsel.inputs.seasons import seasonal, without_empty_ends
from gridsel.inputs.steps import is_yearly
from gridsel.inputs.timeline import origin
from gridsel.io.fields import file_kind, open_field
from gridsel.io.indices import open_index
from gridsel.io.sources import fetched
from gridsel.months import Season
from gridsel.workflow.schema import Config, Data, Predictor


@dataclass(frozen=True)
class Inputs:
    """One target season's. Large fields are still lazy."""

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
        with under("predictand"):
            self.field = self._open(config.predictand)
        self.series = {}
        nested = {
            f"{name}.{key}": own
            for name, spec in config.predictors.items()
            for key, own in (spec.candidates or {}).items()
        }
        for name, spec in (config.predictors | nested).items():
            with under(f"predictors.{name}"):
                if spec.kind != "trend" and not spec.candidates:
                    self.series[name] = self.field if spec.kind == "persistence" else self._open(spec)

    def inputs(self, season: str) -> Inputs:
        spec = self.config.predictand
        with under("predictand"):
            if _is_yearly_on_trust(self.field, spec) and len(spec.folders) > 1:
                raise GridselError(f"{origin(self.field)} has one value a year, so it can give one season only.")
            predictand = without_empty_ends(self._reduce(self.field, spec, season))
            lat, lon = positions(predictand)
            if extra := set(predictand.dims) - {"year", *lat.dims, *lon.dims}:
                dim = extra.pop()
                raise GridselError(
                    f"{origin(predictand)} also varies along '{dim}'. Choose one value, as in "
                    f"pick: {{{dim}: {predictand[dim].values[0]}}}."
                )
            if spec.years:
                held = predictand["year"].values
                predictand = predictand.sel(year=slice(*spec.years))
                if not predictand.size:
                    raise GridselError(
                        f"years is {list(spec.years)}, but {season} is complete only in {held[0]}-{held[-1]}."
                    )
        predictors = {}
        for name, own in self.config.predictors.items():
            with under(f"predictors.{name}"):
                predictors[name] = self._predictor(name, own, Season.parse(season), predictand)
        return Inputs(predictand, predictors)

    def _open(self, spec: Data) -> xr.DataArray:
        with fetched(spec.path or []) as files:
            self.files += files
            data = self._read(files, spec)
        return data.assign_attrs(spec.given("units", "long_name"))

    def _read(self, files: list[Path], spec: Data) -> xr.DataArray:
        name, keywords = spec.variable, spec.given("pick", "first_lead", "positions")
        if isinstance(spec, Predictor):
            name = spec.column or spec.variable
            is_lone_table = spec.kind is None and not spec.positions and file_kind(files[0]) == "table"
            if spec.kind == "index" or is_lone_table:
                if keywords:
                    raise GridselError(f"{next(iter(keywords))} is for a field, and not for an index.")
                return open_index(files, name, **spec.reading)
        if not spec.positions:
            return open_field(files, name, **keywords, **spec.reading)
        with fetched(spec.positions) as position_files:
            self.files += position_files
            keywords["positions"] = position_files
            return open_field(files, name, **keywords, **spec.reading)

    def _reduce(self, data: xr.DataArray, spec: Data, season: str | Season) -> xr.DataArray:
        if spec.region:
            data = region(data, spec.region)
        data = seasonal(data, season, **spec.reducing)
        if not spec.mask or not Path(spec.mask).is_absolute():
            return mask(data, spec.mask) if spec.mask else data
        with fetched(spec.mask) as files:
            self.files += files
            if file_kind(files[0]) == "table":
                raise GridselError(f"A mask is land, sea, or a NetCDF file on the same grid, and {spec.mask} is not.")
            return mask(data, open_field(files))

    def _predictor(self, name: str, spec: Predictor, target: Season, predictand: xr.DataArray) -> Any:
        if spec.candidates:
            series = {
                key: self._predictor(f"{name}.{key}", own, target, predictand) for key, own in spec.candidates.items()
            }
            return Screened(series, spec.keep or 1)
        if spec.kind == "trend":
            return Trend()
        data = self.field if spec.kind == "persistence" and not (spec.box or spec.regrid) else self.series[name]
        if spec.kind == "hindcast" and "start" not in data.dims:
            raise GridselError(f"{origin(data)} has no forecast starts and leads, so it is no hindcast.")
        if spec.kind == "persistence":
            shared = self.config.predictand.keywords("path", "season", "years", "mask", "transform", "dry_below")
            spec = spec.model_copy(update={k: v for k, v in shared.items() if k not in spec.model_fields_set})
            if _is_yearly_on_trust(data, spec):
                spec = spec.model_copy(update={"covers": str(target)})
        season = _predictor_season(data, spec, target)
        data = self._reduce(region(data, spec.box) if spec.box else data, spec, season)
        if spec.box:
            data = box_mean(data, spec.box).compute()
        if spec.regrid:
            data = regrid(data, predictand, spec.regrid)
        learner = {"eofs": EOFs, "screened": Screened, "best_region": BestRegion}.get(spec.kind or "")
        if not learner:
            return Concurrent(data) if spec.concurrent else data
        # Every fold reads all of a field that is learnt from.
        data = data.compute()
        settings = spec.given("modes", "keep", "within")
        return learner(Concurrent(data) if spec.concurrent else data, **settings)


def _is_yearly_on_trust(data: xr.DataArray, spec: Data) -> bool:
    return is_yearly(data) and not spec.covers


def _predictor_season(data: xr.DataArray, spec: Predictor, target: Season) -> str | Season:
    if spec.season:
        return spec.season
    is_model = "start" in data.dims or (spec.issued or "observed").lower() != "observed"
    if (is_model or spec.concurrent) and not spec.months_before:
        return target
    if _is_yearly_on_trust(data, spec):
        raise GridselError(
            f"{origin(data)} has one value a year, and does not say of which months. Set season to them, "
            "such as season: SON or season: annual."
        )
    if spec.covers and is_yearly(data) and not spec.months_before:
        return spec.covers
    return target.before(spec.months_before or 3, spec.gap)


def selection_keywords(config: Config) -> dict[str, Any]:
    """The `selection` section's keywords that every stage takes."""
    keywords = config.selection.keywords("methods", "coefficients")
    spelt = {name.lower(): name for name in config.predictors}
    always = [
        name if name in config.predictors else spelt.get(name.lower(), name) for name in keywords.get("always", ())
    ]
    return keywords | {"always": always}
