"""Pairs two sets of lines vertex by vertex, such as a twin's tracks, wires or fences with a survey's."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from twin.geometry import series
from twin.geometry.track_frame import TrackFrame

PARALLEL = 0.1  # rad between two lines that are one; a diamond crossing is steeper
TIE = 0.01  # m by which another line must be nearer to take a point, as two tracks coincide at a toe
BRUSH = 8.0  # m; a line that is paired for less merely brushes another, as a branch does at its toe
JOIN = 6.0  # m between the end of a line and the start of what goes on from it

TRACK_REACH = 1.7  # m between two lines of one track: half the way to the next track
REALIGNED = 5.0  # m that a track may have been moved between two places where it stayed

Mask = NDArray[np.bool_]


class Pairing(NamedTuple):
    """For each vertex of a line, the survey's line there. Where there is none, -1 and NaN."""

    partner: NDArray[np.int_]
    station: Floats  # on the partner
    facing: Floats  # 1 if that runs the same way, else -1
    shift: Floats  # (n, 3), to the partner
    left: Floats  # the level part of it


class Spare(NamedTuple):
    """A stretch of a survey's line that the twin lacks, and the line that it carries on, if any."""

    line: int
    vertices: NDArray[np.intp]  # in order away from the line that it carries on
    onto: int | None = None
    at_start: bool = False


def runs(mask: Mask, stations: Floats, shortest: float = 0.0, gap: float = 0.0) -> list[slice]:
    """Stretches where the mask holds, joined across gaps up to `gap`."""
    starts, stops = series.runs(mask).T
    if not len(starts):
        return []
    apart = stations[starts[1:]] - stations[stops[:-1] - 1] > gap
    ends = zip(starts[np.r_[True, apart]].tolist(), stops[np.r_[apart, True]].tolist(), strict=True)
    return [slice(start, stop) for start, stop in ends if stations[stop - 1] - stations[start] >= shortest]


def within(stretches: list[slice], stations: Floats, margin: float = 0.0) -> Mask:
    """The vertices of these stretches, and those up to `margin` beyond."""
    mask = np.zeros(len(stations), bool)
    for each in stretches:
        low, high = stations[each.start] - margin, stations[each.stop - 1] + margin
        mask[stations.searchsorted(low) : stations.searchsorted(high, "right")] = True
    return mask


def widened(mask: Mask, stations: Floats, margin: float) -> Mask:
    """The mask, grown by `margin` m along the line."""
    return within(runs(mask, stations), stations, margin)


def subdivided(points: Floats, longest: float) -> Floats:
    """A line (n, 3) with vertices put into each segment that is longer than `longest` m."""
    parts = np.ceil(np.linalg.norm(np.diff(points, axis=0), axis=1) / longest).clip(1).astype(int)
    knots = np.r_[0, parts.cumsum()]
    return np.column_stack([np.interp(np.arange(knots[-1] + 1), knots, column) for column in points.T])


def nearby(lines: list[TrackFrame], others: list[TrackFrame]) -> list[list[int]]:
    """For each line, the others whose bounds meet its own."""
    low, high = np.array([other.bounds for other in others]).reshape(-1, 2, 2).swapaxes(0, 1)
    return [np.flatnonzero(((low < line.bounds[1]) & (high > line.bounds[0])).all(1)).tolist() for line in lines]


def distance(points: Floats, lines: list[TrackFrame]) -> Floats:
    """Each point's distance in m square to the nearest of the lines, or infinity."""
    least = np.full(len(points), np.inf)
    for line in lines:
        least = np.fmin(least, np.hypot(*line.locate(points)[1:]))
    return least


