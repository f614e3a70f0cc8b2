"""Open frames that a track runs through, such as a truss bridge: a plane of members on each side, braced overhead."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from ontology.alignment import Floats
from ontology.detections import Bar, Detection
from twin.detect.structures.across import Part, grouped, placed
from twin.detect.structures.measures import as_facts, cells, confidence, divided
from twin.detect.structures.strip import STEP, Strip, slices, spans
from twin.detect.structures.zone_counts import BAND, BANDS, HIGHEST, VEHICLE_SIDE, WAIST, ZoneCounts
from twin.geometry.statistics import uniform_range

PANEL = 16.0  # m between struts at most; portals stand 25 m apart or more
SHORTEST = 8.0  # m from the first strut to the last
SAMPLE = 60.0  # m at its middle on which it is measured
SEARCH = 12.0  # m to either side; the far side of a bridge for two tracks is 8 m away
LANE = 0.25  # m across the track. A side is three lanes thick
WEB = 1.5, 1.0  # m over the rails and under the top, between which only a web's members are: past railings and chords
MEMBER = 0.4  # m, the assumed size of the body's chords, posts and struts
DENSITY = 150.0  # points/m²
FEWEST = 50  # points


@dataclass(eq=False)
class Framework(Part):
    """The part of a framework that one track runs through. Its `reach` is to the planes of its sides."""

    height: float
    struts: Floats  # their stations
    shares: dict[str, float]
    points: int


def find_frameworks(strip: Strip, zones: ZoneCounts) -> list[Framework]:
    """The frameworks over one track: the runs in which something crosses overhead again and again."""
    crossed = (zones.pooled(zones.above, least=2) > 0).sum(0) >= BANDS - 1
    found = []
    for start, end in spans(crossed, ~crossed, PANEL, PANEL, SHORTEST):
        counts = zones.pooled(zones.above[:, slices(start, end)].sum(0))
        peaks = np.flatnonzero((counts == maximum_filter1d(counts, int(2 * WAIST / STEP))) & (counts > counts.mean()))
        struts = start + STEP * (peaks[np.diff(peaks, prepend=-2) > 1] + 0.5)
        if len(struts) > 1 and (framework := _measure(strip, start, end, struts)):
            found.append(framework)
    return found


def _measure(strip: Strip, start: float, end: float, struts: Floats) -> Framework | None:
    middle, length = (start + end) / 2, int(min(end - start, SAMPLE))
    sample = middle - length / 2, middle + length / 2
    along, left, up = strip.points(sample, (-SEARCH, SEARCH), (WEB[0], HIGHEST), DENSITY)
    over = (abs(left) < BANDS * BAND / 2) & (up > WAIST)
    if over.sum() < FEWEST / 5 or len(up) < FEWEST:
        return None
    bracing = float(np.quantile(up[over], 0.75))  # wires hang under it
    web = up < bracing - WEB[1]
    reach, height, sides = [], bracing, []
    for side in (-1, 1):
        out = side * left
        filled = _filled(along, out, length), _filled(along[web], out[web], length)
        offsets = LANE * (np.arange(len(filled[0])) + 0.5)
        trains = np.minimum(offsets, abs(offsets - strip.next_track(middle, side))) < strip.half_gauge + VEHICLE_SIDE
        lane = int(np.where(trains, 0, filled[0] + filled[1]).argmax())
        own = abs(out - offsets[lane]) < 1.5 * LANE
        if not own.any():
            return None
        reach.append(float(np.median(out[own])))
        height = max(height, uniform_range(up[own])[1])
        around = (abs(out - reach[-1]) < 3 * BAND) & (web | (out > reach[-1]))
        sides.append((filled[0][lane], filled[1][lane], np.mean(abs(out[around] - reach[-1]) < 2 * LANE)))
    shares = dict(zip(("chordShare", "webShare", "planeShare"), np.min(sides, axis=0), strict=True))
    roofed = len(np.unique(cells(along[over & ~web], left[over & ~web], BAND))) / (length / BAND * BANDS)
    first, last = _ends(strip, start, end, reach)
    shares["filledShare"] = min(roofed, 1.0)
    return Framework(
        strip, (first + last) / 2, last - first, 0.0, (reach[0], reach[1]), height, struts, shares, len(up)
    )


def _filled(along: NDArray, out: NDArray, length: int) -> Floats:
    """For each lane out to SEARCH, the share of `length` m that has points in it or in a lane next to it."""
    plan = np.zeros((length + 1, int(SEARCH / LANE) + 1), np.uint8)
    plan[along[out > 0].astype(int), (out[out > 0] / LANE).astype(int)] = 1
    return maximum_filter1d(plan, 3).sum(0) / length


def _ends(strip: Strip, start: float, end: float, reach: list[float]) -> list[float]:
    """The stations at which its sides end: raking end posts run on past the outer struts."""
    ends = []
    for strut, way in ((start + 3 * STEP, -1), (end - 3 * STEP, 1)):  # less what pooling has added
        low = min(strut, strut + way * PANEL)
        along, left, _ = strip.points((low, low + PANEL), (-SEARCH, SEARCH), (WEB[0], HIGHEST), DENSITY)
        past = way * (low + along - strut)
        sides = [np.sort(np.r_[0, past[abs(left - side) < 2 * LANE]]) for side in (-reach[0], reach[1])]
        ends.append(strut + way * min(each[(np.diff(each, append=np.inf) > WAIST).argmax()] for each in sides))
    return ends


def framework_detections(frameworks: list[Framework]) -> list[Detection]:
    """A detection for each group of frameworks that share their sides."""
    return [placed(_detection(parts[0]), parts) for parts in grouped(frameworks)]


def _detection(lead: Framework) -> Detection:
    strip, (right, left), top = lead.strip, lead.reach, lead.height - MEMBER / 2
    stations = divided(lead.station - lead.length / 2, lead.station + lead.length / 2)
    axes = [strip.world(stations, side, up) for up in (top, 0.0) for side in (-right, left)]
    for strut in lead.struts:
        corners = strip.world(strut, [-right, -right, left, left], [0, top, top, 0])
        axes += [corners[:2], corners[1:3], corners[2:]]
    return Detection(
        key="",
        shape="Framework",
        position=lead.middle,
        path=strip.world(stations, (left - right) / 2),
        body=[Bar(axis=axis, width=MEMBER, depth=MEMBER) for axis in axes],
        facts=as_facts(length=lead.length, width=left + right + MEMBER, height=lead.height, **lead.shares),
        confidence=confidence(lead.points, 4 * FEWEST),
        uncertainty=STEP,
    )
