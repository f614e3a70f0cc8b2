"""The files of a comparison, which appear together or not at all."""

from pathlib import Path

import laspy
import numpy as np

from twin.cloud.neighbours.results import Results
from twin.cloud.neighbours.scans import Scans, mark
from twin.comparison.states import Change
from twin.runtime.pool import Pool

COMMAND = "compare"
MARK = mark(COMMAND).decode()
UNMEASURED = np.array([(np.nan, np.nan)], [("distance", "f4"), ("lod", "f4")])
FIELDS = (
    ("distance", "f4", "From A to B, in metres"),
    ("lod", "f4", "Level of detection, in metres"),
    ("state", "u1", "0 unchanged 1 changed 2 unknown"),
)


def rows_of(change: Change, signed: bool) -> np.ndarray:
    rows = np.empty(len(change.lod), UNMEASURED.dtype)
    rows["distance"], rows["lod"] = change.distance if signed else abs(change.distance), change.lod
    return rows


def write_points(path: Path, cores: Scans, results: Results, pool: Pool) -> None:
    """Withheld points, noise and outliers keep their places, and are unknown."""

    def fill(points: laspy.PackedPointRecord, rows: np.ndarray) -> None:
        change = Change(rows["distance"], rows["lod"])
        points.array["distance"], points.array["lod"], points.array["state"] = *change, change.state()

    cores.write(path, cores.layout(COMMAND, FIELDS), results, fill, pool)
