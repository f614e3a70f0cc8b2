"""Finds what reaches across a track above the trains: arms from one pole, and beams between two."""

import math
from dataclasses import dataclass

import numpy as np

from ontology.alignment import Floats
from ontology.detections import Bar, Detection
from twin.detect.uprights import planes
from twin.detect.uprights.grids import CELL
from twin.detect.uprights.heads import find_heads
from twin.detect.uprights.planes import APART, FEWEST_STEPS, HIGHEST, LOWEST, OVER, STEP, THICK, THIN, Plane, steps_in
from twin.detect.uprights.poles import HEAD_REACH, SURROUNDS, Pole, foliage_about
from twin.detect.uprights.raised import RaisedPoints
from twin.detect.uprights.section import USUAL_BEAM
from twin.detect.uprights.stretches import HALF_WIDTH, Axes
from twin.geometry.statistics import median, trimmed_range

GAP = 1.3  # m; the tips of two cantilevers over neighbouring tracks are farther apart
SPARSE_GAP = 2.4  # m likewise, where points are so few that chance leaves gaps
LEG_TOP = 5.8  # m over the rails that a pole must reach to hold anything over a contact wire
LOST = 4.0  # m of an arm that may go unseen next to its pole
ROOT_POINTS = 10  # on an arm next to its pole, that tell the arm's plane
ROOT, ROOT_DEPTH = 2.6, 1.0  # m from the track, and m of height, at which an arm shows where its unseen pole stands


@dataclass
class Member:
    """An arm or a beam, with the poles that bear it and the arms and heads that hang on it."""

    middle: Floats  # in the stretch's frame
    legs: list[Pole]
    detection: Detection
    hung: list[Detection]


def find_members(raised: RaisedPoints, poles: list[Pole]) -> list[Member]:
    """The arms and beams of a stretch. Poles of which only the arm shows are added to `poles`."""
    members: list[Member] = []
    points = raised.points[:, raised.short]
    done: list[tuple[Axes, float, float]] = []
    for track, along in planes.crossings(raised, points):
        at = np.array([along, track.left(along), track.up(along)])
        places = [(axes.local(at), right, left) for axes, right, left in done]
        if np.isnan(at[1]) or any(abs(p[0]) < APART and right < p[1] < left for p, right, left in places):
            continue
        plane = planes.plane_at(raised, Axes(at, track.heading(float(along))))
        if found := _member(plane, poles):
            members.append(found[0])
            done.append((plane.axes, found[1], found[2]))
    return members


def _member(plane: Plane, poles: list[Pole]) -> tuple[Member, float, float] | None:
    """The member over the plane's origin, and the offsets between which it accounts for the tracks."""
    around, short = plane.raised.about(plane.axes, APART, 2 * HALF_WIDTH)
    high = (around[2] > LOWEST) & (around[2] < HIGHEST)
    points = around[:, short & high & (abs(around[0]) < THICK)]
    across = np.sort(points[1, abs(points[0]) < 2 * THIN])
    gap = min(max(GAP, 4 * 2 * OVER / max((abs(across) < OVER).sum(), 1)), SPARSE_GAP)
    pieces = np.split(across, np.flatnonzero(np.diff(across) > gap) + 1)
    piece = max(pieces, key=lambda piece: steps_in(piece[abs(piece) < OVER]))
    if steps_in(piece) < FEWEST_STEPS - 1:
        return None
    legs = _legs(plane, poles, piece[0], piece[-1], gap)
    if len(legs) == 2 and steps_in(across[(across > legs[0][0]) & (across < legs[1][0])]) * STEP < 1:
        return None
    right, left = piece[0], piece[-1]
    for offset, _ in legs:
        right, left = (offset, left) if offset < 0 else (right, offset)
    points = points[:, (points[1] >= right) & (points[1] <= left)]
    for offset, pole in legs:
        margin = 0.6 * pole.detection.body[0].width + (THIN if len(legs) == 2 else STEP / 2)
        points = points[:, abs(points[1] - offset) > margin]
    if steps_in(points[1]) < FEWEST_STEPS - 1:
        return None
    tracks = [number for number, offset in plane.tracks.items() if right - OVER / 2 < offset < left + OVER / 2]
    hung: list[Detection] = []
    if len(legs) == 2:
        detection, hung = _beam(plane, points, right, left, tracks)
    else:
        root = max(right, left, key=abs) if not legs else legs[0][0]
        if not legs and (unseen := _unseen_pole(plane, points, root, poles)):
            poles.append(unseen)
            legs = [(root, unseen)]
        elif legs:
            _line_up(plane, points, *legs[0])
        at = np.array([0, root, points[2].min()])
        detection = plane.detection("Arm", at, points, plane.tubes(points, 4, poles=[pole for _, pole in legs]), tracks)
        tip = left if root == right else right
        detection.facts |= {"length": left - right, "tipOffset": math.copysign(1, root) * tip}
    for offset, pole in legs:
        if _is_members_end(plane, points, offset, pole):
            pole.drop_head()
    detection.facts["thicket"] = max(_thicket(points, around[:, high]), _deck(plane))
    hung += find_heads(plane, points) if legs else []
    middle = plane.axes.outer((0, (right + left) / 2, 0))
    return Member(middle, [pole for _, pole in legs], detection, hung), min(right, -1), max(left, 1)


