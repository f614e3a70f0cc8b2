"""Feature selection: a correlation filter by information gain, then recursive feature elimination."""

from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np
from numpy.typing import NDArray

from twin.learn.growing import grow, scores
from twin.learn.sample import Sample

TRIAL_POINTS = 100_000
RANK_POINTS = 20_000
TRIAL_TREES = 32
BINS = 32  # of equal count, in which a feature's information is measured
CORRELATED = 0.85  # of ranks, on average within the classes
KEEP = 0.75  # of the features, in each round
FEW = 10  # features; so many are kept, even if they are more than half
FEWEST = 40  # features; fewer fit the training site as well, and other sites worse
TOLERANCE = 0.002  # of mean IoU
JUDGED = 100  # points of a class in each fold, for its IoU to be more than chance


def select(
    sample: Sample, seed: int, pool: Executor, report: Callable[[int], None]
) -> tuple[list[int], list[tuple[int, float]]]:
    """The indices of the features to keep (at most half, or FEW), and each trial's feature count and mean IoU."""
    random, most = np.random.default_rng(seed), max(len(sample.features) // 2, FEW)
    least = min(FEWEST, most)
    sample = sample.thinned(TRIAL_POINTS, random)
    sample = sample._replace(folds=sample.folds % 2)
    counts = [np.bincount(sample.labels[sample.folds == fold], minlength=sample.classes) for fold in (0, 1)]
    fewest = np.minimum(*counts)
    judged = fewest >= min(JUDGED, fewest.max())
    kept, trials = uncorrelated(sample.thinned(RANK_POINTS, random)), []
    chosen, best = kept, -1.0
    while True:
        report(len(kept))
        grown = grow(sample.keeping(kept), TRIAL_TREES, seed, pool, quick=True)
        score = float(scores(grown.confusion)[2, judged].mean())
        trials.append((len(kept), score))
        if len(kept) <= most:
            if score < best - TOLERANCE:
                break
            chosen, best = kept, max(best, score)
        if len(kept) <= least:
            break
        left = max(int(len(kept) * KEEP), most if len(kept) > most else least)
        kept = sorted(kept[i] for i in np.argsort(-grown.importances, kind="stable")[:left])
    return chosen, trials


def uncorrelated(sample: Sample) -> list[int]:
    """The features whose ranks correlate with none of more information gain.

    Correlation is taken within each class. Over all of them, any two heights agree, though only one may part a rail
    from its sleeper.
    """
    within, varied = np.zeros((2, len(sample.features), len(sample.features)))
    for label in np.unique(sample.labels):
        ranks = _ranks(sample.features[:, sample.labels == label])
        ranks -= ranks.mean(axis=1, keepdims=True)
        sizes = np.linalg.norm(ranks, axis=1, keepdims=True)
        ranks /= np.where(sizes > 0, sizes, 1)
        within += abs(ranks @ ranks.T)
        varied += (sizes > 0) | (sizes.T > 0)
    correlated = within > CORRELATED * varied
    gains, kept = information_gains(sample.features, sample.labels), list[int]()
    for feature in np.argsort(-gains, kind="stable").tolist():
        if not kept or (np.ptp(sample.features[feature]) > 0 and not correlated[feature, kept].any()):
            kept.append(feature)
    return sorted(kept)


def information_gains(features: NDArray[np.float32], labels: NDArray[np.intp]) -> NDArray[np.float64]:
    """The mutual information in bits of each of the features (features, points) with the labels."""
    bins = (_ranks(features) * BINS / len(labels)).astype(np.intp)
    return np.array([_entropy(each) - _entropy(labels * BINS + each) for each in bins]) + _entropy(labels)


def _ranks(features: NDArray[np.float32]) -> NDArray[np.float64]:
    """How many values lie below each."""
    return np.array([np.searchsorted(np.sort(row), row) for row in features], float)


def _entropy(codes: NDArray[np.intp]) -> float:
    shares = np.bincount(codes) / len(codes)
    return float(-shares[shares > 0] @ np.log2(shares[shares > 0]))
