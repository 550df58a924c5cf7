"""What each cell's own record says of each predictor. It only explains, and plays no part in the forecast."""

import numpy as np
from scipy import special

from gridsel.forecasting.methods.interface import Evidence
from gridsel.forecasting.methods.pooled.bands import centred
from gridsel.kernels.rules import places_in
from gridsel.kernels.sample import Sample
from gridsel.kernels.subsets import Subsets

_PRIOR_CHANCE = 0.2
_SWEEPS = 3


def own_evidence(sample: Sample, subsets: Subsets, allowed: int) -> Evidence:
    """Each predictor is weighed in turn against what the others leave, under Zellner's prior with g = N.

    Of two that say the same, the first would take all. So this is done in both orders, and averaged.
    """
    is_gap = np.isnan(sample.y)
    columns = sample.columns()
    bases = {}
    for place in places_in(allowed):
        own = [columns[column] for column, owner in enumerate(sample.owners) if owner == place]
        bases[place] = _orthonormal(own, is_gap if is_gap.any() else is_gap[:, :1])
    backwards = dict(reversed(bases.items()))
    inclusion = (_chances(sample, bases, subsets.base) + _chances(sample, backwards, subsets.base)) / 2
    for place in bases:
        for needed in places_in(subsets.rules.needs[place]):
            inclusion[needed] = np.maximum(inclusion[needed], inclusion[place])
    bits = 1 << np.arange(sample.predictor_count)
    return Evidence(bits @ (inclusion > 0.5), inclusion)


def _orthonormal(columns: list[np.ndarray], is_gap: np.ndarray) -> list[np.ndarray]:
    """One predictor's columns as (year, cell), over each cell's own years. One that adds nothing is zeros."""
    basis: list[np.ndarray] = []
    for column in columns:
        values = column[:-1].reshape(len(is_gap), -1)
        vector = centred(np.where(is_gap, np.nan, values))
        for earlier in basis:
            vector = vector - earlier * (earlier * vector).sum(axis=0)
        length = np.linalg.norm(vector, axis=0)
        is_real = length > 1e-9 * np.linalg.norm(np.nan_to_num(values), axis=0)
        basis.append(np.divide(vector, length, out=np.zeros_like(vector), where=is_real))
    return basis


def _chances(sample: Sample, bases: dict[int, list[np.ndarray]], forced: int) -> np.ndarray:
    n = sample.moments.n
    shrinkage = n / (n + 1)
    chances = np.zeros((sample.predictor_count, sample.cell_count))
    slopes = {place: np.zeros((len(basis), sample.cell_count)) for place, basis in bases.items()}
    rest = centred(sample.y)
    for _ in range(_SWEEPS):
        for place, basis in bases.items():
            for vector, slope in zip(basis, slopes[place], strict=True):
                rest += vector * slope
            scores = np.array([np.einsum("yc,yc->c", vector, rest) for vector in basis])
            r_squared = (scores**2).sum(axis=0) / np.einsum("yc,yc->c", rest, rest)
            size = sum(vector.any(axis=0) for vector in basis)
            log_factor = -(size * np.log1p(n) + (n - 1) * np.log1p(-shrinkage * r_squared)) / 2
            chance = np.where(size > 0, special.expit(special.logit(_PRIOR_CHANCE) + log_factor), 0)
            chances[place] = 1 if forced >> place & 1 else chance
            slopes[place] = chances[place] * shrinkage * scores
            for vector, slope in zip(basis, slopes[place], strict=True):
                rest -= vector * slope
    return chances
