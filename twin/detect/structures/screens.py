"""Long thin things that stand on the ground along a track, such as a fence."""

import math

import numpy as np
from numpy.typing import NDArray

from ontology.findings import Bar, Finding
from twin.detect.chains import chains, match
from twin.detect.structures.measures import VERTEX, divided, medians, stated, trust
from twin.detect.structures.strip import STEP, Points, Strip
from twin.geometry.track_frame import Floats
from twin.runtime.compiled import kernel

LANE = 0.25  # m across the track
TALLEST = 3.6  # m above the ground to which points are heeded; crowns of trees may hang over
BRINK = 2.0  # m by which the ground may differ between its two sides
PROUD = 0.45  # m by which a crest stands above all that is half a metre to either side
GAP = 6.0  # m without a point: two panels of a wire fence
ASIDE, SLANT = 0.1, 0.35  # m that a crest may lie beside the last, and more per m along
SHORTEST, FEWEST = 8.0, 8  # m, and crests
JOIN, IN_LINE = 20.0, 1.0  # m that a bush may hide of it, and m by which its two ends may then miss each other
THICKNESS = 0.05  # m, of the body
NOTHING = 1e9


def crests(points: Points, first: int, last: int, reach: float) -> Floats:
    """(n, 4): the station, offset, ground and top of whatever stands proud of both its sides in a slice."""
    shape = last - first + 2, 2 * math.ceil(reach / LANE) + 8
    low, top = np.full(shape, NOTHING, np.float32), np.full(shape, -NOTHING, np.float32)
    found = np.empty((low.size, 4))
    found = found[: _crests(points, low, low.copy(), top, np.zeros(shape, np.int32), found)]
    return found + np.array([first * STEP, 0, 0, 0])


@kernel
def _crests(points: Points, low: NDArray, ground: NDArray, top: NDArray, highest: NDArray, found: Floats) -> int:
    rows, lanes = low.shape
    for i in range(points.shape[1]):
        row, lane = min(int(points[0, i] / STEP) + 1, rows - 2), int(points[1, i] / LANE + lanes / 2)
        low[row, lane] = min(low[row, lane], points[2, i])
    for row in range(1, rows - 1):
        for lane in range(2, lanes - 2):
            own, right, left = NOTHING, NOTHING, NOTHING
            for near in range(row - 1, row + 2):
                own = min(own, low[near, lane - 1], low[near, lane], low[near, lane + 1])
                right, left = min(right, low[near, lane - 2]), min(left, low[near, lane + 2])
            # On the brink of a bank or a platform, the ground is that of the higher side.
            higher = max(right if right < own + BRINK else own, left if left < own + BRINK else own)
            if abs(min(right, left) - own) < BRINK:  # or else it is a wire or a roof over hidden ground
                ground[row, lane] = higher if higher > own + PROUD else own
            else:
                ground[row, lane] = -NOTHING
    for i in range(points.shape[1]):
        row, lane = min(int(points[0, i] / STEP) + 1, rows - 2), int(points[1, i] / LANE + lanes / 2)
        if top[row, lane] < points[2, i] < ground[row, lane] + TALLEST:
            top[row, lane], highest[row, lane] = points[2, i], i
    count = 0
    for row in range(1, rows - 1):
        for lane in range(3, lanes - 3):
            here = top[row, lane]
            if here < ground[row, lane] + PROUD or here < top[row, lane - 1] or here <= top[row, lane + 1]:
                continue
            beside = -NOTHING
            for near in range(row - 1, row + 2):
                beside = max(beside, top[near, lane - 3], top[near, lane - 2], top[near, lane + 2], top[near, lane + 3])
            if here > beside + PROUD:
                found[count, 0], found[count, 1] = points[0, highest[row, lane]], points[1, highest[row, lane]]
                found[count, 2], found[count, 3] = ground[row, lane], here
                count += 1
    return count


@kernel
def _chain(marks: Floats, scores: Floats, before: NDArray[np.int64]) -> None:
    """For crests in order of station: the best line that ends at each, and the crest before it on that line."""
    for i in range(len(marks)):
        for j in range(i - 1, -1, -1):
            along, aside = marks[i, 0] - marks[j, 0], abs(marks[i, 1] - marks[j, 1])
            if along > GAP:
                break
            score = scores[j] + 1 - aside / LANE
            if aside < ASIDE + SLANT * along and score > scores[i]:
                scores[i], before[i] = score, j


