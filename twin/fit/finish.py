"""The final fit of a selected chain: continuous from end to end, with the ties (groups of constraints) that hold."""

from collections.abc import Callable, Iterable, Iterator
from math import nan

from twin.fit.chain import FINE, RAMPS, Chain, Constraint, Fit, Series
from twin.fit.search import MARGIN, PENALTY, Choice

KEPT, AHEAD = 8, 8  # pieces fixed at a time, and pieces beyond them in the same fit; further ones have no influence
SATISFIED = 1e-9  # m: a tie that holds from the start needs no test
RIGID = 1e4  # noise densities per m²: a tie holds to a centimetre


def accept_ties(series: Series, choice: Choice, ties: Iterable[list[Constraint]]) -> tuple[Chain, list[Constraint]]:
    """The chain with each tie applied that adds less misfit than a parameter's penalty, and those ties' constraints."""
    chain, penalty = choice.chain, PENALTY * choice.noise
    taken: list[Constraint] = []
    for tie in ties:
        knots = [knot for constraint in tie for knot in constraint.factors]
        sums = [sum(factor * choice.chain.knots[knot] for knot, factor in each.factors.items()) for each in tie]
        satisfied = all(abs(total - each.target) < SATISFIED for total, each in zip(sums, tie, strict=True))
        first, stop = chain.around(min(knots), max(knots), MARGIN)
        near = taken[-4 * (stop - first) :]
        loose = series.fit(chain.part(first, stop), FINE * penalty, constraints=near, offset=first)
        tied = series.fit(loose.chain, FINE * penalty, constraints=near + tie, offset=first)
        if satisfied or tied.misfit < loose.misfit + penalty:
            chain = chain.spliced(first, stop, tied.chain)
            taken += tie
    return chain, taken


def fit_in_windows(chain: Chain, fit_from: Callable[[Chain, int, float], Fit]) -> Iterator[Fit]:
    """Fit a sliding window of pieces, yield its first ones, and go on from their end, so that the work stays linear.

    `fit_from` takes a part of the chain, the number of its first piece, and the level it must start with or NaN.
    """
    first, held = 0, nan
    while first < len(chain.kinds):
        stop = chain.around(first, first + KEPT + AHEAD, 0)[1]
        fit = fit_from(chain.part(first, stop), first, held)
        kept = stop - first if stop == len(chain.kinds) else KEPT
        yield fit._replace(chain=fit.chain.part(0, kept), levels=fit.levels[:kept])
        chain = chain.spliced(first, stop, fit.chain)
        first += kept
        joined = any(kind in RAMPS for kind in chain.kinds[first - 1 : first + 1])
        held = float(fit.levels[kept - 1, 1]) if joined else nan


def pieces(fit: Fit, shortest: float) -> Iterator[tuple[float, float, float, float]]:
    """Start, end and the two levels of each piece. A ramp through zero is cut there, unless that leaves a sliver."""
    knots = fit.chain.knots
    for start, end, (first, last) in zip(knots, knots[1:], fit.levels.tolist(), strict=False):
        zero = start + (end - start) * first / (first - last) if first * last < 0 else nan
        if start + shortest < zero < end - shortest:
            yield start, zero, first, 0.0
            yield zero, end, 0.0, last
        else:
            yield start, end, first, last
