"""PCD, the Point Cloud Library's format: text, rows of bytes, or columns compressed as one block."""

import struct
from collections.abc import Collection, Iterator
from itertools import accumulate
from pathlib import Path

import numpy as np

from ontology.errors import RailtwinError
from twin.runtime.optional import require
from twin.scans.formats.columns import SAMPLE_POINTS, Body, HeadedFile
from twin.scans.formats.fields import COLOURS, Columns, column_names
from twin.scans.formats.lines import Dialect, Lines
from twin.scans.formats.rows import Rows, check_names, header_lines
from twin.scans.reader import PART_POINTS, DamageError, check_count, opened, read_at

TYPES = {f"{kind}{size}": f"<{kind.lower()}{size}" for kind in "IUF" for size in ("48" if kind == "F" else "1248")}
PADDING = "_"
PACKED = ("rgb", "rgba")  # a colour in the bytes of one 32-bit number
MOST_MEMORY = 2 * 10**9  # bytes for a compressed file, which cannot be read in parts: 40 million usual points
BEST_RATIO = 88  # of LZF, which says 264 bytes in 3 at best


class PcdFile(HeadedFile):
    """A PCD file. Its VIEWPOINT is where the sensor stood, and does not move the points."""

    def __init__(self, path: Path, crs: str | None) -> None:
        super().__init__(path)
        with opened(self.path):
            lines, start = header_lines(path, "DATA")
            header = {words[0]: words[1:] for words in lines}
            try:
                titles = header["FIELDS"]
                types = [TYPES[kind + size] for kind, size in zip(header["TYPE"], header["SIZE"], strict=True)]
                counts = [int(count) for count in header.get("COUNT", "1" * len(titles))]
                fields = list(zip(column_names(titles), titles, types, counts, strict=True))
                grid = int(header["WIDTH"][0]) * int(header.get("HEIGHT", "1")[0]) if "WIDTH" in header else None
                count, (form,) = int(header.get("POINTS", [str(grid)])[0]), header["DATA"]
            except (LookupError, ValueError) as error:
                raise DamageError("its header is damaged") from error
            if count < 0 or min(counts, default=0) < 1 or form not in ("ascii", "binary", "binary_compressed"):
                raise DamageError("its header is damaged")
            if grid not in (None, count):
                raise DamageError(f"miscounted: its header promises both {count:,} and {grid:,} points")
            sizes = [np.dtype(kind).itemsize * number for _, _, kind, number in fields]
            kept = {name: kind for name, title, kind, number in fields if number == 1 and title != PADDING}
            check_names(path, kept, sum(sizes))
            starts = dict(zip((name for name, *_ in fields), accumulate(sizes, initial=0), strict=False))
            layout = {"names": [*kept], "formats": [*kept.values()], "offsets": [starts[name] for name in kept]}
            row = np.dtype(layout | {"itemsize": sum(sizes)})  # type: ignore[call-overload]
            body: Body
            if form == "ascii":
                names = [name if name in kept else None for name, _, _, number in fields for _ in range(number)]
                body = Lines(path, start, Dialect(names))
                check_count(count, sum(body.parts))
            else:
                self.slow_to_read = form != "binary"
                body = (CompressedBody if self.slow_to_read and count else Rows)(path, start, row, count)
            packed = next((name for name in PACKED if name in kept and row[name].itemsize == 4), None)
            self.read_from(ColouredBody(body, packed) if packed else body, crs)


class CompressedBody:
    """A Body that is one block of LZF: all values of the first field, then all of the second, and so on."""

    def __init__(self, path: Path, start: int, row: np.dtype, count: int) -> None:
        self.path, self.start, self.row, self.parts = path, start + 8, row, [count]
        with opened(path) as file:
            self.size, whole = struct.unpack("<2I", read_at(file, start, 8))
            check_count(count, whole // row.itemsize)
            if self.start + self.size > path.stat().st_size:
                raise DamageError(f"cut off at {path.stat().st_size:,} bytes, before the end of {count:,} points")
            if whole % row.itemsize or whole > BEST_RATIO * self.size:
                raise DamageError("its compressed points are damaged")
        if (memory := self.size + 2 * whole) > MOST_MEMORY:  # the decoder copies its result
            raise RailtwinError(
                f"{path}: compressed PCD is read whole, which would take {memory / 1e9:.1f} GB of memory, and "
                f"{MOST_MEMORY / 1e9:g} GB is the limit; save it as binary PCD or LAZ, or in several files"
            )

    def sample(self) -> Columns:
        step = self.parts[0] // SAMPLE_POINTS + 1
        return {name: values[::step].copy() for name, values in self._whole().items()}

    def columns(self, part: int, names: Collection[str]) -> Iterator[Columns]:
        whole = self._whole()
        for first in range(0, self.parts[0], PART_POINTS):
            yield {name: values[first : first + PART_POINTS] for name, values in whole.items() if name in names}

    def _whole(self) -> Columns:
        lzf, count = require("lzf", f"{self.path}: reading compressed PCD"), self.parts[0]
        with opened(self.path) as file:
            try:
                data = lzf.decompress(read_at(file, self.start, self.size), count * self.row.itemsize)
            except ValueError:
                data = None
            if data is None or len(data) != count * self.row.itemsize:
                raise DamageError("its compressed points are damaged")
        fields = (self.row.fields or {}).items()
        return {name: np.frombuffer(data, kind, count, at * count) for name, (kind, at, *_) in fields}


class ColouredBody:
    """Another Body, with its packed colour as three columns."""

    def __init__(self, body: Body, packed: str) -> None:
        self.body, self.packed, self.parts = body, packed, body.parts

    def sample(self) -> Columns:
        return self._unpacked(self.body.sample())

    def columns(self, part: int, names: Collection[str]) -> Iterator[Columns]:
        wanted = [*names, self.packed] if any(name in names for name in COLOURS) else names
        return map(self._unpacked, self.body.columns(part, wanted))

    def _unpacked(self, run: Columns) -> Columns:
        if (packed := run.pop(self.packed, None)) is None:
            return run
        if packed.itemsize == 8:  # text has the 32 bits as an integer, or as the float that they spell
            with np.errstate(all="ignore"):
                whole = (packed == packed.round()) & (packed >= 0) & (packed < 2**32)
                packed = np.where(whole, packed.astype("<u4"), packed.astype("<f4").view("<u4"))
        blue, green, red, _ = np.ascontiguousarray(packed).view(np.uint8).reshape(-1, 4).T
        return run | {"red": red, "green": green, "blue": blue}
