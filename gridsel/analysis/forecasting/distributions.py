"""A forecast's distribution at each cell, in the predictand's own units."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gridsel.analysis.forecasting.transforms import Transform
from gridsel.kernels.mixture import Mixture

# Integrals take three Gauss-Legendre nodes between each pair of these multiples of the spread.
_EDGES = np.array([-9, -5.5, -3.5, -2.2, -1.3, -0.6, 0, 0.6, 1.3, 2.2, 3.5, 5.5, 9])[:, None]
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)


class Distribution(Protocol):
    """Points and results are (point, cell)."""

    @property
    def mean(self) -> np.ndarray: ...

    def above(self, points: np.ndarray) -> np.ndarray:
        """The probability of more than each point."""

    def tails(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities of less than `low` and of more than `high`."""

    def quantiles(self, levels: np.ndarray) -> np.ndarray: ...

    def crps(self, observed: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Continuous:
    """The predictand, after any transform, is `centre + unit * mixture`."""

    mixture: Mixture
    centre: np.ndarray
    unit: np.ndarray
    transform: Transform | None

    def _inward(self, x: np.ndarray) -> np.ndarray:
        return ((self.transform.forward(x) if self.transform else x) - self.centre) / self.unit

    def _outward(self, z: np.ndarray) -> np.ndarray:
        return self.transform.back(self.centre + self.unit * z) if self.transform else self.centre + self.unit * z

    @property
    def _edges(self) -> np.ndarray:
        return self._outward(self.mixture.mean + self.mixture.spread * _EDGES)

    def _nodes(self, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The nodes of an integral over the predictand, their weights, and the cdf there."""
        half = np.diff(edges, axis=0)[:, None] / 2
        nodes = (edges[:-1, None] + half * (1 + _NODES[:, None])).reshape(-1, edges.shape[1])
        return nodes, (half * _WEIGHTS[:, None]).reshape(nodes.shape), self.mixture.condensed.cdf(self._inward(nodes))

    @property
    def mean(self) -> np.ndarray:
        plain = self.centre + self.unit * self.mixture.mean
        if self.transform is None:
            return plain
        edges = self._edges
        _, weights, cdf = self._nodes(edges)
        return np.where(self.transform.bounded, edges[0] + (weights * (1 - cdf)).sum(axis=0), plain)

    def above(self, points: np.ndarray) -> np.ndarray:
        chance = 1 - self.mixture.cdf(self._inward(points))
        return np.where(self.transform.bounded & (points < 0), 1.0, chance) if self.transform else chance

    def tails(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        above = self.above(np.stack([low, high]))
        return 1 - above[0], above[1]

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return self._outward(self.mixture.quantiles(levels))

    def crps(self, observed: np.ndarray) -> np.ndarray:
        if self.transform is None and len(self.mixture.weight) == 1:
            z = self._inward(observed)
            return self.unit * self.mixture.crps(z, self.mixture.cdf(z[None])[0])
        edges = self._edges
        inside = observed.clip(edges[0], edges[-1])
        # The observation joins the edges, in its place, since the integrand jumps there.
        nodes, weights, cdf = self._nodes(np.vstack([edges[0], inside.clip(edges[:-1], edges[1:]), edges[-1]]))
        return np.einsum("pc,pc->c", weights, np.square(cdf - (nodes > inside))) + np.abs(observed - inside)
