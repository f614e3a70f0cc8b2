"""The files of a comparison, which appear together or not at all."""

from concurrent.futures import Executor
from pathlib import Path

import laspy
import numpy as np

from twin.compare.states import Change
from twin.neighbours.columns import Column
from twin.neighbours.scans import Scans, mark

COMMAND = "compare"
MARK = mark(COMMAND).decode()
RESULT = np.dtype([("distance", "f4"), ("lod", "f4"), ("measured", "?")])
FIELDS = (
    ("distance", "f4", "From A to B, in metres"),
    ("lod", "f4", "Level of detection, in metres"),
    ("state", "u1", "0 unchanged 1 changed 2 unknown"),
)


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
