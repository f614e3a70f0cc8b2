"""The ground of a patch of points, by morphological filters on a grid of the lowest point in each cell.

`heights` does all that within a kernel. Detectors that have grids of their own use `lowest` and the SciPy filters.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from twin.runtime.compiled import kernel

GRID = 0.256  # m; three cells span more than a rail, even one that photogrammetry has smeared to 0.3 m
STONES = 0.1  # m; ballast, sleepers and noise lie within this of the ground's underside
EMPTY = np.float32(1e9)  # the height of a cell without a point

Grid = NDArray[np.float32]


@kernel
def lowest(
    points: NDArray[np.float32], corner: tuple[float, float], cell: tuple[float, float], shape: tuple[int, int]
) -> Grid:
    """The height of the lowest of `points` (3, n) in each cell of a grid that holds them all, or EMPTY."""
    low = np.full(shape, EMPTY)
    for i in range(points.shape[1]):
        row, column = int((points[0, i] - corner[0]) * (1 / cell[0])), int((points[1, i] - corner[1]) * (1 / cell[1]))
        low[row, column] = min(low[row, column], points[2, i])
    return low


def eroded(grid: NDArray, reach: int) -> NDArray:
    """A grey erosion: the least value within `reach` cells of each."""
    return ndimage.minimum_filter(grid, 2 * reach + 1, mode="nearest")


def dilated(grid: NDArray, reach: int) -> NDArray:
    """A grey dilation: the greatest value within `reach` cells of each."""
    return ndimage.maximum_filter(grid, 2 * reach + 1, mode="nearest")


def ground_under(low: Grid, reach: int, tolerance: float) -> Grid:
    """The ground from a grid of `lowest` points. Any within `tolerance` m of it is kept, as filters shave crests.

    An opening takes off what is narrower than `reach` cells either way, and a closing fills the pits of low outliers.
    """
    seen = low < EMPTY
    opened = dilated(np.where(seen, eroded(low, reach), -EMPTY), reach)
    closed = eroded(np.where(seen, dilated(np.where(seen, opened, -EMPTY), 1), EMPTY), 1)
    ground = np.where(eroded(seen, 1), closed, np.where(seen, opened, EMPTY))
    return np.where(abs(low - ground) < tolerance, low, ground)


@kernel
def heights(points: NDArray[np.float32], half: float) -> NDArray[np.float32]:
    """The height (n,) over the ground of `points` (3, n), which lie within `half` m of the origin in plan."""
    count = points.shape[1]
    side = int(2 * half / GRID) + 4  # with an empty rim, so that every cell has eight neighbours
    cells = np.empty(count, np.int32)
    for i in range(count):
        cells[i] = int((points[1, i] + half) / GRID + 1) * side + int((points[0, i] + half) / GRID + 1)
    # An opening takes off what is narrow and keeps slopes and steps.
    under = _min_max_filter(_min_max_filter(_robust_lowest(points[2], cells, side), side, 1.0), side, -1.0)
    above = np.empty(count, np.float32)
    sums, counts = np.zeros(side * side), np.zeros(side * side)  # 64 bits, so that the points' order is immaterial
    for i in range(count):
        cell = cells[i]
        east, north = (points[0, i] + half) / GRID % 1 - 0.5, (points[1, i] + half) / GRID % 1 - 0.5
        above[i] = points[2, i] - under[cell] - east * _slope(under, cell, 1) - north * _slope(under, cell, side)
        if abs(above[i]) < STONES:
            sums[cell] += above[i]
            counts[cell] += 1
    # The opening runs under the noise: lift it to the mean of the ground's own points.
    lift = np.zeros(side * side, np.float32)
    for cell in range(side + 1, side * side - side - 1):
        total, number = 0.0, 1e-6
        for row in range(cell - side, cell + side + 1, side):
            total += sums[row - 1] + sums[row] + sums[row + 1]
            number += counts[row - 1] + counts[row] + counts[row + 1]
        lift[cell] = total / number
    for i in range(count):
        above[i] -= lift[cells[i]]
    return above


@kernel
def _robust_lowest(z: NDArray[np.float32], cells: NDArray[np.int32], side: int) -> NDArray[np.float32]:
    """Each cell's third lowest point where it has enough, since low outliers lie under the ground."""
    lowest, counts = np.full((side * side, 3), EMPTY), np.zeros(side * side, np.int32)
    for i in range(len(cells)):
        cell, value = cells[i], z[i]
        counts[cell] += 1
        for rank in range(3):
            lowest[cell, rank], value = min(lowest[cell, rank], value), max(lowest[cell, rank], value)
    low = np.empty(side * side, np.float32)
    for cell in range(side * side):
        low[cell] = lowest[cell, min(counts[cell] // 6, 2)]
    return low


@kernel
def _min_max_filter(grid: NDArray[np.float32], side: int, sign: float) -> NDArray[np.float32]:
    """The least (sign 1) or greatest (-1) of each filled cell and its filled neighbours."""
    out = np.full(len(grid), EMPTY)
    for cell in range(len(grid)):
        if grid[cell] < EMPTY:
            best = sign * grid[cell]
            for row in range(cell - side, cell + side + 1, side):
                for other in range(row - 1, row + 2):
                    best = min(best, sign * grid[other] if grid[other] < EMPTY else best)
            out[cell] = sign * best
    return out


@kernel
def _slope(grid: NDArray[np.float32], cell: int, step: int) -> float:
    """The gentler of the rises to a cell's two neighbours (a minmod limiter), so that a step or a pit tilts nothing."""
    before, after = grid[cell] - grid[cell - step], grid[cell + step] - grid[cell]
    return max(min(before, after), 0.0) + min(max(before, after), 0.0)
