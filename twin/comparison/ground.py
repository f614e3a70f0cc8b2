"""The DEM of difference (DoD), block by block: its value at the core points, and the volumes of regions."""

import math
from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from twin.cloud.neighbours.store import TILE, Block
from twin.cloud.neighbours.tree import Coordinates
from twin.cloud.terrain import LEDGE, REACH, terrain_model
from twin.comparison.clouds import ComparedCloud
from twin.comparison.regions import Cells, Region, dilated_labels
from twin.comparison.settings import Settings
from twin.comparison.states import CHANGED, Distances
from twin.comparison.volumes import difference
from twin.runtime.pool import Pool

ON_GROUND = 0.5  # the share of a region's cells that must lie on the terrain for its volume to be taken from there
LEAST_CHANGED = 0.5  # the least share of its area that the terrain must have changed in, too: a wall's is none

Pair = tuple[ComparedCloud, ComparedCloud]


class Ground(NamedTuple):
    """One block's DoD, with a rim, on a grid that runs through the map's origin."""

    start: NDArray[np.int64]  # its first column and row in that grid
    mine: tuple[slice, slice]  # the cells whose middles lie in the block
    height: NDArray[np.float32]  # of the first cloud, from the block's origin
    change: Distances


def ground_of(first: ComparedCloud, second: ComparedCloud, block: Block, settings: Settings) -> Ground:
    """The difference of the two clouds' terrain models in a block."""
    cell, middle = settings.cell, np.array(block.origin[:2])
    rim = math.ceil(REACH / cell) + 1
    low, high = (np.ceil((middle + side * block.side / 2) / cell - 0.5).astype(np.int64) for side in (-1, 1))
    corner, (columns, rows) = (low - rim) * cell - middle, high - low
    before, after = (
        terrain_model(cloud.points(block, (rim + 1) * cell)[0], corner, (rows + 2 * rim, columns + 2 * rim), cell)
        for cloud in (first, second)
    )
    mine = slice(rim, rim + rows), slice(rim, rim + columns)
    return Ground(low - rim, mine, before.height, difference(before, after, settings.registration_error))


def at_points(ground: Ground, cores: Coordinates, block: Block, cell: float) -> Distances:
    """The change of the cell under each of `cores` (3, n). A point well above the terrain is unknown."""
    column, row = np.floor((cores[:2].T + np.array(block.origin[:2])) / cell).astype(int).T - ground.start[:, None]
    off = ~(cores[2] - ground.height[row, column] < LEDGE + cell)
    return Distances(*(np.where(off, np.float32(np.nan), grid[row, column]) for grid in ground.change))


def grid_cells(ground: Ground, block: Block, cell: float) -> Cells:
    """The block's changed cells, in map coordinates."""
    distance, lod = (grid[ground.mine] for grid in ground.change)
    changed = Distances(distance, lod).state() == CHANGED
    index = np.argwhere(changed)[:, ::-1] + ground.start + ground.mine[0].start
    position = np.c_[(index + 0.5) * cell, ground.height[ground.mine][changed] + np.float64(block.origin[2])]
    return Cells(np.c_[index, 0 * index[:, 0]], position, distance[changed].astype(float), lod[changed].astype(float))


