"""Where the bed lies lower than it did."""

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from ontology.rails import sleeper_size
from twin.change.gather import BED_REACH
from twin.change.layers import Columns, around, body, layers_between
from twin.change.occupancy import HEIGHT_STEP, LAYER, OccupancyGrid
from twin.change.patches import joined, tell
from twin.change.relations import MergedNetwork
from twin.change.state import Sync
from twin.cloud.packed import CELL
from twin.comparison.regions import Cells, group
from twin.comparison.volumes import difference
from twin.geometry.plan_index import close_pairs

LEAST_DEPTH = 0.05  # m, a stone of ballast
LEAST_LOSS = 0.2  # m³, two barrows
SHOULDER = 2.75  # m from a track within which a loss has its middle; farther out lie the cess, grass and old snow
BED_TOP = -0.1  # m over the rails; what lay higher was a road, a platform or snow
DISTURBED = 1.5  # m around a thing that came or went, in which the ground goes with it
SLOPE = 0.7  # of loose ballast; a column that is half in shadow may break off that steeply
SEAT, FULL_SHOULDER = 0.03, 0.5  # m: a full bed lies so far under the rails' feet, and reaches so far past the sleepers
ONE_LOSS = 5.0  # m between patches that are one loss


def find_losses(sync: Sync, network: MergedNetwork, old: OccupancyGrid) -> NDArray[np.bool_]:
    """Note each loss, and return the columns whose height is to be the survey's. `old` has the survey's blocks."""
    new = sync.later.occupancy
    change = difference(old.terrain(), new.terrain())
    columns = np.flatnonzero(abs(change.distance) > np.maximum(change.lod, LEAST_DEPTH / 2))
    places = new.middles(columns)
    places[:, 2] += old.height.flat[columns] * HEIGHT_STEP
    depths, (tracks, (_, left, up)) = -change.distance.flat[columns].astype(float), network.nearest(places)
    lods = np.maximum(change.lod.flat[columns] + 2 * sync.registration.sigma_at(places).max(1), LEAST_DEPTH)
    lods += _explained(sync, places)
    # Where something stood on the bed, as a wagon's wheels or a tuft, the height may be its own.
    _, layers = new.voxels(places)
    lods[old.occupied.flat[columns] & layers_between(layers + 2, layers + 5) > 0] = np.inf
    lods[(depths > LAYER) & (new.occupied.flat[columns] & layers_between(layers, layers) > 0)] = np.inf  # still there
    lods += SLOPE * CELL / 2 * (_at_edge(old, columns) | _at_edge(new, columns))
    bed = (abs(left) < BED_REACH) & (np.maximum(up, up - depths) < BED_TOP)

    better = (2 * new.error.astype(int) < old.error) & ~(abs(change.distance) > LEAST_DEPTH)
    renewed = (new.height > 0) & ((old.height == 0) | better)
    renewed.flat[columns[np.isinf(lods) | (bed & (-depths > lods))]] = True
    lost = np.flatnonzero(bed & (depths > lods))
    index = np.c_[np.floor(places[lost, :2] / CELL), np.zeros(len(lost))].astype(np.int64)
    regions = group(Cells(index, places[lost], -depths[lost], lods[lost]), CELL, fewest=4)
    regions = [each for each in regions if np.median(abs(left[lost[each.members]])) < SHOULDER]
    for patch in joined(regions, places[lost], ONE_LOSS, (2 * tracks + (left > 0))[lost] * (abs(left[lost]) > 1)):
        members = lost[patch]
        volumes, lod = depths[members] * CELL**2, max(lods[members].sum() * CELL**2, LEAST_LOSS)
        if volumes.sum() > lod:
            facts = {"depth": depths[members].max(), "area": len(members) * CELL**2}
            # What lay outside the bed's profile may have been snow, spoil or spare stone.
            under = _under_profile(network, tracks[members[0]], places[members]) + depths[members]
            kind = "ballast" if 2 * under.clip(0, depths[members]).sum() > depths[members].sum() else "material"
            tell(sync, network, "removed", kind, places[members], volumes, lod, **facts)
            renewed.flat[columns[close_pairs(places, places[members], DISTURBED)[0]]] = True
    return renewed


def _under_profile(network: MergedNetwork, number: int, places: Floats) -> Floats:
    """How far in m each place lies under a full bed of that track."""
    track, (stations, left, up) = network.tracks[number], network.locate(number, places)
    left, up = network.frames[number].canted(stations, left, up)
    beyond = abs(left) - sleeper_size(track.nominal_gauge)[0] / 2 - FULL_SHOULDER
    return -track.section.height - SEAT - SLOPE * beyond.clip(0) - up


def _at_edge(occupancy: OccupancyGrid, columns: Columns) -> NDArray[np.bool_]:
    """Whether a column lies beside one that holds no point."""
    return around(occupancy, np.where(occupancy.crowd == 0, ~np.uint32(0), np.uint32(0)), columns, 1) > 0


def _explained(sync: Sync, places: Floats) -> Floats:
    """How much of a change in height at each place goes with another change: of track, or of what stood there."""
    depths = np.zeros(len(places))
    for entry in sync.changes:
        if entry.kind == "track" and entry.change != "unobserved" and entry.stations:
            reach = (entry.stations[1] - entry.stations[0]) / (1 if entry.change == "moved" else 2) + BED_REACH
            beside = np.linalg.norm(places - entry.position, axis=1) < reach
            depths[beside] += (entry.size or 0) if entry.change == "moved" else np.inf
    changed = {entry.asset for entry in sync.changes if entry.change != "unobserved"}
    things = [each for each in (*sync.before.named(), *sync.assets.values()) if each.id in changed]
    spots = [body(each) for each in things if each.shape not in ("Cover", "Cable")]
    depths[close_pairs(places, np.vstack([np.empty((0, 3)), *spots]), DISTURBED)[0]] = np.inf
    return depths
