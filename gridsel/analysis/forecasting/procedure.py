"""The forecast procedure: training years in, a predictive distribution out.

Transforms, learnt predictors, pooled priors and selection all happen in here. A forecast runs it once and a
hindcast once for each fold, so neither can leak, or drift from the other.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from gridsel.analysis.data.chunks import is_lazy
from gridsel.analysis.data.pairing import Paired
from gridsel.analysis.forecasting.averaging import Average
from gridsel.analysis.forecasting.count_forecasts import Counts
from gridsel.analysis.forecasting.distributions import Continuous, Distribution
from gridsel.analysis.forecasting.pooling import Pool, learn_pool, representative_cells
from gridsel.analysis.forecasting.transforms import Transform, transform_name
from gridsel.analysis.selecting.families import Family
from gridsel.analysis.selecting.folds import Design, Fold
from gridsel.analysis.selecting.limits import refuse_past
from gridsel.analysis.selecting.methods import AVERAGES, MAX_ENUMERATED, METHODS, method_names
from gridsel.analysis.selecting.selector import Selector
from gridsel.analysis.selecting.status import Status
from gridsel.errors import GridselError
from gridsel.kernels.climate import Climate
from gridsel.kernels.fit import fit_models
from gridsel.kernels.mixture import Mixture
from gridsel.kernels.prediction import predict
from gridsel.kernels.sample import Group, Sample
from gridsel.kernels.subsets import Subsets
from gridsel.kernels.tolerances import EXACT


@dataclass(frozen=True)
class Part:
    """The forecast at some cells. The functions give (predictor, cell), in the kernels' order of predictors."""

    cells: np.ndarray
    distribution: Distribution
    model: Callable[[], np.ndarray]  # the chosen mask or, for an average, the likeliest
    inclusion: Callable[[], np.ndarray]
    effects: Callable[[], np.ndarray]


