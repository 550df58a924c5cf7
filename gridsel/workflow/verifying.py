"""The command that scores saved forecasts."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import shapely
import xarray as xr

from gridsel.errors import ChoiceNeeded, GridselError
from gridsel.geography import names_dim
from gridsel.inputs.seasons import seasonal
from gridsel.inputs.steps import is_unstated
from gridsel.inputs.zones import means_over, outlines_of
from gridsel.io.atomic import DRAFT
from gridsel.io.cpt_probabilities import read_probabilities
from gridsel.io.fields import file_kind, open_field
from gridsel.io.folder import OutputFolder, finish_killed_runs
from gridsel.io.results import open_result
from gridsel.io.sources import fetched
from gridsel.polygons import read_zones
from gridsel.report.records import record_lines
from gridsel.report.tables import tabulate
from gridsel.results.kinds import Kind
from gridsel.results.record import Record
from gridsel.verification.foreign import as_forecast
from gridsel.verification.issued import NotYetObserved, verify
from gridsel.verification.running import forecast_labels, running_record
from gridsel.workflow.config import saved_config
from gridsel.workflow.drawing import save_figure
from gridsel.workflow.inputs import in_region, under, within_mask
from gridsel.workflow.likeness import as_predictand, in_units
from gridsel.workflow.pipeline import files_written
from gridsel.workflow.saving import Draft, save, within
from gridsel.workflow.schema import Predictand

_FEWEST_HINDCASTS = 10
_CPT_SUFFIXES = (".tsv", ".txt")


@dataclass(frozen=True)
class Request:
    forecasts: Sequence[Path]
    observations: str
    variable: str | None = None
    missing: Sequence[float] = ()
    units: str | None = None
    zones: Path | None = None
    base_period: tuple[int, int] | None = None  # for CPT's files
    out: Path | None = None


@dataclass
class _Observations:
    """They are reduced to each season just as its forecast's predictand was."""

    request: Request
    files: list[Path]
    _fields: dict[str, xr.DataArray] = field(default_factory=dict)

    def like(self, spec: Predictand, season: str, zones: dict[str, Any] | None, last_year: int) -> xr.DataArray:
        """Zones are made as they were in `last_year`, of the stations that had opened by then."""
        data = as_predictand(self._field(spec), spec, self.request.units)
        # The later file may state what its steps cover, where the predictand's did not.
        reducing = spec.reducing if is_unstated(data) else spec.reducing | {"covers": None}
        if not zones:
            return seasonal(data, season, **reducing)
        data = within_mask(seasonal(in_region(data, spec), season, **reducing), spec, [])
        return means_over(data, zones, "the forecast", last_year).drop_vars("outline")

    def _field(self, spec: Predictand) -> xr.DataArray:
        """Where the files hold several variables and none is named, the predictand's own is taken."""
        keywords = spec.reading | spec.given("pick", "positions")
        if self.request.missing:
            keywords["missing"] = list(self.request.missing)
        key = repr((keywords, spec.variable))
        if key not in self._fields:
            try:
                self._fields[key] = open_field(self.files, self.request.variable, **keywords)
            except ChoiceNeeded as error:
                if spec.variable not in error.choices:
                    raise
                self._fields[key] = open_field(self.files, spec.variable, **keywords)
        return self._fields[key]


def verify_files(request: Request) -> str:
    paths = list(dict.fromkeys(path.resolve() for given in request.forecasts for path in _forecast_files(given)))
    zones = read_zones(request.zones) if request.zones else None
    verified = []
    waiting = []
    with fetched(request.observations) as files:
        observations = _Observations(request, files)
        for path in paths:
            with under(str(path)):
                for forecast, observed in _with_observations(path, observations, zones):
                    try:
                        verified.append(verify(forecast, observed))
                    except NotYetObserved as error:
                        waiting.append(str(error))
    notes = list(dict.fromkeys(waiting))
    if not verified:
        raise GridselError("\n".join(notes))

    is_one = len(verified) + len(waiting) == 1 and not zones
    folder = OutputFolder(request.out or _usual_folder(request, paths, is_one), [*paths, *files])
    with folder.batch(lambda name: Path(name).stem in ("verification", "record")) as draft:
        lines = _save_one(verified[0], draft) if is_one else _save_records(verified, zones, draft)
    if is_one:
        return "\n".join([*lines, files_written(folder)])
    records = [name for name in folder.names if Path(name).stem == "record"]
    return "\n".join(
        [*lines, *notes, files_written(folder, records), "Each forecast's map of hits is in a folder there."]
    )


def _forecast_files(given: Path) -> list[Path]:
    """Within a folder, all at any depth; but not drafts, those that were replaced, or gridsel's copies for CPT."""
    finish_killed_runs(given)
    if not given.is_dir():
        if not given.exists():
            raise GridselError(f"There is no file {given}.")
        return [given]
    found = []
    for path in sorted(given.rglob("*")):
        is_set_aside = {"archive", DRAFT} & set(path.relative_to(given).parts)
        if is_set_aside or path.name in ("forecast_cpt.tsv", "hindcast_cpt.tsv"):
            continue
        if path.name == "forecast.nc" or (path.suffix.lower() in _CPT_SUFFIXES and _has_categories(path)):
            found.append(path)
    if not found:
        raise GridselError(f"{given} holds no forecast.nc, and no probabilities in CPT's format.")
    return found


def _has_categories(path: Path) -> bool:
    with path.open("rb") as file:
        return b"cpt:ncats" in file.read(4096).replace(b"\0", b"").lower()


