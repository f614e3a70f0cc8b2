"""Low, narrow, straight or gently bent ridges in a patch: the places where a rail may lie."""

import math

import numpy as np
from numpy.typing import NDArray

from twin.geometry.series import TIE_BREAKERS
from twin.runtime.compiled import kernel

LOWEST, HIGHEST = 0.055, 0.33  # m above the ground: a buried or smeared rail, and a tall one over sunken ballast
CLEAR = 1.0  # m; a spot with points above a rail's height and under this is a plant, a fence or a wall
SPOT = 0.128  # m; one point stands for each spot, so that dense and thin parts of a patch vote alike
BIN = 0.1  # m across a line
MOST_VOTERS = 700  # more than the rails of a patch full of tracks give; bounds the time that a meadow takes
MOST_LINES = 6
SIGNIFICANT = 2.2  # standard deviations by which a line's votes must pass those beside it
LINE = ("x", "y", "z", "heading", "curvature", "gradient")


@kernel
def raised_spots(points: NDArray[np.float32], above: NDArray[np.float32], half: float) -> NDArray[np.float64]:
    """(n, 3): the highest of `points` (3, n) in each spot that stands as high as a rail and has nothing on top."""
    side = int(2 * half / SPOT) + 1
    best, blocked = np.full(side * side, -1, np.int32), np.zeros(side * side, np.bool_)
    for i in range(len(above)):
        if LOWEST < above[i] < CLEAR:
            spot = int((points[1, i] + half) / SPOT) * side + int((points[0, i] + half) / SPOT)
            if above[i] > HIGHEST:
                blocked[spot] = True
            elif best[spot] < 0 or _rank(points, above, i) > _rank(points, above, best[spot]):
                best[spot] = i
    spots, count = np.empty((side * side, 3)), 0
    for spot in range(side * side):
        if best[spot] >= 0 and not blocked[spot]:
            for axis in range(3):
                spots[count, axis] = points[axis, best[spot]]
            count += 1
    return spots[:count]


@kernel
def _rank(points: NDArray[np.float32], above: NDArray[np.float32], i: int) -> float:
    return above[i] + TIE_BREAKERS[0] * points[0, i] + TIE_BREAKERS[1] * points[1, i]


@kernel
def find_lines(spots: NDArray[np.float64], x: float, y: float, half: float) -> NDArray[np.float64]:
    """The strongest lines among the spots within `half` of (x, y), by a Hough transform. Rows as in LINE."""
    voters = _voters(spots, x, y, half)
    angles, bins = int(math.pi * half / (1.3 * BIN)), int(3 * half / BIN) + 12
    turns = np.empty((2, angles))
    for angle in range(angles):
        turns[0, angle], turns[1, angle] = math.cos(math.pi * angle / angles), math.sin(math.pi * angle / angles)
    votes, active = np.zeros((angles, bins), np.float32), np.ones(len(voters), np.bool_)
    for i in range(len(voters)):
        _vote(votes, turns, voters[i, 0], voters[i, 1], 1)
    lines, count = np.empty((MOST_LINES, len(LINE))), 0
    for _ in range(MOST_LINES if len(voters) > 4 else 0):
        angle, edge = _peak(votes)
        if angle < 0:
            break
        cos, sin, offset = turns[0, angle], turns[1, angle], (edge - bins / 2) * BIN
        taken = _refine(voters, active, cos, sin, offset, half, lines[count])
        for i in range(len(voters)):
            if active[i] and taken[i]:
                active[i] = False
                _vote(votes, turns, voters[i, 0], voters[i, 1], -1)
        lines[count, 0] += x
        lines[count, 1] += y
        count += not math.isnan(lines[count, 2])
    return lines[:count]


@kernel
def _voters(spots: NDArray[np.float64], x: float, y: float, half: float) -> NDArray[np.float64]:
    voters, count = np.empty((len(spots), 3)), 0
    for i in range(len(spots)):
        voters[count, 0], voters[count, 1], voters[count, 2] = spots[i, 0] - x, spots[i, 1] - y, spots[i, 2]
        count += max(abs(voters[count, 0]), abs(voters[count, 1])) <= half
    kept = 0
    for i in range(count):
        if i * 0.6180339887 % 1 * count < MOST_VOTERS:  # steps of the golden ratio thin evenly and draw no lines
            for axis in range(3):
                voters[kept, axis] = voters[i, axis]
            kept += 1
    return voters[:kept]


