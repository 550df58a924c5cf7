"""Arithmetic on the first n entries of vectors, for kernels that treat one cell at a time."""

import numpy as np

from gridsel.kernels.compiler import step


@step
def dot(left: np.ndarray, right: np.ndarray, n: int) -> float:
    total = 0.0
    for r in range(n):
        total += left[r] * right[r]
    return total


@step
def sum_squares(vector: np.ndarray, n: int) -> float:
    return dot(vector, vector, n)


@step
def project_out(unit: np.ndarray, vector: np.ndarray, n: int) -> float:
    """Remove from `vector` its component along a vector of unit length, and return that component.

    This is one step of modified Gram-Schmidt: it regresses `vector` on `unit`, and leaves the residual in its place.
    """
    component = dot(unit, vector, n)
    for r in range(n):
        vector[r] -= component * unit[r]
    return component
