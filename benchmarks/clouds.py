"""The commands that work on point clouds, against py4dgeo, Open3D, and pgeof with a scikit-learn forest."""

import sys

import laspy
import numpy as np

from benchmarks import peers
from benchmarks.bench import SHORT, Bench, size_of
from benchmarks.timing import Job, Lines, bare_read, installed, peer, python, railtwin

M3C2 = {"normal_radius": 0.3, "radius": 0.15, "depth": 1.0}  # m
CORE_EVERY = 20  # points of A to a core point
AGREEMENT = 0.001  # m
NO_PGEOF = "Skipped the baseline, which needs pgeof: uv run --group bench python -m benchmarks"


def compare(bench: Bench) -> Lines:
    """M3C2 against py4dgeo and C2C against Open3D, with their agreement. Then DoD and C2M against the bare read."""
    there = {name: installed(bench.python, "laspy", name) for name in ("py4dgeo", "open3d")}
    for name in (name for name in there if not there[name]):
        yield f"Skipped {name}: give --python an interpreter after `pip install laspy[lazrs] py4dgeo open3d-cpu`"
    for place in bench.places():
        a, b, core = place.first(), place.later(), bench.folder() / "core.laz"
        peers.joined(a, CORE_EVERY).write(core)
        read, sizes = bare_read(a, b), [f"--{name.replace('_', '-')}={size}" for name, size in M3C2.items()]
        py4dgeo = Job("py4dgeo", peer("m3c2", a, b, core, *M3C2.values(), interpreter=bench.python), read)
        open3d = Job("open3d", peer("c2c", a, b, interpreter=bench.python), read)
        m3c2, c2c, *others = (
            Job(
                f"railtwin compare {method}",
                railtwin("compare", a, other, "-o", "out.laz", "--method", method, *options),
                rival if there.get(rival.name) else read,
            )
            for method, other, options, rival in (
                ("m3c2", b, ["--core", core, *sizes], py4dgeo),
                ("c2c", b, [], open3d),
                ("dod", b, [], read),
                ("c2m", bench.twin_of(b), [], read),
            )
        )
        in_python = Job("twin.compare m3c2", python("compare", a, b, "out.laz", core=core, **M3C2), m3c2.against)
        rivals = [job for job in (py4dgeo, open3d) if there[job.name]]
        yield from bench.timed(size_of(a), read, *rivals, m3c2, in_python, c2c, *others)
        yield from (f"{size_of(a)}: {_agreement(job)}" for job in (m3c2, c2c) if job.against is not read)


def _agreement(ours: Job) -> str:
    one, other = (np.asarray(laspy.read(job.folder / "out.laz").distance) for job in (ours, ours.against))
    both = np.isfinite(one) & np.isfinite(other)
    signed, sizes = (np.mean(abs(each)[both] <= AGREEMENT) for each in (one - other, abs(one) - abs(other)))
    shares = f"at {both.mean():.1%} of the points; {signed:.2%} agree to 1 mm, and {sizes:.2%} in size"
    return f"{ours.against.name} and railtwin both give a distance {shares}"


def train(bench: Bench) -> Lines:
    """Against the baseline, which does no choosing of features and no cross-validation."""
    if not (pgeof := installed(sys.executable, "pgeof")):
        yield NO_PGEOF
    for place in bench.places(labels=True):
        scans = place.first()
        rival = Job("baseline", peer("train", scans, bench.label)) if pgeof else bare_read(scans)
        command = Job("railtwin train", railtwin("train", scans, "--label", bench.label, "-o", "model"), rival)
        in_python = Job("twin.train", python("train", scans, "model", label=bench.label), rival)
        yield from bench.timed(size_of(scans), rival, command, in_python)


def classify(bench: Bench) -> Lines:
    """Against the baseline, each with its own model of the first scans or of the small line."""
    known, ours, theirs = (
        bench.scans[0] if bench.scans else bench.line(SHORT, labels=True),
        bench.folder(),
        bench.folder(),
    )
    Job("railtwin train", railtwin("train", known, "--label", bench.label, "-o", "model")).run(ours)
    if pgeof := installed(sys.executable, "pgeof"):
        Job("baseline", peer("train", known, bench.label)).run(theirs)
    else:
        yield NO_PGEOF
    for place in bench.places():
        scans = place.later()
        rival = Job("baseline", peer("classify", theirs / "model", scans)) if pgeof else bare_read(scans)
        command = Job("railtwin classify", railtwin("classify", ours / "model", scans, "-o", "out.laz"), rival)
        in_python = Job("twin.classify", python("classify", ours / "model", scans, "out.laz"), rival)
        yield from bench.timed(size_of(scans), rival, command, in_python)
