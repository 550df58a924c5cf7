"""The test between nested families of counts."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr
from scipy import special

from gridsel.errors import GridselError
from gridsel.inputs.columns import Predictors
from gridsel.inputs.pairing import pair
from gridsel.inputs.training import TrainingSet
from gridsel.parameters import shared_parameters
from gridsel.results.kinds import Kind
from gridsel.results.models import NOT_FITTED
from gridsel.results.schema import Schema
from gridsel.results.status import Status
from gridsel.selection.candidates import Candidates
from gridsel.selection.families import NESTED_FAMILIES
from gridsel.selection.likelihood import fullest_models
from gridsel.settings import DEFAULT_DIM, SelectionSettings
from gridsel.tiles import CellJob, Maps, Tile


@shared_parameters
def family_test(
    predictand: xr.DataArray,
    predictors: Predictors,
    family: str = "negbin",
    *,
    min_years: int | None = None,
    alpha: float = SelectionSettings.alpha,
    count_variance: bool = SelectionSettings.count_variance,
    max_predictors: int | None = None,
    always: str | Iterable[str] | None = None,
    apart: Iterable[Iterable[str]] | None = None,
    requires: Mapping[str, Iterable[str]] | None = None,
    leave_out: int = SelectionSettings.leave_out,
    trials: int | xr.DataArray | None = None,
    errors: str = SelectionSettings.errors,
    dim: str = DEFAULT_DIM,
) -> xr.Dataset:
    """Test whether counts vary more than the Poisson or the binomial distribution allows.

    All predictors are in the model, so the settings that only steer selection have no effect. They are accepted so
    that one set of keywords serves every function.

    Parameters
    ----------
    {predictand, predictors}
    family : {"negbin", "betabinomial"}, default "negbin"
        The first is tested against the Poisson, and the second against the binomial.
    {min_years, alpha, count_variance, max_predictors, always, apart, requires, leave_out, trials, errors, dim}

    Returns
    -------
    xarray.Dataset
        Maps of the likelihood ratio `family_statistic`, its `family_p`, and the fitted `family_dispersion`.

    Notes
    -----
    A dispersion of zero lies on the parameter's boundary. So without any, the statistic is zero half of the time, and
    otherwise chi-square with one degree of freedom.

    Examples
    --------
    >>> import numpy as np
    >>> import xarray as xr
    >>> import gridsel
    >>> days = xr.DataArray(np.tile([2, 30, 5, 21], 10), {"year": np.arange(1981, 2021)})
    >>> bool(gridsel.family_test(days, {"trend": gridsel.Trend()}).family_p < 0.01)
    True
    """
    settings = SelectionSettings.among(locals())
    paired = pair(predictand, predictors, dim)
    candidates = Candidates.of(paired, settings)
    family = candidates.family.name
    if family not in NESTED_FAMILIES:
        raise GridselError(f"No family is nested in {family}. Name negbin or betabinomial.")
    record = paired.record(Kind.FAMILY_TEST, candidates.settings)
    schema = Schema.of(record, families=f"{family} against {NESTED_FAMILIES[family]}")
    dtypes = schema.dtypes(["family_statistic", "family_p", "family_dispersion"])
    job = CellJob(partial(TrainingSet.of(paired).fill, partial(_test_cells, candidates)), dtypes, cost=50)
    return record.attach(schema.describe(paired.map_cells(job)))


def _test_cells(candidates: Candidates, training: TrainingSet, tile: Tile, out: Maps) -> None:
    sample = training.sample(tile)
    masks = np.full(sample.cell_count, NOT_FITTED)
    for cells in sample.split(candidates.status(sample) == Status.FITTED):
        masks[cells] = fullest_models(sample, sample.group(cells), candidates.subsets.of_sample(sample))
    family = candidates.family
    dispersed = family.fit(sample, masks)
    nested = replace(family, name=NESTED_FAMILIES[family.name]).fit(sample, masks)
    statistic = np.where(dispersed.dispersion == 0, 0, 2 * (dispersed.loglik - nested.loglik).clip(0))
    out["family_statistic"][:] = statistic
    out["family_p"][:] = np.where(statistic == 0, 1, special.chdtrc(1, statistic) / 2)
    out["family_dispersion"][:] = dispersed.dispersion
