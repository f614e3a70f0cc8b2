"""Surfaces that fill a track to the level of its rails, such as a road's."""

import math
from dataclasses import dataclass

import numpy as np

from ontology.detections import Bar, Detection
from twin.detect.structures.across import Part, grouped, outermost, outline, placed
from twin.detect.structures.measures import as_facts, confidence, roughness
from twin.detect.structures.strip import STEP, Strip, spans
from twin.detect.structures.zone_counts import CLEAR_OF_RAILS, FLUSH, ZoneCounts
from twin.geometry.statistics import group_medians

SHORTEST, LONGEST = 1.0, 100.0  # m along the track: a footpath, and more than any road
HIDDEN = 5.0  # m of it that a car may hide
BESIDE = 0.55  # m outside the gauge faces to which the surface keeps to the plane of the rails
AROUND = 6.0  # m before and after it in which the open track is measured
SEARCH = 12.0  # m to either side over which it is followed
KERB = 0.12  # m between one half metre and the next that ends it; ballast lies 0.2 m below a road
VERGE = 1.75, 2.5  # m outside the gauge faces: past a bed's shoulder, and short of the next track's rails
MADE_UP = 0.06  # m over the verge before and after it, from which a surface goes on there; a stone's size
PAVING, SHARP = 0.003, 0.01  # m: the roughness of asphalt or panels at most, and the noise under which that shows
APRON, THICKNESS = 3.0, 0.15  # m, of the body: beyond the outer tracks' centres, and assumed
DENSITY = 200.0  # points/m²
FEWEST = 15  # points


@dataclass(eq=False)
class Panel(Part):
    """The part of a panel that fills one track, with its rise over the open bed in m."""

    rise: float
    roughness: float
    points: int
    falls: tuple[float, float]  # to the right and to the left

    @property
    def heaped(self) -> bool:
        """Whether it is the bed's own stones: it ends at a shoulder, and does not show as smooth."""
        return max(self.falls) > KERB and not (self.roughness < PAVING and self.strip.track.noise < SHARP)


def find_panels(strip: Strip, zones: ZoneCounts) -> list[Panel]:
    """The panels in one track: the runs of paved slices with open track before and after them."""
    found = spans(zones.paved, ~zones.paved & zones.bed.any(0), STEP, HIDDEN, SHORTEST)
    found = found[(found[:, 1] > strip.extent[0]) & (found[:, 0] < strip.extent[1])]
    return [panel for start, end in found if end - start < LONGEST and (panel := _measure(strip, start, end))]


def _measure(strip: Strip, start: float, end: float) -> Panel | None:
    origin, wide = start - AROUND, strip.half_gauge + BESIDE
    along, left, up = strip.points((origin, end + AROUND), (-wide, wide), (-0.7, 0.3), DENSITY)
    up = strip.frame.canted(origin + along, left, up)[1]
    inside = abs(left) < strip.half_gauge - CLEAR_OF_RAILS
    off_rails = inside | (abs(left) > strip.half_gauge + CLEAR_OF_RAILS)
    beyond = abs(origin + along - (start + end) / 2) - (end - start) / 2
    on = off_rails & (abs(up) < FLUSH) & (beyond < AROUND / 2)
    around = [inside & (beyond > 1) & end for end in (along < AROUND, along > AROUND)]
    if (on & inside).sum() < FEWEST or not all(end.any() for end in around):
        return None
    middle, length, skew = outline(along[on], left[on])
    rise = float(np.median(up[on & inside]) - max(np.median(up[end]) for end in around))
    rough = roughness(along[on], left[on], up[on], strip.track.noise)
    reach = _reach(strip, origin + middle, length, skew)
    right_fall, left_fall = (_fall(strip, origin + middle, length, skew, side) for side in (-1, 1))
    return Panel(strip, origin + middle, length, skew, reach, rise, rough, int(on.sum()), (right_fall, left_fall))


def _fall(strip: Strip, station: float, length: float, skew: float, side: int) -> float:
    """How far under the rails the verge lies beside a panel. 0 where it is hidden, or made up as for a road."""
    near, far = (side * (strip.half_gauge + offset) for offset in VERGE)
    half = length / 2 + AROUND + abs(skew * far)
    along, left, up = strip.points((station - half, station + half), (near, far), (-2.0, 1.5), DENSITY / 4)
    ahead = along - half - skew * left
    on_axis = abs(ahead) < max(length / 4, STEP)
    if not on_axis.any():
        return 0.0
    level = np.median(up[on_axis])
    around = [np.median(up[end]) for end in (ahead < -length / 2 - 1, ahead > length / 2 + 1) if end.any()]
    if around and level - np.mean(around) > MADE_UP:
        return 0.0
    # A road may keep to the plane of canted rails, or level out.
    return max(-float(max(level, np.median(strip.frame.canted(station, left[on_axis], up[on_axis])[1]))), 0.0)


def _reach(strip: Strip, station: float, length: float, skew: float) -> tuple[float, float]:
    """How far the surface runs on without a step."""
    half = length / 2 + abs(skew) * SEARCH
    along, left, up = strip.points((station - half, station + half), (-SEARCH, SEARCH), (-2.0, 1.5), DENSITY / 4)
    on_axis = abs(along - half - skew * left) < max(length / 4, STEP)
    reach = []
    for side in (-1, 1):
        mine = on_axis & (side * left > 0)
        lanes, heights, _ = group_medians((abs(left[mine]) / STEP).astype(np.int64), up[mine])
        apart = np.diff(lanes, prepend=-1)
        ends = np.r_[(abs(np.diff(heights, prepend=0)) > KERB) | (apart > 4), True]
        reach.append(float(np.r_[0, lanes + 1][ends.argmax()] * STEP))
    return reach[0], reach[1]


def panel_detections(panels: list[Panel]) -> list[Detection]:
    """A detection for each group of panels that line up across the tracks."""
    return [placed(_detection(parts), parts) for parts in grouped(panels)]


def _detection(parts: list[Panel]) -> Detection:
    ends = [(part, side, part.reach[side > 0]) for part, side in outermost(parts)]
    tips = [part.at(side * min(max(reach, STEP), APRON), 0.0) for part, side, reach in ends]
    width = float(np.median([part.width for part in parts]))
    count = sum(part.points for part in parts)
    sigma = round(max(0.05, 3 * parts[0].length / count * len(parts)), 3)
    return Detection(
        key="",
        shape="Panel",
        position=parts[0].middle,
        path=tips,
        body=[Bar(axis=[(x, y, z - THICKNESS / 2) for x, y, z in tips], width=round(width, 3), depth=THICKNESS)],
        facts=as_facts(
            width=width,
            length=math.dist(tips[0][:2], tips[1][:2]),
            skewAngle=np.median([part.angle for part in parts]),
            riseOverBed=np.median([part.rise for part in parts]),
            runsOnFor=min(reach - part.strip.half_gauge for part, _, reach in ends),
            fallBeside=max(part.falls[side > 0] for part, side, _ in ends),
            roughness=np.median([part.roughness for part in parts]),
            depthBasis="assumed",
        ),
        confidence=confidence(count, 2 * FEWEST),
        uncertainty=sigma,
        fact_uncertainty={"width": 2 * sigma},
    )
