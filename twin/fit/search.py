"""Model selection by greedy local search: pieces are rewritten while the misfit plus a penalty per parameter falls."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import pairwise
from math import log
from typing import NamedTuple

import numpy as np

from ontology.alignment import Floats
from twin.fit.chain import RAMPS, ROUGH, Chain, Fit, Grammar, Series
from twin.fit.segment import noise_density, segment

PENALTY = 9.0  # noise densities that a parameter must explain: three standard deviations
MARGIN = 2  # pieces either side that are fitted again with a rewritten one
ROUNDS = 4  # of searching and estimating the noise anew
CONVERGED = 1.6  # the ratio within which two estimates of the noise count as the same
MOST_NOISE = 6e-8  # m³ per m² of length: a short track cannot show much noise, so a large misfit there is shape
MOST_NOISE_RATIO = 3e-3  # 1/m: the noise may be as large as the stated sigma for each 80 m of track
LEAST_NOISE_RATIO = 2.0  # m: the noise is at least a third of the stated sigma, over CORRELATION
CORRELATION = 20.0  # m of track to one independent residual
LONG_TRACK = 1500.0  # m: a longer track holds enough plain stretches to show its noise
PROBE = 4.0  # how many times more, and less, noise a shorter track is also tried at
VISITS = 12  # without getting further; ends a search that would go round in circles
NEW_SHARE = 0.3  # of its shorter neighbour: how far a new piece first reaches into each

Prior = Callable[[Fit], float]


class Choice(NamedTuple):
    """A selected chain, the noise density that it was selected for, and its misfit."""

    chain: Chain
    noise: float  # m³, see `noise_density`
    misfit: float

    def cost(self, noise: float) -> float:
        return self.misfit + PENALTY * noise * parameter_count(self.chain.kinds)


def select_chain(series: Series, variance: float, prior: Prior = lambda fit: 0.0) -> Choice:
    """The simplest chain that explains the series, searched for in turn with estimates of the noise.

    `variance` is the stated one of the values, in m². `prior` gives an unusual fit's extra penalty, in parameters.
    """
    grammar = series.grammar
    chain = normalised(segment(series), grammar)
    while len(chain.kinds) > 1 and (j := _first_too_short(chain, grammar)) is not None:
        chain = normalised(_merged(chain, j), grammar)
    length = series.stations[-1] - series.stations[0]
    least = max(grammar.least_noise, LEAST_NOISE_RATIO * variance)
    most = max(least, min(MOST_NOISE, MOST_NOISE_RATIO * variance) * length**2)

    def search(chain: Chain, noise: float) -> tuple[Choice, float]:
        """The best chain at this noise, and the noise that it leaves."""
        chain, residuals = _refine_knots(series, _sweep(series, chain, PENALTY * noise, prior), noise)
        return Choice(chain, noise, float(np.sum(residuals**2))), estimate(residuals)

    def estimate(residuals: Floats) -> float:
        return min(max(noise_density(residuals, series.spacing), least), most)

    def criterion(choice: Choice) -> float:
        """An information criterion: twice the negative log-likelihood plus the penalty, for unknown noise."""
        misfit = choice.misfit + least * length / CORRELATION
        return length / CORRELATION * log(misfit) + PENALTY * parameter_count(choice.chain.kinds)

    chain, residuals = _refine_knots(series, chain, least)
    choice, noise = search(chain, estimate(residuals))
    for _ in range(ROUNDS):
        if choice.noise / CONVERGED < noise < choice.noise * CONVERGED:
            break
        choice, noise = search(choice.chain, noise)
    # On a short track, needless pieces can hide the noise that made them, and missing ones can pass for noise.
    for factor in (PROBE, 1 / PROBE) if length < LONG_TRACK else ():
        while least <= (noise := choice.noise * factor) <= most:
            other, noise = search(choice.chain, noise)
            same, too_rough = other.chain.kinds == choice.chain.kinds, other.misfit / length * CORRELATION > most
            if same or (too_rough and factor > 1) or criterion(other) >= criterion(choice):
                break
            choice = other._replace(noise=noise)
    return choice


def parameter_count(kinds: str) -> float:
    """The number of inner knots and free levels in a chain of these kinds."""
    vertices = kinds.count("R") - kinds.count("ZR") - kinds.count("CR") + kinds.endswith(("R", "I"))
    return len(kinds) - 1 + kinds.count("C") + vertices


def normalised(chain: Chain, grammar: Grammar) -> Chain:
    """The chain with zeros joined, no ramp from zero to zero, and a ramp in each step that the grammar forbids."""
    kinds = chain.kinds
    for flat, plain in (("ZI", "ZR"), ("CI", "CR"), ("ZRZ", "ZZZ"), ("IZ", "ZZ"), ("ZRI", "ZZR"), ("II", "ZR")):
        kinds = kinds.replace(flat, plain)
    chain = Chain(kinds, chain.knots) if kinds == chain.kinds else normalised(Chain(kinds, chain.knots), grammar)
    while (j := chain.kinds.find("ZZ")) >= 0:
        chain = chain.spliced(j, j + 2, Chain("Z", [chain.knots[j], chain.knots[j + 2]]))
    if grammar.order == 0:
        for j in range(len(chain.kinds) - 1, 0, -1):
            if chain.kinds[j - 1] not in RAMPS and chain.kinds[j] not in RAMPS:
                chain = _inserted(chain, j, "R")
    return chain


def _refine_knots(series: Series, chain: Chain, noise: float) -> tuple[Chain, Floats]:
    """Refine the knots, a few pieces at a time, and gather the residuals."""
    residuals = []
    for j in range(0, len(chain.kinds), MARGIN):
        first, stop = chain.around(j, j + MARGIN, MARGIN)
        fit = series.fit(chain.part(first, stop), ROUGH * PENALTY * noise)
        chain = chain.spliced(first, stop, fit.chain)
        begin = series.span(chain.knots[first], chain.knots[stop])[0]
        end = series.span(chain.knots[first], chain.knots[min(j + MARGIN, stop)])[1]
        residuals.append(fit.residuals[series.span(chain.knots[j], chain.knots[stop])[0] - begin : end - begin])
    return chain, np.concatenate(residuals)


def _sweep(series: Series, chain: Chain, penalty: float, prior: Prior) -> Chain:
    """Walk along the chain, take the best rewrite of each piece, and step back after a change."""
    j, visits, furthest = 0, 0, 0
    while j < len(chain.kinds):
        if (sample := bisect_left(series.stations, chain.knots[j])) > furthest:
            furthest, visits = sample, 0
        visits += 1
        first, stop = chain.around(j, j + 2, MARGIN)
        best = present = series.fit(chain.part(first, stop), ROUGH * penalty)
        least = present.misfit + penalty * (parameter_count(present.chain.kinds) + prior(present) - ROUGH)
        for rewritten in _rewrites(present, j - first, series.grammar) if visits < VISITS else ():
            cutoff = least - penalty * parameter_count(rewritten.kinds)
            if cutoff > 0 and (fit := series.fit(rewritten, ROUGH * penalty, cutoff)).misfit < cutoff:
                cost = fit.misfit + penalty * (parameter_count(rewritten.kinds) + prior(fit))
                if cost < least:
                    best, least = fit, cost
        chain = chain.spliced(first, stop, best.chain)
        j = j + 1 if best is present else max(j - MARGIN, 0)
    return chain


def _rewrites(fit: Fit, j: int, grammar: Grammar) -> Iterator[Chain]:
    """The grammar's rewrites of the runs that begin at piece `j`, each once."""
    chain = fit.chain
    kinds, knots = chain
    found = []
    for stop in range(j + 1, min(j + 3, len(kinds)) + 1):
        run = kinds[j:stop].replace("I", "R")
        start, end = knots[j], knots[stop]
        outer = ("^" + run if j == 0 else "", run + "$" if stop == len(kinds) else "")
        for new in (new for key in (run, *outer) for new in grammar.rewrites.get(key, ())):
            if new.startswith("+"):
                found.append(_inserted(chain, j + 1, new[1:]))
            elif new:
                cuts = [start + (end - start) * i / len(new) for i in range(len(new))]
                found.append(chain.spliced(j, stop, Chain(new, [*cuts, end])))
            elif stop - j < len(kinds):
                knot = start if j == 0 else end if stop == len(kinds) else (start + end) / 2
                found.append(chain.spliced(j, stop, Chain("", [knot])))
    seen = {kinds}
    for candidate in (normalised(each, grammar) for each in found):
        shortest = sum(map(grammar.shortest.__getitem__, candidate.kinds))
        if candidate.kinds not in seen and shortest < knots[-1] - knots[0]:
            seen.add(candidate.kinds)
            yield candidate


def _inserted(chain: Chain, j: int, kind: str) -> Chain:
    """The chain with a new piece astride knot `j`."""
    before, at, after = chain.knots[j - 1 : j + 2]
    reach = NEW_SHARE * min(at - before, after - at)
    return chain.spliced(j, j, Chain(kind, [at - reach, at + reach]))


def _first_too_short(chain: Chain, grammar: Grammar) -> int | None:
    """The first piece that is shorter than its kind may be."""
    pieces = enumerate(zip(chain.kinds, pairwise(chain.knots), strict=True))
    return next((j for j, (kind, (start, end)) in pieces if end - start < grammar.shortest[kind]), None)


def _merged(chain: Chain, j: int) -> Chain:
    j = min(j, len(chain.kinds) - 2)
    ramp = "R" in chain.kinds[j : j + 2]
    return chain.spliced(j, j + 2, Chain("R" if ramp else "C", [chain.knots[j], chain.knots[j + 2]]))
