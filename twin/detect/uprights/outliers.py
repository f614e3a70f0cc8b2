"""Takes out the points that dust, rain or a faulty sensor scatter in the air, some of which line up by chance."""

import math
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from twin.detect.uprights.grids import VOXEL, Ints

HALF_WIDTH, LOWEST, HIGHEST = 1.0, 1.5, 4.0  # m; trains keep this space free, over weeds and under wires
LOOSE = 2  # neighbours at most; a point on a vehicle has more
HARMLESS = 0.04  # points/m³; four of them seldom line up over a track
REMAINING = 0.005  # points/m³ that may be left. They come in clumps, so it is less


def inliers(points: Floats, length: float) -> NDArray[np.bool_] | None:
    """Which points have more neighbours than outliers would by chance, or None if the air is clear.

    `points` is (3, n): along, left and up from a track that is `length` long. Clear air matters to a sparse scan,
    in which a lone point may be all that shows of a tube.
    """
    free = (abs(points[1]) < HALF_WIDTH) & (points[2] > LOWEST) & (points[2] < HIGHEST)
    volume = length * 2 * HALF_WIDTH * (HIGHEST - LOWEST)
    if free.sum() <= HARMLESS * volume:
        return None
    density = (_neighbours(points[:, free]) <= LOOSE).sum() / volume
    return _neighbours(points) >= _beyond_chance(density) if density > HARMLESS else None


def _beyond_chance(density: float) -> int:
    """The count of neighbours that few enough outliers reach, by the Poisson distribution."""
    mean, count, left = density * (3 * VOXEL) ** 3, 0, density
    while left > REMAINING:
        left -= density * math.exp(-mean) * mean**count / math.factorial(count)
        count += 1
    return count


def _neighbours(points: Floats) -> Ints:
    """For each point, the others in its voxel and the 26 around it."""
    rows, columns, layers = np.floor(points / VOXEL).astype(np.int64)
    keys, which, counts = np.unique((rows << 32) + (columns << 16) + layers, return_inverse=True, return_counts=True)
    before, total = np.r_[0, counts.cumsum()], np.zeros(len(keys), np.int64)
    for row, column in product((-1, 0, 1), repeat=2):
        middle = keys + (row << 32) + (column << 16)
        total += before[keys.searchsorted(middle + 2)] - before[keys.searchsorted(middle - 1)]
    return total[which] - 1
