"""Gives every point of a scan its class by a model."""

import logging
from dataclasses import dataclass
from pathlib import Path

import laspy
import numpy as np

from ontology.errors import RailtwinError
from twin.learn.clouds import CLASSES, Bench, Clouds, Progress, require
from twin.learn.features import Features
from twin.learn.model import Model, read_model
from twin.learn.recipe import fields_of
from twin.learn.sample import spacing
from twin.learn.track_space import TrackSpace
from twin.learn.workspace import DRAFT, workspace
from twin.neighbours.columns import Column
from twin.neighbours.scans import Names, Scans, mark
from twin.neighbours.store import Block
from twin.table import table

COMMAND = "classify"
RESULT = np.dtype([("class", "u1"), ("confidence", "f4")])  # zeros for a point that is withheld or astray
FIELDS = (("source_class", "u1", "The class in the scan"), ("confidence", "f4", "Share of the trees that agree"))
RUN = 20_000  # points whose features are in memory together; at a power of two their rows would clash in the cache
UNLIKE = 3.0  # times the training scan's spacing, either way: a ninth of its density, or nine times

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Classified:
    counts: dict[int, int]  # points, by class
    left_out: int  # withheld points, which keep their class

    def text(self) -> str:
        rows = [[str(code), str(count)] for code, count in self.counts.items()]
        left = f", and {self.left_out:,} left as they were" if self.left_out else ""
        return f"{sum(self.counts.values()):,} points classified{left}\n{table(['class', 'points'], rows)}"


def classify(
    model: Model | str | Path,
    scans: Names,
    out: str | Path,
    *,
    second: Names | None = None,
    context: Names | None = None,
    crs: str | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Classified:
    """Write the scans to `out` (.laz) with every point and field, in their order, and new classes.

    `confidence` is added, and `source_class` keeps the old class. Bad input raises RailtwinError.
    """
    out = Path(out)
    if out.suffix.lower() != ".laz":
        raise RailtwinError(f"{out}: the result is a LAZ file; end the name in .laz")
    model, counts = model if isinstance(model, Model) else read_model(model), np.zeros(CLASSES, np.int64)
    with workspace(out, COMMAND, mark(COMMAND), workers, progress) as bench:
        opened = bench.open(scans, second, context, crs)
        if out.exists() and any(file.path.samefile(out) for each in opened if each for file in each.files):
            raise RailtwinError(f"{out}: is one of the scans to read; change -o")
        first, results = opened[0], predict(model, read_for(model, bench, *opened), bench)

        def fill(points: laspy.PackedPointRecord, numbers: slice) -> None:
            rows, fields = results.take(numbers), points.array
            done = rows["confidence"] > 0
            fields["source_class"], fields["confidence"] = fields["classification"], rows["confidence"]
            fields["classification"] = np.where(done, rows["class"], fields["source_class"])
            counts[:] += np.bincount(rows["class"][done], minlength=CLASSES)
            bench.progress("Writing points", numbers.stop, first.total)

        first.write(bench.folder / DRAFT, COMMAND, [laspy.ExtraBytesParams(*field) for field in FIELDS], fill)
    return Classified({code: int(counts[code]) for code in model.classes}, first.total - int(counts.sum()))


def check(model: Model, scans: Scans, second: Scans | None = None, context: Scans | None = None) -> None:
    """By the headers alone: whether these clouds have what the model needs."""
    for family, given in (("second", second), ("context", context)):
        if model.uses(family) and not given:
            raise RailtwinError(
                f"{scans.files[0].path}: the model needs a {family} cloud beside it; "
                f"give one with `classify --{family}`, or train without"
            )
    why = "the model needs it, so train one with `fields` set to what this scan has"
    require(scans, fields_of(model.features), why)
    if second:
        require(second, fields_of(model.features, ["second_mean"]), why)


def read_for(
    model: Model,
    bench: Bench,
    scans: Scans,
    second: Scans | None = None,
    context: Scans | None = None,
    tracks: TrackSpace | None = None,
) -> Clouds:
    """The tracks are sought, unless they are given."""
    check(model, scans, second, context)
    first = bench.read(scans, fields_of(model.features))
    if blank := sorted(first.fields.keys() - first.varying):
        log.warning(
            "%s: %s is the same at every point, and the model goes by it; if it was not recorded, "
            "train a model with `fields` set to what this scan has",
            first.name,
            ", ".join(blank),
        )
    if not 1 / UNLIKE < (gap := spacing(first)) / model.spacing < UNLIKE:
        log.warning(
            "%s: its points lie %.2g m apart, and the training scan's %.2g m; train on a scan like it",
            first.name,
            gap,
            model.spacing,
        )
    second, context = second if model.uses("second") else None, context if model.uses("context") else None
    fields = fields_of(model.features, ["second_mean"])
    clouds = bench.beside(first, second, fields, context, model.recipe.context_field)
    if model.uses("track"):
        clouds.tracks = bench.tracks(first) if tracks is None else tracks
        if not clouds.tracks:
            log.warning("%s: no track was found, so the model takes every point to be far from one", first.name)
    return clouds


def predict(model: Model, clouds: Clouds, bench: Bench) -> Column:
    """A RESULT for each point of the first cloud."""
    results, codes = bench.column(clouds.first.scans.total, RESULT), np.array(model.classes, np.uint8)

    def vote(block: Block) -> None:
        features = Features(clouds, block, model.recipe, model.features)
        if not len(features.index):
            return
        rows, at = np.empty(len(features.index), RESULT), features.measure()
        for start in range(0, len(rows), RUN):
            some = slice(start, start + RUN)
            shares = model.forest.shares(at(some))
            chosen = shares.argmax(axis=1)
            rows["class"][some], rows["confidence"][some] = codes[chosen], shares[np.arange(len(chosen)), chosen]
        results.put(features.index, rows)

    work = clouds.blocks()
    for done, _ in enumerate(bench.pool.map(vote, work), 1):
        bench.progress("Classifying", done, len(work))
    return results
