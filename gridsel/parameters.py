"""The descriptions of the parameters that several public functions share, so that each is written once."""

import re
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

from gridsel.settings import DEFAULT_DIM, DEFAULT_FORECAST_METHOD, FoldSettings, MethodSettings, SelectionSettings

Function = TypeVar("Function", bound=Callable[..., Any])

_PARAMETERS = f"""\
predictand : xarray.DataArray
    What is to be predicted, with the dimension `dim` and any others. `seasonal` gives such an array.
predictors : mapping
    The candidates, by name. A series of years is shared by all cells. A DataArray that also has the predictand's
    other dimensions gives each cell its own series. A series of strings or categories is a factor. `Trend`, `EOFs`
    and the other kinds of predictor may be mixed in.
methods : str or iterable of str, optional
    The methods of selection, such as "aicc", "bic" or "loo". By default, the nine that Tippett compares or, for
    counts and for AR(1) errors, all that suit them.
method : str, optional
    "pooled", "cca", "average_aicc", "average_bic", or any method of `select`. By default "{DEFAULT_FORECAST_METHOD}".
transform : {{"auto", "sqrt", "log", "gamma", "empirical", "clip", "none"}}, default "{MethodSettings.transform}"
    The scale on which the predictand is fitted. "auto" is "sqrt" if its name says that it is rainfall.
dry_below : float, optional
    Cells whose climatological mean is less than this get no terciles.
min_years : int, optional
    The fewest complete years that a cell needs. By default 70% of the period, and at least 10.
alpha : float, default {SelectionSettings.alpha}
    The level of the significance tests.
count_variance : bool, default {SelectionSettings.count_variance}
    Whether the error variance counts as a parameter, as it does in R.
max_predictors : int, optional
    The most predictors that a model may hold, those of `always` included.
always : str or iterable of str, optional
    Predictors that every model holds. Tests are then against the model of these alone.
apart : iterable of iterable of str, optional
    Groups of predictors, such as [["nino3", "nino34"]]. No model holds two of one group.
requires : mapping of str to iterable of str, optional
    What a predictor needs beside it, such as {{"square": ["nino34"]}}. No model holds it without those.
leave_out : int, default {SelectionSettings.leave_out}
    The window of years that the method "cv" leaves out. It must be odd.
family : {{"gaussian", "poisson", "negbin", "binomial", "betabinomial"}}, default "{SelectionSettings.family}"
    The distribution of the predictand. All but the first are for counts.
trials : int or xarray.DataArray, optional
    The most that a binomial count can be. By default, the number of days that `seasonal` counted among.
errors : {{"independent", "ar1"}}, default "{SelectionSettings.errors}"
    With "ar1", the errors of a Gaussian predictand carry over from year to year. "aic", "aicc", "bic" and "lrt" fit
    that share as `phi`. A forecast may also be by "pooled".
dim : str, default "{DEFAULT_DIM}"
    The dimension of the years.
"""
_ENTRIES = {entry.split()[0]: entry for entry in re.findall(r"^\S.*\n(?: .*\n)+", _PARAMETERS, re.MULTILINE)}
# These go together, since `leave_out` alone is the window of the selection method "cv".
_ENTRIES["folds"] = f"""\
scheme : {{"cv", "past"}}, default "{FoldSettings.scheme}"
    "cv" leaves out a window of years about the target. "past" trains on earlier years only.
leave_out : int, default {FoldSettings.leave_out}
    With "cv": the window of calendar years, which must be odd.
initial_years : int, default {FoldSettings.initial_years}
    With "past": the years before the first hindcast.
"""


def shared_parameters(function: Function) -> Function:
    """Writes out each line of the docstring that lists parameters in braces, such as `{predictand, predictors}`."""

    def write_out(line: re.Match[str]) -> str:
        entries = "".join(_ENTRIES[name] for name in line["names"].split(", "))
        return textwrap.indent(entries, line["indent"])

    # Python's option -OO removes docstrings.
    if function.__doc__:
        function.__doc__ = re.sub(r"(?m)^(?P<indent> *)\{(?P<names>[\w, ]+)\}\n", write_out, function.__doc__)
    return function
