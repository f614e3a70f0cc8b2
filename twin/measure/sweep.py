"""The inspection's one pass over the points: finely beside each track, and coarsely as far as a tree can fall."""

from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from twin.cloud.ground import dilated, eroded
from twin.cloud.packed import EVERY_POINT, Points
from twin.detect.site import Site
from twin.detect.structures.strip import STEP, Strip, stretches_of, strips_of
from twin.geometry.series import moving_sum, runs
from twin.measure.corridor import LANE, LANE_MIDDLES, LANES, MM, SLICE, UNSEEN, Corridor, Ints
from twin.runtime.compiled import kernel

STRETCH, MARGIN = 248, 4  # slices swept at a time, and more at either end so that each has its neighbours
SHARED = 3.0  # m that a sweep reaches at least towards another track, which sweeps the rest
PROBE = 16  # slices for each at which the density is counted
BED_TOP = 0.15  # m over the plane of the rails, above which a surface is a mark and no part of the bed
WIRES, ROOF_SHARE = 4.9, 0.1  # m from which wires hang, and what a point counts up there: only a roof adds up
OWN_POINTS, NEAR_POINTS = 3, 6  # in a mark, and with its neighbours; outliers come singly
# A cloud matched from photographs smears the rails and drops all thin things, but has its outliers in swarms.
MATCHED, MATCHED_AREA = 0.035, 0.1  # m of noise on the rails that tell one, and m² of surface that a mark then needs
SHAPE_POINTS = 5  # that tell a volume from a surface
RIM_POINTS = 8  # under which a cell beside a crown is its rim, though they may lie flat by chance
LEAFY = 0.06  # m, the thickness of a cell's points above which they fill a volume; rough ground has half of it
LEAFY_CELLS, LEAFY_SHARE = 4, 0.55  # of the cells around one in a crown; along a building's edge a third are thick
BOUGH_CELLS, BOUGH_SHARE = 3, 0.65  # likewise, but of the points: most cells of a small crown hold only its thin rim
UNDERGROWTH = 0.5  # m over the ground that are left to grass
CROWN, TREE = 3, 3.0  # cells around a tree's top that are no higher, and m of the lowest tree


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

    def over(self, roll: Floats) -> Floats:
        """Each one's height over the plane of the rails."""
        return self.mean[1] - self.mean[0] * np.tan(roll)[self.at[0]]

    def around(self, which: NDArray) -> Ints:
        """(len(which), 27): the cells that touch each, itself included."""
        strides = np.array(self.numbers.strides) // self.numbers.itemsize
        return self.numbers.ravel()[(strides @ self.at[:, which])[:, None] + [*product((-1, 0, 1), repeat=3)] @ strides]

    def moments(self, which: NDArray) -> tuple[Floats, ...]:
        """The variances along, left and up, and the covariances of along and left, along and up, left and up."""
        a, b, c, aa, bb, cc, ab, ac, bc = self.sums[1:10, which] / self.points[which]
        return aa - a * a, bb - b * b, cc - c * c, ab - a * b, ac - a * c, bc - b * c


def gather_corridor(site: Site) -> Corridor:
    """The slices of all of a survey's tracks."""
    strips = strips_of(site)
    jobs = stretches_of((int(strip.track.frame.length / SLICE) for strip in strips), STRETCH)
    return Corridor.joined(list(site.pool.checkpointed_map("corridor", partial(_stretch, strips), jobs)))


