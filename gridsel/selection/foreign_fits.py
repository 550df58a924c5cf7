"""What a fit that was made elsewhere says of its likelihood. statsmodels is read, but never imported."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from gridsel.errors import GridselError, whole_number

_KEYS = ("loglik", "df", "n")
# The families of statsmodels' GLM whose dispersion is a parameter, which its own AIC does not count.
_DISPERSED_FAMILIES = ("Gaussian", "Gamma", "InverseGaussian")


@dataclass(frozen=True)
class ForeignFit:
    name: str
    loglik: float
    df: int  # every parameter, the variances included
    n: int
    is_reml: bool = False
    # These are known only of a result of statsmodels.
    response: np.ndarray | None = None
    design: np.ndarray | None = None  # of the fixed effects, (row, column)
    rows: pd.Index | None = None  # their labels
    is_discrete: bool | None = None

    @classmethod
    def of(cls, name: str, fit: Any) -> "ForeignFit":
        if hasattr(fit, "model") and hasattr(fit, "params"):
            return _of_statsmodels(name, fit)
        if isinstance(fit, tuple | list) and len(fit) == len(_KEYS):
            fit = dict(zip(_KEYS, fit, strict=True))
        if not isinstance(fit, Mapping) or set(fit) - {"reml"} != set(_KEYS):
            raise GridselError(
                f"{name} must be a fitted model of statsmodels, or (loglik, df, n): its log-likelihood, its count of "
                "parameters with the variance, and its count of observations."
            )
        return _checked(name, fit["loglik"], fit["df"], fit["n"], bool(fit.get("reml")))

    def has_sample_of(self, other: "ForeignFit") -> bool:
        """As far as can be told."""
        if self.response is None or other.response is None:
            return self.n == other.n
        return self._rows_like(other) is not None

    def has_design_of(self, other: "ForeignFit") -> bool:
        """In any order of its columns. Even rescaling a fixed effect moves a REML likelihood."""
        design = self._design_like(other)
        if design is None or other.design is None or design.shape != other.design.shape:
            return False
        return all(any(_are_close(column, own) for own in design.T) for column in other.design.T)

    def may_hold(self, smaller: "ForeignFit") -> bool:
        """False if only one of the two is of counts, or the other has a fixed effect that these do not span."""
        if None not in (self.is_discrete, smaller.is_discrete) and self.is_discrete != smaller.is_discrete:
            return False
        design = self._design_like(smaller)
        if design is None or smaller.design is None:
            return True
        left = smaller.design - design @ np.linalg.lstsq(design, smaller.design)[0]
        return bool((np.linalg.norm(left, axis=0) <= 1e-6 * np.linalg.norm(smaller.design, axis=0)).all())

    def _rows_like(self, other: "ForeignFit") -> np.ndarray | None:
        """The order of its rows in which its response is the other's: as they stand, or else by their labels."""
        if self.response is None or other.response is None:
            return None
        orders = [np.arange(len(self.response))]
        if self.rows is not None and other.rows is not None and self.rows.is_unique:
            orders.append(self.rows.get_indexer(other.rows))
        for order in orders:
            if (order >= 0).all() and _are_close(self.response[order], other.response):
                return order
        return None

    def _design_like(self, other: "ForeignFit") -> np.ndarray | None:
        order = self._rows_like(other)
        return None if order is None or self.design is None else self.design[order]


def _are_close(first: np.ndarray, second: np.ndarray) -> bool:
    rounding = 1e-9 * np.nanmax(np.abs(first))
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-6, atol=rounding, equal_nan=True)


def _checked(name: str, loglik: Any, df: Any, n: Any, is_reml: bool) -> ForeignFit:
    if not isinstance(loglik, Real) or not np.isfinite(float(loglik)):
        raise GridselError(f"The log-likelihood of {name} is {loglik!r}, and no finite number.")
    df, n = (int(count) if isinstance(count, float) and count.is_integer() else count for count in (df, n))
    fit = ForeignFit(name, float(loglik), whole_number(f"df of {name}", df, 0), whole_number(f"n of {name}", n, 1))
    if fit.df > fit.n:
        raise GridselError(f"{name} has {fit.df} parameters for {fit.n} observations. The order is (loglik, df, n).")
    return replace(fit, is_reml=is_reml)


def _of_statsmodels(name: str, fit: Any) -> ForeignFit:
    model = fit.model
    kinds = {kind.__name__ for kind in type(model).__mro__}
    if kinds & {"GEE", "RLM", "QuantReg", "GLSAR"} or not hasattr(fit, "llf"):
        raise GridselError(f"{name} is not fitted by maximum likelihood, so it has no likelihood to rank it by.")
    is_of_one_response = model.endog is not None and np.size(model.endog) == len(model.endog)
    if not (is_of_one_response and hasattr(fit, "nobs") and hasattr(fit, "aic")):
        raise GridselError(
            f"{name} is of a kind that rank cannot read, or has lost its data. Give it as (loglik, df, n)."
        )
    n = getattr(fit, "nobs_effective", fit.nobs)
    loglik = fit.llf
    # Its own AIC is -2 ln L + 2 k. That k leaves out the errors' variance in a linear model, and REML has no AIC.
    df = np.round(fit.aic / 2 + fit.llf)
    if "RegressionModel" in kinds:
        df += 1
    if "MixedLM" in kinds:
        df = np.size(fit.params) + 1 - _held_at_zero(fit)
    is_discrete = "DiscreteModel" in kinds
    if "GLM" in kinds:
        n = round(model.wnobs)
        family = type(model.family).__name__
        is_discrete = family not in (*_DISPERSED_FAMILIES, "Tweedie")
        if family != "Gaussian" and (model.var_weights != 1).any():
            raise GridselError(
                f"{name} has var_weights, with which statsmodels gives no true likelihood. Give binomial counts as "
                "successes and failures, or the fit as (loglik, df, n)."
            )
        if family in _DISPERSED_FAMILIES:
            # As R's logLik does. statsmodels takes a dispersion that is not the likelihood's own.
            loglik = model.loglike(np.asarray(fit.params), scale=fit.deviance / n)
            df += 1
        elif fit.scale != 1:
            raise GridselError(f"{name} has a quasi-likelihood. Fit it without a scale, or use qaic in gridsel.table.")

    response = np.ravel(model.endog * getattr(model, "n_trials", 1)).astype(float)
    exog = getattr(model, "exog", None)
    # A model of a time series keeps its constant and its lags elsewhere.
    has_design = exog is not None and "TimeSeriesModel" not in kinds
    labels = model.data.row_labels
    return replace(
        _checked(name, loglik, df, n, is_reml=bool(getattr(model, "reml", False))),
        response=response,
        design=np.asarray(exog, float) if has_design else None,
        rows=None if labels is None else pd.Index(labels),
        is_discrete=is_discrete,
    )


def _held_at_zero(mixed: Any) -> int:
    """How many fixed effects and covariances of a mixed model were not fitted, as `free` can ask."""
    covariances = np.asarray(mixed.cov_re)
    has_variance = np.diag(covariances) > 0
    is_held = np.tril((covariances == 0) & has_variance & has_variance[:, None])
    return int(is_held.sum() + (np.asarray(mixed.fe_params) == 0).sum())
