"""Fills an occupancy grid from a survey's points."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from twin.change.occupancy import (
    BELOW,
    BLOCK,
    GRIDS,
    HEIGHT_STEP,
    LAYER,
    LAYERS,
    RELIEF_STEP,
    SIDE,
    Keys,
    OccupancyGrid,
    corner_of,
    key_of,
)
from twin.cloud import terrain
from twin.cloud.ground import lowest
from twin.cloud.packed import CELL, PackedPoints, box
from twin.cloud.tiles import Tiles
from twin.detect.site import Site
from twin.runtime.compiled import kernel

REACH = 10.0  # m from a track that are kept: masts, signals and whatever could grow into a train's way
BED_REACH = 3.5  # m from a track to the foot of its ballast
BED = -1.25, 0.75  # m over the rails between which the bed lies; lower down may be the underside of a bridge
DENSITY, BED_DENSITY = 250.0, 50.0  # points/m²; the first keeps a wire over dense ground, the second fits a plane
BATCH = 128  # blocks
PITCH = SIDE + int(np.ceil(terrain.REACH / CELL))  # columns; blocks are fitted in a row, too far apart to meet


def gather_occupancy(site: Site, more: Sequence[Floats] = ()) -> OccupancyGrid:
    """The grid along a survey's tracks, and along `more` lines (n, 3) in its frame, where it should have had some."""
    keys, rails, distances = _blocks([*(track.centreline for track in site.tracks), *more])
    floors = np.floor((rails - BELOW) / LAYER).astype(np.int64)
    occupancy, corners = OccupancyGrid.blank(keys, floors), np.c_[corner_of(keys), floors * LAYER]
    middles = np.where(distances < BED_REACH + BLOCK / 2, rails + np.mean(BED) - floors * LAYER, 0.0)
    batches = [slice(first, first + BATCH) for first in range(0, len(keys), BATCH)]
    filled = site.pool.map(
        partial(_fill, site.tiles), *([each[some] for some in batches] for each in (corners, middles))
    )
    for some, grids in zip(batches, filled, strict=True):
        for name in GRIDS:
            getattr(occupancy, name)[some] = getattr(grids, name)
    return occupancy


def _fill(tiles: Tiles, corners: Floats, middles: Floats) -> OccupancyGrid:
    """The grids of the blocks with these corners (n, 3). `middles` are their beds' heights over those, or 0."""
    some = OccupancyGrid.blank(*np.zeros((2, len(corners)), np.int64))
    counts = np.zeros(some.crowd.shape, np.int32)
    cloud, half, beds = tiles.cloud(), BLOCK / 2, [np.empty((3, 0), np.float32)]
    _occupy(cloud, corners, some.occupied, counts)
    some.crowd[:] = np.frexp(counts)[1]
    bedded = np.flatnonzero(middles)
    for place, i in enumerate(bedded):
        x, y, z = corners[i] + (half, half, middles[i])
        points = box(cloud, (x, y, z), 0.0, (half - 1e-3, half - 1e-3, (BED[1] - BED[0]) / 2), BED_DENSITY)
        beds.append(points + np.array([[half + place * PITCH * CELL], [half], [middles[i]]]))
    points, shape = np.hstack(beds, dtype=np.float32), (SIDE, PITCH * len(bedded))
    fitted = terrain.terrain_model(points, (0.0, 0.0), shape, CELL)
    tops = -lowest(points[[1, 0, 2]] * np.array([[1], [1], [-1]], np.float32), (0.0, 0.0), (CELL, CELL), shape)
    height, error, relief = (
        np.nan_to_num(grid).reshape(SIDE, len(bedded), PITCH)[:, :, :SIDE].swapaxes(0, 1) / HEIGHT_STEP
        for grid in (*fitted, tops - fitted.height)
    )
    some.relief[bedded] = np.ceil(relief * HEIGHT_STEP / RELIEF_STEP).clip(0, np.iinfo(np.uint8).max)
    some.height[bedded] = np.where(error < np.iinfo(np.uint8).max, height.round().clip(0), 0)
    some.error[bedded] = np.ceil(error).clip(0, np.iinfo(np.uint8).max)
    return some


def _blocks(lines: list[Floats]) -> tuple[Keys, Floats, Floats]:
    """The blocks within reach, with the height of the nearest rails and their distance from the block's middle."""
    points = np.vstack([np.empty((0, 3)), *(line[np.r_[: len(line) : 4, -1]] for line in lines)])
    batches = (_around(points[first : first + BATCH * SIDE]) for first in range(0, len(points) + 1, BATCH * SIDE))
    return _nearest(*map(np.concatenate, zip(*batches, strict=True)))


def _around(points: Floats) -> tuple[Keys, Floats, Floats]:
    """As `_blocks`, for some points of the lines."""
    steps = np.arange(-np.ceil(REACH / BLOCK), np.ceil(REACH / BLOCK) + 1)
    own_block = np.floor(points[:, :2] / BLOCK)
    keys = key_of(own_block[:, 0, None, None] + steps[:, None], own_block[:, 1, None, None] + steps).ravel()
    points = points.repeat(len(steps) ** 2, axis=0)
    distances = np.hypot(*(corner_of(keys) + BLOCK / 2 - points[:, :2]).T)
    near = distances < REACH + BLOCK / 4
    return _nearest(keys[near], points[near, 2], distances[near])


def _nearest(keys: Keys, heights: Floats, distances: Floats) -> tuple[Keys, Floats, Floats]:
    """Each key once, with the least of its distances."""
    order = np.argsort(distances, kind="stable")
    keys, first = np.unique(keys[order], return_index=True)
    return keys, heights[order[first]], distances[order[first]]


@kernel
def _occupy(cloud: PackedPoints, corners: Floats, occupied: NDArray, counts: NDArray) -> None:
    """Set the bit of each voxel that holds a point, and count each column's points."""
    half, tall = BLOCK / 2, LAYERS * LAYER / 2
    for i in range(len(corners)):
        centre = corners[i, 0] + half, corners[i, 1] + half, corners[i, 2] + tall
        found = box(cloud, centre, 0.0, (half - 1e-4, half - 1e-4, tall - 1e-4), DENSITY)
        for j in range(found.shape[1]):
            column, row = int((found[0, j] + half) * (1 / CELL)), int((found[1, j] + half) * (1 / CELL))
            occupied[i, row, column] |= 1 << int((found[2, j] + tall) * (1 / LAYER))
            counts[i, row, column] += 1
