"""Decides which traces are track: each on its whole length, and then as the set that explains the most rail."""

import math
from collections import Counter
from itertools import combinations

import numpy as np

from twin.detect import ridge
from twin.detect.path import Floats
from twin.detect.seeds import HEAD_WIDTH, NARROW, WIDE, section
from twin.detect.series import runs
from twin.detect.traces import Trace
from twin.detect.tracker import CANT_AT, CLUTTER, COUNT, HEADING_AT, LENGTH, RELIEF
from twin.scans.tiles import Tiles

SHORTEST_PIECE = 5.0  # m with both rails
SHORTEST_TRACK = 12.0  # m with both rails; anything shorter holds no wagon
FEWEST_POINTS = 30  # on each rail; rough ground lines up fewer by chance
MOST_CLUTTER = 0.25  # see ridge.Ridge; turnouts stay under half of this
LEAST_RELIEF = 0.065  # m; half of the lowest rail
LEAST_PAIRED = 0.5  # share of a piece on which both rails show
CONTRAST = 4.0  # times as many of the points on the rails are at head height as of those between them
SECTIONS = 48  # laid over each other to see a trace's cross-section
SECTION_DENSITY = 300.0  # points/m²
WIDEST_HEAD = 0.11  # m; no rail's head is over 0.08, and no kerbstone under 0.12
FLAT = 0.17  # share of its relief that a ridge's rim may lie under its middle; a mound's is twice that
HOLLOW = 0.25  # share of its relief that a top's points may be thick; range noise fills a rail seen from the side
HIGHEST_KERB = 0.16  # m
BROAD_BEAM = 4.0  # points a metre of rail; an aircraft that gives fewer has a beam that widens a head
OTHER_GAUGE = 0.3  # weight of a trace whose gauge lost the vote, so that two of them never outweigh one that won
PARALLEL = 0.015  # rad; less than any turnout's branch makes once it has left the stock rails
OVERLAP = 0.35  # share of a trace that lies along another's sleepers, beyond which only one of them is a track
LARGEST_SEARCH = 18  # traces in conflict for which every choice is tried


def looks_like_track(tiles: Tiles, trace: Trace) -> bool:
    paired = trace.paired
    if (
        trace.support < max(SHORTEST_PIECE, LEAST_PAIRED * trace.path.length)
        or not -NARROW < trace.spacing - trace.gauge - HEAD_WIDTH < WIDE
        or _clutter(trace) > MOST_CLUTTER
        or (relief := float(np.median(paired[:, RELIEF]))) < LEAST_RELIEF
    ):
        return False
    across, up = _cross_section(tiles, trace)
    outward, raised = abs(across) - trace.spacing / 2, up > -min(ridge.HEAD_DEPTH, relief / 2)
    on, between = abs(outward) < ridge.HEAD, outward < -ridge.FLANK[0]
    bands = (-outward[between] / ridge.HEAD).astype(int)  # guard rails raise some of them, rough ground all
    counts = np.bincount(bands)
    between_share = np.median(np.bincount(bands, raised[between])[counts > 0] / counts[counts > 0]) if len(bands) else 0
    if CONTRAST * between_share * on.sum() >= (raised & on).sum():
        return False
    if relief > HIGHEST_KERB and paired[:, COUNT].sum() < BROAD_BEAM * trace.support:
        return True
    return not all(_is_kerb(across - side * trace.spacing / 2, up, relief) for side in (1, -1))


def choose(traces: list[Trace]) -> list[Trace]:
    """Of traces that claim the same ground, such as two tracks' inner rails, those that together explain the most."""
    traces = [t for t in traces if t.support >= SHORTEST_TRACK and t.paired[:, COUNT].sum() >= FEWEST_POINTS]
    weights = [t.support * (1 - _clutter(t)) * min(float(np.median(t.paired[:, RELIEF])), 0.15) for t in traces]
    votes: Counter[float] = Counter()
    for trace, weight in zip(traces, weights, strict=True):
        votes[trace.gauge] += weight  # type: ignore[assignment]
    for i, trace in enumerate(traces):
        if trace.gauge != votes.most_common(1)[0][0]:
            weights[i] *= OTHER_GAUGE if trace.support > 3 * SHORTEST_TRACK else 0
    rivals: dict[int, set[int]] = {i: set() for i, weight in enumerate(weights) if weight}
    for i, j in combinations(rivals, 2):
        if _overlap(traces[i], traces[j]):
            rivals[i].add(j)
            rivals[j].add(i)
    chosen, left = set(), set(rivals)
    while left:
        group = {min(left)}
        while grown := set().union(*(rivals[i] for i in group)) - group:
            group |= grown
        chosen |= _heaviest(group, rivals, weights)
        left -= group
    return [traces[i] for i in sorted(chosen)]


