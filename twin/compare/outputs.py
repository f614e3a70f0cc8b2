"""The files of a comparison, which appear together or not at all."""

import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path

import laspy
import numpy as np

from ontology.errors import RailtwinError
from twin.compare.states import Change
from twin.exporting import MARK_WITHIN, refuse_if_precious
from twin.neighbours.columns import Column
from twin.neighbours.scans import Scans, mark
from twin.store import NO_ROOM, exit_on_termination

COMMAND = "compare"
MARK = mark(COMMAND).decode()
RESULT = np.dtype([("distance", "f4"), ("lod", "f4"), ("measured", "?")])
FIELDS = (
    ("distance", "f4", "From A to B, in metres"),
    ("lod", "f4", "Level of detection, in metres"),
    ("state", "u1", "0 unchanged 1 changed 2 unknown"),
)


@contextmanager
def drafts(files: list[Path]) -> Iterator[Path]:
    """A hidden folder, whose files of the same names replace `files` if the block ends well. It takes scratch too."""
    try:
        targets = [Path(os.path.realpath(file)) for file in files]
        for file, target in zip(files, targets, strict=True):
            refuse_if_precious(file, target)
            if target.exists() and target.stat().st_size:
                with target.open("rb") as stream:
                    if MARK.encode() not in stream.read(MARK_WITHIN):
                        raise RailtwinError(f"{file}: exists, and is no result of compare; remove it, or change -o")
        nearest = next(parent for parent in targets[0].parents if parent.exists())
        with exit_on_termination(), tempfile.TemporaryDirectory(".partial", ".railtwin-", nearest) as folder:
            yield Path(folder)
            targets[0].parent.mkdir(parents=True, exist_ok=True)
            for file, target in zip(files, targets, strict=True):
                Path(folder, file.name).replace(target)
    except OSError as error:
        mend = "free some space or choose another disk" if error.errno in NO_ROOM else "choose another place"
        raise RailtwinError(f"{files[0]}: cannot be written ({error.strerror or error}); {mend}") from error


def keep(results: Column, numbers: np.ndarray, change: Change, signed: bool) -> None:
    rows = np.empty(len(numbers), RESULT)
    rows["distance"], rows["lod"], rows["measured"] = change.distance if signed else abs(change.distance), change.lod, 1
    results.put(numbers, rows)


def write_points(path: Path, cores: Scans, results: Column, pool: Executor) -> None:
    """Withheld points, noise and outliers keep their places, and are unknown."""

    def fill(points: laspy.PackedPointRecord, numbers: slice) -> None:
        rows = results.take(numbers)
        change = Change(*(np.where(rows["measured"], rows[name], np.float32(np.nan)) for name in Change._fields))
        points.array["distance"], points.array["lod"], points.array["state"] = *change, change.state()

    cores.write(path, COMMAND, [laspy.ExtraBytesParams(*field) for field in FIELDS], fill, pool)
