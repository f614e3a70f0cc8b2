"""The ground beside the tracks as triangle meshes, one for each square of the map."""

from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from exporters.bodies import Mesh, used_part
from ontology.alignment import Floats

STEP = 2.048  # m between vertices: a whole number of the occupancy grid's columns
SQUARE = 2000.0  # m, the side of the land that is one mesh
STEEPEST, LEDGE = 0.8, 0.6  # rise over run of a bank, and m of a step on top of that; what stands higher is a roof
AROUND = 2  # vertices to each side within which lower ground gives a roof away
KEY = np.array([1 << 32, 1])  # times a column and a row, one number for both


class Vertices(NamedTuple):
    """The lowest surface that the scans show, in cells a STEP wide."""

    cells: NDArray[np.int64]  # (n, 2): the column and row on the map
    z: Floats
    on_bed: NDArray[np.bool_]  # so it is no roof


def ground_squares(
    every: Vertices, middle: tuple[float, float], area: shapely.Geometry | None = None
) -> list[partial[Mesh]]:
    """An order for the mesh of each SQUARE that holds ground, within `area`. One has its `middle` at that place."""
    side, corner = round(SQUARE / STEP), np.round((np.array(middle) - SQUARE / 2) / STEP).astype(np.int64)
    squares = (every.cells - corner) // side @ KEY
    order = np.argsort(every.cells[:, 0], kind="stable")
    columns, orders = every.cells[order, 0], []
    for first in np.unique(squares, return_index=True)[1]:
        low = every.cells[first] - (every.cells[first] - corner) % side
        near = order[slice(*columns.searchsorted([low[0] - AROUND, low[0] + side + AROUND + 1]))]
        near = np.sort(near[abs(every.cells[near, 1] - low[1] - side / 2) <= side / 2 + AROUND])
        orders.append(partial(_surface, Vertices._make(each[near] for each in every), low, low + side, area))
    return orders


def _surface(vertices: Vertices, low: NDArray, high: NDArray, area: shapely.Geometry | None) -> Mesh:
    """The triangles that start in the cells from `low` to before `high`, without roofs."""
    cells, z, on_bed = vertices
    keys = cells @ KEY
    order = np.argsort(keys)

    def beside(east: int, north: int) -> NDArray[np.intp]:
        """Each vertex's neighbour that way, or -1."""
        wanted = keys + KEY @ (east, north)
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
