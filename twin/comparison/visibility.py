"""A visibility test: does the other cloud occupy a point's place too, did it see through it, or was it hidden?"""

import math
from array import array
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ontology.errors import RailtwinError
from ontology.texts import MB, read_bytes
from twin.cloud.neighbours.columns import Column
from twin.cloud.neighbours.reading import columns_of
from twin.cloud.neighbours.scans import Scans
from twin.cloud.neighbours.search import SPARE, Found, cylinder, nearest, point
from twin.cloud.neighbours.store import Block
from twin.cloud.neighbours.tree import Coordinates, Patch, patch_of
from twin.comparison.normals import normals
from twin.comparison.settings import Settings
from twin.comparison.states import CONFIDENCE, Distances
from twin.inputs.delimited import AXES
from twin.inputs.tables import Sheet
from twin.runtime.compiled import kernel
from twin.runtime.pool import Pool
from twin.runtime.progress import Progress
from twin.scans.reader import ScanFile

RAYS = 3  # that must have passed through a spot: one may be a false echo
RAY_WIDTH = 0.5  # radii from a ray within which it passes through a spot
RAY_MARGIN = 16.0  # m beyond a block in which rays may end and still count
CLEARANCE = 3.0  # radii around a spot that must be empty, where no rays can be traced: leaves and wires come and go
BENEATH = 3  # points that the other cloud must have under it
COVER = 3  # of those that each point over it cancels: a roof or a crown outweighs the ground, and a wire does not
TALLEST = 50.0  # m above and below a spot in which its surroundings are looked for
PATH_STEP = 0.05  # m between the places of a path without times, of which the nearest is taken
MOST_PLACES = 2_000_000  # which take 130 MB; on a path of over 100 km they lie farther apart
LARGEST_PATH = 1000 * MB  # ten hours at 200 Hz are 400 MB
LONGEST_PATH = 1e6  # m
LATEST = 1e19  # of a time, which may be in nanoseconds since 1970
PATH_COLUMNS = {"time": ("time", "gps time", "gpstime", "timestamp", "seconds", "t"), **AXES}


def read_path(name: str | Path) -> NDArray[np.float64]:
    """A scanner's trajectory from a table: (n, 3) of x, y, z, or (n, 4) with the time first."""
    sheet = Sheet(name, read_bytes(name, LARGEST_PATH), PATH_COLUMNS, [list(AXES), list(PATH_COLUMNS)])
    if sheet.width == len(PATH_COLUMNS) and sheet.columns == {"x": 1, "y": 2, "z": 3}:
        sheet.columns["time"] = 0  # whatever it is called
    numbers, timed = array("d"), "time" in sheet.columns
    for row in sheet:
        if timed:
            numbers.append(sheet.number(row, "time", LATEST))
        numbers.extend([sheet.number(row, axis) for axis in AXES])
    if not numbers:
        raise RailtwinError(f"{name}: holds no scanner path; give lines of x,y,z or time,x,y,z")
    return np.frombuffer(numbers).reshape(-1, len(AXES) + timed)


class ScannerPath:
    """A scanner's trajectory. A point was scanned from its position at that GPS time, or without times the nearest."""

    def __init__(self, name: str | Path) -> None:
        self.name = name
        self.times: Column | None = None
        rows = read_path(name)
        along = np.r_[0, np.linalg.norm(np.diff(rows[:, -3:], axis=0), axis=1).cumsum()]
        if along[-1] > LONGEST_PATH:
            raise RailtwinError(f"{name}: the path is over {LONGEST_PATH / 1000:.0f} km long; check its columns")
        self.timed = rows.shape[1] == 4
        self._rows = rows[np.argsort(rows[:, 0], kind="stable")] if self.timed else rows
        if not self.timed:
            step = max(PATH_STEP, along[-1] / MOST_PLACES)
            steps = np.arange(0, along[-1] + step, step)
            self._tree = KDTree(np.column_stack([np.interp(steps, along, axis) for axis in rows.T]))

    def read_times(self, scans: Scans, stem: Path, pool: Pool, progress: Progress) -> None:
        """Read the GPS time of each point of scans that are stored under `stem`."""
        extract = partial(_times, str(self.name), *self._rows[[0, -1], 0])
        [self.times], _ = columns_of(scans, stem, ["f8"], extract, pool, progress)

    def places(self, patch: Patch, block: Block) -> NDArray[np.float64]:
        """(n, 3): the scanner's position for each point, from the block's origin. NaN for a time outside the path's."""
        if self.times is None:
            return self._tree.data[self._tree.query(patch.xyz.T + block.origin)[1]] - block.origin
        seconds, (times, *axes) = self.times.take(patch.index), self._rows.T
        return np.column_stack([np.interp(seconds, times, axis, np.nan, np.nan) for axis in axes]) - block.origin


