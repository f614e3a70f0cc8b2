"""Where sleepers are assumed to lie: evenly along each track, and as one long bearer where two tracks would overlap."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from exporters.bodies import Indices
from exporters.ifc.mesh import Bed
from ontology.alignment import Floats

SPACING = 0.6  # m, the usual on main lines
LENGTH_IN_GAUGES = 1.8  # 2.58 m on standard gauge and 1.8 m on metre gauge, as is usual
END_GAP = 0.05  # m: sleepers whose ends would come closer are one bearer
SAME_LEVEL = 0.5  # m: tracks farther apart in height share no sleepers
PARALLEL = 0.95  # cosine of 18 degrees: at a blunter crossing one track's sleepers do not serve the other
REACH = 2.0  # sleeper lengths between centres; a bearer under three tracks is no longer than this


@dataclass
class Sleepers:
    """One track's. Each reaches from `ends[:, 0]` to `ends[:, 1]`, to the left of its point on the centreline."""

    numbers: Indices  # in spacings from the track's start, with gaps where another track's serve
    centre: Floats
    left: Floats
    up: Floats
    ends: Floats
    length: float  # of a plain one

    def keep(self, which: Indices) -> None:
        self.numbers, self.centre, self.ends = self.numbers[which], self.centre[which], self.ends[which]
        self.left, self.up = self.left[which], self.up[which]


def lay_sleepers(beds: Sequence[Bed], gauges: Sequence[float]) -> list[Sleepers]:
    """Longer tracks keep their sleepers, and shorter ones give way to them."""
    laid = [_plain(bed, gauge) for bed, gauge in zip(beds, gauges, strict=True)]
    order = sorted(range(len(laid)), key=lambda i: -len(laid[i].numbers))
    boxes = [(bed.centre[:, :2].min(0), bed.centre[:, :2].max(0)) for bed in beds]
    neighbours = []
    for j, i in combinations(order, 2):
        reach = REACH * laid[j].length
        if (boxes[i][0] < boxes[j][1] + reach).all() and (boxes[j][0] < boxes[i][1] + reach).all():
            neighbours.append((laid[i], laid[j]))
    for own, other in neighbours:
        _give_way(own, other)
    for pair in neighbours:
        _cut_back(*pair)
        _cut_back(*pair[::-1])
    return laid


def _plain(bed: Bed, gauge: float) -> Sleepers:
    along = np.append(0, np.linalg.norm(np.diff(bed.centre[:, :2], axis=0), axis=1).cumsum())
    stations, length = np.arange(SPACING / 2, along[-1], SPACING), round(LENGTH_IN_GAUGES * gauge, 2)
    centre, left, up = (np.column_stack([np.interp(stations, along, x) for x in values.T]) for values in bed[:3])
    ends = np.tile((-length / 2, length / 2), (len(stations), 1))
    return Sleepers(np.arange(len(stations)), centre, left, up, ends, length)


def _give_way(own: Sleepers, other: Sleepers) -> None:
    """Drop the own sleepers that would touch the other's, which grow to lie under both tracks."""
    mine, theirs, along, across, turn = _abreast(own, other, np.arange(len(other.numbers)))
    half = own.length / 2

    def touching() -> np.ndarray:
        return (across - half < other.ends[theirs, 1] + END_GAP) & (across + half > other.ends[theirs, 0] - END_GAP)

    served = touching() & (along <= 0.55 * SPACING) & (abs(turn) > PARALLEL)
    np.minimum.at(other.ends[:, 0], theirs[served], across[served] - half)
    np.maximum.at(other.ends[:, 1], theirs[served], across[served] + half)
    own.keep(np.flatnonzero(np.bincount(mine[touching()], minlength=len(own.numbers)) == 0))


def _cut_back(own: Sleepers, other: Sleepers) -> None:
    """End the other's bearers short of the own sleepers, which they reach in the middle of a crossover."""
    half = other.length / 2
    mine, theirs, _, across, turn = _abreast(own, other, np.flatnonzero(abs(other.ends).max(1) > half))
    edges, left = across[:, None] + turn[:, None] * own.ends[mine], across > 0
    np.minimum.at(other.ends[:, 1], theirs[left], (edges[left].min(1) - END_GAP).clip(half))
    np.maximum.at(other.ends[:, 0], theirs[~left], (edges[~left].max(1) + END_GAP).clip(None, -half))


def _abreast(own: Sleepers, other: Sleepers, among: Indices) -> tuple[Indices, Indices, Floats, Floats, Floats]:
    """Pairs that lie side by side; the own one's distance along and to the left of the other; their angle's cosine."""
    mine, theirs = _pairs(own.centre, other.centre[among], REACH * other.length)
    theirs = among[theirs]
    apart, left = own.centre[mine] - other.centre[theirs], other.left[theirs]
    along = abs(apart[:, 0] * left[:, 1] - apart[:, 1] * left[:, 0])
    near = (along < SPACING) & (abs(apart[:, 2]) < SAME_LEVEL)
    mine, theirs, apart, left = mine[near], theirs[near], apart[near], left[near]
    return mine, theirs, along[near], (apart * left).sum(1), (own.left[mine] * left).sum(1)


def _pairs(first: Floats, second: Floats, reach: float) -> tuple[Indices, Indices]:
    """The indices of all pairs of points within `reach` in plan, and of some farther apart."""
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
