"""Whether a survey that could not be registered shows the twin's ground, and so may tell what is gone from it."""

import numpy as np

from ontology.alignment import Floats
from twin.change.layers import column_values
from twin.change.occupancy import GRIDS, HEIGHT_STEP, OccupancyGrid

SAME_GROUND = 0.15  # m in the median; taking up sleepers lowers a bed by less, and a bed stands twice as high


def shows_same_ground(old: OccupancyGrid, new: OccupancyGrid, tracks: list[Floats]) -> bool:
    """Whether the heights agree under the twin's `tracks` and as a whole, since a field may pass either test."""
    old = old.on(new.keys, new.floors)
    both = (old.height > 0) & (new.height > 0)
    apart = abs(old.height.astype(np.int32) - new.height) * HEIGHT_STEP
    columns = new.voxels(np.vstack([np.empty((0, 3)), *tracks]))[0]
    bed = columns[column_values(both, columns) > 0]
    return len(bed) > 0 and max(np.median(apart.flat[bed]), np.median(apart[both])) < SAME_GROUND


def blank_known(old: OccupancyGrid, new: OccupancyGrid) -> None:
    """Take out of `new` the blocks that earlier surveys have seen, which then count as not seen again."""
    known = old.on(new.keys, new.floors).crowd.any(axis=(1, 2))
    for name in GRIDS:
        getattr(new, name)[known] = 0
