"""Masts, portals, head spans and the wires they carry."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from ontology.alignment import Floats
from twin.simulate.mesh import UP, Frames, Ints, Label, Mesh, boxes, strand, tube
from twin.simulate.poles import Build, shaft
from twin.simulate.scene import OVERRUN, Scene
from twin.simulate.track import Track

CONTACT_HEIGHT, SYSTEM_HEIGHT, STAGGER = 5.5, 1.4, 0.25  # m, in the canted frame
MAST_OFFSET, MAST_TOP = 3.3, 8.4  # m from the track's centre, and above its rails
HEAD_SPAN_TOP = 10.5  # m above the rails, of a head span's masts
SPAN, DROPPER_SPACING = 55.0, 9.0  # m
MAX_VERSINE = 0.4  # m that a curve may bow away from the wire, which shortens the spans
WIRES = {  # label, radius and the sag of a full span, in m
    "contact": (Label.CONTACT, 0.0066, 0.03),
    "messenger": (Label.MESSENGER, 0.0055, 0.8),
    "feeder": (Label.FEEDER, 0.009, 0.9),
    "other": (Label.OTHER, 0.003, 0.7),
}


def add_catenary(
    scene: Scene,
    tracks: Sequence[Track],
    *,
    portals: bool = False,
    head_spans: bool = False,
    builds: Sequence[Build] = ("H-beam",),
    leans: Sequence[float] = (0.0,),
) -> Floats:
    """Wire one or two tracks, given from right to left, that run the scene's length. Returns the masts' stations.

    Portals and head spans need two tracks. Masts take `builds` and `leans` (radians towards their track) in turn.
    """
    sharpest = max(abs(k) for element in scene.axis.horizontal for k in element.curvatures)
    span = min(SPAN, np.sqrt(8 * MAX_VERSINE / sharpest)) if sharpest else SPAN
    stations = _supports(scene, span)
    bend = scene.axis.plan(stations)[2]
    stagger = STAGGER * np.where(abs(bend) > 1 / 2000, -np.sign(bend), (-1) ** np.arange(len(stations)))
    tops, held = [], []
    for track, side in zip(tracks, (-1, 1), strict=False):
        along = track.abreast(stations)
        frames = track.frames(along)
        contact, messenger = (frames.point(stagger, CONTACT_HEIGHT + rise) for rise in (0, SYSTEM_HEIGHT))
        offsets = track.value(track.offset, along) + side * MAST_OFFSET
        for other in scene.tracks:  # stand clear of the sidings
            beside = np.interp(stations, other.station, other.offset, left=np.nan, right=np.nan)
            offsets = side * np.fmax(side * offsets, side * beside + MAST_OFFSET)
        feet = scene.frames(stations, offsets, grounded=True).at
        rise = frames.at[:, 2] + (HEAD_SPAN_TOP if head_spans else MAST_TOP) - feet[:, 2]
        lean, heading = np.resize(leans, len(feet)), track.value(track.heading, along)
        top = Frames.of(feet, heading, side * lean).point(up=rise / np.cos(lean))
        tops.append(top)
        held.append((contact, messenger))
        for i, station in enumerate(stations):
            height = float(np.linalg.norm(top[i] - feet[i]))
            tally = scene.record("masts", base=feet[i], height=round(height, 4), lean=abs(float(lean[i])))
            place = Frames.of(feet[i], heading[i], side * lean[i])
            scene.add(station, station, partial(_mast, place, height, builds[i % len(builds)], tally))
            if not head_spans:
                hanger = frames.point(side * 2.0, MAST_TOP - 0.5)[i] if portals else top[i]
                plumb = np.array(UP) if portals else place.up[0]
                scene.add(station, station, partial(_cantilever, hanger, plumb, contact[i], messenger[i]))
        lower, upper = add_wire(scene, "contact", stations, contact), add_wire(scene, "messenger", stations, messenger)
        _add_droppers(scene, stations, lower, upper)
        if not (portals or head_spans):
            add_wire(scene, "feeder", stations, top + 0.5 * side * frames.left)
    if portals:
        for station, one, other_top in zip(stations, *tops, strict=True):
            scene.add(station, station, partial(_beam, one, other_top))
    if head_spans:
        for i, station in enumerate(stations):
            wires = np.array(held)[:, :, i]
            scene.add(station, station, partial(_head_span, tops[0][i], tops[1][i], wires[:, 0], wires[:, 1]))
    return stations


def add_telegraph_line(scene: Scene, offset: float) -> None:
    """Wooden poles and one wire, which are no part of the railway."""
    stations = _supports(scene, 40.0)
    feet = scene.frames(stations, offset, grounded=True).at
    tops = feet + 7.0 * np.array(UP)
    for station, foot, top in zip(stations, feet, tops, strict=True):
        scene.place(station, station, tube(foot, top, 0.11, Label.OTHER))
    add_wire(scene, "other", stations, tops)


def add_wire(scene: Scene, role: str, stations: Floats, supports: Floats) -> list[Floats]:
    """Hang a wire between supports, a vertex a metre. Returns each span's path."""
    label, radius, sag = WIRES[role]
    spans = []
    for start, end in pairwise(supports):
        length = np.linalg.norm(end - start)
        share = np.linspace(0, 1, round(length) + 2)[:, None]
        spans.append(start + share * (end - start) - 4 * sag * (length / SPAN) ** 2 * share * (1 - share) * UP)
    path = np.vstack([span[:-1] for span in spans] + [supports[-1:]])
    tally, first = scene.record("wires", slots=len(path), role=role, path=path), 0
    for (low, high), span in zip(pairwise(stations), spans, strict=True):
        scene.place(low, high, strand(span, radius, label).counted(tally, first + np.arange(len(span) - 1)))
        first += len(span) - 1
    return spans


