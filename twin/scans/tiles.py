"""Sorts a survey's points into tiles on disk, so that memory follows neither its length nor its order."""

import math
import mmap
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from twin.compiled import kernel
from twin.scans.chunk import Chunk
from twin.scans.cloud import SHARES, SIDE, TILE_BITS, UNIT, Cloud, cell_of, pack, share_of, tile_key

FARTHEST = 1e8  # m from the origin; map grids with a zone prefix reach 6e7, and anything farther is a stray
HIGHEST = 1e6  # m up or down, likewise
FEWEST_POINTS = 16  # a tile of 1000 m² with fewer holds strays alone, and its index would dwarf them
INDEX_LENGTH = SIDE * SIDE + 1


class Tiles:
    """The tiled points, in a temporary file: every tile's cell index, then every tile's points."""

    def __init__(self, file: IO[bytes], keys: NDArray[np.int64], counts: NDArray[np.int64]) -> None:
        self.keys = keys
        self._file = file
        self._starts = np.cumsum(counts) - counts
        self._points_at = 8 * math.ceil(len(keys) * INDEX_LENGTH / 2)
        self._lock = threading.Lock()

    def cloud(self) -> Cloud:
        """A new mapping of the points. What it touches leaves memory with it, so take one per stretch of work."""
        data = _mapped(self._file)
        cells = np.frombuffer(data, np.uint32, len(self.keys) * INDEX_LENGTH).reshape(-1, INDEX_LENGTH)
        return Cloud(self.keys, self._starts, cells, np.frombuffer(data, np.int64, offset=self._points_at))

    def put(self, tile: int, cells: NDArray[np.uint32], points: NDArray[np.int64]) -> None:
        with self._lock:
            for at, array in ((tile * cells.nbytes, cells), (self._points_at + 8 * self._starts[tile], points)):
                self._file.seek(at)
                self._file.write(array.data)
            self._file.flush()


@contextmanager
def tiled(chunks: Iterable[Chunk], folder: Path, pool: Executor) -> Iterator[Tiles]:
    """Tile the points in `folder`, which needs 16 bytes a point for a moment, then 8. Nothing is left behind."""
    with tempfile.TemporaryFile(dir=folder) as file:
        with tempfile.TemporaryFile(dir=folder) as spill:
            runs = _spill(chunks, spill, pool)
            counts = {key: sum(count for _, count in parts) for key, parts in runs.items()}
            keys = sorted(key for key, count in counts.items() if count >= FEWEST_POINTS)
            tiles = Tiles(file, np.array(keys, np.int64), np.array([counts[key] for key in keys], np.int64))

            def order(tile: int) -> None:
                tiles.put(tile, *_order(np.frombuffer(_mapped(spill), np.int64), np.array(runs[keys[tile]])))

            list(pool.map(order, range(len(keys))))
        yield tiles


def _mapped(file: IO[bytes]) -> mmap.mmap:
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _spill(chunks: Iterable[Chunk], spill: IO[bytes], pool: Executor) -> dict[int, list[tuple[int, int]]]:
    """Write each chunk grouped by tile, while the next is decoded. Returns each tile's runs as (start, count)."""
    runs: dict[int, list[tuple[int, int]]] = defaultdict(list)

    def write(chunk: Chunk) -> None:
        points, keys, counts = _group(chunk.xyz, chunk.scale, chunk.offset)
        starts = spill.tell() // 8 + np.cumsum(counts) - counts
        spill.write(points.data)
        for key, start, count in zip(keys.tolist(), starts.tolist(), counts.tolist(), strict=True):
            runs[key].append((start, count))

    writing = pool.submit(spill.flush)
    try:
        for chunk in chunks:
            writing.result()
            writing = pool.submit(write, chunk)
    finally:
        writing.result()
    spill.flush()
    return runs


@kernel
def _group(xyz: NDArray, scale: NDArray, offset: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Packed points grouped by tile, with each group's key and count."""
    packed, groups = np.empty(len(xyz), np.int64), np.empty(len(xyz), np.int32)
    table = np.zeros(2 * len(xyz) + 1, np.int32)  # a hash table from key to group, counted from 1
    keys, counts = np.empty(len(xyz), np.int64), np.empty(len(xyz), np.int64)
    kept, used, last_key, group = 0, 0, -1, 0
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0] * scale[0] + offset[0], xyz[i, 1] * scale[1] + offset[1], xyz[i, 2] * scale[2] + offset[2]
        if not (abs(x) < FARTHEST and abs(y) < FARTHEST and abs(z) < HIGHEST):
            continue
        column, row = math.floor(x * (1 / UNIT) + 0.5), math.floor(y * (1 / UNIT) + 0.5)
        key = tile_key(column >> TILE_BITS, row >> TILE_BITS)
        if key != last_key:
            slot = key * 7919 % len(table)
            while table[slot] and keys[table[slot] - 1] != key:
                slot = (slot + 1) % len(table)
            if not table[slot]:
                keys[used], counts[used] = key, 0
                used += 1
                table[slot] = used
            last_key, group = key, table[slot] - 1
        packed[kept], groups[kept] = pack(column, row, math.floor(z * (1 / UNIT) + 0.5)), group
        counts[group] += 1
        kept += 1
    points, places = np.empty(kept, np.int64), np.zeros(used + 1, np.int64)
    for group in range(used):
        places[group + 1] = places[group] + counts[group]
    for i in range(kept):
        points[places[groups[i]]] = packed[i]
        places[groups[i]] += 1
    return points, keys[:used], counts[:used]


@kernel
def _order(spilled: NDArray[np.int64], runs: NDArray[np.int64]) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """One tile's cell index and its points, by a counting sort on cell and share."""
    places = np.zeros(SIDE * SIDE * SHARES + 1, np.uint32)
    for run in range(len(runs)):
        for point in spilled[runs[run, 0] : runs[run, 0] + runs[run, 1]]:
            places[cell_of(point) * SHARES + share_of(point) + 1] += 1
    for i in range(1, len(places)):
        places[i] += places[i - 1]
    cells, points = places[::SHARES].copy(), np.empty(places[-1], np.int64)
    for run in range(len(runs)):
        for point in spilled[runs[run, 0] : runs[run, 0] + runs[run, 1]]:
            slot = cell_of(point) * SHARES + share_of(point)
            points[places[slot]] = point
            places[slot] += 1
    return cells, points
