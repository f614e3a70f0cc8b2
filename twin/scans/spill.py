"""The first of tiling's two passes: points packed and written as they are read, grouped by tile of the map."""

import math
import mmap
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twin.compiled import kernel
from twin.scans.chunk import Chunk
from twin.scans.cloud import TILE_BITS, UNIT, WITHIN, pack, tile_key

FARTHEST = 1e8  # m from the origin; map grids with a zone prefix reach 6e7, and anything farther is a stray
HIGHEST = 1e6  # m up or down, likewise
PAGE = 512  # words of 8 bytes. Machines that share a file must write to different pages of it
KEY, START, COUNT, WEST, SOUTH, LOW, COLUMNS = range(7)


class Written(NamedTuple):
    """A stretch of a file of 8-byte words, and their sum, which tells if a power cut has lost any."""

    start: int
    length: int
    total: int

    def is_in(self, words: NDArray[np.int64]) -> bool:
        found = words[self.start : self.start + self.length]
        return len(found) == self.length and int(found.sum()) == self.total


class Spilled(NamedTuple):
    runs: NDArray[np.int64]  # a row for each run of points in one tile. WEST, SOUTH and LOW are its least x, y and z
    written: list[Written]
    given: int  # points, with those that are astray


def spill(chunks: Iterable[Chunk], path: Path, start: int) -> Spilled:
    """Into a file that exists, from its word `start` on."""
    runs, written, given = [np.empty((0, COLUMNS), np.int64)], [], 0
    for chunk in chunks:
        points, keys, counts = _group(chunk.xyz, chunk.scale, chunk.offset)
        firsts = np.cumsum(counts) - counts
        runs.append(np.column_stack([keys, start + firsts, counts, _corners(points, firsts, counts)]))
        written.append(write(path, start, points))
        start, given = start + len(points), given + len(chunk.xyz)
    return Spilled(np.vstack(runs), written, given)


def write(path: Path, start: int, words: NDArray[np.int64]) -> Written:
    with path.open("r+b") as file:
        file.seek(8 * start)
        file.write(words.data)
    return Written(start, len(words), int(words.sum()))


def mapped(path: Path) -> NDArray[np.int64]:
    """A new mapping of a file's words. What it touches leaves memory with it."""
    with path.open("rb") as file:
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.int64)


def holds(path: Path, written: Iterable[Written]) -> bool:
    return all(each.is_in(mapped(path)) for each in written)


def reserve(path: Path, words: int) -> None:
    """Make the file, or keep what it holds. It takes no room on the disk until it is written to."""
    with path.open("ab") as file:
        file.truncate(8 * max(words, 1))


def pages(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Where each of these stretches starts if each starts a page, and then where the last one's page ends."""
    return np.r_[0, np.cumsum(-(-counts // PAGE) * PAGE)].astype(np.int64)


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
def _corners(points: NDArray[np.int64], firsts: NDArray[np.int64], counts: NDArray[np.int64]) -> NDArray[np.int64]:
    corners = np.empty((len(firsts), 3), np.int64)
    for run in range(len(firsts)):
        west, south, low = WITHIN, WITHIN, points[firsts[run]]
        for i in range(np.uint64(firsts[run]), np.uint64(firsts[run] + counts[run])):
            west, south = min(west, points[i] & WITHIN), min(south, (points[i] >> TILE_BITS) & WITHIN)
            low = min(low, points[i])
        corners[run, 0], corners[run, 1], corners[run, 2] = west, south, low >> 2 * TILE_BITS
    return corners
