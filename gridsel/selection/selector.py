"""Some methods of selection, checked once and then applied to any sample of cells."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gridsel.errors import GridselError
from gridsel.kernels.ftest import ftest_table
from gridsel.kernels.glm import Failure
from gridsel.kernels.residuals import Folds, choose_by_holdout
from gridsel.kernels.sample import Group, Sample
from gridsel.kernels.search import choose_by_fit
from gridsel.results.models import NOT_FITTED
from gridsel.results.status import Status
from gridsel.selection.candidates import Candidates
from gridsel.selection.correlated import Ar1
from gridsel.selection.families import STATUS_OF_FAILURE, Counts
from gridsel.selection.likelihood import Likelihoods
from gridsel.selection.limits import refuse_slow_search, refuse_too_many_models
from gridsel.selection.methods import GAUSSIAN_METHODS, MAX_COUNT_MODELS, MAX_ENUMERATED, METHODS, method_names
from gridsel.selection.stepwise import STEPWISE, backward


class Choice(NamedTuple):
    """At the cells of one group."""

    masks: dict[str, np.ndarray]  # each method's model at each cell, as a mask of the sample's columns, or -1
    failure: np.ndarray  # why no method could choose at a cell, if a fit broke down there


class Selected(NamedTuple):
    """At all cells of a sample."""

    masks: dict[str, np.ndarray]
    status: np.ndarray


class Selector(ABC):
    """The splits halve `period`, which is the calendar years that the sample could have had."""

    cost: float  # rough microseconds for a cell, which sizes the tasks
    width = 0  # how many values it holds for a cell, where that is more than its years

    def __init__(self, candidates: Candidates, methods: tuple[str, ...]) -> None:
        self.candidates = candidates
        self.methods = methods

    @staticmethod
    def of(candidates: Candidates, methods: str | Iterable[str] | None) -> "Selector":
        family = candidates.family
        names = family.default_methods if methods is None else method_names(methods)
        unsuited = [name for name in names if name not in family.methods]
        if unsuited:
            raise GridselError(
                f"{', '.join(unsuited)} makes no sense for {family.words}. Use: {', '.join(family.methods)}."
            )
        if isinstance(family, Counts):
            return _CountSelector(candidates, names, family)
        if isinstance(family, Ar1):
            return _Ar1Selector(candidates, names)
        return _GaussianSelector(candidates, names)

    @abstractmethod
    def choose_in(self, sample: Sample, group: Group, period: np.ndarray) -> Choice:
        """At the cells of one group, all of which can be fitted."""

    def choose(self, sample: Sample, period: np.ndarray, min_years: int | None = None) -> Selected:
        status = self.candidates.status(sample, min_years)
        masks = {name: np.full(sample.cell_count, NOT_FITTED, np.int32) for name in self.methods}
        for cells in sample.split(status == Status.FITTED):
            choice = self.choose_in(sample, sample.group(cells), period)
            where = cells if len(cells) < sample.cell_count else slice(None)
            for name in self.methods:
                masks[name][where] = choice.masks[name]
            if any(chosen.min() == NOT_FITTED for chosen in choice.masks.values()):
                status[cells] = _status_of(choice)
        return Selected(masks, status)


def _status_of(choice: Choice) -> np.ndarray:
    """Why some method has no model, at each cell where that is so."""
    methods_without = np.sum([masks == NOT_FITTED for masks in choice.masks.values()], axis=0)
    status = np.where(methods_without > 0, Status.NO_CANDIDATE_MODEL, Status.FITTED)
    if "cp" in choice.masks:
        status[(choice.masks["cp"] == NOT_FITTED) & (methods_without == 1)] = Status.NO_FULL_MODEL_FOR_CP
    for failure in (Failure.NOT_CONVERGED, Failure.SEPARATED):
        status[choice.failure == failure] = STATUS_OF_FAILURE[failure]
    return status


class _GaussianSelector(Selector):
    """Least squares, for which one search serves all the criteria and F-tests."""

    def __init__(self, candidates: Candidates, methods: tuple[str, ...]) -> None:
        super().__init__(candidates, methods)
        subsets = candidates.subsets
        limits = {name: METHODS[name].max_models for name in methods}
        able = [name for name in GAUSSIAN_METHODS if METHODS[name].max_models >= len(subsets)]
        refuse_too_many_models(subsets, limits, other_cure=f"use only these methods: {', '.join(able)}")
        fewest_years = min(candidates.min_years, candidates.year_count)
        refuse_slow_search(subsets, candidates.years_to_search, fewest_years, candidates.redundant)
        self._criteria = {
            name: candidates.score_terms(name) for name in methods if METHODS[name].penalty or name == "cp"
        }
        alpha = candidates.settings.alpha
        levels = {"ftest": alpha, "ftest_bonferroni": alpha / max(len(subsets) - 1, 1)}
        self._levels = {name: level for name, level in levels.items() if name in methods}
        self._held_out = [name for name in methods if METHODS[name].folds]
        self.cost = self._cost()

    def _cost(self) -> float:
        """Fitted to timings. It only sizes the tasks, so it may be out by a factor of two."""
        subsets = self.candidates.subsets
        years = np.arange(self.candidates.year_count)
        # A held-out method walks all models once for each of its folds.
        walks = sum(len(held_out_folds(name, years, years, 1).train) for name in self._held_out)
        enumeration_cost = 3e-4 * len(subsets)
        bound_cost = 1.35**subsets.count / 20
        return 0.1 + 5e-3 * walks * len(subsets) + min(enumeration_cost, bound_cost)

    def choose_in(self, sample: Sample, group: Group, period: np.ndarray) -> Choice:
        subsets = self.candidates.subsets.of_sample(sample)
        settings = self.candidates.settings
        ftests = {
            name: ftest_table(self.candidates.year_count, subsets.forced, subsets.most, level)
            for name, level in self._levels.items()
        }
        masks = choose_by_fit(sample, group, subsets, self._criteria, ftests)
        for name in self.methods:
            if name in self._held_out:
                folds = held_out_folds(name, sample.years, period, settings.leave_out)
                masks[name] = choose_by_holdout(group, subsets, folds)
            elif name in STEPWISE:
                masks[name] = STEPWISE[name](sample, group, subsets, settings.alpha)
        return Choice(masks, np.full(len(group.n), Failure.NONE, np.int8))


def held_out_folds(method: str, years: np.ndarray, period: np.ndarray, window: int) -> Folds:
    """The folds of a held-out method among `years`, less any that test none of them."""
    rule = METHODS[method].folds
    assert rule
    second_half_start = period[0] + (period[-1] - period[0] + 1) // 2
    held_out = rule(years, second_half_start, window)
    has_test = held_out.test.any(axis=1)
    return Folds.of(held_out.train[has_test], held_out.test[has_test])


class _LikelihoodSelector(Selector):
    """Maximum likelihood, for which every model has to be fitted."""

    def choose_in(self, sample: Sample, group: Group, period: np.ndarray) -> Choice:
        likelihoods = Likelihoods(self.candidates, sample, group)
        masks = {}
        for name in self.methods:
            if name == "lrt":
                alpha = self.candidates.settings.alpha
                chosen = backward(likelihoods.deviance, likelihoods.subsets, len(group.n), alpha)
            else:
                chosen = likelihoods.choose(name)
            masks[name] = np.where(likelihoods.failure == Failure.NONE, chosen, NOT_FITTED)
        return Choice(masks, likelihoods.failure)


class _CountSelector(_LikelihoodSelector):
    def __init__(self, candidates: Candidates, methods: tuple[str, ...], family: Counts) -> None:
        super().__init__(candidates, methods)
        subsets = candidates.subsets
        refuse_too_many_models(subsets, {"counts": MAX_COUNT_MODELS})
        self.cost = len(subsets) * (40.0 if family.is_dispersed else 2.0)
        self.width = len(subsets) * (subsets.count + 3)


class _Ar1Selector(_LikelihoodSelector):
    def __init__(self, candidates: Candidates, methods: tuple[str, ...]) -> None:
        super().__init__(candidates, methods)
        subsets = candidates.subsets
        refuse_too_many_models(subsets, {"errors: ar1": MAX_ENUMERATED})
        self.cost = 1 + len(subsets) * (0.05 + 0.002 * subsets.count**2)
        self.width = len(subsets)
