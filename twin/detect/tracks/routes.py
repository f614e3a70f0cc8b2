"""Keeps each through route whole, whichever way its traces took at a turnout or a slip."""

import cmath
from functools import cache
from itertools import combinations, permutations

import numpy as np

from twin.detect.tracks.joins import MEETS, End, end_of, join, runs_into, shortened
from twin.detect.tracks.toes import find_toe
from twin.detect.tracks.traces import Trace
from twin.detect.tracks.tracker import RAILS

LONGEST_DIAMOND = 60.0  # m between the acute frogs, at 1:18.5
LEG, STEM = 18.0, 14.0  # m of a turnout's legs, and of the track before its toe, that tell through route from branch
STRAIGHTER = 0.7  # weight of the bend itself: under 1, so that a curve goes through where a straight leaves it
BETTER = 0.95  # of the cost, for a swap: less would let the tracker's luck stand, and 1 let a tie swap for ever


def straighten_routes(traces: list[Trace]) -> list[Trace]:
    """Where a trace took a turnout's branch and another came up the through route, swap their legs."""
    traces, ends_of = list(traces), cache(_ends)

    @cache
    def swap(trace: Trace, other: Trace) -> tuple[Trace, Trace] | None:
        swapped = (_swap(ends, other) for ends in ends_of(trace) if trace.frame.near(other.frame))
        return next(filter(None, swapped), None)

    for _ in range(4 * len(traces)):  # each swap settles a turnout, of which a trace has two at most
        swaps = ((i, j, legs) for i, j in permutations(range(len(traces)), 2) if (legs := swap(traces[i], traces[j])))
        if (found := next(swaps, None)) is None:
            break
        i, j, (traces[i], traces[j]) = found
    return traces


def _ends(trace: Trace) -> list[list[Trace]]:
    """For either direction, the whole trace and two shorter ones, as the tracker may have gone wrong at the frog."""
    return [[shortened(way, length) for length in (0, STEM / 2, STEM)] for way in (trace, trace.reversed())]


def cross_diamonds(traces: list[Trace]) -> list[Trace]:
    """The traces, with any two joined that took a slip's curves onto the same track from opposite sides."""
    ways = [(trace, way) for trace in traces for way in (trace, trace.reversed())]
    for parent in traces:
        arms = []
        for trace, way in ways:
            if trace is not parent and runs_into(way, parent):
                offsets = parent.frame.locate(way.rows)[1]
                outside = np.flatnonzero(~(abs(offsets) < way.spacing))
                if len(outside) and outside[-1] > STEM:
                    arm = Trace(way.rows[: outside[-1] + 1])
                    arms.append((trace, arm, end_of(arm.frame, LEG), offsets[outside[-1]]))
        for (first, arm, one, side), (second, other_arm, other, other_side) in combinations(arms, 2):
            chord = other.place - one.place
            in_line = max(abs((chord * cmath.exp(-1j * end.heading)).imag) for end in (one, other)) < MEETS
            if first is not second and side * other_side < 0 and abs(chord) < LONGEST_DIAMOND and in_line:
                rest = [trace for trace in traces if trace not in (first, second)]
                return cross_diamonds([*rest, join(arm, other_arm.reversed(), 0, rails=1)])
    return traces


def _swap(ends: list[Trace], other: Trace) -> tuple[Trace, Trace] | None:
    """The new branch and through track, if a trace runs into `other` and continues it better than its own leg."""
    trace = ends[0]
    toe = next(filter(None, (find_toe(end.frame, end.rows[:, RAILS] > 0, [other.frame], 1.0) for end in ends)), None)
    if toe is None or trace.gauge != other.gauge:
        return None
    parted, station = toe.stations[[0, -1]]
    if station < parted:
        other, parted, station = other.reversed(), other.frame.length - parted, other.frame.length - station
    own = Trace(trace.rows[: toe.keep])
    leg = Trace(other.rows[other.frame.stations <= parted])
    stem = Trace(other.rows[other.frame.stations > station + STEM / 3])
    if min(len(way.rows) for way in (own, leg, stem)) < 4:
        return None
    back = end_of(stem.reversed().frame, STEM)
    bends = np.array([_bend(way, back) for way in (own, leg)])
    # The through route keeps the curvature that the track has before the toe, and is as a rule the straighter.
    costs = abs(bends - back.curvature) + STRAIGHTER * abs(bends)
    return (leg, join(own, stem, rails=1)) if costs[0] < BETTER * costs[1] else None


def _bend(leg: Trace, toe: End) -> float:
    """The mean curvature from the toe out to the middle of a leg's last stretch."""
    near, far = leg.frame.sample(leg.rows[:, :2], leg.frame.length - np.array([0, LEG])) @ [1, 1j]
    return cmath.phase((far - near) * cmath.exp(-1j * toe.heading)) / abs((near + far) / 2 - toe.place)
