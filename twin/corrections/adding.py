"""Assets that the owner states, and the place by the track of any that lacks one."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from ontology.detections import STATED, Bar, Point
from ontology.errors import RailtwinError
from ontology.history import State
from ontology.model import Asset, Reason, Track
from ontology.naming import make_asset
from ontology.rules.definitions import TRACK, Definitions
from twin.corrections import CORRECTIONS
from twin.corrections.schema import Add
from twin.geometry.track_frame import Network, frame_of, place_facts

SAME_PLACE = 1.0  # m in plan, as between surveys
STATED_UNCERTAINTY = 0.5  # m; nothing is known of how the owner measured, so it is what SAME_PLACE allows at 95 %
POST, WIRE = 0.3, 0.015  # m across a body whose width is not given


def stated_asset(identity: str, add: Add, iri: str, terms: Definitions, where: str) -> Asset:
    """The asset of an [[add]] entry, of the class `iri`. `where` opens a message."""
    asset_list, kind = terms.place(iri)
    if TRACK in terms.lineage(iri) or asset_list == "switches":
        raise RailtwinError(f"{where}: only a survey can add a track or a switch; sync one that shows it")
    if (add.position is None) == (add.path is None) or (asset_list == "wires" and add.path is None):
        needed = "a path and no position" if asset_list == "wires" else "either a position or a path"
        raise RailtwinError(f"{where}: needs {needed}; a position is [x, y, z], and a path is a list of those")
    path: list[Point] = [(x, y, z) for x, y, z in add.path or []]
    x, y, z = position = add.position or path[0]
    if any(one == other for one, other in pairwise(path)):
        raise RailtwinError(f"{where}: the path has one place twice in a row; take one out")
    width = add.width or (WIRE if asset_list == "wires" else POST)
    body = []
    if path:
        axis = [(px, py, pz + (add.height or 0) / 2) for px, py, pz in path]
        body = [Bar(axis=axis, width=width, depth=add.height or width, round=add.height is None)]
    elif add.height:
        body = [Bar(axis=[(x, y, z), (x, y, z + add.height)], width=width, depth=add.depth or width)]
    fields: dict[str, Any] = {"id": identity, "name": add.name, "type": iri, "shape": STATED, "position": position}
    fields |= {"confidence": 1.0, "uncertainty": STATED_UNCERTAINTY, "path": path, "body": body}
    fields["facts"] = {name: value for name in ("height", "width") if (value := getattr(add, name))}
    fields["reasons"] = [owners_reason(f"a {terms.shown(iri)}", "the owner added it")]
    return make_asset(asset_list, kind, terms.label(iri), fields)


def owners_reason(concluded: str, because: str) -> Reason:
    return Reason(rule=CORRECTIONS, concluded=[concluded], because=[because])


def surveyed_as(asset: Asset, alike: list[State], present: set[str]) -> str | None:
    """The id of the surveyed asset that stands, or else stood, at this one's place."""
    distances = {state.id: math.dist(state.position[:2], asset.position[:2]) for state in alike}
    near = [each for each, distance in distances.items() if distance <= SAME_PLACE]
    return min(near, key=lambda each: (each not in present, distances[each]), default=None)


def locate(assets: list[Asset], tracks: list[Track]) -> None:
    """State each one's nearest track, and its station and offset there."""
    if not assets:
        return
    network = Network([frame_of(track) for track in tracks])
    nearest, located = network.nearest(np.array([asset.position for asset in assets]))
    for asset, track, (station, left, up) in zip(assets, nearest, located.T, strict=True):
        if track >= 0:
            asset.relations = asset.relations | {"nearestTrack": [tracks[track].id]}
            asset.facts = asset.facts | place_facts(station, left, up)
