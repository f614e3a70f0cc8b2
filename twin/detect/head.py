"""The likelihood of points about a rail's head.

The head is a few strips, blurred by the scan's noise. How many points each part gets is learned from the data, so
faces that the scanner could not see pull on nothing. Offsets are across (to the left) and up from the crown.
"""

import math

import numpy as np
from numpy.typing import NDArray

from twin.compiled import kernel
from twin.detect.path import Floats
from twin.detect.smoother import STEP

ACROSS, DOWN, UP = 0.13, 0.095, 0.095  # m; the points that are fitted, down to above the fastenings
GRAIN = 0.0002  # m between the entries of the tables
# The parts whose shares are learned. Shoulder, corner and face are each a left and a right one, from the top down.
TOP, SHOULDER, CORNER, FACE, WEB, FOOT, CLUTTER = 0, 1, 3, 5, 7, 8, 9
FROM_ABOVE = (0.69, 0.095, 0.095, 0.04, 0.04, 0.02, 0.02)  # the head's own shares, to a scanner in the air
PART_OF = np.array([TOP, TOP, *range(CLUTTER + 1)])  # for each strip
STRIPS = len(PART_OF)

# What is summed for each station. A pull is the likelihood's slope, and the sum of its squares measures its weight.
LEFT_PULL, RIGHT_PULL, UP_PULL, LEFT_WEIGHT, RIGHT_WEIGHT, UP_WEIGHT = range(6)
ON_HEAD, BESIDE, ON_WEB, WEB_ACROSS, SUMS = range(6, 11)  # three counts of points, and the last one's offsets
WEB_REACH = 0.022, -0.065  # m across, and up: where only the web's thin part lies


def tables(width: float, noise_across: float, noise_up: float) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """A strip's density at a point is the product of its entries in these two."""
    left, right, low, high, share = _strips(width).T.copy()
    across = _blurred(left, right, share, noise_across, -ACROSS, ACROSS)
    return across, _blurred(low, high, np.ones(STRIPS), noise_up, -DOWN, UP)


def _strips(width: float) -> Floats:
    """Each strip's extent across and up, and its share of its part. Flat-bottom rails differ only in width."""
    side = width / 2
    crown, shoulder = 0.4 * side, side - 0.010

    def both(inner: float, outer: float, low: float, high: float, share: float) -> list[tuple[float, ...]]:
        return [(inner, outer, low, high, share), (-outer, -inner, low, high, share)]

    return np.array(
        [
            (-crown, crown, -0.0004, 0.0, crown / shoulder),
            *both(crown, shoulder, -0.002, -0.0004, (1 - crown / shoulder) / 2),
            *both(shoulder, side - 0.003, -0.0065, -0.002, 1.0),
            *both(side - 0.003, side, -0.014, -0.0065, 1.0),
            *both(side, side + 0.001, -0.038, -0.014, 1.0),  # the head widens a little under the gauge point
            (-0.014, 0.014, -DOWN - 0.02, -0.05, 1.0),
            (-2 * ACROSS, 2 * ACROSS, -DOWN - 0.04, -DOWN - 0.02, 8.0),  # mostly out of reach: its tail is fitted
            (-2 * ACROSS, 2 * ACROSS, -2 * DOWN, 2 * UP, 4.0),
        ]
    )


@kernel
def _blurred(
    lows: Floats, highs: Floats, scales: Floats, sigma: float, first: float, last: float
) -> NDArray[np.float32]:
    """(entries, 3, STRIPS): each strip's density along one axis, and its first and second derivative."""
    table = np.zeros((int((last - first) / GRAIN) + 2, 3, STRIPS), np.float32)
    for strip in range(STRIPS):
        scale = scales[strip] / (highs[strip] - lows[strip])
        for i in range(len(table)):
            low, high = (first + i * GRAIN - lows[strip]) / sigma, (first + i * GRAIN - highs[strip]) / sigma
            if low > 5 and high < -5:
                table[i, 0, strip] = scale
            elif low > -5 and high < 5:
                at_low, at_high = math.exp(-low * low / 2), math.exp(-high * high / 2)
                table[i, 0, strip] = scale * (math.erf(low / math.sqrt(2)) - math.erf(high / math.sqrt(2))) / 2
                table[i, 1, strip] = scale * (at_low - at_high) / (sigma * math.sqrt(2 * math.pi))
                table[i, 2, strip] = scale * (high * at_high - low * at_low) / (sigma**2 * math.sqrt(2 * math.pi))
    return table


