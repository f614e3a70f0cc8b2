"""The land after a survey: what changed on it, and the evidence to keep for the next."""

import numpy as np

from twin.change.ballast import find_losses
from twin.change.growth import find_growth
from twin.change.layers import aloft, around, lowest, painted
from twin.change.ledger import Ledger
from twin.change.occupancy import GRIDS, Bits, OccupancyGrid
from twin.change.relations import MergedNetwork


def merge_land(ledger: Ledger, network: MergedNetwork) -> OccupancyGrid:
    """Note the changes, and return the twin's evidence with the survey's in it."""
    old, new = ledger.earlier.occupancy, ledger.later.occupancy
    keys, first = np.unique(np.r_[old.keys, new.keys], return_index=True)
    merged = old.on(keys, np.r_[old.floors, new.floors][first])
    old = merged.on(new.keys, new.floors)
    things = [asset for asset in ledger.assets.values() if asset.shape not in ("Bed", "Hanger")]
    built, vehicles = painted(new, things), painted(new, ledger.seen.transients)
    gone = painted(new, [asset for asset in ledger.before.named() if asset.id not in ledger.assets])
    grown = find_growth(ledger, network, old, built | vehicles | gone)
    renewed = find_losses(ledger, network, old) & (vehicles == 0)
    old.height[renewed], old.error[renewed] = new.height[renewed], new.error[renewed]

    parked = painted(new, ledger.before.transients)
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
