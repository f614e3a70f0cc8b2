"""Stretches where the ground falls away on both sides of the tracks, as it does at a bridge that carries them."""

from dataclasses import dataclass

import numpy as np

from ontology.alignment import Floats
from ontology.detections import Bar, Detection, track_key
from twin.detect.structures.across import Part, grouped, outermost
from twin.detect.structures.measures import as_facts, confidence, divided
from twin.detect.structures.strip import STEP, Strip, spans
from twin.detect.structures.zone_counts import FLOOR, VEHICLE_SIDE, VERGE, ZoneCounts
from twin.geometry.statistics import trimmed_range

SHORTEST, GAP = 2.0, 4.0  # m: a subway's width, and a pier or a bush beside the deck
SAMPLE = 40.0  # m at its middle on which it is measured
SEARCH, DEEPEST = 25.0, 60.0  # m to the side and down; a parapet hides the ground nearby from a scanner on the track
WIDEST = 30.0  # m between the two outer tracks
DECK = 1.3  # m from the rails down to a deck's underside, assumed
PARAPET = 0.5, 2.0  # m from the edge, and over the rails
DENSITY = 40.0  # points/m²
FEWEST = 10  # points


@dataclass(eq=False)
class Brink(Part):
    """One edge of a deck, on the `side` of its track that has no neighbour. Lengths are in m."""

    side: int
    edge: float  # from the track's centre
    fall: float  # from the rails down to the ground beyond it, or infinity if none shows
    slope: float  # from the edge down to where that ground starts
    parapet: float  # share of its length


def find_brinks(strip: Strip, zones: ZoneCounts) -> list[Brink]:
    """The brinks beside one track: the runs with no verge, although the bed shows and no other track is there."""
    found, bed = list[Brink](), zones.pooled(zones.bed.sum(0), least=1)
    for side, verge, apart in zip((-1, 1), zones.pooled(zones.verge, least=1), strip.apart[:, :-1], strict=True):
        yes = (verge < bed / 10) & (apart > 2 * VERGE[1]) & ~zones.taken
        for start, end in spans(yes, ~yes & (verge > 0), GAP, SAMPLE, SHORTEST):
            found += filter(
                None, (_measure(strip, side, *ends) for ends in _railed(strip, side, start - STEP, end + STEP))
            )
    return found


def _railed(strip: Strip, side: int, start: float, end: float) -> Floats:
    """(n, 2): a run, or the parts of it with a parapet. From the track, a steep bank hides its slope too."""
    lanes = side * (strip.half_gauge + VEHICLE_SIDE), side * VERGE[0]
    along = strip.points((start, end), lanes, (FLOOR, PARAPET[1]), DENSITY)[0]
    railed = np.bincount((along / STEP).astype(int)) > 0
    parts = spans(railed, ~railed, GAP, GAP, 2 * SHORTEST)
    return start + parts if len(parts) and end - start > np.diff(parts).sum() + 2 * GAP else np.array([[start, end]])


def _measure(strip: Strip, side: int, start: float, end: float) -> Brink | None:
    middle, half = (start + end) / 2, min(end - start, SAMPLE) / 2
    along, out, up = strip.points((middle - half, middle + half), (0, side * SEARCH), (-DEEPEST, PARAPET[1]), DENSITY)
    out = abs(out)
    deck, beyond = (out < VERGE[0]) & (up > -DECK), out > VERGE[0]
    if deck.sum() < FEWEST:
        return None
    edge, fall = trimmed_range(out[deck])[1], -np.median(up[beyond]) if beyond.sum() >= FEWEST else np.inf
    low = up < -0.75 * fall
    foot = trimmed_range(out[low])[0] if low.any() else SEARCH
    raised = deck & (up > FLOOR)
    rail = raised & (edge - out < PARAPET[0])
    parapet = min(len(np.unique(along[rail] // 1)) / (2 * half), rail.sum() / max(raised.sum(), 1))  # a bush is deeper
    slope = (fall - DECK) / max(foot - edge, STEP) if low.any() else 0.0
    reach = (edge, WIDEST) if side < 0 else (WIDEST, edge)
    return Brink(strip, middle, end - start, 0.0, reach, side, edge, fall, slope, parapet)


def deck_detections(brinks: list[Brink], strips: list[Strip]) -> list[Detection]:
    """A detection for each group of brinks that has one on each side, and shows the ground on either."""
    found = []
    for parts in grouped(brinks):
        facing = [
            [each for each in parts if (each.strip, each.side) == (part.strip, side)] for part, side in outermost(parts)
        ]
        if all(facing) and min(facing[0][0].fall, facing[1][0].fall) < np.inf:
            found.append(_detection(parts[0], facing[0][0], facing[1][0], strips))
    return found


def _detection(lead: Brink, right: Brink, left: Brink, strips: list[Strip]) -> Detection:
    strip, offsets = (
        lead.strip,
        np.nan_to_num([lead.place(right)[1], lead.place(left)[1]]) + np.array([-right.edge, left.edge]),
    )
    middle, width = float(offsets.mean()), float(np.ptp(offsets))
    stations, position = divided(lead.station - lead.length / 2, lead.station + lead.length / 2), lead.at(middle, 0.0)
    places = ((other.number, other.frame.locate(np.array([position]))[1, 0]) for other in strips)
    detection = Detection(
        key="",
        shape="Deck",
        position=position,
        path=strip.world(stations, middle),
        body=[Bar(axis=strip.world(stations, middle, -0.75 * DECK), width=round(width, 3), depth=DECK / 2)],
        facts=as_facts(
            length=lead.length,
            width=width,
            fallBeside=min(right.fall, left.fall),
            sideSlope=min(right.slope, left.slope),
            parapetShare=min(right.parapet, left.parapet),
            depthBasis="assumed",
        ),
        links={"liesAcross": [track_key(number) for number, offset in places if abs(offset) < width / 2]},
        confidence=confidence(lead.length, SHORTEST),
        uncertainty=2 * STEP,
    )
    return strip.locate(detection, lead.station, middle)
