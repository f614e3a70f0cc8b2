"""The inspection's one pass over the points: finely beside each track, and coarsely as far as a tree can fall."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from twin.cloud.packed import EVERY_POINT, Points
from twin.detect.site import Site
from twin.detect.structures.strip import STEP, Strip, stretches_of, strips_of
from twin.geometry.series import moving_sum, runs
from twin.measure.corridor import LANE, LANE_MIDDLES, LANES, LEAF, LOOSE, MM, SLICE, SOLID, UNSEEN, Corridor, Ints
from twin.measure.plants import foliage_and_trees, leaves, plant_cells
from twin.measure.strays import MATCHED, fewest, floating, haze_of
from twin.measure.voxels import BED, FAR, NEAR, VoxelGrid, Voxels, voxels_of

STRETCH, MARGIN = 248, 4  # slices swept at a time, and more at either end so that each has its neighbours
SHARED = 3.0  # m that a sweep reaches at least towards another track, which sweeps the rest
PROBE = 16  # slices for each at which the density is counted
BED_TOP = 0.15  # m over the plane of the rails, above which a surface is a mark and no part of the bed
WIRES, ROOF_SHARE = 4.9, 0.1  # m from which wires hang, and what a point counts up there: only a roof adds up
OWN_POINTS, NEAR_POINTS = 3, 6  # in a mark, and with its neighbours; outliers come singly
OWN_CHANCE, NEAR_CHANCE = 1e-6, 1e-8  # that haze has as many; a kilometre has a million voxels in the outline
MATCHED_AREA = 0.1  # m² of surface that a mark needs in a cloud matched from photographs
SWARM = 24  # points around a mark, that the false matches of one window of 5 by 5 may reach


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
    ground, far = voxels_of(points, BED, count), voxels_of(points, FAR, count)
    over = ground.over(roll)
    standing = ground.points * (over > 2 * BED_TOP) * np.where(over < WIRES, 1, ROOF_SHARE)
    wanted = moving_sum(np.bincount(ground.at[0], standing, count) >= 2, 1) > 0
    near = voxels_of(_points(strip, NEAR, start, wanted, apart), NEAR, count)
    bed = _bed(ground, over)
    probes = middles[MARGIN + 1 : -MARGIN - 1 : PROBE]
    counts = [strip.points((at - 0.5, at + 0.5), (-1, 1), (-1, 0.5), EVERY_POINT).shape[1] for at in probes]
    seen = (bed != UNSEEN).any(1)
    density = np.where(seen, np.maximum(np.interp(middles, probes, counts) / 2, 1), 0).round()
    # One track's rails may fit well by chance, while the land beside it has the whole survey's noise.
    noise = max(strip.track.noise, float(np.median([track.noise for track in strip.site.tracks])))
    near_over = near.over(roll)
    haze = haze_of(near, near_over, density)
    slices = np.c_[strip.frame.sample(strip.frame.points, middles), heading, roll, density, np.full(count, noise), haze]
    firm = _firm(near, near_over, noise, density, haze)
    plants = plant_cells(far, haze, noise, floating(far, noise, apart))
    loose = (near.points[near.around(firm)].sum(1) < SWARM) if noise > MATCHED else False
    kinds = np.where(leaves(near, firm, far, plants, noise), LEAF, np.where(loose, LOOSE, SOLID))
    whole = Corridor(slices.round(4), bed, _marks(near, firm, noise, kinds), *foliage_and_trees(far, plants, apart))
    return whole.take(np.arange(MARGIN + 1, count - MARGIN - 1))


def _points(strip: Strip, grid: VoxelGrid, start: float, wanted: NDArray[np.bool_], apart: Floats) -> Points:
    """The points (3, n) of the `wanted` slices, with stations counted from `start`."""
    right, left = np.clip(apart.max(1) / 2 + grid.cell / 2, SHARED, grid.reach)
    parts = [np.empty((3, 0), np.float32)]
    for first, last in runs(wanted) * SLICE:
        parts.append(strip.points((start + first, start + last), (-right, left), grid.heights, grid.density))
        parts[-1][0] += first
    return parts[1] if len(parts) == 2 else np.hstack(parts)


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


def _firm(cells: Voxels, over: Floats, noise: float, density: Floats, haze: Floats) -> NDArray[np.intp]:
    """The voxels over the bed that hold more than outliers and haze, by slice."""
    strays = haze * SLICE * cells.cell**2
    own = np.maximum(OWN_POINTS, fewest(strays, OWN_CHANCE))
    needed = np.maximum(
        fewest(27 * strays, NEAR_CHANCE), np.maximum(NEAR_POINTS, (noise > MATCHED) * MATCHED_AREA * density)
    )
    some = np.flatnonzero((over >= BED_TOP) & (cells.points >= own[cells.at[0]]))
    some = some[cells.points[cells.around(some)].sum(1) >= needed[cells.at[0, some]]]
    return some[np.lexsort(cells.at[::-1, some])]


def _marks(cells: Voxels, some: NDArray[np.intp], noise: float, kinds: NDArray[np.int_]) -> Ints:
    """The rows of `Corridor.marks`, for `some` voxels."""
    _, left, up, _, _, both = cells.moments(some)
    spread = np.sqrt(np.maximum([left, up], MM**2 / 4))
    sums = cells.sums[:, some]
    middle = sums[2:4] / sums[0]
    inwards = np.where(cells.mean[0, some] > 0, middle[0] - sums[10], sums[11] - middle[0])
    columns = [cells.at[0, some], *cells.mean[:, some] / MM, *spread / MM, 100 * both / spread.prod(0)]
    overshoot = noise * np.sqrt(1.5 * np.log(sums[0]))  # of the last of so many points, past their surface
    columns += [*np.maximum(np.array([inwards, middle[1] - sums[12]]) - overshoot, 0) / MM]
    return np.column_stack([*columns, kinds]).round().astype(np.int32)
