"""The forecast procedure: training years in, a predictive distribution out.

Transforms, learnt predictors, pooled priors and selection all happen in here. A forecast runs it once and a
hindcast once for each fold, so neither can leak, or drift from the other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from gridsel.errors import GridselError
from gridsel.forecasting.averaging import Average
from gridsel.forecasting.count_forecasts import count_forecast
from gridsel.forecasting.distributions import Baseline, Continuous, Regression
from gridsel.forecasting.normals import Normals
from gridsel.forecasting.parts import Explanation, Part
from gridsel.forecasting.pooling import Pool, learn_pool, local_prior
from gridsel.forecasting.signals import Signal
from gridsel.forecasting.transforms import Transform, transform_name
from gridsel.inputs.folds import Design, Fold
from gridsel.inputs.pairing import Paired
from gridsel.inputs.quantities import may_be_amount
from gridsel.inputs.subsample import at_cells, representative_cells
from gridsel.kernels.climate import ensemble_crps
from gridsel.kernels.fit import fit_models
from gridsel.kernels.mixture import Mixture
from gridsel.kernels.prediction import predict
from gridsel.kernels.sample import Group, Sample
from gridsel.kernels.subsets import Subsets
from gridsel.kernels.tolerances import EXACT
from gridsel.results.status import Status
from gridsel.selection.families import Family
from gridsel.selection.limits import refuse_past
from gridsel.selection.methods import AVERAGES, MAX_ENUMERATED, METHODS, method_names
from gridsel.selection.selector import Selector
from gridsel.tiles import is_lazy


@dataclass(frozen=True)
class Procedure:
    method: str
    selector: Selector
    transform: str | None
    insists: bool  # the user named the transform, so data that it does not suit are an error
    may_be_amount: bool  # no label says that the predictand can be negative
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
        return cls(
            name,
            selector,
            None if counts else transform_name(transform, paired.predictand),
            not auto,
            auto and may_be_amount(paired.predictand),
            dry_below,
        )

    @property
    def cost(self) -> float:
        """Rough microseconds for a cell in one fold."""
        return self.selector.cost + 0.02 * self.width + (2 if self.transform or self.width else 0.1)

    @property
    def width(self) -> int:
        return len(self.selector.subsets) if self.method in AVERAGES else self.selector.width

    def pools(self, paired: Paired, folds: Sequence[Fold]) -> Any:
        """What each fold learns from the whole map. For lazy inputs, this is a dask.delayed list."""
        if self.method != "pooled":
            return [None] * len(folds)
        index, area = representative_cells(paired.predictand)
        fields = at_cells(paired, index)
        if not is_lazy(paired):
            return self._learn_pools(folds, area, *fields)
        import dask

        return dask.delayed(partial(self._learn_pools, folds, area))(*fields)

    def _learn_pools(self, folds: Sequence[Fold], area: np.ndarray, y: np.ndarray, *columns: np.ndarray) -> list[Pool]:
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
            pools.append(learn_pool(sample, fitted, area, self.selector.subsets, screened))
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
        normals: Normals,
        masks: np.ndarray | None = None,
    ) -> tuple[np.ndarray, Iterator[Part]]:
        """Each cell's status, and the forecasts of those that can be fitted. `masks` overrides selection."""
        sample, transform = self._training(fold.design, y, columns)
        status = self.selector.status(sample, fold.min_years)
        if len(sample.local):
            status[(status == Status.FITTED) & ~np.isfinite(sample.local[:, -1]).all(axis=0)] = Status.PREDICTOR_MISSING
        return status, self._parts(fold, pool, sample, transform, status == Status.FITTED, normals, masks)

    def _parts(
        self,
        fold: Fold,
        pool: Pool | None,
        sample: Sample,
        transform: Transform | None,
        is_fitted: np.ndarray,
        normals: Normals,
        masks: np.ndarray | None,
    ) -> Iterator[Part]:
        selector = self.selector
        rest = pool.rest(sample) if pool else sample
        for group in rest.groups(is_fitted):
            own_normals = normals.at(group.cells)
            if pool:
                regression, explanation = _pooled(pool, selector.subsets, sample, rest, group)
            elif self.method in AVERAGES:
                regression, explanation = _averaged(selector, sample, group)
            else:
                chosen = (
                    selector.choose_in(sample, group, fold.design.years)[0] if masks is None else masks[group.cells]
                )
                if selector.family.is_count:
                    yield _count_part(selector.family, sample, group.cells, chosen, fold.year, own_normals)
                    continue
                regression, explanation = _one_model(sample, group, chosen.astype(np.int64))
            yield self._continuous_part(sample, group.cells, regression, explanation, transform, own_normals)

    def _continuous_part(
        self,
        sample: Sample,
        cells: np.ndarray,
        regression: Regression,
        explanation: Explanation,
        transform: Transform | None,
        normals: Normals,
    ) -> Part:
        n, mean, norm = (moment[cells] for moment in sample.moments)
        baseline = Baseline(mean, norm * np.sqrt((1 + 1 / n) / (n - 1)), n - 1)
        if normals.place is not None:
            baseline = explanation.signal.moved_to(normals.place, baseline, regression.spread)
        if transform:
            transform = transform.at(cells)
            is_amount = transform.bounded
        else:
            is_amount = self.may_be_amount & (normals.footing.least >= 0)
        distribution = Continuous(regression, baseline, normals.footing, transform, np.where(is_amount, 0, -np.inf))
        normal = normals.normal
        climate_crps = partial(ensemble_crps, normal.values, normal.n)
        return Part(cells, distribution, normals, climate_crps, explanation)


