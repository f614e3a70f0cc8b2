"""Long thin things that stand on the ground along a track, such as a fence."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import ndimage

from ontology.alignment import Floats, stations_of
from ontology.detections import Bar, Detection
from twin.cloud.ground import EMPTY, Grid, eroded, lowest
from twin.cloud.packed import Points
from twin.detect.chains import chains, match
from twin.detect.structures.measures import VERTEX, as_facts, confidence, divided
from twin.detect.structures.strip import STEP, Strip
from twin.geometry.series import runs
from twin.geometry.statistics import group_medians
from twin.geometry.track_frame import TrackFrame
from twin.runtime.compiled import kernel

LANE = 0.25  # m across the track
TALLEST = 3.6  # m above the ground to which points are heeded; crowns of trees may hang over
BRINK = 2.0  # m by which the ground may differ between its two sides
PROUD = 0.45  # m by which a crest stands above all that is half a metre to either side
GAP = 6.0  # m without a point: two panels of a wire fence
ASIDE, SLANT = 0.1, 0.35  # m that a crest may lie beside the last, and more per m along
SHORTEST, FEWEST = 8.0, 8  # m, and crests
JOIN, IN_LINE = 20.0, 1.0  # m that a bush may hide of it, and m by which its two ends may then be out of line
RISE, RUN = 1.0, 30  # m by which its height must change, and crests to either side, to make it two things
THICKNESS = 0.05  # m, of the body


def crests(points: Points, first: int, last: int, reach: float) -> Floats:
    """(n, 4): the station, offset, ground and top of whatever stands proud of both its sides in a slice."""
    shape = last - first + 3, 2 * math.ceil(reach / LANE) + 8
    corner = -STEP, -shape[1] / 2 * LANE
    low = lowest(points, corner, (STEP, LANE), shape)
    own, lanes = eroded(low, 1), ndimage.minimum_filter1d(low, 3, axis=0)
    sides = np.array([np.roll(lanes, shift, axis=1) for shift in (2, -2)])
    # On the brink of a bank or a platform, the ground is that of the higher side.
    higher = np.where(sides < own + BRINK, sides, own).max(0)
    ground = np.where(higher > own + PROUD, higher, own)
    ground[abs(sides.min(0) - own) >= BRINK] = -EMPTY  # a wire or a roof over hidden ground
    top, highest = _tops(points, corner, ground)
    beside = ndimage.maximum_filter(top, footprint=[[1, 1, 0, 0, 0, 1, 1]] * 3)
    peak = (top >= np.roll(top, 1, axis=1)) & (top > np.roll(top, -1, axis=1))
    crest = peak & (top >= ground + PROUD) & (top > beside + PROUD)
    along, left = points[:2, highest[crest]].astype(float)
    return np.column_stack([along + first * STEP, left, ground[crest], top[crest]])


@kernel
def _tops(points: Points, corner: tuple[float, float], ground: Grid) -> tuple[Grid, NDArray[np.int32]]:
    """In each cell, the height and the index of the highest point that is under TALLEST over the ground."""
    top, highest = np.full(ground.shape, -EMPTY), np.zeros(ground.shape, np.int32)
    for i in range(points.shape[1]):
        row, lane = int((points[0, i] - corner[0]) / STEP), int((points[1, i] - corner[1]) / LANE)
        if top[row, lane] < points[2, i] < ground[row, lane] + TALLEST:
            top[row, lane], highest[row, lane] = points[2, i], i
    return top, highest


@kernel
def _chain(marks: Floats, scores: Floats, before: NDArray[np.int64]) -> None:
    """By dynamic programming on crests in order of station: the best line to each, and the crest before it there."""
    for i in range(len(marks)):
        for j in range(i - 1, -1, -1):
            along, aside = marks[i, 0] - marks[j, 0], abs(marks[i, 1] - marks[j, 1])
            if along > GAP:
                break
            score = scores[j] + 1 - aside / LANE
            if aside < ASIDE + SLANT * along and score > scores[i]:
                scores[i], before[i] = score, j


def find_screens(strip: Strip, marks: Floats) -> list[Floats]:
    """The lines of crests, each (n, 5): x, y, z of the ground, height, and distance from the neighbours' line."""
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


def screen_detections(lines: list[Floats]) -> list[Detection]:
    """A detection for each chain of lines that continue each other, whichever tracks they were seen from."""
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
    return [_detection(part) for line in chains(dict(enumerate(lines)), match(costs)) for part in _level_parts(line)]


def _level_parts(line: Floats) -> list[Floats]:
    """A line of crests, cut where its height steps for good, as where a fence goes on from a barrier's end."""
    if len(line) < 3 * RUN:
        return [line]
    usual = np.median(sliding_window_view(line[:, 3], RUN), axis=1)
    steps = abs(usual[RUN:] - usual[:-RUN]) > RISE
    # The medians differ for RUN crests about a step, and for fewer where a bush stands in the line.
    return np.split(line, [RUN + (first + last) // 2 for first, last in runs(steps) if last - first >= 0.9 * RUN])


def _detection(line: Floats) -> Detection:
    along = stations_of(line)
    piece = (along / VERTEX).astype(np.int64)
    counts = np.bincount(piece)
    x, y = (np.bincount(piece, values)[counts > 0] / counts[counts > 0] for values in line[:, :2].T)
    feet = np.column_stack([x, y, group_medians(piece, line[:, 2])[1]])
    feet = np.vstack([[*line[0, :2], feet[0, 2]], feet[1:-1], [*line[-1, :2], feet[-1, 2]]])
    frame = TrackFrame(feet)
    length, height, scatter = frame.length, float(np.quantile(line[:, 3], 0.75)), float(np.median(line[:, 4]))

    def at(places: Floats, up: float = 0.0) -> list:
        return list(map(tuple, frame.position(places, up=up).round(3).tolist()))

    return Detection(
        key="",
        shape="Screen",
        position=at(np.array([length / 2]))[0],
        path=at(divided(0, length)),
        body=[Bar(axis=at(divided(0, length), height / 2), width=THICKNESS, depth=round(height, 3))],
        facts=as_facts(
            length=length, height=height, edgeWander=scatter, filledShare=min(len(line) * STEP / length, 1.0)
        ),
        confidence=confidence(len(line), 2 * FEWEST),
        uncertainty=round(max(scatter, THICKNESS), 3),
        fact_uncertainty={"height": 0.1},
    )
