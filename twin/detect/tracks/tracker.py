"""Follows a pair of rails from a seed with a Kalman filter, to about a centimetre.

The state is a seed's row. Its covariance is held in two blocks that share no measurement: the plan (offset, heading,
curvature) and the profile (height, gradient, cant).
"""

import math

import numpy as np
from numpy.typing import NDArray

from twin.cloud.packed import PackedPoints
from twin.detect.tracks import ridge, seeds
from twin.detect.tracks.seeds import CANT, CURVATURE, GRADIENT, HEADING, POINT_RATE, SPACING, USUAL_RELIEF, X, Y, Z
from twin.runtime.compiled import kernel

DENSITY = 400.0  # points/m² that the tracker looks at: some 30 on a metre of head
STEP = 1.0, 4.0  # m: the shortest, and the longest that a thin scan may ask for
POINTS_A_STEP = 5  # on each rail

# Variance that each metre adds. Curvature may step by 1/190 m at a turnout; cant ramps reach 1 in 300.
PLAN_NOISE = 1e-6, 1e-8, 3e-7
PROFILE_NOISE = 2e-5, 4e-7, 2e-5
PLAN_START = 0.02**2, 0.01**2, 0.002**2
PROFILE_START = 0.02**2, 0.01**2, 0.02**2
HEAD_SCATTER = 0.025  # m, of one point about the head's axis or top
RIDGE_ERROR = 0.006  # m that remain however many points there are
LOST = 0.13  # m; when the offset is this uncertain, the next ridge could be any other
GATE = 0.07  # m that a ridge may lie from where it is expected, beyond the filter's own sigma
DRIFT = 0.12  # m that the spacing may leave its seed's nominal, since a thin scan's seed may have the next gauge
LOW = 0.45  # share of the relief that the rail has had so far, under which a ridge is something else
SUNK = 0.035  # m; no rail drops this far within a step while its bed stays
LONGEST_ALONE = 40.0  # m on one rail, with the other unseen: the length of a turnout
LONGEST_BARE = 7.0  # m on one rail, with the other seen to be missing

STEP_ROW = ("x", "y", "z", "heading", "cant", "spacing", "length", "rails", "bare", "relief", "clutter", "count")
HEADING_AT, CANT_AT, SPACING_AT, LENGTH, RAILS, BARE, RELIEF, CLUTTER, COUNT = range(3, len(STEP_ROW))


def start(seed: NDArray[np.float64], backwards: bool) -> tuple[NDArray, NDArray, NDArray]:
    """A new filter's state, its covariance, and the metres that it has gone on one rail: in all, and over bare bed."""
    state = seed.copy()
    if backwards:
        state[HEADING] += math.pi
        state[[CURVATURE, GRADIENT, CANT]] *= -1
    return state, np.array([np.diag(PLAN_START), np.diag(PROFILE_START)]), np.zeros(2)


@kernel
def follow(cloud: PackedPoints, state: NDArray, covariance: NDArray, alone: NDArray, steps: int) -> NDArray[np.float64]:
    """Run the filter for `steps`, or until the track is lost. Returns a row as in STEP_ROW for each step."""
    rows = np.zeros((steps, len(STEP_ROW)))
    for i in range(steps):
        length = min(max(POINTS_A_STEP / state[POINT_RATE], STEP[0]), STEP[1])
        _predict(state, covariance, length)
        if covariance[0, 0, 0] > LOST**2 or alone[0] > LONGEST_ALONE or alone[1] > LONGEST_BARE:
            return rows[:i]
        left, right = _observe(cloud, state, covariance, length)
        row, rails = rows[i], (left.points > 0) + (right.points > 0)
        if rails == 2:
            row[SPACING_AT], row[COUNT] = left.across - right.across, min(left.points, right.points)
            row[RELIEF], row[CLUTTER] = min(left.relief, right.relief), max(left.clutter, right.clutter)
        _update(state, covariance, left, right)
        if rails == 2:
            spacing = state[SPACING] + 0.1 * (row[SPACING_AT] - state[SPACING])
            nominal = state[seeds.GAUGE] + seeds.HEAD_WIDTH
            state[SPACING] = min(max(spacing, nominal - DRIFT), nominal + DRIFT)
            state[USUAL_RELIEF] += 0.1 * (row[RELIEF] - state[USUAL_RELIEF])
            alone[:] = 0
        else:
            row[BARE] = left.bare or right.bare
            alone[0], alone[1] = alone[0] + length, alone[1] + length * row[BARE]
        state[POINT_RATE] += 0.2 * ((left.points + right.points) / max(rails, 1) / length - state[POINT_RATE])
        row[X], row[Y], row[Z], row[HEADING_AT] = state[X], state[Y], state[Z], state[HEADING]
        row[CANT_AT], row[LENGTH], row[RAILS] = state[CANT], length, rails
    return rows


