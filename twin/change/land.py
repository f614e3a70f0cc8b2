"""Ballast that was lost, vegetation that grew towards the track, and the evidence to keep for the next survey."""

from collections.abc import Iterable
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ontology.model import Asset
from twin.change.evidence import HEIGHT_STEP, LAYER, LAYERS, Bits, Evidence
from twin.change.gather import BED_REACH
from twin.change.ledger import Ledger
from twin.change.lines import subdivided
from twin.change.places import DECIMALS, close_pairs
from twin.change.relations import Network
from twin.change.sightings import column_values, layers_between
from twin.compare.regions import Cells, Region, group
from twin.compare.terrain import difference
from twin.detect.path import Floats
from twin.scans.cloud import CELL

LEAST_DEPTH = 0.05  # m, a stone of ballast
LEAST_LOSS = 0.2  # m³, two barrows
BED_TOP = -0.1  # m over the rails; what lay higher was a road, a platform or snow
DISTURBED = 1.5  # m around a thing that came or went, in which the ground goes with it
GROWTH_REACH = 7.0  # m from a track within which growth is told
GAP, HEADROOM = 1, 3  # columns and layers from what was there, beyond which a point is growth: boughs sway
LEAST_GROWTH = 1.5  # m³
TRAIN = 2.0  # m from a track; what stands mostly within it is a vehicle, named or not
VOXEL = CELL * CELL * LAYER

Columns = NDArray[np.intp]


def merge_land(ledger: Ledger, network: Network) -> Evidence:
    """Note the changes, and return the twin's evidence with the survey's in it."""
    old, new = ledger.earlier.evidence, ledger.later.evidence
    keys, first = np.unique(np.r_[old.keys, new.keys], return_index=True)
    merged = old.on(keys, np.r_[old.floors, new.floors][first])
    old = merged.on(new.keys, new.floors)
    things = [asset for asset in ledger.assets.values() if asset.shape not in ("Bed", "Hanger")]
    built, vehicles = _painted(new, things), _painted(new, ledger.seen.transients)
    gone = _painted(new, [asset for asset in ledger.before.named() if asset.id not in ledger.assets])
    grown = _growth(ledger, network, old, built | vehicles | gone)
    renewed = _ballast(ledger, network, old) & (vehicles == 0)
    old.height[renewed], old.error[renewed] = new.height[renewed], new.error[renewed]

    # What came too close to what was there to be told is left out, so that slow growth adds up until it is.
    parked = _painted(new, ledger.before.transients)
    covered = (vehicles > 0) | (
        (old.occupied > 0) & (_lowest(new.occupied) > 2 * _lowest(old.occupied).astype(np.int64))
    )
    unknown = (old.occupied == 0) | (_lowest(old.occupied) > 4 * _lowest(new.occupied).astype(np.int64))
    wanted = np.where(unknown, ~np.uint32(0), built | grown | ~_aloft(new.occupied))
    cleared = np.flatnonzero(
        (_aloft(old.occupied) & ~built > 0) & (new.crowd + 1 >= old.crowd) & (new.crowd > 0) & ~covered
    )
    cleared = cleared[_around(new, _aloft(new.occupied), cleared, 1) == 0]
    old.occupied.flat[cleared] &= ~_aloft(old.occupied).flat[cleared] | built.flat[cleared]
    old.occupied &= ~np.where(new.crowd > 0, (gone | parked) & _aloft(old.occupied), 0).astype(np.uint32)
    old.occupied |= new.occupied & wanted & ~vehicles
    old.crowd = np.where(covered, old.crowd, np.maximum(old.crowd, new.crowd))
    at = merged.find(new.keys)
    for name in ("occupied", "crowd", "height", "error"):
        getattr(merged, name)[at] = getattr(old, name)
    return merged


