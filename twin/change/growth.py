"""Where vegetation, or a thing that has no name, fills space by the track that earlier surveys saw empty."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from twin.change.layers import aloft, around, thick
from twin.change.occupancy import LAYER, LAYERS, Bits, OccupancyGrid
from twin.change.patches import joined, tell
from twin.change.relations import MergedNetwork
from twin.change.state import Sync
from twin.cloud.packed import CELL
from twin.comparison.regions import Cells, group

REACH = 7.0  # m from a track within which growth is told
GAP, HEADROOM = 1, 3  # columns and layers from what was there, beyond which a point is growth: boughs sway
BUSHY = 5  # of the 26 voxels around one of a crown; a wire, an arm or a pole that a survey had dropped has fewer
THINNEST = 0.25  # m, the deviation in plan across a crown; a wall that a survey saw edge-on has less
LEAST_GROWTH = 1.5  # m³
LEVEL_TOP = 2 / 3  # of a patch's columns that end in one layer, from which it may be built: a crown of 2 m has less
ONE_PLANT = 2.0  # m between the patches in which a crown is seen
TRAIN, MOSTLY = 2.0, 0.6  # m from a track, and the share of a vehicle that lies within it, named or not
VOXEL = CELL * CELL * LAYER


def find_growth(sync: Sync, network: MergedNetwork, old: OccupancyGrid, explained: Bits) -> Bits:
    """Note each growth, and return its columns with every layer set. `old` has the survey's blocks."""
    new, earlier = sync.later.occupancy, aloft(old.occupied)
    fresh = aloft(new.occupied) & aloft(old.occupied, whole=True) & ~(thick(earlier, HEADROOM) | thick(explained, 1))
    columns = np.flatnonzero(fresh)
    bits = fresh.flat[columns] & ~thick(around(new, earlier, columns, GAP), HEADROOM)
    columns, bits = columns[bits > 0], bits[bits > 0]
    bits &= ~thick(around(new, explained, columns, 1), 1)
    number, layer = np.nonzero(bits[:, None] >> np.arange(LAYERS, dtype=np.uint32) & 1)
    places = new.middles(columns[number])
    places[:, 2] += (layer + 0.5) * LAYER
    index, (_, (_, left, up)) = np.floor(places / (CELL, CELL, LAYER)).astype(np.int64), network.nearest(places)
    near = np.flatnonzero((abs(left) < REACH) & (up > 0) & (_neighbours(index) >= BUSHY))
    grown, ones = np.zeros_like(fresh), np.ones(len(near))
    regions = group(Cells(index[near], places[near], ones, ones / 2), CELL, fewest=4)
    for patch in joined(regions, places[near], ONE_PLANT, ones):
        members = near[patch]
        away, thickness = abs(left[members]), np.linalg.eigvalsh(np.cov(places[members, :2].T))[0]
        if len(members) * VOXEL > LEAST_GROWTH and thickness > THINNEST**2 and (away < TRAIN).mean() < MOSTLY:
            facts = {"trackDistance": away.min(), "aboveRails": up[members[away < away.min() + 2 * CELL]].mean()}
            kind = "object" if _level_share(index[members]) >= LEVEL_TOP else "vegetation"
            tell(sync, network, "added", kind, places[members], ones[patch] * VOXEL, LEAST_GROWTH, **facts)
            grown.flat[columns[number[members]]] = ~np.uint32(0)
    return grown


def _level_share(index: NDArray[np.int64]) -> float:
    """Of the columns of these voxels (n, 3), the greatest share that have their top in one layer."""
    falling = index[np.argsort(-index[:, 2], kind="stable")]
    tops = falling[np.unique(falling[:, :2], axis=0, return_index=True)[1], 2]
    return float(np.bincount(tops - tops.min()).max() / len(tops))


def _neighbours(index: NDArray[np.int64]) -> NDArray[np.int64]:
    strides = np.array([1 << 42, 1 << 21, 1])
    keys = (index - index[:1]) @ strides
    known, counts = np.sort(keys), np.full(len(keys), -1)
    for step in np.array(list(product((-1, 0, 1), (-1, 0, 1), (0,)))) @ strides:
        counts += known.searchsorted(keys + step + 2) - known.searchsorted(keys + step - 1)
    return counts
