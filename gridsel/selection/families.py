"""The distributions that a predictand may have, and fitting any of them in one way."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gridsel.errors import GridselError, unknown
from gridsel.inputs.pairing import Paired, on_years_of
from gridsel.inputs.predictors import ByLabel
from gridsel.kernels.fit import Fit, fit_models
from gridsel.kernels.glm import NO_RANK, CountFit, fit_counts
from gridsel.kernels.sample import Sample
from gridsel.kernels.tolerances import EXACT

# For each family of counts: whether it has a number of trials, and the family that it is with no dispersion.
COUNTS = {
    "poisson": (False, None),
    "negbin": (False, "poisson"),
    "binomial": (True, None),
    "betabinomial": (True, "binomial"),
}
MAX_COUNT = 100_000


@dataclass(frozen=True)
class Family:
    name: str = "gaussian"
    years: np.ndarray | None = None
    trials: np.ndarray | None = None  # in each of those years

    @classmethod
    def of(cls, name: str, trials: Any, paired: Paired) -> "Family":
        word = "".join(filter(str.isalpha, str(name).lower())).replace("negativebinomial", "negbin")
        if word != "gaussian" and word not in COUNTS:
            raise unknown("family", name, ("gaussian", *COUNTS))
        if word == "gaussian" or not COUNTS[word][0]:
            if trials is not None:
                raise GridselError(f"trials is for the binomial families, not {word}.")
            return cls(word)
        trials = paired.predictand.coords.get("trials") if trials is None else trials
        if trials is None:
            raise GridselError(f"The {word} family needs trials, the most that a count can be. how: count supplies it.")
        if np.ndim(trials):
            trials = on_years_of("trials", ByLabel(trials), paired.predictand).data.values
        if np.ndim(trials) > 1:
            raise GridselError("trials must be one number, or one for each year.")
        given = np.array(np.broadcast_to(trials, paired.years.shape), float)
        # The year of a forecast has as many days as the last year in the same place of the leap cycle.
        if np.isnan(given[-1]) and len(given) > 1:
            given[-1] = given[np.append(-2, np.flatnonzero((paired.years[-1] - paired.years[:-1]) % 4 == 0))[-1]]
        if not ((given >= 0) & (given % 1 == 0) & (given <= MAX_COUNT)).all() or not given.any():
            raise GridselError(f"trials must be whole numbers from 1 to {MAX_COUNT:,}, in every year.")
        return cls(word, paired.years, given)

    @property
    def is_count(self) -> bool:
        return self.name in COUNTS

    @property
    def nested(self) -> str | None:
        return COUNTS[self.name][1] if self.is_count else None

    def trials_in(self, years: np.ndarray) -> np.ndarray:
        if self.trials is None or self.years is None:
            return np.zeros(np.shape(years))
        return self.trials[np.searchsorted(self.years, years)]

    def extra_parameters(self, count_variance: bool) -> int:
        return int(self.nested is not None if self.is_count else count_variance)

    def check(self, sample: Sample) -> None:
        most = self.trials_in(sample.years)[:, None] if self.trials is not None else MAX_COUNT
        with np.errstate(invalid="ignore"):
            wrong = np.isfinite(sample.y) & ((sample.y < 0) | (sample.y % 1 != 0) | (sample.y > most))
        if wrong.any():
            limit = "trials" if self.trials is not None else f"{MAX_COUNT:,}"
            raise GridselError(
                f"The {self.name} family needs whole numbers from 0 to {limit}, not {sample.y[wrong][0]:g}."
            )

    def fit(self, sample: Sample, masks: np.ndarray, cells: np.ndarray | None = None) -> CountFit:
        """As `fit_models`, with variances in full. A Gaussian fit's dispersion is its error variance."""
        cells = np.arange(len(masks)) if cells is None else cells
        if self.is_count:
            return fit_counts(sample, masks, cells, self.trials_in(sample.years), self.nested is not None)
        fit, (n, _, norm) = fit_models(sample, masks, cells), (values[cells] for values in sample.moments)
        free = n - 1 - np.bitwise_count(masks)
        sse = np.where(free > 0, np.maximum(fit.sse, EXACT * norm**2), np.nan)
        variance = sse / np.maximum(free, 1)
        linear = Fit(fit.slopes, fit.variances * variance, fit.value, fit.leverage * variance, sse)
        return CountFit(linear, gaussian_loglik(sse, n), variance, np.where(np.isnan(sse), NO_RANK, 0))

    def mean_and_variance(self, eta: np.ndarray, dispersion: np.ndarray, trials: np.ndarray) -> tuple[np.ndarray, ...]:
        """From the linear predictor; and third, the mean's slope in it."""
        if not self.is_count:
            return eta, dispersion + 0 * eta, 1 + 0 * eta
        if self.trials is None:
            mean = np.exp(eta)
            return mean, mean * (1 + dispersion * mean), mean
        p = 1 / (1 + np.exp(-eta))
        slope = trials * p * (1 - p)
        return trials * p, slope * (1 + trials * dispersion) / (1 + dispersion), slope


def gaussian_loglik(sse: np.ndarray, n: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return -n / 2 * (np.log(2 * np.pi * sse / n) + 1)
