"""Cholesky for systems so small that a LAPACK call would cost more than the arithmetic.

A factor is lower triangular and holds the reciprocals of its diagonal.
"""

import numpy as np

from harness.arrays import Array
from harness.vision._jit import inline


@inline
def extend_factor(factor: Array, row: Array, size: int) -> None:
    """Add the matrix row `row[: size + 1]` to a factor of `size` rows."""
    remainder = row[size]
    for i in range(size):
        value = row[i]
        for j in range(i):
            value -= factor[size, j] * factor[i, j]
        factor[size, i] = value * factor[i, i]
        remainder -= factor[size, i] ** 2
    factor[size, size] = 1 / np.sqrt(max(remainder, 1e-12))


@inline
def solve_factored(factor: Array, vector: Array, size: int) -> None:
    """Replace `vector[:size]` by the matrix's inverse times it."""
    for i in range(size):
        value = vector[i]
        for j in range(i):
            value -= factor[i, j] * vector[j]
        vector[i] = value * factor[i, i]
    for i in range(size - 1, -1, -1):
        vector[i] *= factor[i, i]
        for j in range(i):
            vector[j] -= factor[i, j] * vector[i]
