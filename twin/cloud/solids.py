"""The rails and the assets' bodies as short straight pieces, indexed by place, and the points that lie on them."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from exporters.bodies import LEAST_SIZE, UPRIGHT
from exporters.features import TRACK, numbered
from exporters.rails import rail_tops
from ontology.alignment import Floats
from ontology.detections import Bar
from ontology.model import Asset, Assets, Track
from twin.cloud.ground_bands import Bands
from twin.cloud.packed import CELL, SIDE, SIDE_BITS, find_key, tile_key
from twin.geometry.plan_grid import cell_keys, in_column
from twin.runtime.compiled import kernel

UNCLASSIFIED, GROUND, RAIL = 1, 2, 10  # the standard's classes
SIGMAS = 3.0  # a point this many standard deviations outside a body is still on it
LEAST_MARGIN, MOST_MARGIN = 0.04, 0.25  # m: a body leaves out clamps and bolts; past the most, it takes its neighbours
RAIL_MARGIN = 0.015  # m at least: a rail's line is known to millimetres, and its head may be worn or tilted
TALL = 0.5  # m; a taller body stands in the ground, and a lower one, such as a road, may be its surface
LONGEST = 4.0  # m of a piece, so that its bounding box is near its own size
SQUARE = 1.0  # m, a cell of the index

# The columns of a piece. It spans HALVES either way from CENTRE along the three AXES, the first being its length.
LOW, HIGH, CENTRE, AXES, HALVES, ROUND, MARGIN, FLOOR, NUMBER, CLASS = 0, 1, 2, 5, 14, 17, 18, 19, 20, 21


class Solids(NamedTuple):
    """Boxes and elliptic cylinders, with a grid index in plan."""

    pieces: Floats  # (n, 22)
    keys: NDArray[np.int64]  # of each cell of the plan grid that each piece reaches into, rising
    members: NDArray[np.intp]  # the piece of each key


def solids(assets: Assets, noise: float, reach: float | None = None) -> Solids:
    """The solids of all assets, for a scan whose `noise` is this sigma in m. A vehicle has a class, and number 0.

    `reach` is the margin in m of them all, in place of what their uncertainty calls for.
    """
    rail = assets.classes[TRACK].las_class if TRACK in assets.classes else RAIL
    bars = []
    for number, asset in [*numbered(assets), *((0, vehicle) for vehicle in assets.transients)]:
        if isinstance(asset, Track):
            bars += [(bar, reach or 0.0, -math.inf, number, rail) for bar in _rails(asset, noise)]
        elif asset.body:
            margin = reach or min(max(SIGMAS * math.hypot(noise, asset.uncertainty), LEAST_MARGIN), MOST_MARGIN)
            rest = margin, _floor(asset) + margin, number, assets.classes[asset.type].las_class
            bars += [(bar, *rest) for bar in asset.body if bar.axis]
    return solids_of(bars)


def _rails(track: Track, noise: float) -> Iterator[Bar]:
    """A bar for each rail, grown by the noise at the top and sides, and cut by it at the foot, where the ground is."""
    section, margin = track.section, min(max(SIGMAS * noise, RAIL_MARGIN), MOST_MARGIN)
    under = max(section.height - noise, section.height / 2)
    width = max(section.foot_width + 2 * noise, track.head_width + 2 * margin)
    for top in rail_tops(track):
        yield Bar(axis=(top + np.array([0, 0, (margin - under) / 2])).tolist(), width=width, depth=margin + under)


def _floor(asset: Asset) -> float:
    """The height of the foot of a body that stands upright, or else -inf."""
    steps = (step for bar in asset.body for step in pairwise(bar.axis))
    levels = [end[2] for a, b in steps if math.dist(a[:2], b[:2]) < UPRIGHT * math.dist(a, b) for end in (a, b)]
    return min(levels) if levels and max(levels) - min(levels) > TALL else -math.inf


def solids_of(bars: list[tuple[Bar, float, float, int, int]]) -> Solids:
    """Solids from rows of a bar, its margin in m, the height under which ground stays ground, its number and class."""
    axes = [[*bar.axis] * (1 if len(bar.axis) > 1 else 2) for bar, *_ in bars]
    starts = np.array([point for axis in axes for point in axis[:-1]]).reshape(-1, 3)
    spans = np.array([point for axis in axes for point in axis[1:]]).reshape(-1, 3) - starts
    spans[np.linalg.norm(spans, axis=1) < LEAST_SIZE] = 0, 0, LEAST_SIZE
    values = np.array([(bar.width, bar.depth, bar.heading, bar.round, *rest) for bar, *rest in bars]).reshape(-1, 8)
    values = values.repeat([len(axis) - 1 for axis in axes], axis=0)

    parts = np.ceil(np.linalg.norm(spans, axis=1) / LONGEST).astype(np.intp)
    whole, part = _expand(parts)
    spans, values = (spans / parts[:, None])[whole], values[whole]
    centres, lengths = starts[whole] + spans * (part[:, None] + 0.5), np.linalg.norm(spans, axis=1)
    ahead = spans / lengths[:, None]
    heading = np.where(np.hypot(*ahead.T[:2]) > UPRIGHT, np.arctan2(ahead[:, 1], ahead[:, 0]), values[:, 2])
    up = np.cross(ahead, np.column_stack([-np.sin(heading), np.cos(heading), 0 * heading]))
    up /= np.linalg.norm(up, axis=1, keepdims=True)
    frames = np.stack([ahead, np.cross(up, ahead), up], axis=1)
    halves = np.column_stack([lengths + LEAST_SIZE, values[:, :2]]).clip(LEAST_SIZE) / 2  # no gap opens at a bend
    reach = np.einsum("na,nax->nx", halves, np.abs(frames)) + values[:, 4:5]
    walls = (np.abs(ahead[:, 2]) < UPRIGHT) & (values[:, 1] > np.maximum(values[:, 0], TALL))
    values[walls, 5] = centres[walls, 2]  # a fence stands in the ground too, all along
    bounds = centres[:, 2] - reach[:, 2], centres[:, 2] + reach[:, 2]
    pieces = np.column_stack([*bounds, centres, frames.reshape(-1, 9), halves, values[:, 3:]])
    return Solids(pieces, *_index(centres[:, :2], reach[:, :2]))


def _expand(counts: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each index as often as its count says, and which repeat that is."""
    owners = np.arange(len(counts)).repeat(counts)
    return owners, np.arange(len(owners)) - (counts.cumsum() - counts)[owners]


