"""Several forecast systems as one predictor, each on its own grid and in its own years."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.geography import position_names, positions
from gridsel.inputs.alignment import Aligned, on_years_of
from gridsel.inputs.grids import on_cells_of
from gridsel.inputs.predictors import ByLabel, MultiModel
from gridsel.inputs.quantities import are_different_quantities
from gridsel.inputs.whole_fields import MOST_PATTERN_POINTS, Source, SystemsLearner
from gridsel.sites import Points, Sites

# In spacings of a system's grid: the width of the bell that interpolates it, and how far beyond its edge it reaches.
_INTERPOLATION_LENGTH = 0.4
_REACH = 1.5
_NEIGHBOURS = 4


class Systems(NamedTuple):
    learner: SystemsLearner
    aligned: dict[str, Aligned]


def systems_of(name: str, predictor: MultiModel, predictand: xr.DataArray) -> Systems:
    if not isinstance(predictor.systems, Mapping) or not predictor.systems:
        raise GridselError(f'Predictor {name} needs its systems by name: gridsel.MultiModel({{"CFSv2": field, ...}}).')
    aligned = {}
    sources = []
    blocks = []
    areas = []
    first_column = 0
    for key, data in predictor.systems.items():
        system = str(key)
        aligned[system] = _on_years(f"{name}.{system}", data, predictand)
        source, values, area = _source(system, aligned[system].data, predictand, first_column)
        sources.append(source)
        blocks.append(values)
        areas.append(area)
        first_column = source.columns.stop
    return Systems(SystemsLearner(np.hstack(blocks), np.concatenate(areas), 1, tuple(sources)), aligned)


def _on_years(name: str, data: Any, predictand: xr.DataArray) -> Aligned:
    """A system's ensemble mean, in memory, with each forecast beside the season that it is of."""
    aligned = on_years_of(name, data, predictand, is_model=True)
    field = aligned.data.mean("member", keep_attrs=True) if "member" in aligned.data.dims else aligned.data
    if position_names(field):
        lat, lon = positions(field)
        for dim in field.dims[1:]:
            if dim not in (*lat.dims, *lon.dims) and field.sizes[dim] > 1:
                raise GridselError(f"System {name} also varies along '{dim}'. Pick one value of it, or take its mean.")
    return aligned._replace(data=field.compute())


def _source(
    name: str, field: xr.DataArray, predictand: xr.DataArray, first_column: int
) -> tuple[Source, np.ndarray, np.ndarray]:
    """The source, with its values (year, point) and their areas."""
    # Only the predictand's own quantity has a local value that must go with it. Any other gives just its patterns.
    is_local = not are_different_quantities(field, predictand)
    has_positions = bool(position_names(field) and position_names(predictand))
    is_cell_for_cell = False
    if is_local and not has_positions and dict(field.sizes) == dict(predictand.sizes):
        try:
            field = on_cells_of(field, predictand, predictand.dims[0], name).transpose(*predictand.dims)
            is_cell_for_cell = True
        except GridselError:
            pass  # It is another map of the same shape, and has only its patterns to give.
    sites = Sites.of(field[0])
    values = field.values.reshape(len(field), -1).astype(float)
    values[~np.isfinite(values)] = np.nan
    is_present = _has_forecast(values)
    values[~is_present] = np.nan

    points = None
    if has_positions:
        # The sea of a system that covers only land is no neighbour of a cell at the coast.
        kept = np.flatnonzero(np.isfinite(values).any(axis=0) & np.isfinite(sites.lat + sites.lon))
        values = values[:, kept]
        sites = sites.at(kept)
        points = _as_points(sites.vectors) if is_local else None
    columns = slice(first_column, first_column + values.shape[1])
    pattern_columns = first_column + sites.thinned(MOST_PATTERN_POINTS)
    return Source(name, columns, pattern_columns, is_present, points, is_cell_for_cell), values, sites.area


def _has_forecast(values: np.ndarray) -> np.ndarray:
    """Marks the years that are not blank. A blank one lacks over half of the usual points, or has one value at all."""
    counts = np.isfinite(values).sum(axis=1)
    if not counts.any():
        return np.zeros(len(values), bool)
    usual_count = np.median(counts[counts > 0])
    is_flat = np.fmin.reduce(values, axis=1) == np.fmax.reduce(values, axis=1)
    # A system may be one series, or be the same everywhere in every year, and is then not blank for being flat.
    is_filled_in = is_flat & (is_flat[counts > 0].mean() < 0.5)
    return (2 * counts >= usual_count) & ~is_filled_in


def _as_points(vectors: np.ndarray) -> Points | None:
    """A system's gridpoints, or None if they are too few to have a spacing."""
    from scipy.spatial import KDTree

    distinct = np.unique(vectors.round(9), axis=0)
    if len(distinct) < 2:
        return None
    # The third nearest neighbour lies across the rows, where the meridians crowd together.
    some = distinct[:: 1 + len(distinct) // 500]
    distances, _ = KDTree(distinct).query(some, k=[min(4, len(distinct))])
    spacing = float(np.median(distances))
    return Points(vectors, _INTERPOLATION_LENGTH * spacing, _NEIGHBOURS, _REACH * spacing)


def system_names(predictor: Any) -> list[str]:
    """Those of a `MultiModel`. Any other predictor has none."""
    while isinstance(predictor, ByLabel):
        predictor = predictor.data
    return [str(name) for name in predictor.systems] if isinstance(predictor, MultiModel) else []


def with_only_systems(predictors: Mapping[str, Any], kept: Collection[str]) -> dict[str, Any]:
    """The predictors, less all other systems, and less any `MultiModel` that this leaves empty."""
    remaining = {}
    for name, predictor in predictors.items():
        names = system_names(predictor)
        if not names or set(names) & set(kept):
            remaining[name] = _with_only(predictor, kept) if names else predictor
    return remaining


def _with_only(predictor: ByLabel | MultiModel, kept: Collection[str]) -> ByLabel | MultiModel:
    if isinstance(predictor, ByLabel):
        return ByLabel(_with_only(predictor.data, kept))
    return MultiModel({name: data for name, data in predictor.systems.items() if str(name) in kept})
