"""Exact predictor selection at every gridpoint, for seasonal forecasts."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gridsel.errors import GridselError as GridselError

__version__ = "0.2.0"
# The folder of the sample data: pacific_sst.nc, nino34.csv, and the config demo.yaml.
SAMPLE = Path(__file__).parent / "data"

# The scientific libraries take a second to import, so each name is loaded at its first use.
_HOMES = {
    "analysis.selecting.comparison": ["compare"],
    "analysis.selecting.diagnostics": ["diagnose"],
    "analysis.forecasting.forecasts": ["forecast"],
    "analysis.data.grids": ["regrid"],
    "analysis.forecasting.hindcasts": ["hindcast"],
    "analysis.selecting.noise": ["noise_test"],
    "analysis.selecting.overdispersion": ["family_test"],
    "analysis.data.predictors": ["BestRegion", "ByLabel", "Concurrent", "EOFs", "Screened", "Trend"],
    "analysis.data.regions": ["box_mean", "mask", "region"],
    "analysis.forecasting.scores": ["score"],
    "analysis.forecasting.attachments": ["with_price", "with_skill"],
    "analysis.data.seasons": ["seasonal"],
    "analysis.selecting.selection": ["select"],
    "analysis.selecting.tables": ["averaged", "importance", "likelihood_ratio", "table"],
    "analysis.forecasting.verification": ["verify"],
    "io.fields": ["open_field"],
    "io.indices": ["open_index"],
    "io.results": ["open_result"],
}
__all__ = ["SAMPLE", "GridselError", *(name for names in _HOMES.values() for name in names)]

if TYPE_CHECKING:
    from gridsel.analysis.data.grids import regrid as regrid
    from gridsel.analysis.data.predictors import BestRegion as BestRegion
    from gridsel.analysis.data.predictors import ByLabel as ByLabel
    from gridsel.analysis.data.predictors import Concurrent as Concurrent
    from gridsel.analysis.data.predictors import EOFs as EOFs
    from gridsel.analysis.data.predictors import Screened as Screened
    from gridsel.analysis.data.predictors import Trend as Trend
    from gridsel.analysis.data.regions import box_mean as box_mean
    from gridsel.analysis.data.regions import mask as mask
    from gridsel.analysis.data.regions import region as region
    from gridsel.analysis.data.seasons import seasonal as seasonal
    from gridsel.analysis.forecasting.attachments import with_price as with_price
    from gridsel.analysis.forecasting.attachments import with_skill as with_skill
    from gridsel.analysis.forecasting.forecasts import forecast as forecast
    from gridsel.analysis.forecasting.hindcasts import hindcast as hindcast
    from gridsel.analysis.forecasting.scores import score as score
    from gridsel.analysis.forecasting.verification import verify as verify
    from gridsel.analysis.selecting.comparison import compare as compare
    from gridsel.analysis.selecting.diagnostics import diagnose as diagnose
    from gridsel.analysis.selecting.noise import noise_test as noise_test
    from gridsel.analysis.selecting.overdispersion import family_test as family_test
    from gridsel.analysis.selecting.selection import select as select
    from gridsel.analysis.selecting.tables import averaged as averaged
    from gridsel.analysis.selecting.tables import importance as importance
    from gridsel.analysis.selecting.tables import likelihood_ratio as likelihood_ratio
    from gridsel.analysis.selecting.tables import table as table
    from gridsel.io.fields import open_field as open_field
    from gridsel.io.indices import open_index as open_index
    from gridsel.io.results import open_result as open_result


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"gridsel.{home}"), name)
    raise AttributeError(f"module 'gridsel' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
