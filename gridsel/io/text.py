"""Tables in text, as people and spreadsheets save them."""

import csv
import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gridsel.errors import GridselError

MAX_TEXT_BYTES = 2**30
_BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "---", ".", "?", "missing"}
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_CODE = re.compile(r"-9(\.9+0*|9+(\.9*0*)?)|99+\.9+0*|999+(\.0*)?")
_THOUSANDS = r"[-+]?[1-9]\d?\d?({}\d\d\d)+({}\d*)?"


class Row(NamedTuple):
    line: int
    cells: list[str]
    comment: bool


def read_lines(path: Path) -> list[str]:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise GridselError(f"{path} is past the limit of 1 GiB for a text file. Convert it to NetCDF.")
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise GridselError(f"Could not read {path}: {error.strerror}.") from None
    if "\0" in text:
        raise GridselError(f"{path} is not UTF-8 text. If it is a spreadsheet or UTF-16, save it as CSV in UTF-8.")
    if not text.strip():
        raise GridselError(f"{path} is empty.")
    return unicodedata.normalize("NFKC", text).replace("\u2212", "-").split("\n")


def split_rows(
    path: Path, lines: Sequence[str], is_data: Callable[[list[str]], bool], comments: str
) -> tuple[list[Row], str | None]:
    """The rows that are not empty, and the separator: that under which most lines are data."""
    sample = [line for line in lines[:: len(lines) // 200 + 1] if not re.match(comments, line)]
    try:
        separator = max((";", "\t", "|", None, ","), key=lambda s: sum(is_data(_split(line, s)) for line in sample))
        rows = []
        for number, line in enumerate(lines, 1):
            comment = re.match(comments, line) is not None
            cells = _split(line.lstrip("# \t") if comment else line, separator)
            if any(cells):
                rows.append(Row(number, cells, comment))
    except csv.Error as error:
        raise GridselError(f"{path} is not a table: {error}.") from None
    return rows, separator


def _split(line: str, separator: str | None) -> list[str]:
    if separator is None:
        # Fixed columns run together where a minus sign fills the space between them.
        return [cell.strip('"') for cell in re.sub(r"(?<=\d)(?=-\d+\.)", " ", line).split()]
    cells = (
        next(csv.reader([line], delimiter=separator, skipinitialspace=True)) if '"' in line else line.split(separator)
    )
    return [cell.strip() for cell in cells]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_blank(cell: str) -> bool:
    return cell.lower() in _BLANKS


def key(name: object) -> str:
    """A column's name without its letter case, spaces or punctuation."""
    return "".join(filter(str.isalnum, str(name).lower()))


def decimal_mark(path: Path, cells: Sequence[str], lines: Sequence[int], separator: str | None) -> str:
    """The numbers together decide. In 1,234 or 1.234 alone, the mark could as well group thousands."""
    found = [cell for cell in cells if is_number(cell)]
    marked = {mark: [cell for cell in found if mark in cell] for mark in ",."}
    for mark, other in (",.", ".,"):
        if not all(re.fullmatch(_THOUSANDS.format(re.escape(mark), re.escape(other)), cell) for cell in marked[mark]):
            return mark
    if marked[","] and marked["."]:
        return max(",.", key=lambda mark: sum(cell.rfind(mark) > cell.rfind(",."[mark == ","]) >= 0 for cell in found))
    # A file's separator hints at its country, and short whole numbers beside 1.026 hint at thousands.
    mark, hundreds = "," if marked[","] else ".", any(re.fullmatch(r"-?\d{3}", cell) for cell in found)
    if marked[mark] and (separator == "," or hundreds if mark == "," else separator == ";" and hundreds):
        raise GridselError(
            f"{path}, line {lines[list(cells).index(marked[mark][0])]}: the '{mark}' in {marked[mark][0]} may mark "
            "decimals or thousands. Save the numbers without thousands separators."
        )
    return mark


def numbers(path: Path, cells: Sequence[str], lines: Sequence[int], mark: str | None = None) -> np.ndarray:
    """Cells as numbers, with NaN for blanks."""
    mark = mark or decimal_mark(path, cells, lines, None)
    other = "." if mark == "," else ","
    grouping = re.compile(_THOUSANDS.format(re.escape(other), re.escape(mark)))
    values = np.full(len(cells), np.nan)
    for place, cell in enumerate(cells):
        plain = (cell.replace(other, "") if other in cell and grouping.fullmatch(cell) else cell).replace(",", ".")
        if is_number(plain) and plain.count(".") < 2 and np.isfinite(value := float(plain)):
            values[place] = value
        elif not is_blank(cell):
            raise GridselError(f"{path}, line {lines[place]}: '{cell[:40]}' is not a plain number. Leave a gap empty.")
    return values


def declared_codes(notes: Sequence[Row]) -> list[float]:
    """The missing codes in the text around a table: one alone on a line, or in a line that says "missing"."""
    codes = []
    for row in notes:
        text = " ".join(row.cells).strip()
        words = [word.replace(",", ".") for word in re.findall(r"-?\d+(?:[.,]\d+)?", text)]
        if "miss" in text.lower():
            codes += [float(word) for word in words if _CODE.fullmatch(word)]
        elif is_number(text) and len(words) == 1 and not row.comment and not re.fullmatch(r"[12]\d\d\d", text):
            codes.append(float(words[0]))
    return codes


def looks_like_code(value: float) -> bool:
    return abs(value) >= 1e20 or value in (-32767, -32768) or _CODE.fullmatch(f"{value:.6g}") is not None


def refuse_undeclared_codes(path: Path, values: np.ndarray) -> None:
    seen = np.unique(values[~np.isnan(values)])
    suspects = [value for value in (*seen[:3], *seen[-3:]) if looks_like_code(value)]
    rest = np.setdiff1d(seen, suspects)
    for value in suspects if len(rest) else ():
        beyond = max(rest[0] - value, value - rest[-1])
        if beyond > np.ptp(rest) / 2 or (value < 0 <= rest[0]):
            raise GridselError(
                f"{path} holds {value:g}, far outside its other values ({rest[0]:g} to {rest[-1]:g}), and does not "
                f"declare it missing. If it is, set missing: {value:g}; if it is real, set missing: []."
            )


def user_codes(missing: float | Sequence[float] | None) -> list[float] | None:
    try:
        return None if missing is None else np.atleast_1d(np.asarray(missing, float)).tolist()
    except (TypeError, ValueError):
        raise GridselError(f"missing must be a number or a list of numbers, not {missing!r}.") from None


def masked(
    path: Path, values: np.ndarray, declared: Sequence[float], missing: float | Sequence[float] | None
) -> np.ndarray:
    """Apply the file's own codes and the user's. A user who names any has settled what else is real."""
    codes = [*declared, *(user_codes(missing) or ())]
    values = np.where(np.isclose(values[..., None], codes, rtol=1e-6, atol=0).any(axis=-1), np.nan, values)
    if missing is None:
        refuse_undeclared_codes(path, values)
    return values
