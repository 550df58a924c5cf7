"""The table of selection methods. The config, the outputs, the figures and the tests all read it."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gridsel.errors import GridselError, unknown

MAX_CANDIDATES = 30
MAX_ENUMERATED = 2**16
MAX_COUNT_MODELS = 2**12


class HeldOut(NamedTuple):
    """Which years train and which test, each as booleans (fold, year)."""

    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Method:
    title: str
    # For a criterion: what is added to -2 ln L, from the counts of parameters and of years, which may be 0.
    penalty: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    # For a held-out method: its folds, from the years, the first year of the period's second half, and the window.
    folds: Callable[[np.ndarray, float, int], HeldOut] | None = None
    max_models: int = 2**MAX_CANDIDATES
    quasi: bool = False  # -2 ln L is divided by the overdispersion, so it is for counts alone


def _aic(parameters: np.ndarray, years: np.ndarray) -> np.ndarray:
    return 2.0 * parameters


def _aicc(parameters: np.ndarray, years: np.ndarray) -> np.ndarray:
    spare_years = years - parameters - 1
    correction = 2 * parameters * (parameters + 1) / np.maximum(spare_years, 1)
    return np.where(spare_years > 0, 2 * parameters + correction, np.inf)


def _bic(parameters: np.ndarray, years: np.ndarray) -> np.ndarray:
    return parameters * np.log(np.maximum(years, 1))


def _forward(years: np.ndarray, middle: float, window: int) -> HeldOut:
    return HeldOut(train=years[None] < middle, test=years[None] >= middle)


def _backward(years: np.ndarray, middle: float, window: int) -> HeldOut:
    return HeldOut(train=years[None] >= middle, test=years[None] < middle)


def _leave_one_out(years: np.ndarray, middle: float, window: int) -> HeldOut:
    """One fit gives every year's left-out error. The kernels take a fold that tests its own years to mean that."""
    every_year = np.ones((1, len(years)), bool)
    return HeldOut(train=every_year, test=every_year)


def _leave_window_out(years: np.ndarray, middle: float, window: int) -> HeldOut:
    distance = np.abs(years[:, None] - years)
    return HeldOut(train=distance > window // 2, test=distance == 0)


METHODS = {
    "ftest": Method("F-test"),
    "ftest_bonferroni": Method("F-test, Bonferroni"),
    "cp": Method("Mallows' Cp"),
    "aic": Method("AIC", penalty=_aic),
    "aicc": Method("AICc", penalty=_aicc),
    "bic": Method("BIC", penalty=_bic),
    "split_forward": Method("Split, trained on first half", folds=_forward, max_models=MAX_ENUMERATED),
    "split_backward": Method("Split, trained on second half", folds=_backward, max_models=MAX_ENUMERATED),
    "loo": Method("Leave-one-out", folds=_leave_one_out, max_models=MAX_ENUMERATED),
    "cv": Method("Leave-k-out", folds=_leave_window_out, max_models=2**12),
    "lrt": Method("Likelihood-ratio tests"),
    "screening": Method("Screening by t-tests"),
    "qaic": Method("QAIC", penalty=_aic, quasi=True),
    "qaicc": Method("QAICc", penalty=_aicc, quasi=True),
}
# The methods of Tippett's maps.
TIPPETT = ("ftest", "ftest_bonferroni", "cp", "aic", "aicc", "bic", "split_forward", "split_backward", "loo")
CRITERIA = tuple(name for name, method in METHODS.items() if method.penalty)
GAUSSIAN_METHODS = tuple(name for name, method in METHODS.items() if not method.quasi)
COUNT_METHODS = (*CRITERIA, "lrt")
AR1_METHODS = tuple(name for name in COUNT_METHODS if name in GAUSSIAN_METHODS)


def method_names(names: str | Iterable[str], choices: Collection[str] = METHODS) -> tuple[str, ...]:
    """The names in lower case, each once. All must be among the `choices`."""
    listed = [names] if isinstance(names, str) else names
    wanted = tuple(dict.fromkeys(str(name).strip().lower() for name in listed))
    if not wanted:
        raise GridselError(f"Name at least one method of: {', '.join(choices)}.")
    for name in wanted:
        if name not in choices:
            raise unknown("method", name, choices)
    return wanted
