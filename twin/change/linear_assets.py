"""Things that run along the line, of which a survey may see any part: wires, fences, platforms and beds."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ontology.alignment import Floats
from ontology.model import Asset
from twin.change.state import Sync
from twin.change.wires import compare_wire, kin_of
from twin.geometry.pairing import JOIN, TRACK_REACH, Pairing, counterparts, pair, runs, spares, subdivided, within
from twin.geometry.places import DECIMALS, point, points
from twin.geometry.statistics import AS_GOOD
from twin.geometry.track_frame import TrackFrame

REACHES = {"Cable": 0.6, "Screen": 1.0, "Ledge": 0.5, "Bed": TRACK_REACH}  # m within which two lines are one thing
REACHES |= {"Ridge": 0.3, "Roof": 1.5}
STEP = 2.5  # m between vertices at the most, for pairing
SHORTEST_EXTENSION = 4.0  # m; two surveys find the end of a fence or a wire this far apart
WHOLE = 0.9  # of a thing that a survey must see, for its own observation to stand for all of it
SHORTEST = 20.0  # m, the least part of a thing that counts as new or lost; a whole thing may be shorter


def merge_linear_assets(sync: Sync, old: Sequence[Asset], new: Sequence[Asset]) -> None:
    """Pair the twin's and the survey's assets of one shape vertex by vertex; compare, cut and extend them."""
    shape = (old or new)[0].shape
    if shape == "Bed":  # one that was not seen gets no entry
        old = [each for each in old if each.id not in sync.later.beyond]
    old, new = (sorted(side, key=lambda each: getattr(each, "role", "") != "contact") for side in (old, new))
    ours, theirs = ([TrackFrame(subdivided(np.array(each.path), STEP)) for each in side] for side in (old, new))
    pairings = pair(ours, theirs, REACHES[shape])
    sync.ids |= {new[j].id: old[i].id for j, i in counterparts(pairings).items()}
    for asset, frame, pairing in zip(old, ours, pairings, strict=True):
        if shape == "Cable" and (pairing.partner >= 0).any():
            compare_wire(sync, asset, frame, pairing, new)
        if shape != "Bed":
            _missing(sync, sync.assets[asset.id], frame, pairing)
    whole_anew = _renew_whole(sync, old, new, pairings)
    for spare in spares(ours, theirs, REACHES[shape], 0.1):
        source, line = new[spare.line], theirs[spare.line]
        if spare.line in whole_anew:
            continue
        length, whole = np.ptp(line.stations[spare.vertices]), len(spare.vertices) == len(line.points)
        onto = None if spare.onto is None else sync.assets.get(old[spare.onto].id)
        if onto and math.dist(onto.path[spare.at_start - 1], line.points[spare.vertices[0]]) < 2 * JOIN:
            sync.ids.setdefault(source.id, onto.id)
            if length > SHORTEST_EXTENSION:
                sync.assets[onto.id] = _extended(onto, source, line.points[spare.vertices], spare.at_start)
        elif whole or length > SHORTEST:
            entered = sync.enter(source if whole else _along(source, line.points[np.sort(spare.vertices)]))
            if shape != "Bed" and sync.earlier.visibility(entered) == "absent":
                kin = [sync.ids.get(each, "") for each in kin_of(source)]
                _tell(sync, "added", entered, entered.position, float(length), kin)


def _renew_whole(sync: Sync, old: Sequence[Asset], new: Sequence[Asset], pairings: list[Pairing]) -> set[int]:
    """Put each of the survey's things in the place of all that it covers, if it is as good. Returns their numbers."""
    covered: dict[int, list] = defaultdict(list)
    partly = set()
    for asset, pairing in zip(old, pairings, strict=True):
        counts = np.bincount(pairing.partner + 1, minlength=2)[1:]
        most = int(counts.argmax())
        if counts[most] >= WHOLE * len(pairing.partner) and new[most].uncertainty <= AS_GOOD * asset.uncertainty:
            covered[most] += [asset] * (asset.id in sync.assets)
        else:
            partly.update(np.flatnonzero(counts * STEP > SHORTEST).tolist())
    renewed = {j for j, parts in covered.items() if parts and j not in partly}
    for j in sorted(renewed):
        first, *others = sorted(covered[j], key=lambda asset: sync.namer.rank(asset.id))
        sync.renew(first, new[j], keep_class=not sync.as_good)
        sync.ids[new[j].id] = first.id
        for other in others:
            del sync.assets[other.id]
            sync.absorb(other.id, first.id)
    return renewed


