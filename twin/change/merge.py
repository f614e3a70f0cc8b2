"""A sync, from the twin's state and a survey's assets to the state after."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ontology.alignment import Floats
from ontology.changes import Change, Registration
from ontology.errors import RailtwinError
from ontology.model import ASSET_LISTS, Asset, Assets
from twin.change.gather import gather
from twin.change.ground import blank_known, shows_same_ground
from twin.change.land import merge_land
from twin.change.linear_assets import REACHES, merge_linear_assets
from twin.change.names import Namer, highest_numbers
from twin.change.occupancy import OccupancyGrid
from twin.change.places import moved
from twin.change.point_assets import by_shape, is_part, merge_parts, merge_point_assets
from twin.change.registration import register_survey
from twin.change.relations import NEAREST, MergedNetwork, relate
from twin.change.state import Sync
from twin.change.topology import merged_topology
from twin.change.tracks import merge_tracks
from twin.change.visibility import VisibilityTest, is_crisp
from twin.cloud.packed import TILE, tile_corner
from twin.detect.site import Site
from twin.geometry.track_frame import TrackFrame

FARTHEST = 1000.0  # m between a survey and the twin; the next stretch of a line begins nearer, even after a tunnel
BEYOND = 10.0  # m past a stretch of track that was not seen, within which what stands by it was not either


class Update(NamedTuple):
    """The twin after a sync, and what the sync found."""

    assets: Assets
    occupancy: OccupancyGrid
    changes: list[Change]
    registration: Registration


def update(twin_id: str, epoch: int, before: Assets, occupancy: OccupancyGrid, seen: Assets, site: Site) -> Update:
    """Bring a survey into the twin. The site's tiles must be open, and no argument is altered.

    Raises RailtwinError if the survey lies somewhere else altogether.
    """
    tiles = (
        np.array([tile_corner(site.tiles.origin, key) for key in site.tiles.keys.tolist()]).reshape(-1, 2) + TILE / 2
    )
    lines = _within_survey([np.array(track.centreline) for track in before.tracks], tiles)
    registered = register_survey(before, seen)
    seen = moved(seen, registered.registration)
    own = [np.array(track.centreline) for track in seen.tracks]
    now = gather(site, lines + own, registered.registration, occupancy)
    if not (registered.registration.anchors or shows_same_ground(occupancy, now, lines)):
        blank_known(occupancy, now)
        registered = registered._replace(shows_twin=False)
        registered.registration.warnings.append("it shows no ground that matches the twin's bed, so nothing is removed")
    numbers = {label: max(n, occupancy.numbers.get(label, 0)) for label, n in highest_numbers(before).items()}
    tests = (
        VisibilityTest(occupancy, is_crisp(before), seen.named()),
        VisibilityTest(now, is_crisp(seen), before.named()),
    )
    sync = Sync(before, seen, registered, *tests, Namer(twin_id, epoch, occupancy.numbers | numbers))

    network = MergedNetwork(merge_tracks(sync, site))
    _by_shape(sync, merge_point_assets, lambda asset: not (is_part(asset) or _is_linear(asset)))
    _by_shape(sync, merge_linear_assets, _is_linear)
    _by_shape(sync, merge_parts, is_part)
    merged = merge_land(sync, network)
    for vehicle in seen.transients:
        sync.enter(vehicle)
    tracks = relate(sync, network)
    merged.numbers = sync.namer.numbers

    lists = {
        asset_list: [a for a in sync.assets.values() if sync.lists[a.id] == asset_list]
        for asset_list in (*ASSET_LISTS, "transients")
    }
    after = before.model_copy(update={"tracks": tracks, **lists})
    after.classes, after.properties = (before.classes | seen.classes), (before.properties | seen.properties)
    after.contradictions = [each for each in before.contradictions if each.asset is None or each.asset in sync.assets]
    after.contradictions += [
        each.model_copy(update={"asset": sync.ids[each.asset]})
        for each in seen.contradictions
        if each.asset and sync.ids.get(each.asset) in sync.entered
    ]
    after.topology = merged_topology(
        before.topology, after, [TrackFrame(track.centreline) for track in network.tracks], sync.namer
    )
    return Update(after, merged, _listed(sync, network), registered.registration)


def _within_survey(lines: list[Floats], tiles: Floats) -> list[Floats]:
    """The stretches (n, 3) of the twin's tracks that lie by the survey's `tiles` (n, 2)."""
    stretches = [line[first : first + 100] for line in lines for first in range(0, len(line), 100)]
    away = [np.hypot(*(tiles - each[len(each) // 2, :2]).T).min(initial=np.inf) for each in stretches]
    if stretches and min(away) > FARTHEST:
        raise RailtwinError(
            f"the survey lies {min(away) / 1000:.1f} km from the twin's nearest track; "
            "name its CRS with --crs if that is wrong, or build a twin of its own"
        )
    return [each for each, gap in zip(stretches, away, strict=True) if gap < 3 * TILE]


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
