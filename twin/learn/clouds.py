"""The clouds that features are measured on: their points in tiles, and their fields in the files' order."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import laspy
import numpy as np
from numpy.typing import NDArray

from ontology.errors import RailtwinError
from twin.cloud.neighbours.columns import Column
from twin.cloud.neighbours.reading import columns_of, stored
from twin.cloud.neighbours.scans import Scans, opened
from twin.cloud.neighbours.store import Block, Store, blocks
from twin.learn.recipe import ECHO
from twin.learn.track_space import TrackSpace
from twin.runtime.pool import Pool
from twin.runtime.progress import Progress
from twin.scans.files import Names
from twin.scans.reader import ScanFile

CLASSES = 256  # that a LAS file can hold
LARGEST_VALUE = 1e15  # of a field; its square still fits 32 bits, and anything beyond is a mark for no data

Inputs = tuple[Scans, Scans | None, Scans | None]  # the first, the second and the context cloud


@dataclass
class FeatureCloud:
    """A stored cloud, with the fields and the labels that were read from it."""

    scans: Scans
    store: Store
    fields: dict[str, Column] = field(default_factory=dict)
    varying: set[str] = field(default_factory=set)  # the fields that hold more than one value
    labels: Column | None = None
    counts: NDArray[np.int64] = field(default_factory=lambda: np.zeros(CLASSES, np.int64))  # of each label

    @property
    def name(self) -> Path:
        return self.scans.files[0].path


@dataclass
class FeatureClouds:
    """The cloud to classify, and the other clouds and the tracks that its features refer to."""

    first: FeatureCloud
    second: FeatureCloud | None = None
    context: FeatureCloud | None = None
    tracks: TrackSpace = field(default_factory=lambda: TrackSpace([]))

    def blocks(self) -> list[Block]:
        return blocks(self.first.store, *(each.store for each in (self.second, self.context) if each))


@dataclass
class Workspace:
    """The scratch folder, workers and progress report of one command."""

    folder: Path
    pool: Pool
    progress: Progress

    def beside(
        self, first: FeatureCloud, second: Scans | None, fields: Sequence[str], context: Scans | None, label: str
    ) -> FeatureClouds:
        """`first` with the `fields` of a second cloud and the classes in a context cloud's `label`, where given."""
        if context:
            require(context, [label], "name the field of its classes as `context_field` when training")
        clouds = FeatureClouds(first)
        clouds.second = self.read(second, fields, role="second") if second else None
        clouds.context = self.read(context, (), label, "context") if context else None
        for other in filter(None, (clouds.second, clouds.context)):
            if first.store.runs.keys().isdisjoint(other.store.runs):
                raise RailtwinError(f"{other.name}: does not overlap {first.name}; give a cloud of the same place")
        return clouds

    def read(
        self, scans: Scans, fields: Sequence[str] = (), label: str | None = None, role: str = "first"
    ) -> FeatureCloud:
        """Store a cloud with its fields and labels. Withheld points are left out; noise is a class like any other."""
        stem, fields = self.folder / role, list(dict.fromkeys(fields))
        cloud = FeatureCloud(scans, stored(scans, stem, self.pool, self.progress, with_noise=True))
        if not cloud.store.count:
            raise RailtwinError(f"{cloud.name}: every point is withheld or astray; export it again")
        if fields or label:
            dtypes, extract = ["f4"] * len(fields) + ["u1"] * bool(label), partial(_extract, fields, label)
            columns, notes = columns_of(scans, stem, dtypes, extract, self.pool, self.progress)
            ranges, counts = (np.array(each) for each in zip(*notes, strict=True))
            cloud.fields, cloud.labels = dict(zip(fields, columns, strict=False)), columns[-1] if label else None
            cloud.varying = {name for i, name in enumerate(fields) if np.ptp(ranges[:, i])}
            cloud.counts = counts.sum(axis=0)
        return cloud

    def tracks(self, cloud: FeatureCloud) -> TrackSpace:
        from twin.learn.tracks import tracks_in  # brings the detectors, which only track features need

        detect = partial(tracks_in, cloud.store, self.folder, self.pool, self.progress)
        return self.pool.checkpointed("track-space", detect)


def open_clouds(first: Names, second: Names | None, context: Names | None, crs: str | None) -> Inputs:
    """Open the clouds that are given, in one CRS."""
    scans, *others = opened([first, *filter(None, (second, context))], crs, written=0)
    return scans, others[0] if second else None, others[-1] if context else None


def offered(file: ScanFile) -> list[str]:
    """The fields that hold one number for each point."""
    return [each.name for each in file.header.point_format.dimensions if each.num_elements == 1] + [ECHO]


def require(scans: Scans, fields: Sequence[str], hint: str) -> None:
    """Refuse scans that lack any of the fields."""
    for file in scans.files:
        if lacking := [name for name in fields if name not in offered(file)]:
            extra = ", ".join(file.header.point_format.extra_dimension_names) or "none"
            raise RailtwinError(f"{file.path}: has no field {', '.join(lacking)} (its extra fields: {extra}); {hint}")


def _extract(
    fields: list[str], label: str | None, file: ScanFile, run: NDArray[np.uint8]
) -> tuple[list[NDArray], tuple[list[tuple[float, float]], NDArray[np.int64]]]:
    """The fields and then the labels, with each field's range and each label's count."""
    form = file.header.point_format
    points = laspy.PackedPointRecord(run.reshape(-1).view(form.dtype()), form)
    columns, ranges, counts = list[NDArray](), [], np.zeros(CLASSES, np.int64)
    for name in fields:
        values = _values(points, name)
        values = np.where(abs(values) < LARGEST_VALUE, values, 0)
        columns.append(values.astype(np.float32))
        ranges.append((values.min(), values.max()))
    if label:
        columns.append(_labels(file, _values(points, label), label))
        counts += np.bincount(columns[-1][np.asarray(points["withheld"]) == 0], minlength=CLASSES)
    return columns, (ranges, counts)


def _values(points: laspy.PackedPointRecord, name: str) -> NDArray[np.float64]:
    if name == ECHO:
        return _values(points, "return_number").clip(1) / _values(points, "number_of_returns").clip(1)
    values, about = np.asarray(points[name], np.float64), points.point_format.dimension_by_name(name)
    return values * (1 if about.scales is None else about.scales) + (0 if about.offsets is None else about.offsets)


def _labels(file: ScanFile, values: NDArray[np.float64], label: str) -> NDArray[np.uint8]:
    if (invalid := ~((values >= 0) & (values < CLASSES) & (values == values.round()))).any():
        cause = f"{label} holds {values[invalid][0]:g}, and a class is a whole number from 0 to {CLASSES - 1}"
        raise RailtwinError(f"{file.path}: {cause}; number the classes anew, or name another field")
    return values.astype(np.uint8)
