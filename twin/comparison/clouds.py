"""One side of a comparison: a stored cloud, less its outliers, and moved by its registration."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ontology.errors import RailtwinError
from twin.cloud.neighbours.columns import Column
from twin.cloud.neighbours.search import SPARE, nearest, point
from twin.cloud.neighbours.store import Block, Store
from twin.cloud.neighbours.tree import ORDER_BITS, Coordinates, Patch, patch_of
from twin.runtime.compiled import kernel

NEIGHBOURS = 6  # neighbours, so that a few outliers near each other are still outliers
OUTLIER_RATIO = 4.0  # least ratio of an outlier's spacing to its neighbours'; at an edge or a wire's end it is 2
OUTLIER_REACH = 3.0  # m; the thinnest scans, at a point per m², have that many neighbours within half of this


class Motion(NamedTuple):
    """A rigid motion: a rotation (3, 3) about `centre`, then a shift in m."""

    rotation: NDArray[np.float64]
    shift: NDArray[np.float64]
    centre: NDArray[np.float64]

    def displacement(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        return (points - self.centre) @ (self.rotation - np.eye(3)).T + self.shift


@dataclass
class ComparedCloud:
    """A stored cloud, with the points marked as outliers and the motion that registers it, if any."""

    name: str
    store: Store
    outliers: Column | None = None
    motion: Motion | None = None

    def points(self, block: Block, margin: float = 0.0) -> tuple[Coordinates, NDArray[np.uint32]]:
        """As `Store.points`, after the motion and without the outliers."""
        if self.motion is None:
            xyz, index = self.store.points(block, margin)
        else:
            shift = self.motion.displacement(np.array(block.origin))
            xyz, index = self.store.points(block, margin + float(np.abs(shift).max()))
            xyz = self.motion.rotation.astype(np.float32) @ xyz + shift.astype(np.float32)[:, None]
        if self.outliers:
            kept = ~self.outliers.take(index)
            xyz, index = xyz.compress(kept, axis=1), index[kept]
        if len(index) >= 1 << ORDER_BITS:
            hint = "thin it, or give a smaller --depth"
            raise RailtwinError(f"{self.name}: {len(index):,} points lie within reach of one spot; {hint}")
        return xyz, index

    def patch(self, block: Block, margin: float = 0.0) -> Patch:
        return patch_of(*self.points(block, margin))


def own(xyz: Coordinates, block: Block) -> NDArray[np.intp]:
    """The indices of those points (3, n) that lie in the block, and not in its margin."""
    half = block.side / 2
    return np.flatnonzero((xyz[0] >= -half) & (xyz[0] < half) & (xyz[1] >= -half) & (xyz[1] < half))


def outliers_in(cloud: ComparedCloud, block: Block) -> NDArray[np.uint32]:
    """The numbers of a block's outliers, by a local outlier factor: k-distance against that of the neighbours.

    One limit for the whole cloud would remove the far side of a mobile scan, and its wires.
    """
    patch = cloud.patch(block, min(OUTLIER_REACH, block.side))
    neighbours, spacing = np.zeros((len(patch.index), NEIGHBOURS), np.uint32), np.empty(len(patch.index), np.float32)
    room = NEIGHBOURS + 1 + SPARE
    _k_distances(patch, neighbours, spacing, np.empty(room, np.uint32), np.empty(room, np.float32))
    mine = own(patch.xyz, block)
    usual = np.sort(spacing[neighbours[mine]], axis=1)[:, 1]  # the second least: the others may be outliers too
    return patch.index[mine[np.isinf(spacing[mine]) | ((spacing[mine] > OUTLIER_RATIO * usual) & (usual > 0))]]


@kernel
def _k_distances(patch: Patch, neighbours: NDArray, spacing: NDArray, found: NDArray, squares: NDArray) -> None:
    for i in range(len(spacing)):
        count = nearest(patch, point(patch.xyz, i), neighbours.shape[1] + 1, OUTLIER_REACH, found, squares)
        spacing[i] = squares[NEIGHBOURS] ** 0.5 if count > NEIGHBOURS else np.inf
        for j in range(1, count):
            neighbours[i, j - 1] = found[j]
