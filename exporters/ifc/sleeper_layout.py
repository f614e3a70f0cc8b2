"""Where sleepers lie: as measured or else assumed, and as one long bearer where those of two tracks would overlap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from exporters import pieces
from exporters.bodies import Indices
from exporters.rails import RunningPlane, distinct_vertices
from ontology.alignment import Floats
from ontology.model import Track
from ontology.rails import sleeper_size

SPACING = 0.6  # m, the usual on main lines
CLEAR = 0.15  # m from a stretch that was seen, within which an assumed sleeper would reach into it
END_GAP = 0.05  # m: sleepers whose ends would come closer are one bearer
SAME_LEVEL = 0.5  # m: tracks farther apart in height share no sleepers
PARALLEL = 0.95  # cosine of 18 degrees: at a blunter crossing one track's sleepers do not serve the other
IN_LINE = 0.55  # spacings along the track within which a bearer replaces a sleeper: just over half, so one always does
IN_ROW = 10_000  # numbers for each row, which is a kilometre: a survey that counts anew renumbers no sleeper beyond it
BATCH = 16384  # sleepers that are paired at a time, each with some forty others
REACH = 2.0  # sleeper lengths between centres; a bearer under three tracks is no longer than this


@dataclass
class Sleepers:
    """A track's sleepers: `centre`, `left` and `up` (n, 3), and both `ends` (n, 2) in metres left of the centre."""

    numbers: Indices  # from 0 in each row, plus IN_ROW for each row before; with gaps under another track's bearers
    forms: Indices  # the trackform that each was measured in, or -1 if it is assumed
    centre: Floats
    left: Floats
    up: Floats
    ends: Floats
    length: float  # m, of a plain-line sleeper

    def keep(self, which: Indices) -> None:
        self.numbers, self.centre, self.ends = self.numbers[which], self.centre[which], self.ends[which]
        self.forms, self.left, self.up = self.forms[which], self.left[which], self.up[which]


def lay_sleepers(planes: Sequence[RunningPlane], tracks: Sequence[Track]) -> list[Sleepers]:
    """Each track's sleepers. Where two tracks' would overlap, the longer track's become bearers under both."""
    laid = [_plain_line(plane, track) for plane, track in zip(planes, tracks, strict=True)]
    order = sorted(range(len(laid)), key=lambda i: -len(laid[i].numbers))
    boxes = [(plane.centre[:, :2].min(0), plane.centre[:, :2].max(0)) for plane in planes]
    neighbours = []
    for j, i in combinations(order, 2):
        reach = REACH * laid[j].length
        if (boxes[i][0] < boxes[j][1] + reach).all() and (boxes[j][0] < boxes[i][1] + reach).all():
            neighbours.append((laid[i], laid[j]))
    for own, other in neighbours:
        _merge_into_bearers(own, other)
    for pair in neighbours:
        _trim_bearers(*pair)
        _trim_bearers(*pair[::-1])
    return laid


