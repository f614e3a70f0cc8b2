"""What one survey shows: from its points to named assets."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import numpy as np

from ontology.columns import column
from ontology.detections import asset_id, storable, track_key
from ontology.history import Observation
from ontology.manifest import Crs, Epoch
from ontology.model import Assets, Basis, Track, TrackUncertainty
from twin.app.gauges import with_nominal_gauges, with_stated_gauge
from twin.app.surveys import named
from twin.app.true_lengths import with_true_gauge
from twin.change.gather import gather_occupancy
from twin.cloud.packed import STRIPS
from twin.cloud.tiles import Tiles
from twin.cloud.tiling import tile_survey
from twin.detect.lineside import find_lineside
from twin.detect.network.junctions import find_junctions
from twin.detect.network.meetings import find_meetings
from twin.detect.rails import find_rails
from twin.detect.site import Site
from twin.detect.trackform import find_trackforms
from twin.detect.tracks.finder import Rejected, search_tracks
from twin.detect.tracks.measured import MeasuredTrack
from twin.detect.tracks.passes import Misfit
from twin.fit import fit_alignment
from twin.inputs.options import Options
from twin.measure.sweep import gather_corridor
from twin.runtime.memory import release
from twin.runtime.pool import Pool, pool_for, threads
from twin.runtime.progress import Progress, counted
from twin.scans.passes import tell_apart
from twin.scans.survey import Survey
from twin.store.epochs import CLASSIFIER, OBSERVED, packed_observation
from twin.store.writing import twin_id

if TYPE_CHECKING:
    from twin.learn.in_twin import Learner

DECIMALS = 4  # lengths are stored to a tenth of a millimetre
DRIVERS = 4  # threads that share work out to the others and gather it: the detectors and the inspection's pass


class Seen(NamedTuple):
    """What one survey shows, taken by itself."""

    epoch: Epoch
    id: str  # from its scans' hashes
    assets: Assets  # as the rules in force name it
    site: Site
    corridor: Future[bytes]
    files: dict[str, bytes]  # further ones for the epoch to keep
    occupancy: Future[bytes] | None  # of a first epoch; a later one's reaches along the twin's tracks too


@contextmanager
def surveying(
    survey: Survey, epoch: Epoch, options: Options, learner: "Learner | None", scratch: Path, progress: Progress
) -> Iterator[Seen]:
    """From points to named assets, in the job's `unfinished` folder. The site can be looked up until the block ends."""
    with (
        threads(1 if options.workers == 1 else DRIVERS) as drivers,
        pool_for(scratch, options.workers, options.scheduler) as pool,
    ):
        yield _seen(survey, epoch, options, learner, scratch, pool, drivers, progress)


def _seen(
    survey: Survey,
    epoch: Epoch,
    options: Options,
    learner: "Learner | None",
    scratch: Path,
    pool: Pool,
    drivers: Pool,
    progress: Progress,
) -> Seen:
    hashing = drivers.submit(survey.sources, pool)
    labels = tell_apart(survey, STRIPS)
    tiles, left_out, _ = tile_survey(survey, labels, scratch, pool, progress)
    found, rejected, misfit = search_tracks(tiles.local(), pool, progress, options.gauge)
    tiles, found = true_tracks(tiles, found, misfit, survey.resolution, survey.grid, options.gauge)
    release()
    local, measured = Site(tiles.local(), found, pool), [track.moved(tiles.origin) for track in found]
    meetings, site = find_meetings([track.frame for track in found]), Site(tiles, measured, pool)
    trackforms, rails = drivers.submit(find_trackforms, local), drivers.submit(find_rails, local)
    detections = [*find_junctions(found, meetings), *find_lineside(local, drivers, progress)]
    release()
    sources = hashing.result()
    identity = twin_id(sources)
    fitted = pool.priority_map(partial(stored_track, twin=identity), measured, range(len(measured)))
    corridor = drivers.submit(lambda: gather_corridor(site).to_bytes())  # these two beside the naming, on one core
    occupancy = drivers.submit(lambda: gather_occupancy(site).to_bytes()) if epoch.number == 1 else None
    local.locate(detections)
    detections = [detection.moved(tiles.origin) for detection in detections]
    if learner:
        learner.add_learned_classes(detections, site, scratch, progress)
    tracks = list(counted(fitted, len(measured), "Fitting alignments", progress))
    for track, forms, own in zip(tracks, trackforms.result(), rails.result(), strict=True):
        track.trackform, track.rails = forms, own
    observation = Observation.model_construct(id=identity, tracks=tracks, detections=[*map(storable, detections)])
    release()
    packing = drivers.submit(packed_observation, observation, sum(source.size for source in sources))
    assets = with_stated_gauge(named(observation, options.rules, epoch.date, survey.grid), options.gauge)
    settings = _settings(survey, left_out, measured) | ({} if measured else _no_track(survey, tiles, rejected))
    passes = misfit and misfit.stored(labels.told_by, tiles.origin)
    resolved = epoch.model_copy(update={"sources": sources, "settings": settings, "passes": passes})
    files = {OBSERVED: packing.result()} | ({CLASSIFIER: learner.to_bytes()} if learner else {})
    return Seen(resolved, identity, assets, site, corridor, files, occupancy)


