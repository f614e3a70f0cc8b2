"""Rail validation: whether a whole trace is a pair of rails. In one patch, kerbs, ruts and ballast look alike."""

import math
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

import numpy as np

from ontology.alignment import Floats
from twin.cloud.tiles import Tiles
from twin.detect.tracks import ridge
from twin.detect.tracks.seeds import HEAD_WIDTH, MOST_CANT, NARROW, WIDE, in_furrows, section
from twin.detect.tracks.toes import find_toe
from twin.detect.tracks.traces import Trace
from twin.detect.tracks.tracker import CANT_AT, COUNT, HEADING_AT, LENGTH

SHORTEST_PIECE = 5.0  # m with both rails
FEWEST_STEPS = 4
SHORTEST_BRANCH, WELL_PAIRED = 18.0, 0.8  # m, and share, with both rails: what even a tramway's turnout gives
LEAST_PAIRED = 0.5  # share of a piece on which both rails show
MOST_CLUTTER = 0.25  # see ridge.Ridge; turnouts stay under half of this
LEAST_RELIEF = 0.065  # m; half of the lowest rail
CONTRAST = 4.0  # times as many of the points on the rails are at head height as of those between them
CHANCE = 2.0  # sigmas of either count that are held against a trace: rough land gives a hundred to choose from
SECTIONS = 48  # laid over each other to see a trace's cross-section
SECTION_DENSITY = 300.0  # points/m²
FEWEST_POINTS = 60  # that give a ridge a shape
WIDEST_HEAD = 0.086  # m; no rail's head is over 0.08, and no kerbstone under 0.1
FOOT, FOOT_RISE = 0.08, 0.006  # m beside a head, and the least that foot and fastenings add to the mean height there
HOLLOW = 0.25  # share of its relief that a kerb's top may be thick; range noise fills a rail seen from the side
CREST = 0.22, 0.115  # m; a ridge wider than the first and lower than the second is ballast, however smeared
MOUND = 0.26  # m; a wider ridge is earth, however high. Photogrammetry smears a head to 0.18
HIGHEST_KERB = 0.16  # m
BROAD_BEAM = 4.0  # points a metre of rail; an aircraft that gives fewer has a beam that widens a head
FIELD_SAMPLE, FIELD_SAMPLES = 12.0, 9  # m of a sample that is tested for furrows, and the most samples
FIELD_SHARE = 0.5  # of them. A field shows in nearly all; smeared rails and a heap of ballast make waves in a fifth
NOTHING, RIDGES, RAILS = range(3)


class RidgeShape(NamedTuple):
    """A ridge's cross-section, in m."""

    width: float  # of the top, without the noise's share
    noise: float
    thickness: float  # of the points in the top's middle
    rises: list[float]  # of the bed towards the ridge, on each side that shows


def keep_rails(tiles: Tiles, traces: list[Trace], pool: Executor) -> list[Trace]:
    """The traces that are rails. Ridges that lead into a track pass too, as other rails blur a crossover's section."""
    verdicts = list(pool.map(partial(_judge, tiles), traces))
    tracks = [trace.frame for trace, verdict in zip(traces, verdicts, strict=True) if verdict == RAILS]

    def leads_in(trace: Trace) -> bool:
        if trace.support < max(SHORTEST_BRANCH, WELL_PAIRED * trace.frame.length):
            return False
        return any(find_toe(way.frame, np.ones(len(way.rows), bool), tracks, 1.0) for way in (trace, trace.reversed()))

    judged = zip(traces, verdicts, strict=True)
    return [trace for trace, verdict in judged if verdict == RAILS or (verdict == RIDGES and leads_in(trace))]


def _judge(tiles: Tiles, trace: Trace) -> int:
    if (
        trace.support < max(SHORTEST_PIECE, LEAST_PAIRED * trace.frame.length)
        or not -NARROW < trace.spacing - trace.gauge - HEAD_WIDTH < WIDE
        or len(trace.paired) < FEWEST_STEPS
        or abs(np.median(trace.paired[:, CANT_AT])) > MOST_CANT * trace.spacing
        or trace.clutter > MOST_CLUTTER
        or trace.relief < LEAST_RELIEF
        or _is_field(tiles, trace)
    ):
        return NOTHING
    across, up = _cross_section(tiles, trace)
    if not _stands_out(abs(across) - trace.spacing / 2, up > -min(ridge.HEAD_DEPTH, trace.relief / 2)):
        return NOTHING
    shapes = [shape for side in (1, -1) if (shape := _shape(across - side * trace.spacing / 2, up, trace.relief))]
    if any(shape.width > (CREST[0] if trace.relief < CREST[1] else MOUND) for shape in shapes):
        return RIDGES
    broad_beam = trace.relief > HIGHEST_KERB and trace.paired[:, COUNT].sum() < BROAD_BEAM * trace.support
    return RIDGES if _are_kerbs(shapes, trace.relief) and not broad_beam else RAILS


