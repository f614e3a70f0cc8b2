"""One step of a twin's history: from its state and the next survey's assets to the state after."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from ontology.changes import Change, Registration
from ontology.model import ASSET_LISTS, Asset, Assets
from twin.change.ground import blank_known, shows_same_ground
from twin.change.ground_movement import Ground, GroundPlace, at_rest
from twin.change.land import merge_land
from twin.change.linear_assets import REACHES, merge_linear_assets
from twin.change.names import Namer
from twin.change.occupancy import OccupancyGrid
from twin.change.places import moved
from twin.change.point_assets import by_shape, is_part, merge_parts, merge_point_assets
from twin.change.rails import with_rails
from twin.change.registration import places_along
from twin.change.relations import NEAREST, MergedNetwork, relate
from twin.change.state import References, Sync
from twin.change.topology import merged_topology
from twin.change.trackforms import with_trackforms
from twin.change.tracks import merge_tracks
from twin.change.visibility import CRISP, VisibilityTest, usual_sigma
from twin.geometry.places import points
from twin.geometry.track_frame import TrackFrame

BEYOND = 10.0  # m past a stretch of track that was not seen, within which what stands by it was not either


class Merged(BaseModel):
    """The twin after some epochs, with what the next one is compared against."""

    assets: Assets = Assets()
    references: References = {}
    ground: list[GroundPlace] = []


class Update(NamedTuple):
    """The twin after one more epoch, and what that epoch changed."""

    merged: Merged
    occupancy: OccupancyGrid
    changes: list[Change]
    ids: dict[str, str]  # of the twin's assets, by those of the epoch's observations
    absorbed: dict[str, str]  # the ids of wholes, by those of the pieces that this epoch has joined into them


def update(
    earlier: Merged,
    occupancy: OccupancyGrid,
    seen: Assets,
    now: OccupancyGrid,
    registration: Registration,
    allowance: float,
    namer: Namer,
) -> Update:
    """Merge a survey's assets and occupancy grid, both in its own frame, into the twin's.

    `allowance` is how far in m the survey may drift. Only the namer's ledger is altered.
    """
    before, references = earlier.assets, dict(earlier.references)
    ground = Ground(
        earlier.ground or at_rest(before),
        registration,
        places_along(seen)[0] if seen.tracks else np.empty((0, 3)),
        allowance,
    )
    if ground.has_moved:  # all else is judged against the twin as it has moved with the ground
        before, occupancy = moved(before, lambda at: at + ground.shift_at(at)), occupancy.moved(ground.shift_at)
        references = {key: points(np.array(line) + ground.shift_at(np.array(line))) for key, line in references.items()}
    if registration.largest_shift:
        seen, now = moved(seen, registration.move), now.moved(registration.shift_at)
    now = now.on(now.keys, now.floors)
    lines = [np.array(track.centreline) for track in before.tracks]
    if not (registration.anchors or shows_same_ground(occupancy, now, lines)):
        blank_known(occupancy, now)
    then = VisibilityTest(occupancy, usual_sigma(before) < CRISP, seen.named())
    beyond = {each.id for each in compress(before.named(), ~now.reaches(before.named(), BEYOND))}
    later = VisibilityTest(now, usual_sigma(seen) < CRISP, before.named(), beyond)
    sync = Sync(before, seen, registration, then, later, namer, references)
    tracks = with_trackforms(merge_tracks(sync), before.tracks, seen.tracks)
    network = MergedNetwork(with_rails(tracks, before.tracks, seen.tracks))
    places = ground.report(sync, network)
    _by_shape(sync, merge_point_assets, lambda asset: not (is_part(asset) or _is_linear(asset)))
    _by_shape(sync, merge_linear_assets, _is_linear)
    _by_shape(sync, merge_parts, is_part)
    occupancy = merge_land(sync, network)
    for vehicle in seen.transients:
        sync.enter(vehicle)
    tracks = relate(sync, network)

    lists = {
        asset_list: [a for a in sync.assets.values() if sync.lists[a.id] == asset_list]
        for asset_list in (*ASSET_LISTS, "transients")
    }
    after = before.model_copy(update={"tracks": tracks, **lists})
    after.classes, after.properties = (before.classes | seen.classes), (before.properties | seen.properties)
    standing = {None, *sync.assets} - sync.restated
    after.contradictions = [each for each in before.contradictions if each.asset in standing]
    after.contradictions += [
        each.model_copy(update={"asset": sync.ids[each.asset]})
        for each in seen.contradictions
        if each.asset and sync.ids.get(each.asset) in sync.entered | sync.restated
    ]
    after.topology = merged_topology(
        before.topology,
        after,
        [TrackFrame(track.centreline) for track in network.tracks],
        sync.namer.twin_id,
        sync.namer.id,
    )
    references = {key: line for key, line in references.items() if key in sync.assets or key in network.number}
    return Update(
        Merged.model_construct(assets=after, references=references, ground=places),
        occupancy,
        _listed(sync, network),
        sync.ids,
        sync.absorbed,
    )


def _is_linear(asset: Asset) -> bool:
    return asset.shape in REACHES and len(asset.path) > 1 and not is_part(asset)


def _by_shape(
    sync: Sync, merge: Callable[[Sync, Sequence[Asset], Sequence[Asset]], None], wanted: Callable[[Asset], bool]
) -> None:
    ours, theirs = (by_shape([each for each in side.named() if wanted(each)]) for side in (sync.before, sync.seen))
    for shape in sorted({*ours, *theirs}):
        merge(sync, ours[shape], theirs[shape])


def _listed(sync: Sync, network: MergedNetwork) -> list[Change]:
    """The changes with their stations, in that order. What went unobserved with its track joins that entry."""
    hidden = [each for each in sync.changes if (each.change, each.kind) == ("unobserved", "track")]
    known, changes = {asset.id: asset for asset in sync.before.named()} | sync.assets, []
    for entry in sync.changes:
        if entry.stations is None:
            _locate(entry, known[str(entry.asset)], network)
        whole = next((each for each in hidden if entry.change == "unobserved" and _along(entry, each)), entry)
        if entry.kind == "track" or whole is entry:
            changes.append(entry)
        else:
            whole.parts += [each for each in (str(entry.asset), *entry.parts) if each not in whole.parts]
    order = len(network.tracks)
    return sorted(
        changes,
        key=lambda c: (c.change == "unobserved", network.number.get(c.track or "", order), c.stations or (0, 0)),
    )


def _locate(entry: Change, asset: Asset, network: MergedNetwork) -> None:
    place = np.array([entry.position])
    number = network.number.get(asset.relations.get(NEAREST, [""])[0])
    number = int(network.nearest(place)[0][0]) if number is None else number
    if number >= 0 and np.isfinite(station := round(float(network.locate(number, place)[0, 0]), 2)):
        entry.track, entry.stations = network.tracks[number].id, (station, station)


def _along(entry: Change, stretch: Change) -> bool:
    if not (entry.stations and stretch.stations) or entry.track != stretch.track:
        return False
    return stretch.stations[0] - BEYOND <= entry.stations[0] <= stretch.stations[1] + BEYOND
