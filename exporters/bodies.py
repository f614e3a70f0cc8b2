"""Assets' bodies as closed triangle meshes: each bar is a section swept along its axis."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from ontology.detections import Bar

Indices = NDArray[np.intp]
Vector = tuple[float, float, float]

COARSE_GROUND = "Coarse ground"  # the ObjectType of a twin's ground, which is too coarse to measure a scan against
TOLERANCE = 0.005  # m that a mesh's axis may lie from the bar's, where sections are left out
MAX_SPAN = 64  # vertices between two sections: keeps triangles from becoming slivers on a straight
FEW_VERTICES = 8  # an axis with no more vertices costs less to mesh than to simplify
LEAST_SIZE = 0.003  # m: a thinner or shorter bar is drawn this large, so that it has faces after rounding
UPRIGHT = math.sin(math.radians(20))  # an axis this near to vertical takes its bar's heading; no pole leans more
SHARPEST_MITRE = 0.5  # 1 + cosine of the turn: past 120 degrees, a mitre would grow to a spike
THIN_DIAMETER = 0.03  # m: a round section under this has four corners, which keeps it within 5 mm of its circle
ROUND_CORNERS = 8


class Mesh(NamedTuple):
    """Points (n, 3), and triangles (m, 3) of zero-based indices, counter-clockwise seen from outside."""

    points: Floats
    triangles: Indices


def body_mesh(body: Sequence[Bar]) -> Mesh:
    """All bars in one mesh, each a closed shell of its own. No bars give no points."""
    if len(body) == 1:
        return bar_mesh(body[0])
    meshes = [Mesh(np.empty((0, 3)), np.empty((0, 3), np.intp)), *map(bar_mesh, body)]
    starts = np.cumsum([len(mesh.points) for mesh in meshes])
    triangles = [mesh.triangles + start - len(mesh.points) for mesh, start in zip(meshes, starts, strict=True)]
    return Mesh(np.concatenate([mesh.points for mesh in meshes]), np.concatenate(triangles))


def bar_mesh(bar: Bar) -> Mesh:
    """The bar's section, centred on its axis and mitred at the bends, in the bar's own coordinates."""
    axis, size = _axis(bar), (max(bar.width, LEAST_SIZE), max(bar.depth, LEAST_SIZE))
    outline = _outline(bar.round, max(size) < THIN_DIAMETER) * size
    sections = np.array(axis)[:, None] + outline @ np.array(_frames(axis, bar.heading))
    return Mesh(sections.reshape(-1, 3), sweep_triangles(len(axis), len(outline)))


def simplify(lines: Floats, tolerance: float) -> Indices:
    """The indices of the vertices to keep so that polylines (k, n, 3) stay within `tolerance` (m), by bisection."""
    count = lines.shape[1]
    along = np.append(0, np.linalg.norm(np.diff(lines.mean(axis=0), axis=0), axis=1).cumsum())
    kept = np.append(np.arange(0, count - 1, MAX_SPAN), count - 1)
    while True:
        errors = [sum((np.interp(along, along[kept], x[kept]) - x) ** 2 for x in line.T) for line in lines]
        split = np.maximum.reduceat(np.max(errors, axis=0), kept[:-1]) > tolerance**2
        if not split.any():
            return kept
        kept = np.sort(np.append(kept, (kept[:-1] + kept[1:])[split] // 2))


@lru_cache(maxsize=32)
def sweep_triangles(sections: int, corners: int) -> Indices:
    """The triangles (m, 3) of a capped sweep of a symmetric outline that runs down its right side and up its left."""
    corner = np.arange(corners)
    after = (corner + 1) % corners
    ring = np.column_stack([corner, after, after + corners, corner + corners])
    walls = (ring + corners * np.arange(sections - 1)[:, None, None]).reshape(-1, 4)
    side = corner[: corners // 2 - 1]
    cap = np.column_stack([side, side + 1, corners - 2 - side, corners - 1 - side])
    quads = np.vstack([cap[:, ::-1], walls, cap + corners * (sections - 1)])
    triangles = quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    triangles.flags.writeable = False
    return triangles


@lru_cache
def _outline(is_round: bool, is_thin: bool) -> Floats:
    """The corners (n, 2), as left and up, of a section of unit width and depth."""
    if not is_round:
        return np.array([(-0.5, 0.5), (-0.5, -0.5), (0.5, -0.5), (0.5, 0.5)])
    angles = np.linspace(0, math.tau, 4 if is_thin else ROUND_CORNERS, endpoint=False)
    return np.column_stack([-np.sin(angles), np.cos(angles)]) / 2


def _axis(bar: Bar) -> list[Vector]:
    """The bar's simplified axis: at least two vertices, and none repeated."""
    axis = [*bar.axis[:1]]
    for point in bar.axis[1:]:
        if math.dist(point, axis[-1]) >= LEAST_SIZE:
            axis.append(point)
    if len(axis) == 1:
        x, y, z = axis[0]
        return [axis[0], (x, y, z + LEAST_SIZE)]
    return axis if len(axis) <= FEW_VERTICES else [axis[i] for i in simplify(np.array([axis]), TOLERANCE)]


def _frames(axis: list[Vector], heading: float) -> list[tuple[Vector, Vector]]:
    """The section's left and up axes at each vertex. Tuples are faster than arrays for the usual two vertices."""
    tangents = [_unit((b[0] - a[0], b[1] - a[1], b[2] - a[2])) for a, b in pairwise(axis)]
    level_lefts = ((-y, x, 0.0) for x, y, _ in tangents if math.hypot(x, y) > UPRIGHT)
    left = next(level_lefts, (-math.sin(heading), math.cos(heading), 0.0))
    frames: list[tuple[Vector, Vector]] = []
    side, last = 1.0, 0.0
    for tangent in tangents:
        x, y, _ = tangent
        if math.hypot(x, y) > UPRIGHT:
            # An arch that curves back under itself keeps its left axis; a level hairpin reverses it.
            if abs(last) > 1 - UPRIGHT:
                side = math.copysign(1.0, left[1] * x - left[0] * y)
            left = (-side * y, side * x, 0.0)
        up = _unit(_cross(tangent, left))
        frames.append((_cross(up, tangent), up))
        last = tangent[2]
    return [frames[0], *((_mitre(a[0], b[0]), _mitre(a[1], b[1])) for a, b in pairwise(frames)), frames[-1]]


def _mitre(a: Vector, b: Vector) -> Vector:
    scale = max(1 + a[0] * b[0] + a[1] * b[1] + a[2] * b[2], SHARPEST_MITRE)
    return (a[0] + b[0]) / scale, (a[1] + b[1]) / scale, (a[2] + b[2]) / scale


def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def _unit(vector: Vector) -> Vector:
    size = math.hypot(*vector) or 1.0
    return vector[0] / size, vector[1] / size, vector[2] / size


def used_part(mesh: Mesh) -> Mesh:
    """The mesh without the vertices that no triangle has."""
    used, triangles = np.unique(mesh.triangles, return_inverse=True)
    return Mesh(mesh.points[used], triangles.reshape(-1, 3))
