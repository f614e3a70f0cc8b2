"""What every method gives for a point: a distance, a level of detection (LoD), and a state."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

UNCHANGED, CHANGED, UNKNOWN = 0, 1, 2
STATES = ("unchanged", "changed", "unknown")
CONFIDENCE = 1.96  # standard deviations that hold 95 % of a normal error
STEP = 2.0**-14  # m, to which results are stored: 0.06 mm. Finer digits are noise, and do not compress.


class Distances(NamedTuple):
    """Distances and levels of detection, of one shape, in m. `lod` is NaN where a scan saw too little."""

    distance: NDArray[np.float32]  # positive where the second surface lies above or outside the first
    lod: NDArray[np.float32]

    @classmethod
    def unknown(cls, count: int) -> "Distances":
        return cls(np.full(count, np.nan, np.float32), np.full(count, np.nan, np.float32))

    def rounded(self) -> "Distances":
        return Distances(*(np.rint(values / STEP) * STEP for values in self))

    def state(self) -> NDArray[np.uint8]:
        """CHANGED where the distance exceeds `lod`, UNKNOWN where that is NaN, and else UNCHANGED."""
        state = (np.abs(self.distance) > self.lod).astype(np.uint8)
        state[np.isnan(self.lod)] = UNKNOWN
        return state
