"""Links cables to what stands at their supports: to each other, and to the poles, arms and beams that hold them."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ontology.alignment import Floats
from ontology.detections import Detection
from twin.detect.cables.arcs import Ints, plan
from twin.geometry.plan_index import PlanIndex

HOLDERS = "Pole", "Arm", "Beam"
HELD = 1.2  # m from a support to its holder's surface: an insulator or a bracket, which a scan may not show
SLACK = 2.0  # m along a cable by which a slight kink may be misplaced, or its last candidate be short of its end
ABREAST = 12.0  # m across the line from a track's wires to the other wires on its masts or portal legs
ARM = 5.5  # m across the line from a wire to the mast whose cantilever holds it, at most
SUPPORT = "support"  # starts the name of each among a cable's points


def abreast(paths: list[Floats], supports: list[Ints]) -> Iterator[list[int]]:
    """For each cable, the others that have a support across the line from most of its own, or most of theirs."""
    points = [path[held] for path, held in zip(paths, supports, strict=True)]
    owners = np.arange(len(paths)).repeat([len(held) for held in supports])
    every = np.vstack(points)
    places = PlanIndex(every)
    for i, (path, held) in enumerate(zip(paths, supports, strict=True)):
        shared: dict[int, int] = defaultdict(int)
        for vertex in held:
            near = np.array(places.near(path[vertex, None], ABREAST + SLACK))
            ahead = plan(path[vertex + 1] - path[vertex - 1])
            local = plan(every[near] - path[vertex]) * abs(ahead) / ahead
            for other in set(owners[near[(abs(local.real) < SLACK) & (abs(local.imag) < ABREAST)]].tolist()) - {i}:
                shared[other] += 1
        yield sorted(other for other, count in shared.items() if 2 * count > min(len(held), len(supports[other])))


def link_supports(detections: list[Detection]) -> None:
    """Link each cable by `heldBy` to the poles, arms and beams at its supports and its ends.

    Where a support shows none, link it by `supportedBeside` to the nearest pole across the line.
    """
    holders = [detection for detection in detections if detection.shape in HOLDERS and detection.body]
    bars = [_segments(holder) for holder in holders]
    shares = np.linspace(0, 1, 9)[:, None, None]
    places = PlanIndex.of((start + shares * (end - start)).reshape(-1, 3) for start, end, _ in bars)
    for cable in (detection for detection in detections if detection.shape == "Cable"):
        links: dict[str, dict[str, None]] = defaultdict(dict)
        path = np.array(cable.path)
        index = {point: i for i, point in enumerate(cable.path)}
        for vertex in 0, *(index[p] for name, p in cable.points.items() if name.startswith(SUPPORT)), len(path) - 1:
            ahead = path[min(vertex + 1, len(path) - 1)] - path[max(vertex - 1, 0)]
            tried = path[vertex] + (2 * shares - 1) * SLACK * ahead / np.linalg.norm(ahead)
            gaps = {i: _distance(tried, *bars[i]) for i in places.near(path[vertex, None], ARM + SLACK)}
            if gaps and gaps[nearest := min(gaps, key=gaps.__getitem__)] < HELD:
                links["heldBy"][holders[nearest].key] = None
            elif 0 < vertex < len(path) - 1 and (pole := _beside(path[vertex], ahead, [holders[i] for i in gaps])):
                links["supportedBeside"][pole.key] = None
        cable.links |= {name: list(keys) for name, keys in links.items()}


def _beside(support: Floats, ahead: Floats, holders: list[Detection]) -> Detection | None:
    here, turn = complex(*support[:2]), np.exp(1j * np.angle(plan(ahead)))
    places = [((complex(*pole.position[:2]) - here) / turn, pole) for pole in holders if pole.shape == "Pole"]
    across = [(abs(place), pole) for place, pole in places if abs(place.real) < SLACK and abs(place.imag) < ARM]
    return min(across, key=lambda pair: pair[0], default=(0, None))[1]


def _segments(holder: Detection) -> tuple[Floats, Floats, Floats]:
    """The starts, ends and half widths of a body's straight parts."""
    parts = np.array([[*a, *b, max(bar.width, bar.depth) / 2] for bar in holder.body for a, b in pairwise(bar.axis)])
    return parts[:, :3], parts[:, 3:6], parts[:, 6]


def _distance(points: Floats, starts: Floats, ends: Floats, halves: Floats) -> float:
    offsets, axes = points - starts, ends - starts
    share = ((offsets * axes).sum(-1) / (axes * axes).sum(-1).clip(min=1e-12)).clip(0, 1)
    return float((np.linalg.norm(offsets - share[..., None] * axes, axis=-1) - halves).min())