@dataclass(frozen=True)
class Procedure:
    method: str
    selector: Selector
    transform: str | None
    insists: bool  # the user named the transform, so data that it does not suit are an error
    unlabelled: bool  # nothing says whether the predictand can be negative
    dry_below: float | None

    @classmethod
    def of(
        cls, paired: Paired, method: str | None, transform: str | None, dry_below: float | None, **selection: Any
    ) -> "Procedure":
        counts = Family.of(selection.get("family", "gaussian"), selection.get("trials"), paired).is_count
        (name,) = method_names([method or ("aicc" if counts else "pooled")], (*METHODS, *AVERAGES))
        if counts and (name in AVERAGES or str(transform).lower() not in ("auto", "none")):
            raise GridselError(
                f"{name if name in AVERAGES else 'A transform'} makes no sense for the {selection['family']} family."
            )
        selector = Selector.of(paired, AVERAGES[name].criterion or "bic" if name in AVERAGES else name, **selection)
        if name in AVERAGES:
            refuse_past({name: MAX_ENUMERATED}, selector.subsets)
        if not isinstance(dry_below, Real | None):
            raise GridselError(f"dry_below must be a number, not {dry_below!r}.")
        if not paired.names:
            raise GridselError("Give at least one predictor.")
        auto = str(transform).lower() == "auto"
        unlabelled = auto and not paired.predictand.attrs.get("units")
        return cls(
            name,
            selector,
            None if counts else transform_name(transform, paired.predictand),
            not auto,
            unlabelled,
            dry_below,
        )

    @property
    def cost(self) -> float:
        """Rough microseconds for a cell in one fold."""
        return self.selector.cost + 0.02 * self.width + (2 if self.transform or self.width else 0.1)

    @property
    def width(self) -> int:
        return len(self.selector.subsets) if self.method in AVERAGES else self.selector.width

    def pools(self, paired: Paired, folds: Sequence[Fold], whole: bool = False) -> Any:
        """What each fold learns from the whole map. For lazy inputs, this is a dask.delayed list."""
        if self.method != "pooled":
            return [None] * len(folds)
        index, area = representative_cells(paired.predictand)
        fields = [paired.predictand.variable, *(column.values for column in paired.columns.values())]
        taken = [
            _at_cells(field.data, index) if field.ndim > 1 or field is fields[0] else field.data for field in fields
        ]
        if not is_lazy(paired):
            return self._learn_pools(folds, area, whole, *taken)
        import dask

        return dask.delayed(partial(self._learn_pools, folds, area, whole))(*taken)

    def _learn_pools(
        self, folds: Sequence[Fold], area: np.ndarray, whole: bool, y: np.ndarray, *columns: np.ndarray
    ) -> list[Pool]:
        pools, used = [], np.isfinite(y).any(axis=0)
        y, area, kept = y[:, used], area[used], [c if c.ndim == 1 else c[:, used] for c in columns]
        for fold in folds:
            sample, _ = self._training(fold.design, y, kept)
            fitted = self.selector.status(sample, fold.min_years) == Status.FITTED
            learners = fold.design.learners.items()
            screened = [
                self.selector.order.index(first + k)
                for first, own in learners
                if own.is_local
                for k in range(own.count)
            ]
            pools.append(learn_pool(sample, fitted, area, self.selector.subsets, screened, whole))
        return pools

    def _training(
        self, design: Design, y: np.ndarray, columns: Sequence[np.ndarray]
    ) -> tuple[Sample, Transform | None]:
        sample = design.sample(self.selector, y, columns)
        if self.transform is None or not sample.y.size:
            return sample, None
        transform = Transform.fit(self.transform, sample.y, self.insists)
        return replace(sample, y=transform.training(sample.y)), transform

    def choose_once(
        self, design: Design, y: np.ndarray, columns: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """The dishonest way: the models that all years choose, and the predictors that all years teach."""
        learnt = design.learn(y, columns)
        sample, _ = self._training(design.learnt, y, learnt)
        return self.selector.choose(sample, design.years)[0][0], learnt

    def predict(
        self,
        fold: Fold,
        pool: Pool | None,
        y: np.ndarray,
        columns: Sequence[np.ndarray],
        masks: np.ndarray | None = None,
    ) -> tuple[np.ndarray, Iterator[Part]]:
        """Each cell's status, and the forecasts of those that can be fitted. `masks` overrides selection."""
        sample, transform = self._training(fold.design, y, columns)
        status = self.selector.status(sample, fold.min_years)
        if len(sample.local):
            status[(status == Status.FITTED) & ~np.isfinite(sample.local[:, -1]).all(axis=0)] = Status.PREDICTOR_MISSING
        fitted, subsets = status == Status.FITTED, self.selector.subsets
        if pool:
            rest, deviation = pool.offset(sample)
            return status, (_pooled(pool, subsets, sample, rest, deviation, g, transform) for g in rest.groups(fitted))

        def part(group: Group) -> Part:
            if self.method in AVERAGES:
                average = Average(group, subsets, self.selector.terms[self.selector.methods[0]])
                distribution = _in_units(average.mixture(), sample, group, transform)
                return Part(
                    group.cells, distribution, average.likeliest, average.inclusion, partial(average.effects, sample)
                )
            chosen = (
                self.selector.choose_in(sample, group, fold.design.years)[0] if masks is None else masks[group.cells]
            )
            if self.selector.family.is_count:
                return _count_model(self.selector.family, sample.at(group.cells), group.cells, chosen, fold.year)
            return _one_model(sample, group, chosen.astype(np.int64), transform)

        return status, map(part, sample.groups(fitted))

    def outlook(
        self, part: Part, climate: Climate, base: Callable[[], np.ndarray]
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The mean and the tercile probabilities of a part, and which of its cells are dry.

        `climate` is that of its cells, and `base` gives the values (year, cell) that this came from.
        """
        mean = self.floored(part.distribution.mean, climate)
        below, above = part.distribution.tails(climate.low, climate.high)
        # Where a third of the years share the least value, "below normal" has no meaning.
        dry = ~(climate.low > climate.least)
        if self.dry_below is not None:
            dry |= climate.mean < self.dry_below
        blank = np.where(dry, np.nan, 0)
        chances = {
            "prob_below": below + blank,
            "prob_normal": (1 - below - above).clip(0) + blank,
            "prob_above": above + blank,
        }
        reference = {"climatology": climate.mean, "threshold_low": climate.low, "threshold_high": climate.high}
        if self.selector.family.is_count:
            # Counts tie, so their terciles hold no exact thirds.
            values = base()[:, part.cells]
            n = np.maximum(np.isfinite(values).sum(axis=0), 1)
            reference |= {
                "climate_below": (values < climate.low).sum(axis=0) / n,
                "climate_above": (values > climate.high).sum(axis=0) / n,
            }
        return {"mean": mean, **chances, **reference}, dry

    def floored(self, values: np.ndarray, climate: Climate) -> np.ndarray:
        """Unlabelled data that were never negative may be rainfall, so their forecasts are not negative either."""
        return (
            np.where((climate.least >= 0) & (values < 0), 0, values)
            if self.unlabelled and (climate.least >= 0).any()
            else values
        )


def _in_units(mixture: Mixture, sample: Sample, group: Group, transform: Transform | None) -> Continuous:
    """The kernels' mixture is for a predictand of zero mean and unit sum of squares."""
    _, mean, norm = sample.moments
    return Continuous(mixture, mean[group.cells], norm[group.cells], transform.at(group.cells) if transform else None)


def _pooled(
    pool: Pool,
    subsets: Subsets,
    sample: Sample,
    rest: Sample,
    deviation: np.ndarray,
    group: Group,
    transform: Transform | None,
) -> Part:
    """`rest` and `deviation` are as `pool.offset` gives them, and the group is one of `rest`."""
    cells, average = group.cells, Average(group, subsets, pool.prior)
    left = _in_units(average.mixture(), rest, group, transform)
    distribution = replace(left, centre=left.centre + pool.common[-1] * deviation[cells])
    # What a forecast says of its predictors is the cell's own evidence, without the common fit.
    plain = Average(sample.group(cells, group.alike), subsets, pool.plain_prior, False) if pool.plain_prior else average

    def effects() -> np.ndarray:
        return average.effects(rest) + pool.effects(sample.at(cells)) * deviation[cells]

    return Part(cells, distribution, plain.likeliest, plain.inclusion, effects)


def _one_model(sample: Sample, group: Group, masks: np.ndarray, transform: Transform | None) -> Part:
    found, dof = predict(sample, group, masks), group.n - 1 - np.bitwise_count(masks)
    with np.errstate(all="ignore"):
        scale = np.sqrt(np.maximum(found.sse, EXACT) * ((1 + found.leverage) * group.n + 1) / (dof * group.n))
    mixture = Mixture.single(np.where(dof > 0, found.value, np.nan), scale, dof)

    def effects() -> np.ndarray:
        own = sample.at(group.cells)
        return fit_models(own, masks).slopes * own.anomalies()

    return Part(
        group.cells, _in_units(mixture, sample, group, transform), lambda: masks, partial(_held, sample, masks), effects
    )


def _count_model(family: Family, sample: Sample, cells: np.ndarray, masks: np.ndarray, year: float) -> Part:
    fit = family.fit(sample, masks)
    counts, masks = (
        Counts(family, fit, float(family.trials_in(np.array(year)))),
        np.where(fit.failure < -1, fit.failure, masks),
    )
    return Part(
        cells, counts, lambda: masks, partial(_held, sample, masks), lambda: fit.linear.slopes * sample.anomalies()
    )


def _held(sample: Sample, masks: np.ndarray) -> np.ndarray:
    return np.where(masks < 0, np.nan, masks >> np.arange(len(sample.slot))[:, None] & 1)


def _at_cells(values: Any, index: tuple[np.ndarray, ...]) -> Any:
    """(year, cell)."""
    if not index:
        return values[:, None]
    key: Any = (slice(None), *index)
    return values[key] if isinstance(values, np.ndarray) else values.vindex[key].T


def complete_years(y: np.ndarray, columns: Sequence[np.ndarray]) -> np.ndarray:
    """The predictand in the years that a cell can train on."""
    held = np.isfinite(y)
    for column in columns:
        held &= np.isfinite(column).reshape(len(y), -1)
    return np.where(held, y, np.nan)
