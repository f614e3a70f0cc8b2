"""All that a later sync has of a survey's points: which space held any, how many, and the height of the bed.

The land by the tracks is cut into blocks of 8 by 8 columns, in the survey's own frame.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ontology.alignment import Floats
from ontology.model import Asset
from twin.cloud.packed import CELL
from twin.cloud.terrain import Terrain
from twin.geometry.places import places_of
from twin.runtime.packing import packed, unpacked

VERSION = 2  # 1 has no relief, and holds the numbers that names had been given
SIDE = 8  # columns along a block
BLOCK = SIDE * CELL
LAYER, LAYERS = 0.5, 32  # m, and the layers of a column: a bit each
BELOW = 3.0  # m from the rails down to a block's floor: a mast's foot on a bank, and yet its top fits
HEIGHT_STEP = 0.004  # m; rounding to it adds 1 mm, a tenth of ballast's roughness
RELIEF_STEP = 0.016  # m
HALF = 1 << 31  # keeps a key's row positive

CORNERS = np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])

Keys = NDArray[np.int64]
Bits = NDArray[np.uint32]
GRIDS = {"occupied": "<u4", "crowd": "u1", "height": "<u2", "error": "u1", "relief": "u1"}


def key_of(column: NDArray, row: NDArray) -> Keys:
    """The key of the block in this column and row."""
    return (column.astype(np.int64) << 32) + row.astype(np.int64) + HALF


def corner_of(keys: Keys) -> Floats:
    """(n, 2): the south-west corners of these blocks."""
    return np.column_stack([keys >> 32, (keys & 0xFFFFFFFF) - HALF]) * BLOCK


@dataclass(eq=False)
class OccupancyGrid:
    """Which voxels held points, and the height of the bed. Grids are [block, row, column]."""

    keys: Keys  # of the blocks, rising
    floors: Keys  # the height of each block's lowest layer, in layers
    occupied: Bits  # a bit for each layer that held a point
    crowd: NDArray[np.uint8]  # the bit length of the number of points in the column
    height: NDArray[np.uint16]  # of the ground over the floor, in HEIGHT_STEP; 0 where it was not seen
    error: NDArray[np.uint8]  # its standard deviation, in HEIGHT_STEP, rounded up
    relief: NDArray[np.uint8]  # of the highest point of the bed over that, in RELIEF_STEP

    @classmethod
    def blank(cls, keys: Keys, floors: Keys) -> "OccupancyGrid":
        """These blocks, with nothing seen in them."""
        return cls(keys, floors, **{name: np.zeros((len(keys), SIDE, SIDE), kind) for name, kind in GRIDS.items()})  # type: ignore[arg-type]

    def find(self, keys: Keys) -> NDArray[np.intp]:
        """The numbers of these blocks, or -1."""
        if not len(self.keys):
            return np.full(keys.shape, -1)
        at = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        return np.where(self.keys[at] == keys, at, -1)

    def on(self, keys: Keys, floors: Keys) -> "OccupancyGrid":
        """The same grid on other blocks and floors, blank where it has none."""
        other, at = OccupancyGrid.blank(keys, floors), self.find(keys)
        for name in GRIDS:
            getattr(other, name)[at >= 0] = getattr(self, name)[at[at >= 0]]
        other._raise(np.where(at >= 0, np.r_[self.floors, 0][at] - floors, 0)[:, None, None] * LAYER)
        return other

    def moved(self, shift_at: Callable[[Floats], Floats]) -> "OccupancyGrid":
        """The grid in another frame, by nearest columns. The ground's slope makes up for the rest of the shift."""
        middles = np.c_[corner_of(self.keys) + BLOCK / 2, self.floors * LAYER]
        shifts = shift_at(middles)
        corners = middles[:, None, :2] + (shifts[:, None, :2] / CELL).round() * CELL + CORNERS * (BLOCK - CELL) / 2
        keys, first = np.unique(key_of(*np.floor(corners.reshape(-1, 2) / BLOCK).T), return_index=True)
        source = first // len(CORNERS)
        other, shifts = (
            OccupancyGrid.blank(keys, self.floors[source] + np.rint(shifts[source, 2] / LAYER).astype(np.int64)),
            shifts[source],
        )
        columns = self.voxels(other.middles(np.arange(other.crowd.size)) - shifts.repeat(SIDE * SIDE, axis=0))[0]
        columns = columns.reshape(other.crowd.shape)
        for name in GRIDS:
            getattr(other, name)[:] = np.where(columns >= 0, getattr(self, name).ravel()[columns], 0)
        rest = shifts[:, :2] - (shifts[:, :2] / CELL).round() * CELL
        north, east = np.nan_to_num(np.gradient(other.terrain().height, CELL, axis=(1, 2)))
        tilt = -east * rest[:, 0, None, None] - north * rest[:, 1, None, None]
        other.error[:] = (other.error + abs(tilt) / 2 / HEIGHT_STEP).round().clip(0, np.iinfo(np.uint8).max)
        other._raise(
            (self.floors[columns // SIDE**2] - other.floors[:, None, None]) * LAYER + shifts[:, 2, None, None], tilt
        )
        return other

    def _raise(self, by: Floats, ground: Floats | float = 0.0) -> None:
        """Move all that the columns hold up by so many m, and their ground by `ground` more."""
        if np.any(by) or np.any(ground):
            layers = np.rint(by / LAYER).astype(np.int64)
            self.occupied[:] = self.occupied.astype(np.int64) << layers.clip(0, LAYERS - 1) >> (-layers).clip(0, LAYERS)
            height = (self.height + (by + ground) / HEIGHT_STEP).round()
            self.height[:] = np.where((self.height > 0) & (height > 0) & (height < 1 << 16), height, 0)

    def voxels(self, points: Floats) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        """Each point's column in the flattened grids (-1 for none), and its layer, which may lie outside them."""
        column, row = np.floor(points[:, :2] / CELL).astype(np.int64).T
        block = self.find(key_of(column // SIDE, row // SIDE))
        layer = np.floor(points[:, 2] / LAYER).astype(np.int64)
        layer[block >= 0] -= self.floors[block[block >= 0]]
        return np.where(block < 0, -1, (block * SIDE + row % SIDE) * SIDE + column % SIDE), layer

    def middles(self, columns: NDArray[np.intp]) -> Floats:
        """(n, 3): the middles of columns in the flattened grids, at their floor."""
        block, row, column = np.unravel_index(columns, self.crowd.shape)
        plan = corner_of(self.keys[block]) + (np.c_[column, row] + 0.5) * CELL
        return np.c_[plan, self.floors[block] * LAYER]

    def reaches(self, assets: Sequence[Asset], margin: float) -> NDArray[np.bool_]:
        """Which assets may come within `margin` m of a block: the circle about each one's bounds does."""
        if not (assets and len(self.keys)):
            return np.zeros(len(assets), bool)
        plan, starts = places_of(assets)
        low, high = (extreme.reduceat(plan[:, :2], starts) for extreme in (np.minimum, np.maximum))
        away = KDTree(corner_of(self.keys) + BLOCK / 2).query((low + high) / 2)[0]
        return away < np.hypot(*(high - low).T) / 2 + BLOCK + margin

    def terrain(self) -> Terrain:
        """The bed as a terrain model, with heights over each block's floor."""
        step = np.float32(HEIGHT_STEP)
        return Terrain(
            *(np.where(self.height > 0, grid * step, np.float32("nan")) for grid in (self.height, self.error))
        )

    def to_bytes(self) -> bytes:
        arrays = [np.array([VERSION], "<i8"), np.diff(self.keys, prepend=0).astype("<i8"), self.floors.astype("<i8")]
        # Bytes of like rank compress better side by side.
        return packed(arrays + [getattr(self, name).reshape(-1, 1).view("u1").T.copy() for name in GRIDS])

    @classmethod
    def from_bytes(cls, data: bytes) -> "OccupancyGrid":
        """Raises ValueError, EOFError or zlib.error if they are damaged."""
        version, steps, floors, *rest = unpacked(data)
        grid = cls.blank(np.cumsum(steps), floors)
        grid.relief[:] = np.iinfo(np.uint8).max  # where it is not known, anything may stand on the bed
        for (name, kind), planes in zip(
            list(GRIDS.items())[: -1 if version == 1 else None], rest[2 if version == 1 else 0 :], strict=True
        ):
            getattr(grid, name)[:] = planes.T.copy().view(kind).reshape(-1, SIDE, SIDE)
        return grid


def name_numbers(data: bytes) -> dict[str, int]:
    """The highest number that names had had, by label, which a grid of version 1 holds."""
    version, _, _, labels, numbers, *_ = unpacked(data)
    return dict(zip(labels.tolist(), numbers.tolist(), strict=True)) if version == 1 else {}
