"""From a text file or a workbook to rows of cells."""

import csv
import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from gridsel.errors import GridselError, unknown

MAX_TEXT_BYTES = 2**30
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# Among all code pages, a table's few letters would be read as those of another alphabet. Almost any bytes are valid
# in the last, so it comes last.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# Where several serve equally well, the first is taken. None is runs of white space.
_SEPARATORS = (";", "\t", "|", None, ",")


class Row(NamedTuple):
    line: int
    cells: list[str]
    comment: bool

    @property
    def filled(self) -> list[str]:
        """The cells, less the empty ones at the end."""
        return self.cells[: max(place + 1 for place, cell in enumerate(self.cells) if cell)]


def read_text(path: Path) -> str:
    from charset_normalizer import from_bytes

    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise GridselError(f"{path} is past the limit of 1 GiB for a text file. Convert it to NetCDF.")
        readings = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=10)
    except OSError as error:
        raise GridselError(f"Could not read {path}: {error.strerror}.") from None
    decoded = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if decoded is None or "\0" in str(decoded):
        raise GridselError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252.")
    return str(decoded).removeprefix("\ufeff")


def read_lines(path: Path, sheet: str | None = None) -> list[str]:
    text = _sheet_as_text(path, sheet) if path.suffix.lower() in WORKBOOKS else read_text(path)
    if not text.strip():
        raise GridselError(f"{path} is empty.")
    return re.split(r"\r\n?|\n", unicodedata.normalize("NFKC", text).replace("\u2212", "-"))


def _sheet_as_text(path: Path, wanted: str | None) -> str:
    """With tabs between the cells, so that a line's number is its row's."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if wanted is not None and wanted not in book.sheet_names:
            raise unknown(f"sheet of {path}:", wanted, book.sheet_names)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False)
            for name in ([wanted] if wanted else book.sheet_names)
        }
        filled = {name: sheet.to_python(skip_empty_area=False) for name, sheet in sheets.items() if sheet.height}
    except (CalamineError, OSError):
        raise GridselError(f"{path} is cut short, damaged, or not a workbook.") from None
    if len(filled) > 1:
        raise GridselError(f"{path} has {len(filled)} sheets. Set sheet to one of: {', '.join(filled)}.")
    return "\n".join("\t".join(map(_cell_as_text, row)) for rows in filled.values() for row in rows)


def _cell_as_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return str(int(cell))
    return " ".join(str(cell).split())


def split_rows(
    path: Path, lines: Sequence[str], is_data: Callable[[list[str]], bool], comments: str = r"\s*#"
) -> tuple[list[Row], str | None]:
    """The rows that are not empty, and the separator: that under which most lines are data."""
    sample = [line for line in lines[:: len(lines) // 200 + 1] if not re.match(comments, line)]

    def data_lines(separator: str | None) -> int:
        return sum(is_data(split(line, separator)) for line in sample)

    rows = []
    try:
        separator = max(_SEPARATORS, key=data_lines)
        for number, line in enumerate(lines, 1):
            is_comment = re.match(comments, line) is not None
            cells = split(line.lstrip("# \t") if is_comment else line, separator)
            if any(cells):
                rows.append(Row(number, cells, is_comment))
    except csv.Error as error:
        raise GridselError(f"{path} is not a table: {error}.") from None
    return rows, separator


def split(line: str, separator: str | None) -> list[str]:
    if separator is None:
        # Fixed columns run together where a minus sign fills the space between them.
        return [cell.strip('"') for cell in re.sub(r"(?<=\d)(?=-\d+\.)", " ", line).split()]
    if '"' in line:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    return [cell.strip() for cell in line.split(separator)]


def key(name: object) -> str:
    """A column's name without its letter case, spaces or punctuation."""
    return "".join(filter(str.isalnum, str(name).lower()))


def heading(name: str) -> str:
    """That, without any units in brackets."""
    return key(re.split(r"[(\[]", name)[0])
