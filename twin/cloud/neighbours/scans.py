"""A cloud's files: with every point numbered, and written again in the same order with fields added."""

import copy
import datetime
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import laspy
import numpy as np
from numpy.typing import DTypeLike, NDArray

from exporters.features import distinct, stamp
from ontology.errors import RailtwinError
from ontology.manifest import Crs, Epoch, Manifest
from twin.cloud.neighbours.columns import Column
from twin.cloud.neighbours.results import Results
from twin.runtime.jobs import job_of
from twin.runtime.pool import Pool
from twin.runtime.progress import Progress, quiet
from twin.runtime.shared_files import got, reserve, starts_for
from twin.scans.files import Names
from twin.scans.frame import Placement, common_frame
from twin.scans.lattice import lattice, requantise
from twin.scans.laz_writer import Layout, drop_ranges, laz_writer
from twin.scans.reader import PART_POINTS, ScanFile, integers
from twin.scans.sources import SPARE
from twin.scans.survey import open_survey

SHARE = 1 << 16  # points that are made ready for writing at a time, within a core's cache
MOST_POINTS = 2**32 - 1  # that can be numbered: 400 km of mobile scan


class Part(NamedTuple):
    file: int
    number: int  # in its file
    first: int  # its first point's number
    points: int
    spooled_at: int


class Scans:
    """Points are numbered through the files in turn, withheld ones and noise too.

    Those that are `to_write` must be `stored` first, which finds their bounds, since headers may lie.
    """

    def __init__(self, files: list[ScanFile], ways: list[Placement], crs: Crs | None, to_write: bool = False) -> None:
        self.files, self.ways, self.crs, self.to_write = files, ways, crs, to_write
        self.total = sum(file.point_count for file in files)
        parts = [(i, number, count) for i, file in enumerate(files) for number, count in enumerate(file.parts)]
        firsts = accumulate((count for *_, count in parts), initial=0)
        self._sizes = [count * files[i].header.point_format.size for i, _, count in parts]
        *starts, self._words = starts_for(np.multiply(self._sizes, [files[i].costly for i, *_ in parts]))
        self.parts = [
            Part(i, n, first, count, at) for (i, n, count), first, at in zip(parts, firsts, starts, strict=False)
        ]
        self.spool: Path | None = None
        self.bounds: tuple[NDArray[np.float64], NDArray[np.float64]] | None = None

    def make_spool(self, path: Path, pool: Pool) -> None:
        """Scans that will be read again are kept decoded, if the disk has room."""
        if not (self.to_write and self._words):
            return
        if pool.once(path.name, lambda: SPARE * sum(self._sizes) < shutil.disk_usage(path.parent).free):
            reserve(path, self._words)
            self.spool = path

    def column(self, path: Path, dtype: DTypeLike) -> Column:
        return Column(path, dtype, [part.points for part in self.parts])

    def records(self, part: Part) -> Iterator[NDArray[np.uint8]]:
        """Every field of every point, a run at a time."""
        file = self.files[part.file]
        if not (self.spool and file.costly):
            yield from file.records(part.number, True)
            return
        row = np.dtype((np.uint8, (file.header.point_format.size,)))
        for first in range(0, part.points, PART_POINTS):
            yield got(self.spool, part.spooled_at, row, first, min(PART_POINTS, part.points - first))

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
        assert self.bounds
        layout = Layout(self.files, _maker(command, self.crs, self.files[0].header.creation_date), 0)
        output = copy.copy(layout)
        output.header = header = _header(layout, command, added)
        header.scales, header.offsets = lattice(self.ways, *self.bounds)
        form, done = header.point_format, 0
        kept = form.size - sum(field.type.itemsize for field in added)

        def share(file: int, run: NDArray[np.uint8], into: NDArray, rows: NDArray, first: int) -> None:
            run, points = run[first : first + SHARE], laspy.PackedPointRecord(into[first : first + SHARE], form)
            old = layout.convert(self.files[file], run).array.view(np.uint8).reshape(len(run), -1)
            points.array.view(np.uint8).reshape(len(run), -1)[:, :kept] = old[:, :kept]
            if len(lost := requantise(integers(points.array), self.ways[file], header.scales, header.offsets)):
                points["withheld"][lost] = 1
            fill(points, rows[first : first + SHARE])

        with laz_writer(path, output) as out:
            for file, run in ((part.file, run) for part in self.parts for run in self.records(part)):
                numbers = slice(done, done := done + len(run))
                whole, rows = laspy.PackedPointRecord.zeros(len(run), form), results.take(numbers)
                list(pool.here.map(partial(share, file, run, whole.array, rows), range(0, len(run), SHARE)))
                out.write_points(whole)
                progress("Writing points", done, self.total)


def opened(clouds: Sequence[Names], crs: str | None = None, written: int = -1) -> list[Scans]:
    """Clouds in one metric system. Cloud number `written` is the one to write."""
    groups, found = [open_survey(names, crs).files for names in clouds], []
    common, ways = common_frame([file for files in groups for file in files], crs)
    for number, files in enumerate(groups):
        found.append(Scans(files, ways[: len(files)], common, number == written))
        ways = ways[len(files) :]
        if found[-1].total > MOST_POINTS:
            raise RailtwinError(f"{files[0].path}: in a cloud of over {MOST_POINTS:,} points; take it in parts")
    return found


def job_for(clouds: Sequence[Scans | None], others: Iterable[str | Path | None], *settings: object) -> str:
    """Of the clouds, and of those `others` that are files."""
    files = [file for scans in clouds if scans for file in scans.files]
    paths = [*(file.path for file in files), *(Path(name) for name in others if name and Path(name).is_file())]
    return job_of(paths, [scans and len(scans.files) for scans in clouds], settings)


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
