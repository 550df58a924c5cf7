"""The first rows of `table`, at many cells at once."""

from functools import partial

import numpy as np
import xarray as xr

from gridsel.inputs.pairing import Paired
from gridsel.inputs.subsample import maps_at
from gridsel.inputs.training import TrainingSet
from gridsel.results.models import NOT_FITTED
from gridsel.results.status import Status
from gridsel.selection.candidates import Candidates
from gridsel.selection.likelihood import AkaikeWeights, Likelihoods, best_first
from gridsel.tiles import CellJob, Maps, Tile

_ROWS = 5


def leading_models(paired: Paired, candidates: Candidates, rank: str, cells: np.ndarray) -> xr.Dataset:
    """`model`, `delta` and `weight` (rank, cell) by the criterion `rank`, at some places of the flattened map."""
    rows = min(_ROWS, len(candidates.subsets))
    fill = partial(TrainingSet.of(paired).fill, partial(_fill, candidates, rank))
    job = CellJob(
        fill, {"model": np.int32, "delta": float, "weight": float}, 1, len(candidates.subsets), {"rank": rows}
    )
    return xr.Dataset({name: (("rank", "cell"), values) for name, values in maps_at(paired, job, None, cells).items()})


def _fill(candidates: Candidates, rank: str, training: TrainingSet, tile: Tile, out: Maps) -> None:
    out["model"][:] = NOT_FITTED
    out["delta"][:] = np.nan
    out["weight"][:] = np.nan
    sample = training.sample(tile)
    for cells in sample.split(candidates.status(sample) == Status.FITTED):
        likelihoods = Likelihoods(candidates, sample, sample.group(cells))
        delta, weight = AkaikeWeights.of(likelihoods.criterion(rank))
        best = best_first(delta, likelihoods.subsets, len(out["model"]))
        masks = sample.predictor_masks(likelihoods.subsets.masks[best])
        out["delta"][:, cells] = np.take_along_axis(delta, best, axis=0)
        out["weight"][:, cells] = np.take_along_axis(weight, best, axis=0)
        out["model"][:, cells] = np.where(np.isnan(out["delta"][:, cells]), NOT_FITTED, masks)
