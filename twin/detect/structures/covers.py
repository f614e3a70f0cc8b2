"""Surfaces over a track's whole width, such as a bridge's deck or a tunnel's roof."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ontology.detections import Bar, Detection
from twin.cloud.packed import EVERY_POINT
from twin.detect.structures.across import Part, grouped, outermost, outline, placed
from twin.detect.structures.measures import as_facts, cells, confidence, divided, roughness, unbroken
from twin.detect.structures.strip import STEP, Strip, slices, spans
from twin.detect.structures.zone_counts import BAND, BANDS, HIGHEST, ROOF, VEHICLE_SIDE, WAIST, ZoneCounts
from twin.geometry.statistics import group_medians

SHORTEST = 1.5  # m along the track
GAP, HIDDEN = 2.0, 50.0  # m that may show no cover, and that may show nothing at all
SAMPLE, SAMPLES = 20.0, 12  # m of a long cover that is measured at a time, and at how many places at most
AROUND = 5.0  # m before and after it that are searched for its ends
SEARCH = 20.0  # m to either side over which it is followed
LAYER = 0.4  # m above and below the usual height that belongs to a deck
WALL = 1.5, 3.0  # m above the rails at which walls are sought: over platforms, and under any roof
SHADED = 0.7  # of the bed's points outside it, that remain under a cover if the scanner passed beneath
DECK, LINING = 1.0, 0.4  # m, the assumed thickness of a body that is open and of one that is walled
DENSITY = 150.0  # points/m²
FEWEST = 20  # points
FILLING = 4  # points to a cell, at which chance leaves one cell in fifty empty


class CoverSection(NamedTuple):
    """A cover's cross-section over a few metres of track, in m from the rails."""

    level: float  # the usual height
    lowest: float
    roughness: float
    right: float  # how far the cover reaches
    left: float
    walled: float  # the share of the length, on the side that has less
    filled: float  # the share of the space over the track
    points: float


@dataclass(eq=False)
class Cover(Part):
    """The part of a cover that is over one track."""

    section: CoverSection
    from_below: bool
    cut_ends: int


def find_covers(strip: Strip, zones: ZoneCounts) -> list[Cover]:
    """The covers over one track: the runs of slices with points overhead in nearly every band."""
    taken, bands = zones.taken, (zones.pooled(zones.above, least=1) > 0).sum(0)
    found = spans(bands >= BANDS - 1, (bands < BANDS / 2) & (zones.bed.any(0) | taken), GAP, HIDDEN, SHORTEST)
    first, last = strip.extent
    return [cover for a, b in found if a < last and b > first and (cover := _measure(strip, zones, a, b))]


def _measure(strip: Strip, zones: ZoneCounts, start: float, end: float) -> Cover | None:
    station, length, skew = (start + end) / 2, end - start, 0.0
    under = slices(start, end)
    high = (zones.overhead[:, under].sum(1) > zones.roof[:, under] @ ~zones.taken[under]).all()
    floor = ROOF if high else WAIST  # so that a vehicle under it is not measured in its place
    if length < 3 * SAMPLE:
        wide = BANDS * BAND
        along, left, up = strip.points((start - AROUND, end + AROUND), (-wide, wide), (floor, HIGHEST), DENSITY)
        within = (along > AROUND) & (along < AROUND + length)
        if (within & (abs(left) < wide / 2)).sum() < FEWEST:
            return None
        deck = abs(up - np.median(up[within & (abs(left) < wide / 2)])) < LAYER
        deck[deck] = _broad(along[deck], left[deck], max(2 * zones.blur, 1) * STEP)
        if deck.sum() < FEWEST:
            return None
        middle, length, skew = outline(along[deck], left[deck])
        station = start - AROUND + middle
    else:
        length -= (2 * max(zones.blur, 1) + 1) * STEP  # what pooling has added
    if length < SHORTEST:
        return None
    count = min(int(length / SAMPLE) + 1, SAMPLES)
    half = min(length / count, SAMPLE) / 2
    places = station + np.linspace(-1, 1, count) * (length / 2 - half)
    half = max(half - STEP, STEP)
    sections = [section for place in places if (section := _section(strip, place, half, skew, floor))]
    if not sections:
        return None
    section = CoverSection(*np.median(sections, axis=0))._replace(lowest=min(section.lowest for section in sections))
    cut = int(start < zones.shown[0] + AROUND) + int(end > zones.shown[1] - AROUND)
    reach = section.right, section.left
    return Cover(strip, station, length, skew, reach, section, _from_below(strip, station, length), cut)


def _broad(along: NDArray, left: NDArray, length: float) -> NDArray[np.bool_]:
    """The points that have others in the bands to both sides, which a wire's have not."""
    cell = cells(along / length, left / BAND, 1.0)
    return np.isin(cell - 1, cell) & np.isin(cell + 1, cell)


