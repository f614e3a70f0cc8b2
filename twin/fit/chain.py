"""Plan, profile and cant as one problem: a chain of pieces whose level is zero, constant or a ramp.

The level is curvature in the plan, change of gradient in the profile, and the cant itself. A chain's kinds are a
string: Z zero, C constant, R ramp, and I a ramp that follows another from zero (an inflection).
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from math import inf, nan
from typing import NamedTuple

import numpy as np

from ontology.alignment import Floats
from twin.fit.solver import refine

RAMPS = "RI"
ROUGH, FINE = 0.02, 1e-4  # shares of a parameter's penalty that a step must gain: in a search, and in the last fit


class Chain(NamedTuple):
    """A letter for each piece's kind, and the stations of their ends (the knots), in m."""

    kinds: str
    knots: list[float]

    def part(self, first: int, stop: int) -> "Chain":
        return Chain(self.kinds[first:stop], self.knots[first : stop + 1])

    def between(self, start: float, end: float) -> "Chain":
        """The chain cut to these stations."""
        first, stop = max(bisect_right(self.knots, start), 1), bisect_left(self.knots, end, hi=len(self.kinds))
        return Chain(self.kinds[first - 1 : stop], [start, *self.knots[first:stop], end])

    def spliced(self, first: int, stop: int, part: "Chain") -> "Chain":
        """The chain with `part` in place of its pieces `first` to `stop`."""
        kinds = self.kinds[:first] + part.kinds + self.kinds[stop:]
        return Chain(kinds, self.knots[:first] + part.knots + self.knots[stop + 1 :])

    def around(self, first: int, stop: int, margin: int) -> tuple[int, int]:
        """A range of pieces, widened by `margin` and then by a piece where it would end in a ramp."""
        first, stop = max(first - margin, 0), min(stop + margin, len(self.kinds))
        first -= first > 0 and self.kinds[first] in RAMPS
        return first, stop + (stop < len(self.kinds) and self.kinds[stop - 1] in RAMPS)


class Constraint(NamedTuple):
    """A soft constraint: a linear sum of knots, by their numbers, should equal `target`. `weight` is misfit per m²."""

    factors: dict[int, float]
    target: float
    weight: float


class Fit(NamedTuple):
    """A fitted chain. `misfit` is the weighted integral of the squared residual, in m³; `levels` is (pieces, 2)."""

    chain: Chain
    misfit: float
    levels: Floats
    start: Floats  # value and slope
    residuals: Floats


class Grammar(NamedTuple):
    """The kinds of piece that a chain may have, and the rewrites that the search may try on it."""

    order: int  # how often the level is integrated to give the measured value
    shortest: dict[str, float]  # m, by the kinds allowed
    # Runs of kinds, and what the search tries in their place. ^ and $ are the track's ends; + inserts at the knot.
    rewrites: dict[str, tuple[str, ...]]
    least_noise: float  # m³: the noise density that track has even where the scan is perfect


class Series:
    """Weighted values (n,) along a track, and their chain's grammar. A plan adds its heading's cosine and sine."""

    def __init__(self, grammar: Grammar, stations: Floats, values: Floats, weights: Floats, *tangent: Floats) -> None:
        self.grammar = grammar
        self.spacing = float(stations[-1] - stations[0]) / (len(stations) - 1)
        self.samples = np.array([stations, values, np.sqrt(weights * self.spacing), *tangent])
        self.stations: list[float] = stations.tolist()
        self._shortest = np.zeros(128)
        self._shortest[[ord(kind) for kind in grammar.shortest]] = list(grammar.shortest.values())
        self._no_constraints = np.empty((0, 0))

    def span(self, start: float, end: float) -> tuple[int, int]:
        return bisect_left(self.stations, start), bisect_left(self.stations, end)

    def fit(
        self,
        chain: Chain,
        tolerance: float,
        cutoff: float = inf,
        constraints: Sequence[Constraint] = (),
        offset: int = 0,
        pinned: bool = False,
        held: float = nan,
    ) -> Fit:
        """Least-squares levels and knots; see `refine`. `offset` is the first knot's number in the `constraints`."""
        count = len(chain.kinds)
        first, stop = self.span(chain.knots[0], chain.knots[-1])
        knots, levels, residuals = np.array(chain.knots), np.empty((count + 1, 2)), np.empty(stop - first)
        kinds = np.frombuffer(chain.kinds.encode(), np.uint8)
        rows = _constraint_rows(constraints, offset, count) if constraints else self._no_constraints
        misfit = refine(
            self.samples, first, stop, self.grammar.order, kinds, knots, self._shortest, rows,
            pinned, held, tolerance, cutoff, levels, residuals,
        )  # fmt: skip
        return Fit(Chain(chain.kinds, knots.tolist()), misfit, levels[:count], levels[count], residuals)


def _constraint_rows(constraints: Sequence[Constraint], offset: int, count: int) -> Floats:
    inside = [s for s in constraints if offset <= min(s.factors) and max(s.factors) <= offset + count]
    rows = np.zeros((len(inside), count + 2))
    for row, constraint in zip(rows, inside, strict=True):
        for knot, factor in constraint.factors.items():
            row[knot - offset] = factor
        row[-1] = constraint.target
        row *= constraint.weight**0.5
    return rows
