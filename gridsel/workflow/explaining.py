"""The command that explains one cell or station."""

import re
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely
import xarray as xr

from gridsel.errors import GridselError, unknown
from gridsel.geography import is_stations, names_dim, nearest_cells, place_name, positions
from gridsel.inputs.grids import on_cells_of
from gridsel.inputs.pairing import pair
from gridsel.inputs.regions import region
from gridsel.io.folder import OutputFolder, finish_killed_runs
from gridsel.io.results import open_result, write_csv
from gridsel.polygons import is_inside, read_zones
from gridsel.report.cell import choice_lines, forecast_lines, model_lines
from gridsel.report.summary import indented, subject_line
from gridsel.results.captions import forecast_sentence
from gridsel.results.models import NOT_FITTED, identifiers, model_name
from gridsel.results.record import Record
from gridsel.results.status import WHY, Status
from gridsel.selection.candidates import Candidates
from gridsel.selection.fitted import explanation
from gridsel.selection.methods import MAX_ENUMERATED
from gridsel.selection.tables import table
from gridsel.settings import SelectionSettings
from gridsel.verification.slabs import Watch
from gridsel.workflow.config import saved_config
from gridsel.workflow.details import cell_details, ranking_criterion
from gridsel.workflow.drawing import save_figure
from gridsel.workflow.inputs import Inputs, Sources, selection_keywords
from gridsel.workflow.pipeline import files_written
from gridsel.workflow.saving import Draft, within
from gridsel.workflow.schema import Config
from gridsel.workflow.stages import forecast_plan, hindcast_plan, select_stage, with_forecast_systems


def explain(config: Config, lat: float | None, lon: float | None, station: str | None, out: Path | None) -> str:
    sources = Sources(config)
    if config.predictand.region:
        sources.field = region(sources.field, config.predictand.region)
    zones = config.predictand.zones
    if (
        zones
        and zones.with_cells
        and station
        and station.lower() not in map(str.lower, read_zones(zones.path, zones.name))
    ):
        return explain(config.without_zones(), lat, lon, station, out)
    has_zones = zones is not None
    cells = sources.inputs(next(iter(config.seasons))).predictand if has_zones else sources.field
    index = _cell_at(cells, lat, lon) if station is None else _station_named(cells, station)
    place = _place_name(cells.isel(index))
    # Lists of one keep the dimensions, so that the cell is still a map.
    index = {dim: [int(at)] for dim, at in index.items()}
    cell = cells.isel(index)
    of_whole_map = copy(sources)
    # A zone needs all its stations or gridpoints, but any other cell is read alone.
    if not has_zones:
        sources.field = cell

    folder = OutputFolder(out or config.folder / "explain", sources.files)
    (stem,) = identifiers([re.sub(r"(?<=\d)\.", "p", place)])
    lines = []
    finish_killed_runs(config.folder)
    with folder.batch(replaces=lambda name: False) as draft:
        for season, prefix in config.seasons.items():
            inputs = sources.inputs(season)
            if has_zones:
                inputs = Inputs(inputs.predictand.isel(index), inputs.predictors)
            inputs = with_forecast_systems(config, _in_memory(inputs))
            by_ending = within(f"{stem}_{season}", draft)
            lines += _explain_season(config, inputs, place, by_ending)
            saved = config.folder / f"{prefix}forecast.nc"
            if config.forecast and saved.exists():
                lines += _saved_forecast(saved, cell)
            if config.forecast:
                of_map = partial(of_whole_map.inputs, season)
                lines += _draw_forecast(config, of_map, cell, place, saved, by_ending)
    written = [name for name in folder.names if name.startswith(stem)]
    if written:
        lines.append(files_written(folder, written))
    return "\n".join(lines).strip()


def _station_named(field: xr.DataArray, station: str) -> dict[Any, Any]:
    dim = names_dim(field)
    names = [str(name) for name in field[dim].values] if dim else []
    for place, name in enumerate(names):
        if name.lower() == station.lower():
            return {dim: place}
    raise unknown(dim or "station", station, names)


def _cell_at(field: xr.DataArray, lat: float | None, lon: float | None) -> dict[Any, Any]:
    if lat is None or lon is None or not (abs(lat) <= 90 and abs(lon) <= 360):
        raise GridselError("Give --lat (-90 to 90) and --lon, or --station.")
    if "outline" in field.coords:
        for place, outline in enumerate(shapely.from_wkt(field["outline"].values)):
            if is_inside(outline, np.array([lat]), np.array([lon])).any():
                return {"zone": place}
        raise GridselError(f"{lat:g}, {lon:g} is in no zone. Name one with --zone.")
    index, is_in_cell = nearest_cells(field, np.array(lat), np.array(lon))
    if not is_in_cell and not is_stations(field):
        lats, lons = (f"{float(values.min()):g} to {float(values.max()):g}" for values in positions(field))
        raise GridselError(f"{lat:g}, {lon:g} is outside the grid: latitudes {lats}, longitudes {lons}.")
    return index


def _place_name(cell: xr.DataArray) -> str:
    lat, lon = (float(values) for values in positions(cell))
    dim = names_dim(cell)
    return place_name(dim, cell[dim].item() if dim else None, lat, lon)


def _in_memory(inputs: Inputs) -> Inputs:
    """The cell's series, read once for the four analyses that use them."""
    predictand = inputs.predictand.compute()
    predictors = dict(inputs.predictors)
    for name, data in predictors.items():
        if isinstance(data, xr.DataArray) and data.chunks:
            predictors[name] = on_cells_of(data, predictand, "year", f"Predictor {name}").compute()
    return Inputs(predictand, predictors)


