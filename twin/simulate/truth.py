"""The exact geometry of a surveyed scene, with what the scanner saw of it."""

from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from twin.simulate.mesh import Ints
from twin.simulate.scene import Scene, TruthEntry
from twin.simulate.track import Track

GROUPS = ("switches", "crossings", "masts", "wires", "objects", "changes")
WINDOW = 7  # vertices, 3 m of track or 6 m of wire: a shorter stretch with no points does not count as hidden
SWITCH_REACH = 2.0  # m from a toe, frog or crossing to track that was seen


def forget_hits(scene: Scene) -> None:
    for hits in [fact.hits for fact in scene.facts] + [r.hits for track in scene.tracks for r in track.rails.values()]:
        hits[:] = 0


def describe(scene: Scene) -> dict[str, list[dict[str, Any]]]:
    """The truth's lists, with arrays still as arrays."""
    tracks = [_track(track) for track in scene.tracks]
    truth: dict[str, list[dict[str, Any]]] = {group: [] for group in GROUPS}
    for fact in scene.facts:
        truth[fact.group].append(fact.fields | {"seen": _seen(fact, tracks)})
    return truth | {"tracks": tracks}


def _covered(hits: Ints) -> np.ndarray:
    """Which vertices count as seen: short gaps are closed, and a margin is kept from the long ones."""
    return minimum_filter1d(maximum_filter1d(hits > 0, WINDOW), 2 * WINDOW + 1)


def _track(track: Track) -> dict[str, Any]:
    seen = np.logical_and(*(_covered(rail.hits) for rail in track.rails.values()))
    row: dict[str, Any] = {"centreline": track.centre, "gauge": track.gauge, "cant": track.cant, "seen": seen}
    row |= {"bed": track.bed, "sleeper_spacing": track.sleeper_spacing if track.bed == "ballast" else None}
    if track.designed:
        row["horizontal"] = [element.model_dump() for element in track.alignment.horizontal]
    return row


def _seen(fact: TruthEntry, tracks: list[dict[str, Any]]) -> Any:
    if fact.group in ("switches", "crossings"):
        visible = np.vstack([track["centreline"][track["seen"]] for track in tracks])
        places = [fact.fields[key] for key in ("toe", "frog", "position") if key in fact.fields]
        return all((np.linalg.norm(visible - place, axis=1) < SWITCH_REACH).any() for place in places)
    enough = bool(fact.hits.sum() >= fact.needs)
    if fact.group != "wires":
        return enough
    return _covered(fact.hits) if len(fact.hits) > 1 else [enough] * len(fact.fields["path"])
