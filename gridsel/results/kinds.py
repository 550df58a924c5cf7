"""The kinds of result."""

from enum import StrEnum


class Kind(StrEnum):
    """A run saves each result under the name of its kind."""

    SELECTION = "selection"
    COMPARISON = "comparison"
    DIAGNOSTICS = "diagnostics"
    HINDCAST = "hindcast"
    SKILL = "skill"
    NOISE = "noise"
    FORECAST = "forecast"
    VERIFICATION = "verification"
    SYSTEMS = "systems"
    PATTERNS = "patterns"
    CELLS = "cells"
    LEADS = "leads"
    RECORD = "record"
    FAMILY_TEST = "family_test"
    EXPLANATION = "explanation"


# The kinds that have a file of their own, and that file's title.
TITLES = {
    Kind.SELECTION: "Selected models",
    Kind.COMPARISON: "Comparison of selection methods",
    Kind.DIAGNOSTICS: "Doubt about the selected models, and checks of their assumptions",
    Kind.HINDCAST: "Hindcasts",
    Kind.SKILL: "Skill of the hindcasts",
    Kind.NOISE: "Selection from surrogate predictors",
    Kind.FORECAST: "Forecast",
    Kind.VERIFICATION: "Verification of a forecast",
    Kind.SYSTEMS: "Skill of each forecast system, and of all together",
    Kind.PATTERNS: "Patterns of the predictors' fields",
    Kind.CELLS: "The record, best models and forecast curves of some cells",
    Kind.LEADS: "Skill by season and lead",
    Kind.RECORD: "Verification of many forecasts",
}
