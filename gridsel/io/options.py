"""What a user may say about a file that the file does not say itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gridsel.errors import GridselError, whole_number

# Ends any message about a table whose parts could not be found.
TABLE_KEYS = "To describe it, set skip_lines, header (the names of its columns) or date_format."


@dataclass(frozen=True)
class Options:
    """The keywords of `open_field`."""

    missing: Sequence[float] | None = None
    valid_range: Sequence[float] | None = None
    first_lead: int | None = None
    date_format: str | None = None
    header: Sequence[str] | None = None
    skip_lines: int = 0
    sheet: str | None = None
    positions: Path | None = None

    @classmethod
    def of(cls, missing: Any, valid_range: Any, skip_lines: Any, **others: Any) -> "Options":
        limits = _numbers("valid_range", valid_range)
        if limits is not None and (len(limits) != 2 or not limits[0] < limits[1]):
            raise GridselError(f"valid_range must be the least and the greatest real value, not {valid_range!r}.")
        return cls(_numbers("missing", missing), limits, skip_lines=whole_number("skip_lines", skip_lines, 0), **others)


def _numbers(name: str, given: Any) -> list[float] | None:
    try:
        return None if given is None else np.ravel(np.asarray(given, float)).tolist()
    except (TypeError, ValueError):
        raise GridselError(f"{name} must be a number or a list of numbers, not {given!r}.") from None
