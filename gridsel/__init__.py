"""Exact predictor selection at every gridpoint, for seasonal forecasts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gridsel.errors import GridselError as GridselError

__version__ = "0.1.0"

# The scientific libraries take a second to import, so each name is loaded at its first use.
_HOMES = {
    "analysis.comparison": ["compare"],
    "analysis.diagnostics": ["diagnose", "family_test"],
    "analysis.forecasts": ["forecast"],
    "analysis.grids": ["regrid"],
    "analysis.hindcasts": ["hindcast"],
    "analysis.noise": ["noise_test"],
    "analysis.predictors": ["BestRegion", "Concurrent", "EOFs", "Screened", "Trend"],
    "analysis.regions": ["box_mean", "mask", "region"],
    "analysis.scores": ["score"],
    "analysis.seasons": ["seasonal"],
    "analysis.selection": ["select"],
    "analysis.tables": ["averaged", "importance", "likelihood_ratio", "table"],
    "analysis.verification": ["verify"],
    "io.fields": ["open_field"],
    "io.indices": ["open_index"],
    "io.results": ["open_result"],
}
__all__ = ["GridselError", *(name for names in _HOMES.values() for name in names)]

if TYPE_CHECKING:
    from gridsel.analysis.comparison import compare as compare
    from gridsel.analysis.diagnostics import diagnose as diagnose
    from gridsel.analysis.diagnostics import family_test as family_test
    from gridsel.analysis.forecasts import forecast as forecast
    from gridsel.analysis.grids import regrid as regrid
    from gridsel.analysis.hindcasts import hindcast as hindcast
    from gridsel.analysis.noise import noise_test as noise_test
    from gridsel.analysis.predictors import BestRegion as BestRegion
    from gridsel.analysis.predictors import Concurrent as Concurrent
    from gridsel.analysis.predictors import EOFs as EOFs
    from gridsel.analysis.predictors import Screened as Screened
    from gridsel.analysis.predictors import Trend as Trend
    from gridsel.analysis.regions import box_mean as box_mean
    from gridsel.analysis.regions import mask as mask
    from gridsel.analysis.regions import region as region
    from gridsel.analysis.scores import score as score
    from gridsel.analysis.seasons import seasonal as seasonal
    from gridsel.analysis.selection import select as select
    from gridsel.analysis.tables import averaged as averaged
    from gridsel.analysis.tables import importance as importance
    from gridsel.analysis.tables import likelihood_ratio as likelihood_ratio
    from gridsel.analysis.tables import table as table
    from gridsel.analysis.verification import verify as verify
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
