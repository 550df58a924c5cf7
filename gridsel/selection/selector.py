"""The settings of a selection, checked once and then applied to any sample of cells."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from numbers import Real
from typing import Any

import numpy as np

from gridsel.errors import GridselError, unknown, whole_number
from gridsel.inputs.pairing import Paired
from gridsel.kernels.bound import bound_leaders
from gridsel.kernels.criteria import Leaders, choose_by_ftest, choose_by_score
from gridsel.kernels.enumeration import enumerate_leaders
from gridsel.kernels.ftest import ftest_table
from gridsel.kernels.lanes import WIDTH
from gridsel.kernels.residuals import Folds, choose_by_holdout
from gridsel.kernels.sample import Group, Sample
from gridsel.kernels.subsets import Subsets
from gridsel.results.status import FAILURES, Status
from gridsel.selection.families import Family
from gridsel.selection.likelihood import Likelihoods
from gridsel.selection.limits import fewest_years, refuse_past, refuse_redundant
from gridsel.selection.methods import (
    MAX_CANDIDATES,
    MAX_COUNT_MODELS,
    METHODS,
    TIPPETT,
    method_names,
    methods_of,
)
from gridsel.selection.stepwise import STEPWISE, backward


def odd_window(name: str, value: object) -> int:
    window = whole_number(name, value, 1)
    if window % 2 == 0:
        raise GridselError(f"{name} must be odd, so that the window has a middle year, not {value}.")
    return window


def default_min_years(years: int) -> int:
    return max(10, ceil(7 * years / 10))


@dataclass(frozen=True)
class Selector:
    methods: tuple[str, ...]
    subsets: Subsets
    order: tuple[int, ...]  # the kernels want the forced predictors last: their k-th is the user's order[k]
    years: int
    min_years: int
    alpha: float
    count_variance: bool
    leave_out: int
    fewest: int  # the years without which the search could not prune, whatever a fold's own minimum
    family: Family

    @classmethod
    def of(
        cls,
        paired: Paired,
        methods: str | Iterable[str] | None,
        /,
        *,
        min_years: int | None = None,
        alpha: float = 0.05,
        count_variance: bool = True,
        max_predictors: int | None = None,
        always: str | Iterable[str] | None = None,
        leave_out: int = 5,
        family: str = "gaussian",
        trials: Any = None,
        **others: Any,
    ) -> "Selector":
        for key in others:
            raise unknown("keyword", key, ["method", *(cls.of.__kwdefaults__ or ())])
        names, years, kind = paired.names, len(paired.years), Family.of(family, trials, paired)
        suited = methods_of(kind.is_count)
        methods = (suited if kind.is_count else TIPPETT) if methods is None else method_names(methods)
        if unsuited := [name for name in methods if name not in suited]:
            raise GridselError(
                f"{', '.join(unsuited)} makes no sense for the {kind.name} family. Use: {', '.join(suited)}."
            )
        forced = {always} if isinstance(always, str) else set(always or ())
        for name in forced - set(names):
            raise unknown("predictor in always:", name, names)
        if len(names) > MAX_CANDIDATES:
            raise GridselError(
                f"{len(names)} predictors make {2 ** len(names):,} models. The limit is {MAX_CANDIDATES} predictors "
                "for every method and any max_predictors. Drop some, or screen them."
            )
        most = len(names) if max_predictors is None else whole_number("max_predictors", max_predictors, 0)
        if most < len(forced):
            raise GridselError(f"max_predictors is {most}, but it counts the {len(forced)} named in always.")
        if not isinstance(alpha, Real) or not 0 < alpha < 1:
            raise GridselError(f"alpha must lie between 0 and 1, such as 0.05, not {alpha!r}.")
        subsets = Subsets(len(names), len(forced), min(most, len(names)))
        needed = fewest_years(subsets)
        least = max(default_min_years(years), needed) if min_years is None else whole_number("min_years", min_years, 2)
        refuse_past(
            {"counts": MAX_COUNT_MODELS} if kind.is_count else {m: METHODS[m].max_models for m in methods}, subsets
        )
        if min(least, years) < needed:
            raise GridselError(
                f"{len(names)} predictors make {len(subsets):,} models, and an exact search of so many needs {needed} "
                f"years at every cell, not {min(least, years)}. Set max_predictors, drop some, or raise min_years."
            )
        refuse_redundant(paired, subsets)
        order = tuple(sorted(range(len(names)), key=lambda k: names[k] in forced))
        window = odd_window("leave_out", leave_out)
        return cls(methods, subsets, order, years, least, float(alpha), bool(count_variance), window, needed, kind)

    def sample(self, y: np.ndarray, columns: Sequence[np.ndarray], years: np.ndarray) -> Sample:
        return Sample.of(y, [columns[k] for k in self.order], years)

    def user_masks(self, masks: np.ndarray) -> np.ndarray:
        """The kernels' masks with their bits in the order in which the predictors were given."""
        if self.order == tuple(range(len(self.order))):
            return np.maximum(masks, -1)
        moved = sum((masks >> k & 1) << place for k, place in enumerate(self.order))
        return np.where(masks < 0, -1, moved)

    def status(self, sample: Sample, min_years: int | None = None) -> np.ndarray:
        n, mean, norm = sample.moments
        status = np.zeros(len(n), np.int8)
        status[norm == 0] = Status.CONSTANT
        if self.family.is_count:
            self.family.check(sample)
            status[mean == 0] = Status.ALL_ZERO
        status[n < max(min_years or self.min_years, self.fewest)] = Status.TOO_FEW_YEARS
        status[n == 0] = Status.NO_DATA
        return status

    def choose(self, sample: Sample, period: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The kernels' mask for each (method, cell), and each cell's status. The splits halve `period`."""
        status = self.status(sample)
        masks = np.full((len(self.methods), len(status)), -1, np.int32)
        for group in sample.groups(status == Status.FITTED):
            cells = group.cells if len(group.cells) < len(status) else slice(None)
            for row, chosen in zip(masks, self.choose_in(sample, group, period), strict=True):
                row[cells] = chosen
        failed = (masks < 0) & (status == Status.FITTED)
        if failed.any():
            for code, reason in FAILURES.items():
                status[failed.any(axis=0) & (masks.min(axis=0) == code)] = reason
            if "cp" in self.methods:
                status[failed[self.methods.index("cp")] & (failed.sum(axis=0) == 1)] = Status.NO_FULL_MODEL_FOR_CP
        return masks, status

    def choose_in(self, sample: Sample, group: Group, period: np.ndarray) -> list[np.ndarray]:
        """Each method's mask at the cells of one group."""
        if self.family.is_count:
            return self._by_likelihood(sample, group)
        chosen = self._by_fit(sample, group) | self._by_holdout(sample, group, period)
        for name in set(self.methods) & set(STEPWISE):
            chosen[name] = STEPWISE[name](sample, group, self.subsets, self.alpha)
        return [chosen[name] for name in self.methods]

    @cached_property
    def cost(self) -> float:
        """Rough microseconds for a cell, which sizes the chunks."""
        if self.family.is_count:
            return len(self.subsets) * (40.0 if self.family.nested else 2.0)
        walks = sum(self.years if name == "cv" else 1 for name in self.methods if METHODS[name].folds)
        return 0.1 + 5e-3 * walks * len(self.subsets) + min(3e-4 * len(self.subsets), 1.35**self.subsets.count / 20)

    @property
    def width(self) -> int:
        """Values that selection holds for a cell, where they are more than its years."""
        return len(self.subsets) * (self.subsets.count + 3) if self.family.is_count else 0

    def terms_of(self, name: str) -> np.ndarray:
        """A criterion as a * SSE + b * MSE_full, in an array (years, size, 2), which orders models as it does."""
        n, p = np.arange(self.years + 1)[:, None], np.arange(1, self.subsets.most + 2)
        a, b = np.ones(1), 2 * p
        if penalty := METHODS[name].penalty:
            # -2 ln L is n ln SSE plus a constant.
            with np.errstate(over="ignore"):
                a, b = np.exp(penalty(p + self.count_variance, n) / np.maximum(n, 1)), 0 * p
        return np.stack(np.broadcast_arrays(np.where(n > p, a, np.inf), b), axis=-1)

    @cached_property
    def terms(self) -> dict[str, np.ndarray]:
        return {name: self.terms_of(name) for name in self.methods if METHODS[name].penalty or name == "cp"}

    @cached_property
    def _ftests(self) -> dict[str, np.ndarray]:
        levels = {"ftest": self.alpha, "ftest_bonferroni": self.alpha / max(len(self.subsets) - 1, 1)}
        shape = self.years, self.subsets.forced, self.subsets.most
        return {name: ftest_table(*shape, level) for name, level in levels.items() if name in self.methods}

    def _by_fit(self, sample: Sample, group: Group) -> dict[str, np.ndarray]:
        if not self.terms and not self._ftests:
            return {}
        leaders, forced = self._leaders(sample, group), self.subsets.forced
        chosen = {name: choose_by_score(leaders, group.n, forced, terms) for name, terms in self.terms.items()}
        if self._ftests:
            masks = choose_by_ftest(leaders, group.n, forced, np.array(list(self._ftests.values())))
            chosen.update(zip(self._ftests, masks, strict=True))
        return chosen

    def _leaders(self, sample: Sample, group: Group) -> Leaders:
        if not _enumeration_is_faster(self.subsets):
            return self._bound(group)
        leaders, doubtful = enumerate_leaders(group, self.subsets)
        if doubtful.any():
            again = sample.group(group.cells[doubtful], group.alike)
            block, lane = np.divmod(np.flatnonzero(doubtful), WIDTH)
            for rough, exact in zip(leaders, self._bound(again), strict=True):
                rough[block, ..., lane] = again.by_cell(exact).T
        return leaders

    def _bound(self, group: Group) -> Leaders:
        shape = self.years + 1, self.subsets.most + 1, 2
        terms = np.array(list(self.terms.values())).reshape(-1, *shape)
        return bound_leaders(group, self.subsets, terms, next(iter(self._ftests.values()), np.zeros((0, 0, 2))))

    def folds(self, name: str, years: np.ndarray, period: np.ndarray) -> Folds:
        rule = METHODS[name].folds
        assert rule
        train, test = rule(years, period[0] + (period[-1] - period[0] + 1) // 2, self.leave_out)
        return Folds.of(train[test.any(axis=1)], test[test.any(axis=1)])

    def _by_holdout(self, sample: Sample, group: Group, period: np.ndarray) -> dict[str, np.ndarray]:
        names = [name for name in self.methods if METHODS[name].folds]
        return {name: choose_by_holdout(group, self.subsets, self.folds(name, sample.years, period)) for name in names}

    def _by_likelihood(self, sample: Sample, group: Group) -> list[np.ndarray]:
        found = Likelihoods(self.family, self.subsets, sample, group, self.count_variance)
        chosen = [
            backward(found.deviance, self.subsets, len(group.n), self.alpha) if name == "lrt" else found.choose(name)
            for name in self.methods
        ]
        return [np.where(found.failure < 0, found.failure, masks) for masks in chosen]


def _enumeration_is_faster(subsets: Subsets) -> bool:
    return len(subsets) <= 2**13
