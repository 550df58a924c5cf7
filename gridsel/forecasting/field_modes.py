"""The leading modes of whole fields, in the space of years. Two years are alike if their fields' modes are."""

from typing import NamedTuple

import numpy as np

from gridsel.inputs.whole_fields import FoldField

MODES = 12
# A gridpoint counts by this power of its standard deviation: 0 gives EOFs of correlations, and 1 of covariances.
DEVIATION_POWER = 0.5
# The part of the likeness that comes from the modes which the systems share, beside each system's own.
CONSENSUS = 0.5


class Modes(NamedTuple):
    projection: np.ndarray  # (training year, mode): takes a year's products with the training years to its scores
    variances: np.ndarray

    @classmethod
    def of(cls, gram: np.ndarray, most: int) -> "Modes":
        """The leading modes of a field, from its training years' products with each other. Scores have unit length."""
        variances, vectors = np.linalg.eigh(gram)
        leading = np.argsort(-variances)[:most]
        leading = leading[variances[leading] > 1e-9 * variances.max()]
        return cls(vectors[:, leading] / variances[leading], variances[leading])


def year_products(field: FoldField, training_count: int, deviation_power: float) -> np.ndarray:
    """The area-weighted product of each row's field with each training year's. A year's own is 1 on average."""
    weights = field.area * field.deviation ** (2 * deviation_power)
    return (field.standard * (weights / weights.sum())) @ field.standard[:training_count].T


def likeness(fields: list[FoldField], training_count: int) -> np.ndarray:
    """Each field's part (field, row, training year) in K, whose training years have a mean variance of 1."""
    products = np.array([year_products(field, training_count, DEVIATION_POWER) for field in fields])
    # In the fields side by side, what the systems share has the most variance, and it counts by that variance.
    shared = _likeness_of(products, products.sum(axis=0)[:training_count], variance_power=1)
    # A small mode of one system may be the one that matters, so those count by only the root of their variance.
    own = [_likeness_of(of_field, of_field[:training_count], variance_power=0.5) for of_field in products]
    return CONSENSUS * shared + (1 - CONSENSUS) * np.array(own) / len(fields)


def _likeness_of(products: np.ndarray, gram: np.ndarray, variance_power: float) -> np.ndarray:
    """The products (..., row, training year) that remain in the leading modes of `gram`, once those are reweighted."""
    modes = Modes.of(gram, MODES)
    weights = modes.variances**variance_power
    training_scores = gram @ modes.projection
    return (products @ modes.projection) @ (training_scores * (len(gram) * weights / weights.sum())).T
