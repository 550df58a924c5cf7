"""The data of reliability and ROC diagrams, over a whole map."""

from typing import Any, NamedTuple

import numpy as np

from gridsel.kernels.ranks import tally_chances
from gridsel.results.variables import CATEGORIES
from gridsel.verification.measures import Outcomes

_BINS = 10
_STEPS = 50


class _Tally(NamedTuple):
    """Sums of area over the forecasts whose probability is in each step."""

    forecasts: np.ndarray
    probability: np.ndarray  # each forecast counted by its probability
    events: np.ndarray  # only those forecasts after which the category came


def tally(prob_below: np.ndarray, prob_above: np.ndarray, outcomes: Outcomes, area: np.ndarray) -> np.ndarray:
    """A `_Tally` for each category, as one array that can be summed over tiles."""

    def with_middle(below: np.ndarray, above: np.ndarray) -> tuple[np.ndarray, ...]:
        return np.atleast_2d(below, 1 - below - above, above)

    pairs = zip(with_middle(prob_below, prob_above), with_middle(*outcomes), strict=True)
    return np.array([tally_chances(chances, events, area, _STEPS) for chances, events in pairs])


def curves(tallies: np.ndarray) -> dict[str, Any]:
    """The variables of a result, from the sum of its tiles' tallies."""
    variables: dict[str, Any] = {}
    for category, sums in zip(CATEGORIES, tallies, strict=True):
        by_step = _Tally(*sums)
        by_bin = _Tally(*sums.reshape(len(sums), _BINS, -1).sum(axis=2))
        # Warnings are given from the highest probability down, starting with none.
        hits = np.cumsum([0, *by_step.events[::-1]])
        false_alarms = np.cumsum([0, *(by_step.forecasts - by_step.events)[::-1]])
        with np.errstate(invalid="ignore"):
            variables |= {
                f"reliability_forecast_{category}": ("bin", by_bin.probability / by_bin.forecasts),
                f"reliability_observed_{category}": ("bin", by_bin.events / by_bin.forecasts),
                f"reliability_share_{category}": ("bin", by_bin.forecasts / by_bin.forecasts.sum()),
                f"roc_hit_rate_{category}": ("step", hits / hits[-1]),
                f"roc_false_alarm_rate_{category}": ("step", false_alarms / false_alarms[-1]),
            }
    return variables
