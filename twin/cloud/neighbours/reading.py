"""Reads a cloud's files into a store and into columns, each part of a file on whichever worker is free."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from twin.cloud.neighbours.columns import Column
from twin.cloud.neighbours.scans import FirstPass, Part, Scans
from twin.cloud.neighbours.store import RECORD, Store, store_of, tiled_records
from twin.runtime.pool import Pool
from twin.runtime.progress import Progress
from twin.runtime.shared_files import WORD, RangeWriter, Written, holds, page_starts, reserve
from twin.scans.reader import ScanFile

Note = TypeVar("Note")
# Takes a file and a run of its records. Returns each column's values for them, and a note for the caller.
Extract = Callable[[ScanFile, NDArray[np.uint8]], tuple[list[np.ndarray], Note]]


class _PartRead(NamedTuple):
    runs: NDArray[np.int64]  # as `tiled_records` gives them
    written: list[Written]
    noted: FirstPass


def stored(scans: Scans, stem: Path, pool: Pool, progress: Progress, *, with_noise: bool = False) -> Store:
    """Read scans into a store of 16 bytes a point, in files named after `stem`, which must be unique within the job."""
    progress("Reading points", 0, scans.total)
    path, starts = stem.with_suffix(".points"), page_starts([RECORD * part.points for part in scans.parts])
    reserve(path, starts[-1])
    scans.make_spool(stem.with_suffix(".records"), pool)

    def is_whole(read: _PartRead) -> bool:
        return holds(path, read.written) and (scans.spool is None or holds(scans.spool, read.noted.spooled))

    items, runs = list(zip(scans.parts, starts, strict=False)), []
    found = pool.checkpointed_map(path.name, partial(_read, scans, path, with_noise), items, is_whole)
    for read, part in zip(found, scans.parts, strict=True):
        runs.append(read.runs)
        scans.corners += read.noted.corners
        progress("Reading points", part.first + part.points, scans.total)
    return store_of(path, np.vstack(runs), scans.total, pool)


def _read(scans: Scans, path: Path, with_noise: bool, item: tuple[Part, int]) -> _PartRead:
    part, start = item
    file, points, noted = scans.files[part.file], RangeWriter(path, start), FirstPass()
    runs, number, place = [np.empty((0, 4), np.int64)], part.first, start * WORD // RECORD
    for run, chunk in scans.first_pass(part, noted):
        records, found = tiled_records(chunk, file.withheld(run) if with_noise else file.unwanted(run), number, place)
        points.add(records)
        runs.append(found)
        number, place = number + len(run), place + len(records)
    return _PartRead(np.vstack(runs), points.end(), noted)


def columns_of(
    scans: Scans, stem: Path, dtypes: Sequence[DTypeLike], extract: Extract[Note], pool: Pool, progress: Progress
) -> tuple[list[Column], list[Note]]:
    """Columns of what `extract` takes from scans that have been `stored` under `stem`, and its note on each run."""
    columns = [scans.column(stem.with_suffix(f".field-{i}"), dtype) for i, dtype in enumerate(dtypes)]

    def is_whole(found: tuple[list[list[Written]], list[Note]]) -> bool:
        return all(holds(column.path, written) for column, written in zip(columns, found[0], strict=True))

    notes, task = [], partial(_fill, scans, columns, extract)
    found = pool.checkpointed_map(f"{stem.name}.fields", task, range(len(scans.parts)), is_whole)
    for (_, some), part in zip(found, scans.parts, strict=True):
        notes += some
        progress("Reading fields", part.first + part.points, scans.total)
    return columns, notes


def _fill(scans: Scans, columns: list[Column], extract: Extract[Note], number: int) -> tuple[list, list[Note]]:
    part, fillings, notes = scans.parts[number], [column.filling(number) for column in columns], []
    for run in scans.records(part):
        values, note = extract(scans.files[part.file], run)
        for column, filling, each in zip(columns, fillings, values, strict=True):
            filling.add(each.astype(column.dtype, copy=False))
        notes.append(note)
    return [filling.end() for filling in fillings], notes
