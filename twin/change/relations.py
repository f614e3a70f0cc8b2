"""Puts the merged assets in order: who relates to whom, and where each is from its track."""

import re
from collections.abc import Container
from typing import Any

import numpy as np

from ontology.model import Asset, Reason, Track
from twin.change.state import Sync
from twin.geometry.track_frame import CORRIDOR, PLACE_FACTS, Network, frame_of, place_facts

NEAREST = "nearestTrack"
OVERRUN = 15.0  # m past a track's end within which a thing is placed at that end


class MergedNetwork(Network):
    """The merged tracks, with their own stations, to locate assets against."""

    def __init__(self, tracks: list[Track]) -> None:
        self.tracks, self.number = tracks, {track.id: i for i, track in enumerate(tracks)}
        super().__init__([*map(frame_of, tracks)], OVERRUN)


def relate(sync: Sync, network: MergedNetwork) -> list[Track]:
    """Bring the ledger's assets up to date, and return the tracks likewise."""
    everything: dict[str, Any] = {track.id: track for track in network.tracks} | sync.assets
    sources: list[Any] = [*sync.seen.tracks, *sync.seen.named(), *sync.seen.transients]
    names = {each.name: everything[i].name for each in sources if (i := sync.ids.get(each.id)) in everything}
    relations = {
        key: {name: _present(ids, sync, everything) for name, ids in each.relations.items()}
        for key, each in everything.items()
    }
    for source in sources:
        for key in {sync.ids.get(source.id, ""), *sync.offspring.get(source.id, [])} & everything.keys():
            for name, ids in source.relations.items():
                mapped = [sync.ids[i] for i in ids if sync.ids.get(i) in everything and sync.ids[i] != key]
                own = relations[key].setdefault(name, [])
                if key not in sync.entered:
                    news = sync.entered if key not in sync.renewed else everything
                    mapped = [i for i in mapped if i in news and name != NEAREST]
                own += [i for i in dict.fromkeys(mapped) if i not in own]
    for key, each in everything.items():
        fields: dict[str, Any] = {"relations": {name: ids for name, ids in relations[key].items() if ids}}
        if key in sync.entered or key in sync.restated:
            fields["reasons"] = [reworded(reason, names) for reason in each.reasons]
        if len(fields) > 1 or fields["relations"] != each.relations:
            everything[key] = each.model_copy(update=fields)
    sync.assets = {key: everything[key] for key in sync.assets}
    _locate(sync, network)
    return [everything[track.id] for track in network.tracks]


def _present(ids: list[str], sync: Sync, everything: Container[str]) -> list[str]:
    return [each for each in dict.fromkeys(sync.absorbed.get(i, i) for i in ids) if each in everything]


def reworded(reason: Reason, names: dict[str, str]) -> Reason:
    """The reason, with the twin's names in place of the survey's."""

    def rename(line: str) -> str:
        return re.sub(r"[A-Z][\w-]*(?: [a-z][\w-]*)* \d+\b", lambda found: names.get(found[0], found[0]), line)

    return Reason(rule=reason.rule, concluded=[*map(rename, reason.concluded)], because=[*map(rename, reason.because)])


def _locate(sync: Sync, network: MergedNetwork) -> None:
    """Renew the facts of place of each asset that is new, was measured anew, or has lost its track."""
    assets = list(sync.assets.values())
    positions = np.array([asset.position for asset in assets]).reshape(-1, 3)
    own = np.array([network.number.get(asset.relations.get(NEAREST, [""])[0], -1) for asset in assets], int)
    placed = np.full((3, len(assets)), np.nan)
    for i in np.unique(own[own >= 0]):
        placed[:, own == i] = network.locate(i, positions[own == i])
    nearest, from_nearest = network.nearest(positions)
    slewed = [c for c in sync.changes if (c.change, c.kind) == ("moved", "track")]
    for k, asset in enumerate(assets):
        fresh, facts = asset.id in sync.entered or asset.id in sync.renewed, asset.facts
        station, left, up = placed[:, k]
        was = station if fresh else float(facts.get("station", np.nan))
        if (
            own[k] < 0
            or not abs(was - station) < 1
            or (fresh and not abs(left) < abs(from_nearest[1, k]) + CORRIDOR / 4)
        ):
            if nearest[k] < 0:
                facts = {name: value for name, value in facts.items() if name not in PLACE_FACTS or own[k] >= 0}
                sync.assets[asset.id] = asset.model_copy(update={"facts": facts})
                continue
            asset = _handed_over(asset, network.tracks[nearest[k]].id)
            (station, left, up), fresh = from_nearest[:, k], True
        elif not fresh and not any(
            c.track == network.tracks[own[k]].id and c.stations and c.stations[0] <= was <= c.stations[1]
            for c in slewed
        ):
            continue
        values = place_facts(station if fresh else was, left, up)
        facts = facts | {name: value for name, value in values.items() if np.isfinite(value)}
        sync.assets[asset.id] = asset.model_copy(update={"facts": facts})


def _handed_over(asset: Asset, track: str) -> Asset:
    """With `track` as its nearest, in every relation that named the former one."""
    former = asset.relations.get(NEAREST, [None])[0]
    swapped = {
        name: list(dict.fromkeys(track if i == former else i for i in ids)) for name, ids in asset.relations.items()
    }
    return asset.model_copy(update={"relations": swapped | {NEAREST: [track]}})
