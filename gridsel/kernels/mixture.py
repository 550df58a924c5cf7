"""A mixture of Student's t distributions at each cell."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from gridsel.kernels.compiler import kernel

_INTERVALS = 512
_BINS = 32
# A bin with less weight than this has no moments worth finding.
_NEGLIGIBLE = 1e-12


def _density(t: np.ndarray, dof: np.ndarray) -> np.ndarray:
    return np.exp(-(dof + 1) / 2 * np.log1p(t * t / dof) - special.betaln(0.5, dof / 2)) / np.sqrt(dof)


@lru_cache(maxsize=1024)
def _tail_table(dof: int) -> np.ndarray:
    """Cubics that give the tail probability beyond t, to 1e-10, on equal intervals of u = t / (2 + t)."""
    u = np.linspace(0, 1 - 1e-12, _INTERVALS + 1)
    t = 2 * u / (1 - u)
    value, slope = special.stdtr(dof, -t), -_density(t, np.array(dof)) * 2 / (1 - u) ** 2 / _INTERVALS
    rise = np.diff(value)
    cubics = [value[:-1], slope[:-1], 3 * rise - 2 * slope[:-1] - slope[1:], slope[:-1] + slope[1:] - 2 * rise]
    return np.append(np.column_stack(cubics), np.zeros((1, 4)), axis=0)


@lru_cache(maxsize=64)
def _tail_tables(first: int, last: int) -> np.ndarray:
    return np.stack([_tail_table(max(dof, 1)) for dof in range(first, last + 1)])


@dataclass(frozen=True)
class Mixture:
    """The arrays are (component, cell), and may be padded past the cells of `dof`."""

    weight: np.ndarray
    location: np.ndarray
    scale: np.ndarray
    dof: np.ndarray  # (cell,): the degrees of freedom, less the component's `used`
    used: np.ndarray  # (component,)

    @classmethod
    def single(cls, location: np.ndarray, scale: np.ndarray, dof: np.ndarray) -> "Mixture":
        return cls(np.ones((1, len(dof))), location[None], scale[None], dof.clip(1), np.zeros(1, np.int64))

    @cached_property
    def mean(self) -> np.ndarray:
        return np.einsum("mc,mc->c", self.weight, self.location)[: len(self.dof)]

    @cached_property
    def spread(self) -> np.ndarray:
        """The root mean square of the components' scales and of their distances from the mean."""
        if len(self.weight) == 1:
            return self.scale[0, : len(self.dof)]
        return _spread(self.weight, self.location, self.scale, self.mean)

    def cdf(self, points: np.ndarray) -> np.ndarray:
        """At `points` (point, cell)."""
        first = int(self.dof.min() - self.used.max())
        tables = _tail_tables(first, int(self.dof.max() - self.used.min()))
        return _cdf(
            self.weight, self.location, self.scale, self.dof - first, self.used, tables, np.ascontiguousarray(points)
        )

    def condensed(self) -> "Mixture":
        """At most 32 components, for quantiles: neighbours are merged, keeping mean and variance."""
        if len(self.weight) <= _BINS:
            return self
        weight, location, scale, dof = _condense(self.weight, self.location, self.scale, self.dof, self.used, self.mean)
        return Mixture(weight, location, scale, dof, np.zeros(_BINS, np.int64))

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        """(level, cell). Secant steps on the scale of one t distribution, where the mixture is nearly a line."""
        own = self.condensed()
        dofs, places = np.unique((own.dof - own.used.min()).clip(1), return_inverse=True)
        wanted = special.stdtrit(dofs, levels[:, None])[:, places]
        x = self.mean + self.spread * wanted
        if len(own.weight) == 1:
            return x
        goal = special.ndtri(levels)[:, None]
        low, high = x - 50 * self.spread, x + 50 * self.spread
        last, last_miss = self.mean + 0 * x, -goal + 0 * x
        for _ in range(60):
            miss = special.ndtri(own.cdf(x).clip(1e-300, 1 - 1e-16)) - goal
            moving = np.abs(miss) > (1e-9 if own is self else 1e-6)
            if not moving.any():
                break
            low, high = np.where(miss < 0, x, low), np.where(miss > 0, x, high)
            with np.errstate(all="ignore"):
                guess = x - miss * (x - last) / (miss - last_miss)
            guess = np.where((guess > low) & (guess < high), guess, (low + high) / 2)
            last, last_miss, x = x, miss, np.where(moving, guess, x)
        return x


