"""What follows from a table of models: tests, importances and averaged coefficients."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import special

from gridsel.errors import GridselError, unknown
from gridsel.results.models import model_name

Model = int | str | Iterable[str]
# Optimisers may stop this far short of the log-likelihood at an edge.
_UNCONVERGED = 0.01


def likelihood_ratio(models: pd.DataFrame, reduced: Model, full: Model) -> pd.Series:
    """The likelihood-ratio test of one model within another.

    Parameters
    ----------
    models : pandas.DataFrame
        The result of `table` or of `rank`.
    reduced : int, str or iterable of str
        The smaller model: as its mask, as its `terms` in the table, or as its predictors' names. Of `rank`, its name.
    full : int, str or iterable of str
        The larger model, which must hold every predictor of the smaller. Of fits made elsewhere, only the fixed
        effects of statsmodels can be checked; you vouch for the rest.

    Returns
    -------
    pandas.Series
        The `statistic`, its degrees of freedom `df`, and its chi-square `p_value`.

    Notes
    -----
    If the smaller model lies on the edge of the larger, as when a variance is zero, the p-value is too large: for one
    parameter, by a factor of two.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> nino = gridsel.seasonal(gridsel.open_index(gridsel.SAMPLE / "nino34.csv"), "ASO")
    >>> models = gridsel.table(sst.sel(lat=-12.5, lon=132.5), {"nino34": nino, "trend": gridsel.Trend()})
    >>> bool(gridsel.likelihood_ratio(models, "nino34", ["nino34", "trend"])["p_value"] < 0.05)
    True
    """
    if not isinstance(models, pd.DataFrame) or not {"model", "df", "loglik"} <= set(models):
        raise GridselError(
            "likelihood_ratio takes the result of gridsel.table or of gridsel.rank, and two of its models."
        )
    is_ranked = "terms" not in models
    find = _named_row if is_ranked else _row
    small, large = sorted([find(models, reduced), find(models, full)], key=lambda row: row["df"])
    if is_ranked:
        names = [small["model"], large["model"]]
        is_nested = names not in models.attrs.get("unnested", ())
    else:
        names = [small["terms"], large["terms"]]
        is_nested = small["model"] & large["model"] == small["model"]
    if not is_nested or small["df"] == large["df"]:
        raise GridselError(f"'{names[0]}' is not nested in '{names[1]}'. Compare them by AICc instead.")
    if large["loglik"] < small["loglik"] - _UNCONVERGED:
        raise GridselError(f"'{names[1]}' fits worse than '{names[0]}', so it does not hold it, or has not converged.")
    statistic = max(2 * (large["loglik"] - small["loglik"]), 0)
    df = large["df"] - small["df"]
    return pd.Series({"statistic": statistic, "df": df, "p_value": special.chdtrc(df, statistic)})


def importance(models: pd.DataFrame) -> pd.Series:
    """Each predictor's importance, which is the summed weight of the models that hold it.

    Parameters
    ----------
    models : pandas.DataFrame
        The result of `table`, or some of its rows. Their weights are scaled to sum to 1.

    Returns
    -------
    pandas.Series
        From 0 to 1, by the predictors' names.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> nino = gridsel.seasonal(gridsel.open_index(gridsel.SAMPLE / "nino34.csv"), "ASO")
    >>> models = gridsel.table(sst.sel(lat=-12.5, lon=132.5), {"nino34": nino, "trend": gridsel.Trend()})
    >>> gridsel.importance(models).round(2).to_dict()
    {'nino34': 0.94, 'trend': 1.0}
    """
    weights = models["weight"] / models["weight"].sum()
    sums = {name: weights[models["model"] & 1 << place != 0].sum() for place, name in enumerate(_predictors(models))}
    return pd.Series(sums, name="importance")


def averaged(models: pd.DataFrame, conditional: bool = False) -> pd.DataFrame:
    """Coefficients averaged by the models' weights, as MuMIn's `model.avg` gives them.

    Parameters
    ----------
    models : pandas.DataFrame
        The result of `table`, or some of its rows.
    conditional : bool, default False
        Whether each coefficient is averaged only over the models that hold it. Otherwise it counts as 0 in the others.

    Returns
    -------
    pandas.DataFrame
        A row for the intercept and for each predictor, with the `estimate` and its error `se`, which includes the
        spread between the models. `adjusted_se` first widens each model's error by its t quantile over the normal one.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> nino = gridsel.seasonal(gridsel.open_index(gridsel.SAMPLE / "nino34.csv"), "ASO")
    >>> models = gridsel.table(sst.sel(lat=-12.5, lon=132.5), {"nino34": nino, "trend": gridsel.Trend()})
    >>> round(float(gridsel.averaged(models).loc["trend", "estimate"]), 3)
    0.028
    """
    models = models[models["weight"] > 0]
    is_of_counts = "chat" in models
    dof = models["n"] - coefficient_counts(models)
    widening = 1 if is_of_counts else special.stdtrit(dof, 0.975) / special.ndtri(0.975)
    columns = {"intercept": "intercept"} | {name: f"coef_{name}" for name in _slopes(models)}
    rows = {}
    for name, column in columns.items():
        weights = models["weight"].where(models[column].notna(), 0) if conditional else models["weight"]
        weights = weights / weights.sum()
        values = models[column].fillna(0)
        errors = models[f"se_{name}"].fillna(0)
        estimate = weights @ values
        # A model's squared error about the average is its own variance plus its squared distance from it.
        distances = values - estimate
        rows[name] = {
            "estimate": estimate,
            "se": np.sqrt(weights @ (errors**2 + distances**2)),
            "adjusted_se": np.sqrt(weights @ ((errors * widening) ** 2 + distances**2)),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def coefficient_counts(models: pd.DataFrame) -> pd.Series:
    """Of each model, with its intercept."""
    return 1 + models[[f"coef_{name}" for name in _slopes(models)]].notna().sum(axis=1)


def _slopes(models: pd.DataFrame) -> list[str]:
    """A name for each predictor of numbers, and for each level of a factor but its first."""
    if "terms" not in models:
        raise GridselError("This needs the result of gridsel.table. Fits that were made elsewhere have no predictors.")
    return [column.removeprefix("coef_") for column in models.columns if column.startswith("coef_")]


def _predictors(models: pd.DataFrame) -> list[str]:
    """A table that was saved as CSV has lost its attributes, but its columns tell."""
    if "predictors" in models.attrs:
        return models.attrs["predictors"]
    slopes = _slopes(models)
    all_terms = " + ".join(models["terms"])
    names = []
    for slope in slopes:
        is_level = slope.endswith("]") and slope not in all_terms
        names.append(slope.partition("[")[0] if is_level else slope)
    return list(dict.fromkeys(names))


def _mask(model: Model, names: list[str]) -> int:
    if isinstance(model, int | np.integer):
        return int(model)
    if not isinstance(model, str):
        terms = list(model)
    elif model in names:
        terms = [model]
    else:
        terms = model.split(" + ")
    for term in terms:
        if term not in names and term != "climatology":
            raise unknown("predictor", term, names)
    return sum(1 << place for place, name in enumerate(names) if name in terms)


def _named_row(models: pd.DataFrame, name: Model) -> pd.Series:
    rows = models[models["model"] == str(name)]
    if rows.empty:
        raise unknown("model", name, models["model"])
    return rows.iloc[0]


def _row(models: pd.DataFrame, model: Model) -> pd.Series:
    names = _predictors(models)
    mask = _mask(model, names)
    rows = models[(models["model"] == mask) & models["loglik"].notna()]
    if rows.empty:
        raise GridselError(f"The table has no fitted model {model_name(mask, names)}.")
    return rows.iloc[0]
