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
    def checked(
        cls,
        *,
        missing: float | Sequence[float] | None,
        valid_range: Sequence[float] | None,
        date_format: str | None,
        header: Sequence[str] | None,
        skip_lines: int,
        sheet: str | None,
        first_lead: int | None = None,
        positions: Path | None = None,
    ) -> "Options":
        """Make the options from a user's arguments, refusing numbers that make no sense."""
        limits = _as_numbers("valid_range", valid_range)
        if limits is not None:
            is_range = len(limits) == 2 and limits[0] < limits[1]
            if not is_range:
                raise GridselError(f"valid_range must be the least and the greatest real value, not {valid_range!r}.")
        return cls(
            missing=_as_numbers("missing", missing),
            valid_range=limits,
            first_lead=first_lead,
            date_format=date_format,
            header=header,
            skip_lines=whole_number("skip_lines", skip_lines, 0),
            sheet=sheet,
            positions=positions,
        )


def _as_numbers(name: str, argument: Any) -> list[float] | None:
    if argument is None:
        return None
    try:
        return np.ravel(np.asarray(argument, float)).tolist()
    except (TypeError, ValueError):
        raise GridselError(f"{name} must be a number or a list of numbers, not {argument!r}.") from None
