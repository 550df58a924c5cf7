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
    # Counts only.
    ALL_ZERO = 8
    NOT_CONVERGED = 9
    SEPARATED = 10
    # Forecasts and hindcasts with a factor only.
    UNSEEN_LEVEL = 11


# Each completes "The cell ...".
WHY = {
    Status.NO_DATA: "has no data",
    Status.TOO_FEW_YEARS: "has too few years",
    Status.CONSTANT: "is constant",
    Status.NO_CANDIDATE_MODEL: "has no candidate model for some method",
    Status.NO_FULL_MODEL_FOR_CP: "has no full model for Cp",
    Status.DRY: "is too dry for terciles",
    Status.PREDICTOR_MISSING: "lacks this year's predictor",
    Status.ALL_ZERO: "is always zero",
    Status.NOT_CONVERGED: "has a fit that does not converge",
    Status.SEPARATED: "has counts that its predictors separate",
    Status.UNSEEN_LEVEL: "has no training year with this year's level of a factor",
}
