"""Terrain models on a grid. Arrays in, arrays out.

Grids are indexed [row, column] from their south-west corner, and hold NaN where there is no ground to be seen.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from twin.cloud.ground import Grid
from twin.runtime.compiled import kernel

FEWEST = 5  # points in a cell: three for a plane, and two to tell its error
STEEPEST = 1.2  # rise over run; loose ground stands at 0.7, and what is steeper than this is a wall or a crown
ROUGH = 0.15  # m of stones, rails and grass over a cell's low point, besides its slope
SLOPE_SIGMA = 0.5  # the prior on a slope that the points do not fix, as where they lie on one scan line
TRIM_SIGMAS = 3.0  # standard deviations from a cell's plane beyond which a point is no ground
TRIMMED_VARIANCE = 0.973  # share of a normal error's that the trim keeps; the mean is less sure by as much again
LEAST_SIGMA = 0.0005  # m, as coordinates come in millimetres
LEDGE = 0.5  # m that ground may step up at once, besides its slope
REACH = 3.0  # m from a roof's or a crown's cell within which lower ground gives it away
ROUNDS = 3  # of fitting and trimming


class Terrain(NamedTuple):
    """A digital terrain model, in m."""

    height: Grid  # at each cell's middle
    error: Grid  # its standard deviation


def terrain_model(xyz: NDArray, corner: tuple[float, float], shape: tuple[int, int], cell: float) -> Terrain:
    """Trimmed least-squares planes through each cell's lowest points (3, n). Heights are float32: keep them < 1000 m.

    Points off the grid are passed over. A grid that is part of a larger one is right but for a rim of `REACH`.
    """
    local, cells = np.empty(xyz.shape, np.float32), np.empty(xyz.shape[1], np.int32)
    height, error = np.full((2, *shape), np.nan, np.float32)
    starts = np.zeros(height.size + 2, np.int64)
    _by_cell(xyz, (float(corner[0]), float(corner[1])), height.shape, float(cell), cells, starts, local)
    _fit_planes(local, starts[:-1], float(cell), height, error)
    ceiling, cone = np.nan_to_num(height, nan=np.inf), -STEEPEST * cell * np.hypot(*np.mgrid[-1:2, -1:2])
    for _ in range(math.ceil(REACH / cell)):  # a slope-based filter: no ground rises more steeply from lower ground
        ceiling = ndimage.grey_erosion(ceiling, structure=cone, mode="constant", cval=np.inf)
    aloft = height > ceiling + LEDGE
    height[aloft] = error[aloft] = np.nan
    return Terrain(height, error)


@kernel
def _by_cell(
    xyz: NDArray, corner: tuple[float, float], shape: tuple, cell: float, cells: NDArray, starts: NDArray, out: NDArray
) -> None:
    """A counting sort of the points by cell into `out`, with x and y from the corner. Any off the grid is left out."""
    for i in range(len(cells)):
        x, y = (xyz[0, i] - corner[0]) * (1 / cell), (xyz[1, i] - corner[1]) * (1 / cell)
        cells[i] = int(y) * shape[1] + int(x) if 0 <= x < shape[1] and 0 <= y < shape[0] else -1
        starts[cells[i] + 2] += cells[i] >= 0
    for i in range(2, len(starts)):
        starts[i] += starts[i - 1]
    for i in range(len(cells)):
        if cells[i] >= 0:
            place = starts[cells[i] + 1]
            out[0, place], out[1, place], out[2, place] = xyz[0, i] - corner[0], xyz[1, i] - corner[1], xyz[2, i]
            starts[cells[i] + 1] += 1


@kernel
def _fit_planes(xyz: NDArray[np.float32], starts: NDArray[np.int64], cell: float, height: Grid, error: Grid) -> None:
    for number in range(len(starts) - 1):
        first, last = starts[number], starts[number + 1]
        if last - first < FEWEST:
            continue
        row, column = divmod(number, height.shape[1])
        lowest = second = third = math.inf
        for i in range(first, last):
            z = float(xyz[2, i])
            lowest, second, third = min(lowest, z), min(second, max(lowest, z)), min(third, max(second, z))
        # Low outliers lie under the ground, so the layer starts from the third lowest point.
        level, east, north, band, variance = third, 0.0, 0.0, ROUGH + STEEPEST * cell, math.nan
        for _ in range(ROUNDS):
            n = sx = sy = sz = xx = xy = yy = xz = yz = zz = 0.0
            for i in range(first, last):
                x, y, z = xyz[0, i] - (column + 0.5) * cell, xyz[1, i] - (row + 0.5) * cell, xyz[2, i] - third
                if abs(z + third - level - east * x - north * y) <= band:
                    n, sx, sy, sz = n + 1, sx + x, sy + y, sz + z
                    xx, xy, yy, xz, yz, zz = xx + x * x, xy + x * y, yy + y * y, xz + x * z, yz + y * z, zz + z * z
            if n < FEWEST:
                variance = math.nan
                break
            x, y, z = sx / n, sy / n, sz / n
            xx, xy, yy, xz, yz, zz = xx - sx * x, xy - sx * y, yy - sy * y, xz - sx * z, yz - sy * z, zz - sz * z
            scatter = LEAST_SIGMA**2
            for _ in range(2):  # ridge regression: the noise weighs the slope's prior, and the plane gives the noise
                a, b = xx + scatter / SLOPE_SIGMA**2, yy + scatter / SLOPE_SIGMA**2
                determinant = a * b - xy * xy
                east, north = (b * xz - xy * yz) / determinant, (a * yz - xy * xz) / determinant
                scatter = max((zz - east * xz - north * yz) / (n - 3), LEAST_SIGMA**2)
                variance = scatter * (1 / n + (b * x * x - 2 * xy * x * y + a * y * y) / determinant)
            # An error judged from few points is itself unsure: this follows Student's t at 95 % to within a tenth.
            variance *= (1 + 1.3 / (n - 3) + 2 / (n - 3) ** 2) ** 2 / TRIMMED_VARIANCE**2
            level, band = third + z - east * x - north * y, TRIM_SIGMAS * math.sqrt(scatter)
        if not math.isnan(variance):
            height[row, column], error[row, column] = level, math.sqrt(variance)
