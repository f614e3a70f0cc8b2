"""Makes one list of what overlapping stretches saw, with keys and links."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, product
from typing import Self

import numpy as np

from ontology.findings import Finding, Point
from twin.detect.site import CORRIDOR, Site
from twin.detect.uprights.cover import BAND, Stretch
from twin.geometry.track_frame import Floats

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


class _Plan:
    """Findings by place, for those within `reach` of a point."""

    def __init__(self, reach: float) -> None:
        self._reach = reach
        self._squares: dict[tuple[int, int], list[Finding]] = defaultdict(list)

    def add(self, finding: Finding) -> None:
        self._squares[self._square(finding)].append(finding)

    def near(self, finding: Finding) -> Iterator[Finding]:
        column, row = self._square(finding)
        for square in product(range(column - 1, column + 2), range(row - 1, row + 2)):
            for other in self._squares.get(square, ()):
                if other is not finding and math.dist(other.position[:2], finding.position[:2]) < self._reach:
                    yield other

    def _square(self, finding: Finding) -> tuple[int, int]:
        return math.floor(finding.position[0] / self._reach), math.floor(finding.position[1] / self._reach)


def gather(site: Site, sightings: list[Sighting]) -> list[Finding]:
    plans = {shape: _Plan(reach) for shape, reach in SAME.items()}
    stands_for: dict[int, Finding] = {}
    kept = []
    for seen in sorted(sightings, key=lambda seen: (seen.finding.facts.get("shaftSeen") == 0, seen.outside)):
        plan = plans[seen.finding.shape]
        stands_for[id(seen.finding)] = first = next(plan.near(seen.finding), seen.finding)
        if first is seen.finding:
            plan.add(first)
            kept.append(seen)
    roots: dict[int, list[Point]] = defaultdict(list)
    for seen in kept:
        for bearer in seen.fixed_to if seen.finding.shape == "Arm" else ():
            roots[id(stands_for[id(bearer)])].append(seen.finding.position)
    doubles = _doubles([seen.finding for seen in kept if seen.finding.shape == "Pole"], roots)
    stands_for = {key: doubles.get(id(finding), finding) for key, finding in stands_for.items()}
    kept = [seen for seen in kept if id(seen.finding) not in doubles]
    tracks, placed = site.nearest_track(np.array([seen.finding.position for seen in kept]).reshape(-1, 3))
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
    plan, poles = _Plan(OVERGROWN[1]), [pole for pole in poles if id(pole) in roots]
    for pole in poles:
        plan.add(pole)

    def off_middle(pole: Finding) -> float:
        middle = np.mean([root for each in (pole, *plan.near(pole)) for root in roots[id(each)]], axis=0)
        return math.dist(middle[:2], pole.position[:2])

    doubles: dict[int, Finding] = {}
    crowded = [pole for pole in poles if any(plan.near(pole))]
    for pole in sorted(crowded, key=lambda pole: (pole.facts["shaftSeen"] == 0, off_middle(pole))):
        for other in plan.near(pole) if id(pole) not in doubles else ():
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
    plan = _Plan(ROW)
    for pole in poles:
        plan.add(pole)
    abreast = []
    for pole in poles:
        near = sorted(plan.near(pole), key=lambda other: other.key)
        if near:
            pole.links["withinSpanOf"] = [other.key for other in near]
        abreast += [(pole, other) for other in near if _abreast(pole, other)]
    if abreast:
        lines = np.vstack([np.linspace(pole.position, other.position, PROBES) for pole, other in abreast])
        on_track = (abs(site.nearest_track(lines)[1][1]) < 1.0).reshape(-1, PROBES).any(1)
        for pole, other in compress(abreast, on_track):
            pole.links.setdefault("faces", []).append(other.key)


def _abreast(pole: Finding, other: Finding) -> bool:
    east, north, _ = np.subtract(other.position, pole.position).tolist()
    along = east * math.cos(pole.body[0].heading) + north * math.sin(pole.body[0].heading)
    return abs(along) < ABREAST and math.hypot(east, north) < PROBES
