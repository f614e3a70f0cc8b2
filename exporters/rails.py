"""A track's two rails as measured: their top lines, and closed triangle meshes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from exporters.bodies import Mesh, simplify, sweep_triangles
from ontology.alignment import Floats
from ontology.model import Track
from ontology.rails import RailSection

TOLERANCE = 0.001  # m that a line or mesh may lie from the measured rail top, where vertices are left out
MIN_STEP = 0.001  # m: closer vertices give no direction
# Shares of a rail's height, typical of flat-bottom sections.
HEAD_SIDE, HEAD_DEPTH, FOOT_DEPTH, WEB_WIDTH = 0.22, 0.30, 0.18, 0.10


class RunningPlane(NamedTuple):
    """The plane of the rail tops at each vertex: its centre and unit axes (n, 3), and the heads' distance (n, 1)."""

    centre: Floats
    left: Floats
    up: Floats
    head_distance: Floats

    def part(self, some: slice) -> "RunningPlane":
        return RunningPlane(*(each[some] for each in self))

    @property
    def tops(self) -> Floats:
        """(2, n, 3): the middle of the left and of the right rail's top."""
        return self.centre + np.array([[[0.5]], [[-0.5]]]) * self.left * self.head_distance


def rail_tops(track: Track) -> Floats:
    """Simplified polylines (2, n, 3) along the middle of the left and the right rail's running surface."""
    centre, cant = np.array(track.centreline), np.array(track.cant)
    east, north = np.gradient(centre[:, :2], axis=0).T
    heading, apart = np.arctan2(north, east), np.sqrt((np.array(track.gauge) + track.head_width) ** 2 - cant**2)
    across = np.column_stack([-np.sin(heading) * apart, np.cos(heading) * apart, cant])
    tops = np.stack([centre + across / 2, centre - across / 2])
    return tops[:, simplify(tops, TOLERANCE)]


def distinct_vertices(track: Track) -> NDArray[np.bool_]:
    """Which vertices do not repeat the one before."""
    return np.r_[True, np.diff(track.along) > MIN_STEP]


def running_plane(track: Track, origin: tuple[float, float]) -> RunningPlane:
    """The running plane of a track, relative to `origin` and without repeated vertices."""
    centre = np.array(track.centreline) - (*origin, 0.0)
    moved = distinct_vertices(track)
    centre, cant = centre[moved], np.array(track.cant)[moved, None]
    head_distance = np.array(track.gauge)[moved, None] + track.head_width

    ahead = np.gradient(centre, axis=0, edge_order=min(2, len(centre) - 1))  # type: ignore[call-overload]
    level = np.cross((0, 0, 1), ahead)
    level /= np.linalg.norm(level, axis=1, keepdims=True)
    tilt = cant / head_distance
    left = level * np.sqrt(1 - tilt**2) + tilt * (0, 0, 1)
    up = np.cross(ahead, left)
    up /= np.linalg.norm(up, axis=1, keepdims=True)
    return RunningPlane(centre, left, up, head_distance)


def rail_meshes(plane: RunningPlane, section: RailSection, head_width: float) -> list[Mesh]:
    """The left and the right rail: its section swept along the measured top."""
    kept, outline = simplify(tops := plane.tops, TOLERANCE), _outline(section, head_width)
    sections = tops[:, kept, None] + outline @ np.stack([plane.left[kept], plane.up[kept]], axis=1)
    return [Mesh(points.reshape(-1, 3), sweep_triangles(len(kept), len(outline))) for points in sections]


def _outline(section: RailSection, head_width: float) -> Floats:
    """The rail section (10, 2) as left and up from the middle of its top: down the right side, then up the left."""
    web = WEB_WIDTH * section.height
    widths = np.array([head_width, head_width, web, web, section.foot_width])
    depths = np.array([0, HEAD_SIDE, HEAD_DEPTH, 1 - FOOT_DEPTH, 1]) * section.height
    return np.column_stack([np.r_[-widths, widths[::-1]] / 2, -np.r_[depths, depths[::-1]]])
