"""A model at work in a twin: it tells the rules each shape's class, and classes the points that no asset claims."""

import math
import tempfile
import zlib
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ontology.findings import Finding
from twin.labelling.solids import CENTRE, LEAST_MARGIN, MOST_MARGIN, SIGMAS, Solids, bar_pieces, index_pieces, label
from twin.labelling.sources import Reader
from twin.learn.classifying import check, predict, read_for
from twin.learn.clouds import CLASSES, Bench, Cloud, Progress
from twin.learn.model import Model, parse_model, read_model
from twin.learn.track_space import TrackSpace
from twin.neighbours.columns import Column
from twin.neighbours.scans import Scans
from twin.neighbours.store import PER_METRE, TILE, Tile
from twin.scans.frame import Placement
from twin.scans.las import LasFile
from twin.scans.survey import Survey
from twin.store.files import reading

if TYPE_CHECKING:
    from twin.detect.site import Site

FEWEST_POINTS = 3  # on a body, for it to have a learned class


class Learner:
    """Checks at once that the survey has what the model needs."""

    def __init__(self, model: Model | str | Path, survey: Survey) -> None:
        self.model, self._survey = model if isinstance(model, Model) else read_model(model), survey
        with tempfile.TemporaryFile() as unused:
            check(self.model, Scans(survey.files, survey.placements, None, Reader(survey.files, unused, 0)))

    def to_bytes(self) -> bytes:
        """For the epoch's folder."""
        return zlib.compress(self.model.model_dump_json().encode())

    def tell(self, findings: Sequence[Finding], site: "Site", scratch: Path, progress: Progress) -> None:
        """Add `learnedClass` and `learnedShare` to the facts of each finding that has points on its body."""
        if not any(bar.axis for finding in findings for bar in finding.body):
            return
        with ExitStack() as stack:
            bench, survey = Bench(stack, scratch, site.pool, progress), self._survey
            cloud, results = _classified(self.model, survey.files, survey.placements, bench, TrackSpace(site.tracks))
            votes = _votes(findings, cloud, results, site.pool)
        for finding, counts in zip(findings, votes, strict=True):
            if counts.total() >= FEWEST_POINTS:
                code, count = max(sorted(counts.items()), key=lambda pair: pair[1])
                finding.facts |= {"learnedClass": code, "learnedShare": round(count / counts.total(), 2)}


def learned_classes(kept: Path, files: list[LasFile], ways: list[Placement], bench: Bench) -> Column:
    """Each point's class and confidence, by the model that an epoch has kept."""
    with reading(kept):
        model = parse_model(zlib.decompress(kept.read_bytes()), kept)
    return _classified(model, files, ways, bench, None)[1]


def _classified(
    model: Model, files: list[LasFile], ways: list[Placement], bench: Bench, tracks: TrackSpace | None
) -> tuple[Cloud, Column]:
    unused = bench.stack.enter_context(tempfile.TemporaryFile(dir=bench.folder))  # noqa: SIM115
    clouds = read_for(model, bench, Scans(files, ways, None, Reader(files, unused, 0)), tracks=tracks)
    return clouds.first, predict(model, clouds, bench)


def _votes(findings: Sequence[Finding], cloud: Cloud, results: Column, pool: Executor) -> list[Counter[int]]:
    """How many of the points on each finding's body have each class."""
    pieces, reach = bar_pieces(
        [
            (bar, min(max(SIGMAS * finding.uncertainty, LEAST_MARGIN), MOST_MARGIN), -math.inf, number, 0)
            for number, finding in enumerate(findings, 1)
            for bar in finding.body
            if bar.axis
        ]
    )
    bodies = Solids(pieces, *index_pieces(pieces[:, CENTRE : CENTRE + 2], reach))
    no_ground = np.empty(0, np.int64), np.frombuffer(b"", np.float32).reshape(0, 1, 2)

    def count(tile: Tile) -> np.ndarray:
        records = np.vstack(list(cloud.store.records(tile)))
        unused, numbers = np.empty(len(records), np.uint8), np.empty(len(records), np.uint32)
        label(
            records[:, :3], np.full(3, 1 / PER_METRE), np.array([*tile, 0]) * TILE, *no_ground, bodies, unused, numbers
        )
        codes = results.take(records[numbers > 0, 3].astype(np.uint32))["class"]
        return np.column_stack(np.unique((numbers[numbers > 0] - np.int64(1)) * CLASSES + codes, return_counts=True))

    votes: list[Counter[int]] = [Counter() for _ in findings]
    for key, points in np.vstack(list(pool.map(count, cloud.store.runs))).tolist():
        votes[key // CLASSES][key % CLASSES] += points
    return votes
