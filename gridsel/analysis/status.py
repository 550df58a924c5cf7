"""Why a cell has no model."""

from enum import IntEnum


class Status(IntEnum):
    FITTED = 0
    NO_DATA = 1
    TOO_FEW_YEARS = 2
    CONSTANT = 3
    # At these two, other methods may still have a model.
    NO_CANDIDATE_MODEL = 4
    NO_FULL_MODEL_FOR_CP = 5
    # Forecasts only. A dry cell has a mean, but no terciles.
    DRY = 6
    PREDICTOR_MISSING = 7
