"""A survey's points, packed and ordered by place, and the one look-up that detectors use.

A point is 64 bits: x and y within its tile and z over the tile's level, on a half-millimetre grid, and its marks. They
are its shade, which is the logarithm of its intensity, and its strip, which is its source id's last bits. A tile's
points are ordered by cell, and a cell's by a hash, so that the start of a cell is an even sample. The tiles are laid
from the survey's own corner, so that sample depends neither on the files' order nor on where the survey lies.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twin.runtime.compiled import kernel
from twin.runtime.loops import lower_bound

UNIT = 0.0005  # m; rounding to it adds 0.14 mm of noise, a tenth of the best scanners'
TILE_BITS = 16
CELL_BITS = 10
TILE = UNIT * (1 << TILE_BITS)  # 32.768 m
CELL = UNIT * (1 << CELL_BITS)  # 0.512 m
SIDE_BITS = TILE_BITS - CELL_BITS
SIDE = 1 << SIDE_BITS  # cells along a tile
WITHIN = (1 << TILE_BITS) - 1
KEY_BITS = 24  # a tile's key is its column and row, each this wide: 275,000 km either way
EAST = 1 << KEY_BITS  # from a tile's key to that of the next one east; the next one north is 1 on
KEY_BIAS = EAST // 2  # added to a column and a row, so that neither is negative
SHADE_BITS, STRIP_BITS = 7, 2  # a word's highest; strips that overlap have ids in a row, and are seldom over four
MARK_BITS, STRIPS = SHADE_BITS + STRIP_BITS, 1 << STRIP_BITS
SHADE_STEP = 16 * math.log(2) / ((1 << SHADE_BITS) - 1)  # 9 % of intensity, which is less than its speckle
PLACE_BITS = 64 - MARK_BITS
HEIGHT_BITS = PLACE_BITS - 2 * TILE_BITS  # 2 km up and down
BUCKETS = 16  # of the hash, so that a cell can be sampled in sixteenths
OFFSETS = 2 + SIDE * SIDE // 2  # words before a tile's strips' offsets
FIELDS = 2  # of those for each strip, which fill a word: in height and in shade
HEAD = OFFSETS + STRIPS  # words before a tile's points
EVERY_POINT = 1e9  # a density, in points/m², that thins nothing

Xyz = tuple[float, float, float]
Points = NDArray[np.float32]  # (3, n)


class PackedPoints(NamedTuple):
    """Tiled points.

    In `words`, a tile is its level in UNITs, each cell's start (SIDE² + 1 half words), its strips' offsets, its points.
    """

    origin: Xyz  # of the tile in column and row 0, and of heights
    keys: NDArray[np.int64]  # of the tiles, rising
    starts: NDArray[np.int64]  # each tile's first word
    words: NDArray[np.int64]
    halves: NDArray[np.uint32]  # the same memory


@kernel
def tile_key(column: int, row: int) -> int:
    return ((column + KEY_BIAS) << KEY_BITS) + row + KEY_BIAS


@kernel
def tile_corner(origin: Xyz, key: int) -> tuple[float, float]:
    """The x and y of a tile's south-west corner, in m."""
    return origin[0] + ((key >> KEY_BITS) - KEY_BIAS) * TILE, origin[1] + ((key & (EAST - 1)) - KEY_BIAS) * TILE


@kernel
def tile_level(cloud: PackedPoints, key: int) -> float:
    """The mean height of a tile's points, in m."""
    return cloud.origin[2] + cloud.words[cloud.starts[find_key(cloud.keys, key)]] * UNIT


@kernel
def pack(x: int, y: int, z: int) -> int:
    """A point as one word, from its coordinates in UNITs. Only the part of x and y within a tile is kept."""
    return (z << 2 * TILE_BITS) | ((y & WITHIN) << TILE_BITS) | (x & WITHIN)


@kernel
def marked(point: int, marks: int) -> int:
    """A packed point with its shade, in SHADE_STEPs, and over that its strip. Only HEIGHT_BITS of its z are kept."""
    return int(np.int64(marks) << PLACE_BITS) | (point & ((1 << PLACE_BITS) - 1))


@kernel
def marks_of(word: int) -> int:
    return (word >> PLACE_BITS) & ((1 << MARK_BITS) - 1)


@kernel
def strip_of(word: int) -> int:
    return marks_of(word) >> SHADE_BITS


@kernel
def height_of(word: int) -> int:
    return word << MARK_BITS >> 64 - HEIGHT_BITS


@kernel
def shade_of(word: int) -> int:
    return (word >> PLACE_BITS) & ((1 << SHADE_BITS) - 1)


@kernel
def _cell_of(point: int) -> int:
    return ((point >> (TILE_BITS + CELL_BITS)) & (SIDE - 1)) * SIDE + ((point >> CELL_BITS) & (SIDE - 1))


@kernel
def _bucket_of(point: int) -> int:
    return ((point * 0x2545F4914F6CDD1D) >> 60) & (BUCKETS - 1)


@kernel
def box(cloud: PackedPoints, centre: Xyz, heading: float, half: Xyz, density: float) -> Points:
    """The points (3, n) in a box with these `half` sides, turned to `heading`: along, left and up from its centre.

    Cells denser than `density` points/m² are thinned evenly to about that.
    """
    return first_points(*_gather(cloud, centre, heading, half, density, 3))


@kernel
def shaded_box(cloud: PackedPoints, centre: Xyz, heading: float, half: Xyz, density: float) -> Points:
    """As `box`, with a fourth row: the natural logarithm of the intensity, which is 0 in a scan that has none.

    Each strip's offsets in height and in that are taken out, so that its scan lines do not stand out from another's.
    """
    return first_points(*_gather(cloud, centre, heading, half, density, 4))


