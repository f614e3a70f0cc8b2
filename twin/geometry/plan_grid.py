"""The plan index of kernels: items sorted by their cell in a square grid, and found by a binary search."""

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from twin.runtime.compiled import kernel
from twin.runtime.loops import lower_bound

Keys = NDArray[np.int64]
ROW_BITS = 32  # of a cell's key; its column is in the bits above


def cell_keys(points: Floats, cell: float) -> Keys:
    """The key of the cell, `cell` m wide, that each of `points` (n, 2 or more) lies in."""
    column, row = np.floor(points[:, :2] / cell).astype(np.int64).T
    return (column << ROW_BITS) + row


@kernel
def in_column(keys: Keys, column: int, first_row: int, last_row: int) -> tuple[int, int]:
    """Where in the rising `keys` these cells of one column start, and one past where they end."""
    return lower_bound(keys, (column << ROW_BITS) + first_row), lower_bound(keys, (column << ROW_BITS) + last_row + 1)
