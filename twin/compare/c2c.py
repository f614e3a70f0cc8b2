"""Cloud to cloud: the distance to the nearest point, or to the plane through the nearest few."""

import math

import numpy as np
from numpy.typing import NDArray

from twin.compare.settings import Settings
from twin.compare.states import CONFIDENCE, Change
from twin.compiled import kernel
from twin.neighbours.search import SPARE, Found, nearest, point
from twin.neighbours.shape import dot, eigenvalues, eigenvector, moments
from twin.neighbours.tree import Coordinates, Patch

PLANE_POINTS = 12  # enough to span two scan lines, mostly
GAP = 0.5  # of the radius that holds a dozen or more points: one spot in fifty lies farther than this from them all
BROAD = 0.02  # the least ratio of a patch's two larger variances; below it the points are a line, and have no plane


def c2c(cores: Coordinates, first: Patch, second: Patch, settings: Settings, local_plane: bool) -> Change:
    """Signed either way: positive where the second cloud lies above."""
    change, room = Change.unknown(cores.shape[1]), PLANE_POINTS + SPARE
    error = CONFIDENCE * settings.registration_error
    usual = math.hypot(GAP * settings.spacing, CONFIDENCE * math.sqrt(2) * settings.noise) + error
    found, squares = np.empty(room, np.uint32), np.empty(room, np.float32)
    _measure(
        cores, first, second, (settings.reach, usual, error), local_plane, (1, PLANE_POINTS), *change, found, squares
    )
    return change


@kernel
def _measure(
    cores: Coordinates,
    first: Patch,
    second: Patch,
    sizes: tuple[float, float, float],
    local_plane: bool,
    counts: tuple[int, int],
    distance: NDArray[np.float32],
    lod: NDArray[np.float32],
    found: Found,
    squares: NDArray[np.float32],
) -> None:
    (reach, usual, error), (one, few) = sizes, counts
    for i in range(len(distance)):
        centre = point(cores, i)
        if not local_plane and nearest(second, centre, one, usual, found, squares):
            distance[i], lod[i] = math.sqrt(squares[0]), usual
            continue
        count = nearest(second, centre, few, reach, found, squares)
        if not count:
            continue
        away, closest = math.sqrt(squares[0]), point(second.xyz, np.int64(found[0]))
        _, mean, matrix = moments(second.xyz, found, count, centre, reach)
        most, middle, least = eigenvalues(matrix)
        height = dot(mean, eigenvector(matrix, least))
        has_plane = count == few and middle > BROAD * most
        distance[i] = (height if has_plane else math.nan) if local_plane else math.copysign(away, height)
        # Past the rim of the points found, they tell nothing of this spot.
        if not has_plane or dot(mean, mean) - height * height > most + middle:
            continue
        limit = CONFIDENCE * math.sqrt(least * (few + 1) / (few - 3)) + error
        if not local_plane:
            limit = max(usual, math.hypot(GAP * math.sqrt(2 * (most + middle)), limit))
        # Nor do they if they are on another surface, which the first cloud has too.
        if away <= max(limit, usual) or not nearest(first, closest, one, min(usual, away / 2), found, squares):
            lod[i] = limit
