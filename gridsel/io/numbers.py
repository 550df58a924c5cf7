"""Numbers in text, in any locale."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from gridsel.errors import GridselError
from gridsel.io.codes import looks_like_code

_BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "---", ".", "?", "missing"}
_TRACES = {"t", "tr", "trace"}
# Digits with any points and commas, and perhaps an exponent. Asterisks after a number point to a footnote.
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?\**", re.IGNORECASE | re.ASCII)
# Such as 1 234,5.
_GROUPED_BY_SPACES = re.compile(r"[-+]?[1-9]\d?\d?( \d\d\d)+([.,]\d*)?")
# Such as 1,234.5 and 1.234,5, under the mark that groups the thousands.
_GROUPED_BY = {
    ",": re.compile(r"[-+]?[1-9]\d?\d?(,\d\d\d)+(\.\d*)?\**"),
    ".": re.compile(r"[-+]?[1-9]\d?\d?(\.\d\d\d)+(,\d*)?\**"),
}
_PLAIN_CHARACTERS = re.compile(r"[-+.0-9eE]*")
_THREE_DIGITS = re.compile(r"-?\d{3}")
_CELLS_FOR_MARK = 1000
# About the square root of 1000: past this, 1.304 is nearer to the other numbers as a decimal than as 1304.
_MOST_TIMES_THE_OTHERS = 30


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_blank(cell: str) -> bool:
    """Tell whether a cell marks a gap: it is empty, all asterisks, or a word such as NA."""
    return cell.lower().strip("*") in _BLANKS


def _with_decimal_mark(cells: Sequence[str], mark: str) -> list[str]:
    found = (cell for cell in cells if mark in cell and is_number(cell) and not _GROUPED_BY[mark].fullmatch(cell))
    return list(islice(found, _CELLS_FOR_MARK))


def certain_mark(cells: Sequence[str]) -> str | None:
    """Find the decimal mark: the one that more numbers have where it cannot be grouping thousands."""
    comma_count = len(_with_decimal_mark(cells, ","))
    point_count = len(_with_decimal_mark(cells, "."))
    if comma_count or point_count:
        return "," if comma_count >= point_count else "."
    for cell in cells:
        if "," in cell and "." in cell and is_number(cell):
            return "," if cell.rfind(",") > cell.rfind(".") else "."
    return None


def likely_mark(path: Path, cells: Sequence[str], lines: Sequence[int], separator: str | None) -> str:
    """Guess the decimal mark where every number is like 1,234 or 1.234, or refuse to.

    The separator of the columns hints at a country, and 974 beside 1.026 hints at thousands.
    """
    has_hundreds = any(_THREE_DIGITS.fullmatch(cell) for cell in cells)
    if any("," in cell and is_number(cell) for cell in cells):
        mark = ","
        may_group_thousands = separator == "," or has_hundreds
    else:
        mark = "."
        may_group_thousands = separator == ";" and has_hundreds
    if may_group_thousands:
        for cell, line in zip(cells, lines, strict=True):
            if mark in cell and is_number(cell):
                raise GridselError(
                    f"{path}, line {line}: the '{mark}' in {cell} may mark decimals or thousands. "
                    "Save the numbers without thousands separators."
                )
    return mark


def numbers(path: Path, cells: Sequence[str], lines: Sequence[int], mark: str | None = None) -> np.ndarray:
    """Read cells as numbers, with NaN for blanks and 0 for a trace of rain. `lines` says where each cell is."""
    decimal_mark = mark or certain_mark(cells) or likely_mark(path, cells, lines, None)
    thousands_mark = "." if decimal_mark == "," else ","
    if decimal_mark == "." and _PLAIN_CHARACTERS.fullmatch("".join(cells)):
        with suppress(ValueError):
            values = np.array([float(cell or "nan") for cell in cells])
            if not np.isinf(values).any():
                return values
    # Cells repeat a great deal, so each text is parsed once.
    value_of = {}
    for cell in dict.fromkeys(cells):
        value_of[cell] = _number_or_nan(cell, thousands_mark)
        if np.isnan(value_of[cell]) and not is_blank(cell):
            line = lines[list(cells).index(cell)]
            raise GridselError(f"{path}, line {line}: '{cell[:40]}' is not a plain number. Leave a gap empty.")
    _refuse_doubtful_thousands(path, cells, lines, value_of, thousands_mark)
    return np.array([value_of[cell] for cell in cells], float)


def _refuse_doubtful_thousands(
    path: Path, cells: Sequence[str], lines: Sequence[int], value_of: dict[str, float], thousands_mark: str
) -> None:
    """Beside 974,5 the cell 1.304 is over a thousand. Beside 0,5 it is likelier that the decimal marks are mixed."""
    if not any(thousands_mark in cell for cell in value_of):
        return
    size_of = {cell: abs(value) for cell, value in value_of.items() if abs(value) > 0 and not looks_like_code(value)}
    doubtful = {cell for cell in size_of if _GROUPED_BY[thousands_mark].fullmatch(cell) and cell[-4] == thousands_mark}
    others = size_of.keys() - doubtful
    if not doubtful or not others:
        return
    least, greatest_other = min(doubtful, key=size_of.__getitem__), max(others, key=size_of.__getitem__)
    if size_of[least] > _MOST_TIMES_THE_OTHERS * size_of[greatest_other]:
        raise GridselError(
            f"{path}, line {lines[list(cells).index(least)]}: beside {greatest_other}, the '{thousands_mark}' in "
            f"{least} may mark decimals or thousands. Save the numbers with one decimal mark, and none for thousands."
        )


def _number_or_nan(cell: str, thousands_mark: str) -> float:
    if cell.lower() in _TRACES:
        return 0.0
    if _GROUPED_BY_SPACES.fullmatch(cell):
        cell = cell.replace(" ", "")
    if _GROUPED_BY[thousands_mark].fullmatch(cell):
        cell = cell.replace(thousands_mark, "")
    plain = cell.replace(",", ".")
    if not is_number(plain) or plain.count(".") > 1:
        return np.nan
    value = float(plain.rstrip("*"))
    return value if np.isfinite(value) else np.nan
