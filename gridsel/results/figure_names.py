"""The names of a run's figures, so that a misspelt one is refused before any work is done."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from gridsel.errors import unknown

# A star stands for a method, a diagnostic or a number.
FIGURES = (
    *("model_*", "inclusion_*", "panel", "disagreement", "frequency", "agreement", "check_*"),
    *("skill", "skill_probabilities", "skill_discrimination", "skill_rmse", "skill_correlation", "skill_stability"),
    *("skill_diagrams", "skill_significance", "skill_price", "skill_by_lead", "noise", "significance"),
    *("outlook", "forecast_anomaly", "forecast_contribution", "forecast_inclusion", "forecast_systems"),
    *("forecast_percent_of_normal", "forecast_over_*", "forecast_under_*"),
    *("systems", "systems_added", "patterns", "patterns_*", "pattern_responses"),
)


def figure_pattern(given: str) -> str:
    """A figure's name, or its file's, as `matching` takes it. It may hold stars."""
    pattern = given.strip().lower().removesuffix(".png")
    if not any(fnmatchcase(name, pattern) or fnmatchcase(pattern, name) for name in FIGURES):
        raise unknown("figure", given, FIGURES)
    return pattern


def matching(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]
