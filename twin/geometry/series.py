"""Runs, moving sums and ordering of values along a track."""

import numpy as np
from numpy.typing import NDArray

TIE_BREAKERS = np.array([3.1e-9, 1.7e-9])  # too slight to move a point past another that lies farther along


def runs(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """(n, 2): where each run of True starts, and one past its end."""
    padded = np.zeros(len(mask) + 2, bool)
    padded[1:-1] = mask
    return (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2)


def moving_sum(values: NDArray, reach: int) -> NDArray[np.float64]:
    """Along the last axis, the sum of each value and the `reach` values on either side, with zeros past the ends."""
    count = values.shape[-1]
    sums = np.zeros((*values.shape[:-1], count + 2 * reach + 1))
    sums[..., reach + 1 : reach + 1 + count] = values
    np.cumsum(sums, axis=-1, out=sums)
    return sums[..., 2 * reach + 1 :] - sums[..., :count]


def order_along(points: NDArray[np.float32]) -> NDArray[np.intp]:
    """Indices that sort points (3, n) by their first row. The others break ties, so the input's order is immaterial."""
    return np.argsort(points[0] + TIE_BREAKERS[0] * points[1] + TIE_BREAKERS[1] * points[2])
