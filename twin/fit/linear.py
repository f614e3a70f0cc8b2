"""The solver's linear algebra, on small systems and in place."""

import numpy as np
from numba import njit

from ontology.alignment import Floats

DEPENDENT = 1e-13  # a column with a smaller share that is independent of the others is rounding noise

# For what only `refine` calls: it is compiled into that kernel, and cached with it.
subkernel = njit(nogil=True, fastmath={"reassoc"}, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


@subkernel
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@subkernel
def subtract(target: Floats, column: Floats, factor: float) -> None:
    for i in range(len(target)):
        target[i] -= factor * column[i]


@subkernel
def cholesky(matrix: Floats, size: int) -> None:
    """The lower Cholesky factor, in place, with its diagonal inverted. An unknown that the data leaves free gets 0."""
    for a in range(size):
        for b in range(a + 1):
            total = matrix[a, b]
            for k in range(b):
                total -= matrix[a, k] * matrix[b, k]
            if b < a:
                matrix[a, b] = total * matrix[b, b]
            else:
                matrix[a, a] = 1 / np.sqrt(total) if total > DEPENDENT * matrix[a, a] else 0.0


@subkernel
def solve(factor: Floats, vector: Floats, size: int) -> None:
    """Solve the system of a `cholesky` factor by forward and back substitution, in place of `vector`."""
    for a in range(size):
        for b in range(a):
            vector[a] -= factor[a, b] * vector[b]
        vector[a] *= factor[a, a]
    for a in range(size - 1, -1, -1):
        for b in range(a + 1, size):
            vector[a] -= factor[b, a] * vector[b]
        vector[a] *= factor[a, a]
