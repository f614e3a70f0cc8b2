"""A cloud's files: read with every point numbered, and written again in the same order with fields added."""

import copy
import datetime
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import laspy
import numpy as np
from numpy.typing import NDArray

from exporters.features import distinct, stamp
from ontology.errors import RailtwinError
from ontology.manifest import Crs, Epoch, Manifest
from twin.labelling import laz_writer
from twin.labelling.lattice import lattice, metres, requantise
from twin.labelling.layout import Layout, drop_ranges
from twin.labelling.sources import Reader
from twin.neighbours.results import Results
from twin.neighbours.store import Numbered
from twin.progress import Progress, quiet
from twin.scans.chunk import Chunk
from twin.scans.frame import Placement, common_frame
from twin.scans.reader import ScanFile, integers
from twin.scans.survey import open_survey
from twin.work import Pool

Names = Sequence[str | Path] | str | Path

SHARE = 1 << 16  # points that are made ready for writing at a time, within a core's cache
MOST_POINTS = 2**32 - 1  # that can be numbered: 400 km of mobile scan


class Scans:
    """Points are numbered through the files in turn, withheld ones and noise too."""

    def __init__(self, files: list[ScanFile], ways: list[Placement], crs: Crs | None, reader: Reader) -> None:
        self.files, self.ways, self.crs, self._reader = files, ways, crs, reader
        self.total = sum(file.point_count for file in files)
        self._corners: list[NDArray[np.float64]] = []

    def numbered(self, *, to_write: bool = False, with_noise: bool = False) -> Iterator[Numbered]:
        """For `stored`. Scans that will be written must be read `to_write` first, since headers' bounds may lie."""
        for file, way in zip(self.files, self.ways, strict=True):
            for run in self._reader.first(file):
                xyz = integers(run)
                chunk = Chunk(xyz, way.scale, way.offset)
                if way.projection:
                    chunk = Chunk(metres(xyz, way), np.ones(3), np.zeros(3))
                if to_write:
                    placed = chunk.xyz[np.isfinite(chunk.xyz).all(axis=1)] if way.projection else chunk.xyz
                    ends = np.array([(axis.min(), axis.max()) for axis in placed.T]).T if len(placed) else placed
                    self._corners += list(ends * chunk.scale + chunk.offset)
                withheld = 0x04 if file.header.point_format.id >= 6 else 0x80  # its bit among the flags
                yield Numbered(chunk, run[:, 15] & withheld != 0 if with_noise else file.unwanted(run))

    def records(self) -> Iterator[tuple[ScanFile, NDArray[np.uint8], slice]]:
        """Every field of every point, a run at a time, with the run's file and its points' numbers."""
        done = 0
        for file in self.files:
            for run in self._reader.again(file):
                yield file, run, slice(done, done := done + len(run))

    def write(
        self,
        path: Path,
        command: str,
        added: list[laspy.ExtraBytesParams],
        results: Results,
        fill: Callable[[laspy.PackedPointRecord, NDArray], None],
        pool: Pool,
        progress: Progress = quiet,
    ) -> None:
        """One LAZ 1.4 file. `fill` sets fields of points from their results. Old namesakes of `added` get a suffix."""
        layout = Layout(self.files, _maker(command, self.crs, self.files[0].header.creation_date), 0)
        output = copy.copy(layout)
        output.header = header = _header(layout, command, added)
        header.scales, header.offsets = lattice(self.ways, np.min(self._corners, 0), np.max(self._corners, 0))
        ways, form = dict(zip(self.files, self.ways, strict=True)), header.point_format
        kept = form.size - sum(field.type.itemsize for field in added)

        def share(file: ScanFile, run: NDArray[np.uint8], into: NDArray, rows: NDArray, first: int) -> None:
            run, points = run[first : first + SHARE], laspy.PackedPointRecord(into[first : first + SHARE], form)
            old = layout.convert(file, run).array.view(np.uint8).reshape(len(run), -1)
            points.array.view(np.uint8).reshape(len(run), -1)[:, :kept] = old[:, :kept]
            if len(lost := requantise(integers(points.array), ways[file], header.scales, header.offsets)):
                points["withheld"][lost] = 1
            fill(points, rows[first : first + SHARE])

        with laz_writer(path, output) as out:
            for file, run, numbers in self.records():
                whole, rows = laspy.PackedPointRecord.zeros(len(run), form), results.take(numbers)
                list(pool.here.map(partial(share, file, run, whole.array, rows), range(0, len(run), SHARE)))
                out.write_points(whole)
                progress("Writing points", numbers.stop, self.total)


@contextmanager
def opened(clouds: Sequence[Names], folder: Path, crs: str | None = None, keep: int = -1) -> Iterator[list[Scans]]:
    """Clouds in one metric system. Cloud number `keep` will be read twice, so it is kept decoded in `folder`."""
    groups = [open_survey(names, crs).files for names in clouds]
    common, ways = common_frame([file for files in groups for file in files], crs)
    with tempfile.TemporaryFile(dir=folder) as spool:
        found = []
        for number, files in enumerate(groups):
            reader = Reader(files, spool, shutil.disk_usage(folder).free if number == keep else 0)
            found.append(Scans(files, ways[: len(files)], common, reader))
            ways = ways[len(files) :]
            if found[-1].total > MOST_POINTS:
                raise RailtwinError(f"{files[0].path}: in a cloud of over {MOST_POINTS:,} points; take it in parts")
        yield found


def mark(command: str) -> bytes:
    """What the files that a command writes hold, and others do not."""
    return stamp(_maker(command)).encode()


def _maker(command: str, crs: Crs | None = None, day: datetime.date | None = None) -> Manifest:
    """What a layout needs to know of a twin, for a file that belongs to none."""
    name, epoch = (
        uuid.uuid5(uuid.NAMESPACE_OID, f"railtwin {command}"),
        Epoch(number=1, date=day, date_from=None, sources=[]),
    )
    return Manifest(id=str(name), crs=crs, base_iri="", epochs=[epoch])


def _header(layout: Layout, command: str, added: list[laspy.ExtraBytesParams]) -> laspy.LasHeader:
    """The layout's, with our fields in place of an export's."""
    header = copy.deepcopy(layout.header)
    header.vlrs[:] = [record for record in header.vlrs if record.user_id == "LASF_Projection"]
    header.vlrs.append(laspy.VLR("railtwin", 1, f"Written by {command}", mark(command)))
    header.point_format = laspy.PointFormat(header.point_format.id)
    old = copy.deepcopy(layout.extras)
    for field, name in zip(old, distinct((each.name for each in old), (each.name for each in added)), strict=True):
        field.name = name
    header.add_extra_dims([*old, *added])
    drop_ranges(header)
    return header