def _times(name: str, first: float, last: float, file: ScanFile, run: NDArray[np.uint8]) -> tuple[list[NDArray], None]:
    form = file.header.point_format
    if "gps_time" not in form.dimension_names:
        raise RailtwinError(f"{file.path}: has no GPS times to match {name}; leave out the path's times")
    seconds = run.reshape(-1).view(form.dtype())["gps_time"]
    if seconds.max() < first or seconds.min() > last:
        raise RailtwinError(f"{name}: its times miss those of {file.path}; give both in one time system")
    return [seconds], None


def visibility(cores: Coordinates, mine: Patch, other: Patch, scanner: NDArray | None, settings: Settings) -> Distances:
    """Distances to `other`, up to `reach`: changed where it saw through. `scanner` (n, 3) has its rays' origins."""
    change, radius = Distances.unknown(cores.shape[1]), settings.radius + CONFIDENCE * settings.registration_error
    found = np.empty(len(other.index) + cores.shape[1] + 1 + SPARE, np.uint32)
    _nearest(cores, other, 1, settings.reach, change.distance, found, np.empty(1 + SPARE, np.float32))
    change.lod[change.distance <= radius] = radius
    unmatched = np.flatnonzero(~(change.distance <= (CLEARANCE if scanner is None else 1) * radius))
    votes = np.zeros(len(unmatched), np.int64)
    if scanner is None:
        _beneath(cores.take(unmatched, axis=1), other, radius, votes, found)
        free = unmatched[votes >= BENEATH]
    else:
        spots = patch_of(cores.take(unmatched, axis=1))
        _cast(spots, normals(mine, spots.xyz, settings.normal_radii), other.xyz, scanner, radius, votes, found)
        free = unmatched[spots.index[votes >= RAYS]]
    change.distance[free], change.lod[free] = np.fmin(change.distance[free], settings.reach), radius
    return change


@kernel
def _nearest(
    cores: Coordinates, other: Patch, k: int, reach: float, out: NDArray, found: Found, squares: NDArray
) -> None:
    for i in range(len(out)):
        if nearest(other, point(cores, i), k, reach, found, squares):
            out[i] = math.sqrt(squares[0])


@kernel
def _beneath(spots: Coordinates, other: Patch, radius: float, votes: NDArray, found: NDArray) -> None:
    """Count the points straight under each spot, less those over it, which may have hidden it."""
    for i in range(len(votes)):
        centre = point(spots, i)
        for j in range(cylinder(other, centre, (0.0, 0.0, 1.0), radius, TALLEST, found)):
            votes[i] += 1 if other.xyz[2, found[j]] < centre[2] else -COVER


@kernel
def _cast(
    spots: Patch, facing: NDArray, ends: Coordinates, starts: NDArray, radius: float, votes: NDArray, found: Found
) -> None:
    """Count the rays that cross each spot's surface there, and end well behind it. One that skims it says nothing."""
    for ray in range(len(starts)):
        x, y, z = ends[0, ray] - starts[ray, 0], ends[1, ray] - starts[ray, 1], ends[2, ray] - starts[ray, 2]
        length = math.sqrt(x * x + y * y + z * z)
        if not length > 0:
            continue
        middle = np.float32(ends[0, ray] - x / 2), np.float32(ends[1, ray] - y / 2), np.float32(ends[2, ray] - z / 2)
        direction = x / length, y / length, z / length
        for j in range(cylinder(spots, middle, direction, RAY_WIDTH * radius, length / 2, found)):
            i = found[j]
            behind = before = 0.0
            for axis in range(3):
                behind += (ends[axis, ray] - spots.xyz[axis, i]) * facing[i, axis]
                before += (starts[ray, axis] - spots.xyz[axis, i]) * facing[i, axis]
            votes[i] += behind * before < 0 and abs(behind) > radius
