"""The table of models that were fitted elsewhere."""

from collections.abc import Mapping
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from gridsel.errors import GridselError
from gridsel.selection.foreign_fits import ForeignFit
from gridsel.selection.likelihood import AkaikeWeights
from gridsel.selection.methods import CRITERIA, METHODS, method_names
from gridsel.settings import DEFAULT_CRITERION

_CRITERIA = tuple(name for name in CRITERIA if not METHODS[name].quasi)
# Among more fits than this, the pairs are too many to check whether one holds the other.
_MOST_CHECKED = 64


def rank(fits: Mapping[str, Any], rank: str = DEFAULT_CRITERION) -> pd.DataFrame:
    """One row for each of some fits that were made elsewhere, best first, as MuMIn's `model.sel` gives it.

    Parameters are counted as in R, with every variance. So a linear model's AIC is 2 more than statsmodels reports.

    Parameters
    ----------
    fits : mapping
        The fits, by name. Each is a result of statsmodels, or `(loglik, df, n)`: its maximised log-likelihood with all
        constants, its count of parameters, and its count of observations. A dict with those three keys serves too.
    rank : {"aic", "aicc", "bic"}, default "aicc"
        The criterion behind the order, `delta`, `weight` and `evidence_ratio`.

    Returns
    -------
    pandas.DataFrame
        `model` (the name), `df`, `loglik`, `aic`, `aicc`, `bic`, `delta`, `weight`, `evidence_ratio` and `n`.
        `likelihood_ratio` tests any two of its rows.

    Raises
    ------
    GridselError
        If the fits are to different samples, or if some are by REML and not all have the same fixed effects. Of bare
        numbers, only `n` can be checked.

    Examples
    --------
    >>> import gridsel
    >>> models = gridsel.rank({"line": (-52.1, 2, 30), "Beverton-Holt": (-47.3, 3, 30)})
    >>> models.set_index("model")["weight"].round(2).to_dict()
    {'Beverton-Holt': 0.97, 'line': 0.03}
    >>> round(float(gridsel.likelihood_ratio(models, "line", "Beverton-Holt")["p_value"]), 4)
    0.0019
    """
    (criterion,) = method_names([rank], _CRITERIA)
    if not isinstance(fits, Mapping) or not fits:
        raise GridselError('Give the fits by name: {"linear": fit, "curve": (loglik, df, n)}.')
    read = [ForeignFit.of(str(name), fit) for name, fit in fits.items()]
    _refuse_other_samples(read)
    _refuse_unlike_reml(read)

    models = pd.DataFrame([{"model": fit.name, "df": fit.df, "loglik": fit.loglik} for fit in read])
    for name in _CRITERIA:
        penalty = METHODS[name].penalty
        assert penalty
        values = -2 * models["loglik"] + penalty(models["df"].to_numpy(), np.array(read[0].n))
        models[name] = values.where(np.isfinite(values))
    if models[criterion].isna().all():
        raise GridselError(f"{read[0].n} observations are too few for the {criterion} of any fit. Rank them by aic.")
    delta, weight = AkaikeWeights.of(models[criterion].to_numpy())
    with np.errstate(over="ignore"):
        models = models.assign(delta=delta, weight=weight, evidence_ratio=np.exp(delta / 2), n=read[0].n)
    models = models.sort_values(["delta", "df"], kind="stable", ignore_index=True)
    pairs = permutations(read, 2) if len(read) <= _MOST_CHECKED else ()
    unnested = [[small.name, large.name] for small, large in pairs if small.df < large.df and not large.may_hold(small)]
    models.attrs = {"rank": criterion, "unnested": unnested}
    return models


def _refuse_other_samples(fits: list[ForeignFit]) -> None:
    first = next((fit for fit in fits if fit.response is not None), fits[0])
    for fit in fits:
        if fit.n != first.n:
            raise GridselError(
                f"{first.name} and {fit.name} are fitted to different samples, of {first.n} and {fit.n} observations, "
                "so their likelihoods cannot be compared. Drop the rows with gaps first, and fit all to what is left."
            )
        if not fit.has_sample_of(first):
            raise GridselError(
                f"{first.name} and {fit.name} are fitted to different samples, or to different transforms of one, so "
                "their likelihoods cannot be compared. Fit all to the same values of the response, in the same rows."
            )


def _refuse_unlike_reml(fits: list[ForeignFit]) -> None:
    """REML gives the likelihood of what the fixed effects leave, so other fixed effects make it that of other data."""
    first = next((fit for fit in fits if fit.is_reml), None)
    for fit in fits:
        if first is None or fit is first:
            continue
        if not fit.is_reml:
            reason = f"{first.name} is fitted by REML and {fit.name} is not"
        elif not fit.has_design_of(first):
            reason = f"{first.name} and {fit.name} are fitted by REML, and their fixed effects differ or are not known"
        else:
            continue
        raise GridselError(f"{reason}, so their likelihoods cannot be compared. Fit them with reml=False.")
