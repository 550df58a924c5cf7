"""From a text file or a workbook to lines, and from a line to its cells."""

import csv
import re
import unicodedata
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from gridsel.errors import GridselError, unknown

MAX_TEXT_BYTES = 2**30
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# Among all code pages, a table's few letters would be read as those of another alphabet. Almost any bytes are valid
# in the last, so it comes last.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# Fixed columns run together where a minus sign fills the space between them, as in 26.5-99.9.
_JOINING_MINUS = re.compile(r"-(?<=\d-)(?=\d+\.)")
# A quoted cell that runs past the end of its line, and the end of one. A lone mark, for "ditto", is neither.
_OPENS_CELL = re.compile(r'(^|[,;\t|]) *"([^",;\t|]|"")([^"]|"")*$')
_CLOSES_CELL = re.compile(r'([^"]|"")*(?<![,;\t|])" *([,;\t|]|$)')
# What follows a name: units in brackets, or a hemisphere, as in Lat_S.
_AFTER_NAME = re.compile(r"[(\[]|[ _°]+o?([NSEWO]|north|south|east|west)$", re.IGNORECASE)
# Beyond this, a float no longer holds every whole number.
_LARGEST_EXACT_INTEGER = 1e15


def read_text(path: Path) -> str:
    """Read a file in whichever of the usual encodings it is in."""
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
    """Read a text file, or one sheet of a workbook, as lines with plain spaces, digits and minus signs."""
    text = _sheet_as_text(path, sheet) if path.suffix.lower() in WORKBOOKS else read_text(path)
    if not text.strip():
        raise GridselError(f"{path} is empty.")
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n")
    if '"' in text:
        _join_broken_cells(lines)
    return lines


def _join_broken_cells(lines: list[str]) -> None:
    """Put a row whose quoted cell has line breaks on its first line. The rest stay, empty, to keep the numbering."""
    unpaired = [place for place, line in enumerate(lines) if line.count('"') % 2]
    for first, last in pairwise(unpaired):
        if _OPENS_CELL.search(lines[first]) and _CLOSES_CELL.match(lines[last]):
            row = " ".join(lines[first : last + 1])
            lines[first : last + 1] = [row] + [""] * (last - first)


def _sheet_as_text(path: Path, wanted: str | None) -> str:
    """Write each row as one line with tabs between the cells, so that a line's number is its row's."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if wanted is not None and wanted not in book.sheet_names:
            raise unknown(f"sheet of {path}:", wanted, book.sheet_names)
        names = [wanted] if wanted else book.sheet_names
        rows_by_sheet = {}
        for name in names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            if sheet.height:
                rows_by_sheet[name] = sheet.to_python(skip_empty_area=False)
    except (CalamineError, OSError):
        raise GridselError(f"{path} is cut short, damaged, or not a workbook.") from None
    if len(rows_by_sheet) > 1:
        raise GridselError(f"{path} has {len(rows_by_sheet)} sheets. Set sheet to one of: {', '.join(rows_by_sheet)}.")
    if not rows_by_sheet:
        return ""
    (rows,) = rows_by_sheet.values()
    return "\n".join("\t".join(map(_cell_as_text, row)) for row in rows)


def _cell_as_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < _LARGEST_EXACT_INTEGER:
        return str(int(cell))
    return " ".join(str(cell).split())


def parted_at_minus(text: str) -> str:
    return _JOINING_MINUS.sub(" -", text)


def split(line: str, separator: str | None) -> list[str]:
    """Split a line into cells. A separator of None stands for runs of white space."""
    if separator is None:
        return [cell.strip('"') for cell in parted_at_minus(line).split()]
    if '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def key(name: object) -> str:
    """Strip a column's name of its letter case, spaces and punctuation, so that names can be compared."""
    return "".join(filter(str.isalnum, str(name).lower()))


@lru_cache(maxsize=4096)
def heading(name: str) -> str:
    """Return the `key` of a column's name, less any units or hemisphere."""
    return key(_AFTER_NAME.split(name)[0])


def words(name: str) -> list[str]:
    """Split a column's name, less any units in brackets, into its words in lower case. DayOfYear has three."""
    before_brackets = re.split(r"[(\[]", name)[0]
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", before_brackets)
    return re.findall(r"[^\W\d_]+", spaced.lower())
