"""The first of tiling's two passes: points packed and written as they are read, grouped by tile of the map."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twin.cloud.packed import TILE_BITS, UNIT, WITHIN, pack, tile_key
from twin.inputs.texts import FARTHEST
from twin.runtime.compiled import kernel
from twin.runtime.shared_files import Written, write
from twin.scans.chunk import Chunk

HIGHEST = 1e6  # m up or down; a point beyond that, or beyond FARTHEST across, is a stray
KEY, START, COUNT, WEST, SOUTH, LOW, COLUMNS = range(7)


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