def _supports(scene: Scene, span: float) -> Floats:
    """Stations from just before the survey to just after it, unevenly."""
    reach = scene.length + OVERRUN
    gaps = scene.rng.uniform(0.9, 1.1, int(np.ceil(reach / span)))
    return np.r_[0, np.cumsum(gaps)] * reach / gaps.sum() - OVERRUN / 2


def _add_droppers(scene: Scene, stations: Floats, contact: list[Floats], messenger: list[Floats]) -> None:
    for (low, high), lower, upper in zip(pairwise(stations), contact, messenger, strict=True):
        count = max(1, round((high - low) / DROPPER_SPACING))
        for share in (np.arange(count) + 0.5) / count:
            path = np.array([wire[round(share * (len(wire) - 1))] for wire in (lower, upper)])
            tally = scene.record("wires", needs=5, role="dropper", path=path)
            scene.place(low, high, strand(path, 0.0023, Label.DROPPER).counted(tally))


def _mast(foot: Frames, height: float, build: Build, tally: Ints) -> Iterator[Mesh]:
    yield boxes(foot, (-0.35, 0.35), (-0.35, 0.35), (-0.5, 0.15), Label.MAST)
    for mesh in shaft(foot, height, build):
        yield mesh.counted(tally)


def _cantilever(hanger: Floats, plumb: Floats, contact: Floats, messenger: Floats) -> Iterator[Mesh]:
    """From the line through `hanger` along `plumb`, which is the mast or a portal's drop post."""
    upper, lower = (hanger + plumb * (z - hanger[2]) / plumb[2] for z in (messenger[2] + 0.1, contact[2] + 0.2))
    arm = lower + 0.3 * (messenger - lower)
    for start, end in ((hanger, lower), (upper, messenger), (lower, messenger), (arm, contact + 0.04 * np.array(UP))):
        yield tube(start, end, 0.028, Label.CANTILEVER)


def _head_span(one: Floats, other: Floats, contacts: Floats, messengers: Floats) -> Iterator[Mesh]:
    """A wire that sags from top to top, and hangers from it to two level wires that steady the tracks' own."""
    knots = messengers + 1.3 * np.array(UP)
    yield strand(np.array([one, *knots, other]), 0.008, Label.CANTILEVER)
    for wires, above in ((messengers, 0.3), (contacts, 0.35)):
        ends = [np.r_[top[:2], wires[:, 2].mean() + above] for top in (one, other)]
        yield strand(np.array(ends), 0.006, Label.CANTILEVER)
    for knot, messenger in zip(knots, messengers, strict=True):
        yield strand(np.array([knot, messenger]), 0.006, Label.CANTILEVER)


def _beam(one: Floats, other: Floats) -> Iterator[Mesh]:
    for drop in (0.1, 0.55):
        yield tube(one - drop * np.array(UP), other - drop * np.array(UP), 0.08, Label.CANTILEVER)
