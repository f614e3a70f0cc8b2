"""A sync, from the twin's state and a survey's assets to the state after."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ontology.alignment import Floats
from ontology.changes import Change, Registration
from ontology.errors import RailtwinError
from ontology.model import Asset, Assets
from twin.change.gather import gather
from twin.change.ground import blank_known, shows_same_ground
from twin.change.land import merge_land
from twin.change.ledger import Ledger
from twin.change.linear_assets import REACHES, merge_lengthy
from twin.change.names import Namer, highest_numbers
from twin.change.occupancy import OccupancyGrid
from twin.change.places import HOMES, moved
from twin.change.point_assets import by_shape, is_part, merge_parts, merge_standing
from twin.change.registration import register_survey
from twin.change.relations import NEAREST, MergedNetwork, relate
from twin.change.topology import merged_topology
from twin.change.tracks import merge_tracks
from twin.change.visibility import Witness, is_crisp
from twin.cloud.packed import TILE, tile_corner
from twin.detect.site import Site
from twin.geometry.track_frame import TrackFrame

FARTHEST = 1000.0  # m between a survey and the twin; the next stretch of a line begins nearer, even after a tunnel
BEYOND = 10.0  # m past a stretch of track that was not seen, within which what stands by it was not either


class Update(NamedTuple):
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
    witnesses = Witness(occupancy, is_crisp(before), seen.named()), Witness(now, is_crisp(seen), before.named())
    ledger = Ledger(before, seen, registered, *witnesses, Namer(twin_id, epoch, occupancy.numbers | numbers))

    network = MergedNetwork(merge_tracks(ledger, site))
    _by_shape(ledger, merge_standing, lambda asset: not (is_part(asset) or _is_lengthy(asset)))
    _by_shape(ledger, merge_lengthy, _is_lengthy)
    _by_shape(ledger, merge_parts, is_part)
    merged = merge_land(ledger, network)
    for vehicle in seen.transients:
        ledger.enter(vehicle)
    tracks = relate(ledger, network)
    merged.numbers = ledger.namer.numbers

    homes = {home: [a for a in ledger.assets.values() if ledger.homes[a.id] == home] for home in (*HOMES, "transients")}
    after = before.model_copy(update={"tracks": tracks, **homes})
    after.classes, after.properties = (before.classes | seen.classes), (before.properties | seen.properties)
    after.contradictions = [each for each in before.contradictions if each.asset is None or each.asset in ledger.assets]
    after.contradictions += [
        each.model_copy(update={"asset": ledger.ids[each.asset]})
        for each in seen.contradictions
        if each.asset and ledger.ids.get(each.asset) in ledger.entered
    ]
    after.topology = merged_topology(
        before.topology, after, [TrackFrame(track.centreline) for track in network.tracks], ledger.namer
    )
    return Update(after, merged, _listed(ledger, network), registered.registration)


def _within_survey(lines: list[Floats], tiles: Floats) -> list[Floats]:
    """The stretches of the twin's tracks by which the survey has points."""
    stretches = [line[first : first + 100] for line in lines for first in range(0, len(line), 100)]
    away = [np.hypot(*(tiles - each[len(each) // 2, :2]).T).min(initial=np.inf) for each in stretches]
    if stretches and min(away) > FARTHEST:
        raise RailtwinError(
            f"the survey lies {min(away) / 1000:.1f} km from the twin's nearest track; "
            "name its CRS with --crs if that is wrong, or build a twin of its own"
        )
    return [each for each, gap in zip(stretches, away, strict=True) if gap < 3 * TILE]


def _is_lengthy(asset: Asset) -> bool:
    return asset.shape in REACHES and len(asset.path) > 1 and not is_part(asset)


def _by_shape(
    ledger: Ledger, merge: Callable[[Ledger, Sequence[Asset], Sequence[Asset]], None], wanted: Callable[[Asset], bool]
) -> None:
    ours, theirs = (by_shape([each for each in side.named() if wanted(each)]) for side in (ledger.before, ledger.seen))
    for shape in sorted({*ours, *theirs}):
        merge(ledger, ours[shape], theirs[shape])


def _listed(ledger: Ledger, network: MergedNetwork) -> list[Change]:
    """With their stations, in that order. What went unobserved along with its track is part of that track's entry."""
    hidden = [each for each in ledger.changes if (each.change, each.kind) == ("unobserved", "track")]
    known, changes = {asset.id: asset for asset in ledger.before.named()} | ledger.assets, []
    for entry in ledger.changes:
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
