"""The scores of many issued forecasts, as a table."""

import pandas as pd
import xarray as xr

from gridsel.report.tables import tabulate
from gridsel.results.variables import RECORD_GROUPS

_HEADINGS = {
    "n_forecasts": "forecasts",
    "rpss": "RPSS",
    "ignorance": "ignorance",
    "ignorance_climatology": "of climatology",
    "hit_rate": "hits",
    "reliability": "reliability",
    "roc_below": "ROC below",
    "roc_above": "ROC above",
}


def record_table(record: xr.Dataset) -> pd.DataFrame:
    """A row for all the forecasts together, and then one for each lead, zone and forecast."""
    rows = [{"by": "all", "which": "all"} | {name: record[name].item() for name in _HEADINGS}]
    for group in RECORD_GROUPS:
        for place, label in enumerate(record[group].values if group in record.coords else []):
            scores = {name: record[f"{name}_by_{group}"][place].item() for name in _HEADINGS}
            rows.append({"by": group, "which": str(label)} | scores)
    return pd.DataFrame(rows)


def record_lines(record: xr.Dataset) -> list[str]:
    rows = [["", *_HEADINGS.values()]]
    for row in record_table(record).to_dict("records"):
        label = row["which"] if row["by"] in ("all", "forecast") else f"{row['by']} {row['which']}"
        count, *scores = (row[name] for name in _HEADINGS)
        rows.append([label, count, *("-" if pd.isna(score) else f"{score:.3f}" for score in scores)])
    return tabulate(rows)
