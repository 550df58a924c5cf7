"""The patterns of a predictor's fields that matter to the predictand, as maps to look at."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.forecasting.field_modes import likeness
from gridsel.forecasting.methods.pooled.terms import FIELDS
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
    partner: np.ndarray  # the series that the predictand's own map is made from
    link: float  # the correlation of those two, in years that played no part in finding them


@shared_parameters
def patterns(predictand: xr.DataArray, predictors: Predictors, *, dim: str = DEFAULT_DIM) -> xr.Dataset:
    """Maps of the patterns behind each system, `Pattern` and EOF, and of how the predictand goes with them.

    For a system or a `Pattern`, the pattern is the blend of its leading modes that best predicts the predictand.
    Some blend always seems to, so both maps are multiplied by the correlation that it keeps in years left out.
    A field that predicts nothing therefore has faint maps, or blank ones.

    Parameters
    ----------
    {predictand, predictors, dim}

    Returns
    -------
    xarray.Dataset
        For each of those, `pattern_<name>` is the field's correlation with the pattern's series, on the field's own
        grid, whose dimensions and coordinates end in `_<name>`. `response_<name>` is the predictand's correlation with
        its own matching series or, for an EOF, with that EOF's.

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
        with np.errstate(all="ignore"):
            of_field = xr.corr(mode.field[training.rows], xr.DataArray(mode.series, dims=[paired.dim]), paired.dim)
            of_predictand = xr.corr(observed, xr.DataArray(mode.partner, dims=[paired.dim]), paired.dim)
        variables[f"pattern_{word}"] = on_own_grid(mode.link * of_field, word)
        variables[f"response_{word}"] = mode.link * of_predictand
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
                yield _Mode(name, field, series, series, link=1)


def _covarying_modes(paired: Paired, training: TrainingSet, place: int) -> Iterator[_Mode]:
    some = representative_cells(paired)
    years = len(training.rows)
    standard = np.nan_to_num(standardised(np.asarray(some.y, float)[training.rows], years))
    weighted = standard * Sites(some.sites).area
    of_predictand = weighted @ standard.T
    for field in training.fields[place].fields():
        (of_field,) = likeness([field], years)
        series, partner = _covarying_series(of_field, of_predictand)
        # Their sign is arbitrary. This one goes with a rise of the predictand's mean.
        sign = -1 if series @ weighted.sum(axis=1) < 0 else 1
        whole_field = paired.columns[paired.names[place]].fields[field.name]
        yield _Mode(field.name, whole_field, sign * series, sign * partner, _link(of_field, of_predictand))


def _covarying_series(of_field: np.ndarray, of_predictand: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two series of maximum covariance analysis, from each side's products (year, year), F F' and Z Z'."""
    strengths, vectors = np.linalg.eig(of_field @ _weighed(of_field, of_predictand))
    series = vectors[:, np.argmax(strengths.real)].real
    return series, of_predictand @ series


def _weighed(of_field: np.ndarray, values: np.ndarray) -> np.ndarray:
    """C⁻¹ times the values, as in `pooled`. Otherwise a large mode that predicts nothing hides one that does."""
    return np.linalg.solve(np.eye(len(of_field)) + FIELDS.typical * of_field, values)


def _link(of_field: np.ndarray, of_predictand: np.ndarray) -> float:
    """Each year is projected on the patterns that the other years give. A negative correlation is none."""
    years = len(of_field)
    pairs = np.empty((years, 2))
    for year in range(years):
        others = np.arange(years) != year
        centring = np.eye(years) - others / others.sum()
        field, predictand = (centring @ products @ centring.T for products in (of_field, of_predictand))
        known = np.ix_(others, others)
        series, partner = _covarying_series(field[known], predictand[known])
        pairs[year] = field[year, others] @ _weighed(field[known], partner), predictand[year, others] @ series
    with np.errstate(invalid="ignore"):
        correlation = np.sum(pairs.prod(axis=1)) / np.linalg.norm(pairs, axis=0).prod()
    return float(np.fmax(correlation, 0))
