"""The data of reliability and ROC diagrams, over a whole map."""

from typing import Any

import numpy as np

from gridsel.results.models import CATEGORIES
from gridsel.verification.measures import Trial

_BINS = 10
_STEPS = 50


def tally(trial: Trial, area: np.ndarray) -> np.ndarray:
    """For each category and step of probability: the area, the probability forecast, and the events."""
    is_known = np.isfinite(trial.outcomes.below)
    weights = np.broadcast_to(area, is_known.shape)[is_known]

    def with_middle(below: np.ndarray, above: np.ndarray) -> list[np.ndarray]:
        below, above = below[is_known], above[is_known]
        return [below, (1 - below - above).clip(0), above]

    chances = with_middle(trial.own.prob_below, trial.own.prob_above)
    tallies = []
    for chance, event in zip(chances, with_middle(*trial.outcomes), strict=True):
        steps = (chance * _STEPS).astype(int).clip(0, _STEPS - 1)
        tallies.append([np.bincount(steps, weights * values, _STEPS) for values in (1, chance, event)])
    return np.array(tallies)


def curves(tallies: np.ndarray) -> dict[str, Any]:
    """The variables of a result, from the sum of its tiles' tallies."""
    variables = {}
    for category, (total, said, hits) in zip(CATEGORIES, tallies, strict=True):
        binned_total, binned_said, binned_hits = np.reshape([total, said, hits], (3, _BINS, -1)).sum(axis=2)
        # Warnings are given from the highest probability down, starting with none.
        warned_hits = np.cumsum([0, *hits[::-1]])
        false_alarms = np.cumsum([0, *(total - hits)[::-1]])
        with np.errstate(invalid="ignore"):
            lines = {
                "reliability_forecast": ("bin", binned_said / binned_total, "Mean forecast probability"),
                "reliability_observed": ("bin", binned_hits / binned_total, "Observed frequency"),
                "reliability_share": ("bin", binned_total / binned_total.sum(), "Share of forecasts"),
                "roc_hit_rate": ("step", warned_hits / warned_hits[-1], "Hit rate"),
                "roc_false_alarm_rate": ("step", false_alarms / false_alarms[-1], "False alarm rate"),
            }
        for name, (dim, values, meaning) in lines.items():
            variables[f"{name}_{category}"] = dim, values, {"long_name": f"{meaning}, {category}", "units": "1"}
    return variables
