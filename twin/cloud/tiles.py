"""The second of tiling's two passes: an external sort into tiles, so that memory follows neither length nor order."""

from collections import defaultdict
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twin.cloud.packed import (
    CELL,
    EAST,
    EVERY_STRIP,
    HEAD,
    KEY_BIAS,
    OFFSETS,
    OVERLAPS,
    SHADE_BITS,
    SIDE,
    SPANS,
    STRIPS,
    TILE,
    TILE_BITS,
    UNIT,
    WITHIN,
    PackedPoints,
    lay_out,
    marks_of,
    pack,
    tile_corner,
    tile_key,
)
from twin.cloud.spill import COUNT, KEY, LOW, LOW_BITS, SOUTH, START, WEST, Ints
from twin.cloud.strips import level_strips
from twin.runtime.compiled import kernel
from twin.runtime.pool import Pool
from twin.runtime.shared_files import Written, holds, mapped, pages, reserve, write

SPILL, TILES = "spill", "tiles"  # the files' names
FEWEST_POINTS = 16  # a tile of 1000 m² with fewer holds only outliers, and its index would dwarf them
BATCH_POINTS, BATCH_TILES = 500_000, 16  # of which either fills a task

Shift = tuple[int, int, int]  # UNITs by which our tiles lie east and north of the map's, and our heights start
Sources = list[tuple[int, Ints]]  # what makes up one of our tiles: quarters of the map's tiles, with their runs


