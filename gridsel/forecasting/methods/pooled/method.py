"""The forecast of `pooled` at some cells: its mean, its spread, and the part of each predictor."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gridsel.forecasting.distributions import Baseline, Distribution, Regression
from gridsel.forecasting.methods.interface import Evidence, MapMethod, Prediction, Training, WholeMap
from gridsel.forecasting.methods.pooled.evidence import own_evidence
from gridsel.forecasting.methods.pooled.pool import Band, Fit, Pool
from gridsel.forecasting.methods.pooled.terms import Block, Terms, terms_of
from gridsel.forecasting.normals import Normals
from gridsel.forecasting.signals import Signal
from gridsel.forecasting.transforms import Transform
from gridsel.forecasting.whole_counts import WholeCounts
from gridsel.inputs.whole_fields import without_reversed
from gridsel.kernels.sample import Sample
from gridsel.selection.candidates import Candidates
from gridsel.selection.families import Counts


class Learnt(NamedTuple):
    pool: Pool
    allowed: int  # the mask of the predictors that the rules left


class Pooled(MapMethod):
    cost = 0.5

    def __init__(self, name: str, candidates: Candidates) -> None:
        super().__init__(name, replace(candidates, years_to_search=0))

    def learn(self, whole_map: WholeMap) -> Learnt | None:
        if not whole_map.sample.cell_count:
            return None
        allowed = self._allowed(whole_map)
        return Learnt(self._pool(whole_map, allowed), allowed)

    def _pool(self, whole_map: WholeMap, allowed: int) -> Pool:
        terms = terms_of(whole_map, allowed, self.candidates.subsets.base, self.candidates.settings.errors == "ar1")
        sample = _per_target_trials(whole_map.sample, self.candidates, whole_map.target_year)
        return Pool.learn(terms, sample, whole_map.sites)

    def _allowed(self, whole_map: WholeMap) -> int:
        """One set of predictors obeys the rules for the whole map. Those that explain most alone enter first."""
        subsets = self.candidates.subsets
        rules = subsets.rules
        if not any(rules.excludes) and subsets.most >= subsets.count:
            return (1 << subsets.count) - 1
        explained = []
        for place in range(subsets.count):
            pool = self._pool(whole_map, 1 << place)
            whole = Band.of_cells(whole_map.sample, pool.terms)
            fitted = pool.fit(whole, whole_map.sites).series(pool.terms)
            explained.append(np.nansum(whole.series * fitted[:-1], axis=0) @ whole_map.sites.area)
        allowed = subsets.base
        for place in np.argsort(np.negative(explained), kind="stable"):
            larger = allowed | rules.needs[place]
            if not larger & rules.excludes[place] and larger.bit_count() <= subsets.most:
                allowed = larger
        return allowed

    def predict(self, training: Training, learnt: Learnt | None) -> Prediction:
        if learnt is None:
            return Prediction(training.sample, Regression.of_student_t(*Baseline.of(training.sample)))
        return _PooledPrediction(training, self.candidates, learnt)

    def year_weights(self, learnt: Learnt | None, year_count: int) -> np.ndarray:
        weights = np.zeros(year_count)
        if learnt:
            weights[learnt.pool.terms.rows[:-1]] = learnt.pool.year_weights
        return weights


def _per_target_trials(sample: Sample, candidates: Candidates, target_year: int) -> Sample:
    """Counts as they would have been, if every year had as many trials as the target."""
    family = candidates.family
    trials = family.trials_in(np.append(sample.years, target_year)) if isinstance(family, Counts) else None
    if trials is None:
        return sample
    ratios = trials[-1] / np.maximum(trials[:-1], 1)
    return replace(sample, y=sample.y * ratios[:, None])


def _is_series(block: Block) -> bool:
    return block.place is not None and not block.by_source


def _share_beyond_range(distances: np.ndarray) -> np.ndarray:
    """Of the target's distance from the mean, which is in the last row, the share that no training year reached."""
    furthest = np.fmax.reduce(distances[:-1])
    return np.where(distances[-1] > furthest, 1 - furthest / np.fmax(distances[-1], 1e-9), 0)


def _extrapolated(terms: Terms, whole: Band, fit: Fit) -> np.ndarray:
    """The part of each cell's forecast that rests on values beyond their training range."""
    shares = np.array([_share_beyond_range(np.linalg.norm(block.columns, axis=1)) for block in terms.blocks])
    part = (shares[terms.owners] * terms.columns[-1]) @ fit.slopes
    for values, of_local in zip(whole.values, fit.of_locals, strict=True):
        part += _share_beyond_range(np.abs(values)) * of_local[-1]
    return part


