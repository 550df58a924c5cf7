"""A forecast for stations or zones, as the table that goes to its users."""

import numpy as np
import pandas as pd
import xarray as xr

from gridsel.geography import names_dim
from gridsel.report.tables import tabulate
from gridsel.results.captions import outside_ranges
from gridsel.results.record import Record
from gridsel.results.variables import CATEGORIES
from gridsel.results.verdicts import favoured_place, printed_percents, remark

_MOST_PRINTED = 40


def decimals_for(forecast: xr.Dataset) -> int:
    """Enough to give a typical normal range two figures."""
    widths = (forecast["threshold_high"] - forecast["threshold_low"]).values
    widths = widths[widths > 0]
    return max(0, 1 - int(np.floor(np.log10(np.median(widths))))) if len(widths) else 1


def outlook_table(forecast: xr.Dataset) -> pd.DataFrame:
    record = Record.of(forecast)
    dim = str(names_dim(forecast))
    decimals = decimals_for(forecast)
    table = pd.DataFrame({dim: forecast[dim].values})
    for position in ("lat", "lon"):
        table[position] = forecast[position].values.round(4)
    if record.issue:
        table["issue"] = record.issue
    table["season"] = record.target
    table["units"] = _units(record)
    for column, name in {"normal_from": "threshold_low", "normal_to": "threshold_high", "forecast": "mean"}.items():
        table[column] = forecast[name].values.round(decimals)
    for column, percents in zip(_percent_columns(record), printed_percents(forecast), strict=True):
        table[column] = pd.array(percents, "Int64")
    if "percent_of_normal" in forecast:
        table["percent_of_normal"] = pd.array(forecast["percent_of_normal"].values.round(), "Int64")
    for name in map(str, forecast.data_vars):
        if name.startswith(("prob_over_", "prob_under_")):
            table[f"{name.removeprefix('prob_')}_%"] = pd.array((100 * forecast[name].values).round(), "Int64")
    verdicts = forecast["outlook"].values
    table["remark"] = [remark(verdict) for verdict in verdicts]
    table["favoured"] = [_favoured_word(verdict, record) for verdict in verdicts]
    table["cautions"] = _cautions_by_row(forecast)
    return table


def _favoured_word(verdict: float, record: Record) -> str:
    place = favoured_place(verdict)
    return "" if place is None else (record.categories or CATEGORIES)[place]


def _cautions_by_row(forecast: xr.Dataset) -> list[str]:
    """Each row has them all, since rows are often passed on alone."""
    rows = [Record.of(forecast).warnings.splitlines() for _ in range(forecast["outlook"].size)]
    for name, is_outside in outside_ranges(forecast).items():
        for row in np.flatnonzero(is_outside.values):
            rows[row].append(f"{name} is outside its training range here")
    return ["; ".join(sentences) for sentences in rows]


def _units(record: Record) -> str:
    return "" if record.predictand_units == "1" else record.predictand_units


def _percent_columns(record: Record) -> list[str]:
    return [f"{word}_%" for word in record.categories or CATEGORIES]


def outlook_lines(forecast: xr.Dataset) -> list[str]:
    """The gist of that table, if there is one and it is short."""
    dim = names_dim(forecast)
    if dim is None or forecast.sizes[dim] > _MOST_PRINTED:
        return []
    record = Record.of(forecast)
    decimals = decimals_for(forecast)
    rows = [[dim.capitalize(), f"normal range {_units(record)}".strip(), *(record.categories or CATEGORIES), "outlook"]]
    for row in outlook_table(forecast).to_dict("records"):
        ends = [f"{row[end]:.{decimals}f}" for end in ("normal_from", "normal_to")]
        percents = ["-" if pd.isna(row[column]) else row[column] for column in _percent_columns(record)]
        rows.append(
            [row[dim], "-" if "nan" in ends else " to ".join(ends), *percents, row["favoured"] or row["remark"]]
        )
    return [line.rstrip() for line in tabulate(rows)]
