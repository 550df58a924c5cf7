"""Latitudes and longitudes in a table, whose hemisphere may stand in the heading or beside each number."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gridsel.errors import GridselError
from gridsel.io.numbers import is_number, numbers
from gridsel.io.text import words

# O is for Ouest or Oeste. A small o is what the sign º becomes when the text is read.
_DEGREES = re.compile(r"([NSEWO]?) ?([-+]?[.,]?\d[\d.,]*) ?[°o]? ?([NSEWOnsew]?)")
_SOUTH_OR_WEST = {"s", "w", "south", "west", "sud", "sur", "sul", "ouest", "oeste", "degs", "degw"}
# Beside one of these, as in (N/S), (west negative) or (S is -ve), the numbers have their own signs.
_NORTH_OR_EAST = {"n", "e", "north", "east"}
_NEGATIVE = re.compile(r"n[eé]g|minus|\B-|-\B", re.IGNORECASE)
HEMISPHERES = {"N", "S", "E", "W", "O"}


def is_degrees(cell: str) -> bool:
    return is_number(cell) or _DEGREES.fullmatch(cell) is not None


def says_south_or_west(label: str) -> bool:
    label_words = set(words(re.sub(r"[(\[]", " ", re.sub(r"\bo?O\b", "W", label))))
    is_signed = label_words & _NORTH_OR_EAST or _NEGATIVE.search(label)
    return bool(label_words & _SOUTH_OR_WEST) and not is_signed


def degrees(path: Path, label: str, cells: Sequence[str], lines: Sequence[int]) -> np.ndarray:
    """Read the cells under one heading, its `label`, as degrees north or east."""
    plain_cells = []
    is_south_or_west = []
    for cell in cells:
        match = _DEGREES.fullmatch(cell)
        before, number, after = match.groups() if match else ("", cell, "")
        # No position has thousands.
        plain_cells.append(number.replace(",", "."))
        is_south_or_west.append(says_south_or_west((before or after).upper() or label))
    values = numbers(path, plain_cells, lines, ".")
    marked = values[is_south_or_west]
    if (marked < 0).any() and (marked > 0).any():
        raise GridselError(
            f"{path} gives '{label}' as south or west, but with both signs, so the hemisphere is unclear. "
            "Head it Lat or Lon alone, and make south and west negative."
        )
    return np.where(is_south_or_west, -np.abs(values), values)