def find_screens(strip: Strip, marks: Floats) -> list[Floats]:
    """Each as (n, 5): x, y and z of the ground, the height, and how far the crest lies from its neighbours' line."""
    marks = marks[(marks[:, 0] >= strip.extent[0]) & (marks[:, 0] <= strip.extent[1])]
    marks = marks[np.argsort(marks[:, 0], kind="stable")]
    scores, before = np.zeros(len(marks)), np.full(len(marks), -1)
    _chain(marks, scores, before)
    links, free, found = before.tolist(), [True] * len(marks), []
    for last in np.argsort(-scores, kind="stable").tolist():
        line = []
        while last >= 0 and free[last]:
            free[last] = False
            line.append(last)
            last = links[last]
        if len(line) >= FEWEST and marks[line[0], 0] - marks[line[-1], 0] >= SHORTEST:
            along, left, ground, top = marks[line[::-1]].T
            off = np.pad(abs(left[1:-1] - (left[:-2] + left[2:]) / 2), 1, "edge")
            feet = np.array(strip.world(along, left, ground))
            found.append(np.column_stack([feet, top - ground, off]))
    return found


def screen_findings(lines: list[Floats]) -> list[Finding]:
    """Lines that run on from each other are one, whichever tracks they were seen from."""
    return [_finding(line) for line in _joined(lines)]


def _joined(lines: list[Floats]) -> list[Floats]:
    if not lines:
        return []
    ends = np.array([line[end, 0] + 1j * line[end, 1] for line in lines for end in (0, -1)])
    inner = np.array([line[end, 0] + 1j * line[end, 1] for line in lines for end in (FEWEST - 1, -FEWEST)])
    outwards = (ends - inner) / abs(ends - inner)
    costs = {}
    for i, end in enumerate(ends):
        for j in np.flatnonzero(abs(ends[:i] - end) < JOIN).tolist():
            ahead, behind = (ends[j] - end) / outwards[i], (end - ends[j]) / outwards[j]
            opposed = (outwards[i] / outwards[j]).real < -0.9
            if opposed and ahead.real > -GAP and min(abs(ahead.imag), abs(behind.imag)) < IN_LINE:
                costs[i, j] = costs[j, i] = abs(ahead)
    return chains(dict(enumerate(lines)), match(costs))


def _finding(line: Floats) -> Finding:
    along = np.r_[0, np.cumsum(np.hypot(*np.diff(line[:, :2], axis=0).T))]
    piece = (along / VERTEX).astype(np.int64)
    counts = np.bincount(piece)
    x, y = (np.bincount(piece, values)[counts > 0] / counts[counts > 0] for values in line[:, :2].T)
    feet = np.column_stack([x, y, medians(piece, line[:, 2])[1]])
    feet = np.vstack([[*line[0, :2], feet[0, 2]], feet[1:-1], [*line[-1, :2], feet[-1, 2]]])
    stations = np.r_[0, np.cumsum(np.hypot(*np.diff(feet[:, :2], axis=0).T))]
    length, height, scatter = stations[-1], float(np.quantile(line[:, 3], 0.75)), float(np.median(line[:, 4]))

    def at(places: Floats, up: float = 0.0) -> list:
        points = np.column_stack([np.interp(places, stations, column) for column in feet.T])
        return list(map(tuple, (points + np.array([0, 0, up])).round(3).tolist()))

    return Finding(
        key="",
        shape="Screen",
        position=at(np.array([length / 2]))[0],
        path=at(divided(0, length)),
        body=[Bar(axis=at(divided(0, length), height / 2), width=THICKNESS, depth=round(height, 3))],
        facts=stated(length=length, height=height, edgeWander=scatter, filledShare=min(len(line) * STEP / length, 1.0)),
        confidence=trust(len(line), 2 * FEWEST),
        uncertainty=round(max(scatter, THICKNESS), 3),
        fact_uncertainty={"height": 0.1},
    )
