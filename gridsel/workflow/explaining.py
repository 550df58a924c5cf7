"""The command that explains one cell or station."""

import re
from pathlib import Path

import numpy as np
import xarray as xr

from gridsel.errors import GridselError, unknown
from gridsel.geography import is_stations, nearest_cells, positions
from gridsel.inputs.grids import on_cells_of
from gridsel.inputs.regions import region
from gridsel.io.folder import OutputFolder
from gridsel.io.results import open_result, write_csv
from gridsel.results.captions import validation_word
from gridsel.results.models import (
    CATEGORIES,
    by_predictor,
    identifiers,
    model_maps,
    model_name,
    predictor_names,
)
from gridsel.results.status import WHY, Status
from gridsel.selection.fitted import explanation
from gridsel.selection.methods import criteria_of
from gridsel.selection.tables import importance, table
from gridsel.workflow.inputs import Inputs, Sources, selection_keywords
from gridsel.workflow.pipeline import files_written, save_figure
from gridsel.workflow.schema import Config
from gridsel.workflow.stages import hindcast_stage, select_stage
from gridsel.workflow.summary import tabulate

_SHOWN = 12


def explain(config: Config, lat: float | None, lon: float | None, station: str | None, out: Path | None) -> str:
    sources = Sources(config)
    if config.predictand.region:
        sources.field = region(sources.field, config.predictand.region)
    index, place = _locate(sources.field, lat, lon, station)
    sources.field = sources.field.isel(index)
    folder, lines = OutputFolder(out or Path(config.output) / "explain", sources.files), []
    stem = identifiers([re.sub(r"(?<=\d)\.", "p", place)])[0]
    for season, prefix in config.predictand.folders.items():
        lines += _explain(config, _read(sources.inputs(season)), place, folder, f"{stem}_{season}")
        saved = Path(config.output) / f"{prefix}forecast.nc"
        lines += _saved_forecast(saved, sources.field) if config.forecast and saved.exists() else []
    written = [name for name in folder.names if name.startswith(stem)]
    return "\n".join([*lines, files_written(folder, written)] if written else lines).strip()


def _read(inputs: Inputs) -> Inputs:
    """The cell's series, read once for the four analyses that use them."""
    predictand, predictors = inputs.predictand.compute(), dict(inputs.predictors)
    for name, data in predictors.items():
        if isinstance(data, xr.DataArray) and data.chunks:
            predictors[name] = on_cells_of(data, predictand, "year", f"Predictor {name}").compute()
    return Inputs(predictand, predictors)


def _saved_forecast(path: Path, cell: xr.DataArray) -> list[str]:
    """A pooled forecast depends on the whole map, so it is read from the last run and not made again."""
    with open_result(path) as issued:
        maps = issued[[name for name, values in issued.data_vars.items() if values.ndim]]
        try:
            here = on_cells_of(maps, cell, None, "").squeeze().load()
        except GridselError:
            return [f"{path} does not hold this cell."]
    attrs, at = here.attrs, {name: float(value) for name, value in here.items()}
    if at["model"] < 0:
        return [f"No forecast: this cell {WHY[Status(int(at['status']))]}."]
    chances = ", ".join(f"{side} {at[f'prob_{side}']:.0%}" for side in CATEGORIES)
    chances = "no terciles" if at["status"] else chances
    inclusion = by_predictor(here, "inclusion")
    rows = [
        (name, f"{float(value):.3g}", f"{float(inclusion[name]):.2f}")
        for name, value in by_predictor(here, "contribution").items()
    ]
    scale = "" if attrs["transform"] == "none" else f" ({attrs['transform']} scale)"
    return [
        f"Forecast for {attrs['target']} by {attrs['method']}, as saved in {path}",
        f"  Mean {at['mean']:.4g}, against a climatology of {at['climatology']:.4g}; {chances}",
        f"  {validation_word(here)} RPSS here: {at['rpss']:.2f}"
        + ". A predictor is outside its training range" * int(at["extrapolated"]),
        *tabulate([("Predictor", f"contribution{scale}", "inclusion"), *rows]),
        "",
    ]


