"""The test between nested families of counts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from gridsel.errors import GridselError
from gridsel.inputs.folds import Design
from gridsel.inputs.pairing import Predictors, pair
from gridsel.results.models import result_attrs
from gridsel.results.status import Status
from gridsel.selection.likelihood import fullest
from gridsel.selection.selector import Selector
from gridsel.tiles import CellJob, Output, map_cells


def family_test(
    predictand: xr.DataArray, predictors: Predictors, family: str = "negbin", *, dim: str = "year", **selection: Any
) -> xr.Dataset:
    """Test the Poisson within "negbin", or the binomial within "betabinomial", with all predictors in the model.

    No dispersion lies on the parameter's boundary, so the statistic is zero half of the time, and otherwise
    chi-square with one degree of freedom. Returns `family_statistic`, `family_p` and `family_dispersion`.
    """
    paired = pair(predictand, predictors, dim)
    selector = Selector.of(paired, ["aic"], family=family, **selection)
    if not selector.family.nested:
        raise GridselError(f"No family is nested in {selector.family.name}. Name negbin or betabinomial.")
    meanings = {"statistic": "Likelihood ratio", "p": "p-value", "dispersion": "Dispersion"}
    title = f"of {selector.family.name} against {selector.family.nested}"
    outputs = {
        f"family_{key}": Output(float, attrs={"long_name": f"{words} {title}", "units": "1"})
        for key, words in meanings.items()
    }
    job = CellJob(partial(_test_cells, selector, Design.of(paired)), outputs, 50)
    return map_cells(job, paired).assign_attrs(result_attrs(paired))


def _test_cells(
    selector: Selector, design: Design, y: np.ndarray, columns: Sequence[np.ndarray]
) -> dict[str, np.ndarray]:
    sample, family = design.sample(selector, y, columns), selector.family
    masks = np.full(y.shape[1], -1)
    for group in sample.groups(selector.status(sample) == Status.FITTED):
        masks[group.cells] = fullest(sample, group, selector.subsets)
    wide, narrow = (own.fit(sample, masks) for own in (family, replace(family, name=str(family.nested))))
    statistic = np.where(wide.dispersion == 0, 0, 2 * (wide.loglik - narrow.loglik).clip(0))
    p = np.where(statistic == 0, 1, special.chdtrc(1, statistic) / 2)
    return {"family_statistic": statistic, "family_p": p, "family_dispersion": wide.dispersion}
