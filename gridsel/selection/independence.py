"""Whether a map's years are as independent as its selection took them to be, and what follows if they are not."""

from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr

from gridsel.inputs.pairing import Paired
from gridsel.inputs.subsample import maps_at, representative_cells
from gridsel.inputs.training import TrainingSet
from gridsel.results.models import NOT_FITTED
from gridsel.results.record import Record
from gridsel.results.status import Status
from gridsel.selection.candidates import Candidates
from gridsel.selection.families import GAUSSIAN
from gridsel.selection.fitted import fitted_series, lag_one_correlation
from gridsel.selection.methods import AR1_METHODS, MAX_ENUMERATED
from gridsel.selection.selector import Selector
from gridsel.settings import DEFAULT_CRITERION
from gridsel.tiles import CellJob, Maps, Tile

# Chance gives 5% of cells a significant autocorrelation. From this share on, it is widespread.
WIDESPREAD = 0.15
_NORMAL_QUANTILE = 1.96
# A larger map is judged by this many cells. With many models, fewer are selected again, in about so many fits.
_MOST_CELLS = 4096
_MOST_FITS = 2**21
_FEWEST_CELLS = 128


def with_autocorrelation(maps: xr.Dataset, paired: Paired, candidates: Candidates) -> xr.Dataset:
    """The result of `select` with its record completed, from the models of the method whose coefficients it holds."""
    record = Record.of(maps)
    masks = maps[f"model_{record.lead_method}"].values.ravel()
    cells = representative_cells(paired, masks != NOT_FITTED, _MOST_CELLS).places
    if not len(cells):
        return maps
    training = TrainingSet.of(paired)
    measure = partial(_measure, Selector.of(candidates, record.lead_method))
    job = CellJob(partial(training.fill, measure), {"correlation": float, "is_significant": bool}, cost=1)
    measured = maps_at(paired, job, None, cells)
    correlations = measured["correlation"][np.isfinite(measured["correlation"])]
    if not len(correlations):
        return maps
    share = float(measured["is_significant"].sum() / len(correlations))
    record = replace(record, autocorrelation=float(np.median(correlations)), autocorrelated_share=share)

    model_count = len(candidates.subsets)
    if share >= WIDESPREAD and candidates.family is GAUSSIAN and model_count <= MAX_ENUMERATED:
        method = record.lead_method if record.lead_method in AR1_METHODS else DEFAULT_CRITERION
        with_ar1 = Candidates.of(paired, replace(candidates.settings, errors="ar1"))
        compare = partial(_compare, [Selector.of(candidates, method), Selector.of(with_ar1, method)])
        job = CellJob(partial(training.fill, compare), {"is_changed": bool}, cost=1, width=model_count)
        is_changed = maps_at(paired, job, None, cells[: max(_MOST_FITS // model_count, _FEWEST_CELLS)])["is_changed"]
        record = replace(record, ar1_method=method, ar1_changed_share=float(is_changed.mean()))
    return record.attach(maps)


def _measure(selector: Selector, training: TrainingSet, tile: Tile, out: Maps) -> None:
    sample = training.sample(tile)
    selected = selector.choose(sample, training.period)
    (masks,) = selected.masks.values()
    masks = np.where(selected.status == Status.FITTED, masks, NOT_FITTED)
    residuals = fitted_series(selector.candidates.family, sample, masks).residuals
    correlation = lag_one_correlation(residuals, sample.years)
    out["correlation"][:] = correlation
    # For independent years, it is about normal with the mean -1 / n and the variance 1 / n.
    n = np.maximum(sample.moments.n, 1)
    out["is_significant"][:] = np.abs(correlation + 1 / n) > _NORMAL_QUANTILE / np.sqrt(n)


def _compare(selectors: list[Selector], training: TrainingSet, tile: Tile, out: Maps) -> None:
    sample = training.sample(tile)
    without, with_ar1 = (selector.choose(sample, training.period).masks[selector.methods[0]] for selector in selectors)
    out["is_changed"][:] = without != with_ar1
