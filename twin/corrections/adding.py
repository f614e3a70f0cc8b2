"""Assets that the owner states, and the place by the track of any that lacks one."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ontology.alignment import stations_of
from ontology.detections import STATED, Bar, Point
from ontology.errors import RailtwinError
from ontology.history import State
from ontology.model import Asset, Track, Wire
from ontology.naming import make_asset
from ontology.rails import STANDARD_GAUGE
from ontology.rules.definitions import TRACK
from ontology.vocabulary import RT
from twin.corrections.edits import Edits, Step, owners_reason
from twin.corrections.fits import Fitted, Wanted
from twin.corrections.laying import drawn
from twin.corrections.schema import Add, Surveyed
from twin.detect.network.meetings import SAME_TOE
from twin.geometry.track_frame import PLACE_FACTS, Network, frame_of, place_facts

SAME_PLACE = 1.0  # m in plan, as between surveys
STATED_UNCERTAINTY = 0.5  # m; nothing is known of how the owner measured, so it is what SAME_PLACE allows at 95 %
AS_STATED: dict[str, Any] = {"shape": STATED, "confidence": 1.0, "uncertainty": STATED_UNCERTAINTY, "date": None}
MOSTLY = 0.8  # of an added track that a surveyed one must hold to be the same
POST, WIRE = 0.3, 0.015  # m across a body whose width is not given


def take_added(twin: Surveyed, edits: Edits, identity: str, add: Add, stated: str, where: str) -> None:
    """Note an [[add]] entry of the class `stated` in `edits`. `where` opens a message."""
    iri, terms = edits.classes.pop(identity, stated), edits.terms
    asset_list = "tracks" if TRACK in terms.lineage(iri) else terms.place(iri)[0]
    needed = {"wires": "path", "tracks": "path", "switches": "position"}.get(asset_list)
    if (add.position is None) == (add.path is None) or (needed and getattr(add, needed) is None):
        wording = (
            f"a {needed} and no {'position' if needed == 'path' else 'path'}"
            if needed
            else "either a position or a path"
        )
        raise RailtwinError(f"{where}: needs {wording}; a position is [x, y, z], and a path is a list of those")
    if asset_list == "switches":
        edits.steps.append(Step(add, where, identity))
        return
    fit = (
        fit_of(twin, edits, Wanted(TRACK if asset_list == "tracks" else stated, add.places, where)) if add.fit else None
    )
    if add.fit and not fit:
        return
    reasons = [
        owners_reason(f"a {terms.shown(iri)}", "the owner added it" + ", and it was fitted to the scan" * add.fit)
    ]
    fields = {"id": identity, "name": add.name, "reasons": reasons}
    if asset_list != "tracks":
        fields |= {"type": iri, "also": []}
        own = dict(fit.asset) if fit and fit.asset else _stated(add, asset_list == "wires")
        edits.added.append(make_asset(*terms.place(iri), terms.label(iri), own | fields))
    elif fit and fit.track:
        fit.track = fit.track.model_copy(update=fields)
        edits.tracks.append(fit.track)
    else:
        path, usual = np.array(add.path), [*(each.nominal_gauge for each in twin.surveyed.tracks), STANDARD_GAUGE]
        if np.diff(stations_of(path)).min() < SAME_PLACE:
            raise RailtwinError(
                f"{where}: two points of the path are under {SAME_PLACE:g} m apart in plan; take one out"
            )
        edits.tracks.append(drawn(identity, add.name, path, add.gauge or usual[0]).model_copy(update=fields))


def fit_of(twin: Surveyed, edits: Edits, wanted: Wanted) -> Fitted | None:
    """An entry's fit. One that it lacks is noted in `edits`, and so is fitted track."""
    if not (fit := twin.fitted(wanted)):
        edits.unfitted.append(wanted)
    elif fit.track:
        edits.pieces.append(fit)
    return fit


def _stated(add: Add, is_wire: bool) -> dict[str, Any]:
    """The fields of an asset that is taken as the owner gives it."""
    path: list[Point] = [(x, y, z) for x, y, z in add.path or []]
    x, y, z = position = add.position or path[0]
    width = add.width or (WIRE if is_wire else POST)
    body = []
    if path:
        axis = [(px, py, pz + (add.height or 0) / 2) for px, py, pz in path]
        body = [Bar(axis=axis, width=width, depth=add.height or width, round=add.height is None)]
    elif add.height:
        body = [Bar(axis=[(x, y, z), (x, y, z + add.height)], width=width, depth=add.depth or width)]
    facts = {name: value for name in ("height", "width") if (value := getattr(add, name))}
    return AS_STATED | {"position": position, "path": path, "body": body, "facts": facts}


def merge_found(twin: Surveyed, edits: Edits, states: list[State]) -> None:
    """What was added, and a survey has found, is one asset: the survey's measurements with the owner's id and name.

    If the owner has deleted that, what was added takes its place among the other assets.
    """
    present, terms = {state.id for state in twin.records[-1].states}, edits.terms

    def is_merged(identity: str, name: str, near: list[tuple[float, str]]) -> bool:
        """`near` are the surveyed ones in its place, each with its distance."""
        free = [
            (each in edits.deleted, each not in present, away, each) for away, each in near if each not in edits.ids
        ]
        if not free:
            return False
        deleted, *_, found = min(free)
        (edits.heirs if deleted else edits.ids)[found] = identity
        if not deleted:
            edits.names.setdefault(found, name)
        return not deleted

    def alike(iri: str, position: Sequence[float], reach: float) -> list[tuple[float, str]]:
        near = ((math.dist(each.position[:2], position[:2]), each) for each in states)
        return [
            (away, each.id)
            for away, each in near
            if away <= reach and iri in terms.lineage(edits.classes.get(each.id, each.type or TRACK))
        ]

    edits.added = [
        each for each in edits.added if not is_merged(each.id, each.name, alike(each.type, each.position, SAME_PLACE))
    ]
    edits.steps = [
        step
        for step in edits.steps
        if not (
            isinstance(add := step.entry, Add)
            and is_merged(step.track, add.name, alike(RT + "Switch", add.places[0], SAME_TOE))
        )
    ]
    for track in list(edits.tracks):
        points = np.array(track.centreline)
        on = [
            each
            for each in twin.surveyed.tracks
            if np.mean(abs(frame_of(each).locate(points)[1]) < SAME_PLACE) > MOSTLY
        ]
        longer = [each for each in on if each.id not in edits.deleted and len(each.centreline) > 2 * len(points)]
        if longer or is_merged(
            track.id, track.name, [(0.0, each.id) for each in on]
        ):  # a longer one keeps its own name
            edits.tracks.remove(track)


def locate(assets: list[Asset], tracks: list[Track]) -> None:
    """State each one's nearest track, and its station and offset there."""
    if not assets:
        return
    network = Network([frame_of(track) for track in tracks])
    nearest, located = network.nearest(np.array([asset.position for asset in assets]))
    for asset, track, (station, left, up) in zip(assets, nearest, located.T, strict=True):
        asset.facts = {name: value for name, value in asset.facts.items() if name not in PLACE_FACTS}
        asset.relations = {name: ids for name, ids in asset.relations.items() if name != "nearestTrack"}
        if track >= 0:
            asset.relations = asset.relations | {"nearestTrack": [tracks[track].id]}
            asset.facts = asset.facts | place_facts(station, left, up)
            if isinstance(asset, Wire) and asset.role == "contact" and "runsOver" not in asset.relations:
                asset.relations |= {"runsOver": [tracks[track].id], "serves": [tracks[track].id]}
