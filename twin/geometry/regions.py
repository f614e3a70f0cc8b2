"""Connected components: of things that are linked in pairs, and of cells that lie close together."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

Labels = NDArray[np.int32]


def components(count: int, pairs: ArrayLike) -> Labels:
    """A label for each of `count` things, shared by those that `pairs` (n, 2) link. Labels count up from 0."""
    one, other = np.asarray(pairs, np.intp).reshape(-1, 2).T
    return connected_components(coo_array((np.ones(len(one), bool), (one, other)), (count, count)), directed=False)[1]


def cell_components(cells: NDArray[np.int64], reach: int = 1) -> Labels:
    """The same for grid indices (n, axes), linked where they differ by `reach` at most on every axis."""
    order = np.lexsort(cells.T[::-1])
    first = np.ones(len(cells), bool)  # of each distinct cell: many points may share one
    first[1:] = np.diff(cells[order], axis=0).any(axis=1)
    pairs = KDTree(cells[order[first]]).query_pairs(reach, p=np.inf, output_type="ndarray")
    labels = np.empty(len(cells), np.int32)
    labels[order] = components(int(first.sum()), pairs)[first.cumsum() - 1]
    return labels


def members(labels: NDArray[np.integer]) -> list[NDArray[np.intp]]:
    """The indices that have each label that occurs, by rising label."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) else []