@kernel
def _vote(votes: NDArray[np.float32], turns: NDArray[np.float64], x: float, y: float, weight: int) -> None:
    x, y, middle = x / BIN, y / BIN, votes.shape[1] / 2
    for angle in range(len(votes)):
        votes[angle, np.uint32(y * turns[0, angle] - x * turns[1, angle] + middle)] += weight


@kernel
def _peak(votes: NDArray[np.float32]) -> tuple[int, int]:
    """The two bins that stand out most from the fuller of their flanks: their angle (-1 for none) and shared edge."""
    best, best_angle, best_edge = np.float32(SIGNIFICANT**2), -1, 0
    for angle in range(len(votes)):
        row, better = votes[angle], np.int32(0)
        for edge in range(len(row) - 8):  # with no branch, this runs as vectors
            excess, variance = _contrast(row, edge)
            better += excess * abs(excess) > best * variance
        for edge in range(len(row) - 8 if better else 0):
            excess, variance = _contrast(row, edge)
            if excess * abs(excess) / variance > best:
                best, best_angle, best_edge = excess * abs(excess) / variance, angle, edge + 4
    return best_angle, best_edge


@kernel
def _contrast(row: NDArray[np.float32], first: int) -> tuple[np.float32, np.float32]:
    on, beside = row[first + 3] + row[first + 4], max(row[first] + row[first + 1], row[first + 6] + row[first + 7])
    return on - beside, on + beside + np.float32(1)


@kernel
def _refine(
    voters: NDArray, active: NDArray, cos: float, sin: float, offset: float, half: float, line: NDArray
) -> NDArray[np.bool_]:
    """Fit a parabola in plan and a gradient to a line's voters. Writes `line` and returns the inliers' mask."""
    along, across, weights = np.empty(len(voters)), np.empty(len(voters)), np.empty(len(voters))
    taken = np.empty(len(voters), np.bool_)
    middle, total = 0.0, 0.0
    for i in range(len(voters)):
        along[i], across[i] = voters[i, 0] * cos + voters[i, 1] * sin, voters[i, 1] * cos - voters[i, 0] * sin
        taken[i] = active[i] and abs(across[i] - offset) <= 1.01 * BIN
        middle, total = middle + taken[i] * along[i], total + taken[i]
    middle /= total
    slope, bend = 0.0, 0.0
    for i in range(len(voters)):
        along[i] -= middle
    for _ in range(4):
        for i in range(len(voters)):
            residual = across[i] - offset - along[i] * (slope + bend * along[i])
            weights[i] = active[i] * max(1 - (residual / (1.3 * BIN)) ** 2, 0.0)
        offset, slope, bend = _parabola(along, across, weights, half**4 / 40)
    z, gradient = 0.0, 0.0
    for reach in (np.inf, HIGHEST, HIGHEST / 3):
        for i in range(len(voters)):
            taken[i] |= weights[i] > 0
            weights[i] *= abs(voters[i, 2] - z - gradient * along[i]) < reach
        z, gradient, _ = _parabola(along, voters[:, 2].copy(), weights, 1e12)
    line[0], line[1], line[2] = middle * cos - offset * sin, middle * sin + offset * cos, z
    line[3], line[4], line[5] = math.atan2(sin, cos) + math.atan(slope), 2 * bend, gradient
    return taken


@kernel
def _parabola(x: NDArray, y: NDArray, weights: NDArray, stiffness: float) -> tuple[float, float, float]:
    """Weighted least squares for y = a + bx + cx², with `stiffness` holding c to zero."""
    s0 = s1 = s2 = s3 = t0 = t1 = t2 = 0.0
    s4 = stiffness
    for i in range(len(x)):
        w, v = weights[i], x[i]
        s0, s1, s2, s3, s4 = s0 + w, s1 + w * v, s2 + w * v * v, s3 + w * v**3, s4 + w * v**4
        t0, t1, t2 = t0 + w * y[i], t1 + w * v * y[i], t2 + w * v * v * y[i]
    bb, bc, cc = s2 - s1 * s1 / s0, s3 - s1 * s2 / s0, s4 - s2 * s2 / s0
    by, cy = t1 - s1 * t0 / s0, t2 - s2 * t0 / s0
    b, c = (by * cc - cy * bc) / (bb * cc - bc * bc), (cy * bb - by * bc) / (bb * cc - bc * bc)
    return (t0 - b * s1 - c * s2) / s0, b, c
