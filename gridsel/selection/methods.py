"""The table of selection methods. The config, the outputs, the figures and the tests all read it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from gridsel.errors import GridselError, unknown

MAX_CANDIDATES = 30
MAX_ENUMERATED = 2**16
MAX_COUNT_MODELS = 2**12


@dataclass(frozen=True)
class Method:
    title: str
    # What is added to -2 ln L, from the counts of parameters and years.
    penalty: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    # Which years train and which test in each fold, from the years, the middle of the period and the window.
    folds: Callable[[np.ndarray, float, int], tuple[np.ndarray, np.ndarray]] | None = None
    max_models: int = 2**MAX_CANDIDATES
    quasi: bool = False  # -2 ln L is divided by the overdispersion, so it is for counts alone


def _aic(k: np.ndarray, n: np.ndarray) -> np.ndarray:
    return 2.0 * k + 0 * n


def _aicc(k: np.ndarray, n: np.ndarray) -> np.ndarray:
    return np.where(n - k - 1 > 0, 2 * k + 2 * k * (k + 1) / np.maximum(n - k - 1, 1), np.inf)


def _forward(years: np.ndarray, middle: float, window: int) -> tuple[np.ndarray, np.ndarray]:
    return years[None] < middle, years[None] >= middle


def _backward(years: np.ndarray, middle: float, window: int) -> tuple[np.ndarray, np.ndarray]:
    return _forward(years, middle, window)[::-1]


def _leave_one_out(years: np.ndarray, middle: float, window: int) -> tuple[np.ndarray, np.ndarray]:
    everything = np.ones((1, len(years)), bool)
    return everything, everything


def _leave_window_out(years: np.ndarray, middle: float, window: int) -> tuple[np.ndarray, np.ndarray]:
    distance = np.abs(years[:, None] - years)
    return distance > window // 2, distance == 0


METHODS = {
    "ftest": Method("F-test"),
    "ftest_bonferroni": Method("F-test, Bonferroni"),
    "cp": Method("Mallows' Cp"),
    "aic": Method("AIC", penalty=_aic),
    "aicc": Method("AICc", penalty=_aicc),
    "bic": Method("BIC", penalty=lambda k, n: k * np.log(np.maximum(n, 1))),
    "split_forward": Method("Split, trained on first half", folds=_forward, max_models=MAX_ENUMERATED),
    "split_backward": Method("Split, trained on second half", folds=_backward, max_models=MAX_ENUMERATED),
    "loo": Method("Leave-one-out", folds=_leave_one_out, max_models=MAX_ENUMERATED),
    "cv": Method("Leave-k-out", folds=_leave_window_out, max_models=2**12),
    "lrt": Method("Likelihood-ratio tests"),
    "screening": Method("Screening by t-tests"),
    "qaic": Method("QAIC", penalty=_aic, quasi=True),
    "qaicc": Method("QAICc", penalty=_aicc, quasi=True),
}
TIPPETT = tuple(METHODS)[:9]


@dataclass(frozen=True)
class Averaging:
    """A method of forecasts that weights all models, by a criterion or else by a pooled prior."""

    title: str
    criterion: str | None = None


AVERAGES = {
    "average_aicc": Averaging("Average by AICc weights", "aicc"),
    "average_bic": Averaging("Average by BIC weights", "bic"),
    "pooled": Averaging("Pooled average"),
}


def criteria_of(counts: bool) -> tuple[str, ...]:
    return tuple(name for name, method in METHODS.items() if method.penalty and (counts or not method.quasi))


def methods_of(counts: bool) -> tuple[str, ...]:
    """The selection methods that make sense for counts, or else for a Gaussian predictand."""
    return (
        (*criteria_of(True), "lrt") if counts else tuple(name for name, method in METHODS.items() if not method.quasi)
    )


def method_title(name: str) -> str:
    return (METHODS.get(name) or AVERAGES.get(name) or Method(name)).title


def method_names(names: str | Iterable[str], choices: Iterable[str] = METHODS) -> tuple[str, ...]:
    """The names in lower case, each once."""
    wanted = tuple(dict.fromkeys(str(name).strip().lower() for name in ([names] if isinstance(names, str) else names)))
    if not wanted:
        raise GridselError(f"Name at least one method of: {', '.join(choices)}.")
    for name in wanted:
        if name not in choices:
            raise unknown("method", name, choices)
    return wanted
