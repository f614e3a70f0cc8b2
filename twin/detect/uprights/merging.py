"""Merges the observations of overlapping stretches into one list of detections, with keys and links."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from ontology.alignment import Floats
from ontology.detections import Detection, Point
from twin.detect.site import Site
from twin.detect.uprights.stretches import BAND, Stretch
from twin.geometry.plan_index import close_pairs
from twin.geometry.track_frame import CORRIDOR

SAME = {"Pole": 1.2, "Block": 1.0, "Beam": 4.0, "Arm": 1.5, "Head": 0.6}  # m within which two observations are one
OVERGROWN = 0.5, 3.0  # a pole less bare than this may be any part of a twin mast that is this many m across
ROW = 80.0  # m, the longest span of an overhead line
TALL = 5.5  # m over the rails; only poles this tall are linked into rows
ABREAST = 1.5  # m along the track within which two poles stand opposite each other
PROBES = 40  # places between two such poles that are tried for a track; they are at most as many metres apart
DECIMALS = 4


@dataclass(frozen=True)
class Observation:
    """A detection as one stretch saw it, with those that it is fixed to."""

    detection: Detection
    fixed_to: Sequence[Detection]
    outside: float  # how far off its stretch's middle it is, as a share of the stretch

    @classmethod
    def of(cls, stretch: Stretch, at: Floats, detection: Detection, fixed_to: Sequence[Detection] = ()) -> Self:
        return cls(detection, fixed_to, max(abs(at[0]) / stretch.half_length, abs(at[1]) / (BAND + CORRIDOR / 2)))


def _neighbours(detections: list[Detection], reach: float) -> dict[int, list[Detection]]:
    """By `id`, the others that lie within `reach` m of each in plan."""
    positions = np.array([detection.position for detection in detections]).reshape(-1, 3)
    near: dict[int, list[Detection]] = defaultdict(list)
    for i, j in zip(*close_pairs(positions, positions, reach), strict=True):
        near[id(detections[i])] += [detections[j]] * int(i != j)
    return near


def merge(site: Site, observations: list[Observation]) -> list[Detection]:
    """One detection for each thing, from the stretch that saw it best, numbered along the tracks and linked."""
    observations = sorted(observations, key=lambda seen: (seen.detection.facts.get("shaftSeen") == 0, seen.outside))
    near: dict[int, list[Detection]] = {}
    for shape, reach in SAME.items():
        near |= _neighbours([seen.detection for seen in observations if seen.detection.shape == shape], reach)
    merged_into: dict[int, Detection] = {}
    for own in (seen.detection for seen in observations):
        merged_into[id(own)] = next((other for other in near[id(own)] if merged_into.get(id(other)) is other), own)
    kept = [seen for seen in observations if merged_into[id(seen.detection)] is seen.detection]
    roots: dict[int, list[Point]] = defaultdict(list)
    for seen in kept:
        for bearer in seen.fixed_to if seen.detection.shape == "Arm" else ():
            roots[id(merged_into[id(bearer)])].append(seen.detection.position)
    duplicates = _duplicates([seen.detection for seen in kept if seen.detection.shape == "Pole"], roots)
    merged_into = {key: duplicates.get(id(detection), detection) for key, detection in merged_into.items()}
    kept = [seen for seen in kept if id(seen.detection) not in duplicates]
    tracks, placed = site.network.nearest(np.array([seen.detection.position for seen in kept]).reshape(-1, 3))
    kept = [kept[i] for i in np.lexsort((placed[1].round(2), placed[0].round(2), tracks))]
    detections = [seen.detection for seen in kept]
    numbers: Counter[str] = Counter()
    for detection in detections:
        numbers[detection.shape] += 1
        detection.key = f"{detection.shape.lower()} {numbers[detection.shape]}"
        _round(detection)
    for seen in kept:
        if seen.fixed_to:
            seen.detection.links["fixedTo"] = sorted({merged_into[id(other)].key for other in seen.fixed_to})
    _link_rows(site, [detection for detection in detections if float(detection.facts.get("topAboveRails", 0)) > TALL])
    return detections


def _duplicates(poles: list[Detection], roots: dict[int, list[Point]]) -> dict[int, Detection]:
    """By id, the poles that are a part of another, given the `roots` of each one's arms.

    In foliage one mast may give a column under each arm. The one that stands nearest the middle of the arms stays.
    """
    poles = [pole for pole in poles if id(pole) in roots]
    nearby = _neighbours(poles, OVERGROWN[1])

    def off_middle(pole: Detection) -> float:
        middle = np.mean([root for each in (pole, *nearby[id(pole)]) for root in roots[id(each)]], axis=0)
        return math.dist(middle[:2], pole.position[:2])

    duplicates: dict[int, Detection] = {}
    crowded = [pole for pole in poles if nearby[id(pole)]]
    for pole in sorted(crowded, key=lambda pole: (pole.facts["shaftSeen"] == 0, off_middle(pole))):
        for other in nearby[id(pole)] if id(pole) not in duplicates else ():
            if min(float(each.facts.get("bareShare", 0)) for each in (pole, other)) < OVERGROWN[0]:
                duplicates.setdefault(id(other), pole)
    return duplicates


def _round(detection: Detection) -> None:
    for name, value in detection.facts.items():
        detection.facts[name] = round(float(value), DECIMALS) + 0.0 if isinstance(value, float) else value
    sigmas = detection.fact_uncertainty
    detection.fact_uncertainty = {name: round(float(sigma), DECIMALS) for name, sigma in sigmas.items()}
    detection.confidence = round(float(detection.confidence), 2)
    detection.uncertainty = round(detection.uncertainty, DECIMALS)
    for bar in detection.body:
        bar.heading = round(bar.heading % math.pi, DECIMALS)


def _link_rows(site: Site, poles: list[Detection]) -> None:
    nearby, abreast = _neighbours(poles, ROW), []
    for pole in poles:
        near = sorted(nearby[id(pole)], key=lambda other: other.key)
        if near:
            pole.links["withinSpanOf"] = [other.key for other in near]
        abreast += [(pole, other) for other in near if _abreast(pole, other)]
    if abreast:
        lines = np.vstack([np.linspace(pole.position, other.position, PROBES) for pole, other in abreast])
        on_track = (abs(site.network.nearest(lines)[1][1]) < 1.0).reshape(-1, PROBES).any(1)
        for pole, other in compress(abreast, on_track):
            pole.links.setdefault("faces", []).append(other.key)


def _abreast(pole: Detection, other: Detection) -> bool:
    east, north, _ = np.subtract(other.position, pole.position).tolist()
    along = east * math.cos(pole.body[0].heading) + north * math.sin(pole.body[0].heading)
    return abs(along) < ABREAST and math.hypot(east, north) < PROBES
