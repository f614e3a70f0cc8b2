"""The ground beside the tracks as triangle meshes, from a twin's occupancy grid."""

from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from exporters.bodies import Mesh, used_part
from ontology.alignment import Floats
from twin.change.layers import lowest
from twin.change.occupancy import BLOCK, HEIGHT_STEP, LAYER, SIDE, OccupancyGrid, corner_of, key_of
from twin.cloud.packed import CELL

PATCH = 4  # columns along the side of the patch that gives one vertex
STEP = PATCH * CELL
SQUARE = 2000.0  # m, the side of the land that is one mesh
BATCH = 4096  # blocks at a time, so that memory does not follow the line's length
FEWEST = 3  # of its columns that must hold points
STEEPEST, LEDGE = 0.8, 0.6  # rise over run of a bank, and m of a step on top of that; what stands higher is a roof
AROUND = 2  # vertices to each side within which lower ground gives a roof away


class Vertices(NamedTuple):
    """One for each patch that holds points, at its columns' lower median."""

    cells: NDArray[np.int64]  # (n, 2): the patch's column and row on the map
    z: Floats
    on_bed: NDArray[np.bool_]


def ground_squares(
    grid: OccupancyGrid, middle: tuple[float, float], area: shapely.Geometry | None = None
) -> list[partial[Mesh]]:
    """An order for the mesh of each SQUARE that holds ground, within `area`. One has its `middle` at that place."""
    batches = (_vertices(grid, slice(first, first + BATCH)) for first in range(0, len(grid.keys) + 1, BATCH))
    every = Vertices(*map(np.concatenate, zip(*batches, strict=True)))
    side, corner = round(SQUARE / STEP), np.round((np.array(middle) - SQUARE / 2) / STEP).astype(np.int64)
    squares = key_of(*((every.cells - corner) // side).T)
    order = np.argsort(every.cells[:, 0], kind="stable")
    columns, orders = every.cells[order, 0], []
    for first in np.unique(squares, return_index=True)[1]:
        low = every.cells[first] - (every.cells[first] - corner) % side
        near = order[slice(*columns.searchsorted([low[0] - AROUND, low[0] + side + AROUND + 1]))]
        near = np.sort(near[abs(every.cells[near, 1] - low[1] - side / 2) <= side / 2 + AROUND])
        orders.append(partial(_surface, Vertices._make(each[near] for each in every), low, low + side, area))
    return orders


def _vertices(grid: OccupancyGrid, some: slice) -> Vertices:
    """Of some blocks. A column has the bed's height, or else that of its lowest layer's middle."""
    occupied, height, count = grid.occupied[some], grid.height[some], SIDE // PATCH
    layer = np.frexp(lowest(occupied).astype(np.float32))[1].astype(np.float32) - 0.5
    heights = np.where(height > 0, height * np.float32(HEIGHT_STEP), np.where(occupied > 0, layer * LAYER, np.inf))
    patches, beds = (
        each.reshape(-1, count, PATCH, count, PATCH).swapaxes(2, 3).reshape(-1, PATCH**2)
        for each in (heights, height > 0)
    )
    seen = np.count_nonzero(np.isfinite(patches), axis=1)
    kept = np.flatnonzero(seen >= FEWEST)
    block, row, column = np.unravel_index(kept, (len(height), count, count))
    z = np.sort(patches)[kept, (seen[kept] - 1) // 2].astype(float).round(3) + grid.floors[some][block] * LAYER
    cells = (corner_of(grid.keys[some][block]) / BLOCK).round().astype(np.int64) * count + np.c_[column, row]
    return Vertices(cells, z, np.count_nonzero(beds, axis=1)[kept] > PATCH**2 / 2)


def _surface(vertices: Vertices, low: NDArray, high: NDArray, area: shapely.Geometry | None) -> Mesh:
    """The triangles that start in the cells from `low` to before `high`, without roofs."""
    cells, z, on_bed = vertices
    keys = key_of(*cells.T)
    order = np.argsort(keys)

    def beside(east: int, north: int) -> NDArray[np.intp]:
        """Each vertex's neighbour that way, or -1."""
        wanted = key_of(*(cells + np.array([east, north])).T)
        found = order[keys.searchsorted(wanted, sorter=order).clip(None, len(keys) - 1)]
        return np.where(keys[found] == wanted, found, -1)

    standing, levels = np.zeros(len(z), int), np.r_[z, np.inf]
    for east, north in product(range(-AROUND, AROUND + 1), repeat=2):
        standing += z > levels[beside(east, north)] + LEDGE + STEEPEST * STEP * np.hypot(east, north)
    own, to_east, to_north, across = np.arange(len(z)), beside(1, 0), beside(0, 1), beside(1, 1)
    triangles = np.vstack([np.c_[own, to_east, across], np.c_[own, across, to_north]])
    points, kept = np.c_[(cells + 0.5) * STEP, z], on_bed | (standing < 2)
    if area is not None:
        kept &= shapely.intersects_xy(area, *points.T[:2])
    starts = np.asarray(((cells >= low) & (cells < high)).all(1))
    return used_part(Mesh(points, triangles[np.r_[kept, False][triangles].all(1) & starts[triangles[:, 0]]]))
