"""A cloud on disk, in tiles, from which any square of the map can be had as a patch.

Unlike a build's tiles, it keeps each point's number, and its place to 0.01 mm.
"""

import math
import mmap
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twin.compiled import kernel
from twin.neighbours.tree import Coordinates, Patch, patch_of
from twin.scans.chunk import Chunk
from twin.scans.spill import FARTHEST

PER_METRE = 100_000  # steps; scans on a lattice of 1, 0.25 or 0.1 mm lose nothing
TILE = 32.0  # m
TILE_STEPS = int(TILE) * PER_METRE
HIGHEST = 21_000.0  # m up or down that 32 bits hold; a point beyond is a stray, and is left out
KEY_HALF = 1 << 23  # tiles either side of the origin
BLOCK_POINTS = 1_000_000  # of one cloud in one block: 50 MB as a patch
SMALLEST_BLOCK = 0.5  # m; a smaller one would be all margin
SAMPLE_EVERY = 128  # points, to see where a crowded tile is dense

Records = NDArray[np.int32]  # (n, 4): x and y within the tile, z, and the point's number
Tile = tuple[int, int]


class Numbered(NamedTuple):
    """A run of points, of which `unwanted` are passed over but keep their numbers."""

    chunk: Chunk
    unwanted: NDArray[np.bool_]


class Block(NamedTuple):
    """A square of the map. Its patches count from `origin`: its middle, at a height among its points."""

    origin: tuple[float, float, float]
    side: float

    @property
    def tile(self) -> Tile:
        return int(self.origin[0] // TILE), int(self.origin[1] // TILE)


class Store:
    """`total` counts the numbers given out, and `count` the points that are kept."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.runs: dict[Tile, list[tuple[int, int]]] = defaultdict(list)
        self.total = self.count = 0

    def add(self, run: Numbered) -> None:
        xyz, scale, offset = run.chunk
        loose, keys = np.empty((len(xyz), 4), np.int32), np.empty((len(xyz), 2), np.int64)
        keys = keys[: _quantise(xyz, scale, offset, run.unwanted, self.total, loose, keys)]
        self.total += len(xyz)
        if not len(keys):
            return
        tiles, groups = np.unique(keys[:, 0], return_inverse=True)
        counts = np.bincount(groups, np.diff(keys[:, 1], prepend=0)).astype(np.int64)
        starts, records = np.cumsum(counts) - counts, np.empty((keys[-1, 1], 4), np.int32)
        for key, start, count in zip(tiles.tolist(), starts.tolist(), counts.tolist(), strict=True):
            column, row = divmod(key, 2 * KEY_HALF)
            self.runs[column - KEY_HALF, row - KEY_HALF].append((self.count + start, count))
        _gather(loose, keys, groups, starts, records)
        self._file.write(records.data)
        self._file.flush()
        self.count += len(records)

    def patch(self, block: Block, margin: float = 0.0) -> Patch:
        """The block's points, and those within `margin` of it. With no margin, each point is in one block alone."""
        return patch_of(*self.points(block, margin))

    def points(self, block: Block, margin: float = 0.0) -> tuple[Coordinates, NDArray[np.uint32]]:
        """The same points (3, n) and their numbers, with no tree."""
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
        return sum(count for _, count in self.runs.get(tile, ()))

    def records(self, tile: Tile) -> Iterator[Records]:
        """Each run in a mapping of its own, which leaves memory with it."""
        for start, count in self.runs.get(tile, ()):
            data = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
            yield np.frombuffer(data, np.int32, 4 * count, 16 * start).reshape(-1, 4)


@contextmanager
def stored(runs: Iterable[Numbered], folder: Path, pool: Executor) -> Iterator[Store]:
    """Number up to 2³² points in the order given, and tile them in `folder`, at 16 bytes each."""
    with tempfile.TemporaryFile(dir=folder) as file:
        store = Store(file)
        adding = pool.submit(file.flush)
        try:
            for run in runs:  # the next is decoded while this one is added
                adding.result()
                adding = pool.submit(store.add, run)
        finally:
            adding.result()
        yield store


def blocks(cores: Store, *others: Store) -> list[Block]:
    """Squares that cover the core points: tiles, quartered until none of the clouds crowds them."""
    found = []
    for tile in sorted(cores.runs):
        height = float(np.median(sample(cores, tile)[:, 2]).round())
        middle = (tile[0] + 0.5) * TILE, (tile[1] + 0.5) * TILE, height
        crowded = [sample(each, tile) for each in (cores, *others) if each.points_in(tile) > BLOCK_POINTS]
        found += _quartered(Block(middle, TILE), crowded)
    return found


def sample(store: Store, tile: Tile) -> NDArray[np.float64]:
    """Some of a tile's points (n, 3), on the map."""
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
def _quantise(
    xyz: NDArray, scale: NDArray, offset: NDArray, unwanted: NDArray, first: int, out: Records, keys: NDArray
) -> int:
    """Fill `out`. Each stretch of it that lies in one tile gets a row of `keys`: the tile, and where it ends."""
    kept, stretches, last = 0, 0, -1
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0] * scale[0] + offset[0], xyz[i, 1] * scale[1] + offset[1], xyz[i, 2] * scale[2] + offset[2]
        if unwanted[i] or not (abs(x) < FARTHEST and abs(y) < FARTHEST and abs(z) < HIGHEST):
            continue
        east = np.uint64(math.floor(x * PER_METRE + 0.5) + KEY_HALF * TILE_STEPS)
        north = np.uint64(math.floor(y * PER_METRE + 0.5) + KEY_HALF * TILE_STEPS)
        key = np.int64(east // np.uint64(TILE_STEPS)) * 2 * KEY_HALF + np.int64(north // np.uint64(TILE_STEPS))
        out[kept, 0], out[kept, 1] = east % np.uint64(TILE_STEPS), north % np.uint64(TILE_STEPS)
        out[kept, 2], out[kept, 3] = math.floor(z * PER_METRE + 0.5), first + i
        kept += 1
        stretches += int(key != last)
        keys[stretches - 1, 0], keys[stretches - 1, 1], last = key, kept, int(key)
    return stretches


@kernel
def _gather(loose: Records, keys: NDArray, groups: NDArray, places: NDArray, out: Records) -> None:
    start = 0
    for stretch in range(len(keys)):
        place = places[groups[stretch]]
        for i in range(start, keys[stretch, 1]):
            for field in range(4):
                out[place, field] = loose[i, field]
            place += 1
        places[groups[stretch]], start = place, keys[stretch, 1]


@kernel
def _select(
    records: Records, centre: tuple[int, int, int], half: int, xyz: Coordinates, index: NDArray, count: int
) -> int:
    for i in range(len(records)):
        x, y = records[i, 0] - centre[0], records[i, 1] - centre[1]
        if (-half <= x) & (x < half) & (-half <= y) & (y < half):
            xyz[0, count], xyz[1, count] = x * (1 / PER_METRE), y * (1 / PER_METRE)
            xyz[2, count], index[count] = (records[i, 2] - centre[2]) * (1 / PER_METRE), records[i, 3]
            count += 1
    return count
