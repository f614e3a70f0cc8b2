"""Narrow things that run close beside a track and over its rails' level, such as a conductor rail."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ontology.detections import Bar, Detection
from twin.detect.structures.measures import VERTEX, as_facts, confidence, divided
from twin.detect.structures.strip import STEP, Strip, slices, spans
from twin.detect.structures.zone_counts import RIDGE_HEIGHTS, RIDGE_OFFSETS, ZoneCounts
from twin.geometry.regions import members
from twin.geometry.statistics import median, trimmed_range, uniform_range

SHORTEST = 10.0  # m
GAP, HIDDEN = 3.0, 30.0  # m of it that may be missing, and that a vehicle may hide
SHOWN = 0.5  # of a run's slices that must have it; weeds and stones show in fewer
TOP = 0.03  # m under its top within which a point is on that
FLANK = 0.05, 0.3  # m from its edge, between which the ground beside it is taken
LANE = 0.1  # m across the track; the fullest is the ridge's
DEPTH = 0.12  # m, of the body: a rail's
STONE = 0.05  # m by which ballast stands over its lower quartile
DENSITY = 300.0  # points/m²
FEWEST = 4  # points


class Piece(NamedTuple):
    """A few metres of a ridge, in the canted frame. Its offset counts outwards from the track's centre."""

    station: float
    offset: float
    top: float
    width: float
    drop: float  # to the ground on its higher side
    closed: float  # the share of its slices that have points between its body and that ground


def find_ridges(strip: Strip, zones: ZoneCounts) -> list[Detection]:
    """The ridges on both sides of one track, where no platform's edge or vehicle takes their place."""
    found, platforms = [], zones.pooled(zones.raised) > 2 * zones.pooled(zones.open)
    for side, counts, platform in zip((-1, 1), zones.pooled(zones.ridge, least=2), platforms, strict=True):
        yes = (counts > 1) & ~platform & ~zones.taken
        for start, end in spans(yes, ~yes & zones.bed.any(0) & ~zones.taken, GAP, HIDDEN, SHORTEST):
            if yes[slices(start, end)].mean() > SHOWN:
                found += _measure(strip, side, start, end)
    return found


def _measure(strip: Strip, side: int, start: float, end: float) -> list[Detection]:
    half, noise = strip.half_gauge, strip.track.noise
    lanes = side * half, side * (half + RIDGE_OFFSETS[1] + STEP)
    along, left, up = strip.points((start, end), lanes, (-1.0, 1.0), DENSITY)
    left, up = strip.frame.canted(start + along, left, up)
    points = np.array([start + along, side * left, up])
    pieces = [
        piece for some in members((along / VERTEX).astype(int)) if (piece := _piece(points[:, some], half, noise))
    ]
    if len(pieces) < 2:
        return []
    each, usual = Piece(*np.array(pieces).T), Piece(*np.median(pieces, axis=0))
    on = (abs(points[1] - usual.offset) < usual.width / 2 + LANE) & (abs(up - usual.top) < TOP + 2 * noise)
    if on.sum() < FEWEST:
        return []
    first, last = uniform_range(points[0, on], min(0.02, FEWEST / 2 / on.sum()))
    if last - first < SHORTEST:
        return []
    stations = divided(first, last)
    offsets, tops = (np.interp(stations, each.station, values) for values in (each.offset, each.top))
    roll = strip.frame.sample(strip.frame.roll, stations)
    left, up = side * offsets - tops * roll, tops + side * offsets * roll
    middle = (first + last) / 2
    place = middle, float(np.interp(middle, stations, left)), float(np.interp(middle, stations, up))
    sigma = float(np.hypot(0.005, noise / 2))
    detection = Detection(
        key="",
        shape="Ridge",
        position=strip.world(*place)[0],
        path=strip.world(stations, left, up),
        body=[Bar(axis=strip.world(stations, left, up - DEPTH / 2), width=round(usual.width, 3), depth=DEPTH)],
        facts=as_facts(
            length=last - first,
            width=usual.width,
            edgeOffset=usual.offset,
            edgeHeight=usual.top,
            edgeDrop=usual.drop,
            walledShare=usual.closed,
            edgeWander=median(np.hypot(each.offset - np.float64(usual.offset), each.top - np.float64(usual.top))),
            filledShare=min(len(pieces) * VERTEX / (end - start), 1.0),
        ),
        links={"liesAlong": [strip.key]},
        confidence=confidence(len(pieces), 2),
        uncertainty=round(sigma, 3),
        fact_uncertainty=as_facts(edgeOffset=np.hypot(sigma, usual.width / 10), edgeHeight=sigma),
    )
    return [strip.locate(detection, *place)]


def _piece(points: NDArray, half: float, noise: float) -> Piece | None:
    along, out, up = points
    zone = (out > half + RIDGE_OFFSETS[0]) & (out < half + RIDGE_OFFSETS[1] + LANE) & (up < RIDGE_HEIGHTS[1])
    high = zone & (up > RIDGE_HEIGHTS[0])
    if high.sum() < FEWEST:
        return None
    near = high & (abs(out - LANE * (np.bincount((out[high] / LANE).astype(int)).argmax() + 0.5)) < 1.5 * LANE)
    on = (out > half + RIDGE_OFFSETS[0]) & (abs(up - np.quantile(up[near], 0.75)) < TOP + 2 * noise)
    if on.sum() < FEWEST:
        return None
    inner, outer = trimmed_range(out[on], 0.1)
    offset, width = (inner + outer) / 2, max(1.25 * np.sqrt(max((outer - inner) ** 2 - (2.6 * noise) ** 2, 0)), TOP)
    aside, top = abs(out - offset) - width / 2 - 2 * noise, median(up[on])
    flanks = [(aside > FLANK[0]) & (aside < FLANK[1]) & way for way in (out < offset, out > offset)]
    grounds = [float(np.quantile(up[flank], 0.25)) for flank in flanks if flank.any()]  # one may be in its shadow
    ground = max(grounds, default=top)
    under = (aside < FLANK[0]) & (up > ground + STONE + 2 * noise) & (up < top - DEPTH - TOP - 2 * noise)
    closed = len(np.unique(along[under] // STEP)) / len(np.unique(along[on] // STEP))
    return Piece(along[on].mean(), offset, top, width, top - ground, min(closed, 1.0))
