"""The ground beside the tracks, from a twin's occupancy grid."""

import numpy as np

from exporters.ground import STEP, Vertices
from twin.change.layers import lowest
from twin.change.occupancy import BLOCK, HEIGHT_STEP, LAYER, SIDE, OccupancyGrid, corner_of
from twin.cloud.packed import CELL

PATCH = round(STEP / CELL)  # columns along the side of the patch that gives one vertex
FEWEST = 3  # of its columns that must hold points
BATCH = 4096  # blocks at a time, so that memory does not follow the line's length


def ground_vertices(grid: OccupancyGrid) -> Vertices:
    """One for each patch that holds points, at its columns' lower median."""
    batches = (_vertices(grid, slice(first, first + BATCH)) for first in range(0, len(grid.keys) + 1, BATCH))
    return Vertices(*map(np.concatenate, zip(*batches, strict=True)))


def _vertices(grid: OccupancyGrid, some: slice) -> Vertices:
    """Of some blocks. A column has the bed's height, or else that of its lowest layer's middle."""
    occupied, height, count = grid.occupied[some], grid.height[some], SIDE // PATCH
    layer = np.frexp(lowest(occupied).astype(np.float32))[1].astype(np.float32) - 0.5
    heights = np.where(height > 0, height * np.float32(HEIGHT_STEP), np.where(occupied > 0, layer * LAYER, np.inf))
    patches, beds = (
        each.reshape(-1, count, PATCH, count, PATCH).swapaxes(2, 3).reshape(-1, PATCH**2)
        for each in (heights, height > 0)
    )
    seen = np.count_nonzero(np.isfinite(patches), axis=1)
    kept = np.flatnonzero(seen >= FEWEST)
    block, row, column = np.unravel_index(kept, (len(height), count, count))
    z = np.sort(patches)[kept, (seen[kept] - 1) // 2].astype(float).round(3) + grid.floors[some][block] * LAYER
    cells = (corner_of(grid.keys[some][block]) / BLOCK).round().astype(np.int64) * count + np.c_[column, row]
    return Vertices(cells, z, np.count_nonzero(beds, axis=1)[kept] > PATCH**2 / 2)
