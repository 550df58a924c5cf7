"""The cross products of some cells, which hold all that a sum over models needs to know of their years."""

from typing import NamedTuple

import numpy as np

from gridsel.kernels.compiler import kernel
from gridsel.kernels.enumeration import Products, cross_products
from gridsel.kernels.lanes import WIDTH, get, lane_array, put
from gridsel.kernels.sample import Blocks, Group


class CrossProducts(NamedTuple):
    """Of centred series of unit length. Cells that are alike share `gram`, `point` and `scale`, which then lack the
    axis of the cells. That axis may be padded past the cells of `n`.
    """

    n: np.ndarray  # (cell,): the count of years
    cross: np.ndarray  # (predictor, cell): each predictor's product with the predictand
    gram: np.ndarray  # (predictor, predictor, cell): and with each other
    point: np.ndarray  # (predictor, cell): the last row, at which to predict
    scale: np.ndarray  # (predictor, cell): the factor that gave each predictor its unit length

    @classmethod
    def of(cls, group: Group) -> "CrossProducts":
        block_count, rows, _ = group.blocks.y.shape
        predictors = len(group.blocks.slot)
        own_axes = () if group.alike else (block_count, WIDTH)
        by_block = cls(
            n=group.n,
            cross=lane_array(predictors, block_count),
            gram=np.empty((predictors, predictors, *(own_axes or (1,)))),
            point=np.empty((predictors, *(own_axes or (1,)))),
            scale=np.empty((predictors, *(own_axes or (1,)))),
        )
        _fill(group.blocks, Products.empty(group, rows, levels=1), by_block)
        cell_axis = () if group.alike else (-1,)
        return cls(
            n=group.n,
            cross=by_block.cross.reshape(predictors, -1),
            gram=by_block.gram.reshape(predictors, predictors, *cell_axis),
            point=by_block.point.reshape(predictors, *cell_axis),
            scale=by_block.scale.reshape(predictors, *cell_axis),
        )

    @property
    def alike(self) -> bool:
        return self.point.ndim == 1

    def at(self, cells: np.ndarray) -> "CrossProducts":
        """Some cells, padded to whole blocks."""
        padded = np.resize(cells, -(-len(cells) // WIDTH) * WIDTH)
        some = self._replace(n=self.n[cells], cross=self.cross.take(padded, axis=-1))
        if self.alike:
            return some
        gram, point, scale = (values.take(padded, axis=-1) for values in (self.gram, self.point, self.scale))
        return some._replace(gram=gram, point=point, scale=scale)

    def in_order(self, order: np.ndarray) -> "CrossProducts":
        """With the predictors in an `order`, which is (place,) for all cells, or (place, cell) for each its own."""
        if order.ndim == 1:
            gram = self.gram.take(order, axis=0).take(order, axis=1)
            return CrossProducts(self.n, self.cross[order], gram, self.point[order], self.scale[order])
        padded_cells = np.arange(self.cross.shape[1])
        order = order.take(padded_cells % order.shape[1], axis=1)
        own_cell = () if self.alike else (padded_cells,)
        return CrossProducts(
            n=self.n,
            cross=self.cross[order, padded_cells],
            gram=self.gram[order[:, None], order[None], *own_cell],
            point=self.point[order, *own_cell],
            scale=self.scale[order, *own_cell],
        )


@kernel
def _fill(blocks: Blocks, products: Products, out: CrossProducts) -> None:
    """The last axes of `out` are (block, lane). What alike cells share has one block and no lanes."""
    last_row = len(products.rows) - 1
    for b in range(len(blocks.y)):
        cross_products(blocks, b, products)
        for j in range(len(blocks.slot)):
            put(get(products.cross, 0, j), out.cross, j, b)
            if b < out.point.shape[1]:
                put(get(products.x, j, last_row), out.point, j, b)
                put(get(products.scale, j), out.scale, j, b)
                for i in range(j + 1):
                    put(get(products.gram, 0, j, i), out.gram, j, i, b)
                    put(get(products.gram, 0, j, i), out.gram, i, j, b)
