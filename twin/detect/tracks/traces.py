"""Runs the tracker from every seed that no trace explains yet."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ontology.alignment import Floats
from ontology.rails import COMMON_GAUGES
from twin.cloud.tiles import Tiles
from twin.detect.tracks import tracker
from twin.detect.tracks.seeds import GAUGE, HEAD_WIDTH, HEADING, MOST_CANT, NARROW, SPACING, STRENGTH, WIDE
from twin.detect.tracks.tracker import BARE, CANT_AT, CLUTTER, HEADING_AT, LENGTH, RAILS, RELIEF, SPACING_AT
from twin.geometry.plan_index import PlanIndex
from twin.geometry.series import runs
from twin.geometry.track_frame import TrackFrame

SAME_PLACE = 0.1  # m; two centrelines this close have their heads touching
SAME_WAY = 0.05  # rad; half the angle of a diamond's flattest crossing
SAME_SPACING = 0.2  # m; each rail is found half this far from its place, so two such traces follow the same rails
SHARED = 4.0  # m in the same place, after which two traces are one; crossing tracks part sooner
LONGEST_BLADE = 25.0  # m over which a branch, once cut where it met its parent, may still lie that close to it
ONE_RAIL = 7.0  # m that one rail must show, net, to carry a track past its last pair
LONG_LINE = 3000.0  # m, from which following the tracks at once is worth the risk of following one of them twice
ABREAST = 15.0  # m from a seed within which one that lies two gauges aside is on the next track
NEARBY = 30.0  # m; more than a step, so that a trace is near every place that lies on it
STEPS = 32, 512  # at a time: few at first, as most seeds are false or soon meet a known trace


@dataclass(eq=False)
class Trace:
    """A stretch of track to about a centimetre. Rows as in tracker.STEP_ROW."""

    rows: Floats

    @classmethod
    def headed(cls, rows: Floats) -> "Trace":
        """A trace of `rows`, whose headings are filled in from their positions."""
        rows[:, HEADING_AT] = TrackFrame(rows[:, :3]).headings
        return cls(rows)

    @cached_property
    def frame(self) -> TrackFrame:
        return TrackFrame(self.rows[:, :3])

    @cached_property
    def paired(self) -> Floats:
        """The rows where both rails were seen."""
        return self.rows[self.rows[:, RAILS] == 2]

    @cached_property
    def support(self) -> float:
        """The length in m on which both rails were seen."""
        return float(self.paired[:, LENGTH].sum())

    @cached_property
    def spacing(self) -> float:
        return float(np.median(self.rows[self.rows[:, SPACING_AT] > 0, SPACING_AT]))

    @cached_property
    def relief(self) -> float:
        return float(np.median(self.paired[:, RELIEF]))

    @cached_property
    def clutter(self) -> float:
        return float(self.paired[:, CLUTTER].mean())

    @cached_property
    def gauge(self) -> float:
        """The nearest nominal gauge."""
        spacings = np.array(COMMON_GAUGES) + HEAD_WIDTH + (WIDE - NARROW) / 2
        return COMMON_GAUGES[np.abs(spacings - self.spacing).argmin()]

    def reversed(self) -> "Trace":
        return Trace(_reversed(self.rows))

    def holds(self, points: Floats, headings: Floats, spacing: Floats | float) -> np.ndarray:
        """Which of `points` (n, 3) lie on this trace, with its heading and its spacing."""
        stations, offsets, _ = self.frame.locate(points)
        on = (abs(offsets) < SAME_PLACE) & (np.abs(spacing - self.spacing) < SAME_SPACING)
        if on.any():
            on &= abs(np.sin(headings - self.frame.sample(self.rows[:, HEADING_AT], stations))) < SAME_WAY
        return on


def trace_all(tiles: Tiles, seeds: Floats, each: Callable = map) -> list[Trace]:
    """The traces from `seeds`, strongest first. Each ends where the track is lost, or runs into an earlier one.

    A long line's main tracks are followed beforehand, all ways at once, by the `map` that is given as `each`.
    """
    seeds = seeds[np.argsort(-seeds[:, STRENGTH], kind="stable")]
    open_seeds, seeds_at = np.ones(len(seeds), bool), PlanIndex(seeds)
    bounds = np.empty((len(seeds), 2, 2))  # of the traces, of which a seed gives one at most
    traces: list[Trace] = []

    def known(rows: Floats) -> list[Trace]:
        if not (len(rows) and traces):
            return []
        low, high = bounds[: len(traces)].swapaxes(0, 1)
        return [traces[i] for i in np.flatnonzero(((low < rows[:, :2].max(0)) & (high > rows[:, :2].min(0))).all(1))]

    main = _main_seeds(seeds)
    ways = [(i, backwards) for backwards in (False, True) for i in main]
    ready = dict(zip(ways, each(partial(_alone, tiles), [(seeds[i], back) for i, back in ways]), strict=True))

    def one_way(i: int, backwards: bool, own: list[Trace]) -> Floats:
        if (rows := ready.get((i, backwards))) is None:
            return _one_way(tiles, seeds[i], backwards, known, own)
        return rows[: _meeting(rows, seeds[i, SPACING], [*known(rows), *own])]

    for i in dict.fromkeys([*main, *range(len(seeds))]):
        if not open_seeds[i]:
            continue
        ahead = one_way(i, False, [])
        behind = one_way(i, True, _as_trace(ahead))
        for trace in _as_trace(np.vstack([_reversed(behind), ahead])):
            bounds[len(traces)] = trace.frame.bounds
            traces.append(trace)
            near = seeds_at.near(trace.rows, NEARBY)
            open_seeds[near] &= ~trace.holds(seeds[near], seeds[near, HEADING], seeds[near, SPACING])
    return traces


def _main_seeds(seeds: Floats) -> list[int]:
    """On a long line the strongest seed, and the strongest of its gauge on a track beside it, if there is one."""
    if not len(seeds) or np.ptp(seeds[:, :2], axis=0).max() < LONG_LINE:
        return []
    apart = (seeds[:, :2] - seeds[0, :2]) @ [1, 1j] * np.exp(-1j * seeds[0, HEADING])
    beside = (abs(apart) < ABREAST) & (abs(apart.imag) > 2 * seeds[0, SPACING]) & (seeds[:, GAUGE] == seeds[0, GAUGE])
    return [0, *np.flatnonzero(beside)[:1].tolist()]


def _alone(tiles: Tiles, way: tuple[Floats, bool]) -> Floats:
    return _one_way(tiles, *way, lambda _: [], [])


def without_duplicates(traces: list[Trace]) -> list[Trace]:
    """The traces without duplicates: where two followed one track without meeting, the weaker loses that stretch."""
    kept: list[Trace] = []
    for trace in sorted(traces, key=lambda trace: -trace.support):
        on = np.zeros(len(trace.rows), bool)
        for other in kept:
            if other.gauge == trace.gauge and other.frame.near(trace.frame):
                on |= abs(other.frame.locate(trace.rows)[1]) < 2 * SAME_PLACE
        double = np.zeros(len(on), bool)
        for first, last in runs(on):
            double[first:last] = trace.rows[first:last, LENGTH].sum() > LONGEST_BLADE
        parts = (part for first, last in runs(~double) for part in _as_trace(trace.rows[first:last]))
        kept += parts if double.any() else [trace]
    return kept


def _one_way(
    tiles: Tiles, seed: Floats, backwards: bool, known: Callable[[Floats], list[Trace]], own: list[Trace]
) -> Floats:
    """The tracker's rows one way. `known` gives earlier traces near some rows, and `own` its own, as loops close."""
    filtered = tracker.start(seed, backwards)
    done: list[Floats] = []
    rows, steps = np.empty((0, len(tracker.STEP_ROW))), STEPS[0]
    while True:
        more = tracker.follow(tiles.cloud(), *filtered, steps)
        rows = np.vstack([rows, more])
        met = _meeting(rows, seed[SPACING], [*known(rows), *own])
        # A rail and the ends of its sleepers make a pair that runs for kilometres, but tilts as no track does.
        if met is not None or len(more) < steps or abs(np.median(more[:, CANT_AT])) > MOST_CANT * seed[SPACING]:
            return np.vstack([*done, rows[:met]])
        behind, rows = np.split(rows, [-round(SHARED / tracker.STEP[0])])
        done.append(behind)
        own = [*own, *_as_trace(behind)]
        steps = min(2 * steps, STEPS[1])