def with_ground_volumes(
    regions: list[Region], cells: Cells, clouds: Pair, blocks: list[Block], settings: Settings, pool: Pool
) -> list[Region]:
    """The regions, with the area and volume of those on the ground taken from the DoD.

    Distances along normals do not add up to a volume: from a heap that was taken away they all lean inwards.
    """
    if not regions:
        return regions
    members = np.concatenate([region.members for region in regions])
    labels = np.repeat(np.arange(1, len(regions) + 1), [len(region.members) for region in regions])
    signs = np.sign([0, *(region.distance for region in regions)])
    tiles, by_tile = np.floor(cells.position[members, :2] / TILE).astype(np.int64), defaultdict(list)
    order = np.lexsort(tiles.T)
    for part in np.split(order, np.flatnonzero(np.diff(tiles[order], axis=0).any(axis=1)) + 1):
        for i, j in np.ndindex(3, 3):
            by_tile[tiles[part[0], 0] + i - 1, tiles[part[0], 1] + j - 1].append(part)
    items = []
    for block in blocks:
        near = np.concatenate(by_tile.get(block.tile, [order[:0]]))
        away = np.abs(cells.position[members[near], :2] - block.origin[:2]).max(axis=1)
        if len(near := near[away < block.side / 2 + REACH]):
            items.append((block, cells.position[members[near]], labels[near]))
    totals = np.zeros((3, len(signs)))
    for which, tallied in pool.checkpointed_map("volumes", partial(_tally, clouds, settings, signs), items):
        totals[:, which] += tallied
    on_ground, changed, sums = totals[:, 1:]
    square = settings.cell**2
    return [
        replace(region, area=changed[i] * square, volume=abs(sums[i]) * square)
        if on_ground[i] >= ON_GROUND * len(region.members)
        and changed[i] * square >= LEAST_CHANGED * min(region.area, len(region.members) * square)
        else region
        for i, region in enumerate(regions)
    ]


def _tally(
    clouds: Pair, settings: Settings, signs: NDArray, item: tuple[Block, NDArray, NDArray]
) -> tuple[NDArray, NDArray]:
    """The labels in a block, and (3, labels): their cells on the ground, their changed cells, their summed change."""
    block, position, labels = item
    block = _cropped(block, position, settings.cell)
    ground = ground_of(*clouds, block, settings)
    column, row = (np.floor(position[:, :2] / settings.cell).astype(int) - ground.start).T
    over = position[:, 2] - block.origin[2] - ground.height[row, column]
    on_ground = np.fmin(np.abs(over), np.abs(over - ground.change.distance[row, column])) < settings.cell
    grid, inside = np.zeros(ground.height.shape, np.int64), np.zeros(ground.height.shape, bool)
    grid[row[on_ground], column[on_ground]], inside[ground.mine] = labels[on_ground], True
    grid = _grown(grid, ground.change, signs)
    depths = _filled(ground.change.distance)[inside]
    counts = (labels[on_ground & inside[row, column]], grid[inside & (ground.change.state() == CHANGED)])
    whole = dilated_labels(grid, Distances(ground.change.distance, _filled(ground.change.lod)))[inside]
    sums = np.bincount(whole, np.nan_to_num(depths), len(signs))
    tallied = np.array([*(np.bincount(each, minlength=len(signs)) for each in counts), sums])
    which = np.flatnonzero(tallied.any(axis=0))
    return which, tallied[:, which]


def _cropped(block: Block, position: NDArray[np.float64], cell: float) -> Block:
    """The least square within the block that holds its part of these places and their surroundings."""
    west, south = corner = np.array(block.origin[:2]) - block.side / 2
    low = np.maximum(np.floor(position[:, :2].min(axis=0) - corner - REACH - cell), 0)
    side = min(float(np.ceil(position[:, :2].max(axis=0) - corner + REACH + cell - low).max()), block.side)
    x, y = np.minimum(low, block.side - side) + side / 2
    return Block((west + x, south + y, block.origin[2]), side)


def _grown(labels: NDArray[np.int64], change: Distances, signs: NDArray[np.float64]) -> NDArray[np.int64]:
    """Region growing into cells that clearly changed the same way: a heap's top may be beyond the method's reach."""
    clear = np.abs(change.distance) > 2 * change.lod
    while True:
        beside = ndimage.maximum_filter(labels, 3, mode="constant")
        if not (new := clear & (labels == 0) & (signs[beside] * change.distance > 0)).any():
            return labels
        labels = np.where(new, beside, labels)


def _filled(grid: NDArray[np.float32]) -> NDArray[np.float32]:
    """The grid with its small holes filled: an unknown cell among mostly known ones takes their mean."""
    around, unknown = np.ones((3, 3)), np.isnan(grid)
    known, total = (ndimage.correlate(each, around, mode="constant") for each in (1.0 - unknown, np.nan_to_num(grid)))
    return np.where(unknown & (known > around.size // 2), total / np.maximum(known, 1), grid)
