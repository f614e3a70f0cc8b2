"""Seeds for the tracker: places where two ridges run side by side, a gauge apart."""

import math

import numpy as np
from numpy.typing import NDArray

from ontology.rails import COMMON_GAUGES
from twin.cloud.ground import heights
from twin.cloud.packed import TILE, PackedPoints, Points, box, tile_corner, tile_level
from twin.detect.tracks import furrows, ridge
from twin.detect.tracks.lines import find_lines, raised_spots
from twin.runtime.compiled import kernel
from twin.runtime.loops import argmax

PATCH = TILE / 4  # m; in half of this a 190 m curve strays 4 cm from its tangent
HALO = 0.5  # m around a patch, so that its rim has ground on both sides
DENSITY = 250.0  # points/m² that are enough to see a rail; denser scans are thinned to it
THIN = 80.0  # points/m² under which a patch is searched again at twice the length
SPARSEST = 3.0  # points/m² under which a rail gets a point every five metres, and cannot be found
HEAD_WIDTH = 0.07  # m, of a usual rail
NARROW, WIDE = 0.03, 0.05  # m by which two heads may stand under and over their nominal distance
MOST_CANT = 0.14  # as a slope: 180 mm on standard gauge, and a little for the scan's own tilt
STEEPEST = 0.15  # gradient; rack railways aside, no track is steeper
BAND, BANDS = 0.05, 100  # m, and how many of them span both sides of a rail
FIELD_DENSITY, FIELD_HEIGHT = 20.0, 0.8  # points/m² that show the lie of the land, and m up and down that it spans
MOST_SEEDS = 256  # in a tile

# A seed's columns. SPACING is between the heads, GAUGE is the nominal one, and POINT_RATE is per metre of rail.
X, Y, Z, HEADING, CURVATURE, GRADIENT, CANT, SPACING, GAUGE, POINT_RATE, USUAL_RELIEF, STRENGTH, SEED_SIZE = range(13)


