"""What the report shows of each cell when it is clicked. Every list has an entry for each cell, unless it says not."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.colors import to_hex

from gridsel.forecasting.methods import method_title
from gridsel.plots.outlook import tercile_colours
from gridsel.results.captions import contribution_units, forecast_parts, verdict_words
from gridsel.results.kinds import Kind
from gridsel.results.models import NOT_FITTED, model_name
from gridsel.results.record import Record
from gridsel.results.status import WHY, Status
from gridsel.results.verdicts import printed_percents


def cell_stories(at_cells: Mapping[str, xr.Dataset], details: xr.Dataset | None) -> dict[str, Any]:
    """Results from before `details` were saved have only their forecast."""
    selection = at_cells[Kind.SELECTION]
    record = Record.of(selection)
    decimals = _decimals(details["observed"].values) if details is not None else 3
    stories: dict[str, Any] = {
        "units": "" if record.predictand_units == "1" else record.predictand_units,
        "decimals": decimals,
        "notes": [
            f"This place {WHY[Status(status)]}." if status in WHY else "" for status in selection["status"].values
        ],
    }
    if details is not None:
        stories |= _past(details, decimals)
    if Kind.FORECAST in at_cells:
        stories["forecast"] = _forecast(at_cells[Kind.FORECAST], details, decimals)
    return stories


def _decimals(observed: np.ndarray) -> int:
    """Enough to give a typical change from year to year three figures."""
    changes = np.abs(np.diff(observed, axis=0))
    changes = changes[changes > 0]
    return max(0, 2 - int(np.floor(np.log10(np.median(changes))))) if len(changes) else 3


def _listed(values: Any, decimals: int) -> list[Any]:
    """From (..., cell) to lists by cell, with None for NaN, which JSON lacks."""
    rounded = np.asarray(values, float).T.round(decimals)
    listed = rounded.astype(object)
    listed[~np.isfinite(rounded)] = None
    return listed.tolist()


def _past(details: xr.Dataset, decimals: int) -> dict[str, Any]:
    record = Record.of(details)
    past: dict[str, Any] = {
        "years": details["year"].values.tolist(),
        "observed": _listed(details["observed"], decimals),
    }
    if "hindcast" in details:
        past |= {"hindcast": _listed(details["hindcast"], decimals), "hindcastMethod": method_title(record.method)}
    if "model" in details:
        masks = details["model"].values
        past["models"] = {
            "criterion": method_title(record.lead_method),
            "terms": {
                int(mask): model_name(mask, record.predictors) for mask in np.unique(masks) if mask != NOT_FITTED
            },
            "masks": masks.T.tolist(),
            "delta": _listed(details["delta"], 2),
            "weight": _listed(details["weight"], 3),
        }
    return past


def _forecast(issued: xr.Dataset, details: xr.Dataset | None, decimals: int) -> dict[str, Any]:
    record = Record.of(issued)
    parts = forecast_parts(issued)
    units = contribution_units(issued)
    forecast = {
        "target": record.target,
        "year": record.year,
        "method": method_title(record.method),
        "words": record.category_words,
        "colours": [to_hex(colour) for colour in tercile_colours(record)],
        "percents": _listed(printed_percents(issued), 0),
        "verdicts": [verdict_words(verdict, record) for verdict in issued["outlook"].values],
        "partNames": list(parts),
        "partUnits": "" if units == "1" else units,
        "parts": _listed([part.values for part in parts.values()], decimals),
    }
    for name in ("mean", "climatology", "threshold_low", "threshold_high"):
        forecast[name] = _listed(issued[name], decimals)
    if "rpss" in issued:
        forecast["rpss"] = _listed(issued["rpss"], 2)
    if details is not None and "exceeded" in details:
        forecast["chances"] = _listed(100 * details["chance"], 1)
        if record.family != "gaussian":
            forecast["countChances"] = _listed(100 * details["its_chance"], 1)
            forecast["normalCountChances"] = _listed(100 * details["its_normal_chance"], 1)
        forecast["exceeded"] = _listed(details["exceeded"], decimals)
        forecast["exceededNormally"] = _listed(details["exceeded_normally"], decimals)
    return forecast
