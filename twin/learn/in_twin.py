"""A model in a twin: it gives each detection a learned class for the rules, and classifies the exported points."""

import math
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ontology.detections import Detection
from twin.cloud.neighbours.results import Results, SavedBlock
from twin.cloud.neighbours.scans import Scans
from twin.cloud.neighbours.store import PER_METRE, TILE, Store, Tile
from twin.cloud.solids import LEAST_MARGIN, MOST_MARGIN, SIGMAS, Solids, label, solids_of
from twin.learn.classifying import check, predict, read_for
from twin.learn.clouds import CLASSES, FeatureCloud, Workspace
from twin.learn.model import Model, parse_model, read_model
from twin.learn.track_space import TrackSpace
from twin.runtime.files import reading
from twin.runtime.pool import Pool
from twin.runtime.progress import Progress
from twin.scans.placement import Placement
from twin.scans.reader import ScanFile
from twin.scans.survey import Survey

if TYPE_CHECKING:
    from twin.detect.site import Site

FEWEST_POINTS = 3  # on a body, for it to have a learned class


class Learner:
    """A model applied to one survey. It refuses at once a survey that lacks what the model needs."""

    def __init__(self, model: Model | str | Path, survey: Survey) -> None:
        self.model, self._survey = model if isinstance(model, Model) else read_model(model), survey
        check(self.model, Scans(survey.files, survey.placements, None))

    def to_bytes(self) -> bytes:
        """The model as compressed JSON, which the epoch keeps."""
        return zlib.compress(self.model.model_dump_json().encode())

    def add_learned_classes(
        self, detections: Sequence[Detection], site: "Site", scratch: Path, progress: Progress
    ) -> None:
        """Add `learnedClass` and `learnedShare` to the facts of each detection that has points on its body."""
        if not any(bar.axis for detection in detections for bar in detection.body):
            return
        space, survey = Workspace(scratch, site.pool, progress), self._survey
        scans = Scans(survey.files, survey.placements, None)
        clouds = read_for(self.model, space, (scans, None, None), TrackSpace(site.tracks))
        votes = _votes(detections, clouds.first, predict(self.model, clouds, space)[0], site.pool)
        for detection, counts in zip(detections, votes, strict=True):
            if counts.total() >= FEWEST_POINTS:
                code, count = max(sorted(counts.items()), key=lambda pair: pair[1])
                detection.facts |= {"learnedClass": code, "learnedShare": round(count / counts.total(), 2)}


def learned_classes(kept: Path, files: list[ScanFile], placements: list[Placement], space: Workspace) -> Results:
    """Each point's class and confidence, by the model that an epoch has kept."""
    with reading(kept):
        model = parse_model(zlib.decompress(kept.read_bytes()), kept)
    return predict(model, read_for(model, space, (Scans(files, placements, None), None, None)), space)[0]


def _votes(detections: Sequence[Detection], cloud: FeatureCloud, results: Results, pool: Pool) -> list[Counter[int]]:
    """How many of the points on each detection's body have each class."""
    margins = [min(max(SIGMAS * each.uncertainty, LEAST_MARGIN), MOST_MARGIN) for each in detections]
    bars = [(bar, margins[i], -math.inf, i + 1, 0) for i, one in enumerate(detections) for bar in one.body if bar.axis]
    bodies = solids_of(bars)
    votes: list[Counter[int]] = [Counter() for _ in detections]
    for counted in pool.map(partial(_count, cloud.store, bodies), results.by_tile().items()):
        for key, points in counted.tolist():
            votes[key // CLASSES][key % CLASSES] += points
    return votes


def _count(store: Store, bodies: Solids, item: tuple[Tile, list[SavedBlock]]) -> np.ndarray:
    """(n, 2): a key of body * CLASSES + class, and how many of the tile's points have it."""
    (tile, saved), no_ground = item, (np.empty(0, np.int64), np.frombuffer(b"", np.float32).reshape(0, 1, 2))
    records = np.vstack(list(store.records(tile)))
    unused, body = np.empty(len(records), np.uint8), np.empty(len(records), np.uint32)
    label(records[:, :3], np.full(3, 1 / PER_METRE), np.array([*tile, 0]) * TILE, *no_ground, bodies, unused, body)
    wanted, keys = records[body > 0, 3].astype(np.uint32), (body[body > 0] - np.int64(1)) * CLASSES
    for numbers, rows in (each.read() for each in saved if each.points):
        places = numbers.searchsorted(wanted).clip(max=len(numbers) - 1)
        keys += np.where(numbers[places] == wanted, rows["class"][places], 0)
    return np.column_stack(np.unique(keys, return_counts=True))
