"""Finds where the space over a track is crossed, and the upright plane that the crossing lies in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ontology.alignment import Floats
from ontology.detections import Bar, Detection, Fact, track_key
from twin.detect.uprights.poles import Pole
from twin.detect.uprights.raised import RaisedPoints
from twin.detect.uprights.stretches import Axes, LocalTrack
from twin.detect.uprights.tubes import fit_tubes, fixed_to
from twin.geometry.statistics import trimmed_range

LOWEST, HIGHEST = 4.3, 13.0  # m over the rails: from the top of the trains to the top of a head span
OVER = 2.8  # m to either side of a track in which members are looked for; masts stand about there
STEP = 0.2  # m across the track
FEWEST_STEPS = 4  # that a member must show in; a dropper or a short piece of wire fills one or two
THIN = 0.3  # m to either side of a member's plane
THICK = 1.2  # m likewise, with a twin cantilever or a box girder
APART = 2.5  # m along the track between members
SKEW_STEP = 0.03
SKEWS = SKEW_STEP * np.arange(-10, 11)  # tangents from square to the track
TUBE = 0.055  # m; the usual size of a cantilever's tubes, which scans are too coarse to measure


@dataclass(frozen=True)
class Plane:
    """A member's own axes, with the origin on the track that it was found over."""

    raised: RaisedPoints
    axes: Axes
    tracks: dict[int, float]  # how far to the left each track passes

    def bar(self, ends: Floats, width: float, depth: float, *, tube: bool) -> Bar:
        axis = [self.raised.stretch.axes.stored(self.axes.outer(end)) for end in ends]
        return Bar(axis=axis, width=round(width, 3), depth=round(depth, 3), round=tube)

    def detection(self, shape: str, at: Floats, points: Floats, body: list[Bar], tracks: list[int]) -> Detection:
        """An arm or a beam at `at` over `tracks`, measured on its `points` (3, n). With no `body` it is one tube."""
        low, high = trimmed_range(points)
        facts: dict[str, Fact] = {"length": high[1] - low[1], "height": high[2] - low[2], "lowestAboveRails": low[2]}
        level = np.array([(0, left, high[2]) for left in (low[1], high[1])])
        return Detection(
            key="",
            shape=shape,
            position=self.raised.stretch.axes.stored(self.axes.outer(at)),
            body=body or [self.bar(level, TUBE, TUBE, tube=True)],
            facts=facts,
            links={"reachesOver": [track_key(track) for track in tracks]},
            confidence=min(steps_in(points[1]) * STEP / max(high[1] - low[1], 2.0), 1.0),
            uncertainty=math.hypot(self.raised.stretch.noise, STEP / 2),
        )

    def tubes(self, points: Floats, most: int, size: float = TUBE, poles: Sequence[Pole] = ()) -> list[Bar]:
        """Up to `most` tubes through `points` (3, n). Those that come up to one of `poles` are drawn on to its axis."""
        tubes = fit_tubes(points, most)
        for pole in poles:
            tubes = fixed_to(tubes, self.axes.local(pole.foot), self.axes.local(pole.top))
        return [self.bar(ends, size, size, tube=True) for ends in tubes]


def steps_in(left: Floats) -> int:
    """How many bins, a STEP wide, these offsets occupy."""
    return len(set(np.floor(left / STEP).tolist()))


def crossings(raised: RaisedPoints, points: Floats) -> list[tuple[LocalTrack, Floats]]:
    """Where `points` (3, n) cross the space over a track, as the track and the distance along, the clearest first."""
    found = []
    points = points[:, abs(points[0]) < raised.stretch.half_length + APART]
    for track in raised.stretch.tracks:
        left, up = points[1] - track.left(points[0]), points[2] - track.up(points[0])
        over = (abs(left) < OVER) & (up > LOWEST) & (up < HIGHEST)
        if over.sum() < FEWEST_STEPS:
            continue
        along, left = points[0, over], left[over]
        along = along + left * np.gradient(track.line[1], track.line[0])[track.line[0].searchsorted(along)]
        rows, start = ((along - along.min()) / THIN).astype(int), along.min()
        plan = np.zeros((rows.max() + 3, int(2 * OVER / STEP) + 1), bool)
        plan[rows + 1, ((left + OVER) / STEP).astype(int)] = True
        filled = (plan[:-2] | plan[1:-1] | plan[2:]).sum(1)
        score = (filled + plan[1:-1].sum(1) / plan.shape[1]) * (filled >= FEWEST_STEPS)
        while score.any():
            best = score.argmax()
            found.append((score[best], track, np.array(start + (best + 0.5) * THIN)))
            score[abs(np.arange(len(score)) - best) * THIN < APART] = 0
    return [(track, along) for _, track, along in sorted(found, key=lambda crossing: -crossing[0])]


def plane_at(raised: RaisedPoints, axes: Axes) -> Plane:
    """The vertical plane near `axes` that holds the most of a member, by a Hough transform over skew and shift."""
    points, short = raised.about(axes, 3.0, 8.0)
    over = (abs(points[1, :, None] - np.array([0, *_passing(raised, axes).values()])) < OVER).any(1)
    along, left = points[:2, short & over & (points[2] > LOWEST) & (points[2] < HIGHEST)]
    cells = np.unique(((along + 3) / 0.1).astype(int) * 256 + ((left + 8) / STEP).astype(int))
    along, steps = (cells // 256 + 0.5) * 0.1 - 3, cells % 256
    residuals = along - SKEWS[:, None] * ((steps + 0.5) * STEP - 8)
    rows = np.floor(residuals / (THIN / 2) + 0.5).astype(int).clip(-6, 6) + 6
    plan = np.zeros((len(SKEWS), 13, int(16 / STEP) + 1), bool)
    plan[np.arange(len(SKEWS))[:, None], rows, steps] = True
    score = (plan[:, 1:-3] | plan[:, 2:-2] | plan[:, 3:-1]).sum(2) + 0.3 * plan[:, 2:-2].sum(2)
    skew, row = np.unravel_index((score - 5 * abs(SKEWS)[:, None]).argmax(), score.shape)
    axes = Axes(axes.outer(((row - 4) * THIN / 2, 0, 0)), axes.heading - math.atan(SKEWS[skew]))
    return Plane(raised, axes, _passing(raised, axes))


def _passing(raised: RaisedPoints, axes: Axes) -> dict[int, float]:
    tracks = {}
    for track in raised.stretch.tracks:
        line = axes.local(track.line)
        if line[0, 0] - THICK < 0 < line[0, -1] + THICK and abs(np.interp(0, line[0], line[2])) < LOWEST / 2:
            tracks[track.number] = float(np.interp(0, line[0], line[1]))
    return tracks
