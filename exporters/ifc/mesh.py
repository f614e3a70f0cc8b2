"""Closed triangle meshes of a track's two rails, along the track as measured."""

from typing import NamedTuple

import numpy as np

from exporters.bodies import Indices, thin, tube
from ontology.alignment import Floats
from ontology.model import Track
from ontology.rails import nearest_section

TOLERANCE = 0.001  # m that a rail top may lie from the measured one, where sections are left out
LEAST_STEP = 0.001  # m: closer vertices give no direction
# Shares of a rail's height, typical of flat-bottom sections.
HEAD_SIDE, HEAD_DEPTH, FOOT_DEPTH, WEB_WIDTH = 0.22, 0.30, 0.18, 0.10


class RailMesh(NamedTuple):
    points: Floats
    length: float


class Bed(NamedTuple):
    """The plane of the rail tops at each vertex, and the distance between the heads (n, 1)."""

    centre: Floats
    left: Floats
    up: Floats
    spread: Floats


def track_bed(track: Track, origin: tuple[float, float]) -> Bed:
    """Less `origin`, and without repeated vertices."""
    centre = np.array(track.centreline) - (*origin, 0.0)
    moved = np.r_[True, np.linalg.norm(np.diff(centre[:, :2], axis=0), axis=1) > LEAST_STEP]
    centre, cant = centre[moved], np.array(track.cant)[moved, None]
    spread = np.array(track.gauge)[moved, None] + track.head_width

    ahead = np.gradient(centre, axis=0, edge_order=min(2, len(centre) - 1))  # type: ignore[call-overload]
    level = np.cross((0, 0, 1), ahead)
    level /= np.linalg.norm(level, axis=1, keepdims=True)
    tilt = cant / spread
    left = level * np.sqrt(1 - tilt**2) + tilt * (0, 0, 1)
    up = np.cross(ahead, left)
    up /= np.linalg.norm(up, axis=1, keepdims=True)
    return Bed(centre, left, up, spread)


def rail_meshes(track: Track, bed: Bed) -> tuple[dict[str, RailMesh], Indices]:
    """The left and the right rail, and the triangles, which serve both and face outwards."""
    centre, left, up, spread = bed
    tops = np.stack([centre + left * spread / 2, centre - left * spread / 2])
    kept = thin(tops, TOLERANCE)
    outline = _outline(track.head_width)
    sections = tops[:, kept, None] + outline @ np.stack([left[kept], up[kept]], axis=1)
    lengths = np.linalg.norm(np.diff(tops, axis=1), axis=2).sum(axis=1)
    rails = {side: RailMesh(sections[i].reshape(-1, 3), lengths[i]) for i, side in enumerate(("left", "right"))}
    return rails, tube(len(kept), len(outline))


def _outline(head_width: float) -> Floats:
    """(left, up) from the middle of the rail top: down the right side, then up the left."""
    section = nearest_section(head_width)
    web = WEB_WIDTH * section.height
    widths = np.array([head_width, head_width, web, web, section.foot_width])
    depths = np.array([0, HEAD_SIDE, HEAD_DEPTH, 1 - FOOT_DEPTH, 1]) * section.height
    return np.column_stack([np.r_[-widths, widths[::-1]] / 2, -np.r_[depths, depths[::-1]]])
