"""Finds track beds: the top of the ballast or slab, from shoulder to shoulder."""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter
from scipy.spatial import KDTree

from ontology.alignment import Floats
from ontology.detections import Bar, Detection
from ontology.model import Trackform
from twin.cloud.packed import Points
from twin.detect.structures.measures import as_facts, cells, confidence, divided, steps
from twin.detect.structures.panels import Panel
from twin.detect.structures.strip import BOX, STEP, Strip, slices
from twin.detect.structures.zone_counts import CLEAR_OF_RAILS, ZoneCounts
from twin.geometry.series import runs
from twin.runtime.compiled import kernel

PIECE = BOX * STEP  # m along the track that give one cross-section
LANE, LANES = 0.15, 40  # m across the track, and how many
LAYER, LAYERS, LOWEST = 0.01, 120, -0.9  # m of height, how many, and the first
SLEEPER_END, WIDEST = 0.5, 1.3  # m outside the gauge face: the least and the most that a bed's top reaches
SHOULDER = 0.1, 0.25  # m below and above the top at which it has ended, in a slope or against a wall
STONE = 0.2  # m, the cell within which heights differ by the stones alone
UPPER_QUARTILE = 1.627  # of the distance between two draws of a normal variable, in standard deviations
CHANGE = 0.005  # m of roughness across which stretches are cut, so that none is part smooth and part rough
STRETCH = 50.0  # m
GOES_ON = 100.0  # m past where it showed that a track's form is taken to go on: slab is seldom laid for less
ROWS = 2  # of sleepers, that speak for the bed around them: a faint scan shows one alone or not by chance
DEPTH = 0.5  # m, assumed: a sleeper's 0.2, and 0.3 under it
FEWEST = 10  # pairs of points


