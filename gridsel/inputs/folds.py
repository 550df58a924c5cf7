"""Which years may be learnt from. Everything that learns from data is given those rows and no others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gridsel.errors import GridselError, unknown, whole_number
from gridsel.inputs.learning import Learner, with_learnt
from gridsel.inputs.pairing import Paired, in_period, period_of
from gridsel.inputs.timeline import season_months
from gridsel.kernels.sample import Sample
from gridsel.selection.selector import Selector, default_min_years, odd_window

SCHEMES = ("cv", "past")


@dataclass(frozen=True)
class Design:
    """The training years of one fit and, if it predicts, its target year: all as places in the period."""

    years: np.ndarray  # of training, those in which a shared predictor is missing included
    rows: np.ndarray  # the complete training years, and then any target
    train: int  # how many of the rows train
    learners: dict[int, Learner]
    labels: np.ndarray  # the calendar years of the rows that train

    @classmethod
    def of(cls, paired: Paired, training: np.ndarray | None = None, target: int | None = None) -> "Design":
        """`training` marks the years to learn from. By default, all."""
        training = np.ones(len(paired.years), bool) if training is None else training
        train = np.flatnonzero(training & paired.complete)
        rows = train if target is None else np.append(train, target)
        learners = {
            place: learner.for_years(rows, len(train)) for place, learner in paired.learners.items() if len(train)
        }
        return cls(paired.years[training], rows, len(train), learners, paired.years[train])

    def learn(self, y: np.ndarray, columns: Sequence[np.ndarray]) -> list[np.ndarray]:
        """All predictors, with the learnt ones in place and NaN outside `rows`. They then go with `learnt`."""
        filled = []
        for values in with_learnt(self.learners, columns, self.rows, y[self.rows[: self.train]]):
            filled.append(np.full((len(y), *values.shape[1:]), np.nan))
            filled[-1][self.rows] = values
        return filled

    @property
    def learnt_places(self) -> set[int]:
        """Of the predictors that the learners supply."""
        return {k for first, learner in self.learners.items() for k in range(first, first + learner.count)}

    @property
    def learnt(self) -> "Design":
        return replace(self, learners={})

    def sample(self, selector: Selector, y: np.ndarray, columns: Sequence[np.ndarray]) -> Sample:
        if self.train < len(y):
            y = y.take(self.rows[: self.train], axis=0)
        elif not self.learners:
            return selector.sample(y, columns, self.labels)
        return selector.sample(y, with_learnt(self.learners, columns, self.rows, y), self.labels)


def one_series(paired: Paired, selector: Selector) -> Sample:
    """The sample of a predictand that has a single cell."""
    if paired.predictand[0].size != 1:
        raise GridselError(f"This takes one series, not {paired.predictand[0].size:,}. Pick a cell with .sel().")
    columns = [np.asarray(column.values, float).ravel() for column in paired.columns.values()]
    return Design.of(paired).sample(selector, np.asarray(paired.predictand, float).reshape(-1, 1), columns)


@dataclass(frozen=True)
class Fold:
    design: Design
    year: int
    min_years: int
    base: np.ndarray | None = None  # marks the years of a base period that it may see

    @property
    def target(self) -> int:
        return int(self.design.rows[-1])


def base_years(years: np.ndarray, base_period: tuple[int, int], known: np.ndarray) -> np.ndarray:
    """Marks the base period among `years`. It must lie within the `known` ones."""
    if np.shape(base_period) != (2,):
        raise GridselError(f"base_period must be a first and a last year, not {base_period!r}.")
    first, last = (whole_number("base_period", year, 0) for year in base_period)
    is_base = (years >= first) & (years <= last)
    if first < known[0] or last > known[-1] or is_base.sum() < 3:
        raise GridselError(
            f"base_period is {first}-{last}, but it must be three or more of the predictand's years, and before "
            f"any forecast: {known[0]}-{known[-1]}."
        )
    return is_base


def hindcast_folds(
    paired: Paired, scheme: str, leave_out: int, initial_years: int, min_years: int | None, base: np.ndarray | None
) -> list[Fold]:
    """A fold for each year of the period that can be hindcast. `base` marks the years of a base period."""
    if scheme not in SCHEMES:
        raise unknown("scheme", scheme, SCHEMES)
    years = paired.years
    period = period_of(paired)
    is_in_period = in_period(paired)
    half = odd_window("leave_out", leave_out) // 2
    targets = period[whole_number("initial_years", initial_years, 3) :] if scheme == "past" else period
    if scheme == "cv" and leave_out > max(len(period) / 2, 5):
        raise GridselError(f"leave_out is {leave_out}, which is more than half of the period's {len(period)} years.")
    season = season_months(paired.predictand)
    folds = []
    for target in targets[paired.complete[targets]]:
        year = int(years[target])
        if scheme == "past":
            is_visible = years < year
        else:
            is_visible = (years < year - half) | (years > max(year + half, _last_tainted(paired, season, int(target))))
        training = is_visible & is_in_period
        visible_base = None if base is None else base & is_visible
        if training.sum() < 3 or not _is_enough(visible_base, base):
            continue
        needed = _years_needed(scheme, min_years, int(training.sum()), len(period))
        folds.append(Fold(Design.of(paired, training, int(target)), year, needed, visible_base))
    if not folds:
        setting = f"initial_years is {initial_years}" if scheme == "past" else f"leave_out is {leave_out}"
        of_base = "" if base is None else " Each must also see ten years of base_period, or half of them."
        raise GridselError(
            f"No year is left to hindcast: {paired.complete.sum()} have every predictor, and {setting}.{of_base}"
        )
    return folds


def _is_enough(visible_base: np.ndarray | None, base: np.ndarray | None) -> bool:
    if visible_base is None or base is None:
        return True
    return bool(visible_base.sum() >= np.clip(base.sum() / 2, 3, 10))


def _years_needed(scheme: str, min_years: int | None, training_years: int, period_years: int) -> int:
    """The fewest complete years that a cell needs in one fold."""
    needed = default_min_years(training_years)
    if min_years is not None and scheme == "past":
        needed = min(min_years, needed)
    elif min_years is not None:
        needed = max(min_years - (period_years - training_years), min(min_years, 10))
    if min_years is not None or period_years >= default_min_years(0):
        return min(needed, training_years)
    return needed


def _last_tainted(paired: Paired, season: tuple[np.ndarray, np.ndarray] | None, target: int) -> int:
    """The last year whose predictors were observed during the target season, as a year's persistence may be.

    Training on it would show the fit the very observation that it is to predict.
    """
    last = paired.years[target]
    for column in paired.columns.values():
        if season and column.months:
            overlaps = (column.months[0] <= season[1][target]) & (column.months[1] >= season[0][target])
            last = paired.years[overlaps].max(initial=last)
    return int(last)
