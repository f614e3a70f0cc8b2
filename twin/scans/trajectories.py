"""Tells a vehicle's trajectory that was saved as a point cloud from the tiles beside it."""

import re

import numpy as np

from twin.scans.area import DEGREE
from twin.scans.las import LasFile
from twin.scans.reader import ScanFile

WINDING = 10  # times its extent that a trajectory may be long; the line through a scan's points is thousands
DENSEST = 1000  # points per metre of extent, which 200 positions a second give at a fifth of walking pace
SPARSER = 5  # times fewer points per metre than the largest tile has; no other file is looked into
FEWEST, SHORTEST = 20, 10.0  # points and metres; less cannot be told from the corner of a tile
ROUNDING = 3  # coordinate steps by which rounding makes one stride differ from the last
SWERVE = 0.05  # of a stride by which the next may differ; a scanner's noise along a wire or a kerb is more
SMOOTH_SHARE = 0.8  # of the strides; the others are jolts, and gaps between runs
NAMED = re.compile(r"(?i)traj|sbet|(?<![a-z])pose")


def trajectories_among(files: list[ScanFile]) -> list[ScanFile]:
    """The files that are trajectories. Only those that their headers show to be very sparse are read."""
    filled = [file for file in files if file.point_count >= FEWEST]
    if len(filled) < 2:
        return []
    most = min(DENSEST, _density(max(filled, key=lambda file: file.point_count)) / SPARSER)
    return [file for file in filled if _density(file) <= most and _is_trajectory(file)]


def _unit_lengths(file: ScanFile) -> np.ndarray:
    """(3,): roughly the metres in a unit of each axis."""
    return np.array([DEGREE, DEGREE, 1] if file.seems_in_degrees else [1, 1, 1])


def _density(file: ScanFile) -> float:
    size = file.header.maxs - file.header.mins if isinstance(file, LasFile) else np.ptp(file.sample, axis=0)
    with np.errstate(all="ignore"):  # a header's bounds may be anything
        return float(file.point_count / np.linalg.norm(size * _unit_lengths(file)))


def _is_trajectory(file: ScanFile) -> bool:
    """Whether the points form one line. Unless its name says so too, it must lack a scanner's noise and intensities."""
    run = next(file.points(0), None)
    if run is None or len(run.xyz) < FEWEST:
        return False
    points = run.xyz * file.scales * _unit_lengths(file)
    strides = np.diff(points, axis=0)
    lengths, extent = np.linalg.norm(strides, axis=1), np.linalg.norm(np.ptp(points, axis=0))
    if extent < SHORTEST or lengths.sum() > WINDING * extent:
        return False
    if NAMED.search(file.path.stem):
        return True
    allowed = ROUNDING * (file.steps * _unit_lengths(file)).max() + SWERVE * lengths[1:]
    if np.mean(np.linalg.norm(np.diff(strides, axis=0), axis=1) <= allowed) < SMOOTH_SHARE:
        return False
    return run.intensity is None or bool((run.intensity == run.intensity[0]).all())
