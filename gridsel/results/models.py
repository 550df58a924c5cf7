"""Models and predictors by name. A model is a bit mask: bit j is the j-th predictor, and 0 is climatology."""

import re
import unicodedata
from collections.abc import Sequence

NOT_FITTED = -1
_LONGEST_WORD = 40


def model_members(mask: int, names: Sequence[str]) -> list[str]:
    return [name for place, name in enumerate(names) if mask >> place & 1]


def model_name(mask: int, names: Sequence[str]) -> str:
    return " + ".join(model_members(mask, names)) or "climatology"


def identifiers(names: Sequence[str]) -> list[str]:
    """A distinct word for each name that is safe in a NetCDF variable's name, a CF flag and a file name."""
    words = [_identifier(name) for name in names]
    are_distinct = len({word.lower() for word in words}) == len(words)
    if all(words) and are_distinct:
        return words
    return [f"{word or 'x'}_{number}" for number, word in enumerate(words, 1)]


def _identifier(name: str) -> str:
    without_accents = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9]+", "_", without_accents).strip("_")[:_LONGEST_WORD]
