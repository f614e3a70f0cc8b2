"""From tiled points to measured tracks."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from ontology.alignment import Floats, stations_of
from twin.cloud.tiles import Tiles
from twin.detect.tracks import tracker
from twin.detect.tracks.branches import past_blades, to_toes, trace_to_toe, track_to_toe
from twin.detect.tracks.far_passes import bring_near
from twin.detect.tracks.leads import refit_lead
from twin.detect.tracks.measured import SHORTEST_TRACK, MeasuredTrack, clearances, head_width, measure
from twin.detect.tracks.odds import AGAINST, TRACK, Candidate, judge
from twin.detect.tracks.passes import Misfit, adjust_passes
from twin.detect.tracks.rail_fit import Rails
from twin.detect.tracks.reference_line import BEYOND, ReferenceLine
from twin.detect.tracks.rivals import overlap
from twin.detect.tracks.routes import find_routes
from twin.detect.tracks.rows import COLUMNS, HEADING
from twin.detect.tracks.section import HEAD_WIDTH
from twin.detect.tracks.seeds import tile_seeds
from twin.detect.tracks.slips import find_slips
from twin.detect.tracks.smoother import NEARBY, STEP
from twin.detect.tracks.stretches import fit_stretch
from twin.detect.tracks.traces import SAME_PLACE, Trace, run_on, trace_all, trace_along
from twin.geometry.track_frame import REACH, TrackFrame
from twin.runtime.pool import Pool
from twin.runtime.progress import Progress, counted, quiet

ROUGH, ASKEW = 1.0, 0.2  # m and rad by which a path that was drawn may miss its track
STRETCH = 1000  # stations fitted at a time; noise and memory are then local


class Rejected(NamedTuple):
    """The pair of lines that came nearest to being a track, with what spoke against it, the weightiest first."""

    middle: Floats
    length: float
    gauge: float
    probability: float
    reasons: list[str]


class Search(NamedTuple):
    tracks: list[MeasuredTrack]  # longest first
    rejected: Rejected | None
    misfit: Misfit | None  # of passes that overlap on the tracks


def find_tracks(tiles: Tiles, pool: Pool, progress: Progress) -> list[MeasuredTrack]:
    return search_tracks(tiles, pool, progress, None).tracks


def search_tracks(tiles: Tiles, pool: Pool, progress: Progress, gauge: float | None) -> Search:
    """A survey's tracks: seeded, traced, judged, routed, fitted and smoothed. `gauge` is a stated one. Checkpointed."""
    return pool.checkpointed("tracks", partial(_search, tiles, pool, progress, [gauge] if gauge else []))


def _search(tiles: Tiles, pool: Pool, progress: Progress, stated: list[float]) -> Search:
    traces, pieces, routes = _traced(tiles, "seeds", pool, progress, stated)
    # Passes that lie far apart show four rails, of which the wrong two may have been paired, or none.
    if rough := bring_near(tiles, [route.trace for route in routes] or traces, pool):
        tiles = tiles._replace(shifts=rough.shifts)
        _, pieces, routes = _traced(tiles, "seeds-near", pool, progress, stated)
    accepted = _accepted(routes, stated)
    misfit = adjust_passes(tiles, accepted, pool) or rough
    tracks = _measured(tiles._replace(shifts=misfit.shifts) if misfit else tiles, accepted, pool, progress)
    return Search(tracks, None if tracks else _best(routes or pieces, stated), misfit)


def _traced(
    tiles: Tiles, stage: str, pool: Pool, progress: Progress, stated: list[float]
) -> tuple[list[Trace], list[Candidate], list[Candidate]]:
    """The traces from all seeds, those of them that show two lines, and the routes through these."""
    batches = tiles.batches()
    seeds = counted(
        pool.checkpointed_map(stage, partial(_seeds, tiles), batches), len(batches), "Finding rails", progress
    )
    traces = trace_all(tiles, np.vstack([np.empty((0, COLUMNS)), *seeds]), pool.map)
    pieces = _judged(tiles, traces, pool)
    routes = _routes(tiles, pieces, stated, pool)
    if twins := _judged(tiles, _twins(tiles, routes, stated), pool):
        routes = _routes(tiles, [*routes, *(twin.reweighed() for twin in twins)], stated, pool)
    return traces, pieces, routes


