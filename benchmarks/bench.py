"""What every case is given: the settings of the run, its inputs, and a way to time jobs."""

import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

import twin
from benchmarks.surveys import LINE, line
from benchmarks.timing import Job, Lines
from twin.scans.survey import open_survey

SHORT = 150.0  # m, the small input


class Place(NamedTuple):
    """Two surveys, each made when it is first asked for."""

    first: Callable[[], Path]
    later: Callable[[], Path]


@dataclass
class Bench:
    seed: int
    scale: float
    runs: int
    scratch: Path
    keep: Path
    scans: list[Path]
    python: Path
    label: str
    skip: list[int]
    scenes: int
    area: float
    km: float
    _twins: dict[Path, Path] = field(default_factory=dict)

    def made(self, name: str, make: Callable[[Path, int, float], object]) -> Path:
        """The folder of an input. One that is cut short is not kept."""
        folder = self.keep / f"{name}-seed{self.seed}-scale{self.scale:g}"
        if not folder.exists():
            print(f"making {folder.name}", file=sys.stderr)
            draft = folder.with_name(f".{folder.name}")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            make(draft, self.seed, self.scale)
            draft.rename(folder)
        return folder

    def line(self, length: float, **flags: bool) -> Path:
        return self.made("-".join([f"{length:g}m", *flags]), partial(line, length=length, **flags))

    def places(self, **flags: bool) -> Iterator[Place]:
        """The user's scans, or else a small and a large line."""
        if self.scans:
            yield Place(lambda: self.scans[0], lambda: self.scans[-1])
        for length in () if self.scans else (SHORT, LINE):
            yield Place(partial(self.line, length, **flags), partial(self.line, length, later=True, **flags))

    def twin_of(self, scans: Path) -> Path:
        """Built once in a case, and never kept, since the code may have changed."""
        if scans not in self._twins:
            self._twins[scans] = twin.build(scans, self.folder() / "twin").path
        return self._twins[scans]

    def folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))

    def timed(self, given: str, *jobs: Job, warm: bool = True) -> Lines:
        """In rounds, so that all jobs meet the same load. A `warm` round goes first, and is not counted."""
        folders = [self.folder() for _ in jobs]
        for number in range(-warm, self.runs):
            for job, folder in zip(jobs, folders, strict=True):
                cost = job.run(folder)
                if number >= 0:
                    job.costs.append(cost)
        return (job.row(given) for job in jobs)


def points_in(scans: Path) -> int:
    return sum(file.point_count for file in open_survey(scans).files)


def size_of(scans: Path) -> str:
    return f"{points_in(scans) / 1e6:.1f} M points"
