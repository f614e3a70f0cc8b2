"""Finds low things that stand alone, and measures how like a box each is."""

import math

import numpy as np

from ontology.alignment import Floats
from ontology.detections import Bar, Detection
from twin.detect.uprights.grids import LEAST_HEIGHT
from twin.detect.uprights.poles import Pole
from twin.detect.uprights.raised import RaisedPoints
from twin.detect.uprights.stretches import Axes
from twin.geometry.regions import cell_components
from twin.geometry.statistics import trimmed_range
from twin.geometry.track_frame import CORRIDOR

LOWEST, TALLEST = 0.55, 3.2  # m, from a dwarf signal to a relay hut
NARROWEST, LONGEST = 0.25, 4.5  # m, of the longer side
FEWEST = 15  # points
LINK = 2  # voxels between points of one thing
POLE_ROOM = 0.45  # m about a pole's foot that are the pole's
ROOM = 0.6  # m about a block that a door needs
SKIN = 0.02  # m that doors, handles and eaves stand off a box's faces
TURNS = np.radians(np.arange(-45, 45, 3))
FOOT = 0.1  # m of the lowest points that show whether it stands on a stem
SAMPLE = 300  # points that are enough to find which way a box faces


def find_boxes(raised: RaisedPoints, poles: list[Pole]) -> list[tuple[Floats, Detection]]:
    """The blocks among the connected components of low points, each as its foot in the stretch and its detection."""
    points = raised.points[:, raised.short]
    points = points[:, raised.over_ground(points) < TALLEST + 0.5]
    for pole in poles:
        points = points[:, np.hypot(points[0] - pole.foot[0], points[1] - pole.foot[1]) > POLE_ROOM]
    if points.shape[1] < FEWEST:
        return []
    labels = cell_components(np.column_stack(raised.plan(points)[:2]), LINK)
    order = np.argsort(labels, kind="stable")
    points, starts = points[:, order], np.flatnonzero(np.diff(labels[order], prepend=-1))
    ends = np.r_[starts[1:], len(order)]
    low, high = np.minimum.reduceat(points, starts, axis=1), np.maximum.reduceat(points, starts, axis=1)
    length, height = np.hypot(*(high - low)[:2]), np.maximum.reduceat(raised.over_ground(points), starts)
    likely = (ends - starts >= FEWEST) & (length > NARROWEST) & (length < 1.5 * LONGEST)
    likely &= (height > LOWEST) & (height < TALLEST) & (abs(low[0] + high[0]) / 2 < raised.stretch.half_length + 1)
    found = (_box(raised, points[:, start:end]) for start, end in zip(starts[likely], ends[likely], strict=True))
    return [box for box in found if box]


def boxiness(on_faces: float, size: Floats, skin: float) -> float:
    """From 0 to 1, how far the share of points within `skin` m of the faces of a box of this `size` is over chance."""
    by_chance = 1 - np.prod(np.maximum(1 - np.array([4, 4, 2]) * skin / (size + 2 * skin), 0))
    return float(max((on_faces - by_chance) / max(1 - by_chance, 0.15), 0.0))


def _crowding(raised: RaisedPoints, axes: Axes, half: Floats, height: float) -> float:
    """The points close about a box and over it, for each of its own."""
    points, _ = raised.about(axes, half[0] + ROOM, half[1] + ROOM)
    points = points[:, points[2] < height + 2 * ROOM]
    own = ((abs(points[:2]) < half[:, None]).all(0) & (points[2] < height + ROOM / 4)).sum()
    return float((points.shape[1] - own) / max(own, 1))


def _box(raised: RaisedPoints, points: Floats) -> tuple[Floats, Detection] | None:
    noise, origin = raised.stretch.noise, points.mean(1) * (1, 1, 0)
    some = points[:2, :: points.shape[1] // SAMPLE + 1] - origin[:2, None]
    cos, sin = np.cos(TURNS)[:, None], np.sin(TURNS)[:, None]
    turned = np.array([cos * some[0] + sin * some[1], cos * some[1] - sin * some[0]])
    low, high = trimmed_range(turned)
    to_side = np.minimum(abs(turned - low[..., None]), abs(turned - high[..., None])).min(0)
    axes = Axes(origin, float(TURNS[(to_side.mean(1) + 0.05 * (high - low).sum(0)).argmin()]))
    points = axes.local(points)
    low, high = trimmed_range(points)
    foot, size = axes.outer((low + high) / 2), np.maximum(high - low - 3 * noise, 0.01)
    ground, shows = raised.ground_at(foot[0], foot[1])
    track, offset = raised.stretch.nearest(foot[0], foot[1])
    if not shows or abs(offset) > CORRIDOR or not NARROWEST < size[:2].max() < LONGEST:
        return None
    foot[2], skin, top = ground, SKIN + 2 * noise, high[2] - 1.5 * noise
    to_face = abs(abs(points[:2] - (low + high)[:2, None] / 2) - size[:2, None] / 2).min(0)
    on_top = abs(points[2] - top) < skin
    on_faces = float(((to_face < skin) | on_top).mean())
    upper = points[:2, points[2] > top - max(0.15 * (top - ground), skin)]
    lower = points[:2, points[2] < ground + LEAST_HEIGHT + FOOT]
    long = int(size[:2].argmax())
    around = raised.ground_about(foot[0], foot[1], 3).astype(float)
    slant = axes.heading - track.heading(foot[0])
    axis = [raised.stretch.axes.stored(foot), raised.stretch.axes.stored((foot[0], foot[1], top))]
    depth, width = size[:2].round(3).tolist()
    return foot, Detection(
        key="",
        shape="Block",
        position=axis[0],
        body=[Bar(axis=axis, width=width, depth=depth, heading=raised.stretch.axes.heading + axes.heading)],
        facts={
            "height": top - ground,
            "length": max(depth, width),
            "width": min(depth, width),
            "boxiness": boxiness(on_faces, size, skin),
            "topShare": min(float(np.ptp(upper[long]) / size[long]), 1.0) if upper.size else 0.0,
            "footShare": min(float(np.ptp(lower[long]) / size[long]), 1.0) if lower.size else 0.0,
            "groundGap": low[2] - ground,
            "prominence": top - float(trimmed_range(around, 0.1)[1]),
            "widthAcross": float(abs(np.array([math.sin(slant), math.cos(slant)])) @ size[:2]),
            "crowding": _crowding(raised, Axes(foot, axes.heading), size[:2] / 2 + 2 * skin, top - ground),
            "clearOfTrack": abs(offset),
        },
        confidence=on_faces * -math.expm1(-points.shape[1] / (2 * FEWEST)),
        uncertainty=math.hypot(noise, size[:2].min() / 10),
    )
