"""Finds the compact things that a beam or an arm carries over the tracks, such as a signal's head."""

import math

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from ontology.detections import Bar, Detection
from twin.detect.uprights.planes import STEP, Plane
from twin.geometry.regions import cell_components, members
from twin.geometry.statistics import trimmed_range

GIRDER = 0.5  # of a member's length that a chord, a walkway or a handrail shows in, at least
LINK = 2  # cells between points of one thing
WIDEST = 1.8  # m across the track; what is wider is a cantilever
SHORTEST = 0.4  # m from its bottom to its top
FEWEST = 12  # points


def find_heads(plane: Plane, points: Floats) -> list[Detection]:
    """The heads among a member's `points` (3, n).

    They are the connected components of what is left without the places that are filled all along the member.
    """
    grid = np.floor(points / STEP).astype(np.int64)
    grid -= grid.min(1, keepdims=True)
    filled = np.zeros(grid.max(1) + 1, bool)
    filled[tuple(grid)] = True
    steps = filled.sum(1)
    girder = steps >= max(GIRDER * steps.max(), WIDEST / STEP)
    rest = np.flatnonzero(~girder[grid[0], grid[2]])
    if len(rest) < FEWEST or not girder.any():
        return []
    parts = (rest[part] for part in members(cell_components(grid.T[rest], LINK)) if len(part) >= FEWEST)
    return [head for part in parts if (head := _head(plane, points[:, part], grid[2, part]))]


def _head(plane: Plane, points: Floats, levels: NDArray[np.int64]) -> Detection | None:
    rows, noise = members(levels // 2), plane.raised.stretch.noise
    widths = np.array([np.ptp(points[1, row]) for row in rows])
    if np.ptp(points[1]) > WIDEST:
        return None
    # Rows that are much narrower than the widest are the hanger that it is on.
    points = points[
        :, np.concatenate([row for row, width in zip(rows, widths, strict=True) if width >= widths.max() / 2])
    ]
    low, high = trimmed_range(points)
    depth, width, height = np.maximum(high - low - 3 * noise, 0.01).round(3).tolist()
    if height < SHORTEST or points.shape[1] < FEWEST:
        return None
    world, (along, left, _) = plane.raised.stretch.axes, (low + high) / 2
    axis = [world.stored(plane.axes.outer((along, left, up))) for up in (low[2], high[2])]
    seen = len(np.unique(points[2] // STEP)) / (np.ptp(points[2] // STEP) + 1)
    return Detection(
        key="",
        shape="Head",
        position=axis[0],
        body=[Bar(axis=axis, width=width, depth=depth, heading=world.heading + plane.axes.heading)],
        facts={
            "height": height,
            "widthAcross": width,
            "length": depth,
            "lowestAboveRails": low[2],
            "filledShare": seen,
        },
        confidence=-math.expm1(-points.shape[1] / (2 * FEWEST)),
        uncertainty=math.hypot(noise, STEP / 2),
    )
