"""Finds what reaches across a track above the trains: arms from one pole, and beams between two."""

import math
from dataclasses import dataclass

import numpy as np

from ontology.findings import Bar, Fact, Finding, track_key
from twin.detect.path import Floats
from twin.detect.uprights.cover import HALF_WIDTH, Frame, Lane
from twin.detect.uprights.poles import Pole
from twin.detect.uprights.robust import limits, middle_of
from twin.detect.uprights.standing import Standing
from twin.detect.uprights.tubes import fit_tubes

LOWEST, HIGHEST = 4.3, 13.0  # m over the rails: from the top of the trains to the top of a head span
OVER = 2.8  # m to either side of a track in which members are looked for; masts stand about there
STEP = 0.2  # m across the track
FEWEST_STEPS = 4  # that a member must show in; a dropper or a stray piece of wire fills one or two
THIN = 0.3  # m to either side of a member's plane
THICK = 1.2  # m likewise, with a twin cantilever or a box girder
APART = 2.5  # m along the track between members
SKEWS = np.array(sorted(np.linspace(-0.3, 0.3, 21), key=abs))  # tangents from square to the track
GAP = 1.3  # m; the tips of two cantilevers over neighbouring tracks are farther apart
LOST = 4.0  # m of an arm that may go unseen next to its pole
ROOT, ROOT_DEPTH = 2.6, 1.0  # m from the track, and m of height, at which an arm shows where its unseen pole stands
TUBE = 0.055  # m; the usual size of a cantilever's tubes, which scans are too coarse to measure


@dataclass
class Member:
    middle: Floats  # in the stretch's frame
    legs: list[Pole]
    finding: Finding
    hung: list[Finding]


@dataclass(frozen=True)
class _Plane:
    """A member's own axes, with the origin on the track that it was found over."""

    standing: Standing
    frame: Frame
    tracks: dict[int, float]  # how far to the left each track passes

    def bar(self, ends: Floats, width: float, depth: float, *, tube: bool) -> Bar:
        axis = [self.standing.stretch.frame.stored(self.frame.outer(end)) for end in ends]
        return Bar(axis=axis, width=round(width, 3), depth=round(depth, 3), round=tube)

    def finding(self, shape: str, at: Floats, points: Floats, body: list[Bar], tracks: list[int]) -> Finding:
        low, high = limits(points)
        facts: dict[str, Fact] = {"length": high[1] - low[1], "height": high[2] - low[2], "lowestAboveRails": low[2]}
        return Finding(
            key="",
            shape=shape,
            position=self.standing.stretch.frame.stored(self.frame.outer(at)),
            body=body
            or [self.bar(np.array([(0, left, high[2]) for left in (low[1], high[1])]), TUBE, TUBE, tube=True)],
            facts=facts,
            links={"reachesOver": [track_key(track) for track in tracks]},
            confidence=min(_steps(points[1]) * STEP / max(high[1] - low[1], 2.0), 1.0),
            uncertainty=math.hypot(self.standing.stretch.noise, STEP / 2),
        )

    def tubes(self, points: Floats, most: int, size: float = TUBE) -> list[Bar]:
        return [self.bar(ends, size, size, tube=True) for ends in fit_tubes(points, most)]


def find_members(standing: Standing, poles: list[Pole]) -> list[Member]:
    """Adds to `poles` those that only an arm gives away."""
    members: list[Member] = []
    points = standing.points[:, standing.short]
    done: list[tuple[Frame, float, float]] = []
    for lane, along in _crossings(standing, points):
        at = np.array([along, lane.left(along), lane.up(along)])
        places = [(frame.local(at), right, left) for frame, right, left in done]
        if np.isnan(at[1]) or any(abs(p[0]) < APART and right < p[1] < left for p, right, left in places):
            continue
        frame = _square_to(standing, Frame(at, lane.heading(along)))
        if found := _member(_Plane(standing, frame, _passing(standing, frame)), lane.track, poles):
            members.append(found[0])
            done.append((frame, found[1], found[2]))
    return members


def _steps(left: Floats) -> int:
    return len(set(np.floor(left / STEP).tolist()))


def _crossings(standing: Standing, points: Floats) -> list[tuple[Lane, Floats]]:
    """Where the space over a track is crossed, the clearest first."""
    found = []
    points = points[:, abs(points[0]) < standing.stretch.half_length + APART]
    for lane in standing.stretch.lanes:
        left, up = points[1] - lane.left(points[0]), points[2] - lane.up(points[0])
        over = (abs(left) < OVER) & (up > LOWEST) & (up < HIGHEST)
        if over.sum() < FEWEST_STEPS:
            continue
        along, left = points[0, over], left[over]
        along = along + left * np.gradient(lane.line[1], lane.line[0])[lane.line[0].searchsorted(along)]
        rows, start = ((along - along.min()) / THIN).astype(int), along.min()
        plan = np.zeros((rows.max() + 3, int(2 * OVER / STEP) + 1), bool)
        plan[rows + 1, ((left + OVER) / STEP).astype(int)] = True
        filled = (plan[:-2] | plan[1:-1] | plan[2:]).sum(1)
        score = (filled + plan[1:-1].sum(1) / plan.shape[1]) * (filled >= FEWEST_STEPS)
        while score.any():
            best = score.argmax()
            found.append((score[best], lane, np.array(start + (best + 0.5) * THIN)))
            score[abs(np.arange(len(score)) - best) * THIN < APART] = 0
    return [(lane, along) for _, lane, along in sorted(found, key=lambda crossing: -crossing[0])]


