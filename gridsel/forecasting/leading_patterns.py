"""The patterns of a predictor's fields that matter to the predictand, as maps to look at."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.forecasting.field_modes import likeness
from gridsel.inputs.columns import Predictors
from gridsel.inputs.pairing import Paired, pair
from gridsel.inputs.subsample import representative_cells
from gridsel.inputs.training import TrainingSet
from gridsel.inputs.whole_fields import standardised
from gridsel.parameters import shared_parameters
from gridsel.results.kinds import Kind
from gridsel.results.models import identifiers
from gridsel.results.schema import as_result, on_own_grid
from gridsel.settings import DEFAULT_DIM, SelectionSettings
from gridsel.sites import Sites


class _Mode(NamedTuple):
    name: str
    field: xr.DataArray  # (year, *its own cells)
    series: np.ndarray  # in the training years


@shared_parameters
def patterns(predictand: xr.DataArray, predictors: Predictors, *, dim: str = DEFAULT_DIM) -> xr.Dataset:
    """Maps of the patterns behind each system, `Pattern` and EOF, and of how the predictand goes with them.

    For a system or a `Pattern`, the pattern is the blend of its leading modes that covaries most with the predictand.
    It is found from all years, so the maps describe the record and say nothing of skill.

    Parameters
    ----------
    {predictand, predictors, dim}

    Returns
    -------
    xarray.Dataset
        For each of those, `pattern_<name>` is the field's correlation with the pattern's series, on the field's own
        grid, whose dimensions and coordinates end in `_<name>`. `response_<name>` is the predictand's correlation with
        that series.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> maps = gridsel.patterns(sst, {"sst": gridsel.EOFs(sst, modes=2)})
    >>> list(maps), maps.pattern_sst_1.dims
    (['pattern_sst_1', 'response_sst_1', 'pattern_sst_2', 'response_sst_2'], ('lat_sst_1', 'lon_sst_1'))
    """
    paired = pair(predictand, predictors, dim)
    training = TrainingSet.of(paired)
    modes = list(_modes(paired, training))
    if not modes:
        raise GridselError("patterns needs a MultiModel, a Pattern or EOFs among the predictors.")
    names = [mode.name for mode in modes]
    observed = paired.predictand[training.rows]
    variables = {}
    for word, mode in zip(identifiers(names), modes, strict=True):
        series = xr.DataArray(mode.series, dims=[paired.dim])
        with np.errstate(all="ignore"):
            variables[f"pattern_{word}"] = on_own_grid(xr.corr(mode.field[training.rows], series, paired.dim), word)
            variables[f"response_{word}"] = xr.corr(observed, series, paired.dim)
    record = paired.record(Kind.PATTERNS, SelectionSettings(), patterns=tuple(names))
    return as_result(xr.Dataset(variables), record, pattern=dict(zip(identifiers(names), names, strict=True)))


def _modes(paired: Paired, training: TrainingSet) -> Iterator[_Mode]:
    for place, column in enumerate(paired.columns.values()):
        if place in training.fields:
            yield from _covarying_modes(paired, training, place)
        elif column.fields and column.learner:
            (field,) = column.fields.values()
            components = training.learners[place].values[training.rows]
            for name, series in zip(paired.names[place:], components.T, strict=False):
                yield _Mode(name, field, series)


def _covarying_modes(paired: Paired, training: TrainingSet, place: int) -> Iterator[_Mode]:
    some = representative_cells(paired)
    years = len(training.rows)
    standard = np.nan_to_num(standardised(np.asarray(some.y, float)[training.rows], years))
    weighted = standard * Sites(some.sites).area
    for field in training.fields[place].fields():
        (of_field,) = likeness([field], years)
        # With K = F F' for the field's weighted modes F, the series F v that covaries most with the predictand Z has v
        # as the leading singular vector of F'Z. It is K Z w, where w is the leading eigenvector of Z'K Z. Both come
        # from the leading eigenvector of K Z Z', which is only a matrix of years.
        strengths, vectors = np.linalg.eig(of_field @ weighted @ standard.T)
        series = vectors[:, np.argmax(strengths.real)].real
        # Its sign is arbitrary. This one goes with a rise of the predictand's mean.
        if series @ weighted.sum(axis=1) < 0:
            series = -series
        yield _Mode(field.name, paired.columns[paired.names[place]].fields[field.name], series)