@kernel
def tile_seeds(cloud: PackedPoints, key: int) -> NDArray[np.float64]:
    """The seeds (n, SEED_SIZE) in one tile: lines from a Hough transform that have a second ridge a gauge away."""
    (west, south), z = tile_corner(cloud.origin, key), tile_level(cloud, key)
    seeds, found = np.empty((MOST_SEEDS, SEED_SIZE)), 0
    half = PATCH + HALO
    for quarter in range(4):
        x, y = west + PATCH * (1 + quarter % 2 * 2), south + PATCH * (1 + quarter // 2 * 2)
        points = box(cloud, (x, y, z), 0.0, (half, half, np.inf), DENSITY)
        count = points.shape[1]
        if count < SPARSEST * PATCH**2:
            continue
        spots = raised_spots(points, heights(points, half), half)
        counts = np.zeros(4)
        for i in range(points.shape[1]):
            counts[(points[0, i] > 0) + 2 * (points[1, i] > 0)] += 1
        for part in range(5):
            if part < 4 and counts[part] > THIN / 4 * PATCH**2:
                lines, reach = find_lines(spots, PATCH * (part % 2 - 0.5), PATCH * (part // 2 - 0.5), PATCH / 2), 0.5
            elif part == 4 and count < THIN * (2 * PATCH) ** 2:
                lines, reach = find_lines(spots, 0.0, 0.0, PATCH), 1.0
            else:
                continue
            for line in lines:
                line[X], line[Y], line[Z] = line[X] + x, line[Y] + y, line[Z] + z
                if abs(line[GRADIENT]) < STEEPEST:
                    found = _pair(cloud, line, reach * PATCH, seeds, found)
    return seeds[:found]


@kernel
def section(cloud: PackedPoints, at: NDArray, half: tuple[float, float, float], density: float) -> Points:
    """The points (3, n) in a `box` about `at` (X to GRADIENT), with its curvature and gradient taken out."""
    sag, rise = abs(at[CURVATURE]) * half[0] ** 2 / 2, abs(at[GRADIENT]) * half[0]
    points = box(cloud, (at[X], at[Y], at[Z]), at[HEADING], (half[0], half[1] + sag, half[2] + rise), density)
    for i in range(points.shape[1]):
        points[1, i] -= at[CURVATURE] * points[0, i] ** 2 / 2
        points[2, i] -= at[GRADIENT] * points[0, i]
    return points


@kernel
def _pair(cloud: PackedPoints, line: NDArray, half: float, seeds: NDArray, found: int) -> int:
    """Add a seed for each ridge that stands a gauge from `line`."""
    points = section(cloud, line, (half, ridge.FLANK[1], 0.5), DENSITY / 2)
    first = ridge.measure(points, 0.0, 0.0, 0.1)
    if not _is_rail(first):
        return found
    points = section(cloud, line, (half, COMMON_GAUGES[-1] + HEAD_WIDTH + ridge.FLANK[1], 0.6), DENSITY / 2)
    levels, before = _levels(points), found
    crest = np.empty(round((NARROW + WIDE) / ridge.BIN) + 3)
    for gauge in COMMON_GAUGES:
        for side in (-1.0, 1.0):
            across, tilt = first.across + side * (gauge + HEAD_WIDTH + (WIDE - NARROW) / 2), MOST_CANT * gauge
            if not _may_rise(levels, across):
                continue
            level, least, _ = ridge.bed(points, across, first.top)
            start = across - len(crest) // 2 * ridge.BIN
            low = max(level + max(least, first.relief / 2), first.top - tilt - ridge.HEAD_DEPTH)
            ridge.crest(points, start, low, first.top + tilt, crest)
            peak = argmax(crest)
            if not 0 < peak < len(crest) - 1 or found == len(seeds):
                continue
            second = ridge.measure(points, start + peak * ridge.BIN, first.top, tilt)
            if not _is_rail(second) or not 0.5 < second.relief / first.relief < 2:
                continue
            middle, seed = (first.across + second.across) / 2, seeds[found]
            seed[X], seed[Y] = line[X] - middle * math.sin(line[HEADING]), line[Y] + middle * math.cos(line[HEADING])
            seed[Z] = line[Z] + (first.top + second.top) / 2
            seed[HEADING], seed[CURVATURE], seed[GRADIENT] = line[HEADING], line[CURVATURE], line[GRADIENT]
            seed[CANT], seed[SPACING] = side * (second.top - first.top), abs(second.across - first.across)
            seed[GAUGE], seed[POINT_RATE] = gauge, (first.points + second.points) / (4 * half)
            seed[USUAL_RELIEF] = min(first.relief, second.relief)
            seed[STRENGTH] = min(_strength(first), _strength(second))
            found += 1
    return before if found > before and in_furrows(cloud, line, half, first.across) else found


@kernel
def in_furrows(cloud: PackedPoints, at: NDArray, half: float, across: float) -> bool:
    """Whether the ridge `across` from a place is one of a field's."""
    points = section(cloud, at, (half, furrows.REACH + abs(across), FIELD_HEIGHT), FIELD_DENSITY)
    return furrows.is_furrowed(points, across)


@kernel
def _levels(points: NDArray[np.float32]) -> NDArray[np.float64]:
    """A section's mean height in bands across it; NaN where a band is empty."""
    sums, counts = np.zeros(BANDS), np.zeros(BANDS)
    for i in range(points.shape[1]):
        band = min(max(int(points[1, i] / BAND + BANDS / 2), 0), BANDS - 1)
        sums[band] += points[2, i]
        counts[band] += 1
    for band in range(BANDS):
        sums[band] /= counts[band]
    return sums


@kernel
def _may_rise(levels: NDArray[np.float64], across: float) -> bool:
    """Whether a band near `across` is above one on either side: a quick test that rules out most gauges."""
    middle = int(across / BAND + BANDS / 2)
    for band in range(middle - 1, middle + 2):
        low = levels[band] - ridge.LEAST_RELIEF / 2
        left = levels[band + 4] >= low and levels[band + 6] >= low
        right = levels[band - 4] >= low and levels[band - 6] >= low
        if low == low and not left and not right:
            return True
    return False


@kernel
def _is_rail(found: ridge.Ridge) -> bool:
    return found.points >= 4 and found.clutter < 0.5 and 0.06 < found.relief < 0.35


@kernel
def _strength(found: ridge.Ridge) -> float:
    return math.log(found.points) * min(found.relief, 0.15) * (1 - found.clutter)
