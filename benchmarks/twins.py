"""The commands that make, update and read a twin."""

import shutil
from functools import partial
from pathlib import Path

import twin
from benchmarks import peers
from benchmarks.bench import Bench, size_of
from benchmarks.timing import Job, Lines, bare_read, peer, python, railtwin
from twin.app.export import ENDINGS
from twin.app.twin import Twin
from twin.queries import shipped_queries
from twin.store.layout import GRAPH

EPOCHS = 10
SOFTWARE_END = 89  # the last byte of a LAS header's generating software
MASTS = """PREFIX rt: <https://w3id.org/railtwin#> PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#>
SELECT ?mast ?name { ?mast a rt:Mast ; rdfs:label ?name }"""


def building(scans: Path, against: Job | None, name: str = "railtwin build") -> Job:
    return Job(name, railtwin("build", scans, "-o", "twin"), against)


def build(bench: Bench) -> Lines:
    """A whole build, against the bare read."""
    for place in bench.places():
        scans = place.first()
        read = bare_read(scans)
        in_python = Job("twin.build", python("build", scans, "twin"), read)
        yield from bench.timed(size_of(scans), read, building(scans, read), in_python)


def sync(bench: Bench) -> Lines:
    """A second and a tenth epoch, against the bare read and a build of the same scans."""
    for place in bench.places():
        new = bench.twin_of(place.first())
        old, scans = shutil.copytree(new, bench.folder() / "twin"), bench.folder()
        for path in peers.files(place.later()):
            shutil.copyfile(path, scans / path.name)
        for number in range(2, EPOCHS):
            twin.sync(old, _renewed(scans, number))
        read = bare_read(_renewed(scans, EPOCHS))
        built = building(scans, read)
        second, tenth = (
            Job(f"railtwin sync, epoch {number}", railtwin("sync", "twin", scans), built, partial(copy_twin, folder))
            for number, folder in ((2, new), (EPOCHS, old))
        )
        in_python = Job("twin.sync, epoch 2", python("sync", "twin", scans), built, partial(copy_twin, new))
        yield from bench.timed(size_of(scans), read, built, second, in_python, tenth)
        synced = Twin(tenth.folder / "twin")
        size = sum(path.stat().st_size for path in synced.folders[-1].iterdir())
        share = size / sum(source.size for source in synced.manifest.epochs[-1].sources)
        yield f"{size_of(scans)}: epoch {len(synced.folders)} takes {size / 1e6:.2f} MB, {share:.1%} of its scans"


def _renewed(scans: Path, number: int) -> Path:
    """The same points, which a changed byte in each header makes a new survey."""
    for path in peers.files(scans):
        with path.open("r+b") as file:
            file.seek(SOFTWARE_END)
            file.write(bytes([ord("A") + number]))
    return scans


def copy_twin(source: Path, folder: Path) -> None:
    shutil.copytree(source, folder / "twin")


def query(bench: Bench) -> Lines:
    """Listing the masts, and each shipped query, against pyoxigraph alone listing the masts."""
    for place in bench.places():
        folder = bench.twin_of(place.first())
        bare = Job("pyoxigraph", peer("query", folder / GRAPH, MASTS))
        jobs = [
            Job("railtwin query", railtwin("query", folder, MASTS), bare),
            Job("twin.query", python("query", folder, MASTS), bare),
            *(Job(f"railtwin query {name}", railtwin("query", folder, name), bare) for name in shipped_queries()),
        ]
        yield from bench.timed(size_of(place.first()), bare, *jobs)


def export(bench: Bench) -> Lines:
    """Each format, against laspy reading the scans and writing them again."""
    for place in bench.places():
        folder, copy = bench.twin_of(place.first()), Job("laspy, read and write", peer("copy", place.first()))
        jobs = [Job(f"railtwin export {end}", railtwin("export", folder, f"a{end}"), copy) for end in ENDINGS]
        jobs += [Job(f"twin.export {end}", python("export", folder, f"a{end}"), copy) for end in (".gpkg", ".laz")]
        for row, job in zip(bench.timed(size_of(place.first()), copy, *jobs), [copy, *jobs], strict=True):
            yield row | ({} if job is copy else {"file MB": f"{next(job.folder.iterdir()).stat().st_size / 1e6:.1f}"})
