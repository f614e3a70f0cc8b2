"""A build at its edges: the start, awkward inputs, a long line and a cluster."""

import json
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from benchmarks.bench import Bench, points_in, size_of
from benchmarks.surveys import AWKWARD, LINE, one_file
from benchmarks.timing import HERE, Job, Lines, Row, bare_read, railtwin
from benchmarks.twins import building
from tests.support.clusters import cluster as started_cluster

SAMPLE = HERE.parent / "samples" / "survey"
LONG = 20_000.0  # m
ON_TRACK = 0.1  # m from a true centreline within which a found one is that track
GOAL_LENGTH, GOAL_CORES = 100_000.0, 32  # m, of the estimate


def start(bench: Bench) -> Lines:
    """The help, the sample's build, and the very first one, which compiles."""
    bare, read = Job("python", [sys.executable, "-c", ""]), bare_read(SAMPLE)
    yield from bench.timed("", bare, Job("railtwin --help", railtwin("--help"), bare))
    yield from bench.timed("the sample", read, building(SAMPLE, read))
    first = building(SAMPLE, None, "the very first build")
    first.environment = {"NUMBA_CACHE_DIR": "empty"}
    first.costs.append(first.run(bench.folder()))
    yield first.row("the sample")


def awkward(bench: Bench) -> Lines:
    """One huge file, shuffled points, flight strips, 10,000 points/m², a yard and a wide aerial tile."""
    for name, make in AWKWARD.items():
        scans = bench.made(name, make)
        built = building(scans, read := bare_read(scans))
        read_row, built_row = bench.timed(f"{name}, {size_of(scans)}", read, built)
        yield from (read_row, built_row | accuracy(scans, built.folder / "twin"))


def long(bench: Bench) -> Lines:
    """20 km against 2 km, as tiles and as one file: time for a point, memory and accuracy."""
    inputs = {
        "tiles": [bench.line(LINE), bench.line(LONG)],
        "one file": [bench.made("one-file", one_file), bench.made("one-long-file", partial(one_file, length=LONG))],
    }
    for name, pair in inputs.items():
        jobs = [building(scans, None) for scans in pair]
        jobs[0].run(bench.folder())
        rows = list(bench.timed(name, *jobs, warm=False))
        paces = [job.median.clock / points_in(scans) for job, scans in zip(jobs, pair, strict=True)]
        for row, job, scans, pace in zip(rows, jobs, pair, paces, strict=True):
            row |= {"input": f"{name}, {size_of(scans)}", "ns a point": f"{pace * 1e9:.0f}"}
            yield row | {"ratio": f"{pace / paces[0]:.2f}"} | accuracy(scans, job.folder / "twin")


def accuracy(scans: Path, built: Path) -> Row:
    """How many tracks there are, how much of the true track in sight they follow, and the RMS of their error there."""
    truth, found = (json.loads(path.read_bytes())["tracks"] for path in (scans / "truth.json", built / "assets.json"))
    seen = np.vstack([np.array(track["centreline"])[track["seen"]] for track in truth])
    error = np.full(len(seen), np.inf)
    for line in (np.array(track["centreline"]) for track in found):
        nearest = KDTree((line[1:] + line[:-1]) / 2).query(seen)[1]
        chord, off = line[nearest + 1] - line[nearest], seen - line[nearest]
        share = ((off * chord).sum(1) / (chord**2).sum(1)).clip(0, 1)
        error = np.fmin(error, np.linalg.norm(off - share[:, None] * chord, axis=1))
    near = error[error < ON_TRACK]
    rms = f"{np.sqrt(np.mean(near**2)) * 1000:.2f}" if len(near) else ""
    return {"tracks": f"{len(found)} for {len(truth)}", "found": f"{len(near) / len(seen):.1%}", "error mm": rms}


def cluster(bench: Bench) -> Lines:
    """A real Dask scheduler on loopback, with one worker of one thread and then two, on 2 km and on 20."""
    if not find_spec("distributed"):
        yield "Skipped, as it needs Dask: uv sync --extra cluster"
        return
    lines, clocks = [bench.line(LINE), bench.line(LONG)], []
    yield from bench.timed(size_of(lines[0]), alone := building(lines[0], None, "one process"))
    with started_cluster(bench.folder(), workers=1) as dask:
        for name in ("one worker", "two workers"):
            if clocks:
                dask.add_workers(1)
            for scans in lines:
                job = building(scans, None, name)
                job.command = [*job.command, "--scheduler", dask.address]
                job.helpers = [process.pid for process in dask.processes]
                (row,) = bench.timed(size_of(scans), job, warm=scans is lines[0])
                if scans is lines[0]:
                    assets = {(each.folder / "twin/assets.json").read_bytes() for each in (job, alone)}
                    row["assets.json"] = "the same" if len(assets) == 1 else "DIFFERS"
                clocks.append(job.median.clock)
                yield row
    yield from _amdahl(lines, *np.reshape(clocks, (2, 2)))


def _amdahl(lines: list[Path], one: np.ndarray, two: np.ndarray) -> Lines:
    """From the seconds that the short line and the long one took, with one worker and with two."""
    for scans, slow, quick in zip(lines, one, two, strict=True):
        yield f"{size_of(scans)}: two give {slow / quick:.2f} times the speed; {_serial(slow, quick):.0%} is serial."
    short, long = (json.loads((scans / "truth.json").read_bytes())["length"] for scans in lines)
    if one[1] < 2 * one[0]:
        yield "At this scale the start-up hides the work, so there is no estimate for a long line."
        return
    share = _serial(one[1] - one[0], two[1] - two[0])
    yield f"Of the time that each further kilometre adds, {share:.0%} is serial."
    work = (one[1] - one[0]) * (GOAL_LENGTH - short) / (long - short)
    estimate = two[0] + work * (share + (1 - share) / GOAL_CORES)
    yield f"An estimate from that for {GOAL_LENGTH / 1000:.0f} km on {GOAL_CORES} cores: {estimate:.0f} s."


def _serial(one: float, two: float) -> float:
    return float(np.clip(2 * two / one - 1, 0, 1))
