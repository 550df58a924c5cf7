"""The distributions that a predictand may have. Each is fitted and compared through the same methods."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gridsel.errors import GridselError, unknown
from gridsel.inputs.alignment import on_years_of
from gridsel.inputs.pairing import Paired
from gridsel.inputs.predictors import ByLabel
from gridsel.kernels.fit import fit_models
from gridsel.kernels.glm import Failure, ModelFit, fit_counts
from gridsel.kernels.model_table import subset_errors
from gridsel.kernels.prediction import predict
from gridsel.kernels.sample import Group, Sample
from gridsel.kernels.subsets import Subsets
from gridsel.kernels.tolerances import EXACT
from gridsel.results.status import Status
from gridsel.selection.methods import COUNT_METHODS, CRITERIA, GAUSSIAN_METHODS, TIPPETT

MAX_COUNT = 100_000
# The families of counts with a dispersion, and what each is without it.
NESTED_FAMILIES = {"negbin": "poisson", "betabinomial": "binomial"}
_UNBOUNDED_COUNTS = ("poisson", "negbin")
_BOUNDED_COUNTS = ("binomial", "betabinomial")
STATUS_OF_FAILURE = {
    Failure.NONE: Status.FITTED,
    Failure.NO_CANDIDATE: Status.NO_CANDIDATE_MODEL,
    Failure.NOT_CONVERGED: Status.NOT_CONVERGED,
    Failure.SEPARATED: Status.SEPARATED,
}


class Response(NamedTuple):
    """What follows from a linear predictor."""

    mean: np.ndarray
    variance: np.ndarray
    slope: np.ndarray  # of the mean, in the linear predictor


class AllFits(NamedTuple):
    """Of every candidate at the cells of one group."""

    loglik: np.ndarray  # (model, cell), and NaN for a model that could not be fitted
    # (cell,): why a fit broke down, if any did. That model might have won, so nothing can be chosen there.
    failure: np.ndarray


@dataclass(frozen=True)
class Family(ABC):
    name: str

    methods: ClassVar[tuple[str, ...]]  # of selection, that make sense for it
    default_methods: ClassVar[tuple[str, ...]]
    fit_measure: ClassVar[str]  # the variable that goes with a model's coefficients
    residual_check: ClassVar[str]  # the variable that checks its distribution

    @property
    def criteria(self) -> tuple[str, ...]:
        return tuple(name for name in CRITERIA if name in self.methods)

    @property
    def words(self) -> str:
        """For messages."""
        return f"the {self.name} family"

    @property
    def link(self) -> str | None:
        """The scale of the linear predictor, if that is not the predictand's own."""
        return None

    @property
    def yearly_trials(self) -> np.ndarray | None:
        """The most that a count can be in each year of the pairing, if there is such a limit."""
        return None

    def refuse_impossible(self, sample: Sample) -> None:
        """An error for a value that this distribution cannot have."""
        return

    def is_all_zero(self, sample: Sample) -> np.ndarray:
        """Marks the cells that cannot be fitted because they hold only zeros."""
        return np.zeros(sample.cell_count, bool)

    @abstractmethod
    def extra_parameters(self, count_variance: bool) -> int:
        """How many parameters a model has beside its coefficients."""

    @abstractmethod
    def fit(self, sample: Sample, masks: np.ndarray, cells: np.ndarray | None = None) -> ModelFit:
        """The fit of the model `masks[i]`, unless it is -1, at `cells[i]`, which by default is i."""

    @abstractmethod
    def fit_all(self, sample: Sample, group: Group, subsets: Subsets) -> AllFits: ...

    @abstractmethod
    def misfit(self, sample: Sample, group: Group, masks: np.ndarray) -> np.ndarray:
        """-2 ln L of one model at each cell of a group, up to a constant for each cell."""

    @abstractmethod
    def response(self, linear: np.ndarray, dispersion: np.ndarray, years: np.ndarray | int) -> Response:
        """`years` are the calendar years along the last axis of the linear predictor, or one year."""


class Gaussian(Family):
    methods: ClassVar[tuple[str, ...]] = GAUSSIAN_METHODS
    default_methods: ClassVar[tuple[str, ...]] = TIPPETT
    fit_measure = "r2"
    residual_check = "normality_p"

    def extra_parameters(self, count_variance: bool) -> int:
        return 1 if count_variance else 0

    def fit(self, sample: Sample, masks: np.ndarray, cells: np.ndarray | None = None) -> ModelFit:
        if cells is None:
            cells = np.arange(len(masks))
        fit = fit_models(sample, masks, cells)
        n = sample.moments.n[cells]
        exact_sse = EXACT * sample.moments.norm[cells] ** 2
        dof = n - 1 - np.bitwise_count(masks)
        sse = np.where(dof > 0, np.maximum(fit.sse, exact_sse), np.nan)
        variance = sse / np.maximum(dof, 1)
        return ModelFit(
            slopes=fit.slopes,
            slope_variances=fit.variances * variance,
            value=fit.value,
            value_variance=fit.leverage * variance,
            residual_squares=sse,
            loglik=_gaussian_loglik(sse, n),
            dispersion=variance,
            failure=np.where(np.isnan(sse), Failure.NO_CANDIDATE, Failure.NONE),
        )

    def fit_all(self, sample: Sample, group: Group, subsets: Subsets) -> AllFits:
        sse = subset_errors(group, subsets) * sample.moments.norm[group.cells] ** 2
        has_dof = group.n > subsets.sizes[:, None] + 1
        loglik = np.where(has_dof, _gaussian_loglik(sse, group.n), np.nan)
        return AllFits(loglik, np.full(len(group.n), Failure.NONE))

    def misfit(self, sample: Sample, group: Group, masks: np.ndarray) -> np.ndarray:
        return group.n * np.log(np.maximum(predict(sample, group, masks).sse, EXACT))

    def response(self, linear: np.ndarray, dispersion: np.ndarray, years: np.ndarray | int) -> Response:
        return Response(linear, np.broadcast_to(dispersion, linear.shape), np.ones_like(linear))


