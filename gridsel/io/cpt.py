"""The text format of IRI's Climate Predictability Tool, version 10."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from gridsel.errors import GridselError, choose
from gridsel.inputs.timeline import first_days
from gridsel.io.codes import Guard, masked
from gridsel.io.dates import Period, cpt_period
from gridsel.io.numbers import is_blank, numbers
from gridsel.io.options import Options
from gridsel.io.text import read_lines, split

_TAG = re.compile(r"(?:cpt|cf):(\w+)\s*=\s*([^,;\t]*)", re.IGNORECASE)
_KEYS = {"z": "level", "model": "model", "m": "member", "c": "category"}
_MAX_VALUES = 2**28


@dataclass(frozen=True)
class _Block:
    line: int
    tags: dict[str, str]
    columns: list[str]
    extras: dict[str, list[str]]  # the cpt:X, cpt:Y and other rows of a station block
    labels: list[str]
    values: np.ndarray


def read_cpt(path: Path, variable: str | None, options: Options) -> xr.DataArray:
    """One field of the file, or one index."""
    fields: dict[str, list[_Block]] = defaultdict(list)
    for block in _blocks(path):
        fields[block.tags.get("field") or "field"].append(block)
    if not fields:
        raise GridselError(f"{path} has a CPT header but no data.")
    found: dict[str, xr.DataArray] = {}
    for name, blocks in fields.items():
        data = _assemble(path, blocks)
        if "index" in data.dims:
            found |= {str(index): data.sel(index=index, drop=True) for index in data["index"].values}
        else:
            found[name] = data
    name = choose(path, list(found), variable)
    data = found[name].copy(data=masked(found[name].values, options)).rename(name)
    Guard.of(path, name, data.attrs, options).check(data.values)
    return data


def _separator(line: str, width: int) -> str | None:
    """That of a row of values. CPT writes tabs, but a spreadsheet may have saved others."""
    return next((mark for mark in "\t;|," if mark in line and len(split(line, mark)) > width), None)


def _blocks(path: Path) -> Iterator[_Block]:
    lines = [
        (number, line.replace('"', "")) for number, line in enumerate(read_lines(path), 1) if line.strip('"\t ;,|')
    ]
    is_header = [line.lstrip()[:3].lower() in ("cpt", "cf:") and "=" in line for _, line in lines]
    starts = [place for place, header in enumerate(is_header) if header]
    tags: dict[str, str] = {}
    listed = next((re.split(r"[\s;,|]+", line)[1:] for _, line in lines[:10] if re.match(r"cpt:T[\s;,|]", line)), [])
    dates = set()
    for start, end in pairwise([*starts, len(lines)]):
        body = [row for row in lines[start + 1 : end] if not re.match(r"xmlns:|cpt:T[\s;,|]", row[1])]
        tags = tags | {name.lower(): value.strip() for name, value in _TAG.findall(lines[start][1])}
        dates.add(tags.get("t"))
        if body or "nrow" in tags:
            yield _block(path, lines[start][0], tags, body)
    if tags.get("row", "").upper() == "Y" and len(set(listed) - {""}) > len(dates):
        raise GridselError(f"{path} lists more dates than it has blocks. The file is cut short.")


def _block(path: Path, number: int, tags: dict[str, str], body: list[tuple[int, str]]) -> _Block:
    if not all(re.fullmatch(r"[1-9]\d{0,8}", tags.get(size, ""), re.ASCII) for size in ("nrow", "ncol")):
        raise GridselError(f"{path}, line {number}: a block needs whole numbers for cpt:nrow and cpt:ncol.")
    rows, width = int(tags["nrow"]), int(tags["ncol"])
    separator = _separator(body[-1][1], width) if body else None
    split_body = [(at, split(line, separator) or [""]) for at, line in body]
    extras = {cells[0][4:].lower(): cells[1 : width + 1] for _, cells in split_body[1:] if cells[0].startswith("cpt:")}
    data = [(at, cells) for at, cells in split_body[1:] if not cells[0].startswith("cpt:")]
    columns = [cell for cell in split_body[0][1] if cell][-width:] if body else []
    if len(data) != rows or len(columns) != width:
        raise GridselError(
            f"{path}, line {number}: the block declares {rows} rows of {width} values, but has {len(data)} of "
            f"{len(columns)}.{' The file may be cut short.' * (len(data) < rows)}"
        )
    for at, cells in data:
        if len(cells) <= width or any(cells[width + 1 :]):
            raise GridselError(f"{path}, line {at}: there are {len(cells) - 1} values, where cpt:ncol is {width}.")
    flat = [cell for _, cells in data for cell in cells[1 : width + 1]]
    try:
        values = np.array(flat, float)
    except ValueError:
        values = numbers(path, flat, [at for at, _ in data for _ in range(width)])
    code = [] if is_blank(tags.get("missing", "")) else numbers(path, [tags["missing"]], [number]).tolist()
    values = masked(values.reshape(rows, width), Options(), code)
    return _Block(number, tags, columns, extras, [cells[0] for _, cells in data], values)


def _period(path: Path, line: int, text: str) -> Period:
    period = cpt_period(text)
    if period is None:
        raise GridselError(f"{path}, line {line}: '{text[:40]}' is not a CPT date, such as 1981-06/09.")
    return period


def _places(path: Path, block: _Block) -> tuple[tuple[str, ...], dict[str, Any]]:
    """The dimensions and coordinates of the cells."""
    layout = block.tags.get("row", "").lower(), block.tags.get("col", "").lower()

    def degrees(cells: list[str]) -> np.ndarray:
        return numbers(path, cells, [block.line] * len(cells))

    if layout == ("y", "x"):
        return ("lat", "lon"), {"lat": degrees(block.labels), "lon": degrees(block.columns)}
    if layout == ("t", "index") and len(set(block.columns)) == len(block.columns):
        return ("index",), {"index": block.columns}
    if layout == ("t", "station") and all(len(block.extras.get(row, ())) == len(block.columns) for row in "xy"):
        coords = {"lat": ("station", degrees(block.extras["y"])), "lon": ("station", degrees(block.extras["x"]))}
        return ("station",), coords | {"station": block.columns}
    raise GridselError(
        f"{path}, line {block.line}: cpt:row and cpt:col must be Y and X; T and index, with distinct names; "
        "or T and station, with a cpt:X and a cpt:Y for each."
    )


def _assemble(path: Path, blocks: list[_Block]) -> xr.DataArray:
    """One field's blocks, keyed by their tags and not by their order."""
    first = blocks[0]
    cells, coords = _places(path, first)
    records: dict[tuple[Any, ...], np.ndarray] = {}
    for block in blocks:
        gridded = len(cells) == 2
        if block.columns != first.columns or (gridded and block.labels != first.labels):
            raise GridselError(f"{path}, line {block.line}: the cells differ from those of the first block.")
        dates = [block.tags.get("t", "")] if gridded else block.labels
        periods = [_period(path, block.line, date) for date in dates]
        ahead = periods[0].month - _period(path, block.line, block.tags["s"]).month if "s" in block.tags else None
        for date, period, values in zip(dates, periods, [block.values] if gridded else block.values, strict=True):
            key = (period, ahead, *(block.tags.get(tag, "") for tag in _KEYS))
            if not np.array_equal(records.setdefault(key, values), values, equal_nan=True):
                raise GridselError(f"{path}, line {block.line}: {date} occurs twice, with different values.")
    keys = list(zip(*records, strict=True))
    axes = _time_axes(path, keys[0], keys[1], coords) | {
        dim: np.array(k) for dim, k in zip(_KEYS.values(), keys[2:], strict=True) if len(set(k)) > 1
    }
    index = []
    for dim, labels in axes.items():
        coords[dim], once, places = np.unique(labels, return_index=True, return_inverse=True)
        index.append(places)
        if dim == "time" and "days" in coords:
            coords["days"] = "time", coords["days"][once]
    shape = (*(len(coords[dim]) for dim in axes), *next(iter(records.values())).shape)
    if len(set(zip(*index, strict=True))) < len(records) or np.prod(shape, dtype=float) > _MAX_VALUES:
        raise GridselError(f"{path} mixes blocks that make no one field, such as seasons of different lengths.")
    values = np.full(shape, np.nan)
    values[tuple(index)] = list(records.values())
    attrs = {name: first.tags[name] for name in ("units", "standard_name") if name in first.tags}
    return xr.DataArray(values, coords, (*axes, *cells), attrs=attrs)


def _time_axes(
    path: Path, periods: Sequence[Period], ahead: Sequence[int | None], coords: dict[str, Any]
) -> dict[str, np.ndarray]:
    """Each record's labels in time. The seasons' lengths are added to `coords`."""
    months = np.array([period.month for period in periods])
    if any(lead is not None for lead in ahead):
        lengths = {period.months for period in periods}
        if None in ahead or len(lengths) > 1 or 0 in lengths:
            raise GridselError(
                f"{path} has forecasts, so each block needs a cpt:S, and a cpt:T of the same count of whole months."
            )
        coords["months"] = lengths.pop()
        return {"start": first_days(months - np.array(ahead)), "lead": np.array(ahead)}
    if all(period.is_year for period in periods):
        return {"year": months // 12}
    if all(period.days for period in periods):
        coords["days"] = np.array([period.days for period in periods], float)
    return {"time": np.array([period.start for period in periods], "datetime64[s]")}
