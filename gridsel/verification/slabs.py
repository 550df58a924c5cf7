"""Hindcasts that are scored as they are made, a slab of the map at a time, so that they are never held whole."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil, prod
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gridsel.forecasting.hindcasts import Hindcaster, HindcastPlan
from gridsel.inputs.subsample import at_cells
from gridsel.results.record import Record
from gridsel.sites import Sites
from gridsel.tiles import CellJob, Maps, fill_maps, run_tasks
from gridsel.verification.cell_scores import CellScores, Scoring, first_scored_row
from gridsel.verification.measures import Trial
from gridsel.verification.references import Forecasts, another_hindcast, flat, reference_hindcaster
from gridsel.verification.scores import scored_in_memory

# A hindcast of up to this many years times cells is made whole, which spares making the intervals' cells twice.
_HELD_VALUES = 1_000_000
_SLAB_VALUES = 350_000

# Of the axes of the cells.
Slab = tuple[slice, ...]
# Takes a slab, and its variables (year, *cells). It may be called from any thread or worker.
Keep = Callable[[Slab, Maps], None]


class Against(NamedTuple):
    """One comparison that is wanted."""

    reference: str | HindcastPlan  # another plan must be of the same observations and period
    is_brief: bool = False
    resamples: int = Scoring.resamples


@dataclass
class Watch:
    """Some places of the flattened map, at which the means of the latest hindcast are kept."""

    cells: np.ndarray
    means: xr.DataArray | None = None  # (year, cell)
    record: Record | None = None  # that hindcast's


def scores_of_plan(
    plan: HindcastPlan,
    comparisons: Sequence[Against],
    keeper: Callable[[xr.Dataset], Keep] | None = None,
    watch: Watch | None = None,
) -> list[xr.Dataset]:
    """What `score` gives for the plan's hindcast, for each comparison.

    To keep the hindcast too, give a `keeper`. It is called once, with the hindcast's labels and lazy values that it
    must not read, and gives the function that then gets the values.
    """
    hindcaster = plan.hindcaster
    keep = keeper(plan.described(_outline(hindcaster))) if keeper else None
    is_held = plan.paired.predictand.size <= _HELD_VALUES or plan.paired.predictand.ndim == 1
    past = plan.run().compute() if is_held else plan.described(_observations(hindcaster))
    first_row = first_scored_row(past["observed"], plan.record)
    scorings = []
    references = []
    for against in comparisons:
        if isinstance(against.reference, HindcastPlan):
            name = another_hindcast(against.reference.record.method)
            reference: Hindcaster | None = against.reference.hindcaster
        else:
            name, reference = reference_hindcaster(past, plan.record, against.reference)
        scorings.append(Scoring(plan.record, name, against.resamples, first_row=first_row, is_brief=against.is_brief))
        references.append(reference)
    if watch:
        watch.record = plan.record
    if not is_held:
        return _by_slabs(hindcaster, references, scorings, past["observed"], keep, watch)

    if watch:
        years = {"year": plan.paired.years[plan.paired.period]}
        watch.means = xr.DataArray(flat(past["mean"])[:, watch.cells], years, ("year", "cell"))
    if keep:
        keep((), {name: past[name].values for name in hindcaster.job().dtypes})
    skills = []
    for reference, scoring in zip(references, scorings, strict=True):
        skills.append(scored_in_memory(past, Forecasts.of(reference.run().compute()) if reference else None, scoring))
    return skills


def _outline(hindcaster: Hindcaster) -> xr.Dataset:
    import dask.array

    predictand = hindcaster.paired.predictand
    variables = {}
    for name, dtype in hindcaster.job().dtypes.items():
        variables[name] = predictand.dims, dask.array.empty(predictand.shape, dtype=dtype, chunks=-1)
    return hindcaster.over_period(xr.Dataset(variables, predictand.coords))


def _observations(hindcaster: Hindcaster) -> xr.Dataset:
    """The hindcast's variable `observed`, which needs no fit."""
    predictand = hindcaster.paired.predictand
    observed = predictand.variable.astype(float, copy=False)
    for column in hindcaster.paired.columns.values():
        has_value = np.isfinite(column.values)
        if not column.is_shared or not has_value.all():
            observed = observed.where(has_value)
    return hindcaster.over_period(xr.Dataset({"observed": observed}, predictand.coords))