def _is_field(tiles: Tiles, trace: Trace) -> bool:
    """Whether a trace follows a field's ridges, where a few seeds pass by chance."""
    cloud, frame = tiles.cloud(), trace.frame
    marks = np.linspace(0, frame.length, 2 * min(math.ceil(frame.length / FIELD_SAMPLE), FIELD_SAMPLES) + 1)[1::2]
    votes = []
    for station in marks:
        start, middle, end = frame.sample(frame.points, station + np.array([-0.5, 0, 0.5]) * FIELD_SAMPLE)
        east, north, up = end - start
        at = np.array([*middle, math.atan2(north, east), 0, up / math.hypot(east, north)])
        votes.append(all(in_furrows(cloud, at, FIELD_SAMPLE / 2, side * trace.spacing) for side in (0.5, -0.5)))
    return bool(np.mean(votes) >= FIELD_SHARE)


def _cross_section(tiles: Tiles, trace: Trace) -> Floats:
    """(2, n): across and up, from the plane of the rail tops."""
    cloud, parts = tiles.cloud(), []
    for row in trace.paired[:: math.ceil(len(trace.paired) / SECTIONS)]:
        at, half = np.array([*row[:3], row[HEADING_AT], 0, 0]), (row[LENGTH] / 2, trace.spacing / 2 + 0.4, 0.4)
        _, across, up = section(cloud, at, half, SECTION_DENSITY)
        parts.append([across, up - across * row[CANT_AT] / trace.spacing])
    return np.hstack(parts)


def _stands_out(outward: Floats, raised: np.ndarray) -> bool:
    on, between = abs(outward) < ridge.HEAD, outward < -ridge.FLANK[0]
    bands = (-outward[between] / ridge.HEAD).astype(int)  # guard rails raise some of them, rough ground all
    shares = (np.bincount(bands, raised[between]) / np.maximum(np.bincount(bands), 1))[bands]
    heads, share = (raised & on).sum(), np.median(shares) if len(shares) else 0
    share += CHANCE * math.sqrt(share / max(len(shares), 1))
    return bool(heads - CHANCE * math.sqrt(heads) > CONTRAST * on.sum() * share)


def _shape(across: Floats, up: Floats, relief: float) -> RidgeShape | None:
    upper = (abs(across) < 0.2) & (up > -relief / 2) & (up < ridge.OVER[0])
    if upper.sum() < FEWEST_POINTS:
        return None
    level, high = np.quantile(up[upper], [0.6, 0.9])
    noise = high - level  # these two quantiles of a normal spread lie one deviation apart
    right, left = np.quantile(across[upper & (up >= level - noise)], [0.1, 0.9])
    width, across = math.sqrt(max((left - right) ** 2 - (2.56 * noise) ** 2, 0)) / 0.8, across - (left + right) / 2
    middle = up[(abs(across) < ridge.HEAD / 3) & (up > -0.6 * relief) & (up < ridge.OVER[0])]
    rises = []
    for side in (1, -1):
        out = np.where(up < -relief / 2, side * across - width / 2 - 2 * noise, -1)
        near, far = up[(out > 0.005) & (out < FOOT)], up[(out > 2 * FOOT) & (out < 3 * FOOT)]
        if min(len(near), len(far)) >= FEWEST_POINTS / 4:
            rises.append(near.mean() - far.mean())
    return RidgeShape(width, noise, float(np.ptp(np.quantile(middle, [0.3, 0.7]))) if len(middle) else np.inf, rises)


def _are_kerbs(shapes: list[RidgeShape], relief: float) -> bool:
    """Whether both ridges are wider than a head, as far as noise tells, thin on top, and sheer from the bed."""
    rises = [rise for shape in shapes for rise in shape.rises]
    wide = all(shape.width + shape.noise / 2 > WIDEST_HEAD and shape.thickness < HOLLOW * relief for shape in shapes)
    return bool(wide and rises and np.median(rises) < FOOT_RISE)
