"""Raised level surfaces with an edge beside a track, such as a platform's."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ontology.detections import Bar, Detection
from twin.detect.structures.measures import as_facts, confidence, divided, roughness, unbroken
from twin.detect.structures.strip import STEP, Strip, spans
from twin.detect.structures.zone_counts import LEDGE_HEIGHTS, LEDGE_TOP, ZoneCounts
from twin.geometry.series import runs
from twin.geometry.statistics import group_medians, uniform_range

SHORTEST = 5.0  # m
GAP, HIDDEN = 4.0, 60.0  # m of an edge that may be broken, and that may be out of sight
NEAREST = 0.2  # m outside the gauge face at which the search starts
WIDEST = 12.0  # m from the track
COPING = 0.1  # m; the face may step back below this
FLATNESS = 0.02  # m that paving departs from a plane
FRONT = 0.15, 0.5  # m before the edge in which the ground under it is measured
JOG = 0.15  # m by which an edge may move between two pieces
EDGE_BIAS = 0.002, 0.2  # m, and share of the scan's noise: edges are rounded, and no count of points averages that out
DENSITY = 1000.0  # points/m²
FEWEST = 8  # points


class Piece(NamedTuple):
    """A few metres of a ledge. Offsets count outwards from the track's centre, and heights upright."""

    start: float
    end: float
    edge: float
    top: float  # at the edge
    crossfall: float
    drop: float
    width: float
    roughness: float
    edge_sigma: float
    top_sigma: float


def find_ledges(strip: Strip, zones: ZoneCounts) -> list[Detection]:
    """The ledges on both sides of one track, measured in pieces by a plane fit to the top."""
    found = []
    for side, raised, below in zip((-1, 1), zones.pooled(zones.raised), zones.pooled(zones.open), strict=True):
        yes = raised > 2 * below
        for start, end in spans(yes, ~yes & (below > 0), GAP, HIDDEN, SHORTEST):
            cuts = divided(start - STEP, end + STEP)
            pieces = [piece for ends in pairwise(cuts) if (piece := _piece(strip, side, *ends))]
            found += [_detection(strip, side, run) for run in _edges(pieces) if run[-1].end - run[0].start >= SHORTEST]
    return found


def _edges(pieces: list[Piece]) -> list[list[Piece]]:
    """The pieces in runs, split where much is missing, and without those that a person or bench puts out of line."""
    if len(pieces) < 2:
        return []
    edges = np.array([piece.edge for piece in pieces])
    usual = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(edges, 2, "reflect"), 5), axis=1)
    pieces = [piece for piece, off in zip(pieces, abs(edges - usual), strict=True) if off < JOG]
    joined = np.array([after.start - before.end < HIDDEN for before, after in pairwise(pieces)], bool)
    return [pieces[first : last + 1] for first, last in runs(joined)]


def _piece(strip: Strip, side: int, start: float, end: float) -> Piece | None:
    half, noise = strip.half_gauge, strip.track.noise
    farthest = min(max(strip.next_track((start + end) / 2, side) / 2, half + LEDGE_TOP[1]), WIDEST)
    along, out, up = strip.points((start, end), (side * (half + NEAREST), side * farthest), (-1.5, 2.0), DENSITY)
    out = side * out
    sample = (out > half + LEDGE_TOP[0]) & (out < half + LEDGE_TOP[1]) & (up > -LEDGE_HEIGHTS[0])
    if sample.sum() < FEWEST:
        return None
    tolerance = FLATNESS + 2.5 * noise
    above, crossfall, level = up - np.median(up[sample]), 0.0, 0.0
    for band in (0.15, 2 * tolerance, tolerance):
        on = sample & (abs(above) < band)
        if on.sum() < max(FEWEST, sample.sum() / 3):
            return None
        plane = np.linalg.lstsq(np.column_stack([np.ones(on.sum()), out[on], along[on]]), up[on])[0]
        level, crossfall, above = plane[0] + plane[2] * along[on].mean(), plane[1], up - plane @ [out**0, out, along]
    top = abs(above) < tolerance
    edge, sigma = _edge(out, above, top, noise)
    front = (out > edge - FRONT[1]) & (out < edge - FRONT[0] - 2 * noise)
    if edge < half + NEAREST + FRONT[0]:
        return None
    # The ground under the edge is in its shadow for a scanner behind it. It is no higher than the rails.
    drop = -np.median(above[front]) if front.sum() > 2 else level + crossfall * edge
    lanes, heights, _ = group_medians(((out[out > edge] - edge) / STEP).astype(np.int64), above[out > edge])
    paved = np.isin(np.arange(WIDEST / STEP), lanes[abs(heights) < tolerance + 0.04 * STEP * lanes])
    width = min(unbroken(paved) * STEP, out.max() - edge)
    first, last = uniform_range(along[on])
    rough = roughness(along[sample], out[sample], above[sample], noise)
    top_sigma = 3 * max(noise, above[on].std()) / np.sqrt(on.sum())  # the edge lies outside the sample
    height = level + crossfall * edge
    return Piece(start + first, start + last, edge, height, crossfall, drop, width, rough, sigma, top_sigma)