class _Maker(NamedTuple):
    """All that makes a hindcast at any cells, but for those cells' own values."""

    job: CellJob
    context: Any
    period: slice

    def maps(self, arrays: list[np.ndarray], sites: np.ndarray) -> Maps:
        """From the predictand and then each predictor."""
        maps = fill_maps(self.job, arrays[0], arrays[1:], sites, self.context)
        return {name: values[self.period] for name, values in maps.items()}


class _Work(NamedTuple):
    """What is the same for every slab."""

    maker: _Maker
    reference_makers: list[_Maker | None]
    scorings: list[Scoring]
    keep: Keep | None


def _by_slabs(
    hindcaster: Hindcaster,
    references: list[Hindcaster | None],
    scorings: list[Scoring],
    observed: xr.DataArray,
    keep: Keep | None,
    watch: Watch | None,
) -> list[xr.Dataset]:
    import dask

    def maker_of(one: Hindcaster) -> _Maker:
        # Computed now, or else dask would hold every slab of a lazy predictand until the map had been learnt from.
        (context,) = dask.compute(one.context(), traverse=False)
        return _Maker(one.job(), context, one.paired.period)

    work = _Work(maker_of(hindcaster), [maker_of(one) if one else None for one in references], scorings, keep)
    shared_work = dask.delayed(partial(_identity, work))()
    sites = Sites.table_of(observed[0])

    def arrays_at(take: Callable[[Any], Any], one: Hindcaster | None) -> list[Any]:
        arrays = [one.paired.predictand.data, *one.paired.arrays] if one else []
        return [values if values.ndim == 1 else take(values) for values in arrays]

    slabs = slabs_of(observed.shape)
    tasks = []
    for slab in slabs:
        take = partial(_in_slab, slab)
        of_references = [arrays_at(take, one) for one in references]
        tasks.append(
            dask.delayed(_score_slab)(shared_work, slab, arrays_at(take, hindcaster), of_references, take(sites))
        )
    by_slab = run_tasks(tasks)
    if watch:
        watch.means = hindcaster.means_at(watch.cells, work.maker.context)

    def trial_at(place: int, cells: np.ndarray) -> Trial:
        take = partial(at_cells, cells=cells)
        arrays, of_reference = dask.compute(arrays_at(take, hindcaster), arrays_at(take, references[place]))
        past = work.maker.maps(arrays, take(sites))
        return _trial(past, work.reference_makers[place], of_reference, take(sites))

    skills = []
    for place, scoring in enumerate(scorings):
        scores = _joined([of_slab[place] for of_slab in by_slab], slabs, observed.shape[1:])
        skills.append(scoring.result(scores, observed, partial(trial_at, place)))
    return skills


def slabs_of(shape: tuple[int, ...]) -> list[Slab]:
    """The slabs of an array (year, *cells). They are cut along the first axis of the cells that is long enough."""
    count = ceil(prod(shape) / _SLAB_VALUES)
    lengths = shape[1:]
    axis = next((axis for axis, length in enumerate(lengths) if 2 * length >= count), int(np.argmax(lengths)))
    step = max(1, lengths[axis] // count)
    return [(*[slice(None)] * axis, slice(first, first + step)) for first in range(0, lengths[axis], step)]


def _identity(work: _Work) -> _Work:
    return work


def _in_slab(slab: Slab, values: Any) -> Any:
    return values[:, *slab]


def _trial(past: Maps, reference: _Maker | None, arrays: list[np.ndarray], sites: np.ndarray) -> Trial:
    return Trial.of(past, Forecasts.of(reference.maps(arrays, sites)) if reference else None)


def _score_slab(
    work: _Work, slab: Slab, arrays: list[np.ndarray], of_references: list[list[np.ndarray]], sites: np.ndarray
) -> list[CellScores]:
    past = work.maker.maps(arrays, sites)
    if work.keep:
        work.keep(slab, past)
    area = Sites(sites).area.ravel()
    scores = []
    for scoring, reference, of_reference in zip(work.scorings, work.reference_makers, of_references, strict=True):
        scores.append(scoring.of_cells(_trial(past, reference, of_reference, sites), flat(past["model"]), area))
    return scores


def _joined(parts: list[CellScores], slabs: list[Slab], shape: tuple[int, ...]) -> CellScores:
    """The parts give up their maps, one name at a time, so that no more than one is held twice."""
    maps = {}
    for name, dtype in [(name, values.dtype) for name, values in parts[0].maps.items()]:
        whole = np.empty(shape, dtype)
        for part, slab in zip(parts, slabs, strict=True):
            whole[slab] = part.maps.pop(name).reshape(whole[slab].shape)
        maps[name] = whole.ravel()
    return CellScores(maps, sum(part.tallies for part in parts))
