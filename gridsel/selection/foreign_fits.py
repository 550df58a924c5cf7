"""What a fit that was made elsewhere says of its likelihood. statsmodels is read, but never imported."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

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
    rows: frozenset[Any] | None = None  # their labels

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
        """As far as can be told. The rows may be in another order."""
        if self.response is None or other.response is None or self.n != other.n:
            return self.n == other.n
        if _are_close(self.response, other.response):
            return True
        has_same_rows = self.rows is None or other.rows is None or self.rows == other.rows
        return has_same_rows and _are_close(np.sort(self.response), np.sort(other.response))

    def has_design_of(self, other: "ForeignFit") -> bool:
        """In any order of its rows and columns. Even rescaling a fixed effect moves a REML likelihood."""
        if self.design is None or other.design is None:
            return False
        first, second = (np.sort((fit.T @ fit).ravel()) for fit in (self.design, other.design))
        return _are_close(first, second)

    def may_hold(self, smaller: "ForeignFit") -> bool:
        """False if the other has a fixed effect that is no combination of these."""
        if self.design is None or smaller.design is None or not _are_close(self.response, smaller.response):
            return True
        left = smaller.design - self.design @ np.linalg.lstsq(self.design, smaller.design)[0]
        return bool((np.linalg.norm(left, axis=0) <= 1e-6 * np.linalg.norm(smaller.design, axis=0)).all())


def _are_close(first: Any, second: Any) -> bool:
    return np.shape(first) == np.shape(second) and np.allclose(first, second, rtol=1e-6, atol=0, equal_nan=True)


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
    n = getattr(fit, "nobs_effective", fit.nobs)
    loglik = fit.llf
    # Its own AIC is -2 ln L + 2 k. That k leaves out the errors' variance in a linear model, and REML has no AIC.
    df = np.round(fit.aic / 2 + fit.llf)
    if "RegressionModel" in kinds:
        df += 1
    if "MixedLM" in kinds:
        df = np.size(fit.params) + 1
    if "GLM" in kinds:
        n = round(model.wnobs)
        if type(model.family).__name__ in _DISPERSED_FAMILIES:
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
        rows=None if labels is None else frozenset(labels),
    )