def _stretch(strips: list[Strip], job: tuple[int, int, int]) -> Corridor:
    strip, first, last = strips[job[0]], *job[1:]
    start, count = strip.lead + (first - MARGIN - 1) * SLICE, last - first + 2 * MARGIN + 2
    middles = start + (np.arange(count) + 0.5) * SLICE
    roll, heading = strip.frame.sample(strip.frame.roll, middles), strip.frame.sample(strip.frame.headings, middles)
    apart = strip.apart[:, (middles / STEP).astype(int).clip(0, len(strip.frame.roll) - 1)]
    points = _points(strip, FAR, start, np.ones(count, bool), apart)
    ground, far = _cells(points, BED, count), _cells(points, FAR, count)
    over = ground.over(roll)
    standing = ground.points * (over > 2 * BED_TOP) * np.where(over < WIRES, 1, ROOF_SHARE)
    wanted = moving_sum(np.bincount(ground.at[0], standing, count) >= 2, 1) > 0
    near = _cells(_points(strip, NEAR, start, wanted, apart), NEAR, count)
    bed = _bed(ground, over)
    probes = middles[MARGIN + 1 : -MARGIN - 1 : PROBE]
    counts = [strip.points((at - 0.5, at + 0.5), (-1, 1), (-1, 0.5), EVERY_POINT).shape[1] for at in probes]
    seen = (bed != UNSEEN).any(1)
    density = np.where(seen, np.maximum(np.interp(middles, probes, counts) / 2, 1), 0).round()
    slices = np.c_[
        strip.frame.sample(strip.frame.points, middles), heading, roll, density, np.full(count, strip.track.noise)
    ]
    marks = _marks(near, near.over(roll), strip.track.noise, density)
    whole = Corridor(slices.round(4), bed, marks, *_plants(far, apart))
    return whole.take(np.arange(MARGIN + 1, count - MARGIN - 1))


def _points(strip: Strip, grid: VoxelGrid, start: float, wanted: NDArray[np.bool_], apart: Floats) -> Points:
    """The points (3, n) of the `wanted` slices, with stations counted from `start`."""
    right, left = np.clip(apart.max(1) / 2 + grid.cell / 2, SHARED, grid.reach)
    parts = [np.empty((3, 0), np.float32)]
    for first, last in runs(wanted) * SLICE:
        parts.append(strip.points((start + first, start + last), (-right, left), grid.heights, grid.density))
        parts[-1][0] += first
    return parts[1] if len(parts) == 2 else np.hstack(parts)


def _cells(points: Points, grid: VoxelGrid, count: int) -> Voxels:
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
    return Voxels(numbers, at, total, mean, sums)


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


def _bed(cells: Voxels, over: Floats) -> Ints:
    """Each lane's lowest surface, which lies under any weeds: a cell with more than an outlier, and the next ones."""
    lane = np.floor(cells.mean[0] / LANE + LANES / 2).astype(np.int64)
    some = np.flatnonzero((lane >= 0) & (lane < LANES) & (over < BED_TOP) & (cells.points > 0))
    key, layer, count = cells.at[0, some] * LANES + lane[some], cells.at[2, some], cells.points[some]
    size = len(cells.numbers) * LANES
    lowest, firm = np.full(size, 1 << 20, np.int32), count >= np.minimum(np.bincount(key, count, size)[key] / 4, 2)
    np.minimum.at(lowest, key[firm], layer[firm])
    weights = count * (abs(layer - lowest[key]) <= 1)
    total = np.bincount(key, weights, size)
    height = np.bincount(key, weights * cells.mean[1, some], size) / np.maximum(total, 1)
    return np.where(total > 0, (height / MM).round(), UNSEEN).astype(np.int32).reshape(-1, len(LANE_MIDDLES))


