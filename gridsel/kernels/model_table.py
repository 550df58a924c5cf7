"""Every subset's error sum, for the table of one cell's models and for maps of how clear the choice was."""

import numpy as np

from gridsel.kernels.compiler import kernel
from gridsel.kernels.descent import Stack, hand_down, regress_on, start
from gridsel.kernels.lanes import at_least, get, lane_array, put
from gridsel.kernels.sample import Blocks, Group
from gridsel.kernels.subsets import Subsets, Walk
from gridsel.kernels.tolerances import EXACT


def subset_errors(group: Group, subsets: Subsets) -> np.ndarray:
    """As (model, cell), for a predictand of unit sum of squares. A model without full rank has NaN."""
    blocks = subsets.arranged(group).blocks
    table = lane_array(len(subsets), len(blocks.y))
    rows = np.arange(blocks.y.shape[1])
    _tabulate(blocks, subsets.walk, rows, Stack.empty(group, subsets), lane_array(subsets.most + 1), table)
    return table.reshape(len(subsets), -1)[:, : len(group.n)]


@kernel
def _tabulate(
    blocks: Blocks, walk: Walk, rows: np.ndarray, stack: Stack, path_sse: np.ndarray, table: np.ndarray
) -> None:
    """Fill `table` (model, block, lane). `path_sse` (size, lane) holds those of the current model's ancestors."""
    for b in range(len(blocks.y)):
        start(blocks, b, rows, blocks.years, stack, b > 0)
        # Node 0 is climatology.
        sse = 1.0
        row = 0
        for node in range(len(walk.masks)):
            size = walk.size[node]
            if node > 0:
                parent = size - 1
                j = walk.added[node]
                inverse_squares, slope = regress_on(stack, parent, j)
                sse = get(path_sse, parent) - slope * get(stack.cross, parent, j)
                if walk.has_children[node]:
                    hand_down(stack, size, j, inverse_squares, blocks.years, len(rows))
            put(sse, path_sse, size)
            if walk.is_candidate[node]:
                put(at_least(sse, EXACT), table, row, b)
                row += 1
