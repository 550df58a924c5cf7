"""What selection would find in noise."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gridsel.geography import area_mean
from gridsel.inputs.columns import Predictors
from gridsel.inputs.pairing import Paired, pair
from gridsel.inputs.subsample import representative_cells
from gridsel.inputs.training import TrainingSet
from gridsel.parameters import shared_parameters
from gridsel.results.kinds import Kind
from gridsel.results.models import NOT_FITTED
from gridsel.results.schema import as_result, predictor_variables
from gridsel.results.status import Status
from gridsel.selection.candidates import Candidates
from gridsel.selection.coverage import coverage
from gridsel.selection.methods import METHODS
from gridsel.selection.selector import Selector
from gridsel.settings import DEFAULT_DIM, NoiseSettings, SelectionSettings
from gridsel.sites import Sites
from gridsel.tiles import CellJob, Maps, Tile, in_memory, run_tasks
from gridsel.verification.discoveries import discoveries
from gridsel.verification.experiments import Experiment, Selected, Yardstick
from gridsel.verification.surrogates import random_phases

# Every set of surrogates is tried at this many cells, which stand for a larger map.
_TRIED_CELLS = 2048
# The test of one predictor needs only an area mean, and so takes fewer.
_TESTED_CELLS = 1024
_YARDSTICK_SETS = 50
# The sets of one task, which is thus short enough for Ctrl-C.
_BATCH = 25
# Once this many sets have fitted as well as a predictor, its p-value is known to about a seventh of itself.
_ENOUGH_AS_GOOD = 50
_ROUND = 100
# The surrogates' closeness is counted in classes of its inverse hyperbolic sine. Far from zero, each is 0.3% wide.
_CLASSES = 4000
_FURTHEST = 6


@shared_parameters
def noise_test(
    predictand: xr.DataArray,
    predictors: Predictors,
    methods: str | Iterable[str] | None = None,
    *,
    surrogates: int = NoiseSettings.surrogates,
    seed: int = NoiseSettings.seed,
    fdr: float = NoiseSettings.fdr,
    min_years: int | None = None,
    alpha: float = SelectionSettings.alpha,
    count_variance: bool = SelectionSettings.count_variance,
    max_predictors: int | None = None,
    always: str | Iterable[str] | None = None,
    apart: Iterable[Iterable[str]] | None = None,
    requires: Mapping[str, Iterable[str]] | None = None,
    leave_out: int = SelectionSettings.leave_out,
    family: str = SelectionSettings.family,
    trials: int | xr.DataArray | None = None,
    errors: str = SelectionSettings.errors,
    dim: str = DEFAULT_DIM,
) -> xr.Dataset:
    """Repeat `select`, screening included, on surrogate predictors that have nothing to do with the predictand.

    Surrogates keep the real predictors' autocorrelation, cross-correlation and linear trends. `Trend()` and the
    predictors in `always` stay real, so warming alone passes no test. The predictand is left whole.

    Parameters
    ----------
    {predictand, predictors, methods}
    surrogates : int, default 1000
        How many sets of surrogates. The p-values of the field and of each predictor cannot be less than
        1 / (surrogates + 1). Those of cells can, as cells pool their surrogates.
    seed : int, default 0
        The seed of their random phases.
    fdr : float, default 0.1
        The false discovery rate that the maps of significance are held to.
    {min_years, alpha, count_variance, max_predictors, always, apart, requires, leave_out, family, trials, errors}
    {dim}

    Returns
    -------
    xarray.Dataset
        `coloured_<method>` is the share of the fitted area where a predictor that does not stay real is selected.
        `chance_<method>(surrogate)` is that share for each surrogate, and `field_p_<method>` compares the two. The
        map `p_<method>` is the chance of a fit as close as the selected model's, and `significant_<method>` its
        verdict. `predictor_p_<method>_<predictor>` is the chance of as close a fit over the whole map if only that
        predictor is replaced.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> nino = gridsel.seasonal(gridsel.open_index(gridsel.SAMPLE / "nino34.csv"), "ASO")
    >>> noise = gridsel.noise_test(sst, {"nino34": nino, "trend": gridsel.Trend()}, "aicc", surrogates=99)
    >>> float(noise.predictor_p_aicc_nino34)
    0.01
    """
    arguments = locals()
    settings = NoiseSettings.among(arguments)
    paired = pair(predictand, predictors, dim)
    selector = Selector.of(Candidates.of(paired, SelectionSettings.among(arguments)), methods)
    phases = random_phases(settings.surrogates + _YARDSTICK_SETS, len(paired.years), settings.seed)
    trends = frozenset(place for place, column in enumerate(paired.columns.values()) if column.is_trend)
    tried_phases, yardstick_phases = np.split(phases, [settings.surrogates])
    experiment = Experiment(selector, TrainingSet.of(paired), tried_phases, yardstick_phases, trends)

    tried = _tried_cells(paired, experiment)
    of_map = _map_test(paired, experiment, tried)
    predictor_ps = _predictor_tests(paired, experiment, tried)
    variables: dict[str, Any] = {}
    for row, method in enumerate(selector.methods):
        variables |= _method_variables(method, of_map, row, settings.fdr)
        names = predictor_variables(f"predictor_p_{method}", paired.names)
        variables.update(zip(names, predictor_ps[:, row], strict=True))
    kept_real = [name for place, name in enumerate(paired.names) if place not in experiment.tested_together]
    record = paired.record(
        Kind.NOISE, selector.candidates.settings, seed=settings.seed, fdr=settings.fdr, kept_real=", ".join(kept_real)
    )
    return as_result(xr.Dataset(variables), record, method={name: METHODS[name].title for name in selector.methods})


class _MapTest(NamedTuple):
    p: xr.DataArray  # (method, *cells)
    coloured_share: np.ndarray  # (method,): of the whole map's fitted area
    tried_shares: np.ndarray  # (trial, method): of the tried cells' area. The real predictors are the first trial


def _method_variables(method: str, of_map: _MapTest, row: int, fdr: float) -> dict[str, Any]:
    p = of_map.p[row]
    shares = of_map.tried_shares[:, row]
    field_p = np.mean(shares >= shares[0] - 1e-12) if np.isfinite(shares[0]) else np.nan
    significant = np.where(np.isnan(p.values), NOT_FITTED, discoveries(p.values, fdr)).astype(np.int8)
    return {
        f"coloured_{method}": of_map.coloured_share[row],
        f"chance_{method}": ("surrogate", shares[1:]),
        f"field_p_{method}": field_p,
        f"p_{method}": p,
        f"significant_{method}": (p.dims, significant),
    }


class _Tried(NamedTuple):
    """Cells that can be fitted. Any leading part of them is spread evenly over the map."""

    tile: Tile
    places: np.ndarray  # in the flattened map
    is_whole_map: bool


def _tried_cells(paired: Paired, experiment: Experiment) -> _Tried:
    import dask

    is_fitted = coverage(paired, experiment.selector.candidates)["status"].values == Status.FITTED
    some = representative_cells(paired, is_fitted.ravel(), _TRIED_CELLS)
    y, columns = dask.compute(some.y, some.columns)
    tile = Tile(y, columns, Sites(some.sites), None)
    cells = experiment.fitted_cells(tile) if len(some.places) else some.places
    return _Tried(tile.at(cells), some.places[cells], is_fitted.sum() <= _TRIED_CELLS)


def _in_batches(work: Callable[[Experiment], Any], experiment: Experiment) -> tuple[Any, ...]:
    """What `work` gives for each batch of the sets of surrogates, in their order."""
    import dask

    batches = np.split(experiment.phases, range(_BATCH, len(experiment.phases), _BATCH))
    return run_tasks([dask.delayed(partial(work, replace(experiment, phases=batch)))() for batch in batches])


class _Counts(NamedTuple):
    """What some sets of surrogates give at the tried cells."""

    coloured_area: np.ndarray  # (set, method)
    as_good: np.ndarray  # (method, cell): how many sets fit as closely as the real predictors
    by_closeness: np.ndarray  # (method, class): how many fits, at any cell, are in each class


def _count(tile: Tile, real: Selected, yardstick: Yardstick, experiment: Experiment) -> _Counts:
    coloured_area = []
    as_good = np.zeros(real.misfit.shape, int)
    misfits = []
    for selected in experiment.surrogates(tile, experiment.tested_together):
        coloured_area.append(experiment.is_coloured(selected) @ tile.sites.area)
        as_good += ~(selected.misfit > real.misfit)
        misfits.append(selected.misfit)
    return _Counts(np.array(coloured_area), as_good, _by_class(yardstick.closeness(np.stack(misfits, axis=1))))


def _classes(closeness: np.ndarray) -> np.ndarray:
    places = (np.arcsinh(closeness) + _FURTHEST) * (_CLASSES / (2 * _FURTHEST))
    return places.clip(0, _CLASSES - 1).astype(int)


def _by_class(closeness: np.ndarray) -> np.ndarray:
    """From (method, ...) to counts (method, class)."""
    return np.array([np.bincount(_classes(values[np.isfinite(values)]), minlength=_CLASSES) for values in closeness])


def _map_test(paired: Paired, experiment: Experiment, tried: _Tried) -> _MapTest:
    methods = len(experiment.selector.methods)
    trials = 1 + len(experiment.phases)
    tried_shares = np.full((trials, methods), np.nan)
    by_closeness = np.zeros((methods, _CLASSES), int)
    as_good = np.zeros((methods, 0), int)
    if len(tried.places):
        tile = tried.tile
        real = experiment.real(tile)
        yardstick = experiment.yardstick(tile)
        batches = _in_batches(partial(_count, tile, real, yardstick), experiment)
        areas = [experiment.is_coloured(real) @ tile.sites.area, *(batch.coloured_area for batch in batches)]
        tried_shares = np.vstack(areas) / tile.sites.area.sum()
        # The real predictors count as one of the trials, here as in every p-value.
        by_closeness = _by_class(yardstick.closeness(real.misfit)) + sum(batch.by_closeness for batch in batches)
        as_good = np.sum([batch.as_good for batch in batches], axis=0)

    as_close = np.cumsum(by_closeness[:, ::-1], axis=1)[:, ::-1].clip(1)
    cost = experiment.selector.cost + _YARDSTICK_SETS / 2
    outputs: dict[str, type] = {"p": float, "is_coloured": bool}
    fill = partial(_test_cells, experiment, not tried.is_whole_map)
    job = CellJob(fill, outputs, cost, experiment.selector.width, {"method": methods}, needs_sites=True)
    maps = in_memory(paired.map_cells(job, as_close / as_close[:, :1]))
    p = maps["p"].values.reshape(methods, -1)
    is_coloured = maps["is_coloured"].values.reshape(methods, -1)
    if tried.is_whole_map:
        # A cell's own surrogates give an exact p-value, so the pooled one serves only below their floor.
        own_p = (1 + as_good) / trials
        best_p = np.where(as_good == 0, np.fmin(own_p, p[:, tried.places]), own_p)
        p[:, tried.places] = np.where(is_coloured[:, tried.places], best_p, p[:, tried.places])

    area = Sites.of(paired.predictand[0]).area
    with np.errstate(invalid="ignore"):
        coloured_share = (is_coloured @ area) / (np.isfinite(p) @ area)
    return _MapTest(maps["p"].copy(data=p.reshape(maps["p"].shape)), coloured_share, tried_shares)


def _test_cells(experiment: Experiment, must_give_p: bool, tile: Tile, out: Maps) -> None:
    """The p-values by the pooled surrogates, which the tile's context gives as (method, class)."""
    out["p"][:] = np.nan
    out["is_coloured"][:] = False
    cells = experiment.fitted_cells(tile)
    if not len(cells):
        return
    real = experiment.real(tile.at(cells))
    is_coloured = experiment.is_coloured(real)
    out["is_coloured"][:, cells] = is_coloured
    # Where no tested predictor is selected, there is nothing that could be significant.
    out["p"][:, cells] = np.where(real.masks == NOT_FITTED, np.nan, 1)

    needs_p = is_coloured.any(axis=0)
    if not needs_p.any():
        return
    cells = cells[needs_p]
    misfit = real.misfit[:, needs_p]
    closeness = experiment.yardstick(tile.at(cells)).closeness(misfit)
    p = np.take_along_axis(tile.context, _classes(np.nan_to_num(closeness)), axis=1)
    is_unmeasured = np.isnan(closeness) & is_coloured[:, needs_p]
    p[is_unmeasured] = np.nan
    lacking = np.flatnonzero(is_unmeasured.any(axis=0))
    if must_give_p and len(lacking):
        trials = experiment.surrogates(tile.at(cells[lacking]), experiment.tested_together)
        as_good = sum(~(selected.misfit > misfit[:, lacking]) for selected in trials)
        p[:, lacking] = (1 + as_good) / (1 + len(experiment.phases))
    out["p"][:, cells] = np.where(is_coloured[:, needs_p], p, out["p"][:, cells])