def _explain_season(config: Config, inputs: Inputs, place: str, draft: Draft) -> list[str]:
    """Saves the cell's table and page, and returns what to print."""
    from gridsel.plots.diagnostics import cell_page

    maps = select_stage(config, inputs).compute().squeeze()
    record = Record.of(maps)
    lead = record.lead_method
    heading = ["", f"{place}: {subject_line(record)}", *indented(record.pairing)]
    years = f"It has {int(maps['n_years'])} complete years, and min_years is {record.min_years}."
    mask = int(maps[f"model_{lead}"])
    if mask == NOT_FITTED:
        return [*heading, f"Not fitted: this cell {WHY[Status(int(maps['status']))]}. {years}"]

    keywords = selection_keywords(config)
    if len(Candidates.of(pair(*inputs), SelectionSettings.among(keywords)).subsets) > MAX_ENUMERATED:
        return [*heading, f"  {years} There are too many models to rank them all.", "", *choice_lines(maps), ""]
    rank = ranking_criterion(config)
    models = table(*inputs, rank, **keywords)
    series = explanation(*inputs, mask, SelectionSettings.among(keywords))
    series["hindcast"] = hindcast_plan(config, inputs, lead).run()["mean"].squeeze(drop=True)
    page = cell_page(series, models, place, f"{lead} chooses {model_name(mask, record.predictors)}")
    write_csv(models, draft(".csv"))
    save_figure(page, draft("_selection.png" if config.forecast else ".png"))
    return [*heading, f"  {years}", "", *model_lines(models, rank), "", *choice_lines(maps), ""]


def _at_cell(result: xr.Dataset, cell: xr.DataArray) -> xr.Dataset | None:
    """None if its maps do not hold the cell."""
    result = result.drop_dims(["year", "training_year"], errors="ignore")
    maps = result[[name for name, values in result.data_vars.items() if values.ndim]]
    try:
        return on_cells_of(maps, cell, None, "").squeeze().load()
    except GridselError:
        return None


def _saved_forecast(path: Path, cell: xr.DataArray) -> list[str]:
    with open_result(path) as issued:
        at_cell = _at_cell(issued, cell)
    return [f"{path} does not hold this cell."] if at_cell is None else forecast_lines(at_cell, path)


def _place_in(one_map: xr.DataArray, cell: xr.DataArray) -> int | None:
    """That of the cell in the flattened map."""
    places = one_map.copy(data=np.arange(one_map.size).reshape(one_map.shape))
    at_cell = _at_cell(xr.Dataset({"place": places}), cell)
    return None if at_cell is None else int(at_cell["place"])


def _as_saved(config: Config, path: Path, cell: xr.DataArray) -> tuple[xr.Dataset, xr.Dataset] | None:
    """The cell's details and its forecast, which are what the report shows, if a run of this config kept them."""
    if not path.exists() or not path.with_name("cells.nc").exists():
        return None
    with open_result(path) as issued, open_result(path.with_name("cells.nc")) as details:
        deciding = {"predictand", "predictors", "selection", "forecast"}
        if saved_config(Record.of(issued).config).model_dump(include=deciding) != config.model_dump(include=deciding):
            return None
        at_cell = _at_cell(issued, cell)
        matches = np.flatnonzero(details["place"].values == _place_in(issued["mean"], cell))
        if at_cell is None or not len(matches) or "exceeded" not in details:
            return None
        return details.isel(cell=matches[0]).load(), at_cell


def _made_again(config: Config, inputs: Inputs, cell: xr.DataArray) -> tuple[xr.Dataset, xr.Dataset] | None:
    """The same from the inputs. A forecast learns from the whole map, so it needs them all."""
    assert config.forecast
    place = _place_in(inputs.predictand.isel(year=0, drop=True), cell)
    if place is None:
        return None
    watch = Watch(np.array([place]))
    plan = forecast_plan(config, inputs, config.forecast)
    issued, curves = plan.at(watch.cells)
    inputs = with_forecast_systems(config, inputs)
    earlier = Inputs(inputs.predictand.sel(year=slice(plan.fold.year - 1)), inputs.predictors)
    # Too few years may be left to hindcast.
    with suppress(GridselError):
        past = hindcast_plan(config, earlier, plan.record.method, config.forecast.base_period)
        watch.means = past.hindcaster.means_at(watch.cells, past.hindcaster.context())
    return cell_details(config, inputs, watch, curves).isel(cell=0), issued.isel(cell=0)


def _draw_forecast(
    config: Config,
    inputs: Callable[[], Inputs],
    cell: xr.DataArray,
    place: str,
    saved: Path,
    draft: Draft,
) -> list[str]:
    """Saves the page of the cell's forecast, and returns what to print."""
    from gridsel.plots.issued import forecast_page

    found = _as_saved(config, saved, cell) or _made_again(config, inputs(), cell)
    if found is None or found[1]["mean"].isnull():
        return []
    details, issued = found
    save_figure(forecast_page(details, issued, place), draft(".png"))
    if not saved.exists():
        return [
            f"Forecast for {Record.of(issued).target}, not yet saved by gridsel run",
            f"  {forecast_sentence(issued)}",
            "",
        ]
    with open_result(saved) as result:
        at_cell = _at_cell(result, cell)
    if at_cell is None or np.isclose(at_cell["mean"], issued["mean"], rtol=1e-6):
        return []
    return [
        "The inputs or the config have changed since that run, and the figure is of the forecast that they now give.",
        "",
    ]
