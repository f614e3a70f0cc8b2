"""Finds upright shafts, and measures what is on top of them and around them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from ontology.detections import Bar, Detection, Fact
from twin.detect.uprights import grids
from twin.detect.uprights.grids import DEEPEST, SLICE, VOXEL
from twin.detect.uprights.raised import RIM, RaisedPoints
from twin.detect.uprights.shaft import SHAFT_REACH, Shaft, fit_shaft
from twin.detect.uprights.stretches import Axes
from twin.geometry.statistics import median, trimmed_range
from twin.geometry.track_frame import CORRIDOR

FREE_SLICES, FREE_SHARE = 3, 0.4  # in which a column must stand free, unless it is
HEMMED_SLICES, HEMMED_DISTANCE = 10, 5.0  # this tall and this many m from a track: a mast in the trees
CLEAR = 1.75  # m; nothing is planted nearer to a track's centre
OVERLAP = 3.0  # m past a stretch's ends; a skew beam's leg may stand there
APART = 1.0  # m between columns that are two poles
TWIN = 2.2  # m along the track within which two like shafts are the legs of one mast
SURROUNDS = 2.5  # m about a pole that are looked at
HEAD_REACH = 1.1  # m from the axis; holds a signal's backboard, a sign or a lantern
GAP = 1.2  # m of a shaft that may go unseen near its top
GIRDER = 0.6  # m from a drop tube's top within which its girder lies; a mast stands higher over its cantilevers
GROUNDED, SCREENED = 2.5, 7.0  # m up to a shaft's lowest point: where the ground shows, and behind a wagon
SLENDER = 5.0  # height over width, at least
PLATFORM = 0.25, 1.4  # m over the rails, from the lowest platforms to the highest
PLATFORM_EDGE = 2.2  # m from the track's centre, which is just past the edge of any
FORMATION = 0.6  # m under the rails: a rail, a sleeper and their ballast
SHORTEST = 1.8  # m; anything lower is a fence post or a marker
WALL, WALL_SHARE = 0.15, 0.8  # m from one plane, with posts and ribs, and the share of a wall that lies within that
HEADLESS: dict[str, Fact] = {"poleHeadHeight": 0.0, "poleHeadWidth": 0.0, "poleHeadDepth": 0.0}


@dataclass
class Pole:
    """A pole's detection, with its axis and the bar of its head, if it has one."""

    foot: Floats  # in the stretch's frame
    top: Floats
    detection: Detection
    head: Bar | None = None

    @property
    def half_depth(self) -> float:
        """Along the track, with both its legs if it has two."""
        return (self.detection.body[0].depth + (APART if self.detection.facts.get("legs") == 2 else 0)) / 2

    def move(self, shift: Floats, world: Axes) -> None:
        """Move it by `shift` (3,) in the stretch's frame, whose axes are `world`."""
        self.foot, self.top = self.foot + shift, self.top + shift
        axis = [world.stored(self.foot), world.stored(self.top)]
        self.detection.position, self.detection.points["top"], self.detection.body[0].axis = axis[0], axis[1], axis

    def drop_head(self) -> None:
        self.detection.body = [bar for bar in self.detection.body if bar is not self.head]
        self.detection.facts |= HEADLESS
        self.head = None


def find_poles(raised: RaisedPoints) -> list[Pole]:
    """The poles of a stretch: tall columns of voxels to which a shaft can be fitted."""
    poles: list[Pole] = []
    for along, left in _columns(raised):
        pole = _pole(raised, along, left)
        if pole and all(math.dist(pole.foot[:2], other.foot[:2]) > APART for other in poles):
            poles.append(pole)
    return _pair_legs(raised, poles)


def lower_to_formation(raised: RaisedPoints, pole: Pole) -> None:
    """Take the foot of a pole that stands on a platform down to the formation, which bears its load."""
    along, left, up = pole.foot.tolist()
    track, offset = raised.stretch.nearest(along, left)
    rails = float(track.up(np.array(along)))
    if not (PLATFORM[0] < up - rails < PLATFORM[1] and abs(offset) < CORRIDOR / 2):
        return
    edge = raised.ground_about(along, left - offset + math.copysign(PLATFORM_EDGE, offset), 1)
    if len(edge) and abs(edge[-1] - up) < PLATFORM[0]:
        depth, detection = up - rails + FORMATION, pole.detection
        pole.foot = pole.foot - (pole.top - pole.foot) * depth / (pole.top[2] - up)
        detection.position = raised.stretch.axes.stored(pole.foot)
        if detection.facts.get("legs") == 1:
            detection.body[0].axis = [detection.position, *detection.body[0].axis[1:]]
        detection.facts |= {"assumedDepth": depth, "height": pole.top[2] - pole.foot[2]}


