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

COMPANY = 6  # neighbours, so that a stray is still one when a few others lie near it
LONELY = 4.0  # times the spacing of its neighbours that a stray's own is; at an edge or a wire's end it is twice
STRAY_REACH = 3.0  # m; the thinnest scans, at a point per m², have that company within half of this


class Motion(NamedTuple):
    """Rigid: a turn about `centre`, then a shift."""

    rotation: NDArray[np.float64]
    shift: NDArray[np.float64]
    centre: NDArray[np.float64]

    def displacement(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        return (points - self.centre) @ (self.rotation - np.eye(3)).T + self.shift


@dataclass
class ComparedCloud:
    name: str
    store: Store
    strays: Column | None = None
    motion: Motion | None = None

    def points(self, block: Block, margin: float = 0.0) -> tuple[Coordinates, NDArray[np.uint32]]:
        if self.motion is None:
            xyz, index = self.store.points(block, margin)
        else:
            shift = self.motion.displacement(np.array(block.origin))
            xyz, index = self.store.points(block, margin + float(np.abs(shift).max()))
            xyz = self.motion.rotation.astype(np.float32) @ xyz + shift.astype(np.float32)[:, None]
        if self.strays:
            kept = ~self.strays.take(index)
            xyz, index = xyz.compress(kept, axis=1), index[kept]
        if len(index) >= 1 << ORDER_BITS:
            raise RailtwinError(
                f"{self.name}: {len(index):,} points lie within reach of one spot; thin it, or give a smaller --depth"
            )
        return xyz, index

    def patch(self, block: Block, margin: float = 0.0) -> Patch:
        return patch_of(*self.points(block, margin))


def own(xyz: Coordinates, block: Block) -> NDArray[np.intp]:
    """Which of a patch's points are the block's, not its margin's."""
    half = block.side / 2
    return np.flatnonzero((xyz[0] >= -half) & (xyz[0] < half) & (xyz[1] >= -half) & (xyz[1] < half))


def strays_in(cloud: ComparedCloud, block: Block) -> NDArray[np.uint32]:
    """The numbers of points that lie far apart from their neighbours, by the measure of how those lie to theirs.

    One limit for the whole cloud would take the far side of a mobile scan, and its wires.
    """
    patch = cloud.patch(block, min(STRAY_REACH, block.side))
    company, spacing = np.zeros((len(patch.index), COMPANY), np.uint32), np.empty(len(patch.index), np.float32)
    room = COMPANY + 1 + SPARE
    _company(patch, company, spacing, np.empty(room, np.uint32), np.empty(room, np.float32))
    mine = own(patch.xyz, block)
    usual = np.sort(spacing[company[mine]], axis=1)[:, 1]  # the second closest-knit, as the others may be strays too
    return patch.index[mine[np.isinf(spacing[mine]) | ((spacing[mine] > LONELY * usual) & (usual > 0))]]


@kernel
def _company(patch: Patch, company: NDArray, spacing: NDArray, found: NDArray, squares: NDArray) -> None:
    for i in range(len(spacing)):
        count = nearest(patch, point(patch.xyz, i), company.shape[1] + 1, STRAY_REACH, found, squares)
        spacing[i] = squares[COMPANY] ** 0.5 if count > COMPANY else np.inf
        for j in range(1, count):
            company[i, j - 1] = found[j]
