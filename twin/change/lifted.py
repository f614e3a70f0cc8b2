"""Whether track that a survey did not find has been taken up: where its rails lay, the survey saw the bare bed."""

import numpy as np

from twin.change.courses import CANT, GAUGE, Course
from twin.change.layers import column_values
from twin.change.occupancy import HEIGHT_STEP, RELIEF_STEP
from twin.change.state import Sync
from twin.change.visibility import DENSE
from twin.geometry.pairing import Mask, runs

PIECE = 3.0  # m of track judged at a time
BAND = 0.25  # m to either side of a rail's place, so that one which is a little off still shows
HALF_HEAD = 0.035  # m
SEEN = 0.7  # of the columns along a rail, that must show the bed
TOP = 0.8  # the quantile of the columns' tops that is held against the rail: that fills over a fifth of them
UNDER = 0.1  # m under the rail tops that the bed lies at the least
FLAT = 0.1  # m that bare bed rises over its median at the most; the lowest rails stand 0.13 m over their sleepers


def bare(sync: Sync, course: Course, unseen: Mask) -> Mask:
    """The vertices among `unseen` at which both rails' places show the bed, with nothing standing on it."""
    frame, grid, found = course.frame, sync.later.occupancy, np.zeros(len(unseen), bool)
    clear = unseen & (sync.later.ground_seen(frame.points, 0.0) > 0) & sync.later.open_over(frame.points)
    for stretch in runs(clear, frame.stations, PIECE, PIECE):
        count = max(int(np.ptp(frame.stations[stretch]) / PIECE), 1)
        for piece in np.array_split(np.arange(stretch.start, stretch.stop), count):
            found[piece], rows = True, course.rows[piece]
            for side in (-1, 1):
                left, up = side * (rows[:, GAUGE] / 2 + HALF_HEAD), side * rows[:, CANT] / 2
                rail = np.vstack([frame.position(frame.stations[piece], left + by, up) for by in (-BAND, 0, BAND)])
                columns = grid.voxels(rail)[0]
                seen = (column_values(grid.height, columns) > 0) & (column_values(grid.crowd, columns) >= DENSE)
                if seen.mean() < SEEN:
                    found[piece] = False
                    continue
                columns = columns[seen]
                bed = grid.middles(columns)[:, 2] + grid.height.flat[columns] * HEIGHT_STEP - rail[seen, 2]
                middle, high = np.median(bed), np.quantile(bed + grid.relief.flat[columns] * RELIEF_STEP, TOP)
                # Heights tell nothing by themselves in a survey that could not be registered, but flatness does.
                found[piece] &= (middle < -UNDER and high - middle < FLAT) or (
                    sync.registration.anchors > 0 and high < -UNDER
                )
    return found & unseen
