"""Cloud-to-cloud distance (C2C): to the nearest point, or to the least-squares plane through the nearest few."""

import math

import numpy as np
from numpy.typing import NDArray

from twin.cloud.neighbours.search import HALF, SPARE, Found, nearest, point, within
from twin.cloud.neighbours.shape import dot, eigenvalues, eigenvector, moments
from twin.cloud.neighbours.tree import Coordinates, Patch
from twin.comparison.settings import Settings
from twin.comparison.states import CONFIDENCE, Distances
from twin.runtime.compiled import kernel

PLANE_POINTS = 12  # enough to span two scan lines, mostly
STUDENT_T = 2.26  # t at 95 %, for the nine degrees of freedom that their plane leaves
GAP = 0.5  # of the radius that holds a dozen or more points: one spot in fifty lies farther than this from them all
THINNEST = 2.0  # usual gaps; beyond this a gap is a shadow, not a thin part of the scan
BATCH, BATCH_SPAN = 32, 6.0  # the most core points in a batch, and its widest diagonal in usual gaps
MOST_NEAR = 1024  # points near a batch, beyond which a search for each of its own is quicker
LEAST_BREADTH = (
    0.02  # the least ratio of a patch's two larger variances; below it the points are a line, and have no plane
)


def c2c(cores: Coordinates, first: Patch, second: Patch, settings: Settings, local_plane: bool) -> Distances:
    """C2C at `cores` (3, n). A changed point's distance is positive where the second cloud lies above it."""
    change, room = Distances.unknown(cores.shape[1]), PLANE_POINTS + SPARE
    error = CONFIDENCE * settings.registration_error
    usual = math.hypot(GAP * settings.spacing, CONFIDENCE * math.sqrt(2) * settings.noise) + error
    found, squares = np.empty(len(second.index) + room, np.uint32), np.empty(room, np.float32)
    if not local_plane:
        _close(cores, second, usual, change, found, np.empty(BATCH, np.float32))
    sizes = settings.reach, usual, error
    _measure(cores, first, second, sizes, local_plane, (1, PLANE_POINTS), *change, found, squares)
    return change


@kernel
def _close(cores: Coordinates, second: Patch, usual: float, out: Distances, found: Found, best: NDArray) -> None:
    """Measure the many points that have a neighbour within `usual`, with one search for each batch of them."""
    (distance, lod), first = out, 0
    while first < len(distance):
        (west, south, low), last = point(cores, first), first + 1
        east, north, high, span = west, south, low, 0.0
        while last < min(first + BATCH, len(distance)):
            x, y, z = point(cores, last)
            box = min(west, x), min(south, y), min(low, z), max(east, x), max(north, y), max(high, z)
            square = (box[3] - box[0]) ** 2 + (box[4] - box[1]) ** 2 + (box[5] - box[2]) ** 2
            if square > (BATCH_SPAN * usual) ** 2:
                break
            (west, south, low, east, north, high), span, last = box, float(square), last + 1
        middle = (west + east) * HALF, (south + north) * HALF, (low + high) * HALF
        count = within(second, middle, math.sqrt(span) / 2 + usual, found)
        for i in range(BATCH):
            best[i] = np.inf
        for j in range(count if count <= MOST_NEAR else 0):
            x, y, z = point(second.xyz, np.int64(found[j]))
            for lane in range(np.uint64(last - first)):
                at = np.uint64(first) + lane
                a, b, c = cores[0, at] - x, cores[1, at] - y, cores[2, at] - z
                square32 = a * a + b * b + c * c
                best[lane] = square32 if square32 < best[lane] else best[lane]
        for i in range(first, last):
            if best[i - first] <= usual * usual:
                distance[i], lod[i] = math.sqrt(best[i - first]), usual
        first = last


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
        if not math.isnan(lod[i]):
            continue
        centre = point(cores, i)
        if not nearest(second, centre, one, reach, found, squares):
            continue
        away, closest = math.sqrt(squares[0]), point(second.xyz, np.int64(found[0]))
        if not local_plane and away <= usual:
            distance[i], lod[i] = away, usual
            continue
        # If the first cloud has that point too, it is on another surface, and tells nothing of this spot.
        shared = away > usual and nearest(first, closest, one, min(usual, away / 2), found, squares) > 0
        if not local_plane and shared and away > THINNEST * usual:
            distance[i] = away
            continue
        count = nearest(second, centre, few, reach, found, squares)
        _, mean, matrix = moments(second.xyz, found, count, centre, reach)
        most, middle, least = eigenvalues(matrix)
        height = dot(mean, eigenvector(matrix, least))
        has_plane = count == few and middle > LEAST_BREADTH * most
        distance[i] = (height if has_plane else math.nan) if local_plane else math.copysign(away, height)
        # Past the rim of the points found, they tell nothing of it either.
        if not has_plane or dot(mean, mean) - height * height > most + middle:
            continue
        limit = STUDENT_T * math.sqrt(least * (few + 1) / (few - 3)) + error
        if not local_plane:
            limit = max(usual, math.hypot(GAP * math.sqrt(2 * (most + middle)), limit))
        if away <= limit or not shared:
            lod[i] = limit