def _square_to(standing: Standing, frame: Frame) -> Frame:
    """Turn and shift the frame into the plane that holds the most of the member."""
    points, short = standing.about(frame, 3.0, 8.0)
    along, left = points[:2, short & (points[2] > LOWEST) & (points[2] < HIGHEST)]
    cells = np.unique(((along + 3) / 0.1).astype(int) * 256 + ((left + 8) / STEP).astype(int))
    along, steps = (cells // 256 + 0.5) * 0.1 - 3, cells % 256
    misses = along - SKEWS[:, None] * ((steps + 0.5) * STEP - 8)
    rows = np.floor(misses / (THIN / 2) + 0.5).astype(int).clip(-6, 6) + 6
    plan = np.zeros((len(SKEWS), 13, int(16 / STEP) + 1), bool)
    plan[np.arange(len(SKEWS))[:, None], rows, steps] = True
    score = (plan[:, 1:-3] | plan[:, 2:-2] | plan[:, 3:-1]).sum(2) + 0.3 * plan[:, 2:-2].sum(2)
    skew, row = np.unravel_index((score - 5 * abs(SKEWS)[:, None]).argmax(), score.shape)
    return Frame(frame.outer(((row - 4) * THIN / 2, 0, 0)), frame.heading - math.atan(SKEWS[skew]))


def _passing(standing: Standing, frame: Frame) -> dict[int, float]:
    tracks = {}
    for lane in standing.stretch.lanes:
        line = frame.local(lane.line)
        if line[0, 0] - THICK < 0 < line[0, -1] + THICK and abs(np.interp(0, line[0], line[2])) < LOWEST / 2:
            tracks[lane.track] = float(np.interp(0, line[0], line[1]))
    return tracks


def _member(plane: _Plane, track: int, poles: list[Pole]) -> tuple[Member, float, float] | None:
    """The member over the plane's origin, and the offsets between which it accounts for the tracks."""
    around, short = plane.standing.about(plane.frame, APART, 2 * HALF_WIDTH)
    high = (around[2] > LOWEST) & (around[2] < HIGHEST)
    points = around[:, short & high & (abs(around[0]) < THICK)]
    across = np.sort(points[1, abs(points[0]) < 2 * THIN])
    pieces = np.split(across, np.flatnonzero(np.diff(across) > GAP) + 1)
    piece = max(pieces, key=lambda piece: _steps(piece[abs(piece) < OVER]))
    if _steps(piece) < FEWEST_STEPS - 1:
        return None
    legs = _legs(plane, poles, piece[0], piece[-1])
    if len(legs) == 2 and _steps(across[(across > legs[0][0]) & (across < legs[1][0])]) * STEP < 1:
        return None
    right, left = piece[0], piece[-1]
    for offset, _ in legs:
        right, left = (offset, left) if offset < 0 else (right, offset)
    points = points[:, (points[1] > right + 0.25) & (points[1] < left - 0.25)] if legs else points
    points = points[:, (points[1] >= right) & (points[1] <= left)]
    if _steps(points[1]) < FEWEST_STEPS - 1:
        return None
    tracks = [number for number, offset in plane.tracks.items() if right - OVER / 2 < offset < left + OVER / 2]
    hung: list[Finding] = []
    if len(legs) == 2:
        finding, hung = _beam(plane, points, right, left, tracks)
    else:
        root = max(right, left, key=abs) if not legs else legs[0][0]
        at = np.array([0, root, points[2].min()])
        finding = plane.finding("Arm", at, points, plane.tubes(points, 4), tracks)
        tip = left if root == right else right
        finding.facts |= {"length": left - right, "tipOffset": math.copysign(1, root) * tip}
        if not legs and (pole := _unseen_pole(plane, points, root, poles)):
            poles.append(pole)
            legs = [(root, pole)]
    finding.facts["thicket"] = _thicket(points, around[:, high])
    middle = plane.frame.outer((0, (right + left) / 2, 0))
    return Member(middle, [pole for _, pole in legs], finding, hung), min(right, -1), max(left, 1)


def _legs(plane: _Plane, poles: list[Pole], right: float, left: float) -> list[tuple[float, Pole]]:
    """On either side of the track, the first tall pole in the plane that the member comes up to, with its offset."""
    legs = []
    tops = [(plane.frame.local(pole.top), pole) for pole in poles]
    for side, end in ((-1, right), (1, left)):
        near = [
            (abs(top[1]) + 2 * abs(top[0]), top[1], pole)
            for top, pole in tops
            if side * top[1] > 0 and abs(top[0]) < THICK + 0.03 * abs(top[1]) and top[2] > LOWEST + 1.5
        ]
        if near:
            _, offset, pole = min(near, key=lambda leg: leg[0])
            skips_track = any(max(side * end, 1) < side * other < side * offset for other in plane.tracks.values())
            if side * (offset - end) < (GAP if skips_track else LOST):
                legs.append((float(offset), pole, side * (offset - end)))
    if len(legs) == 2 and max(gap for *_, gap in legs) > GAP:
        legs.remove(max(legs, key=lambda leg: leg[2]))
    return [(offset, pole) for offset, pole, _ in legs]


def _beam(plane: _Plane, points: Floats, right: float, left: float, tracks: list[int]) -> tuple[Finding, list[Finding]]:
    """A beam, and the arms that hang under it."""
    # The girder is the band of heights that is filled nearly all the way across.
    cells = np.unique(np.floor(points[2] / STEP) * 4096 + np.floor((points[1] - right) / 0.5))
    levels, counts = np.unique(cells // 4096, return_counts=True)
    levels = levels[counts >= 0.75 * counts.max()] * STEP
    girder = points[:, (points[2] >= levels[0]) & (points[2] <= levels[-1] + STEP)]
    low, high = limits(girder, 0.03)
    skew = np.polyfit(girder[1], girder[0], 1) if np.ptp(girder[1]) > STEP else np.zeros(2)
    spread = np.ptp(limits(girder[0] - np.polyval(skew, girder[1]), 0.1))
    width = math.sqrt(max(spread**2 - (2.6 * plane.standing.stretch.noise) ** 2, 0.01**2))
    ends = np.array([(np.polyval(skew, offset), offset, (low[2] + high[2]) / 2) for offset in (right, left)])
    body = [plane.bar(ends, width, max(high[2] - low[2], width), tube=False)]
    if width < TUBE:
        body = plane.tubes(points, 6, width)
    beam = plane.finding("Beam", np.array([*ends.mean(0)[:2], low[2]]), points, body, tracks)
    beam.facts |= {"length": left - right, "width": width}
    arms = []
    for track in tracks if width >= TUBE else ():
        offsets = points[1, :, None] - np.array([plane.tracks[other] for other in tracks])
        mine = abs(offsets).argmin(1) == tracks.index(track)
        under = points[:, mine & (abs(points[1] - plane.tracks[track]) < OVER) & (points[2] < low[2] - THIN)]
        if _steps(under[1]) >= FEWEST_STEPS:
            at = np.array([0, middle_of(under[1]), under[2].min()])
            arms.append(plane.finding("Arm", at, under, plane.tubes(under, 3), [track]))
    return beam, arms


def _thicket(points: Floats, around: Floats) -> float:
    """How much of the track's length is filled around a member, typically: a tube's width, or a crown's."""
    low, high = limits(points[2], 0)
    around = around[:, (around[2] > low - 1) & (around[2] < high + 1) & (abs(around[1]) < OVER)]
    cells = np.unique(np.floor(around[1] / STEP) * 256 + np.floor((around[0] + APART) / STEP))
    steps, counts = np.unique(cells // 256, return_counts=True)
    counts = counts[np.isin(steps, np.floor(points[1] / STEP))]
    return float(np.sort(counts)[len(counts) // 3] * STEP) if len(counts) else 0.0


def _unseen_pole(plane: _Plane, points: Floats, root: float, poles: list[Pole]) -> Pole | None:
    """A pole at the end of an arm that is whole, and ends where poles stand."""
    stretch, outer = plane.standing.stretch, points[:, abs(points[1] - root) < 1]
    if min(abs(root - offset) for offset in (0, *plane.tracks.values())) < ROOT or np.ptp(outer[2]) < ROOT_DEPTH:
        return None
    top = plane.frame.outer((middle_of(outer[0]), root, outer[2].max()))
    ground, _ = plane.standing.ground_at(top[0], top[1])
    if top[2] - ground < LOWEST or any(math.dist(top[:2], pole.top[:2]) < APART for pole in poles):
        return None
    foot = np.array([top[0], top[1], ground])
    axis = [stretch.frame.stored(foot), stretch.frame.stored(top)]
    finding = Finding(
        key="",
        shape="Pole",
        position=axis[0],
        points={"top": axis[1]},
        body=[Bar(axis=axis, width=STEP, depth=STEP, round=True)],
        facts={"height": top[2] - ground, "topAboveRails": outer[2].max(), "shaftSeen": 0.0, "build": "unknown"},
        confidence=0.4,
        uncertainty=THIN,
    )
    return Pole(foot, top, finding)