@kernel
def _gather(
    cloud: PackedPoints, centre: Xyz, heading: float, half: Xyz, density: float, rows: int
) -> tuple[Points, int]:
    x, y, z = centre[0] - cloud.origin[0], centre[1] - cloud.origin[1], centre[2] - cloud.origin[2]
    cos, sin, words = math.cos(heading), math.sin(heading), cloud.words
    cells, capacity = _cells(cloud, x, y, cos, sin, half)
    out, count, floats = np.empty((rows, capacity), np.float32), 0, cloud.halves.view(np.float32)
    for k in range(len(cells)):
        first, last = cells[k, 0], cells[k, 1]
        corner_x, corner_y, rise = cells[k, 2] * TILE - x, cells[k, 3] * TILE - y, cells[k, 4] * UNIT - z
        buckets = math.ceil(min(BUCKETS * density * CELL * CELL / (last - first), BUCKETS))
        for i in range(np.uint64(first), np.uint64(last)):
            point, at = words[i] << MARK_BITS >> MARK_BITS, np.uint64(count)  # unsigned: not checked for its sign
            if _bucket_of(point) >= buckets:
                break
            dx, dy = corner_x + (point & WITHIN) * UNIT, corner_y + ((point >> TILE_BITS) & WITHIN) * UNIT
            along, left, up = dx * cos + dy * sin, dy * cos - dx * sin, (point >> 2 * TILE_BITS) * UNIT + rise
            out[0, at], out[1, at], out[2, at] = along, left, up
            if rows > 3:
                own = np.uint64(2 * (cells[k, 5] + OFFSETS + strip_of(words[i])))
                out[2, at], out[3, at] = up - floats[own], shade_of(words[i]) * SHADE_STEP - floats[own + np.uint64(1)]
            count += (abs(along) <= half[0]) & (abs(left) <= half[1]) & (abs(up) <= half[2])
    return out, count


@kernel
def first_points(points: Points, count: int) -> Points:
    """A copy of the first `count` of `points` (rows, n)."""
    kept = np.empty((len(points), count), np.float32)
    for axis in range(len(points)):
        source, target = points[axis], kept[axis]
        for i in range(count):
            target[i] = source[i]
    return kept


@kernel
def _cells(cloud: PackedPoints, x: float, y: float, cos: float, sin: float, half: Xyz) -> tuple[NDArray[np.int64], int]:
    """The filled cells that a box touches, and their points in all.

    A row is a cell's first word, one past its last, and its tile's column, row, level and first word.
    """
    reach_x, reach_y = half[0] * abs(cos) + half[1] * abs(sin), half[0] * abs(sin) + half[1] * abs(cos)
    rows = range(math.floor((y - reach_y) / CELL), math.floor((y + reach_y) / CELL) + 1)
    columns = range(math.floor((x - reach_x) / CELL), math.floor((x + reach_x) / CELL) + 1)
    cells, margin = np.empty((len(rows) * len(columns), 6), np.int64), CELL / 2 * (abs(cos) + abs(sin))
    count, capacity, last_key, tile = 0, 0, -1, -1
    for row in rows:
        for column in columns:
            dx, dy = (column + 0.5) * CELL - x, (row + 0.5) * CELL - y
            if abs(dx * cos + dy * sin) > half[0] + margin or abs(dy * cos - dx * sin) > half[1] + margin:
                continue
            key = tile_key(column >> SIDE_BITS, row >> SIDE_BITS)
            if key != last_key:
                last_key, tile = key, find_key(cloud.keys, key)
            if tile >= 0:
                start = cloud.starts[tile]
                cell = 2 * start + 2 + (row & (SIDE - 1)) * SIDE + (column & (SIDE - 1))
                first, last = start + HEAD + cloud.halves[cell], start + HEAD + cloud.halves[cell + 1]
                cells[count, 0], cells[count, 1], cells[count, 4] = first, last, cloud.words[start]
                cells[count, 2], cells[count, 3], cells[count, 5] = column >> SIDE_BITS, row >> SIDE_BITS, start
                count, capacity = count + (last > first), capacity + last - first
    return cells[:count], capacity


@kernel
def find_key(keys: NDArray[np.int64], key: int) -> int:
    """The index of `key` in the rising `keys`, or -1."""
    low = lower_bound(keys, key)
    return low if low < len(keys) and keys[low] == key else -1


@kernel
def lay_out(points: NDArray[np.int64], marks: NDArray[np.uint16], words: NDArray, halves: NDArray[np.uint32]) -> None:
    """Lay a tile's packed `points` out in `words`, by a counting sort on cell and hash bucket. Overwrites `points`.

    An outlier that lies farther from the tile's level than a word can hold is put at that distance.
    """
    level, farthest = 0, (1 << HEIGHT_BITS - 1) - 1
    for point in points:
        level += point >> 2 * TILE_BITS
    words[0] = level = level // len(points)
    words[OFFSETS:HEAD] = 0
    places = np.zeros((SIDE * SIDE + 1) * BUCKETS + 1, np.uint32)  # a cell more, to fill the index's last word
    for i, point in enumerate(points):
        points[i] = pack(point, point >> TILE_BITS, min(max((point >> 2 * TILE_BITS) - level, -farthest), farthest))
        places[np.uint64(_cell_of(point) * BUCKETS + _bucket_of(points[i]) + 1)] += 1
    for i in range(1, len(places)):
        places[i] += places[i - 1]
    for cell in range(SIDE * SIDE + 2):
        halves[2 + cell] = places[cell * BUCKETS]
    for i, point in enumerate(points):
        slot = np.uint64(_cell_of(point) * BUCKETS + _bucket_of(point))
        words[np.uint64(HEAD + places[slot])] = marked(point, marks[i])
        places[slot] += 1