def _section(strip: Strip, station: float, half: float, skew: float, floor: float) -> CoverSection | None:
    more = half + abs(skew) * SEARCH
    along, left, up = strip.points((station - more, station + more), (-SEARCH, SEARCH), (WALL[0], HIGHEST), DENSITY)
    mine = abs(along - more - skew * left) < half
    along, left, up = (along - more - skew * left)[mine], left[mine], up[mine]
    across, above = strip.frame.canted(station, left, up)
    over = (abs(across) < strip.half_gauge + BAND) & (above > floor)
    if over.sum() < FEWEST:
        return None
    # A wire under the cover has too few of a cell's points to move their median.
    _, heights, counts = group_medians(cells(along[over], left[over], 2 * BAND), up[over])
    heights = heights[counts >= np.median(counts) / 2]
    level = float(np.median(heights))
    reach, walled = [], []
    for side in (-1, 1):
        out = side * left
        lanes = (out[(out > 0) & (up > WAIST) & (up < level + DECK)] / BAND).astype(np.int64)
        reach.append(max(unbroken(np.bincount(lanes) > 1), 1) * BAND)
        # What stands on the next track is no wall.
        clear = abs(out - strip.next_track(station, side)) > strip.half_gauge + VEHICLE_SIDE
        wall = clear & (up < WALL[1]) & (out > strip.half_gauge) & (abs(out - reach[-1]) < 3 * BAND)
        walled.append(min(len(np.unique(np.floor(along[wall] + half))) / (2 * half), 1.0))
        if walled[-1] > 0.5:
            reach[-1] = float(np.median(out[wall]))
    rough = roughness(along[over], left[over], up[over], strip.track.noise)
    near = (abs(left) < BANDS * BAND / 2) & (abs(up - level) < 2 * DECK)
    # A short cover gets as many rows as its points can fill, since two beams side by side would fill one.
    rows = max(int(half), min(int(2 * half / STEP), int(near.sum()) // (BANDS * FILLING), BANDS), 1)
    filled = len(np.unique(cells((along[near] / half + 1) / 2 * rows, left[near] / BAND, 1.0))) / (rows * BANDS)
    lowest = float(np.quantile(heights, 0.1))
    return CoverSection(level, lowest, rough, reach[0], reach[1], min(walled), filled, over.sum())


def _from_below(strip: Strip, station: float, length: float) -> bool:
    """Whether the scanner passed under it. One that passed over leaves a shadow on the bed."""

    def bed(middle: float, half: float) -> float:
        inner = strip.half_gauge
        return strip.points((middle - half, middle + half), (-inner, inner), (-0.6, 0.2), EVERY_POINT).shape[1] / half

    outside = max(bed(station + side * (length / 2 + 2 * AROUND), AROUND / 2) for side in (-1, 1))
    return bed(station, min(length / 3, AROUND)) > SHADED * outside


def cover_detections(covers: list[Cover]) -> list[Detection]:
    """A detection for each group of covers that line up across the tracks."""
    return [placed(_detection(parts), parts) for parts in grouped(covers)]


def _detection(parts: list[Cover]) -> Detection:
    lead, below = parts[0], [part for part in parts if part.from_below]
    strip, noise = lead.strip, lead.strip.track.noise
    best = max(below or parts, key=lambda part: part.section.points)
    walled = max(part.section.walled for part in parts)
    ends = outermost(parts)
    if lead.length > sum(best.reach):
        path, body = _tube(lead)
        width, length = sum(lead.reach), lead.length
    else:
        up = best.section.level + best.middle[2] + (DECK if below else -DECK) / 2
        path = [part.at(side * part.reach[side > 0], up - part.middle[2]) for part, side in ends]
        width, length = best.width, np.hypot(*np.subtract(*path)[:2])
        body = [Bar(axis=path, width=round(width, 3), depth=DECK)]
    facts = as_facts(
        width=width,
        length=length,
        coveredLength=lead.length,
        skewAngle=lead.angle,
        walledShare=walled,
        filledShare=best.section.filled,
        cutEnds=lead.cut_ends,
        roughness=best.section.roughness,
        depthBasis="assumed",
    )
    name = "clearHeight" if below else "deckHeight"
    facts |= as_facts(**{name: min(part.section.lowest for part in below) if below else best.section.level})
    vertical = strip.frame.sample(strip.sigma, lead.station)[1]
    upward = np.linalg.norm([0.005, noise / 2, vertical, best.section.roughness])
    return Detection(
        key="",
        shape="Cover",
        position=lead.middle,
        path=path,
        body=body,
        facts=facts,
        confidence=confidence(best.section.points, 2 * FEWEST),
        uncertainty=STEP / 2,
        fact_uncertainty=as_facts(**{name: upward}, coveredLength=STEP),
    )


def _tube(cover: Cover) -> tuple[list, list[Bar]]:
    """The path and body of a cover that is longer than it is wide, and so follows its track."""
    strip, (right, left), level = cover.strip, cover.reach, cover.section.level
    stations = divided(cover.station - cover.length / 2, cover.station + cover.length / 2)
    up = level + (LINING if cover.from_below else -LINING) / 2
    body = [Bar(axis=strip.world(stations, (left - right) / 2, up), width=round(left + right, 3), depth=LINING)]
    for wall in (-right - LINING / 2, left + LINING / 2) if cover.section.walled > 0.5 else ():
        body.append(Bar(axis=strip.world(stations, wall, level / 2), width=LINING, depth=round(level + 2 * LINING, 3)))
    return strip.world(stations, (left - right) / 2), body