def true_tracks(
    tiles: Tiles, found: list[MeasuredTrack], misfit: Misfit | None, step: float, grid: Crs | None, gauge: float | None
) -> tuple[Tiles, list[MeasuredTrack]]:
    """The tiles with their passes adjusted, and the tracks with their gauges on the ground and their full sigmas.

    `step` is that of the scans' coordinates, and `gauge` a stated one.
    """
    if misfit:
        tiles, found = tiles._replace(shifts=misfit.shifts), [misfit.widened(track) for track in found]
    found = [with_true_gauge(track.rounded_to(step), tiles.origin, grid) for track in found]
    return tiles, with_nominal_gauges(found, gauge)


def stored_track(track: MeasuredTrack, index: int, twin: str) -> Track:
    """A measured track as the twin stores it, with its fitted alignment."""

    def stored(values: np.ndarray) -> Sequence:
        return column(values.round(DECIMALS) + 0.0)

    lateral, vertical, gauge, cant = map(stored, track.sigma.T)
    return Track(
        id=asset_id(twin, track_key(index)),
        name=track_key(index).capitalize(),
        confidence=round(track.confidence, 2),
        nominal_gauge=track.nominal_gauge,
        head_width=round(track.head_width, DECIMALS),
        head_width_basis="measured" if track.head_width_measured else "assumed",
        centreline=stored(track.centreline),
        gauge=stored(track.gauge),
        cant=stored(track.cant),
        basis=np.array(get_args(Basis))[track.basis].tolist(),
        uncertainty=TrackUncertainty(lateral=lateral, vertical=vertical, gauge=gauge, cant=cant),
        alignment=fit_alignment(track.centreline, track.cant, track.sigma[:, [0, 1, 3]]),
    )


def _settings(survey: Survey, left_out: int, tracks: list[MeasuredTrack]) -> dict[str, Any]:
    return {
        "points_left_out": left_out,
        "coordinate_step": survey.resolution,
        "true_lengths": True,
        "nominal_gauges": sorted({track.nominal_gauge for track in tracks}),
        "noise_on_rails": round(float(np.median([track.noise for track in tracks])), DECIMALS) if tracks else None,
    }


def _no_track(survey: Survey, tiles: Tiles, rejected: Rejected | None) -> dict[str, Any]:
    """What a survey without a track did show."""
    best = rejected and {
        "position": (rejected.middle + tiles.origin).round(1).tolist(),
        "length": round(rejected.length, 1),
        "gauge": round(rejected.gauge, 3),
        "probability": round(rejected.probability, 3),
        "reasons": rejected.reasons,
    }
    return {"density": round(tiles.density(), 1), "best_candidate": best, "level_axis": survey.level_axis()}
