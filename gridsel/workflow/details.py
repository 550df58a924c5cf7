"""What the report and `explain` show of single cells, beyond what the maps hold."""

from dataclasses import replace

import numpy as np
import xarray as xr

from gridsel.inputs.pairing import checked_predictand, pair
from gridsel.inputs.subsample import at_cells
from gridsel.results.kinds import Kind
from gridsel.results.schema import as_result
from gridsel.results.thinning import MOST_CELLS, Thinned, thinned
from gridsel.selection.candidates import Candidates
from gridsel.selection.leaders import leading_models
from gridsel.selection.methods import CRITERIA, MAX_ENUMERATED
from gridsel.settings import DEFAULT_CRITERION, DEFAULT_DIM, SelectionSettings
from gridsel.verification.slabs import Watch
from gridsel.workflow.inputs import Inputs, selection_keywords
from gridsel.workflow.schema import Config

# With many models, fewer cells are kept, so that listing the best takes no more than about this many fits.
_MOST_FITS = 5e7
_FEWEST_CELLS = 750


def ranking_criterion(config: Config) -> str:
    return config.selection.lead if config.selection.lead in CRITERIA else DEFAULT_CRITERION


def cells_to_keep(config: Config, inputs: Inputs, status: np.ndarray) -> Thinned:
    models = len(Candidates.of(pair(*inputs), SelectionSettings.among(selection_keywords(config))).subsets)
    most = MOST_CELLS / len(config.seasons)
    if models <= MAX_ENUMERATED:
        most = min(most, _MOST_FITS / models)
    return thinned(status, max(int(most), _FEWEST_CELLS))


def cell_details(
    config: Config, inputs: Inputs, watch: Watch, curves: xr.Dataset | None, stride: int = 1
) -> xr.Dataset:
    """At the watched cells. The result's `method` is that of its hindcasts, and `lead_method` ranks its models."""
    paired = pair(*inputs)
    candidates = Candidates.of(paired, SelectionSettings.among(selection_keywords(config)))
    predictand, years = checked_predictand(inputs.predictand, DEFAULT_DIM)
    observed = np.asarray(at_cells(predictand.data, watch.cells), float)
    place = "cell", watch.cells, {"long_name": "Place of the cell in the flattened map"}
    details = xr.Dataset(
        {"observed": (("year", "cell"), observed), "stride": np.int32(stride)}, {"year": years, "place": place}
    )
    if watch.means is not None:
        details["hindcast"] = watch.means.reindex(year=years)
    rank = ranking_criterion(config)
    if len(candidates.subsets) <= MAX_ENUMERATED:
        details = details.merge(leading_models(paired, candidates, rank, watch.cells))
    if curves is not None:
        details = details.merge(curves)
    record = watch.record or paired.record(Kind.CELLS, candidates.settings)
    return as_result(details, replace(record, kind=Kind.CELLS, lead_method=rank))
