"""A mixture of Student's t distributions at each cell."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from gridsel.kernels.compiler import kernel
from gridsel.kernels.student import mixture_cdf

# The search for a quantile stays within this many spreads of its first guess, and takes at most this many steps.
_REACH = 50
_MOST_STEPS = 60
# It ends when the level's normal score is this close. Correcting a mixture is slow, so it gets fewer steps.
_TOLERANCE = 1e-9
_CORRECTED_TOLERANCE = 1e-3
# Probabilities within these limits have finite normal scores.
_NEARLY_0 = 1e-300
_NEARLY_1 = 1 - 1e-16


@dataclass(frozen=True)
class Mixture:
    """The arrays are (component, cell)."""

    weight: np.ndarray
    location: np.ndarray
    scale: np.ndarray
    dof: np.ndarray  # (cell,): a component has this many degrees of freedom, less its `used`
    used: np.ndarray  # (component,)
    # Where the components stand for many more: gives the true probabilities, from the points and those of these.
    corrected: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None

    @classmethod
    def single(cls, location: np.ndarray, scale: np.ndarray, dof: np.ndarray) -> "Mixture":
        return cls(
            weight=np.ones((1, len(dof))),
            location=location[None],
            scale=scale[None],
            dof=dof.clip(1),
            used=np.zeros(1, np.int64),
        )

    @cached_property
    def mean(self) -> np.ndarray:
        return np.einsum("mc,mc->c", self.weight, self.location)

    @cached_property
    def spread(self) -> np.ndarray:
        """The root mean square of the components' scales and of their distances from the mean."""
        if len(self.weight) == 1:
            return self.scale[0]
        mean_square = np.zeros(len(self.dof))
        _add_squares(self.weight, self.location, self.scale, self.mean, mean_square)
        return np.sqrt(mean_square)

    def cdf(self, points: np.ndarray) -> np.ndarray:
        """At `points` (point, cell)."""
        cdf = mixture_cdf(self.weight, self.location, self.scale, self.dof, self.used, points)
        return self.corrected(points, cdf) if self.corrected else cdf

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        """As (level, cell). The search starts from one t distribution with the mixture's mean and spread."""
        dof = (self.dof - self.used.min()).clip(1)
        distinct_dof, place_of_cell = np.unique(dof, return_inverse=True)
        t_scores = special.stdtrit(distinct_dof, levels[:, None])[:, place_of_cell]
        first_guess = self.mean + self.spread * t_scores
        if len(self.weight) == 1:
            return first_guess
        return self._refine_quantiles(levels, first_guess)

    def _refine_quantiles(self, levels: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """Take secant steps on the scale of normal scores, where the distribution function is nearly a line.

        `low` and `high` enclose the quantile. A step that would leave them gives way to their midpoint.
        """
        tolerance = _TOLERANCE if self.corrected is None else _CORRECTED_TOLERANCE
        goal = special.ndtri(levels)[:, None]
        low = guess - _REACH * self.spread
        high = guess + _REACH * self.spread
        # The first secant takes the mean for the median, whose normal score is 0.
        previous = self.mean
        previous_miss = -goal
        for _ in range(_MOST_STEPS):
            miss = special.ndtri(self.cdf(guess).clip(_NEARLY_0, _NEARLY_1)) - goal
            is_moving = np.abs(miss) > tolerance
            if not is_moving.any():
                break
            low = np.where(miss < 0, guess, low)
            high = np.where(miss > 0, guess, high)
            with np.errstate(all="ignore"):
                secant = guess - miss * (guess - previous) / (miss - previous_miss)
            is_enclosed = (secant > low) & (secant < high)
            improved = np.where(is_enclosed, secant, (low + high) / 2)
            previous = guess
            previous_miss = miss
            guess = np.where(is_moving, improved, guess)
        return guess


@kernel
def _add_squares(
    weight: np.ndarray, location: np.ndarray, scale: np.ndarray, mean: np.ndarray, mean_square: np.ndarray
) -> None:
    """Add each component's weight * (scale² + (location - mean)²) to `mean_square` (cell,)."""
    for component in range(len(weight)):
        weights = weight[component]
        locations = location[component]
        scales = scale[component]
        for cell in range(len(mean)):
            mean_square[cell] += weights[cell] * (scales[cell] ** 2 + (locations[cell] - mean[cell]) ** 2)