def _regression(mixture: Mixture, sample: Sample, group: Group) -> Regression:
    """The kernels' mixture is for a predictand of zero mean and unit sum of squares."""
    _, mean, norm = sample.moments
    return Regression(mixture, mean[group.cells], norm[group.cells])


def _averaged(selector: Selector, sample: Sample, group: Group) -> tuple[Regression, Explanation]:
    average = Average(group, selector.subsets, selector.terms[selector.methods[0]])

    def signal() -> Signal:
        return Signal(sample.at(group.cells), average.slopes(sample))

    def evidence() -> tuple[np.ndarray, np.ndarray]:
        return average.likeliest(), average.inclusion()

    return _regression(average.mixture(), sample, group), Explanation(average.likeliest, evidence, signal)


def _pooled(pool: Pool, subsets: Subsets, sample: Sample, rest: Sample, group: Group) -> tuple[Regression, Explanation]:
    """`rest` is the sample without the pool's common fit, and the group is one of its own."""
    cells = group.cells
    average = Average(group, subsets, pool.prior)
    of_rest = _regression(average.mixture(), rest, group)
    regression = replace(of_rest, centre=of_rest.centre + pool.common[-1] * pool.deviation(sample)[cells])

    def signal() -> Signal:
        return Signal(sample.at(cells), average.slopes(rest), pool)

    def evidence() -> tuple[np.ndarray, np.ndarray]:
        alone = Average(sample.group(cells, group.alike), subsets, local_prior(subsets, len(sample.y)), predicts=False)
        return alone.likeliest(), alone.inclusion()

    return regression, Explanation(average.likeliest, evidence, signal)


def _one_model(sample: Sample, group: Group, masks: np.ndarray) -> tuple[Regression, Explanation]:
    found = predict(sample, group, masks)
    dof = group.n - 1 - np.bitwise_count(masks)
    with np.errstate(all="ignore"):
        scale = np.sqrt(np.maximum(found.sse, EXACT) * ((1 + found.leverage) * group.n + 1) / (dof * group.n))
    mixture = Mixture.single(np.where(dof > 0, found.value, np.nan), scale, dof)

    def signal() -> Signal:
        own = sample.at(group.cells)
        return Signal(own, fit_models(own, masks).slopes)

    return _regression(mixture, sample, group), Explanation.of_models(masks, len(sample.slot), signal)


def _count_part(
    family: Family, sample: Sample, cells: np.ndarray, masks: np.ndarray, year: float, normals: Normals
) -> Part:
    sample = sample.at(cells)
    fit = family.fit(sample, masks)
    signal = Signal(sample, fit.linear.slopes)
    trials = float(family.trials_in(np.array(year)))
    distribution, climatology = count_forecast(
        family, fit, signal.in_climatology(normals.place), trials, normals.footing
    )
    normal = normals.normal

    def climate_crps(observed: np.ndarray) -> np.ndarray:
        return np.where(normals.on_normal, climatology.crps(observed), ensemble_crps(normal.values, normal.n, observed))

    masks = np.where(fit.failure < -1, fit.failure, masks)
    explanation = Explanation.of_models(masks, len(sample.slot), lambda: signal)
    return Part(cells, distribution, normals, climate_crps, explanation)
