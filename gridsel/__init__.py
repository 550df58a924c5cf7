"""Exact predictor selection at every gridpoint, for seasonal forecasts."""

from pathlib import Path

import lazy_loader

__version__ = "0.3.0"
# The folder of the sample data: pacific_sst.nc, nino34.csv, pacific_zones.geojson, and the config demo.yaml.
SAMPLE = Path(__file__).parent / "data"

# The scientific libraries take a second to import, so each name in __init__.pyi is loaded at its first use.
__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = ["SAMPLE", *_names]


def __dir__() -> list[str]:
    return __all__
