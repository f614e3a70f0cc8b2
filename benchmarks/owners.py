"""An owner's network: a night's survey synced into a long line, and a line of 100 km."""

import filecmp
import shutil
from functools import partial
from pathlib import Path

import laspy
import numpy as np
import psutil

import twin
from benchmarks import peers
from benchmarks.bench import Bench, size_of
from benchmarks.meter import peak_resident
from benchmarks.scaling import LONG
from benchmarks.surveys import line
from benchmarks.timing import Job, Lines, python, railtwin, seconds
from benchmarks.twins import building, copy_twin
from benchmarks.web import served
from twin.queries import shipped_queries
from twin.store.layout import CACHE, DERIVED

NIGHT, NETWORK = 200.0, 100_000.0  # m
THIN = {"sensor": "aircraft", "density": 20}
NOISE, OFFSET = 0.002, (0.02, -0.01, 0.01)  # m by which a second survey's points differ, each and all
HALF_A_YEAR = 183 * 86400.0  # s


def night(bench: Bench) -> Lines:
    """200 m synced into 20 km, against its own build; then each shipped query."""
    whole = bench.twin_of(scans := bench.line(LONG))
    built = building(again := _again(bench, scans, LONG), None)
    synced = Job("railtwin sync", railtwin("sync", "twin", again), built, partial(copy_twin, whole))
    in_python = Job("twin.sync", python("sync", "twin", again), built, partial(copy_twin, whole))
    yield from bench.timed(f"{size_of(again)} into {size_of(scans)}", built, in_python, synced)
    folder = synced.folder / "twin"
    asking = [Job(f"railtwin query {name}", railtwin("query", folder, name)) for name in shipped_queries()]
    yield from bench.timed("that twin", *asking, warm=False)
    anew = shutil.copytree(folder, bench.folder() / "twin", ignore=shutil.ignore_patterns(CACHE))
    differing = filecmp.cmpfiles(folder, twin.refresh(anew).path, DERIVED, shallow=False)[1]
    yield f"Derived anew, these files DIFFER: {differing}" if differing else "Derived anew, the files are the same."


def longest(bench: Bench) -> Lines:
    """The memory of a build of 100 km from an aircraft, of a sync of 200 m into it, and of its server."""
    scans = bench.made("network", partial(line, length=NETWORK, **THIN))
    yield from bench.timed(size_of(scans), built := building(scans, None), warm=False)
    synced = Job("railtwin sync", railtwin("sync", "twin", _again(bench, scans, NETWORK)))
    synced.prepare = partial(copy_twin, built.folder / "twin")
    yield from bench.timed(size_of(scans), synced, warm=False)
    with served(synced.folder / "twin") as (get, pid):
        for path in "api/queries/masts", "api/assets?class=Mast", "api/findings", "":
            took, peak = seconds(partial(get, path), 1), peak_resident(psutil.Process(pid)) / 1e6
            yield {"input": "railtwin serve", "job": f"GET /{path}", "s": f"{took:.2f}", "MB": f"{peak:.0f}"}


def _again(bench: Bench, scans: Path, length: float) -> Path:
    """A folder with the tiles of NIGHT metres in the line's middle, as a survey has them half a year later."""
    tiles, out, random = peers.files(scans), bench.folder(), np.random.default_rng(bench.seed)
    for path in tiles[len(tiles) // 2 :][: max(round(len(tiles) * NIGHT / length / bench.scale), 1)]:
        scan = laspy.read(path)
        scan.xyz = scan.xyz + random.normal(OFFSET, NOISE, (len(scan), 3))
        scan.gps_time = scan.gps_time + HALF_A_YEAR
        scan.write(out / path.name)
    return out
