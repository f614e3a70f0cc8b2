"""Trains random forests, with spatial cross-validation."""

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
PILOT_TREES = 12  # trees of the pilot forest that finds the hard examples


class Grown(NamedTuple):
    """A trained forest, with its cross-validated confusion matrix and its feature importances."""

    forest: Forest  # the trees of all the folds, in turn
    confusion: NDArray[np.float64]  # (true, predicted) in the scan's points, each by the trees that had not seen it
    importances: NDArray[np.float64]  # each feature's share of the information that the splits gained


def grow(sample: Sample, trees: int, seed: int, pool: Executor, *, quick: bool = False) -> Grown:
    """Train a share of the trees without each fold, and test them on it. `quick` uses extremely randomised trees."""
    folds = np.unique(sample.folds)

    def without(fold: int) -> tuple[list, NDArray, NDArray]:
        random = np.random.default_rng([seed, fold])
        rest, kind = sample.points(sample.folds != fold), ExtraTreesClassifier if quick else RandomForestClassifier
        model = _fitted(kind, rest.points(_training_mask(rest, random)), -(-trees // len(folds)), random)
        held, own = sample.points(sample.folds == fold), _trees(model)
        chosen = from_trees(own, sample.classes).shares(held.features).argmax(axis=1)
        return own, confusion(held.labels, chosen, sample.classes, held.weights), model.feature_importances_

    parts, confusions, importances = zip(*pool.map(without, folds), strict=True)
    mixed = [tree for turn in zip(*parts, strict=True) for tree in turn]
    return Grown(from_trees(mixed[:trees], sample.classes), np.sum(confusions, axis=0), np.mean(importances, axis=0))


def _training_mask(sample: Sample, random: np.random.Generator) -> NDArray[np.bool_]:
    """A class-balanced draw, plus hard examples, without which rare classes would spill into common ones."""
    which = random.random(len(sample.labels)) < sample.chances(FIRST_POINTS)
    if which.all():
        return which
    model = _fitted(ExtraTreesClassifier, sample.points(which), PILOT_TREES, random)
    pilot = from_trees(_trees(model), sample.classes)
    hard = pilot.shares(sample.features)[np.arange(len(which)), sample.labels] < SURE
    return which | hard & (random.random(len(which)) * hard.sum() < HARD_POINTS)


def _fitted(kind: type, sample: Sample, trees: int, random: np.random.Generator) -> RandomForestClassifier:
    model = kind(trees, criterion="entropy", random_state=int(random.integers(2**31)))
    return model.fit(sample.features.T, sample.labels)


def _trees(model: RandomForestClassifier) -> list:
    return [(each.tree_, model.classes_) for each in model.estimators_]


def confusion(true: NDArray, predicted: NDArray, classes: int, weights: NDArray | None = None) -> NDArray[np.float64]:
    """The confusion matrix (true, predicted), weighted if `weights` are given."""
    return np.bincount(true * classes + predicted, weights, classes**2).reshape(classes, classes).astype(float)


def scores(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """(3, classes): precision, recall and intersection over union. Zero where there is nothing to divide by."""
    right, predicted, true = matrix.diagonal(), matrix.sum(axis=0), matrix.sum(axis=1)
    totals = np.array([predicted, true, predicted + true - right])
    return right / np.where(totals > 0, totals, 1)
