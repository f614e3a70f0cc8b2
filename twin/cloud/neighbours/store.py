"""A cloud on disk, in tiles, from which any square of the map can be had as a patch.

Unlike a build's tiles, it keeps each point's number, and its coordinates to 0.01 mm.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twin.cloud.neighbours.tree import Coordinates, Patch, patch_of
from twin.cloud.spill import by_tile
from twin.inputs.texts import FARTHEST
from twin.runtime.compiled import kernel
from twin.runtime.pool import Pool
from twin.runtime.shared_files import mapped
from twin.scans.chunk import Chunk

PER_METRE = 100_000  # steps; scans on a lattice of 1, 0.25 or 0.1 mm lose nothing
TILE = 32.0  # m
TILE_STEPS = int(TILE) * PER_METRE
HIGHEST = 21_000.0  # m up or down that 32 bits hold; a point beyond is an outlier, and is left out
KEY_HALF = 1 << 23  # tiles either side of the origin
BLOCK_POINTS = 1_000_000  # of one cloud in one block: 50 MB as a patch
SMALLEST_BLOCK = 0.5  # m; a smaller one would be all margin
SAMPLE_EVERY = 128  # points, to see where a crowded tile is dense
RECORD = 16  # bytes

Records = NDArray[np.int32]  # (n, 4): x and y within the tile, z, and the point's number
Tile = tuple[int, int]


class Block(NamedTuple):
    """A square of the map. Its patches count from `origin`: its middle, at a height among its points."""

    origin: tuple[float, float, float]
    side: float

    @property
    def tile(self) -> Tile:
        return int(self.origin[0] // TILE), int(self.origin[1] // TILE)


class Store:
    """A cloud's tiles in one file, which copies share. `total` counts the points numbered, `count` those kept."""

    def __init__(self, path: Path, runs: dict[Tile, NDArray[np.int64]], total: int) -> None:
        self._path, self.total = path, total
        self.runs = runs  # (n, 2): the first record and the count of each of a tile's runs
        self.count = sum(map(self.points_in, runs))
        self.heights: dict[Tile, float] = {}  # among each tile's points

    def patch(self, block: Block, margin: float = 0.0) -> Patch:
        """The block's points, and those within `margin` of it. With no margin, each point is in one block alone."""
        return patch_of(*self.points(block, margin))

    def points(self, block: Block, margin: float = 0.0) -> tuple[Coordinates, NDArray[np.uint32]]:
        """The points (3, n) of a block and its margin, in m from its origin, and their numbers."""
        x, y, z = (round(value * PER_METRE) for value in block.origin)
        half = math.ceil((block.side / 2 + margin) * PER_METRE)
        columns, rows = (range((at - half) // TILE_STEPS, (at + half - 1) // TILE_STEPS + 1) for at in (x, y))
        tiles = list(product(columns, rows))
        room = sum(map(self.points_in, tiles)) + 1
        xyz, index, count = np.empty((3, room), np.float32), np.empty(room, np.uint32), 0
        for tile in tiles:
            for records in self.records(tile):
                centre = x - tile[0] * TILE_STEPS, y - tile[1] * TILE_STEPS, z
                count = _select(records, centre, half, xyz, index, count)
        return np.ascontiguousarray(xyz[:, :count]), index[:count]

    def points_in(self, tile: Tile) -> int:
        return int(self.runs[tile][:, 1].sum()) if tile in self.runs else 0

    def records(self, tile: Tile) -> Iterator[Records]:
        """A tile's records, each run in a memory mapping of its own, which is freed with it."""
        for start, count in self.runs[tile].tolist() if tile in self.runs else ():
            yield np.frombuffer(mapped(self._path), np.int32, 4 * count, RECORD * start).reshape(-1, 4)


def tiled_records(
    chunk: Chunk, unwanted: NDArray[np.bool_], number: int, place: int
) -> tuple[Records, NDArray[np.int64]]:
    """Records sorted by tile, numbered from `number` on. The `unwanted` are left out, but keep their numbers.

    Also (tiles, 4): each tile's column, row, first record and count, with the records at `place` in the file.
    """
    loose, keys = _quantised(chunk.xyz, chunk.scale, chunk.offset, unwanted, number)
    records, tiles, counts = by_tile(loose.view(np.complex128)[:, 0], keys)  # a record moves as one value
    column, row = (each - KEY_HALF for each in divmod(tiles, 2 * KEY_HALF))
    runs = np.column_stack([column, row, place + counts.cumsum() - counts, counts])
    return records.view(np.int32).reshape(-1, 4), runs


def store_of(path: Path, runs: NDArray[np.int64], total: int, pool: Pool) -> Store:
    """The store in `path`, from the runs that `tiled_records` gave, in the files' order."""
    runs = runs[np.lexsort((runs[:, 1], runs[:, 0]))]
    tiles = np.split(runs, np.flatnonzero(np.diff(runs[:, :2], axis=0).any(axis=1)) + 1) if len(runs) else []
    store = Store(path, {(int(each[0, 0]), int(each[0, 1])): each[:, 2:].copy() for each in tiles}, total)
    store.heights = dict(zip(store.runs, pool.map(partial(_height, store), store.runs), strict=True))
    return store


def _height(store: Store, tile: Tile) -> float:
    return float(np.median(sample(store, tile)[:, 2]).round())


def blocks(cores: Store, *others: Store) -> list[Block]:
    """Blocks that cover the core points: tiles, split as a quadtree to about BLOCK_POINTS of any cloud at most."""
    found = []
    for tile in sorted(cores.runs):
        middle = (tile[0] + 0.5) * TILE, (tile[1] + 0.5) * TILE, cores.heights[tile]
        crowded = [sample(each, tile) for each in (cores, *others) if each.points_in(tile) > BLOCK_POINTS]
        found += _quartered(Block(middle, TILE), crowded)
    return found


def sample(store: Store, tile: Tile) -> NDArray[np.float64]:
    """Every SAMPLE_EVERY-th point (n, 3) of a tile, in map coordinates."""
    corner = tile[0] * TILE, tile[1] * TILE, 0.0
    return np.vstack([records[::SAMPLE_EVERY, :3] / PER_METRE + corner for records in store.records(tile)])


def _quartered(block: Block, samples: list[NDArray[np.float64]]) -> list[Block]:
    (x, y, z), side = block
    samples = [each[(np.abs(each[:, :2] - (x, y)) <= side / 2).all(axis=1)] for each in samples]
    if side <= SMALLEST_BLOCK or all(len(each) * SAMPLE_EVERY <= BLOCK_POINTS for each in samples):
        return [block]
    quarters = (Block((x + i * side / 4, y + j * side / 4, z), side / 2) for i, j in product((-1, 1), repeat=2))
    return [part for quarter in quarters for part in _quartered(quarter, samples)]


@kernel
def _quantised(xyz: NDArray, scale: NDArray, offset: NDArray, unwanted: NDArray, first: int) -> tuple[Records, NDArray]:
    """The records of the points that are wanted and in range, and the key of each one's tile."""
    out, keys, kept = np.empty((len(xyz), 4), np.int32), np.empty(len(xyz), np.int64), 0
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0] * scale[0] + offset[0], xyz[i, 1] * scale[1] + offset[1], xyz[i, 2] * scale[2] + offset[2]
        if unwanted[i] or not (abs(x) < FARTHEST and abs(y) < FARTHEST and abs(z) < HIGHEST):
            continue
        east = np.uint64(math.floor(x * PER_METRE + 0.5) + KEY_HALF * TILE_STEPS)
        north = np.uint64(math.floor(y * PER_METRE + 0.5) + KEY_HALF * TILE_STEPS)
        keys[kept] = np.int64(east // np.uint64(TILE_STEPS)) * 2 * KEY_HALF + np.int64(north // np.uint64(TILE_STEPS))
        out[kept, 0], out[kept, 1] = east % np.uint64(TILE_STEPS), north % np.uint64(TILE_STEPS)
        out[kept, 2], out[kept, 3] = math.floor(z * PER_METRE + 0.5), first + i
        kept += 1
    return out[:kept], keys[:kept]


@kernel
def _select(records: Records, centre: tuple, half: int, xyz: Coordinates, index: NDArray, count: int) -> int:
    for i in range(len(records)):
        x, y = records[i, 0] - centre[0], records[i, 1] - centre[1]
        if (-half <= x) & (x < half) & (-half <= y) & (y < half):
            xyz[0, count], xyz[1, count] = x * (1 / PER_METRE), y * (1 / PER_METRE)
            xyz[2, count], index[count] = (records[i, 2] - centre[2]) * (1 / PER_METRE), records[i, 3]
            count += 1
    return count