def _index(centres: Floats, reach: Floats) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """Rising keys of the cells that boxes in plan reach into, and the box of each."""
    first, last = (np.floor((centres + sign * reach) / SQUARE).astype(np.int64) for sign in (-1, 1))
    sizes = last - first + 1
    members, nth = _expand(sizes.prod(axis=1))
    keys = cell_keys(first[members] + np.column_stack(np.divmod(nth, sizes[members, 1])), 1.0)
    order = keys.argsort(kind="stable")
    return keys[order], members[order]


@kernel
def _outside(pieces: Floats, j: int, dx: float, dy: float, dz: float, left: float) -> float:
    """The squared distance from piece `j` of a point that lies so far from its centre, `left` of that to the side."""
    width, depth = pieces[j, HALVES + 1], pieces[j, HALVES + 2]
    along = abs(dx * pieces[j, AXES] + dy * pieces[j, AXES + 1] + dz * pieces[j, AXES + 2])
    up = abs(dx * pieces[j, AXES + 6] + dy * pieces[j, AXES + 7] + dz * pieces[j, AXES + 8])
    if pieces[j, ROUND]:
        radii = math.sqrt((left / width) ** 2 + (up / depth) ** 2)
        outside = (left**2 + up**2) * (1 - 1 / max(radii, 1.0)) ** 2
    else:
        outside = max(left - width, 0.0) ** 2 + max(up - depth, 0.0) ** 2
    return outside + max(along - pieces[j, HALVES], 0.0) ** 2


