"""Contact wires, platforms and masts, measured from the track in the plane of its rails."""

from collections.abc import Iterator

import numpy as np

from ontology.alignment import Floats
from ontology.detections import STATED
from ontology.model import Asset, Assets, Wire
from twin.geometry.pairing import subdivided
from twin.geometry.track_frame import canted
from twin.measure.lines import Line
from twin.measure.readings import Readings
from twin.scans.grid_scale import scale_sigma

OVER = 1.0  # m from the centre plane: half the widest pantograph
WIRE_RADIUS = 0.0065  # m; heights are to the underside
RAISED = 0.03  # m over another contact wire, at which one no longer touches the pantograph
LEAVING = 0.5  # m aside, past any designed stagger
SHORTEST_SPAN = 10.0  # m over which a gradient means something
MAST_WIDTH = 0.3  # m; a foot that is known no better than this was hardly seen
STEP = 0.5  # m between the places at which a wire that the owner added is judged
FEWEST = 10  # vertices over a track; a wire with fewer only crosses it


def contact_wires(lines: dict[str, Line], assets: Assets) -> Iterator[Readings]:
    """Each wire's height, stagger and gradient. Of two that overlap, the one that a pantograph touches is judged."""
    found: dict[str, list[tuple[Wire, Floats]]] = {}
    for wire in assets.wires:
        over = [lines[each] for each in wire.relations.get("runsOver", []) if each in lines]
        over = list(lines.values()) if wire.shape == STATED else over
        if wire.role != "contact" or not over or not wire.path:
            continue
        path = subdivided(np.array(wire.path), STEP) if wire.shape == STATED else np.array(wire.path)
        placed = np.array([_in_rail_plane(line, line.frame.locate_smoothly(path)) for line in over])
        aside = np.nan_to_num(abs(placed[:, 1]), nan=np.inf)
        for i, line in enumerate(over):
            own = placed[i][:, (aside.argmin(0) == i) & (aside[i] < OVER)]
            if own.shape[1] >= FEWEST:
                found.setdefault(line.track.id, []).append((wire, own[:, own[0].argsort()]))
    for track, wires in found.items():
        for wire, own in wires:
            running = np.ones(own.shape[1], bool)
            for other in (other for _, other in wires if other is not own):
                if other[0, 0] < own[0, -1] and own[0, 0] < other[0, -1]:
                    stagger, height = (np.interp(own[0], other[0], row, np.nan, np.nan) for row in other[1:])
                    level = abs(height - own[2]) <= RAISED
                    running &= ~((height < own[2] - RAISED) | (level & (abs(stagger) < abs(own[1]))))
            yield from _wire(lines[track], wire, own, running)


def _in_rail_plane(line: Line, plumb: Floats) -> Floats:
    return np.array([plumb[0], *line.frame.canted(*plumb)])


def frame_sigmas(line: Line, placed: Floats, own: Floats | float) -> tuple[Floats, Floats]:
    """The sigmas of an offset and a height. The cant's error turns the frame, which tells far from the rails."""
    lateral, vertical, _, cant = (line.frame.sample(row, placed[0]) for row in line.sigma)
    lateral = np.hypot(lateral, placed[1] * scale_sigma(line.frame.sample(line.frame.scale, placed[0])))
    turn = cant / line.track.rail_head_distance
    return np.sqrt(own**2 + lateral**2 + (turn * placed[2]) ** 2), np.sqrt(
        own**2 + vertical**2 + (turn * placed[1]) ** 2
    )


def _wire(line: Line, wire: Wire, placed: Floats, running: np.ndarray) -> Iterator[Readings]:
    along, left, height = placed
    across, upward = frame_sigmas(line, placed, wire.uncertainty)
    spots = np.array(canted(left, height, -line.frame.sample(line.frame.roll, along)))
    supports = line.frame.locate_smoothly(np.array([*wire.points.values()]).reshape(-1, 3))[0]
    held = np.unique(along.searchsorted(supports[(supports >= along[0]) & (supports <= along[-1])]))
    # Past its last support, a wire that ends far aside is on its way to an anchor or to another track.
    leaving = np.zeros(len(along), bool)
    leaving[: held.min(initial=len(along))] = abs(left[0]) > LEAVING
    leaving[held.max(initial=-1) + 1 :] |= abs(left[-1]) > LEAVING
    unsure, running = running & leaving, running & ~leaving
    for quantity, values, sigma in ("wire_height", height - WIRE_RADIUS, upward), ("wire_stagger", -left, across):
        yield Readings(quantity, line, along, values, sigma, wire.id, spots=spots, judged=running, estimated=unsure)
    # From support to support, since the sag between them is no gradient.
    spans = np.array([held[:-1], held[1:]], np.intp)[:, np.diff(along[held]) > SHORTEST_SPAN]
    length, middle = np.diff(along[spans], axis=0)[0], spans.sum(0) // 2
    yield Readings(
        "wire_gradient",
        line,
        along[spans].mean(0),
        np.diff(height[spans], axis=0)[0] / length,
        np.hypot(*upward[spans]) / length,
        wire.id,
        things=[wire.id] * len(length),
        spots=spots[:, middle],
        spans=along[spans],
        discrete=True,
        judged=running[spans[0]] & running[spans[1]],
    )


def platforms(lines: dict[str, Line], assets: Assets) -> Iterator[Readings]:
    """Each platform edge's height and offset, in the plane of the rails."""
    for platform in assets.objects:
        if platform.kind != "platform" or not platform.path or not (line := _nearest(lines, platform)):
            continue
        upright = line.beside(platform.path)
        placed, spots = _in_rail_plane(line, upright), upright[1:]
        stated = platform.fact_uncertainty
        across = stated.get("leastEdgeOffset", platform.uncertainty)
        for quantity, values, sigma in (
            ("platform_height", placed[2], stated.get("edgeHeight", across)),
            ("platform_offset", abs(placed[1]), across),
        ):
            yield Readings(quantity, line, placed[0], values, np.full(len(values), sigma), platform.id, spots=spots)


def masts(lines: dict[str, Line], assets: Assets) -> Iterator[Readings]:
    """Each mast's lean, and its level offset from the track's centre to its axis at the foot."""
    beside: dict[Line, list[Asset]] = {}
    for mast in assets.masts:
        if nearest := _nearest(lines, mast):
            beside.setdefault(nearest, []).append(mast)
    for line, found in beside.items():
        placed = line.frame.locate_smoothly(np.array([mast.position for mast in found]))
        order = np.argsort(placed[0])[: np.isfinite(placed[0]).sum()]
        found, placed = [found[i] for i in order], placed[:, order]
        offset = (
            abs(placed[1]),
            np.hypot([mast.uncertainty for mast in found], line.frame.sample(line.sigma[0], placed[0])),
        )
        leans = [(mast.facts.get("lean", np.nan), mast.fact_uncertainty.get("lean", 0.0)) for mast in found]
        lean = np.array(leans, float).reshape(-1, 2).T
        for quantity, (values, sigma) in ("mast_offset", offset), ("mast_lean", (np.tan(lean[0]), lean[1])):
            ids: list[str | None] = [mast.id for mast in found]
            yield Readings(
                quantity, line, placed[0], values, sigma, things=ids, spots=placed[1:], discrete=True, coarse=MAST_WIDTH
            )


def _nearest(lines: dict[str, Line], asset: Asset) -> Line | None:
    return next((lines[each] for each in asset.relations.get("nearestTrack", []) if each in lines), None)
