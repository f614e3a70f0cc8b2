"""M3C2 (Lague, Brodu and Leroux, 2013): the distance between two clouds' means in a cylinder along the normal."""

import math

import numpy as np
from numpy.typing import NDArray

from twin.cloud.neighbours.search import Found, Point, Vector, cylinder, point
from twin.cloud.neighbours.shape import cross, dot
from twin.cloud.neighbours.tree import Coordinates, Patch
from twin.comparison.normals import normals
from twin.comparison.settings import Settings
from twin.comparison.states import CONFIDENCE, Distances
from twin.runtime.compiled import kernel

FEWEST = 4  # points of each cloud in the cylinder, below which their spread says nothing
# A shadow falls through a cylinder if the two means lie apart across it by over ASIDE radii and BY_CHANCE radii / √n.
ASIDE, BY_CHANCE = 0.25, 1.5
RELIEF = 2.0  # standard deviations of distance that such a shadow alone can cause on uneven ground
SURFACE = 1.0  # radii: the most that points found farther off may deviate to be a surface, sloping up to 63°


def m3c2(cores: Coordinates, first: Patch, second: Patch, settings: Settings) -> Distances:
    """M3C2 at `cores` (3, n). Where `depth` misses the second surface, the cylinder is lengthened to `reach`."""
    change, axes = Distances.unknown(cores.shape[1]), normals(first, cores, settings.normal_radii)
    found = np.empty(max(len(first.index), len(second.index)) + 1, np.uint32)
    sizes = settings.radius, settings.depth, settings.reach, settings.registration_error
    _measure(cores, axes, first, second, sizes, change, found)
    return change


@kernel
def along(
    patch: Patch, centre: Point, axis: Vector, radius: float, depth: float, found: Found
) -> tuple[int, float, float, Vector]:
    """The number of points in a cylinder, their mean and variance along it, and their mean less the centre."""
    count, xyz = cylinder(patch, centre, axis, radius, depth, found), patch.xyz
    sx = sy = sz = squares = 0.0
    for j in range(count):
        i = found[j]
        x, y, z = xyz[0, i] - centre[0], xyz[1, i] - centre[1], xyz[2, i] - centre[2]
        sx, sy, sz, squares = sx + x, sy + y, sz + z, squares + (x * axis[0] + y * axis[1] + z * axis[2]) ** 2
    mean = sx / count, sy / count, sz / count
    return count, dot(mean, axis), max(squares - dot(mean, axis) ** 2 * count, 0.0) / (count - 1), mean


@kernel
def _measure(
    cores: Coordinates, axes: NDArray, first: Patch, second: Patch, sizes: tuple, out: Distances, found: Found
) -> None:
    (radius, depth, reach, registration_error), (distance, lod) = sizes, out
    for i in range(len(axes)):
        if math.isnan(axes[i, 0]):
            continue
        centre, axis = point(cores, i), (axes[i, 0], axes[i, 1], axes[i, 2])
        a, b = along(first, centre, axis, radius, depth, found), along(second, centre, axis, radius, depth, found)
        if reach > depth and a[0] >= FEWEST and (b[0] < FEWEST or abs(b[1]) > depth - radius):
            far = along(second, centre, axis, radius, reach, found)
            if far[0] >= FEWEST and far[2] < (SURFACE * radius) ** 2 and abs(far[1]) > depth - radius:
                # A surface that the first cloud has too is not where this one went: this one was merely not seen.
                x, y, z = centre[0] + far[1] * axis[0], centre[1] + far[1] * axis[1], centre[2] + far[1] * axis[2]
                there = np.float32(x), np.float32(y), np.float32(z)
                if not cylinder(first, there, axis, 2 * radius, abs(far[1]) / 2, found):
                    b = far
        distance[i] = b[1] - a[1]
        if a[0] < FEWEST or b[0] < FEWEST:
            continue
        limit = CONFIDENCE * (math.sqrt(a[2] / a[0] + b[2] / b[0]) + registration_error)
        aside = cross((b[3][0] - a[3][0], b[3][1] - a[3][1], b[3][2] - a[3][2]), axis)
        shaded = dot(aside, aside) > radius**2 * max(ASIDE**2, BY_CHANCE**2 * (1 / a[0] + 1 / b[0]))
        if not (shaded and limit < abs(distance[i]) < limit + RELIEF * math.sqrt(max(a[2], b[2]))):
            lod[i] = limit
