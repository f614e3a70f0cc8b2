"""Sorts a survey's points into tiles on disk, so that memory follows neither its length nor its order."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twin.compiled import kernel
from twin.scans.chunk import Chunk
from twin.scans.cloud import SHARES, SIDE, Cloud, cell_of, share_of
from twin.scans.spill import COUNT, KEY, PAGE, START, Written, holds, mapped, pages, reserve, spill, write
from twin.work import Pool

SPILL, TILES = "spill", "tiles"  # the files' names
FEWEST_POINTS = 16  # a tile of 1000 m² with fewer holds strays alone, and its index would dwarf them
INDEX_WORDS = SIDE * SIDE // 2 + PAGE  # whole pages for SIDE² + 1 numbers of 4 bytes
BATCH_POINTS, BATCH_TILES = 500_000, 16  # of which either fills a task

Ints = NDArray[np.int64]


class Tiles(NamedTuple):
    """The tiled points, in a file: every tile's cell index, then every tile's points."""

    path: Path
    keys: Ints
    starts: Ints
    counts: Ints

    def cloud(self) -> Cloud:
        """A new mapping of the points. What it touches leaves memory with it, so take one per stretch of work."""
        words, end = mapped(self.path), len(self.keys) * INDEX_WORDS
        return Cloud(self.keys, self.starts, words[:end].view(np.uint32).reshape(-1, 2 * INDEX_WORDS), words[end:])

    def batches(self) -> list[slice]:
        """The tiles in runs that are each worth a task."""
        shares = np.cumsum(np.maximum(self.counts, BATCH_POINTS // BATCH_TILES)) // BATCH_POINTS
        ends = [0, *(np.flatnonzero(np.diff(shares)) + 1).tolist(), len(shares)]
        return [slice(first, last) for first, last in pairwise(ends) if last > first]


@contextmanager
def tiled(chunks: Iterable[Chunk], folder: Path, pool: Pool) -> Iterator[Tiles]:
    """Tile points that this thread reads, in `folder`. Nothing is left behind."""
    with tempfile.TemporaryDirectory(".partial", ".railtwin-", folder) as name:
        reserve(Path(name, SPILL), 0)
        yield ordered(Path(name), spill(chunks, Path(name, SPILL), 0).runs, pool.without_journal())[0]


def ordered(folder: Path, runs: Ints, pool: Pool) -> tuple[Tiles, list[Written]]:
    """The second pass, from the folder's SPILL to its TILES. Each takes 8 bytes a point, and the first then goes."""
    runs = runs[np.argsort(runs[:, KEY], kind="stable")]
    keys, firsts = np.unique(runs[:, KEY], return_index=True)
    counts = np.add.reduceat(runs[:, COUNT], firsts) if len(runs) else keys
    kept = np.flatnonzero(counts >= FEWEST_POINTS)
    starts, of_tile = pages(counts[kept]), np.split(runs, firsts[1:])
    tiles = Tiles(folder / TILES, keys[kept], starts[:-1], counts[kept])
    reserve(tiles.path, len(kept) * INDEX_WORDS + int(starts[-1]))
    batches = [(batch.start, [of_tile[tile] for tile in kept[batch]]) for batch in tiles.batches()]
    done = pool.kept("ordering", partial(_put, tiles), batches, partial(holds, tiles.path))
    written = [each for batch in done for each in batch]
    (folder / SPILL).unlink()
    return tiles, written


def _put(tiles: Tiles, batch: tuple[int, list[Ints]]) -> list[Written]:
    written = []
    for tile, runs in enumerate(batch[1], batch[0]):
        cells, points = _order(mapped(tiles.path.with_name(SPILL)), runs)
        written.append(write(tiles.path, tile * INDEX_WORDS, cells.view(np.int64)))
        written.append(write(tiles.path, len(tiles.keys) * INDEX_WORDS + int(tiles.starts[tile]), points))
    return written


@kernel
def _order(spilled: Ints, runs: Ints) -> tuple[NDArray[np.uint32], Ints]:
    """One tile's cell index and its points, by a counting sort on cell and share."""
    places = np.zeros((SIDE * SIDE + 1) * SHARES + 1, np.uint32)  # a cell more, to fill the index's last word
    for run in range(len(runs)):
        for point in spilled[runs[run, START] : runs[run, START] + runs[run, COUNT]]:
            places[cell_of(point) * SHARES + share_of(point) + 1] += 1
    for i in range(1, len(places)):
        places[i] += places[i - 1]
    cells, points = places[::SHARES].copy(), np.empty(places[-1], np.int64)
    for run in range(len(runs)):
        for point in spilled[runs[run, START] : runs[run, START] + runs[run, COUNT]]:
            slot = cell_of(point) * SHARES + share_of(point)
            points[places[slot]] = point
            places[slot] += 1
    return cells, points
