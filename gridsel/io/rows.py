"""The rows of a table of text. Cells repeat a great deal, so each different text is held, and later parsed, once."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gridsel.errors import GridselError
from gridsel.io.text import parted_at_minus, split

COMMENT = r"\s*#"
# Where several serve equally well, the first is taken. None is runs of white space.
_SEPARATORS = (";", "\t", "|", None, ",")
# About this many lines decide the separator.
_SAMPLED_LINES = 200
# From this many characters on, it pays to load the kernel that splits them.
_LARGE_TEXT = 2_000_000
_EMPTY = 0


class Row(NamedTuple):
    """One line of a table, with its number in the file."""

    line: int
    cells: list[str]
    is_comment: bool

    @property
    def filled(self) -> list[str]:
        """The cells, less the empty ones at the end."""
        last_filled = max(place for place, cell in enumerate(self.cells) if cell)
        return self.cells[: last_filled + 1]

    def cell(self, place: int) -> str:
        """Return the cell in a column, which is empty if the row stops short of it."""
        return self.cells[place] if place < len(self.cells) else ""


class Cells(NamedTuple):
    """Some cells of a table."""

    texts: list[str]  # the different ones, in the order in which they first appear
    lines: list[int]  # where each of those first appears
    codes: np.ndarray  # for each cell, the place of its text

    @classmethod
    def of(cls, keys: np.ndarray, text_of: Callable[[Any], str], lines: np.ndarray) -> "Cells":
        """From a number for each cell, a column after a column. `lines` are those of one column."""
        codes, different_keys = pd.factorize(keys)
        # The codes count up as new keys appear.
        first_cells = np.searchsorted(np.maximum.accumulate(codes), np.arange(len(different_keys)))
        return cls([text_of(key) for key in different_keys.tolist()], lines[first_cells % len(lines)].tolist(), codes)

    def each(self, function: Callable[[str], Any]) -> np.ndarray:
        """What `function` gives for each cell's text."""
        return np.array([function(text) for text in self.texts])[self.codes]


@dataclass(frozen=True)
class Rows:
    """Lines of a table, none of them empty. A column's *place* counts from 0."""

    texts: list[str]
    cells: np.ndarray  # all the file's cells in turn, each as the place of its text
    # The others have one value for each row.
    first_cells: np.ndarray
    widths: np.ndarray
    filled_widths: np.ndarray  # less the empty cells at the end
    lines: np.ndarray
    is_comment: np.ndarray

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, place: Any) -> Row:
        first = self.first_cells[place]
        cells = self.cells[first : first + self.widths[place]].tolist()
        return Row(int(self.lines[place]), [self.texts[cell] for cell in cells], bool(self.is_comment[place]))

    def __iter__(self) -> Iterator[Row]:
        return (self[place] for place in range(len(self)))

    def at(self, which: slice | np.ndarray) -> "Rows":
        """Some of the rows, in their order."""
        if isinstance(which, np.ndarray):
            places = np.flatnonzero(which) if which.dtype == bool else which
            # Most often they are one run of rows, which needs no copy.
            is_one_run = len(places) and places[-1] - places[0] + 1 == len(places)
            which = slice(places[0], places[-1] + 1) if is_one_run else places
        by_row = ("first_cells", "widths", "filled_widths", "lines", "is_comment")
        return replace(self, **{name: getattr(self, name)[which] for name in by_row})

    def sample(self, size: int) -> list[Row]:
        return list(self.at(slice(None, None, len(self) // size + 1)))

    def columns(self, places: Sequence[int]) -> Cells:
        """The cells of one column after those of another. They are empty where a row stops short."""
        column_places = np.array(places, int)[:, None]
        cells = self.cells.take(self.first_cells + column_places, mode="clip")
        cells[column_places >= self.widths] = _EMPTY
        return Cells.of(cells.ravel(), self.texts.__getitem__, self.lines)

    def has_empty_cell(self) -> bool:
        empty_before = np.append(0, np.cumsum(self.cells == _EMPTY))
        return bool((empty_before[self.first_cells + self.widths] > empty_before[self.first_cells]).any())


def split_rows(
    path: Path, lines: list[str], is_data: Callable[[list[str]], bool], comments: str = COMMENT
) -> tuple[Rows, str | None]:
    """Split the lines that are not empty, at the separator under which most of them are data. Return that too."""
    stride = len(lines) // _SAMPLED_LINES + 1
    sample = [line for line in lines[::stride] if not re.match(comments, line)]

    def count_data_lines(separator: str | None) -> int:
        return sum(is_data(split(line, separator)) for line in sample)

    is_comment = np.zeros(len(lines), bool)
    for place in [place for place, line in enumerate(lines) if "#" in line and re.match(comments, line)]:
        is_comment[place] = True
        lines[place] = lines[place].lstrip("# \t")
    is_large = stride * sum(map(len, sample)) >= _LARGE_TEXT
    try:
        separator = max(_SEPARATORS, key=count_data_lines)
        texts, cells, widths = _split_many(lines, separator) if is_large else _split_few(lines, separator)
    except csv.Error as error:
        raise GridselError(f"{path} is not a table: {error}.") from None
    return _as_rows(texts, cells, widths, is_comment), separator


def _numbered(cells: Iterable[str]) -> tuple[list[str], np.ndarray]:
    """The different texts, of which the first is the empty one, and each cell's place among them."""
    codes, texts = pd.factorize(np.array(["", *cells], object))
    return texts.tolist(), codes[1:].astype(np.int32)


def _split_few(lines: list[str], separator: str | None) -> tuple[list[str], np.ndarray, np.ndarray]:
    rows = [split(line, separator) for line in lines]
    return *_numbered(chain.from_iterable(rows)), np.array([len(row) for row in rows])


def _split_many(lines: list[str], separator: str | None) -> tuple[list[str], np.ndarray, np.ndarray]:
    from gridsel.kernels.text import split_cells

    if separator is None:
        lines = parted_at_minus("\n".join(lines)).split("\n")
    found = split_cells(lines, separator)
    texts, places = _numbered(split(text, separator)[0] if '"' in text else text.strip() for text in found.texts)
    return texts, places.take(found.cells), found.widths


def _as_rows(texts: list[str], cells: np.ndarray, widths: np.ndarray, is_comment: np.ndarray) -> Rows:
    first_cells = np.cumsum(widths) - widths
    filled_widths = widths.copy()
    # Each pass takes one empty cell off the end of the rows that still have one.
    unsettled = np.flatnonzero(widths)
    while len(unsettled):
        unsettled = unsettled[cells[first_cells[unsettled] + filled_widths[unsettled] - 1] == _EMPTY]
        filled_widths[unsettled] -= 1
        unsettled = unsettled[filled_widths[unsettled] > 0]
    lines = np.arange(1, len(widths) + 1)
    return Rows(texts, cells, first_cells, widths, filled_widths, lines, is_comment).at(filled_widths > 0)