GAUSSIAN = Gaussian("gaussian")


def _gaussian_loglik(sse: np.ndarray, n: np.ndarray) -> np.ndarray:
    """At the maximum, where the variance is SSE / n."""
    with np.errstate(all="ignore"):
        return -n / 2 * (np.log(2 * np.pi * sse / n) + 1)


@dataclass(frozen=True)
class Counts(Family):
    years: np.ndarray
    trials: np.ndarray | None  # in each of those years, for the binomial families

    methods = COUNT_METHODS
    default_methods = COUNT_METHODS
    fit_measure = "dispersion"
    residual_check = "overdispersion"

    @property
    def link(self) -> str:
        return "log" if self.trials is None else "logit"

    @property
    def yearly_trials(self) -> np.ndarray | None:
        return self.trials

    @property
    def is_dispersed(self) -> bool:
        return self.name in NESTED_FAMILIES

    def trials_in(self, years: np.ndarray | int) -> np.ndarray | None:
        return None if self.trials is None else self.trials[np.searchsorted(self.years, years)]

    def refuse_impossible(self, sample: Sample) -> None:
        trials = self.trials_in(sample.years)
        most = MAX_COUNT if trials is None else trials[:, None]
        with np.errstate(invalid="ignore"):
            is_impossible = np.isfinite(sample.y) & ((sample.y < 0) | (sample.y % 1 != 0) | (sample.y > most))
        if is_impossible.any():
            limit = f"{MAX_COUNT:,}" if trials is None else "trials"
            example = sample.y[is_impossible][0]
            raise GridselError(f"The {self.name} family needs whole numbers from 0 to {limit}, not {example:g}.")
        # The kernels take no trials to mean no limit.
        if trials is not None and np.isfinite(sample.y[trials == 0]).any():
            raise GridselError("trials is 0 in a year that has a count. Make that year's count missing.")

    def is_all_zero(self, sample: Sample) -> np.ndarray:
        return sample.moments.mean == 0

    def extra_parameters(self, count_variance: bool) -> int:
        return 1 if self.is_dispersed else 0

    def fit(self, sample: Sample, masks: np.ndarray, cells: np.ndarray | None = None) -> ModelFit:
        if cells is None:
            cells = np.arange(len(masks))
        return fit_counts(sample, masks, cells, self.trials_in(sample.years), self.is_dispersed)

    def fit_all(self, sample: Sample, group: Group, subsets: Subsets) -> AllFits:
        shape = (len(group.cells), len(subsets))
        fit = self.fit(sample, np.tile(subsets.masks, len(group.cells)), np.repeat(group.cells, len(subsets)))
        worst = fit.failure.reshape(shape).max(axis=1)
        return AllFits(fit.loglik.reshape(shape).T, np.where(worst == Failure.NO_CANDIDATE, Failure.NONE, worst))

    def misfit(self, sample: Sample, group: Group, masks: np.ndarray) -> np.ndarray:
        return -2 * self.fit(sample, masks, group.cells).loglik

    def response(self, linear: np.ndarray, dispersion: np.ndarray, years: np.ndarray | int) -> Response:
        trials = self.trials_in(years)
        if trials is None:
            mean = np.exp(linear)
            return Response(mean, variance=mean * (1 + dispersion * mean), slope=mean)
        chance = 1 / (1 + np.exp(-linear))
        binomial_variance = trials * chance * (1 - chance)
        variance = binomial_variance * (1 + trials * dispersion) / (1 + dispersion)
        return Response(trials * chance, variance, slope=binomial_variance)


def family_of(name: str, trials: Any, paired: Paired) -> Family:
    letters = "".join(filter(str.isalpha, str(name).lower()))
    known_name = letters.replace("negativebinomial", "negbin")
    if known_name in _BOUNDED_COUNTS:
        return Counts(known_name, paired.years, _yearly_trials(known_name, trials, paired))
    if known_name not in (GAUSSIAN.name, *_UNBOUNDED_COUNTS):
        raise unknown("family", name, (GAUSSIAN.name, *_UNBOUNDED_COUNTS, *_BOUNDED_COUNTS))
    if trials is not None:
        raise GridselError(f"trials is for the binomial families, not {known_name}.")
    return GAUSSIAN if known_name == GAUSSIAN.name else Counts(known_name, paired.years, None)


def _yearly_trials(family: str, trials: Any, paired: Paired) -> np.ndarray:
    if trials is None:
        trials = paired.predictand.coords.get("trials")
    if trials is None:
        raise GridselError(f"The {family} family needs trials, the most that a count can be. how: count supplies it.")
    if np.ndim(trials):
        trials = on_years_of("trials", ByLabel(trials), paired.predictand).data.values
    if np.ndim(trials) > 1:
        raise GridselError("trials must be one number, or one for each year.")
    yearly = np.array(np.broadcast_to(trials, paired.years.shape), float)
    if np.isnan(yearly[-1]) and len(yearly) > 1:
        # The year of a forecast has as many days as the latest year in the same place of the leap cycle.
        like_last = np.flatnonzero((paired.years[-1] - paired.years[:-1]) % 4 == 0)
        yearly[-1] = yearly[like_last[-1]] if len(like_last) else yearly[-2]
    is_possible = (yearly >= 0) & (yearly % 1 == 0) & (yearly <= MAX_COUNT)
    if not is_possible.all() or not yearly.any():
        raise GridselError(f"trials must be whole numbers from 1 to {MAX_COUNT:,}, in every year.")
    return yearly