def _legs(plane: Plane, poles: list[Pole], right: float, left: float, gap: float) -> list[tuple[float, Pole]]:
    """On either side of the track, the first tall pole in the plane that the member comes up to, with its offset."""
    legs = []
    tops = [(plane.axes.local(pole.top), pole) for pole in poles]
    for side, end in ((-1, right), (1, left)):
        near = [
            (abs(top[1]) + 2 * abs(top[0]), top[1], pole)
            for top, pole in tops
            if side * top[1] > 0 and top[2] > LEG_TOP
            if abs(top[0]) < THICK + pole.half_depth + planes.SKEW_STEP * abs(top[1])
        ]
        if near:
            _, offset, pole = min(near, key=lambda leg: leg[0])
            skips_track = any(max(side * end, 1) < side * other < side * offset for other in plane.tracks.values())
            if side * (offset - end) < (gap if skips_track else LOST):
                legs.append((float(offset), pole, side * (offset - end)))
    if len(legs) == 2 and max(lost for *_, lost in legs) > gap:
        legs.remove(max(legs, key=lambda leg: leg[2]))
    return [(offset, pole) for offset, pole, _ in legs]


def _line_up(plane: Plane, points: Floats, offset: float, pole: Pole) -> None:
    """Move a pole whose section could not be told along the track, into the plane of its arm.

    A profiler's lines may meet only one edge of a shaft, and they cross a tube in many places.
    """
    facts, root = pole.detection.facts, points[:, abs(points[1] - offset) < HEAD_REACH]
    if facts["build"] != "unknown" or facts.get("legs") != 1 or root.shape[1] < ROOT_POINTS:
        return
    low, high = trimmed_range(root[0], 0.1)
    foot, top = plane.axes.local(pole.foot), plane.axes.local(pole.top)
    miss = (low + high) / 2 - np.interp(median(root[2]), (foot[2], top[2]), (foot[0], top[0]))
    if max(high - low, abs(miss)) < USUAL_BEAM / 2:  # else the arm is a twin, or on a bracket
        pole.move(Axes(np.zeros(3), plane.axes.heading).outer((miss, 0, 0)), plane.raised.stretch.axes)


def _is_members_end(plane: Plane, points: Floats, offset: float, pole: Pole) -> bool:
    """Whether a leg's head is only the end of the member with these points: level with it, and on its side alone."""
    if pole.head is None:
        return False
    low = plane.axes.local(plane.raised.stretch.axes.local(np.array(pole.head.axis[0])))
    behind = math.copysign(1, offset) * (low[1] - offset) + pole.head.width / 2
    beside = points[2, abs(points[1] - offset) < HEAD_REACH]
    return bool(behind < pole.detection.body[0].width / 2 + STEP and (beside > low[2] - STEP).any())


