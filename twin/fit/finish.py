"""The last fit of a chosen chain: with the ties that the data allows, and continuous from end to end."""

from collections.abc import Callable, Iterable, Iterator
from math import nan

from twin.fit.chain import FINE, RAMPS, Chain, Fit, Series, Spring
from twin.fit.search import MARGIN, PRICE, Choice

KEPT, AHEAD = 8, 8  # pieces fixed at a time, and pieces beyond them in the same fit; further ones have no pull left
MET = 1e-9  # m: a tie that holds from the start needs no test
RIGID = 1e4  # noise densities per m²: a tie holds to a centimetre


def agreeing(series: Series, choice: Choice, ties: Iterable[list[Spring]]) -> tuple[Chain, list[Spring]]:
    """The springs of the ties that cost less misfit than a parameter's price, and the chain with them applied."""
    chain, price = choice.chain, PRICE * choice.noise
    taken: list[Spring] = []
    for tie in ties:
        knots = [knot for spring in tie for knot in spring.factors]
        met = all(
            abs(sum(factor * choice.chain.knots[knot] for knot, factor in spring.factors.items()) - spring.target) < MET
            for spring in tie
        )
        first, stop = chain.around(min(knots), max(knots), MARGIN)
        near = taken[-4 * (stop - first) :]
        loose = series.fit(chain.part(first, stop), FINE * price, springs=near, offset=first)
        tied = series.fit(loose.chain, FINE * price, springs=near + tie, offset=first)
        if met or tied.misfit < loose.misfit + price:
            chain = chain.spliced(first, stop, tied.chain)
            taken += tie
    return chain, taken


def march(chain: Chain, fit_from: Callable[[Chain, int, float], Fit]) -> Iterator[Fit]:
    """Fit a stretch, yield its first pieces, and go on from where they end, so that the work stays linear.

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
        if (
            first * last < 0
            and start + shortest < (zero := start + (end - start) * first / (first - last)) < end - shortest
        ):
            yield start, zero, first, 0.0
            yield zero, end, 0.0, last
        else:
            yield start, end, first, last
