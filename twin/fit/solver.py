"""Least squares for one chain of pieces: the levels are linear unknowns, the knots non-linear ones.

Plain loops throughout: they compile several times faster than array expressions, and use no BLAS threads.
"""

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from twin.fit.columns import add_piece, assign_slots, knot_column, weigh
from twin.fit.linear import cholesky, dot, inner, solve, subtract
from twin.runtime.compiled import kernel

MAX_STEPS = 30
FIRST_REACH = 100.0  # m: the first step is damped so that moving a knot this far costs as much as the whole misfit
HOPE = 4.0  # a fit is given up when this many times its promised gain would not bring it under the bar
RIGID = 1e6  # how much stiffer than the data a bound on a length is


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
    linear = assign_slots(kinds, slots)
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
        weigh(columns[row], samples, first)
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
                    add_piece(columns[row], stations, order, trial[j], trial[j + 1], at_start, at_end, 0.0)
            weigh(columns[row], samples, first)
        for a in range(linear):
            for b in range(a + 1):
                work[a, b] = dot(columns[a], columns[b]) * free[a] * free[b]
        for i in range(n):
            misses[i] = values[i]
        for a in range(linear):
            subtract(misses, columns[a], solution[a])
        gram = work.copy()
        cholesky(work, linear)
        for _ in range(2 if attempt == 0 else 1):  # a second round wins back the digits that normal equations lose
            for a in range(linear):
                step[a] = dot(columns[a], misses) * free[a]
            solve(work, step, linear)
            for a in range(linear):
                solution[a] += step[a]
                subtract(misses, columns[a], step[a])
        cost = dot(misses, misses)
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
                knot_column(columns[row], stations, order, knots, levels, j)
                weigh(columns[row], samples, first)
            for a in range(size):
                right[a] = dot(columns[a], misses) * free[a]
                for b in range(a + 1):
                    normal[a, b] = gram[a, b] if a < linear else dot(columns[a], columns[b]) * free[b]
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


@inner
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
        cholesky(work, size)
        solve(work, step, size)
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


@inner
def _keep_apart(knots: Floats, least: Floats, pieces: int) -> None:
    for j in range(1, pieces):
        knots[j] = max(knots[j], knots[j - 1] + least[j - 1])
    for j in range(pieces - 1, 0, -1):
        knots[j] = min(knots[j], knots[j + 1] - least[j])


@inner
def _stretch(spring: Floats, knots: Floats) -> float:
    total = -spring[-1]
    for j in range(len(spring) - 1):
        total += spring[j] * knots[j]
    return total
