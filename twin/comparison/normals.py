"""PCA normals at the most planar of several scales, oriented towards the open air."""

import math

import numpy as np
from numpy.typing import NDArray

from twin.cloud.neighbours.search import point, within
from twin.cloud.neighbours.shape import eigenvalues, eigenvector, moments
from twin.cloud.neighbours.tree import Coordinates, Patch
from twin.runtime.compiled import kernel

FEWEST = 3  # points that span a plane
STEEP = math.sin(math.radians(6))  # a face this near to plumb has no up: noise decides which way its normal tips
FLAT, BROAD = 0.05, 0.05  # a face's least variance is under this share of its middle, and that over this of its most
LEAST_CELL = 0.5  # m, the least cell in which the ground before a face is looked for
PROBES = (1.5, 2.5)  # cells from the face: clear of the cells that it runs through
LOWER = 0.25  # m by which the ground must lie lower on one side; more than a rail or ballast makes
SHADED = 3  # times more points that one side must have for the other to be a shadow
TIE_BREAKER = (math.cos(0.4), math.sin(0.4))  # for faces that are open both ways; askew to the axes, which walls follow


def normals_reach(radii: tuple[float, ...]) -> float:
    """The margin in m that a patch needs for normals at these radii."""
    return (PROBES[-1] + 1) * max(LEAST_CELL, radii[-1])


def normals(patch: Patch, cores: Coordinates, radii: tuple[float, ...]) -> NDArray[np.float64]:
    """Unit normals (n, 3) at `cores` (3, n): up, or on a plumb face to its open side. NaN where points are too few."""
    out, walls = np.full((cores.shape[1], 3), np.nan), np.zeros(cores.shape[1], bool)
    _fit(patch, cores, np.array(radii, float), out, walls, np.empty(len(patch.index) + 1, np.uint32))
    if walls.any():
        out[walls] *= _open_side(patch.xyz, cores[:, walls], out[walls], max(LEAST_CELL, radii[-1]))[:, None]
    return out


def _open_side(xyz: Coordinates, cores: Coordinates, directions: NDArray, cell: float) -> NDArray[np.float64]:
    """Each normal's sign. A platform or retaining wall faces the lower ground; a house or fence, the ground seen."""
    half = math.ceil(float(np.abs(cores[:2]).max()) / cell + PROBES[-1] + 1)
    lowest, counts = np.full((2 * half, 2 * half), np.inf), np.zeros((2 * half, 2 * half))
    _rasterise(xyz, cell, lowest, counts)
    steps = np.multiply.outer((1, -1), PROBES)
    x, y = (np.floor(cores[i] / cell + np.multiply.outer(steps, directions[:, i])).astype(int) + half for i in (0, 1))
    (before, behind), (seen, shaded) = lowest[y, x].min(axis=1), counts[y, x].sum(axis=1)
    signs = [before + LOWER < behind, behind + LOWER < before, seen > SHADED * shaded, shaded > SHADED * seen]
    return np.select(signs, [1.0, -1.0, 1.0, -1.0], np.copysign(1, directions[:, :2] @ TIE_BREAKER))


@kernel
def _rasterise(xyz: Coordinates, cell: float, lowest: NDArray, counts: NDArray) -> None:
    side = len(lowest)
    for i in range(xyz.shape[1]):
        x, y = xyz[0, i] * (1 / cell) + side // 2, xyz[1, i] * (1 / cell) + side // 2
        if 0 <= x < side and 0 <= y < side:
            lowest[int(y), int(x)] = min(lowest[int(y), int(x)], xyz[2, i])
            counts[int(y), int(x)] += 1


@kernel
def _fit(patch: Patch, cores: Coordinates, radii: NDArray, out: NDArray, walls: NDArray, found: NDArray) -> None:
    for i in range(len(out)):
        centre = point(cores, i)
        count, best = within(patch, centre, radii[-1], found), -1.0
        for radius in radii:
            number, _, matrix = moments(patch.xyz, found, count, centre, radius)
            most, middle, least = eigenvalues(matrix)
            if number >= FEWEST and (middle - least) / most > best:
                best = (middle - least) / most
                out[i, 0], out[i, 1], out[i, 2] = eigenvector(matrix, least)
                walls[i] = out[i, 2] < STEEP and least < FLAT * middle and middle > BROAD * most
