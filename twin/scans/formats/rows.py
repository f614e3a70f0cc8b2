"""Points as rows of bytes after a header of text, as in PLY and PCD."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from ontology.errors import RailtwinError
from twin.scans.formats.fields import AXES, MOST_COLUMNS, Columns
from twin.scans.reader import PART_POINTS, SAMPLES, DamageError, check_count, opened, read_at, record_count

LONGEST_HEADER = 1 << 20  # bytes; with a comment for each of a thousand photographs, a tenth of this
LONGEST_ROW = 1 << 16  # bytes; PCL's largest descriptor takes 8,000
RUN_BYTES = 1 << 26  # that are read at a time
SAMPLE_ROWS = 128  # at each place


class Rows:
    """A Body of `count` binary rows from byte `start`. `followed_by` is the least size of any data after them."""

    def __init__(self, path: Path, start: int, row: np.dtype, count: int, followed_by: int = 0) -> None:
        self.path, self.start, self.row, self.count = path, start, row, count
        with opened(path) as file:
            size = path.stat().st_size
            found = record_count(file, start, max(size, start), row.itemsize, count)
            check_count(count, min(found, count) if followed_by else found)
            if start + count * row.itemsize + followed_by > size:
                raise DamageError(f"cut off after its points, or it has fewer than the {count:,} that it promises")
        self.parts = [min(PART_POINTS, count - first) for first in range(0, count, PART_POINTS)]

    def sample(self) -> Columns:
        firsts = range(0, self.count, max(self.count // SAMPLES, SAMPLE_ROWS))
        rows = b"".join(self._read(first, min(SAMPLE_ROWS, self.count - first)) for first in firsts)
        return self._columns(rows, self.row.names or ())

    def columns(self, part: int, names: Collection[str]) -> Iterator[Columns]:
        start = sum(self.parts[:part])
        end, step = start + self.parts[part], RUN_BYTES // self.row.itemsize
        for first in range(start, end, step):
            yield self._columns(self._read(first, min(step, end - first)), names)

    def _read(self, first: int, count: int) -> bytes:
        with opened(self.path) as file:
            return read_at(file, self.start + first * self.row.itemsize, count * self.row.itemsize)

    def _columns(self, data: bytes, names: Collection[str]) -> Columns:
        rows = np.frombuffer(data, self.row)
        return {name: rows[name] for name in self.row.names or () if name in names}


def header_lines(path: Path, last: str) -> tuple[list[list[str]], int]:
    """The words of each line up to the one that starts with `last`, and the byte at which the points start."""
    lines, end = [], 0
    with opened(path) as file:
        while line := file.readline(LONGEST_HEADER - end):
            end += len(line)
            if words := line.decode("utf-8-sig", "replace").split():
                lines.append(words)
                if words[0] == last:
                    return lines, end
        raise DamageError(f"its header is cut off, damaged or over {LONGEST_HEADER >> 20} MB long")


def check_names(path: Path, names: Collection[str], row_size: int) -> None:
    """Refuse points that lack a coordinate, or have too many fields or bytes."""
    if lacking := [axis for axis in AXES if axis not in names]:
        raise RailtwinError(f"{path}: its points have no {', '.join(lacking)}; export the scan with its coordinates")
    if len(names) > MOST_COLUMNS or row_size > LONGEST_ROW:
        limit = f"{MOST_COLUMNS} fields or {LONGEST_ROW:,} bytes"
        raise RailtwinError(f"{path}: a point has over {limit}; export the scan with fewer fields")
