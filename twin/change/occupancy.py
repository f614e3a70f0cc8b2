"""All that a later sync has of a survey's points: which space held any, how many, and the height of the bed.

The land by the tracks is cut into blocks of 8 by 8 columns, on one lattice for every epoch.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from ontology.errors import RailtwinError
from twin.cloud.packed import CELL
from twin.cloud.terrain import Terrain
from twin.runtime.packing import DAMAGE, packed, unpacked

VERSION = 1
SIDE = 8  # columns along a block
BLOCK = SIDE * CELL
LAYER, LAYERS = 0.5, 32  # m, and the layers of a column: a bit each
BELOW = 3.0  # m from the rails down to a block's floor: a mast's foot on a bank, and yet its top fits
HEIGHT_STEP = 0.004  # m; rounding to it adds 1 mm, a tenth of ballast's roughness
HALF = 1 << 31  # keeps a key's row positive

Keys = NDArray[np.int64]
Bits = NDArray[np.uint32]
GRIDS = {"occupied": "<u4", "crowd": "u1", "height": "<u2", "error": "u1"}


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
    numbers: dict[str, int] = field(default_factory=dict)  # the highest that a name has had, by label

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
        """The same grid on other blocks, blank where it has none. Blocks that both have share their floor."""
        other, at = OccupancyGrid.blank(keys, floors), self.find(keys)
        for name in GRIDS:
            getattr(other, name)[at >= 0] = getattr(self, name)[at[at >= 0]]
        return other

    def voxels(self, points: Floats) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        """Each point's column in the flattened grids (-1 for none), and its layer, which may lie outside them."""
        column, row = np.floor(points[:, :2] / CELL).astype(np.int64).T
        block = self.find(key_of(column // SIDE, row // SIDE))
        layer = np.floor(points[:, 2] / LAYER).astype(np.int64) - np.r_[self.floors, 0][block]
        return np.where(block < 0, -1, (block * SIDE + row % SIDE) * SIDE + column % SIDE), layer

    def middles(self, columns: NDArray[np.intp]) -> Floats:
        """(n, 3): the middles of columns in the flattened grids, at their floor."""
        block, row, column = np.unravel_index(columns, self.crowd.shape)
        plan = corner_of(self.keys[block]) + (np.c_[column, row] + 0.5) * CELL
        return np.c_[plan, self.floors[block] * LAYER]

    def terrain(self) -> Terrain:
        """The bed as a terrain model, with heights over each block's floor."""
        step = np.float32(HEIGHT_STEP)
        return Terrain(
            *(np.where(self.height > 0, grid * step, np.float32("nan")) for grid in (self.height, self.error))
        )

    def to_bytes(self) -> bytes:
        labels = sorted(self.numbers)
        arrays = [np.array([VERSION], "<i8"), np.diff(self.keys, prepend=0).astype("<i8"), self.floors.astype("<i8")]
        arrays += [np.array(labels, "<U"), np.array([self.numbers[label] for label in labels], "<i8")]
        # Bytes of like rank compress better side by side.
        arrays += [getattr(self, name).reshape(-1, 1).view("u1").T.copy() for name in GRIDS]
        return packed(arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> "OccupancyGrid":
        try:
            arrays = unpacked(data)
            if (version := int(next(arrays)[0])) != VERSION:
                raise RailtwinError(f"an epoch's evidence has version {version}, not {VERSION}; upgrade railtwin")
            steps, floors, labels, numbers = (next(arrays) for _ in range(4))
            grids = {name: next(arrays).T.copy().view(kind).reshape(-1, SIDE, SIDE) for name, kind in GRIDS.items()}
        except DAMAGE as error:
            raise RailtwinError(f"an epoch's evidence is damaged ({error}); restore it from a backup") from error
        return cls(np.cumsum(steps), floors, **grids, numbers=dict(zip(labels.tolist(), numbers.tolist(), strict=True)))
