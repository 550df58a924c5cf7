"""A running record: the scores of many issued forecasts together."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.geography import cell_areas, positions
from gridsel.polygons import is_inside
from gridsel.results.kinds import Kind
from gridsel.results.record import Record
from gridsel.results.schema import as_result
from gridsel.results.variables import CATEGORIES
from gridsel.verification.diagrams import curves, tally
from gridsel.verification.measures import Outcomes

# A file may round a probability to zero, whose ignorance would be infinite.
_LEAST_PROBABILITY = 1e-4


class _Sums(NamedTuple):
    """Over some cells of one forecast, each counted by its share of their area. So every forecast weighs the same."""

    rps: float
    rps_climatology: float
    ignorance: float
    ignorance_climatology: float
    hit_rate: float
    tallies: np.ndarray


def running_record(verified: Sequence[xr.Dataset], zones: Mapping[str, Any] | None = None) -> xr.Dataset:
    """From the verification of each forecast. `zones` are polygons by which to group stations or gridpoints."""
    overall: list[_Sums] = []
    groups: dict[str, dict[Any, list[_Sums]]] = {"lead": {}, "zone": {}, "forecast": {}}
    for label, one in zip(forecast_labels(verified), verified, strict=True):
        sums = _sums(one, np.True_)
        if sums is None:
            continue
        overall.append(sums)
        groups["forecast"][label] = [sums]
        lead = Record.of(one).lead
        if lead is not None:
            groups["lead"].setdefault(lead, []).append(sums)
        for zone, is_in_zone in _cells_by_zone(one, zones).items():
            of_zone = _sums(one, is_in_zone)
            if of_zone is not None:
                groups["zone"].setdefault(zone, []).append(of_zone)
    if not overall:
        raise GridselError("None of these forecasts has probabilities at a cell that was observed.")

    result = _scores(overall)
    groups["lead"] = dict(sorted(groups["lead"].items()))
    for dim, members in groups.items():
        if members:
            by_member = xr.concat([_scores(sums) for sums in members.values()], dim).assign_coords({dim: list(members)})
            result = result.merge(by_member.rename({name: f"{name}_by_{dim}" for name in by_member.data_vars}))
    return as_result(result, _shared_record([Record.of(one) for one in verified]))


def forecast_labels(verified: Sequence[xr.Dataset]) -> list[str]:
    """A name of its own for each, such as "OND 2023 issued 2023-09"."""
    labels: list[str] = []
    for record in map(Record.of, verified):
        stem = f"{record.season} {record.year}".strip() + (f" issued {record.issue}" if record.issue else "")
        label = stem
        copies = 1
        while label in labels:
            copies += 1
            label = f"{stem} ({copies})"
        labels.append(label)
    return labels


def _shared_record(records: list[Record]) -> Record:
    first = records[0]
    years = [record.year or record.last_year for record in records]
    return Record.new(
        kind=Kind.RECORD,
        predictand=first.predictand,
        predictand_units=first.predictand_units,
        season="",
        how=first.how,
        first_year=min(years),
        last_year=max(years),
        predictors=(),
        pairing="",
        selection=first.selection,
        is_rainfall=first.is_rainfall,
        is_neutral=first.is_neutral,
        categories=first.categories,
    )


def _cells_by_zone(one: xr.Dataset, zones: Mapping[str, Any] | None) -> dict[str, np.ndarray]:
    if "zone" in one.coords:
        return {str(zone): one["zone"].values == zone for zone in one["zone"].values}
    if not zones:
        return {}
    lat, lon = (coord.variable.set_dims(dict(one["rps"].sizes)).values.ravel() for coord in positions(one))
    return {zone: is_inside(shape, lat, lon) for zone, shape in zones.items()}


def _sums(one: xr.Dataset, is_wanted: Any) -> _Sums | None:
    is_used = is_wanted & np.isfinite(one["category"].values.ravel())
    if not is_used.any():
        return None
    area = cell_areas(one["category"])[is_used]
    shares = area / area.sum()

    def values(name: str) -> np.ndarray:
        return one[name].values.ravel()[is_used]

    def ignorance(name: str) -> float:
        return -np.log2(values(name).clip(_LEAST_PROBABILITY)) @ shares

    outcomes = Outcomes(below=(values("category") == 0).astype(float), above=(values("category") == 2).astype(float))
    return _Sums(
        rps=values("rps") @ shares,
        rps_climatology=values("rps_climatology") @ shares,
        ignorance=ignorance("prob_observed"),
        ignorance_climatology=ignorance("climate_observed"),
        hit_rate=values("hit") @ shares,
        tallies=tally(values("prob_below"), values("prob_above"), outcomes, shares),
    )


def _scores(of_forecasts: list[_Sums]) -> xr.Dataset:
    mean = _Sums(*(np.mean(values, axis=0) for values in zip(*of_forecasts, strict=True)))
    scores = xr.Dataset(curves(mean.tallies))
    terms = []
    for category in CATEGORIES:
        miss = scores[f"reliability_forecast_{category}"] - scores[f"reliability_observed_{category}"]
        terms.append(float((scores[f"reliability_share_{category}"] * miss**2).sum()))
    for category in ("below", "above"):
        curve = scores[f"roc_hit_rate_{category}"].values, scores[f"roc_false_alarm_rate_{category}"].values
        scores[f"roc_{category}"] = np.trapezoid(*curve)
    return scores.assign(
        n_forecasts=np.int32(len(of_forecasts)),
        rpss=1 - mean.rps / mean.rps_climatology,
        ignorance=mean.ignorance,
        ignorance_climatology=mean.ignorance_climatology,
        hit_rate=mean.hit_rate,
        reliability=np.mean(terms),
    )
