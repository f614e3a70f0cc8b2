"""A random forest as plain arrays, and its vote."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twin.runtime.compiled import kernel

NODE = np.dtype([("threshold", "<f4"), ("feature", "<i4"), ("skip", "<u4")])
LEAD = 8  # votes over all other classes together, at which no more trees are asked: they would hardly overturn it
BATCH = 256  # points that pass through one tree together, while it is in the cache


class Forest(NamedTuple):
    """Decision trees in one array of nodes, each tree depth-first from its root.

    A value up to the threshold leads to the next node, any other `skip` nodes on. A leaf's feature is -1 - class.
    """

    nodes: NDArray
    roots: NDArray[np.uint32]
    classes: int

    @staticmethod
    def of(trees: list[NDArray], classes: int) -> "Forest":
        return Forest(np.concatenate(trees), np.cumsum([0, *map(len, trees[:-1])]).astype(np.uint32), classes)

    def is_sound(self, features: int) -> bool:
        """Whether every walk stays in its tree and ends at a class. The compiled vote checks nothing."""
        sizes = np.diff(self.roots, append=len(self.nodes)).astype(np.int64)
        left = np.repeat(sizes.cumsum(), sizes) - np.arange(len(self.nodes))
        feature, skip = self.nodes["feature"], self.nodes["skip"]
        fits = np.where(feature < 0, feature >= -self.classes, (feature < features) & (skip > 1) & (skip < left))
        return bool(sizes.all() and fits.all())

    def shares(self, features: NDArray[np.float32], lead: int = LEAD) -> NDArray[np.float32]:
        """(points, classes): each class's share of the trees that were asked. `features` is (features, points)."""
        votes = np.zeros((features.shape[1], self.classes), np.float32)
        _vote(self.nodes, self.roots, np.ascontiguousarray(features), lead, np.empty(BATCH, np.uint64), votes)
        return votes / votes.sum(axis=1, keepdims=True)


def from_trees(trees: list[tuple[Any, NDArray[np.intp]]], classes: int) -> Forest:
    """A forest from scikit-learn's depth-first `tree_` objects, each with the classes that it was trained on."""
    found = []
    for tree, seen in trees:
        nodes, leaf = np.zeros(tree.node_count, NODE), tree.children_left < 0
        rounded = tree.threshold.astype(np.float32)
        nodes["threshold"] = np.where(rounded > tree.threshold, np.nextafter(rounded, np.float32(-np.inf)), rounded)
        nodes["feature"] = np.where(leaf, -1 - seen[tree.value[:, 0].argmax(axis=1)], tree.feature)
        nodes["skip"] = np.where(leaf, 0, tree.children_right - np.arange(len(nodes)))
        found.append(nodes)
    return Forest.of(found, classes)


@kernel
def _vote(nodes: NDArray, roots: NDArray, features: NDArray, lead: int, undecided: NDArray, votes: NDArray) -> None:
    for first in range(0, len(votes), BATCH):
        count = min(BATCH, len(votes) - first)
        for j in range(count):
            undecided[j] = first + j
        for tree in range(len(roots)):
            kept = 0
            for j in range(count):
                i, at = undecided[j], np.uint64(roots[tree])
                while nodes[at].feature >= 0:
                    if features[np.uint64(nodes[at].feature), i] <= nodes[at].threshold:
                        at += np.uint64(1)
                    else:
                        at += np.uint64(nodes[at].skip)
                chosen = np.uint64(-1 - nodes[at].feature)
                votes[i, chosen] += 1
                undecided[kept] = i
                kept += 2 * votes[i, chosen] - (tree + 1) < lead
            count = kept