class _PooledPrediction(Prediction):
    def __init__(self, training: Training, candidates: Candidates, learnt: Learnt) -> None:
        assert training.sites is not None
        self._training = training
        self._candidates = candidates
        self._learnt = learnt
        self._terms = terms = learnt.pool.terms
        sample = _per_target_trials(training.sample, candidates, training.target_year)
        n, mean, norm = sample.moments
        self._deviation = norm / np.sqrt(n)
        whole = Band.of_cells(sample, terms)
        self._fit = learnt.pool.fit(whole, training.sites)
        for number, block in enumerate(terms.blocks):
            # A cell whose record ended long ago has a constant in place of the trend.
            if _is_series(block) and not sample.shared[block.place].any():
                self._fit.slopes[terms.owners == number] = 0

        # A cell's mean is that of its own years, so the fit is measured from its mean in those.
        series = self._fit.series(terms)
        z = whole.series
        if np.isnan(z.sum()):
            series -= series[:-1].mean(axis=0, where=np.isfinite(z))
            series[:-1][np.isnan(z)] = 0
            z = np.nan_to_num(z)
        elif terms.locals:
            series -= series[:-1].mean(axis=0)
        # With errors e = z - f, the noise's variance is z'e / (n - 1) if the prior is right. If not, e'e is the larger.
        along = np.einsum("yc,yc->c", z, series[:-1])
        size = np.einsum("yc,yc->c", series[:-1], series[:-1])
        noise = np.maximum(n - along + np.maximum(size - along, 0), 1e-12) / (n - 1)
        # Nothing shows that a line goes on beyond the record, so that part is as uncertain as it is large.
        variance = noise * (1 + 1 / n) + self._fit.variance[0] + _extrapolated(terms, whole, self._fit) ** 2
        location = mean + series[-1] * self._deviation
        super().__init__(training.sample, Regression.of_student_t(location, np.sqrt(variance) * self._deviation, n - 1))

    def model(self) -> np.ndarray:
        return np.full(self.sample.cell_count, self._learnt.pool.useful | self._candidates.subsets.base)

    def evidence(self) -> Evidence:
        columns = self.sample.columns()
        for local in self._terms.locals:
            if local.is_system:
                columns[local.place] = without_reversed(columns[local.place], self.sample.y)
        return own_evidence(self.sample.with_columns(columns), self._candidates.subsets, self._learnt.allowed)

    def _slopes_of(self, number: int) -> np.ndarray:
        """On one block's columns, in the sample's units."""
        return self._fit.slopes[self._terms.owners == number] * self._deviation

    def find_signal(self) -> Signal:
        terms = self._terms
        slopes = np.zeros((self.sample.column_count, self.sample.cell_count))
        added: dict[int | None, np.ndarray] = {}

        def add(place: int | None, series: np.ndarray) -> None:
            added.setdefault(place, np.zeros((len(self.sample.y) + 1, self.sample.cell_count)))[terms.rows] += series

        for number, block in enumerate(terms.blocks):
            if block.columns.shape[1] == 1 and _is_series(block):
                slopes[block.place] = self._slopes_of(number)[0] / block.scale
            else:
                add(block.place, block.columns @ self._slopes_of(number))
        for local, of_local in zip(terms.locals, self._fit.of_locals, strict=True):
            add(local.place, of_local * self._deviation)
        return Signal(self.sample, slopes, added)

    def source_parts(self) -> dict[int, dict[str, np.ndarray]]:
        """A system's part is that of its patterns, and its share of the local value."""
        assert self._training.sites is not None
        parts: dict[int, dict[str, np.ndarray]] = {}
        for number, block in enumerate(self._terms.blocks):
            if block.place is not None and block.by_source:
                slopes = self._slopes_of(number) / block.scale
                parts[block.place] = {name: part @ slopes for name, part in block.by_source.items()}
        for local, of_local in zip(self._terms.locals, self._fit.of_locals, strict=True):
            if local.place in parts:
                values = self._training.fields[local.place].local_values(self._training.sites)
                sizes = {name: np.abs(np.nan_to_num(of_system[-1])) + 1e-9 for name, of_system in values.items()}
                for name in parts[local.place].keys() & sizes.keys():
                    parts[local.place][name] += of_local[-1] * self._deviation * sizes[name] / sum(sizes.values())
        return parts

    def distribution(self, normals: Normals, transform: Transform | None, is_amount: np.ndarray) -> Distribution:
        family = self._candidates.family
        if not isinstance(family, Counts):
            return super().distribution(normals, transform, is_amount)
        trials = family.trials_in(self._training.target_year)
        most = np.inf if trials is None else float(trials)
        floor = np.zeros(self.sample.cell_count)
        return WholeCounts(self.regression, self.baseline(normals), normals.footing, None, floor, most)
