"""Finds a rail in a cross-section, whatever the sensor made of it: a crisp head, one face, a mound or a few points.

A section is (3, n): along, across and up. It has been straightened, so that a rail is one spot in (across, up).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twin.runtime.compiled import kernel
from twin.runtime.loops import total

HEAD = 0.06  # m either side of a rail's axis: half a head, and a thin scan's noise
BESIDE = 0.14, 0.32  # m from the axis; nothing here is as high as a lone rail
FLANK = 0.15, 0.5  # m from the axis: the bed that the rail stands on
HEAD_DEPTH = 0.06  # m under the top that still count as head
OVER = 0.07, 0.4  # m above the top; a rail has nothing here, and a plant has
LEAST_RELIEF = 0.035  # m; under it a ridge is one of the ballast's stones
MOST_CLUTTER = 0.8
BIN = 0.01  # m, across and up
LEVELS = 100  # bins of height, half of them under the expected top


class Ridge(NamedTuple):
    """A raised line in a section, which may be a rail. Offsets and heights are in m."""

    across: float
    top: float
    points: float  # on the head; 0 where no ridge stands
    relief: float  # height over the higher flank
    clutter: float  # points on both sides of and over the head, as a share of those on it
    bare: bool  # the scan saw the bed where the head should be, and no shadow beside it


@kernel
def bed(section: NDArray[np.float32], across: float, top: float) -> tuple[float, float, int]:
    """The higher flank's level (NaN if unseen), the least rise over it that counts, and how many flanks show."""
    levels = np.zeros((2, LEVELS))
    for i in range(section.shape[1]):
        offset, level = section[1, i] - across, (section[2, i] - top) / BIN + LEVELS / 2
        if FLANK[0] < abs(offset) < FLANK[1] and 0 <= level < LEVELS:
            levels[int(offset > 0), int(level)] += 1
    higher, roughness, fuller, seen = np.nan, 0.0, 0.0, 0
    for side in range(2):
        points = total(levels[side])
        if points >= 2:
            # The lower part of a flank is its bed, also where a second rail or outliers lie over it.
            level = _quantile(levels[side], 0.4)
            seen += 1
            if not level <= higher:
                higher = level
            if points > fuller:
                fuller, roughness = points, level - _quantile(levels[side], 0.1)
    return top + (higher - LEVELS / 2) * BIN, min(max(LEAST_RELIEF, 2.5 * roughness * BIN), 2 * LEAST_RELIEF), seen


@kernel
def crest(section: NDArray[np.float32], first: float, low: float, high: float, out: NDArray) -> None:
    """Fill `out` with a kernel density across, a BIN apart from `first`, of the points between `low` and `high`."""
    out[:] = 0
    width = HEAD / BIN
    for i in range(section.shape[1]):
        if low < section[2, i] < high:
            at, weight = (section[1, i] - first) / BIN, min(section[2, i] - low, HEAD_DEPTH) / HEAD_DEPTH
            for j in range(max(math.ceil(at - width), 0), min(math.floor(at + width) + 1, len(out))):
                out[j] += weight * (1 - ((j - at) / width) ** 2)


@kernel
def measure(section: NDArray[np.float32], across: float, expected: float, reach: float) -> Ridge:
    """The ridge at about `across`, whose top lies within `reach` of `expected`."""
    level, least, flanks = bed(section, across, expected)
    low = max(level + least, expected - reach - HEAD_DEPTH) if level == level else expected - reach - HEAD_DEPTH
    tops, under = np.zeros(LEVELS), 0
    for i in range(section.shape[1]):
        if abs(section[1, i] - across) < HEAD:
            if low < section[2, i] < expected + reach + LEAST_RELIEF:
                tops[int((section[2, i] - expected) / BIN + LEVELS / 2)] += 1
            else:
                under += section[2, i] <= low
    if total(tops) < max(1, under / 20):
        bare = under >= 3 and flanks == 2 and level < expected - 2 * LEAST_RELIEF
        return Ridge(across, expected, 0.0, 0.0, 0.0, bare)
    # Many points may be a rail's whole side; few come from the air, and scatter about its top.
    top = expected + (_quantile(tops, min(0.7 + total(tops) / 150, 0.88)) - LEVELS / 2) * BIN
    low = max(low, top - HEAD_DEPTH)
    on = left = right = over = moment = 0.0
    for i in range(section.shape[1]):
        offset, z = section[1, i] - across, section[2, i]
        if abs(offset) < HEAD:
            if low < z < top + OVER[0]:
                on, moment = on + 1, moment + offset
            over += top + OVER[0] <= z < top + OVER[1]
        elif BESIDE[0] < abs(offset) < BESIDE[1] and top - HEAD_DEPTH / 2 < z < top + OVER[1]:
            left, right = left + (offset > 0), right + (offset < 0)
    relief = top - level if level == level else 0.0
    on = max(on, 1.0)
    clutter = (over + 2 * min(left, right)) / on  # a second rail may lie on one side
    if clutter > MOST_CLUTTER:
        return Ridge(across, expected, 0.0, 0.0, 0.0, False)
    return Ridge(across + moment / on, top, on, relief, clutter, False)


@kernel
def _quantile(counts: NDArray[np.float64], share: float) -> float:
    """A histogram's quantile, in bins from its start."""
    wanted = share * total(counts)
    for i in range(len(counts)):
        if counts[i] >= wanted:
            return i + wanted / counts[i]
        wanted -= counts[i]
    return float(len(counts))
