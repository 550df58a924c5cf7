"""Tercile probabilities in CPT's format, version 10."""

import numpy as np
import xarray as xr

from gridsel.analysis.selecting.models import CATEGORIES
from gridsel.geography import is_stations
from gridsel.months import Season


def cpt_probabilities(forecast: xr.Dataset) -> str | None:
    """The file's text; or None for a curvilinear grid, which the format cannot hold."""
    if forecast["lat"].ndim != 1:
        return None
    season, year = Season.parse(forecast.attrs["season"]), forecast.attrs["year"]
    first_year = season.start(year) // 12
    date = f"{first_year}-{season.first:02}"
    if season.length > 1:
        date += f"/{season.last:02}" if first_year == year else f"/{year}-{season.last:02}"
    if is_stations(forecast):
        ids = ["_".join(str(name).split()) for name in forecast["station"].values]
        head, labels, axes = (
            [_row("", ids), _row("cpt:X", forecast["lon"].values), _row("cpt:Y", forecast["lat"].values)],
            [date],
            "cpt:row=T, cpt:col=station",
        )
    else:
        forecast = forecast.sortby("lat", ascending=False).transpose("lat", "lon")
        head, labels, axes = [_row("", forecast["lon"].values)], list(forecast["lat"].values), "cpt:row=Y, cpt:col=X"
    lines = ["xmlns:cpt=http://iri.columbia.edu/CPT/v10/", "cpt:ncats=3"]
    for category, side in enumerate(CATEGORIES, 1):
        percent = np.nan_to_num(100 * forecast[f"prob_{side}"].values, nan=-1).reshape(len(labels), -1).round(3)
        tags = f"cpt:field=prob, cpt:C={category}, cpt:clim_prob=0.333333333333, cpt:T={date}"
        lines.append(
            f"{tags}, cpt:nrow={len(labels)}, cpt:ncol={percent.shape[1]}, {axes}, cpt:units=%, cpt:missing=-1"
        )
        lines += [*head, *(_row(label, row) for label, row in zip(labels, percent, strict=True))]
    return "\n".join([*lines, ""])


def _row(label: object, values: np.ndarray | list[str]) -> str:
    return "\t".join(map(str, [label, *values]))
