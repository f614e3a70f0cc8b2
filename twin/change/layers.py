"""Operations on an occupancy grid's columns, whose layers are the bits of an integer."""

from collections.abc import Iterable
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from ontology.model import Asset
from twin.change.occupancy import BLOCK, LAYER, LAYERS, Bits, OccupancyGrid, corner_of
from twin.cloud.packed import CELL
from twin.geometry.pairing import subdivided

Columns = NDArray[np.intp]


def column_values(grid: NDArray, columns: NDArray[np.intp]) -> NDArray:
    """A grid's values at flat column indices, and 0 for an index of -1."""
    return (
        np.where(columns >= 0, grid.ravel()[columns], 0).astype(grid.dtype)
        if grid.size
        else np.zeros(len(columns), grid.dtype)
    )


def layers_between(low: NDArray[np.int64], high: NDArray[np.int64]) -> Bits:
    """The bits of these layers, both included."""
    low, stop = low.clip(0, LAYERS), (high + 1).clip(0, LAYERS)
    return ((1 << np.maximum(stop, low)) - (1 << low)).astype(np.uint32)


def lowest(bits: Bits) -> Bits:
    """Each column's lowest set bit alone."""
    return bits & (~bits + np.uint32(1))


def aloft(bits: Bits, whole: bool = False) -> Bits:
    """The bits without the ground's layer and the next. If `whole`, all layers above those, unless it is empty."""
    above = ~((lowest(bits) << np.uint32(2)) - np.uint32(1))
    return above if whole else bits & above


def thick(bits: Bits, layers: int) -> Bits:
    """The bits, dilated by so many layers up and down."""
    for _ in range(layers):
        bits = bits | bits << np.uint32(1) | bits >> np.uint32(1)
    return bits


def around(occupancy: OccupancyGrid, grid: Bits, columns: Columns, reach: int) -> Bits:
    """The layers that any column within reach has, as layers of each of these columns."""
    middles, found = occupancy.middles(columns) + np.array([0, 0, LAYER / 2]), np.zeros(len(columns), np.int64)
    for east, north in product(range(-reach, reach + 1), repeat=2):
        beside, layer = occupancy.voxels(middles + np.array([east * CELL, north * CELL, 0]))
        bits = column_values(grid, beside).astype(np.int64)
        found |= bits >> layer.clip(0, LAYERS) << (-layer).clip(0, LAYERS - 1)
    return found.astype(np.uint32)


def painted(occupancy: OccupancyGrid, assets: Iterable[Asset]) -> Bits:
    """The layers that the bodies of these assets fill."""
    grid = np.zeros_like(occupancy.occupied)
    if grid.size:
        corners = corner_of(occupancy.keys)
        bounds = corners.min(0), corners.max(0) + BLOCK
        columns, layers = occupancy.voxels(np.vstack([np.empty((0, 3)), *(body(asset, bounds) for asset in assets)]))
        np.bitwise_or.at(grid.reshape(-1), columns[columns >= 0], layers_between(layers, layers)[columns >= 0])
    return grid


def body(asset: Asset, bounds: tuple[Floats | float, Floats | float] = (-np.inf, np.inf)) -> Floats:
    """Points all through its bars, no farther apart than a column is wide. Those out of `bounds` may be left out."""
    found = [np.array([asset.position])]
    for bar in asset.body:
        axis = subdivided(np.array(bar.axis), 0.9 * LAYER)
        girth = max(bar.width, bar.depth)
        near = ((axis[:, :2] > bounds[0] - girth) & (axis[:, :2] < bounds[1] + girth)).all(1)
        if girth < CELL / 2 or len(axis) < 2:
            found.append(axis[near])
            continue
        ahead = np.gradient(axis, axis=0)
        upright, axis, ahead = np.hypot(*ahead[0, :2]) < abs(ahead[0, 2]), axis[near], ahead[near]
        if upright:
            cos, sin = np.cos(bar.heading), np.sin(bar.heading)
            left, up = np.array([[-sin, cos, 0]]), np.array([cos, sin, 0])
        else:
            left = np.c_[-ahead[:, 1], ahead[:, 0], 0 * ahead[:, 2]] / np.hypot(*ahead[:, :2].T).clip(1e-9)[:, None]
            up = np.array([0, 0, 1.0])
        across, over = (
            np.linspace(-size, size, int(size / LAYER * 2.5) + 2) for size in (bar.width / 2, bar.depth / 2)
        )
        sections = axis[:, None] + across[:, None] * left[:, None]
        found.append((sections[:, :, None] + over[:, None] * up).reshape(-1, 3))
    return np.vstack(found)