@kernel
def weigh(
    points: NDArray[np.float32],
    axis: Floats,
    usable: NDArray[np.bool_],
    tables: tuple[NDArray[np.float32], NDArray[np.float32]],
    shares: Floats,
    beside: tuple[float, float],
    every: int,
) -> tuple[Floats, Floats, Floats]:
    """One rail's evidence about its place, its parts' shares and the noise.

    `points` is (n, 3): station, across, up. `axis` is (3, stations): the head's present offsets across and up, and its
    tilt. `shares` is (blocks of stations, parts). Returns SUMS for each station, points for each block and part, and
    the pull and weight on half the noise's variance, across and up.
    """
    count = axis.shape[1]
    sums, counts, noise = np.zeros((count, SUMS)), np.zeros(shares.shape), np.zeros((2, 2))
    weights, densities = np.empty((len(shares), STRIPS), np.float32), np.empty(STRIPS, np.float32)
    claims = np.zeros((len(shares), STRIPS), np.float32)
    for block in range(len(shares)):
        for strip in range(STRIPS):
            weights[block, strip] = shares[block, PART_OF[strip]]
    for i in range(0, len(points), every):
        at = points[i, 0] / STEP
        station, k = int(at + 0.5), min(int(at), count - 2)
        left = points[i, 1] - axis[0, k] - (axis[0, k + 1] - axis[0, k]) * (at - k)
        above = points[i, 2] - axis[1, k] - (axis[1, k + 1] - axis[1, k]) * (at - k)
        across, up = left + above * axis[2, k], above - left * axis[2, k]
        if not (abs(across) < ACROSS and -DOWN < up < UP):
            continue
        sums[station, BESIDE] += (beside[0] < abs(across) < beside[1]) & (abs(up) < 0.03)
        block = station * len(shares) // count
        u, z = np.uint32((across + ACROSS) / GRAIN + 0.5), np.uint32((up + DOWN) / GRAIN + 0.5)
        head = slope_u = slope_z = bend_u = bend_z = np.float32(0)
        for strip in range(STRIPS):
            densities[strip] = weights[block, strip] * tables[0][u, 0, strip] * tables[1][z, 0, strip]
        for strip in range(STRIPS - 3):
            on_u, on_z = weights[block, strip] * tables[1][z, 0, strip], weights[block, strip] * tables[0][u, 0, strip]
            slope_u, bend_u = slope_u + on_u * tables[0][u, 1, strip], bend_u + on_u * tables[0][u, 2, strip]
            slope_z, bend_z = slope_z + on_z * tables[1][z, 1, strip], bend_z + on_z * tables[1][z, 2, strip]
            head += densities[strip]
        inverse = np.float32(1) / (head + densities[STRIPS - 3] + densities[STRIPS - 2] + densities[STRIPS - 1])
        sums[station, ON_HEAD] += head * inverse
        if not usable[station]:
            continue
        if abs(across) < WEB_REACH[0] and up < WEB_REACH[1]:
            sums[station, ON_WEB] += 1
            sums[station, WEB_ACROSS] += across
        for strip in range(STRIPS):
            claims[block, strip] += densities[strip] * inverse
        side = int(across < 0)
        sums[station, LEFT_PULL + side] -= slope_u * inverse
        sums[station, LEFT_WEIGHT + side] += (slope_u * inverse) ** 2
        sums[station, UP_PULL] -= slope_z * inverse
        sums[station, UP_WEIGHT] += (slope_z * inverse) ** 2
        noise[0, 0], noise[0, 1] = noise[0, 0] + bend_u * inverse, noise[0, 1] + (bend_u * inverse) ** 2
        noise[1, 0], noise[1, 1] = noise[1, 0] + bend_z * inverse, noise[1, 1] + (bend_z * inverse) ** 2
    for block in range(len(shares)):
        for strip in range(STRIPS):
            counts[block, PART_OF[strip]] += claims[block, strip]
    return sums, counts, noise