@kernel
def _predict(state: NDArray, covariance: NDArray, length: float) -> None:
    chord = state[HEADING] + state[CURVATURE] * length / 2
    state[X], state[Y] = state[X] + length * math.cos(chord), state[Y] + length * math.sin(chord)
    state[Z] += state[GRADIENT] * length
    state[HEADING] += state[CURVATURE] * length
    for block in range(2):
        p, noise, bends = covariance[block], (PLAN_NOISE, PROFILE_NOISE)[block], 1 - block
        for k in range(3):
            p[k, k] += noise[k] * length
        for k in range(3):
            p[0, k] += length * p[1, k] + bends * length**2 / 2 * p[2, k]
            p[1, k] += bends * length * p[2, k]
        for k in range(3):
            p[k, 0] += length * p[k, 1] + bends * length**2 / 2 * p[k, 2]
            p[k, 1] += bends * length * p[k, 2]


@kernel
def _observe(
    cloud: PackedPoints, state: NDArray, covariance: NDArray, length: float
) -> tuple[ridge.Ridge, ridge.Ridge]:
    """The left and right rail ahead. They are chosen as a pair, so that in a turnout both belong to one route."""
    sigma, half = math.sqrt(covariance[0, 0, 0]), state[SPACING] / 2
    gate, reach = GATE + 2.5 * sigma, min(GATE / 2 + 2.5 * math.sqrt(covariance[1, 0, 0]), 0.2)
    points = seeds.section(cloud, state, (length / 2, half + gate + ridge.FLANK[1], 0.55), DENSITY)
    for i in range(points.shape[1]):
        points[2, i] -= points[1, i] * state[CANT] / state[SPACING]
    bins = int(gate / ridge.BIN)
    crests = np.empty((2, 2 * bins + 1))
    for side in range(2):
        across = half * (1 - 2 * side)
        level, least, _ = ridge.bed(points, across, 0.0)
        low = level + least if level + least > -ridge.HEAD_DEPTH - reach / 2 else -ridge.HEAD_DEPTH - reach / 2
        ridge.crest(points, across - bins * ridge.BIN, low, reach + ridge.LEAST_RELIEF, crests[side])
    best, shift = 0.0, 0.0
    for j in range(2 * bins + 1):
        offset = (j - bins) * ridge.BIN
        score = (math.sqrt(crests[0, j]) + math.sqrt(crests[1, j])) * math.exp(-((offset / gate) ** 2))
        if score > best:
            best, shift = score, offset
    left, right = ridge.measure(points, shift + half, 0.0, reach), ridge.measure(points, shift - half, 0.0, reach)
    return _if_rail(left, state[USUAL_RELIEF]), _if_rail(right, state[USUAL_RELIEF])


@kernel
def _if_rail(found: ridge.Ridge, usual: float) -> ridge.Ridge:
    """The ridge, emptied if it is a rail's foot, as shows under a wagon, or noise on a level crossing's road."""
    if (found.top < -SUNK and found.relief < usual - 1.5 * SUNK) or 0 < found.relief < LOW * usual:
        return ridge.Ridge(found.across, 0.0, 0.0, 0.0, 0.0, found.bare)
    return found


@kernel
def _update(state: NDArray, covariance: NDArray, left: ridge.Ridge, right: ridge.Ridge) -> None:
    change = np.zeros((2, 3))
    for side, found in ((0.5, left), (-0.5, right)):
        if found.points > 0:
            variance = HEAD_SCATTER**2 / found.points + RIDGE_ERROR**2 * (1 + 4 * found.clutter)
            _correct(change[0], covariance[0], 0.0, found.across - side * state[SPACING], variance)
            _correct(change[1], covariance[1], side, found.top, variance)
    state[X] -= change[0, 0] * math.sin(state[HEADING])
    state[Y] += change[0, 0] * math.cos(state[HEADING])
    state[HEADING], state[CURVATURE] = state[HEADING] + change[0, 1], state[CURVATURE] + change[0, 2]
    state[Z], state[GRADIENT] = state[Z] + change[1, 0], state[GRADIENT] + change[1, 1]
    state[CANT] += change[1, 2]


@kernel
def _correct(change: NDArray, p: NDArray, third: float, value: float, variance: float) -> None:
    """Kalman's update for a measurement of a block's first state plus `third` times its third."""
    gain = (p[0, 0] + third * p[0, 2], p[1, 0] + third * p[1, 2], p[2, 0] + third * p[2, 2])
    total, innovation = gain[0] + third * gain[2] + variance, value - change[0] - third * change[2]
    for i in range(3):
        change[i] += gain[i] * innovation / total
        for j in range(3):
            p[i, j] -= gain[i] * gain[j] / total
