"""Least squares for one chain of pieces: the levels are linear unknowns, the knots non-linear ones.

Plain loops throughout: they compile several times faster than array expressions, and use no BLAS threads.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ontology.alignment import Floats
from twin.compiled import kernel

ZERO, CONSTANT, RAMP, RAMP_FROM_ZERO = b"ZCRI"
MAX_STEPS = 30
FIRST_REACH = 100.0  # m: the first step is damped so that moving a knot this far costs as much as the whole misfit
HOPE = 4.0  # a fit is given up when this many times its promised gain would not bring it under the bar
RIGID = 1e6  # how much stiffer than the data a bound on a length is
DEPENDENT = 1e-13  # a column with a smaller share of its own is rounding noise

_inner = njit(nogil=True, fastmath={"reassoc"}, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


@kernel
def refine(
    samples: Floats,
    first: int,
    stop: int,
    order: int,
    kinds: NDArray[np.uint8],
    knots: Floats,
    shortest: Floats,
    springs: Floats,
    pinned: bool,
    held: float,
    tolerance: float,
    bar: float,
    levels: Floats,
    residuals: Floats,
) -> float:
    """Move the inner `knots` to the least misfit, and return it. Levels are solved anew at each trial of the knots.

    `samples` has rows of station, value, root of weight and, for a plan, cosine and sine of the heading; columns
    `first` to `stop` are used. The values are the pieces integrated `order` (0 or 2) times. `shortest` is the least
    length by kind code. A row of `springs` holds a factor per knot and a target, and adds its squared miss.
    `pinned` holds the start's value and slope at zero, and `held`, unless NaN, its level. The fit stops when a step
    promises less than `tolerance`, or has no hope of getting under `bar`.
    Fills `levels` (a row per piece, then the start's value and slope) and the weighted `residuals`.
    """
    pieces, n = len(kinds), stop - first
    stations = samples[0][first:stop]
    slots = np.empty((pieces, 2), np.int64)
    linear = _assign_slots(kinds, slots)
    size = linear + pieces - 1
    columns, normal, work = np.empty((size + 2, n)), np.empty((size, size)), np.empty((size, size))
    values, misses = columns[size], columns[size + 1]
    vectors = np.empty((7, size + 2))
    solution, right, step, trial, least, free, bound = (
        vectors[0],
        vectors[1],
        vectors[2],
        vectors[3],
        vectors[4],
        vectors[5],
        vectors[6],
    )
    for i in range(size + 2):
        solution[i], free[i] = 0.0, 1.0
    if pinned or order == 0:
        free[0] = free[1] = 0.0
    if held == held and slots[0, 0] == 2:
        solution[2], free[2] = held, 0.0
    for i in range(n):
        values[i], columns[0, i], columns[1, i] = samples[1, first + i], 1.0, stations[i] - knots[0]
    for row in (0, 1, size):
        _weigh(columns[row], samples, first)
    for j in range(pieces):
        least[j] = shortest[kinds[j]]
    for j in range(pieces + 1):
        trial[j] = knots[j]

    best, damping = np.inf, 0.0
    for attempt in range(MAX_STEPS):
        _keep_apart(trial, least, pieces)
        for row in range(2, linear):
            for i in range(n):
                columns[row, i] = 0.0
            for j in range(pieces):
                if slots[j, 0] == row or slots[j, 1] == row:
                    at_start, at_end = 1.0 * (slots[j, 0] == row), 1.0 * (slots[j, 1] == row)
                    _add_piece(columns[row], stations, order, trial[j], trial[j + 1], at_start, at_end, 0.0)
            _weigh(columns[row], samples, first)
        for a in range(linear):
            for b in range(a + 1):
                work[a, b] = _dot(columns[a], columns[b]) * free[a] * free[b]
        for i in range(n):
            misses[i] = values[i]
        for a in range(linear):
            _subtract(misses, columns[a], solution[a])
        gram = work.copy()
        _factor(work, linear)
        for _ in range(2 if attempt == 0 else 1):  # a second round wins back the digits that normal equations lose
            for a in range(linear):
                step[a] = _dot(columns[a], misses) * free[a]
            _solve(work, step, linear)
            for a in range(linear):
                solution[a] += step[a]
                _subtract(misses, columns[a], step[a])
        cost = _dot(misses, misses)
        for k in range(len(springs)):
            cost += _stretch(springs[k], trial) ** 2

        if cost < best or attempt == 0:
            damping = (cost + tolerance) / FIRST_REACH**2 if attempt == 0 else damping / 8
            best = cost
            for i in range(n):
                residuals[i] = misses[i]
            for j in range(pieces):
                knots[j] = trial[j]
                for end in range(2):
                    levels[j, end] = solution[slots[j, end]] if slots[j, end] else 0.0
            levels[pieces, 0], levels[pieces, 1] = solution[0], solution[1]
            for j in range(1, pieces):
                row = linear + j - 1
                _knot_column(columns[row], stations, order, knots, levels, j)
                _weigh(columns[row], samples, first)
            for a in range(size):
                right[a] = _dot(columns[a], misses) * free[a]
                for b in range(a + 1):
                    normal[a, b] = gram[a, b] if a < linear else _dot(columns[a], columns[b]) * free[b]
            for k in range(len(springs)):
                for a in range(1, pieces):
                    right[linear + a - 1] -= springs[k, a] * _stretch(springs[k], knots)
                    for b in range(1, a + 1):
                        normal[linear + a - 1, linear + b - 1] += springs[k, a] * springs[k, b]
        else:
            damping = max(damping * 10, best / FIRST_REACH**2)

        promise = _step(normal, right, damping, knots, least, work, step, bound, trial)
        if not promise > tolerance or (attempt > 0 and best - HOPE * promise > bar):
            break
    return best


@_inner
def _assign_slots(kinds: NDArray[np.uint8], slots: NDArray[np.int64]) -> int:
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


@_inner
def _add_piece(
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


@_inner
def _knot_column(column: Floats, stations: Floats, order: int, knots: Floats, levels: Floats, j: int) -> None:
    """How the values change as knot `j` moves."""
    for i in range(len(column)):
        column[i] = 0.0
    before = (levels[j - 1, 0] - levels[j - 1, 1]) / (knots[j] - knots[j - 1])
    after = (levels[j, 0] - levels[j, 1]) / (knots[j + 1] - knots[j])
    _add_piece(column, stations, order, knots[j - 1], knots[j], 0.0, before, levels[j - 1, 1] - levels[j, 0])
    if after != 0:
        _add_piece(column, stations, order, knots[j], knots[j + 1], after, 0.0, 0.0)


@_inner
def _weigh(column: Floats, samples: Floats, first: int) -> None:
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


@_inner
def _step(
    normal: Floats,
    right: Floats,
    damping: float,
    knots: Floats,
    least: Floats,
    work: Floats,
    step: Floats,
    bound: Floats,
    trial: Floats,
) -> float:
    """A damped Gauss-Newton step into `trial` that shrinks no piece too far. Returns the gain it promises."""
    size, pieces = len(normal), len(knots) - 1
    base = size - pieces  # knot j is unknown number base + j
    for j in range(pieces):
        bound[j] = 0.0
    for _ in range(pieces):
        for a in range(size):
            step[a] = right[a]
            for b in range(a + 1):
                work[a, b] = normal[a, b]
        for j in range(pieces):
            a, change = base + j, max(least[j], (knots[j + 1] - knots[j]) / 4) - (knots[j + 1] - knots[j])
            if j > 0:
                work[a, a] += damping + bound[j]
                step[a] -= bound[j] * change
            if j + 1 < pieces:
                work[a + 1, a + 1] += bound[j]
                step[a + 1] += bound[j] * change
                work[a + 1, a] -= bound[j] if j > 0 else 0.0
        _factor(work, size)
        _solve(work, step, size)
        for j in range(1, pieces):
            trial[j] = knots[j] + step[base + j]
        worst, lack = -1, 0.0
        for j in range(pieces):
            short = max(least[j], (knots[j + 1] - knots[j]) / 4) - (trial[j + 1] - trial[j])
            if bound[j] == 0 and short > lack:
                worst, lack = j, short
        if worst < 0:
            break
        bound[worst] = RIGID * damping + normal[base + max(worst, 1), base + max(worst, 1)]
    promise = 0.0
    for a in range(size):
        promise += step[a] * (2 * right[a] - normal[a, a] * step[a])
        for b in range(a):
            promise -= 2 * step[a] * normal[a, b] * step[b]
    return promise


@_inner
def _keep_apart(knots: Floats, least: Floats, pieces: int) -> None:
    for j in range(1, pieces):
        knots[j] = max(knots[j], knots[j - 1] + least[j - 1])
    for j in range(pieces - 1, 0, -1):
        knots[j] = min(knots[j], knots[j + 1] - least[j])


@_inner
def _stretch(spring: Floats, knots: Floats) -> float:
    total = -spring[-1]
    for j in range(len(spring) - 1):
        total += spring[j] * knots[j]
    return total


@_inner
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@_inner
def _subtract(target: Floats, column: Floats, factor: float) -> None:
    for i in range(len(target)):
        target[i] -= factor * column[i]


@_inner
def _factor(matrix: Floats, size: int) -> None:
    """Cholesky in place, with the diagonal inverted. An unknown that the data does not fix is left where it is."""
    for a in range(size):
        for b in range(a + 1):
            total = matrix[a, b]
            for k in range(b):
                total -= matrix[a, k] * matrix[b, k]
            if b < a:
                matrix[a, b] = total * matrix[b, b]
            else:
                matrix[a, a] = 1 / np.sqrt(total) if total > DEPENDENT * matrix[a, a] else 0.0


@_inner
def _solve(factor: Floats, vector: Floats, size: int) -> None:
    for a in range(size):
        for b in range(a):
            vector[a] -= factor[a, b] * vector[b]
        vector[a] *= factor[a, a]
    for a in range(size - 1, -1, -1):
        for b in range(a + 1, size):
            vector[a] -= factor[b, a] * vector[b]
        vector[a] *= factor[a, a]
