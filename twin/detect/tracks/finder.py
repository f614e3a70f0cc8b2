"""From tiled points to measured tracks."""

from functools import partial
from itertools import pairwise

import numpy as np

from ontology.alignment import Floats
from twin.cloud.tiles import Tiles
from twin.detect.tracks import tracker
from twin.detect.tracks.branches import to_toes, trace_to_toe, track_to_toe
from twin.detect.tracks.joins import bridge_gaps
from twin.detect.tracks.leads import refit_lead
from twin.detect.tracks.measured import MeasuredTrack, clearances, head_width, measure
from twin.detect.tracks.rail_fit import Rails, fit_rails
from twin.detect.tracks.reference_line import BEYOND, ReferenceLine
from twin.detect.tracks.routes import cross_diamonds, straighten_routes
from twin.detect.tracks.seeds import SEED_SIZE, tile_seeds
from twin.detect.tracks.selection import choose
from twin.detect.tracks.slips import find_slips
from twin.detect.tracks.smoother import STEP
from twin.detect.tracks.traces import SAME_PLACE, trace_all, without_duplicates
from twin.detect.tracks.validation import keep_rails
from twin.geometry.track_frame import TrackFrame
from twin.runtime.pool import Pool
from twin.runtime.progress import Progress, counted

STRETCH = 1000  # stations fitted at a time; noise and memory are then local
MARGIN = 40  # stations by which stretches overlap, so that none has a loose end


def find_tracks(tiles: Tiles, pool: Pool, progress: Progress) -> list[MeasuredTrack]:
    """A survey's tracks, longest first: seeded, traced, validated, joined, fitted and smoothed. Checkpointed."""
    return pool.checkpointed("tracks", partial(_tracks, tiles, pool, progress))


def _tracks(tiles: Tiles, pool: Pool, progress: Progress) -> list[MeasuredTrack]:
    batches = tiles.batches()
    found = pool.checkpointed_map("seeds", partial(_seeds, tiles), batches)
    seeds = counted(found, len(batches), "Finding rails", progress)
    traces = keep_rails(tiles, trace_all(tiles, np.vstack([np.empty((0, SEED_SIZE)), *seeds]), pool.map), pool)
    traces = choose(bridge_gaps(tiles, without_duplicates(traces)))
    traces = bridge_gaps(tiles, cross_diamonds(straighten_routes(traces)))
    traces = to_toes(to_toes(traces, partial(refit_lead, tiles)), trace_to_toe)
    references = list(pool.map(ReferenceLine.of, traces + find_slips(tiles, traces)))
    rails = _fit(tiles, references, pool, progress)
    measured = pool.map(partial(measure, survey_width=head_width(rails) if rails else None), references, rails)
    tracks = to_toes([_unlapped(track) for track in measured if track], track_to_toe)
    return sorted(map(_oriented, tracks), key=lambda track: (-len(track.cant) // 20, *track.centreline[0]))


def _seeds(tiles: Tiles, batch: slice) -> Floats:
    return np.vstack([tile_seeds(tiles.cloud(), key) for key in tiles.keys[batch]])


def _fit(tiles: Tiles, references: list[ReferenceLine], pool: Pool, progress: Progress) -> list[Rails]:
    crowns = [np.array([reference.rail(0), reference.rail(1)]) for reference in references]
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
    start = max(first - MARGIN, 0)
    found = fit_rails(tiles.cloud(), references[i], crowns[i], clear[i], slice(start, last + MARGIN))
    return [field[..., first - start : last - start] for field in found]


def _unlapped(track: MeasuredTrack) -> MeasuredTrack:
    """The track without the end that overlaps its start, if it is a ring."""
    lap = round(3 * BEYOND * tracker.STEP[1] / STEP)
    if len(track.cant) < 4 * lap:
        return track
    again = abs(TrackFrame(track.centreline[:lap]).locate(track.centreline[-lap:])[1]) < SAME_PLACE
    return track.take(slice(len(track.cant) - int(again.sum()))) if again[-1] else track


def _oriented(track: MeasuredTrack) -> MeasuredTrack:
    """The track running eastwards, or northwards if it lies more north than east, whatever the points' order."""
    east, north, _ = track.centreline[-1] - track.centreline[0]
    return track if max(east, north, key=abs) > 0 else track.reversed()