def pair(ours: list[TrackFrame], theirs: list[TrackFrame], reach: float, farthest: float = 0.0) -> list[Pairing]:
    """A pairing for each of `ours`. Lines pair where they are parallel, within reach, and each other's nearest.

    A line that leaves its partner and comes back to it, as a realigned track does, stays paired as far as `farthest`.
    """
    pairings = []
    for i, (line, near, rivals) in enumerate(zip(ours, nearby(ours, theirs), nearby(ours, ours), strict=True)):
        count = len(line.points)
        partner, (station, facing), least = (
            np.full(count, -1),
            np.full((2, count), np.nan),
            np.full(count, max(reach, farthest)),
        )
        found = np.full((count, 3), np.nan)
        for j in near:
            along, left, up = theirs[j].locate(line.points)
            at = np.flatnonzero(np.hypot(left, up) < least)
            turn = theirs[j].sample(theirs[j].headings, along[at]) - line.headings[at]
            at, turn = at[abs(np.sin(turn)) < PARALLEL], turn[abs(np.sin(turn)) < PARALLEL]
            partner[at], station[at], facing[at], least[at] = (
                j,
                along[at],
                np.sign(np.cos(turn)),
                np.hypot(left, up)[at],
            )
            found[at] = theirs[j].sample(theirs[j].points, along[at])
        at = np.flatnonzero((partner >= 0) & (least > TIE))
        lost = at[distance(found[at], [ours[k] for k in rivals if k != i]) < least[at] - TIE]
        partner[lost] = -1
        for each in runs((partner >= 0) & (least >= reach), line.stations):
            around = partner[max(each.start - 1, 0) : each.stop + 1]
            if each.start == 0 or each.stop == count or (around != around[0]).any():
                partner[each] = -1
        lost = partner < 0
        station[lost], facing[lost], found[lost] = np.nan, np.nan, np.nan
        pairings.append(Pairing(partner, station, facing, found - line.points, _left(line, found - line.points)))
    return pairings


def counterparts(pairings: list[Pairing]) -> dict[int, int]:
    """For each of the survey's lines, the line of the twin that it shares the most vertices with."""
    shared = [
        (count, j, i)
        for i, pairing in enumerate(pairings)
        for j, count in zip(*np.unique(pairing.partner[pairing.partner >= 0], return_counts=True), strict=True)
    ]
    return {int(j): i for _, j, i in sorted(shared)}


def spares(
    ours: list[TrackFrame], theirs: list[TrackFrame], reach: float, shortest: float, farthest: float = 0.0
) -> Iterator[Spare]:
    """What the survey's lines have beyond the twin's. Each end of those is carried on once at most."""
    used = set()
    for j, (line, back, near) in enumerate(
        zip(theirs, pair(theirs, ours, reach, farthest), nearby(theirs, ours), strict=True)
    ):
        known = within(runs(back.partner >= 0, line.stations, min(BRUSH, line.length / 2), 2.0), line.stations)
        for stretch in runs(~known, line.stations, shortest):
            vertices = np.arange(stretch.start, stretch.stop)
            options = [
                Spare(j, _beyond(ours[i], at_start, line.points, order, reach), i, at_start)
                for order in (vertices, vertices[::-1])
                for i in near
                for at_start in (False, True)
                if (i, at_start) not in used
            ]
            if chosen := next((option for option in options if len(option.vertices) > 1), None):
                used.add((chosen.onto, chosen.at_start))
                yield chosen
            elif (distance(line.points[vertices], [ours[i] for i in near]) > reach).mean() > 1 / 3:
                yield Spare(j, vertices)


def _beyond(
    line: TrackFrame, at_start: bool, points: Floats, order: NDArray[np.intp], reach: float
) -> NDArray[np.intp]:
    """Those of the vertices that lie past an end of a line, if they go on from it in this order."""
    end = line.points[0 if at_start else -1]
    if np.linalg.norm(points[order[0]] - end) > JOIN + BRUSH:
        return order[:0]
    inside = line.sample(line.points, np.array([JOIN / 2 if at_start else line.length - JOIN / 2]))[0]
    outwards = (end - inside) / np.linalg.norm(end - inside)
    ahead = (points[order] - end) @ outwards
    order = order[np.logical_or.accumulate(ahead > 0.1)]
    if len(order) < 2:
        return order
    step, onwards = points[order[0]] - end, points[order[1]] - points[order[0]]
    in_line = np.linalg.norm(step - (step @ outwards) * outwards) < reach and step @ outwards < JOIN
    return order if in_line and onwards @ outwards > np.cos(3 * PARALLEL) * np.linalg.norm(onwards) else order[:0]


def creep(line: TrackFrame, reference: Sequence[Sequence[float]] | None) -> Floats:
    """(n, 3): how far each vertex lies from an earlier course of the same line. Zero where that has no part."""
    if reference is None:
        return np.zeros(line.points.shape)
    return -np.nan_to_num(pair([line], [TrackFrame(reference)], TRACK_REACH)[0].shift)


def since(pairing: Pairing, line: TrackFrame, crept: Floats) -> Pairing:
    """The pairing with its shifts counted from where the line lay before it `crept`."""
    return pairing._replace(shift=pairing.shift + crept, left=_left(line, pairing.shift + crept))


def _left(line: TrackFrame, shifts: Floats) -> Floats:
    return shifts[:, 1] * np.cos(line.headings) - shifts[:, 0] * np.sin(line.headings)
