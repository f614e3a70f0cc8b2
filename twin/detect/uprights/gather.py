"""Makes one list of what overlapping stretches saw, with keys and links."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from ontology.alignment import Floats
from ontology.findings import Finding, Point
from twin.detect.site import Site
from twin.detect.uprights.cover import BAND, Stretch
from twin.geometry.plan_index import close_pairs
from twin.geometry.track_frame import CORRIDOR

SAME = {"Pole": 1.2, "Block": 1.0, "Beam": 4.0, "Arm": 1.5}  # m within which two sightings are of one thing
OVERGROWN = 0.5, 3.0  # a pole less bare than this may be any part of a twin mast that is this many m across
ROW = 80.0  # m, the longest span of an overhead line
TALL = 5.5  # m over the rails; only poles this tall are linked into rows
ABREAST = 1.5  # m along the track within which two poles stand opposite each other
PROBES = 40  # places between two such poles that are tried for a track; they are at most as many metres apart
DECIMALS = 4


@dataclass(frozen=True)
class Sighting:
    finding: Finding
    fixed_to: Sequence[Finding]
    outside: float  # how far off its stretch's middle it is, as a share of the stretch

    @classmethod
    def of(cls, stretch: Stretch, at: Floats, finding: Finding, fixed_to: Sequence[Finding] = ()) -> Self:
        return cls(finding, fixed_to, max(abs(at[0]) / stretch.half_length, abs(at[1]) / (BAND + CORRIDOR / 2)))


def _neighbours(findings: list[Finding], reach: float) -> dict[int, list[Finding]]:
    """By `id`, the others that lie within `reach` m of each in plan."""
    positions = np.array([finding.position for finding in findings]).reshape(-1, 3)
    near: dict[int, list[Finding]] = defaultdict(list)
    for i, j in zip(*close_pairs(positions, positions, reach), strict=True):
        near[id(findings[i])] += [findings[j]] * int(i != j)
    return near


def gather(site: Site, sightings: list[Sighting]) -> list[Finding]:
    sightings = sorted(sightings, key=lambda seen: (seen.finding.facts.get("shaftSeen") == 0, seen.outside))
    near: dict[int, list[Finding]] = {}
    for shape, reach in SAME.items():
        near |= _neighbours([seen.finding for seen in sightings if seen.finding.shape == shape], reach)
    stands_for: dict[int, Finding] = {}
    for own in (seen.finding for seen in sightings):
        stands_for[id(own)] = next((other for other in near[id(own)] if stands_for.get(id(other)) is other), own)
    kept = [seen for seen in sightings if stands_for[id(seen.finding)] is seen.finding]
    roots: dict[int, list[Point]] = defaultdict(list)
    for seen in kept:
        for bearer in seen.fixed_to if seen.finding.shape == "Arm" else ():
            roots[id(stands_for[id(bearer)])].append(seen.finding.position)
    doubles = _doubles([seen.finding for seen in kept if seen.finding.shape == "Pole"], roots)
    stands_for = {key: doubles.get(id(finding), finding) for key, finding in stands_for.items()}
    kept = [seen for seen in kept if id(seen.finding) not in doubles]
    tracks, placed = site.network.nearest(np.array([seen.finding.position for seen in kept]).reshape(-1, 3))
    kept = [kept[i] for i in np.lexsort((placed[1].round(2), placed[0].round(2), tracks))]
    numbers: Counter[str] = Counter()
    for seen in kept:
        finding = seen.finding
        numbers[finding.shape] += 1
        finding.key = f"{finding.shape.lower()} {numbers[finding.shape]}"
        _round(finding)
    for seen in kept:
        if seen.fixed_to:
            seen.finding.links["fixedTo"] = sorted({stands_for[id(other)].key for other in seen.fixed_to})
    findings = [seen.finding for seen in kept]
    _link_rows(site, [finding for finding in findings if float(finding.facts.get("topAboveRails", 0)) > TALL])
    return findings


def _doubles(poles: list[Finding], roots: dict[int, list[Point]]) -> dict[int, Finding]:
    """By id, the poles that are a part of another, given the `roots` of each one's arms.

    In foliage one mast may give a column under each arm. The one that stands nearest the middle of the arms stays.
    """
    poles = [pole for pole in poles if id(pole) in roots]
    nearby = _neighbours(poles, OVERGROWN[1])

    def off_middle(pole: Finding) -> float:
        middle = np.mean([root for each in (pole, *nearby[id(pole)]) for root in roots[id(each)]], axis=0)
        return math.dist(middle[:2], pole.position[:2])

    doubles: dict[int, Finding] = {}
    crowded = [pole for pole in poles if nearby[id(pole)]]
    for pole in sorted(crowded, key=lambda pole: (pole.facts["shaftSeen"] == 0, off_middle(pole))):
        for other in nearby[id(pole)] if id(pole) not in doubles else ():
            if min(float(each.facts.get("bareShare", 0)) for each in (pole, other)) < OVERGROWN[0]:
                doubles.setdefault(id(other), pole)
    return doubles


def _round(finding: Finding) -> None:
    for name, value in finding.facts.items():
        finding.facts[name] = round(float(value), DECIMALS) + 0.0 if isinstance(value, float) else value
    finding.fact_uncertainty = {name: round(float(value), DECIMALS) for name, value in finding.fact_uncertainty.items()}
    finding.confidence, finding.uncertainty = round(float(finding.confidence), 2), round(finding.uncertainty, DECIMALS)
    for bar in finding.body:
        bar.heading = round(bar.heading % math.pi, DECIMALS)


def _link_rows(site: Site, poles: list[Finding]) -> None:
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


def _abreast(pole: Finding, other: Finding) -> bool:
    east, north, _ = np.subtract(other.position, pole.position).tolist()
    along = east * math.cos(pole.body[0].heading) + north * math.sin(pole.body[0].heading)
    return abs(along) < ABREAST and math.hypot(east, north) < PROBES
