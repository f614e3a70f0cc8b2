"""Finds the compact things that a beam or an arm carries over the tracks, such as a signal's head."""

import math
from itertools import compress

import numpy as np
from scipy.ndimage import binary_opening, maximum_filter

from ontology.alignment import Floats
from ontology.detections import Bar, Detection
from twin.detect.uprights.boxes import SKIN, boxiness
from twin.detect.uprights.planes import STEP, Plane
from twin.geometry.regions import cell_components, members
from twin.geometry.statistics import trimmed_range

GIRDER = 0.5  # of a member's length that a chord, a walkway or a handrail shows in, at least
FLAT = 0.2  # m along the track within which a frame of tubes lies, with no room for a head
LINK = 2  # cells between points of one thing
WIDEST = 1.8  # m across the track; what is wider is a cantilever
SHORTEST = 0.4  # m from its bottom to its top
FEWEST = 12  # points


def find_heads(plane: Plane, points: Floats) -> list[Detection]:
    """The heads among a member's `points` (3, n).

    They are the connected components of what is left without the places that are filled all along the member.
    """
    if np.ptp(trimmed_range(points[0])) < FLAT + 3 * plane.raised.stretch.noise:
        return []
    grid = np.floor(points / STEP).astype(np.int64)
    grid -= grid.min(1, keepdims=True)
    filled = np.zeros(grid.max(1) + 1, bool)
    filled[tuple(grid)] = True
    steps = filled.sum(1)
    girder = filled & (steps >= max(GIRDER * steps.max(), WIDEST / STEP))[:, None]
    girder |= binary_opening(filled, np.ones((1, int(WIDEST / STEP), 1), bool))
    near = maximum_filter(girder, (3, 1, 3))  # a face may show in part, or slant through the cells
    rest, loose = np.flatnonzero(~near[tuple(grid)]), points[:, ~girder[tuple(grid)]]
    if len(rest) < FEWEST / 2 or not girder.any():
        return []
    parts = (points[:, rest[part]] for part in members(cell_components(grid.T[rest], LINK)) if len(part) >= FEWEST / 2)
    more = np.array([[0], [0], [2 * STEP]])  # what lay next to the girder is given back
    boxes = [(part.min(1)[:, None] - more, part.max(1)[:, None] + more) for part in parts if np.ptp(part[1]) < WIDEST]
    owns = (loose[:, ((loose >= low) & (loose <= high)).all(0)] for low, high in boxes)
    return [head for own in owns if (head := _head(plane, own))]


def _head(plane: Plane, points: Floats) -> Detection | None:
    rows, noise = members((points[2] / (2 * STEP)).astype(int)), plane.raised.stretch.noise
    widths = np.array([np.ptp(points[1, row]) for row in rows])
    # Rows that are much narrower than the widest are the hanger that it is on.
    points = points[:, np.concatenate(list(compress(rows, widths >= widths.max() / 2)))]
    low, high = trimmed_range(points)
    depth, width, height = np.maximum(high - low - 3 * noise, 0.01).round(3).tolist()
    if height < SHORTEST or points.shape[1] < FEWEST:
        return None
    world, (along, left, _) = plane.raised.stretch.axes, (low + high) / 2
    axis = [world.stored(plane.axes.outer((along, left, up))) for up in (low[2], high[2])]
    size, skin = np.array([depth, width, height]), SKIN + 2 * noise
    on_faces = (abs(abs(points - (low + high)[:, None] / 2) - size[:, None] / 2).min(0) < skin).sum()
    # Six points lie on the faces because they define them, and a few more may by chance.
    on_faces = (on_faces - 6 - math.sqrt(points.shape[1]) / 2) / (points.shape[1] - 6)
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
            "boxiness": boxiness(on_faces, size, skin),
        },
        confidence=-math.expm1(-points.shape[1] / (2 * FEWEST)),
        uncertainty=math.hypot(noise, STEP / 2),
    )
