"""A build, from scan files to a twin folder."""

import datetime
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import numba
import numpy as np

from exporters.graph import resolve_base_iri
from ontology.errors import RailtwinError
from ontology.findings import asset_id, track_key
from ontology.manifest import Epoch, Manifest
from ontology.model import Basis, Track, TrackUncertainty
from ontology.naming import name_assets
from ontology.rules import check_rules
from twin.detect.lineside import find_lineside
from twin.detect.measured import MeasuredTrack
from twin.detect.site import Site
from twin.detect.tracks import Progress, find_tracks
from twin.fit import fit_alignment
from twin.network.junctions import find_junctions
from twin.network.topology import build_topology
from twin.scans.chunk import Chunk
from twin.scans.survey import Survey, open_survey
from twin.scans.tiles import tiled
from twin.store import Twin, new_twin, twin_id, write_twin

DECIMALS = 4  # lengths are stored to a tenth of a millimetre


def build(
    scans: Sequence[str | Path] | str | Path,
    out: str | Path,
    *,
    date: datetime.date | None = None,
    crs: str | None = None,
    base_iri: str | None = None,
    rules: Sequence[str | Path] = (),
    workers: int | None = None,
    progress: Progress | None = None,
) -> Twin:
    """Make a new twin at `out` from LAS or LAZ files, folders or globs.

    `progress` is called with a stage's name, the work done and the work in all. Bad input raises RailtwinError, and
    leaves nothing behind.
    """
    progress = progress or (lambda stage, done, total: None)
    resolve_base_iri(base_iri, "")  # a mistake should not wait for the end
    rule_files = [Path(path) for path in rules]
    check_rules(rule_files)
    survey = open_survey(scans, crs)
    with new_twin(out) as staging, _threads(workers) as pool:
        hashing = pool.submit(survey.sources)
        with tiled(_counted(survey, progress), staging, pool) as tiles:
            measured = find_tracks(tiles, pool, progress)
            site = Site(tiles, measured, pool)
            findings = [*find_junctions(measured), *find_lineside(site, progress)]
        site.locate(findings)
        sources = hashing.result()
        identity = twin_id(sources)
        tracks = []
        for track in pool.map(_track, measured, range(len(measured)), [identity] * len(measured)):
            tracks.append(track)
            progress("Fitting alignments", len(tracks), len(measured))
        day, date_from = (date, "option") if date else survey.date()
        epoch = Epoch(number=1, date=day, date_from=date_from, sources=sources, settings=_settings(survey, measured))
        manifest = Manifest(id=identity, crs=survey.crs, base_iri=resolve_base_iri(base_iri, identity), epochs=[epoch])
        assets = name_assets(identity, tracks, findings, rule_files)
        assets.topology = build_topology(identity, [track.path for track in measured], assets)
        progress("Writing the twin", 0, 1)
        write_twin(staging, manifest, assets, rule_files)
        progress("Writing the twin", 1, 1)
    return Twin(out, manifest, assets)


@contextmanager
def _threads(workers: int | None) -> Iterator[Executor]:
    if workers is not None and workers < 1:
        raise RailtwinError(f"--workers {workers}: must be at least 1; leave it out to use every core")
    pool = ThreadPoolExecutor(workers or numba.config.NUMBA_DEFAULT_NUM_THREADS)  # the cores that this process may use
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _counted(survey: Survey, progress: Progress) -> Iterator[Chunk]:
    done = 0
    progress("Reading points", 0, survey.point_count)
    for chunk in survey.chunks():
        yield chunk
        done += len(chunk.xyz)
        progress("Reading points", done + survey.left_out, survey.point_count)


def _track(track: MeasuredTrack, index: int, twin: str) -> Track:
    def stored(values: np.ndarray) -> list:
        return (values.round(DECIMALS) + 0.0).tolist()

    lateral, vertical, gauge, cant = stored(track.sigma.T)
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


def _settings(survey: Survey, tracks: list[MeasuredTrack]) -> dict[str, Any]:
    return {
        "points_left_out": survey.left_out,
        "coordinate_step": survey.resolution,
        "nominal_gauges": sorted({track.nominal_gauge for track in tracks}),
        "noise_on_rails": round(float(np.median([track.noise for track in tracks])), DECIMALS) if tracks else None,
    }
