"""The scale and offset of the exported coordinates: a millimetre or finer, and the scans' own where that can be."""

import logging

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from twin.scans.frame import Placement

COARSEST = 0.001  # m
STEPS = (0.0005, 0.00025, 0.0001)  # m, tried in turn after the scans' own; the last serves feet and degrees too
MOST_STEPS = 2**31 - 2000  # either side of the offset, less what rounding it to a metre may take
ON_LATTICE = 1e-3  # of a step

log = logging.getLogger(__name__)


def metres(xyz: NDArray[np.int32], way: Placement) -> Floats:
    """Not finite for a point that the projection cannot place."""
    points = xyz * way.scale + way.offset
    return np.column_stack(way.projection.transform(*points.T)) if way.projection else points


def lattice(ways: list[Placement], low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """For points between `low` and `high`."""
    scale, offset = np.array([_axis(ways, axis, low[axis], high[axis]) for axis in range(3)]).T.copy()
    if scale.max() > COARSEST:
        log.warning("the points lie %.0f km apart, so the export has steps of %g m", max(high - low) / 1000, max(scale))
    return scale, offset


def requantise(xyz: NDArray[np.int32], way: Placement, scale: Floats, offset: Floats) -> NDArray[np.intp]:
    """Change a scan's integers into the export's, in place. Returns the points that have no place there."""
    ratio, shift = way.scale / scale, (way.offset - offset) / scale
    if not way.projection and _whole(ratio) and _whole(shift):
        for axis, (factor, steps) in enumerate(zip(ratio.round(), shift.round(), strict=True)):
            if (factor, steps) != (1, 0):
                xyz[:, axis] = xyz[:, axis] * factor + steps
        return np.empty(0, np.intp)
    steps = np.rint((metres(xyz, way) - offset) / scale)
    lost = np.flatnonzero(~np.isfinite(steps).all(axis=1))
    steps[lost] = 0
    xyz[:] = steps
    return lost


def _axis(ways: list[Placement], axis: int, low: float, high: float) -> tuple[float, float]:
    scales, offsets = np.array([(abs(way.scale[axis]), way.offset[axis]) for way in ways]).T
    projected = axis < 2 and any(way.projection for way in ways)
    needed, middle = (high - low) / 2 / MOST_STEPS, (low + high) / 2
    for step in [] if projected else [min(scales.min(), COARSEST), *STEPS]:
        if step >= needed and _whole(scales / step) and _whole((offsets - offsets[0]) / step):
            if max(high - offsets[0], offsets[0] - low) < MOST_STEPS * step:
                return step, offsets[0]
            return step, offsets[0] + round((round(middle) - offsets[0]) / step) * step
    coarser = (digit * 10.0**power for power in range(-3, 16) for digit in (1, 2, 5))
    return next(step for step in (STEPS[-1], *coarser) if step >= needed), round(middle)


def _whole(values: Floats) -> bool:
    return bool((np.abs(values - values.round()) < ON_LATTICE).all())
