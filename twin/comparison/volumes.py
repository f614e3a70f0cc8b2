"""The difference of two terrain models, and its cut and fill. Arrays in, arrays out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twin.cloud.terrain import Terrain
from twin.comparison.states import CHANGED, CONFIDENCE, Change


class Volumes(NamedTuple):
    """In m³ and m². `error` is the noise of fill less cut, at 95 %, without any error of registration."""

    cut: float
    fill: float
    cut_area: float
    fill_area: float
    error: float


def difference(before: Terrain, after: Terrain, registration_error: float = 0.0) -> Change:
    """After less before, on one grid. Unknown wherever either has no ground."""
    lod = CONFIDENCE * (np.hypot(before.error, after.error) + registration_error)
    return Change(after.height - before.height, lod.astype(np.float32))


def cut_and_fill(change: Change, cell: float, where: NDArray[np.bool_] | None = None) -> Volumes:
    """Over the known cells of `where`, by default those that changed."""
    chosen = change.state() == CHANGED if where is None else where & ~np.isnan(change.lod)
    depths, area = change.distance[chosen].astype(float), cell * cell
    cut, fill = -depths[depths < 0], depths[depths > 0]
    error = float(np.linalg.norm(change.lod[chosen]))
    return Volumes(float(cut.sum()) * area, float(fill.sum()) * area, len(cut) * area, len(fill) * area, error * area)