@kernel
def nearest_bodies(xyz: Floats, index: Solids) -> tuple[Floats, NDArray[np.int64]]:
    """For points (n, 3), the distance in m to the nearest body, up to MOST_MARGIN, and that body's number."""
    pieces, keys, members = index
    distances, numbers = np.full(len(xyz), MOST_MARGIN), np.zeros(len(xyz), np.int64)
    for i in range(len(xyz)):
        row = math.floor(xyz[i, 1] / SQUARE)
        first, last = in_column(keys, math.floor(xyz[i, 0] / SQUARE), row, row)
        for j in members[first:last]:
            dx, dy, dz = (
                xyz[i, 0] - pieces[j, CENTRE],
                xyz[i, 1] - pieces[j, CENTRE + 1],
                xyz[i, 2] - pieces[j, CENTRE + 2],
            )
            left = abs(dx * pieces[j, AXES + 3] + dy * pieces[j, AXES + 4] + dz * pieces[j, AXES + 5])
            away = math.sqrt(_outside(pieces, j, dx, dy, dz, left))
            if away < distances[i]:
                distances[i], numbers[i] = away, int(pieces[j, NUMBER])
    return distances, numbers


@kernel
def label(
    xyz: NDArray[np.int32],
    scale: Floats,
    offset: Floats,
    ground_keys: NDArray[np.int64],
    bands: Bands,
    index: Solids,
    classes: NDArray[np.uint8],
    numbers: NDArray[np.uint32],
) -> None:
    """Fill in each point's class and asset number. The nearest body wins, and among those around it the slimmest."""
    pieces, keys, members = index
    last_key, tile, east, north, first, last = -1, -1, 1 << 62, 0, 0, 0
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0] * scale[0] + offset[0], xyz[i, 1] * scale[1] + offset[1], xyz[i, 2] * scale[2] + offset[2]
        classes[i], numbers[i] = UNCLASSIFIED, 0
        column, row = math.floor(x * (1 / CELL)), math.floor(y * (1 / CELL))
        key = tile_key(column >> SIDE_BITS, row >> SIDE_BITS)
        if key != last_key:
            last_key, tile = key, find_key(ground_keys, key)
        column, row = column & (SIDE - 1), row & (SIDE - 1)
        grounded = tile >= 0 and bands[tile, row * SIDE + column, 0] <= z <= bands[tile, row * SIDE + column, 1]
        if grounded:
            classes[i] = GROUND
        if math.floor(x / SQUARE) != east or math.floor(y / SQUARE) != north:
            east, north = math.floor(x / SQUARE), math.floor(y / SQUARE)
            first, last = in_column(keys, east, north, north)
        nearest, slimmest = math.inf, math.inf
        for member in range(first, last):
            j = members[member]
            if z < pieces[j, LOW] or z > pieces[j, HIGH] or (grounded and z < pieces[j, FLOOR]):
                continue
            dx, dy, dz = x - pieces[j, CENTRE], y - pieces[j, CENTRE + 1], z - pieces[j, CENTRE + 2]
            left = abs(dx * pieces[j, AXES + 3] + dy * pieces[j, AXES + 4] + dz * pieces[j, AXES + 5])
            width, depth, margin = pieces[j, HALVES + 1], pieces[j, HALVES + 2], pieces[j, MARGIN]
            if left > width + margin:
                continue
            outside = _outside(pieces, j, dx, dy, dz, left)
            if outside > margin**2:
                continue
            outside = max(outside - (margin / SIGMAS) ** 2, 0.0)  # noise puts half of a face's points outside it
            if outside < nearest or (outside == nearest and width * depth < slimmest):
                nearest, slimmest = outside, width * depth
                classes[i], numbers[i] = int(pieces[j, CLASS]), int(pieces[j, NUMBER])
