"""How finely a writer kept the coordinates, where no header says so: told from a sample of the numbers."""

import numpy as np
from numpy.typing import NDArray

DECIMAL_STEPS = 10.0 ** np.arange(1, -9, -1)
ON_STEP = 0.05  # of a step; a 32-bit float holds millimetres that well for a kilometre
FEWEST_VALUES = 10  # different ones, which are all on a step by chance once in 1e10
FINER_THAN_GRIDS = 0.001  # a raster's corners may rightly be 32-bit numbers, but need no such decimals
REPEATED = 0.1  # share of places that repeat when rounding has piled the points up; in a regular grid, none does


def rounding(xyz: NDArray, finest: NDArray[np.float64]) -> tuple[NDArray[np.float64], str | None]:
    """The step on each axis, no less than `finest`, and its cause if that is a writer's accident.

    Numbers that have once been 32-bit floats keep those steps, in whatever type they are saved.
    """
    if not len(xyz):
        return finest, None
    single, xyz = xyz.dtype == np.float32, xyz.astype(np.float64)
    across, up = _decimal_step(xyz[:, :2]), _decimal_step(xyz[:, 2:])
    steps = np.maximum([across, across, up], finest)
    places = xyz[:, :2]
    repeated = len(np.unique(places, axis=0)) < (1 - REPEATED) * len(xyz)
    no_grid = len(np.unique(places)) >= FEWEST_VALUES and (repeated or across <= FINER_THAN_GRIDS)
    if single or (no_grid and (np.abs(places.astype(np.float32) - places) <= steps[0] * (0.5 + ON_STEP)).all()):
        gaps = np.spacing(np.quantile(np.abs(xyz), 0.95, axis=0, method="lower").astype(np.float32))
        if (gaps > steps).any():
            return np.maximum(steps, gaps), "32-bit floats"
    return steps, "too few digits" if repeated and across >= 1 else None


def _decimal_step(values: NDArray[np.float64]) -> float:
    """The coarsest power of ten that all are multiples of, or 0."""
    axes = [np.unique(axis) for axis in values.T]
    if max(map(len, axes)) >= FEWEST_VALUES:
        for step in DECIMAL_STEPS:
            if all(_on_steps(axis / step) for axis in axes):
                return float(f"{step:.0e}")
    return 0.0


def _on_steps(rising: NDArray[np.float64]) -> bool:
    whole = rising.round()
    return bool((np.abs(rising - whole) < ON_STEP).all() and np.diff(whole).all())
