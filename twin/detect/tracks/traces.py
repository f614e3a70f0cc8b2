"""Runs the tracker from every seed that no trace explains yet."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ontology.alignment import Floats
from twin.cloud.tiles import Tiles
from twin.detect.tracks import tracker
from twin.detect.tracks.recovery import TRIAL, recover
from twin.detect.tracks.rows import (
    BLUR,
    CANT,
    COLUMNS,
    CURVATURE,
    FLUSH,
    GRADIENT,
    HEADING,
    LEFT,
    LENGTH,
    RAILS,
    RIGHT,
    SPACING,
    turned,
)
from twin.detect.tracks.section import PLAIN
from twin.detect.tracks.toes import Toe, find_toe
from twin.geometry.plan_index import PlanIndex
from twin.geometry.series import runs
from twin.geometry.track_frame import FLATTEST, REACH, TrackFrame

SAME_PLACE = 0.1  # m; two centrelines this close have their heads touching
SHARED = 4.0  # m in the same place, after which two traces are one; crossing tracks part sooner
LOOSE_END = 5.0  # log-likelihood that it costs a track to end in plain sight
LONG_LINE = 3000.0  # m, from which following the tracks at once is worth the risk of following one of them twice
BATCHES = 32, 512  # steps at a time: few at first, as most seeds are false or soon meet a known trace


@dataclass(eq=False)
class Trace:
    """A stretch of track to about a centimetre, as `rows` (n, COLUMNS). Once accepted it has the other fields."""

    rows: Floats
    gauge: float = math.nan  # nominal
    probability: float = math.nan  # that it is a track

    def along(self, points: Floats, cant: Floats | float, rails: int) -> "Trace":
        """A trace like this one's last row that runs through `points` (n, 3), with so many `rails` taken to show."""
        rows, frame = np.repeat(self.rows[-1:], len(points), 0), TrackFrame(points)
        rows[:, :3], rows[:, HEADING], rows[:, LENGTH] = points, frame.headings, np.gradient(frame.stations)
        rows[:, CANT], rows[:, RAILS], rows[:, [CURVATURE, GRADIENT, LEFT, RIGHT]] = cant, rails, 0
        return replace(self, rows=rows)

    @cached_property
    def frame(self) -> TrackFrame:
        return TrackFrame(self.rows[:, :3])

    @cached_property
    def paired(self) -> Floats:
        """The rows where both rails showed, or all if there is none."""
        both = self.rows[:, RAILS] == 2
        return self.rows[both] if both.any() else self.rows

    @cached_property
    def evidence(self) -> float:
        """The log-likelihood ratio of two rails against a plain bed: twice that of the rail with less."""
        return 2 * float(self.rows[:, [LEFT, RIGHT]].sum(0).min())

    @cached_property
    def spacing(self) -> float:
        return float(np.median(self.paired[:, SPACING]))

    @cached_property
    def blur(self) -> float:
        return float(np.median(self.paired[:, BLUR]))

    @cached_property
    def flush(self) -> bool:
        """Whether most of it lies in a pavement."""
        return bool(self.paired[:, FLUSH].mean() > 0.5)

    def reversed(self) -> "Trace":
        return replace(self, rows=turned(self.rows))

    def same_gauge(self, spacing: Floats | float) -> np.ndarray:
        """Whether heads so far apart could be this trace's."""
        return np.abs(spacing - self.spacing) < SAME_PLACE + self.blur / 2

    def toe_on(self, parents: list[TrackFrame]) -> Toe | None:
        """The toe of its last end on one of `parents`, if any, fitted to the rows that show a rail."""
        return find_toe(self.frame, self.rows[:, RAILS] > 0, parents, 1.0)

    def holds(self, rows: Floats) -> np.ndarray:
        """Which of `rows` lie on this trace, with its heading and its spacing."""
        stations, offsets, _ = self.frame.locate(rows)
        on = (abs(offsets) < SAME_PLACE + self.blur / 2) & self.same_gauge(rows[:, SPACING])
        if on.any():
            on &= abs(np.sin(rows[:, HEADING] - self.frame.sample(self.rows[:, HEADING], stations))) < FLATTEST
        return on


