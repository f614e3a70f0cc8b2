"""Bridges that carry the line, barriers, canopies, gantries, and equipment that stands low or hangs from a roof."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from twin.simulate.mesh import UP, Label, boxes, loft, tube
from twin.simulate.overhead import add_wire
from twin.simulate.scene import FORMATION, OVERRUN, Scene
from twin.simulate.track import STEP, Track

Range = tuple[float, float]


def add_barrier(scene: Scene, start: float, end: float, offset: float, height: float = 4.5) -> None:
    """A noise barrier between two stations, `height` m over the ground, with a post every 5 m or so."""
    feet = scene.frames(np.linspace(start, end, round((end - start) / 5) + 1), offset, grounded=True)
    wall = loft(feet.section([(-0.06, -0.5), (-0.06, height), (0.06, height), (0.06, -0.5)]), Label.STRUCTURE)
    scene.place(start, end, wall, boxes(feet, (-0.08, 0.08), (-0.09, 0.09), (-0.5, height), Label.STRUCTURE))


def add_truss(
    scene: Scene, start: float, panels: int, sides: Range, panel: float = 6.0, height: float = 7.5, posts: bool = True
) -> None:
    """A Warren through truss at the offsets `sides`, with a strut at each top joint, and with or without posts."""
    joints = scene.frames(start + panel * np.arange(panels + 1))
    tops = [joints.point(side, height) for side in sides]
    members = list(zip(*tops, strict=True))[:: 1 if posts else 2]
    for side, top in zip(sides, tops, strict=True):
        bottom = joints.point(side, -0.4)
        web = np.where(np.arange(panels + 1)[:, None] % 2, bottom, top)
        uprights = list(zip(bottom, top, strict=True))
        members += [*pairwise(top), *pairwise(bottom), *pairwise(web), *uprights[:: 1 if posts else panels]]
    scene.place(start, start + panels * panel, *(tube(a, b, 0.15, Label.STRUCTURE) for a, b in members))


def add_gantry(scene: Scene, station: float, ends: Range, signals: Sequence[float], legs: int = 2) -> None:
    """A girder between two offsets, on a leg at each end or at the first, with a signal's head at each of `signals`."""
    at = scene.frames(station)
    meshes = [boxes(at, (-0.3, 0.3), (ends[0] - 0.15, ends[1] + 0.15), (6.8, 7.3), Label.STRUCTURE)]
    meshes += [boxes(at, (-0.15, 0.15), (end - 0.15, end + 0.15), (-2, 6.8), Label.STRUCTURE) for end in ends[:legs]]
    for offset in signals:
        tally = scene.record("objects", kind="signal", position=at.point(offset, 5.4, -0.45)[0])
        meshes.append(boxes(at, (-0.6, -0.3), (offset - 0.3, offset + 0.3), (5.4, 6.9), Label.SIGNAL).counted(tally))
    scene.place(station, station, *meshes)


def add_dwarf_signal(scene: Scene, station: float, offset: float, stem: float = 0.5) -> None:
    """A shunting signal's head, 0.5 m high and wide, `stem` m over the ground."""
    foot = scene.frames(station, offset, grounded=True)
    tally = scene.record("objects", kind="signal", position=foot.at[0])
    head = boxes(foot, (-0.15, 0.15), (-0.25, 0.25), (stem, stem + 0.5), Label.SIGNAL).counted(tally)
    scene.place(station, station, head, tube(foot.at[0], foot.point(up=stem)[0], 0.05, Label.SIGNAL))


def add_conductor_rail(
    scene: Scene, track: Track, along: Range, side: int, out: float = 0.405, top: float = 0.076, width: float = 0.08
) -> None:
    """A rail or its cover on insulators, `out` m from the gauge face and `top` m over the rails. By default British."""
    stations, middle = np.arange(along[0], along[1] + STEP, STEP), side * (scene.gauge / 2 + out)
    right, left = middle - width / 2, middle + width / 2
    outline = [(right, top - 0.12), (right, top), (left, top), (left, top - 0.12), (right, top - 0.12)]
    insulators = boxes(track.frames(stations[::8]), (-0.06, 0.06), (right, left), (-0.4, top - 0.12), Label.OTHER)
    low, high = sorted(track.value(track.station, along))
    scene.place(low, high, loft(track.frames(stations).section(outline), Label.OTHER), insulators)


def add_canopy(scene: Scene, start: float, end: float, edges: Range, height: float = 4.6) -> None:
    """A flat roof between two offsets on a row of columns, with its underside `height` m over the rails."""
    frames, middle = scene.frames(np.linspace(start, end, round((end - start) / 8) + 1)), sum(edges) / 2
    outline = [(edges[0], height), (edges[0], height + 0.2), (edges[1], height + 0.2), (edges[1], height)]
    roof = loft(frames.section([*outline, outline[0]]), Label.STRUCTURE)
    scene.place(start, end, roof, boxes(frames, (-0.1, 0.1), (middle - 0.1, middle + 0.1), (0, height), Label.OTHER))


def add_embankment(scene: Scene, crest: Range, depth: float = 6.0, bridge: Range | None = None) -> None:
    """The ground of a scene with `terrain=False`: a bank `depth` m high between the offsets of its `crest`.

    Between the stations of `bridge` it gives way to a deck with parapets.
    """
    (right, left), first, last = crest, -OVERRUN, scene.length + OVERRUN
    foot, run = FORMATION - depth, 1.5 * depth

    def draw(start: float, end: float, outline: list[Range], label: Label) -> None:
        stations = np.r_[start, np.linspace(start, end, round(end - start) + 1), end]
        grid = scene.frames(stations).section(outline)
        grid[[0, -1], :, 2] = grid[[0, -1], :1, 2]  # closes its ends
        scene.place(start, end, loft(grid, label))

    draw(first, last, [(edge, foot) for edge in scene.corridor], Label.GROUND)
    for ends in [(first, bridge[0]), (bridge[1], last)] if bridge else [(first, last)]:
        draw(*ends, [(right - run, foot), (right, FORMATION), (left, FORMATION), (left + run, foot)], Label.GROUND)
    if bridge:
        parapet = np.array([(0, FORMATION - 0.8), (0, 0.9), (0.25, 0.9), (0.25, FORMATION)])
        deck = [(right + y, z) for y, z in parapet] + [(left - y, z) for y, z in parapet[::-1]]
        draw(*bridge, [*deck, deck[0]], Label.STRUCTURE)


def add_hung_wire(scene: Scene, track: Track, along: Sequence[float], roof: float, height: float = 4.9) -> None:
    """A contact wire on arms, whose drop tubes come down from `roof` m over the rails at the track's stations."""
    frames, stations = track.frames(along), track.value(track.station, along)
    held, roots = frames.point(0.2 * (-1) ** np.arange(len(along)), height), frames.point(-1.5, height + 0.3)
    for station, wire, root in zip(stations, held, roots, strict=True):
        drop = tube(root, root + (roof - height - 0.3) * np.array(UP), 0.05, Label.CANTILEVER)
        arm = tube(root, wire + 0.05 * np.array(UP), 0.028, Label.CANTILEVER)
        scene.place(station, station, drop, arm)
    add_wire(scene, "contact", stations, held)
