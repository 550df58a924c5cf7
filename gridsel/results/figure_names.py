"""The names of a run's figures, so that a misspelt one is refused before any work is done."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from gridsel.errors import unknown

# Under the report's headings. A star stands for a method, a diagnostic, a value or a number.
HEADINGS = {
    "The outlook": ("outlook", "forecast_anomaly", "forecast_percent_of_normal", "forecast_over_*", "forecast_under_*"),
    "What the forecast rests on": ("forecast_contribution", "forecast_inclusion", "forecast_systems"),
    "Skill": ("skill", "skill_by_lead", "skill_diagrams", "skill_probabilities", "skill_discrimination", "skill_rmse"),
    "More on skill": ("skill_correlation", "skill_significance", "skill_stability", "skill_price"),
    "Systems and patterns": ("systems", "systems_added", "patterns", "patterns_*", "pattern_responses"),
    "The methods compared": ("panel", "disagreement", "frequency", "agreement"),
    "Each method's models": ("model_*", "inclusion_*"),
    "Checks": ("check_*", "noise", "significance"),
}
FIGURES = tuple(name for names in HEADINGS.values() for name in names)


def figure_pattern(given: str) -> str:
    """A figure's name, or its file's, as `matching` takes it. It may hold stars."""
    pattern = given.strip().lower().removesuffix(".png")
    if not any(fnmatchcase(name, pattern) or fnmatchcase(pattern, name) for name in FIGURES):
        raise unknown("figure", given, FIGURES)
    return pattern


def matching(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]
