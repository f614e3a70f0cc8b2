"""The columns of the solver's Jacobian: how the samples change with each level and each knot of a chain."""

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from twin.fit.linear import DEPENDENT, subkernel

ZERO, CONSTANT, RAMP, RAMP_FROM_ZERO = b"ZCRI"


@subkernel
def assign_slots(kinds: NDArray[np.uint8], slots: NDArray[np.int64]) -> int:
    """Number the unknown level at each end of each piece, from 2 on; 0 where it is zero. Returns the next number."""
    count = 2
    for j in range(len(kinds)):
        kind = kinds[j]
        if kind in (ZERO, RAMP_FROM_ZERO):
            slots[j, 0] = 0
        elif j > 0 and (kind == RAMP or kinds[j - 1] in (RAMP, RAMP_FROM_ZERO)):
            slots[j, 0] = slots[j - 1, 1]
        else:
            slots[j, 0] = count
            count += 1
        if kind in (ZERO, CONSTANT):
            slots[j, 1] = slots[j, 0]
        elif j + 1 < len(kinds) and kinds[j + 1] in (ZERO, RAMP_FROM_ZERO):
            slots[j, 1] = 0
        else:
            slots[j, 1] = count
            count += 1
    return count


@subkernel
def add_piece(
    column: Floats, stations: Floats, order: int, start: float, end: float, first: float, last: float, kink: float
) -> None:
    """Add the `order`-fold integral of a level that runs `first` to `last`, and a change of slope at the end."""
    length = end - start
    rate = (last - first) / length
    if order == 0:
        for i in range(len(column)):
            along = stations[i] - start
            column[i] += first + rate * along if start <= stations[i] < end else 0.0
        return
    slope, half, sixth = (first + last) / 2 * length + kink, first / 2, rate / 6
    for i in range(len(column)):
        along, past = stations[i] - start, stations[i] - end
        along = 0.0 if along < 0 else length if past > 0 else along
        column[i] += along * along * (half + sixth * along) + (slope * past if past > 0 else 0.0)


@subkernel
def knot_column(column: Floats, stations: Floats, order: int, knots: Floats, levels: Floats, j: int) -> None:
    """Fill `column` with the derivative of the values by the station of knot `j`."""
    for i in range(len(column)):
        column[i] = 0.0
    before = (levels[j - 1, 0] - levels[j - 1, 1]) / (knots[j] - knots[j - 1])
    after = (levels[j, 0] - levels[j, 1]) / (knots[j + 1] - knots[j])
    add_piece(column, stations, order, knots[j - 1], knots[j], 0.0, before, levels[j - 1, 1] - levels[j, 0])
    if after != 0:
        add_piece(column, stations, order, knots[j], knots[j + 1], after, 0.0, 0.0)


@subkernel
def weigh(column: Floats, samples: Floats, first: int) -> None:
    """Apply the weights. In a plan, first turn integrated heading into offsets square to the track."""
    if len(samples) > 3:
        x = y = previous = 0.0
        for i in range(len(column)):
            here, before = first + i, first + max(i - 1, 0)
            cos, sin = samples[3, here] + samples[3, before], samples[4, here] + samples[4, before]
            rise = (column[i] - previous) / np.sqrt(cos * cos + sin * sin + DEPENDENT)
            x, y, previous = x + rise * cos, y + rise * sin, column[i]
            column[i] = x * samples[3, here] + y * samples[4, here]
    weights = samples[2][first:]
    for i in range(len(column)):
        column[i] *= weights[i]