def _missing(sync: Sync, asset: Asset, frame: TrackFrame, pairing: Pairing) -> None:
    """Take out the stretches that the survey saw through, and note those that it could not see."""
    stations, gone = frame.stations, []
    for each in runs(pairing.partner < 0, stations, min(SHORTEST, 0.8 * frame.length), STEP + 1):
        visibility = sync.later.visibility(asset, frame.points[each])
        middle, length = frame.points[(each.start + each.stop) // 2], float(np.ptp(stations[each]))
        if visibility != "there":
            place = asset.position if length > 0.8 * frame.length else middle
            _tell(sync, "removed" if visibility == "absent" else "unobserved", asset, place, length, kin_of(asset))
        gone += [each] * (visibility == "absent")
    if gone:
        del sync.assets[asset.id]
        left = runs(~within(gone, stations), stations, SHORTEST_EXTENSION)
        for number, each in enumerate(sorted(left, key=lambda each: each.start - each.stop)):
            piece = _along(asset, subdivided(np.array(asset.path), STEP)[each])
            if number:
                piece.id = sync.namer.asset_id(sync.namer.id(f"{asset.id} piece {number}"))
                piece.name = sync.namer.name(piece.id, piece)
            sync.assets[piece.id], sync.lists[piece.id] = piece, sync.lists[asset.id]
            sync.renewed.add(piece.id)


def _tell(sync: Sync, change: str, asset: Asset, place: Floats | tuple, length: float, kin: list[str]) -> None:
    """Note a change. The wires of one catenary come and go together, under its contact wire."""
    if entry := sync.entry_of(kin, change):
        entry.parts.append(asset.id)
    else:
        sync.tell(change, asset, place, size=length, level_of_detection=min(SHORTEST, length), unit="m")


def _extended(asset: Asset, source: Asset, more: Floats, at_start: bool) -> Asset:
    known = np.array(asset.path)
    longer = _along(asset, np.vstack([more[::-1], known] if at_start else [known, more]), asset.position)
    supports = [*asset.points.values(), *_on(source, more).values()]
    if supports and all(name.startswith("support ") for name in (*asset.points, *source.points)):
        order = np.argsort(TrackFrame(np.array(longer.path)).locate(np.array(supports))[0], kind="stable")
        longer.points = {f"support {number}": supports[i] for number, i in enumerate(order, 1)}
        longer.facts["supportCount"] = len(supports)
    return longer


def _along(asset: Asset, line: Floats, position: tuple | None = None) -> Asset:
    """The same thing on another line, which overlaps its own. Each bar keeps its place beside the line."""
    own, body = np.array(asset.path), []
    nearest = np.nan_to_num(
        TrackFrame(own, max(np.linalg.norm(np.diff(own, axis=0), axis=1).max(), STEP)).locate(line)[0]
    )
    for bar in asset.body:
        if len(bar.axis) == len(own):
            beside = TrackFrame(own).sample(np.array(bar.axis) - own, nearest)
            body.append(bar.model_copy(update={"axis": points(line + beside)}))
        else:
            body.append(bar)
    length = round(float(np.linalg.norm(np.diff(line, axis=0), axis=1).sum()), DECIMALS)
    middle = line[len(line) // 2] - (own[len(own) // 2] - asset.position) * (0, 0, asset.shape != "Cable")
    fields = {"path": points(line), "body": body, "points": _on(asset, line), "facts": asset.facts | {"length": length}}
    return asset.model_copy(update=fields | {"position": position or point(middle)})


def _on(asset: Asset, line: Floats) -> dict:
    """Its named points that lie along a line."""
    placed = TrackFrame(line).locate(np.array(list(asset.points.values())).reshape(-1, 3))[0]
    return {name: place for (name, place), at in zip(asset.points.items(), placed, strict=True) if np.isfinite(at)}