def sections(strip: Strip, points: Points, first: int, last: int) -> Floats:
    """(pieces, 4), in the canted frame: the top's height, its right and left edge, and its roughness, or NaN."""
    count, half = math.ceil((last - first) / BOX), strip.half_gauge
    layers, between = np.zeros((count, LANES, LAYERS), np.int16), np.empty_like(points)
    between = between[:, : _layers(points, strip.frame.roll[first:last], half - CLEAR_OF_RAILS, layers, between)]
    offsets = LANE * (np.arange(LANES) + 0.5 - LANES / 2)
    top = _median_height(layers[:, abs(offsets) < half - CLEAR_OF_RAILS].sum(1))
    above = _median_height(layers) - top[:, None]
    edges = []
    for side in (-1, 1):
        ended = (side * offsets > half + SLEEPER_END) & ~((above > -SHOULDER[0]) & (above < SHOULDER[1]))
        edges.append(np.where(ended, abs(offsets) - LANE / 2, half + WIDEST).min(1).clip(half + SLEEPER_END))
    # Sleepers are smooth and take up nearly half of the track, so the median would miss the stones.
    which, differences = steps(cells(between[0], between[1], STONE), between[2])
    rough = np.full(count, np.nan)
    for piece, some in enumerate(np.split(differences, np.searchsorted(between[0, which] // PIECE, range(1, count)))):
        if len(some) >= FEWEST:
            rough[piece] = np.sort(some)[3 * len(some) // 4] / UPPER_QUARTILE
    return np.column_stack([top, *edges, np.sqrt(np.maximum(rough**2 - strip.track.noise**2, 0))])


def _median_height(layers: NDArray) -> Floats:
    below = layers.cumsum(-1, dtype=np.int32)
    return np.where(below[..., -1] > 0, LOWEST + LAYER * ((2 * below >= below[..., -1:]).argmax(-1) + 0.5), np.nan)


@kernel
def _layers(points: Points, roll: Floats, inner: float, layers: NDArray[np.int16], between: Points) -> int:
    """Count the points by piece, lane and layer, and keep those between the rails."""
    count = 0
    for i in range(points.shape[1]):
        if abs(points[1, i]) < LANE * LANES / 2:
            row = min(int(points[0, i] / STEP), len(roll) - 1)
            up = points[2, i] - points[1, i] * roll[row]
            if LOWEST <= up < LOWEST + LAYER * (LAYERS - 1):
                layers[row // BOX, int(points[1, i] / LANE + LANES / 2), int((up - LOWEST) / LAYER)] += 1
                between[0, count], between[1, count], between[2, count] = points[0, i], points[1, i], up
                count += abs(points[1, i]) < inner
    return count


def find_beds(
    strip: Strip, zones: ZoneCounts, pieces: Floats, panels: list[Panel], forms: list[list[Trackform]]
) -> list[Detection]:
    """A bed for each stretch that is not paved over. Hidden or buried `pieces` (n, 4) are interpolated.

    `forms` are those of each of the site's tracks.
    """
    places = PIECE * (np.arange(len(pieces)) + 0.5)
    middles = STEP * (np.arange(zones.bed.shape[1]) + 0.5)
    on_track = (middles > strip.extent[0]) & (middles < strip.extent[1])
    paved = np.convolve(zones.paved, np.ones(5), "same") > 2
    for first, last in runs(paved):
        if any(panel.heaped and first <= panel.station / STEP <= last for panel in panels):
            paved[first:last] = False
    seen = (pieces[:, 0] < 0) & (np.interp(places, middles, on_track & ~paved) > 0.5)
    if not seen.any():
        return []
    known = seen & np.isfinite(pieces[:, 3])
    rough = np.interp(middles, places[known], median_filter(pieces[known, 3], 3)) if known.any() else 0 * middles
    shape = np.array([places[seen], *(median_filter(column, 3) for column in pieces[seen, :3].T)])
    smooth = (rough < CHANGE) & (strip.track.noise < 2 * CHANGE)
    slab = (smooth & known.any()) | _on_slab(middles - strip.lead, forms[strip.number])
    found, by_sleepers = [], _by_sleepers(strip, middles, forms)
    for first, last in sorted(np.vstack([runs(on_track & ~paved & kind) for kind in (slab, ~slab)]).tolist()):
        for start, end in pairwise(divided(first * STEP, last * STEP, STRETCH)) if last - first > 4 else ():
            within = slices(start, end)
            share = float(zones.bed[:, within].any(0).mean())
            roughness = float(np.median(rough[within]))
            bed = _detection(strip, start, end, shape, roughness, share, bool(known.any()))
            bed.facts["trackLiesOn"] = "slab" if slab[first] else "sleepers" if by_sleepers[within].any() else "unknown"
            found.append(bed)
    return found


def _on_slab(stations: Floats, forms: list[Trackform]) -> NDArray[np.bool_]:
    """Whether the nearest of a track's `forms` within GOES_ON of each of its rising `stations` is a slab."""
    slab, nearest = np.zeros(len(stations), bool), np.full(len(stations), GOES_ON)
    for form in (each for each in forms if each.kind != "pavement"):
        some = slice(*stations.searchsorted([form.start - GOES_ON, form.end + GOES_ON]))
        away = np.maximum(form.start - stations[some], stations[some] - form.end)
        slab[some][away < nearest[some]] = form.kind == "slab"
        nearest[some] = np.minimum(away, nearest[some])
    return slab


def _by_sleepers(strip: Strip, stations: Floats, forms: list[list[Trackform]]) -> NDArray[np.bool_]:
    """Whether ROWS rows of sleepers show within GOES_ON of each of a strip's `stations`, on any track."""
    rows = [
        track.frame.position([(each.start + each.end) / 2 for each in own if each.kind == "sleepers"])[:, :2]
        for track, own in zip(strip.site.tracks, forms, strict=True)
    ]
    return KDTree(np.vstack(rows)).query(strip.frame.position(stations)[:, :2], [ROWS])[0][:, 0] < GOES_ON


def _detection(
    strip: Strip, start: float, end: float, shape: Floats, rough: float, seen: float, dense: bool
) -> Detection:
    stations = divided(start, end, PIECE)
    top, right, left = (np.interp(stations, shape[0], row) for row in shape[1:])
    # Two tracks share what lies between them.
    apart = strip.apart[:, (stations / STEP).astype(int).clip(0, len(strip.frame.roll) - 1)]
    right, left = np.minimum([right, left], apart / 2)
    roll, width = strip.frame.sample(strip.frame.roll, stations), float(np.mean(left + right))
    # A bar is level across, so a canted bed takes a few side by side.
    count = 1 + 2 * int(abs(roll).max() * width > SHOULDER[0])
    body = []
    for share in (np.arange(count) + 0.5) / count - 0.5:
        offsets = (left - right) / 2 + share * width
        axis = strip.world(stations, offsets, top + offsets * roll - DEPTH / 2)
        body.append(Bar(axis=axis, width=round(max(width, LANE) / count, 3), depth=DEPTH))
    path = strip.world(stations, 0.0, top)
    noise = strip.track.noise
    facts = as_facts(length=end - start, width=width, topBelowRails=-np.median(top), filledShare=seen)
    facts |= as_facts(bedDepth=DEPTH, depthBasis="assumed")
    if dense:
        facts |= as_facts(roughness=rough, scanNoise=noise)
    detection = Detection(
        key="",
        shape="Bed",
        position=strip.world((start + end) / 2, 0.0, np.median(top))[0],
        path=path,
        body=body,
        facts=facts,
        links={"liesAlong": [strip.key]},
        confidence=confidence(seen, 0.3),
        uncertainty=round(math.hypot(LAYER, noise / 2), 3),
        fact_uncertainty=as_facts(width=LANE, topBelowRails=math.hypot(LAYER, noise / 2)),
    )
    return strip.locate(detection, (start + end) / 2, 0.0, float(np.median(top)))