def _columns(raised: RaisedPoints) -> list[tuple[float, float]]:
    rows, columns, shape = raised.plan(raised.points)
    cells = np.array([rows, columns, ((raised.points[2] + DEEPEST) / SLICE).astype(np.int64)])
    out = np.empty((5, len(rows)), np.int64)
    out = out[:, : grids.columns_of(cells, raised.short, np.zeros((2, *shape), np.int64), out)]
    out[3] *= out[3] >= np.maximum(FREE_SLICES, FREE_SHARE * out[2])
    out = out[:, (out[3] > 0) | (out[2] >= HEMMED_SLICES)]
    out = out[:, np.argsort(-out[2:].sum(0), kind="stable")]
    places = (out[:2].T - RIM + 0.5) * VOXEL - raised.half
    left_over, found = abs(places[:, 0]) < raised.stretch.half_length + OVERLAP, []
    while left_over.any():
        best = left_over.argmax()
        along, left = places[best].tolist()
        left_over &= np.hypot(*(places - places[best]).T) > APART
        distance = abs(raised.stretch.nearest(along, left)[1])
        if CLEAR < distance < CORRIDOR and (out[3, best] or distance < HEMMED_DISTANCE):
            found.append((along, left))
    return found


def _pole(raised: RaisedPoints, along: float, left: float) -> Pole | None:
    stretch, (ground, shows) = raised.stretch, raised.ground_at(along, left)
    grounded = GROUNDED if shows else SCREENED
    track, offset = stretch.nearest(along, left)
    axes = Axes(np.array([along, left, ground]), track.heading(along))
    points, short = raised.about(axes, SURROUNDS, SURROUNDS)
    close = points[0] ** 2 + points[1] ** 2 < HEAD_REACH**2
    if not close.any() or points[2, close].min() > grounded:
        return None
    shaft = fit_shaft(points[:, close & short & _clear(points, short)], stretch.noise, math.copysign(1, offset))
    if shaft is None:
        return None
    points = shaft.straighten(points)
    radii, girth = np.hypot(points[0], points[1]), math.hypot(*shaft.size) / 2 + 3 * stretch.noise + 0.02
    on_axis = radii < girth + 0.15
    heights = np.sort(points[2, on_axis])
    if not len(heights) or heights[0] > grounded:
        return None
    heights = _unbroken(heights, points[2, short & (radii < SHAFT_REACH)])
    height = float(heights[-1])
    if height < max(SHORTEST, SLENDER * shaft.size.min()) or _hangs(points[:, short], heights):
        return None
    foot, top = axes.outer(shaft.at(0.0)), axes.outer(shaft.at(height))
    if abs(stretch.nearest(foot[0], foot[1])[1]) < CLEAR:
        return None
    head = points[:, short & (radii > girth) & (radii < HEAD_REACH) & (points[2] < height + 0.3)]
    head_facts, head_bars = _head(head, height, shaft, axes, raised)
    seen = min(len(set((heights // SLICE).tolist())) * SLICE / height, 1.0)
    loose = ~_wall(points, short, stretch.noise)
    beside = points[2, (radii > girth + 0.1) & (radii < HEAD_REACH) & loose]
    bare = _bare_share(beside, heights, float(head_facts["poleHeadHeight"]))
    # A shaft that shows only in part, or is mostly grown over, may be any piece of what stands there.
    hidden_sigma = max((1 - seen) * (1 - bare) * HEAD_REACH, (1 - 2 * bare) * SHAFT_REACH)
    facts: dict[str, Fact] = {
        "height": height,
        "width": float(shaft.size.max()),
        "build": shaft.build,
        "lean": math.atan(math.hypot(*shaft.slope)),
        "leanToTrack": math.atan(-math.copysign(1, offset) * shaft.slope[1]),
        "topAboveRails": float(top[2] - track.up(top[0])),
        "shaftSeen": seen,
        "foliage": foliage_about(points[:, loose], height),
        "bareShare": bare,
        "legs": 1,
    }
    world, heading = stretch.axes, stretch.axes.heading + axes.heading
    depth, width = shaft.size.round(3).tolist()
    axis = [world.stored(foot), world.stored(top)]
    detection = Detection(
        key="",
        shape="Pole",
        position=axis[0],
        points={"top": axis[1]},
        body=[Bar(axis=axis, width=width, depth=depth, heading=heading, round=shaft.build == "round"), *head_bars],
        facts=facts | head_facts,
        confidence=seen * -math.expm1(-len(heights) / 15),
        uncertainty=math.hypot(shaft.sigma, shaft.slope_sigma * shaft.middle, hidden_sigma),
        fact_uncertainty={
            "lean": shaft.slope_sigma,
            "leanToTrack": shaft.slope_sigma,
            "height": math.hypot(height / len(heights), stretch.noise, 0.05),
        },
    )
    return Pole(foot, top, detection, *head_bars)


def _clear(points: Floats, short: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The points above a barrier or a hedge that runs past the pole, less the heights of its arms; or else all.

    What lies within two voxels of such a thing is not short, so up to its top a shaft's section is cut.
    """
    levels = points[2] // SLICE
    filled = np.unique(levels[~short & (abs(points[1]) < SHAFT_REACH + VOXEL) & (abs(points[0]) > SHAFT_REACH)])
    filled = filled[: np.argmax(np.diff(filled, append=np.inf) > 2) + 1] if len(filled) else filled
    if len(filled) >= FREE_SLICES and filled[0] * SLICE < GROUNDED:
        radii = np.hypot(points[0], points[1])
        arms = levels[short & (radii > SHAFT_REACH) & (radii < HEAD_REACH)]
        clear = (levels > filled[-1]) & ~np.isin(levels, arms)
        if len(np.unique(levels[clear & short & (radii < SHAFT_REACH)])) >= FREE_SLICES:
            return clear
    return np.ones_like(short)


def _wall(points: Floats, short: NDArray[np.bool_], noise: float) -> NDArray[np.bool_]:
    """The points of a wall that runs past the pole, which is neither foliage nor a part of it."""
    passing = ~short & (abs(points[1]) < HEAD_REACH)
    if not ((points[0, passing] > HEAD_REACH).any() and (points[0, passing] < -HEAD_REACH).any()):
        return np.zeros_like(passing)
    wall = abs(points[1] - median(points[1, passing])) < WALL + 3 * noise
    return wall & ~short & (wall[passing].mean() > WALL_SHARE)


def _unbroken(heights: Floats, short: Floats) -> Floats:
    """The heights up to the first gap over which there is no more than a wire or an outlier."""
    for end in np.flatnonzero(np.diff(heights) > GAP) + 1:
        if (short > heights[end] - SLICE).sum() < max(4, len(short) / 20):
            return heights[:end]
    return heights


def _hangs(points: Floats, heights: Floats) -> bool:
    """Whether a shaft is a drop tube over something else: it is broken, and a girder runs on either way at its top."""
    level = (abs(points[0]) < HEAD_REACH) & (abs(points[2] - heights[-1]) < GIRDER)
    steps = np.unique(points[1, level] // SLICE)
    return bool(np.diff(heights, prepend=heights[0]).max() > GAP and len(steps) >= 2 * SURROUNDS / SLICE - 1)


def _head(
    points: Floats, height: float, shaft: Shaft, axes: Axes, raised: RaisedPoints
) -> tuple[dict[str, Fact], list[Bar]]:
    """What juts from the shaft at its top, down to where the shaft is bare again."""
    points = points[:, np.argsort(-points[2])]
    bare = np.flatnonzero(-np.diff(points[2], prepend=height) > 1.5 * SLICE)
    points = points[:, : bare[0] if len(bare) else None]
    if points.shape[1] < 3:
        return HEADLESS, []
    low, high = trimmed_range(points)
    low[1], high[1], high[2] = min(low[1], 0), max(high[1], 0), height
    depth, width, tall = np.maximum(high - low - 2 * raised.stretch.noise, 0.01).round(3).tolist()
    middle = (low + high) / 2
    world = raised.stretch.axes
    axis = [world.stored(axes.outer(shaft.at(up) + middle * (1, 1, 0))) for up in (height - tall, height)]
    bar = Bar(axis=axis, width=width, depth=depth, heading=world.heading + axes.heading)
    return {"poleHeadHeight": tall, "poleHeadWidth": width, "poleHeadDepth": depth}, [bar]


def _bare_share(beside: Floats, shaft: Floats, head: float) -> float:
    """The share of a shaft's slices, under its head, in which it has no more than outliers close beside it."""
    edges = np.arange(0, max(shaft[-1] - head, shaft[-1] / 2, SLICE) + 1e-6, SLICE)
    own, others = np.diff(shaft.searchsorted(edges)), np.diff(np.sort(beside).searchsorted(edges))
    return float((others < own / 5).sum() / max((own > 0).sum(), 1))


def foliage_about(points: Floats, height: float) -> float:
    """The share of the plan around a pole that is occupied, from half its height to a little over its top."""
    aside = np.hypot(points[0], points[1]) > HEAD_REACH
    points = points[:, aside & (points[2] > height / 2) & (points[2] < height + SURROUNDS)]
    # A wire crosses a cell at one height, and a crown fills several.
    voxels = np.unique(np.array([1 << 16, 1 << 8, 1]) @ ((points + 2 * SURROUNDS) // SLICE).astype(np.int64))
    filled = (np.unique(voxels >> 8, return_counts=True)[1] > 1).sum()
    return min(float(filled * SLICE**2 / (4 * SURROUNDS**2 - math.pi * HEAD_REACH**2)), 1.0)


def _pair_legs(raised: RaisedPoints, poles: list[Pole]) -> list[Pole]:
    """Two shafts of one height, close together along the track, are one pole on two legs."""
    kept: list[Pole] = []
    for pole in poles:
        for other in kept:
            along, across, up = abs(pole.top - other.top)
            if along < TWIN and across < APART * 0.6 and up < APART and other.detection.facts["legs"] == 1:
                other.foot, other.top = (other.foot + pole.foot) / 2, (other.top + pole.top) / 2
                other.detection.position = raised.stretch.axes.stored(other.foot)
                other.detection.points["top"] = raised.stretch.axes.stored(other.top)
                other.detection.body.append(pole.detection.body[0])
                other.detection.facts["legs"] = 2
                break
        else:
            kept.append(pole)
    return kept
