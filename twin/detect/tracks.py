"""From tiled points to measured tracks."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial

import numpy as np

from twin.detect.guide import Guide
from twin.detect.joins import bridge_gaps, straighten_routes
from twin.detect.measured import BRIDGED, MeasuredTrack, clearances, head_width, measure
from twin.detect.path import Floats, Path
from twin.detect.rail_fit import Rails, fit_rails
from twin.detect.seeds import SEED, tile_seeds
from twin.detect.selection import choose, looks_like_track
from twin.detect.smoother import STEP
from twin.detect.toes import find_toe
from twin.detect.traces import Trace, trace_all
from twin.detect.tracker import CANT_AT, LENGTH, RAILS, STEP_ROW
from twin.scans.tiles import Tiles

STRETCH = 1000  # stations fitted at a time; noise and memory are then local
MARGIN = 40  # stations by which stretches overlap, so that none has a loose end
TOE_DOUBT = 0.004  # m; how far real blades depart from one even curve

Progress = Callable[[str, int, int], None]


def find_tracks(tiles: Tiles, pool: Executor, progress: Progress) -> list[MeasuredTrack]:
    seeds = [np.empty((0, len(SEED)))]
    for done, found in enumerate(pool.map(lambda key: tile_seeds(tiles.cloud(), key).copy(), tiles.keys), 1):
        seeds.append(found)
        progress("Finding rails", done, len(tiles.keys))
    traces = trace_all(tiles, np.vstack(seeds))
    traces = [t for t, good in zip(traces, pool.map(partial(looks_like_track, tiles), traces), strict=True) if good]
    traces = choose(bridge_gaps(tiles, traces))
    traces = bridge_gaps(tiles, straighten_routes(traces))
    guides = list(pool.map(Guide.of, _to_toes(traces, _trace_to_toe)))
    rails = _fit(tiles, guides, pool, progress)
    measured = pool.map(partial(measure, survey_width=head_width(rails) if rails else None), guides, rails)
    tracks = _to_toes([track for track in measured if track], _track_to_toe)
    return sorted(map(_oriented, tracks), key=lambda track: (-len(track.cant) // 20, *track.centreline[0]))


def _fit(tiles: Tiles, guides: list[Guide], pool: Executor, progress: Progress) -> list[Rails]:
    crowns = [np.array([guide.rail(0), guide.rail(1)]) for guide in guides]
    clear = clearances(guides, crowns)

    def fit(job: tuple[int, int, int]) -> list[Floats]:
        i, first, last = job
        start = max(first - MARGIN, 0)
        found = fit_rails(tiles.cloud(), guides[i], crowns[i], clear[i], slice(start, last + MARGIN))
        return [field[..., first - start : last - start] for field in found]

    jobs = []
    for i, guide in enumerate(guides):
        cuts = np.linspace(0, len(guide.cant), len(guide.cant) // STRETCH + 2).astype(int)
        jobs += [(i, first, last) for first, last in zip(cuts, cuts[1:], strict=False)]
    parts: list[list] = [[] for _ in guides]
    for done, (job, part) in enumerate(zip(jobs, pool.map(fit, jobs), strict=True), 1):
        parts[job[0]].append(part)
        progress("Fitting rails", done, len(jobs))
    return [Rails(*(np.concatenate(field, -1) for field in zip(*stretches, strict=True))) for stretches in parts]


def _to_toes(lines: list, extend: Callable) -> list:
    """Both ends of each line, the longest first, since a branch is laid against its parent."""
    lines = list(lines)
    for i in sorted(range(len(lines)), key=lambda i: -lines[i].path.length):
        for _ in range(2):
            lines[i] = extend(lines[i], {j: line for j, line in enumerate(lines) if j != i}).reversed()
    return lines


def _trace_to_toe(trace: Trace, others: dict[int, Trace]) -> Trace:
    toe = find_toe(trace.path, trace.rows[:, RAILS] > 0, {i: other.path for i, other in others.items()}, 1.0)
    if toe is None:
        return trace
    parent, rows = others[toe.parent], np.zeros((len(toe.stations), len(STEP_ROW)))
    rows[:, :3], rows[:, CANT_AT] = _against(parent.path, parent.rows[:, CANT_AT], toe)
    rows[:, LENGTH], rows[:, RAILS] = 1, 1
    return Trace(np.vstack([trace.rows[: toe.keep], rows]))


def _track_to_toe(track: MeasuredTrack, others: dict[int, MeasuredTrack]) -> MeasuredTrack:
    toe = find_toe(track.path, track.basis != BRIDGED, {i: other.path for i, other in others.items()}, STEP)
    if toe is None:
        return track
    parent, last = others[toe.parent], toe.keep - 1
    points, cant = _against(parent.path, parent.cant, toe)
    # Any step between the last measured vertex and the curve fades out towards the toe.
    station, offset, _ = parent.path.place(track.centreline[last : last + 1])
    joint = toe._replace(stations=np.r_[station, toe.stations], offsets=np.r_[_before(toe.offsets), toe.offsets])
    modelled, modelled_cant = _against(parent.path, parent.cant, joint)
    fade = np.linspace(1, 0, len(points) + 1)[1:] ** 2
    track = track.take(np.r_[: toe.keep, [last] * len(points)])
    track.centreline[toe.keep :] = points + fade[:, None] * (track.centreline[last] - modelled[0])
    track.cant[toe.keep :] = cant + fade * (track.cant[last] - modelled_cant[0])
    track.basis[toe.keep :] = BRIDGED
    track.sigma[toe.keep :] = np.hypot(parent.path.sample(parent.sigma, toe.stations), TOE_DOUBT / 2)
    return track


def _before(offsets: Floats) -> float:
    return 3 * offsets[0] - 3 * offsets[1] + offsets[2] if len(offsets) > 2 else offsets[0]


def _against(parent: Path, cant: Floats, toe) -> tuple[Floats, Floats]:
    """Points in the plane of the parent's rails, and their cant as the branch runs."""
    points, cant = parent.beside(toe.stations, toe.offsets), parent.sample(cant, toe.stations)
    points[:, 2] += toe.offsets * cant / 1.5
    return points, cant * (1 if toe.stations[-1] >= toe.stations[0] else -1)


def _oriented(track: MeasuredTrack) -> MeasuredTrack:
    """Eastwards, or northwards if it runs more north than east, whatever the order of the points."""
    east, north, _ = track.centreline[-1] - track.centreline[0]
    return track if max(east, north, key=abs) > 0 else track.reversed()