def _ballast(ledger: Ledger, network: Network, old: Evidence) -> NDArray[np.bool_]:
    """Note each loss, and return the columns whose height is to be the survey's."""
    new = ledger.later.evidence
    change = difference(old.terrain(), new.terrain())
    columns = np.flatnonzero(abs(change.distance) > np.maximum(change.lod, LEAST_DEPTH / 2))
    places = new.middles(columns)
    places[:, 2] += old.height.flat[columns] * HEIGHT_STEP
    depths, (track, (station, left, up)) = change.distance.flat[columns].astype(float), network.nearest(places)
    lods = np.maximum(change.lod.flat[columns] + 2 * ledger.registered.doubt(places).max(1), LEAST_DEPTH)
    for entry in ledger.changes:
        if entry.kind == "track" and entry.change in ("moved", "removed", "added") and entry.stations:
            beside = np.linalg.norm(places - entry.position, axis=1) < entry.stations[1] - entry.stations[0]
            beside &= (track == network.number.get(entry.asset or "", -2)) | (entry.change != "moved")
            lods[beside] += (entry.size or 0) if entry.change == "moved" else np.inf
    bed = (abs(left) < BED_REACH) & (up < BED_TOP) & (np.maximum(up, up + depths) < BED_TOP)
    changed = {entry.asset for entry in ledger.changes if entry.change != "unobserved" and entry.kind != "wire"}
    sides = [*ledger.before.named(), *ledger.assets.values()]
    spots = [_body(asset) for asset in sides if asset.id in changed and asset.shape != "Cover"]
    quiet = np.ones(len(columns), bool)
    quiet[close_pairs(places, np.vstack([np.empty((0, 3)), *spots]), DISTURBED)[0]] = False
    # Where something stood on the bed, as a wagon's wheels or a tuft, the height may be its own.
    _, layers = new.voxels(places)
    quiet &= old.occupied.flat[columns] & layers_between(layers + 2, layers + 5) == 0
    lost = np.flatnonzero(bed & quiet & (-depths > lods))
    index = np.c_[np.floor(places[lost, :2] / CELL), np.zeros(len(lost))].astype(np.int64)
    renewed = (new.height > 0) & (
        (old.height == 0) | ((2 * new.error.astype(int) < old.error) & ~(abs(change.distance) > LEAST_DEPTH))
    )
    renewed.flat[columns[~quiet | np.isinf(lods) | (bed & (depths > lods))]] = True
    for region in group(Cells(index, places[lost], depths[lost], lods[lost]), CELL, fewest=4):
        members = lost[region.members]
        if (volume := -depths[members].sum() * CELL**2) > (lod := max(lods[members].sum() * CELL**2, LEAST_LOSS)):
            facts = {"depth": -region.peak, "area": len(members) * CELL**2}
            _tell(ledger, network, ("removed", "ballast"), region.position, places[members], volume, lod, facts)
            renewed.flat[columns[close_pairs(places, places[members], DISTURBED)[0]]] = True
    return renewed


def _growth(ledger: Ledger, network: Network, old: Evidence, explained: Bits) -> Bits:
    """Note each growth, and return its layers."""
    new = ledger.later.evidence
    earlier = _aloft(old.occupied)
    fresh = (
        _aloft(new.occupied) & ~(_thick(earlier, HEADROOM) | _thick(explained, 1)) & _aloft(old.occupied, whole=True)
    )
    columns = np.flatnonzero(fresh)
    bits = fresh.flat[columns] & ~_thick(_around(new, earlier, columns, GAP), HEADROOM)
    bits &= ~_thick(_around(new, explained, columns, 1), 1)
    number, layer = np.nonzero(bits[:, None] >> np.arange(LAYERS, dtype=np.uint32) & 1)
    places = new.middles(columns[number])
    places[:, 2] += (layer + 0.5) * LAYER
    _, (_, left, up) = network.nearest(places)
    near = np.flatnonzero((abs(left) < GROWTH_REACH) & (up > 0))
    grown, ones = np.zeros_like(fresh), np.ones(len(near))
    index = np.floor(places[near] / (CELL, CELL, LAYER)).astype(np.int64)
    for region in _joined(group(Cells(index, places[near], ones, ones / 2), CELL, fewest=4)):
        members = near[region]
        if len(members) * VOXEL > LEAST_GROWTH and (abs(left[members]) < TRAIN).mean() < 0.6:
            nearest = members[abs(left[members]) < abs(left[members]).min() + 2 * CELL]
            facts = {"trackDistance": float(abs(left[members]).min()), "aboveRails": float(up[nearest].mean())}
            volume, middle = len(members) * VOXEL, places[members].mean(0)
            _tell(ledger, network, ("added", "vegetation"), middle, places[members], volume, LEAST_GROWTH, facts)
            np.bitwise_or.at(grown.reshape(-1), columns[number[members]], ~np.uint32(0))
    return grown