def _usual_folder(request: Request, paths: list[Path], is_one: bool) -> Path:
    given = paths if is_one else [path.resolve() for path in request.forecasts]
    return Path(os.path.commonpath([path if path.is_dir() else path.parent for path in given])) / "verification"


def _with_observations(
    path: Path, observations: _Observations, zones: dict[str, Any] | None
) -> Iterator[tuple[xr.Dataset, xr.DataArray]]:
    if file_kind(path) == "CPT":
        yield from _of_cpt_file(path, observations, zones or {})
        return
    with open_result(path) as issued:
        record = Record.of(issued, Kind.FORECAST, "This is not a forecast of gridsel. Give the file forecast.nc.")
        spec = saved_config(record.config).predictand if record.config else _plain_predictand(record.how)
        spec = spec.model_copy(update={"variable": spec.variable or record.variable})
        observed = observations.like(spec, record.season, _zones_as_issued(issued, spec), record.last_year)
        yield issued, in_units(observed, record.predictand_units)


def _zones_as_issued(issued: xr.Dataset, spec: Predictand) -> dict[str, Any] | None:
    """Those of their file, which has every detail; but if it has changed or gone, the forecast's own outlines."""
    if "outline" not in issued.coords:
        return None
    names = issued["zone"].values.tolist()
    outlines = issued["outline"].values.tolist()
    if spec.zones:
        with suppress(GridselError):
            zones = read_zones(spec.zones.path, spec.zones.name)
            if list(zones) == names and outlines_of(zones) == outlines:
                return zones
    return dict(zip(names, shapely.from_wkt(outlines), strict=True))


def _of_cpt_file(
    path: Path, observations: _Observations, zones: dict[str, Any]
) -> Iterator[tuple[xr.Dataset, xr.DataArray]]:
    """Its stations are zones if they have the names of those given. A file of hindcasts has its own years as normal."""
    forecasts = read_probabilities(path)
    years = {chances.year for chances in forecasts}
    own_years = (min(years), max(years)) if len(years) >= _FEWEST_HINDCASTS else None
    base_period = observations.request.base_period or own_years
    names = forecasts[0].values["station"].values.tolist() if "station" in forecasts[0].values.dims else []
    by_cpt_name = {"_".join(name.split()): name for name in zones}
    are_zones = bool(names) and set(names) <= set(by_cpt_name)
    own_zones = {by_cpt_name[name]: zones[by_cpt_name[name]] for name in names} if are_zones else None
    for chances in forecasts:
        values = chances.values
        spec = _plain_predictand("mean").model_copy(update={"variable": values.name})
        observed = observations.like(spec, str(chances.season), own_zones, chances.year - 1)
        if own_zones:
            values = values.rename(station="zone").assign_coords(observed.isel(year=0, drop=True).coords)
            values = values.assign_coords(outline=("zone", outlines_of(own_zones)))
        yield as_forecast(values, chances.year, chances.lead, observed, base_period), observed


def _plain_predictand(how: str) -> Predictand:
    return Predictand.model_validate({"path": "", "season": "annual", "how": how or "mean"})


def _save_maps(result: xr.Dataset, draft: Draft) -> None:
    from gridsel.plots.outlook import verification_map

    save(result, draft)
    save_figure(verification_map(result), draft("verification.png"))


def _save_one(result: xr.Dataset, draft: Draft) -> list[str]:
    _save_maps(result, draft)
    record = Record.of(result)
    cells = int((result["error"].notnull() | result["category"].notnull()).sum())
    heading = f"{record.predictand}, {record.target}, at {cells:,} cells, against the terciles of {record.base_period}"
    totals = [total for total in result.data_vars.values() if total.ndim == 0 and total.notnull()]
    rows = [[total.attrs["long_name"], f"{float(total):.3f}"] for total in totals]
    return [heading, *tabulate(rows), "One season is too few to judge a method by."]


def _save_records(verified: list[xr.Dataset], zones: dict[str, Any] | None, draft: Draft) -> list[str]:
    """Zones, stations and grids each get a record of their own, since one may be made from another."""
    from gridsel.plots.outlook import tercile_diagrams

    by_cells: dict[str, list[xr.Dataset]] = {}
    for result in verified:
        by_cells.setdefault(f"{names_dim(result) or 'gridpoint'}s", []).append(result)
    lines = []
    for cells, results in by_cells.items():
        results.sort(key=_in_order_of_issue)
        of_cells = within(f"{cells}/" if len(by_cells) > 1 else "", draft)
        for label, result in zip(forecast_labels(results), results, strict=True):
            _save_maps(result, within("_".join(re.findall(r"[\w-]+", label)) + "/", of_cells))
        record = running_record(results, zones)
        heading = f"{Record.of(record).predictand}: {int(record['n_forecasts'])} forecasts for {cells}"
        save(record, of_cells)
        save_figure(tercile_diagrams(record, subtitle=heading), of_cells("record.png"))
        unscored = [zone for zone in zones or {} if cells != "zones" and zone not in record.coords.get("zone", ())]
        lines += [heading, *record_lines(record)]
        lines += [f"  Zone {zone} holds the centre of no cell that was verified." for zone in unscored]
        lines.append("")
    return [
        *lines,
        "Seasons that overlap are not independent, nor are near cells. It takes years to judge a method.",
    ]


def _in_order_of_issue(result: xr.Dataset) -> tuple[str, int, int]:
    record = Record.of(result)
    return record.issue, record.lead or 0, record.year or 0
