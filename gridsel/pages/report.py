"""The report: one page from which to explore a run."""

import json
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import xarray as xr

import gridsel
from gridsel.months import Season
from gridsel.pages.findings import findings
from gridsel.pages.layers import map_layers
from gridsel.pages.rendering import rendered
from gridsel.pages.shapes import map_shapes
from gridsel.pages.stories import cell_stories
from gridsel.report.summary import summarise
from gridsel.results.figure_names import HEADINGS, matching
from gridsel.results.kinds import Kind
from gridsel.results.record import Record
from gridsel.results.thinning import MOST_CELLS, Thinned, thinned

Results = Mapping[str, xr.Dataset]


def report_html(seasons: Mapping[str, Results], pictures: Mapping[str, str]) -> str:
    """`seasons` are by their folders, and `pictures` by the files of their figures."""
    in_order = sorted(seasons, key=lambda folder: _first_month(seasons[folder]))
    record = Record.of(seasons[in_order[0]][Kind.SELECTION])
    sections = []
    data = []
    for folder in in_order:
        results = seasons[folder]
        cells = _cells(results, len(seasons))
        sections.append(_section(results, cells, _figures(folder, pictures)))
        data.append(_data(results, cells))
    return rendered(
        "report.html",
        title=f"{record.predictand}: {', '.join(section['name'] for section in sections)}",
        seasons=sections,
        shared_figures=[] if "." in seasons else _figures(".", pictures),
        data=data,
        config=record.config,
        checksums=json.loads(record.input_sha256 or "{}"),
        made_by=record.gridsel_version,
        written_by=gridsel.__version__,
        history=seasons[in_order[0]][Kind.SELECTION].attrs.get("history", ""),
    )


def _first_month(results: Results) -> int:
    record = Record.of(results.get(Kind.FORECAST, results[Kind.SELECTION]))
    return Season.parse(record.season or "annual").start(record.year or 0)


def _cells(results: Results, season_count: int) -> Thinned:
    if Kind.CELLS in results:
        return Thinned(int(results[Kind.CELLS]["stride"]), results[Kind.CELLS]["place"].values)
    return thinned(results[Kind.SELECTION]["status"].values, MOST_CELLS // season_count)


def _section(results: Results, cells: Thinned, figures: list[dict[str, Any]]) -> dict[str, Any]:
    maps = results[Kind.SELECTION]
    record = Record.of(results.get(Kind.FORECAST, maps))
    thinning = ""
    if cells.stride > 1:
        along = " along each axis" if maps["status"].ndim > 1 else ""
        thinning = (
            f"To keep this page small, the map is thinned to one cell in {cells.stride}{along}: {len(cells.places):,} "
            f"of {maps['status'].size:,}. The figures and the NetCDF files have them all."
        )
    return {
        "name": record.target or record.season,
        "findings": findings(results),
        "pairing": record.pairing.splitlines(),
        "thinning": thinning,
        "summary": summarise(results) if Kind.COMPARISON in results else "",
        "figures": figures,
    }


def _figures(folder: str, pictures: Mapping[str, str]) -> list[dict[str, Any]]:
    """Those of one folder, under their headings."""
    paths = {PurePosixPath(name): address for name, address in pictures.items() if address}
    by_name = {path.stem: address for path, address in paths.items() if str(path.parent.parent) == folder}
    groups = []
    for heading, patterns in HEADINGS.items():
        names = [name for pattern in patterns for name in matching(by_name, [pattern])]
        if names:
            groups.append({"heading": heading, "pictures": {name: by_name[name] for name in names}})
    return groups


def _data(results: Results, cells: Thinned) -> dict[str, Any]:
    """All that the page's script needs for one season."""
    maps = results[Kind.SELECTION]
    kinds = [kind for kind in (Kind.SELECTION, Kind.SKILL, Kind.FORECAST) if kind in results]
    at_cells = {kind.value: _at(results[kind], maps["status"].dims, cells.places) for kind in kinds}
    boundaries = Record.of(results[Kind.FORECAST]).boundaries if Kind.FORECAST in results else None
    return {
        "places": cells.places.tolist(),
        "shapes": map_shapes(maps, cells, boundaries),
        "layers": map_layers(at_cells),
        "stories": cell_stories(at_cells, results.get(Kind.CELLS)),
    }


def _at(result: xr.Dataset, dims: tuple[Any, ...], places: np.ndarray) -> xr.Dataset:
    """A result's maps along `cell`. They are read one at a time."""
    variables = {}
    for name, values in result.data_vars.items():
        if values.dims == dims:
            variables[name] = "cell", values.values.ravel()[places], values.attrs
    return xr.Dataset(variables, attrs=result.attrs)