def _meeting(rows: Floats, spacing: float, known: list[Trace]) -> int | None:
    """The first row from which `rows` stay on a known trace for SHARED metres."""
    if len(rows) < 2 or not known:
        return None
    frame, on = TrackFrame(rows[:, :3]), np.zeros(len(rows), bool)
    for trace in known:
        if trace.frame.near(frame):
            on |= trace.holds(rows, rows[:, HEADING_AT], spacing)
    return next((int(first) for first, last in runs(on) if rows[first:last, LENGTH].sum() >= SHARED), None)


def _as_trace(rows: Floats) -> list[Trace]:
    """The rows as a trace, without their unreliable ends; none if both rails never show twice running."""
    both = rows[:, RAILS] == 2
    firm = np.flatnonzero(both[1:] & both[:-1])
    if not len(firm):
        return []
    first, last = firm[0], firm[-1] + 2
    return [Trace(rows[first - _on_one_rail(rows[:first][::-1]) : last + _on_one_rail(rows[last:])])]


def _on_one_rail(rows: Floats) -> int:
    """For how many of these rows the track clearly goes on, with one rail plain and the other hidden."""
    gain = np.cumsum(np.where(rows[:, BARE] > 0, -5, np.where(rows[:, RAILS] > 0, 1, -1)) * rows[:, LENGTH])
    return int(gain.argmax()) + 1 if gain.max(initial=0) >= ONE_RAIL else 0


def _reversed(rows: Floats) -> Floats:
    rows = rows[::-1].copy()
    rows[:, HEADING_AT] -= np.pi
    rows[:, CANT_AT] *= -1
    return rows
