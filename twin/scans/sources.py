"""The scans that a twin was made from, found again and read with every point and field."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from ontology.changes import Registration
from ontology.errors import RailtwinError
from ontology.manifest import Epoch, Manifest
from twin.scans.files import Names, find_scans
from twin.scans.formats import open_scan
from twin.scans.frame import Placement, common_frame
from twin.scans.joining import into_twin, registered
from twin.scans.reader import PART_POINTS, ScanFile, sha256_of

SPARE = 4  # times the decoded records that must be free to keep them: the tiles and the export need room too


def find_sources(epoch: Epoch, scans: Names | None, pool: Executor) -> list[ScanFile]:
    """Each source's file, known by its contents: from among `scans` if they match, else from where it was."""
    sources = epoch.sources
    sizes = {source.size for source in sources}
    offered = find_scans(scans, every_file=True) if scans else []
    found = dict(zip(pool.map(lambda path: _digest(path, sizes), offered), offered, strict=True))
    sought = [Path(source.path) for source in sources if source.sha256 not in found]
    found |= dict(zip(pool.map(lambda path: _digest(path, sizes), sought), sought, strict=True))
    if lacking := [Path(source.path) for source in sources if source.sha256 not in found]:
        path = next((other for other in offered if other.name == lacking[0].name), lacking[0])
        absent = "is no longer there" + (", nor among --scans" if offered else "")
        cause = "has changed since the twin was built from it" if path.exists() else absent
        others = f" ({len(lacking)} of {len(sources)} scans are lacking)" if len(lacking) > 1 else ""
        raise RailtwinError(f"{path}: {cause}{others}; name the original scans with --scans")
    return [open_scan(found[source.sha256], epoch.crs_option) for source in sources]


def placements(files: list[ScanFile], manifest: Manifest, registration: Registration | None) -> list[Placement]:
    """The way that the last epoch's points took into the twin, registration included."""
    own, ways = common_frame(files, manifest.epochs[-1].crs_option)
    return registered(into_twin(files, own, ways, manifest.crs), registration)


class Reader:
    """Gives the files' records twice. Decoding is most of an export's time, so they are kept if the disk has room."""

    def __init__(self, files: list[ScanFile], spool: IO[bytes], free: int) -> None:
        self._spool = spool
        self._starts: dict[ScanFile, int] = {}
        self._keep = SPARE * sum(file.point_count * file.header.point_format.size for file in files) < free

    def first(self, file: ScanFile) -> Iterator[NDArray[np.uint8]]:
        """Only the places, the classes and the flags are sure to hold a meaning."""
        if not (self._keep and file.costly):
            yield from _records(file, every_field=False)
            return
        self._starts[file] = self._spool.seek(0, os.SEEK_END)
        for run in _records(file, every_field=True):
            self._spool.write(run.data)
            yield run

    def again(self, file: ScanFile) -> Iterator[NDArray[np.uint8]]:
        if file not in self._starts:
            yield from _records(file, every_field=True)
            return
        self._spool.seek(self._starts[file])
        for first in range(0, file.point_count, PART_POINTS):
            size = min(PART_POINTS, file.point_count - first) * file.header.point_format.size
            yield np.frombuffer(self._spool.read(size), np.uint8).reshape(-1, file.header.point_format.size)


def _records(file: ScanFile, every_field: bool) -> Iterator[NDArray[np.uint8]]:
    return (run for part in range(len(file.parts)) for run in file.records(part, every_field))


def _digest(path: Path, sizes: set[int]) -> str | None:
    """None for a file that is missing, or whose size tells that it is none of the sources."""
    try:
        return sha256_of(path) if path.is_file() and path.stat().st_size in sizes else None
    except OSError as error:
        raise RailtwinError(f"{path}: cannot be read ({error.strerror}); check its permissions") from error
