"""Grows forests, and validates them on places that they have not seen."""

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from twin.learn.forest import Forest, from_trees
from twin.learn.sample import Sample

FIRST_POINTS = 30_000  # drawn evenly among the classes
HARD_POINTS = 20_000  # at most, added where the first trees were unsure
SURE = 0.7  # share of the votes for the right class
SCOUTS = 12  # trees that look for the hard points


class Grown(NamedTuple):
    forest: Forest  # the trees of all the folds, in turn
    confusion: NDArray[np.float64]  # (true, predicted) in the scan's points, each by the trees that had not seen it
    importances: NDArray[np.float64]  # each feature's share of the information that the splits gained


def grow(sample: Sample, trees: int, seed: int, pool: Executor, *, quick: bool = False) -> Grown:
    """A part of the forest without each fold, tested on that fold. `quick` trees draw their thresholds at random."""
    folds = np.unique(sample.folds)

    def without(fold: int) -> tuple[list, NDArray, NDArray]:
        random = np.random.default_rng([seed, fold])
        model = fit(sample.points(sample.folds != fold), -(-trees // len(folds)), random, quick)
        held, own = sample.points(sample.folds == fold), _trees(model)
        chosen = from_trees(own, sample.classes).shares(held.features).argmax(axis=1)
        return own, confusion(held.labels, chosen, sample.classes, held.weights), model.feature_importances_

    parts, confusions, importances = zip(*pool.map(without, folds), strict=True)
    mixed = [tree for turn in zip(*parts, strict=True) for tree in turn]
    return Grown(from_trees(mixed[:trees], sample.classes), np.sum(confusions, axis=0), np.mean(importances, axis=0))


def fit(sample: Sample, trees: int, random: np.random.Generator, quick: bool) -> RandomForestClassifier:
    which = teaching_points(sample, random)
    return _fitted(ExtraTreesClassifier if quick else RandomForestClassifier, sample.points(which), trees, random)


def teaching_points(sample: Sample, random: np.random.Generator) -> NDArray[np.bool_]:
    """An even draw alone would let rare classes spill into common ones. The points that it gets wrong are added."""
    which = random.random(len(sample.labels)) < sample.chances(FIRST_POINTS)
    if which.all():
        return which
    scouts = from_trees(_trees(_fitted(ExtraTreesClassifier, sample.points(which), SCOUTS, random)), sample.classes)
    hard = scouts.shares(sample.features)[np.arange(len(which)), sample.labels] < SURE
    return which | hard & (random.random(len(which)) * hard.sum() < HARD_POINTS)


def _fitted(kind: type, sample: Sample, trees: int, random: np.random.Generator) -> RandomForestClassifier:
    model = kind(trees, criterion="entropy", random_state=int(random.integers(2**31)))
    return model.fit(sample.features.T, sample.labels)


def _trees(model: RandomForestClassifier) -> list:
    return [(each.tree_, model.classes_) for each in model.estimators_]


def confusion(true: NDArray, predicted: NDArray, classes: int, weights: NDArray | None = None) -> NDArray[np.float64]:
    return np.bincount(true * classes + predicted, weights, classes**2).reshape(classes, classes).astype(float)


def scores(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """(3, classes): precision, recall and intersection over union. Zero where there is nothing to divide by."""
    right, predicted, true = matrix.diagonal(), matrix.sum(axis=0), matrix.sum(axis=1)
    totals = np.array([predicted, true, predicted + true - right])
    return right / np.where(totals > 0, totals, 1)