def _locate(
    field: xr.DataArray, lat: float | None, lon: float | None, station: str | None
) -> tuple[dict[str, slice], str]:
    """The cell, as slices that keep its dimensions, and its name."""
    if station is not None:
        names = [str(name) for name in field["station"].values] if "station" in field.dims else []
        matches = [k for k, name in enumerate(names) if name.lower() == station.lower()]
        if not matches:
            raise unknown("station", station, names)
        index = {"station": np.array(matches[0])}
    elif lat is None or lon is None or not (abs(lat) <= 90 and abs(lon) <= 360):
        raise GridselError("Give --lat (-90 to 90) and --lon, or --station.")
    else:
        index, inside = nearest_cells(field, np.array(lat), np.array(lon))
        if not inside and not is_stations(field):
            spans = [f"{float(values.min()):g} to {float(values.max()):g}" for values in positions(field)]
            raise GridselError(f"{lat:g}, {lon:g} is outside the grid: latitudes {spans[0]}, longitudes {spans[1]}.")
    cell = field.isel(index)
    north, east = (float(values) for values in positions(cell))
    east = (east + 180) % 360 - 180
    words = f"{abs(north):.5g}°{'NS'[north < 0]} {abs(east):.5g}°{'EW'[east < 0]}"
    name = f"{cell['station'].item()} ({words})" if "station" in cell.coords else words
    return {dim: slice(int(at), int(at) + 1) for dim, at in index.items()}, name


def _explain(config: Config, inputs: Inputs, place: str, folder: OutputFolder, stem: str) -> list[str]:
    from gridsel.plots.diagnostics import cell_page

    maps, lead = select_stage(config, inputs).compute().squeeze(), config.selection.lead
    names, attrs = predictor_names(maps), maps.attrs
    lines = ["", f"{place}: {attrs['predictand']}, {attrs['season']} {attrs['first_year']}-{attrs['last_year']}"]
    lines += [f"  {sentence}" for sentence in attrs["pairing"].split("\n")]
    chosen = {method: int(masks) for method, masks in model_maps(maps).items()}
    count = f"It has {int(maps['n_years'])} complete years, and min_years is {attrs['min_years']}."
    if chosen[lead] < 0:
        return [*lines, f"Not fitted: this cell {WHY[Status(int(maps['status']))]}. {count}"]
    keywords = selection_keywords(config)
    rank = lead if lead in criteria_of(attrs["family"] != "gaussian") else "aicc"
    models = table(inputs.predictand, inputs.predictors, rank, **keywords)
    series = explanation(inputs.predictand, inputs.predictors, chosen[lead], **keywords)
    series["hindcast"] = hindcast_stage(config, inputs, lead)["mean"].squeeze(drop=True).compute()
    with folder.locked(), folder.batch(lambda name: False) as draft:
        write_csv(models, draft(f"{stem}.csv"))
        save_figure(
            cell_page(series, models, place, f"{lead} chooses {model_name(chosen[lead], names)}"), draft(f"{stem}.png")
        )
    columns = ["loglik", rank, "delta", "weight", "evidence_ratio"]
    rows = [
        [row["terms"], row["df"], *(f"{row[c]:.3f}" if abs(row[c]) < 1e5 else f"{row[c]:.2g}" for c in columns)]
        for _, row in models.head(_SHOWN).iterrows()
    ]
    lines += [f"  {count}", "", *tabulate([["Model", "df", *columns], *rows])]
    lines += [f"  and {len(models) - _SHOWN:,} more in the CSV file"] * (len(models) > _SHOWN)
    lines += ["", "Importance", *tabulate([(name, f"{weight:.2f}") for name, weight in importance(models).items()])]
    picks = {mask: ", ".join(m for m in chosen if chosen[m] == mask) for mask in chosen.values()}
    return [
        *lines,
        "",
        "Chosen",
        *(f"  {model_name(mask, names) if mask >= 0 else 'none'}: by {by}" for mask, by in picks.items()),
        "",
    ]
