"""How far a tile's strips lie over each other, and how much brighter one is, from the flat cells that they share."""

import numpy as np
from numpy.typing import NDArray

from twin.cloud.packed import (
    FIELDS,
    HEAD,
    OFFSETS,
    SHADE_STEP,
    SIDE,
    STRIPS,
    UNIT,
    height_of,
    shade_of,
    strip_of,
)
from twin.runtime.compiled import kernel

FLAT = 0.3  # m that a cell's heights may span: strips of one survey differ by less, and trees and walls by more
SWEEPS = 20  # of the solver, which four unknowns need far fewer of


@kernel
def level_strips(words: NDArray[np.int64], halves: NDArray[np.uint32], floats: NDArray[np.float32]) -> None:
    """Write each strip's offsets into a tile that is laid out. The three arrays are the same memory.

    They are the least squares of the differences between strips in each cell, by Gauss-Seidel, with a mean of 0.
    """
    differences, weights = np.zeros((STRIPS, STRIPS, FIELDS)), np.zeros((STRIPS, STRIPS))
    sums = np.empty((STRIPS, FIELDS + 1), np.int64)
    for cell in range(SIDE * SIDE):
        sums[:], low, high = 0, np.inf, -np.inf
        for word in words[HEAD + halves[2 + cell] : HEAD + halves[3 + cell]]:
            own, height = sums[strip_of(word)], height_of(word)
            own[0], own[1], own[FIELDS] = own[0] + height, own[1] + shade_of(word), own[FIELDS] + 1
            low, high = min(low, height), max(high, height)
        for one in range(STRIPS if (high - low) * UNIT < FLAT else 0):
            for other in range(STRIPS if sums[one, FIELDS] else 0):
                if other != one and sums[other, FIELDS]:
                    weights[one, other] += 1
                    for field in range(FIELDS):
                        means = sums[one, field] / sums[one, FIELDS], sums[other, field] / sums[other, FIELDS]
                        differences[one, other, field] += means[0] - means[1]
    offsets = floats[2 * OFFSETS : 2 * HEAD].reshape(STRIPS, FIELDS)
    for field, unit in enumerate((UNIT, SHADE_STEP)):
        found = np.zeros(STRIPS)
        for _ in range(SWEEPS):
            for one in range(STRIPS):
                pull, weight = 0.0, 1.0  # as if one cell had said 0, for a strip that shares few
                for other in range(STRIPS):
                    pull += differences[one, other, field] + weights[one, other] * found[other]
                    weight += weights[one, other]
                found[one] = pull / weight
        total = count = 0.0
        for one in range(STRIPS):
            total, count = total + found[one], count + (found[one] != 0)
        for one in range(STRIPS):
            offsets[one, field] = (found[one] - total / count) * unit if found[one] else 0.0
