"""The table of forecast methods. The config, the figures, and the tests for leaks and noise all read it."""

from typing import NamedTuple

from gridsel.forecasting.methods.ar1_model import Ar1Model
from gridsel.forecasting.methods.cca import Cca
from gridsel.forecasting.methods.count_model import CountModel
from gridsel.forecasting.methods.criterion_average import AiccAverage, BicAverage
from gridsel.forecasting.methods.interface import ForecastMethod
from gridsel.forecasting.methods.one_model import OneModel
from gridsel.forecasting.methods.pooled.method import Pooled
from gridsel.selection.methods import METHODS


class Row(NamedTuple):
    title: str
    for_gaussian: type[ForecastMethod]
    for_counts: type[ForecastMethod] | None = None
    for_ar1: type[ForecastMethod] | None = None


FORECAST_METHODS = {
    # Any method of selection forecasts by the model that it chooses.
    **{name: Row(method.title, OneModel, CountModel, Ar1Model) for name, method in METHODS.items()},
    "average_aicc": Row("Average by AICc weights", AiccAverage),
    "average_bic": Row("Average by BIC weights", BicAverage),
    "pooled": Row("Pooled ridge", Pooled, Pooled, Pooled),
    "cca": Row("CCA", Cca),
}


def method_title(name: str) -> str:
    """What figures call a method of selection or of forecasts."""
    return FORECAST_METHODS[name].title if name in FORECAST_METHODS else name