def track_along(
    tiles: Tiles, pool: Pool, path: Floats, gauge: float | None
) -> tuple[MeasuredTrack | None, Misfit | None]:
    """The track within ROUGH of a `path` (n, 2) in plan, and how its passes disagree. Its odds do not count."""
    along = stations_of(path)
    places = CubicSpline(along, path)(np.linspace(0, along[-1], math.ceil(along[-1] / STEP) + 1))
    guide = TrackFrame(np.c_[places, np.zeros(len(places))]).widened(REACH, (ROUGH, ROUGH))

    def near(rows: Floats) -> np.ndarray:
        stations, left, _ = guide.locate(rows)
        across = np.sin(rows[:, HEADING] - guide.sample(guide.headings, np.nan_to_num(stations)))
        return (abs(left) < ROUGH) & (abs(across) < ASKEW)

    def cut(traces: Iterable[Trace]) -> list[Trace]:
        spans = ((trace, np.flatnonzero(near(trace.rows))) for trace in traces)
        return [
            Trace(trace.rows[on[0] : on[-1] + 1]) for trace, on in spans if len(on) > 2 and 2 * len(on) > np.ptp(on)
        ]

    def hope(piece: Candidate) -> float:
        """By its own signs, and by how well the path follows it."""
        misses = np.nan_to_num(guide.locate(piece.trace.rows)[1], nan=ROUGH)
        return max(piece.hope(stated), TRACK) * float(np.exp(-np.mean(misses**2) / (2 * (ROUGH / 2) ** 2)))

    seeds = np.vstack([np.empty((0, COLUMNS)), *pool.map(partial(_seeds, tiles), tiles.batches())])
    pieces, stated = _judged(tiles, cut(trace_all(tiles, seeds[near(seeds)])), pool), [gauge] if gauge else []
    pieces = _judged(tiles, cut(run_on(tiles, [each.settled() for each in pieces])), pool)
    routes = _judged(tiles, find_routes(tiles.cloud(), [each.settled() for each in pieces], [*map(hope, pieces)]), pool)
    if not routes:
        return None, None
    best = max(routes, key=lambda each: each.trace.evidence * hope(each))
    route = replace(best.settled(), gauge=best.gauge(stated), probability=1.0)
    misfit = adjust_passes(tiles, [route], pool)
    tracks = _measured(tiles._replace(shifts=misfit.shifts) if misfit else tiles, [route], pool, quiet)
    return next(iter(tracks), None), misfit


def _routes(tiles: Tiles, pieces: list[Candidate], stated: list[float], pool: Pool) -> list[Candidate]:
    """The routes through the pieces that may be of a track, once the more hopeful have been run on."""
    ranked = sorted(((piece.hope(stated), piece) for piece in pieces), key=lambda each: -each[0])
    hopes = [hope for hope, _ in ranked if hope > TRACK**2]
    traces, better = [piece.settled() for _, piece in ranked[: len(hopes)]], sum(hope > TRACK for hope in hopes)
    traces[:better] = run_on(tiles, traces[:better])
    return _judged(tiles, find_routes(tiles.cloud(), traces, hopes), pool)


def _twins(tiles: Tiles, routes: list[Candidate], stated: list[float]) -> list[Trace]:
    """The tracks beside likely routes that were too faint to be followed whole by themselves."""
    likely, twins = [route for route in routes if route.probability(stated) > 0.5], []
    for route in likely:
        known = [other.trace for other in likely if 2 * other.trace.evidence > route.trace.evidence]
        twins += trace_along(tiles, route.twin_rows(), known) if route.twin_offset and not route.look.sharp else []
    return twins


