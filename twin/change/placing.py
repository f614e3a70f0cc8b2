"""Places every epoch in the twin's frame. Control goes first; any other survey is laid on the first of its place."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ontology.changes import Registration
from ontology.detections import Point
from ontology.model import Assets
from twin.change.control import adjust
from twin.change.courses import Course, course_of
from twin.change.epoch import Surveyed
from twin.change.ground_movement import USUAL_DRIFT, held, split
from twin.change.offset import FAR_OFF, AmbiguousError, poles_of
from twin.change.places import match, moved
from twin.change.registration import POLE_REACH, WIRE_REACH, register_survey, unregistered
from twin.geometry.pairing import TRACK_REACH, pair, runs
from twin.geometry.plan_index import close_pairs
from twin.geometry.track_frame import TrackFrame

NOTABLE = 0.02  # m of shift that gets a warning: more than a controlled survey is off
SHARED, EVERY = 4, 10  # places on its track, each so many vertices apart, that a survey must share with others: 20 m
SHORTEST = 10.0  # m of track or wire that are worth adding to a reference

BARE: dict[str, Any] = {"reasons": [], "facts": {}, "relations": {}}  # what a reference does without
BARE_TRACK: dict[str, Any] = BARE | {"trackform": []}

Placement = Registration | None  # None for an epoch that sets the frame


def place_all(epochs: Sequence[Surveyed]) -> tuple[list[Placement], list[Assets]]:
    """Each epoch's registration, and the reference of each group of epochs that share ground.

    A survey that shares none with those before it waits, since a later one may link them.
    """
    adjusted = {
        i: fit for i, epoch in enumerate(epochs) if epoch.control and (fit := adjust(epoch.assets, *epoch.control))
    }
    stored = 0 if adjusted else next((i for i, epoch in enumerate(epochs) if not epoch.record), len(epochs))
    if len(epochs) == 1 or stored == len(epochs):  # format 1 has its epochs in the twin's frame
        return [adjusted.get(i) for i in range(len(epochs))], []
    placements: dict[int, Placement] = {}
    references, waiting = [Assets()], sorted(range(len(epochs)), key=lambda i: i not in adjusted)
    while waiting:
        fixed = not placements or waiting[0] in adjusted or waiting[0] < stored
        i = waiting[0] if fixed else next((i for i in waiting if shares_ground(references[-1], epochs[i].assets)), -1)
        if i < 0:
            i, references = waiting[0], [*references, Assets()]
        waiting.remove(i)
        sets_frame = i not in adjusted and (not placements or i < stored)
        placements[i], references[-1] = place(epochs[i], references[-1], adjusted.get(i), sets_frame)
    return [placements[i] for i in range(len(epochs))], references


def place(
    epoch: Surveyed, reference: Assets, adjusted: Registration | None = None, sets_frame: bool = False
) -> tuple[Placement, Assets]:
    """An epoch's registration on a reference, and the reference with what the epoch is the first to show."""
    if sets_frame:
        return None, _grown(reference, epoch.assets)
    try:
        fit = register_survey(reference, epoch.assets)
    except AmbiguousError:
        fit = unregistered("more than one way to fit")
    placed = held(adjusted, fit, epoch.assets) if adjusted else split(fit, epoch.drift or USUAL_DRIFT, epoch.assets)
    if placed.largest_shift > NOTABLE:
        onto = "its control, and was moved onto that" if adjusted else "the twin, and was moved onto it"
        placed.warnings = [f"the survey lay up to {placed.largest_shift * 1000:.0f} mm off {onto}", *placed.warnings]
    if epoch.control and not adjusted:
        placed.warnings = [*placed.warnings, "no control point lies on a rail or at a mast, so none holds the survey"]
    return placed, _grown(reference, moved(epoch.assets, (fit if fit.anchors else placed).move))


def shares_ground(reference: Assets, seen: Assets) -> bool:
    """Whether a survey's tracks run by those of a reference for long enough to be laid on them."""
    ours, theirs = (
        np.vstack([np.empty((0, 3)), *(t.centreline[::EVERY] for t in side.tracks)]) for side in (reference, seen)
    )
    return len(set(close_pairs(ours, theirs, FAR_OFF + 1)[1].tolist())) >= SHARED * max(len(seen.tracks) // 2, 1)


def _grown(reference: Assets, seen: Assets) -> Assets:
    """The reference with the survey's poles, and its stretches of track and wire, that it lacks."""
    known = {id(new) for _, new in match(poles_of(reference), poles_of(seen), POLE_REACH)}
    lists = {name: list(getattr(reference, name)) for name in ("tracks", "masts", "wires", "objects")}
    for name in "masts", "objects":
        fresh = (each for each in getattr(seen, name) if each.shape == "Pole" and id(each) not in known)
        lists[name] += (each.model_copy(update=BARE) for each in fresh)
    lacking = _lacking([t.centreline for t in reference.tracks], [t.centreline for t in seen.tracks], TRACK_REACH)
    for track, stretches in zip(seen.tracks, lacking, strict=True):
        rows = course_of(track).rows if stretches else np.empty(0)
        lists["tracks"] += [track.model_copy(update=Course(rows[each]).fields() | BARE_TRACK) for each in stretches]
    cables = [wire for wire in seen.wires if wire.shape == "Cable"]
    lacking = _lacking([wire.path for wire in reference.wires], [wire.path for wire in cables], WIRE_REACH)
    for wire, stretches in zip(cables, lacking, strict=True):
        lists["wires"] += [wire.model_copy(update={"path": wire.path[each], "body": []} | BARE) for each in stretches]
    return reference.model_copy(update=lists)


def _lacking(ours: list[Sequence[Point]], theirs: list[Sequence[Point]], reach: float) -> list[list[slice]]:
    """For each of their lines, the stretches that ours do not have."""
    frames = [*map(TrackFrame, theirs)]
    pairings = pair(frames, [*map(TrackFrame, ours)], reach)
    return [runs(each.partner < 0, frame.stations, SHORTEST) for each, frame in zip(pairings, frames, strict=True)]
