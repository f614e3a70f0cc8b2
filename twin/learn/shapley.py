"""SHAP values: how much of a point's vote each feature accounts for."""

import numpy as np
from numpy.typing import NDArray

from twin.learn.forest import Forest
from twin.learn.sample import Sample

POINTS = 24  # of each class
ORDERS = 16  # random orders of the features for each point, each walked both ways


def shap_values(
    forest: Forest, point: NDArray[np.float32], background: NDArray[np.float32], random: np.random.Generator
) -> NDArray[np.float64]:
    """(features, classes). They add up to the point's shares of the vote, less the mean of the background's.

    Each background point (a column) is turned into the point a feature at a time, in a random order and in its
    reverse. A feature's value is the mean change of the vote at its turn.
    """
    count = len(point)
    turns = random.permuted(np.tile(np.arange(count), (background.shape[1], 1)), axis=1)
    turns, background = np.vstack([turns, count - 1 - turns]), np.hstack([background, background])
    walks = np.where(turns.T[:, :, None] < np.arange(count + 1), point[:, None, None], background[:, :, None])
    shares = forest.shares(walks.reshape(count, -1)).reshape(len(turns), count + 1, -1)
    return np.take_along_axis(np.diff(shares, axis=1), turns[:, :, None], axis=1).mean(axis=0, dtype=float)


def by_class(forest: Forest, sample: Sample, seed: int) -> NDArray[np.float64]:
    """(classes, features): the mean SHAP value of each class's points for that class, against an even mix of all."""
    random, found = np.random.default_rng(seed), np.zeros((sample.classes, len(sample.features)))
    members = [np.flatnonzero(sample.labels == label) for label in range(sample.classes)]
    for label, own in enumerate(members):
        for point in random.choice(own, POINTS):
            others = [random.choice(members[other]) for other in random.integers(sample.classes, size=ORDERS)]
            values = shap_values(forest, sample.features[:, point], sample.features[:, others], random)
            found[label] += values[:, label] / POINTS
    return found
