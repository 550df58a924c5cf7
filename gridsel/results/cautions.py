"""What a forecast's readers must be told beside its numbers."""

from enum import StrEnum
from typing import NamedTuple


class Concern(StrEnum):
    """The bulletin's wording file has a phrase `caution_<value>` for each."""

    BEYOND_RANGE = "beyond_range"
    LEFT_OUT = "left_out"
    LATE = "late"
    FAR_AHEAD = "far_ahead"
    OLD_RECORD = "old_record"


class Caution(NamedTuple):
    concern: str  # a `Concern`
    name: str  # of the predictor or system
    sentence: str  # for the forecaster, with the details