def _beam(
    plane: Plane, points: Floats, right: float, left: float, tracks: list[int]
) -> tuple[Detection, list[Detection]]:
    """A beam, and the arms that hang under it."""
    # The girder is the band of heights that is filled nearly all the way across.
    cells = np.unique(np.floor(points[2] / STEP) * 4096 + np.floor((points[1] - right) / 0.5))
    levels, counts = np.unique(cells // 4096, return_counts=True)
    levels = levels[counts >= 0.75 * counts.max()] * STEP
    girder = points[:, (points[2] >= levels[0]) & (points[2] <= levels[-1] + STEP)]
    low, high = trimmed_range(girder, 0.03)
    skew = np.polyfit(girder[1], girder[0], 1) if np.ptp(girder[1]) > STEP else np.zeros(2)
    spread = np.ptp(trimmed_range(girder[0] - np.polyval(skew, girder[1]), 0.1))
    width = math.sqrt(max(spread**2 - (2.6 * plane.raised.stretch.noise) ** 2, 0.01**2))
    ends = np.array([(np.polyval(skew, offset), offset, (low[2] + high[2]) / 2) for offset in (right, left)])
    body = [plane.bar(ends, width, max(high[2] - low[2], width), tube=False)]
    if width < planes.TUBE:
        body = plane.tubes(points, 6, width)
    beam = plane.detection("Beam", np.array([*ends.mean(0)[:2], low[2]]), points, body, tracks)
    beam.facts |= {"length": left - right, "width": width}
    arms = []
    for track in tracks if width >= planes.TUBE else ():
        offsets = points[1, :, None] - np.array([plane.tracks[other] for other in tracks])
        mine = abs(offsets).argmin(1) == tracks.index(track)
        under = points[:, mine & (abs(points[1] - plane.tracks[track]) < OVER) & (points[2] < low[2] - THIN)]
        if steps_in(under[1]) >= FEWEST_STEPS:
            at = np.array([0, median(under[1]), under[2].min()])
            arms.append(plane.detection("Arm", at, under, plane.tubes(under, 3), [track]))
    return beam, arms


def _thicket(points: Floats, around: Floats) -> float:
    """How much of the track's length is filled around a member, typically: a tube's width, or a crown's."""
    low, high = trimmed_range(points[2], 0)
    around = around[:, (around[2] > low - 1) & (around[2] < high + 1) & (abs(around[1]) < OVER)]
    cells = np.unique(np.floor(around[1] / STEP) * 256 + np.floor((around[0] + APART) / STEP))
    steps, counts = np.unique(cells // 256, return_counts=True)
    counts = counts[np.isin(steps, np.floor(points[1] / STEP))]
    return float(np.sort(counts)[len(counts) // 3] * STEP) if len(counts) else 0.0


def _deck(plane: Plane) -> float:
    """How much of the track near a member is roofed over. From the air, a bridge's deck passes for the ground."""
    along, left, rails = plane.axes.origin.tolist()
    cells = plane.raised.ground_about(along, left, round(APART / CELL))
    return float((cells > rails + LOWEST).sum() * CELL**2 / (2 * APART))


def _unseen_pole(plane: Plane, points: Floats, root: float, poles: list[Pole]) -> Pole | None:
    """A pole at the end of an arm that is whole, and ends where poles stand."""
    stretch, outer = plane.raised.stretch, points[:, abs(points[1] - root) < 1]
    if min(abs(root - offset) for offset in (0, *plane.tracks.values())) < ROOT or np.ptp(outer[2]) < ROOT_DEPTH:
        return None
    top = plane.axes.outer((median(outer[0]), root, outer[2].max()))
    ground, _ = plane.raised.ground_at(top[0], top[1])
    if top[2] - ground < LOWEST or any(math.dist(top[:2], pole.top[:2]) < APART for pole in poles):
        return None
    foot = np.array([top[0], top[1], ground])
    foliage = foliage_about(plane.raised.about(Axes(foot, 0.0), SURROUNDS, SURROUNDS)[0], top[2] - ground)
    axis = [stretch.axes.stored(foot), stretch.axes.stored(top)]
    detection = Detection(
        key="",
        shape="Pole",
        position=axis[0],
        points={"top": axis[1]},
        body=[Bar(axis=axis, width=STEP, depth=STEP, heading=stretch.axes.heading + plane.axes.heading, round=True)],
        facts={
            "height": top[2] - ground,
            "topAboveRails": outer[2].max(),
            "shaftSeen": 0.0,
            "build": "unknown",
            "foliage": foliage,
        },
        confidence=0.4,
        uncertainty=THIN,
    )
    return Pole(foot, top, detection)