def _predictor_tests(paired: Paired, experiment: Experiment, tried: _Tried) -> np.ndarray:
    """The p-values (predictor, method). Predictors that are learnt from one source are tested as one."""
    p = np.full((len(paired.names), len(experiment.selector.methods)), np.nan)
    if not len(tried.places):
        return p
    tile = tried.tile.at(slice(_TESTED_CELLS))
    real = experiment.real(tile)
    first = 0
    while first < len(p):
        count = paired.learners[first].count if first in paired.learners else 1
        compare = partial(_fit_as_well, tile, real, frozenset(range(first, first + count)))
        p[first : first + count] = _sequential_p(compare, experiment)
        first += count
    return p


def _fit_as_well(tile: Tile, real: Selected, tested: frozenset[int], experiment: Experiment) -> np.ndarray:
    """Whether each set of surrogates fits the cells as closely as the real predictors do, as (set, method)."""
    excess = [area_mean(trial.misfit - real.misfit, tile.sites.area) for trial in experiment.surrogates(tile, tested)]
    # A surrogate that fits the same, but for rounding, is as good.
    return ~(np.array(excess) > 1e-9)


def _sequential_p(compare: Callable[[Experiment], np.ndarray], experiment: Experiment) -> np.ndarray:
    """Besag and Clifford's p-value for each method, which stops early where a predictor is far from significant."""
    as_good = np.zeros((0, len(experiment.selector.methods)), bool)
    for phases in np.split(experiment.phases, range(_ROUND, len(experiment.phases), _ROUND)):
        as_good = np.vstack([as_good, *_in_batches(compare, replace(experiment, phases=phases))])
        if (as_good.sum(axis=0) >= _ENOUGH_AS_GOOD).all():
            break
    so_far = np.cumsum(as_good, axis=0)
    sets_needed = 1 + np.argmax(so_far >= _ENOUGH_AS_GOOD, axis=0)
    return np.where(so_far[-1] >= _ENOUGH_AS_GOOD, _ENOUGH_AS_GOOD / sets_needed, (1 + so_far[-1]) / (1 + len(as_good)))
