"""Cutting a file in CPT's text format into its blocks: a line of tags, then a row of column names, then values."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gridsel.errors import GridselError
from gridsel.io.codes import masked
from gridsel.io.numbers import is_blank, numbers
from gridsel.io.options import Options
from gridsel.io.text import read_lines, split

# A name and its value, such as cpt:nrow=31 or cf:standard_name=precipitation.
_TAG = re.compile(r"(?:cpt|cf):(\w+)\s*=\s*([^,;\t]*)", re.IGNORECASE)
# A line near the top may list the dates of all the blocks.
_DATE_LIST = re.compile(r"cpt:T[\s;,|]")
_LINES_AT_TOP = 10
_ANY_SEPARATORS = re.compile(r"[\s;,|]+")
_POSITIVE_COUNT = re.compile(r"[1-9]\d{0,8}", re.ASCII)


@dataclass(frozen=True)
class Block:
    """One map, or one table of stations or indices along time."""

    line: int  # the number of its line of tags
    tags: dict[str, str]
    columns: list[str]
    extras: dict[str, list[str]]  # the cpt:X, cpt:Y and other rows of a station block
    labels: list[str]  # of the rows
    values: np.ndarray  # (row, column)


class _Line(NamedTuple):
    number: int
    text: str


class _Row(NamedTuple):
    line: int
    label: str
    cells: list[str]  # after the label


def read_blocks(path: Path) -> Iterator[Block]:
    """Yield the blocks in the file's order. Each inherits the tags of earlier blocks that it does not set itself."""
    lines = []
    for number, text in enumerate(read_lines(path), 1):
        if text.strip('"\t ;,|'):
            lines.append(_Line(number, text.replace('"', "")))
    header_places = [place for place, line in enumerate(lines) if _is_header(line.text)]
    tags: dict[str, str] = {}
    block_dates = set()
    for start, stop in pairwise([*header_places, len(lines)]):
        header = lines[start]
        body = [line for line in lines[start + 1 : stop] if not _is_about_whole_file(line.text)]
        tags = tags | {name.lower(): value.strip() for name, value in _TAG.findall(header.text)}
        block_dates.add(tags.get("t"))
        if body or "nrow" in tags:
            yield _parse_block(path, header.number, tags, body)
    is_gridded = tags.get("row", "").upper() == "Y"
    if is_gridded and len(_listed_dates(lines)) > len(block_dates):
        raise GridselError(f"{path} lists more dates than it has blocks. The file is cut short.")


def _is_header(text: str) -> bool:
    return text.lstrip()[:3].lower() in ("cpt", "cf:") and "=" in text


def _is_about_whole_file(text: str) -> bool:
    return text.startswith("xmlns:") or _DATE_LIST.match(text) is not None


def _listed_dates(lines: list[_Line]) -> set[str]:
    for line in lines[:_LINES_AT_TOP]:
        if _DATE_LIST.match(line.text):
            _, *dates = _ANY_SEPARATORS.split(line.text)
            return set(dates) - {""}
    return set()


def _parse_block(path: Path, line: int, tags: dict[str, str], body: list[_Line]) -> Block:
    if not all(_POSITIVE_COUNT.fullmatch(tags.get(size, "")) for size in ("nrow", "ncol")):
        raise GridselError(f"{path}, line {line}: a block needs whole numbers for cpt:nrow and cpt:ncol.")
    height = int(tags["nrow"])
    width = int(tags["ncol"])
    columns, rows = _split_body(body, width)
    extras = {}
    value_rows = []
    for row in rows:
        if row.label.startswith("cpt:"):
            extras[row.label.removeprefix("cpt:").lower()] = row.cells[:width]
        else:
            value_rows.append(row)
    if len(value_rows) != height or len(columns) != width:
        hint = " The file may be cut short." if len(value_rows) < height else ""
        raise GridselError(
            f"{path}, line {line}: the block declares {height} rows of {width} values, but has {len(value_rows)} of "
            f"{len(columns)}.{hint}"
        )
    values = _parse_values(path, value_rows, width)
    if not is_blank(tags.get("missing", "")):
        codes = numbers(path, [tags["missing"]], [line]).tolist()
        values = masked(values, Options(), codes)
    labels = [row.label for row in value_rows]
    return Block(line, tags, columns, extras, labels, values)


def _split_body(body: list[_Line], width: int) -> tuple[list[str], list[_Row]]:
    """Return the names of the columns, and the rows below them."""
    if not body:
        return [], []
    separator = _separator(body[-1].text, width)
    names = [cell for cell in split(body[0].text, separator) if cell]
    rows = []
    for line in body[1:]:
        cells = split(line.text, separator) or [""]
        rows.append(_Row(line.number, label=cells[0], cells=cells[1:]))
    return names[-width:], rows


def _separator(row_of_values: str, width: int) -> str | None:
    """CPT writes tabs, but a spreadsheet may have saved another separator. None stands for white space."""
    for mark in "\t;|,":
        if mark in row_of_values and len(split(row_of_values, mark)) > width:
            return mark
    return None


def _parse_values(path: Path, rows: list[_Row], width: int) -> np.ndarray:
    cells = []
    for row in rows:
        if len(row.cells) < width or any(row.cells[width:]):
            raise GridselError(
                f"{path}, line {row.line}: there are {len(row.cells)} values, where cpt:ncol is {width}."
            )
        cells += row.cells[:width]
    try:
        values = np.array(cells, float)
    except ValueError:
        # Only blanks and decimal commas need the slower reader.
        line_of_cell = np.repeat([row.line for row in rows], width).tolist()
        values = numbers(path, cells, line_of_cell)
    return values.reshape(len(rows), width)
