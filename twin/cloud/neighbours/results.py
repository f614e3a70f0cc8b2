"""A result for each point: found block by block on any worker, and taken in the files' order."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from twin.cloud.neighbours.store import Block, Tile
from twin.runtime.pool import Pool
from twin.runtime.shared_files import RangeWriter, Written, holds, page_starts, read_array, reserve

Note = TypeVar("Note")
Numbers = NDArray[np.uint32]

SPAN_BITS = 20  # blocks are looked up by the spans of a million numbers that they have points in


class SavedBlock(NamedTuple):
    """Where one block's results lie on disk."""

    path: Path
    tile: Tile
    points: int
    dtype: np.dtype
    rows_at: int
    spans: list[int]
    written: list[Written]

    def read(self) -> tuple[Numbers, NDArray]:
        """The points' numbers, rising, and their rows."""
        numbers = read_array(self.path, 0, np.uint32, 0, self.points)
        return numbers, read_array(self.path, self.rows_at, self.dtype, 0, self.points)

    def is_whole(self) -> bool:
        return self.path.exists() and self.path.stat().st_size > 0 and holds(self.path, self.written)


class Results:
    """A row for each point, in a file per block, since consecutive points of a scan lie in many blocks.

    `blank` is the row of a point that is in no block.
    """

    def __init__(self, folder: Path, stage: str, blank: NDArray) -> None:
        self._folder, self._stage, self._blank = folder, stage, blank
        self._saved: list[SavedBlock] = []
        self._in_span: dict[int, list[int]] = defaultdict(list)

    def find(
        self, work: Callable[[Block], tuple[Numbers, NDArray, Note]], blocks: Sequence[Block], pool: Pool
    ) -> Iterator[Note]:
        """Run `work` on each block, save the point numbers and rows that it returns, and yield its note."""
        items = [(self._folder / f"{self._stage}.{number}", block) for number, block in enumerate(blocks)]
        done = pool.checkpointed_map(self._stage, partial(_save, work), items, lambda found: found[0].is_whole())
        for saved, note in done:
            for span in saved.spans:
                self._in_span[span].append(len(self._saved))
            self._saved.append(saved)
            yield note

    def by_tile(self) -> dict[Tile, list[SavedBlock]]:
        """Each tile's saved blocks, so that a task is sent only those that it needs."""
        found = defaultdict(list)
        for saved in self._saved:
            found[saved.tile].append(saved)
        return found

    def take(self, points: slice) -> NDArray:
        """The rows of a range of point numbers."""
        taken = np.repeat(_opaque(self._blank), points.stop - points.start)
        spans = range(points.start >> SPAN_BITS, (points.stop - 1 >> SPAN_BITS) + 1)
        for block in sorted({block for span in spans for block in self._in_span.get(span, ())}):
            numbers, rows = self._saved[block].read()
            first, last = numbers.searchsorted(np.array([points.start, points.stop], np.uint32))
            taken[numbers[first:last] - np.int64(points.start)] = _opaque(rows[first:last])
        return taken.view(self._blank.dtype)


def _save(work: Callable[[Block], tuple[Numbers, NDArray, Note]], item: tuple[Path, Block]) -> tuple[SavedBlock, Note]:
    (path, block), (numbers, rows, note) = item, work(item[1])
    dtype = rows.dtype
    pairs = np.empty((len(numbers), 2), "<u4")  # sorted as one word each, which is several times quicker than argsort
    pairs[:, 0], pairs[:, 1] = np.arange(len(numbers), dtype=np.uint32), numbers
    pairs.view("<u8").reshape(-1).sort()
    numbers, rows = pairs[:, 1].copy(), _opaque(rows).take(pairs[:, 0])
    _, start, end = page_starts([numbers.nbytes, rows.nbytes])
    reserve(path, end)
    spans = numbers >> SPAN_BITS
    spans = np.r_[spans[:1], spans[1:][spans[1:] != spans[:-1]]].tolist()
    written = RangeWriter(path, 0).add(numbers).end() + RangeWriter(path, start).add(rows).end()
    return SavedBlock(path, block.tile, len(numbers), dtype, start, spans, written), note


def _opaque(rows: NDArray) -> NDArray:
    """Records as opaque bytes, since NumPy would copy them field by field."""
    return rows.view(f"V{rows.itemsize}")
