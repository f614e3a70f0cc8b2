"""The land after a survey: what changed on it, and the occupancy grid to keep for the next."""

import numpy as np

from twin.change.ballast import find_losses
from twin.change.growth import find_growth
from twin.change.layers import aloft, around, lowest, painted
from twin.change.occupancy import GRIDS, Bits, OccupancyGrid
from twin.change.relations import MergedNetwork
from twin.change.state import Sync


def merge_land(sync: Sync, network: MergedNetwork) -> OccupancyGrid:
    """Note the changes, and return the twin's occupancy grid with the survey's in it."""
    old, new = sync.earlier.occupancy, sync.later.occupancy
    keys, first = np.unique(np.r_[old.keys, new.keys], return_index=True)
    merged = old.on(keys, np.r_[old.floors, new.floors][first])
    new = sync.later.occupancy = new.on(new.keys, merged.floors[merged.find(new.keys)])
    old = merged.on(new.keys, new.floors)
    near = (asset for asset in sync.assets.values() if asset.id not in sync.later.beyond or asset.id in sync.renewed)
    things = [asset for asset in near if asset.shape not in ("Bed", "Hanger")]
    built, vehicles = painted(new, things), painted(new, sync.seen.transients)
    gone = painted(new, [asset for asset in sync.before.named() if asset.id not in sync.assets])
    grown = find_growth(sync, network, old, built | vehicles | gone)
    renewed = find_losses(sync, network, old) & (vehicles == 0)
    old.height[renewed], old.error[renewed] = new.height[renewed], new.error[renewed]

    parked = painted(new, sync.before.transients)
    _merge_layers(old, new, built | grown, gone | parked, vehicles)
    at = merged.find(new.keys)
    for name in GRIDS:
        getattr(merged, name)[at] = getattr(old, name)
    return merged


def _merge_layers(old: OccupancyGrid, new: OccupancyGrid, told: Bits, gone: Bits, vehicles: Bits) -> None:
    """What has no entry and is no asset stays out of space that was seen empty, so that slow growth adds up."""
    old_low, new_low = (lowest(each.occupied).astype(np.int64) for each in (old, new))
    covered = (vehicles > 0) | ((old_low > 0) & (new_low > 2 * old_low))  # the survey did not get down to the ground
    unknown = (old_low == 0) | (old_low > 4 * new_low)  # the earlier ones did not
    upper, still = aloft(old.occupied), aloft(new.occupied)
    cut = np.flatnonzero((upper & ~told > 0) & (still == 0) & (new.crowd + 1 >= old.crowd) & (new.crowd > 0) & ~covered)
    cut = cut[around(new, still, cut, 1) == 0]
    old.occupied.flat[cut] &= ~upper.flat[cut] | told.flat[cut]
    old.occupied &= ~np.where(new.crowd > 0, gone & upper, np.uint32(0))
    old.occupied |= new.occupied & np.where(unknown, ~np.uint32(0), told | ~still) & ~vehicles
    old.crowd = np.where(covered, old.crowd, np.maximum(old.crowd, new.crowd))
