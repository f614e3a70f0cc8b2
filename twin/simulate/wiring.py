"""Overhead wires laid out support by support: overlaps, anchors, wires over a turnout, and wires with no messenger."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ontology.alignment import Floats
from twin.simulate import overhead
from twin.simulate.mesh import UP, Label, strand, tube
from twin.simulate.overhead import CONTACT_HEIGHT, MAST_OFFSET, MAST_TOP, SYSTEM_HEIGHT
from twin.simulate.scene import Scene
from twin.simulate.track import Track

STAGGER = 0.2  # m
LIFT = 0.4  # m that a wire is raised by where it has left the pantograph
ANCHOR_LIFT, ANCHOR_SYSTEM_HEIGHT = 0.9, 0.5  # m, at the anchor
TROLLEY_SAG = 0.3  # m over a full span, of a contact wire with no messenger
SAG_SHARE = 0.7  # of the system height that a messenger may sag by
CROSSING_LIFT = 0.03  # m that a branch's wire lies over the main wire
STRAIGHT = 0.01  # rad that a track may turn by and have its stagger alternate
POLE_RADIUS, ARM_RADIUS, DROPPER_RADIUS = 0.13, 0.028, 0.0023  # m


class Hold(NamedTuple):
    """A wire's support: at a station of the scene, in a track's canted frame. Its pole is `pole` m to the left."""

    track: Track
    station: float
    left: float
    height: float = CONTACT_HEIGHT
    system_height: float = SYSTEM_HEIGHT
    pole: float = -MAST_OFFSET

    def point(self, left: float, up: float) -> Floats:
        return self.track.frames(self.track.abreast(self.station)).point(left, up)[0]


def anchor(track: Track, station: float, pole: float = -MAST_OFFSET, height: float = CONTACT_HEIGHT) -> Hold:
    """The support at a wire run's end, on the pole itself."""
    return Hold(track, station, pole, height + ANCHOR_LIFT, ANCHOR_SYSTEM_HEIGHT, pole)


def add_run(scene: Scene, holds: Sequence[Hold], *, messenger: bool = True) -> None:
    """A contact wire through `holds`, each on a pole, with a messenger and droppers unless it has none."""
    stations = np.array([hold.station for hold in holds])
    contact = np.array([hold.point(hold.left, hold.height) for hold in holds])
    rises = np.array([hold.system_height * messenger for hold in holds])
    upper = contact + np.outer(rises, UP)
    for hold, *ends in zip(holds, contact, upper, strict=True):
        _add_pole(scene, hold, ends)
    # A corner at each dropper and midway between two, as shares of the spans.
    corners = 2 * np.ceil(np.diff(stations) / overhead.DROPPER_SPACING)
    at = np.interp(np.arange(corners.sum() + 1), np.r_[0, np.cumsum(corners)], np.arange(len(holds)))
    span, along = at.astype(int).clip(max=len(corners) - 1), np.interp(at, np.arange(len(holds)), stations)
    slack = (np.diff(stations) / overhead.SPAN) ** 2

    def hung(role: str, ends: Floats, sags: Floats) -> Floats:
        share = (at - span)[:, None]
        path = ends[span] + share * (ends[span + 1] - ends[span]) - 4 * sags[span, None] * share * (1 - share) * UP
        overhead.add_wire(scene, role, along, path)
        return path

    lower = hung("contact", contact, slack * (overhead.WIRES["contact"][2] if messenger else TROLLEY_SAG))
    if messenger:
        room = SAG_SHARE * np.minimum(rises[:-1], rises[1:])
        top = hung("messenger", upper, np.minimum(slack * overhead.WIRES["messenger"][2], room))
        for station, path in zip(along[1::2], np.stack([lower, top], axis=1)[1::2], strict=True):
            tally = scene.record("wires", needs=5, role="dropper", path=path)
            scene.place(station, station, strand(path, DROPPER_RADIUS, Label.DROPPER).counted(tally))


def add_overlap(
    scene: Scene,
    track: Track,
    stations: Sequence[float],
    at: int,
    *,
    apart: float = 0.4,
    height: float = CONTACT_HEIGHT,
) -> None:
    """Two runs that lie `apart`, side by side, from `stations[at]` to the next. Each then rises to its anchor."""
    side = np.sign(track.value(np.gradient(track.heading), track.abreast(stations[at]))[0]) or 1.0
    straight = np.ptp(track.heading) < STRAIGHT
    holds = [
        Hold(track, station, -side * STAGGER * (-1 if straight and (i - at) % 2 and i != at + 1 else 1), height)
        for i, station in enumerate(stations)
    ]
    first, second = holds[at : at + 2]
    leaving = second._replace(height=height + LIFT)
    add_run(scene, [*holds[: at + 1], leaving, anchor(track, stations[at + 2], -side * MAST_OFFSET, height)])
    coming = first._replace(left=first.left + side * apart, height=height + LIFT)
    holds[at + 1] = second._replace(left=second.left + side * apart)
    add_run(scene, [anchor(track, stations[at - 1], side * MAST_OFFSET, height), coming, *holds[at + 1 :]])


def add_turnout_wires(scene: Scene, main: Track, branch: Track, stations: Sequence[float]) -> None:
    """A run over `main`, and one that comes from an anchor, crosses it just past the toe and follows `branch`.

    A support should stand a few metres before the toe, with another before it for the anchor.
    """
    hand = np.sign(branch.offset[-1] - branch.offset[0])
    toe, pole = int(np.searchsorted(stations, branch.station[0])) - 1, -hand * MAST_OFFSET
    staggers = hand * STAGGER * (-1.0) ** (np.arange(len(stations)) - toe)
    add_run(scene, [Hold(main, *place, pole=pole) for place in zip(stations, staggers, strict=True)])
    crossing = Hold(main, stations[toe], -hand * STAGGER, CONTACT_HEIGHT + CROSSING_LIFT, SYSTEM_HEIGHT - 0.2, pole)
    beyond = [Hold(branch, at, 0.0, pole=-pole) for at in stations[toe + 1 :] if at < branch.station[-1]]
    add_run(scene, [anchor(main, stations[toe - 1], pole), crossing, *beyond])


def _add_pole(scene: Scene, hold: Hold, ends: Sequence[Floats]) -> None:
    """A round mast with a tube to each wire. Runs that are held at one place share it."""
    top = hold.point(hold.pole, 0.0) + MAST_TOP * np.array(UP)
    offset = hold.track.value(hold.track.offset, hold.track.abreast(hold.station)) + hold.pole
    foot = np.r_[top[:2], scene.frames(hold.station, offset, grounded=True).at[0, 2]]
    if not any(fact.group == "masts" and np.allclose(fact.fields["base"] - foot, 0) for fact in scene.facts):
        tally = scene.record("masts", base=foot, height=round(top[2] - foot[2], 4), lean=0.0)
        scene.place(hold.station, hold.station, tube(foot, top, POLE_RADIUS, Label.MAST).counted(tally))
    for end in ends:
        arm = tube(np.r_[top[:2], end[2] + 0.3], end + 0.04 * np.array(UP), ARM_RADIUS, Label.CANTILEVER)
        scene.place(hold.station, hold.station, arm)