class Tiles(NamedTuple):
    """The tiled points, in a file that is laid out as `PackedPoints` says."""

    path: Path
    origin: tuple[float, float, float]
    keys: Ints
    starts: Ints
    counts: Ints
    shifts: NDArray[np.float32] = np.zeros((0, SPANS + 1, SPANS + 1, STRIPS, 3), np.float32)

    def cloud(self, only: int = EVERY_STRIP) -> PackedPoints:
        """A new memory map of the points. The pages that it reads are freed with it, so take one for each task."""
        words = mapped(self.path)
        return PackedPoints(self.origin, self.keys, self.starts, words, words.view(np.uint32), self.shifts, only)

    def local(self) -> "Tiles":
        """The same points, counted from `origin`: the very same numbers, wherever the survey lies on the map."""
        return self._replace(origin=(0.0, 0.0, 0.0))

    def density(self) -> float:
        """The median points/m² of the 2 m squares that hold any, in a sample of the tiles."""
        halves = self.cloud().halves
        firsts = [
            halves[2 * start + 2 :][: SIDE * SIDE + 1] for start in self.starts[:: len(self.starts) // BATCH_TILES + 1]
        ]
        counts = np.diff(np.reshape(firsts, (-1, SIDE * SIDE + 1))).reshape(-1, SIDE // 4, 4, SIDE // 4, 4).sum((2, 4))
        return float(np.median(counts[counts > 0]) / (4 * CELL) ** 2) if counts.any() else 0.0

    def middles(self) -> NDArray[np.float64]:
        """(n, 2): each tile's x and y."""
        return (np.column_stack(np.divmod(self.keys, EAST)) - KEY_BIAS + 0.5) * TILE + self.origin[:2]

    def lifts(self) -> NDArray[np.float32]:
        """(n, STRIPS): how far each strip's ground lies over the mean of all in each tile, in m; 0 if unknown."""
        return self._words(self.starts[:, None] + OFFSETS + np.arange(STRIPS)).view(np.float32)[:, ::2]

    def overlapping(self, which: list[int]) -> list[int]:
        """The strips that overlap another in any of the tiles with these indices."""
        bits = np.bitwise_or.reduce(self._words(self.starts[which] + OVERLAPS))
        return [strip for strip in range(STRIPS) if bits >> strip & 1]

    def batches(self) -> list[slice]:
        return _batches(self.counts)

    def _words(self, places: Ints) -> Ints:
        """With a row of `places` for each tile. The system maps many pages for each, so the map is often renewed."""
        firsts = range(0, len(places) + 1, BATCH_TILES**2)
        return np.concatenate([mapped(self.path)[places[first : first + firsts.step]] for first in firsts])


def sort_into_tiles(folder: Path, runs: Ints, pool: Pool, *, on_the_map: bool = False) -> tuple[Tiles, list[Written]]:
    """Sort the `runs` of the folder's SPILL into its TILES, and delete the first. Each takes 8 bytes a point.

    Tiles start at the survey's least x, y and z, or with `on_the_map` at the map's origin, as the spill's do. So each
    takes a quarter from four of the spill's.
    """
    spilled = _without_outliers(runs)
    first, shift = (tile_key(0, 0), (0, 0, 0)) if on_the_map or not spilled else _corner(spilled)
    every = list(spilled.values())
    batches = [every[some] for some in _batches(np.array([each[:, COUNT].sum() for each in every], np.int64))]
    quarters = [row for rows in pool.map(partial(_count, folder / SPILL, shift), batches) for row in rows]
    sources: dict[int, Sources] = defaultdict(list)
    totals: dict[int, int] = defaultdict(int)
    for (key, own), counts in zip(spilled.items(), quarters, strict=True):
        for quarter in np.flatnonzero(counts).tolist():
            ours = key - first + tile_key(0, 0) - EAST * (quarter // 2) - quarter % 2
            sources[ours].append((quarter, own))
            totals[ours] += int(counts[quarter])
    keys = sorted(key for key, total in totals.items() if total >= FEWEST_POINTS)
    sizes = np.array([totals[key] for key in keys], np.int64)
    starts = pages(HEAD + sizes)
    west, south, low = (UNIT * each for each in shift)
    origin = *tile_corner((west, south, low), first), low
    tiles = Tiles(folder / TILES, origin, np.array(keys, np.int64), starts[:-1], sizes)
    reserve(tiles.path, int(starts[-1]))
    jobs = [(some.start, [sources[key] for key in keys[some]]) for some in tiles.batches()]
    done = pool.checkpointed_map("ordering", partial(_write_tiles, tiles, shift), jobs, partial(holds, tiles.path))
    written = [each for batch in done for each in batch]
    (folder / SPILL).unlink()
    return tiles, written


def _batches(counts: Ints) -> list[slice]:
    """Slices of tiles with these `counts` of points, each enough work for a task."""
    shares = np.cumsum(np.maximum(counts, BATCH_POINTS // BATCH_TILES)) // BATCH_POINTS
    ends = [0, *(np.flatnonzero(np.diff(shares)) + 1).tolist(), len(shares)]
    return [slice(first, last) for first, last in pairwise(ends) if last > first]


def _without_outliers(runs: Ints) -> dict[int, Ints]:
    """The runs by tile key, without tiles that hold next to nothing and have no fuller one beside them."""
    runs = runs[np.argsort(runs[:, KEY], kind="stable")]
    keys, firsts = np.unique(runs[:, KEY], return_index=True)
    spilled = dict(zip(keys.tolist(), np.split(runs, firsts[1:]), strict=False))
    full = [key for key, own in spilled.items() if own[:, COUNT].sum() >= FEWEST_POINTS]
    near = {key + east + north for key, east, north in product(full, (-EAST, 0, EAST), (-1, 0, 1))}
    return {key: own for key, own in spilled.items() if key in near}


def _corner(spilled: dict[int, Ints]) -> tuple[int, Shift]:
    """The key of the map's tile at the survey's least x and y, and the survey's corner within it."""
    west = min((key // EAST, int(own[:, WEST].min())) for key, own in spilled.items())
    south = min((key % EAST, int(own[:, SOUTH].min())) for key, own in spilled.items())
    return west[0] * EAST + south[0], (west[1], south[1], min(int(own[:, LOW].min()) for own in spilled.values()))


def _count(path: Path, shift: Shift, batch: list[Ints]) -> list[Ints]:
    return [_quarter_counts(mapped(path), runs, shift) for runs in batch]


def _write_tiles(tiles: Tiles, shift: Shift, job: tuple[int, list[Sources]]) -> list[Written]:
    written = []
    for tile, sources in enumerate(job[1], job[0]):
        points, marks, count = np.empty(tiles.counts[tile], np.int64), np.empty(tiles.counts[tile], np.uint16), 0
        for quarter, runs in sources:
            count = _copy_quarter(mapped(tiles.path.with_name(SPILL)), runs, shift, quarter, points, marks, count)
        words = np.empty(HEAD + count, np.int64)
        lay_out(points[:count], marks, words, words.view(np.uint32))
        if (marks[:count].min() ^ marks[:count].max()) >> SHADE_BITS:  # it has several strips
            level_strips(words, words.view(np.uint32), words.view(np.float32))
        written.append(write(tiles.path, int(tiles.starts[tile]), words))
    return written


@kernel
def _quarter(point: int, shift: Shift) -> int:
    return 2 * ((point & WITHIN) < shift[0]) + (((point >> TILE_BITS) & WITHIN) < shift[1])


@kernel
def _quarter_counts(spilled: Ints, runs: Ints, shift: Shift) -> Ints:
    counts = np.zeros(4, np.int64)
    for run in range(len(runs)):
        south = west = both = 0  # plain sums run as vectors
        for i in range(np.uint64(runs[run, START]), np.uint64(runs[run, START] + runs[run, COUNT])):
            quarter = _quarter(spilled[i], shift)
            south, west, both = south + (quarter == 1), west + (quarter == 2), both + (quarter == 3)
        counts[0] += runs[run, COUNT] - south - west - both
        counts[1], counts[2], counts[3] = counts[1] + south, counts[2] + west, counts[3] + both
    return counts


@kernel
def _copy_quarter(spilled: Ints, runs: Ints, shift: Shift, quarter: int, out: Ints, marks: NDArray, count: int) -> int:
    """Add a quarter's points to `out`, as they lie in our tile, and their `marks`."""
    for run in range(len(runs)):
        floor = (runs[run, LOW] & ~LOW_BITS) - shift[2]
        for i in range(np.uint64(runs[run, START]), np.uint64(runs[run, START] + runs[run, COUNT])):
            point = spilled[i]
            if _quarter(point, shift) == quarter and count < len(out):
                z = floor + ((point >> 2 * TILE_BITS) & LOW_BITS)
                out[np.uint64(count)] = pack(point - shift[0], (point >> TILE_BITS) - shift[1], z)
                marks[np.uint64(count)] = marks_of(point)
                count += 1
    return count