def _heaviest(group: set[int], rivals: dict[int, set[int]], weights: list[float]) -> set[int]:
    """The heaviest subset without two rivals."""
    taken: set[int] = set()
    while group:
        # A trace that outweighs all its rivals is always in; in a large tangle, the nearest to that is taken too.
        best = max(sorted(group), key=lambda i: weights[i] / sum(weights[j] for j in {i} | rivals[i] & group))
        against = rivals[best] & group
        if weights[best] < sum(weights[j] for j in against) and len(group) <= LARGEST_SEARCH:
            options = (
                {best} | _heaviest(group - against - {best}, rivals, weights),
                _heaviest(group - {best}, rivals, weights),
            )
            return taken | max(options, key=lambda option: sum(weights[i] for i in option))
        taken.add(best)
        group = group - against - {best}
    return taken


def _overlap(one: Trace, other: Trace) -> bool:
    short, long = sorted((one, other), key=lambda trace: trace.path.length)
    if not short.path.near(long.path):
        return False
    stations, offsets, _ = long.path.place(short.rows)
    turn = np.sin(short.rows[:, HEADING_AT] - long.path.sample(long.rows[:, HEADING_AT], stations))
    along = (abs(offsets) < (one.spacing + other.spacing) / 2 + 0.5) & (abs(turn) < PARALLEL)
    return bool(short.rows[along, LENGTH].sum() > OVERLAP * short.path.length)


def _clutter(trace: Trace) -> float:
    return float(np.minimum(trace.paired[:, CLUTTER], 2).mean())


def _cross_section(tiles: Tiles, trace: Trace) -> Floats:
    """(2, n): across and up, from the plane of the rail tops."""
    cloud, points, parts = tiles.cloud(), np.empty((3, 1 << 14), np.float32), []
    for row in trace.paired[:: math.ceil(len(trace.paired) / SECTIONS)]:
        at, half = np.array([*row[:3], row[HEADING_AT], 0, 0]), (row[LENGTH] / 2, trace.spacing / 2 + 0.25, 0.4)
        _, across, up = points[:, : section(cloud, at, half, SECTION_DENSITY, points)]
        parts.append([across.copy(), up - across * row[CANT_AT] / trace.spacing])
    return np.hstack(parts)


def _is_kerb(across: Floats, up: Floats, relief: float) -> bool:
    """A ridge with a flat top wider than any rail's head. A rail that the sensor has smeared is wide, but rounded."""
    upper = (abs(across) < 0.25) & (up > -0.6 * relief) & (up < ridge.OVER[0])
    across, up = across[upper], up[upper]
    if len(up) < 2 * FEWEST_POINTS:
        return False
    counts, edges = np.histogram(across[up > np.median(up)], 50, (-0.25, 0.25))
    ordered = np.sort(counts)[::-1]
    full = counts > ordered[np.searchsorted(np.cumsum(ordered), 0.7 * counts.sum())] / 2
    first, last = max(runs(full), key=lambda run: counts[run[0] : run[1]].sum(), default=(0, 0))
    width, middle = edges[last] - edges[first], (edges[first] + edges[last]) / 2
    if width <= WIDEST_HEAD:
        return False
    out = abs(across - middle) / (np.ptp(np.quantile(across, [0.1, 0.9])) / 0.8)
    inner, rim = up[out < 0.15], up[(out > 0.25) & (out < 0.42)]
    if not (len(inner) and len(rim)):
        return False
    low, high = np.quantile(inner, [0.3, 0.7])
    return bool(high - np.quantile(rim, 0.7) < FLAT * relief and high - low < HOLLOW * relief)