def _marks(cells: Voxels, over: Floats, noise: float, density: Floats) -> Ints:
    """The rows of `Corridor.marks`: each voxel over the bed that holds more than outliers."""
    some = np.flatnonzero((over >= BED_TOP) & (cells.points >= OWN_POINTS))
    needed = np.maximum(NEAR_POINTS, (noise > MATCHED) * MATCHED_AREA * density[cells.at[0, some]])
    some = some[cells.points[cells.around(some)].sum(1) >= needed]
    some = some[np.lexsort(cells.at[::-1, some])]
    _, left, up, _, _, both = cells.moments(some)
    spread = np.sqrt(np.maximum([left, up], MM**2 / 4))
    sums = cells.sums[:, some]
    middle = sums[2:4] / sums[0]
    inwards = np.where(cells.mean[0, some] > 0, middle[0] - sums[10], sums[11] - middle[0])
    columns = [cells.at[0, some], *cells.mean[:, some] / MM, *spread / MM, 100 * both / spread.prod(0)]
    overshoot = noise * np.sqrt(1.5 * np.log(sums[0]))  # of the last of so many points, past their surface
    columns += [*np.maximum(np.array([inwards, middle[1] - sums[12]]) - overshoot, 0) / MM]
    return np.column_stack(columns).round().astype(np.int32)


def _plants(cells: Voxels, apart: Floats) -> tuple[Ints, Ints]:
    """Rows of foliage and of trees. Foliage fills a volume, where ground, walls and wires are surfaces and lines."""
    (slices, lanes, layers), shape = cells.at, cells.numbers.shape
    ground = np.full(shape[:2], np.inf)
    firm = cells.points >= 2
    np.minimum.at(ground, (slices[firm], lanes[firm]), cells.mean[1, firm])
    raised = firm & (cells.mean[1] > eroded(ground, 1)[slices, lanes] + UNDERGROWTH)
    shaped = cells.points >= SHAPE_POINTS
    some = np.flatnonzero(shaped & raised)
    aa, bb, cc, ab, ac, bc = cells.moments(some)
    volume = aa * (bb * cc - bc**2) - ab * (ab * cc - bc * ac) + ac * (ab * bc - bb * ac)
    thick = np.zeros(len(shaped), bool)
    # The ratio of these two invariants is close to the least variance in any direction.
    thick[some] = volume > LEAFY**2 * (aa * bb + aa * cc + bb * cc - ab**2 - ac**2 - bc**2) + 1e-9
    around = cells.around(np.flatnonzero(thick))
    votes, inside, every = (values[around].sum(1) for values in (thick, thick * cells.points, shaped * cells.points))
    crown = (votes >= LEAFY_CELLS) & (votes > LEAFY_SHARE * shaped[around].sum(1))
    some = np.unique(around[crown | ((votes >= BOUGH_CELLS) & (inside > BOUGH_SHARE * every))])
    some = some[raised[some] & (thick | (cells.points < RIM_POINTS))[some]]
    left = cells.mean[0, some]
    some = some[abs(left) < apart[(left > 0).astype(int), slices[some]] / 2 + FAR.cell]
    some = some[np.lexsort(cells.at[::-1, some])]
    i, j, sums = slices[some], lanes[some], cells.sums[:, some]
    half = (sums[[11, 13]] - sums[[10, 12]]) / 2
    left, up = cells.mean[:, some] - sums[2:4] / sums[0] + sums[[10, 12]] + half
    tops, inmost = np.full(shape[:2], -np.inf), np.full((shape[0], 2, shape[2]), np.inf)
    row = i, (left > 0).astype(int), layers[some]
    np.maximum.at(tops, (i, j), up + half[1])
    np.minimum.at(inmost, row, abs(left))
    highest = up + half[1] == tops[i, j]
    foliage = np.column_stack([i, *np.array([left, up, *half]) / MM])
    foot = eroded(ground, CROWN)[i, j]
    foot = np.where(ground[i, j] < foot + TREE / 2, ground[i, j], foot)  # its own, if the scan reached it
    crest = highest & (tops[i, j] == dilated(tops, CROWN)[i, j]) & (tops[i, j] > foot + TREE)
    trees = np.column_stack([i, *np.array([cells.mean[0, some], tops[i, j], foot]) / MM])[crest]
    outside = (abs(left) == inmost[row]) | (highest & (abs(left) < 2 * NEAR.reach))
    return foliage[outside].round().astype(np.int32), trees.round().astype(np.int32)
