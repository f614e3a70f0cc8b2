"""The scans that a twin was made from, found again and read with every point and field."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import IO

import lazrs
import numpy as np
from numpy.typing import NDArray

from ontology.errors import RailtwinError
from ontology.manifest import Source
from twin.scans.files import find_scans
from twin.scans.frame import Placement, common_frame
from twin.scans.joining import into_twin, registered
from twin.scans.las import CHUNK_POINTS, LasFile
from twin.scans.laz import ERASED, NEEDED_FIELDS, Block
from twin.store import Twin

ALL_FIELDS = lazrs.SELECTIVE_DECOMPRESS_ALL
SPARE = 4  # times the decoded records that must be free to keep them: the tiles and the export need room too


def find_sources(
    sources: list[Source], scans: Sequence[str | Path] | str | Path | None, pool: Executor
) -> list[LasFile]:
    """Each source's file, known by its contents: from among `scans` if they match, else from where it was."""
    sizes = {source.size for source in sources}
    offered = find_scans(scans) if scans else []
    found = dict(zip(pool.map(lambda path: _digest(path, sizes), offered), offered, strict=True))
    sought = [Path(source.path) for source in sources if source.sha256 not in found]
    found |= dict(zip(pool.map(lambda path: _digest(path, sizes), sought), sought, strict=True))
    if lacking := [Path(source.path) for source in sources if source.sha256 not in found]:
        path = next((other for other in offered if other.name == lacking[0].name), lacking[0])
        absent = "is no longer there" + (", nor among --scans" if offered else "")
        cause = "has changed since the twin was built from it" if path.exists() else absent
        others = f" ({len(lacking)} of {len(sources)} scans are lacking)" if len(lacking) > 1 else ""
        raise RailtwinError(f"{path}: {cause}{others}; name the original scans with --scans")
    return [LasFile(found[source.sha256]) for source in sources]


def placements(files: list[LasFile], twin: Twin) -> list[Placement]:
    """The way that the last epoch's points took into the twin, registration included."""
    own, ways = common_frame(files, twin.manifest.epochs[-1].crs_option)
    return registered(into_twin(files, own, ways, twin.manifest.crs), twin.records[-1].registration)


class Reader:
    """Gives the files' records twice. Decoding is most of an export's time, so they are kept if the disk has room."""

    def __init__(self, files: list[LasFile], spool: IO[bytes], free: int) -> None:
        self._spool = spool
        self._starts: dict[LasFile, int] = {}
        self._keep = SPARE * sum(file.point_count * file.record_size for file in files) < free

    def first(self, file: LasFile) -> Iterator[NDArray[np.uint8]]:
        """Only the places, the classes and the flags are sure to hold a meaning."""
        if not (self._keep and file.codec):
            yield from _records(file, NEEDED_FIELDS)
            return
        self._starts[file] = self._spool.seek(0, os.SEEK_END)
        for run in _records(file, ALL_FIELDS):
            self._spool.write(run.data)
            yield run

    def again(self, file: LasFile) -> Iterator[NDArray[np.uint8]]:
        if file not in self._starts:
            yield from _records(file, ALL_FIELDS)
            return
        self._spool.seek(self._starts[file])
        for first in range(0, file.point_count, CHUNK_POINTS):
            size = min(CHUNK_POINTS, file.point_count - first) * file.record_size
            yield np.frombuffer(self._spool.read(size), np.uint8).reshape(-1, file.record_size)


def _records(file: LasFile, fields: int) -> Iterator[NDArray[np.uint8]]:
    """All the file's records as (n, bytes), a run at a time. Only the `fields` asked for hold a meaning."""
    step = max(CHUNK_POINTS // file.blocks[0].points, 2)
    with file.opened() as stream:
        for first in range(0, len(file.blocks), step):
            blocks: list[Block] = file.blocks[first : first + step]
            data = []
            for block in blocks:
                stream.seek(block.start)
                data.append(stream.read(block.size))
                # A build skips the layer of times, so it has not seen whether that is blank.
                if file.codec and file.codec.layers and fields == ALL_FIELDS and ERASED in data[-1]:
                    file.codec.verify(data[-1], block)
            whole = b"".join(data)
            run = file.codec.decode(whole, blocks, fields) if file.codec else np.frombuffer(bytearray(whole), np.uint8)
            yield run.reshape(-1, file.record_size)


def _digest(path: Path, sizes: set[int]) -> str | None:
    """None for a file that is missing, or whose size tells that it is none of the sources."""
    try:
        if not path.is_file() or path.stat().st_size not in sizes:
            return None
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise RailtwinError(f"{path}: cannot be read ({error.strerror}); check its permissions") from error
