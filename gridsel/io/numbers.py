"""Numbers in text, in any locale."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gridsel.errors import GridselError

_BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "---", ".", "?", "missing"}
_TRACES = {"t", "tr", "trace"}
# Asterisks after a number point to a footnote. Alone, they are a gap.
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?\**", re.IGNORECASE | re.ASCII)
_SPACED = re.compile(r"[-+]?[1-9]\d?\d?( \d\d\d)+([.,]\d*)?")
_OTHER_MARK = {",": ".", ".": ","}
_GROUPED = {
    grouping: re.compile(rf"[-+]?[1-9]\d?\d?({re.escape(grouping)}\d\d\d)+({re.escape(decimal)}\d*)?\**")
    for grouping, decimal in _OTHER_MARK.items()
}


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_blank(cell: str) -> bool:
    return cell.lower().strip("*") in _BLANKS


def certain_mark(cells: Sequence[str]) -> str | None:
    """The decimal mark, if some number has it where it cannot be grouping thousands."""
    for mark in ",.":
        if any(mark in cell and is_number(cell) and not _GROUPED[mark].fullmatch(cell) for cell in cells):
            return mark
    for cell in cells:
        if "," in cell and "." in cell and is_number(cell):
            return "," if cell.rfind(",") > cell.rfind(".") else "."
    return None


def likely_mark(path: Path, cells: Sequence[str], lines: Sequence[int], separator: str | None) -> str:
    """Where every number is like 1,234 or 1.234. The separator hints at a country; 974 beside 1.026, at thousands."""
    mark = "," if any("," in cell and is_number(cell) for cell in cells) else "."
    marked = [place for place, cell in enumerate(cells) if mark in cell and is_number(cell)]
    has_hundreds = any(re.fullmatch(r"-?\d{3}", cell) for cell in cells)
    may_group = (separator == "," or has_hundreds) if mark == "," else (separator == ";" and has_hundreds)
    if marked and may_group:
        raise GridselError(
            f"{path}, line {lines[marked[0]]}: the '{mark}' in {cells[marked[0]]} may mark decimals or thousands. "
            "Save the numbers without thousands separators."
        )
    return mark


def numbers(path: Path, cells: Sequence[str], lines: Sequence[int], mark: str | None = None) -> np.ndarray:
    """Cells as numbers, with NaN for blanks and 0 for a trace of rain."""
    mark = mark or certain_mark(cells) or likely_mark(path, cells, lines, None)
    values = {}
    for cell in dict.fromkeys(cells):
        values[cell] = _number(cell, _OTHER_MARK[mark])
        if np.isnan(values[cell]) and not is_blank(cell):
            line = lines[list(cells).index(cell)]
            raise GridselError(f"{path}, line {line}: '{cell[:40]}' is not a plain number. Leave a gap empty.")
    return np.array([values[cell] for cell in cells], float)


def _number(cell: str, grouping: str) -> float:
    if cell.lower() in _TRACES:
        return 0.0
    if _SPACED.fullmatch(cell):
        cell = cell.replace(" ", "")
    if _GROUPED[grouping].fullmatch(cell):
        cell = cell.replace(grouping, "")
    plain = cell.replace(",", ".")
    if not is_number(plain) or plain.count(".") > 1:
        return np.nan
    value = float(plain.rstrip("*"))
    return value if np.isfinite(value) else np.nan
