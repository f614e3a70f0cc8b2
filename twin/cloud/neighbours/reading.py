"""A cloud's files into a store and into columns, with each part of each file read by whichever worker is free."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from twin.cloud.neighbours.columns import Column
from twin.cloud.neighbours.scans import Part, Scans
from twin.cloud.neighbours.store import RECORD, Store, grouped, store_of
from twin.runtime.pool import Pool
from twin.runtime.progress import Progress
from twin.runtime.shared_files import WORD, Filling, Written, holds, reserve, starts_for
from twin.scans.chunk import Chunk
from twin.scans.lattice import metres
from twin.scans.reader import ScanFile, integers

Note = TypeVar("Note")
# A file and a run of its records, to a value of each point for each column, and what else the caller is to have.
Extract = Callable[[ScanFile, NDArray[np.uint8]], tuple[list[np.ndarray], Note]]


class Read(NamedTuple):
    runs: NDArray[np.int64]  # as `grouped` gives them
    corners: list[NDArray[np.float64]]
    written: list[Written]
    spooled: list[Written]


def stored(scans: Scans, stem: Path, pool: Pool, progress: Progress, *, with_noise: bool = False) -> Store:
    """At 16 bytes a point, in files whose names start as `stem`. That name must be the cloud's own within the job."""
    progress("Reading points", 0, scans.total)
    path, starts = stem.with_suffix(".points"), starts_for([RECORD * part.points for part in scans.parts])
    reserve(path, starts[-1])
    scans.make_spool(stem.with_suffix(".records"), pool)

    def is_whole(read: Read) -> bool:
        return holds(path, read.written) and (scans.spool is None or holds(scans.spool, read.spooled))

    items, runs, corners = list(zip(scans.parts, starts, strict=False)), [], []
    found = pool.kept(path.name, partial(_read, scans, path, with_noise), items, is_whole)
    for read, part in zip(found, scans.parts, strict=True):
        runs.append(read.runs)
        corners += read.corners
        progress("Reading points", part.first + part.points, scans.total)
    scans.bounds = (np.min(corners, 0), np.max(corners, 0)) if corners else None
    return store_of(path, np.vstack(runs), scans.total, pool)


def _read(scans: Scans, path: Path, with_noise: bool, item: tuple[Part, int]) -> Read:
    part, start = item
    file, way = scans.files[part.file], scans.ways[part.file]
    points = Filling(path, start)
    spool = Filling(scans.spool, part.spooled_at) if scans.spool and file.costly else None
    runs, corners, number, place = [np.empty((0, 4), np.int64)], [], part.first, start * WORD // RECORD
    for run in file.records(part.number, spool is not None):
        if spool:
            spool.add(run)
        chunk = Chunk(integers(run), way.scale, way.offset)
        if way.projection:
            chunk = Chunk(metres(integers(run), way), np.ones(3), np.zeros(3))
        if scans.to_write:
            placed = chunk.xyz[np.isfinite(chunk.xyz).all(axis=1)] if way.projection else chunk.xyz
            ends = np.array([(axis.min(), axis.max()) for axis in placed.T]).T if len(placed) else placed
            corners += list(ends * chunk.scale + chunk.offset)
        unwanted = file.withheld(run) if with_noise else file.unwanted(run)
        records, found = grouped(chunk, unwanted, number, place)
        points.add(records)
        runs.append(found)
        number, place = number + len(run), place + len(records)
    return Read(np.vstack(runs), corners, points.end(), spool.end() if spool else [])


def columns_of(
    scans: Scans, stem: Path, dtypes: Sequence[DTypeLike], extract: Extract[Note], pool: Pool, progress: Progress
) -> tuple[list[Column], list[Note]]:
    """From scans that have been `stored` under that `stem`. Also the note of each run."""
    columns = [scans.column(stem.with_suffix(f".field-{i}"), dtype) for i, dtype in enumerate(dtypes)]

    def is_whole(found: tuple[list[list[Written]], list[Note]]) -> bool:
        return all(holds(column.path, written) for column, written in zip(columns, found[0], strict=True))

    notes, task = [], partial(_fill, scans, columns, extract)
    found = pool.kept(f"{stem.name}.fields", task, range(len(scans.parts)), is_whole)
    for (_, some), part in zip(found, scans.parts, strict=True):
        notes += some
        progress("Reading fields", part.first + part.points, scans.total)
    return columns, notes


def _fill(
    scans: Scans, columns: list[Column], extract: Extract[Note], number: int
) -> tuple[list[list[Written]], list[Note]]:
    part, fillings, notes = scans.parts[number], [column.filling(number) for column in columns], []
    for run in scans.records(part):
        values, note = extract(scans.files[part.file], run)
        for column, filling, each in zip(columns, fillings, values, strict=True):
            filling.add(each.astype(column.dtype, copy=False))
        notes.append(note)
    return [filling.end() for filling in fillings], notes