def _edge(out: NDArray, above: NDArray, top: NDArray, noise: float) -> tuple[float, float]:
    """The edge's offset and its sigma: from the coping's face where that shows, else from where the top begins."""
    ordered = np.sort(out[top])
    per_metre = max(np.searchsorted(ordered, ordered[2] + STEP), FEWEST) / STEP
    outside = 0.4 * noise * per_metre  # the points that noise carries over the edge
    rank = min(max(round(outside), 2), len(ordered) - 1)
    edge = float(ordered[rank] - (rank + 1 - outside) / per_metre)
    face = out[(above < -0.01 - 3 * noise) & (above > -COPING) & (abs(out - edge) < 0.03 + 3 * noise)]
    if len(face) >= FEWEST:
        return float(np.median(face)), 1.25 * max(noise, face.std()) / np.sqrt(len(face))
    return edge, np.sqrt(rank + 1) / per_metre


def _detection(strip: Strip, side: int, pieces: list[Piece]) -> Detection:
    each = Piece(*np.array(pieces).T)
    usual = Piece(*np.median(pieces, axis=0))
    start, end, middles = pieces[0].start, pieces[-1].end, np.add(each.start, each.end) / 2
    offsets, heights = strip.frame.canted(middles, side * np.array(each.edge), np.array(each.top))

    def at(stations: NDArray, inwards: float = 0.0, down: float = 0.0) -> list:
        edge, top = (np.interp(stations, middles, values) for values in (each.edge, each.top))
        return strip.world(stations, side * (edge + inwards), top - down)

    sigma = np.median(strip.frame.sample(strip.sigma, middles), axis=0)
    bias = np.hypot(EDGE_BIAS[0], EDGE_BIAS[1] * strip.track.noise)
    lever = sigma[3] / (2 * strip.half_gauge)  # of the cant, as an angle
    root = np.sqrt(len(pieces))
    across = np.linalg.norm([usual.edge_sigma / root, bias, sigma[0], lever * usual.top])
    upward = np.linalg.norm([usual.top_sigma / root, bias, sigma[1], lever * usual.edge])
    depth, width, stations = max(usual.drop, COPING), max(usual.width, STEP), divided(start, end)
    middle, least = (start + end) / 2, np.hypot(across, usual.edge_sigma)
    detection = Detection(
        key="",
        shape="Ledge",
        position=at(np.array([middle]))[0],
        path=at(stations),
        body=[Bar(axis=at(stations, width / 2, depth / 2), width=round(width, 3), depth=round(depth, 3))],
        facts=as_facts(
            length=end - start,
            width=usual.width,
            edgeHeight=np.median(heights),
            edgeOffset=np.median(abs(offsets)),
            leastEdgeOffset=abs(offsets).min(),
            edgeDrop=usual.drop,
            edgeWander=np.median(abs(np.diff(each.edge))),
            crossfall=abs(usual.crossfall),
            roughness=usual.roughness,
        ),
        links={"liesAlong": [strip.key]},
        confidence=confidence(len(pieces), 2),
        uncertainty=round(float(across), 4),
        fact_uncertainty=as_facts(edgeHeight=upward, edgeOffset=across, leastEdgeOffset=least),
    )
    edge, top = (float(np.interp(middle, middles, values)) for values in (each.edge, each.top))
    return strip.locate(detection, middle, side * edge, top)
