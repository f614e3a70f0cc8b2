"""Ray casting for a profile scanner: each turn of its mirror cuts the meshes with a plane, and the nearest cut wins."""

import math

import numpy as np

from ontology.alignment import Floats
from twin.runtime.compiled import kernel
from twin.simulate.mesh import Ints

ORIGIN, NORMAL, DOWN, SIDE = range(4)  # the rows of a profile: the scanner, its plane's normal, and the plane's axes


@kernel
def _along(vertices: Floats, vertex: int, profiles: Floats, k: int, axis: int) -> float:
    total = 0.0
    for c in range(3):
        total += (vertices[vertex, c] - profiles[k, ORIGIN, c]) * profiles[k, axis, c]
    return total


@kernel
def _first_past(vertices: Floats, vertex: int, profiles: Floats) -> int:
    """The first profile whose plane has passed the vertex."""
    low, high = 0, len(profiles)
    while low < high:
        middle = (low + high) // 2
        if _along(vertices, vertex, profiles, middle, NORMAL) > 0:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _cut(vertices: Floats, a: int, b: int, profiles: Floats, k: int) -> tuple[float, float]:
    """Where an edge pierces a profile's plane, as (down, side). NaN if it does not, as in a sharp curve."""
    before, after = _along(vertices, a, profiles, k, NORMAL), _along(vertices, b, profiles, k, NORMAL)
    if before * after > 0:
        return math.nan, math.nan
    share = before / (before - after)
    down = (1 - share) * _along(vertices, a, profiles, k, DOWN) + share * _along(vertices, b, profiles, k, DOWN)
    side = (1 - share) * _along(vertices, a, profiles, k, SIDE) + share * _along(vertices, b, profiles, k, SIDE)
    return down, side


@kernel
def cast(
    vertices: Floats,
    faces: Ints,
    radii: Floats,
    profiles: Floats,
    first: Floats,
    step: float,
    spot: float,
    ranges: Floats,
    struck: Ints,
) -> None:
    """Fill `ranges` and `struck` (profiles, rays) with each ray's nearest face.

    Ray j of profile k leaves at `first[k] + j * step` from the plane's down axis. A face with a radius is a strand,
    which a ray finds within `spot` of its surface.
    """
    rays = ranges.shape[1]
    passed = np.empty(len(vertices), np.int64)
    for vertex in range(len(vertices)):
        passed[vertex] = _first_past(vertices, vertex, profiles)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        if passed[a] > passed[b]:
            a, b = b, a
        if passed[b] > passed[c]:
            b, c = c, b
        if passed[a] > passed[b]:
            a, b = b, a
        for k in range(passed[a], passed[c]):
            x0, y0 = _cut(vertices, a, c, profiles, k)
            if math.isnan(x0):
                continue
            if radii[face] > 0:
                distance = math.hypot(x0, y0)
                near, wide = 1 - radii[face] * math.pi / 4 / distance, (radii[face] + spot) / distance
                x1, y1 = near * x0 - wide * y0, near * y0 + wide * x0
                x0, y0 = near * x0 + wide * y0, near * y0 - wide * x0
            else:
                x1, y1 = _cut(vertices, a, b, profiles, k) if k < passed[b] else _cut(vertices, b, c, profiles, k)
                if math.isnan(x1):
                    continue
            one, other = math.atan2(y0, x0), math.atan2(y1, x1)
            low, high = min(one, other), max(one, other)
            if high - low > math.pi:  # the cut passes overhead, where the angle wraps
                low, high = high, low + 2 * math.pi
            for turn in range(2 if high > math.pi else 1):
                start = first[k] + 2 * math.pi * turn
                for j in range(max(0, math.ceil((low - start) / step)), min(rays, math.ceil((high - start) / step))):
                    angle = first[k] + j * step
                    slant = math.cos(angle) * (y1 - y0) - math.sin(angle) * (x1 - x0)
                    if slant != 0 and 0 < (x0 * y1 - x1 * y0) / slant < ranges[k, j]:
                        ranges[k, j], struck[k, j] = (x0 * y1 - x1 * y0) / slant, face