def _joined(regions: list[Region]) -> list[NDArray[np.intp]]:
    """The members of each plant: a crown is seen in patches, which lie within a few columns of each other."""
    plants: list[tuple[Floats, Floats, NDArray[np.intp]]] = []
    for region in regions:
        low, high, members, apart = region.low, region.high, region.members, []
        for plant in plants:
            if (np.maximum(plant[0] - high, low - plant[1]) < 4 * CELL + 0.1).all():
                low, high, members = np.minimum(low, plant[0]), np.maximum(high, plant[1]), np.r_[members, plant[2]]
            else:
                apart.append(plant)
        plants = [*apart, (low, high, members)]
    return [members for _, _, members in plants]


def _tell(
    ledger: Ledger,
    network: Network,
    what: tuple[str, str],
    middle: Floats,
    places: Floats,
    size: float,
    lod: float,
    facts: dict,
) -> None:
    tracks, (stations, _, _) = network.nearest(places)
    number = np.bincount(tracks).argmax()
    track, stations = network.tracks[number], stations[tracks == number]
    ledger.note(
        *what,
        middle,
        f"{what[1].capitalize()} by {track.name}",
        size=float(size),
        level_of_detection=float(lod),
        unit="m3",
        track=track.id,
        stations=(round(stations.min(), 1), round(stations.max(), 1)),
        facts={name: round(float(value), DECIMALS - 1) for name, value in facts.items()},
    )


def _lowest(bits: Bits) -> Bits:
    return bits & (~bits + np.uint32(1))


def _aloft(bits: Bits, whole: bool = False) -> Bits:
    """Without the ground's layer and the next. If `whole`, every layer above those, but none of an empty column."""
    lowest = _lowest(bits)
    above = ~((lowest << np.uint32(2)) - np.uint32(1))
    return above if whole else bits & above


def _thick(bits: Bits, layers: int) -> Bits:
    for _ in range(layers):
        bits = bits | bits << np.uint32(1) | bits >> np.uint32(1)
    return bits


def _around(evidence: Evidence, grid: Bits, columns: Columns, reach: int) -> Bits:
    """The layers that any column within reach has, as layers of each of these columns."""
    middles, found = evidence.middles(columns) + np.array([0, 0, LAYER / 2]), np.zeros(len(columns), np.int64)
    for east, north in product(range(-reach, reach + 1), repeat=2):
        beside, layer = evidence.voxels(middles + np.array([east * CELL, north * CELL, 0]))
        bits = column_values(grid, beside).astype(np.int64)
        found |= bits >> layer.clip(0, LAYERS) << (-layer).clip(0, LAYERS - 1)
    return found.astype(np.uint32)


def _painted(evidence: Evidence, assets: Iterable[Asset]) -> Bits:
    """The layers that the bodies of these assets fill."""
    grid = np.zeros_like(evidence.occupied)
    columns, layers = evidence.voxels(np.vstack([np.empty((0, 3)), *(_body(asset) for asset in assets)]))
    np.bitwise_or.at(grid.reshape(-1), columns[columns >= 0], layers_between(layers, layers)[columns >= 0])
    return grid


def _body(asset: Asset) -> Floats:
    """Points all through its bars, no farther apart than a column is wide."""
    found = [np.array([asset.position])]
    for bar in asset.body:
        axis = subdivided(np.array(bar.axis), 0.9 * LAYER)
        if max(bar.width, bar.depth) < CELL / 2 or len(axis) < 2:
            found.append(axis)
            continue
        ahead = np.gradient(axis, axis=0)
        if np.hypot(*ahead[0, :2]) < abs(ahead[0, 2]):
            cos, sin = np.cos(bar.heading), np.sin(bar.heading)
            left, up = np.array([[-sin, cos, 0]]), np.array([cos, sin, 0])
        else:
            left = np.c_[-ahead[:, 1], ahead[:, 0], 0 * ahead[:, 2]] / np.hypot(*ahead[:, :2].T).clip(1e-9)[:, None]
            up = np.array([0, 0, 1.0])
        across, over = (
            np.linspace(-size, size, int(size / LAYER * 2.5) + 2) for size in (bar.width / 2, bar.depth / 2)
        )
        sections = axis[:, None] + across[:, None] * left[:, None]
        found.append((sections[:, :, None] + over[:, None] * up).reshape(-1, 3))
    return np.vstack(found)