def held_by(rows: Floats, traces: Iterable[Trace]) -> np.ndarray:
    """Which of `rows` lie on any of `traces`."""
    frame, on = TrackFrame(rows[:, :3]), np.zeros(len(rows), bool)
    for trace in traces:
        if trace.frame.near(frame):
            on |= trace.holds(rows)
    return on


class _Known:
    """The traces found so far, by their bounds."""

    def __init__(self, most: int) -> None:
        self.traces: list[Trace] = []
        self._bounds = np.empty((most, 2, 2))

    def add(self, trace: Trace) -> None:
        self._bounds[len(self.traces)] = trace.frame.bounds
        self.traces.append(trace)

    def near(self, rows: Floats) -> list[Trace]:
        if not (len(rows) and self.traces):
            return []
        low, high = self._bounds[: len(self.traces)].swapaxes(0, 1)
        return [
            self.traces[i] for i in np.flatnonzero(((low < rows[:, :2].max(0)) & (high > rows[:, :2].min(0))).all(1))
        ]


def trace_all(tiles: Tiles, seeds: Floats, each: Callable = map) -> list[Trace]:
    """The traces from `seeds`, strongest first. Each ends where the track is lost, or runs into an earlier one.

    A long line's main tracks are followed beforehand, all ways at once, by the `map` that is given as `each`.
    """
    seeds = seeds[np.argsort(-seeds[:, [LEFT, RIGHT]].min(1), kind="stable")]
    open_seeds, seeds_at, known = np.ones(len(seeds), bool), PlanIndex(seeds), _Known(len(seeds))
    main = _main_seeds(seeds)
    ways = [(i, backwards) for backwards in (False, True) for i in main]
    ready = dict(zip(ways, each(partial(_alone, tiles), [(seeds[i], back) for i, back in ways]), strict=True))

    def one_way(i: int, backwards: bool, own: list[Trace]) -> Floats:
        if (rows := ready.get((i, backwards))) is None:
            return _from_seed(tiles, seeds[i], backwards, known, own)
        return _trimmed(rows[: _meeting(rows, [*known.near(rows), *own])])

    for i in dict.fromkeys([*main, *range(len(seeds))]):
        if not open_seeds[i]:
            continue
        ahead = one_way(i, False, [])
        behind = one_way(i, True, _as_trace(ahead))
        for trace in _as_trace(np.vstack([turned(behind), ahead])):
            known.add(trace)
            near = seeds_at.near(trace.rows, REACH)
            open_seeds[near] &= ~trace.holds(seeds[near])
    return known.traces


def trace_along(tiles: Tiles, rows: Floats, known: list[Trace]) -> list[Trace]:
    """The best stretch of each run of expected `rows` that no `known` trace holds, if the points bear it out."""
    found = []
    for first, last in runs(~held_by(rows, known)):
        own = rows[first:last].copy()
        tracker.weigh_rows(tiles.cloud(), own, SAME_PLACE / 2)
        totals = np.r_[0, np.cumsum(own[:, LEFT] + own[:, RIGHT] - tracker.ENDS)]
        totals[[0, -1]] += -tracker.GIVE_UP, tracker.GIVE_UP  # a second track seldom ends where the first goes on
        end = (totals - np.minimum.accumulate(totals)).argmax()
        start = totals[: end + 1].argmin()
        if end - start > TRIAL and totals[end] - totals[start] > 2 * tracker.GIVE_UP:
            found.append(Trace(own[start:end]))
    return found


def run_on(tiles: Tiles, traces: list[Trace]) -> list[Trace]:
    """The traces, each carried on from both ends through any step of curvature. That is too slow for every seed."""
    known, longer = _Known(2 * len(traces)), []
    for trace in traces:
        known.add(trace)
    for trace in traces:
        way = trace
        # Short steps follow an open track's curves by themselves, and where they end a guess finds only check rails.
        for _ in range(2 if trace.flush or np.median(trace.rows[:, LENGTH]) > 2 * tracker.STEP_LENGTHS[0] else 0):
            filtered, tail = tracker.start(way.rows[-1]), way.rows[-TRIAL - 1 :]
            filtered[2][tracker.PAIRS] = len(way.paired)
            more = _followed(tiles, filtered, tail, known, [], True)
            way = (Trace(np.vstack([way.rows, more])) if len(more) else way).reversed()
        known.add(way)
        longer.append(way)
    return longer


