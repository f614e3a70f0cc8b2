"""The solver's linear algebra, on small systems and in place."""

import numpy as np
from numba import njit

from ontology.alignment import Floats

DEPENDENT = 1e-13  # a column with a smaller share of its own is rounding noise

# For what only `refine` calls: it is compiled into that kernel, and cached with it.
inner = njit(nogil=True, fastmath={"reassoc"}, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


@inner
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inner
def subtract(target: Floats, column: Floats, factor: float) -> None:
    for i in range(len(target)):
        target[i] -= factor * column[i]


@inner
def cholesky(matrix: Floats, size: int) -> None:
    """Cholesky in place, with the diagonal inverted. An unknown that the data does not fix is left where it is."""
    for a in range(size):
        for b in range(a + 1):
            total = matrix[a, b]
            for k in range(b):
                total -= matrix[a, k] * matrix[b, k]
            if b < a:
                matrix[a, b] = total * matrix[b, b]
            else:
                matrix[a, a] = 1 / np.sqrt(total) if total > DEPENDENT * matrix[a, a] else 0.0


@inner
def solve(factor: Floats, vector: Floats, size: int) -> None:
    for a in range(size):
        for b in range(a):
            vector[a] -= factor[a, b] * vector[b]
        vector[a] *= factor[a, a]
    for a in range(size - 1, -1, -1):
        for b in range(a + 1, size):
            vector[a] -= factor[b, a] * vector[b]
        vector[a] *= factor[a, a]