def _plain_line(plane: RunningPlane, track: Track) -> Sleepers:
    along = track.along[distinct_vertices(track)]
    table = [(form.start, form.spacing, form.count) for form in track.trackform]
    starts, spacings, counts = np.array(table).reshape(-1, 3).T
    forms = np.repeat(np.arange(len(counts)), counts.astype(int))
    seen = starts[forms] + (np.arange(len(forms)) - forms.searchsorted(forms) + 0.5) * spacings[forms]
    stations = np.r_[seen, list(_assumed(track, track.start_station + along[-1]))]
    order = np.argsort(stations, kind="stable")
    stations, forms = stations[order], np.r_[forms, np.full(len(order) - len(forms), -1)][order]
    stations, length = stations - track.start_station, sleeper_size(track.nominal_gauge)[0]
    centre, left, up = (np.column_stack([np.interp(stations, along, x) for x in values.T]) for values in plane[:3])
    ends = np.tile((-length / 2, length / 2), (len(stations), 1))
    rows = (stations.clip(0) // pieces.STRETCH).astype(np.intp)
    numbers = rows * IN_ROW + np.arange(len(rows)) - rows.searchsorted(rows)
    return Sleepers(numbers, forms.astype(np.intp), centre, left, up, ends, length)


def _assumed(track: Track, end: float) -> Iterator[float]:
    """The stations of even sleepers where no scan has shown what the track lies on.

    A slab or a pavement is taken to go on through a gap shorter than itself, unless sleepers are at its other end.
    """
    even = np.arange(track.start_station + SPACING / 2, end, SPACING)
    for before, after in pairwise([None, *track.trackform, None]):
        low, high = before.end + CLEAR if before else track.start_station, after.start - CLEAR if after else end
        beside = [form for form in (before, after) if form]
        if any(form.count for form in beside) or all(form.end - form.start < high - low for form in beside):
            yield from even[slice(*even.searchsorted([low, high]))].tolist()


def _merge_into_bearers(own: Sleepers, other: Sleepers) -> None:
    """Drop the sleepers of `own` that would touch those of `other`, and lengthen these into bearers."""
    mine, theirs, along, across, cosine = _adjacent(own, other, np.arange(len(other.numbers)))
    half = own.length / 2

    def touching() -> np.ndarray:
        return (across - half < other.ends[theirs, 1] + END_GAP) & (across + half > other.ends[theirs, 0] - END_GAP)

    served = touching() & (along <= IN_LINE * SPACING) & (abs(cosine) > PARALLEL)
    np.minimum.at(other.ends[:, 0], theirs[served], across[served] - half)
    np.maximum.at(other.ends[:, 1], theirs[served], across[served] + half)
    own.keep(np.flatnonzero(np.bincount(mine[touching()], minlength=len(own.numbers)) == 0))


def _trim_bearers(own: Sleepers, other: Sleepers) -> None:
    """Shorten the bearers of `other` where they reach the sleepers of `own`, as in the middle of a crossover."""
    half = other.length / 2
    mine, theirs, _, across, cosine = _adjacent(own, other, np.flatnonzero(abs(other.ends).max(1) > half))
    edges, left = across[:, None] + cosine[:, None] * own.ends[mine], across > 0
    np.minimum.at(other.ends[:, 1], theirs[left], (edges[left].min(1) - END_GAP).clip(half))
    np.maximum.at(other.ends[:, 0], theirs[~left], (edges[~left].max(1) + END_GAP).clip(None, -half))


def _adjacent(own: Sleepers, other: Sleepers, among: Indices) -> tuple[Indices, Indices, Floats, Floats, Floats]:
    """Sleepers side by side: both indices, the offset of `own` along and left of `other`, and their angle's cosine."""
    found = []
    for first in range(0, len(own.centre) + 1, BATCH):
        mine, theirs = _pairs(own.centre[first : first + BATCH], other.centre[among], REACH * other.length)
        mine, theirs = first + mine, among[theirs]
        apart, left = own.centre[mine] - other.centre[theirs], other.left[theirs]
        along = abs(apart[:, 0] * left[:, 1] - apart[:, 1] * left[:, 0])
        near = (along < SPACING) & (abs(apart[:, 2]) < SAME_LEVEL)
        found.append([each[near] for each in (mine, theirs, along, apart, left)])
    mine, theirs, along, apart, left = map(np.concatenate, zip(*found, strict=True))
    return mine, theirs, along, (apart * left).sum(1), (own.left[mine] * left).sum(1)


def _pairs(first: Floats, second: Floats, reach: float) -> tuple[Indices, Indices]:
    """The indices of all pairs of points within `reach` in plan, and of some farther apart, by a grid hash."""
    if not len(second):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    row = 2**31  # cells; more than any map has
    keys, others = (np.floor(points[:, :2] / reach).astype(np.int64) @ (row, 1) for points in (first, second))
    order = np.argsort(others, kind="stable")
    columns = (keys[:, None] + (-row, 0, row)).ravel()
    starts, stops = np.searchsorted(others[order], columns - 1), np.searchsorted(others[order], columns + 2)
    counts = stops - starts
    found = np.arange(counts.sum()) + np.repeat(stops - counts.cumsum(), counts)
    return np.repeat(np.arange(len(columns)) // 3, counts), order[found]
