"""Separable least squares for one chain, by Levenberg-Marquardt: its levels are linear unknowns, its knots not.

Plain loops throughout: they compile several times faster than array expressions, and use no BLAS threads.
"""

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from twin.fit.columns import add_piece, assign_slots, knot_column, weigh
from twin.fit.linear import cholesky, dot, solve, subkernel, subtract
from twin.runtime.compiled import kernel

MAX_STEPS = 30
FIRST_REACH = 100.0  # m: the first step is damped so that moving a knot this far costs as much as the whole misfit
GAIN_MARGIN = 4.0  # a fit is given up when this many times its predicted gain would not bring it under the cutoff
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
    constraints: Floats,
    pinned: bool,
    held: float,
    tolerance: float,
    cutoff: float,
    levels: Floats,
    residuals: Floats,
) -> float:
    """Move the inner `knots` to the least misfit, and return it. Levels are solved anew at each trial of the knots.

    `samples` has rows of station, value, root of weight and, for a plan, cosine and sine of the heading; columns
    `first` to `stop` are used. The values are the pieces integrated `order` (0 or 2) times. `shortest` is the least
    length by kind code. A row of `constraints` holds a factor per knot and a target, and adds its squared residual.
    `pinned` holds the start's value and slope at zero, and `held`, unless NaN, its level. The fit stops when a step
    is predicted to gain less than `tolerance`, or too little to get under `cutoff`.
    Fills `levels` (a row per piece, then the start's value and slope) and the weighted `residuals`.
    """
    pieces, n = len(kinds), stop - first
    stations = samples[0][first:stop]
    slots = np.empty((pieces, 2), np.int64)
    linear = assign_slots(kinds, slots)
    size = linear + pieces - 1
    columns, normal, factor = np.empty((size + 2, n)), np.empty((size, size)), np.empty((size, size))
    values, trial_residuals = columns[size], columns[size + 1]
    vectors = np.empty((7, size + 2))
    solution, gradient, step, trial = vectors[0], vectors[1], vectors[2], vectors[3]  # the gradient points downhill
    least, free, bound = vectors[4], vectors[5], vectors[6]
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
                factor[a, b] = dot(columns[a], columns[b]) * free[a] * free[b]
        for i in range(n):
            trial_residuals[i] = values[i]
        for a in range(linear):
            subtract(trial_residuals, columns[a], solution[a])
        gram = factor.copy()
        cholesky(factor, linear)
        for _ in range(2 if attempt == 0 else 1):  # a second round wins back the digits that normal equations lose
            for a in range(linear):
                step[a] = dot(columns[a], trial_residuals) * free[a]
            solve(factor, step, linear)
            for a in range(linear):
                solution[a] += step[a]
                subtract(trial_residuals, columns[a], step[a])
        cost = dot(trial_residuals, trial_residuals)
        for k in range(len(constraints)):
            cost += _violation(constraints[k], trial) ** 2

        if cost < best or attempt == 0:
            damping = (cost + tolerance) / FIRST_REACH**2 if attempt == 0 else damping / 8
            best = cost
            for i in range(n):
                residuals[i] = trial_residuals[i]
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
                gradient[a] = dot(columns[a], trial_residuals) * free[a]
                for b in range(a + 1):
                    normal[a, b] = gram[a, b] if a < linear else dot(columns[a], columns[b]) * free[b]
            for k in range(len(constraints)):
                for a in range(1, pieces):
                    gradient[linear + a - 1] -= constraints[k, a] * _violation(constraints[k], knots)
                    for b in range(1, a + 1):
                        normal[linear + a - 1, linear + b - 1] += constraints[k, a] * constraints[k, b]
        else:
            damping = max(damping * 10, best / FIRST_REACH**2)

        gain = _step(normal, gradient, damping, knots, least, factor, step, bound, trial)
        if not gain > tolerance or (attempt > 0 and best - GAIN_MARGIN * gain > cutoff):
            break
    return best


@subkernel
def _step(
    normal: Floats,
    gradient: Floats,
    damping: float,
    knots: Floats,
    least: Floats,
    factor: Floats,
    step: Floats,
    bound: Floats,
    trial: Floats,
) -> float:
    """A damped Gauss-Newton step into `trial` that shrinks no piece too far. Returns its predicted gain."""
    size, pieces = len(normal), len(knots) - 1
    base = size - pieces  # knot j is unknown number base + j
    for j in range(pieces):
        bound[j] = 0.0
    for _ in range(pieces):
        for a in range(size):
            step[a] = gradient[a]
            for b in range(a + 1):
                factor[a, b] = normal[a, b]
        for j in range(pieces):
            a, change = base + j, max(least[j], (knots[j + 1] - knots[j]) / 4) - (knots[j + 1] - knots[j])
            if j > 0:
                factor[a, a] += damping + bound[j]
                step[a] -= bound[j] * change
            if j + 1 < pieces:
                factor[a + 1, a + 1] += bound[j]
                step[a + 1] += bound[j] * change
                factor[a + 1, a] -= bound[j] if j > 0 else 0.0
        cholesky(factor, size)
        solve(factor, step, size)
        for j in range(1, pieces):
            trial[j] = knots[j] + step[base + j]
        worst, shortfall = -1, 0.0
        for j in range(pieces):
            short = max(least[j], (knots[j + 1] - knots[j]) / 4) - (trial[j + 1] - trial[j])
            if bound[j] == 0 and short > shortfall:
                worst, shortfall = j, short
        if worst < 0:
            break
        bound[worst] = RIGID * damping + normal[base + max(worst, 1), base + max(worst, 1)]
    gain = 0.0
    for a in range(size):
        gain += step[a] * (2 * gradient[a] - normal[a, a] * step[a])
        for b in range(a):
            gain -= 2 * step[a] * normal[a, b] * step[b]
    return gain


@subkernel
def _keep_apart(knots: Floats, least: Floats, pieces: int) -> None:
    for j in range(1, pieces):
        knots[j] = max(knots[j], knots[j - 1] + least[j - 1])
    for j in range(pieces - 1, 0, -1):
        knots[j] = min(knots[j], knots[j + 1] - least[j])


@subkernel
def _violation(constraint: Floats, knots: Floats) -> float:
    total = -constraint[-1]
    for j in range(len(constraint) - 1):
        total += constraint[j] * knots[j]
    return total