def _measured(tiles: Tiles, routes: list[Trace], pool: Pool, progress: Progress) -> list[MeasuredTrack]:
    traces = to_toes(to_toes(past_blades(routes), partial(refit_lead, tiles)), trace_to_toe)
    references = list(pool.map(ReferenceLine.of, traces + find_slips(tiles, traces)))
    rails = _fit(tiles, references, pool, progress)
    measured = pool.map(partial(measure, survey_width=head_width(rails) if rails else None), references, rails)
    tracks = to_toes([_unlapped(track) for track in measured if track], track_to_toe)
    return sorted(map(_oriented, tracks), key=lambda track: (-len(track.cant) // 20, *track.centreline[0]))


def _seeds(tiles: Tiles, batch: slice) -> Floats:
    return np.vstack([tile_seeds(tiles.cloud(), key) for key in tiles.keys[batch]])


def _judged(tiles: Tiles, traces: list[Trace], pool: Pool) -> list[Candidate]:
    return [candidate for candidate in pool.map(partial(_judge, tiles), traces) if candidate]


def _judge(tiles: Tiles, trace: Trace) -> Candidate | None:
    return judge(tiles.cloud(), trace)


def _accepted(routes: list[Candidate], stated: list[float]) -> list[Trace]:
    """The routes that are more likely track than not, likeliest first, as each vouches for its gauge and branches."""
    accepted: list[Candidate] = []
    tracks: list[Trace] = []
    gauges = list(stated)
    for route in sorted(routes, key=lambda route: -route.probability(stated)):
        probability = route.probability(gauges, accepted)
        near = (track for track in tracks if track.frame.near(route.trace.frame))
        if (
            probability > 0.5
            and route.trace.frame.length > SHORTEST_TRACK
            and not any(overlap(route.trace, t) for t in near)
        ):
            tracks.append(replace(route.settled(), gauge=route.gauge(gauges), probability=probability))
            accepted.append(route)
            gauges = sorted({*gauges, tracks[-1].gauge})
    return tracks


def _best(candidates: list[Candidate], stated: list[float]) -> Rejected | None:
    if not (best := max(candidates, key=lambda each: each.probability(stated), default=None)):
        return None
    trace, terms = best.trace, best.terms(stated)
    reasons = [AGAINST[name] for name in sorted(terms, key=lambda name: terms[name]) if terms[name] < -math.log(1.5)]
    middle, gauge = trace.rows[len(trace.rows) // 2, :3], best.look.spacing - HEAD_WIDTH
    return Rejected(middle, trace.frame.length, gauge, best.probability(stated), reasons)


def _fit(tiles: Tiles, references: list[ReferenceLine], pool: Pool, progress: Progress) -> list[Rails]:
    crowns = [reference.crowns() for reference in references]
    jobs = []
    for i, reference in enumerate(references):
        cuts = np.linspace(0, len(reference.cant), len(reference.cant) // STRETCH + 2).astype(int)
        jobs += [(i, first, last) for first, last in pairwise(cuts)]
    fit = partial(_fit_stretch, tiles, references, crowns, clearances(references, crowns))
    fitted = pool.checkpointed_map("rails", fit, jobs)
    parts: list[list] = [[] for _ in references]
    for job, part in zip(jobs, counted(fitted, len(jobs), "Fitting rails", progress), strict=True):
        parts[job[0]].append(part)
    return [Rails(*(np.concatenate(field, -1) for field in zip(*stretches, strict=True))) for stretches in parts]


def _fit_stretch(
    tiles: Tiles, references: list[ReferenceLine], crowns: list[Floats], clear: list[Floats], job: tuple[int, int, int]
) -> list[np.ndarray]:
    i, first, last = job
    start = max(first - 2 * NEARBY, 0)  # stretches overlap, so that none has a loose end
    found = fit_stretch(tiles.cloud(), references[i], crowns[i], clear[i], slice(start, last + 2 * NEARBY))
    return [field[..., first - start : last - start] for field in found]


def _unlapped(track: MeasuredTrack) -> MeasuredTrack:
    """The track without the end that overlaps its start, if it is a ring."""
    lap = round(3 * BEYOND * tracker.STEP_LENGTHS[1] / STEP)
    if len(track.cant) < 4 * lap:
        return track
    again = abs(TrackFrame(track.centreline[:lap]).locate(track.centreline[-lap:])[1]) < SAME_PLACE
    return track.take(slice(len(track.cant) - int(again.sum()))) if again[-1] else track


def _oriented(track: MeasuredTrack) -> MeasuredTrack:
    """The track running eastwards, or northwards if it lies more north than east, whatever the points' order."""
    east, north, _ = track.centreline[-1] - track.centreline[0]
    return track if max(east, north, key=abs) > 0 else track.reversed()
