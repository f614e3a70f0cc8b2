"""Gives every point of a scan its class by a model."""

import logging
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ontology.errors import RailtwinError
from twin.cloud.neighbours.results import Numbers, Results
from twin.cloud.neighbours.scans import Scans
from twin.cloud.neighbours.store import Block
from twin.learn.clouds import CLASSES, FeatureClouds, Workspace, require
from twin.learn.features import Features
from twin.learn.forest import Forest
from twin.learn.model import Model
from twin.learn.recipe import Recipe, fields_of
from twin.learn.sample import spacing
from twin.learn.track_space import TrackSpace
from twin.runtime.progress import counted

UNCLASSIFIED = np.zeros(1, [("class", "u1"), ("confidence", "f4")])  # a point that is withheld or astray
RUN = 20_000  # points whose features are in memory together; at a power of two their rows would clash in the cache
UNLIKE = 3.0  # times the training scan's spacing, either way: a ninth of its density, or nine times

log = logging.getLogger(__name__)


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
    space: Workspace,
    scans: Scans,
    second: Scans | None = None,
    context: Scans | None = None,
    tracks: TrackSpace | None = None,
) -> FeatureClouds:
    """The tracks are sought, unless they are given."""
    check(model, scans, second, context)
    first = space.read(scans, fields_of(model.features))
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
    clouds = space.beside(first, second, fields, context, model.recipe.context_field)
    if model.uses("track"):
        clouds.tracks = space.tracks(first) if tracks is None else tracks
        if not clouds.tracks:
            log.warning("%s: no track was found, so the model takes every point to be far from one", first.name)
    return clouds


def predict(model: Model, clouds: FeatureClouds, space: Workspace) -> tuple[Results, NDArray[np.int64]]:
    """A class and a confidence for each point of the first cloud. Also each class's count."""
    results, work = Results(space.folder, "classes", UNCLASSIFIED), clouds.blocks()
    vote = partial(_vote, model.forest, np.array(model.classes, np.uint8), model.recipe, model.features, clouds)
    counts = counted(results.find(vote, work, space.pool), len(work), "Classifying", space.progress)
    return results, sum(counts, np.zeros(CLASSES, np.int64))


def _vote(
    forest: Forest, codes: NDArray[np.uint8], recipe: Recipe, names: list[str], clouds: FeatureClouds, block: Block
) -> tuple[Numbers, NDArray, NDArray[np.int64]]:
    features = Features(clouds, block, recipe, names)
    rows = np.empty(len(features.index), UNCLASSIFIED.dtype)
    if len(rows):
        at = features.measure()
        for start in range(0, len(rows), RUN):
            some = slice(start, start + RUN)
            shares = forest.shares(at(some))
            chosen = shares.argmax(axis=1)
            rows["class"][some], rows["confidence"][some] = codes[chosen], shares[np.arange(len(chosen)), chosen]
    return features.index, rows, np.bincount(rows["class"], minlength=CLASSES)
