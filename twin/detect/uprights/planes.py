"""Finds where the space over a track is crossed, and the upright plane that the crossing lies in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ontology.alignment import Floats
from ontology.detections import Bar, Detection, Fact, track_key
from twin.detect.uprights.cover import Axes, Lane
from twin.detect.uprights.poles import Pole
from twin.detect.uprights.standing import Standing
from twin.detect.uprights.tubes import fit_tubes, fixed_to
from twin.geometry.statistics import trimmed_range

LOWEST, HIGHEST = 4.3, 13.0  # m over the rails: from the top of the trains to the top of a head span
OVER = 2.8  # m to either side of a track in which members are looked for; masts stand about there
STEP = 0.2  # m across the track
FEWEST_STEPS = 4  # that a member must show in; a dropper or a stray piece of wire fills one or two
THIN = 0.3  # m to either side of a member's plane
THICK = 1.2  # m likewise, with a twin cantilever or a box girder
APART = 2.5  # m along the track between members
SKEW_STEP = 0.03
SKEWS = SKEW_STEP * np.arange(-10, 11)  # tangents from square to the track
TUBE = 0.055  # m; the usual size of a cantilever's tubes, which scans are too coarse to measure


@dataclass(frozen=True)
class Plane:
    """A member's own axes, with the origin on the track that it was found over."""

    standing: Standing
    axes: Axes
    tracks: dict[int, float]  # how far to the left each track passes

    def bar(self, ends: Floats, width: float, depth: float, *, tube: bool) -> Bar:
        axis = [self.standing.stretch.axes.stored(self.axes.outer(end)) for end in ends]
        return Bar(axis=axis, width=round(width, 3), depth=round(depth, 3), round=tube)

    def detection(self, shape: str, at: Floats, points: Floats, body: list[Bar], tracks: list[int]) -> Detection:
        low, high = trimmed_range(points)
        facts: dict[str, Fact] = {"length": high[1] - low[1], "height": high[2] - low[2], "lowestAboveRails": low[2]}
        level = np.array([(0, left, high[2]) for left in (low[1], high[1])])
        return Detection(
            key="",
            shape=shape,
            position=self.standing.stretch.axes.stored(self.axes.outer(at)),
            body=body or [self.bar(level, TUBE, TUBE, tube=True)],
            facts=facts,
            links={"reachesOver": [track_key(track) for track in tracks]},
            confidence=min(steps_in(points[1]) * STEP / max(high[1] - low[1], 2.0), 1.0),
            uncertainty=math.hypot(self.standing.stretch.noise, STEP / 2),
        )

    def tubes(self, points: Floats, most: int, size: float = TUBE, poles: Sequence[Pole] = ()) -> list[Bar]:
        """Those that come up to one of `poles` are drawn on to its axis."""
        tubes = fit_tubes(points, most)
        for pole in poles:
            tubes = fixed_to(tubes, self.axes.local(pole.foot), self.axes.local(pole.top))
        return [self.bar(ends, size, size, tube=True) for ends in tubes]


def steps_in(left: Floats) -> int:
    return len(set(np.floor(left / STEP).tolist()))


def crossings(standing: Standing, points: Floats) -> list[tuple[Lane, Floats]]:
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


def plane_at(standing: Standing, axes: Axes) -> Plane:
    """Turn and shift the frame into the plane that holds the most of the member."""
    points, short = standing.about(axes, 3.0, 8.0)
    over = (abs(points[1, :, None] - np.array([0, *_passing(standing, axes).values()])) < OVER).any(1)
    along, left = points[:2, short & over & (points[2] > LOWEST) & (points[2] < HIGHEST)]
    cells = np.unique(((along + 3) / 0.1).astype(int) * 256 + ((left + 8) / STEP).astype(int))
    along, steps = (cells // 256 + 0.5) * 0.1 - 3, cells % 256
    misses = along - SKEWS[:, None] * ((steps + 0.5) * STEP - 8)
    rows = np.floor(misses / (THIN / 2) + 0.5).astype(int).clip(-6, 6) + 6
    plan = np.zeros((len(SKEWS), 13, int(16 / STEP) + 1), bool)
    plan[np.arange(len(SKEWS))[:, None], rows, steps] = True
    score = (plan[:, 1:-3] | plan[:, 2:-2] | plan[:, 3:-1]).sum(2) + 0.3 * plan[:, 2:-2].sum(2)
    skew, row = np.unravel_index((score - 5 * abs(SKEWS)[:, None]).argmax(), score.shape)
    axes = Axes(axes.outer(((row - 4) * THIN / 2, 0, 0)), axes.heading - math.atan(SKEWS[skew]))
    return Plane(standing, axes, _passing(standing, axes))


def _passing(standing: Standing, axes: Axes) -> dict[int, float]:
    tracks = {}
    for lane in standing.stretch.lanes:
        line = axes.local(lane.line)
        if line[0, 0] - THICK < 0 < line[0, -1] + THICK and abs(np.interp(0, line[0], line[2])) < LOWEST / 2:
            tracks[lane.track] = float(np.interp(0, line[0], line[1]))
    return tracks
