"""The clouds that features are measured on: their points in tiles, and their fields in the files' order."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import laspy
import numpy as np
from numpy.typing import DTypeLike, NDArray

from ontology.errors import RailtwinError
from twin.learn.recipe import ECHO
from twin.learn.track_space import TrackSpace
from twin.neighbours.columns import Column, column
from twin.neighbours.scans import Names, Scans, opened
from twin.neighbours.store import PER_METRE, TILE, Block, Store, blocks, stored
from twin.progress import Progress
from twin.scans.chunk import Chunk
from twin.scans.reader import ScanFile
from twin.work import Pool

CLASSES = 256  # that a LAS file can hold
LARGEST_VALUE = 1e15  # of a field; its square still fits 32 bits, and anything beyond is a mark for no data


@dataclass
class Cloud:
    scans: Scans
    store: Store
    fields: dict[str, Column] = field(default_factory=dict)
    varying: set[str] = field(default_factory=set)  # the fields that hold more than one value
    labels: Column | None = None
    counts: NDArray[np.int64] = field(default_factory=lambda: np.zeros(CLASSES, np.int64))  # of each label

    @property
    def name(self) -> Path:
        return self.scans.files[0].path

    def chunks(self) -> Iterator[Chunk]:
        for tile in sorted(self.store.runs):
            for records in self.store.records(tile):
                yield Chunk(records[:, :3], np.full(3, 1 / PER_METRE), np.array([*tile, 0]) * TILE)


@dataclass
class Clouds:
    first: Cloud
    second: Cloud | None = None
    context: Cloud | None = None
    tracks: TrackSpace = field(default_factory=lambda: TrackSpace([]))

    def blocks(self) -> list[Block]:
        return blocks(self.first.store, *(each.store for each in (self.second, self.context) if each))


@dataclass
class Bench:
    """Where the work is done. What is opened stays open until `stack` closes."""

    stack: ExitStack
    folder: Path
    pool: Pool
    progress: Progress

    def column(self, length: int, dtype: DTypeLike) -> Column:
        return self.stack.enter_context(column(length, dtype, self.folder))

    def open(
        self, first: Names, second: Names | None, context: Names | None, crs: str | None
    ) -> tuple[Scans, Scans | None, Scans | None]:
        given = [first, *filter(None, (second, context))]
        scans, *others = self.stack.enter_context(opened(given, self.folder, crs, keep=0))
        return scans, others[0] if second else None, others[-1] if context else None

    def beside(
        self, first: Cloud, second: Scans | None, fields: Sequence[str], context: Scans | None, context_field: str
    ) -> Clouds:
        if context:
            require(context, [context_field], "name the field of its classes as `context_field` when training")
        clouds = Clouds(first)
        clouds.second = self.read(second, fields) if second else None
        clouds.context = self.read(context, (), context_field) if context else None
        for other in filter(None, (clouds.second, clouds.context)):
            if first.store.runs.keys().isdisjoint(other.store.runs):
                raise RailtwinError(f"{other.name}: does not overlap {first.name}; give a cloud of the same place")
        return clouds

    def read(self, scans: Scans, fields: Sequence[str] = (), label: str | None = None) -> Cloud:
        """Withheld points are left out. Those classed as noise are not, since classes are what is to be found."""
        self.progress("Reading points", 0, scans.total)
        runs = scans.numbered(to_write=True, with_noise=True)
        cloud = Cloud(scans, self.stack.enter_context(stored(runs, self.folder, self.pool)))
        if not cloud.store.count:
            raise RailtwinError(f"{cloud.name}: every point is withheld or astray; export it again")
        cloud.fields = {name: self.column(scans.total, "f4") for name in fields}
        cloud.labels = self.column(scans.total, "u1") if label else None
        firsts: dict[str, float] = {}
        for file, run, numbers in scans.records() if fields or label else ():
            form = file.header.point_format
            points = laspy.PackedPointRecord(run.reshape(-1).view(form.dtype()), form)
            for name, kept in cloud.fields.items():
                values = _values(points, name)
                kept.put(numbers, values := np.where(abs(values) < LARGEST_VALUE, values, 0))
                if (values != firsts.setdefault(name, values[0])).any():
                    cloud.varying.add(name)
            if label and cloud.labels:
                cloud.labels.put(numbers, labels := _labels(file, _values(points, label), label))
                cloud.counts += np.bincount(labels[np.asarray(points["withheld"]) == 0], minlength=CLASSES)
            self.progress("Reading points", numbers.stop, scans.total)
        return cloud

    def tracks(self, cloud: Cloud) -> TrackSpace:
        from twin.detect.tracks import find_tracks
        from twin.scans.tiles import tiled

        with tiled(cloud.chunks(), self.folder, self.pool) as tiles:
            return TrackSpace(find_tracks(tiles, self.pool, self.progress))


def offered(file: ScanFile) -> list[str]:
    """The fields that hold one number for each point."""
    return [each.name for each in file.header.point_format.dimensions if each.num_elements == 1] + [ECHO]


def require(scans: Scans, fields: Sequence[str], why: str) -> None:
    for file in scans.files:
        if lacking := [name for name in fields if name not in offered(file)]:
            extra = ", ".join(file.header.point_format.extra_dimension_names) or "none"
            raise RailtwinError(f"{file.path}: has no field {', '.join(lacking)} (its extra fields: {extra}); {why}")


def _values(points: laspy.PackedPointRecord, name: str) -> NDArray[np.float64]:
    if name == ECHO:
        return _values(points, "return_number").clip(1) / _values(points, "number_of_returns").clip(1)
    values, about = np.asarray(points[name], np.float64), points.point_format.dimension_by_name(name)
    return values * (1 if about.scales is None else about.scales) + (0 if about.offsets is None else about.offsets)


def _labels(file: ScanFile, values: NDArray[np.float64], label: str) -> NDArray[np.uint8]:
    if (unfit := ~((values >= 0) & (values < CLASSES) & (values == values.round()))).any():
        raise RailtwinError(
            f"{file.path}: {label} holds {values[unfit][0]:g}, and a class is a whole number from 0 to {CLASSES - 1}; "
            "number the classes anew, or name another field"
        )
    return values.astype(np.uint8)
