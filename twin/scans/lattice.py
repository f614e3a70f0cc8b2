"""The quantisation of exported coordinates: a scale of a millimetre or finer, and the scans' own where that can be."""

import logging

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from twin.scans.placement import Placement

COARSEST = 0.001  # m
STEPS = (0.0005, 0.00025, 0.0001)  # m, tried in turn after the scans' own; the last serves feet and degrees too
MOST_STEPS = 2**31 - 2000  # either side of the offset, less what rounding it to a metre may take
ON_LATTICE = 1e-3  # of a step

log = logging.getLogger(__name__)


def metres(xyz: NDArray[np.int32], placement: Placement) -> Floats:
    """A file's integers (n, 3) in metres; not finite for a point that the projection cannot transform."""
    points = xyz * placement.scale + placement.offset
    return np.column_stack(placement.projection(*points.T)) if placement.projection else points


def lattice(placements: list[Placement], low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The LAS scale (3,) and offset (3,) for points between `low` and `high`, in m."""
    scale, offset = np.array([_axis(placements, axis, low[axis], high[axis]) for axis in range(3)]).T.copy()
    if scale.max() > COARSEST:
        log.warning("the points lie %.0f km apart, so the export has steps of %g m", max(high - low) / 1000, max(scale))
    return scale, offset


def requantise(xyz: NDArray[np.int32], placement: Placement, scale: Floats, offset: Floats) -> NDArray[np.intp]:
    """Change a scan's integers (n, 3) into the export's, in place. Returns the indices of those that are invalid."""
    ratio, shift = placement.scale / scale, (placement.offset - offset) / scale
    if not placement.projection and _are_integers(ratio) and _are_integers(shift):
        for axis, (factor, steps) in enumerate(zip(ratio.round(), shift.round(), strict=True)):
            if (factor, steps) != (1, 0):
                xyz[:, axis] = xyz[:, axis] * factor + steps
        return np.empty(0, np.intp)
    steps = np.rint((metres(xyz, placement) - offset) / scale)
    invalid = np.flatnonzero(~np.isfinite(steps).all(axis=1))
    steps[invalid] = 0
    xyz[:] = steps
    return invalid


def _axis(placements: list[Placement], axis: int, low: float, high: float) -> tuple[float, float]:
    scales, offsets = np.array([(abs(placement.scale[axis]), placement.offset[axis]) for placement in placements]).T
    projected = axis < 2 and any(placement.projection for placement in placements)
    needed, middle = (high - low) / 2 / MOST_STEPS, (low + high) / 2
    for step in [] if projected else [min(scales.min(), COARSEST), *STEPS]:
        if step >= needed and _are_integers(scales / step) and _are_integers((offsets - offsets[0]) / step):
            if max(high - offsets[0], offsets[0] - low) < MOST_STEPS * step:
                return step, offsets[0]
            return step, offsets[0] + round((round(middle) - offsets[0]) / step) * step
    coarser = (digit * 10.0**power for power in range(-3, 16) for digit in (1, 2, 5))
    return next(step for step in (STEPS[-1], *coarser) if step >= needed), round(middle)


def _are_integers(values: Floats) -> bool:
    return bool((np.abs(values - values.round()) < ON_LATTICE).all())
