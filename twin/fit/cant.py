"""The cant: constants and linear ramps."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ontology.alignment import CantElement, Floats, HorizontalElement
from twin.fit.chain import FINE, RAMPS, Chain, Fit, Form, Series, Spring
from twin.fit.finish import RIGID, agreeing, march, pieces
from twin.fit.search import PRICE, Choice, parameters, tidy

CANT = Form(
    order=0,
    shortest={"Z": 4.0, "C": 4.0, "R": 6.0, "I": 6.0},
    rewrites={
        "Z": ("", "C", "ZRCRZ"),
        "C": ("", "Z", "CRC"),
        "R": ("Z", "C", "RCR", "RZR"),
        "RR": ("+C", "+Z", "R", "RI", "C", "Z"),
        "RCR": ("R", "Z"),
        "RZR": ("R",),
        "CRC": ("C", "Z"),
        "ZRC": ("Z",),
        "CRZ": ("Z",),
        "^Z": ("RZ",),
        "Z$": ("ZR",),
        "^C": ("RC",),
        "C$": ("CR",),
        "^R": ("", "Z", "ZR", "CR"),
        "R$": ("", "RZ", "RC"),
    },
    least_noise=4e-5,  # 1.4 mm, correlated over 20 m
)
NO_PLATEAU = 0.8  # parameters: the surcharge on two ramps that meet off zero
SHORTEST_HALF = 0.5  # m: of a ramp cut where the low rail changes sides
MOST_PIECES = 16  # in a run of curves that is tried as a whole; the work grows with the square
SNAP = 0.1  # m: a tied knot this close to the end of its transition is put on it

Piece = tuple[float, float, float, float]


class Ramp(NamedTuple):
    """`doubt` is the standard deviation of its middle's station."""

    start: float
    end: float
    doubt: float


def unusual(fit: Fit) -> float:
    return NO_PLATEAU * fit.chain.kinds.count("RR")


def find_ramps(series: Series, choice: Choice) -> list[Ramp]:
    """The ramps that have both ends inside the track."""
    chain, ramps = choice.chain, []
    for j in range(1, len(chain.kinds) - 1):
        if chain.kinds[j] in RAMPS:
            first, stop = chain.around(j, j + 1, 1)
            fit = series.fit(chain.part(first, stop), np.inf)
            start, end = chain.knots[j : j + 2]
            weight = float(np.sum(series.samples[2, slice(*series.span(start, end))] ** 2))
            information = weight * (float(np.ptp(fit.levels[j - first])) / (end - start)) ** 2 / choice.noise
            if information > 0:
                ramps.append(Ramp(start, end, information**-0.5))
    return ramps


def finish_cant(series: Series, choice: Choice, plan: list[HorizontalElement]) -> list[Piece]:
    """Start, end and the cant at both, with the ramps on the plan's transitions where the data agrees."""
    marks = np.r_[0, np.cumsum([element.length for element in plan])]
    choice = choice._replace(chain=_after_plan(series, choice, plan, marks))
    chain, springs = agreeing(series, choice, _ties(choice, plan, marks))

    def fit_from(part: Chain, offset: int, held: float) -> Fit:
        return series.fit(part, FINE * PRICE * choice.noise, springs=springs, offset=offset, held=held)

    def snapped(station: float) -> float:
        near = marks[min(marks.searchsorted(station - SNAP), len(plan))]
        return float(near) if near > 0 and abs(near - station) < SNAP else station

    found = (piece for fit in march(chain, fit_from) for piece in pieces(fit, SHORTEST_HALF))
    return [(snapped(start), snapped(end), first, last) for start, end, first, last in found]


def cant_elements(cant: list[Piece], low_rail: bool) -> list[CantElement]:
    """Rail heights above a profile that follows the low rail, or else the track's centre."""

    def rails(value: float) -> tuple[float, float]:
        lift = abs(value) / 2 if low_rail else 0.0
        return lift + value / 2, lift - value / 2

    elements = []
    for start, end, first, last in cant:
        (left, right), (next_left, next_right) = rails(first), rails(last)
        elements.append(
            CantElement(
                start=start,
                length=end - start,
                start_left=left,
                end_left=next_left,
                start_right=right,
                end_right=next_right,
            )
        )
    return elements


def _ties(choice: Choice, plan: list[HorizontalElement], marks: Floats) -> Iterator[list[Spring]]:
    """Each ramp to the transition at its middle."""
    kinds, knots = choice.chain
    for j, kind in enumerate(kinds):
        i = min(int(marks.searchsorted((knots[j] + knots[j + 1]) / 2)), len(plan)) - 1
        if kind in RAMPS and plan[i].type == "clothoid":
            ends = [(j + end, i + end) for end in (0, 1) if 0 < j + end < len(kinds) and 0 < i + end < len(plan)]
            if ends:
                yield [Spring({knot: 1}, marks[mark], RIGID * choice.noise) for knot, mark in ends]


def _after_plan(series: Series, choice: Choice, plan: list[HorizontalElement], marks: Floats) -> Chain:
    """Give each run of curves the plan's own pieces where that is cheaper, as knots taken from the plan cost nothing.

    This also finds cant that is too faint to pay for knots of its own.
    """
    letters = {"line": "Z", "arc": "C", "clothoid": "R"}
    kinds = "".join("I" if e.type == "clothoid" and not e.start_radius else letters[e.type] for e in plan)
    shape = Chain(kinds.replace("ZI", "ZR"), [*marks[:-1].tolist(), choice.chain.knots[-1]])
    cuts = {shape.knots[0], shape.knots[-1]}
    for i in (i for i, kind in enumerate(kinds[:-1]) if kind == "Z" and i > 0):
        middle = (marks[i] + marks[i + 1]) / 2
        if choice.chain.between(middle - CANT.shortest["R"], middle + CANT.shortest["R"]).kinds == "Z":
            cuts.add(float(middle))
    found: list[str] = []
    knots, price = [], PRICE * choice.noise
    for start, end in pairwise(sorted(cuts)):
        best, planned = choice.chain.between(start, end), shape.between(start, end)
        fits = all(b - a >= CANT.shortest[k] for k, (a, b) in zip(planned.kinds, pairwise(planned.knots), strict=True))
        if fits and max(len(best.kinds), len(planned.kinds)) <= MOST_PIECES and tidy(planned, CANT) == planned:
            levels = parameters(planned.kinds) - (len(planned.kinds) - 1)
            own = series.fit(best, np.inf).misfit + price * parameters(best.kinds)
            if series.fit(planned, np.inf).misfit + price * levels < own:
                best = planned
        joined = bool(found)  # both sides of a cut are zero, and become one piece
        found.append(best.kinds[joined:])
        knots += best.knots[joined:-1]
    return Chain("".join(found), [*knots, shape.knots[-1]])
