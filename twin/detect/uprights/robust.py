"""Order statistics of a few values, at a tenth of the cost of numpy's own."""

import numpy as np

from twin.geometry.track_frame import Floats


def middle_of(values: Floats) -> float:
    ordered = np.sort(values)
    return float(ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2


def limits(values: Floats, share: float = 0.02) -> Floats:
    """(2, ...): the least and the greatest along the last axis, but for a `share` of strays at either end."""
    ordered, skip = np.sort(values), int(share * values.shape[-1])
    return np.array([ordered[..., skip], ordered[..., -1 - skip]])
