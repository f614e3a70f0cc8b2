"""Whole commands timed side by side, and the rows of a table that tell of them."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
RAILTWIN = Path(sys.executable).with_name("railtwin")

Row = dict[str, str]
Lines = Iterator[Row | str]  # what a case gives: the rows of its table, and remarks to go under it


class JobError(Exception):
    """A command that was to be timed has failed."""


class Cost(NamedTuple):
    clock: float  # s
    cpu: float  # s
    memory: float  # MB at the peak, with child processes
    own: float  # s of the CPU time that are not its helpers'


@dataclass(eq=False)
class Job:
    """Each run starts in an empty `folder`, which `prepare` may fill. What the last run wrote stays there."""

    name: str
    command: Sequence[object]
    against: "Job | None" = None
    prepare: Callable[[Path], object] | None = None
    environment: dict[str, str] = field(default_factory=dict)
    helpers: Sequence[int] = ()  # processes that work for it
    costs: list[Cost] = field(default_factory=list, init=False)
    folder: Path = field(init=False)

    def run(self, folder: Path) -> Cost:
        self.folder = folder
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        if self.prepare:
            self.prepare(folder)
        meter = [sys.executable, "-P", HERE / "meter.py", " ".join(map(str, self.helpers)), *map(str, self.command)]
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | self.environment  # as in an installation
        done = subprocess.run(meter, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise JobError(f"{self.name}: {done.stderr.strip()[-1000:]}")
        return Cost(*map(float, done.stdout.split()))

    @property
    def median(self) -> Cost:
        return Cost(*map(statistics.median, zip(*self.costs, strict=True)))

    def row(self, given: str) -> Row:
        """A ratio is the median of those within each round."""
        clock, cpu, memory, own = self.median
        row = {"input": given, "job": self.name, "s": f"{clock:.2f}", "CPU s": f"{cpu:.2f}", "MB": f"{memory:.0f}"}
        if self.helpers:
            row["own share"] = f"{own / cpu:.1%}"
        if self.against:
            pairs = list(zip(self.costs, self.against.costs, strict=True))
            clock, cpu = (statistics.median(mine[i] / other[i] for mine, other in pairs) for i in (0, 1))
            row |= {"ratio": f"{clock:.2f}", "CPU ratio": f"{cpu:.2f}", "to": self.against.name}
        return row


def railtwin(*arguments: object) -> list[object]:
    return [RAILTWIN, *arguments]


def python(function: str, *arguments: object, **options: object) -> list[object]:
    """A process that makes one call of `twin`."""
    given = [str(each) if isinstance(each, Path) else each for each in arguments]
    named = {name: str(each) if isinstance(each, Path) else each for name, each in options.items()}
    return [sys.executable, "-c", f"import twin; twin.{function}(*{given!r}, **{named!r})"]


def peer(job: str, *arguments: object, interpreter: object = sys.executable) -> list[object]:
    return [interpreter, "-P", HERE / "peers.py", job, *arguments]


def bare_read(*scans: Path) -> Job:
    return Job("laspy.read", peer("read", *scans))


def installed(interpreter: object, *modules: str) -> bool:
    return not subprocess.run([str(interpreter), "-c", f"import {', '.join(modules)}"], capture_output=True).returncode


def seconds(work: Callable[[], object], runs: int, clock: Callable[[], float] = time.perf_counter) -> float:
    """Of a call within this process: the median."""
    times = []
    for _ in range(runs):
        start = clock()
        work()
        times.append(clock() - start)
    return statistics.median(times)
