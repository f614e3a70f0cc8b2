"""Kernels on a stretch's occupancy grids, held as bit masks. Points are (3, n): along, left and up from its middle."""

import numpy as np
from numpy.typing import NDArray

from twin.cloud.packed import Points
from twin.runtime.compiled import kernel

CELL = 0.5  # m, the side of a cell of ground
VOXEL = 0.25  # m; a wire or a wall strays less than this from the track's line within a few metres
SLICE = 0.5  # m of height; an aircraft's scan puts a point or two on a pole in each
DEEPEST = 8.0  # m under the rails that an embankment's foot is looked for
TALLEST = 23.0  # m over the rails; with DEEPEST, as many slices as an integer has bits
LEAST_HEIGHT = 0.35  # m over the ground, above which ballast, rails and troughs do not reach
# A bit a metre, from 3 to 6 m either way: past the twin legs and cantilevers of one mast, short of the next one.
FARTHER, FARTHEST = 0b1111000001111, 6
PROLONGED = 3  # of those eight metres; one neighbouring pole fills two at most
ASIDE = 4  # voxels from a column to the blocks around it, which leaves room for a lattice mast
TALL_SLICES = 4  # 2 m, the least that counts as a column

Ints = NDArray[np.int64]


@kernel
def keep_raised(points: Points, half: tuple[float, float], ground: NDArray[np.float32]) -> int:
    """Move the points that stand clear of the ground to the front, and count them."""
    kept = 0
    for i in range(points.shape[1]):
        along, left, up = points[0, i], points[1, i], points[2, i]
        if up > ground[int((along + half[0]) * (1 / CELL)), int((left + half[1]) * (1 / CELL))] + LEAST_HEIGHT:
            points[0, kept], points[1, kept], points[2, kept] = along, left, up
            kept += 1
    return kept


@kernel
def _bits(mask: int) -> int:
    count = 0
    while mask:
        mask &= mask - 1
        count += 1
    return count


@kernel
def _block(grid: Ints, row: int, column: int) -> int:
    mask = 0
    for i in range(row - 1, row + 2):
        mask |= grid[i, column - 1] | grid[i, column] | grid[i, column + 1]
    return mask


@kernel
def mark_short(metres: Ints, rows: Ints, columns: Ints, section: Ints, short: NDArray[np.bool_]) -> None:
    """Mark the points whose place in the track's cross-section is free a few metres before and after them.

    That leaves out wires, walls, fences, hedges, platforms, wagons and decks. `section` starts as zeros.
    """
    for i in range(len(metres)):
        section[rows[i], columns[i]] |= 1 << metres[i]
    for i in range(len(metres)):
        mask, shift = _block(section, rows[i], columns[i]), metres[i] - FARTHEST
        short[i] = _bits((mask >> shift if shift > 0 else mask << -shift) & FARTHER) < PROLONGED


@kernel
def columns_of(cells: Ints, short: NDArray[np.bool_], grids: Ints, out: Ints) -> int:
    """List the tall columns of short points as (row, column, slices filled, slices that stand free, own slices).

    `cells` is each point's row, column and slice, and `grids` is two plans of zeros with a rim.
    """
    every, own = grids[0], grids[1]
    for i in range(len(short)):
        every[cells[0, i], cells[1, i]] |= 1 << cells[2, i]
        if short[i]:
            own[cells[0, i], cells[1, i]] |= 1 << cells[2, i]
    count = 0
    for row in range(own.shape[0]):
        for column in range(own.shape[1]):
            if not own[row, column]:
                continue
            core, once, twice = _block(own, row, column), 0, 0
            if _bits(core) < TALL_SLICES:
                continue
            for i in range(-ASIDE, ASIDE + 1, ASIDE):
                for j in range(-ASIDE, ASIDE + 1, ASIDE):
                    mask = _block(every, row + i, column + j) if i or j else 0
                    once, twice = once | mask, twice | (once & mask)
            out[0, count], out[1, count], out[2, count] = row, column, _bits(core)
            out[3, count], out[4, count] = min(_bits(core & ~twice), 2 * _bits(core & ~once)), _bits(own[row, column])
            count += 1
    return count
