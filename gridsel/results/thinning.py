"""Which cells of a large map stand for it on a page."""

from typing import NamedTuple

import numpy as np

from gridsel.results.status import Status

# On one page, over all its seasons.
MOST_CELLS = 15_000


class Thinned(NamedTuple):
    stride: int  # one cell in this many is kept, along each axis
    places: np.ndarray  # in the flattened map


def thinned(status: np.ndarray, most: int) -> Thinned:
    """The cells that have any data or, if those are more than `most`, those of every so many rows and columns."""
    has_data = status != Status.NO_DATA
    stride = 1
    while True:
        is_kept = np.zeros(status.shape, bool)
        # The middle of each block, so that the blocks cover the map.
        is_kept[tuple(slice(min(stride, size) // 2, None, stride) for size in status.shape)] = True
        places = np.flatnonzero(is_kept & has_data)
        if len(places) <= most:
            return Thinned(stride, places)
        stride = max(stride + 1, int(stride * (len(places) / most) ** (1 / status.ndim)))