def _main_seeds(seeds: Floats) -> list[int]:
    """On a long line the strongest seed, and the strongest of its gauge on a track beside it, if there is one."""
    if not len(seeds) or np.ptp(seeds[:, :2], axis=0).max() < LONG_LINE:
        return []
    apart = (seeds[:, :2] - seeds[0, :2]) @ [1, 1j] * np.exp(-1j * seeds[0, HEADING])
    beside = (abs(apart) < 3 * REACH) & (abs(apart.imag) > 2 * seeds[0, SPACING])
    return [0, *np.flatnonzero(beside & Trace(seeds[:1]).same_gauge(seeds[:, SPACING]))[:1].tolist()]


def _alone(tiles: Tiles, way: tuple[Floats, bool]) -> Floats:
    return _from_seed(tiles, *way, _Known(0), [])


def _from_seed(tiles: Tiles, seed: Floats, backwards: bool, known: _Known, own: list[Trace]) -> Floats:
    filtered = tracker.start(turned(seed[None])[0] if backwards else seed)
    if not backwards:  # so that the first step is the seed's own place
        tracker.advance(filtered[0], -seed[LENGTH])
    return _followed(tiles, filtered, np.empty((0, COLUMNS)), known, own, False)


def _followed(
    tiles: Tiles,
    filtered: tuple[Floats, Floats, Floats],
    behind: Floats,
    known: _Known,
    own: list[Trace],
    bending: bool,
) -> Floats:
    """The tracker's rows one way, until it is lost for good or meets a `known` trace, or its `own`, as loops close.

    With rows `behind`, it starts as if lost at their end.
    """
    rows, steps, checked, cloud = behind[:0], BATCHES[0], 0, tiles.cloud()
    lost, reached = len(behind) > 0, -1
    while True:
        if lost:
            rows = _trimmed(rows)
            tail = np.vstack([behind, rows[-TRIAL - 1 :]])
            if len(tail) < 3 or len(rows) <= reached or not len(more := recover(cloud, tail, *filtered, bending)):
                return rows
            lost, steps, checked, reached = False, BATCHES[0], min(checked, len(rows)), len(rows)
        else:
            more = tracker.follow(cloud, *filtered, steps, 1.0, tracker.GIVE_UP)
            lost, steps = len(more) < steps, min(2 * steps, BATCHES[1])
        rows = np.vstack([rows, more])
        if (met := _meeting(rows[checked:], [*known.near(rows[checked:]), *own])) is not None:
            return _trimmed(rows[: checked + met])
        if not lost and len(passed := rows[checked : -BATCHES[0]]) > 1:
            own, checked, cloud = [*own, Trace(passed.copy())], checked + len(passed), tiles.cloud()


def _meeting(rows: Floats, known: list[Trace]) -> int | None:
    """The first row from which `rows` stay on a known trace for SHARED metres."""
    held = runs(held_by(rows, known)) if len(rows) > 1 and known else ()
    return next((int(first) for first, last in held if rows[first:last, LENGTH].sum() > SHARED), None)


def _trimmed(rows: Floats) -> Floats:
    """The rows up to where their evidence is greatest. An end is likelier where the scan shows no more.

    Where rails were plain, one line alone must prove much to carry the track on, as it may be a kerb.
    """
    evidence = rows[:, LEFT] + rows[:, RIGHT]
    totals = np.r_[0, np.cumsum(evidence - tracker.ENDS)]
    totals[np.flatnonzero(abs(evidence) > 1e-6).max(initial=-1) + 1] += LOOSE_END * (abs(evidence[-1:]) < 1e-6).any()
    end = totals.argmax()
    paired = np.flatnonzero(rows[:end, RAILS] == 2)
    if len(paired) and evidence[paired].mean() > PLAIN and totals[end] < totals[paired[-1] + 1] + tracker.GIVE_UP:
        end = paired[-1] + 1
    return rows[:end]


def _as_trace(rows: Floats) -> list[Trace]:
    """The rows as a trace; none if they have much less evidence than it takes to end one."""
    return [trace] if len(rows) > 2 and (trace := Trace(rows)).evidence > tracker.GIVE_UP * 2 / 3 else []
