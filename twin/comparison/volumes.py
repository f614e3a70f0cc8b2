"""The difference of two terrain models, and its cut and fill. Arrays in, arrays out."""

from typing import NamedTuple

import numpy as np

from twin.cloud.terrain import Terrain
from twin.comparison.states import CHANGED, CONFIDENCE, Distances


class Volumes(NamedTuple):
    """Cut and fill, in m³."""

    cut: float
    fill: float


def difference(before: Terrain, after: Terrain, registration_error: float = 0.0) -> Distances:
    """The DEM of difference: `after` less `before`, on one grid. Unknown wherever either has no ground."""
    lod = CONFIDENCE * (np.hypot(before.error, after.error) + registration_error)
    return Distances(after.height - before.height, lod.astype(np.float32))


def cut_and_fill(change: Distances, cell: float) -> Volumes:
    """The volumes of the cells, `cell` m wide, that changed."""
    depths, area = change.distance[change.state() == CHANGED].astype(float), cell * cell
    return Volumes(float((-depths[depths < 0]).sum()) * area, float(depths[depths > 0].sum()) * area)
