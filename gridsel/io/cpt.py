"""The text format of IRI's Climate Predictability Tool, version 10."""

from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gridsel.errors import GridselError, choose
from gridsel.inputs.timeline import first_days
from gridsel.io.codes import Guard, masked
from gridsel.io.cpt_blocks import Block, read_blocks
from gridsel.io.numbers import numbers
from gridsel.io.options import Options
from gridsel.io.periods import Period, cpt_period

# Apart from time, these tags may tell the blocks of a field apart.
_TAG_OF_DIMENSION = {"level": "z", "model": "model", "member": "m", "category": "c"}
_MAX_VALUES = 2**28


class _Record(NamedTuple):
    """What identifies one map, or one row of stations or indices."""

    period: Period
    lead: int | None  # in months, for a forecast
    level: str
    model: str
    member: str
    category: str


class _TimeAxes(NamedTuple):
    """Where the records lie in time."""

    labels: dict[str, np.ndarray]  # of each record, along each dimension of time
    days: np.ndarray | None = None  # that each record lasts, where all of them say so
    months: int | None = None  # that each forecast covers


def read_cpt(path: Path, variable: str | None, options: Options) -> xr.DataArray:
    """Read one field of the file, or one index."""
    blocks_by_field: dict[str, list[Block]] = defaultdict(list)
    for block in read_blocks(path):
        blocks_by_field[block.tags.get("field") or "field"].append(block)
    if not blocks_by_field:
        raise GridselError(f"{path} has a CPT header but no data.")
    variables: dict[str, xr.DataArray] = {}
    for field_name, blocks in blocks_by_field.items():
        field = _assemble(path, blocks)
        if "index" in field.dims:
            for index_name in field["index"].values:
                variables[str(index_name)] = field.sel(index=index_name, drop=True)
        else:
            variables[field_name] = field
    name = choose(path, list(variables), variable)
    data = variables[name]
    data = data.copy(data=masked(data.values, options)).rename(name)
    Guard.of(path, name, data.attrs, options).check(data.values)
    return data


def _assemble(path: Path, blocks: list[Block]) -> xr.DataArray:
    """Join one field's blocks, placing each by its tags and not by its order in the file."""
    first = blocks[0]
    cell_dims, coords = _cells(path, first)
    values_by_record = _records(path, blocks, is_gridded=cell_dims == ("lat", "lon"))
    records = list(values_by_record)
    time = _time_axes(path, records)
    if time.months is not None:
        coords["months"] = time.months
    if time.days is not None:
        _, first_of_each_time = np.unique(time.labels["time"], return_index=True)
        coords["days"] = "time", time.days[first_of_each_time]

    labels_by_dim = time.labels | _further_axes(records)
    places_by_dim = []
    for dim, labels in labels_by_dim.items():
        coords[dim], places = np.unique(labels, return_inverse=True)
        places_by_dim.append(places)
    record_shape = values_by_record[records[0]].shape
    shape = (*(len(coords[dim]) for dim in labels_by_dim), *record_shape)
    distinct_places = set(zip(*places_by_dim, strict=True))
    if len(distinct_places) < len(records) or np.prod(shape, dtype=float) > _MAX_VALUES:
        raise GridselError(f"{path} mixes blocks that make no one field, such as seasons of different lengths.")

    values = np.full(shape, np.nan)
    values[tuple(places_by_dim)] = list(values_by_record.values())
    attrs = {name: first.tags[name] for name in ("units", "standard_name") if name in first.tags}
    return xr.DataArray(values, coords, dims=(*labels_by_dim, *cell_dims), attrs=attrs)


def _cells(path: Path, block: Block) -> tuple[tuple[str, ...], dict[str, Any]]:
    """Return the dimensions and the coordinates of a block's cells."""
    rows_are = block.tags.get("row", "").lower()
    columns_are = block.tags.get("col", "").lower()
    width = len(block.columns)

    def degrees(cells: list[str]) -> np.ndarray:
        return numbers(path, cells, [block.line] * len(cells))

    if rows_are == "y" and columns_are == "x":
        return ("lat", "lon"), {"lat": degrees(block.labels), "lon": degrees(block.columns)}
    has_distinct_names = len(set(block.columns)) == width
    if rows_are == "t" and columns_are == "index" and has_distinct_names:
        return ("index",), {"index": block.columns}
    lat = block.extras.get("y", [])
    lon = block.extras.get("x", [])
    if rows_are == "t" and columns_are == "station" and len(lat) == len(lon) == width:
        coords = {"lat": ("station", degrees(lat)), "lon": ("station", degrees(lon)), "station": block.columns}
        return ("station",), coords
    raise GridselError(
        f"{path}, line {block.line}: cpt:row and cpt:col must be Y and X; T and index, with distinct names; "
        "or T and station, with a cpt:X and a cpt:Y for each."
    )


def _records(path: Path, blocks: list[Block], is_gridded: bool) -> dict[_Record, np.ndarray]:
    """A gridded block is one record. In any other, each row is one."""
    first = blocks[0]
    values_by_record: dict[_Record, np.ndarray] = {}
    for block in blocks:
        if block.columns != first.columns or (is_gridded and block.labels != first.labels):
            raise GridselError(f"{path}, line {block.line}: the cells differ from those of the first block.")
        if is_gridded:
            dates = [block.tags.get("t", "")]
            values_by_date = block.values[np.newaxis]
        else:
            dates = block.labels
            values_by_date = block.values
        periods = [_period(path, block.line, date) for date in dates]
        lead = None
        if "s" in block.tags:
            start = _period(path, block.line, block.tags["s"])
            lead = periods[0].month - start.month
        labels = {dim: block.tags.get(tag, "") for dim, tag in _TAG_OF_DIMENSION.items()}
        for date, period, values in zip(dates, periods, values_by_date, strict=True):
            record = _Record(period, lead, **labels)
            if record not in values_by_record:
                values_by_record[record] = values
            elif not np.array_equal(values_by_record[record], values, equal_nan=True):
                raise GridselError(f"{path}, line {block.line}: {date} occurs twice, with different values.")
    return values_by_record


def _period(path: Path, line: int, text: str) -> Period:
    period = cpt_period(text)
    if period is None:
        raise GridselError(f"{path}, line {line}: '{text[:40]}' is not a CPT date, such as 1981-06/09.")
    return period


def _time_axes(path: Path, records: list[_Record]) -> _TimeAxes:
    periods = [record.period for record in records]
    leads = [record.lead for record in records]
    first_months = np.array([period.month for period in periods])
    if any(lead is not None for lead in leads):
        lengths = {period.months for period in periods}
        if None in leads or len(lengths) > 1 or 0 in lengths:
            raise GridselError(
                f"{path} has forecasts, so each block needs a cpt:S, and a cpt:T of the same count of whole months."
            )
        starts = first_days(first_months - np.array(leads))
        return _TimeAxes({"start": starts, "lead": np.array(leads)}, months=lengths.pop())
    if all(period.is_year for period in periods):
        return _TimeAxes({"year": first_months // 12})
    time = np.array([period.start for period in periods], "datetime64[s]")
    if all(period.days for period in periods):
        return _TimeAxes({"time": time}, days=np.array([period.days for period in periods], float))
    return _TimeAxes({"time": time})


def _further_axes(records: list[_Record]) -> dict[str, np.ndarray]:
    """Label the records along level, model, member and category, wherever they differ in those."""
    axes = {}
    for dim in _TAG_OF_DIMENSION:
        labels = [getattr(record, dim) for record in records]
        if len(set(labels)) > 1:
            axes[dim] = np.array(labels)
    return axes