@kernel
def _spread(weight: np.ndarray, location: np.ndarray, scale: np.ndarray, mean: np.ndarray) -> np.ndarray:
    squares = np.zeros(len(mean))
    for m in range(len(weight)):
        w, centre, width = weight[m], location[m], scale[m]
        for c in range(len(mean)):
            squares[c] += w[c] * (width[c] ** 2 + (centre[c] - mean[c]) ** 2)
    return np.sqrt(squares)


@kernel
def _cdf(
    weight: np.ndarray,
    location: np.ndarray,
    scale: np.ndarray,
    dof: np.ndarray,
    used: np.ndarray,
    tables: np.ndarray,
    points: np.ndarray,
) -> np.ndarray:
    cells, flat = len(dof), tables.ravel()
    out, place, sign = np.zeros(points.shape), np.empty(cells), np.empty(cells)
    for m in range(len(weight)):
        w, centre, width = weight[m], location[m], scale[m]
        for p in range(len(points)):
            at, total = points[p], out[p]
            # The division vectorises only in a loop without the table's look-ups.
            for c in range(cells):
                distance = at[c] - centre[c]
                u = abs(distance) / (2.0 * width[c] + abs(distance))
                place[c] = u * _INTERVALS if u < 1.0 else _INTERVALS
                sign[c] = -w[c] if distance > 0.0 else w[c]
                total[c] += w[c] if distance > 0.0 else 0.0 if distance <= 0.0 else np.nan
            for c in range(cells):
                interval = int(place[c])
                u, i = place[c] - interval, np.uint64(4 * ((dof[c] - used[m]) * (_INTERVALS + 1) + interval))
                cubic = flat[i + np.uint64(2)] + u * flat[i + np.uint64(3)]
                total[c] += sign[c] * (flat[i] + u * (flat[i + np.uint64(1)] + u * cubic))
    return np.minimum(np.maximum(out, 0.0), 1.0)


@kernel
def _condense(
    weight: np.ndarray, location: np.ndarray, scale: np.ndarray, dof: np.ndarray, used: np.ndarray, mean: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    cells = len(dof)
    between, within, spent = np.zeros(cells), np.zeros(cells), np.zeros(cells)
    for m in range(len(weight)):
        w, centre, width, own = weight[m], location[m], scale[m], float(used[m])
        for c in range(cells):
            between[c] += w[c] * (centre[c] - mean[c]) ** 2
        for c in range(cells):
            within[c] += w[c] * width[c] ** 2
        for c in range(cells if own else 0):
            spent[c] += w[c] * own
    # Eight bins of location for each of four of scale, in steps of the locations' spread and of a tenth in variance.
    per_location, per_scale = 1.0 / np.sqrt(between + 1e-12 * within), 10.0 / within
    sums, bins = np.zeros((cells, _BINS, 3)), np.empty(cells, np.uint32)
    for m in range(len(weight)):
        w, centre, width = weight[m], location[m], scale[m]
        for c in range(cells):
            across, up = (centre[c] - mean[c]) * per_location[c] + 4.0, width[c] ** 2 * per_scale[c] - 8.0
            bins[c] = 4 * int(min(across if across > 0.0 else 0.0, 7.0)) + int(min(up if up > 0.0 else 0.0, 3.0))
        for c in range(cells):
            k, share, anomaly = bins[c], w[c], centre[c] - mean[c]
            square = anomaly * anomaly + width[c] * width[c]
            sums[c, k, 0] += share
            sums[c, k, 1] += share * anomaly
            sums[c, k, 2] += share * square
    merged, left = np.empty((3, _BINS, cells)), dof.copy()
    for c in range(cells):
        left[c] = max(dof[c] - int(spent[c] + 0.5), 1) if spent[c] < np.inf else dof[c]
        for k in range(_BINS):
            total = sums[c, k, 0]
            centre_k = sums[c, k, 1] / total if total > _NEGLIGIBLE else 0.0
            merged[0, k, c], merged[1, k, c] = total, mean[c] + centre_k
            merged[2, k, c] = np.sqrt(sums[c, k, 2] / total - centre_k * centre_k) if total > _NEGLIGIBLE else 1.0
    return merged[0], merged[1], merged[2], left
