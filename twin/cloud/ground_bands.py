"""The ground of a whole survey: for each cell of each tile, the heights between which a point lies on it."""

import math
from concurrent.futures import Executor
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twin.cloud.ground import EMPTY, GRID, heights
from twin.cloud.packed import CELL, SIDE, TILE, box, tile_corner
from twin.cloud.spill import HIGHEST
from twin.cloud.tiles import Tiles
from twin.geometry.regions import components
from twin.runtime.compiled import kernel
from twin.runtime.shared_files import RangeWriter, mapped, reserve

RIM = 16  # cells seen around a tile, so that a roof which crosses its edge has the ground beside it
WIDE = SIDE + 2 * RIM
HALF = WIDE * CELL / 2
DENSITY = 50.0  # points/m²: a dozen to a cell place its ground
COARSE = 16  # cells; the ground at this scale passes under anything less than 16 m wide, such as a wagon or a house
THICKNESS = 0.12  # m either side of the surface: ballast, sleepers and short grass, but no rail head
SEED_HEIGHT = 0.3  # m over the coarse ground within which a cell is ground for certain
STEP = 0.45  # m between neighbouring cells that the ground still follows: a bank of 1:1.2, but no wall or wagon
REACH = 2  # cells; a thin scan leaves empty ones between neighbours

Bands = NDArray[np.float32]


class GroundBands(NamedTuple):
    """The ground's height range in each cell, kept in a file so that memory does not grow with the survey."""

    keys: NDArray[np.int64]  # of the tiles
    path: Path

    def bands(self) -> Bands:
        """A new mapping of (tiles, cells, 2): the lowest and the highest ground. In a cell with none, low > high."""
        values = np.frombuffer(mapped(self.path), np.float32, len(self.keys) * SIDE * SIDE * 2)
        return values.reshape(-1, SIDE * SIDE, 2)


def ground_bands(tiles: Tiles, path: Path, pool: Executor) -> GroundBands:
    """Find the ground in every tile, and write its bands to `path`. A cell's two heights fill one word."""

    def fill(tile: int) -> None:
        RangeWriter(path, tile * SIDE * SIDE).add(_tile_bands(tiles, tile))

    reserve(path, len(tiles.keys) * SIDE * SIDE)
    list(pool.map(fill, range(len(tiles.keys))))
    return GroundBands(tiles.keys, path)


def _tile_bands(tiles: Tiles, tile: int) -> Bands:
    west, south = tile_corner(tiles.origin, tiles.keys[tile])
    points = box(tiles.cloud(), (west + TILE / 2, south + TILE / 2, 0.0), 0.0, (HALF, HALF, HIGHEST), DENSITY)
    # `heights` has a grid of its own size. Shrinking the plan makes it work at ours.
    points[:2] *= GRID / CELL
    bands = _surface(points, heights(points, HALF * GRID / CELL))
    filled = np.flatnonzero(bands[:, 0] < EMPTY)
    plan = (np.array([filled % WIDE, filled // WIDE]) + 0.5 - WIDE / 2) * GRID / COARSE
    cells = np.vstack([plan, bands[filled, 0]]).astype(np.float32, order="C")
    seeds = filled[np.abs(heights(cells, WIDE / 2 * GRID / COARSE)) < SEED_HEIGHT]
    bands[~_connected(bands, seeds)] = EMPTY, -EMPTY
    grid = bands.reshape(WIDE, WIDE, 2)
    levels = np.where(grid[..., 0] < EMPTY, (grid[..., 0] + grid[..., 1]) / 2, EMPTY)
    inner = grid[RIM:-RIM, RIM:-RIM]
    limit = inner[..., 1] + STEP
    # The surface follows each cell's low points. On a slope, the ground rises from there to its neighbours'.
    for row, column in product(range(RIM - 1, RIM + 2), repeat=2):
        beside = levels[row : row + SIDE, column : column + SIDE]
        sloping = (beside > inner[..., 1]) & (beside < limit)
        inner[sloping, 1] = beside[sloping]
    return inner + np.array([-THICKNESS, THICKNESS], np.float32)


@kernel
def _surface(points: NDArray[np.float32], above: NDArray[np.float32]) -> Bands:
    """(cells, 2): the least and greatest height of the surface under each cell's points, which lie `above` it."""
    bands = np.full((WIDE * WIDE, 2), EMPTY)
    for cell in range(WIDE * WIDE):
        bands[cell, 1] = -EMPTY
    for i in range(points.shape[1]):
        column = max(min(math.floor(points[0, i] / GRID) + WIDE // 2, WIDE - 1), 0)
        cell = max(min(math.floor(points[1, i] / GRID) + WIDE // 2, WIDE - 1), 0) * WIDE + column
        bands[cell, 0] = min(bands[cell, 0], points[2, i] - above[i])
        bands[cell, 1] = max(bands[cell, 1], points[2, i] - above[i])
    return bands


def _connected(bands: Bands, seeds: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Region growing: the cells that steps under STEP link to the seeds. Roofs, crowns and wires have no way up."""
    levels = np.where(bands[:, 0] < EMPTY, bands.mean(1), np.nan).reshape(WIDE, WIDE)
    around, pairs = np.pad(levels, REACH, constant_values=np.nan), []
    for row, column in product(range(REACH + 1), range(-REACH, REACH + 1)):
        beside = around[REACH + row :, REACH + column :][:WIDE, :WIDE]
        pairs.append(np.flatnonzero(abs(beside - levels) < STEP)[:, None] + [0, row * WIDE + column])
    labels = components(WIDE * WIDE, np.vstack(pairs))
    return np.isin(labels, labels[seeds])
