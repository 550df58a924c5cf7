"""Finding room for the names of stations and zones. Lengths are in inches."""

from collections.abc import Sequence

import numpy as np

LABEL_FONT = 6
_CAPITAL_WIDTH = 0.058
_LETTER_WIDTH = 0.05
_HEIGHT = 0.105
_DOT_RADIUS = 0.06
# Right, left, above and below.
_SIDES = ((1, 0), (-1, 0), (0, 1), (0, -1))


def place_labels(names: Sequence[str], points: np.ndarray, size: np.ndarray, beside: bool) -> dict[int, np.ndarray]:
    """The middle of each label that has room, by its place among the names.

    `points` (name, 2) lie on a map of this `size`. A label goes `beside` its point, or else on it. None leaves the map,
    or covers another label or a dot.
    """
    middles = points if beside else np.empty((0, 2))
    half_sizes = np.full(middles.shape, _DOT_RADIUS)
    placed = {}
    for place, name in enumerate(names):
        width = sum(_CAPITAL_WIDTH if letter.isupper() else _LETTER_WIDTH for letter in name)
        half_size = np.array([width + 0.03, _HEIGHT]) / 2
        for side in _SIDES if beside else [(0, 0)]:
            middle = points[place] + np.array(side) * (half_size + _DOT_RADIUS + 0.005)
            is_on_map = (middle >= half_size).all() and (middle + half_size <= size).all()
            overlaps = (np.abs(middles - middle) < half_sizes + half_size).all(axis=1)
            if is_on_map and not overlaps.any():
                placed[place] = middle
                middles = np.vstack([middles, middle])
                half_sizes = np.vstack([half_sizes, half_size])
                break
    return placed
