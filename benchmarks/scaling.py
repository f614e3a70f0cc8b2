"""A build at its edges: the start, awkward inputs, a long line and a cluster."""

import filecmp
import json
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from benchmarks.bench import Bench, size_of
from benchmarks.surveys import AWKWARD, LINE, one_file
from benchmarks.timing import HERE, Job, Lines, Row, bare_read, railtwin
from benchmarks.twins import building
from tests.support.clusters import cluster as started_cluster
from twin.store.layout import DERIVED

SAMPLE = HERE.parent / "samples" / "survey"
LONG = 20_000.0  # m
ON_TRACK = 0.1  # m from a true centreline within which a found one is that track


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
    """20 km as tiles and as one file, against the bare read: time, memory and accuracy."""
    inputs = {"tiles": bench.line(LONG), "one file": bench.made("one-long-file", partial(one_file, length=LONG))}
    bench.twin_of(SAMPLE)  # which compiles
    for name, scans in inputs.items():
        built = building(scans, read := bare_read(scans))
        read_row, built_row = bench.timed(f"{name}, {size_of(scans)}", read, built, warm=False)
        yield from (read_row, built_row | accuracy(scans, built.folder / "twin"))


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
    """A real Dask scheduler on loopback with two workers of one thread, on 2 km and on 20, against one process."""
    if not find_spec("distributed"):
        yield "Skipped, as it needs Dask: uv sync --extra cluster"
        return
    with started_cluster(bench.folder(), workers=2) as dask:
        for length in LINE, LONG:
            shared = building(scans := bench.line(length), alone := building(scans, None, "one process"), "two workers")
            shared.command = [*shared.command, "--scheduler", dask.address]
            shared.helpers = [process.pid for process in dask.processes]
            alone_row, row = bench.timed(size_of(scans), alone, shared, warm=length == LINE)
            differing = filecmp.cmpfiles(alone.folder / "twin", shared.folder / "twin", DERIVED, shallow=False)[1]
            yield from (alone_row, row | {"files": f"{differing} DIFFER" if differing else "the same"})
