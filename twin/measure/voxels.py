"""The points beside a stretch of track, summed in voxels, with the shape that they have in each."""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from twin.cloud.packed import Points
from twin.measure.corridor import LANE, SLICE, Ints
from twin.runtime.compiled import kernel


class VoxelGrid(NamedTuple):
    """The voxels and the extent of one pass over a track's points."""

    cell: float  # m across and up
    reach: float  # m to either side
    heights: tuple[float, float]
    density: float  # points/m²


FAR = VoxelGrid(1.0, 32.0, (-12.0, 44.0), 45.0)  # its points give the bed too
# Points are thinned by their number over the ground, which leaves few on a wall. So what stands is looked at again.
NEAR = VoxelGrid(LANE / 2, 4.5, (0.0, 9.0), 800.0)
BED = NEAR._replace(heights=(-1.5, 9.0))


class Voxels(NamedTuple):
    """The voxels that hold points. The first row of each array stands for the empty ones."""

    numbers: Ints  # [slice, lane, layer], with an empty border
    at: Ints  # (3, n): their indices
    points: Floats  # how many
    mean: Floats  # (2, n): left, up
    sums: Floats  # (14, n), as _add_up leaves them
    cell: float  # m across and up

    def over(self, roll: Floats) -> Floats:
        """Each one's height over the plane of the rails."""
        return self.mean[1] - self.mean[0] * np.tan(roll)[self.at[0]]

    def around(self, which: NDArray) -> Ints:
        """(len(which), 27): the cells that touch each, itself included."""
        own = np.ravel_multi_index(tuple(self.at[:, which]), self.numbers.shape)
        return self.numbers.ravel()[own[:, None] + steps_around(self.numbers)]

    def moments(self, which: NDArray) -> tuple[Floats, ...]:
        """The variances along, left and up, and the covariances of along and left, along and up, left and up."""
        a, b, c, aa, bb, cc, ab, ac, bc = self.sums[1:10, which] / self.points[which]
        return aa - a * a, bb - b * b, cc - c * c, ab - a * b, ac - a * c, bc - b * c

    def pooled(self, groups: Ints) -> tuple[Floats, ...]:
        """As `moments`, of all the points in each row of `groups` (n, k). Cells that are left out are numbered 0."""
        counts, (along, left, up) = self.points[groups], self.sums[1:4, groups].astype(float)
        a, b, c = (self.at[:, groups] - self.at[:, groups[:, :1]]) * np.array([SLICE, self.cell, self.cell])[
            :, None, None
        ]
        total, pairs = np.maximum(counts.sum(1), 1), ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))
        corners, sums = (a, b, c), (along, left, up)
        means = [(sums[i] + counts * corners[i]).sum(1) / total for i in range(3)]
        products = (
            self.sums[4 + n, groups] + corners[i] * sums[j] + corners[j] * (sums[i] + counts * corners[i])
            for n, (i, j) in enumerate(pairs)
        )
        return tuple(each.sum(1) / total - means[i] * means[j] for each, (i, j) in zip(products, pairs, strict=True))


def steps_around(grid: NDArray) -> NDArray[np.intp]:
    """(27,): from a flat index in a 3D grid to those that touch it. Numbers 9 to 17 stay in its slice."""
    return [*product((-1, 0, 1), repeat=3)] @ (np.array(grid.strides) // grid.itemsize)


def breadth_and_thickness(moments: tuple[Floats, ...]) -> Floats:
    """(2, n): the middle and the least deviation in m of points with these `moments`, as ratios of their invariants."""
    aa, bb, cc, ab, ac, bc = moments
    area = np.maximum(aa * bb + aa * cc + bb * cc - ab**2 - ac**2 - bc**2, 0) + 1e-7
    volume = aa * (bb * cc - bc**2) - ab * (ab * cc - bc * ac) + ac * (ab * bc - bb * ac)
    return np.sqrt(np.maximum([area / (aa + bb + cc + 1e-3), volume / area], 0))


def voxels_of(points: Points, grid: VoxelGrid, count: int) -> Voxels:
    """Points (3, n) as along, left and up, in `count` slices."""
    corner = -grid.reach - grid.cell, grid.heights[0] - grid.cell
    numbers = np.zeros(
        (count, round(2 * grid.reach / grid.cell) + 2, round(np.ptp(grid.heights) / grid.cell) + 2), "i4"
    )
    at, sums = np.empty((points.shape[1] + 1, 3), np.int32), np.empty((points.shape[1] + 1, 14), np.float32)
    at[0], sums[0] = 1, 0
    used = _add_up(points, corner, grid.cell, numbers, at, sums)
    at, sums = at[:used].T.copy(), sums[:used].T
    total = sums[0].copy()
    mean = sums[2:4] / np.maximum(total, 1) + at[1:] * grid.cell + np.array(corner)[:, None]
    return Voxels(numbers, at, total, mean, sums, grid.cell)


@kernel
def _add_up(points: Points, corner: tuple[float, float], cell: float, numbers: Ints, at: Ints, sums: NDArray) -> int:
    """For each cell, from its own corner: the count, 3 sums, 6 sums of products, and the least and most left and up."""
    used, per_metre = 1, 1 / cell
    for p in range(points.shape[1]):
        a, b, c = points[0, p], points[1, p] - corner[0], points[2, p] - corner[1]
        i, j, k = int(a * (1 / SLICE)), int(b * per_metre), int(c * per_metre)
        if not (0 < i < numbers.shape[0] - 1 and 0 < j < numbers.shape[1] - 1 and 0 < k < numbers.shape[2] - 1):
            continue
        a, b, c, n = a - i * SLICE, b - j * cell, c - k * cell, numbers[i, j, k]
        if not n:
            n = numbers[i, j, k] = used
            at[n, 0], at[n, 1], at[n, 2], used = i, j, k, used + 1
            for column in range(14):
                sums[n, column] = 0 if column < 10 else b if column < 12 else c
        row = sums[n]
        row[0], row[1], row[2], row[3] = row[0] + 1, row[1] + a, row[2] + b, row[3] + c
        row[4], row[5], row[6] = row[4] + a * a, row[5] + b * b, row[6] + c * c
        row[7], row[8], row[9] = row[7] + a * b, row[8] + a * c, row[9] + b * c
        row[10], row[11], row[12], row[13] = min(row[10], b), max(row[11], b), min(row[12], c), max(row[13], c)
    return used
