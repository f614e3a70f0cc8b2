"""What every method says of a spot: a distance, the least that it could have detected, and a state."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

UNCHANGED, CHANGED, UNKNOWN = 0, 1, 2
STATES = ("unchanged", "changed", "unknown")
CONFIDENCE = 1.96  # standard deviations that hold 95 % of a normal error
STEP = 2.0**-14  # m, to which results are stored: 0.06 mm. Finer digits are noise, and do not compress.


class Change(NamedTuple):
    """Arrays of one shape, in metres. The level of detection is NaN where a scan did not see enough of the spot."""

    distance: NDArray[np.float32]  # positive where the second surface lies above or outside the first
    lod: NDArray[np.float32]

    @classmethod
    def unknown(cls, count: int) -> "Change":
        return cls(np.full(count, np.nan, np.float32), np.full(count, np.nan, np.float32))

    def rounded(self) -> "Change":
        return Change(*(np.rint(values / STEP) * STEP for values in self))

    def state(self) -> NDArray[np.uint8]:
        state = (np.abs(self.distance) > self.lod).astype(np.uint8)
        state[np.isnan(self.lod)] = UNKNOWN
        return state
