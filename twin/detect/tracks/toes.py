"""Extrapolates a branch back to its toe.

Over its first metres a branch's rails touch those of the track that it leaves, so they cannot be measured. Beyond them
the two part as s²/2R: the root of their distance is a straight line, which meets zero at the toe.
"""

import math
from typing import NamedTuple

import numpy as np

from ontology.alignment import Floats
from twin.geometry.track_frame import TrackFrame

PARTED = 0.16, 1.0  # m between the centrelines: where the heads are clear, and where even a 1:9 curve has not ended
NEAREST_END = 2.2  # m; a track that ends closer to another can only run into it
FEWEST_METRES = 7.0  # of branch that the curve is fitted to
FARTHEST_TOE = 70.0  # m beyond the branch's last rail: more than the longest high-speed blade
RADII = 12.0, 12000.0  # m between branch and track: from a tramway's turnouts to a high-speed line's
LEVEL = 0.25  # m; rails that meet are on the same sleepers


class Toe(NamedTuple):
    """How a branch's end runs into its parent."""

    parent: int
    keep: int  # how many of the branch's vertices are kept
    stations: Floats  # on the parent, from the last vertex that is kept up to the toe
    offsets: Floats


def find_toe(branch: TrackFrame, measured: np.ndarray, parents: list[TrackFrame], step: float) -> Toe | None:
    """The toe of the branch's last end on one of `parents`, if any. Only its `measured` vertices are fitted."""
    ends = {i: parent.locate(branch.points[-1:]) for i, parent in enumerate(parents) if parent.near(branch)}
    near = sorted((abs(u[0]), i) for i, (_, u, z) in ends.items() if abs(u[0]) < NEAREST_END and abs(z[0]) < LEVEL)
    return next((toe for _, i in near if (toe := _fit(branch, measured, i, parents[i], step))), None)


def _fit(branch: TrackFrame, measured: np.ndarray, index: int, parent: TrackFrame, step: float) -> Toe | None:
    first = int(np.searchsorted(branch.stations, branch.length - 2 * FARTHEST_TOE))
    stations, offsets, _ = parent.locate(branch.points[first:])
    away = np.flatnonzero(~(abs(offsets) < NEAREST_END + 1))
    use = measured[first:] & (abs(offsets) > PARTED[0]) & (np.arange(len(offsets)) > away.max(initial=-1))
    if use.sum() < 3:
        return None
    last = np.flatnonzero(use)[-1]
    use &= offsets * offsets[last] > 0
    use &= (abs(offsets) < PARTED[1]) | (abs(stations - stations[last]) < FEWEST_METRES)
    if use.sum() < 3:
        return None
    root = np.sqrt(abs(offsets[use]))
    # The root's error falls as the distance grows.
    at_last, slope = np.polynomial.polynomial.polyfit(stations[use] - stations[last], root, 1, w=root)
    towards = np.sign(stations[last] - stations[use][0])
    converges = slope * towards < 0 and 0 < at_last < FARTHEST_TOE * abs(slope)
    if not (converges and RADII[0] < 1 / (2 * slope**2) < RADII[1]):
        return None
    toe = float(np.clip(stations[last] - at_last / slope, 0, parent.length))
    along = np.linspace(stations[last], toe, math.ceil(abs(toe - stations[last]) / step) + 1)
    fitted = (at_last + slope * (along - stations[last])) ** 2
    found = Toe(index, first + int(last) + 1, along, np.sign(offsets[last]) * fitted)
    return found if abs(toe - stations[last]) > step / 2 else None
